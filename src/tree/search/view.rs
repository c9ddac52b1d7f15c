//! A tree as one search uses it.

use std::sync::atomic::AtomicU64;

use crate::base::points::{Points, Scalars};
use crate::base::simd::each;
use crate::tree::{Node, Shape, Tree};

/// The arrays of a tree as plain slices, whether they are on the heap or in a file, and the tree's
/// place in its index.
pub struct TreeView<'a> {
    pub tree: &'a Tree,
    pub shape: Shape,
    pub nodes: &'a [Node],
    regions: &'a [f64],
    pub rows: &'a [u32],
    pub columns: Scalars<'a>,
    /// The position of row 0.
    pub base: u32,
    /// The points by row, if the columns do not give the reference distance.
    pub given: Option<Points<'a>>,
    /// The [`crate::query::WholeNode::memo`] of each node, or nothing.
    pub memos: Vec<AtomicU64>,
}

impl<'a> TreeView<'a> {
    #[inline]
    pub fn new(tree: &'a Tree, base: u32, given: Option<Points<'a>>, with_memos: bool) -> Self {
        let memos = if with_memos { tree.nodes.len() } else { 0 };
        Self {
            tree,
            shape: tree.shape,
            nodes: &tree.nodes,
            regions: &tree.regions,
            rows: &tree.rows,
            columns: tree.columns.scalars(),
            base,
            given,
            memos: (0..memos).map(|_| AtomicU64::new(0)).collect(),
        }
    }

    /// The regions of `N` nodes from `first` on, which have `len` floats each.
    ///
    /// The caller gives `len` since it often knows it at compile time, which saves bounds checks.
    #[inline(always)]
    pub fn regions<const N: usize>(&self, first: usize, len: usize) -> [&'a [f64]; N] {
        debug_assert_eq!(len, self.shape.region_len(self.tree.dim));
        let regions = &self.regions[first * len..][..N * len];
        each!(N, i => &regions[i * len..][..len])
    }

    /// The position of the point in `slot`.
    #[inline(always)]
    pub fn position(&self, slot: usize) -> u32 {
        self.base + self.rows[slot]
    }
}
