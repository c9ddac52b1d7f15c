//! Metrics by name or as callables, and their parameters.

use std::any::Any;
use std::sync::Arc;

use numpy::PyArray1;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use super::Object;
use super::arguments::Numbers;
use super::arrays::{Coordinates, Dense, export, export_list};
use super::call::Call;
use crate::base::error::ensure;
use crate::{Algorithm, Callback, Family, Metric, MetricKind, Moments};

pub type Params<'py> = Bound<'py, PyDict>;

const ALIASES: [(&str, &str); 5] = [
    ("p", "minkowski"),
    ("l2", "euclidean"),
    ("l1", "manhattan"),
    ("cityblock", "manhattan"),
    ("infinity", "chebyshev"),
];

/// The names that an index of this kind takes.
pub fn valid_names(kind: Algorithm) -> Vec<&'static str> {
    let plain = MetricKind::PLAIN
        .into_iter()
        .filter(|formula| kind.accepts(formula.family()))
        .map(|formula| formula.name());
    let others = ["minkowski", "seuclidean", "mahalanobis"]
        .into_iter()
        .chain(ALIASES.map(|(alias, _)| alias));
    plain.chain(others).chain(kind.accepts(Family::Triangle).then_some("pyfunc")).collect()
}

/// A Python function of two points, and its keyword arguments.
pub struct Callable {
    pub function: Py<PyAny>,
    pub params: Py<PyDict>,
}

impl Callable {
    pub fn of(metric: &Metric) -> Option<&Self> {
        let MetricKind::Callable(Some(callback)) = metric.kind() else { return None };
        (&**callback as &dyn Any).downcast_ref()
    }
}

impl Callback for Callable {
    fn distance(&self, query: &[f64], point: &[f64]) -> crate::Result<f64> {
        Ok(Python::attach(|py| {
            let points = (PyArray1::from_slice(py, query), PyArray1::from_slice(py, point));
            let distance = self.function.bind(py).call(points, Some(self.params.bind(py)))?;
            distance.extract().map_err(|_| {
                PyTypeError::new_err(format!("Custom distance function must accept two vectors and return a float. It returned {distance:?}"))
            })
        })?)
    }
}

/// Reads a metric, which is Minkowski's if it is `None`. Missing parameters come from `moments`,
/// which is told whether they need covariances.
pub fn formula(
    py: Python,
    metric: Option<&Object>,
    params: Option<&Params>,
    moments: impl FnOnce(bool) -> PyResult<Moments>,
) -> PyResult<MetricKind> {
    let params = params.map_or_else(|| Ok(PyDict::new(py)), Bound::copy)?;
    let take = |name| {
        params
            .call_method1("pop", (name, py.None()))
            .map(|value| (!value.is_none()).then_some(value))
    };
    let array = |name| {
        take(name)?.map(|value| Ok(Dense::reals(&value, name)?.values().to_vec())).transpose()
            as PyResult<_>
    };
    let callable = |function: Object| {
        Ok(MetricKind::Callable(Some(Arc::new(Callable {
            function: function.unbind(),
            params: params.clone().unbind(),
        }))))
    };
    let given = match metric {
        None => "minkowski",
        Some(function) if function.is_callable() => return callable(function.clone()),
        Some(name) => name
            .cast::<PyString>()
            .map_err(|_| {
                PyTypeError::new_err(format!("metric must be a name or a callable, not {name:?}"))
            })?
            .to_str()?,
    };
    let name = ALIASES.iter().find(|(alias, _)| *alias == given).map_or(given, |(_, name)| name);
    let formula =
        match name {
            "pyfunc" => {
                return callable(take("func")?.filter(Bound::is_callable).ok_or_else(|| {
                    PyTypeError::new_err("the metric pyfunc needs a callable func")
                })?);
            }
            "minkowski" => match take("p")?.map(|p| Numbers::new(&p, "p")).transpose()? {
                None => MetricKind::Minkowski { p: 2.0, w: array("w")? },
                Some(Numbers::One(p)) => MetricKind::Minkowski { p, w: array("w")? },
                Some(Numbers::Many(_)) => return Err(PyTypeError::new_err("p must be a number")),
            },
            "seuclidean" => MetricKind::Seuclidean {
                variances: array("V")?
                    .map_or_else(|| Ok(moments(false)?.variances()?) as PyResult<_>, Ok)?,
            },
            "mahalanobis" => {
                let invert = |covariance| {
                    Ok(Dense::reals(
                        &py.import("numpy.linalg")?.call_method1("inv", (covariance,))?,
                        "V",
                    )?
                    .values()
                    .to_vec()) as PyResult<_>
                };
                let inverse_covariance = match array("VI")? {
                    Some(given) => given,
                    None => take("V")?
                        .map_or_else(|| Ok(moments(true)?.inverse_covariance()?), invert)?,
                };
                MetricKind::Mahalanobis { inverse_covariance }
            }
            _ => MetricKind::PLAIN.into_iter().find(|formula| formula.name() == name).ok_or_else(
                || {
                    PyValueError::new_err(format!(
                        "metric {name:?} is unknown; choose from {}",
                        valid_names(Algorithm::Scan).join(", ")
                    ))
                },
            )?,
        };
    match params.keys().iter().next() {
        Some(unused) => Err(PyTypeError::new_err(format!(
            "got the keyword argument {unused:?}, which the metric {given} does not take"
        ))),
        None => Ok(formula),
    }
}

/// The metric of an index on `points`.
pub fn for_points(
    call: Call,
    py: Python,
    points: &Coordinates,
    metric: Option<&Object>,
    params: Option<&Params>,
) -> PyResult<Metric> {
    let points = points.points();
    let moments = |covariances| {
        let mut moments = Moments::new(points.dim, covariances)?;
        call.run(|run| moments.fold(points, run)).map(|()| moments)
    };
    Ok(Metric::new(formula(py, metric, params, moments)?, points.dim)?)
}

/// The parameters from which [`formula`] gives the same again.
pub fn params_of<'py>(py: Python<'py>, metric: &Metric) -> PyResult<Params<'py>> {
    let (params, dim) = (
        Callable::of(metric)
            .map_or_else(|| Ok(PyDict::new(py)), |callable| callable.params.bind(py).copy())?,
        metric.dim(),
    );
    match metric.kind().clone() {
        MetricKind::Minkowski { p, w } => {
            params.set_item("p", p)?;
            w.map(|w| params.set_item("w", export_list(py, w))).transpose()?;
        }
        MetricKind::Seuclidean { variances } => params.set_item("V", export_list(py, variances))?,
        MetricKind::Mahalanobis { inverse_covariance } => {
            params.set_item("VI", export(py, inverse_covariance, &[dim, dim], None))?
        }
        _ => {}
    }
    Ok(params)
}

#[doc = include_str!("doc/distance.txt")]
#[pyfunction]
#[pyo3(signature = (x, y, metric=None, **params), text_signature = "(x, y, metric='minkowski', **params)")]
pub fn distance(
    py: Python,
    x: &Object,
    y: &Object,
    metric: Option<&Object>,
    params: Option<&Params>,
) -> PyResult<f64> {
    let (x, y) = (Dense::reals(x, "x")?, Dense::reals(y, "y")?);
    ensure!(
        x.shape().len() == 1 && y.shape().len() == 1,
        "x and y must each be one point, in an array with 1 axis"
    );
    let no_data = |_| {
        Err(PyValueError::new_err("V or VI must be given, since two points do not determine it"))
    };
    Ok(Metric::new(formula(py, metric, params, no_data)?, x.values().len())?
        .distance(x.values(), y.values())?)
}

/// Moments as an array: the number of rows and of columns, the means, then the products.
fn moments_from(state: &Object) -> PyResult<Moments> {
    let state = Dense::reals(state, "state")?;
    let parts = state
        .values()
        .split_first_chunk()
        .and_then(|(&[count, dim], rest)| Some((count, rest.split_at_checked(dim as usize)?)));
    match parts {
        Some((count, (means, products)))
            if !means.is_empty() && [means.len(), means.len().pow(2)].contains(&products.len()) =>
        {
            Ok(Moments { count, means: means.to_vec(), products: products.to_vec() })
        }
        _ => Err(PyValueError::new_err("state must be a result of fold_moments")),
    }
}

/// Take more rows into the sums from which V or VI is worked out.
#[pyfunction]
pub fn fold_moments<'py>(
    X: &Object<'py>,
    metric: &str,
    state: Option<&Object>,
) -> PyResult<Object<'py>> {
    let matrix = Coordinates::matrix(X)?;
    let points = matrix.points();
    let mut moments = state
        .map_or_else(|| Ok(Moments::new(points.dim, metric == "mahalanobis")?), moments_from)?;
    Call::new(X.py(), "moments", Some(1)).run(|run| moments.fold(points, run))?;
    Ok(export_list(
        X.py(),
        [vec![moments.count, points.dim as f64], moments.means, moments.products].concat(),
    ))
}

/// The parameters that an index on all the folded rows would have.
#[pyfunction]
pub fn params_from_moments<'py>(metric: &Object<'py>, state: &Object) -> PyResult<Params<'py>> {
    let (py, moments) = (metric.py(), moments_from(state)?);
    let dim = moments.means.len();
    params_of(py, &Metric::new(formula(py, Some(metric), None, |_| Ok(moments))?, dim)?)
}
