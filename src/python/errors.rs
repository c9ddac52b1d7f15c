//! The Python exception for each error of the core, and the way back.

use pyo3::exceptions::{PyKeyError, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::Error;

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(_) | Error::BadFile(_) => PyValueError::new_err(error.to_string()),
            Error::BadRow { row, .. } => bad_row(error.to_string(), row),
            Error::UnknownId(_) => PyKeyError::new_err(error.to_string()),
            Error::OutOfMemory(_) => PyMemoryError::new_err(error.to_string()),
            Error::Stopped => PyRuntimeError::new_err(error.to_string()),
            Error::Io(error) => error.into(),
            Error::Caller(error) => match error.downcast::<PyErr>() {
                Ok(exception) => *exception,
                Err(other) => PyValueError::new_err(other.to_string()),
            },
        }
    }
}

/// An exception of the caller's own code passes through the core unchanged.
impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self::Caller(Box::new(error))
    }
}

/// A `ValueError` with the attribute `row`, by which code that works in blocks renumbers it.
fn bad_row(message: String, row: usize) -> PyErr {
    Python::attach(|py| {
        let error = PyValueError::new_err(message);
        match error.value(py).setattr("row", row) {
            Ok(()) => error,
            Err(failure) => failure,
        }
    })
}
