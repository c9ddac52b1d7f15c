//! Clustering on top of the indexes: DBSCAN, the minimum spanning tree, and HDBSCAN.
//!
//! None of them lists the close pairs, so memory grows only with the points. They see an index as
//! a [`graph::Graph`], and search it through one collector, so they work on every kind of index.
//!
//! | Module | Job |
//! |---|---|
//! | `points`, `matrix` | The entry points: on an index, and on given distances |
//! | `hdbscan` | Flat clusters from a spanning tree |
//! | `dbscan`, `spanning` | The two algorithms that search |
//! | `graph`, `gather` | What they need of an index, and the collector that they search it with |
//! | `union_find`, `passes` | Parallel tools |

mod dbscan;
mod gather;
mod graph;
mod hdbscan;
mod matrix;
mod passes;
mod points;
mod spanning;
mod union_find;

pub use dbscan::{DbscanLabels, DbscanOptions};
pub use hdbscan::{HdbscanLabels, HdbscanOptions, Selection, hdbscan};
pub use matrix::DistanceMatrix;
pub use spanning::{Edge, Reachability};

use crate::Result;
use crate::base::memory;

/// The label of a point that is in no cluster.
const NOISE: isize = -1;

/// Stands for noise where clusters are named by `u32`. It is above every name.
const NO_CLUSTER: u32 = u32::MAX;

/// Turns the cluster of each point into its label. Labels ascend with the first point of each
/// cluster that `leads`. The names of clusters must be under the number of points.
fn numbered_by_first(clusters: &[u32], leads: impl Fn(usize) -> bool) -> Result<Vec<isize>> {
    let mut numbers = memory::collect(clusters.len(), clusters.iter().map(|_| NO_CLUSTER))?;
    let mut count = 0;
    for (point, &cluster) in clusters.iter().enumerate() {
        if cluster != NO_CLUSTER && numbers[cluster as usize] == NO_CLUSTER && leads(point) {
            numbers[cluster as usize] = count;
            count += 1;
        }
    }
    let label = |&cluster: &u32| numbers.get(cluster as usize).map_or(NOISE, |&at| at as isize);
    memory::collect(clusters.len(), clusters.iter().map(label))
}
