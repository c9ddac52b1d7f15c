//! Reading `X`, `where` and `groups` into a request.

use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::arrays::Dense;
use super::sparse::GivenPoints;
use super::{Object, input};
use crate::Request;

/// The arrays that a [`Request`] borrows.
pub struct RequestArrays<'py> {
    /// `None` stands for the live points.
    queries: Option<GivenPoints<'py>>,
    /// The shape of the live points as queries.
    live_shape: [usize; 1],
    mask: Option<Dense<'py, u8>>,
    groups: Option<Groups<'py>>,
}

impl<'py> RequestArrays<'py> {
    #[inline]
    pub fn new(
        index: &crate::Index,
        X: Option<&Object<'py>>,
        r#where: Option<&Object<'py>>,
        groups: Option<&Object<'py>>,
    ) -> PyResult<Self> {
        Ok(Self {
            queries: X.map(|X| GivenPoints::queries(X, index)).transpose()?,
            live_shape: [index.len()],
            mask: r#where.map(mask).transpose()?,
            groups: groups.map(Groups::new).transpose()?,
        })
    }

    #[inline]
    pub fn request(&self) -> Request<'_> {
        Request {
            points: self.queries.as_ref().map(GivenPoints::point_set),
            mask: self.mask.as_ref().map(Dense::values),
            groups: self.groups.as_ref().map(Groups::codes),
        }
    }

    /// The shape of an answer that has one value for each query.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.queries.as_ref().map_or(&self.live_shape, GivenPoints::leading_shape)
    }
}

/// Reads `where`.
pub fn mask<'py>(value: &Object<'py>) -> PyResult<Dense<'py, u8>> {
    let is_ready = value.cast_exact::<PyUntypedArray>().is_ok_and(|array| {
        array.dtype().kind() == b'b' && array.ndim() == 1 && array.is_c_contiguous()
    });
    if is_ready {
        return Dense::bytes_of(value);
    }
    Dense::bytes_of(&input::convert(value.py(), "as_mask", (value, "where"))?)
}

/// Integers that are equal just where the labels of `groups` are.
struct Groups<'py> {
    stored: Dense<'py, i64>,
    asked: Option<Dense<'py, i64>>,
}

impl<'py> Groups<'py> {
    fn new(value: &Object<'py>) -> PyResult<Self> {
        let Ok([stored, asked]) = value.extract::<[Object; 2]>() else {
            return Err(PyTypeError::new_err(
                "groups must be a pair: the groups of the stored points, and those of the queries",
            ));
        };
        if let Some(ready) = Self::if_ready(&stored, &asked) {
            return Ok(ready);
        }
        let codes = input::convert(value.py(), "as_group_codes", (stored, asked))?;
        let (stored, asked) = codes.extract::<(Object, Option<Object>)>()?;
        Ok(Self {
            stored: Dense::converted(&stored)?,
            asked: asked.as_ref().map(Dense::converted).transpose()?,
        })
    }

    fn if_ready(stored: &Object<'py>, asked: &Object<'py>) -> Option<Self> {
        let stored = Dense::if_ready(stored)?;
        let asked = if asked.is_none() { None } else { Some(Dense::if_ready(asked)?) };
        Some(Self { stored, asked })
    }

    fn codes(&self) -> (&[i64], Option<&[i64]>) {
        (self.stored.values(), self.asked.as_ref().map(Dense::values))
    }
}
