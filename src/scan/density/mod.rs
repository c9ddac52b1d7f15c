//! Summing a kernel over every point, for when so many count that no screen would pay.
//!
//! A tile of queries passes over the points a block at a time. For each packet of eight queries,
//! `keys` computes the keys to the block, and this module turns them into kernel values. Those keys
//! differ from the reference by rounding, as the sum itself does with its order.

mod keys;

use keys::{BLOCK, Block, Method, Queries};

use crate::Result;
use crate::base::memory;
use crate::base::points::Points;
use crate::base::pool::{Run, ranges};
use crate::base::simd::{
    F64s, LANES, Select, Simd, SimdBase, SimdFloat, bits, dispatch, math, ones, outlined,
};
use crate::metric::{Metric, Norm};
use crate::query::{Filter, Profile};
use crate::tuning::metric::{DENSITY_TILE_BYTES, MOST_PACKETS_PER_TILE};

/// The points of one segment.
pub struct Rows<'a> {
    pub points: Points<'a>,
    /// The position of row 0.
    pub base: u32,
}

/// A sum over all kept points, under a metric that is `norm` itself.
pub struct FullSum<'a> {
    /// At least one, and the largest first.
    pub segments: &'a [Rows<'a>],
    pub metric: &'a Metric,
    pub norm: Norm,
    pub profile: Profile,
    /// By position. Empty if all are 1.
    pub weights: &'a [f64],
    pub filter: Filter<'a>,
}

/// Eight queries, and their sums so far.
struct Packet {
    queries: Queries,
    /// Each sum is this times `exp(-shift)`.
    sums: [f64; LANES],
    shifts: [f64; LANES],
}

impl FullSum<'_> {
    /// The logarithm of the sum at each query.
    pub fn log_sums(&self, queries: Points, run: &Run) -> Result<Vec<f64>> {
        let packet_bytes = queries.dim * LANES * size_of::<f64>();
        let fit_the_cache = (DENSITY_TILE_BYTES / packet_bytes).clamp(1, MOST_PACKETS_PER_TILE);
        let packets = queries.len().div_ceil(LANES).max(1);
        let tiles = packets.div_ceil(fit_the_cache).next_multiple_of(run.threads);
        let tile = LANES * packets.div_ceil(tiles);
        let mut log_sums = memory::zeroed(queries.len())?;
        let method = Method::choose(self.norm, self.segments[0].points, queries.len())?;
        run.plan(queries.len());
        run.for_each(log_sums.chunks_mut(tile).enumerate(), |(number, log_sums)| {
            let queries = queries.slice(number * tile..number * tile + log_sums.len());
            self.sum_tile(&method, queries, log_sums, run)?;
            run.advance(queries.len());
            Ok(())
        })?;
        Ok(log_sums)
    }

    fn sum_tile(
        &self,
        method: &Method,
        queries: Points,
        log_sums: &mut [f64],
        run: &Run,
    ) -> Result<()> {
        let shifts = [if self.profile.kernel.has_tails() { f64::MAX } else { 0.0 }; LANES];
        let mut packets = Vec::new();
        for rows in ranges(queries.len(), LANES) {
            let queries = Queries::new(queries.slice(rows), method.centre())?;
            packets.push(Packet { queries, sums: [0.0; LANES], shifts });
        }
        let mut block = Block::new(queries.dim)?;
        for segment in self.segments {
            let mut row = 0;
            while row < segment.points.len() && !run.should_stop() {
                dispatch!(run.level, simd => {
                    row = self.fill(&mut block, segment, row);
                    method.prepare(simd, &mut block);
                    self.add_block(simd, method, &block, &mut packets)
                })?;
            }
        }
        for (packet, log_sums) in packets.iter().zip(log_sums.chunks_mut(LANES)) {
            for (lane, log_sum) in log_sums.iter_mut().enumerate() {
                *log_sum = libm::log(packet.sums[lane]) - packet.shifts[lane];
            }
        }
        Ok(())
    }

    /// Fills `block` with the points from `row` on, and returns the first row that is left.
    #[inline(always)]
    fn fill(&self, block: &mut Block, segment: &Rows, mut row: usize) -> usize {
        let points = segment.points;
        block.len = 0;
        while block.len < BLOCK && row < points.len() {
            let position = segment.base + row as u32;
            let weight = self.weights.get(position as usize).copied().unwrap_or(1.0);
            if weight > 0.0 && self.filter.keeps(position) {
                points.read(row, &mut block.coordinates[block.len * points.dim..]);
                block.weights[block.len] = weight;
                block.len += 1;
            }
            row += 1;
        }
        row
    }

    #[inline(always)]
    fn add_block<S: Simd>(
        &self,
        simd: S,
        method: &Method,
        block: &Block,
        packets: &mut [Packet],
    ) -> Result<()> {
        let mut keys = [F64s::splat(simd, 0.0); BLOCK];
        for packet in packets {
            method.keys(simd, &mut packet.queries, block, &mut keys);
            let keys = &mut keys[..block.len];
            if self.profile.kernel.has_tails() {
                outlined!(simd, self.add_tails(simd, keys, block, packet));
            } else {
                outlined!(simd, self.add_heights(simd, keys, block, packet))?;
            }
        }
        Ok(())
    }

    /// Each query's shift is the lowest exponent so far, so its largest term is its weight.
    #[inline(always)]
    fn add_tails<S: Simd>(
        &self,
        simd: S,
        keys: &mut [F64s<S>],
        block: &Block,
        packet: &mut Packet,
    ) {
        let old_shifts = F64s::load_array(simd, packet.shifts);
        let mut shifts = old_shifts;
        for key in &mut *keys {
            *key = self.profile.exponents(*key);
            shifts = shifts.min(*key);
        }
        let mut sums = F64s::splat(simd, 0.0);
        for (&exponents, &weight) in keys.iter().zip(&block.weights) {
            sums = math::exp_fused(shifts - exponents).mul_add(weight, sums);
        }
        let earlier = F64s::load_array(simd, packet.sums) * math::exp_fused(shifts - old_shifts);
        packet.sums = (earlier + sums).to_array();
        packet.shifts = shifts.to_array();
    }

    /// Whether a point at the very edge of the kernel is inside, only its reference distance says.
    #[inline(always)]
    fn add_heights<S: Simd>(
        &self,
        simd: S,
        keys: &[F64s<S>],
        block: &Block,
        packet: &mut Packet,
    ) -> Result<()> {
        let dim = self.metric.dim();
        let bandwidth = self.profile.bandwidth;
        let doubt = bandwidth * keys::relative_error(dim);
        let mut sums = F64s::splat(simd, 0.0);
        for (number, (&keys, &weight)) in keys.iter().zip(&block.weights).enumerate() {
            let mut distances = self.profile.scale.distances(keys);
            let doubtful = bits((distances - bandwidth).abs().simd_le(doubt));
            if doubtful != 0 {
                let point = &block.coordinates[number * dim..][..dim];
                let exact = self.remeasure(packet, point, distances.to_array(), doubtful)?;
                distances = F64s::load_array(simd, exact);
            }
            let added = self.profile.heights(distances).mul_add(weight, sums);
            sums = distances.simd_lt(bandwidth).select(added, sums);
        }
        packet.sums = (F64s::load_array(simd, packet.sums) + sums).to_array();
        Ok(())
    }

    #[cold]
    fn remeasure(
        &self,
        packet: &Packet,
        point: &[f64],
        mut distances: [f64; LANES],
        doubtful: u8,
    ) -> Result<[f64; LANES]> {
        for lane in ones(doubtful) {
            distances[lane] = self.metric.distance(&packet.queries.point(lane)?, point)?;
        }
        Ok(distances)
    }
}
