//! Measuring the rows that pass the screen, and handing them to a query's collector.

use arrayvec::ArrayVec;

use super::bound::{CodedQuery, LeafKeys};
use super::{LEAF, Search, Segment};
use crate::base::pool::Run;
use crate::base::simd::{
    F64s, LANES, Level, Simd, SimdBase, bits, dispatch, first_lanes, ones, outlined, u32x8,
};
use crate::metric::{Padded, StoredRows};
use crate::query::{Collector, Kth};

/// A collector behind a pointer, so that the walk is not compiled again for each kind of query.
trait AnyCollector {
    fn take(&mut self, level: Level, keys: [f64; LANES], positions: [u32; LANES], wanted: u8);
    fn end(&mut self, level: Level);
    fn current_limit(&self) -> f64;
    fn current_kth(&self) -> Kth;
}

impl<C: Collector> AnyCollector for C {
    fn take(&mut self, level: Level, keys: [f64; LANES], positions: [u32; LANES], wanted: u8) {
        dispatch!(level, simd => {
            let keys = F64s::load_array(simd, keys);
            self.offer(simd, keys, u32x8::load_array(simd, positions), wanted);
            self.settle(simd);
        });
    }

    fn end(&mut self, level: Level) {
        dispatch!(level, simd => self.finish(simd));
    }

    fn current_limit(&self) -> f64 {
        self.limit()
    }

    fn current_kth(&self) -> Kth {
        self.kth()
    }
}

/// The state of one query.
pub struct Query<'a> {
    number: usize,
    pub prepared: Padded,
    collector: &'a mut dyn AnyCollector,
    /// Whether a part of one leaf can fill its answer.
    wants_few: bool,
    /// The largest key of interest, in the segment that is being walked.
    pub cutoff: f32,
    /// Rows that have passed, and are being fetched until there are enough to measure.
    pending: ArrayVec<u32, LANES>,
    /// Leaves whose rows could at best tie with the limit. They wait until it is final.
    pub postponed: Vec<u32>,
}

impl<'a> Query<'a> {
    pub fn begin<C: Collector>(
        search: &Search,
        number: usize,
        collector: &'a mut C,
        run: &Run,
    ) -> Self {
        let Search { metric, queries, .. } = *search;
        let mut prepared = Padded::new(queries.dim);
        dispatch!(run.level, simd => metric.prepare(simd, queries, number, &mut prepared));
        collector.begin(number);
        Self {
            number,
            prepared,
            wants_few: collector.quota() < LEAF,
            collector,
            cutoff: 0.0,
            pending: ArrayVec::new(),
            postponed: Vec::new(),
        }
    }

    /// Brings the cutoff up to date with the collector's limit.
    #[inline(always)]
    pub fn follow_limit(&mut self, segment: &Segment) {
        self.cutoff = segment.tree.coder.cutoff(self.collector.current_limit());
    }

    pub fn finish(&mut self, run: &Run) {
        self.collector.end(run.level);
    }
}

/// Measures the rows of one segment.
pub struct Refiner<'a> {
    search: &'a Search<'a>,
    segment: &'a Segment<'a>,
    /// Room for a stored point.
    point: Padded,
    run: &'a Run<'a>,
}

impl<'a> Refiner<'a> {
    pub fn new(search: &'a Search, segment: &'a Segment, run: &'a Run) -> Self {
        Self { search, segment, point: Padded::new(search.queries.dim), run }
    }

    /// Takes the rows of a leaf that pass the screen. Some may be left pending.
    #[inline(always)]
    pub fn take_leaf<S: Simd>(
        &mut self,
        simd: S,
        query: &mut Query,
        coded: &CodedQuery,
        keys: &LeafKeys<S>,
        leaf: usize,
    ) {
        outlined!(simd, {
            let mut candidates = self.candidates(query, coded, keys, leaf);
            // The likeliest rows lower the limit, which then spares the others.
            if query.wants_few && candidates.len() > LANES {
                candidates.sort_unstable();
            }
            for candidate in candidates {
                if f32::from_bits((candidate >> 32) as u32) > query.cutoff {
                    continue;
                }
                let row = candidate as u32;
                self.segment.points.prefetch(row as usize);
                query.pending.push(row);
                if query.pending.is_full() {
                    self.measure_pending(simd, query);
                }
            }
        });
    }

    /// The rows that pass, each under the bits of its key, which are ordered as the keys are.
    #[inline(always)]
    fn candidates<S: Simd>(
        &self,
        query: &Query,
        coded: &CodedQuery,
        keys: &LeafKeys<S>,
        leaf: usize,
    ) -> ArrayVec<u64, LEAF> {
        let rows = self.segment.tree.rows(leaf);
        let kth = query.collector.current_kth();
        let least_distance = if coded.is_blank() { f64::INFINITY } else { 0.0 };
        let values = keys.values();
        let mut candidates = ArrayVec::new();
        for slot in ones(keys.within(query.cutoff)).take_while(|&slot| slot < rows.len()) {
            if !kth.beats(least_distance, self.segment.base + rows[slot]) {
                let key = values.as_flattened()[slot].abs().to_bits();
                candidates.push(u64::from(key) << 32 | u64::from(rows[slot]));
            }
        }
        candidates
    }

    #[inline(always)]
    pub fn measure_pending<S: Simd>(&mut self, simd: S, query: &mut Query) {
        if !query.pending.is_empty() {
            let rows = query.pending.take();
            outlined!(simd, self.measure(simd, query, &rows));
        }
    }

    #[inline(always)]
    fn measure<S: Simd>(&mut self, simd: S, query: &mut Query, rows: &[u32]) {
        let Segment { points, base, .. } = *self.segment;
        let Search { metric, filter, .. } = self.search;
        let mut positions = u32x8::splat(simd, base);
        for (position, &row) in positions.iter_mut().zip(rows) {
            *position += row;
        }
        let allowed = filter.of_points(query.number, positions, first_lanes(rows.len()));
        let stored = StoredRows { metric, points, lengths: &[] };
        let distances =
            stored.distances(simd, &query.prepared, rows, allowed, &mut self.point, self.run);
        let wanted = allowed & bits(distances.simd_le(query.collector.current_limit()));
        if wanted != 0 {
            let level = self.run.level;
            query.collector.take(level, distances.to_array(), positions.to_array(), wanted);
            query.follow_limit(self.segment);
        }
    }
}
