//! Sums over the coordinates of stored rows, read where they lie and in the reference's order.

use crate::base::points::{Points, Scalar, any_type};
use crate::base::simd::{F64s, LANES, Select, Simd, SimdBase, each, first_lanes, mask, outlined};
use crate::metric::Norm;

/// The keys from a padded query to a row in each lane.
#[inline(always)]
pub fn keys<S: Simd>(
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
pub fn keys_of_some<S: Simd>(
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
            Norm::Euclidean => {
                outlined!(simd, rows.fold(simd, Term::Gap(Norm::Euclidean), query, wanted))
            }
            Norm::Manhattan => {
                outlined!(simd, rows.fold(simd, Term::Gap(Norm::Manhattan), query, wanted))
            }
            Norm::Chebyshev => {
                outlined!(simd, rows.fold(simd, Term::Gap(Norm::Chebyshev), query, wanted))
            }
        }
    })
}

/// What one coordinate adds to a sum.
#[derive(Clone, Copy)]
pub enum Term {
    Gap(Norm),
    Product,
}

impl Term {
    /// The norm that joins the running sums. Products add up, as Manhattan's gaps do.
    #[inline(always)]
    pub fn norm(self) -> Norm {
        if let Self::Gap(norm) = self { norm } else { Norm::Manhattan }
    }

    #[inline(always)]
    pub fn add<S: Simd>(self, sums: F64s<S>, query: F64s<S>, point: F64s<S>) -> F64s<S> {
        match self {
            Self::Gap(norm) => norm.join(sums, norm.term(query - point)),
            Self::Product => sums + query * point,
        }
    }
}

/// A row for each lane.
#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    /// The stored values from the start of each row on.
    starts: [&'a [T]; LANES],
    pub dim: usize,
}

impl<'a, T: Scalar> Rows<'a, T> {
    #[inline(always)]
    pub fn new(values: &'a [T], dim: usize, rows: [usize; LANES]) -> Self {
        Self { starts: each!(LANES, lane => &values[rows[lane] * dim..]), dim }
    }

    /// The whole vectors of a row.
    #[inline(always)]
    pub fn vectors(&self, lane: usize) -> &'a [[T; LANES]] {
        &self.starts[lane].as_chunks().0[..self.dim / LANES]
    }

    /// The rest of a row, padded with zeros.
    #[inline(always)]
    pub fn rest<S: Simd>(&self, simd: S, lane: usize) -> F64s<S> {
        let values = T::load_padded(simd, &self.starts[lane][self.dim / LANES * LANES..]);
        mask(simd, first_lanes(self.dim % LANES)).select(values, F64s::splat(simd, 0.0))
    }

    /// The sum of a term over the coordinates of each `wanted` row, in the reference's order.
    #[inline(always)]
    pub fn fold<S: Simd>(&self, simd: S, term: Term, query: &[f64], wanted: u8) -> F64s<S> {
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
}
