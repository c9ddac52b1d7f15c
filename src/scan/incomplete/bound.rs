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
use crate::base::simd::{Select, Simd, SimdBase, SimdFloat, SimdMask, each, f32x16, mask32x16};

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

    /// The keys of the rows of a leaf.
    #[inline(always)]
    pub fn to_leaf<S: Simd>(&self, simd: S, leaf: &[Pair]) -> LeafKeys<S> {
        let mut sums = [f32x16::splat(simd, 0.0); 2];
        if self.squared {
            for number in &self.numbers {
                let codes = leaf[number.axis].load(simd);
                sums = each!(2, half => {
                    let gaps = only(codes[half].simd_eq(codes[half]), codes[half] - number.code);
                    gaps.mul_add(gaps, sums[half])
                });
            }
        } else {
            for number in &self.numbers {
                let codes = leaf[number.axis].load(simd);
                sums = each!(2, half => {
                    let gaps = (codes[half] - number.code).abs();
                    sums[half] + only(gaps.simd_gt(0.0), gaps)
                });
            }
        }
        for category in &self.categories {
            let codes = leaf[category.axis].load(simd);
            let weight = f32x16::splat(simd, category.weight);
            // Unlike a test for inequality, this is false for NaN.
            sums = each!(2, half => {
                sums[half] + only((codes[half] - category.code).abs().simd_gt(0.0), weight)
            });
        }
        let mut weights = leaf[leaf.len() - 1].load(simd);
        for missing in &self.missing {
            let codes = leaf[missing.axis].load(simd);
            let weight = f32x16::splat(simd, missing.weight);
            weights =
                each!(2, half => weights[half] - only(codes[half].simd_eq(codes[half]), weight));
        }
        let sums = each!(2, half => sums[half] - self.slack);
        LeafKeys { sums, weights, least_weight: self.least_weight }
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

#[inline(always)]
fn only<S: Simd>(condition: mask32x16<S>, values: f32x16<S>) -> f32x16<S> {
    condition.select(values, f32x16::splat(values.simd, 0.0))
}
