//! The three norms in which trees and screens work.
//!
//! A *key* is a distance in one of them, before the Euclidean root. Every kernel adds the axes in
//! one order: axis `j` goes to running sum `j mod 8`, and the eight sums are added left to right.
//! Rounding is monotonic, so smaller gaps on every axis never give a larger key. That makes the
//! key of a box an exact bound on the keys of its points.

use crate::base::simd::{F64s, LANES, Simd, SimdBase, SimdFloat, each, sum_in_order};

/// How the gaps along the axes make a length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Norm {
    Euclidean,
    Manhattan,
    Chebyshev,
}

impl Norm {
    /// Its `p`, as a Minkowski norm.
    pub fn power(self) -> f64 {
        match self {
            Self::Euclidean => 2.0,
            Self::Manhattan => 1.0,
            Self::Chebyshev => f64::INFINITY,
        }
    }

    /// What a gap along one axis adds to a key.
    #[inline(always)]
    pub fn term<S: Simd>(self, gap: F64s<S>) -> F64s<S> {
        if self == Self::Euclidean { gap * gap } else { gap.abs() }
    }

    /// Joins two terms or running sums.
    #[inline(always)]
    pub fn join<S: Simd>(self, a: F64s<S>, b: F64s<S>) -> F64s<S> {
        if self == Self::Chebyshev { a.max(b) } else { a + b }
    }

    /// Adds a gap to a key, within rounding and as quickly as the CPU can.
    #[inline(always)]
    pub fn add_roughly<S: Simd>(self, keys: F64s<S>, gap: F64s<S>) -> F64s<S> {
        if self == Self::Euclidean { gap.mul_add(gap, keys) } else { self.join(keys, gap.abs()) }
    }

    /// Joins the eight running sums of one pair of points.
    #[inline(always)]
    pub fn join_lanes<S: Simd>(self, sums: F64s<S>) -> f64 {
        if self == Self::Chebyshev { sums.reduce_max() } else { sum_in_order(sums) }
    }

    /// [`Norm::join_lanes`] for eight pairs at once.
    #[inline(always)]
    pub fn join_lanes_of_each<S: Simd>(self, mut sums: [F64s<S>; LANES]) -> F64s<S> {
        // Three rounds of shuffles turn the eight sums of each pair into a vector for each sum.
        for _ in 0..3 {
            sums = each!(LANES, i => match (sums[i / 2], sums[i / 2 + LANES / 2]) {
                (low, high) if i % 2 == 0 => low.zip_low(high),
                (low, high) => low.zip_high(high),
            });
        }
        let mut keys = sums[0];
        for sum in &sums[1..] {
            keys = self.join(keys, *sum);
        }
        keys
    }

    /// How a key of this norm gives its length.
    #[inline(always)]
    pub fn scale(self) -> Scale {
        if self == Self::Euclidean { Scale::Squared } else { Scale::Linear }
    }

    /// The length of the difference of two points that are padded with zeros to whole vectors.
    #[inline(always)]
    pub fn between<S: Simd>(self, simd: S, x: &[f64], y: &[f64]) -> f64 {
        let mut sums = F64s::splat(simd, 0.0);
        for (x, y) in x.as_chunks::<LANES>().0.iter().zip(y.as_chunks::<LANES>().0) {
            sums =
                self.join(sums, self.term(F64s::from_slice(simd, x) - F64s::from_slice(simd, y)));
        }
        self.scale().distance(self.join_lanes(sums))
    }
}

/// Squares with one root are at most this many ulps apart, and among them the position decides.
pub const SHARED_ROOT: u64 = 4;

/// How keys relate to the distances that are reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    Linear,
    Squared,
}

impl Scale {
    #[inline(always)]
    pub fn distance(self, key: f64) -> f64 {
        if self == Self::Squared { key.sqrt() } else { key }
    }

    #[inline(always)]
    pub fn distances<S: Simd>(self, keys: F64s<S>) -> F64s<S> {
        if self == Self::Squared { keys.sqrt() } else { keys }
    }

    /// The key of a distance, within rounding.
    #[inline(always)]
    pub fn key<T: Copy + std::ops::Mul<Output = T>>(self, distance: T) -> T {
        if self == Self::Squared { distance * distance } else { distance }
    }

    /// The largest key whose distance is at most `distance`. Several squares share one root.
    #[inline]
    pub fn limit(self, distance: f64) -> f64 {
        let mut key = self.key(distance);
        if self == Self::Squared && key.is_finite() {
            while key.sqrt() > distance.abs() {
                key = key.next_down();
            }
            while key.next_up().sqrt() <= distance {
                key = key.next_up();
            }
        }
        key
    }
}

/// A norm on a number of axes, some of which may wrap around.
#[derive(Clone, Copy)]
pub struct Space<'a> {
    pub norm: Norm,
    pub dim: usize,
    /// The length of each axis, infinite if it is open. Empty when all are.
    pub periods: &'a [f64],
}

impl Space<'_> {
    /// `N` vectors of keys, from `gaps(axis)`.
    #[inline(always)]
    pub fn keys<S: Simd, const N: usize>(
        &self,
        gaps: impl Fn(usize) -> [F64s<S>; N],
    ) -> [F64s<S>; N] {
        let mut keys = self.running_sum(0, &gaps);
        for first in 1..self.dim.min(LANES) {
            let sums = self.running_sum(first, &gaps);
            keys = each!(N, i => self.norm.join(keys[i], sums[i]));
        }
        keys
    }

    #[inline(always)]
    fn running_sum<S: Simd, const N: usize>(
        &self,
        mut axis: usize,
        gaps: &impl Fn(usize) -> [F64s<S>; N],
    ) -> [F64s<S>; N] {
        let first = gaps(axis);
        let mut sums = each!(N, i => self.norm.term(first[i]));
        while axis + LANES < self.dim {
            axis += LANES;
            let next = gaps(axis);
            sums = each!(N, i => self.norm.join(sums[i], self.norm.term(next[i])));
        }
        sums
    }

    /// The gap between two coordinates on `axis`, up to its sign.
    #[inline(always)]
    pub fn gap<S: Simd>(&self, axis: usize, a: F64s<S>, b: F64s<S>) -> F64s<S> {
        match self.periods.get(axis) {
            None => a - b,
            Some(&period) => shorter_way(a - b, F64s::splat(a.simd, period)),
        }
    }
}

/// The gap on a circle of length `period`.
#[inline(always)]
pub fn shorter_way<S: Simd>(difference: F64s<S>, period: F64s<S>) -> F64s<S> {
    difference.abs().min(period - difference.abs())
}
