//! Searching sparse points.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arguments::{self, Numbers};
use super::arrays::Dense;
use super::call::Call;
use super::coordinates::{Coordinates, Missing};
use super::export::{Flat, export_flat, export_nearest};
use super::{Object, filters, metrics};
use crate::{
    Algorithm, Index, IndexOptions, Listing, MOST_COLUMNS, Metric, MetricKind, PerQuery, Request,
    SparseColumns, SparseRows,
};

/// Copies a CSR matrix.
fn sparse_rows(matrix: &Object) -> PyResult<SparseRows> {
    let offsets = Dense::integers(&matrix.getattr("indptr")?, "X")?;
    let indices = matrix.getattr("indices")?;
    let narrow = Dense::<i32>::if_ready(&indices);
    let wide;
    let columns = match &narrow {
        Some(narrow) => SparseColumns::I32(narrow.values()),
        None => {
            wide = Dense::integers(&indices, "X")?;
            SparseColumns::I64(wide.values())
        }
    };
    let values = Coordinates::new(&matrix.getattr("data")?, Missing::Refused)?;
    let (_, dim) = matrix.getattr("shape")?.extract::<(usize, usize)>()?;
    let offsets = offsets.values();
    let values = values.points().values;
    Call::new(matrix.py(), "build", None)
        .run(|run| SparseRows::new(offsets, columns, values, dim, run))
}

/// An index of the rows of a CSR matrix with sorted indices and no repeated entry.
#[pyclass(frozen, module = "knnrs._knnrs")]
pub struct SparseScan(Index);

#[pymethods]
impl SparseScan {
    #[new]
    fn new(py: Python, X: &Object, metric: &Object) -> PyResult<Self> {
        let rows = sparse_rows(X)?;
        let refuse = |_| {
            Err(PyValueError::new_err(format!("metric {metric} is not valid for sparse input")))
        };
        let kind = metrics::formula(py, Some(metric), None, &refuse)?;
        let call = Call::new(py, "build", None);
        let metric = Metric::new(kind, rows.dim().min(MOST_COLUMNS))?;
        let options = IndexOptions::of(Algorithm::Scan);
        call.run(|run| Index::build(&rows, None, metric, options, run)).map(Self)
    }

    #[classattr]
    fn valid_metrics() -> Vec<&'static str> {
        MetricKind::all()
            .into_iter()
            .filter(|kind| kind.takes_sparse())
            .map(|kind| kind.name())
            .collect()
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn query<'py>(
        &self,
        py: Python<'py>,
        X: Option<&Object>,
        #[pyo3(from_py_with = arguments::k)] k: usize,
        r#where: Option<&Object<'py>>,
        #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
    ) -> PyResult<Object<'py>> {
        let queries = X.map(sparse_rows).transpose()?;
        let count = queries.as_ref().map_or(self.0.len(), SparseRows::len);
        let mask = r#where.map(filters::mask).transpose()?;
        let mask = mask.as_ref().map(Dense::values);
        let request = Request { points: queries.as_ref().map(Into::into), mask, groups: None };

        let call = Call::new(py, "query", n_jobs);
        let nearest = call.run(|run| self.0.nearest(request, k, PerQuery::UNBOUNDED, run))?;
        export_nearest(py, nearest, &[count], k)
    }

    fn query_radius_flat<'py>(
        &self,
        py: Python<'py>,
        X: Option<&Object>,
        r: &Object<'py>,
        sort_results: bool,
        r#where: Option<&Object<'py>>,
        #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
    ) -> PyResult<Flat<'py>> {
        let queries = X.map(sparse_rows).transpose()?;
        let mask = r#where.map(filters::mask).transpose()?;
        let mask = mask.as_ref().map(Dense::values);
        let request = Request { points: queries.as_ref().map(Into::into), mask, groups: None };
        let radii = Numbers::new(r, "r")?;
        let radii = radii.per_query();
        let listing = Listing { with_distances: true, sorted: sort_results };

        let call = Call::new(py, "query_radius", n_jobs);
        let lists = call.run(|run| self.0.within(request, radii, listing, run))?;
        Ok(export_flat(py, lists, true))
    }
}
