//! What makes a ball tree: each node is bounded by a centre and a radius.
//!
//! A node's region is the centre followed by the radius. By the triangle inequality, a point
//! inside is between `|q - c| - r` and `|q - c| + r` from a query `q`. Each of the three lengths
//! is computed with a relative error under `(d + 2) eps`, which [`slack`] more than covers.

use std::ops::Range;

use crate::base::points::Float;
use crate::base::simd::{
    F64s, LANES, Select, Simd, SimdBase, each, first_lanes, mask, sum_in_order,
};
use crate::metric::{Norm, Space, UNDERFLOW};
use crate::tree::Column;

/// The number of floats in a region.
pub(crate) fn region_len(dim: usize) -> usize {
    dim + 1
}

#[inline(always)]
fn slack(dim: usize) -> f64 {
    (4 * dim + 16) as f64 * f64::EPSILON
}

/// Bounds the points in `slots` by a ball around their mean, or around the one at `pivot`.
#[inline(always)]
pub(crate) fn fit<S: Simd, T: Float>(
    simd: S,
    space: Space,
    columns: &[Column<T>],
    (slots, pivot): (Range<usize>, Option<usize>),
    region: &mut [f64],
) {
    let zero = F64s::splat(simd, 0.0);
    let (centre, radius) = region.split_at_mut(columns.len());
    for (centre, column) in centre.iter_mut().zip(columns) {
        let mut sums = zero;
        for at in slots.clone().step_by(LANES) {
            sums +=
                mask(simd, first_lanes(slots.end - at)).select(T::load(simd, &column[at..]), zero);
        }
        *centre = pivot
            .map_or(sum_in_order(sums) / slots.len().max(1) as f64, |pivot| column[pivot].into());
    }
    let mut farthest = zero;
    for at in slots.clone().step_by(LANES) {
        let [keys] = space.keys(
            #[inline(always)]
            |axis| [T::load(simd, &columns[axis][at..]) - centre[axis]],
        );
        farthest = farthest.max(mask(simd, first_lanes(slots.end - at)).select(keys, zero));
    }
    radius[0] = space.norm.scale().distance(farthest.reduce_max());
}

/// The distance from each query to the centres of `N` regions from `first` on, and their radii.
#[inline(always)]
fn measure<S: Simd, const N: usize>(
    space: Space,
    queries: &[F64s<S>],
    regions: &[f64],
    first: usize,
) -> [(F64s<S>, f64); N] {
    let (len, queries) = (region_len(space.dim), &queries[..space.dim]);
    let regions = &regions[first * len..][..N * len];
    let regions = each!(N, i => &regions[i * len..][..len]);
    let keys = space.keys(
        #[inline(always)]
        |axis| each!(N, i => queries[axis] - regions[i][axis]),
    );
    each!(N, i => (space.norm.scale().distances(keys[i]), regions[i][space.dim]))
}

/// A length that no point is under, if it is in a ball whose centre is this far away.
#[inline(always)]
pub(crate) fn nearest_length<S: Simd>(to_centre: F64s<S>, radius: f64, slack: f64) -> F64s<S> {
    (to_centre * (1.0 - slack) - (radius * (1.0 + slack) + UNDERFLOW)).max_precise(0.0)
}

/// For `N` regions from `first` on, a key that no point inside is under.
#[inline(always)]
pub(crate) fn near_keys<S: Simd, const N: usize>(
    space: Space,
    queries: &[F64s<S>],
    regions: &[f64],
    first: usize,
) -> [F64s<S>; N] {
    let balls = measure::<S, N>(space, queries, regions, first);
    each!(N, i => space.norm.scale().key(nearest_length(balls[i].0, balls[i].1, slack(space.dim))))
}

/// Raises the `keys` of two children, since balls reach far beyond their points. Those lie in the
/// `parent` too, and on their own side of its plane, which the queries are `past` by so much.
#[inline(always)]
pub(crate) fn tightened<S: Simd>(
    norm: Norm,
    keys: [F64s<S>; 2],
    parent: F64s<S>,
    past: F64s<S>,
) -> [F64s<S>; 2] {
    let gaps = [past.max(0.0), past.min(0.0)];
    each!(2, side => keys[side].max(parent.max(norm.term(gaps[side]))))
}

/// A key that no point inside the region at `index` is over.
#[inline(always)]
pub(crate) fn far_keys<S: Simd>(
    space: Space,
    queries: &[F64s<S>],
    regions: &[f64],
    index: usize,
) -> F64s<S> {
    let [(to_centre, radius)] = measure(space, queries, regions, index);
    space.norm.scale().key((to_centre + (radius + UNDERFLOW)) * (1.0 + slack(space.dim)))
}
