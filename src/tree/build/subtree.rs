//! Dividing the rows of one bucket into nodes, on one thread.
//!
//! A node is cut at a plane ([`super::split`]) where it can be. A classic tree, identical points
//! and a branch that has grown too deep are cut by rank instead. Every cut keeps the order of the
//! rows on each side, so the rows of a leaf ascend.

use std::ops::Range;

use super::BuildOptions;
use super::partition::{Matrix, Plane};
use super::split::Cut;
use crate::Result;
use crate::base::memory;
use crate::base::points::Scalar;
use crate::base::pool::Run;
use crate::base::simd::{Simd, dispatch, outlined};
use crate::bound::Bound;
use crate::tree::{Node, Split, with_bound};
use crate::tuning::tree::{BUILT_COORDINATES_PER_CHECK, SPARE_LEVELS};

/// What is fixed for a whole build.
#[derive(Clone, Copy)]
pub struct Builder<'a, T> {
    pub points: Matrix<'a, T>,
    /// The number of points.
    pub len: usize,
    pub options: BuildOptions,
    pub run: &'a Run<'a>,
}

/// A node that is still to be divided.
struct Pending {
    /// Its index among the nodes of the subtree.
    index: usize,
    /// Its slots, counted from the start of the subtree.
    slots: Range<usize>,
    depth: u32,
    /// Whether its points are known to be identical.
    copies: bool,
}

/// How the rows of a node have been arranged.
struct Division {
    plane: Plane,
    /// The places of the rows between the two children: the pivot, or none.
    gap: Range<usize>,
    /// Whether the points are all identical.
    copies: bool,
}

impl<T: Scalar> Builder<'_, T> {
    /// Puts `rows`, which must ascend, in the order of their slots. Returns the nodes, laid out as
    /// a tree of their own whose root is at `depth` and whose first slot is 0.
    pub fn subtree(&self, rows: &mut [u32], depth: u32, spare: &mut [u32]) -> Result<Vec<Node>> {
        debug_assert!(rows.is_sorted());
        dispatch!(self.run.level, simd => self.grow(simd, rows, depth, spare))
    }

    #[inline(always)]
    fn grow<S: Simd>(
        &self,
        simd: S,
        rows: &mut [u32],
        depth: u32,
        spare: &mut [u32],
    ) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        // Leaves are about two thirds full, and there are two nodes for each.
        memory::reserve(&mut nodes, 4 * rows.len() / self.options.leaf_size + 1)?;
        nodes.push(Node::default());
        let mut reported = 0;
        let mut stack = vec![Pending { index: 0, slots: 0..rows.len(), depth, copies: false }];
        while let Some(pending) = stack.pop() {
            let Pending { index, ref slots, .. } = pending;
            if slots.len() * self.points.dim > BUILT_COORDINATES_PER_CHECK {
                self.run.advance(slots.start - reported);
                reported = slots.start;
                if self.run.should_stop() {
                    break;
                }
            }
            let (node, gap) = self.divide(simd, &mut rows[slots.clone()], &pending, spare)?;
            nodes[index] = node;
            if slots.len() <= self.options.leaf_size {
                continue;
            }
            let first_child = nodes.len();
            nodes[index].to_children = (first_child - index) as u32;
            memory::reserve(&mut nodes, 2)?;
            nodes.extend([Node::default(); 2]);
            let depth = pending.depth + 1;
            let copies = node.copies != 0;
            stack.push(Pending {
                index: first_child + 1,
                slots: gap.end..slots.end,
                depth,
                copies,
            });
            stack.push(Pending {
                index: first_child,
                slots: slots.start..gap.start,
                depth,
                copies,
            });
        }
        self.run.advance(rows.len() - reported);
        Ok(nodes)
    }

    /// Makes the node of `rows`, and arranges them for its children. Also returns the slots that
    /// lie between those.
    #[inline(always)]
    fn divide<S: Simd>(
        &self,
        simd: S,
        rows: &mut [u32],
        pending: &Pending,
        spare: &mut [u32],
    ) -> Result<(Node, Range<usize>)> {
        let Range { start, end } = pending.slots;
        let mut node = Node { start: start as u32, end: end as u32, ..Node::default() };
        let is_leaf = rows.len() <= self.options.leaf_size;
        if is_leaf && (rows.is_empty() || !self.leaves_have_pivots()) {
            // In a classic tree, a lone point is its own pivot.
            if self.is_classic() && rows.len() == 1 {
                node.after_pivot = node.end;
            }
            return Ok((node, end..end));
        }

        let is_too_deep = pending.depth + rows.len().ilog2() > self.len.ilog2() + SPARE_LEVELS;
        let by_value = !(self.is_classic() || pending.copies || is_too_deep);
        let cut = if by_value { self.points.cut(simd, rows, spare) } else { None };
        let Division { plane, gap, copies } = match cut {
            Some(Cut { plane, below }) => Division { plane, gap: below..below, copies: false },
            None if by_value || pending.copies => self.cut_by_rank(rows, pending, None, false)?,
            None => {
                let widest = outlined!(simd, self.points.widest_axis(simd, rows));
                self.cut_by_rank(rows, pending, widest.map(|(axis, _)| axis), is_too_deep)?
            }
        };
        node.axis = plane.axis as u32;
        node.threshold = plane.threshold + 0.0;
        node.copies = copies.into();
        if !gap.is_empty() {
            node.after_pivot = (start + gap.end) as u32;
        }
        Ok((node, start + gap.start..start + gap.end))
    }

    /// Cuts at the median, or where a classic rule has its pivot. Identical points have no `widest`
    /// axis, and are in order already.
    fn cut_by_rank(
        &self,
        rows: &mut [u32],
        pending: &Pending,
        widest: Option<usize>,
        is_too_deep: bool,
    ) -> Result<Division> {
        let mut axis = widest.unwrap_or(0);
        let mut rank = rows.len() / 2;
        if self.is_classic() {
            let shape = self.options.shape;
            let depth = pending.depth as usize;
            axis = with_bound!(shape, B => B::classic_axis(depth, self.points.dim, axis));
            if !is_too_deep {
                let values = rows.iter().map(|&row| self.points.point(row)[axis].widened());
                rank = with_bound!(shape, B => B::classic_rank(values));
            }
        }
        if widest.is_some() {
            self.points.select(rows, axis, rank)?;
        }
        Ok(Division {
            plane: Plane { axis, threshold: self.points.point(rows[rank])[axis].widened() },
            gap: rank..rank + usize::from(self.is_classic()),
            copies: widest.is_none(),
        })
    }

    #[inline(always)]
    pub fn is_classic(&self) -> bool {
        self.options.split != Split::Auto
    }

    #[inline(always)]
    fn leaves_have_pivots(&self) -> bool {
        self.is_classic() && with_bound!(self.options.shape, B => B::CLASSIC_LEAVES_HAVE_PIVOTS)
    }
}
