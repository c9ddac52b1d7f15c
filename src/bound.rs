//! What tells one kind of tree from another: how a node bounds its points.
//!
//! A search may skip a node only if it can prove that every point in it is too far away. A
//! [`Bound`] supplies that proof. It stores a *region* for each node, as a few floats, and gives
//! the range of the keys from a query to anything in the region. The build and the walk in
//! [`crate::tree`] are written once, over this trait.

use std::ops::Range;

use crate::base::points::Scalar;
use crate::base::simd::{F64s, LANES, Select, Simd, SimdBase, first_lanes, mask};
use crate::metric::{Norm, Space};

/// A kind of region, and the classic tree that is built with it.
///
/// `queries` always holds one vector for each axis, with a query in each lane.
pub trait Bound {
    /// Whether [`Bound::fit`] works from the regions of a node's children, and so must come after
    /// theirs.
    const FITS_AROUND_CHILDREN: bool;

    /// Whether the classic tree picks a pivot in its leaves too.
    const CLASSIC_LEAVES_HAVE_PIVOTS: bool;

    /// The number of floats in a region.
    fn region_len(dim: usize) -> usize;

    /// Writes a `region` that holds all of a node's points.
    fn fit<S: Simd, T: Scalar>(simd: S, space: Space, node: NodePoints<T>, region: &mut [f64]);

    /// For each of `N` regions, a key that no point inside is under.
    fn near_keys<S: Simd, const N: usize>(
        space: Space,
        queries: &[F64s<S>],
        regions: [&[f64]; N],
    ) -> [F64s<S>; N];

    /// A key that no point inside the region is over.
    fn far_keys<S: Simd>(space: Space, queries: &[F64s<S>], region: &[f64]) -> F64s<S>;

    /// The range of the lengths to the points inside the region in the `p`-norm, which is not that
    /// of `space`. `None` if the region tells no more of them than its keys do.
    fn lengths<S: Simd>(
        space: Space,
        queries: &[F64s<S>],
        region: &[f64],
        p: f64,
    ) -> Option<Lengths<S>>;

    /// Raises the near keys of two children by what is known of their parent, if that can help.
    fn tighten<S: Simd>(norm: Norm, keys: [F64s<S>; 2], parent: Parent<S>) -> [F64s<S>; 2];

    /// The axis on which the classic tree splits a node whose points spread most on `widest`.
    fn classic_axis(depth: usize, dim: usize, widest: usize) -> usize;

    /// The rank of the classic tree's pivot among a node's `values` on that axis.
    fn classic_rank(values: impl ExactSizeIterator<Item = f64> + Clone) -> usize;
}

/// The points of one node.
pub struct NodePoints<'a, T> {
    /// For each axis, the coordinate of every slot of the tree, and padding.
    pub columns: &'a [&'a [T]],
    /// The slots beneath the node.
    pub slots: Range<usize>,
    /// The slot that stays at the node, in a classic tree.
    pub pivot: Option<usize>,
    /// The regions of the two children, if [`Bound::FITS_AROUND_CHILDREN`]. Empty for a leaf.
    pub children: &'a [f64],
}

/// What a walk knows of a node when it comes to the children.
#[derive(Clone, Copy)]
pub struct Parent<S: Simd> {
    /// Its own near keys.
    pub keys: F64s<S>,
    /// How far each query is past the plane that divides the children, towards the second.
    pub past_plane: F64s<S>,
}

/// For each query, the range of its lengths to some points.
#[derive(Clone, Copy)]
pub struct Lengths<S: Simd> {
    pub near: F64s<S>,
    pub far: F64s<S>,
}

/// The range of some coordinates.
#[derive(Clone, Copy)]
pub struct Extent {
    pub low: f64,
    pub high: f64,
}

impl Extent {
    /// The range of `column[slots]`. Of no slots, it runs from infinity to minus infinity.
    #[inline(always)]
    pub fn of<S: Simd, T: Scalar>(simd: S, column: &[T], slots: Range<usize>) -> Self {
        if slots.is_empty() {
            return Self { low: f64::INFINITY, high: f64::NEG_INFINITY };
        }
        let mut low = F64s::splat(simd, f64::INFINITY);
        let mut high = F64s::splat(simd, f64::NEG_INFINITY);
        let mut at = slots.start;
        while at + LANES < slots.end {
            let values = T::load(simd, &column[at..]);
            low = low.min(values);
            high = high.max(values);
            at += LANES;
        }
        // The last vector overlaps the one before it, or is masked if it is the only one.
        let at = slots.end.saturating_sub(LANES).max(slots.start);
        let values = T::load_padded(simd, &column[at..]);
        let present = mask(simd, first_lanes(slots.end - at));
        Self {
            low: present.select(low.min(values), low).reduce_min(),
            high: present.select(high.max(values), high).reduce_max(),
        }
    }

    #[inline(always)]
    pub fn width(self) -> f64 {
        self.high - self.low
    }
}

/// The property that every bound must have, for the tests beside each.
#[cfg(test)]
pub mod property {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::{Bound, NodePoints};
    use crate::base::simd::{F64s, LANES, Level, Simd, SimdBase, dispatch};
    use crate::metric::{Norm, Space};

    /// Some points and a packet of queries, both by axis.
    #[derive(Clone, Debug)]
    pub struct Case {
        pub norm: Norm,
        pub scale: f64,
        pub points: Vec<Vec<f64>>,
        pub queries: Vec<Vec<f64>>,
    }

    /// Coordinates from 0 to `scale`: many tie, and some are close enough for rounding to matter.
    pub fn cases(scale: f64) -> impl Strategy<Value = Case> {
        let coordinate = prop_oneof![
            0.0..1.0,
            (0..4).prop_map(|step| f64::from(step) / 4.0),
            (0..8).prop_map(|ulps| 0.7 + f64::from(ulps) * f64::EPSILON),
        ]
        .prop_map(move |unit| unit * scale);
        let norm = prop::sample::select(vec![Norm::Euclidean, Norm::Manhattan, Norm::Chebyshev]);
        (norm, 1..20_usize, 1..20_usize).prop_flat_map(move |(norm, dim, len)| {
            let points = vec(vec(coordinate.clone(), len), dim);
            let queries = vec(vec(coordinate.clone(), LANES), dim);
            (points, queries).prop_map(move |(points, queries)| Case {
                norm,
                scale,
                points,
                queries,
            })
        })
    }

    /// Panics unless the key of every point lies between the near and far keys of their region.
    pub fn assert_holds_its_points<B: Bound>(case: &Case, periods: &[f64]) {
        let space = Space { norm: case.norm, dim: case.points.len(), periods };
        for level in Level::available() {
            dispatch!(level, simd => assert_at_level::<_, B>(simd, space, case));
        }
    }

    #[inline(always)]
    fn assert_at_level<S: Simd, B: Bound>(simd: S, space: Space, case: &Case) {
        let len = case.points[0].len();
        let padded: Vec<_> =
            case.points.iter().map(|column| [column, &[0.0; LANES][..]].concat()).collect();
        let columns: Vec<_> = padded.iter().map(Vec::as_slice).collect();
        let mut region = vec![0.0; B::region_len(space.dim)];
        let node = NodePoints { columns: &columns, slots: 0..len, pivot: None, children: &[] };
        B::fit(simd, space, node, &mut region);

        let queries: Vec<_> = case.queries.iter().map(|row| F64s::from_slice(simd, row)).collect();
        let [near] = B::near_keys(space, &queries, [&region]);
        let far = B::far_keys(space, &queries, &region);
        for slot in 0..len {
            let point = |axis: usize| F64s::splat(simd, case.points[axis][slot]);
            let [keys] = space.keys(|axis| [space.gap(axis, queries[axis], point(axis))]);
            for lane in 0..LANES {
                assert!(near[lane] <= keys[lane], "{} is under {}", keys[lane], near[lane]);
                assert!(keys[lane] <= far[lane], "{} is over {}", keys[lane], far[lane]);
            }
            let Some(lengths) = B::lengths(space, &queries, &region, 2.5) else { continue };
            for lane in 0..LANES {
                let gap =
                    |axis| space.gap(axis, queries[axis], point(axis))[lane].abs() / case.scale;
                let sum: f64 = (0..space.dim).map(|axis| gap(axis).powf(2.5)).sum();
                assert!(
                    (lengths.near[lane]..=lengths.far[lane])
                        .contains(&(sum.powf(0.4) * case.scale))
                );
            }
        }
    }
}
