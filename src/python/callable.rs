//! A Python function as a metric.

use std::any::Any;

use numpy::PyArray1;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{PyTraverseError, PyVisit};

use crate::{Callback, Metric};

/// A Python function of two points, and its keyword arguments.
pub struct Callable {
    pub function: Py<PyAny>,
    pub params: Py<PyDict>,
}

impl Callable {
    pub fn new(function: Py<PyAny>, params: Py<PyDict>) -> Self {
        Self { function, params }
    }

    /// The callable of a metric that is one.
    pub fn of(metric: &Metric) -> Option<&Self> {
        (metric.callback()? as &dyn Any).downcast_ref()
    }
}

impl Callback for Callable {
    fn distance(&self, query: &[f64], point: &[f64]) -> crate::Result<f64> {
        let measure = |py: Python| {
            let query = PyArray1::from_slice(py, query);
            let point = PyArray1::from_slice(py, point);
            let params = self.params.bind(py);
            let distance = self.function.bind(py).call((query, point), Some(params))?;
            distance.extract().map_err(|_| {
                PyTypeError::new_err(format!(
                    "Custom distance function must accept two vectors and return a float. \
                     It returned {distance:?}"
                ))
            })
        };
        Ok(Python::attach(measure)?)
    }
}

/// Shows a [`Callable`]'s references to the garbage collector, which can then free an object
/// whose index measures with one of its own methods.
///
/// The collector must be told of each reference once. So the copies of an index, which share
/// their callable, share its owner too.
#[pyclass(frozen, module = "knnrs._knnrs")]
pub struct CallableOwner(Metric);

impl CallableOwner {
    /// The owner for a newly made metric, if that is a callable.
    pub fn of(py: Python, metric: &Metric) -> PyResult<Option<Py<Self>>> {
        metric.is_callable().then(|| Py::new(py, Self(metric.clone()))).transpose()
    }
}

#[pymethods]
impl CallableOwner {
    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        if let Some(callable) = Callable::of(&self.0) {
            visit.call(&callable.function)?;
            visit.call(&callable.params)?;
        }
        Ok(())
    }
}
