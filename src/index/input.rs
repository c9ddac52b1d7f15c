//! The points that an index is given, to keep or as queries, and the rows of them that it omits.

use super::{Index, NanPolicy, SegmentKind, check_rows};
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::points::{Points, Scalar, ScalarType, Store, any_type, with_type};
use crate::base::pool::Run;
use crate::base::simd::dispatch;
use crate::scan::sparse::SparseRows;
use crate::{Error, Result};

/// Some points, in any form that an index takes.
#[derive(Clone, Copy)]
pub enum PointSet<'a> {
    /// A matrix.
    Dense(Points<'a>),
    /// Compressed sparse rows, which an index shares and does not copy.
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

    /// The number of columns.
    #[inline]
    pub fn columns(self) -> usize {
        match self {
            Self::Dense(points) => points.dim,
            Self::Sparse(rows) => rows.dim(),
        }
    }

    pub(super) fn scalar_type(self) -> ScalarType {
        match self {
            Self::Dense(points) => points.scalar_type(),
            Self::Sparse(rows) => rows.values.scalar_type(),
        }
    }

    #[inline]
    pub(super) fn dense(self) -> Result<Points<'a>> {
        match self {
            Self::Dense(points) => Ok(points),
            Self::Sparse(_) => Err(Error::Invalid("X is sparse, but the index is dense".into())),
        }
    }
}

/// The owner of a [`PointSet`].
#[expect(missing_docs)]
pub enum PointStore {
    Dense(Store),
    Sparse(SparseRows),
}

impl PointStore {
    /// Borrows the points, which have this many `columns`.
    #[inline]
    pub fn point_set(&self, columns: usize) -> PointSet<'_> {
        match self {
            Self::Dense(store) => PointSet::Dense(store.points(columns)),
            Self::Sparse(rows) => PointSet::Sparse(rows),
        }
    }

    /// The matrix, unless the points are sparse.
    pub fn into_dense(self) -> Result<Store> {
        match self {
            Self::Dense(store) => Ok(store),
            Self::Sparse(_) => Err(Error::Invalid("the points of the index are sparse".into())),
        }
    }
}

/// The rows of some points, split by [`NanPolicy::Omit`]. Each list ascends.
pub struct Omission {
    pub kept: Vec<u32>,
    pub omitted: Vec<u32>,
}

impl Omission {
    /// `value(row)` for each row that is kept.
    pub fn of_kept<T>(&self, value: impl Fn(usize) -> T) -> Result<Vec<T>> {
        memory::collect(self.kept.len(), self.kept.iter().map(|&row| value(row as usize)))
    }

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
    /// Refuses points of another form or width than the index takes.
    #[inline]
    pub(super) fn check_shape(&self, points: PointSet) -> Result<()> {
        if self.kind != SegmentKind::Sparse {
            points.dense()?;
        }
        let columns = points.columns();
        ensure!(
            columns == self.columns() || !self.metric.is_packed(),
            "X has {columns} bytes in a row, but the index has {} for its {} packed bits",
            self.columns(),
            self.dim
        );
        ensure!(
            columns == self.columns(),
            "X has {columns} columns, but the dimension of the index is {}",
            self.dim
        );
        check_rows(points.len())
    }

    /// A copy of `points` as the metric reads them, unless they are so already: wrapped into a
    /// periodic box, or as the bytes that packed bits must be.
    #[inline]
    pub(super) fn normal_form(&self, points: Points, run: &Run) -> Result<Option<Store>> {
        if !self.metric.is_packed() || points.scalar_type() == ScalarType::U8 {
            return self.metric.wrap(points, run);
        }
        ensure!(
            points.fits(ScalarType::U8),
            "with packed=True, X must hold bytes, as np.packbits gives them"
        );
        points.convert(ScalarType::U8, run).map(Some)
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

impl NanPolicy {
    /// A copy of the rows that an index would keep, unless it would keep them all.
    pub fn kept_rows(self, points: Points, takes_nan: bool, run: &Run) -> Result<Option<Store>> {
        if self == Self::Raise || points.is_empty() {
            return Ok(None);
        }
        let omission = find_omission(points, takes_nan, run)?;
        omission.map(|omission| points.select(&omission.kept, run)).transpose()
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
