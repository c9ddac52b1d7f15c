//! The nodes of a tree, as `nodes()` shows them.

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyList, PySlice};

use super::export::export_list;
use super::index::Index;
use super::{Object, capi};
use crate::base::memory;
use crate::{NodeView, Outline, Region};

/// An outline shows as many whole levels as fit in this many lines.
const MOST_LINES: usize = 100;

/// The nodes of a tree in preorder: a sequence that prints as an outline.
#[pyclass(frozen, sequence, module = "knnrs._knnrs")]
pub struct Nodes {
    pub outline: Arc<Outline>,
}

impl Nodes {
    pub fn of(tree: &Bound<Index>) -> PyResult<Self> {
        let index = tree.get().snapshot();
        let call = tree.get().call(tree.py(), "nodes", &index);
        let outline = call.run(|run| Outline::new(&index, run))?;
        Ok(Self { outline: Arc::new(outline) })
    }

    fn at(&self, place: usize) -> Node {
        Node { outline: self.outline.clone(), place }
    }

    /// The list of the nodes at `place(0)` to `place(len - 1)`.
    pub fn list<'py>(
        &self,
        py: Python<'py>,
        len: usize,
        place: impl Fn(usize) -> usize,
    ) -> PyResult<Bound<'py, PyList>> {
        capi::list(py, len, |step| self.at(place(step)).into_bound_py_any(py))
    }

    /// How many levels fit in [`MOST_LINES`].
    fn levels_to_show(&self) -> usize {
        let mut nodes_at_depth = [0; MOST_LINES];
        for place in 0..self.outline.len() {
            if let Some(nodes) = nodes_at_depth.get_mut(self.outline.node(place).depth) {
                *nodes += 1;
            }
        }
        let mut lines = 0;
        for (depth, nodes) in nodes_at_depth.into_iter().enumerate() {
            lines += nodes;
            if lines > MOST_LINES {
                return depth;
            }
        }
        MOST_LINES
    }
}

#[pymethods]
impl Nodes {
    fn __len__(&self) -> usize {
        self.outline.len()
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        self.list(py, self.outline.len(), |place| place)?.try_iter()
    }

    fn __getitem__<'py>(&self, key: &Object<'py>) -> PyResult<Object<'py>> {
        let py = key.py();
        let len = self.outline.len() as isize;
        if let Ok(slice) = key.cast::<PySlice>() {
            let range = slice.indices(len)?;
            let place = |step: usize| (range.start + step as isize * range.step) as usize;
            return Ok(self.list(py, range.slicelength, place)?.into_any());
        }
        let place = key.extract::<isize>()?;
        if !(-len..len).contains(&place) {
            return Err(PyIndexError::new_err("node index out of range"));
        }
        self.at(place.rem_euclid(len) as usize).into_bound_py_any(py)
    }

    fn __repr__(&self) -> String {
        let levels = self.levels_to_show();
        let mut lines = Vec::new();
        for place in 0..self.outline.len() {
            let depth = self.outline.node(place).depth;
            if depth < levels {
                lines.push("  ".repeat(depth) + &self.at(place).summary());
            }
        }
        let hidden = self.outline.len() - lines.len();
        if hidden > 0 {
            lines.push(format!("... and {hidden} deeper nodes"));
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

    /// Its line in an outline.
    fn summary(&self) -> String {
        let NodeView { len, pivot, .. } = self.view();
        let plural = if len == 1 { "" } else { "s" };
        let mut facts = vec![format!("{len} point{plural}")];
        if let Some(id) = pivot {
            facts.push(format!("pivot {id}"));
        }
        if let Some((axis, threshold)) = self.axis().zip(self.threshold()) {
            facts.push(format!("axis {axis} at {:?}", to_five_digits(threshold)));
        }
        if let Some(radius) = self.radius() {
            facts.push(format!("radius {:?}", to_five_digits(radius)));
        }
        if self.is_leaf() {
            facts.push("leaf".into());
        }
        facts.join(", ")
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

fn to_five_digits(value: f64) -> f64 {
    format!("{value:.4e}").parse().unwrap_or(value)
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
    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let ids = self.outline.ids(self.place).map(|id| id as isize);
        Ok(export_list(py, memory::collect(self.view().len, ids)?))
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
