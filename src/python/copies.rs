//! Copying and pickling an index. A copy shares all the points, and so takes constant time.

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};

use super::index::Index;
use super::pickles::State;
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

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        let py = this.py();
        let class = this.get_type();
        let base = classes::class_of(py, this.get());
        let state = State::of(py, this.get(), 0)?;
        if class.is(&base) {
            return (class, (state,)).into_bound_py_any(py);
        }
        // A subclass may have a constructor and attributes of its own. This function, which pickle
        // itself uses for subclasses of built-in types, calls `base.__new__(class, state)`.
        let reconstruct = py.import("copyreg")?.getattr("_reconstructor")?;
        (reconstruct, (class, base, state), this.getattr_opt("__dict__")?).into_bound_py_any(py)
    }

    fn __reduce_ex__<'py>(this: &Bound<'py, Self>, protocol: i32) -> PyResult<Object<'py>> {
        let py = this.py();
        let class = this.get_type();
        if !class.is(classes::class_of(py, this.get())) {
            // A subclass may have a `__reduce__` of its own.
            return this.call_method0("__reduce__");
        }
        (class, (State::of(py, this.get(), protocol)?,)).into_bound_py_any(py)
    }
}

/// Make an index from a pickle of version 0.1.0, which names this function.
#[pyfunction]
pub fn from_bytes<'py>(
    cls: &Bound<'py, PyType>,
    data: Object<'py>,
    metric: Option<(Py<PyAny>, Py<PyDict>)>,
    #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
) -> PyResult<Object<'py>> {
    let index = State { knnrs_file: data, callable: metric, n_jobs }.restore()?;
    classes::instance(cls.py(), Some(cls), index)
}
