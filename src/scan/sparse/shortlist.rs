//! The rows that may be in one query's answer, from their bounds to the collector.
//!
//! A row whose distance is known is offered at once. The others wait. Their upper bounds lower the
//! limit without any being measured, so in the end few more are measured than are wanted.

use super::bounds::Interval;
use crate::Result;
use crate::base::simd::{LANES, Level, Simd, SimdBase, bits, dispatch, outlined, u32x8};
use crate::query::{Candidates, Collector, Kth};
use crate::tuning::sparse::most_candidates;

/// A [`Collector`] behind a pointer, so that the scan is compiled once for all kinds of query.
pub trait Sink {
    /// Offers the `wanted` lanes, and returns what the collector asks of further points.
    fn take(
        &mut self,
        level: Level,
        distances: [f64; LANES],
        positions: [u32; LANES],
        wanted: u8,
    ) -> Demand;
}

impl<C: Collector> Sink for C {
    fn take(
        &mut self,
        level: Level,
        distances: [f64; LANES],
        positions: [u32; LANES],
        wanted: u8,
    ) -> Demand {
        dispatch!(level, simd => {
            let distances = SimdBase::load_array(simd, distances);
            self.offer(simd, distances, u32x8::load_array(simd, positions), wanted);
            self.settle(simd);
        });
        Demand::of(self)
    }
}

/// What a collector asks of a point.
#[derive(Clone, Copy)]
pub struct Demand {
    limit: f64,
    kth: Kth,
    quota: usize,
}

impl Demand {
    pub fn of(collector: &impl Collector) -> Self {
        Self { limit: collector.limit(), kth: collector.kth(), quota: collector.quota() }
    }
}

pub struct Shortlist {
    level: Level,
    demand: Demand,
    /// A full quota of rows is known to lie within this distance.
    ceiling: f64,
    /// The positions and lower bounds of the rows that wait to be measured.
    waiting: Candidates,
    /// The upper bounds of rows, measured or not, that are under the ceiling.
    uppers: Candidates,
    /// The number of those at which to lower the ceiling again.
    crowded: usize,
}

impl Shortlist {
    pub fn new(level: Level, demand: Demand) -> Self {
        let waiting = Candidates::default();
        let uppers = Candidates::default();
        Self { level, demand, ceiling: f64::INFINITY, waiting, uppers, crowded: demand.quota }
    }

    /// Starts on a query.
    pub fn begin(&mut self, demand: Demand) {
        self.demand = demand;
        self.ceiling = f64::INFINITY;
        self.waiting.clear();
        self.uppers.clear();
        self.crowded = demand.quota;
    }

    /// The largest distance at which a row from this position on is of interest.
    #[inline(always)]
    pub fn limit_from(&self, position: u32) -> f64 {
        self.demand.kth.limit_from(position, self.demand.limit.min(self.ceiling))
    }

    /// Takes the `wanted` rows, whose lower bounds are within the limit.
    #[inline(always)]
    pub fn add<S: Simd>(
        &mut self,
        simd: S,
        interval: &Interval<S>,
        positions: u32x8<S>,
        wanted: u8,
        sink: &mut dyn Sink,
    ) {
        if wanted & interval.exact != 0 {
            self.offer(
                interval.lower.to_array(),
                positions.to_array(),
                wanted & interval.exact,
                sink,
            );
        }
        let unknown = wanted & !interval.exact;
        if unknown == 0 {
            return;
        }
        self.waiting.push(simd, interval.lower, positions, unknown);
        if self.demand.quota != usize::MAX {
            let lowering = unknown & bits(interval.upper.simd_lt(self.ceiling));
            self.uppers.push(simd, interval.upper, positions, lowering);
            if self.uppers.len() >= self.crowded {
                self.lower_ceiling(simd);
            }
        }
    }

    #[inline(always)]
    fn lower_ceiling<S: Simd>(&mut self, simd: S) {
        outlined!(simd, {
            let quota = self.demand.quota;
            self.ceiling = self.ceiling.min(self.uppers.bound_of_smallest(simd, quota));
            // Those that equal the ceiling could never lower it.
            self.uppers.retain(simd, self.ceiling.next_down());
            self.crowded = self.uppers.len().max(quota) + quota / 4;
        });
    }

    /// Whether so many rows wait that they should be [taken out](Shortlist::take_waiting).
    #[inline(always)]
    pub fn is_long(&self) -> bool {
        let wanted = if self.demand.quota == usize::MAX { 0 } else { self.demand.quota };
        self.waiting.len() >= most_candidates(wanted)
    }

    /// Moves the waiting rows that may still be wanted to `taken`, to be measured.
    #[inline(always)]
    pub fn take_waiting<S: Simd>(&mut self, simd: S, taken: &mut Candidates) -> Result<()> {
        if self.uppers.len() >= self.demand.quota {
            self.lower_ceiling(simd);
        }
        taken.clear();
        self.waiting.take(simd, self.limit_from(0), taken);
        self.waiting.clear();
        self.waiting.intact().and(self.uppers.intact()).and(taken.intact())
    }

    /// Offers the `wanted` rows, whose distances are known and within the limit.
    #[inline(always)]
    pub fn offer(
        &mut self,
        distances: [f64; LANES],
        positions: [u32; LANES],
        wanted: u8,
        sink: &mut dyn Sink,
    ) {
        self.demand = sink.take(self.level, distances, positions, wanted);
    }
}
