//! The way to `knnrs._input`, which converts every argument that is not already a ready array.
//!
//! Indexes and estimators share that module, so they take and refuse the same things.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::Object;

/// Calls the function of `knnrs._input` that has this name.
pub fn convert<'py>(
    py: Python<'py>,
    function: &str,
    arguments: impl PyCallArgs<'py>,
) -> PyResult<Object<'py>> {
    module(py)?.call_method1(function, arguments)
}

/// The module. It needs nothing of the extension, which loads it as it starts.
pub fn module(py: Python<'_>) -> PyResult<&Object<'_>> {
    static MODULE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let import = || py.import("knnrs._input").map(|module| module.into_any().unbind());
    Ok(MODULE.get_or_try_init(py, import)?.bind(py))
}
