//! The norm that bounds a metric, for ruling out whole regions of space as Dask's shards are.
//!
//! If a point is within some distance of a query, then in embedded coordinates the norm of their
//! difference is at most the query's *reach* for that distance plus the point's *margin*. Both
//! allow for rounding. This is the promise of `metric::bound`, on which the trees rely too.

use pyo3::prelude::*;

use super::Object;
use super::arrays::Dense;
use super::call::Call;
use super::coordinates::{Coordinates, Missing};
use super::export::{export, export_list};
use super::metrics::{GivenMetric, Params};
use crate::base::error::ensure;
use crate::metric::{Embedded, Inspector};
use crate::{Metric, NanPolicy, Points, Run};

/// The power of the norm that bounds the metric of an index on `X`, or None if no norm does.
#[pyfunction]
pub fn bounding_norm<'py>(
    X: &Object<'py>,
    metric: &Object<'py>,
    params: &Params<'py>,
) -> PyResult<Option<f64>> {
    let (_, metric) = read(X, metric, params)?;
    Ok(metric.space().map(|space| space.norm.power()))
}

/// Check some training points, and return their embedded coordinates and their margins.
#[pyfunction]
pub fn embed_points<'py>(
    X: &Object<'py>,
    metric: &Object<'py>,
    params: &Params<'py>,
) -> PyResult<(Object<'py>, Object<'py>)> {
    embed(X, metric, params, &|metric, _, error| metric.radius_bound(error).reach(0.0))
}

/// Check some queries, and return their embedded coordinates and the reach of each one's distance.
#[pyfunction]
pub fn embed_queries<'py>(
    X: &Object<'py>,
    metric: &Object<'py>,
    params: &Params<'py>,
    distances: &Object<'py>,
) -> PyResult<(Object<'py>, Object<'py>)> {
    let distances = Dense::reals(distances, "distances")?;
    ensure!(distances.shape() == [X.len()?], "distances must have one value for each query");
    let distances = distances.values();
    embed(X, metric, params, &|metric, row, error| {
        metric.radius_bound(0.0).with_error(error).reach(distances[row])
    })
}

/// From the metric, a row and the rounding error of that row to a length in the norm.
type Length<'a> = &'a (dyn Fn(&Metric, usize, f64) -> f64 + Sync);

fn embed<'py>(
    X: &Object<'py>,
    metric: &Object<'py>,
    params: &Params<'py>,
    length: Length,
) -> PyResult<(Object<'py>, Object<'py>)> {
    let py = X.py();
    let (matrix, metric) = read(X, metric, params)?;
    ensure!(metric.space().is_some(), "no norm bounds the metric {}", metric.name());
    let points = matrix.points();
    let (coordinates, lengths) = call(py).run(|run| {
        let Embedded { coordinates, errors: mut lengths } = check_and_embed(points, &metric, run)?;
        for (row, value) in lengths.iter_mut().enumerate() {
            *value = length(&metric, row, *value);
        }
        Ok((coordinates, lengths))
    })?;
    let shape = [points.len(), metric.embedded_dim()];
    Ok((export(py, coordinates, &shape)?, export_list(py, lengths)))
}

fn check_and_embed(points: Points, metric: &Metric, run: &Run) -> crate::Result<Embedded> {
    Inspector::new(metric, points, "X", run).inspect_all()?;
    metric.embed_all(points, "X", run)
}

fn read<'py>(
    X: &Object<'py>,
    metric: &Object<'py>,
    params: &Params<'py>,
) -> PyResult<(Coordinates<'py>, Metric)> {
    let py = X.py();
    let matrix = Coordinates::matrix(X, Missing::Refused)?;
    let given = GivenMetric::new(py, Some(metric), Some(params))?;
    let metric = given.for_points(call(py), matrix.points(), NanPolicy::Raise)?;
    Ok((matrix, metric))
}

/// Dask runs a task on each core, so a call takes one thread.
fn call(py: Python) -> Call {
    Call::new(py, "embed", Some(1))
}
