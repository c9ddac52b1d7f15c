//! The processor and the threads, as `knnrs._config` and threadpoolctl see and set them.

use std::ffi::c_int;

use pyo3::prelude::*;

use super::arguments;
use crate::Level;

/// The name of the instruction set in use.
#[pyfunction]
pub fn simd_level() -> &'static str {
    Level::chosen().name()
}

/// The number of threads that a large call with this `n_jobs` uses.
#[pyfunction]
#[pyo3(signature = (n_jobs=None))]
pub fn thread_count(
    #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
) -> PyResult<usize> {
    Ok(crate::thread_count(n_jobs)?)
}

/// Run the workers on these cores, whichever the calling thread is pinned to.
#[pyfunction]
pub fn assign_cores(cores: Vec<usize>) {
    crate::assign_cores(cores);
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
    crate::set_thread_count(threads.max(1) as usize);
}
