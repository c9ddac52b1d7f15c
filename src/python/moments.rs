//! Working out `V` or `VI` from training data that comes in parts, as Dask's does.
//!
//! The running state is one array: the numbers of rows and of columns, the means, the products.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::Object;
use super::arrays::Dense;
use super::call::Call;
use super::coordinates::{Coordinates, Missing};
use super::export::export_list;
use super::metrics::{self, Params};
use crate::Moments;
use crate::base::memory;

fn read_state(state: &Object) -> PyResult<Moments> {
    let refuse = || PyValueError::new_err("state must be a result of fold_moments");
    let state = Dense::reals(state, "state")?;
    let (&[count, dim], rest) = state.values().split_first_chunk().ok_or_else(refuse)?;
    let dim = dim as usize;
    let (means, products) = rest.split_at_checked(dim).ok_or_else(refuse)?;
    if dim == 0 || ![dim, dim * dim].contains(&products.len()) {
        return Err(refuse());
    }
    let mut moments = Moments::new(dim, products.len() > dim)?;
    moments.count = count;
    moments.means.copy_from_slice(means);
    moments.products.copy_from_slice(products);
    Ok(moments)
}

/// Take more rows into the sums from which V or VI is worked out.
#[pyfunction]
pub fn fold_moments<'py>(
    X: &Object<'py>,
    metric: &str,
    state: Option<&Object>,
) -> PyResult<Object<'py>> {
    let matrix = Coordinates::matrix(X, Missing::Refused)?;
    let points = matrix.points();
    let mut moments = match state {
        Some(state) => read_state(state)?,
        None => Moments::new(points.dim, metric == "mahalanobis")?,
    };
    Call::new(X.py(), "moments", Some(1)).run(|run| moments.fold(points, run))?;
    let len = 2 + moments.means.len() + moments.products.len();
    let sizes = [moments.count, points.dim as f64];
    let state = sizes.into_iter().chain(moments.means).chain(moments.products);
    Ok(export_list(X.py(), memory::collect(len, state)?))
}

/// The parameters that an index on all the folded rows would have.
#[pyfunction]
pub fn params_from_moments<'py>(metric: &Object<'py>, state: &Object) -> PyResult<Params<'py>> {
    let py = metric.py();
    let moments = read_state(state)?;
    let dim = moments.means.len();
    let call = Call::new(py, "moments", Some(1));
    let from_moments = |statistic| call.run(|run| moments.statistic(statistic, run));
    let kind = metrics::formula(py, Some(metric), None, &from_moments)?;
    metrics::params_of(py, &call.run(|run| crate::Metric::build(kind, dim, run))?)
}
