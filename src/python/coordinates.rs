//! Reading `X`: points or queries.

use half::{bf16, f16};
use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::prelude::*;

use super::arrays::Dense;
use super::{Object, input};
use crate::base::error::ensure;
use crate::index::check_rows;
use crate::metric::check_columns;
use crate::{NanPolicy, Points};

/// What becomes of a masked value, or of a missing one in a data frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    /// It is an error that names the row, the column and the cure.
    Refused,
    /// It is read as NaN.
    AsNan,
}

impl Missing {
    /// For an index with this policy, whose metric may itself take NaN.
    #[inline]
    pub fn under(nan_policy: NanPolicy, metric_takes_nan: bool) -> Self {
        if nan_policy == NanPolicy::Omit || metric_takes_nan { Self::AsNan } else { Self::Refused }
    }
}

/// An array whose last axis runs along a point, in a type that holds each of its values exactly.
pub enum Coordinates<'py> {
    F64(Dense<'py, f64>),
    F32(Dense<'py, f32>),
    F16(Dense<'py, f16>),
    Bf16(Dense<'py, bf16>),
    I8(Dense<'py, i8>),
    U8(Dense<'py, u8>),
    /// As bytes of 0 and 1.
    Bool(Dense<'py, u8>),
}

/// Evaluates `$body` with `$array` bound to the [`Dense`] inside some [`Coordinates`].
macro_rules! any_array {
    ($coordinates:expr, $array:ident => $body:expr) => {
        match $coordinates {
            Coordinates::F64($array) => $body,
            Coordinates::F32($array) => $body,
            Coordinates::F16($array) => $body,
            Coordinates::Bf16($array) => $body,
            Coordinates::I8($array) => $body,
            Coordinates::U8($array) | Coordinates::Bool($array) => $body,
        }
    };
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
        let dtype = value.cast_exact::<PyUntypedArray>().ok()?.dtype();
        match dtype.char() {
            b'd' => Dense::if_ready(value).map(Self::F64),
            b'f' => Dense::if_ready(value).map(Self::F32),
            b'e' => Dense::if_ready(value).map(Self::F16),
            b'b' => Dense::if_ready(value).map(Self::I8),
            b'B' => Dense::if_ready(value).map(Self::U8),
            _ => None,
        }
    }

    fn convert(value: &Object<'py>, missing: Missing) -> PyResult<Self> {
        check_size(value)?;
        let allow_nan = missing == Missing::AsNan;
        let array = input::convert(value.py(), "as_points", (value, "X", allow_nan))?;
        if let Some(ready) = Self::if_ready(&array) {
            return Ok(ready);
        }
        // Two of the types that the conversion gives are left.
        match array.cast::<PyUntypedArray>()?.dtype().kind() {
            b'b' => Dense::bytes_of(&array).map(Self::Bool),
            _ => Dense::converted(&array).map(Self::Bf16),
        }
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        any_array!(self, array => array.shape())
    }

    /// The shape without its last axis.
    #[inline]
    pub fn leading_shape(&self) -> &[usize] {
        self.shape().split_last().map_or(&[], |(_, leading)| leading)
    }

    #[inline]
    pub fn points(&self) -> Points<'_> {
        let dim = self.shape().last().copied().unwrap_or(1);
        any_array!(self, array => Points::new(array.values(), dim))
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
