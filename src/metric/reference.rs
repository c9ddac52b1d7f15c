//! The reference distances, which define every answer, and the sums that they share.
//!
//! They use no fused multiply-add and one order of summation, and take their elementary functions
//! from this crate or from `libm`, so that every CPU and platform gives the same bits.

use std::ops::{Deref, DerefMut};

use super::{Metric, Norm};
use crate::Result;
use crate::base::memory;
use crate::base::points::Points;
use crate::base::pool::Run;
use crate::base::simd::{
    F64s, LANES, Mask, Select, Simd, SimdBase, each, math, outlined, sum_in_order,
};

/// A smaller sum of powers may have lost digits to underflow.
pub const SMALLEST_SUM: f64 = 1e-290;

/// A point in `f64`, padded with zeros to whole vectors.
#[derive(Clone)]
pub struct Padded(Vec<f64>);

impl Padded {
    /// The origin.
    pub fn new(dim: usize) -> Self {
        Self(vec![0.0; dim.next_multiple_of(LANES)])
    }
}

impl Deref for Padded {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.0
    }
}

impl DerefMut for Padded {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.0
    }
}

impl Metric {
    /// Reads a row, and does the part of the reference distance that needs only that point.
    #[inline(always)]
    pub(crate) fn prepare<S: Simd>(&self, simd: S, points: Points, row: usize, point: &mut Padded) {
        outlined!(simd, {
            points.read(row, point);
            self.formula.prepare(simd, point);
        });
    }

    /// The reference distance from a prepared query to a prepared point.
    #[inline(always)]
    pub(crate) fn between<S: Simd>(&self, simd: S, x: &[f64], y: &[f64], run: &Run) -> f64 {
        outlined!(simd, self.formula.distances(simd, x, [y], 1, run)[0])
    }

    /// From a prepared query to the `wanted` of some prepared points. The others get any value.
    #[inline(always)]
    pub(crate) fn to_points<S: Simd>(
        &self,
        simd: S,
        query: &[f64],
        points: [&[f64]; LANES],
        wanted: u8,
        run: &Run,
    ) -> [f64; LANES] {
        outlined!(simd, self.formula.distances(simd, query, points, wanted, run))
    }
}

/// A value for each of `dim` axes, and then `padding` up to whole vectors.
pub fn pad(dim: usize, padding: f64, value: impl Fn(usize) -> f64) -> Result<Vec<f64>> {
    let len = dim.next_multiple_of(LANES);
    memory::collect(len, (0..len).map(|axis| if axis < dim { value(axis) } else { padding }))
}

/// Vector number `part` of a padded point.
#[inline(always)]
pub fn vector<S: Simd>(simd: S, values: &[f64], part: usize) -> F64s<S> {
    F64s::from_slice(simd, &values[part * LANES..][..LANES])
}

/// Each of `N` terms, summed over the axes in the reference's order, for each of the `points`.
///
/// `terms` gets a vector of the query, the same vector of a point, and the number of that vector.
#[inline(always)]
pub fn sums<S: Simd, const N: usize, const P: usize>(
    simd: S,
    query: &[f64],
    points: [&[f64]; P],
    terms: impl Fn(F64s<S>, F64s<S>, usize) -> [F64s<S>; N],
) -> [[f64; P]; N] {
    let query = query.as_chunks::<LANES>().0;
    let points = each!(P, i => &points[i].as_chunks::<LANES>().0[..query.len()]);
    let mut sums = [[F64s::splat(simd, 0.0); N]; P];
    for (part, &x) in query.iter().enumerate() {
        for (sums, point) in sums.iter_mut().zip(points) {
            let terms = terms(F64s::load_array(simd, x), F64s::load_array(simd, point[part]), part);
            *sums = each!(N, n => sums[n] + terms[n]);
        }
    }
    if P != LANES {
        return each!(N, n => each!(P, i => sum_in_order(sums[i][n])));
    }
    // The Manhattan norm joins sums by adding them. `i % P` is just `i`, kept in range for any P.
    let totals =
        each!(N, n => Norm::Manhattan.join_lanes_of_each(each!(LANES, i => sums[i % P][n])));
    each!(N, n => each!(P, i => totals[n][i]))
}

/// The `distance` to each of the `wanted` points, for formulas that take one at a time.
#[inline(always)]
pub fn one_at_a_time<const P: usize>(
    points: [&[f64]; P],
    wanted: u8,
    distance: impl Fn(&[f64]) -> f64,
) -> [f64; P] {
    let mut distances = [0.0; P];
    for lane in 0..P {
        if wanted >> lane & 1 == 1 {
            distances[lane] = distance(points[lane]);
        }
    }
    distances
}

/// The `p`-norm of `count` vectors of gaps, whose powers add up to `plain_sum`.
///
/// If that sum has overflowed, or is under the `smallest_sum` that underflow cannot have harmed,
/// the gaps are scaled to at most 1 and summed again.
#[inline(always)]
pub fn root_of_sum<S: Simd>(
    simd: S,
    p: f64,
    plain_sum: f64,
    smallest_sum: f64,
    count: usize,
    gaps: impl Fn(usize) -> F64s<S>,
) -> f64 {
    let root = |sum: f64| match p {
        1.0 => sum,
        2.0 => sum.sqrt(),
        _ => libm::pow(sum, 1.0 / p),
    };
    if p.is_finite() && (smallest_sum..=f64::MAX).contains(&plain_sum) {
        return root(plain_sum);
    }
    let mut largest = F64s::splat(simd, 0.0);
    for part in 0..count {
        largest = largest.max(gaps(part).abs());
    }
    let largest = largest.reduce_max();
    if largest == 0.0 || p.is_infinite() || largest.is_infinite() {
        return largest;
    }
    // Sums of magnitudes lose nothing to underflow.
    if p == 1.0 {
        return plain_sum;
    }
    let mut sums = F64s::splat(simd, 0.0);
    for part in 0..count {
        sums += math::pow(gaps(part).abs() / largest, p);
    }
    largest * root(sum_in_order(sums))
}

/// `value` in the lanes where `condition` holds, and 0 in the others.
#[inline(always)]
pub fn only<S: Simd>(condition: Mask<S>, value: F64s<S>) -> F64s<S> {
    condition.select(value, F64s::splat(value.simd, 0.0))
}
