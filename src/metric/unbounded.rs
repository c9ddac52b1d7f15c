//! The reference distances of the metrics that no norm bounds.
//!
//! A scan must compute every one, so they go from a query to `P` points at a time.

use super::{Metric, MetricKind, Norm};
use crate::Error;
use crate::base::pool::Run;
use crate::base::simd::{
    F64s, LANES, Mask, Select, Simd, SimdBase, SimdFloat, each, outlined, sum_in_order,
};

impl Metric {
    /// From a prepared query to each prepared point. A callback sees only the `wanted` ones.
    #[inline(always)]
    pub(crate) fn to_each<S: Simd, const P: usize>(
        &self,
        simd: S,
        query: &[f64],
        (points, wanted): ([&[f64]; P], u8),
        run: &Run,
    ) -> [f64; P] {
        let (dim, one) = (self.dim as f64, F64s::splat(simd, 1.0));
        macro_rules! sums {
            ($x:ident, $y:ident => $($term:expr),+) => {
                sums(simd, query, points, #[inline(always)] |$x, $y| [$($term),+])
            };
        }
        outlined!(
            simd,
            match &self.kind {
                MetricKind::Hamming => {
                    let [unequal] = sums!(x, y => only(x.simd_ne(y), one));
                    each!(P, i => unequal[i] / dim)
                }
                MetricKind::Canberra => {
                    sums!(x, y => only(x.simd_ne(y), (x - y).abs() / (x.abs() + y.abs())))[0]
                }
                MetricKind::Braycurtis => {
                    let [gaps, sizes] = sums!(x, y => (x - y).abs(), x.abs() + y.abs());
                    each!(P, i => ratio(gaps[i], sizes[i]))
                }
                MetricKind::NanEuclidean => {
                    let [squares, missing] = sums!(x, y =>
                    only(!(x - y).is_nan(), (x - y) * (x - y)), only((x - y).is_nan(), one));
                    let scaled = each!(P, i => (squares[i] * (dim / (dim - missing[i]))).sqrt());
                    each!(P, i => if missing[i] == dim { f64::INFINITY } else { scaled[i] })
                }
                MetricKind::Callable(_) => {
                    each!(P, i => if wanted >> i & 1 == 1 { self.call(query, points[i], run) } else { 0.0 })
                }
                _ => {
                    let [both, unequal, in_query] = sums!(x, y => x * y, (x - y).abs(), x);
                    each!(P, i => self.of_counts(both[i], unequal[i], in_query[i] - both[i]))
                }
            }
        )
    }

    /// A boolean metric, from the numbers of axes that are true in both points, in just one, and
    /// in the query alone.
    #[inline(always)]
    fn of_counts(&self, both: f64, unequal: f64, only_x: f64) -> f64 {
        let (dim, crossed) = (self.dim as f64, only_x * (unequal - only_x));
        match self.kind {
            MetricKind::Jaccard => ratio(unequal, both + unequal),
            MetricKind::Dice => ratio(unequal, 2.0 * both + unequal),
            MetricKind::Sokalsneath => ratio(unequal, both / 2.0 + unequal),
            MetricKind::Russellrao => (dim - both) / dim,
            MetricKind::Yule => ratio(2.0 * crossed, both * (dim - both - unequal) + crossed),
            _ => 2.0 * unequal / (dim + unequal),
        }
    }

    /// If the callback fails, so does `run`, and the result is NaN, which nothing collects.
    fn call(&self, x: &[f64], y: &[f64], run: &Run) -> f64 {
        // A callback can be so slow that no search would ask often enough.
        let (MetricKind::Callable(Some(callback)), false) = (&self.kind, run.should_stop()) else {
            return f64::NAN;
        };
        run.fail(match callback.distance(&x[..self.dim], &y[..self.dim]) {
            // Adding zero turns -0 into 0.
            Ok(distance) if distance >= 0.0 => return distance + 0.0,
            Ok(other) => Error::Invalid(format!(
                "metric must return a distance of at least 0, not {other:?}"
            )),
            Err(error) => error,
        });
        f64::NAN
    }
}

/// Each of `N` terms, summed over the axes in the reference's order, for each of the `points`.
#[inline(always)]
fn sums<S: Simd, const N: usize, const P: usize>(
    simd: S,
    query: &[f64],
    points: [&[f64]; P],
    terms: impl Fn(F64s<S>, F64s<S>) -> [F64s<S>; N],
) -> [[f64; P]; N] {
    let query = query.as_chunks::<LANES>().0;
    let points = each!(P, i => &points[i].as_chunks::<LANES>().0[..query.len()]);
    let mut sums = [[F64s::splat(simd, 0.0); N]; P];
    for (part, &x) in query.iter().enumerate() {
        for (sums, point) in sums.iter_mut().zip(points) {
            let terms = terms(F64s::load_array(simd, x), F64s::load_array(simd, point[part]));
            *sums = each!(N, n => sums[n] + terms[n]);
        }
    }
    if P != LANES {
        return each!(N, n => each!(P, i => sum_in_order(sums[i][n])));
    }
    let totals =
        each!(N, n => Norm::Manhattan.join_lanes_of_each(each!(LANES, i => sums[i % P][n])));
    each!(N, n => each!(P, i => totals[n][i]))
}

#[inline(always)]
fn only<S: Simd>(condition: Mask<S>, value: F64s<S>) -> F64s<S> {
    condition.select(value, F64s::splat(value.simd, 0.0))
}

/// A quotient that is 0 when the numerator is.
#[inline(always)]
fn ratio(numerator: f64, denominator: f64) -> f64 {
    if numerator == 0.0 { 0.0 } else { numerator / denominator }
}
