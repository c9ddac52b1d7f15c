//! Searching distances that were computed beforehand.

use pyo3::prelude::*;

use super::arrays::Dense;
use super::call::Call;
use super::coordinates::{Coordinates, Missing};
use super::export::export_nearest;
use super::{Object, arguments, filters};

/// The k smallest entries of each row of a matrix of distances, by (value, column).
#[pyfunction]
pub fn nearest_in_rows<'py>(
    py: Python<'py>,
    X: &Object<'py>,
    #[pyo3(from_py_with = arguments::k)] k: usize,
    skip_diagonal: bool,
    r#where: Option<&Object<'py>>,
    #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
) -> PyResult<Object<'py>> {
    let matrix = Coordinates::matrix(X, Missing::Refused)?;
    let distances = matrix.points();
    let mask = r#where.map(filters::mask).transpose()?;
    let mask = mask.as_ref().map(Dense::values);

    let call = Call::new(py, "query", n_jobs);
    let nearest = call.run(|run| crate::nearest_in_rows(distances, k, skip_diagonal, mask, run))?;
    export_nearest(py, nearest, matrix.leading_shape(), k)
}
