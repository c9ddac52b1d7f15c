//! The reference distances from one query to a vector of stored rows.

use super::reference::SMALLEST_SUM;
use super::{Metric, Norm, Padded, Scale, side_by_side};
use crate::base::points::{Float, Points, typed};
use crate::base::pool::Run;
use crate::base::simd::{
    F64s, LANES, Select, Simd, SimdBase, bits, each, first_lanes, mask, one_by_one, outlined,
};

impl Metric {
    /// From a prepared query to the `wanted` of up to [`LANES`] rows. `point` is working memory.
    #[inline(always)]
    pub(crate) fn to_rows<S: Simd>(
        &self,
        simd: S,
        query: &Padded,
        (points, rows, mut wanted): (Points, &[u32], u8),
        point: &mut Padded,
        run: &Run,
    ) -> F64s<S> {
        outlined!(simd, {
            let row = |lane: usize| rows[lane.min(rows.len() - 1)] as usize;
            if let Some(sphere) = self.sphere() {
                let places = side_by_side(simd, each!(LANES, lane => points.place(row(lane))));
                return sphere.between(each!(2, axis => F64s::splat(simd, query[axis])), places);
            }
            let mut distances = F64s::splat(simd, 0.0);
            let fills_enough = 2 * wanted.count_ones() as usize >= LANES || self.dim <= 4 * LANES;
            if let (Some(scale), Some(space), true) =
                (self.exact_scale(false), self.space(), fills_enough)
            {
                let keys = typed!(points.values, values => {
                    let rows = each!(LANES, lane => &values[row(lane) * self.dim..]);
                    match space.norm {
                        Norm::Euclidean => keys(simd, Norm::Euclidean, (query, self.dim), rows),
                        other => keys(simd, other, (query, self.dim), rows),
                    }
                });
                distances = scale.distances(keys);
                let underflow =
                    if scale == Scale::Squared { bits(keys.simd_lt(SMALLEST_SUM)) } else { 0 };
                wanted &= if space.periods.is_empty() { underflow } else { u8::MAX };
            }
            one_by_one(
                distances,
                wanted,
                #[inline(always)]
                |lane| {
                    rows.get(lane + 1).inspect(|&&next| points.prefetch_all(next as usize));
                    self.prepare(simd, points, rows[lane] as usize, point);
                    self.between(simd, query, point, run)
                },
            )
        })
    }
}

/// The keys from a padded query to the point at the start of each of `rows`.
#[inline(always)]
fn keys<S: Simd, T: Float>(
    simd: S,
    norm: Norm,
    (query, dim): (&[f64], usize),
    rows: [&[T]; LANES],
) -> F64s<S> {
    let (zero, whole) = (F64s::splat(simd, 0.0), dim / LANES * LANES);
    let mut sums = [zero; LANES];
    for at in (0..whole).step_by(LANES) {
        let query = F64s::from_slice(simd, &query[at..][..LANES]);
        sums = each!(LANES, lane => norm.join(sums[lane], norm.term(query - T::load(simd, &rows[lane][at..]))));
    }
    if whole < dim {
        let (query, present) =
            (F64s::from_slice(simd, &query[whole..]), mask(simd, first_lanes(dim - whole)));
        sums = each!(LANES, lane => {
            let gaps = present.select(query - T::load_padded(simd, &rows[lane][whole..]), zero);
            norm.join(sums[lane], norm.term(gaps))
        });
    }
    norm.join_lanes_of_each(sums)
}
