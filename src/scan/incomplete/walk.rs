//! The walk down the boxes of one segment.
//!
//! Each query first goes to its nearest top nodes, which in few columns is all that it needs. Then
//! a *tile* of queries passes over the other top nodes together, so that where nothing can be
//! pruned each node is fetched once for all of them.

use arrayvec::ArrayVec;

use super::bound::CodedQuery;
use super::refine::{Query, Refiner};
use super::{BoxTree, FAN_OUT, Search, Segment};
use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;
use crate::base::simd::{Select, Simd, SimdBase, SimdMask, f32x16, mask32x16, outlined};
use crate::tuning::metric::{LEAVES_BEFORE_THE_TILE, NEARLY_TIED};

/// Top nodes fit the cache, so a tree has at most this many levels.
const MOST_LEVELS: usize = 4;

/// Memory that a thread keeps from tile to tile.
#[derive(Default)]
pub struct Workspace {
    coded: Vec<CodedQuery>,
    /// For each query, the key of each top node, or NaN once that has been visited.
    top_keys: Vec<f32>,
}

/// In which order the children of a node are visited.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    /// Lowers the limit soonest.
    NearestFirst,
    /// Costs less, once the limit hardly falls.
    AsStored,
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
pub struct Walk<'a> {
    segment: &'a Segment<'a>,
    refiner: Refiner<'a>,
    run: &'a Run<'a>,
}

impl<'a> Walk<'a> {
    pub fn new(search: &'a Search, segment: &'a Segment, run: &'a Run) -> Self {
        Self { segment, refiner: Refiner::new(search, segment, run), run }
    }

    /// Offers each of the `queries` all rows that are within its limit.
    #[inline(always)]
    pub fn tile<S: Simd>(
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

        let mut codes = memory::zeroed(tree.coder.columns.len())?;
        for (at, query) in queries.iter_mut().enumerate() {
            tree.coder.code(&query.prepared, &mut codes);
            coded[at].set(&tree.coder, &codes)?;
            query.follow_limit(self.segment);
            let keys = &mut top_keys[at * width..][..width];
            for (group, keys) in keys.as_chunks_mut::<FAN_OUT>().0.iter_mut().enumerate() {
                coded[at].to_boxes(simd, tree.group(top, group)).store_slice(keys);
            }
            keys[nodes..].fill(f32::NAN);
            let mut leaves = 0;
            while leaves < LEAVES_BEFORE_THE_TILE
                && let Some(node) = nearest_within(simd, keys, query.cutoff)
            {
                keys[node] = f32::NAN;
                leaves += self.visit(simd, query, &coded[at], node, Order::NearestFirst).max(1);
            }
        }

        for node in 0..nodes {
            let mut leaves = 0;
            for (at, query) in queries.iter_mut().enumerate() {
                if top_keys[at * width + node] <= query.cutoff {
                    leaves += self.visit(simd, query, &coded[at], node, Order::AsStored);
                }
            }
            if leaves > 0 && self.run.should_stop() {
                return Ok(());
            }
        }

        for (query, coded) in queries.iter_mut().zip(coded) {
            self.refiner.measure_pending(simd, query);
            for leaf in std::mem::take(&mut query.postponed) {
                if let Some(keys) = coded.to_leaf(simd, tree.leaf(leaf as usize), query.cutoff) {
                    self.refiner.take_leaf(simd, query, coded, &keys, leaf as usize);
                }
            }
            self.refiner.measure_pending(simd, query);
            if self.run.should_stop() {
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
        order: Order,
    ) -> usize {
        outlined!(simd, {
            let tree = self.segment.tree;
            let mut path = ArrayVec::<Siblings<S>, MOST_LEVELS>::new();
            let mut height = tree.levels.len() - 1;
            let mut leaves = 0;
            loop {
                if height == 0 {
                    self.screen(simd, query, coded, node, order);
                    leaves += 1;
                } else {
                    path.push(Siblings::below(simd, tree, coded, height, node));
                }
                let Some(next) = next_node(simd, &mut path, query.cutoff, order) else {
                    return leaves;
                };
                (height, node) = next;
            }
        })
    }

    #[inline(always)]
    fn screen<S: Simd>(
        &mut self,
        simd: S,
        query: &mut Query,
        coded: &CodedQuery,
        leaf: usize,
        order: Order,
    ) {
        let Some(keys) = coded.to_leaf(simd, self.segment.tree.leaf(leaf), query.cutoff) else {
            return;
        };
        // Categories tie in masses, and a nearer row in a later leaf often spares them all.
        let only_ties = keys.within(NEARLY_TIED * query.cutoff) == 0;
        if only_ties && memory::reserve(&mut query.postponed, 1).is_ok() {
            query.postponed.push(leaf as u32);
            return;
        }
        self.refiner.take_leaf(simd, query, coded, &keys, leaf);
        if order == Order::NearestFirst {
            self.refiner.measure_pending(simd, query);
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

/// Takes a waiting node within `cutoff` off the deepest level that has one, and returns
/// its height and number.
#[inline(always)]
fn next_node<S: Simd>(
    simd: S,
    path: &mut ArrayVec<Siblings<S>, MOST_LEVELS>,
    cutoff: f32,
    order: Order,
) -> Option<(usize, usize)> {
    while let Some(Siblings { height, group, keys, waiting }) = path.last_mut() {
        *waiting &= keys.simd_le(cutoff).to_bitmask();
        if *waiting != 0 {
            let mut choices = *waiting;
            if order == Order::NearestFirst {
                let far = f32x16::splat(simd, f32::INFINITY);
                let nearest =
                    mask32x16::from_bitmask(simd, choices).select(*keys, far).reduce_min();
                choices &= keys.simd_eq(nearest).to_bitmask();
            }
            let lane = choices.trailing_zeros() as usize;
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
