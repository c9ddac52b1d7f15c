//! The coordinates in which overlaps are summed, and the term that a shared column adds to one.

use super::rows::{Row, SparseRows};
use crate::Result;
use crate::base::memory;
use crate::base::points::spread;
use crate::base::simd::{F64s, LANES, Simd, SimdBase, SimdFloat, SimdMask, f32x16};
use crate::metric::{SparseSum, UNDERFLOW, normalise};
use crate::tuning::sparse::ROWS_FOR_CENTRES;

/// What a column that two points share adds to their overlap.
#[derive(Clone, Copy, PartialEq)]
pub enum Term {
    /// The product of their values. No overlap exceeds the product of their Euclidean norms.
    Product,
    /// The smaller magnitude, if their signs agree. No overlap exceeds either Manhattan norm.
    Minimum,
}

impl Term {
    pub fn of(sum: SparseSum) -> Self {
        match sum {
            SparseSum::Squares | SparseSum::UnitSquares | SparseSum::Products => Self::Product,
            SparseSum::Magnitudes | SparseSum::Counts => Self::Minimum,
        }
    }

    /// The term of a query's value and a point's.
    #[inline(always)]
    pub fn between(self, query: f32, point: f32) -> f32 {
        match self {
            Self::Product => query * point,
            Self::Minimum => (point * 1_f32.copysign(query)).max(0.0).min(query.abs()),
        }
    }

    /// Adds [`Term::between`] to each of `sums`.
    #[inline(always)]
    pub fn add<S: Simd>(self, sums: f32x16<S>, query: f32, points: f32x16<S>) -> f32x16<S> {
        match self {
            Self::Product => points.mul_add(query, sums),
            Self::Minimum => sums + (points * 1_f32.copysign(query)).max(0.0).min(query.abs()),
        }
    }

    /// The overlap of a value, or of a point of that norm, with itself.
    #[inline(always)]
    pub fn size(self, norm: f64) -> f64 {
        match self {
            Self::Product => norm * norm,
            Self::Minimum => norm.abs(),
        }
    }

    /// The norm of a point whose values' sizes add up to `size`. Underflow cannot make it too
    /// small.
    #[inline(always)]
    pub fn norm(self, size: f64) -> f64 {
        match self {
            Self::Product => (size + UNDERFLOW * UNDERFLOW).sqrt(),
            Self::Minimum => size,
        }
    }
}

/// Turns rows into the coordinates whose overlap gives a metric's distance.
pub struct Embedding {
    pub sum: SparseSum,
    /// What is taken off some columns, in their order.
    ///
    /// A column that all rows have, such as a year beside one-hot columns, can make up nearly all
    /// of each norm and so of the rounding error. Taking off its median changes no difference.
    centres: Vec<(u32, f64)>,
}

/// What the bounds need to know of an embedded row, or of all rows of a segment.
#[derive(Clone, Copy)]
pub struct Extent {
    /// The largest norm.
    pub norm: f64,
    /// The largest magnitude of a value.
    pub magnitude: f64,
    /// The most values in a row, before or after embedding.
    pub len: usize,
    /// Whether all values are whole numbers, before and after embedding.
    pub is_whole: bool,
}

impl Extent {
    /// That of no row.
    pub const EMPTY: Self = Self { norm: 0.0, magnitude: 0.0, len: 0, is_whole: true };

    #[inline(always)]
    pub fn join(self, other: Self) -> Self {
        Self {
            norm: self.norm.max(other.norm),
            magnitude: self.magnitude.max(other.magnitude),
            len: self.len.max(other.len),
            is_whole: self.is_whole && other.is_whole,
        }
    }
}

impl Embedding {
    /// The embedding for a segment of these `rows`, and for its queries.
    pub fn new(sum: SparseSum, rows: &SparseRows) -> Result<Self> {
        let centres = match sum {
            SparseSum::Squares | SparseSum::Magnitudes if !rows.is_empty() => centres(rows)?,
            _ => Vec::new(),
        };
        Ok(Self { sum, centres })
    }

    #[inline(always)]
    pub fn term(&self) -> Term {
        Term::of(self.sum)
    }

    /// Reads a row and embeds it. No value in it is then zero, and its columns are in any order.
    #[inline(always)]
    pub fn read<S: Simd>(
        &self,
        simd: S,
        rows: &SparseRows,
        row: usize,
        to: &mut Row,
    ) -> Result<Extent> {
        rows.read(row, to)?;
        match self.sum {
            SparseSum::UnitSquares => normalise(simd, &mut to.values),
            SparseSum::Counts => {
                for value in &mut to.values {
                    *value = f64::from(*value != 0.0);
                }
            }
            SparseSum::Squares | SparseSum::Magnitudes | SparseSum::Products => {}
        }
        let mut extent = extent_of(simd, self.term(), to);
        if !self.centres.is_empty() {
            self.centre(to)?;
            // A difference may round to a whole number, which says nothing.
            let is_whole =
                extent.is_whole && self.centres.iter().all(|(_, centre)| centre.fract() == 0.0);
            extent = Extent { is_whole, ..extent_of(simd, self.term(), to) };
        }
        if to.values[..to.columns.len()].contains(&0.0) {
            drop_zeros(to);
        }
        Ok(extent)
    }

    fn centre(&self, row: &mut Row) -> Result<()> {
        let len = row.columns.len();
        row.values.truncate(len);
        row.reserve(self.centres.len())?;
        for &(column, centre) in &self.centres {
            match row.columns[..len].binary_search(&column) {
                Ok(at) => row.values[at] -= centre,
                Err(_) => {
                    row.columns.push(column);
                    row.values.push(-centre);
                }
            }
        }
        row.pad();
        Ok(())
    }
}

/// The median of each column that all of a sample of the rows have.
fn centres(rows: &SparseRows) -> Result<Vec<(u32, f64)>> {
    let mut first = Row::default();
    rows.read(0, &mut first)?;
    let sample: Vec<usize> = spread(rows.len(), ROWS_FOR_CENTRES).collect();
    let median = |column: u32| {
        let values = sample.iter().map(|&row| rows.get(row, column));
        let mut values = values.collect::<Option<Vec<f64>>>()?;
        Some((column, *values.select_nth_unstable_by(sample.len() / 2, f64::total_cmp).1))
    };
    memory::collect(first.columns.len(), first.columns.iter().copied().filter_map(median))
}

#[inline(always)]
fn extent_of<S: Simd>(simd: S, term: Term, row: &Row) -> Extent {
    let mut sizes = F64s::splat(simd, 0.0);
    let mut largest = F64s::splat(simd, 0.0);
    let mut is_whole = true;
    for values in row.values.as_chunks::<LANES>().0 {
        let magnitudes = F64s::from_slice(simd, values).abs();
        sizes += if term == Term::Product { magnitudes * magnitudes } else { magnitudes };
        largest = largest.max(magnitudes);
        is_whole &= magnitudes.simd_eq(magnitudes.floor()).all_true();
    }
    let norm = term.norm(sizes.reduce_sum());
    Extent { norm, magnitude: largest.reduce_max(), len: row.columns.len(), is_whole }
}

fn drop_zeros(row: &mut Row) {
    let mut values = row.values.iter();
    row.columns.retain(|_| values.next() != Some(&0.0));
    row.values.retain(|&value| value != 0.0);
    row.pad();
}
