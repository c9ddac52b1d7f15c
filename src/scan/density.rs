//! Summing a kernel over every point, for when so many count that no screen would pay.
//!
//! The work is laid out as a matrix product is. Eight queries lie side by side in the lanes of a
//! vector, a coordinate of a point is copied to every lane, and the sums for a few points stay in
//! registers. The keys come from differences and not from dot products, so an offset in the data
//! or a small bandwidth costs no digits. They use fused multiply-adds, and so differ from the
//! reference by rounding, as the sum itself does with its order.

use crate::Result;
use crate::base::memory;
use crate::base::points::Points;
use crate::base::pool::{Run, ranges};
use crate::base::simd::{
    F64s, LANES, Select, Simd, SimdBase, SimdFloat, bits, dispatch, each, math, ones, outlined,
};
use crate::metric::{Metric, Norm};
use crate::query::{Filter, Profile};
use crate::tuning::metric::{DENSITY_TILE_BYTES, MOST_PACKETS_PER_TILE};

/// The number of points whose keys are turned into kernel values at once.
const BLOCK: usize = 48;

/// The points of one segment.
pub struct Rows<'a> {
    pub points: Points<'a>,
    /// The position of row 0.
    pub base: u32,
}

/// A sum over all kept points, under a metric that is `norm` itself.
pub struct FullSum<'a> {
    pub segments: &'a [Rows<'a>],
    pub metric: &'a Metric,
    pub norm: Norm,
    pub profile: Profile,
    /// By position. Empty if all are 1.
    pub weights: &'a [f64],
    pub filter: Filter<'a>,
}

/// Up to [`BLOCK`] points that have some weight, in `f64`.
struct Block {
    /// One point after another.
    coordinates: Vec<f64>,
    weights: [f64; BLOCK],
    len: usize,
}

/// Eight queries, and their sums so far.
struct Packet {
    /// For each axis, the coordinate of each query.
    coordinates: Vec<[f64; LANES]>,
    /// Each sum is this times `exp(-shift)`.
    sums: [f64; LANES],
    shifts: [f64; LANES],
}

impl FullSum<'_> {
    /// The logarithm of the sum at each query.
    pub fn log_sums(&self, queries: Points, run: &Run) -> Result<Vec<f64>> {
        let packet_bytes = queries.dim * LANES * size_of::<f64>();
        let fit_the_cache = (DENSITY_TILE_BYTES / packet_bytes).clamp(1, MOST_PACKETS_PER_TILE);
        let tile = LANES * queries.len().div_ceil(LANES * run.threads).clamp(1, fit_the_cache);
        let mut log_sums = memory::zeroed(queries.len())?;
        run.plan(queries.len());
        run.for_each(log_sums.chunks_mut(tile).enumerate(), |(number, log_sums)| {
            let queries = queries.slice(number * tile..number * tile + log_sums.len());
            self.sum_tile(queries, log_sums, run)?;
            run.advance(queries.len());
            Ok(())
        })?;
        Ok(log_sums)
    }

    fn sum_tile(&self, queries: Points, log_sums: &mut [f64], run: &Run) -> Result<()> {
        let first_shift = if self.profile.kernel.has_tails() { f64::MAX } else { 0.0 };
        let mut packets = ranges(queries.len(), LANES)
            .map(|rows| Packet::new(queries.slice(rows), first_shift))
            .collect::<Result<Vec<_>>>()?;
        let coordinates = memory::zeroed(BLOCK * queries.dim)?;
        let mut block = Block { coordinates, weights: [0.0; BLOCK], len: 0 };
        for segment in self.segments {
            let mut row = 0;
            while row < segment.points.len() && !run.should_stop() {
                dispatch!(run.level, simd => {
                    row = self.fill(&mut block, segment, row);
                    self.add_block(simd, &block, &mut packets)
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
    fn add_block<S: Simd>(&self, simd: S, block: &Block, packets: &mut [Packet]) -> Result<()> {
        let mut keys = [F64s::splat(simd, 0.0); BLOCK];
        for packet in packets {
            match self.norm {
                Norm::Euclidean => outlined!(simd, packet.keys(Norm::Euclidean, block, &mut keys)),
                Norm::Manhattan => outlined!(simd, packet.keys(Norm::Manhattan, block, &mut keys)),
                Norm::Chebyshev => outlined!(simd, packet.keys(Norm::Chebyshev, block, &mut keys)),
            }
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
        let doubt = bandwidth * (dim + 8) as f64 * f64::EPSILON;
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
            let query: Vec<f64> = packet.coordinates.iter().map(|lanes| lanes[lane]).collect();
            distances[lane] = self.metric.distance(&query, point)?;
        }
        Ok(distances)
    }
}

impl Packet {
    /// Spare lanes repeat the last query.
    fn new(queries: Points, shift: f64) -> Result<Self> {
        let mut coordinates = memory::zeroed::<[f64; LANES]>(queries.dim)?;
        let mut query = memory::zeroed(queries.dim)?;
        for lane in 0..LANES {
            queries.read(lane.min(queries.len() - 1), &mut query);
            for (lanes, &value) in coordinates.iter_mut().zip(&query) {
                lanes[lane] = value;
            }
        }
        Ok(Self { coordinates, sums: [0.0; LANES], shifts: [shift; LANES] })
    }

    /// Writes the keys to each point of `block`, and anything to the places after those.
    #[inline(always)]
    fn keys<S: Simd>(&self, norm: Norm, block: &Block, keys: &mut [F64s<S>; BLOCK]) {
        // Eight registers of sums hide the latency of an addition, and leave room for the rest.
        match const { S::f64s::LEN } {
            8 => self.keys_in_groups::<S, 8>(norm, block, keys),
            4 => self.keys_in_groups::<S, 4>(norm, block, keys),
            _ => self.keys_in_groups::<S, 2>(norm, block, keys),
        }
    }

    #[inline(always)]
    fn keys_in_groups<S: Simd, const P: usize>(
        &self,
        norm: Norm,
        block: &Block,
        keys: &mut [F64s<S>; BLOCK],
    ) {
        let simd = keys[0].simd;
        let dim = self.coordinates.len();
        let groups = keys.as_chunks_mut::<P>().0.iter_mut().take(block.len.div_ceil(P));
        for (keys, points) in groups.zip(block.coordinates.chunks_exact(P * dim)) {
            let points = each!(P, i => &points[i * dim..][..dim]);
            let mut sums = [F64s::splat(simd, 0.0); P];
            for axis in 0..dim {
                let queries = F64s::load_array(simd, self.coordinates[axis]);
                sums = each!(P, i => norm.add_roughly(sums[i], queries - points[i][axis]));
            }
            *keys = sums;
        }
    }
}
