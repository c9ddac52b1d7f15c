//! The minimum spanning tree of a set of points, by Borůvka's algorithm.
//!
//! Each point starts as a component. In a round, components take their lightest edge to another
//! and merge along it, which about halves their number. Edges are in the strict order (weight,
//! lower point, higher point), so the tree is unique, and no thread or index can change it.
//!
//! A round could search for the nearest point of another component from every point. Four things
//! spare nearly all of those searches:
//!
//! - One search at the start lists a few neighbours of each point, and most edges are among them.
//! - A point remembers up to what weight it has seen all its edges, and searches only if its
//!   component knows of no lighter edge.
//! - A search goes little further than the component's lightest edge so far.
//! - The component that would search the most sits the round out, and the others come to it.

mod cores;
mod edge;
mod lightest;
mod weights;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

pub(super) use cores::KthDistance;
pub use edge::Edge;
use edge::{Link, pack_ends};
pub(super) use lightest::LightestEdge;
use lightest::{Bound, Frontier, Round};
use weights::EdgeWeights;

use super::gather::AnyGatherer;
use super::graph::{Graph, Scope};
use super::passes;
use super::union_find::UnionFind;
use crate::Result;
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::pool::Run;

/// How an edge is weighed: by the largest of its length over `alpha`, and of the core distances
/// of its ends.
#[derive(Clone, Copy, Debug)]
pub struct Reachability {
    /// A point's core distance is that of its `min_samples`-th nearest point, itself included.
    /// With 1, it is 0.
    pub min_samples: usize,
    /// The scale of robust single linkage. It is usually 1.
    pub alpha: f64,
}

/// The packed ends of no edge.
const NO_EDGE: u64 = u64::MAX;

/// The edges of the minimum spanning tree, in order.
pub(super) fn spanning_tree(
    graph: &dyn Graph,
    reachability: Reachability,
    run: &Run,
) -> Result<Vec<Edge>> {
    let Reachability { min_samples, alpha } = reachability;
    let len = graph.len();
    ensure!(min_samples >= 1, "min_samples must be at least 1, not {min_samples}");
    ensure!(
        min_samples <= len.max(1),
        "min_samples ({min_samples}) must be at most the number of points, {len}"
    );
    ensure!(alpha > 0.0 && alpha.is_finite(), "alpha must be positive and finite, not {alpha:?}");
    if len <= 1 {
        return Ok(Vec::new());
    }
    let mut forest = Boruvka::new(graph, reachability, run)?;
    while forest.count > 1 {
        forest.round(run)?;
    }
    let mut edges = forest.into_edges();
    edge::sort(&mut edges, run)?;
    Ok(edges)
}

/// A part of the tree, as it stands between rounds.
struct Boruvka<'a> {
    graph: &'a dyn Graph,
    weights: EdgeWeights,
    /// The number of components.
    count: usize,
    /// The component of each point.
    components: Vec<u32>,
    /// Only searches take these locks, and no two want the same one.
    frontiers: Vec<Mutex<Frontier>>,
    edges: Vec<Edge>,
}

impl<'a> Boruvka<'a> {
    fn new(graph: &'a dyn Graph, reachability: Reachability, run: &Run) -> Result<Self> {
        let len = graph.len();
        let weights = EdgeWeights::new(graph, reachability, run)?;
        let components = memory::collect(len, 0..len as u32)?;
        let blank = Frontier { lightest: Link::NONE, seen_up_to: Link::NONE };
        let mut frontiers = memory::collect(len, (0..len).map(|_| Mutex::new(blank)))?;
        passes::update(&mut frontiers, run, |point, frontier| {
            *unlocked(frontier) = Frontier {
                lightest: weights.lightest_listed(point, &components),
                seen_up_to: weights.listed_up_to(point),
            };
        })?;
        let mut edges = Vec::new();
        memory::reserve(&mut edges, len - 1)?;
        Ok(Self { graph, weights, count: len, components, frontiers, edges })
    }

    fn into_edges(self) -> Vec<Edge> {
        self.edges
    }

    fn round(&mut self, run: &Run) -> Result<()> {
        let bounds = self.bounds_from_known_edges(run)?;
        let resting = self.search(&bounds, run)?;
        let mut ends = self.ends_of_lightest_edges(&bounds, run)?;
        if let Some(resting) = resting {
            ends[resting as usize] = NO_EDGE;
        }
        self.merge(&bounds, &ends, run)
    }

    /// Replaces each point's edge that the last round put inside a component. Returns the least
    /// weight of a known edge that leaves each component.
    fn bounds_from_known_edges(&mut self, run: &Run) -> Result<Vec<Bound>> {
        let bounds = memory::collect(self.count, (0..self.count).map(|_| Bound::infinite()))?;
        passes::update(&mut self.frontiers, run, |point, frontier| {
            let lightest = &mut unlocked(frontier).lightest;
            if !lightest.is_real() {
                return;
            }
            let component = self.components[point];
            if self.components[lightest.to as usize] == component {
                *lightest = self.weights.lightest_listed(point, &self.components);
            }
            bounds[component as usize].lower_to(lightest.weight);
        })?;
        Ok(bounds)
    }

    /// Searches from each point that could beat its component's bound, but for those of one
    /// component, which it returns.
    fn search(&mut self, bounds: &[Bound], run: &Run) -> Result<Option<u32>> {
        let components = &self.components[..];
        let mut queries = passes::select(&mut self.frontiers, run, |point, frontier| {
            unlocked(frontier).needs_search(bounds[components[point] as usize].get())
        })?;
        let resting = passes::commonest_group(&queries, components, self.count)?;
        queries.retain(|&query| Some(components[query as usize]) != resting);
        if !queries.is_empty() {
            let round = Round {
                weights: &self.weights,
                scale: self.graph.scale(),
                components,
                frontiers: &self.frontiers,
                bounds,
            };
            let scope = Scope { queries: Some(&queries), mask: None, groups: Some(components) };
            self.graph.search(scope, AnyGatherer::LightestEdge(LightestEdge::new(&round)), run)?;
        }
        Ok(resting)
    }

    /// For each component, the packed ends of the first edge whose weight is the bound.
    fn ends_of_lightest_edges(&mut self, bounds: &[Bound], run: &Run) -> Result<Vec<u64>> {
        let mut ends = memory::collect(self.count, (0..self.count).map(|_| NO_EDGE))?;
        let shared: &[AtomicU64] = memory::shared(&mut ends);
        passes::update(&mut self.frontiers, run, |point, frontier| {
            let lightest = unlocked(frontier).lightest;
            let component = self.components[point] as usize;
            if lightest.is_real() && lightest.weight == bounds[component].get() {
                shared[component].fetch_min(pack_ends(point as u32, lightest.to), Relaxed);
            }
        })?;
        Ok(ends)
    }

    /// Adds each component's edge to the tree, and numbers the components that are left.
    fn merge(&mut self, bounds: &[Bound], ends: &[u64], run: &Run) -> Result<()> {
        let sets = UnionFind::new(self.count)?;
        for component in (0..self.count).filter(|&component| ends[component] != NO_EDGE) {
            passes::heed_stop(component, run)?;
            let edge = Edge::from_packed(bounds[component].get(), ends[component]);
            // Two components often choose the same edge.
            if sets.union(self.components[edge.low as usize], self.components[edge.high as usize]) {
                self.edges.push(edge);
            }
        }

        let mut numbers = memory::zeroed::<u32>(self.count)?;
        let mut count = 0;
        for component in 0..self.count {
            let root = sets.find(component as u32) as usize;
            if root == component {
                numbers[component] = count as u32;
                count += 1;
            } else {
                numbers[component] = numbers[root];
            }
        }
        ensure!(count < self.count, "no distances join {count} parts of X to one another");
        self.count = count;
        passes::update(&mut self.components, run, |_, component| {
            *component = numbers[*component as usize];
        })
    }
}

fn unlocked(frontier: &mut Mutex<Frontier>) -> &mut Frontier {
    frontier.get_mut().unwrap_or_else(PoisonError::into_inner)
}
