//! Sparse points, in and out.

use pyo3::prelude::*;

use super::arrays::Dense;
use super::call::Call;
use super::coordinates::{Coordinates, Missing};
use super::export::{export_list, export_points};
use super::index::missing_values;
use super::{Object, input};
use crate::base::memory;
use crate::{PointSet, PointStore, SparseColumns, SparseRows};

/// `X`, in either form.
pub enum GivenPoints<'py> {
    Dense(Coordinates<'py>),
    /// The rows, and their number as a shape.
    Sparse(SparseRows, [usize; 1]),
}

impl<'py> GivenPoints<'py> {
    /// Reads `X`, which has a point in each row. It may be sparse if the index `takes_sparse`.
    pub fn matrix(
        X: &Object<'py>,
        missing: Missing,
        takes_sparse: bool,
        call: Call,
    ) -> PyResult<Self> {
        if takes_sparse && is_sparse(X)? {
            return Self::sparse(X, call);
        }
        Coordinates::matrix(X, missing).map(Self::Dense)
    }

    /// Reads `X` as queries to `index`.
    #[inline]
    pub fn queries(X: &Object<'py>, index: &crate::Index) -> PyResult<Self> {
        if index.is_sparse() && is_sparse(X)? {
            // Copying queries takes so much less than answering them that one thread will do.
            return Self::sparse(X, Call::new(X.py(), "query", Some(1)));
        }
        Coordinates::queries(X, missing_values(index)).map(Self::Dense)
    }

    fn sparse(X: &Object<'py>, call: Call) -> PyResult<Self> {
        let parts = input::convert(X.py(), "as_sparse_rows", (X,))?;
        let (offsets, columns, values, dim) = parts.extract::<(Object, Object, Object, usize)>()?;
        let offsets = Dense::<i64>::converted(&offsets)?;
        let narrow_columns = Dense::<i32>::if_ready(&columns);
        let wide_columns;
        let columns = match &narrow_columns {
            Some(columns) => SparseColumns::I32(columns.values()),
            None => {
                wide_columns = Dense::<i64>::converted(&columns)?;
                SparseColumns::I64(wide_columns.values())
            }
        };
        let values = Coordinates::new(&values, Missing::Refused)?;

        let offsets = offsets.values();
        let values = values.points().values;
        let rows = call.run(|run| SparseRows::new(offsets, columns, values, dim, run))?;
        let len = rows.len();
        Ok(Self::Sparse(rows, [len]))
    }

    #[inline]
    pub fn point_set(&self) -> PointSet<'_> {
        match self {
            Self::Dense(coordinates) => coordinates.points().into(),
            Self::Sparse(rows, _) => rows.into(),
        }
    }

    /// The shape without its last axis.
    #[inline]
    pub fn leading_shape(&self) -> &[usize] {
        match self {
            Self::Dense(coordinates) => coordinates.leading_shape(),
            Self::Sparse(_, shape) => shape,
        }
    }
}

/// Whether it is one of SciPy's sparse types. Asking SciPy would load it.
fn is_sparse(X: &Object) -> PyResult<bool> {
    X.get_type().hasattr("tocsr")
}

/// The points of an index, which have this many `columns`: a `csr_array` if they are sparse, and
/// otherwise an array whose shape is `leading` and then the columns.
pub fn export_store<'py>(
    py: Python<'py>,
    points: PointStore,
    leading: &[usize],
    columns: usize,
) -> PyResult<Object<'py>> {
    let rows = match points {
        PointStore::Dense(points) => return export_points(py, points, leading, columns),
        PointStore::Sparse(rows) => rows,
    };
    let offsets =
        memory::collect(rows.offsets.len(), rows.offsets.iter().map(|&offset| offset as i64))?;
    let indices = memory::collect(rows.columns.len(), rows.columns.iter().copied())?;
    let values = rows.values.points(1).copy(&|_| Ok(()), &crate::Run::new(1))?;
    let values = export_points(py, values, &[], indices.len())?;
    let parts = (export_list(py, offsets), export_list(py, indices), values, columns);
    input::module(py)?.call_method1("as_csr_array", parts)
}
