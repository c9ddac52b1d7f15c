//! The split rules: how one node divides its points.

use std::ops::Range;

use super::partition::{Extent, Misplaced, Part};
use super::{Node, Split};
use crate::points::Float;
use crate::pool::Run;
use crate::simd::{LANES, Simd};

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

        let (widest, extent) = widest_axis(simd, part, pending, self.split == Split::Auto);
        let copies = pending.copies || extent.width() == 0.0;
        if copies && !pending.copies {
            part.rows[slots.clone()].sort_unstable();
        }
        let too_deep = pending.depth + slots.len().ilog2() > self.len.ilog2() + SPARE_LEVELS;
        let by_value = self.split == Split::Auto && !copies && !too_deep;
        let by_value = if by_value {
            cut_at_midpoint(simd, part, slots.clone(), (widest, extent), tools)
        } else {
            None
        };
        let cut = by_value.unwrap_or_else(|| {
            let axis = if self.split == Split::Median {
                pending.depth as usize % part.columns.len()
            } else {
                widest
            };
            let slot = slots.start
                + match self.split {
                    Split::Pivot if !too_deep => {
                        rank_nearest_the_mean(&part.columns[axis][slots.clone()])
                    }
                    _ => slots.len() / 2,
                };
            if !copies {
                part.select(slots.clone(), axis, slot);
            }
            let after = slot + usize::from(self.split != Split::Auto);
            Cut { axis, threshold: part.columns[axis][slot].into(), before: slot, after }
        });

        (node.axis, node.threshold, node.copies) =
            (cut.axis as u32, cut.threshold + 0.0, copies.into());
        if cut.after > cut.before {
            node.after_pivot = (first + cut.after) as u32;
        }
        let child = |slots| Pending { slots, depth: pending.depth + 1, copies };
        (node, (!is_leaf).then(|| [child(slots.start..cut.before), child(cut.after..slots.end)]))
    }
}

/// The axis of widest spread. With `roughly`, a large node is judged by a sample.
#[inline(always)]
fn widest_axis<S: Simd, T: Float>(
    simd: S,
    part: &Part<T>,
    pending: &Pending,
    roughly: bool,
) -> (usize, Extent) {
    let mut widest = (0, Extent { low: 0.0, high: 0.0 });
    let vectors = pending.slots.len() / LANES;
    let mut skip = if roughly { (vectors / (8 + vectors / 64)).max(1) } else { 1 };
    while !pending.copies {
        for (axis, column) in part.columns.iter().enumerate() {
            let extent = Extent::of(simd, column, pending.slots.clone(), skip);
            if extent.width() > widest.1.width() {
                widest = (axis, extent);
            }
        }
        // Only a look at every point shows that all are identical.
        if widest.1.width() > 0.0 || std::mem::replace(&mut skip, 1) == 1 {
            break;
        }
    }
    widest
}

/// Splits by value, which keeps identical points together and leaves cells nearly cubic.
#[inline(always)]
fn cut_at_midpoint<S: Simd, T: Float>(
    simd: S,
    part: &mut Part<T>,
    slots: Range<usize>,
    (axis, extent): (usize, Extent),
    tools: (&mut Misplaced, &Run),
) -> Option<Cut> {
    let midpoint = extent.low + extent.width() / 2.0;
    let threshold = if midpoint > extent.low { midpoint } else { extent.high };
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
