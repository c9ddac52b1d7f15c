//! The kd-tree: each node is bounded by the smallest box that holds its points.
//!
//! A region is the lower corner followed by the upper corner. The keys of a box need no slack,
//! because [`Space::keys`] adds their gaps just as it adds those of a point, and rounding is
//! monotonic.
//!
//! The classic tree (Bentley, 1975) takes the axes in turn, and keeps the median at the node.

use crate::base::points::Scalar;
use crate::base::simd::{F64s, Simd, SimdBase, each, math};
use crate::bound::{Bound, Extent, Lengths, NodePoints, Parent};
use crate::metric::{Norm, Space};

/// The bound of a kd-tree.
pub struct Boxes;

impl Bound for Boxes {
    const FITS_AROUND_CHILDREN: bool = true;
    const CLASSIC_LEAVES_HAVE_PIVOTS: bool = false;

    #[inline(always)]
    fn region_len(dim: usize) -> usize {
        2 * dim
    }

    #[inline(always)]
    fn fit<S: Simd, T: Scalar>(simd: S, space: Space, node: NodePoints<T>, region: &mut [f64]) {
        // Of an inner node's points, only the pivot is in neither child's box.
        let own_slots = match (node.children, node.pivot) {
            ([], _) => node.slots,
            (_, Some(pivot)) => pivot..pivot + 1,
            (_, None) => 0..0,
        };
        let (lower, upper) = region.split_at_mut(space.dim);
        for (axis, column) in node.columns.iter().enumerate() {
            let Extent { mut low, mut high } = Extent::of(simd, column, own_slots.clone());
            for child in node.children.chunks_exact(2 * space.dim) {
                low = low.min(child[axis]);
                high = high.max(child[space.dim + axis]);
            }
            // Adding zero turns -0 into 0, so that the bytes do not depend on the CPU.
            lower[axis] = low + 0.0;
            upper[axis] = high + 0.0;
        }
    }

    #[inline(always)]
    fn near_keys<S: Simd, const N: usize>(
        space: Space,
        queries: &[F64s<S>],
        regions: [&[f64]; N],
    ) -> [F64s<S>; N] {
        space.keys(
            #[inline(always)]
            |axis| each!(N, i => gaps(space, queries, regions[i], axis).smallest),
        )
    }

    #[inline(always)]
    fn far_keys<S: Simd>(space: Space, queries: &[F64s<S>], region: &[f64]) -> F64s<S> {
        let [keys] = space.keys(
            #[inline(always)]
            |axis| [gaps(space, queries, region, axis).largest],
        );
        keys
    }

    /// A box's nearest and farthest points are the same in every norm.
    #[inline(always)]
    fn lengths<S: Simd>(
        space: Space,
        queries: &[F64s<S>],
        region: &[f64],
        p: f64,
    ) -> Option<Lengths<S>> {
        /// More than the relative error of a length, whether it is computed here or by the metric.
        const ROUNDING: f64 = 1e-9;
        let near = p_norm(
            space.dim,
            p,
            #[inline(always)]
            |axis| gaps(space, queries, region, axis).smallest.abs(),
        );
        let far = p_norm(
            space.dim,
            p,
            #[inline(always)]
            |axis| gaps(space, queries, region, axis).largest,
        );
        Some(Lengths { near: near * (1.0 - ROUNDING), far: far * (1.0 + ROUNDING) })
    }

    /// A child's box lies within its parent's and on its own side of the plane already.
    #[inline(always)]
    fn tighten<S: Simd>(_: Norm, keys: [F64s<S>; 2], _: Parent<S>) -> [F64s<S>; 2] {
        keys
    }

    fn classic_axis(depth: usize, dim: usize, _widest: usize) -> usize {
        depth % dim
    }

    fn classic_rank(values: impl ExactSizeIterator<Item = f64> + Clone) -> usize {
        values.len() / 2
    }
}

/// The gaps on one axis from each query to the points of a box, up to sign.
struct Gaps<S: Simd> {
    smallest: F64s<S>,
    largest: F64s<S>,
}

/// The gaps on `axis` from each query to the box `region`.
#[inline(always)]
fn gaps<S: Simd>(space: Space, queries: &[F64s<S>], region: &[f64], axis: usize) -> Gaps<S> {
    let query = queries[axis];
    let low = region[axis];
    let high = region[space.dim + axis];
    let smallest = query - query.min(high).max(low);
    let largest = (query - low).max(-query + high);
    match space.periods.get(axis) {
        None => Gaps { smallest, largest },
        // The other way round the axis, the farthest point is the nearest.
        Some(&period) => Gaps {
            smallest: smallest.abs().min(-largest + period),
            largest: largest.min(-smallest.abs() + period),
        },
    }
}

/// The `p`-norm of some gaps of at least 0. They are scaled by the largest, so no power overflows.
#[inline(always)]
fn p_norm<S: Simd>(dim: usize, p: f64, gap: impl Fn(usize) -> F64s<S>) -> F64s<S> {
    let mut largest = gap(0).max(f64::MIN_POSITIVE);
    for axis in 1..dim {
        largest = largest.max(gap(axis));
    }
    let mut sum = F64s::splat(largest.simd, 0.0);
    for axis in 0..dim {
        sum += math::pow(gap(axis) / largest, p);
    }
    largest * math::pow(sum, 1.0 / p)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Boxes;
    use crate::bound::property::{assert_holds_its_points, cases};

    proptest! {
        #[test]
        fn a_box_holds_its_points(case in prop_oneof![cases(1.0), cases(1e-160), cases(1e140)]) {
            assert_holds_its_points::<Boxes>(&case, &[]);
        }

        #[test]
        fn a_box_holds_its_points_where_axes_wrap(case in cases(3.0)) {
            assert_holds_its_points::<Boxes>(&case, &[3.0, f64::INFINITY, 3.0]);
        }
    }
}
