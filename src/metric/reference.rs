//! The reference distances, which define every answer.
//!
//! They use no fused multiply-add and one order of summation, and take their elementary functions
//! from this crate or from `libm`, so that every CPU and platform gives the same bits.

use std::ops::{Deref, DerefMut};

use super::norm::shorter_way;
use super::sphere::Sphere;
use super::{Metric, MetricKind, Norm};
use crate::base::points::Points;
use crate::base::pool::Run;
use crate::base::simd::{F64s, LANES, Simd, SimdBase, f64x2, math, outlined, sum_in_order};

/// A smaller sum of powers may have lost digits to underflow.
pub(super) const SMALLEST_SUM: f64 = 1e-290;

/// A point in `f64`, padded with zeros to whole vectors.
#[derive(Clone)]
pub struct Padded(Vec<f64>);

impl Padded {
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

/// Sums each of the terms over the axes of two padded points.
macro_rules! sums {
    ($simd:expr, $x:ident, $y:ident => $($term:expr),+) => {{
        let mut sums = [$({ stringify!($term); F64s::splat($simd, 0.0) }),+];
        for ($x, $y) in $x.chunks_exact(LANES).zip($y.chunks_exact(LANES)) {
            let ($x, $y) = (F64s::from_slice($simd, $x), F64s::from_slice($simd, $y));
            for (sum, term) in sums.iter_mut().zip([$($term),+]) {
                *sum += term;
            }
        }
        sums.map(sum_in_order)
    }};
}

/// The cosine distance, from the dot product of two unit vectors and their squared difference.
///
/// The difference is accurate for close vectors, and the product exact for orthogonal ones.
#[inline(always)]
fn angular_distance(dot: f64, squared_chord: f64) -> f64 {
    if dot > 0.5 { squared_chord / 2.0 } else { (1.0 - dot).min(2.0) }
}

/// The `p`-norm of `count` vectors of gaps, whose powers add up to `plain_sum`.
///
/// If that sum has overflowed, or is under the `smallest` that underflow cannot have harmed, the
/// gaps are scaled to at most 1.
#[inline(always)]
fn scaled_power_sum<S: Simd>(
    simd: S,
    p: f64,
    (plain_sum, smallest): (f64, f64),
    count: usize,
    gaps: impl Fn(usize) -> F64s<S>,
) -> f64 {
    let root = |sum: f64| match p {
        1.0 => sum,
        2.0 => sum.sqrt(),
        _ => libm::pow(sum, 1.0 / p),
    };
    if p.is_finite() && (smallest..=f64::MAX).contains(&plain_sum) {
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

/// Scales a point whose squares all underflow by a power of two, so that what is computed from it
/// is not rounded as a subnormal. Returns the sum of its squares.
#[inline(always)]
fn lift_if_tiny<S: Simd>(simd: S, x: &mut [f64]) -> f64 {
    const LIFT: f64 = f64::from_bits((1023 + 600) << 52);
    let y = &*x;
    let [squares] = sums!(simd, x, y => x * y);
    if squares != 0.0 {
        return squares;
    }
    x.iter_mut().for_each(|value| *value *= LIFT);
    let y = &*x;
    sums!(simd, x, y => x * y)[0]
}

/// Scales a padded point to unit length, unless it is zero.
#[inline(always)]
pub fn normalise<S: Simd>(simd: S, x: &mut [f64]) {
    let squares = lift_if_tiny(simd, x);
    let y = &*x;
    let length = scaled_power_sum(
        simd,
        2.0,
        (squares, SMALLEST_SUM),
        x.len() / LANES,
        #[inline(always)]
        |part| vector(simd, y, part),
    );
    if length > 0.0 {
        x.iter_mut().for_each(|value| *value /= length);
    }
}

#[inline(always)]
fn vector<S: Simd>(simd: S, values: &[f64], part: usize) -> F64s<S> {
    F64s::from_slice(simd, &values[part * LANES..][..LANES])
}

/// A prepared place, in vectors that are as narrow as they come.
#[inline(always)]
pub(super) fn place<S: Simd>(simd: S, point: &[f64]) -> [f64x2<S>; 2] {
    [f64x2::splat(simd, point[0]), f64x2::splat(simd, point[1])]
}

impl Metric {
    /// Reads a row, and does the part of the reference distance that needs only that point.
    #[inline(always)]
    pub(crate) fn prepare<S: Simd>(&self, simd: S, points: Points, row: usize, point: &mut Padded) {
        use MetricKind::*;
        outlined!(simd, {
            points.read(row, point);
            match self.kind {
                Cosine => normalise(simd, point),
                Correlation => {
                    // Taking off one coordinate first makes a constant row exactly zero.
                    let first = point[0];
                    point[..self.dim].iter_mut().for_each(|value| *value -= first);
                    lift_if_tiny(simd, point);
                    let (x, _y) = (&**point, &**point);
                    let [sum] = sums!(simd, x, _y => x);
                    let mean = sum / self.dim as f64;
                    point[..self.dim].iter_mut().for_each(|value| *value -= mean);
                    normalise(simd, point);
                }
                Jaccard | Rogerstanimoto | Sokalmichener | Sokalsneath | Dice | Russellrao
                | Yule => {
                    point.iter_mut().for_each(|value| *value = f64::from(*value != 0.0));
                }
                _ => {}
            }
        });
    }

    /// The reference distance from a prepared query to a prepared point.
    #[inline(always)]
    pub(crate) fn between<S: Simd>(&self, simd: S, x: &[f64], y: &[f64], run: &Run) -> f64 {
        use MetricKind::*;
        outlined!(simd, {
            match &self.kind {
                Euclidean => self.power_sum(simd, x, y, 2.0),
                Manhattan => self.power_sum(simd, x, y, 1.0),
                Chebyshev => self.power_sum(simd, x, y, f64::INFINITY),
                Seuclidean { .. } => self.power_sum(simd, x, y, 2.0),
                Minkowski { p, .. } => self.power_sum(simd, x, y, *p),
                Sqeuclidean => self.plain_sum(simd, x, y, 2.0),
                Mahalanobis { .. } => self.mapped_length(simd, x, y),
                Cosine | Correlation => {
                    let [dot, squared_chord] = sums!(simd, x, y => x * y, (x - y) * (x - y));
                    angular_distance(dot, squared_chord)
                }
                Haversine => Sphere::UNIT.between(place(simd, x), place(simd, y))[0],
                GreatCircle => Sphere::EARTH.between(place(simd, x), place(simd, y))[0],
                _ => self.to_each(simd, x, ([y], 1), run)[0],
            }
        })
    }

    #[inline(always)]
    fn gaps<S: Simd>(&self, simd: S, x: &[f64], y: &[f64], part: usize) -> F64s<S> {
        let difference = vector(simd, x, part) - vector(simd, y, part);
        if self.periods.is_empty() {
            return difference.abs();
        }
        shorter_way(difference, vector(simd, &self.periods, part))
    }

    /// The weighted sum of the `p`-th powers of the gaps.
    #[inline(always)]
    fn plain_sum<S: Simd>(&self, simd: S, x: &[f64], y: &[f64], p: f64) -> f64 {
        let mut sums = F64s::splat(simd, 0.0);
        for part in 0..x.len() / LANES {
            let gaps = self.gaps(simd, x, y, part);
            let powers = match p {
                1.0 => gaps,
                2.0 => Norm::Euclidean.term(gaps),
                _ => math::pow(gaps, p),
            };
            sums += if self.weights.is_empty() {
                powers
            } else {
                powers * vector(simd, &self.weights, part)
            };
        }
        sum_in_order(sums)
    }

    #[inline(always)]
    fn power_sum<S: Simd>(&self, simd: S, x: &[f64], y: &[f64], p: f64) -> f64 {
        let plain_sum = if p.is_finite() { self.plain_sum(simd, x, y, p) } else { 0.0 };
        scaled_power_sum(
            simd,
            p,
            (plain_sum, self.smallest_sum),
            x.len() / LANES,
            #[inline(always)]
            |part| match &self.factor {
                Some(factor) => factor.image(simd, x, Some(y), part * LANES),
                None => self.gaps(simd, x, y, part),
            },
        )
    }

    /// The Euclidean length of the image of `x - y`.
    #[inline(always)]
    fn mapped_length<S: Simd>(&self, simd: S, x: &[f64], y: &[f64]) -> f64 {
        let Some(factor) = &self.factor else { return f64::NAN };
        let mut sums = F64s::splat(simd, 0.0);
        for first in (0..x.len()).step_by(LANES) {
            sums += Norm::Euclidean.term(factor.image(simd, x, Some(y), first));
        }
        scaled_power_sum(
            simd,
            2.0,
            (sum_in_order(sums), SMALLEST_SUM),
            x.len() / LANES,
            #[inline(always)]
            |part| factor.image(simd, x, Some(y), part * LANES),
        )
    }
}
