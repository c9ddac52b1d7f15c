//! Searching trees for a batch of queries.
//!
//! The batch is put in the order of the leaves ([`order`]), cut into tasks, and each task into
//! *packets* of one query for each lane of a vector ([`packet`]). A packet goes through a tree
//! together ([`walk`]), and a [`Visitor`] says what to do with the points that it reaches:
//!
//! | Visitor | Used for | At a leaf |
//! |---|---|---|
//! | [`top_k`] | A small k, where the queries of a packet want the same points | Passes each point through one min/max network for all lanes |
//! | [`collectors`] | Every other query | Offers vectors of points to each query's own [`Collector`] |
//! | [`pairs`] | The close pairs of a tree's own points | Lists them, looking only at later slots |

pub mod block;
mod collectors;
mod order;
pub mod packet;
mod pairs;
mod top_k;
pub mod view;
pub mod walk;

use std::sync::Mutex;

use collectors::LaneCollectors;
pub use collectors::Trail;
use order::Placed;
use packet::Packet;
pub use pairs::Pairs;
pub use view::TreeView;
use walk::{Visitor, Walk};

use crate::Result;
use crate::base::memory;
use crate::base::points::Points;
use crate::base::pool::{Run, ranges};
use crate::base::simd::{LANES, Simd, dispatch, outlined};
use crate::metric::{Metric, RadiusBound, Space, specialised};
use crate::query::{Collector, Filter, Nearest, Network, Table};
use crate::tuning::tree as tuning;

/// Queries as given, and in the coordinates of the trees.
#[derive(Clone, Copy)]
pub struct Queries<'a> {
    pub given: Points<'a>,
    pub embedded: Points<'a>,
    /// The rounding error of each embedded query. Empty if there is none.
    pub errors: &'a [f64],
}

/// What the keys that a tree computes say about the distance that is asked for.
#[derive(Clone, Copy)]
pub enum Keys {
    /// Collectors take them as they are.
    Exact,
    /// They only rule points out, by this bound. Collectors get reference distances.
    Bounds(RadiusBound),
}

/// Trees that are searched as one.
pub struct Forest<'a> {
    /// At least one. The first is the largest.
    pub trees: &'a [TreeView<'a>],
    pub metric: &'a Metric,
    pub keys: Keys,
    pub filter: Filter<'a>,
    /// Where to record the work that is done, if anywhere.
    pub trail: Option<&'a Mutex<Trail>>,
}

impl Forest<'_> {
    /// Runs a collector for every query, or `only` some.
    pub fn search<C: Collector>(
        &self,
        queries: Queries,
        only: Option<&[u32]>,
        collector: &C,
        run: &Run,
    ) -> Result<()> {
        let wanted = match collector.quota() {
            usize::MAX => tuning::TYPICAL_POINTS_WANTED,
            quota => quota,
        };
        self.for_each_task(queries, only, wanted, run, &|task| {
            dispatch!(run.level, simd => self.collect(simd, &queries, task, collector, run))
        })
    }

    /// Fills `table` with the k nearest points of every query, or `only` some.
    pub fn nearest(
        &self,
        queries: Queries,
        only: Option<&[u32]>,
        table: &Table,
        run: &Run,
    ) -> Result<()> {
        self.for_each_task(queries, only, table.k, run, &|task| {
            dispatch!(run.level, simd => self.find_nearest(simd, &queries, task, table, run))
        })
    }

    /// Orders queries that each want about `wanted` points, and shares them out among threads.
    fn for_each_task(
        &self,
        queries: Queries,
        only: Option<&[u32]>,
        wanted: usize,
        run: &Run,
        answer: &(dyn Fn(&[Placed]) + Sync),
    ) -> Result<()> {
        let count = only.map_or(queries.given.len(), <[u32]>::len);
        let unplaced =
            |at: usize| Placed { query: only.map_or(at as u32, |only| only[at]), slot: 0 };
        if count == 1 {
            answer(&[unplaced(0)]);
            return run.outcome();
        }
        run.plan(count);
        for part in ranges(count, tuning::QUERIES_PER_SORT) {
            let batch = memory::collect(part.len(), part.map(unplaced))?;
            let batch = order::by_leaf(self.trees[0].tree, queries.embedded, batch, run)?;
            let tasks = batch.chunks(self.queries_per_task(batch.len(), wanted, run));
            run.for_each(tasks, |task| {
                answer(task);
                run.advance(task.len());
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Whole packets, and enough of them to be worth waking a thread.
    fn queries_per_task(&self, count: usize, wanted: usize, run: &Run) -> usize {
        let tree = self.trees[0].tree;
        let nanoseconds = tuning::nanoseconds_per_query(wanted, tree.len(), tree.dim);
        let fewest = (tuning::NANOSECONDS_PER_TASK / nanoseconds).max(1);
        let tasks = (count / fewest).clamp(1, tuning::TASKS_PER_THREAD * run.threads);
        count.div_ceil(tasks).min(tuning::MOST_QUERIES_PER_TASK).next_multiple_of(LANES)
    }

    /// One task of [`Forest::search`].
    #[inline(always)]
    fn collect<S: Simd, C: Collector>(
        &self,
        simd: S,
        queries: &Queries,
        task: &[Placed],
        collector: &C,
        run: &Run,
    ) {
        let mut packet = Packet::new(simd, self.metric, run);
        let mut collectors = LaneCollectors::new(simd, self, collector);
        for first in (0..task.len()).step_by(LANES) {
            if run.has_failed() {
                return;
            }
            packet.load(queries, &task[first..]);
            collectors.answer(&mut packet, queries);
        }
    }

    /// One task of [`Forest::nearest`]. Each packet takes the visitor that suits it.
    #[inline(always)]
    fn find_nearest<S: Simd>(
        &self,
        simd: S,
        queries: &Queries,
        task: &[Placed],
        table: &Table,
        run: &Run,
    ) {
        let mut packet = Packet::new(simd, self.metric, run);
        let nearest = Nearest::new(table, run);
        let mut collectors = LaneCollectors::new(simd, self, &nearest);
        let mut network = None;
        for (number, placed) in task.chunks(LANES).enumerate() {
            if run.has_failed() {
                return;
            }
            packet.load(queries, &task[number * LANES..]);
            if self.suits_network(placed, table.k) {
                let network = network.get_or_insert_with(
                    #[inline(always)]
                    || Network::new(simd, table, self.filter, run),
                );
                outlined!(simd, {
                    network.begin(simd, packet.queries, packet.lanes);
                    self.walk(&mut packet, network);
                    network.finish(simd);
                });
            } else {
                collectors.answer(&mut packet, queries);
            }
        }
    }

    /// Whether one network for a packet can be used, and beats a list for each query.
    #[inline(always)]
    fn suits_network(&self, packet: &[Placed], k: usize) -> bool {
        let (Keys::Exact, None, [first, .., last]) = (self.keys, self.trail, packet) else {
            return false;
        };
        if self.metric.embedded_dim() > tuning::FEW_AXES {
            return k <= tuning::MOST_IN_NETWORK;
        }
        k <= tuning::MOST_IN_NETWORK_OF_FEW_AXES
            && first.slot.abs_diff(last.slot) <= tuning::SLOTS_OF_A_CLOSE_PACKET
    }

    /// Takes a packet through every tree.
    #[inline(always)]
    pub fn walk<S: Simd>(&self, packet: &mut Packet<S>, visitor: &mut impl Visitor<S>) {
        let mut space = packet.space;
        if let Some(space) = &mut space
            && !space.periods.is_empty()
            && packet.is_clear_of_walls(space, visitor.limits())
        {
            *space = Space { periods: &[], ..*space };
        }
        let mut unchecked = packet.unchecked_work;
        for tree in self.trees {
            specialised!(space.as_ref(), matches!(self.keys, Keys::Exact), geometry => {
                outlined!(packet.simd, Walk::new(packet, tree, geometry).run(visitor, &mut unchecked))
            });
        }
        packet.unchecked_work = unchecked;
    }
}
