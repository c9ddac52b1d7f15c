//! The reference distance between two sparse points.
//!
//! The dense reference adds column `j` to running sum `j mod 8`, and a column in which both points
//! are zero changes no sum. So those columns are dropped, each of the others keeps its lane and its
//! order there, and the dense reference gives the same bits for the two short points that are left.

use std::hint::select_unpredictable;

use super::rows::{Row, SparseRows};
use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;
use crate::base::simd::{LANES, Simd, outlined};
use crate::metric::{Metric, SparseSum, normalise};

/// Measures stored rows from one query after another.
#[derive(Default)]
pub struct Measurer {
    /// As the metric prepares it.
    query: Row,
    point: Row,
    pair: CondensedPair,
}

impl Measurer {
    /// Starts on a query.
    #[inline(always)]
    pub fn begin<S: Simd>(
        &mut self,
        simd: S,
        metric: &Metric,
        queries: &SparseRows,
        query: usize,
    ) -> Result<()> {
        queries.read(query, &mut self.query)?;
        if metric.sparse() == Some(SparseSum::UnitSquares) {
            let (condensed, _) = self.pair.condense(&self.query, &Row::default())?;
            normalise(simd, condensed);
            let mut places = Places::default();
            for (&column, value) in self.query.columns.iter().zip(&mut self.query.values) {
                *value = condensed[places.next(column)];
            }
        }
        Ok(())
    }

    /// The reference distance from the query to one of `rows`.
    #[inline(always)]
    pub fn distance<S: Simd>(
        &mut self,
        simd: S,
        metric: &Metric,
        rows: &SparseRows,
        row: usize,
        run: &Run,
    ) -> Result<f64> {
        debug_assert!(metric.sparse() != Some(SparseSum::Counts), "counts are exact");
        outlined!(simd, {
            rows.read(row, &mut self.point)?;
            let (query, point) = self.pair.condense(&self.query, &self.point)?;
            if metric.sparse() == Some(SparseSum::UnitSquares) {
                normalise(simd, point);
            }
            Ok(metric.between(simd, query, point, run))
        })
    }
}

/// Hands out the places of a condensed point to ascending columns.
#[derive(Default)]
struct Places {
    taken_by_lane: [usize; LANES],
}

impl Places {
    #[inline(always)]
    fn next(&mut self, column: u32) -> usize {
        let lane = column as usize % LANES;
        let place = self.taken_by_lane[lane] * LANES + lane;
        self.taken_by_lane[lane] += 1;
        place
    }

    /// The length of the whole vectors that hold them.
    #[inline(always)]
    fn len(&self) -> usize {
        self.taken_by_lane.into_iter().fold(0, usize::max) * LANES
    }
}

/// Two points without the columns in which both are zero.
#[derive(Default)]
struct CondensedPair {
    x: Vec<f64>,
    y: Vec<f64>,
    /// Both are zero from here on.
    len: usize,
}

impl CondensedPair {
    #[inline(always)]
    fn condense(&mut self, x: &Row, y: &Row) -> Result<(&mut [f64], &mut [f64])> {
        // All the columns may fall into one lane. The place after that takes what is not wanted.
        let spare = (x.columns.len() + y.columns.len()) * LANES;
        if self.x.len() <= spare {
            let len = 2 * spare + 1;
            *self = Self { x: memory::zeroed(len)?, y: memory::zeroed(len)?, len: 0 };
        }
        self.x[..self.len].fill(0.0);
        self.y[..self.len].fill(0.0);
        self.len = merge(x, y, &mut self.x[..=spare], &mut self.y[..=spare]);
        Ok((&mut self.x[..self.len], &mut self.y[..self.len]))
    }
}

/// Writes the values of two points to their places in arrays of zeros, and returns the length used.
#[inline(never)]
fn merge(x: &Row, y: &Row, to_x: &mut [f64], to_y: &mut [f64]) -> usize {
    let spare = to_x.len() - 1;
    let mut places = Places::default();
    let mut i = 0;
    let mut j = 0;
    while let (Some(&column_x), Some(&column_y)) = (x.columns.get(i), y.columns.get(j)) {
        // No branch, since the order of the columns cannot be predicted.
        let in_x = column_x <= column_y;
        let in_y = column_y <= column_x;
        let place = places.next(column_x.min(column_y));
        to_x[select_unpredictable(in_x, place, spare)] = x.values[i];
        to_y[select_unpredictable(in_y, place, spare)] = y.values[j];
        i += usize::from(in_x);
        j += usize::from(in_y);
    }
    to_x[spare] = 0.0;
    to_y[spare] = 0.0;
    for (column, value) in x.iter().skip(i) {
        to_x[places.next(column)] = value;
    }
    for (column, value) in y.iter().skip(j) {
        to_y[places.next(column)] = value;
    }
    places.len()
}
