//! What the kd-tree and the ball tree share: nodes, the build and the traversal.
//!
//! A tree keeps its points in *slots*, ordered so that each node owns a range of them, and
//! stored column by column so that a leaf's points fill vectors.

mod all_lanes;
mod block;
mod build;
mod check;
mod each_lane;
mod fit;
mod order;
mod packet;
mod pairs;
mod partition;
mod search;
mod split;
mod walk;

use std::ops::Range;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
pub use pairs::Pairs;
pub use partition::Extent;
pub use search::{Forest, Member, Queries};
use serde::{Deserialize, Serialize};
pub use walk::Trail;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::base::memory::Buffer;
use crate::base::points::{Float, Store, typed};
use crate::{balltree, kdtree};

/// No tree is deeper than this, whatever its points.
pub const DEEPEST: usize = 64;
/// The number of slots that a leaf kernel reads at once. Arrays have as many to spare.
pub const BLOCK: usize = 32;

/// One coordinate of each slot, and padding.
pub type Column<'a, T> = &'a [T];

/// How a node bounds its points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Box,
    Ball,
}

impl Shape {
    pub fn region_len(self, dim: usize) -> usize {
        match self {
            Self::Box => kdtree::region_len(dim),
            Self::Ball => balltree::region_len(dim),
        }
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

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Node {
    /// Queries below this on `axis` belong to the first child.
    pub threshold: f64,
    pub axis: u32,
    /// How many nodes further on the two children are. 0 for a leaf.
    pub to_children: u32,
    pub start: u32,
    pub end: u32,
    /// One more than the slot of the pivot, or 0. An inner node's pivot is in neither child.
    pub after_pivot: u32,
    /// 1 if the points are all identical, and then their rows ascend.
    pub copies: u32,
}

impl Node {
    #[inline(always)]
    pub fn slots(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline(always)]
    pub fn pivot(&self) -> Option<usize> {
        (self.after_pivot as usize).checked_sub(1)
    }

    /// The index of the first child of this node, which is at `index`.
    #[inline(always)]
    pub fn children(&self, index: usize) -> Option<usize> {
        (self.to_children != 0).then_some(index + self.to_children as usize)
    }
}

pub struct Tree {
    pub shape: Shape,
    pub dim: usize,
    /// The root, then its two children, then all beneath the first, then all beneath the second.
    pub nodes: Buffer<Node>,
    /// The bound of each node.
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
    pub fn len(&self) -> usize {
        self.nodes[0].end as usize
    }

    pub fn region(&self, node: usize) -> &[f64] {
        let len = self.shape.region_len(self.dim);
        &self.regions[node * len..][..len]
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
    pub fn slots_by_row(&self, keep: bool) -> crate::Result<Arc<Vec<u32>>> {
        if let Some(kept) = self.slots.load_full() {
            return Ok(kept);
        }
        let mut slots = crate::base::memory::zeroed(self.len())?;
        self.rows[..self.len()].iter().zip(0..).for_each(|(&row, slot)| slots[row as usize] = slot);
        let slots = Arc::new(slots);
        if keep {
            self.slots.store(Some(slots.clone()));
        }
        Ok(slots)
    }

    /// The index and the depth of each node that has points, in preorder.
    pub fn preorder(&self) -> impl Iterator<Item = (usize, usize)> {
        let (nodes, mut stack) = (&*self.nodes, vec![(0, 0)]);
        let all = std::iter::from_fn(move || {
            let (index, depth) = stack.pop()?;
            if let Some(first) = Node::children(&nodes[index], index) {
                stack.extend([(first + 1, depth + 1), (first, depth + 1)]);
            }
            Some((index, depth))
        });
        all.filter(|&(index, _)| !nodes[index].slots().is_empty())
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.nodes)
            + size_of_val(&*self.regions)
            + size_of_val(&*self.rows)
            + self.columns.bytes().len()
            + self.slots.load().as_ref().map_or(0, |slots| size_of_val(&slots[..]))
    }
}
