//! Turning lower bounds into reference distances, for as few points as possible.
//!
//! This is the second half of filter and refine. The points with the lowest bounds are measured
//! first. That lowers the collector's limit, which often rules the others out unmeasured.

use super::{Candidates, Collector, Filter, NOTHING};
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
    /// The handles and lower bounds of points that might be wanted.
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

    /// Measures pending points until none is left.
    #[inline(always)]
    pub fn drain<S: Simd, C: Collector>(
        &mut self,
        simd: S,
        collector: &mut C,
        source: &mut impl Measurer,
        filter: (&Filter, usize),
    ) {
        let mut count = collector.quota();
        while self.pending.len() > 0 {
            self.measure_likeliest(simd, count, collector, source, filter);
            count = count.saturating_mul(2);
        }
    }

    /// Measures about `count` pending points, those with the lowest bounds, and drops the ones
    /// that this rules out.
    #[inline(always)]
    pub fn measure_likeliest<S: Simd, C: Collector>(
        &mut self,
        simd: S,
        count: usize,
        collector: &mut C,
        source: &mut impl Measurer,
        (filter, query): (&Filter, usize),
    ) {
        let cutoff = if count < self.pending.len() {
            self.pending.bound_of_smallest(simd, count)
        } else {
            f64::INFINITY
        };
        self.round.clear();
        self.pending.take(simd, cutoff, &mut self.round);
        let round = self.round.points();
        round.iter().take(CANDIDATES_FETCHED_AHEAD).for_each(|&handle| source.prefetch(handle));
        for (part, handles) in round.chunks(LANES).enumerate() {
            let mut positions = [0; LANES];
            for (position, &handle) in positions.iter_mut().zip(handles) {
                *position = source.position(handle);
            }
            round
                .iter()
                .skip(part * LANES + CANDIDATES_FETCHED_AHEAD)
                .take(LANES)
                .for_each(|&handle| source.prefetch(handle));
            let positions = u32x8::load_array(simd, positions);
            let allowed = filter.of_points(query, positions, first_lanes(handles.len()));
            let distances = source.distances(simd, handles, allowed);
            collector.offer(
                simd,
                distances,
                positions,
                allowed & bits(distances.simd_le(collector.limit())),
            );
        }
        collector.settle(simd);
        if C::NARROWS {
            self.follow(collector);
            self.pending.retain(simd, self.limit);
        }
    }

    /// Fails if any point was lost for want of memory.
    #[inline(always)]
    pub fn intact(&self) -> crate::Result<()> {
        self.pending.intact().and(self.round.intact())
    }
}
