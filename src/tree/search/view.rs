//! A tree as one search uses it.

use std::sync::OnceLock;

use super::block::{Block, VECTORS};
use super::marks::Marks;
use super::screen::Screen;
use crate::base::points::{Points, Scalars};
use crate::base::simd::{LANES, Simd, SimdBase, each, u32x8};
use crate::tree::{BLOCK, Node, Outliers, Shape, Tree};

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
    /// The points that are off by more than the search's bound allows for.
    pub outliers: Option<&'a Outliers>,
    /// What the search's filter says of each node, once that has been worth finding out.
    pub marks: OnceLock<Marks>,
    /// The points in float32, if the search has use for them.
    pub screen: OnceLock<Screen>,
}

impl<'a> TreeView<'a> {
    #[inline]
    pub fn new(
        tree: &'a Tree,
        base: u32,
        given: Option<Points<'a>>,
        outliers: Option<&'a Outliers>,
    ) -> Self {
        Self {
            tree,
            shape: tree.shape,
            nodes: &tree.nodes,
            regions: &tree.regions,
            rows: &tree.rows,
            columns: tree.columns.scalars(),
            base,
            given,
            outliers,
            marks: OnceLock::new(),
            screen: OnceLock::new(),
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

    /// The positions of a block. Those of slots that are not present mean nothing.
    #[inline(always)]
    pub fn positions<S: Simd>(&self, simd: S, block: Block) -> [u32x8<S>; VECTORS] {
        let rows = &self.rows[block.start..][..BLOCK];
        each!(VECTORS, i => u32x8::from_slice(simd, &rows[i * LANES..][..LANES]) + self.base)
    }

    /// The slots of a block that hold outliers.
    #[inline(always)]
    pub fn outliers_of(&self, block: Block) -> u32 {
        self.outliers.map_or(0, |outliers| block.present & outliers.slots.block(block.start))
    }
}
