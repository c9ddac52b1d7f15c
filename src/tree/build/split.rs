//! How one node divides its points.
//!
//! The usual cut is at the mean of the axis on which a sample of the points varies most, as in
//! FLANN (Muja and Lowe, 2009). It needs no sorting, and it keeps identical points together. If the
//! sample misleads, the cut is at the middle of the widest axis. A classic tree, and one that has
//! grown too deep, cuts by rank instead.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::BuildOptions;
use super::partition::{Misplaced, Plane, Span};
use crate::Result;
use crate::base::points::Float;
use crate::base::pool::Run;
use crate::base::simd::{F64s, LANES, Simd, SimdBase, outlined, sum_in_pairs};
use crate::bound::{Bound, Extent};
use crate::tree::{Node, Split, with_bound};
use crate::tuning::tree::{FEWEST_SAMPLED_VECTORS, SPARE_LEVELS, VECTORS_PER_SAMPLED};

/// What is fixed for a whole build.
#[derive(Clone, Copy)]
pub struct Rule<'a> {
    pub options: BuildOptions,
    /// The number of points in the tree.
    pub len: usize,
    pub run: &'a Run<'a>,
}

/// A node that is still to be divided.
#[derive(Clone)]
pub struct Pending {
    /// Counted from the start of the span.
    pub slots: Range<usize>,
    pub depth: u32,
    /// Whether its points are known to be identical, and in the order of their rows.
    pub copies: bool,
}

/// A node that does not know yet where its children will be, and those children.
pub struct Divided {
    pub node: Node,
    pub children: Option<[Pending; 2]>,
}

/// How the points of a node have been arranged.
struct Cut {
    plane: Plane,
    /// The slots between the two children: the pivot, or none.
    gap: Range<usize>,
    /// Whether the points are all identical.
    copies: bool,
}

impl Rule<'_> {
    /// Makes the node, and unless it is a leaf arranges its points for the two children.
    #[inline(always)]
    pub fn divide<S: Simd, T: Float>(
        &self,
        simd: S,
        span: &mut Span<T>,
        pending: &Pending,
        misplaced: &mut Misplaced,
    ) -> Result<Divided> {
        let slots = pending.slots.clone();
        let mut node = Node {
            start: (span.first + slots.start) as u32,
            end: (span.first + slots.end) as u32,
            ..Node::default()
        };
        let is_leaf = slots.len() <= self.options.leaf_size;
        if is_leaf && (slots.is_empty() || !self.leaves_have_pivots()) {
            // In a classic tree, a lone point is its own pivot.
            if self.is_classic() && slots.len() == 1 {
                node.after_pivot = node.end;
            }
            return Ok(Divided { node, children: None });
        }

        let Cut { plane, gap, copies } = self.cut(simd, span, pending, misplaced)?;
        node.axis = plane.axis as u32;
        node.threshold = plane.threshold + 0.0;
        node.copies = copies.into();
        if !gap.is_empty() {
            node.after_pivot = (span.first + gap.end) as u32;
        }
        let child = |slots| Pending { slots, depth: pending.depth + 1, copies };
        let children = [child(slots.start..gap.start), child(gap.end..slots.end)];
        Ok(Divided { node, children: (!is_leaf).then_some(children) })
    }

    #[inline(always)]
    fn is_classic(&self) -> bool {
        self.options.split != Split::Auto
    }

    #[inline(always)]
    fn leaves_have_pivots(&self) -> bool {
        self.is_classic() && with_bound!(self.options.shape, B => B::CLASSIC_LEAVES_HAVE_PIVOTS)
    }

    #[inline(always)]
    fn is_too_deep(&self, pending: &Pending) -> bool {
        pending.depth + pending.slots.len().ilog2() > self.len.ilog2() + SPARE_LEVELS
    }

    #[inline(always)]
    fn cut<S: Simd, T: Float>(
        &self,
        simd: S,
        span: &mut Span<T>,
        pending: &Pending,
        misplaced: &mut Misplaced,
    ) -> Result<Cut> {
        let slots = pending.slots.clone();
        if pending.copies {
            return self.cut_by_rank(span, pending, 0, true);
        }
        let by_value = !self.is_classic() && !self.is_too_deep(pending);
        if by_value
            && let Some(plane) = mean_of_most_varied(simd, span, slots.clone())
            && let Some(cut) = self.cut_at(simd, span, slots.clone(), plane, misplaced)
        {
            return Ok(cut);
        }
        // Only a look at every point shows that all are identical.
        let (widest, extent) = widest_axis(simd, span, slots.clone());
        let copies = extent.width() == 0.0;
        if copies {
            span.rows[slots].sort_unstable();
        } else if by_value {
            let threshold = (extent.low + extent.width() / 2.0).max(extent.low.next_up());
            let plane = Plane { axis: widest, threshold };
            if let Some(cut) = outlined!(simd, self.cut_at(simd, span, slots, plane, misplaced)) {
                return Ok(cut);
            }
        }
        self.cut_by_rank(span, pending, widest, copies)
    }

    /// Cuts at a plane, unless one side would be empty.
    #[inline(always)]
    fn cut_at<S: Simd, T: Float>(
        &self,
        simd: S,
        span: &mut Span<T>,
        slots: Range<usize>,
        plane: Plane,
        misplaced: &mut Misplaced,
    ) -> Option<Cut> {
        let middle = slots.start + span.count_below(simd, slots.clone(), plane);
        if middle == slots.start || middle == slots.end {
            return None;
        }
        span.partition(simd, [slots.start..middle, middle..slots.end], plane, misplaced, self.run);
        Some(Cut { plane, gap: middle..middle, copies: false })
    }

    /// Cuts at the median, or where a classic rule has its pivot. `copies` are in order already.
    fn cut_by_rank<T: Float>(
        &self,
        span: &mut Span<T>,
        pending: &Pending,
        widest: usize,
        copies: bool,
    ) -> Result<Cut> {
        let slots = pending.slots.clone();
        let mut axis = widest;
        let mut rank = slots.len() / 2;
        if self.is_classic() {
            let shape = self.options.shape;
            let depth = pending.depth as usize;
            axis = with_bound!(shape, B => B::classic_axis(depth, span.columns.len(), widest));
            if !self.is_too_deep(pending) {
                rank = with_bound!(shape, B => B::classic_rank(&span.columns[axis][slots.clone()]));
            }
        }
        let slot = slots.start + rank;
        if !copies {
            span.select(slots, axis, slot)?;
        }
        let plane = Plane { axis, threshold: span.columns[axis][slot].widened() };
        Ok(Cut { plane, gap: slot..slot + usize::from(self.is_classic()), copies })
    }
}

/// The mean of the axis on which a sample of the points varies most, if it varies at all.
#[inline(always)]
fn mean_of_most_varied<S: Simd, T: Float>(
    simd: S,
    span: &Span<T>,
    slots: Range<usize>,
) -> Option<Plane> {
    let vectors = slots.len() / LANES;
    let wanted_vectors = FEWEST_SAMPLED_VECTORS + vectors / VECTORS_PER_SAMPLED;
    let step = LANES * (vectors / wanted_vectors).max(1);
    let share = 1.0 / (LANES * (vectors * LANES).div_ceil(step)) as f64;

    let mut largest_variance = 0.0;
    let mut best = Plane { axis: 0, threshold: 0.0 };
    for (axis, column) in span.columns.iter().enumerate() {
        let column = &column[slots.clone()];
        // Measuring from one of the points keeps an offset from swamping the variance.
        let origin = column[0].widened();
        let mut sums = F64s::splat(simd, 0.0);
        let mut squares = sums;
        let mut at = 0;
        while at + LANES <= column.len() {
            let gaps = T::load(simd, &column[at..]) - origin;
            sums += gaps;
            squares += gaps * gaps;
            at += step;
        }
        let mean = sum_in_pairs(sums) * share;
        let variance = sum_in_pairs(squares) * share - mean * mean;
        let is_better = variance > largest_variance;
        best = select_unpredictable(is_better, Plane { axis, threshold: origin + mean }, best);
        largest_variance = select_unpredictable(is_better, variance, largest_variance);
    }
    (largest_variance > 0.0).then_some(best)
}

/// The axis on which the points spread most, and their range on it.
#[inline(always)]
fn widest_axis<S: Simd, T: Float>(simd: S, span: &Span<T>, slots: Range<usize>) -> (usize, Extent) {
    let mut widest_axis = 0;
    let mut widest = Extent { low: 0.0, high: 0.0 };
    for (axis, column) in span.columns.iter().enumerate() {
        let extent = Extent::of(simd, column, slots.clone());
        if extent.width() > widest.width() {
            widest_axis = axis;
            widest = extent;
        }
    }
    (widest_axis, widest)
}
