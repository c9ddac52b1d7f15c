//! The scan that computes every reference distance, for metrics that have no screen.

use super::search::Tile;
use crate::base::pool::ranges;
use crate::base::simd::{F64s, LANES, Simd, SimdBase, bits, counting, each, first_lanes};
use crate::metric::{Padded, StoredRows};
use crate::query::Collector;
use crate::tuning::scan::COORDINATES_BETWEEN_CHECKS;

/// Prepares a vector of points at a time, and measures it from each query.
#[inline(always)]
pub fn search<S: Simd, C: Collector>(simd: S, tile: Tile, collectors: &mut [C]) {
    let StoredRows { metric, points, .. } = tile.stored;
    let rows = tile.share.of(0..points.len());
    let mut prepared = vec![Padded::new(metric.dim()); LANES];
    let between_checks =
        COORDINATES_BETWEEN_CHECKS.div_ceil(LANES * tile.queries.len() * metric.dim());
    for (number, part) in ranges(rows.len(), LANES).enumerate() {
        if number % between_checks == 0 && tile.run.should_stop() {
            return;
        }
        let first = rows.start + part.start;
        for (lane, point) in prepared.iter_mut().enumerate().take(part.len()) {
            metric.prepare(simd, points, first + lane, point);
        }
        let prepared = each!(LANES, lane => &*prepared[lane]);
        let positions = counting(simd, tile.base + first as u32);
        for (at, collector) in collectors.iter_mut().enumerate() {
            let present = first_lanes(part.len());
            let allowed = tile.filter.of_points(tile.queries[at] as usize, positions, present);
            let query = &tile.prepared[at].point;
            let distances = metric.to_points(simd, query, prepared, allowed, tile.run);
            let distances = F64s::load_array(simd, distances);
            let wanted = allowed & bits(distances.simd_le(collector.limit()));
            if wanted != 0 {
                collector.offer(simd, distances, positions, wanted);
                collector.settle(simd);
            }
        }
    }
}
