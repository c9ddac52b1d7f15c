//! Reading `X`: points or queries.

use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::prelude::*;

use super::arrays::Dense;
use super::{Object, capi, input};
use crate::base::error::ensure;
use crate::base::points::typed;
use crate::index::check_rows;
use crate::metric::check_columns;
use crate::{Floats, Points};

/// What becomes of a masked value, or of a missing one in a data frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    /// It is an error that names the row, the column and the cure.
    Refused,
    /// It is read as NaN.
    AsNan,
}

impl Missing {
    /// [`Missing::AsNan`] if NaN is `allowed`.
    #[inline]
    pub fn as_nan_if(allowed: bool) -> Self {
        if allowed { Self::AsNan } else { Self::Refused }
    }
}

/// An array whose last axis runs along a point, in a type that holds each of its values exactly.
pub enum Coordinates<'py> {
    F32(Dense<'py, f32>),
    F64(Dense<'py, f64>),
}

impl<'py> Coordinates<'py> {
    /// Reads `X`, of any shape.
    #[inline]
    pub fn new(value: &Object<'py>, missing: Missing) -> PyResult<Self> {
        match Self::if_ready(value) {
            Some(ready) => Ok(ready),
            None => Self::convert(value, missing),
        }
    }

    /// Reads `X`, which has a point in each row.
    pub fn matrix(value: &Object<'py>, missing: Missing) -> PyResult<Self> {
        let matrix = Self::new(value, missing)?;
        let axes = matrix.shape().len();
        ensure!(
            axes == 2,
            "X must be a 2D array with a point in each row, not {axes}D; \
             for one column, use reshape(-1, 1)"
        );
        Ok(matrix)
    }

    /// Reads `X`, which is one point or an array of any shape of them.
    #[inline]
    pub fn queries(value: &Object<'py>, missing: Missing) -> PyResult<Self> {
        let queries = Self::new(value, missing)?;
        ensure!(!queries.shape().is_empty(), "X must be an array of points, not a single number");
        Ok(queries)
    }

    #[inline]
    fn if_ready(value: &Object<'py>) -> Option<Self> {
        if let Some(array) = Dense::if_ready(value) {
            return Some(Self::F64(array));
        }
        Dense::if_ready(value).map(Self::F32)
    }

    fn convert(value: &Object<'py>, missing: Missing) -> PyResult<Self> {
        check_size(value)?;
        let allow_nan = missing == Missing::AsNan;
        let array = input::convert(value.py(), "as_points", (value, "X", allow_nan))?;
        if let Some(ready) = Self::if_ready(&array) {
            return Ok(ready);
        }
        let widened = capi::call_method(&array, "astype", ("float32",))?;
        Dense::converted(&widened).map(Self::F32)
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::F32(array) => array.shape(),
            Self::F64(array) => array.shape(),
        }
    }

    /// The shape without its last axis.
    #[inline]
    pub fn leading_shape(&self) -> &[usize] {
        self.shape().split_last().map_or(&[], |(_, leading)| leading)
    }

    #[inline]
    pub fn floats(&self) -> Floats<'_> {
        match self {
            Self::F32(array) => Floats::F32(array.values()),
            Self::F64(array) => Floats::F64(array.values()),
        }
    }

    #[inline]
    pub fn points(&self) -> Points<'_> {
        let dim = self.shape().last().copied().unwrap_or(1);
        typed!(self.floats(), values => Points::new(values, dim))
    }
}

/// Refuses an array that is past the limits, before its conversion tries to copy it.
fn check_size(value: &Object) -> crate::Result<()> {
    if let Ok(array) = value.cast::<PyUntypedArray>()
        && let Some((&columns, leading)) = array.shape().split_last()
    {
        check_rows(leading.iter().product())?;
        check_columns(columns)?;
    }
    Ok(())
}
