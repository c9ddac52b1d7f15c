//! Saving and loading, by path or through a binary file object.

use std::io;
use std::path::{Path, PathBuf};

use pyo3::exceptions::{PyOSError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::arguments::flag;
use super::call::Call;
use super::index::Index;
use super::stream::Stream;
use super::{Object, classes};
use crate::base::error::ensure;
use crate::format::{self, Contents};
use crate::{Error, Run};

#[pymethods]
impl Index {
    #[doc = include_str!("doc/save.txt")]
    fn save(this: &Bound<Self>, path: &Object) -> PyResult<()> {
        save_file(path, Some(this), None)
    }
}

/// Save an index, an attachment, or both.
#[pyfunction]
pub fn save_file(
    path: &Object,
    index: Option<&Bound<Index>>,
    attachment: Option<&[u8]>,
) -> PyResult<()> {
    let py = path.py();
    let index = index.map(|index| index.get().snapshot());
    let index = index.as_deref();
    match Place::new(path, "write")? {
        Place::Path(path) => on_path(py, &path, |run| format::save(&path, index, attachment, run)),
        Place::Stream(stream) => on_stream(py, |run| format::write(stream, index, attachment, run)),
    }
}

/// Load the index and the attachment of a file.
#[pyfunction]
pub fn load_file<'py>(
    path: &Object<'py>,
    #[pyo3(from_py_with = flag)] mmap: bool,
) -> PyResult<(Option<Object<'py>>, Option<Bound<'py, PyBytes>>)> {
    let py = path.py();
    let Contents { index, attachment } = match Place::new(path, "read")? {
        Place::Path(path) => on_path(py, &path, |run| format::load(&path, mmap, run))?,
        Place::Stream(stream) => {
            ensure!(!mmap, "mmap=True needs a path, not a file object");
            on_stream(py, |run| format::read(stream, run))?
        }
    };
    let index = match index {
        Some(index) => Some(classes::instance(py, None, Index::new(py, index, None)?)?),
        None => None,
    };
    let attachment = attachment.map(|bytes| super::stream::python_bytes(py, &bytes)).transpose()?;
    Ok((index, attachment))
}

/// Where a file is.
enum Place {
    Path(PathBuf),
    Stream(Stream),
}

impl Place {
    /// Reads a path, or a file object that has this `method`.
    fn new(value: &Object, method: &str) -> PyResult<Self> {
        // Some kinds of path have `read` and `write` too, so they are tried first.
        if let Ok(path) = value.extract() {
            return Ok(Self::Path(path));
        }
        if value.hasattr(method)? {
            return Ok(Self::Stream(Stream::new(value)));
        }
        let found = value.get_type().name()?;
        Err(PyTypeError::new_err(format!(
            "path must be a str, a path or an open binary file, not {found}"
        )))
    }
}

fn on_stream<R: Send>(
    py: Python,
    job: impl FnOnce(&Run) -> crate::Result<R> + Send,
) -> PyResult<R> {
    Call::new(py, "file", None).run(job)
}

/// Runs a job on a file, whose name then appears in any `OSError`.
fn on_path<R: Send>(
    py: Python,
    path: &Path,
    job: impl FnOnce(&Run) -> crate::Result<R> + Send,
) -> PyResult<R> {
    let name_the_file = |error| match error {
        Error::Io(error) => Error::from(os_error(&error, path)),
        other => other,
    };
    Call::new(py, "file", None).run(|run| job(run).map_err(name_the_file))
}

/// The exception that `open` would raise. `OSError` picks its subclass by the number.
fn os_error(error: &io::Error, path: &Path) -> PyErr {
    match error.raw_os_error() {
        Some(errno) if cfg!(unix) => {
            PyOSError::new_err((errno, error.kind().to_string(), path.as_os_str().to_owned()))
        }
        _ => io::Error::new(error.kind(), format!("{error}: {}", path.display())).into(),
    }
}
