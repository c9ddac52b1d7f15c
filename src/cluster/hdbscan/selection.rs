//! Choosing flat clusters from the condensed tree, by scikit-learn's rules.
//!
//! Each step marks clusters. Where one marked cluster lies within another, the outer one counts.

use super::condensed::{Cluster, ROOT};
use super::{HdbscanOptions, Selection};
use crate::Result;
use crate::base::memory;
use crate::cluster::NO_CLUSTER;

/// For each cluster, the chosen cluster that it is or lies in, or [`NO_CLUSTER`].
pub fn owners(clusters: &[Cluster], options: &HdbscanOptions) -> Result<Vec<u32>> {
    let marked = match options.selection {
        Selection::ExcessOfMass => most_stable(clusters, options)?,
        Selection::Leaf => leaves(clusters)?,
    };
    let owners = outermost(clusters, &marked)?;
    if options.epsilon == 0.0 {
        return Ok(owners);
    }
    outermost(clusters, &widened(clusters, &owners, options)?)
}

/// Marks each cluster that is at least as stable as the best choice of clusters within it.
fn most_stable(clusters: &[Cluster], options: &HdbscanOptions) -> Result<Vec<bool>> {
    let mut marked = flags(clusters, false)?;
    let mut best_within = memory::zeroed::<f64>(clusters.len())?;
    // scikit-learn counts only the points that reach the root's split, so the same is done here.
    let mut root_size = 0;
    for (number, cluster) in clusters.iter().enumerate().rev() {
        let size = if number == ROOT { root_size } else { cluster.size };
        marked[number] = cluster.stability >= best_within[number]
            && size <= options.max_cluster_size.unwrap_or(usize::MAX);
        let best = if marked[number] { cluster.stability } else { best_within[number] };
        best_within[cluster.parent] += best;
        if cluster.parent == ROOT {
            root_size += size;
        }
    }
    marked[ROOT] &= options.allow_single_cluster;
    Ok(marked)
}

/// Marks each cluster that never splits, but not the root.
fn leaves(clusters: &[Cluster]) -> Result<Vec<bool>> {
    let mut marked = flags(clusters, true)?;
    for cluster in clusters {
        marked[cluster.parent] = false;
    }
    Ok(marked)
}

/// Marks each chosen cluster or, if it split off under the distance `epsilon`, the nearest
/// ancestor that split off above it.
fn widened(clusters: &[Cluster], owners: &[u32], options: &HdbscanOptions) -> Result<Vec<bool>> {
    let split_distance = |number: usize| clusters[number].birth.recip();
    let mut marked = flags(clusters, false)?;
    let mut ancestors = memory::zeroed::<usize>(clusters.len())?;
    for (number, cluster) in clusters.iter().enumerate() {
        ancestors[number] = match cluster.parent {
            ROOT if options.allow_single_cluster => ROOT,
            ROOT => number,
            parent if split_distance(parent) > options.epsilon => parent,
            parent => ancestors[parent],
        };
        if owners[number] as usize == number {
            let too_fine = split_distance(number) < options.epsilon;
            marked[if too_fine { ancestors[number] } else { number }] = true;
        }
    }
    Ok(marked)
}

/// For each cluster, the outermost marked cluster that it is or lies in.
fn outermost(clusters: &[Cluster], marked: &[bool]) -> Result<Vec<u32>> {
    let mut owners = memory::collect(clusters.len(), clusters.iter().map(|_| NO_CLUSTER))?;
    for (number, cluster) in clusters.iter().enumerate() {
        owners[number] = match owners[cluster.parent] {
            NO_CLUSTER if marked[number] => number as u32,
            owner => owner,
        };
    }
    Ok(owners)
}

fn flags(clusters: &[Cluster], value: bool) -> Result<Vec<bool>> {
    memory::collect(clusters.len(), clusters.iter().map(|_| value))
}
