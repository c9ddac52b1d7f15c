//! The kernels: the keys from a query to the rows of a leaf, and to the boxes of a group.
//!
//! For one row, with the proof in `code`, they compute
//!
//! ```text
//! sum = -slack
//! weight = the weight of the row's columns
//! for each column:
//!     if the query lacks it and the row has it:  weight -= the column's weight
//!     if both have it:                           sum += term(gap)
//! key = sum / weight
//! ```
//!
//! A box takes the gap to its nearest edge, and the most weight that any of its rows can share.

use super::boxes::Pair;
use super::code::Coder;
use crate::Result;
use crate::base::memory;
use crate::base::simd::{
    Bytes, Select, Simd, SimdBase, SimdFloat, SimdMask, each, f32x16, i32x16, mask32x16,
};

/// One column of a query.
#[derive(Clone, Copy)]
struct Coordinate {
    axis: usize,
    code: f32,
    weight: f32,
}

/// A query with its columns sorted by kind, so that no kernel branches on a column.
#[derive(Default)]
pub struct CodedQuery {
    numbers: Vec<Coordinate>,
    categories: Vec<Coordinate>,
    missing: Vec<Coordinate>,
    squared: bool,
    slack: f32,
    /// An upper bound on the weight of the columns that it has.
    weight: f32,
    least_weight: f32,
}

/// The two parts of the keys of a leaf's rows.
pub struct LeafKeys<S: Simd> {
    sums: [f32x16<S>; 2],
    weights: [f32x16<S>; 2],
    least_weight: f32,
}

impl Coordinate {
    /// Adds this column's terms to the sums of the rows that have it.
    #[inline(always)]
    fn add_terms<S: Simd, const SQUARED: bool>(
        &self,
        sums: [f32x16<S>; 2],
        leaf: &[Pair],
    ) -> [f32x16<S>; 2] {
        let codes = leaf[self.axis].load(sums[0].simd);
        each!(2, half => {
            let gaps = f32x16::splat(sums[0].simd, self.code) - codes[half];
            let added =
                if SQUARED { gaps.mul_add(gaps, sums[half]) } else { sums[half] + gaps.abs() };
            larger_or_second(added, sums[half])
        })
    }
}

impl CodedQuery {
    /// Takes up the codes of another query.
    pub fn set(&mut self, coder: &Coder, codes: &[f32]) -> Result<()> {
        for list in [&mut self.numbers, &mut self.categories, &mut self.missing] {
            list.clear();
            memory::reserve(list, codes.len())?;
        }
        for (axis, (&code, column)) in codes.iter().zip(&coder.columns).enumerate() {
            let coordinate = Coordinate { axis, code, weight: column.weight };
            if code.is_nan() {
                self.missing.push(coordinate);
            } else if column.is_category {
                self.categories.push(coordinate);
            } else {
                self.numbers.push(coordinate);
            }
        }
        let present = self.numbers.iter().chain(&self.categories);
        self.weight = coder.weight_bound(present.map(|coordinate| coordinate.weight).sum());
        self.slack = coder.slack(self.numbers.iter().map(|number| number.code));
        self.squared = coder.squared;
        self.least_weight = coder.least_weight;
        Ok(())
    }

    /// Whether it lacks every column, so that every distance is infinite.
    #[inline(always)]
    pub fn is_blank(&self) -> bool {
        self.numbers.is_empty() && self.categories.is_empty()
    }

    /// The keys of the boxes of a group. None is negative.
    #[inline(always)]
    pub fn to_boxes<S: Simd>(&self, simd: S, group: &[Pair]) -> f32x16<S> {
        let mut sums = f32x16::splat(simd, 0.0);
        for number in &self.numbers {
            let [low, high] = group[number.axis].load(simd);
            let gaps = (low - number.code).max(-high + number.code).max(0.0);
            sums += if self.squared { gaps * gaps } else { gaps };
        }
        for category in &self.categories {
            let [low, high] = group[category.axis].load(simd);
            let outside = low.simd_gt(category.code) | high.simd_lt(category.code);
            sums += only(outside, f32x16::splat(simd, category.weight));
        }
        let [_, heaviest] = group[group.len() - 1].load(simd);
        (sums - self.slack).max(0.0) / heaviest.min(self.weight)
    }

    /// The keys of the rows of a leaf, unless none is within `cutoff`.
    #[inline(always)]
    pub fn to_leaf<S: Simd>(&self, simd: S, leaf: &[Pair], cutoff: f32) -> Option<LeafKeys<S>> {
        let mut sums = match self.squared {
            true => self.sum_numbers::<S, true>(simd, leaf),
            false => self.sum_numbers::<S, false>(simd, leaf),
        };
        for category in &self.categories {
            let codes = leaf[category.axis].load(simd);
            let weight = f32x16::splat(simd, category.weight);
            // Unlike a test for inequality, this is false for NaN.
            sums = each!(2, half => {
                sums[half] + only((codes[half] - category.code).abs().simd_gt(0.0), weight)
            });
        }
        let sums = each!(2, half => sums[half] - self.slack);
        let keys = |weights| LeafKeys { sums, weights, least_weight: self.least_weight };
        let mut weights = leaf[leaf.len() - 1].load(simd);
        // Most leaves fail even on this looser bound, which spares them the query's missing
        // columns.
        if keys(each!(2, half => weights[half].min(self.weight))).within(cutoff) == 0 {
            return None;
        }
        for missing in &self.missing {
            let codes = leaf[missing.axis].load(simd);
            let weight = f32x16::splat(simd, missing.weight);
            weights =
                each!(2, half => weights[half] - only(codes[half].simd_eq(codes[half]), weight));
        }
        let keys = keys(weights);
        (keys.within(cutoff) != 0).then_some(keys)
    }

    #[inline(always)]
    fn sum_numbers<S: Simd, const SQUARED: bool>(&self, simd: S, leaf: &[Pair]) -> [f32x16<S>; 2] {
        // Two columns at a time, with sums of their own, hide the latency of an addition.
        let mut even = [f32x16::splat(simd, 0.0); 2];
        let mut odd = even;
        let (pairs, rest) = self.numbers.as_chunks();
        for [first, second] in pairs {
            even = first.add_terms::<S, SQUARED>(even, leaf);
            odd = second.add_terms::<S, SQUARED>(odd, leaf);
        }
        if let [last] = rest {
            even = last.add_terms::<S, SQUARED>(even, leaf);
        }
        each!(2, half => even[half] + odd[half])
    }
}

impl<S: Simd> LeafKeys<S> {
    /// A bit for each slot whose key is at most `cutoff`. It spares the division.
    #[inline(always)]
    pub fn within(&self, cutoff: f32) -> u32 {
        if cutoff == f32::INFINITY {
            return u32::MAX;
        }
        let passed = each!(2, half => {
            let shares_a_column = self.weights[half].simd_ge(self.least_weight);
            (self.sums[half].simd_le(self.weights[half] * cutoff) & shares_a_column).to_bitmask()
        });
        (passed[0] | passed[1] << 16) as u32
    }

    /// The key of each slot. None is negative.
    #[inline(always)]
    pub fn values(&self) -> [[f32; 16]; 2] {
        each!(2, half => {
            let weights = self.weights[half];
            let keys = self.sums[half].max(0.0) / weights;
            let unrelated = f32x16::splat(keys.simd, f32::INFINITY);
            weights.simd_ge(self.least_weight).select(keys, unrelated).to_array()
        })
    }
}

/// The larger in each lane, and `second` where `first` is NaN.
#[inline(always)]
fn larger_or_second<S: Simd>(first: f32x16<S>, second: f32x16<S>) -> f32x16<S> {
    // That is how the x86 instruction behind `max` works, and the property tests hold each level
    // to it. There `max_precise` would take three instructions.
    if cfg!(target_arch = "x86_64") { first.max(second) } else { first.max_precise(second) }
}

/// `values` where `condition` holds, and else 0. A `select` would take one more instruction.
#[inline(always)]
fn only<S: Simd>(condition: mask32x16<S>, values: f32x16<S>) -> f32x16<S> {
    let mask = i32x16::load_array(values.simd, condition.into());
    (values.bitcast::<i32x16<S>>() & mask).bitcast()
}
