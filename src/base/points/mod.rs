//! Arrays of coordinates, whose type is known only at run time.
//!
//! [`Points`] borrows such an array and [`Store`] owns one. Code that is compiled for each type
//! gets at the typed slice through [`any_type!`], or through [`typed!`] if it belongs to a tree.

mod compact;
mod scalar;

use std::ops::Range;

use half::{bf16, f16};
pub(crate) use scalar::with_type;
pub use scalar::{Scalar, ScalarType, widen};

use crate::Result;
use crate::base::memory::{self, Buffer};
use crate::base::pool::{Run, ranges};
use crate::base::simd::{prefetch, prefetch_all};
use crate::tuning::index::{COORDINATES_PER_TASK, MOST_PREFETCHED_COORDINATES};
use crate::tuning::scan::rows_to_fill;

/// A borrowed array of any [`Scalar`] type.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub enum Scalars<'a> {
    F64(&'a [f64]),
    F32(&'a [f32]),
    F16(&'a [f16]),
    Bf16(&'a [bf16]),
    I8(&'a [i8]),
    U8(&'a [u8]),
}

/// Evaluates `$body` with `$values` bound to the typed slice inside a [`Scalars`].
macro_rules! any_type {
    ($scalars:expr, $values:ident => $body:expr) => {
        match $scalars {
            $crate::base::points::Scalars::F64($values) => $body,
            $crate::base::points::Scalars::F32($values) => $body,
            $crate::base::points::Scalars::F16($values) => $body,
            $crate::base::points::Scalars::Bf16($values) => $body,
            $crate::base::points::Scalars::I8($values) => $body,
            $crate::base::points::Scalars::U8($values) => $body,
        }
    };
}
pub(crate) use any_type;

/// A borrowed array of `f32` or `f64`, the only types for which the trees are compiled.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub enum Floats<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
}

impl<'a> From<Scalars<'a>> for Floats<'a> {
    /// Panics on a narrow type. An index widens those before a tree sees them.
    #[inline(always)]
    fn from(values: Scalars<'a>) -> Self {
        match values {
            Scalars::F32(values) => Self::F32(values),
            Scalars::F64(values) => Self::F64(values),
            _ => unreachable!("narrow points are widened for a tree"),
        }
    }
}

/// As [`any_type!`], for an array that is known to be [`Floats`].
macro_rules! typed {
    ($floats:expr, $values:ident => $body:expr) => {
        match Into::<$crate::base::points::Floats>::into($floats) {
            $crate::base::points::Floats::F32($values) => $body,
            $crate::base::points::Floats::F64($values) => $body,
        }
    };
}
pub(crate) use typed;

/// An owned array of any [`Scalar`] type.
#[expect(missing_docs)]
pub enum Store {
    F64(Buffer<f64>),
    F32(Buffer<f32>),
    F16(Buffer<f16>),
    Bf16(Buffer<bf16>),
    I8(Buffer<i8>),
    U8(Buffer<u8>),
}

impl Store {
    /// Borrows the values.
    #[inline]
    pub fn scalars(&self) -> Scalars<'_> {
        match self {
            Self::F64(values) => Scalars::F64(values),
            Self::F32(values) => Scalars::F32(values),
            Self::F16(values) => Scalars::F16(values),
            Self::Bf16(values) => Scalars::Bf16(values),
            Self::I8(values) => Scalars::I8(values),
            Self::U8(values) => Scalars::U8(values),
        }
    }

    /// Borrows the values of a tree, which are never narrow.
    #[inline]
    pub(crate) fn floats(&self) -> Floats<'_> {
        self.scalars().into()
    }

    /// Reads the values as points of `dim` coordinates.
    #[inline]
    pub fn points(&self, dim: usize) -> Points<'_> {
        any_type!(self.scalars(), values => Points::new(values, dim))
    }

    /// The type of the values.
    pub fn scalar_type(&self) -> ScalarType {
        self.scalars().scalar_type()
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        any_type!(self.scalars(), values => zerocopy::IntoBytes::as_bytes(values))
    }
}

impl Scalars<'_> {
    /// The type of the values.
    #[inline]
    pub fn scalar_type(self) -> ScalarType {
        fn type_of<T: Scalar>(_: &[T]) -> ScalarType {
            T::TYPE
        }
        any_type!(self, values => type_of(values))
    }

    /// Fills `to` with the values from `start` on, each rounded to its type.
    #[inline]
    fn read<T: Scalar>(self, start: usize, to: &mut [T]) {
        match T::slice_of(self) {
            Some(values) => to.copy_from_slice(&values[start..][..to.len()]),
            None => any_type!(self, values => {
                for (to, from) in to.iter_mut().zip(&values[start..]) {
                    *to = T::round_from(from.widened());
                }
            }),
        }
    }

    /// Whether `T` holds every value exactly.
    fn fit<T: Scalar>(self) -> bool {
        let holds = |value: f64| {
            let stored = T::round_from(value).widened();
            stored.to_bits() == value.to_bits() || stored.is_nan() && value.is_nan()
        };
        any_type!(self, values => values.iter().all(|value| holds(value.widened())))
    }
}

/// A borrowed matrix with one point in each row.
#[derive(Clone, Copy)]
pub struct Points<'a> {
    pub(crate) values: Scalars<'a>,
    pub(crate) dim: usize,
    len: usize,
}

impl<'a> Points<'a> {
    /// Reads `values` as consecutive points of `dim` coordinates.
    #[inline]
    pub fn new<T: Scalar>(values: &'a [T], dim: usize) -> Self {
        let len = values.len().checked_div(dim).unwrap_or(0);
        Self { values: T::scalars(&values[..len * dim]), dim, len }
    }

    /// The number of points.
    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there is no point.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The type of the coordinates.
    #[inline]
    pub fn scalar_type(self) -> ScalarType {
        self.values.scalar_type()
    }

    pub(crate) fn slice(self, rows: Range<usize>) -> Self {
        let span = rows.start * self.dim..rows.end * self.dim;
        any_type!(self.values, values => Self::new(&values[span], self.dim))
    }

    /// One row of `values`, which are those of these points.
    #[inline(always)]
    fn row<T>(self, values: &[T], row: usize) -> &[T] {
        &values[row * self.dim..][..self.dim]
    }

    /// Widens one row into the start of `point`.
    #[inline(always)]
    pub(crate) fn read(self, row: usize, point: &mut [f64]) {
        any_type!(self.values, values => widen(self.row(values, row), point));
    }

    /// One row of points that have two coordinates.
    #[inline(always)]
    pub(crate) fn place(self, row: usize) -> [f64; 2] {
        any_type!(self.values, values => [values[2 * row].widened(), values[2 * row + 1].widened()])
    }

    /// The first `coordinates` of a row, as they lie in memory.
    #[inline(always)]
    fn row_bytes(self, row: usize, coordinates: usize) -> &'a [u8] {
        any_type!(self.values, values => {
            zerocopy::IntoBytes::as_bytes(&values[row * self.dim..][..coordinates])
        })
    }

    /// Starts to fetch the beginning of a row.
    #[inline(always)]
    pub(crate) fn prefetch(self, row: usize) {
        prefetch(self.row_bytes(row, self.dim));
    }

    /// Starts to fetch a whole row, unless it is very long.
    #[inline(always)]
    pub(crate) fn prefetch_all(self, row: usize) {
        prefetch_all(self.row_bytes(row, self.dim.min(MOST_PREFETCHED_COORDINATES)));
    }

    pub(crate) fn rows_equal(self, a: usize, b: usize) -> bool {
        any_type!(self.values, values => self.row(values, a) == self.row(values, b))
    }

    /// How many rows make a task of copying or checking.
    pub(crate) fn rows_per_task(self) -> usize {
        (COORDINATES_PER_TASK / self.dim).max(1)
    }

    /// Copies the points. `inspect` sees each part while it is in the cache.
    pub(crate) fn copy(self, inspect: Inspect<'_>, run: &Run) -> Result<Store> {
        any_type!(self.values, values => self.copy_typed(values, inspect, run))
    }

    fn copy_typed<T: Scalar>(self, values: &[T], inspect: Inspect<'_>, run: &Run) -> Result<Store> {
        let cached = self.rows_per_task();
        let step = rows_to_fill(self.len, self.dim * size_of::<T>(), run.threads).max(cached);
        let copy = memory::copy(values, |parts| {
            run.for_each(
                parts.split(step * self.dim).zip(ranges(self.len, step)),
                |(part, rows)| {
                    for (part, first) in
                        part.split(cached * self.dim).zip(rows.clone().step_by(cached))
                    {
                        part.copy();
                        inspect(first..rows.end.min(first + cached))?;
                    }
                    Ok(())
                },
            )
        })?;
        Ok(T::store(copy.into()))
    }

    /// Whether `scalar_type` holds every coordinate exactly.
    pub(crate) fn fits(self, scalar_type: ScalarType) -> bool {
        let own = self.scalar_type();
        if [own, own.float(), ScalarType::F64].contains(&scalar_type) {
            return true;
        }
        with_type!(scalar_type, T => self.values.fit::<T>())
    }

    /// A copy in another type, which the points must [fit](Points::fits).
    pub(crate) fn convert(self, scalar_type: ScalarType, run: &Run) -> Result<Store> {
        with_type!(scalar_type, T => self.convert_to::<T>(run))
    }

    fn convert_to<T: Scalar>(self, run: &Run) -> Result<Store> {
        let step = self.rows_per_task() * self.dim;
        let mut copy = memory::zeroed::<T>(self.len * self.dim)?;
        run.for_each(copy.chunks_mut(step).enumerate(), |(task, to)| {
            self.values.read(task * step, to);
            Ok(())
        })?;
        Ok(T::store(copy.into()))
    }

    /// Copies the chosen `rows` into `to`, whose type the points must [fit](Points::fits).
    pub(crate) fn read_rows<T: Scalar>(self, rows: &[u32], to: &mut [T]) {
        for (to, &row) in to.chunks_exact_mut(self.dim).zip(rows) {
            self.values.read(row as usize * self.dim, to);
        }
    }

    /// A copy of the chosen `rows`.
    pub(crate) fn select(self, rows: &[u32], run: &Run) -> Result<Store> {
        with_type!(self.scalar_type(), T => {
            fill_rows::<T>(&[rows], self.dim, run, &|_, rows, to| self.read_rows(rows, to))
        })
    }
}

/// Writes the values of some rows. It is told the number of the list that they come from.
pub(crate) type ReadRows<'a, T> = &'a (dyn Fn(usize, &[u32], &mut [T]) + Sync);

/// A matrix with `width` values for each row of each of the `lists`, filled in parallel.
pub(crate) fn fill_rows<T: Scalar>(
    lists: &[&[u32]],
    width: usize,
    run: &Run,
    read: ReadRows<'_, T>,
) -> Result<Store> {
    let len: usize = lists.iter().map(|rows| rows.len()).sum();
    let step = (COORDINATES_PER_TASK / width).max(1);
    let mut values = memory::zeroed(len.saturating_mul(width))?;
    let mut rest = &mut values[..];
    for (list, rows) in lists.iter().enumerate() {
        let to;
        (to, rest) = rest.split_at_mut(rows.len() * width);
        run.for_each(to.chunks_mut(step * width).zip(rows.chunks(step)), |(to, rows)| {
            read(list, rows, to);
            Ok(())
        })?;
    }
    Ok(T::store(values.into()))
}

/// Looks at a range of rows, and may refuse them.
pub(crate) type Inspect<'a> = &'a (dyn Fn(Range<usize>) -> Result<()> + Sync);

/// `count` of the rows `0..len`, spread evenly but in step with no period of the data.
pub(crate) fn spread(len: usize, count: usize) -> impl ExactSizeIterator<Item = usize> {
    /// 2^64 divided by the golden ratio.
    const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;
    (0..count).map(move |number| {
        let start = number * len / count;
        let end = (number + 1) * len / count;
        let scrambled = (number as u64).wrapping_mul(GOLDEN) >> 32;
        start + scrambled as usize % (end - start).max(1)
    })
}
