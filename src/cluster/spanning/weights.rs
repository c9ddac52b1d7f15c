//! The weight of an edge, and the edges that one search for the nearest points gives.

use super::Reachability;
use super::cores::core_distances;
use super::edge::Link;
use crate::Result;
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::pool::Run;
use crate::cluster::graph::Graph;
use crate::cluster::passes;
use crate::query::Neighbours;
use crate::tuning::cluster::{LONGEST_LIST, SPARE_NEIGHBOURS};

/// What is known of the edges before the first round.
pub struct EdgeWeights {
    /// The core distance of each point, or nothing if all are 0.
    cores: Vec<f64>,
    alpha: f64,
    /// The nearest points of each point, itself included.
    lists: Neighbours,
    /// The length of each list. It may be 0.
    listed: usize,
}

impl EdgeWeights {
    pub fn new(graph: &dyn Graph, reachability: Reachability, run: &Run) -> Result<Self> {
        let Reachability { min_samples, alpha } = reachability;
        let fewest = (min_samples + SPARE_NEIGHBOURS).min(graph.len());
        let lists = if fewest <= LONGEST_LIST { graph.nearest(fewest, run)? } else { None };
        let lists = lists.unwrap_or(Neighbours { ids: Vec::new(), distances: Vec::new() });
        // A list is short only if the file of the index was forged.
        ensure!(lists.ids.iter().all(|&id| (id as usize) < graph.len()), "the index is damaged");
        let listed = lists.ids.len() / graph.len();
        let cores = if min_samples == 1 {
            Vec::new()
        } else if listed == 0 {
            core_distances(graph, min_samples, run)?
        } else {
            let mut cores = memory::zeroed(graph.len())?;
            passes::update(&mut cores, run, |point, core| {
                *core = lists.distances[point * listed + min_samples - 1];
            })?;
            cores
        };
        Ok(Self { cores, alpha, lists, listed })
    }

    /// Whether each edge weighs just what its length is.
    pub fn are_distances(&self) -> bool {
        self.cores.is_empty() && self.alpha == 1.0
    }

    /// No edge of `point` weighs less.
    #[inline]
    pub fn core(&self, point: usize) -> f64 {
        self.cores.get(point).copied().unwrap_or(0.0)
    }

    /// The edge between two points that are `distance` apart.
    #[inline]
    pub fn link(&self, from: usize, to: u32, distance: f64) -> Link {
        let weight = self.scaled(distance).max(self.core(from)).max(self.core(to as usize));
        // Weights are compared by their bits, which -0 would upset.
        Link { weight: weight + 0.0, to }
    }

    /// No edge of this length weighs less.
    #[inline]
    pub fn scaled(&self, distance: f64) -> f64 {
        if self.alpha == 1.0 { distance } else { distance / self.alpha }
    }

    /// A distance beyond which every edge is heavier than `weight`, but for one rounding.
    #[inline]
    pub fn reach(&self, weight: f64) -> f64 {
        weight * self.alpha
    }

    /// The list of `point` holds each of its edges that does not come after this one.
    pub fn listed_up_to(&self, point: usize) -> Link {
        if self.listed == 0 {
            return Link::before(self.core(point));
        }
        let last = (point + 1) * self.listed - 1;
        let distance = self.lists.distances[last];
        if self.alpha == 1.0 {
            // Lists are in the order (distance, point), and no weight is under its distance.
            Link { weight: distance, to: self.lists.ids[last] as u32 }
        } else {
            // A division can give two distances one weight.
            Link::before(self.scaled(distance).max(self.core(point)))
        }
    }

    /// The lightest edge in the list of `point` that leaves its component.
    #[inline]
    pub fn lightest_listed(&self, point: usize, components: &[u32]) -> Link {
        let mut lightest = Link::NONE;
        for entry in point * self.listed..(point + 1) * self.listed {
            let to = self.lists.ids[entry] as u32;
            if components[to as usize] == components[point] {
                continue;
            }
            let distance = self.lists.distances[entry];
            if self.scaled(distance) > lightest.weight {
                break;
            }
            lightest = lightest.min(self.link(point, to, distance));
        }
        lightest
    }
}
