//! Reading the smaller arguments, with errors that name them.

use numpy::prelude::*;
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyRange, PyRangeMethods};
use serde::de::{DeserializeOwned, IntoDeserializer};

use super::Object;
use super::arrays::{Dense, any_array};
use crate::PerQuery;
use crate::base::error::ensure;

#[inline]
fn integer(value: &Object, name: &str) -> PyResult<isize> {
    match value.extract::<isize>() {
        Ok(integer) if !value.is_instance_of::<PyBool>() => Ok(integer),
        Err(error) if error.is_instance_of::<PyOverflowError>(value.py()) => {
            Err(PyValueError::new_err(format!("{name} is out of range: {value}")))
        }
        _ => Err(PyTypeError::new_err(format!("{name} must be an integer, not {value:?}"))),
    }
}

#[inline]
fn positive(value: &Object, name: &str) -> PyResult<usize> {
    let integer = integer(value, name)?;
    ensure!(integer > 0, "{name} must be at least 1, not {integer}");
    Ok(integer as usize)
}

pub fn k(value: &Object) -> PyResult<usize> {
    positive(value, "k")
}

pub fn leaf_size(value: &Object) -> PyResult<Option<usize>> {
    (!value.is_none()).then(|| positive(value, "leaf_size")).transpose()
}

pub fn n_jobs(value: &Object) -> PyResult<Option<isize>> {
    (!value.is_none()).then(|| integer(value, "n_jobs")).transpose()
}

/// The variant of an enum that has this name.
pub fn choice<T: DeserializeOwned>(text: &str, name: &str) -> PyResult<T> {
    T::deserialize(text.into_deserializer()).map_err(|error: serde::de::value::Error| {
        PyValueError::new_err(format!("{name} is an {error}"))
    })
}

/// A number, or an array of them.
pub enum Numbers<'py> {
    One(f64),
    Many(Dense<'py, f64>),
}

impl<'py> Numbers<'py> {
    #[inline]
    pub fn new(value: &Object<'py>, name: &str) -> PyResult<Self> {
        if value.is_exact_instance_of::<PyFloat>() || value.is_exact_instance_of::<PyInt>() {
            return value.extract().map(Self::One);
        }
        let array = Dense::reals(value, name)?;
        Ok(if array.shape().is_empty() { Self::One(array.values()[0]) } else { Self::Many(array) })
    }

    /// As scikit-learn does, it takes an array of one number for that number.
    #[inline]
    pub fn per_query(&self) -> PerQuery<'_> {
        match self.values() {
            &[value] => PerQuery::Same(value),
            values => PerQuery::Each(values),
        }
    }

    #[inline]
    pub fn values(&self) -> &[f64] {
        match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::Many(array) => array.values(),
        }
    }

    /// The array, or the number `len` times.
    pub fn repeated(&self, len: usize) -> Vec<f64> {
        match self {
            Self::One(value) => vec![*value; len],
            Self::Many(array) => array.values().to_vec(),
        }
    }
}

/// One value for each of `len` rows or columns, unless the argument is `None`.
pub fn one_each(value: Option<&Object>, name: &str, len: usize) -> PyResult<Option<Vec<f64>>> {
    value.map(|value| Ok(Numbers::new(value, name)?.repeated(len))).transpose()
}

/// Ids, in an array of any shape.
pub fn ids<'py>(value: &Object<'py>) -> PyResult<Dense<'py, i64>> {
    let array = match value.cast::<PyRange>() {
        // NumPy would make an object of each.
        Ok(range) => value
            .py()
            .import("numpy")?
            .call_method1("arange", (range.start()?, range.stop()?, range.step()?))?
            .cast_into()?,
        Err(_) => any_array(value, "ids")?,
    };
    if !array.is_empty() && !matches!(array.dtype().kind(), b'i' | b'u') {
        return Err(PyTypeError::new_err(format!("ids must be integers, not {}", array.dtype())));
    }
    Dense::convert(&array)
}
