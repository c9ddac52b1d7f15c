//! Measuring candidates: the reference distances from one query to some stored rows.
//!
//! Any metric can prepare each row and then apply its formula. The commonest have a quicker way to
//! the same bits, which reads the rows where they lie, several at a time.

mod angles;
mod integers;
mod rows;

use angles::angles;
use integers::{INTEGERS, integer_keys};
use rows::{Rows, Term, keys, keys_of_some};

use super::reference::SMALLEST_SUM;
use super::{Metric, Norm, Padded, Scale, side_by_side};
use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, Scalars, any_type};
use crate::base::pool::Run;
use crate::base::simd::{
    F64s, LANES, Level, Select, Simd, SimdBase, SimdFloat, bits, dispatch, each, first_lanes,
    one_by_one, outlined,
};

/// A query, ready to be measured from.
pub struct PreparedQuery {
    pub point: Padded,
    /// The coordinates again if all are in the range of a byte and whole, or else nothing.
    integers: Vec<[i16; INTEGERS]>,
}

/// Points as they are stored, and what has been worked out for each.
#[derive(Clone, Copy)]
pub struct StoredRows<'a> {
    pub metric: &'a Metric,
    pub points: Points<'a>,
    /// Nothing, or under the cosine metric what each row is divided by. That is 0 for a row so
    /// small that it needs more care.
    pub lengths: &'a [f64],
}

impl Metric {
    /// The [`StoredRows::lengths`] of some points.
    pub(crate) fn lengths(&self, points: Points, run: &Run) -> Result<Vec<f64>> {
        let mut lengths = memory::zeroed(if self.is_cosine() { points.len() } else { 0 })?;
        let step = points.rows_per_task().next_multiple_of(LANES);
        run.for_each(lengths.chunks_mut(step).enumerate(), |(task, lengths)| {
            let origin = Padded::new(points.dim);
            dispatch!(run.level, simd => {
                for (part, lengths) in lengths.chunks_mut(LANES).enumerate() {
                    let first = task * step + part * LANES;
                    let rows = each!(LANES, lane => first + lane.min(lengths.len() - 1));
                    let squares = keys(simd, Norm::Euclidean, &origin, points, rows);
                    let is_ordinary = squares.simd_ge(SMALLEST_SUM);
                    let roots = is_ordinary.select(squares.sqrt(), F64s::splat(simd, 0.0));
                    lengths.copy_from_slice(&roots.to_array()[..lengths.len()]);
                }
            });
            Ok(())
        })?;
        Ok(lengths)
    }

    /// Makes `queries` these rows of `points`, in the memory that it has.
    pub(crate) fn prepare_queries(
        &self,
        points: Points,
        rows: &[u32],
        level: Level,
        queries: &mut Vec<PreparedQuery>,
    ) {
        /// With more columns, a sum of squared gaps between bytes could overflow a lane.
        const MOST_COLUMNS: usize = 1 << 15;
        let takes_integers = self.exact_scale(false).is_some() && self.dim <= MOST_COLUMNS;
        queries.resize_with(rows.len(), || PreparedQuery {
            point: Padded::new(self.dim),
            integers: Vec::new(),
        });
        dispatch!(level, simd => for (query, &row) in queries.iter_mut().zip(rows) {
            self.prepare(simd, points, row as usize, &mut query.point);
            query.integers.clear();
            if takes_integers {
                query.find_integers();
            }
        });
    }

    /// Whether a prepared point is a zero vector, under a metric to which that has no direction.
    pub(crate) fn is_equally_far_from_all(&self, point: &[f64]) -> bool {
        let is_angular = self.moves_points() && !self.embeds_prepared();
        (is_angular || self.is_inner_product()) && point.iter().all(|&value| value == 0.0)
    }

    /// Whether a smaller key in a screen means a smaller distance, but for rounding.
    pub(crate) fn keys_rank(&self) -> bool {
        self.exact_scale(false).or(self.ranking_scale()).is_some() || self.is_inner_product()
    }
}

/// Up to [`LANES`] rows that are measured together.
#[derive(Clone, Copy)]
struct Batch {
    rows: [usize; LANES],
    wanted: u8,
    /// A guess that most are within 60 degrees of the query, which is quicker if it is right.
    expects_near: bool,
}

impl Batch {
    #[inline(always)]
    fn of(rows: &[u32], wanted: u8, expects_near: bool) -> Self {
        Self {
            rows: each!(LANES, lane => rows[lane.min(rows.len() - 1)] as usize),
            wanted,
            expects_near,
        }
    }
}

impl StoredRows<'_> {
    /// Writes the distance to each of `rows`. `point` is working memory.
    pub(crate) fn measure(
        &self,
        query: &PreparedQuery,
        rows: &[u32],
        distances: &mut [[f64; LANES]],
        point: &mut Padded,
        run: &Run,
    ) {
        let mut ahead = rows.iter();
        let mut fetch_next = || {
            for &row in ahead.by_ref().take(LANES) {
                self.points.prefetch(row as usize);
            }
        };
        fetch_next();
        let mut expects_near = true;
        dispatch!(run.level, simd => for (rows, distances) in rows.chunks(LANES).zip(distances) {
            fetch_next();
            let measured = match self.between_integers(simd, &query.integers, rows) {
                Some(measured) => measured,
                None => {
                    let batch = Batch::of(rows, first_lanes(rows.len()), expects_near);
                    self.batch_distances(simd, &query.point, batch, point, run)
                }
            };
            // A cosine distance of 0.5 is an angle of 60 degrees.
            expects_near = 2 * bits(measured.simd_lt(0.5)).count_ones() as usize > LANES;
            *distances = measured.to_array();
        });
    }

    /// From a prepared query to the `wanted` of up to [`LANES`] rows. `point` is working memory.
    #[inline(always)]
    pub(crate) fn distances<S: Simd>(
        &self,
        simd: S,
        query: &Padded,
        rows: &[u32],
        wanted: u8,
        point: &mut Padded,
        run: &Run,
    ) -> F64s<S> {
        self.batch_distances(simd, query, Batch::of(rows, wanted, true), point, run)
    }

    #[inline(always)]
    fn batch_distances<S: Simd>(
        &self,
        simd: S,
        query: &Padded,
        batch: Batch,
        point: &mut Padded,
        run: &Run,
    ) -> F64s<S> {
        let Self { metric, points, .. } = *self;
        let Batch { rows, wanted, expects_near } = batch;
        outlined!(simd, {
            let (distances, done) = self.in_place(simd, query, rows, wanted, expects_near);
            one_by_one(
                distances,
                wanted & !done,
                #[inline(always)]
                |lane| {
                    points.prefetch_all(rows[(lane + 1).min(LANES - 1)]);
                    metric.prepare(simd, points, rows[lane], point);
                    metric.between(simd, query, point, run)
                },
            )
        })
    }

    /// The distances that have a quicker way, and a bit for each of them.
    #[inline(always)]
    fn in_place<S: Simd>(
        &self,
        simd: S,
        query: &Padded,
        rows: [usize; LANES],
        wanted: u8,
        expects_near: bool,
    ) -> (F64s<S>, u8) {
        let Self { metric, points, lengths } = *self;
        if let Some(sphere) = metric.sphere() {
            let places = side_by_side(simd, each!(LANES, lane => points.place(rows[lane])));
            let from = each!(2, axis => F64s::splat(simd, query[axis]));
            return (sphere.between(from, places), u8::MAX);
        }
        if !lengths.is_empty() {
            let lengths = F64s::load_array(simd, each!(LANES, lane => lengths[rows[lane]]));
            let done = wanted & bits(lengths.simd_gt(0.0));
            let distances = any_type!(points.values, values => {
                outlined!(simd, {
                    let rows = Rows::new(values, points.dim, rows);
                    angles(simd, query, rows, lengths, done, expects_near)
                })
            });
            return (distances, done);
        }
        if metric.is_inner_product() {
            let products = any_type!(points.values, values => {
                outlined!(simd, {
                    let rows = Rows::new(values, points.dim, rows);
                    rows.fold(simd, Term::Product, query, wanted)
                })
            });
            return (F64s::splat(simd, 0.0) - products, u8::MAX);
        }
        match (metric.exact_scale(false), metric.space()) {
            (Some(scale), Some(space)) if space.periods.is_empty() => {
                let keys = keys_of_some(simd, space.norm, query, points, rows, wanted);
                let underflow =
                    if scale == Scale::Squared { bits(keys.simd_lt(SMALLEST_SUM)) } else { 0 };
                (scale.distances(keys), !underflow)
            }
            _ => (F64s::splat(simd, 0.0), 0),
        }
    }

    /// Sums of small integers are exact in any order, so where the query and the points are bytes,
    /// integer arithmetic gives the reference's bits.
    #[inline(always)]
    fn between_integers<S: Simd>(
        &self,
        simd: S,
        query: &[[i16; INTEGERS]],
        rows: &[u32],
    ) -> Option<F64s<S>> {
        let space =
            self.metric.space().filter(|space| space.periods.is_empty() && !query.is_empty())?;
        let keys = match self.points.values {
            Scalars::U8(values) => {
                outlined!(simd, integer_keys(simd, space.norm, query, values, space.dim, rows))
            }
            Scalars::I8(values) => {
                outlined!(simd, integer_keys(simd, space.norm, query, values, space.dim, rows))
            }
            Scalars::F64(_) | Scalars::F32(_) | Scalars::F16(_) | Scalars::Bf16(_) => return None,
        };
        Some(self.metric.exact_scale(false)?.distances(keys))
    }
}
