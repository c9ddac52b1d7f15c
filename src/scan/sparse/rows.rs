//! Sparse points, as a matrix of compressed sparse rows (CSR).

use std::ops::Range;
use std::sync::Arc;

use crate::Result;
use crate::base::error::ensure;
use crate::base::memory::{self, Buffer};
use crate::base::points::{Points, Scalar, ScalarType, Scalars, Store, any_type, widen, with_type};
use crate::base::pool::{Run, ranges};
use crate::base::simd::{LANES, prefetch};
use crate::index::check_rows;
use crate::metric::{LARGEST_MAGNITUDE, MOST_COLUMNS, check_magnitude};
use crate::tuning::sparse::VALUES_PER_TASK;

const MALFORMED: &str = "X is not a valid CSR matrix with sorted indices";

/// The columns of a matrix's stored values, in either type that SciPy uses.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub enum SparseColumns<'a> {
    I32(&'a [i32]),
    I64(&'a [i64]),
}

/// A checked matrix of compressed sparse rows. Clones share its arrays.
#[derive(Clone)]
pub struct SparseRows {
    dim: usize,
    /// Row `i` has the columns and values from `offsets[i]` up to `offsets[i + 1]`.
    pub(crate) offsets: Arc<Buffer<u64>>,
    /// They ascend within each row.
    pub(crate) columns: Arc<Buffer<u32>>,
    pub(crate) values: Arc<Store>,
}

/// One sparse point, in working memory.
#[derive(Default)]
pub(super) struct Row {
    pub columns: Vec<u32>,
    /// The value in each of the columns, then zeros up to whole vectors.
    pub values: Vec<f64>,
}

impl SparseRows {
    /// Copies and checks SciPy's three arrays.
    pub fn new(
        offsets: &[i64],
        columns: SparseColumns,
        values: Scalars,
        dim: usize,
        run: &Run,
    ) -> Result<Self> {
        let offsets = memory::collect(offsets.len(), offsets.iter().map(|&offset| offset as u64))?;
        // SciPy lets the arrays run on past the last row.
        let len = offsets.last().map_or(0, |&end| end as usize);
        let columns = match columns {
            SparseColumns::I32(columns) => copy_columns(columns, len, run)?,
            SparseColumns::I64(columns) => copy_columns(columns, len, run)?,
        };
        let values = any_type!(values, values => Points::new(&values[..len.min(values.len())], 1));
        Self::from_arrays(offsets.into(), columns.into(), values.copy(&|_| Ok(()), run)?, dim, run)
    }

    /// Checks arrays that it can keep.
    pub(crate) fn from_arrays(
        offsets: Buffer<u64>,
        columns: Buffer<u32>,
        values: Store,
        dim: usize,
        run: &Run,
    ) -> Result<Self> {
        let most = u32::MAX as usize;
        ensure!((1..=most).contains(&dim), "X must have from 1 to {most} columns, not {dim}");
        check_rows(offsets.len().saturating_sub(1))?;
        let ends_fit =
            offsets.first() == Some(&0) && offsets.last() == Some(&(columns.len() as u64));
        let lengths_fit = values.points(1).len() == columns.len();
        ensure!(ends_fit && lengths_fit && offsets.is_sorted(), "{MALFORMED}");

        let rows = Self::unchecked(offsets, columns, values, dim);
        // Every part is checked, so that the error is that of the first bad row.
        let outcomes = run.map(rows.parts(rows.tasks()), |part| Ok(rows.check(part)))?;
        outcomes.into_iter().collect::<Result<()>>()?;
        Ok(rows)
    }

    fn unchecked(offsets: Buffer<u64>, columns: Buffer<u32>, values: Store, dim: usize) -> Self {
        Self { dim, offsets: offsets.into(), columns: columns.into(), values: values.into() }
    }

    fn check(&self, rows: Range<usize>) -> Result<()> {
        let all_columns = &self.columns[..];
        for row in rows {
            let span = self.span(row);
            ensure!(
                span.len() <= MOST_COLUMNS,
                "X stores more than {MOST_COLUMNS} values in row {row}"
            );
            let columns = &all_columns[span.clone()];
            let inside = columns.last().is_none_or(|&last| (last as usize) < self.dim);
            ensure!(inside && columns.is_sorted_by(|a, b| a < b), "{MALFORMED}");
            any_type!(self.values.scalars(), values => check_values(&values[span], row))?;
        }
        Ok(())
    }

    /// The coordinates of dense `points` that are not zero.
    pub fn from_dense(points: Points, run: &Run) -> Result<Self> {
        any_type!(points.values, values => Self::from_dense_values(values, points.dim, run))
    }

    fn from_dense_values<T: Scalar>(dense: &[T], dim: usize, run: &Run) -> Result<Self> {
        let mut offsets = memory::zeroed(dense.len() / dim + 1)?;
        let mut columns = Vec::new();
        let mut values = Vec::new();
        for (row, point) in dense.chunks_exact(dim).enumerate() {
            if (row + 1) % VALUES_PER_TASK.div_ceil(dim) == 0 {
                run.check()?;
            }
            memory::reserve(&mut columns, dim)?;
            memory::reserve(&mut values, dim)?;
            for (column, &value) in point.iter().enumerate() {
                if value.widened() != 0.0 {
                    columns.push(column as u32);
                    values.push(value);
                }
            }
            offsets[row + 1] = columns.len() as u64;
        }
        Self::from_arrays(offsets.into(), columns.into(), T::store(values.into()), dim, run)
    }

    /// Some rows of each of some matrices of `dim` columns, in that order.
    ///
    /// The values keep their type if all the matrices have the same, and otherwise are `f64`.
    pub fn select(chosen: &[(&Self, &[u32])], dim: usize, run: &Run) -> Result<Self> {
        let len: usize = chosen.iter().map(|(_, rows)| rows.len()).sum();
        let mut offsets = memory::collect(len + 1, std::iter::once(0))?;
        let mut end = 0;
        for (matrix, rows) in chosen {
            for &row in *rows {
                end += matrix.span(row as usize).len() as u64;
                offsets.push(end);
            }
        }
        let types = chosen.iter().map(|(matrix, _)| matrix.values.scalar_type());
        let shared_type = types.reduce(|a, b| if a == b { a } else { ScalarType::F64 });
        with_type!(shared_type.unwrap_or(ScalarType::F32), T => {
            Self::select_as::<T>(chosen, offsets, dim, run)
        })
    }

    fn select_as<T: Scalar>(
        chosen: &[(&Self, &[u32])],
        offsets: Vec<u64>,
        dim: usize,
        run: &Run,
    ) -> Result<Self> {
        let len = offsets[offsets.len() - 1] as usize;
        let mut columns = memory::collect(len, std::iter::empty())?;
        let mut values = memory::collect(len, std::iter::empty())?;
        let mut entries = Row::default();
        let mut patience = Patience::default();
        for (matrix, rows) in chosen {
            for &row in *rows {
                matrix.read(row as usize, &mut entries)?;
                columns.extend_from_slice(&entries.columns);
                values.extend(entries.iter().map(|(_, value)| T::round_from(value)));
                patience.spend(&entries, run)?;
            }
        }
        Ok(Self::unchecked(offsets.into(), columns.into(), T::store(values.into()), dim))
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of columns.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The number of stored values.
    pub(super) fn stored(&self) -> usize {
        self.columns.len()
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.offsets[..]) + size_of_val(&self.columns[..]) + self.values.bytes().len()
    }

    /// How many tasks a pass over the values makes.
    pub(super) fn tasks(&self) -> usize {
        self.stored() / VALUES_PER_TASK + 1
    }

    /// Cuts the rows into `count` ranges with about as many values each.
    pub(super) fn parts(&self, count: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
        let step = (self.stored() / count + 1) as u64;
        let starts = &self.offsets[..self.len()];
        let edge = move |part: usize| starts.partition_point(|&start| start < part as u64 * step);
        (0..count).map(move |part| edge(part)..edge(part + 1))
    }

    #[inline(always)]
    fn span(&self, row: usize) -> Range<usize> {
        let ends = &self.offsets[row..row + 2];
        ends[0] as usize..ends[1] as usize
    }

    /// The stored value at a row and a column, if there is one.
    pub(super) fn get(&self, row: usize, column: u32) -> Option<f64> {
        let span = self.span(row);
        let at = span.start + self.columns[span].binary_search(&column).ok()?;
        Some(any_type!(self.values.scalars(), values => values[at].widened()))
    }

    /// Copies a row into working memory.
    #[inline(always)]
    pub(super) fn read(&self, row: usize, to: &mut Row) -> Result<()> {
        let span = self.span(row);
        to.columns.clear();
        to.values.clear();
        to.reserve(span.len())?;
        to.columns.extend_from_slice(&self.columns[span.clone()]);
        to.pad();
        any_type!(self.values.scalars(), values => widen(&values[span], &mut to.values));
        Ok(())
    }

    /// Starts to fetch a row.
    #[inline(always)]
    pub(super) fn prefetch(&self, row: usize) {
        let span = self.span(row);
        prefetch(&self.columns[span.clone()]);
        any_type!(self.values.scalars(), values => prefetch(&values[span]));
    }
}

impl Row {
    /// Each column and its value.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (u32, f64)> {
        self.columns.iter().copied().zip(self.values.iter().copied())
    }

    /// Makes room for `more` columns, and their padding.
    #[inline(always)]
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        memory::reserve(&mut self.columns, more)?;
        memory::reserve(&mut self.values, more + LANES)
    }

    /// Appends zeros to the values, until there is one for each column and they fill whole vectors.
    #[inline(always)]
    pub fn pad(&mut self) {
        self.values.resize(self.columns.len().next_multiple_of(LANES), 0.0);
    }
}

/// Lets a long loop over rows hear Ctrl-C, without asking at every row.
#[derive(Default)]
pub(super) struct Patience {
    values: usize,
}

impl Patience {
    /// Counts the work on a row, and fails if the call is to stop.
    #[inline(always)]
    pub fn spend(&mut self, row: &Row, run: &Run) -> Result<()> {
        self.values += row.columns.len() + 1;
        if self.values < VALUES_PER_TASK {
            return Ok(());
        }
        self.values = 0;
        run.check()
    }
}

/// The first `len` columns. One that is out of range becomes the largest, which no matrix has.
fn copy_columns<T: Copy + Sync + TryInto<u32>>(
    given: &[T],
    len: usize,
    run: &Run,
) -> Result<Vec<u32>> {
    ensure!(len <= given.len(), "{MALFORMED}");
    let mut columns = memory::zeroed(len)?;
    let parts = columns.chunks_mut(VALUES_PER_TASK).zip(ranges(len, VALUES_PER_TASK));
    run.for_each(parts, |(columns, part)| {
        for (column, &given) in columns.iter_mut().zip(&given[part]) {
            *column = given.try_into().unwrap_or(u32::MAX);
        }
        Ok(())
    })?;
    Ok(columns)
}

fn check_values<T: Scalar>(values: &[T], row: usize) -> Result<()> {
    // Without an early exit, this loop runs in vectors.
    let in_range = |all: bool, value: &T| all & (value.widened().abs() <= LARGEST_MAGNITUDE);
    if values.iter().fold(true, in_range) {
        return Ok(());
    }
    values.iter().try_for_each(|value| check_magnitude(value.widened(), "X", row))
}
