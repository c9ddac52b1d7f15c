//! Reading `X`, `where` and `groups` into a request.

use numpy::prelude::*;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::Object;
use super::arrays::{Coordinates, Dense, Untyped, any_array};
use crate::Request;
use crate::base::error::ensure;

/// The arrays behind a [`Request`].
pub struct Asked<'py> {
    queries: Option<Coordinates<'py>>,
    live: [usize; 1],
    mask: Option<Dense<'py, u8>>,
    /// The stored groups, and then those of the queries if they were given.
    groups: Vec<Dense<'py, i64>>,
}

impl<'py> Asked<'py> {
    /// For an index of `live` points.
    #[inline]
    pub fn new(
        live: usize,
        X: Option<&Object<'py>>,
        r#where: Option<&Object<'py>>,
        groups: Option<&Object<'py>>,
    ) -> PyResult<Self> {
        let (queries, groups) =
            (X.map(Coordinates::queries).transpose()?, groups.map(group_codes).transpose()?);
        Ok(Self { queries, live: [live], mask: mask(r#where)?, groups: groups.unwrap_or_default() })
    }

    #[inline]
    pub fn request(&self) -> Request<'_> {
        Request {
            points: self.queries.as_ref().map(Coordinates::points),
            mask: self.mask.as_ref().map(Dense::values),
            groups: self
                .groups
                .first()
                .map(|stored| (stored.values(), self.groups.get(1).map(Dense::values))),
        }
    }

    /// The shape of an answer that has one value for each query.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.queries.as_ref().map_or(&self.live, Coordinates::leading_shape)
    }
}

/// The bytes of `where`.
#[inline]
pub fn mask<'py>(value: Option<&Object<'py>>) -> PyResult<Option<Dense<'py, u8>>> {
    let Some(value) = value else { return Ok(None) };
    let array = any_array(value, "where")?;
    if array.dtype().kind() != b'b' {
        return Err(PyTypeError::new_err(format!(
            "where must hold booleans, not {}",
            array.dtype()
        )));
    }
    ensure!(array.ndim() == 1, "where must have 1 axis, not {}", array.ndim());
    Dense::convert(array.call_method1("view", ("u1",))?.cast()?).map(Some)
}

/// Integers that are equal just where the labels are.
fn group_codes<'py>(value: &Object<'py>) -> PyResult<Vec<Dense<'py, i64>>> {
    let py = value.py();
    let Ok([stored, asked]) = value.extract::<[Object; 2]>() else {
        return Err(PyTypeError::new_err(
            "groups must be a pair: the groups of the stored points, and those of the queries",
        ));
    };
    let given = [Some(stored), Some(asked).filter(|asked| !asked.is_none())];
    let labels = given
        .iter()
        .flatten()
        .map(|labels| any_array(labels, "groups"))
        .collect::<PyResult<Vec<_>>>()?;
    let fits = |labels: &Untyped| {
        matches!((labels.dtype().kind(), labels.dtype().itemsize()), (b'b' | b'i', _) | (b'u', ..8))
    };
    if labels.iter().all(fits) {
        return labels.iter().map(Dense::convert).collect();
    }
    // Python's own equality decides, where NumPy would first turn numbers into text or round them.
    let codes = pyo3::types::PyDict::new(py);
    let encode = |labels: &Untyped<'py>| {
        let labels = labels.call_method0("ravel")?.call_method0("tolist")?;
        let code = |label: PyResult<Object>| {
            codes
                .call_method1(
                    "setdefault",
                    PyTuple::new(py, [label?, codes.len().into_pyobject(py)?.into_any()])?,
                )?
                .extract()
        };
        Dense::convert(
            super::arrays::export_list::<i64>(
                py,
                labels.try_iter()?.map(code).collect::<PyResult<_>>()?,
            )
            .cast()?,
        )
    };
    labels.iter().map(encode).collect()
}
