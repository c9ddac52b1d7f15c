//! What the kd-tree and the ball tree share: the nodes, the build and the search.
//!
//! A tree keeps its points in *slots*, ordered so that each node owns a range of them, and
//! stored column by column so that a leaf's points fill vectors. The two trees differ only in
//! their [`Bound`].

mod build;
mod by_reference;
mod check;
mod outliers;
mod search;
mod slot_bits;

use std::ops::Range;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use arrayvec::ArrayVec;
pub use build::{BuildOptions, Input};
pub use outliers::Outliers;
pub use search::{Corners, Forest, Keys, PairCounts, Pairs, Queries, Trail, TreeView};
use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::Result;
use crate::base::memory::{self, Buffer};
use crate::base::points::{Scalar, Store, typed};
use crate::base::pool::Run;
use crate::bound::Bound;
use crate::tuning::tree::NODES_PER_SUMMARY_TASK;

/// No tree is deeper than this, whatever its points.
pub const DEEPEST: usize = 64;
/// The number of slots that a leaf kernel reads at once. Arrays have as many to spare.
pub const BLOCK: usize = 32;

/// Which [`Bound`] a tree has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Box,
    Ball,
}

/// Evaluates `$body` with `$bound` naming the [`Bound`] of `$shape`.
///
/// The choice is made for each use, at the cost of a branch that is always predicted. A type
/// parameter would compile the whole walk twice.
macro_rules! with_bound {
    ($shape:expr, $bound:ident => $body:expr) => {
        match $shape {
            $crate::tree::Shape::Box => {
                type $bound = $crate::kdtree::Boxes;
                $body
            }
            $crate::tree::Shape::Ball => {
                type $bound = $crate::balltree::Balls;
                $body
            }
        }
    };
}
use with_bound;

impl Shape {
    /// The number of floats in the region of a node.
    #[inline]
    pub fn region_len(self, dim: usize) -> usize {
        with_bound!(self, B => B::region_len(dim))
    }
}

/// How a tree divides its points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    /// Whatever searches fastest.
    #[default]
    Auto,
    /// The classic kd-tree: axes in turn, and the median stays at the node.
    Median,
    /// The classic ball tree: the point nearest the mean of the widest axis stays as the centre.
    Pivot,
}

/// One node, as it is in memory and in files.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Node {
    /// Queries below this on `axis` belong to the first child.
    pub threshold: f64,
    pub axis: u32,
    /// How many nodes further on the two children are. 0 for a leaf.
    pub to_children: u32,
    /// The first slot.
    pub start: u32,
    /// The slot after the last.
    pub end: u32,
    /// One more than the slot of the pivot, or 0. An inner node's pivot is in neither child.
    pub after_pivot: u32,
    /// 1 if the points are all identical, and then their rows ascend.
    pub copies: u32,
}

impl Node {
    /// The slots of all points beneath the node.
    #[inline(always)]
    pub fn slots(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The slot of the point that stays at the node, in a classic tree.
    #[inline(always)]
    pub fn pivot(&self) -> Option<usize> {
        (self.after_pivot as usize).checked_sub(1)
    }

    /// The slots that belong to no child: all of a leaf's, or else the pivot if there is one.
    #[inline(always)]
    pub fn own_slots(&self) -> Range<usize> {
        match self.pivot() {
            _ if self.to_children == 0 => self.slots(),
            Some(pivot) => pivot..pivot + 1,
            None => 0..0,
        }
    }

    /// The index of the first child of this node, which is at `index`. The second comes next.
    #[inline(always)]
    pub fn children(&self, index: usize) -> Option<usize> {
        (self.to_children != 0).then_some(index + self.to_children as usize)
    }
}

/// A kd-tree or a ball tree. It never changes.
pub struct Tree {
    pub shape: Shape,
    pub dim: usize,
    /// The root, then its two children, then all beneath the first, then all beneath the second.
    pub nodes: Buffer<Node>,
    /// The region of each node.
    pub regions: Buffer<f64>,
    /// The row of each slot, and padding up to the [`stride`].
    pub rows: Buffer<u32>,
    /// `dim` columns, each as long as `rows`.
    pub columns: Store,
    /// The slot of each row, once single points have been looked up.
    pub slots: ArcSwapOption<Vec<u32>>,
}

/// The length of a column for `len` points. It is an odd number of cache lines or pairs of
/// them, so that the columns of a leaf do not compete for one cache set.
pub fn stride(len: usize) -> usize {
    ((len + BLOCK).div_ceil(16) | 1) * 16
}

impl Tree {
    /// The number of points.
    pub fn len(&self) -> usize {
        self.nodes[0].end as usize
    }

    /// The region of the node at `index`.
    pub fn region(&self, index: usize) -> &[f64] {
        let len = self.shape.region_len(self.dim);
        &self.regions[index * len..][..len]
    }

    /// Widens the point in `slot` into the start of `point`.
    #[inline(always)]
    pub fn read(&self, slot: usize, point: &mut [f64]) {
        let stride = self.rows.len();
        typed!(self.columns.floats(), values => {
            for (axis, coordinate) in point[..self.dim].iter_mut().enumerate() {
                *coordinate = values[axis * stride + slot].widened();
            }
        });
    }

    /// The inverse of `rows`. With `keep`, later calls get it for nothing.
    pub fn slots_by_row(&self, keep: bool) -> Result<Arc<Vec<u32>>> {
        if let Some(kept) = self.slots.load_full() {
            return Ok(kept);
        }
        let mut slots = memory::zeroed(self.len())?;
        for (slot, &row) in (0..).zip(&self.rows[..self.len()]) {
            slots[row as usize] = slot;
        }
        let slots = Arc::new(slots);
        if keep {
            self.slots.store(Some(slots.clone()));
        }
        Ok(slots)
    }

    /// A summary of the points beneath each node. `of_slots` gives that of a leaf or a pivot, and
    /// `join` that of two sets of points. They are joined in a fixed order.
    pub fn summarise<V: Copy + Default + Send>(
        &self,
        of_slots: impl Fn(Range<usize>) -> V + Sync,
        join: impl Fn(V, V) -> V,
        run: &Run,
    ) -> Result<Vec<V>> {
        let nodes = &*self.nodes;
        let mut summaries = memory::collect(nodes.len(), nodes.iter().map(|_| V::default()))?;
        let step = NODES_PER_SUMMARY_TASK;
        run.for_each(summaries.chunks_mut(step).zip(nodes.chunks(step)), |(summaries, nodes)| {
            for (summary, node) in summaries.iter_mut().zip(nodes) {
                *summary = of_slots(node.own_slots());
            }
            Ok(())
        })?;
        // Children come after their parent.
        for (index, node) in nodes.iter().enumerate().rev() {
            if let Some(child) = node.children(index) {
                let beneath = join(summaries[child], summaries[child + 1]);
                summaries[index] = join(summaries[index], beneath);
            }
        }
        Ok(summaries)
    }

    /// The index and the depth of each node that has points, in preorder.
    pub fn preorder(&self) -> impl Iterator<Item = (usize, usize)> {
        let nodes = &*self.nodes;
        let mut stack = ArrayVec::<_, { DEEPEST + 2 }>::new();
        stack.push((0, 0));
        let all = std::iter::from_fn(move || {
            let (index, depth) = stack.pop()?;
            if let Some(first) = Node::children(&nodes[index], index) {
                stack.push((first + 1, depth + 1));
                stack.push((first, depth + 1));
            }
            Some((index, depth))
        });
        all.filter(|&(index, _)| !nodes[index].slots().is_empty())
    }

    /// The memory that its arrays take, mapped ones included.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.nodes)
            + size_of_val(&*self.regions)
            + size_of_val(&*self.rows)
            + self.columns.bytes().len()
            + self.slots.load().as_ref().map_or(0, |slots| size_of_val(&slots[..]))
    }
}
