//! Searching trees for a batch of queries.
//!
//! The batch is put in the order of the leaves ([`order`]), cut into tasks, and each task into
//! *packets* of one query for each lane of a vector ([`packet`]). A packet goes through a tree
//! together ([`walk`]), and a [`Visitor`] says what to do with the points that it reaches:
//!
//! - [`top_k`] serves a small k, where the queries of a packet want the same points. It passes each
//!   point through one min/max network for all lanes.
//! - [`collectors`] serves every other query. It offers vectors of points to each query's own
//!   [`Collector`].
//! - [`pairs`] lists the close pairs of a tree's own points, looking only at later slots.
//! - [`pair_counts`] counts the pairs within several radii. It compares a block with the radii that
//!   divide it.
//!
//! Visitors get their keys from [`block`], reference distances from [`measure`], and the filter
//! from [`marks`]. The network first rules points out with a float32 [`screen`]. A search of
//! [`boxes`] needs no keys, and has a small walk of its own.

mod block;
mod boxes;
mod collectors;
mod marks;
mod measure;
mod order;
mod packet;
mod pair_counts;
mod pairs;
mod screen;
mod top_k;
mod view;
mod walk;

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;

pub use boxes::Corners;
use collectors::LaneCollectors;
use order::Placed;
use packet::Packet;
pub use pair_counts::PairCounts;
pub use pairs::Pairs;
use screen::Screen;
pub use view::TreeView;
pub use walk::Trail;

use crate::Result;
use crate::base::points::Points;
use crate::base::pool::{Run, ranges};
use crate::base::simd::{LANES, Simd, dispatch, outlined};
use crate::metric::{Metric, Padded, RadiusBound};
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
    /// The points that have been read so far, which decides when to make [`marks`]. It starts at 0.
    pub points_read: AtomicUsize,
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
        self.make_screen(only.map_or(queries.given.len(), <[u32]>::len), table.k, run)?;
        self.for_each_task(queries, only, table.k, run, &|task| {
            dispatch!(run.level, simd => self.find_nearest(simd, &queries, task, table, run))
        })
    }

    /// Gives the largest tree a screen, if `count` queries will go through the network and repay
    /// it.
    fn make_screen(&self, count: usize, k: usize, run: &Run) -> Result<()> {
        let view = &self.trees[0];
        if count < 2 || k > tuning::MOST_IN_NETWORK || !matches!(self.keys, Keys::Exact) {
            return Ok(());
        }
        let repaid = tuning::repays_rounded_copy(count, k, view.tree.len(), view.tree.dim);
        if let Some(screen) = Screen::of(view.tree, repaid, run)? {
            view.screen.get_or_init(|| screen);
        }
        Ok(())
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
        if count == 1 {
            answer(&[Placed { query: only.map_or(0, |only| only[0]), slot: 0 }]);
            return run.outcome();
        }
        run.plan(count);
        self.mark_if_repaid(count * tuning::POINTS_READ_PER_QUERY, run)?;
        for part in ranges(count, tuning::QUERIES_PER_SORT) {
            let batch = order::by_leaf(&self.trees[0], queries.embedded, only, part, run)?;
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
        let mut packet = Packet::new(simd, self, run);
        let mut collectors = LaneCollectors::new(simd, self, collector);
        for first in (0..task.len()).step_by(LANES) {
            if run.has_failed() {
                return;
            }
            packet.load(queries, &task[first..]);
            collectors.answer(&mut packet);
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
        let mut packet = Packet::new(simd, self, run);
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
                    || Network::new(simd, table, run),
                );
                outlined!(simd, {
                    network.begin(packet.queries, packet.lanes);
                    packet.walk(network);
                    network.finish();
                });
            } else {
                collectors.answer(&mut packet);
            }
        }
    }

    /// Whether one network for a packet can be used, and beats a list for each query.
    #[inline(always)]
    fn suits_network(&self, packet: &[Placed], k: usize) -> bool {
        let (Keys::Exact, [first, .., last]) = (self.keys, packet) else {
            return false;
        };
        let is_close = first.slot.abs_diff(last.slot) <= tuning::SLOTS_OF_A_CLOSE_PACKET;
        let shares_leaves = is_close || self.metric.embedded_dim() > tuning::FEW_AXES;
        k <= if shares_leaves { tuning::MOST_IN_NETWORK } else { tuning::MOST_IN_SCATTERED_NETWORK }
    }

    /// Working memory for reference distances, if keys are only bounds.
    fn room_for_a_point(&self) -> Option<Padded> {
        matches!(self.keys, Keys::Bounds(_)).then(|| Padded::new(self.metric.dim()))
    }

    /// Whether a task should give up. It has read this many `points` since it last asked.
    #[cold]
    fn should_stop(&self, points: usize, run: &Run) -> bool {
        // The other threads are busy with their own tasks.
        let this_thread = Run::new(1).at_level(run.level);
        self.mark_if_repaid(points, &this_thread).unwrap_or_else(|error| run.fail(error));
        run.should_stop()
    }
}
