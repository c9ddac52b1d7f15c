//! The collector that adds up a kernel for one query.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{KernelSum, Profile};
use crate::base::simd::{F64s, LANES, Select, Simd, SimdBase, bits, mask, math, u32x8};
use crate::metric::Scale;
use crate::query::{Collector, weights_at};
use crate::tuning::metric::GROWTH_BEFORE_NARROWING;

/// How far an exponent may fall below the shift before the sums are rescaled. Terms stay under
/// e^20 times their weight, so no sum overflows.
const HEADROOM: f64 = 20.0;

#[derive(Clone)]
pub struct Density<'a> {
    job: &'a KernelSum<'a>,
    profile: Profile,
    /// Takes the answers.
    log_sums: &'a [AtomicU64],
    query: usize,
    limit: f64,
    /// The sum so far is that of `sums`, times `exp(-shift)`.
    sums: [f64; LANES],
    shift: f64,
    /// The sum of `sums` at which the limit is worth working out again.
    stale_at: f64,
}

impl<'a> Density<'a> {
    pub fn new(job: &'a KernelSum<'a>, scale: Scale, log_sums: &'a [AtomicU64]) -> Self {
        Self {
            job,
            profile: job.profile(scale),
            log_sums,
            query: 0,
            limit: 0.0,
            sums: [0.0; LANES],
            shift: 0.0,
            stale_at: 0.0,
        }
    }

    fn shift_to(&mut self, shift: f64) {
        if shift < self.shift {
            let factor = libm::exp(shift - self.shift);
            self.sums = self.sums.map(|sum| sum * factor);
            self.shift = shift;
            self.stale_at = 0.0;
        }
    }

    fn log_sum(&self) -> f64 {
        libm::log(self.sums.iter().sum()) - self.shift
    }

    fn narrow(&mut self) {
        let reach = self.profile.distance_at(self.job.last_exponent(self.log_sum()));
        // Far out, the margin in the exponent is lost to rounding.
        self.limit = self.profile.scale.key(reach * (1.0 + 1e-12));
        self.stale_at = GROWTH_BEFORE_NARROWING * self.sums.iter().sum::<f64>();
    }

    /// The kernel at each key, times `exp(shift)`. Lanes where it is 0 are no longer `wanted`.
    ///
    /// If a value would overflow, it first lowers the shift, which rescales the sums so far.
    #[inline(always)]
    fn values<S: Simd>(&mut self, simd: S, keys: F64s<S>, wanted: &mut u8) -> F64s<S> {
        if !self.profile.kernel.has_tails() {
            let distances = self.profile.scale.distances(keys);
            *wanted &= bits(distances.simd_lt(self.profile.bandwidth));
            return self.profile.heights(distances);
        }
        let exponents = self.profile.exponents(keys);
        *wanted &= bits(exponents.simd_lt(f64::INFINITY));
        if *wanted & bits((exponents - self.shift).simd_lt(-HEADROOM)) != 0 {
            let unwanted = F64s::splat(simd, f64::INFINITY);
            self.shift_to(mask(simd, *wanted).select(exponents, unwanted).reduce_min());
        }
        math::exp_fused(-exponents + self.shift)
    }
}

impl Collector for Density<'_> {
    const NARROWS: bool = true;

    fn begin(&mut self, query: usize) {
        self.query = query;
        self.sums = [0.0; LANES];
        self.stale_at = 0.0;
        if self.profile.kernel.has_tails() {
            self.limit = f64::INFINITY;
            self.shift = f64::INFINITY;
        } else {
            self.limit = self.profile.scale.limit(self.profile.bandwidth);
            self.shift = 0.0;
        }
    }

    #[inline(always)]
    fn limit(&self) -> f64 {
        self.limit
    }

    #[inline(always)]
    fn offer<S: Simd>(&mut self, simd: S, keys: F64s<S>, positions: u32x8<S>, mut wanted: u8) {
        if wanted == 0 {
            return;
        }
        let weights = weights_at(simd, self.job.weights, positions);
        let weights = weights.unwrap_or(F64s::splat(simd, 1.0));
        wanted &= bits(weights.simd_gt(0.0));
        let values = self.values(simd, keys, &mut wanted) * weights;
        let sums = F64s::load_array(simd, self.sums);
        self.sums = mask(simd, wanted).select(sums + values, sums).to_array();
    }

    #[inline(always)]
    fn settle<S: Simd>(&mut self, simd: S) {
        if self.profile.kernel.has_tails()
            && F64s::load_array(simd, self.sums).reduce_sum() > self.stale_at
        {
            self.narrow();
        }
    }

    fn merge<S: Simd>(&mut self, _: S, other: &mut Self) {
        self.shift_to(other.shift);
        other.shift_to(self.shift);
        self.sums[0] += other.sums.iter().sum::<f64>();
    }

    fn finish<S: Simd>(&mut self, _: S) {
        self.log_sums[self.query].store(self.log_sum().to_bits(), Relaxed);
    }
}
