//! The walk down the boxes, nearest first, and the measuring of the rows that pass the screen.
//!
//! Each query first goes to its nearest top nodes, which in few columns is all that it needs. Then
//! a *tile* of queries passes over the other top nodes together, so that where nothing can be
//! pruned each node is fetched once for all of them.

use arrayvec::ArrayVec;

use super::bound::{CodedQuery, LeafKeys};
use super::{BoxTree, FAN_OUT, LEAF};
use crate::Result;
use crate::base::memory;
use crate::base::points::Points;
use crate::base::pool::{Run, ranges};
use crate::base::simd::{
    F64s, LANES, Level, Select, Simd, SimdBase, SimdMask, bits, dispatch, f32x16, first_lanes,
    mask32x16, ones, outlined, u32x8,
};
use crate::metric::{Metric, Padded, StoredRows};
use crate::query::{Collector, Filter, Kth};
use crate::tuning::metric::{LEAVES_BEFORE_THE_TILE, QUERIES_PER_TILE};

/// Nodes fit the cache, so a tree has at most this many levels.
const MOST_LEVELS: usize = 4;

/// One segment of a search.
pub struct Segment<'a> {
    pub tree: &'a BoxTree,
    pub points: Points<'a>,
    /// The position of row 0.
    pub base: u32,
}

/// A batch of queries, and the segments that it is put to.
pub struct Search<'a> {
    pub segments: &'a [Segment<'a>],
    pub metric: &'a Metric,
    pub filter: Filter<'a>,
    pub queries: Points<'a>,
}

impl Search<'_> {
    /// Answers every query, or `only` some. Keys are reference distances.
    pub fn run<C: Collector>(&self, only: Option<&[u32]>, collector: &C, run: &Run) -> Result<()> {
        let count = only.map_or(self.queries.len(), <[u32]>::len);
        let size = count.div_ceil(run.threads).clamp(1, QUERIES_PER_TILE);
        run.plan(count);
        run.for_each_with(
            ranges(count, size),
            || (vec![collector.clone(); size], Workspace::default()),
            |(collectors, workspace), tile| {
                let numbers = tile.map(|at| only.map_or(at, |only| only[at] as usize));
                let mut queries: Vec<Query> = numbers
                    .zip(collectors)
                    .map(|(number, collector)| Query::begin(self, number, collector, run))
                    .collect();
                self.answer(&mut queries, workspace, run)
            },
        )
    }

    fn answer(&self, queries: &mut [Query], workspace: &mut Workspace, run: &Run) -> Result<()> {
        for segment in self.segments {
            let mut walk =
                Walk { search: self, segment, point: Padded::new(self.queries.dim), run };
            dispatch!(run.level, simd => walk.tile(simd, queries, workspace))?;
        }
        for query in &mut *queries {
            query.collector.end(run.level);
        }
        run.advance(queries.len());
        Ok(())
    }
}

/// A collector behind a pointer, so that the walk is not compiled again for each kind of query.
trait AnyCollector {
    fn take(&mut self, level: Level, keys: [f64; LANES], positions: [u32; LANES], wanted: u8);
    fn end(&mut self, level: Level);
    fn current_limit(&self) -> f64;
    fn current_kth(&self) -> Kth;
}

impl<C: Collector> AnyCollector for C {
    fn take(&mut self, level: Level, keys: [f64; LANES], positions: [u32; LANES], wanted: u8) {
        dispatch!(level, simd => {
            self.offer(simd, F64s::load_array(simd, keys), u32x8::load_array(simd, positions), wanted);
            self.settle(simd);
        });
    }

    fn end(&mut self, level: Level) {
        dispatch!(level, simd => self.finish(simd));
    }

    fn current_limit(&self) -> f64 {
        self.limit()
    }

    fn current_kth(&self) -> Kth {
        self.kth()
    }
}

/// The state of one query.
struct Query<'a> {
    number: usize,
    prepared: Padded,
    collector: &'a mut dyn AnyCollector,
    /// Whether a part of one leaf can fill its answer.
    wants_few: bool,
    /// The largest key of interest, in the segment that is being walked.
    cutoff: f32,
}

impl<'a> Query<'a> {
    fn begin<C: Collector>(
        search: &Search,
        number: usize,
        collector: &'a mut C,
        run: &Run,
    ) -> Self {
        let mut prepared = Padded::new(search.queries.dim);
        dispatch!(run.level, simd => search.metric.prepare(simd, search.queries, number, &mut prepared));
        collector.begin(number);
        Self { number, prepared, wants_few: collector.quota() < LEAF, collector, cutoff: 0.0 }
    }
}

/// Memory that a thread keeps from tile to tile.
#[derive(Default)]
struct Workspace {
    coded: Vec<CodedQuery>,
    /// For each query, the key of each top node, or NaN once that has been visited.
    top_keys: Vec<f32>,
}

/// The children of a node that are still to be visited.
struct Siblings<S: Simd> {
    height: usize,
    group: usize,
    keys: f32x16<S>,
    /// A bit for each.
    waiting: u64,
}

/// The search of one segment.
struct Walk<'a> {
    search: &'a Search<'a>,
    segment: &'a Segment<'a>,
    /// Room for a stored point.
    point: Padded,
    run: &'a Run<'a>,
}

impl Walk<'_> {
    #[inline(always)]
    fn tile<S: Simd>(
        &mut self,
        simd: S,
        queries: &mut [Query],
        workspace: &mut Workspace,
    ) -> Result<()> {
        let tree = self.segment.tree;
        let top = tree.levels.len() - 1;
        let nodes = tree.levels[top].nodes;
        let width = nodes.next_multiple_of(FAN_OUT);
        let Workspace { coded, top_keys } = workspace;
        coded.resize_with(queries.len(), CodedQuery::default);
        if top_keys.len() < queries.len() * width {
            *top_keys = memory::zeroed(queries.len() * width)?;
        }

        let mut codes = memory::zeroed(self.search.queries.dim)?;
        for (at, query) in queries.iter_mut().enumerate() {
            tree.coder.code(&query.prepared, &mut codes);
            coded[at].set(&tree.coder, &codes)?;
            query.cutoff = tree.coder.cutoff(query.collector.current_limit());
            let keys = &mut top_keys[at * width..][..width];
            for (group, keys) in keys.chunks_exact_mut(FAN_OUT).enumerate() {
                coded[at].to_boxes(simd, tree.group(top, group)).store_slice(keys);
            }
            keys[nodes..].fill(f32::NAN);
            let mut leaves = 0;
            while leaves < LEAVES_BEFORE_THE_TILE
                && let Some(node) = nearest_within(simd, keys, query.cutoff)
            {
                keys[node] = f32::NAN;
                leaves += self.visit(simd, query, &coded[at], node).max(1);
            }
        }

        for node in 0..nodes {
            let mut leaves = 0;
            for (at, query) in queries.iter_mut().enumerate() {
                if top_keys[at * width + node] <= query.cutoff {
                    leaves += self.visit(simd, query, &coded[at], node);
                }
            }
            if leaves > 0 && self.run.should_stop() {
                break;
            }
        }
        Ok(())
    }

    /// Searches a top node depth first, and returns the number of leaves that it screened.
    #[inline(always)]
    fn visit<S: Simd>(
        &mut self,
        simd: S,
        query: &mut Query,
        coded: &CodedQuery,
        mut node: usize,
    ) -> usize {
        outlined!(simd, {
            let tree = self.segment.tree;
            let mut path = ArrayVec::<Siblings<S>, MOST_LEVELS>::new();
            let mut height = tree.levels.len() - 1;
            let mut leaves = 0;
            loop {
                if height == 0 {
                    self.screen(simd, query, coded, node);
                    leaves += 1;
                } else {
                    path.push(Siblings::below(simd, tree, coded, height, node));
                }
                let Some(next) = next_node(simd, &mut path, query.cutoff) else { return leaves };
                (height, node) = next;
            }
        })
    }

    #[inline(always)]
    fn screen<S: Simd>(&mut self, simd: S, query: &mut Query, coded: &CodedQuery, leaf: usize) {
        let keys = coded.to_leaf(simd, self.segment.tree.leaf(leaf));
        let passed = keys.within(query.cutoff);
        if passed != 0 {
            let least_distance = if coded.is_blank() { f64::INFINITY } else { 0.0 };
            outlined!(simd, self.refine(simd, query, &keys, leaf, passed, least_distance));
        }
    }

    /// Measures the rows of a leaf that `passed` the screen, none nearer than `least_distance`.
    #[inline(always)]
    fn refine<S: Simd>(
        &mut self,
        simd: S,
        query: &mut Query,
        keys: &LeafKeys<S>,
        leaf: usize,
        passed: u32,
        least_distance: f64,
    ) {
        let rows = self.segment.tree.rows(leaf);
        let kth = query.collector.current_kth();
        let keys = keys.values();
        // Keys are not negative, so their bits are ordered as they are.
        let mut candidates = ArrayVec::<u64, LEAF>::new();
        for slot in ones(passed).take_while(|&slot| slot < rows.len()) {
            if !kth.beats(least_distance, self.segment.base + rows[slot]) {
                let key = keys.as_flattened()[slot].abs().to_bits();
                candidates.push(u64::from(key) << 32 | u64::from(rows[slot]));
            }
        }
        // The likeliest rows lower the limit, which then spares the others.
        let is_sorted = query.wants_few && candidates.len() > LANES;
        if is_sorted {
            candidates.sort_unstable();
        }
        for candidates in candidates.chunks(LANES) {
            if is_sorted && f32::from_bits((candidates[0] >> 32) as u32) > query.cutoff {
                return;
            }
            let rows: ArrayVec<u32, LANES> = candidates.iter().map(|&entry| entry as u32).collect();
            self.measure(simd, query, &rows);
        }
    }

    #[inline(always)]
    fn measure<S: Simd>(&mut self, simd: S, query: &mut Query, rows: &[u32]) {
        let Segment { tree, points, base } = *self.segment;
        let Search { metric, filter, .. } = self.search;
        let mut positions = u32x8::splat(simd, base);
        for (position, &row) in positions.iter_mut().zip(rows) {
            *position += row;
            points.prefetch(row as usize);
        }
        let allowed = filter.of_points(query.number, positions, first_lanes(rows.len()));
        let stored = StoredRows { metric, points, lengths: &[] };
        let distances =
            stored.distances(simd, &query.prepared, rows, allowed, &mut self.point, self.run);
        let wanted = allowed & bits(distances.simd_le(query.collector.current_limit()));
        if wanted != 0 {
            query.collector.take(
                self.run.level,
                distances.to_array(),
                positions.to_array(),
                wanted,
            );
            query.cutoff = tree.coder.cutoff(query.collector.current_limit());
        }
    }
}

impl<S: Simd> Siblings<S> {
    /// All children of `node`, which is at `height`.
    #[inline(always)]
    fn below(simd: S, tree: &BoxTree, query: &CodedQuery, height: usize, node: usize) -> Self {
        let height = height - 1;
        let count = (tree.levels[height].nodes - node * FAN_OUT).min(FAN_OUT);
        let keys = query.to_boxes(simd, tree.group(height, node));
        Self { height, group: node, keys, waiting: (1 << count) - 1 }
    }
}

/// Takes the nearest waiting node within `cutoff` off the deepest level that has one, and returns
/// its height and number.
#[inline(always)]
fn next_node<S: Simd>(
    simd: S,
    path: &mut ArrayVec<Siblings<S>, MOST_LEVELS>,
    cutoff: f32,
) -> Option<(usize, usize)> {
    while let Some(Siblings { height, group, keys, waiting }) = path.last_mut() {
        *waiting &= keys.simd_le(cutoff).to_bitmask();
        if *waiting != 0 {
            let far = f32x16::splat(simd, f32::INFINITY);
            let nearest = mask32x16::from_bitmask(simd, *waiting).select(*keys, far).reduce_min();
            let lane = (keys.simd_eq(nearest).to_bitmask() & *waiting).trailing_zeros() as usize;
            *waiting &= !(1 << lane);
            return Some((*height, *group * FAN_OUT + lane));
        }
        path.pop();
    }
    None
}

/// The place of the smallest key, if that is within `cutoff`. NaN never is.
#[inline(always)]
fn nearest_within<S: Simd>(simd: S, keys: &[f32], cutoff: f32) -> Option<usize> {
    let groups = keys.as_chunks::<FAN_OUT>().0;
    let mut smallest = f32x16::splat(simd, cutoff);
    for &keys in groups {
        let keys = f32x16::load_array(simd, keys);
        smallest = keys.simd_lt(smallest).select(keys, smallest);
    }
    let smallest = smallest.reduce_min();
    for (group, &keys) in groups.iter().enumerate() {
        let found = f32x16::load_array(simd, keys).simd_eq(smallest).to_bitmask();
        if found != 0 {
            return Some(group * FAN_OUT + found.trailing_zeros() as usize);
        }
    }
    None
}
