//! Saving, loading and pickling.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyType};

use super::call::Call;
use super::index::Index;
use super::metrics::Callable;
use super::{Object, arguments, classes};
use crate::format::{self, Image};
use crate::{Callback, Error, Run};

/// Runs a job on a file, whose name then appears in any `OSError`.
fn on_file<R: Send>(
    path: &Object,
    n_jobs: Option<isize>,
    job: impl FnOnce(PathBuf, &Run) -> crate::Result<R> + Send,
) -> PyResult<R> {
    let name: PathBuf = path.extract()?;
    let result = Call::new(path.py(), "file", n_jobs).run(|run| Ok(job(name.clone(), run)))?;
    result.map_err(|error| match error {
        Error::Io(error) => match error.raw_os_error().filter(|_| cfg!(unix)) {
            Some(errno) => {
                PyOSError::new_err((errno, error.kind().to_string(), name.into_os_string()))
            }
            None => {
                std::io::Error::new(error.kind(), format!("{error}: {}", name.display())).into()
            }
        },
        other => other.into(),
    })
}

/// Save an index, an attachment, or both.
#[pyfunction]
pub fn save_file(
    path: &Object,
    index: Option<&Bound<Index>>,
    attachment: Option<&[u8]>,
) -> PyResult<()> {
    let index = index.map(|index| index.get().snapshot());
    on_file(path, None, |path, run| format::save(&path, index.as_deref(), attachment, run))
}

/// Load the index and the attachment of a file.
#[pyfunction]
pub fn load_file<'py>(
    path: &Object<'py>,
    #[pyo3(from_py_with = Bound::is_truthy)] mmap: bool,
) -> PyResult<(Option<Object<'py>>, Option<Vec<u8>>)> {
    let contents = on_file(path, None, |path, run| format::load(&path, mmap, run))?;
    let index = contents
        .index
        .map(|index| classes::instance(path.py(), None, Index::new(index, None)))
        .transpose()?;
    Ok((index, contents.attachment))
}

/// What `pickle` needs to make the index again.
pub fn reduce<'py>(this: &Bound<'py, Index>) -> PyResult<Object<'py>> {
    let (py, index, n_jobs) = (this.py(), this.get().snapshot(), this.get().n_jobs);
    let image = Image::of(&index)?;
    let bytes = PyBytes::new_with(py, image.size(), |bytes| {
        Call::new(py, "pickle", n_jobs).run(|run| image.write_to(bytes, run))
    })?;
    let callable =
        Callable::of(index.metric()).map(|callable| (&callable.function, &callable.params));
    let restore = py.import("knnrs._knnrs")?.getattr("from_bytes")?;
    // A subclass may have attributes of its own.
    (restore, (this.get_type(), bytes, callable, n_jobs), this.getattr_opt("__dict__")?)
        .into_bound_py_any(py)
}

/// Make an index of this class from the bytes in a pickle.
#[pyfunction]
pub fn from_bytes<'py>(
    cls: &Bound<'py, PyType>,
    data: PyBackedBytes,
    metric: Option<(Py<PyAny>, Py<PyDict>)>,
    #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
) -> PyResult<Object<'py>> {
    let callback = metric
        .map(|(function, params)| Arc::new(Callable { function, params }) as Arc<dyn Callback>);
    let contents = Call::new(cls.py(), "unpickle", n_jobs)
        .run(|run| format::from_bytes(data, callback, run))?;
    let index = contents.index.ok_or_else(|| PyValueError::new_err("the pickle holds no index"))?;
    classes::instance(cls.py(), Some(cls), Index::new(index, n_jobs))
}
