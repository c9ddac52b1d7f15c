//! The state in the pickle of an index: the bytes that `save` would write, and what no file holds.
//!
//! It is a plain dictionary, which a constructor takes in place of `X`. So a pickle names only the
//! public class, and libraries that run no code but constructors can store an index too.

use std::sync::Arc;

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict};

use super::call::Call;
use super::callable::Callable;
use super::index::Index;
use super::{Object, arguments};
use crate::Callback;
use crate::base::memory::Aligned;
use crate::format::{self, Image};

/// The key of the file's bytes, by which a state is recognised.
const FILE_KEY: &str = "knnrs_file";

/// From this protocol on, a buffer can travel beside the pickle and is not copied into it.
const OUT_OF_BAND_PROTOCOL: i32 = 5;

#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct State<'py> {
    pub knnrs_file: Object<'py>,
    /// A callable metric and its keyword arguments.
    pub callable: Option<(Py<PyAny>, Py<PyDict>)>,
    #[pyo3(from_py_with = arguments::n_jobs)]
    pub n_jobs: Option<isize>,
}

impl<'py> State<'py> {
    /// The state of an index, for a pickle of this protocol.
    pub fn of(py: Python<'py>, index: &Index, protocol: i32) -> PyResult<Self> {
        let n_jobs = index.n_jobs;
        let index = index.snapshot();
        let image = Image::of(&index)?;
        let write = |bytes: &mut [u8]| {
            Call::new(py, "pickle", n_jobs).run(|run| image.write_to(bytes, run))
        };
        let mut knnrs_file = PyBytes::new_with(py, image.size(), write)?.into_any();
        if protocol >= OUT_OF_BAND_PROTOCOL {
            knnrs_file = py.import("pickle")?.call_method1("PickleBuffer", (knnrs_file,))?;
        }
        let callable = Callable::of(index.metric())
            .map(|callable| (callable.function.clone_ref(py), callable.params.clone_ref(py)));
        Ok(Self { knnrs_file, callable, n_jobs })
    }

    /// Reads the argument of a constructor, if it is a state.
    pub fn from_argument(X: &Object<'py>) -> PyResult<Option<Self>> {
        match X.cast_exact::<PyDict>() {
            Ok(state) if state.contains(FILE_KEY)? => X.extract().map(Some),
            _ => Ok(None),
        }
    }

    pub fn restore(self) -> PyResult<Index> {
        let py = self.knnrs_file.py();
        let callback = self.callable.map(|(function, params)| -> Arc<dyn Callback> {
            Arc::new(Callable::new(function, params))
        });
        let call = Call::new(py, "unpickle", self.n_jobs);
        let contents = if let Ok(bytes) = self.knnrs_file.cast::<PyBytes>() {
            let bytes = PyBackedBytes::from(bytes.clone());
            call.run(|run| format::from_bytes(bytes, callback, run))?
        } else {
            // The owner of any other buffer may go on to write into it.
            let bytes = copy_of(&self.knnrs_file)?;
            call.run(|run| format::from_bytes(bytes, callback, run))?
        };
        let index =
            contents.index.ok_or_else(|| PyValueError::new_err("the pickle holds no index"))?;
        Index::new(py, index, self.n_jobs)
    }
}

fn copy_of(data: &Object) -> PyResult<Aligned> {
    let buffer = PyBuffer::<u8>::get(data)?;
    let mut copy = Aligned::zeroed(buffer.len_bytes())?;
    buffer.copy_to_slice(data.py(), copy.as_mut())?;
    Ok(copy)
}
