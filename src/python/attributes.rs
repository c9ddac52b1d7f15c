//! What an index tells about itself.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::Object;
use super::arrays::Dense;
use super::callable::Callable;
use super::export::export_list;
use super::index::Index;
use super::metrics::{self, Params};
use super::sparse::export_store;
use crate::NanPolicy;
use crate::base::memory;

#[pymethods]
impl Index {
    fn __len__(&self) -> usize {
        self.snapshot().len()
    }

    fn __repr__(this: &Bound<Self>) -> PyResult<String> {
        let py = this.py();
        let class = this.get_type().name()?;
        let index = this.get().snapshot();
        let len = index.len();
        let dim = index.dim();
        let metric = this.get().metric(py)?;
        let power = match metrics::params_of(py, index.metric())?.get_item("p")? {
            Some(p) => format!(", p={p}"),
            None => String::new(),
        };
        Ok(format!("<{class} of {len} points in {dim} dimensions, metric={metric:?}{power}>"))
    }

    fn __sizeof__(&self) -> usize {
        size_of::<Self>() + self.nbytes()
    }

    /// The live points in the order of `ids`, as a read-only copy, or a `csr_array` if sparse.
    #[getter]
    fn data<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let index = self.snapshot();
        let points = self.call(py, "data", &index).run(|run| index.data(run))?;
        let data = export_store(py, points, &[index.len()], index.columns())?;
        if !index.is_sparse() {
            data.getattr("flags")?.setattr("writeable", false)?;
        }
        Ok(data)
    }

    /// The ids of the live points, ascending. They are the row numbers until a point is removed.
    #[getter]
    fn ids<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let index = self.snapshot();
        let ids = memory::collect(index.len(), index.ids().map(|id| id as isize))?;
        Ok(export_list(py, ids))
    }

    /// The id that the next point will get. It also marks an unfilled place in an answer.
    #[getter]
    fn next_id(&self) -> i64 {
        self.snapshot().next_id()
    }

    /// The number of coordinates of a point.
    #[getter]
    fn n_features(&self) -> usize {
        self.snapshot().dim()
    }

    /// The callable, or the metric's plainest name: "euclidean" for "minkowski" with p=2.
    #[getter]
    fn metric<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let index = self.snapshot();
        match Callable::of(index.metric()) {
            Some(callable) => Ok(callable.function.bind(py).clone()),
            None => index.metric().kind().name().into_bound_py_any(py),
        }
    }

    /// The metric's parameters, with V or VI as they were fixed at the first build.
    #[getter]
    fn metric_params<'py>(&self, py: Python<'py>) -> PyResult<Params<'py>> {
        metrics::params_of(py, self.snapshot().metric())
    }

    /// The weights of the live points, or None if none was given.
    #[getter]
    fn sample_weight<'py>(&self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        let index = self.snapshot();
        let Some(weights) = index.weights() else { return Ok(None) };
        Ok(Some(export_list(py, memory::collect(index.len(), weights)?)))
    }

    /// "omit" if rows that hold NaN or infinity are left out, and "raise" if they are an error.
    #[getter]
    fn nan_policy(&self) -> &'static str {
        match self.snapshot().options().nan_policy {
            NanPolicy::Raise => "raise",
            NanPolicy::Omit => "omit",
        }
    }

    /// The bytes that its arrays take, memory-mapped ones included.
    #[getter]
    fn nbytes(&self) -> usize {
        self.snapshot().bytes()
    }

    /// Whether its points are sparse.
    #[getter]
    fn _is_sparse(&self) -> bool {
        self.snapshot().is_sparse()
    }

    /// The points with these ids, in an array of shape `ids.shape + (n_features,)`.
    fn _take<'py>(&self, py: Python<'py>, ids: &Object<'py>) -> PyResult<Object<'py>> {
        let index = self.snapshot();
        let array = Dense::integers(ids, "ids")?;
        let ids = array.values();
        let points = self.call(py, "data", &index).run(|run| index.take(ids, run))?;
        export_store(py, points, array.shape(), index.columns())
    }
}
