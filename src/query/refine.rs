//! Turning lower bounds into reference distances, for as few points as possible.
//!
//! This is the second half of filter and refine. The points with the lowest bounds are measured
//! first. That lowers the collector's limit, which often rules the others out unmeasured.

use super::{Candidates, Collector, NOTHING};
use crate::base::simd::{F64s, LANES, Simd, SimdBase, bits, first_lanes, u32x8};
use crate::metric::{RadiusBound, Scale};
use crate::tuning::index::CANDIDATES_FETCHED_AHEAD;

/// Stored points as one query sees them. A handle is whatever finds a point soonest.
pub trait Measurer {
    fn position(&self, handle: u32) -> u32;
    fn prefetch(&self, handle: u32);
    /// The reference distances from the query, in the `wanted` lanes.
    fn distances<S: Simd>(&mut self, simd: S, handles: &[u32], wanted: u8) -> F64s<S>;
}

/// Stands between a search that only has lower bounds and a collector of reference distances.
#[derive(Clone)]
pub struct Refiner {
    /// The handles and lower bounds of points that might be wanted, and that the filter allows.
    pub pending: Candidates,
    /// The largest lower bound that a wanted point can have.
    pub limit: f64,
    radius_bound: RadiusBound,
    scale: Scale,
    /// The points that are being measured.
    round: Candidates,
}

impl Refiner {
    /// For lower bounds that are lengths by `radius_bound`, on `scale`.
    pub fn new(radius_bound: RadiusBound, scale: Scale) -> Self {
        let pending = Candidates::default();
        Self { pending, limit: NOTHING, radius_bound, scale, round: Candidates::default() }
    }

    /// Starts on a query, with a `radius_bound` that allows for its rounding.
    #[inline(always)]
    pub fn begin(&mut self, radius_bound: RadiusBound, collector: &impl Collector) {
        self.radius_bound = radius_bound;
        self.pending.clear();
        self.follow(collector);
    }

    /// Takes up the collector's limit.
    #[inline(always)]
    pub fn follow(&mut self, collector: &impl Collector) {
        let distance = collector.limit();
        self.limit = if distance < 0.0 {
            NOTHING
        } else {
            self.scale.key(self.radius_bound.reach(distance))
        };
    }

    /// Measures pending points until none is left, in rounds that double in size.
    #[inline(always)]
    pub fn drain<S: Simd, C: Collector>(
        &mut self,
        simd: S,
        collector: &mut C,
        measurer: &mut impl Measurer,
    ) {
        let mut count = collector.quota();
        while self.pending.len() > 0 {
            self.take_likeliest(simd, count);
            self.measure_round(simd, collector, measurer);
            if C::NARROWS {
                self.follow(collector);
                self.pending.retain(simd, self.limit);
            }
            count = count.saturating_mul(2);
        }
    }

    /// Makes a round of about `count` pending points, those with the lowest bounds.
    #[inline(always)]
    fn take_likeliest<S: Simd>(&mut self, simd: S, count: usize) {
        let cutoff = if count < self.pending.len() {
            self.pending.bound_of_smallest(simd, count)
        } else {
            f64::INFINITY
        };
        self.round.clear();
        self.pending.take(simd, cutoff, &mut self.round);
    }

    #[inline(always)]
    fn measure_round<S: Simd>(
        &self,
        simd: S,
        collector: &mut impl Collector,
        measurer: &mut impl Measurer,
    ) {
        let round = self.round.points();
        let mut unfetched = round.iter();
        for &handle in unfetched.by_ref().take(CANDIDATES_FETCHED_AHEAD) {
            measurer.prefetch(handle);
        }
        for handles in round.chunks(LANES) {
            let mut positions = [0; LANES];
            for (position, &handle) in positions.iter_mut().zip(handles) {
                *position = measurer.position(handle);
            }
            for &handle in unfetched.by_ref().take(LANES) {
                measurer.prefetch(handle);
            }
            let present = first_lanes(handles.len());
            let distances = measurer.distances(simd, handles, present);
            let wanted = present & bits(distances.simd_le(collector.limit()));
            collector.offer(simd, distances, u32x8::load_array(simd, positions), wanted);
        }
        collector.settle(simd);
    }

    /// Fails if any point was lost for want of memory.
    #[inline(always)]
    pub fn intact(&self) -> crate::Result<()> {
        self.pending.intact().and(self.round.intact())
    }
}
