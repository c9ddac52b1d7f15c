//! The extension `knnrs._knnrs`: it converts arguments, releases the GIL and maps errors.
//!
//! Doc comments here are Python docstrings. The long ones are in `doc/`.
#![allow(non_snake_case, reason = "scikit-learn calls the points `X`")]
#![allow(clippy::doc_lazy_continuation, reason = "docstrings are not Markdown")]
#![allow(clippy::too_many_arguments, reason = "the signatures are scikit-learn's")]

mod arguments;
mod arrays;
mod call;
mod classes;
mod files;
mod filters;
mod index;
mod metrics;
mod moments;
mod nodes;
mod other_input;

use std::ffi::c_int;

use pyo3::exceptions::{PyKeyError, PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::{Error, Level};

type Object<'py> = Bound<'py, PyAny>;

#[pymodule]
mod _knnrs {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::classes::{BallTree, BruteForce, KDTree, Tree, auto_index};
    #[pymodule_export]
    use super::files::{from_bytes, load_file, save_file};
    #[pymodule_export]
    use super::index::Index;
    #[pymodule_export]
    use super::metrics::distance;
    #[pymodule_export]
    use super::moments::{fold_moments, params_from_moments};
    #[pymodule_export]
    use super::nodes::{Node, Nodes, Trace};
    #[pymodule_export]
    use super::other_input::{SparseScan, nearest_in_rows};
    #[pymodule_export]
    use super::{simd_level, thread_count};

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        // What is set up once is set up now, so that no fork can catch it half done.
        let _ = (crate::Level::chosen(), crate::recent_thread_count(None));
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        module.add("progress_bar", super::call::progress_bar(module.py())?)
    }
}

/// The name of the instruction set in use.
#[pyfunction]
fn simd_level() -> &'static str {
    Level::chosen().name()
}

/// The number of threads that a large call with this `n_jobs` uses.
#[pyfunction]
#[pyo3(signature = (n_jobs=None))]
fn thread_count(
    #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
) -> PyResult<usize> {
    Ok(crate::thread_count(n_jobs)?)
}

// threadpoolctl recognises a library by its symbols.
// SAFETY: nothing else in a process has these names.
#[expect(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn knnrs_get_num_threads() -> c_int {
    crate::thread_count(None).map_or(1, |threads| threads as c_int)
}

#[expect(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn knnrs_set_num_threads(threads: c_int) {
    crate::limit_threads(threads.max(1) as usize);
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Invalid(_) | Error::BadFile(_) => PyValueError::new_err(message),
            Error::BadRow { row, .. } => Python::attach(|py| {
                let error = PyValueError::new_err(message);
                error.value(py).setattr("row", row).err().unwrap_or(error)
            }),
            Error::UnknownId(_) => PyKeyError::new_err(message),
            Error::OutOfMemory(_) => PyMemoryError::new_err(message),
            Error::Io(error) => error.into(),
            Error::Caller(error) => {
                error.downcast().map_or_else(|_| PyValueError::new_err(message), |error| *error)
            }
        }
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self::Caller(Box::new(error))
    }
}
