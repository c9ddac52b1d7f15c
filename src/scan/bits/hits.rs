//! The points of one block that reach a query's threshold, and their distances.
//!
//! Which lanes those are cannot be predicted. So they are gathered side by side with no branch on
//! any, and only then measured, a full vector at a time.

use super::BitScan;
use super::block::BLOCK;
use super::pack::padded;
use super::query::Query;
use crate::Result;
use crate::base::simd::compact::store_points;
use crate::base::simd::popcount::Counters;
use crate::base::simd::{
    F64s, LANES, Simd, SimdBase, SimdMask, each, first_lanes, ones, outlined, u8x64, u32x8,
};
use crate::metric::{BitMetric, Counts};

/// Room for a whole block, and for the vector that is written past its end.
const ROOM: usize = BLOCK + LANES;

/// Working memory for one block and one query after another.
pub struct Hits<S: Simd> {
    pub simd: S,
    metric: BitMetric,
    /// The ones of each point in the query's columns.
    shared: Counters<S>,
    /// The ones of each point in the query's unmatched columns, if it has any.
    unmatched: Counters<S>,
    both: [u32; ROOM],
    in_point: [u32; ROOM],
    pub rows: [u32; ROOM],
    pub distances: [f64; ROOM],
}

impl<S: Simd> Hits<S> {
    /// For queries of up to `most_columns` columns.
    #[inline(always)]
    pub fn new(simd: S, metric: BitMetric, most_columns: usize) -> Result<Self> {
        Ok(Self {
            simd,
            metric,
            shared: Counters::new(simd, most_columns)?,
            unmatched: Counters::new(simd, most_columns)?,
            both: [0; ROOM],
            in_point: [0; ROOM],
            rows: [0; ROOM],
            distances: [0.0; ROOM],
        })
    }

    /// Finds every point of a block that is within `limit`, and few others. Returns their number.
    #[inline(always)]
    pub fn find(&mut self, scan: &BitScan, block: usize, query: &mut Query, limit: f64) -> usize {
        let Some(threshold) = query.threshold(self.metric, scan.summaries[block], limit) else {
            return 0;
        };
        let reached =
            scan.block(block).count(self.simd, &query.columns, threshold, &mut self.shared);
        if reached.simd_eq(0).all_true() {
            return 0;
        }
        outlined!(self.simd, {
            let len = self.gather(scan, block, query, reached);
            self.measure(len, query.columns.len(), scan.dim);
            len
        })
    }

    /// Lists the rows and the counts of the lanes that have `reached` the threshold.
    #[inline(always)]
    fn gather(&mut self, scan: &BitScan, block: usize, query: &Query, reached: u8x64<S>) -> usize {
        let simd = self.simd;
        let slots = scan.slots_of(block);
        let rows = &scan.rows[slots.clone()];
        let ones_by_byte = scan.ones[slots.start..].as_chunks::<LANES>().0;
        let bytes_in_use = u64::MAX >> (u64::BITS as usize - rows.len().div_ceil(LANES));
        if !query.unmatched.is_empty() {
            scan.block(block).count(simd, &query.unmatched, 0, &mut self.unmatched);
        }

        let mut len = 0;
        for byte in ones(reached.simd_ne(0).to_bitmask() & bytes_in_use) {
            let rows = &rows[byte * LANES..];
            let chosen = reached[byte] & first_lanes(rows.len());
            let mut in_point = u32x8::load_array_ref(simd, &ones_by_byte[byte]);
            if !query.unmatched.is_empty() {
                // Each of these was counted as a match, and is one more mismatch instead.
                in_point += self.unmatched.of_byte(simd, byte);
            }
            store_points(simd, self.shared.of_byte(simd, byte), chosen, &mut self.both[len..]);
            store_points(simd, in_point, chosen, &mut self.in_point[len..]);
            store_points(
                simd,
                u32x8::load_array(simd, padded(rows)),
                chosen,
                &mut self.rows[len..],
            );
            len += chosen.count_ones() as usize;
        }
        len
    }

    #[inline(always)]
    fn measure(&mut self, len: usize, in_query: usize, dim: usize) {
        let simd = self.simd;
        let in_query = F64s::splat(simd, in_query as f64);
        let dim = F64s::splat(simd, dim as f64);
        for at in (0..len).step_by(LANES) {
            let both = to_floats(simd, &self.both[at..]);
            let in_point = to_floats(simd, &self.in_point[at..]);
            let distances = self.metric.distance(Counts { both, in_query, in_point, dim });
            distances.store_slice(&mut self.distances[at..][..LANES]);
        }
    }
}

#[inline(always)]
fn to_floats<S: Simd>(simd: S, counts: &[u32]) -> F64s<S> {
    let counts = &counts[..LANES];
    // Signed integers convert in one instruction.
    F64s::load_array(simd, each!(LANES, lane => f64::from(counts[lane].cast_signed())))
}
