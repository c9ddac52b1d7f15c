//! HDBSCAN, from the spanning tree of the mutual reachability on.
//!
//! The method is that of Campello, Moulavi and Sander: condense the single-linkage tree, choose
//! clusters from it, and label each point by the chosen cluster that it drops out of.

mod condensed;
mod selection;

use condensed::{CondensedTree, Place, ROOT};
use serde::Deserialize;

use super::{Edge, NO_CLUSTER, numbered_by_first};
use crate::Result;
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::pool::Run;

/// Which clusters of the condensed tree become the flat ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Selection {
    /// Those whose stabilities have the largest sum.
    #[serde(rename = "eom")]
    ExcessOfMass,
    /// Those that never split.
    #[serde(rename = "leaf")]
    Leaf,
}

/// How to get flat clusters from a spanning tree.
#[derive(Clone, Copy, Debug)]
pub struct HdbscanOptions {
    /// Fewer points than this are no cluster.
    pub min_cluster_size: usize,
    /// [`Selection::ExcessOfMass`] passes over clusters with more points than this.
    pub max_cluster_size: Option<usize>,
    /// How clusters are chosen.
    pub selection: Selection,
    /// Splits at a smaller distance than this are undone.
    pub epsilon: f64,
    /// Whether the cluster of all points may be chosen.
    pub allow_single_cluster: bool,
}

/// What HDBSCAN makes of each point.
#[derive(Debug, PartialEq)]
pub struct HdbscanLabels {
    /// Clusters are numbered by their first point. Noise is -1.
    pub labels: Vec<isize>,
    /// The density at which it leaves its cluster, over the cluster's highest. Noise has 0.
    pub probabilities: Vec<f64>,
}

/// Clusters the points that `edges` span. Those must be a whole tree, in order.
pub fn hdbscan(edges: &[Edge], options: &HdbscanOptions, run: &Run) -> Result<HdbscanLabels> {
    let HdbscanOptions { min_cluster_size, epsilon, .. } = *options;
    ensure!(min_cluster_size >= 2, "min_cluster_size must be at least 2, not {min_cluster_size}");
    ensure!(epsilon >= 0.0, "cluster_selection_epsilon must be at least 0, not {epsilon:?}");
    ensure!(
        edges.iter().all(|edge| edge.low.max(edge.high) as usize <= edges.len())
            && edges.first().is_none_or(|edge| edge.weight >= 0.0)
            && edges.is_sorted_by_key(|edge| edge.weight),
        "the edges must be those of a spanning tree, in order"
    );
    let CondensedTree { clusters, places } = CondensedTree::new(edges, min_cluster_size, run)?;
    let owners = selection::owners(&clusters, options)?;

    // Every point is in the root, so only those that stay long enough count as its members.
    let least_in_root = if epsilon > 0.0 { epsilon.recip() } else { clusters[ROOT].death };
    let owner = |place: &Place| {
        let owner = owners[place.cluster as usize];
        let left_early = owner as usize == ROOT && place.density < least_in_root;
        if left_early || place.density == 0.0 { NO_CLUSTER } else { owner }
    };
    let members = memory::collect(places.len(), places.iter().map(owner))?;

    let probability = |(place, &owner): (&Place, &u32)| match clusters.get(owner as usize) {
        None => 0.0,
        Some(cluster) if place.density >= cluster.death => 1.0,
        Some(cluster) => place.density / cluster.death,
    };
    Ok(HdbscanLabels {
        labels: numbered_by_first(&members, |_| true)?,
        probabilities: memory::collect(places.len(), places.iter().zip(&members).map(probability))?,
    })
}
