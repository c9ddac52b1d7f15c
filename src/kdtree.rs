//! What makes a kd-tree: each node is bounded by the smallest box that holds its points.
//!
//! A node's region is the lower corner followed by the upper corner. The keys of a box need no
//! slack, because [`Space::keys`] adds their gaps just as it adds those of a point.

use std::ops::Range;

use crate::base::points::Float;
use crate::base::simd::{F64s, Simd, SimdBase, each};
use crate::metric::Space;
use crate::tree::{Column, Extent};

/// The number of floats in a region.
pub(crate) fn region_len(dim: usize) -> usize {
    2 * dim
}

/// Bounds the points in `slots`, and the boxes of any `children`.
#[inline(always)]
pub(crate) fn fit<S: Simd, T: Float>(
    simd: S,
    columns: &[Column<T>],
    slots: Range<usize>,
    children: &[f64],
    region: &mut [f64],
) {
    let (lower, upper) = region.split_at_mut(columns.len());
    for (axis, column) in columns.iter().enumerate() {
        let Extent { mut low, mut high } = Extent::of(simd, column, slots.clone());
        for child in children.chunks_exact(2 * columns.len()) {
            (low, high) = (low.min(child[axis]), high.max(child[columns.len() + axis]));
        }
        // Adding zero turns -0 into 0, so that the bytes do not depend on the CPU.
        (lower[axis], upper[axis]) = (low + 0.0, high + 0.0);
    }
}

/// The smallest and largest gap on `axis`, up to sign, from each query to the points of a box.
#[inline(always)]
fn gaps<S: Simd>(
    space: Space,
    queries: &[F64s<S>],
    region: &[f64],
    axis: usize,
) -> (F64s<S>, F64s<S>) {
    let (query, low, high) = (queries[axis], region[axis], region[space.dim + axis]);
    let (near, far) = (query - query.min(high).max(low), (query - low).max(-query + high));
    match space.periods.get(axis) {
        None => (near, far),
        Some(&period) => (near.abs().min(-far + period), far.min(-near.abs() + period)),
    }
}

/// For `N` regions from `first` on, a key that no point inside is under.
#[inline(always)]
pub(crate) fn near_keys<S: Simd, const N: usize>(
    space: Space,
    queries: &[F64s<S>],
    regions: &[f64],
    first: usize,
) -> [F64s<S>; N] {
    let (len, queries) = (region_len(space.dim), &queries[..space.dim]);
    let regions = &regions[first * len..][..N * len];
    let regions = each!(N, i => &regions[i * len..][..len]);
    space.keys(
        #[inline(always)]
        |axis| each!(N, i => gaps(space, queries, regions[i], axis).0),
    )
}

/// A key that no point inside the region at `index` is over.
#[inline(always)]
pub(crate) fn far_keys<S: Simd>(
    space: Space,
    queries: &[F64s<S>],
    regions: &[f64],
    index: usize,
) -> F64s<S> {
    let (len, queries) = (region_len(space.dim), &queries[..space.dim]);
    let region = &regions[index * len..][..len];
    space.keys(
        #[inline(always)]
        |axis| [gaps(space, queries, region, axis).1],
    )[0]
}
