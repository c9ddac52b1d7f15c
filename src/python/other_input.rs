//! Searching sparse points, and distances that were computed beforehand.

use pyo3::prelude::*;

use super::arguments::{self, Numbers};
use super::arrays::{self, Coordinates, Dense, Flat, any_array};
use super::call::Call;
use super::filters::mask;
use super::{Object, metrics};
use crate::{Listing, SparseRows};

/// The k smallest entries of each row of a matrix of distances, by (value, column).
#[pyfunction]
pub fn nearest_in_rows<'py>(
    X: &Object<'py>,
    #[pyo3(from_py_with = arguments::k)] k: usize,
    skip_diagonal: bool,
    r#where: Option<&Object<'py>>,
    #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
) -> PyResult<(Object<'py>, Object<'py>)> {
    let (matrix, mask) = (Coordinates::matrix(X)?, mask(r#where)?);
    let (distances, mask) = (matrix.points(), mask.as_ref().map(Dense::values));
    let nearest = Call::new(X.py(), "query", n_jobs)
        .run(|run| crate::nearest_in_rows(distances, k, skip_diagonal, mask, run))?;
    Ok(arrays::export_nearest(X.py(), nearest, matrix.leading_shape(), k))
}

fn sparse_rows(matrix: &Object) -> PyResult<SparseRows> {
    let [offsets, columns] = ["indptr", "indices"]
        .map(|name| Dense::<i64>::convert(&any_array(&matrix.getattr(name)?, "X")?));
    let (values, (_, dim)) = (
        Coordinates::new(&matrix.getattr("data")?)?,
        matrix.getattr("shape")?.extract::<(usize, usize)>()?,
    );
    Ok(SparseRows::new(offsets?.values(), columns?.values(), values.floats(), dim)?)
}

/// An index of the rows of a CSR matrix with sorted indices and no repeated entry.
#[pyclass(frozen, module = "knnrs._knnrs")]
pub struct SparseScan(crate::SparseScan);

#[pymethods]
impl SparseScan {
    #[new]
    fn new(X: &Object, metric: &Object) -> PyResult<Self> {
        let refuse = |_| {
            Err(crate::Error::Invalid(format!("metric {metric} is not valid for sparse input"))
                .into())
        };
        let (rows, formula) =
            (sparse_rows(X)?, metrics::formula(X.py(), Some(metric), None, &refuse)?);
        Call::new(X.py(), "build", Some(1))
            .run(|run| crate::SparseScan::build(rows, formula, run))
            .map(Self)
    }

    #[classattr]
    fn valid_metrics() -> Vec<&'static str> {
        crate::SparseScan::METRICS.iter().map(crate::MetricKind::name).collect()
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
    ) -> PyResult<(Object<'py>, Object<'py>)> {
        let (queries, mask) = (X.map(sparse_rows).transpose()?, mask(r#where)?);
        let (count, mask) = (
            queries.as_ref().map_or(self.0.len(), SparseRows::len),
            mask.as_ref().map(Dense::values),
        );
        let nearest =
            Call::new(py, "query", n_jobs).run(|run| self.0.nearest(queries, k, mask, run))?;
        Ok(arrays::export_nearest(py, nearest, &[count], k))
    }

    fn query_radius_flat<'py>(
        &self,
        X: Option<&Object>,
        r: &Object<'py>,
        sort_results: bool,
        r#where: Option<&Object<'py>>,
        #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
    ) -> PyResult<Flat<'py>> {
        let (queries, mask, radii) =
            (X.map(sparse_rows).transpose()?, mask(r#where)?, Numbers::new(r, "r")?);
        let (job, mask) = (
            (radii.per_query(), Listing { with_distances: true, sorted: sort_results }),
            mask.as_ref().map(Dense::values),
        );
        let lists = Call::new(r.py(), "query_radius", n_jobs)
            .run(|run| self.0.within(queries, job, mask, run))?;
        Ok(arrays::export_flat(r.py(), lists, true))
    }
}
