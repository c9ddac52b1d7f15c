//! The visitor that counts the pairs of a query and a point, in the bins between several radii.
//!
//! A packet of neighbouring queries plays the part of the query node in a dual-tree count (Gray
//! and Moore, 2001), with a bound of its own for each lane. A node whose keys all fall in one bin
//! is counted whole, and a block is compared only with the radii that divide its points. If the
//! queries are the tree's own points, each looks only at later slots and counts a pair twice.
//!
//! Sums of weights round, so their order is fixed: the tasks do not depend on the number of
//! threads, and their bins are added in order.

use std::ops::Range;

use super::block::{Block, BlockKeys, VECTORS};
use super::measure::{BlockDistances, LaneBlock, Radii};
use super::order::{self, Placed};
use super::packet::Packet;
use super::pairs::later_than;
use super::view::TreeView;
use super::walk::{Visit, Visitor, Walk};
use super::{Forest, Queries};
use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;
use crate::base::simd::{
    F64s, LANES, Select, Simd, SimdBase, bits, dispatch, each, mask, ones, sum_in_pairs,
};
use crate::metric::Geometry;
use crate::tree::BLOCK;
use crate::tuning::tree::queries_per_counting_task;

/// What is asked of a count of pairs. A pair counts as the product of its two weights.
#[derive(Clone, Copy)]
pub struct PairCounts<'a> {
    /// In ascending order. There is at least one.
    pub radii: &'a [f64],
    /// By query. Empty if all are 1.
    pub query_weights: &'a [f64],
    /// By position. Empty if all are 1.
    pub point_weights: &'a [f64],
}

/// The weights of one tree. That of a tombstone is 0.
struct TreeWeights {
    /// The position of the tree's row 0.
    base: u32,
    /// With padding.
    by_slot: Vec<f64>,
    by_node: Vec<f64>,
}

/// What the tasks of a count share.
struct Job<'a> {
    queries: Queries<'a>,
    asked: PairCounts<'a>,
    /// For each tree. Empty if every point counts as 1.
    weights: Vec<TreeWeights>,
    /// Whether query `i` is the point at position `i`, with the same weight.
    is_symmetric: bool,
}

impl Forest<'_> {
    /// For each radius, the pairs that are within it and not within the one before. They are those
    /// of every query, or `only` some.
    pub fn count_pairs(
        &self,
        queries: Queries,
        only: Option<&[u32]>,
        asked: PairCounts,
        run: &Run,
    ) -> Result<Vec<f64>> {
        let is_symmetric = only.is_none()
            && self.filter.keeps_all()
            && asked.query_weights == asked.point_weights
            && self.trees.len() == 1
            && order::are_own_points(&self.trees[0], queries, run)?;
        let mut weights = Vec::new();
        if !asked.point_weights.is_empty() || !self.filter.keeps_all() {
            for tree in self.trees {
                weights.push(self.weights_of(tree, asked.point_weights, run)?);
            }
        }
        let job = Job { queries, asked, weights, is_symmetric };

        let count = only.map_or(queries.given.len(), <[u32]>::len);
        let batch = match is_symmetric {
            true => order::own_rows(&self.trees[0], 0..count)?,
            false => order::by_leaf(&self.trees[0], queries.embedded, only, 0..count, run)?,
        };
        run.plan(count);
        let tasks = batch.chunks(queries_per_counting_task(count, asked.radii.len()));
        let bins_of_tasks = run.map(
            tasks,
            |task| dispatch!(run.level, simd => self.count_task(simd, task, &job, run)),
        )?;
        let mut totals = memory::zeroed::<f64>(asked.radii.len())?;
        for bins in bins_of_tasks {
            for (total, bin) in totals.iter_mut().zip(bins) {
                *total += bin;
            }
        }
        Ok(totals)
    }

    fn weights_of(&self, tree: &TreeView, by_position: &[f64], run: &Run) -> Result<TreeWeights> {
        let weight = |position: u32| match self.filter.keeps_all() || self.filter.keeps(position) {
            true => by_position.get(position as usize).copied().unwrap_or(1.0),
            false => 0.0,
        };
        let by_slot = tree.by_slot(weight, run)?;
        let by_node =
            tree.tree.summarise(|slots| by_slot[slots].iter().sum(), |a, b| a + b, run)?;
        Ok(TreeWeights { base: tree.base, by_slot, by_node })
    }

    #[inline(always)]
    fn count_task<S: Simd>(
        &self,
        simd: S,
        task: &[Placed],
        job: &Job,
        run: &Run,
    ) -> Result<Vec<f64>> {
        let mut packet = Packet::new(simd, self, run);
        let mut counter = Counter {
            simd,
            weights: &job.weights,
            radii: Radii::new(self, job.asked.radii)?,
            first_slot: None,
            query_weights: [1.0; LANES],
            found: BlockKeys::for_each_lane(simd),
            distances: BlockDistances::new(self),
            bins: memory::zeroed(job.asked.radii.len())?,
        };
        let weight =
            |query: u32| job.asked.query_weights.get(query as usize).copied().unwrap_or(1.0);
        for first in (0..task.len()).step_by(LANES) {
            if run.has_failed() {
                break;
            }
            packet.load(&job.queries, &task[first..]);
            counter.radii.adapt(&packet);
            counter.first_slot = job.is_symmetric.then_some(task[first].slot as usize);
            counter.query_weights = packet.queries.map(weight);
            packet.walk(&mut counter);
        }
        run.advance(task.len());
        Ok(counter.bins)
    }
}

struct Counter<'a, S: Simd> {
    simd: S,
    weights: &'a [TreeWeights],
    radii: Radii<'a>,
    /// The slot of the packet's first lane, if the queries are the tree's own points.
    first_slot: Option<usize>,
    query_weights: [f64; LANES],
    found: [BlockKeys<S>; LANES],
    distances: BlockDistances,
    bins: Vec<f64>,
}

impl<'a, S: Simd> Counter<'a, S> {
    #[inline(always)]
    fn weights_of(&self, tree: &TreeView) -> Option<&'a TreeWeights> {
        self.weights.iter().find(|weights| weights.base == tree.base)
    }

    /// Adds the pairs of one lane and some `slots` of a block, each this many `times`.
    #[inline(always)]
    fn count<G: Geometry>(
        &mut self,
        walk: Walk<S, G>,
        block: Block,
        lane: usize,
        slots: u32,
        times: f64,
    ) {
        let weights = self.weights_of(walk.tree).map(|weights| &weights.by_slot[block.start..]);
        let factor = times * self.query_weights[lane];
        let keys = &self.found[lane];
        let found = LaneBlock { walk, block, lane, keys };
        let mut bin = self.bins.len() - 1;
        self.distances.forget();
        let mut left =
            if G::PLAIN { slots } else { self.distances.within(found, slots, &self.radii, bin) };
        // Most points are in the outer bins, so those are peeled off first.
        while left != 0 {
            let nearer = match bin {
                0 => 0,
                _ => self.distances.within(found, left, &self.radii, bin - 1),
            };
            if nearer != left {
                self.bins[bin] += factor * weight_of(self.simd, left & !nearer, weights);
                left = nearer;
                bin = bin.saturating_sub(1);
            } else if walk.tree.outliers_of(block) & left != 0 {
                bin -= 1;
            } else {
                // One bin was empty, and many more may be.
                let largest = largest_key(self.simd, keys, left);
                bin = self.radii.inner[..bin - 1].partition_point(|&limit| limit < largest);
            }
        }
    }

    /// Counts a node for each of `lanes` that has it in one bin. Returns the other lanes.
    #[inline(always)]
    fn count_node<G: Geometry>(&mut self, walk: Walk<S, G>, visit: Visit<S>, times: f64) -> u8 {
        let mut lanes = visit.lanes;
        let mut near = visit.keys;
        let mut far = walk.far_keys(visit.index);
        let mut inner = &*self.radii.inner;
        let mut outer = &*self.radii.outer;
        if !G::PLAIN
            && let Some(distances) = walk.distances_to_node(visit.index)
        {
            near = distances.near;
            far = distances.far;
            inner = self.radii.distances;
            outer = self.radii.distances;
            lanes &= bits(near.simd_le(outer[outer.len() - 1]));
        }
        for lane in ones(lanes & bits(far.simd_le(inner[inner.len() - 1]))) {
            let bin = outer[..outer.len() - 1].partition_point(|&limit| limit < near[lane]);
            if far[lane] <= inner[bin] {
                let weight = match self.weights_of(walk.tree) {
                    Some(weights) => weights.by_node[visit.index],
                    None => walk.tree.nodes[visit.index].slots().len() as f64,
                };
                self.bins[bin] += times * self.query_weights[lane] * weight;
                lanes ^= 1 << lane;
            }
        }
        lanes
    }
}

impl<S: Simd> Visitor<S> for Counter<'_, S> {
    #[inline(always)]
    fn limits(&self) -> F64s<S> {
        F64s::splat(self.simd, self.radii.outer[self.bins.len() - 1])
    }

    #[inline(always)]
    fn points<G: Geometry>(&mut self, walk: Walk<S, G>, slots: Range<usize>, lanes: u8) {
        for block in Block::all_of(slots.start.max(self.first_slot.unwrap_or(0))..slots.end) {
            for lane in ones(walk.block_keys(block, &self.limits(), lanes, &mut self.found)) {
                let within = self.found[lane].within;
                // A later slot stands for two pairs, and the query's own slot for one.
                let mut once = within;
                let mut twice = 0;
                if let Some(own) = self.first_slot.map(|first| first + lane) {
                    twice = within & later_than(own, block);
                    once &= 1_u32.unbounded_shl(own.wrapping_sub(block.start) as u32);
                }
                for (slots, times) in [(once, 1.0), (twice, 2.0)] {
                    if slots != 0 {
                        self.count(walk, block, lane, slots, times);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn enter<G: Geometry>(&mut self, walk: Walk<S, G>, visit: Visit<S>) -> u8 {
        let slots = walk.tree.nodes[visit.index].slots();
        let times = match self.first_slot {
            None => 1.0,
            Some(first) if slots.start >= first + LANES => 2.0,
            Some(first) if slots.end <= first => return 0,
            Some(_) => return visit.lanes,
        };
        self.count_node(walk, visit, times)
    }
}

/// The total weight of some `slots` of a block whose `weights` are given, or else their number.
#[inline(always)]
fn weight_of<S: Simd>(simd: S, slots: u32, weights: Option<&[f64]>) -> f64 {
    let Some(weights) = weights else { return slots.count_ones().into() };
    let zero = F64s::splat(simd, 0.0);
    let mut sums = zero;
    for (weights, chosen) in weights[..BLOCK].as_chunks::<LANES>().0.iter().zip(slots.to_le_bytes())
    {
        sums += mask(simd, chosen).select(F64s::from_slice(simd, weights), zero);
    }
    sum_in_pairs(sums)
}

/// The largest key of some `slots` of a block.
#[inline(always)]
fn largest_key<S: Simd>(simd: S, found: &BlockKeys<S>, slots: u32) -> f64 {
    let zero = F64s::splat(simd, 0.0);
    let chosen = slots.to_le_bytes();
    let [a, b, c, d] = each!(VECTORS, i => mask(simd, chosen[i]).select(found.keys[i], zero));
    a.max(b).max(c.max(d)).reduce_max()
}
