//! The record of one search, for teaching and for plots.

use pyo3::prelude::*;
use pyo3::types::PyList;

use super::Object;
use super::coordinates::Coordinates;
use super::export::export_list;
use super::index::{Index, missing_values};
use super::nodes::Nodes;

/// The record of one search.
#[pyclass(frozen, get_all, module = "knnrs._knnrs")]
pub struct Trace {
    /// The distances of the nearest points, ascending.
    distances: Py<PyAny>,
    /// Their ids.
    rows: Py<PyAny>,
    /// The nodes that the search entered, in that order.
    visited: Py<PyList>,
    /// The children of those that it left out.
    pruned: Py<PyList>,
    /// How many distances to points it computed. One serves a whole node of identical points.
    n_distances: usize,
}

impl Trace {
    pub fn of(tree: &Bound<Index>, x: &Object, k: usize) -> PyResult<Self> {
        let py = tree.py();
        let index = tree.get().snapshot();
        let nodes = Nodes::of(tree)?;
        let query = Coordinates::queries(x, missing_values(&index))?;
        let point = query.points();

        let call = tree.get().call(py, "trace", &index);
        let trace = call.run(|run| nodes.outline.trace(point, k, run))?;
        Ok(Self {
            distances: export_list(py, trace.nearest.distances).unbind(),
            rows: export_list(py, trace.nearest.ids).unbind(),
            visited: nodes.list(py, trace.visited.len(), |step| trace.visited[step])?.unbind(),
            pruned: nodes.list(py, trace.pruned.len(), |step| trace.pruned[step])?.unbind(),
            n_distances: trace.measured,
        })
    }
}

#[pymethods]
impl Trace {
    fn __repr__(&self, py: Python) -> String {
        let Self { rows, n_distances, .. } = self;
        let visited = self.visited.bind(py).len();
        let pruned = self.pruned.bind(py).len();
        format!(
            "<Trace: rows {rows}, {visited} nodes visited, {pruned} pruned, \
             {n_distances} distances>"
        )
    }
}
