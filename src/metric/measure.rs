//! Measuring candidates: the reference distances from one query to some stored rows.
//!
//! Any metric can prepare each row and then apply its formula. The commonest have a quicker way to
//! the same bits, which reads the rows where they lie, several at a time.

use super::families::angular::angular_distance;
use super::reference::SMALLEST_SUM;
use super::{Metric, Norm, Padded, Scale, side_by_side};
use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, Scalar, ScalarType, Scalars, any_type};
use crate::base::pool::Run;
use crate::base::simd::math::low_bits_of;
use crate::base::simd::{
    F64s, LANES, Level, Select, Simd, SimdBase, SimdFloat, SimdIntWiden, SimdWiden, bits, dispatch,
    each, first_lanes, i16x16, i32x8, mask, one_by_one, ones, outlined, prefetch_all,
};

/// The number of integers that are compared at once.
const INTEGERS: usize = 16;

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
            dispatch!(run.level, simd => for (part, lengths) in lengths.chunks_mut(LANES).enumerate() {
                let first = task * step + part * LANES;
                let rows = each!(LANES, lane => first + lane.min(lengths.len() - 1));
                let squares = keys(simd, Norm::Euclidean, &origin, points, rows);
                let roots = squares.simd_ge(SMALLEST_SUM).select(squares.sqrt(), F64s::splat(simd, 0.0));
                lengths.copy_from_slice(&roots.to_array()[..lengths.len()]);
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

impl PreparedQuery {
    #[inline(always)]
    fn find_integers(&mut self) {
        let is_small = |value: f64| value.clamp(-128.0, 255.0).round_ties_even() == value;
        let are_small =
            |values: &[f64]| values.iter().fold(true, |all, &value| all & is_small(value));
        if !self.point.chunks(4 * LANES).all(are_small) {
            return;
        }
        self.integers.resize(self.point.len().div_ceil(INTEGERS), [0; INTEGERS]);
        for (integer, &value) in self.integers.as_flattened_mut().iter_mut().zip(&*self.point) {
            *integer = low_bits_of(value) as i16;
        }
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
                    self.to_batch(simd, &query.point, batch, point, run)
                }
            };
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
        self.to_batch(simd, query, Batch::of(rows, wanted, true), point, run)
    }

    #[inline(always)]
    fn to_batch<S: Simd>(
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
                outlined!(simd, angles(simd, query, Rows::new(values, points.dim, rows), lengths, done, expects_near))
            });
            return (distances, done);
        }
        if metric.is_inner_product() {
            let products = any_type!(points.values, values => {
                outlined!(simd, Rows::new(values, points.dim, rows).fold(simd, Term::Product, query, wanted))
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

#[inline(always)]
fn keys<S: Simd>(
    simd: S,
    norm: Norm,
    query: &[f64],
    points: Points,
    rows: [usize; LANES],
) -> F64s<S> {
    keys_of_some(simd, norm, query, points, rows, u8::MAX)
}

/// The keys from a padded query to the `wanted` rows.
#[inline(always)]
fn keys_of_some<S: Simd>(
    simd: S,
    norm: Norm,
    query: &[f64],
    points: Points,
    rows: [usize; LANES],
    wanted: u8,
) -> F64s<S> {
    any_type!(points.values, values => {
        let rows = Rows::new(values, points.dim, rows);
        match norm {
            Norm::Euclidean => outlined!(simd, rows.fold(simd, Term::Gap(Norm::Euclidean), query, wanted)),
            Norm::Manhattan => outlined!(simd, rows.fold(simd, Term::Gap(Norm::Manhattan), query, wanted)),
            Norm::Chebyshev => outlined!(simd, rows.fold(simd, Term::Gap(Norm::Chebyshev), query, wanted)),
        }
    })
}

/// What one coordinate adds to a sum.
#[derive(Clone, Copy)]
enum Term {
    Gap(Norm),
    Product,
}

impl Term {
    #[inline(always)]
    fn norm(self) -> Norm {
        if let Self::Gap(norm) = self { norm } else { Norm::Manhattan }
    }

    #[inline(always)]
    fn add<S: Simd>(self, sums: F64s<S>, query: F64s<S>, point: F64s<S>) -> F64s<S> {
        match self {
            Self::Gap(norm) => norm.join(sums, norm.term(query - point)),
            Self::Product => sums + query * point,
        }
    }
}

/// A row for each lane.
#[derive(Clone, Copy)]
struct Rows<'a, T> {
    /// The stored values from the start of each row on.
    starts: [&'a [T]; LANES],
    dim: usize,
}

impl<'a, T: Scalar> Rows<'a, T> {
    #[inline(always)]
    fn new(values: &'a [T], dim: usize, rows: [usize; LANES]) -> Self {
        Self { starts: each!(LANES, lane => &values[rows[lane] * dim..]), dim }
    }

    /// The whole vectors of a row.
    #[inline(always)]
    fn vectors(&self, lane: usize) -> &'a [[T; LANES]] {
        &self.starts[lane].as_chunks().0[..self.dim / LANES]
    }

    /// The rest of a row, padded with zeros.
    #[inline(always)]
    fn rest<S: Simd>(&self, simd: S, lane: usize) -> F64s<S> {
        let values = T::load_padded(simd, &self.starts[lane][self.dim / LANES * LANES..]);
        mask(simd, first_lanes(self.dim % LANES)).select(values, F64s::splat(simd, 0.0))
    }

    /// The sum of a term over the coordinates of each `wanted` row, in the reference's order.
    #[inline(always)]
    fn fold<S: Simd>(&self, simd: S, term: Term, query: &[f64], wanted: u8) -> F64s<S> {
        /// Enough rows to hide the latency of an addition, and few enough for the registers.
        const TOGETHER: usize = 4;
        let (query, query_rest) = query.as_chunks::<LANES>().0.split_at(self.dim / LANES);
        let mut sums = [[F64s::splat(simd, 0.0); TOGETHER]; LANES / TOGETHER];
        for (group, sums) in sums.iter_mut().enumerate() {
            let first = group * TOGETHER;
            if wanted >> first == 0 {
                break;
            }
            let rows = each!(TOGETHER, i => self.vectors(first + i));
            let mut held = *sums;
            for (part, &query) in query.iter().enumerate() {
                let query = F64s::load_array(simd, query);
                held =
                    each!(TOGETHER, i => term.add(held[i], query, T::load(simd, &rows[i][part])));
            }
            if let Some(&query) = query_rest.first() {
                let query = F64s::load_array(simd, query);
                held = each!(TOGETHER, i => term.add(held[i], query, self.rest(simd, first + i)));
            }
            *sums = held;
        }
        term.norm().join_lanes_of_each(each!(LANES, lane => sums[lane / TOGETHER][lane % TOGETHER]))
    }

    /// As [`Rows::fold`], with each row divided by its length.
    #[inline(always)]
    fn fold_unit<S: Simd>(
        &self,
        simd: S,
        term: Term,
        query: &[f64],
        lengths: F64s<S>,
        wanted: u8,
    ) -> F64s<S> {
        let zero = F64s::splat(simd, 0.0);
        let (query, query_rest) = query.as_chunks::<LANES>().0.split_at(self.dim / LANES);
        let inverses = (zero + 1.0) / lengths;
        let mut sums = [zero; LANES];
        for lane in ones(wanted).map(|lane| lane % LANES) {
            let divisor = Divisor { value: zero + lengths[lane], inverse: zero + inverses[lane] };
            let upcoming = self.vectors((lane + 1).min(LANES - 1));
            let mut sum = zero;
            for ((&query, point), upcoming) in query.iter().zip(self.vectors(lane)).zip(upcoming) {
                prefetch_all(&upcoming[..1]);
                sum = term.add(
                    sum,
                    F64s::load_array(simd, query),
                    divisor.divide::<T>(T::load(simd, point)),
                );
            }
            if let Some(&query) = query_rest.first() {
                sum = term.add(
                    sum,
                    F64s::load_array(simd, query),
                    divisor.divide::<T>(self.rest(simd, lane)),
                );
            }
            sums[lane] = sum;
        }
        term.norm().join_lanes_of_each(sums)
    }
}

/// The cosine distances from a unit query to the `wanted` rows, whose `lengths` are known.
///
/// The reference goes by the chord where the product is over a half, and by the product elsewhere.
/// Near the query, each row is first tried by the chord, which then shows that it was the one.
#[inline(always)]
fn angles<S: Simd, T: Scalar>(
    simd: S,
    query: &[f64],
    rows: Rows<T>,
    lengths: F64s<S>,
    wanted: u8,
    expects_near: bool,
) -> F64s<S> {
    /// The squared chord is 2 less twice the product, to far better than this is short of 1.
    const SURELY_NEAR: f64 = 0.999;
    let chord = Term::Gap(Norm::Euclidean);
    let mut chords = F64s::splat(simd, 0.0);
    let mut dots = F64s::splat(simd, 1.0);
    let mut need_dots = wanted;
    if expects_near {
        chords = rows.fold_unit(simd, chord, query, lengths, wanted);
        need_dots &= !bits(chords.simd_lt(SURELY_NEAR));
    }
    if need_dots != 0 {
        let products = rows.fold_unit(simd, Term::Product, query, lengths, need_dots);
        dots = mask(simd, need_dots).select(products, dots);
    }
    let need_chords = wanted & bits(dots.simd_gt(0.5));
    if !expects_near && need_chords != 0 {
        chords = rows.fold_unit(simd, chord, query, lengths, need_chords);
    }
    F64s::load_array(simd, each!(LANES, lane => angular_distance(dots[lane], chords[lane])))
}

/// A number and its rounded inverse.
#[derive(Clone, Copy)]
struct Divisor<S: Simd> {
    value: F64s<S>,
    inverse: F64s<S>,
}

impl<S: Simd> Divisor<S> {
    /// The correctly rounded quotients of coordinates of the type `T`.
    ///
    /// A product with the inverse, corrected once by its remainder, has the bits of the quotient
    /// (Brisebarre, Muller and Raina, 2004). That needs a fused multiply-add, and a remainder that
    /// does not underflow, as that of an `f64` can.
    #[inline(always)]
    fn divide<T: Scalar>(self, values: F64s<S>) -> F64s<S> {
        let has_fused = S::f64s::LEN > 2 || cfg!(target_arch = "aarch64");
        if T::TYPE == ScalarType::F64 || !has_fused {
            return values / self.value;
        }
        let rough = values * self.inverse;
        rough.mul_add_precise(-self.value, values).mul_add_precise(self.inverse, rough)
    }
}

#[inline(always)]
fn integer_keys<S: Simd, T: Copy + Into<i16>>(
    simd: S,
    norm: Norm,
    query: &[[i16; INTEGERS]],
    values: &[T],
    dim: usize,
    rows: &[u32],
) -> F64s<S> {
    let (whole, rest) = query.split_at(dim / INTEGERS);
    let inside = i16x16::load_array(simd, each!(INTEGERS, at => -i16::from(at < dim % INTEGERS)));
    let gaps = |query: &[i16; INTEGERS], point: &[T; INTEGERS]| {
        i16x16::load_array(simd, each!(INTEGERS, at => query[at] - point[at].into()))
    };
    let mut keys = [0.0; LANES];
    for (key, &row) in keys.iter_mut().zip(rows) {
        let point = &values[row as usize * dim..];
        let mut sums = i32x8::splat(simd, 0);
        for (query, point) in whole.iter().zip(point.as_chunks().0) {
            sums = add_integer_gaps(norm, sums, gaps(query, point));
        }
        if let Some(query) = rest.first() {
            let point = &point[whole.len() * INTEGERS..];
            let point = match point.first_chunk() {
                Some(&point) => point,
                None => each!(INTEGERS, at => point[at.min(point.len() - 1)]),
            };
            sums = add_integer_gaps(norm, sums, gaps(query, &point) & inside);
        }
        let (low, high) = sums.widen();
        *key = if norm == Norm::Chebyshev {
            sums.reduce_max().into()
        } else {
            (low + high).reduce_sum() as f64
        };
    }
    F64s::load_array(simd, keys)
}

#[inline(always)]
fn add_integer_gaps<S: Simd>(norm: Norm, sums: i32x8<S>, gaps: i16x16<S>) -> i32x8<S> {
    match norm {
        Norm::Euclidean => sums + gaps.pairwise_dot_product(gaps),
        Norm::Manhattan => sums + gaps.abs().pairwise_dot_product(1),
        Norm::Chebyshev => {
            let (low, high) = gaps.abs().widen();
            sums.max(low.max(high))
        }
    }
}
