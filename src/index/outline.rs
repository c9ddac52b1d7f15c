//! Looking into a tree: its nodes, and the record of one search.

use std::sync::Mutex;

use super::kinds::TreeSearch;
use super::{Batch, Index, Request, Segment, TreeSegment};
use crate::Result;
use crate::base::error::ensure;
use crate::base::points::Points;
use crate::base::pool::{Run, lock};
use crate::query::{self, Neighbours, PerQuery};
use crate::tree::{Shape, Trail, Tree};

/// The nodes of a tree in preorder. A changed index is shown as if freshly built.
pub struct Outline {
    index: Index,
    /// The index in the tree, and the depth, of each node.
    nodes: Vec<(usize, usize)>,
}

/// The bound of a node, in the coordinates in which the tree is searched.
#[expect(missing_docs)]
pub enum Region<'a> {
    Box { lower: &'a [f64], upper: &'a [f64] },
    Ball { centre: &'a [f64], radius: f64 },
}

/// One node.
pub struct NodeView<'a> {
    /// 0 at the root.
    pub depth: usize,
    /// How many points lie beneath it.
    pub len: usize,
    /// The id of the point that stays at the node, in a classic tree.
    pub pivot: Option<i64>,
    /// The axis and the threshold that divide its points, unless it is a leaf.
    pub cut: Option<(usize, f64)>,
    /// What bounds its points.
    pub region: Region<'a>,
}

/// One search. Nodes are given by their places in the [`Outline`].
pub struct Trace {
    /// The answer.
    pub nearest: Neighbours,
    /// The nodes that were entered, in that order.
    pub visited: Vec<usize>,
    /// The children of those that were not.
    pub pruned: Vec<usize>,
    /// How many points were measured. Identical points may count as one.
    pub measured: usize,
}

impl Outline {
    /// Fails if the index is no tree.
    pub fn new(index: &Index, run: &Run) -> Result<Self> {
        let index = index.as_asked(run)?;
        let name = index.metric.kind().name();
        ensure!(
            index.is_tree(),
            "this index scans its points under the metric {name}, and has no nodes"
        );
        let index = index.compacted(run)?.into_owned();
        let nodes = index
            .segments
            .iter()
            .map(|segment| &TreeSegment::of(segment).tree)
            .flat_map(Tree::preorder)
            .collect();
        Ok(Self { index, nodes })
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether the tree has no point.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    fn tree(&self) -> (&Segment, &Tree) {
        let segment = &self.index.segments[0];
        (segment, &TreeSegment::of(segment).tree)
    }

    /// The node at this place.
    pub fn node(&self, place: usize) -> NodeView<'_> {
        let (segment, tree) = self.tree();
        let (index, depth) = self.nodes[place];
        let node = &tree.nodes[index];
        let (first, second) = tree.region(index).split_at(tree.dim);
        NodeView {
            depth,
            len: node.slots().len(),
            pivot: node.pivot().map(|slot| segment.id(tree.rows[slot] as usize)),
            cut: node.children(index).map(|_| (node.axis as usize, node.threshold)),
            region: match tree.shape {
                Shape::Box => Region::Box { lower: first, upper: second },
                Shape::Ball => Region::Ball { centre: first, radius: second[0] },
            },
        }
    }

    /// The ids of all points beneath the node at this place.
    pub fn ids(&self, place: usize) -> impl Iterator<Item = i64> {
        let (segment, tree) = self.tree();
        tree.rows[tree.nodes[self.nodes[place].0].slots()]
            .iter()
            .map(|&row| segment.id(row as usize))
    }

    /// Searches for the `k` nearest points of one query.
    pub fn trace(&self, query: Points, k: usize, run: &Run) -> Result<Trace> {
        ensure!(query.len() == 1, "x must be one point, not {}", query.len());
        query::check_k(k, self.index.len(), false)?;
        let trail = Mutex::new(Trail::default());
        let batch = Batch::new(&self.index, Request::of(query), run)?;
        ensure!(batch.omitted().is_empty(), "x must be finite");
        let search = TreeSearch { trail: Some(&trail), ..TreeSearch::new(&batch) };
        let mut nearest = query::nearest(&search, k, PerQuery::UNBOUNDED, run)?;
        self.index.positions_to_ids(&mut nearest.ids, run)?;

        let (_, tree) = self.tree();
        let nodes = &tree.nodes;
        let Trail { entered, points } = std::mem::take(&mut *lock(&trail));
        // A node's place is taken out of this when it is visited.
        let mut places = vec![None; nodes.len()];
        for (place, &(index, _)) in self.nodes.iter().enumerate() {
            places[index] = Some(place);
        }
        let mut visited = Vec::new();
        for index in entered {
            let Some(place) = places[index].take() else { continue };
            visited.push(place);
            // A node of identical points is taken whole, with all beneath it.
            let beneath = |&later: &usize| {
                nodes[index].copies != 0 && self.nodes[later].1 > self.nodes[place].1
            };
            visited.extend(
                (place + 1..self.len())
                    .take_while(beneath)
                    .filter_map(|later| places[self.nodes[later].0].take()),
            );
        }
        let first_children = visited
            .iter()
            .map(|&place| self.nodes[place].0)
            .filter_map(|index| nodes[index].children(index));
        let pruned =
            first_children.flat_map(|first| [places[first], places[first + 1]]).flatten().collect();
        Ok(Trace { nearest, visited, pruned, measured: points })
    }
}
