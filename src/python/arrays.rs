//! Reading a NumPy array as a slice.

use numpy::prelude::*;
use numpy::{Element, PyArrayDyn, PyReadonlyArrayDyn, PyUntypedArray};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;

use super::{Object, input};
use crate::base::memory;
use crate::tuning::calls::MOST_VALUES_TO_COPY;

/// An aligned array in C order.
pub enum Dense<'py, T: Element> {
    Borrowed(PyReadonlyArrayDyn<'py, T>),
    /// A small array, and a copy of its values.
    Copied(Bound<'py, PyUntypedArray>, Vec<T>),
}

impl<'py, T: Element> Dense<'py, T> {
    /// Takes an array that needs no conversion. A subclass may hide a mask, so it is not ready.
    #[inline]
    pub fn if_ready(value: &Object<'py>) -> Option<Self> {
        let array = value.cast_exact::<PyUntypedArray>().ok()?;
        if !array.is_c_contiguous() {
            return None;
        }
        let typed = array.cast::<PyArrayDyn<T>>().ok()?;
        if array.len() <= MOST_VALUES_TO_COPY {
            return Some(Self::Copied(array.clone(), typed.to_vec().ok()?));
        }
        let borrowed = typed.try_readonly().ok()?;
        let is_aligned = borrowed.as_slice().is_ok();
        is_aligned.then_some(Self::Borrowed(borrowed))
    }

    /// Takes the result of a conversion.
    pub fn converted(array: &Object<'py>) -> PyResult<Self> {
        Self::if_ready(array)
            .ok_or_else(|| PyTypeError::new_err("the array is in use, or changed during the call"))
    }

    /// Reads the argument called `name`, which `function` of `knnrs._input` converts if need be.
    #[inline]
    pub fn read(value: &Object<'py>, name: &str, function: &str) -> PyResult<Self> {
        match Self::if_ready(value) {
            Some(ready) => Ok(ready),
            None => Self::converted(&input::convert(value.py(), function, (value, name))?),
        }
    }

    #[inline]
    pub fn values(&self) -> &[T] {
        match self {
            Self::Borrowed(array) => array.as_slice().unwrap_or_default(),
            Self::Copied(_, values) => values,
        }
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Borrowed(array) => array.shape(),
            Self::Copied(array, _) => array.shape(),
        }
    }

    /// A copy of the values.
    pub fn to_vec(&self) -> crate::Result<Vec<T>>
    where
        T: Copy,
    {
        let values = self.values();
        memory::collect(values.len(), values.iter().copied())
    }
}

impl<'py> Dense<'py, f64> {
    /// Reads the argument called `name` as real numbers, in any shape.
    pub fn reals(value: &Object<'py>, name: &str) -> PyResult<Self> {
        Self::read(value, name, "as_reals")
    }
}

impl<'py> Dense<'py, u8> {
    /// Takes ready booleans as bytes, since a NumPy boolean may hold any byte and Rust's may not.
    pub fn bytes_of(booleans: &Object<'py>) -> PyResult<Self> {
        let py = booleans.py();
        Self::converted(&booleans.call_method1(intern!(py, "view"), (numpy::dtype::<u8>(py),))?)
    }
}

impl<'py> Dense<'py, i64> {
    /// Reads the argument called `name` as integers, in any shape.
    pub fn integers(value: &Object<'py>, name: &str) -> PyResult<Self> {
        Self::read(value, name, "as_integers")
    }
}
