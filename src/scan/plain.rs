//! The scan that computes every reference distance, where no screen is at hand.

use super::{Member, Scans, Tile};
use crate::base::pool::{Run, ranges};
use crate::base::simd::{F64s, LANES, Simd, SimdBase, bits, counting, each, first_lanes};
use crate::metric::Padded;
use crate::query::Collector;

#[inline(always)]
pub fn scan<S: Simd, C: Collector>(
    simd: S,
    scans: &Scans,
    member: &Member,
    tile: &mut Tile<C>,
    run: &Run,
) {
    let (rows, metric) = (tile.share.of(0..member.points.len()), scans.metric);
    let mut points = vec![Padded::new(metric.dim()); LANES];
    let check_every = ((1 << 16) / (tile.queries.len() * metric.dim())).max(1);
    for (number, part) in ranges(rows.len(), LANES).enumerate() {
        if number % check_every == 0 && run.should_stop() {
            return;
        }
        let first = rows.start + part.start;
        for (lane, point) in points.iter_mut().enumerate().take(part.len()) {
            metric.prepare(simd, member.points, first + lane, point);
        }
        let points = each!(LANES, lane => &*points[lane]);
        let positions = counting(simd, member.base + first as u32);
        for ((&query, prepared), collector) in
            tile.queries.iter().zip(&tile.prepared).zip(&mut tile.collectors)
        {
            let allowed =
                scans.filter.of_points(query as usize, positions, first_lanes(part.len()));
            let distances =
                F64s::load_array(simd, metric.to_points(simd, prepared, points, allowed, run));
            let wanted = allowed & bits(distances.simd_le(collector.limit()));
            if wanted != 0 {
                collector.offer(simd, distances, positions, wanted);
                collector.settle(simd);
            }
        }
    }
}
