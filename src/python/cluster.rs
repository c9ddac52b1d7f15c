//! The spanning tree of an index, and what the DBSCAN and HDBSCAN estimators call.
//!
//! An index and a `DistanceMatrix` have the same two private methods, so that the estimators need
//! not tell them apart. Those methods know a point by its place among the live ones.

use pyo3::prelude::*;

use super::Object;
use super::arguments::{self, flag};
use super::arrays::Dense;
use super::call::Call;
use super::coordinates::{Coordinates, Missing};
use super::export::{export, export_list};
use super::index::Index;
use crate::base::error::ensure;
use crate::base::memory;
use crate::{DbscanLabels, DbscanOptions, Edge, HdbscanOptions, Reachability, Run};

/// Two arrays.
type Pair<'py> = (Object<'py>, Object<'py>);

fn min_samples(value: &Object) -> PyResult<usize> {
    arguments::positive(value, "min_samples")
}

#[pymethods]
impl Index {
    #[doc = include_str!("doc/spanning_tree.txt")]
    #[pyo3(signature = (min_samples=1))]
    fn spanning_tree<'py>(
        &self,
        py: Python<'py>,
        #[pyo3(from_py_with = min_samples)] min_samples: usize,
    ) -> PyResult<Pair<'py>> {
        let index = self.snapshot();
        let reachability = Reachability { min_samples, alpha: 1.0 };
        let tree = self.call(py, "spanning_tree", &index).run(|run| {
            let mut tree = EdgeArrays::new(&index.spanning_tree(reachability, run)?)?;
            if index.len() as i64 != index.next_id() {
                let ids = memory::collect(index.len(), index.ids())?;
                for end in &mut tree.ends {
                    *end = ids[*end as usize] as isize;
                }
            }
            Ok(tree)
        })?;
        tree.export(py)
    }

    /// The edges and their weights.
    fn _spanning_tree<'py>(
        &self,
        py: Python<'py>,
        #[pyo3(from_py_with = min_samples)] min_samples: usize,
        alpha: f64,
    ) -> PyResult<Pair<'py>> {
        let index = self.snapshot();
        let reachability = Reachability { min_samples, alpha };
        let call = self.call(py, "spanning_tree", &index);
        call.run(|run| EdgeArrays::new(&index.spanning_tree(reachability, run)?))?.export(py)
    }

    /// The label of each point, and a byte that is 1 for a core point.
    fn _dbscan<'py>(
        &self,
        py: Python<'py>,
        eps: f64,
        #[pyo3(from_py_with = min_samples)] min_samples: usize,
        sample_weight: Option<&Object>,
    ) -> PyResult<Pair<'py>> {
        let index = self.snapshot();
        let weights = arguments::one_each(sample_weight, "sample_weight", index.len())?;
        let options = DbscanOptions { eps, min_samples, weights: weights.as_deref() };
        let found = self.call(py, "DBSCAN", &index).run(|run| index.dbscan(options, run))?;
        Ok(export_dbscan(py, found))
    }
}

/// A square array or CSR matrix of distances, none of them negative or NaN. It is not copied.
#[pyclass(frozen, module = "knnrs._knnrs")]
pub struct DistanceMatrix {
    matrix: Py<PyAny>,
    n_jobs: Option<isize>,
}

#[pymethods]
impl DistanceMatrix {
    #[new]
    fn new(
        matrix: Py<PyAny>,
        #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
    ) -> Self {
        Self { matrix, n_jobs }
    }

    /// The edges and their weights.
    fn _spanning_tree<'py>(
        &self,
        py: Python<'py>,
        #[pyo3(from_py_with = min_samples)] min_samples: usize,
        alpha: f64,
    ) -> PyResult<Pair<'py>> {
        let reachability = Reachability { min_samples, alpha };
        let tree = self.run(py, "spanning_tree", |matrix, run| {
            EdgeArrays::new(&matrix.spanning_tree(reachability, run)?)
        })?;
        tree.export(py)
    }

    /// The label of each point, and a byte that is 1 for a core point.
    fn _dbscan<'py>(
        &self,
        py: Python<'py>,
        eps: f64,
        #[pyo3(from_py_with = min_samples)] min_samples: usize,
        sample_weight: Option<&Object>,
    ) -> PyResult<Pair<'py>> {
        let len = self.matrix.bind(py).getattr("shape")?.get_item(0)?.extract()?;
        let weights = arguments::one_each(sample_weight, "sample_weight", len)?;
        let options = DbscanOptions { eps, min_samples, weights: weights.as_deref() };
        let found = self.run(py, "DBSCAN", |matrix, run| matrix.dbscan(options, run))?;
        Ok(export_dbscan(py, found))
    }
}

impl DistanceMatrix {
    fn run<R: Send>(
        &self,
        py: Python,
        description: &'static str,
        job: impl FnOnce(&crate::DistanceMatrix, &Run) -> crate::Result<R> + Send,
    ) -> PyResult<R> {
        let given = self.matrix.bind(py);
        let call = Call::new(py, description, self.n_jobs);
        let Some(offsets) = given.getattr_opt("indptr")? else {
            let rows = Coordinates::matrix(given, Missing::Refused)?;
            let matrix = crate::DistanceMatrix::dense(rows.points())?;
            return call.run(|run| job(&matrix, run));
        };
        let offsets = Dense::integers(&offsets, "X")?;
        let columns = Dense::integers(&given.getattr("indices")?, "X")?;
        let values = Dense::reals(&given.getattr("data")?, "X")?;
        let matrix =
            crate::DistanceMatrix::sparse(offsets.values(), columns.values(), values.values())?;
        call.run(|run| job(&matrix, run))
    }
}

/// The label and the probability of each point that a spanning tree joins.
#[pyfunction]
pub fn hdbscan_labels<'py>(
    py: Python<'py>,
    edges: &Object,
    weights: &Object,
    min_cluster_size: usize,
    max_cluster_size: Option<usize>,
    method: &str,
    epsilon: f64,
    #[pyo3(from_py_with = flag)] allow_single_cluster: bool,
) -> PyResult<Pair<'py>> {
    let selection = arguments::choice(method, "cluster_selection_method")?;
    let options = HdbscanOptions {
        min_cluster_size,
        max_cluster_size,
        selection,
        epsilon,
        allow_single_cluster,
    };
    let edges = read_edges(edges, weights)?;
    let found =
        Call::new(py, "HDBSCAN", Some(1)).run(|run| crate::hdbscan(&edges, &options, run))?;
    Ok((export_list(py, found.labels), export_list(py, found.probabilities)))
}

/// Edges in the layout of NumPy.
struct EdgeArrays {
    /// Two for each edge.
    ends: Vec<isize>,
    weights: Vec<f64>,
}

impl EdgeArrays {
    fn new(edges: &[Edge]) -> crate::Result<Self> {
        let mut ends = memory::zeroed(2 * edges.len())?;
        let mut weights = memory::zeroed(edges.len())?;
        for ((ends, weight), edge) in ends.as_chunks_mut().0.iter_mut().zip(&mut weights).zip(edges)
        {
            *ends = [edge.low as isize, edge.high as isize];
            *weight = edge.weight;
        }
        Ok(Self { ends, weights })
    }

    fn export(self, py: Python<'_>) -> PyResult<Pair<'_>> {
        let ends = export(py, self.ends, &[self.weights.len(), 2])?;
        Ok((ends, export_list(py, self.weights)))
    }
}

/// The inverse of [`EdgeArrays::export`].
fn read_edges(ends: &Object, weights: &Object) -> PyResult<Vec<Edge>> {
    let ends = Dense::integers(ends, "edges")?;
    let weights = Dense::reals(weights, "weights")?;
    let len = weights.values().len();
    ensure!(ends.shape() == [len, 2], "edges must have two ends for each weight");
    let edge = |(&[low, high], &weight): (&[i64; 2], &f64)| Edge {
        weight,
        low: low as u32,
        high: high as u32,
    };
    let edges = ends.values().as_chunks().0.iter().zip(weights.values()).map(edge);
    Ok(memory::collect(len, edges)?)
}

fn export_dbscan(py: Python<'_>, found: DbscanLabels) -> Pair<'_> {
    (export_list(py, found.labels), export_list(py, found.is_core))
}
