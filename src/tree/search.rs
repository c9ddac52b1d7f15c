//! Answering a batch of queries: ordering it, and cutting it into tasks and packets.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use super::block::FEW_AXES;
use super::each_lane::EachLane;
use super::order::Homed;
use super::packet::{Packet, Sight};
use super::walk::{Trail, Visitor, walk};
use super::{Node, Shape, Tree};
use crate::Result;
use crate::base::memory;
use crate::base::points::{Floats, Points};
use crate::base::pool::{Run, ranges};
use crate::base::simd::{LANES, Simd, dispatch, outlined};
use crate::metric::{Metric, RadiusBound, Space, specialised};
use crate::query::{Collector, Filter, Network};

/// One tree of a search, with its arrays at hand.
pub struct Member<'a> {
    pub(super) tree: &'a Tree,
    pub(super) shape: Shape,
    pub(super) nodes: &'a [Node],
    pub(super) regions: &'a [f64],
    pub(super) region_len: usize,
    pub(super) rows: &'a [u32],
    pub(super) columns: Floats<'a>,
    /// The position of row 0.
    pub(super) base: u32,
    /// The points by row, if the columns do not give the reference distance.
    pub(super) given: Option<Points<'a>>,
    /// The [`crate::query::Group::memo`] of each node, or nothing.
    pub(super) memos: Vec<AtomicU64>,
}

impl<'a> Member<'a> {
    #[inline]
    pub fn new(tree: &'a Tree, base: u32, given: Option<Points<'a>>, with_memos: bool) -> Self {
        let Tree { shape, dim, nodes, regions, rows, columns, .. } = tree;
        let (shape, region_len, columns) = (*shape, shape.region_len(*dim), columns.floats());
        let memos =
            (0..if with_memos { nodes.len() } else { 0 }).map(|_| AtomicU64::new(0)).collect();
        Self { tree, shape, nodes, regions, region_len, rows, columns, base, given, memos }
    }
}

/// Queries as given, and in the coordinates of the trees.
#[derive(Clone, Copy)]
pub struct Queries<'a> {
    pub given: Points<'a>,
    pub embedded: Points<'a>,
    /// The rounding error of each embedded query. Empty if there is none.
    pub errors: &'a [f64],
}

/// Trees that are searched as one. The first is the largest.
pub struct Forest<'a> {
    pub members: &'a [Member<'a>],
    pub metric: &'a Metric,
    pub space: Option<Space<'a>>,
    /// Whether collectors take keys as they are. If not, they get reference distances.
    pub exact: bool,
    /// Allows for the rounding of the stored points.
    pub radius_bound: RadiusBound,
    pub filter: Filter<'a>,
    pub trail: Option<&'a Mutex<Trail>>,
}

impl Forest<'_> {
    /// Answers every query, or `only` some.
    pub fn search<C: Collector>(
        &self,
        queries: Queries,
        only: Option<&[u32]>,
        collector: &C,
        run: &Run,
    ) -> Result<()> {
        /// Queries are ordered in slabs of this many, which bounds memory and the time to stop.
        const SLAB: usize = 1 << 22;
        let (Some(first), count) =
            (self.members.first(), only.map_or(queries.given.len(), <[u32]>::len))
        else {
            unreachable!("an index without points has no forest");
        };
        let unordered =
            |at: usize| Homed { query: only.map_or(at as u32, |only| only[at]), home: 0 };
        if count == 1 {
            dispatch!(run.level, simd => self.answer(simd, &queries, &[unordered(0)], collector, run));
            return run.outcome();
        }
        run.plan(count);
        for slab in ranges(count, SLAB) {
            let mut batch = memory::zeroed(slab.len())?;
            batch.iter_mut().zip(slab).for_each(|(entry, at)| *entry = unordered(at));
            let batch = first.tree.order(queries.embedded, batch, run)?;
            run.for_each(
                batch.chunks(self.queries_per_task(batch.len(), collector, run)),
                |task| {
                    dispatch!(run.level, simd => self.answer(simd, &queries, task, collector, run));
                    run.advance(task.len());
                    Ok(())
                },
            )?;
        }
        Ok(())
    }

    /// Enough to be worth waking a thread, by a rough guess at what a query costs.
    fn queries_per_task(&self, count: usize, collector: &impl Collector, run: &Run) -> usize {
        const NANOSECONDS_PER_TASK: usize = 16_000;
        let tree = self.members[0].tree;
        let wanted = if collector.table().is_some() { collector.quota() } else { 64 };
        let points_seen =
            ((4 * wanted + 32) << tree.dim.min(32).saturating_sub(2).div_ceil(2)).min(tree.len());
        let nanoseconds = 50 + points_seen * (tree.dim + 5) / 4;
        let fewest = NANOSECONDS_PER_TASK / nanoseconds;
        let tasks = (count / fewest.max(1)).clamp(1, 32 * run.threads);
        count.div_ceil(tasks).min(1 << 12).next_multiple_of(LANES)
    }

    #[inline(always)]
    fn answer<S: Simd, C: Collector>(
        &self,
        simd: S,
        queries: &Queries,
        task: &[Homed],
        collector: &C,
        run: &Run,
    ) {
        let mut packet = Packet::new(simd, self.metric, run);
        let mut steps = 0;
        let mut each_lane = EachLane::new(simd, self, collector);
        let mut network = None;
        let table = collector.table().filter(|_| self.exact && self.trail.is_none());
        for (number, group) in task.chunks(LANES).enumerate() {
            if run.has_failed() {
                return;
            }
            for upcoming in task.iter().skip((number + 1) * LANES).take(LANES) {
                queries.embedded.prefetch(upcoming.query as usize);
            }
            packet.load(queries, group);
            if let Some(table) = table.filter(|table| self.suits_network(group, table.k)) {
                let network = network.get_or_insert_with(
                    #[inline(always)]
                    || Network::new(simd, table, self.filter, run),
                );
                self.answer_together(&packet, network, &mut steps);
            } else {
                each_lane.begin(&mut packet, queries);
                self.walk(&packet, &mut each_lane, &mut steps);
                each_lane.finish(&packet);
            }
        }
    }

    /// Whether one network for the packet beats a list for each query. In few dimensions that
    /// takes queries so close that they want the same points.
    #[inline(always)]
    fn suits_network(&self, group: &[Homed], k: usize) -> bool {
        /// The slots between the first and last home of a packet whose queries are close.
        const CLOSE: u32 = 160;
        let [first, .., last] = group else { return false };
        match self.metric.embedded_dim() {
            ..=FEW_AXES => k <= 32 && first.home.abs_diff(last.home) <= CLOSE,
            _ => k <= 64,
        }
    }

    #[inline(always)]
    fn answer_together<S: Simd>(
        &self,
        packet: &Packet<S>,
        network: &mut Network<S>,
        steps: &mut usize,
    ) {
        outlined!(packet.simd, {
            network.begin(packet.simd, packet.queries, packet.lanes);
            self.walk(packet, network, steps);
            network.finish(packet.simd);
        });
    }

    #[inline(always)]
    pub(super) fn walk<S: Simd>(
        &self,
        packet: &Packet<S>,
        visitor: &mut impl Visitor<S>,
        steps: &mut usize,
    ) {
        let mut space = self.space;
        if let Some(space) = &mut space
            && !space.periods.is_empty()
            && packet.is_clear_of_walls(space, visitor.limits())
        {
            space.periods = &[];
        }
        for tree in self.members {
            specialised!(space.as_ref(), self.exact, geometry => {
                outlined!(packet.simd, walk(Sight::new(packet, tree, geometry), visitor, steps))
            });
        }
    }
}
