//! Reading the smaller arguments, with errors that name them.

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt};
use serde::de::{DeserializeOwned, IntoDeserializer};

use super::Object;
use super::arrays::Dense;
use crate::PerQuery;
use crate::base::error::ensure;
use crate::base::memory;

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

/// Reads the argument called `name` as an integer of at least 1.
#[inline]
pub fn positive(value: &Object, name: &str) -> PyResult<usize> {
    let integer = integer(value, name)?;
    ensure!(integer > 0, "{name} must be at least 1, not {integer}");
    Ok(integer as usize)
}

pub fn k(value: &Object) -> PyResult<usize> {
    positive(value, "k")
}

pub fn leaf_size(value: &Object) -> PyResult<Option<usize>> {
    if value.is_none() {
        return Ok(None);
    }
    positive(value, "leaf_size").map(Some)
}

pub fn n_jobs(value: &Object) -> PyResult<Option<isize>> {
    if value.is_none() {
        return Ok(None);
    }
    integer(value, "n_jobs").map(Some)
}

/// Reads a flag as `if` would, since scikit-learn's callers pass 0, 1 and None too.
pub fn flag(value: &Object) -> PyResult<bool> {
    value.is_truthy()
}

/// The variant of an enum that `text` names.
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
    /// Reads the argument called `name`.
    #[inline]
    pub fn new(value: &Object<'py>, name: &str) -> PyResult<Self> {
        let is_number = value.is_instance_of::<PyFloat>() || value.is_exact_instance_of::<PyInt>();
        if is_number && let Ok(number) = value.extract() {
            return Ok(Self::One(number));
        }
        let array = Dense::reals(value, name)?;
        if array.shape().is_empty() {
            return Ok(Self::One(array.values()[0]));
        }
        Ok(Self::Many(array))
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
    pub fn repeated(&self, len: usize) -> crate::Result<Vec<f64>> {
        match self {
            Self::One(value) => memory::collect(len, std::iter::repeat_n(*value, len)),
            Self::Many(array) => array.to_vec(),
        }
    }
}

/// One value for each of `len` rows, unless the argument is `None`. The core checks their number.
pub fn one_each(value: Option<&Object>, name: &str, len: usize) -> PyResult<Option<Vec<f64>>> {
    let Some(value) = value else { return Ok(None) };
    Ok(Some(Numbers::new(value, name)?.repeated(len)?))
}

/// The length of each of `dim` axes. As in SciPy, one length serves for all, even in an array.
pub fn boxsize(value: &Object, dim: usize) -> PyResult<Vec<f64>> {
    Ok(match Numbers::new(value, "boxsize")?.values() {
        &[length] => vec![length; dim],
        lengths => lengths.to_vec(),
    })
}

/// Reads the argument called `name` as one number, which may be alone in an array.
pub fn number(value: &Object, name: &str) -> PyResult<f64> {
    match Numbers::new(value, name)?.values() {
        &[number] => Ok(number),
        _ => Err(PyTypeError::new_err(format!("{name} must be one number, not an array"))),
    }
}
