//! Copies of an index that share all its points, and so take constant time.

use std::sync::Arc;

use pyo3::prelude::*;

use super::index::Index;
use super::{Object, arguments, classes};

#[pymethods]
impl Index {
    fn __copy__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        Self::_view(this, this.get().n_jobs, None)
    }

    /// A copy with other threads and, for a Minkowski kd-tree, another p.
    #[pyo3(signature = (n_jobs, p=None))]
    fn _view<'py>(
        this: &Bound<'py, Self>,
        #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
        p: Option<f64>,
    ) -> PyResult<Object<'py>> {
        let py = this.py();
        let mut index = this.get().snapshot();
        if let Some(p) = p {
            index = Arc::new(index.with_power(p)?);
        }
        classes::instance(py, Some(&this.get_type()), this.get().sibling(py, index, n_jobs))
    }
}
