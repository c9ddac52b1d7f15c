//! The views into a tree: its nodes, and the record of a search.

use std::fmt::Write;
use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyList, PySlice};

use super::Object;
use super::arrays::{Coordinates, export_list};
use super::index::Index;
use crate::{NodeView, Outline, Region};

/// The nodes of a tree in preorder: a sequence that prints as an outline.
#[pyclass(frozen, sequence, module = "knnrs._knnrs")]
pub struct Nodes(Arc<Outline>);

impl Nodes {
    pub fn of(tree: &Bound<Index>) -> PyResult<Self> {
        let index = tree.get().snapshot();
        Ok(Self(Arc::new(
            tree.get().call(tree.py(), "nodes", &index).run(|run| Outline::new(&index, run))?,
        )))
    }

    fn at(&self, place: usize) -> Node {
        Node { outline: self.0.clone(), place }
    }

    fn list<'py>(
        &self,
        py: Python<'py>,
        places: impl Iterator<Item = usize>,
    ) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, places.map(|place| self.at(place)).collect::<Vec<_>>())
    }
}

#[pymethods]
impl Nodes {
    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        self.list(py, 0..self.0.len())?.try_iter()
    }

    fn __getitem__<'py>(&self, key: &Object<'py>) -> PyResult<Object<'py>> {
        let (py, len) = (key.py(), self.0.len() as isize);
        if let Ok(slice) = key.cast::<PySlice>() {
            let range = slice.indices(len)?;
            return self
                .list(
                    py,
                    (0..range.slicelength as isize)
                        .map(|n| (range.start + n * range.step) as usize),
                )
                .map(Bound::into_any);
        }
        match key.extract::<isize>()? {
            place if (-len..len).contains(&place) => {
                self.at(place.rem_euclid(len) as usize).into_bound_py_any(py)
            }
            _ => Err(PyIndexError::new_err("node index out of range")),
        }
    }

    fn __repr__(&self) -> String {
        const MOST_LINES: usize = 100;
        let mut at_depth = [0; crate::tree::DEEPEST + 1];
        (0..self.0.len()).for_each(|place| at_depth[self.0.node(place).depth] += 1);
        let levels = (1..=at_depth.len())
            .take_while(|&levels| at_depth[..levels].iter().sum::<usize>() <= MOST_LINES)
            .count();
        let shown =
            (0..self.0.len()).map(|place| self.at(place)).filter(|node| node.depth() < levels);
        let mut lines: Vec<_> =
            shown.map(|node| "  ".repeat(node.depth()) + &node.summary()).collect();
        if lines.len() < self.0.len() {
            lines.push(format!("... and {} deeper nodes", self.0.len() - lines.len()));
        }
        lines.join("\n")
    }
}

/// A node of a tree. `int(node)` is its place in `nodes()`, by which nodes are compared.
#[pyclass(frozen, module = "knnrs._knnrs")]
pub struct Node {
    outline: Arc<Outline>,
    place: usize,
}

impl Node {
    fn view(&self) -> NodeView<'_> {
        self.outline.node(self.place)
    }

    fn summary(&self) -> String {
        let NodeView { len, pivot, .. } = self.view();
        let short = |value: f64| format!("{value:.4e}").parse().unwrap_or(value);
        let mut summary = format!("{len} point{}", if len == 1 { "" } else { "s" });
        let details = [
            pivot.map(|id| format!("pivot {id}")),
            self.axis()
                .zip(self.threshold())
                .map(|(axis, threshold)| format!("axis {axis} at {:?}", short(threshold))),
            self.radius().map(|radius| format!("radius {:?}", short(radius))),
            self.is_leaf().then(|| "leaf".into()),
        ];
        details.iter().flatten().for_each(|detail| _ = write!(summary, ", {detail}"));
        summary
    }

    fn corners(&self) -> Option<[&[f64]; 2]> {
        let Region::Box { lower, upper } = self.view().region else { return None };
        Some([lower, upper])
    }

    fn ball(&self) -> Option<(&[f64], f64)> {
        let Region::Ball { centre, radius } = self.view().region else { return None };
        Some((centre, radius))
    }
}

#[pymethods]
impl Node {
    fn __index__(&self) -> usize {
        self.place
    }

    fn __eq__(&self, other: &Object) -> bool {
        other.extract::<usize>().is_ok_and(|place| place == self.place)
    }

    fn __hash__(&self) -> usize {
        self.place
    }

    fn __repr__(&self) -> String {
        format!("<Node {} at depth {}: {}>", self.place, self.depth(), self.summary())
    }

    /// 0 at the root.
    #[getter]
    fn depth(&self) -> usize {
        self.view().depth
    }

    /// The ids of all the points beneath it, its pivot included.
    #[getter]
    fn rows<'py>(&self, py: Python<'py>) -> Object<'py> {
        export_list(py, self.outline.ids(self.place).map(|id| id as isize).collect())
    }

    /// Whether it has no children.
    #[getter]
    fn is_leaf(&self) -> bool {
        self.view().cut.is_none()
    }

    /// In a classic tree, the id of the point that stays at the node.
    #[getter]
    fn pivot(&self) -> Option<i64> {
        self.view().pivot
    }

    /// In a kd-tree, the axis along which an inner node divides its points.
    #[getter]
    fn axis(&self) -> Option<usize> {
        self.corners().and(self.view().cut).map(|(axis, _)| axis)
    }

    /// In a kd-tree, the coordinate at which an inner node divides its points.
    #[getter]
    fn threshold(&self) -> Option<f64> {
        self.corners().and(self.view().cut).map(|(_, threshold)| threshold)
    }

    /// In a kd-tree, the lower corner of the smallest box around its points.
    #[getter]
    fn lower<'py>(&self, py: Python<'py>) -> Option<Object<'py>> {
        self.corners().map(|[lower, _]| export_list(py, lower.to_vec()))
    }

    /// In a kd-tree, the upper corner of the smallest box around its points.
    #[getter]
    fn upper<'py>(&self, py: Python<'py>) -> Option<Object<'py>> {
        self.corners().map(|[_, upper]| export_list(py, upper.to_vec()))
    }

    /// In a ball tree, the centre of its ball.
    #[getter]
    fn center<'py>(&self, py: Python<'py>) -> Option<Object<'py>> {
        self.ball().map(|(centre, _)| export_list(py, centre.to_vec()))
    }

    /// In a ball tree, the radius of its ball.
    #[getter]
    fn radius(&self) -> Option<f64> {
        self.ball().map(|(_, radius)| radius)
    }
}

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
        let (py, nodes, query) = (tree.py(), Nodes::of(tree)?, Coordinates::queries(x)?);
        let point = query.points();
        let trace = tree
            .get()
            .call(py, "trace", &tree.get().snapshot())
            .run(|run| nodes.0.trace(point, k, run))?;
        Ok(Self {
            distances: export_list(py, trace.nearest.distances).unbind(),
            rows: export_list(py, trace.nearest.ids).unbind(),
            visited: nodes.list(py, trace.visited.into_iter())?.unbind(),
            pruned: nodes.list(py, trace.pruned.into_iter())?.unbind(),
            n_distances: trace.measured,
        })
    }
}

#[pymethods]
impl Trace {
    fn __repr__(&self, py: Python) -> String {
        let (visited, pruned) = (self.visited.bind(py).len(), self.pruned.bind(py).len());
        format!(
            "<Trace: rows {}, {visited} nodes visited, {pruned} pruned, {} distances>",
            self.rows, self.n_distances
        )
    }
}
