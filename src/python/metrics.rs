//! Metrics by name or as callables, and their parameters as keyword arguments.
//!
//! Nothing here knows a particular metric: each declares its own names and parameters in the core.

use std::borrow::Cow;
use std::sync::Arc;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use super::arguments::Numbers;
use super::arrays::Dense;
use super::call::Call;
use super::callable::Callable;
use super::export::{export, export_list};
use super::{Object, input};
use crate::base::error::ensure;
use crate::base::memory;
use crate::{
    Algorithm, Arguments, Callback, Error, Metric, MetricKind, NanPolicy, Points, Result, Run,
    Statistic, Value,
};

pub type Params<'py> = Bound<'py, PyDict>;

/// Works out a parameter that was not given.
pub type TrainingData<'a> = &'a dyn Fn(Statistic) -> PyResult<Vec<f64>>;

/// The names that an index of this kind takes.
pub fn valid_names(algorithm: Algorithm) -> Vec<&'static str> {
    let mut names = Vec::new();
    for kind in MetricKind::all() {
        if algorithm.accepts(kind.family()) {
            names.push(kind.name());
            names.extend(kind.aliases());
        }
    }
    names
}

/// The names of the metrics that take sparse points.
#[pyfunction]
pub fn sparse_metrics() -> Vec<&'static str> {
    names_of(MetricKind::takes_sparse)
}

/// The names of the metrics under which NaN is a missing value.
#[pyfunction]
pub fn metrics_with_gaps() -> Vec<&'static str> {
    names_of(MetricKind::takes_nan)
}

fn names_of(is_chosen: fn(&MetricKind) -> bool) -> Vec<&'static str> {
    let mut names = Vec::new();
    for kind in MetricKind::all().into_iter().filter(is_chosen) {
        names.push(kind.name());
        names.extend(kind.aliases());
    }
    names
}

/// The keyword arguments that a metric has not yet taken.
struct Keywords<'a, 'py> {
    unused: Params<'py>,
    /// The metric itself, if it was given as a function.
    function: Option<&'a Object<'py>>,
    training_data: TrainingData<'a>,
}

impl<'py> Keywords<'_, 'py> {
    /// An argument of `None` counts as left out.
    fn take(&mut self, name: &str) -> PyResult<Option<Object<'py>>> {
        let value = self.unused.call_method1("pop", (name, self.unused.py().None()))?;
        Ok((!value.is_none()).then_some(value))
    }
}

fn copied(values: &[f64]) -> Result<Vec<f64>> {
    memory::collect(values.len(), values.iter().copied())
}

fn wrong_type(name: &str, expected: &str, value: &Object) -> Error {
    PyTypeError::new_err(format!("{name} must be {expected}, not {value:?}")).into()
}

impl Arguments for Keywords<'_, '_> {
    fn flag(&mut self, name: &str) -> Result<Option<bool>> {
        let Some(value) = self.take(name)? else { return Ok(None) };
        value.extract().map(Some).map_err(|_| wrong_type(name, "True or False", &value))
    }

    fn number(&mut self, name: &str) -> Result<Option<f64>> {
        let Some(value) = self.take(name)? else { return Ok(None) };
        match Numbers::new(&value, name)? {
            Numbers::One(number) => Ok(Some(number)),
            Numbers::Many(_) => Err(wrong_type(name, "a number", &value)),
        }
    }

    fn numbers(&mut self, name: &str) -> Result<Option<Vec<f64>>> {
        let Some(value) = self.take(name)? else { return Ok(None) };
        copied(Dense::reals(&value, name)?.values()).map(Some)
    }

    fn columns(&mut self, name: &str) -> Result<Option<Vec<usize>>> {
        let Some(value) = self.take(name)? else { return Ok(None) };
        let refuse = || wrong_type(name, "a list of column numbers, counted from 0", &value);
        let mut columns = Vec::new();
        for column in value.try_iter().map_err(|_| refuse())? {
            let column = column?;
            // A mask would pass for the columns 0 and 1.
            if column.extract::<bool>().is_ok() {
                return Err(refuse());
            }
            memory::reserve(&mut columns, 1)?;
            columns.push(column.extract().map_err(|_| refuse())?);
        }
        Ok(Some(columns))
    }

    fn inverse(&mut self, name: &str) -> Result<Option<Vec<f64>>> {
        let Some(value) = self.take(name)? else { return Ok(None) };
        let matrix = Dense::reals(&value, name)?;
        let is_square = matches!(matrix.shape(), [rows, columns] if rows == columns);
        ensure!(is_square, "{name} must be a square matrix, with a row for each column of X");
        ensure!(matrix.values().iter().all(|value| value.is_finite()), "{name} must be finite");
        let linalg = value.py().import("numpy.linalg")?;
        match linalg.call_method1("inv", (value,)) {
            Ok(inverse) => copied(Dense::reals(&inverse, name)?.values()).map(Some),
            Err(error) if error.is_instance(linalg.py(), &linalg.getattr("LinAlgError")?) => {
                Err(Error::Invalid(format!(
                    "{name} is singular; give its pseudo-inverse, from np.linalg.pinv, in its place"
                )))
            }
            Err(error) => Err(error.into()),
        }
    }

    fn function(&mut self, name: &str) -> Result<Arc<dyn Callback>> {
        let function = match self.function {
            Some(function) => Some(function.clone()),
            None => self.take(name)?.filter(Bound::is_callable),
        };
        let function = function.ok_or_else(|| {
            PyTypeError::new_err(format!("the metric pyfunc needs a callable {name}"))
        })?;
        let params = self.unused.copy()?;
        self.unused.clear();
        Ok(Arc::new(Callable::new(function.unbind(), params.unbind())))
    }

    fn statistic(&mut self, statistic: Statistic) -> Result<Vec<f64>> {
        Ok((self.training_data)(statistic)?)
    }
}

/// The metric that a name or a function stands for, without its parameters. `None` is Minkowski's.
fn lookup(metric: Option<&Object>) -> PyResult<MetricKind> {
    let name = match metric {
        None => "minkowski",
        Some(function) if function.is_callable() => "pyfunc",
        Some(name) => name
            .cast::<PyString>()
            .map_err(|_| wrong_type("metric", "a name or a callable", name))?
            .to_str()?,
    };
    MetricKind::named(name).ok_or_else(|| {
        let names = valid_names(Algorithm::Scan).join(", ");
        PyValueError::new_err(format!("metric {name:?} is unknown; choose from {names}"))
    })
}

/// Reads a metric and its parameters.
pub fn formula<'py>(
    py: Python<'py>,
    metric: Option<&Object<'py>>,
    params: Option<&Params<'py>>,
    training_data: TrainingData,
) -> PyResult<MetricKind> {
    let mut keywords = Keywords {
        unused: params.map_or_else(|| Ok(PyDict::new(py)), Bound::copy)?,
        function: metric.filter(|metric| metric.is_callable()),
        training_data,
    };
    let kind = lookup(metric)?.with_arguments(&mut keywords)?;
    match keywords.unused.keys().iter().next() {
        Some(unused) => Err(PyTypeError::new_err(format!(
            "got the keyword argument {unused:?}, which the metric {} does not take",
            kind.name()
        ))),
        None => Ok(kind),
    }
}

/// The arguments `metric` and `**metric_params`, with any `DistanceMetric` object unwrapped.
pub struct GivenMetric<'py> {
    metric: Option<Object<'py>>,
    params: Params<'py>,
}

impl<'py> GivenMetric<'py> {
    pub fn new(
        py: Python<'py>,
        metric: Option<&Object<'py>>,
        params: Option<&Params<'py>>,
    ) -> PyResult<Self> {
        let mut given = Self { metric: metric.cloned(), params: PyDict::new(py) };
        if let Some(object) = metric.filter(|metric| !metric.is_instance_of::<PyString>()) {
            (given.metric, given.params) =
                input::convert(py, "unwrap_metric", (object,))?.extract()?;
        }
        if let Some(params) = params {
            given.params.update(params.as_mapping())?;
        }
        Ok(given)
    }

    /// Whether it takes NaN for a missing value.
    pub fn takes_nan(&self) -> bool {
        lookup(self.metric.as_ref()).is_ok_and(|kind| kind.takes_nan())
    }

    fn kind(&self, training_data: TrainingData) -> PyResult<MetricKind> {
        formula(self.params.py(), self.metric.as_ref(), Some(&self.params), training_data)
    }

    /// The metric of an index on `points`. Rows that it omits have no say in the parameters.
    pub fn for_points(&self, call: Call, points: Points, policy: NanPolicy) -> PyResult<Metric> {
        let takes_nan = self.takes_nan();
        let work_out = |statistic: Statistic, run: &Run| {
            let kept = policy.kept_rows(points, takes_nan, run)?;
            statistic.of(kept.as_ref().map_or(points, |kept| kept.points(points.dim)), run)
        };
        let kind = self.kind(&|statistic| call.run(|run| work_out(statistic, run)))?;
        let dim = if kind.is_packed() { 8 * points.dim } else { points.dim };
        call.run(|run| Metric::build(kind, dim, run))
    }

    /// The metric of an index on sparse points of `dim` columns.
    pub fn for_sparse_points(&self, dim: usize) -> PyResult<Metric> {
        let refuse = |name: &str| {
            let names = sparse_metrics().join(", ");
            PyValueError::new_err(format!(
                "metric {name} is not valid for sparse input; choose from {names}"
            ))
        };
        let kind =
            self.kind(&|statistic| Err(refuse(&format!("with {}", statistic.parameter()))))?;
        // None of these metrics depends on the number of columns, so there may be more than usual.
        let metric = Metric::new(kind, dim.min(crate::MOST_COLUMNS))?;
        if metric.sparse().is_none() && !metric.is_packed() {
            return Err(refuse(metric.name()));
        }
        Ok(metric)
    }
}

/// The parameters from which [`formula`] gives the same again.
pub fn params_of<'py>(py: Python<'py>, metric: &Metric) -> PyResult<Params<'py>> {
    if let Some(callable) = Callable::of(metric) {
        return callable.params.bind(py).copy();
    }
    let dim = metric.dim();
    let params = PyDict::new(py);
    for (name, value) in metric.kind().arguments() {
        match value {
            Value::Flag(flag) => params.set_item(name, flag),
            Value::Number(number) => params.set_item(name, number),
            Value::Columns(columns) => params.set_item(name, columns),
            Value::List(values) => params.set_item(name, export_list(py, copied(values)?)),
            Value::Matrix(values) => {
                params.set_item(name, export(py, copied(values)?, &[dim, dim])?)
            }
        }?;
    }
    Ok(params)
}

#[doc = include_str!("doc/distance.txt")]
#[pyfunction]
#[pyo3(
    signature = (x, y, metric=None, **params),
    text_signature = "(x, y, metric='minkowski', **params)"
)]
pub fn distance<'py>(
    py: Python<'py>,
    x: &Object,
    y: &Object,
    metric: Option<&Object<'py>>,
    params: Option<&Params<'py>>,
) -> PyResult<f64> {
    let no_data = |statistic: Statistic| {
        let name = statistic.parameter();
        Err(PyValueError::new_err(format!(
            "{name} must be given, since two points do not determine it"
        )))
    };
    let kind = GivenMetric::new(py, metric, params)?.kind(&no_data)?;
    let x = Dense::reals(x, "x")?;
    let x = coordinates(&x, "x", &kind)?;
    let y = Dense::reals(y, "y")?;
    let y = coordinates(&y, "y", &kind)?;
    let call = Call::new(py, "distance", Some(1)).keeping_gil_if(true);
    Ok(call.run(|run| Metric::build(kind, x.len(), run))?.distance(&x, &y)?)
}

/// The coordinates of the point called `name`, unpacked if need be.
fn coordinates<'a>(
    point: &'a Dense<f64>,
    name: &str,
    kind: &MetricKind,
) -> PyResult<Cow<'a, [f64]>> {
    ensure!(point.shape().len() == 1, "x and y must each be one point, in an array with 1 axis");
    let values = point.values();
    if !kind.is_packed() {
        return Ok(values.into());
    }
    ensure!(
        values.iter().all(|&value| value == f64::from(value as u8)),
        "with packed=True, {name} must hold bytes, as np.packbits gives them"
    );
    let bits = |&byte: &f64| (0..8).rev().map(move |bit| f64::from(byte as u8 >> bit & 1));
    Ok(memory::collect(8 * values.len(), values.iter().flat_map(bits))?.into())
}
