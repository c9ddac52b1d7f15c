//! The three index classes, and building them.

use pyo3::PyTypeInfo;
use pyo3::prelude::*;
use pyo3::types::PyType;

use super::Object;
use super::arguments::{self, one_each};
use super::arrays::{Coordinates, export_list};
use super::call::Call;
use super::index::Index;
use super::metrics::{self, Params};
use super::nodes::{Nodes, Trace};
use crate::{Algorithm, IndexOptions, Split};

/// The arguments of a build.
struct Order<'a, 'py> {
    X: &'a Object<'py>,
    metric: Option<&'a Object<'py>>,
    params: Option<&'a Params<'py>>,
    sample_weight: Option<&'a Object<'py>>,
    boxsize: Option<&'a Object<'py>>,
    n_jobs: Option<isize>,
}

impl Order<'_, '_> {
    /// With `auto_k`, the kind is the fastest for that many neighbours.
    fn build(self, mut options: IndexOptions, auto_k: Option<usize>) -> PyResult<Index> {
        // This is how `instance` passes an index through a constructor.
        if let Ok(ready) = self.X.cast_exact::<Index>() {
            return Ok(Index::new(ready.get().snapshot(), ready.get().n_jobs));
        }
        let (py, matrix) = (self.X.py(), Coordinates::matrix(self.X)?);
        let (call, points) = (Call::new(py, "build", self.n_jobs), matrix.points());
        let mut metric = metrics::for_points(call, py, &matrix, self.metric, self.params)?;
        if let Some(lengths) = one_each(self.boxsize, "boxsize", metric.dim())? {
            metric = metric.periodic(&lengths)?;
        }
        let weights = one_each(self.sample_weight, "sample_weight", points.len())?;
        let index = call.under(&metric).run(|run| {
            if let Some(k) = auto_k {
                options.algorithm = Algorithm::fastest(points, &metric, k, run);
            }
            crate::Index::build(points, weights.as_deref(), metric, options, run)
        })?;
        Ok(Index::new(index, self.n_jobs))
    }
}

/// Makes an object of the class for the index's kind, or of a subclass of that.
pub fn instance<'py>(
    py: Python<'py>,
    subclass: Option<&Bound<'py, PyType>>,
    index: Index,
) -> PyResult<Object<'py>> {
    let class = match index.snapshot().options().algorithm {
        Algorithm::KdTree => KDTree::type_object(py),
        Algorithm::BallTree => BallTree::type_object(py),
        Algorithm::Scan => BruteForce::type_object(py),
    };
    class.call_method1(pyo3::intern!(py, "__new__"), (subclass.unwrap_or(&class), index))
}

/// The index that should answer queries for about k neighbours soonest.
#[pyfunction]
pub fn auto_index<'py>(
    X: &Object<'py>,
    #[pyo3(from_py_with = arguments::k)] k: usize,
    #[pyo3(from_py_with = arguments::leaf_size)] leaf_size: Option<usize>,
    metric: &Object<'py>,
    metric_params: &Params<'py>,
    sample_weight: Option<&Object<'py>>,
    #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
) -> PyResult<Object<'py>> {
    let order = Order {
        X,
        metric: Some(metric),
        params: Some(metric_params),
        sample_weight,
        boxsize: None,
        n_jobs,
    };
    instance(
        X.py(),
        None,
        order.build(IndexOptions { leaf_size, ..IndexOptions::of(Algorithm::Scan) }, Some(k))?,
    )
}

/// What KDTree and BallTree share.
#[pyclass(frozen, subclass, extends = Index, module = "knnrs._knnrs")]
pub struct Tree;

impl Tree {
    fn build(
        order: Order,
        kind: Algorithm,
        leaf_size: Option<usize>,
        split: &str,
    ) -> PyResult<PyClassInitializer<Self>> {
        let options =
            IndexOptions { algorithm: kind, leaf_size, split: arguments::choice(split, "split")? };
        Ok(PyClassInitializer::from(order.build(options, None)?).add_subclass(Self))
    }
}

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
        signature = (X, leaf_size=None, metric=None, sample_weight=None, *, split="auto", boxsize=None, n_jobs=None, **metric_params),
        text_signature = "(X, leaf_size=None, metric='minkowski', sample_weight=None, *, split='auto', boxsize=None, n_jobs=None, **metric_params)"
    )]
    fn new<'py>(
        X: &Object<'py>,
        #[pyo3(from_py_with = arguments::leaf_size)] leaf_size: Option<usize>,
        metric: Option<&Object<'py>>,
        sample_weight: Option<&Object<'py>>,
        split: &str,
        boxsize: Option<&Object<'py>>,
        #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
        metric_params: Option<&Params<'py>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let order = Order { X, metric, params: metric_params, sample_weight, boxsize, n_jobs };
        Ok(Tree::build(order, Algorithm::KdTree, leaf_size, split)?.add_subclass(Self))
    }

    #[classattr]
    fn valid_metrics() -> Vec<&'static str> {
        metrics::valid_names(Algorithm::KdTree)
    }

    /// The length of each axis of the periodic box, inf where it is open, or None without a box.
    #[getter]
    fn boxsize<'py>(this: &Bound<'py, Self>) -> Option<Object<'py>> {
        let index = this.as_super().as_super().get().snapshot();
        index.metric().boxsize().map(|lengths| export_list(this.py(), lengths.to_vec()))
    }
}

#[doc = include_str!("doc/BallTree.txt")]
#[pyclass(frozen, subclass, extends = Tree, module = "knnrs")]
pub struct BallTree;

#[pymethods]
impl BallTree {
    #[new]
    #[pyo3(
        signature = (X, leaf_size=None, metric=None, sample_weight=None, *, split="auto", n_jobs=None, **metric_params),
        text_signature = "(X, leaf_size=None, metric='minkowski', sample_weight=None, *, split='auto', n_jobs=None, **metric_params)"
    )]
    fn new<'py>(
        X: &Object<'py>,
        #[pyo3(from_py_with = arguments::leaf_size)] leaf_size: Option<usize>,
        metric: Option<&Object<'py>>,
        sample_weight: Option<&Object<'py>>,
        split: &str,
        #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
        metric_params: Option<&Params<'py>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let order =
            Order { X, metric, params: metric_params, sample_weight, boxsize: None, n_jobs };
        Ok(Tree::build(order, Algorithm::BallTree, leaf_size, split)?.add_subclass(Self))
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
        signature = (X, metric=None, *, sample_weight=None, n_jobs=None, **metric_params),
        text_signature = "(X, metric='minkowski', *, sample_weight=None, n_jobs=None, **metric_params)"
    )]
    fn new<'py>(
        X: &Object<'py>,
        metric: Option<&Object<'py>>,
        sample_weight: Option<&Object<'py>>,
        #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
        metric_params: Option<&Params<'py>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let order =
            Order { X, metric, params: metric_params, sample_weight, boxsize: None, n_jobs };
        Ok(PyClassInitializer::from(order.build(IndexOptions::of(Algorithm::Scan), None)?)
            .add_subclass(Self))
    }

    #[classattr]
    fn valid_metrics() -> Vec<&'static str> {
        metrics::valid_names(Algorithm::Scan)
    }
}
