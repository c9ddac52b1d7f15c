//! A Python file object as a Rust reader and writer.

use std::io::{self, Read, Write};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use super::Object;

/// An open binary file. Its exceptions reach the caller unchanged, inside an [`io::Error`].
pub struct Stream(Py<PyAny>);

impl Stream {
    pub fn new(file: &Object) -> Self {
        Self(file.clone().unbind())
    }

    /// Runs a step on the file with the GIL, unless the interpreter has gone.
    fn attached(&self, step: impl FnOnce(&Object) -> PyResult<usize>) -> io::Result<usize> {
        let outcome = Python::try_attach(|py| step(self.0.bind(py)));
        outcome.ok_or(io::ErrorKind::BrokenPipe)?.map_err(io::Error::other)
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.attached(|file| {
            let piece = file.call_method1("read", (buffer.len(),))?;
            let Ok(piece) = piece.extract::<PyBackedBytes>() else {
                return Err(PyTypeError::new_err("the file must be open in binary mode"));
            };
            Ok((&*piece).read(buffer)?)
        })
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attached(|file| {
            let written = file.call_method1("write", (python_bytes(file.py(), bytes)?,))?;
            // A raw file may take only a part, and a plain object need not say how much it took.
            let written = written.extract::<Option<usize>>()?;
            Ok(written.map_or(bytes.len(), |written| written.min(bytes.len())))
        })
    }

    /// The file is its owner's to flush and to close.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A copy of `bytes`, or a `MemoryError`.
pub fn python_bytes<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, bytes.len(), |copy| {
        copy.copy_from_slice(bytes);
        Ok(())
    })
}
