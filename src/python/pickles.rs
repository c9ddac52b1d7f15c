//! Pickling. A pickle holds the index's public class and the bytes that `save` would write.

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyType};

use super::call::Call;
use super::callable::Callable;
use super::index::Index;
use super::{Object, arguments, classes};
use crate::Callback;
use crate::base::memory::Aligned;
use crate::format::{self, Image};

/// From this protocol on, a buffer can travel beside the pickle and is not copied into it.
const OUT_OF_BAND_PROTOCOL: i32 = 5;

/// A callable metric and its keyword arguments, which no file can hold.
type PickledCallable = (Py<PyAny>, Py<PyDict>);

#[pymethods]
impl Index {
    fn __reduce_ex__<'py>(this: &Bound<'py, Self>, protocol: i32) -> PyResult<Object<'py>> {
        let py = this.py();
        let class = this.get_type();
        let n_jobs = this.get().n_jobs;
        let index = this.get().snapshot();

        let image = Image::of(&index)?;
        let write = |bytes: &mut [u8]| {
            Call::new(py, "pickle", n_jobs).run(|run| image.write_to(bytes, run))
        };
        let mut data = PyBytes::new_with(py, image.size(), write)?.into_any();
        if protocol >= OUT_OF_BAND_PROTOCOL {
            data = py.import("pickle")?.call_method1("PickleBuffer", (data,))?;
        }
        let callable =
            Callable::of(index.metric()).map(|callable| (&callable.function, &callable.params));
        // A subclass may have attributes of its own.
        let state = this.getattr_opt("__dict__")?;
        (class.getattr("_unpickle")?, (data, callable, n_jobs), state).into_bound_py_any(py)
    }

    #[classmethod]
    fn _unpickle<'py>(
        cls: &Bound<'py, PyType>,
        data: &Object<'py>,
        metric: Option<PickledCallable>,
        #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
    ) -> PyResult<Object<'py>> {
        from_bytes(cls, data, metric, n_jobs)
    }
}

/// Make an index of this class from the bytes in a pickle. Those of version 0.1.0 name this.
#[pyfunction]
pub fn from_bytes<'py>(
    cls: &Bound<'py, PyType>,
    data: &Object<'py>,
    metric: Option<PickledCallable>,
    #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
) -> PyResult<Object<'py>> {
    let py = cls.py();
    let callback = metric
        .map(|(function, params)| Arc::new(Callable::new(function, params)) as Arc<dyn Callback>);
    let call = Call::new(py, "unpickle", n_jobs);
    let contents = if let Ok(bytes) = data.cast::<PyBytes>() {
        let bytes = PyBackedBytes::from(bytes.clone());
        call.run(|run| format::from_bytes(bytes, callback, run))?
    } else {
        // The owner of any other buffer may go on to write into it.
        let bytes = copy_of(data)?;
        call.run(|run| format::from_bytes(bytes, callback, run))?
    };
    let index = contents.index.ok_or_else(|| PyValueError::new_err("the pickle holds no index"))?;
    classes::instance(py, Some(cls), Index::new(py, index, n_jobs)?)
}

fn copy_of(data: &Object) -> PyResult<Aligned> {
    let buffer = PyBuffer::<u8>::get(data)?;
    let mut copy = Aligned::zeroed(buffer.len_bytes())?;
    buffer.copy_to_slice(data.py(), copy.as_mut())?;
    Ok(copy)
}
