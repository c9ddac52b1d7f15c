//! The leaf kernels: keys between the queries of a packet and a block of consecutive slots.
//!
//! A vector holds either eight points for one query ([`Walk::block_keys`]) or one point for eight
//! queries ([`Walk::for_each_near`]). Both add the axes in the order of the reference distance.

use std::ops::Range;

use super::walk::Walk;
use crate::base::points::{Scalar, typed};
use crate::base::simd::{F64s, LANES, Mask, Simd, SimdBase, bits, each, mask, ones};
use crate::metric::{Geometry, Space};
use crate::tree::BLOCK;
use crate::tuning::tree::FEW_AXES;

/// The vectors in a block.
pub const VECTORS: usize = BLOCK / LANES;

/// A limit from here on is above every key of coordinates in range.
const NO_LIMIT: f64 = 4e307;

/// Up to [`BLOCK`] consecutive slots.
#[derive(Clone, Copy)]
pub struct Block {
    /// The first slot.
    pub start: usize,
    /// A bit for each slot from there on that belongs to the block.
    pub present: u32,
}

impl Block {
    /// The first block of `slots`, which must not be empty.
    #[inline(always)]
    pub fn first_of(slots: Range<usize>) -> Self {
        Self { start: slots.start, present: u32::MAX >> BLOCK.saturating_sub(slots.len()) }
    }

    /// The blocks that make up `slots`.
    #[inline(always)]
    pub fn all_of(slots: Range<usize>) -> impl Iterator<Item = Self> {
        let end = slots.end;
        slots.step_by(BLOCK).map(move |start| Self::first_of(start..end))
    }
}

/// The keys from one query to a block.
#[derive(Clone, Copy)]
pub struct BlockKeys<S: Simd> {
    pub keys: [F64s<S>; VECTORS],
    /// A bit for each slot of the block whose key is within the query's limit.
    pub within: u32,
}

impl<S: Simd> BlockKeys<S> {
    /// One for each lane, with keys of 0.
    #[inline(always)]
    pub fn for_each_lane(simd: S) -> [Self; LANES] {
        [Self { keys: [F64s::splat(simd, 0.0); VECTORS], within: 0 }; LANES]
    }
}

impl<S: Simd, G: Geometry> Walk<'_, S, G> {
    /// Writes the keys from each of `lanes` to a block. Returns the lanes that have some slot
    /// within their limits. If no norm bounds the metric, every slot is within and no key is
    /// written.
    #[inline(always)]
    pub fn block_keys(
        self,
        block: Block,
        limits: &F64s<S>,
        lanes: u8,
        found: &mut [BlockKeys<S>; LANES],
    ) -> u8 {
        if self.geometry.norm().is_none() {
            for found in found {
                found.within = block.present;
            }
            return lanes;
        }
        let takers = self.geometry.run(
            self.simd,
            #[inline(always)]
            |space| {
                typed!(self.tree.columns, columns => {
                    self.kernel(space, columns, block).keys_of_lanes(limits, lanes, found)
                })
            },
        );
        let outliers = if G::PLAIN { 0 } else { self.tree.outliers_of(block) };
        if outliers == 0 {
            return takers;
        }
        // All that is known of an outlier's key is that it is at least 0.
        for found in found {
            for place in ones(outliers) {
                found.keys[place / LANES][place % LANES] = 0.0;
            }
            found.within |= outliers;
        }
        lanes
    }

    /// Calls `visit` with the place in the block, and the keys from every lane, of each slot that
    /// is within the limit of one of `lanes`, or very nearly. Keys must be exact.
    #[inline(always)]
    pub fn for_each_near(
        self,
        block: Block,
        limits: F64s<S>,
        lanes: u8,
        mut visit: impl FnMut(usize, F64s<S>),
    ) {
        self.geometry.run(
            self.simd,
            #[inline(always)]
            |space| {
                // A lane that has no limit yet wants every point.
                let wants_all = lanes & bits(limits.simd_ge(NO_LIMIT)) != 0;
                let screened = if wants_all {
                    Some(block.present)
                } else {
                    self.screened(space, block, limits, lanes)
                };
                typed!(self.tree.columns, columns => {
                    let kernel = self.kernel(space, columns, block);
                    let near = match screened {
                        Some(near) => near,
                        None => kernel.roughly_within(limits, lanes),
                    };
                    for place in ones(near) {
                        visit(place, kernel.keys_to_slot(place));
                    }
                })
            },
        );
    }

    #[inline(always)]
    fn kernel<'k, T>(
        &'k self,
        space: Space<'k>,
        columns: &'k [T],
        block: Block,
    ) -> Kernel<'k, S, T> {
        Kernel {
            simd: self.simd,
            space,
            queries: &self.queries[..space.dim],
            columns: &columns[block.start..],
            stride: self.tree.rows.len(),
            present: block.present,
        }
    }
}

/// A packet and a block, once the space and the type of the points are known.
#[derive(Clone, Copy)]
struct Kernel<'a, S: Simd, T> {
    simd: S,
    space: Space<'a>,
    queries: &'a [F64s<S>],
    /// The tree's columns, from the block's first slot on.
    columns: &'a [T],
    stride: usize,
    present: u32,
}

impl<'a, S: Simd, T: Scalar> Kernel<'a, S, T> {
    #[inline(always)]
    fn column(self, axis: usize) -> &'a [T] {
        &self.columns[axis * self.stride..][..BLOCK]
    }

    #[inline(always)]
    fn load(self, axis: usize) -> [F64s<S>; VECTORS] {
        let column = self.column(axis);
        each!(VECTORS, i => T::load(self.simd, &column[i * LANES..]))
    }

    /// The keys from every lane to the slot at this place.
    #[inline(always)]
    fn keys_to_slot(self, place: usize) -> F64s<S> {
        let [keys] = self.space.keys(
            #[inline(always)]
            |axis| {
                let point = F64s::splat(self.simd, self.column(axis)[place].widened());
                [self.space.gap(axis, self.queries[axis], point)]
            },
        );
        keys
    }

    /// The keys from one lane to every slot.
    #[inline(always)]
    fn keys_from_lane(self, lane: usize) -> [F64s<S>; VECTORS] {
        self.space.keys(
            #[inline(always)]
            |axis| {
                let query = F64s::splat(self.simd, self.queries[axis][lane]);
                let points = self.load(axis);
                each!(VECTORS, i => self.space.gap(axis, query, points[i]))
            },
        )
    }

    /// See [`Walk::block_keys`].
    #[inline(always)]
    fn keys_of_lanes(self, limits: &F64s<S>, lanes: u8, found: &mut [BlockKeys<S>; LANES]) -> u8 {
        let mut takers = 0;
        for lane in ones(lanes) {
            // The remainder changes nothing, but saves bounds checks.
            let lane = lane % LANES;
            let keys = self.keys_from_lane(lane);
            let within = self.present_of(each!(VECTORS, i => keys[i].simd_le(limits[lane])));
            found[lane] = BlockKeys { keys, within };
            takers |= u8::from(within != 0) << lane;
        }
        takers
    }

    /// A bit for each slot whose key is within the limit of one of `lanes`, and perhaps for a few
    /// that rounding leaves in doubt. Its keys are rough: they use fused multiply-adds, in any
    /// order.
    #[inline(always)]
    fn roughly_within(self, limits: F64s<S>, mut lanes: u8) -> u32 {
        let dim = self.space.dim;
        // A rough key and an exact one each round at most once for an axis and once for a square.
        let slack = 1.0 + (2 * dim + 4) as f64 * f64::EPSILON;
        let limits = (limits * slack + f64::MIN_POSITIVE).to_array();
        let mut within = [mask(self.simd, 0); VECTORS];
        if dim <= FEW_AXES {
            let points = each!(FEW_AXES, axis => self.load(axis.min(dim - 1)));
            for lane in ones(lanes) {
                self.mark(
                    [lane],
                    &limits,
                    &mut within,
                    #[inline(always)]
                    |axis| points[axis],
                );
            }
            return self.present_of(within);
        }
        // Two lanes share each load, if there are registers enough.
        while S::f64s::LEN == LANES && lanes.count_ones() >= 2 {
            let pair = [lanes.trailing_zeros() as usize, lanes.ilog2() as usize];
            lanes ^= 1 << pair[0] | 1 << pair[1];
            self.mark(
                pair,
                &limits,
                &mut within,
                #[inline(always)]
                |axis| self.load(axis),
            );
        }
        for lane in ones(lanes) {
            self.mark(
                [lane],
                &limits,
                &mut within,
                #[inline(always)]
                |axis| self.load(axis),
            );
        }
        self.present_of(within)
    }

    /// Marks the `points` whose rough keys are within the limit of one of `N` lanes.
    #[inline(always)]
    fn mark<const N: usize>(
        self,
        lanes: [usize; N],
        limits: &[f64; LANES],
        within: &mut [Mask<S>; VECTORS],
        points: impl Fn(usize) -> [F64s<S>; VECTORS],
    ) {
        let Self { simd, space, .. } = self;
        let lanes = each!(N, n => lanes[n] % LANES);
        let mut keys = [[F64s::splat(simd, 0.0); VECTORS]; N];
        for (axis, queries) in self.queries.iter().enumerate() {
            let points = points(axis);
            keys = each!(N, n => each!(VECTORS, i => {
                let gap = space.gap(axis, F64s::splat(simd, queries[lanes[n]]), points[i]);
                space.norm.add_roughly(keys[n][i], gap)
            }));
        }
        for n in 0..N {
            *within = each!(VECTORS, i => within[i] | keys[n][i].simd_le(limits[lanes[n]]));
        }
    }

    /// A bit for each slot of the block that `masks` choose.
    #[inline(always)]
    fn present_of(self, masks: [Mask<S>; VECTORS]) -> u32 {
        self.present & u32::from_le_bytes(each!(VECTORS, i => bits(masks[i])))
    }
}
