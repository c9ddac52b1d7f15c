//! The ball tree: each node is bounded by a centre and a radius.
//!
//! A region is the centre followed by the radius. By the triangle inequality, a point inside is
//! between `|q - c| - r` and `|q - c| + r` from a query `q`. Each of the three lengths is computed
//! with a relative error under `(d + 2) eps`, which [`slack`] more than covers.
//!
//! The classic tree (after Omohundro, 1989) splits the widest axis at the point nearest the mean,
//! which stays at the node as its centre.

use crate::base::points::Scalar;
use crate::base::simd::{
    F64s, LANES, Select, Simd, SimdBase, each, first_lanes, mask, sum_in_order,
};
use crate::bound::{Bound, Lengths, NodePoints, Parent};
use crate::metric::{Geometry, Norm, Space, UNDERFLOW, specialised};

/// The bound of a ball tree.
pub struct Balls;

impl Bound for Balls {
    const FITS_AROUND_CHILDREN: bool = false;
    const CLASSIC_LEAVES_HAVE_PIVOTS: bool = true;

    #[inline(always)]
    fn region_len(dim: usize) -> usize {
        dim + 1
    }

    #[inline(always)]
    fn fit<S: Simd, T: Scalar>(simd: S, space: Space, node: NodePoints<T>, region: &mut [f64]) {
        let (centre, radius) = region.split_at_mut(space.dim);
        for (centre, column) in centre.iter_mut().zip(node.columns) {
            *centre = match node.pivot {
                Some(pivot) => column[pivot].widened(),
                None => mean(simd, &column[node.slots.start..], node.slots.len()),
            };
        }
        radius[0] = specialised!(Some(&space), true, geometry => geometry.run(
            simd,
            #[inline(always)]
            |space| farthest(simd, space, &node, centre),
        ));
    }

    #[inline(always)]
    fn near_keys<S: Simd, const N: usize>(
        space: Space,
        queries: &[F64s<S>],
        regions: [&[f64]; N],
    ) -> [F64s<S>; N] {
        let to_centres = lengths_to_centres(space, queries, regions);
        each!(N, i => {
            let length = nearest_length(to_centres[i], regions[i][space.dim], slack(space.dim));
            space.norm.scale().key(length)
        })
    }

    #[inline(always)]
    fn far_keys<S: Simd>(space: Space, queries: &[F64s<S>], region: &[f64]) -> F64s<S> {
        let [to_centre] = lengths_to_centres(space, queries, [region]);
        let length = (to_centre + (region[space.dim] + UNDERFLOW)) * (1.0 + slack(space.dim));
        space.norm.scale().key(length)
    }

    #[inline(always)]
    fn lengths<S: Simd>(_: Space, _: &[F64s<S>], _: &[f64], _: f64) -> Option<Lengths<S>> {
        None
    }

    /// A ball reaches far beyond its points, which also lie in the parent's ball and on their own
    /// side of its plane.
    #[inline(always)]
    fn tighten<S: Simd>(norm: Norm, keys: [F64s<S>; 2], parent: Parent<S>) -> [F64s<S>; 2] {
        let gaps = [parent.past_plane.max(0.0), parent.past_plane.min(0.0)];
        each!(2, side => keys[side].max(parent.keys.max(norm.term(gaps[side]))))
    }

    fn classic_axis(_depth: usize, _dim: usize, widest: usize) -> usize {
        widest
    }

    /// The value nearest the mean, or the middle one of several.
    fn classic_rank(values: impl ExactSizeIterator<Item = f64> + Clone) -> usize {
        let mean = values.clone().sum::<f64>() / values.len() as f64;
        let gaps = || values.clone().map(|value| mean - value);
        let smallest_gap = gaps().map(f64::abs).fold(f64::INFINITY, f64::min);
        let below = gaps().filter(|&gap| gap > smallest_gap).count();
        let tied = gaps().filter(|gap| gap.abs() == smallest_gap).count();
        (below + tied / 2).min(values.len() - 1)
    }
}

/// A length that no point is under, if it is in a ball whose centre is this far away.
///
/// `slack` is the relative error of the two lengths.
#[inline(always)]
pub fn nearest_length<S: Simd>(to_centre: F64s<S>, radius: f64, slack: f64) -> F64s<S> {
    (to_centre * (1.0 - slack) - (radius * (1.0 + slack) + UNDERFLOW)).max_precise(0.0)
}

#[inline(always)]
fn slack(dim: usize) -> f64 {
    (4 * dim + 16) as f64 * f64::EPSILON
}

#[inline(always)]
fn lengths_to_centres<S: Simd, const N: usize>(
    space: Space,
    queries: &[F64s<S>],
    regions: [&[f64]; N],
) -> [F64s<S>; N] {
    let keys = space.keys(
        #[inline(always)]
        |axis| each!(N, i => queries[axis] - regions[i][axis]),
    );
    each!(N, i => space.norm.scale().distances(keys[i]))
}

/// The mean of the first `len` values of a padded column, or 0 of none.
#[inline(always)]
fn mean<S: Simd, T: Scalar>(simd: S, column: &[T], len: usize) -> f64 {
    let zero = F64s::splat(simd, 0.0);
    let mut sums = zero;
    for at in (0..len).step_by(LANES) {
        let present = mask(simd, first_lanes(len - at));
        sums += present.select(T::load(simd, &column[at..]), zero);
    }
    sum_in_order(sums) / len.max(1) as f64
}

/// The largest length from `centre` to one of a node's points.
#[inline(always)]
fn farthest<S: Simd, T: Scalar>(
    simd: S,
    space: Space,
    node: &NodePoints<T>,
    centre: &[f64],
) -> f64 {
    let columns = &node.columns[..space.dim];
    let zero = F64s::splat(simd, 0.0);
    let mut largest = zero;
    for at in node.slots.clone().step_by(LANES) {
        let [keys] = space.keys(
            #[inline(always)]
            |axis| [T::load(simd, &columns[axis][at..]) - centre[axis]],
        );
        let present = mask(simd, first_lanes(node.slots.end - at));
        largest = largest.max(present.select(keys, zero));
    }
    space.norm.scale().distance(largest.reduce_max())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Balls;
    use crate::bound::property::{assert_holds_its_points, cases};

    proptest! {
        #[test]
        fn a_ball_holds_its_points(case in prop_oneof![cases(1.0), cases(1e-160), cases(1e140)]) {
            assert_holds_its_points::<Balls>(&case, &[]);
        }
    }
}
