//! The split rules: how one node divides its points.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::partition::{Extent, Misplaced, Part};
use super::{Node, Split};
use crate::base::points::Float;
use crate::base::pool::Run;
use crate::base::simd::{F64s, LANES, Simd, SimdBase, each, outlined, sum_in_pairs};

/// How many levels deeper than a balanced tree one may grow before its splits turn to medians.
const SPARE_LEVELS: u32 = 20;

/// What is fixed for a whole build.
#[derive(Clone, Copy)]
pub struct Rule {
    pub split: Split,
    pub leaf_size: usize,
    /// The number of points in the tree.
    pub len: usize,
}

/// A node that is still to be divided.
#[derive(Clone)]
pub struct Pending {
    pub slots: Range<usize>,
    pub depth: u32,
    pub copies: bool,
}

/// A division: the first child ends at `before`, and the second starts at `after`.
struct Cut {
    axis: usize,
    threshold: f64,
    before: usize,
    after: usize,
}

impl Rule {
    /// Makes the node, and unless it is a leaf arranges its points for the two children.
    #[inline(always)]
    pub fn divide<S: Simd, T: Float>(
        &self,
        simd: S,
        part: &mut Part<T>,
        pending: &Pending,
        tools: (&mut Misplaced, &Run),
    ) -> (Node, Option<[Pending; 2]>) {
        let (slots, first) = (pending.slots.clone(), part.first);
        let mut node = Node {
            start: (first + slots.start) as u32,
            end: (first + slots.end) as u32,
            ..Node::default()
        };
        let is_leaf = slots.len() <= self.leaf_size;
        if is_leaf && (self.split != Split::Pivot || slots.is_empty()) {
            if self.split == Split::Median && slots.len() == 1 {
                node.after_pivot = node.end;
            }
            return (node, None);
        }

        let (cut, copies) = self.cut(simd, part, pending, tools);
        (node.axis, node.threshold, node.copies) =
            (cut.axis as u32, cut.threshold + 0.0, copies.into());
        if cut.after > cut.before {
            node.after_pivot = (first + cut.after) as u32;
        }
        let child = |slots| Pending { slots, depth: pending.depth + 1, copies };
        (node, (!is_leaf).then(|| [child(slots.start..cut.before), child(cut.after..slots.end)]))
    }

    /// Divides the points, and says whether they are all identical.
    #[inline(always)]
    fn cut<S: Simd, T: Float>(
        &self,
        simd: S,
        part: &mut Part<T>,
        pending: &Pending,
        tools: (&mut Misplaced, &Run),
    ) -> (Cut, bool) {
        let slots = pending.slots.clone();
        if pending.copies {
            return (self.cut_by_rank(part, pending, 0, true), true);
        }
        let by_value = self.split == Split::Auto && !self.is_too_deep(pending);
        if by_value
            && let Some(plane) = mean_of_most_varied(simd, part, slots.clone())
            && let Some(cut) = cut_at(simd, part, slots.clone(), plane, (&mut *tools.0, tools.1))
        {
            return (cut, false);
        }
        // Only a look at every point shows that all are identical.
        let (widest, extent) = widest_axis(simd, part, slots.clone());
        let copies = extent.width() == 0.0;
        if copies {
            part.rows[slots].sort_unstable();
        } else if by_value {
            let midpoint = (extent.low + extent.width() / 2.0).max(extent.low.next_up());
            if let Some(cut) = outlined!(simd, cut_at(simd, part, slots, (widest, midpoint), tools))
            {
                return (cut, false);
            }
        }
        (self.cut_by_rank(part, pending, widest, copies), copies)
    }

    fn is_too_deep(&self, pending: &Pending) -> bool {
        pending.depth + pending.slots.len().ilog2() > self.len.ilog2() + SPARE_LEVELS
    }

    /// Cuts at the median, or where a classic rule has its pivot. `copies` are in order already.
    fn cut_by_rank<T: Float>(
        &self,
        part: &mut Part<T>,
        pending: &Pending,
        widest: usize,
        copies: bool,
    ) -> Cut {
        let slots = pending.slots.clone();
        let axis = match self.split {
            Split::Median => pending.depth as usize % part.columns.len(),
            _ => widest,
        };
        let rank = match self.split {
            Split::Pivot if !self.is_too_deep(pending) => {
                rank_nearest_the_mean(&part.columns[axis][slots.clone()])
            }
            _ => slots.len() / 2,
        };
        let slot = slots.start + rank;
        if !copies {
            part.select(slots, axis, slot);
        }
        let after = slot + usize::from(self.split != Split::Auto);
        Cut { axis, threshold: part.columns[axis][slot].into(), before: slot, after }
    }
}

/// The axis on which a sample of the points varies most, if it varies at all, and its mean there.
#[inline(always)]
fn mean_of_most_varied<S: Simd, T: Float>(
    simd: S,
    part: &Part<T>,
    slots: Range<usize>,
) -> Option<(usize, f64)> {
    let vectors = slots.len() / LANES;
    // At least six vectors, and one in 64 of a large node.
    let step = LANES * (vectors / (6 + vectors / 64)).max(1);
    let share = 1.0 / (LANES * (vectors * LANES).div_ceil(step)) as f64;
    let (mut most, mut plane) = (0.0, (0, 0.0));
    for (axis, column) in part.columns.iter().enumerate() {
        // Measuring from one of the points keeps an offset from swamping the variance.
        let (column, mut at) = (&column[slots.clone()], 0);
        let (origin, mut sums) = (column[0].widened(), [F64s::splat(simd, 0.0); 2]);
        while at + LANES <= column.len() {
            let gaps = T::load(simd, &column[at..]) - origin;
            (sums, at) = ([sums[0] + gaps, sums[1] + gaps * gaps], at + step);
        }
        let [mean, mean_square] = each!(2, i => sum_in_pairs(sums[i]) * share);
        let variance = mean_square - mean * mean;
        (most, plane) =
            select_unpredictable(variance > most, (variance, (axis, origin + mean)), (most, plane));
    }
    (most > 0.0).then_some(plane)
}

#[inline(always)]
fn widest_axis<S: Simd, T: Float>(simd: S, part: &Part<T>, slots: Range<usize>) -> (usize, Extent) {
    let mut widest = (0, Extent { low: 0.0, high: 0.0 });
    for (axis, column) in part.columns.iter().enumerate() {
        let extent = Extent::of(simd, column, slots.clone());
        if extent.width() > widest.1.width() {
            widest = (axis, extent);
        }
    }
    widest
}

/// Splits by value, which keeps identical points together, unless one side would be empty.
#[inline(always)]
fn cut_at<S: Simd, T: Float>(
    simd: S,
    part: &mut Part<T>,
    slots: Range<usize>,
    (axis, threshold): (usize, f64),
    tools: (&mut Misplaced, &Run),
) -> Option<Cut> {
    let middle = slots.start + part.count_below(simd, slots.clone(), axis, threshold);
    if middle == slots.start || middle == slots.end {
        return None;
    }
    part.partition(simd, (slots, middle), (axis, threshold), tools);
    Some(Cut { axis, threshold, before: middle, after: middle })
}

/// The rank of the value nearest the mean, or of the middle one of several.
fn rank_nearest_the_mean<T: Float>(values: &[T]) -> usize {
    let values = || values.iter().map(|&value| value.into());
    let mean = values().sum::<f64>() / values().len() as f64;
    let nearest = values().map(|value| (value - mean).abs()).fold(f64::INFINITY, f64::min);
    let below = values().filter(|value| mean - value > nearest).count();
    let candidates = values().filter(|value| (value - mean).abs() == nearest).count();
    (below + candidates / 2).min(values().len() - 1)
}
