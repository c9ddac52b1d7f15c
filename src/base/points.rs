//! Arrays of coordinates, in either float type.

use std::ops::Range;

use crate::Result;
use crate::base::memory::{self, Buffer, Plain};
use crate::base::pool::Run;
use crate::base::simd::{F64s, LANES, Simd, SimdBase};

/// `f32` or `f64`. Points are stored in either, and all distances are computed in `f64`.
pub trait Float: Plain + Into<f64> + PartialEq + 'static {
    /// Rounds to this type.
    fn round_from(value: f64) -> Self;
    /// Erases the type of an owned array.
    fn store(values: Buffer<Self>) -> Store;
    /// Erases the type of a borrowed array.
    fn floats(values: &[Self]) -> Floats<'_>;

    /// The same value as an `f64`.
    #[inline(always)]
    fn widened(self) -> f64 {
        self.into()
    }

    /// Widens the first [`LANES`] values.
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[Self]) -> F64s<S> {
        let mut wide = [0.0; LANES];
        for (wide, &value) in wide.iter_mut().zip(&values[..LANES]) {
            *wide = value.into();
        }
        F64s::load_array(simd, wide)
    }

    /// As [`Float::load`], with zeros past the end of a short slice.
    #[inline(always)]
    fn load_padded<S: Simd>(simd: S, values: &[Self]) -> F64s<S> {
        if values.len() >= LANES {
            return Self::load(simd, values);
        }
        let mut wide = [0.0; LANES];
        for (lane, wide) in wide.iter_mut().enumerate() {
            *wide = values.get(lane).map_or(0.0, |&value| value.into());
        }
        F64s::load_array(simd, wide)
    }
}

macro_rules! float {
    ($float:ty, $variant:ident) => {
        impl Float for $float {
            #[inline(always)]
            fn round_from(value: f64) -> Self {
                value as Self
            }
            fn store(values: Buffer<Self>) -> Store {
                Store::$variant(values)
            }
            fn floats(values: &[Self]) -> Floats<'_> {
                Floats::$variant(values)
            }
        }
    };
}
float!(f32, F32);
float!(f64, F64);

/// A borrowed array of either float type.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub enum Floats<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
}

/// Evaluates `$body` with `$values` bound to the typed slice inside a [`Floats`].
macro_rules! typed {
    ($floats:expr, $values:ident => $body:expr) => {
        match $floats {
            $crate::base::points::Floats::F32($values) => $body,
            $crate::base::points::Floats::F64($values) => $body,
        }
    };
}
pub(crate) use typed;

/// An owned array of either float type.
#[expect(missing_docs)]
pub enum Store {
    F32(Buffer<f32>),
    F64(Buffer<f64>),
}

impl Store {
    /// Borrows the values.
    #[inline]
    pub fn floats(&self) -> Floats<'_> {
        match self {
            Self::F32(values) => Floats::F32(values),
            Self::F64(values) => Floats::F64(values),
        }
    }

    /// Reads the values as points of `dim` coordinates.
    #[inline]
    pub fn points(&self, dim: usize) -> Points<'_> {
        typed!(self.floats(), values => Points::new(values, dim))
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        typed!(self.floats(), values => zerocopy::IntoBytes::as_bytes(values))
    }
}

/// Widens each value of `from` into `to`.
#[inline(always)]
pub fn widen<T: Float>(from: &[T], to: &mut [f64]) {
    for (to, &from) in to.iter_mut().zip(from) {
        *to = from.into();
    }
}

/// A borrowed matrix with one point in each row.
#[derive(Clone, Copy)]
pub struct Points<'a> {
    pub(crate) values: Floats<'a>,
    pub(crate) dim: usize,
    len: usize,
}

impl<'a> Points<'a> {
    /// Reads `values` as consecutive points of `dim` coordinates.
    #[inline]
    pub fn new<T: Float>(values: &'a [T], dim: usize) -> Self {
        let len = values.len().checked_div(dim).unwrap_or(0);
        Self { values: T::floats(&values[..len * dim]), dim, len }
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

    pub(crate) fn slice(self, rows: Range<usize>) -> Self {
        let span = rows.start * self.dim..rows.end * self.dim;
        typed!(self.values, values => Self::new(&values[span], self.dim))
    }

    /// Widens one row into the start of `point`.
    #[inline(always)]
    pub(crate) fn read(self, row: usize, point: &mut [f64]) {
        typed!(self.values, values => widen(&values[row * self.dim..][..self.dim], point));
    }

    /// One row of points that have two coordinates.
    #[inline(always)]
    pub(crate) fn place(self, row: usize) -> [f64; 2] {
        typed!(self.values, values => [values[2 * row].widened(), values[2 * row + 1].widened()])
    }

    #[inline(always)]
    pub(crate) fn prefetch(self, row: usize) {
        typed!(self.values, values => crate::base::simd::prefetch(&values[row * self.dim..][..self.dim]));
    }

    #[inline(always)]
    pub(crate) fn prefetch_all(self, row: usize) {
        typed!(self.values, values => crate::base::simd::prefetch_all(&values[row * self.dim..][..self.dim.min(1024)]));
    }

    pub(crate) fn rows_equal(self, a: usize, b: usize) -> bool {
        let dim = self.dim;
        typed!(self.values, values => values[a * dim..][..dim] == values[b * dim..][..dim])
    }

    /// How many rows make a task of copying or checking.
    pub(crate) fn rows_per_task(self) -> usize {
        ((1 << 16) / self.dim).max(1)
    }

    /// Copies the points. `inspect` sees each part while it is in the cache.
    pub(crate) fn copy(self, inspect: Inspect<'_>, run: &Run) -> Result<Store> {
        let step = self.rows_per_task();
        typed!(self.values, values => {
            let mut copy = memory::zeroed(values.len())?;
            let parts = copy.chunks_mut(step * self.dim).zip(values.chunks(step * self.dim));
            run.for_each(parts.enumerate(), |(part, (to, from))| {
                to.copy_from_slice(from);
                inspect(part * step..part * step + from.len() / self.dim)
            })?;
            Ok(Float::store(copy.into()))
        })
    }
}

/// Looks at a range of rows, and may refuse them.
pub(crate) type Inspect<'a> = &'a (dyn Fn(Range<usize>) -> Result<()> + Sync);

/// `count` of the rows `0..len`, spread evenly but in step with no period of the data.
pub(crate) fn spread(len: usize, count: usize) -> impl ExactSizeIterator<Item = usize> {
    /// 2^64 divided by the golden ratio.
    const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;
    (0..count).map(move |number| {
        let (start, end) = (number * len / count, (number + 1) * len / count);
        start + ((number as u64).wrapping_mul(GOLDEN) >> 32) as usize % (end - start).max(1)
    })
}
