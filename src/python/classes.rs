//! The three index classes, and their constructors.

use pyo3::prelude::*;
use pyo3::types::PyType;
use pyo3::{PyTypeInfo, intern};

use super::Object;
use super::arguments;
use super::build::{BuildArguments, Choice, Prebuilt};
use super::export::export_list;
use super::index::Index;
use super::metrics::{self, Params};
use super::nodes::Nodes;
use super::trace::Trace;
use crate::{Algorithm, IndexOptions, Split};

/// The class for the index's algorithm.
pub fn class_of<'py>(py: Python<'py>, index: &Index) -> Bound<'py, PyType> {
    match index.snapshot().options().algorithm {
        Algorithm::KdTree => KDTree::type_object(py),
        Algorithm::BallTree => BallTree::type_object(py),
        Algorithm::Scan => BruteForce::type_object(py),
    }
}

/// Makes an object of the index's class, or of a subclass of that.
pub fn instance<'py>(
    py: Python<'py>,
    subclass: Option<&Bound<'py, PyType>>,
    index: Index,
) -> PyResult<Object<'py>> {
    let class = class_of(py, &index);
    class.call_method1(intern!(py, "__new__"), (subclass.unwrap_or(&class), Prebuilt(index)))
}

/// The index that should answer queries for about k neighbours soonest.
#[pyfunction]
pub fn auto_index<'py>(
    X: &Object<'py>,
    #[pyo3(from_py_with = arguments::k)] k: usize,
    #[pyo3(from_py_with = arguments::leaf_size)] leaf_size: Option<usize>,
    metric: Option<&Object<'py>>,
    metric_params: Option<&Params<'py>>,
    sample_weight: Option<&Object<'py>>,
    #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
) -> PyResult<Object<'py>> {
    let options = IndexOptions { leaf_size, ..IndexOptions::of(Algorithm::Scan) };
    let given = BuildArguments { X, metric, metric_params, sample_weight, boxsize: None, n_jobs };
    instance(X.py(), None, given.build(options, Choice::Fastest { k })?)
}

/// What KDTree and BallTree share.
#[pyclass(frozen, subclass, extends = Index, module = "knnrs._knnrs")]
pub struct Tree;

#[pymethods]
impl Tree {
    /// The most points in a leaf.
    #[getter]
    fn leaf_size(this: &Bound<Self>) -> usize {
        this.as_super().get().snapshot().options().leaf_size()
    }

    /// The name of the split rule.
    #[getter]
    fn split(this: &Bound<Self>) -> &'static str {
        match this.as_super().get().snapshot().options().split {
            Split::Auto => "auto",
            Split::Median => "median",
            Split::Pivot => "pivot",
        }
    }

    #[doc = include_str!("doc/nodes.txt")]
    fn nodes(this: &Bound<Self>) -> PyResult<Nodes> {
        Nodes::of(this.as_super())
    }

    #[doc = include_str!("doc/trace.txt")]
    #[pyo3(signature = (x, k=1))]
    fn trace(
        this: &Bound<Self>,
        x: &Object,
        #[pyo3(from_py_with = arguments::k)] k: usize,
    ) -> PyResult<Trace> {
        Trace::of(this.as_super(), x, k)
    }
}

#[doc = include_str!("doc/KDTree.txt")]
#[pyclass(frozen, subclass, extends = Tree, module = "knnrs")]
pub struct KDTree;

#[pymethods]
impl KDTree {
    #[new]
    #[pyo3(
        signature = (
            X, leaf_size=None, metric=None, sample_weight=None,
            *, split="auto", boxsize=None, n_jobs=None, nan_policy="raise", **metric_params
        ),
        text_signature = "(X, leaf_size=None, metric='minkowski', sample_weight=None, \
            *, split='auto', boxsize=None, n_jobs=None, nan_policy='raise', **metric_params)"
    )]
    fn new<'py>(
        X: &Object<'py>,
        #[pyo3(from_py_with = arguments::leaf_size)] leaf_size: Option<usize>,
        metric: Option<&Object<'py>>,
        sample_weight: Option<&Object<'py>>,
        split: &str,
        boxsize: Option<&Object<'py>>,
        #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
        nan_policy: &str,
        metric_params: Option<&Params<'py>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let options = IndexOptions {
            leaf_size,
            split: arguments::choice(split, "split")?,
            nan_policy: arguments::choice(nan_policy, "nan_policy")?,
            ..IndexOptions::of(Algorithm::KdTree)
        };
        let given = BuildArguments { X, metric, metric_params, sample_weight, boxsize, n_jobs };
        let index = given.build(options, Choice::AsGiven)?;
        Ok(PyClassInitializer::from(index).add_subclass(Tree).add_subclass(Self))
    }

    #[classattr]
    fn valid_metrics() -> Vec<&'static str> {
        metrics::valid_names(Algorithm::KdTree)
    }

    /// The length of each axis of the periodic box, inf where it is open, or None without a box.
    #[getter]
    fn boxsize<'py>(this: &Bound<'py, Self>) -> Option<Object<'py>> {
        let index = this.as_super().as_super().get().snapshot();
        let lengths = index.metric().boxsize()?;
        Some(export_list(this.py(), lengths.to_vec()))
    }
}

#[doc = include_str!("doc/BallTree.txt")]
#[pyclass(frozen, subclass, extends = Tree, module = "knnrs")]
pub struct BallTree;

#[pymethods]
impl BallTree {
    #[new]
    #[pyo3(
        signature = (
            X, leaf_size=None, metric=None, sample_weight=None,
            *, split="auto", n_jobs=None, nan_policy="raise", **metric_params
        ),
        text_signature = "(X, leaf_size=None, metric='minkowski', sample_weight=None, \
            *, split='auto', n_jobs=None, nan_policy='raise', **metric_params)"
    )]
    fn new<'py>(
        X: &Object<'py>,
        #[pyo3(from_py_with = arguments::leaf_size)] leaf_size: Option<usize>,
        metric: Option<&Object<'py>>,
        sample_weight: Option<&Object<'py>>,
        split: &str,
        #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
        nan_policy: &str,
        metric_params: Option<&Params<'py>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let options = IndexOptions {
            leaf_size,
            split: arguments::choice(split, "split")?,
            nan_policy: arguments::choice(nan_policy, "nan_policy")?,
            ..IndexOptions::of(Algorithm::BallTree)
        };
        let given =
            BuildArguments { X, metric, metric_params, sample_weight, boxsize: None, n_jobs };
        let index = given.build(options, Choice::AsGiven)?;
        Ok(PyClassInitializer::from(index).add_subclass(Tree).add_subclass(Self))
    }

    #[classattr]
    fn valid_metrics() -> Vec<&'static str> {
        metrics::valid_names(Algorithm::BallTree)
    }
}

#[doc = include_str!("doc/BruteForce.txt")]
#[pyclass(frozen, subclass, extends = Index, module = "knnrs")]
pub struct BruteForce;

#[pymethods]
impl BruteForce {
    #[new]
    #[pyo3(
        signature = (
            X, metric=None,
            *, sample_weight=None, n_jobs=None, nan_policy="raise", **metric_params
        ),
        text_signature = "(X, metric='minkowski', \
            *, sample_weight=None, n_jobs=None, nan_policy='raise', **metric_params)"
    )]
    fn new<'py>(
        X: &Object<'py>,
        metric: Option<&Object<'py>>,
        sample_weight: Option<&Object<'py>>,
        #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
        nan_policy: &str,
        metric_params: Option<&Params<'py>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let options = IndexOptions {
            nan_policy: arguments::choice(nan_policy, "nan_policy")?,
            ..IndexOptions::of(Algorithm::Scan)
        };
        let given =
            BuildArguments { X, metric, metric_params, sample_weight, boxsize: None, n_jobs };
        let index = given.build(options, Choice::AsGiven)?;
        Ok(PyClassInitializer::from(index).add_subclass(Self))
    }

    #[classattr]
    fn valid_metrics() -> Vec<&'static str> {
        metrics::valid_names(Algorithm::Scan)
    }
}
