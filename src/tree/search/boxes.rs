//! Finding the points inside boxes whose sides follow the axes.
//!
//! This is a kd-tree's classic range search. It needs no distance, so it is a walk of its own: skip
//! a node that misses the box, take one that lies inside it, and test the points of any other leaf.
//! Collectors are given the points inside, each with a key of 0.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::Forest;
use super::block::{Block, VECTORS};
use super::view::TreeView;
use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, Scalar, typed};
use crate::base::pool::Run;
use crate::base::simd::{F64s, LANES, Simd, SimdBase, bits, dispatch, each, ones};
use crate::query::{Collector, WholeNode, search_each};
use crate::tree::{BLOCK, DEEPEST};
use crate::tuning::tree::{POINTS_READ_PER_QUERY, WALKED_COORDINATES_PER_CHECK};

/// Closed boxes, with a corner of each in each row.
#[derive(Clone, Copy)]
pub struct Corners<'a> {
    pub lower: Points<'a>,
    pub upper: Points<'a>,
}

impl Forest<'_> {
    /// Runs a collector for every box, or `only` some. The trees must be kd-trees.
    pub fn search_boxes<C: Collector>(
        &self,
        corners: Corners,
        only: Option<&[u32]>,
        collector: &C,
        run: &Run,
    ) -> Result<()> {
        let dim = corners.lower.dim;
        let count = only.map_or(corners.lower.len(), <[u32]>::len);
        self.mark_if_repaid(count * POINTS_READ_PER_QUERY, run)?;
        let workspace = || (collector.clone(), Vec::new());
        let steps = POINTS_READ_PER_QUERY * dim;
        search_each(corners.lower.len(), only, steps, workspace, run, |(collector, room), query| {
            if room.is_empty() {
                *room = memory::zeroed(2 * dim)?;
            }
            let (lower, upper) = room.split_at_mut(dim);
            corners.lower.read(query, lower);
            corners.upper.read(query, upper);
            let search = BoxSearch { forest: self, query, lower, upper, run };
            dispatch!(run.level, simd => search.answer(simd, collector));
            Ok(())
        })
    }
}

/// The search of one box.
struct BoxSearch<'a> {
    forest: &'a Forest<'a>,
    query: usize,
    lower: &'a [f64],
    upper: &'a [f64],
    run: &'a Run<'a>,
}

impl BoxSearch<'_> {
    #[inline(always)]
    fn answer<S: Simd, C: Collector>(&self, simd: S, collector: &mut C) {
        collector.begin(self.query);
        let is_empty = self.lower.iter().zip(self.upper).any(|(low, high)| low > high);
        if collector.limit() >= 0.0 && !is_empty {
            for tree in self.forest.trees {
                self.search(simd, tree, collector);
            }
        }
        collector.finish(simd);
    }

    #[inline(always)]
    fn search<S: Simd, C: Collector>(&self, simd: S, tree: &TreeView, collector: &mut C) {
        let mut stack = ArrayVec::<usize, { DEEPEST + 2 }>::new();
        stack.push(0);
        let mut points_read = 0;
        while let Some(index) = stack.pop() {
            if self.settles(tree, index, collector) {
                continue;
            }
            let node = &tree.nodes[index];
            if let Some(child) = node.children(index) {
                stack.push(child + 1);
                stack.push(child);
            }
            points_read += node.own_slots().len();
            self.offer(simd, tree, node.own_slots(), collector);
            if points_read * self.lower.len() > WALKED_COORDINATES_PER_CHECK
                && self.forest.should_stop(std::mem::take(&mut points_read), self.run)
            {
                break;
            }
        }
    }

    /// Whether a node has nothing for the box, or has been taken whole.
    #[inline(always)]
    fn settles(&self, tree: &TreeView, index: usize, collector: &mut impl Collector) -> bool {
        let rows = &tree.rows[tree.nodes[index].slots()];
        let kept = match tree.marks.get() {
            Some(marks) => Some(marks.kept_beneath(index)),
            None => self.forest.filter.keeps_all().then_some(rows.len()),
        };
        if kept == Some(0) {
            return true;
        }
        // The regions of embedded points say nothing of the points as they were given.
        if tree.given.is_some() {
            return false;
        }
        let (lows, highs) = tree.tree.region(index).split_at(self.lower.len());
        let mut is_inside = true;
        for (axis, (&low, &high)) in lows.iter().zip(highs).enumerate() {
            if high < self.lower[axis] || low > self.upper[axis] {
                return true;
            }
            is_inside &= self.lower[axis] <= low && high <= self.upper[axis];
        }
        match kept.filter(|_| is_inside) {
            Some(kept) if kept < rows.len() => collector.absorb_count(kept),
            Some(_) => collector.absorb(0.0, 0.0, WholeNode { rows, base: tree.base }),
            None => false,
        }
    }

    /// Offers the points in `slots` that are inside the box and pass the filter.
    #[inline(always)]
    fn offer<S: Simd>(
        &self,
        simd: S,
        tree: &TreeView,
        slots: Range<usize>,
        collector: &mut impl Collector,
    ) {
        for block in Block::all_of(slots) {
            let inside = match tree.given {
                Some(given) => {
                    typed!(given.values, values => self.rows_inside(values, tree, block))
                }
                None => {
                    typed!(tree.columns, columns => self.slots_inside(simd, columns, tree, block))
                }
            };
            let positions = tree.positions(simd, block);
            let wanted = match tree.marks.get() {
                Some(marks) => (inside & marks.kept_of(block)).to_le_bytes(),
                None => {
                    let inside = inside.to_le_bytes();
                    let filter = &self.forest.filter;
                    each!(VECTORS, i => filter.of_points(self.query, positions[i], inside[i]))
                }
            };
            collector.offer_all(simd, &[F64s::splat(simd, 0.0); VECTORS], positions, wanted);
        }
    }

    /// The slots of a block that are inside the box, by the tree's columns.
    #[inline(always)]
    fn slots_inside<S: Simd, T: Scalar>(
        &self,
        simd: S,
        columns: &[T],
        tree: &TreeView,
        block: Block,
    ) -> u32 {
        let mut inside = block.present;
        for (axis, (&low, &high)) in self.lower.iter().zip(self.upper).enumerate() {
            let column = &columns[axis * tree.rows.len() + block.start..][..BLOCK];
            inside &= u32::from_le_bytes(each!(VECTORS, i => {
                let coordinates = T::load(simd, &column[i * LANES..]);
                bits(coordinates.simd_ge(low) & coordinates.simd_le(high))
            }));
        }
        inside
    }

    /// The slots of a block that are inside the box, by the points as they were `given`.
    fn rows_inside<T: Scalar>(&self, given: &[T], tree: &TreeView, block: Block) -> u32 {
        let dim = self.lower.len();
        let mut inside = 0;
        for place in ones(block.present) {
            let point = &given[tree.rows[block.start + place] as usize * dim..][..dim];
            let is_within = |axis: usize| {
                (self.lower[axis]..=self.upper[axis]).contains(&point[axis].widened())
            };
            inside |= u32::from((0..dim).all(is_within)) << place;
        }
        inside
    }
}
