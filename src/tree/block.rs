//! The leaf kernels: keys between the queries of a packet and a [`BLOCK`] of slots.

use std::ops::Range;

use super::{BLOCK, Member};
use crate::base::points::Float;
use crate::base::simd::{F64s, LANES, Mask, Simd, SimdBase, bits, each, mask, ones};
use crate::metric::Space;

/// The vectors in a [`BLOCK`].
pub const VECTORS: usize = BLOCK / LANES;

/// With up to this many axes, a block fits in registers.
pub const FEW_AXES: usize = 3;

/// A bit for each of `slots` in the block that starts with the first.
#[inline(always)]
pub fn present(slots: Range<usize>) -> u32 {
    u32::MAX >> BLOCK.saturating_sub(slots.len())
}

#[derive(Clone, Copy)]
pub struct Block<'a, T> {
    /// The columns, from the block's first slot on.
    values: &'a [T],
    stride: usize,
}

impl<'a, T: Float> Block<'a, T> {
    #[inline(always)]
    pub fn new(columns: &'a [T], tree: &Member, start: usize) -> Self {
        Self { values: &columns[start..], stride: tree.rows.len() }
    }

    #[inline(always)]
    fn column(self, axis: usize) -> &'a [T] {
        &self.values[axis * self.stride..][..BLOCK]
    }

    #[inline(always)]
    fn load<S: Simd>(self, simd: S, axis: usize) -> [F64s<S>; VECTORS] {
        let column = self.column(axis);
        each!(VECTORS, i => T::load(simd, &column[i * LANES..]))
    }

    /// The keys from every lane to the slot at this place.
    #[inline(always)]
    pub fn keys<S: Simd>(self, space: Space, queries: &[F64s<S>], at: usize) -> F64s<S> {
        space.keys(
            #[inline(always)]
            |axis| {
                let point = F64s::splat(queries[axis].simd, self.column(axis)[at].widened());
                [space.gap(axis, queries[axis], point)]
            },
        )[0]
    }

    /// The keys from one lane to every slot.
    #[inline(always)]
    pub fn keys_from<S: Simd>(
        self,
        space: Space,
        queries: &[F64s<S>],
        lane: usize,
    ) -> [F64s<S>; VECTORS] {
        space.keys(
            #[inline(always)]
            |axis| {
                let query = F64s::splat(queries[axis].simd, queries[axis][lane]);
                let points = self.load(query.simd, axis);
                each!(VECTORS, i => space.gap(axis, query, points[i]))
            },
        )
    }

    /// A bit for each slot whose key is within the limit of one of `lanes`, and perhaps for a few
    /// that rounding leaves in doubt.
    #[inline(always)]
    pub fn near<S: Simd>(
        self,
        space: Space,
        queries: &[F64s<S>],
        limits: F64s<S>,
        mut lanes: u8,
    ) -> u32 {
        // A rough key and an exact one each round at most once for an axis and once for a square.
        let slack = 1.0 + (2 * space.dim + 4) as f64 * f64::EPSILON;
        let limits = (limits * slack + f64::MIN_POSITIVE).to_array();
        let mut near = [mask(queries[0].simd, 0); VECTORS];
        if space.dim <= FEW_AXES {
            let points =
                each!(FEW_AXES, axis => self.load(queries[0].simd, axis.min(space.dim - 1)));
            for lane in ones(lanes) {
                add_near(
                    space,
                    (queries, &limits, [lane]),
                    #[inline(always)]
                    |axis| points[axis],
                    &mut near,
                );
            }
        } else {
            // Two lanes share each load, if there are registers enough.
            while S::f64s::LEN == LANES && lanes.count_ones() >= 2 {
                let pair = [lanes.trailing_zeros() as usize, lanes.ilog2() as usize];
                lanes ^= 1 << pair[0] | 1 << pair[1];
                add_near(
                    space,
                    (queries, &limits, pair),
                    #[inline(always)]
                    |axis| self.load(queries[0].simd, axis),
                    &mut near,
                );
            }
            for lane in ones(lanes) {
                add_near(
                    space,
                    (queries, &limits, [lane]),
                    #[inline(always)]
                    |axis| self.load(queries[0].simd, axis),
                    &mut near,
                );
            }
        }
        u32::from_le_bytes(each!(VECTORS, i => bits(near[i])))
    }
}

/// Marks the `points` whose rough keys are within the limit of one of `N` lanes.
#[inline(always)]
fn add_near<S: Simd, const N: usize>(
    space: Space,
    (queries, limits, lanes): (&[F64s<S>], &[f64; LANES], [usize; N]),
    points: impl Fn(usize) -> [F64s<S>; VECTORS],
    near: &mut [Mask<S>; VECTORS],
) {
    let (simd, lanes) = (queries[0].simd, each!(N, n => lanes[n] % LANES));
    let mut keys = [[F64s::splat(simd, 0.0); VECTORS]; N];
    for (axis, queries) in queries.iter().enumerate() {
        let points = points(axis);
        keys = each!(N, n => each!(VECTORS, i => {
            let gap = space.gap(axis, F64s::splat(simd, queries[lanes[n]]), points[i]);
            space.norm.add_roughly(keys[n][i], gap)
        }));
    }
    for n in 0..N {
        *near = each!(VECTORS, i => near[i] | keys[n][i].simd_le(limits[lanes[n]]));
    }
}
