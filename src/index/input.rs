//! The points that an index is given, to keep or as queries, and the rows of them that it omits.

use super::{Index, NanPolicy, check_rows};
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::points::{Points, Scalar, Store, any_type, with_type};
use crate::base::pool::Run;
use crate::base::simd::dispatch;
use crate::scan::sparse::SparseRows;
use crate::{Error, Result};

/// Some points, in any form that an index takes.
#[derive(Clone, Copy)]
pub enum PointSet<'a> {
    /// A matrix.
    Dense(Points<'a>),
    /// Compressed sparse rows.
    Sparse(&'a SparseRows),
}

impl<'a> From<Points<'a>> for PointSet<'a> {
    #[inline]
    fn from(points: Points<'a>) -> Self {
        Self::Dense(points)
    }
}

impl<'a> From<&'a SparseRows> for PointSet<'a> {
    fn from(rows: &'a SparseRows) -> Self {
        Self::Sparse(rows)
    }
}

impl<'a> PointSet<'a> {
    /// The number of points.
    #[inline]
    pub fn len(self) -> usize {
        match self {
            Self::Dense(points) => points.len(),
            Self::Sparse(rows) => rows.len(),
        }
    }

    /// Whether there is no point.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(super) fn dense(self) -> Result<Points<'a>> {
        match self {
            Self::Dense(points) => Ok(points),
            Self::Sparse(_) => Err(Error::Invalid("X is sparse, but the index is dense".into())),
        }
    }
}

/// The rows of some points, split by [`NanPolicy::Omit`]. Each list ascends.
pub struct Omission {
    pub kept: Vec<u32>,
    pub omitted: Vec<u32>,
}

impl Omission {
    /// Makes an error about the kept rows name the row that the caller knows.
    pub fn renumber(&self, mut error: Error) -> Error {
        if let Error::BadRow { row, .. } = &mut error {
            *row = self.kept.get(*row).map_or(*row, |&given| given as usize);
        }
        error
    }

    /// A copy of `points` with zeros in the omitted rows, which every metric accepts.
    pub fn blanked(&self, points: Points) -> Result<Store> {
        with_type!(points.scalar_type(), T => self.blanked_as::<T>(points))
    }

    fn blanked_as<T: Scalar>(&self, points: Points) -> Result<Store> {
        let mut copy = memory::zeroed::<T>(points.len() * points.dim)?;
        for rows in self.kept.chunk_by(|a, b| a + 1 == *b) {
            points.read_rows(rows, &mut copy[rows[0] as usize * points.dim..]);
        }
        Ok(T::store(copy.into()))
    }
}

impl Index {
    #[inline]
    pub(super) fn check_shape(&self, points: Points) -> Result<()> {
        ensure!(
            points.dim == self.metric.dim(),
            "X has {} columns, but the dimension of the index is {}",
            points.dim,
            self.metric.dim()
        );
        check_rows(points.len())
    }

    /// The rows of `points` that this index omits, if there is any.
    #[inline]
    pub(super) fn omission(&self, points: Points, run: &Run) -> Result<Option<Omission>> {
        match self.options.nan_policy {
            NanPolicy::Raise => Ok(None),
            NanPolicy::Omit => find_omission(points, self.metric.takes_nan(), run),
        }
    }
}

fn find_omission(points: Points, takes_nan: bool, run: &Run) -> Result<Option<Omission>> {
    let step = points.rows_per_task();
    let mut marks = memory::zeroed::<u8>(points.len())?;
    run.for_each(marks.chunks_mut(step).enumerate(), |(task, marks)| {
        let part = points.slice(task * step..task * step + marks.len());
        dispatch!(run.level, _simd => any_type!(part.values, values => {
            mark_omitted(values, part.dim, takes_nan, marks)
        }));
        Ok(())
    })?;
    let count = marks.iter().filter(|&&mark| mark != 0).count();
    if count == 0 {
        return Ok(None);
    }
    let rows_marked = |wanted: u8| (0..).zip(&marks).filter(move |&(_, &mark)| mark == wanted);
    Ok(Some(Omission {
        kept: memory::collect(marks.len() - count, rows_marked(0).map(|(row, _)| row))?,
        omitted: memory::collect(count, rows_marked(1).map(|(row, _)| row))?,
    }))
}

#[inline(always)]
fn mark_omitted<T: Scalar>(values: &[T], dim: usize, takes_nan: bool, marks: &mut [u8]) {
    for (mark, point) in marks.iter_mut().zip(values.chunks_exact(dim)) {
        for value in point.iter().map(|value| value.widened()) {
            *mark |= u8::from(value.is_infinite() | (value.is_nan() & !takes_nan));
        }
    }
}
