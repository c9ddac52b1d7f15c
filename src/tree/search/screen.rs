//! Ruling out the points of a block in float32, of which a vector holds twice as many.
//!
//! A tree of float32 points is its own screen. For a tree of float64 points, a large batch first
//! makes a rounded copy, measured from one of the points so that an offset costs no precision.
//!
//! Rounding moves a query `q` by at most `u |q|`, and a point within a length `s` of it by at most
//! `u (|q| + s)`, where `u` is 2^-24. So with `e = 2 u |q|`, the rounded length of a wanted point
//! is at most `s + e` and a few `u` more. To spare a root, a squared limit uses
//! `(s + e)^2 <= (1 + t) s^2 + (1 + 1/t) e^2`. Where `e` is not small beside the limit, the screen
//! would pass too much, and the leaf is read in float64 instead.

use super::block::Block;
use super::walk::Walk;
use crate::Result;
use crate::base::memory;
use crate::base::points::{Scalar, Scalars};
use crate::base::pool::Run;
use crate::base::simd::{
    F64s, LANES, Simd, SimdBase, SimdFloat, SimdMask, bits, dispatch, each, f32x16, mask32x16,
};
use crate::metric::{Geometry, Norm, Space};
use crate::tree::Tree;
use crate::tuning::tree::SLOTS_PER_MARKING_TASK;

/// The slots in a vector of float32.
const WIDTH: usize = 16;
/// The relative error of a rounding to float32, with as much to spare.
const ROUNDING: f64 = f32::EPSILON as f64;
/// `t` in the bound on a square.
const SHARE: f64 = 1.0 / 64.0;
/// Beyond this, coordinates are not rounded but clamped, which can only shorten a gap.
const LARGEST: f64 = f32::MAX as f64;
/// More than underflow can add to a key in float32.
const UNDERFLOW: f64 = 1e-30;

#[inline(always)]
fn round(coordinate: f64) -> f32 {
    coordinate.clamp(-LARGEST, LARGEST) as f32
}

/// The points of a tree in float32.
pub struct Screen {
    /// Laid out as the tree's own. Empty if those are float32.
    columns: Vec<f32>,
    /// What has been subtracted from each point. Empty if nothing.
    origin: Vec<f64>,
}

impl Screen {
    /// The screen of a tree, unless that takes a copy and a copy is not `repaid`.
    pub fn of(tree: &Tree, repaid: bool, run: &Run) -> Result<Option<Self>> {
        let exact = match tree.columns.scalars() {
            Scalars::F32(_) => {
                return Ok(Some(Self { columns: Vec::new(), origin: Vec::new() }));
            }
            Scalars::F64(columns) if repaid => columns,
            _ => return Ok(None),
        };
        let mut origin = memory::zeroed(tree.dim)?;
        tree.read(tree.len() / 2, &mut origin);
        let mut rounded = memory::zeroed::<f32>(exact.len())?;
        let stride = tree.rows.len();
        let columns = rounded.chunks_mut(stride).zip(exact.chunks(stride));
        for ((rounded, exact), &origin) in columns.zip(&origin) {
            let step = SLOTS_PER_MARKING_TASK;
            run.for_each(rounded.chunks_mut(step).zip(exact.chunks(step)), |(rounded, exact)| {
                dispatch!(run.level, _simd => {
                    for (rounded, exact) in rounded.iter_mut().zip(exact) {
                        *rounded = round(exact - origin);
                    }
                });
                Ok(())
            })?;
        }
        Ok(Some(Self { columns: rounded, origin }))
    }
}

/// A packet as a screen sees it.
pub struct RoundedPacket<S: Simd> {
    /// The coordinates of the lanes, for each axis.
    coordinates: Vec<[f32; LANES]>,
    /// A limit on keys times this, plus `slack`, is a limit on rounded keys.
    factor: f64,
    slack: F64s<S>,
}

impl<S: Simd> RoundedPacket<S> {
    /// For no query yet.
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { coordinates: Vec::new(), factor: 1.0, slack: F64s::splat(simd, 0.0) }
    }

    /// Rounds the `queries`, which hold a vector for each axis.
    #[inline(always)]
    pub fn load(&mut self, screen: &Screen, norm: Norm, queries: &[F64s<S>]) {
        self.coordinates.clear();
        let mut sizes = F64s::splat(self.slack.simd, 0.0);
        for (axis, &coordinates) in queries.iter().enumerate() {
            let moved = coordinates - screen.origin.get(axis).copied().unwrap_or(0.0);
            sizes = norm.join(sizes, norm.term(moved));
            self.coordinates.push(each!(LANES, lane => round(moved[lane])));
        }
        // A key rounds once for a gap, its square and each sum, and so do the limit and the point.
        let arithmetic = 1.0 + (queries.len() + 8) as f64 * ROUNDING;
        let error = 2.0 * ROUNDING;
        if norm == Norm::Euclidean {
            self.factor = (1.0 + SHARE) * arithmetic;
            self.slack =
                sizes * (error * error / 4.0 * (1.0 + 2.0 / SHARE) * arithmetic) + UNDERFLOW;
        } else {
            self.factor = arithmetic;
            self.slack = sizes * (error * arithmetic) + UNDERFLOW;
        }
    }

    /// The limits on rounded keys, unless rounding is too coarse for one of `lanes`.
    #[inline(always)]
    fn limits(&self, exact: F64s<S>, lanes: u8) -> Option<[f32; LANES]> {
        if lanes & !bits(self.slack.simd_le(exact)) != 0 {
            return None;
        }
        let limits = (exact * self.factor + self.slack).to_array();
        Some(each!(LANES, lane => limits[lane] as f32))
    }
}

impl<S: Simd, G: Geometry> Walk<'_, S, G> {
    /// A bit for each slot of a block that may be within the limit of one of `lanes`. `None` if the
    /// screen cannot tell.
    #[inline(always)]
    pub fn screened(self, space: Space, block: Block, limits: F64s<S>, lanes: u8) -> Option<u32> {
        let screen = self.tree.screen.get().filter(|_| space.periods.is_empty())?;
        let rounded = &self.packet.rounded;
        let columns = f32::slice_of(self.tree.columns).unwrap_or(&screen.columns);
        let kernel = Kernel {
            simd: self.simd,
            norm: space.norm,
            queries: &rounded.coordinates[..space.dim],
            limits: rounded.limits(limits, lanes)?,
            columns: &columns[block.start..],
            stride: self.tree.rows.len(),
        };
        let is_short = block.present >> WIDTH == 0;
        let within = if is_short { kernel.within::<1>(lanes) } else { kernel.within::<2>(lanes) };
        Some(block.present & within)
    }
}

/// A rounded packet and a block of the screen.
struct Kernel<'a, S> {
    simd: S,
    norm: Norm,
    queries: &'a [[f32; LANES]],
    limits: [f32; LANES],
    /// From the block's first slot on.
    columns: &'a [f32],
    stride: usize,
}

impl<S: Simd> Kernel<'_, S> {
    /// A bit for each slot of `N` vectors whose key is within the limit of one of `lanes`.
    #[inline(always)]
    fn within<const N: usize>(&self, mut lanes: u8) -> u32 {
        let mut within = [mask32x16::splat(self.simd, false); N];
        // Two lanes share each load. The last of an odd number is paired with itself.
        while lanes != 0 {
            let pair = [lanes.trailing_zeros() as usize % LANES, lanes.ilog2() as usize];
            lanes &= !(1 << pair[0] | 1 << pair[1]);
            let keys = self.keys::<N>(pair);
            for (keys, lane) in keys.into_iter().zip(pair) {
                within = each!(N, i => within[i] | keys[i].simd_le(self.limits[lane]));
            }
        }
        let mut slots = 0;
        for (i, within) in within.into_iter().enumerate() {
            slots |= (within.to_bitmask() as u32) << (i * WIDTH);
        }
        slots
    }

    #[inline(always)]
    fn keys<const N: usize>(&self, pair: [usize; 2]) -> [[f32x16<S>; N]; 2] {
        let mut keys = [[f32x16::splat(self.simd, 0.0); N]; 2];
        for (axis, queries) in self.queries.iter().enumerate() {
            let column = &self.columns[axis * self.stride..][..N * WIDTH];
            let points =
                each!(N, i => f32x16::from_slice(self.simd, &column[i * WIDTH..][..WIDTH]));
            keys = each!(2, side => each!(N, i => {
                self.add(keys[side][i], points[i] - queries[pair[side]])
            }));
        }
        keys
    }

    #[inline(always)]
    fn add(&self, keys: f32x16<S>, gaps: f32x16<S>) -> f32x16<S> {
        match self.norm {
            Norm::Euclidean => gaps.mul_add(gaps, keys),
            Norm::Manhattan => keys + gaps.abs(),
            Norm::Chebyshev => keys.max(gaps.abs()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::simd::Level;

    /// Whether the screen passes a point for a query whose limit is just the point's own key.
    #[inline(always)]
    fn passes<S: Simd>(simd: S, norm: Norm, query: &[f64], point: &[f64]) -> bool {
        let queries: Vec<_> = query.iter().map(|&value| F64s::splat(simd, value)).collect();
        let mut key = F64s::splat(simd, 0.0);
        for (&query, &point) in queries.iter().zip(point) {
            key = norm.join(key, norm.term(query - point));
        }
        let columns: Vec<_> = point.iter().flat_map(|&value| [round(value); WIDTH]).collect();
        let mut packet = RoundedPacket::new(simd);
        packet.load(&Screen { columns: Vec::new(), origin: Vec::new() }, norm, &queries);
        packet.limits(key, 1).is_none_or(|limits| {
            let queries = &packet.coordinates;
            let kernel = Kernel { simd, norm, queries, limits, columns: &columns, stride: WIDTH };
            kernel.within::<1>(1) != 0
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: prop::test_runner::RngSeed::Fixed(0),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_point_at_the_limit_passes(
            axes in prop::collection::vec((-1.0..1.0_f64, -1.0..1.0_f64), 1..20),
            size in (-30..45).prop_map(|power| 10_f64.powi(power)),
            nearness in (-8..2).prop_map(|power| 10_f64.powi(power)),
        ) {
            let query: Vec<_> = axes.iter().map(|(place, _)| size * place).collect();
            let point: Vec<_> =
                axes.iter().map(|(place, gap)| size * (place + nearness * gap)).collect();
            for level in Level::available() {
                for norm in [Norm::Euclidean, Norm::Manhattan, Norm::Chebyshev] {
                    prop_assert!(dispatch!(level, simd => passes(simd, norm, &query, &point)));
                }
            }
        }
    }
}
