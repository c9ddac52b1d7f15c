//! A packet: up to [`LANES`] queries that walk a tree together, one in each lane of a vector.

use smallvec::{SmallVec, smallvec};

use super::Queries;
use super::order::Placed;
use crate::base::points::{Float, typed};
use crate::base::pool::Run;
use crate::base::simd::{F64s, LANES, Simd, SimdBase, bits, each, first_lanes};
use crate::metric::{Metric, Padded, Space};

/// The queries of a packet. A task loads one packet after another into the same memory.
pub struct Packet<'a, S: Simd> {
    pub simd: S,
    pub metric: &'a Metric,
    /// The space of the trees, unless no norm bounds the metric.
    pub space: Option<Space<'a>>,
    pub run: &'a Run<'a>,
    /// The number of the query in each lane. Spare lanes repeat the last.
    pub queries: [u32; LANES],
    /// A bit for each lane that holds a query.
    pub lanes: u8,
    /// A vector for each axis of the trees.
    pub coordinates: SmallVec<[F64s<S>; 4]>,
    /// Each lane's query, ready for the reference distance. Empty until that is needed.
    pub prepared: Vec<Padded>,
    /// The coordinates that walks have read since they last asked whether to stop.
    pub unchecked_work: usize,
}

impl<'a, S: Simd> Packet<'a, S> {
    /// An empty packet.
    #[inline(always)]
    pub fn new(simd: S, metric: &'a Metric, run: &'a Run) -> Self {
        Self {
            simd,
            metric,
            space: metric.space(),
            run,
            queries: [0; LANES],
            lanes: 0,
            coordinates: smallvec![F64s::splat(simd, 0.0); metric.embedded_dim()],
            prepared: Vec::new(),
            unchecked_work: 0,
        }
    }

    /// Loads the first queries of `waiting`, and starts to fetch those of the next packet.
    #[inline(always)]
    pub fn load(&mut self, queries: &Queries, waiting: &[Placed]) {
        for upcoming in waiting.iter().skip(LANES).take(LANES) {
            queries.embedded.prefetch(upcoming.query as usize);
        }
        self.queries = each!(LANES, lane => waiting[lane.min(waiting.len() - 1)].query);
        self.lanes = first_lanes(waiting.len());
        let dim = self.coordinates.len();
        typed!(queries.embedded.values, values => {
            let points = each!(LANES, lane => &values[self.queries[lane] as usize * dim..][..dim]);
            for (axis, coordinates) in self.coordinates.iter_mut().enumerate() {
                *coordinates = Float::load(self.simd, &each!(LANES, lane => points[lane][axis]));
            }
        });
    }

    /// Makes the loaded queries ready for the reference distance.
    #[inline(always)]
    pub fn prepare(&mut self, queries: &Queries) {
        let count = self.lanes.count_ones() as usize;
        self.prepared.resize_with(count, || Padded::new(queries.given.dim));
        for (prepared, &query) in self.prepared.iter_mut().zip(&self.queries) {
            self.metric.prepare(self.simd, queries.given, query as usize, prepared);
        }
    }

    /// Whether no point within `limits` of a query can be nearer the other way round the box.
    #[inline(always)]
    pub fn is_clear_of_walls(&self, space: &Space, limits: F64s<S>) -> bool {
        let mut clear = self.lanes;
        for (&coordinates, &period) in self.coordinates.iter().zip(space.periods) {
            if period.is_finite() {
                let rounding = 4.0 * f64::EPSILON * period;
                let to_wall = coordinates.min(-coordinates + period) - rounding;
                clear &= bits(space.norm.term(to_wall.max(0.0)).simd_gt(limits));
            }
        }
        clear == self.lanes
    }
}
