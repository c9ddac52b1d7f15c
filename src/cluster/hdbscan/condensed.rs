//! The condensed tree: how clusters split and shed points as edges are cut, heaviest first.
//!
//! Its levels are *densities*, the inverses of the weights (the literature's lambda). A cut that
//! leaves two parts of at least `min_cluster_size` ends a cluster and starts two. Any other cut
//! only drops the points of the smaller parts.

use crate::Result;
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::pool::Run;
use crate::cluster::union_find::UnionFind;
use crate::cluster::{Edge, passes};

/// The cluster of all points.
pub const ROOT: usize = 0;

/// A node of the condensed tree.
#[derive(Clone, Copy)]
pub struct Cluster {
    /// It comes before its children. The root is its own parent.
    pub parent: usize,
    /// The number of points at its birth.
    pub size: usize,
    /// The density at which it splits off.
    pub birth: f64,
    /// The density at which it splits, or loses its last points.
    pub death: f64,
    /// Over its points, the sum of the ranges of density for which they are in it.
    pub stability: f64,
}

/// Where a point, or a part of the single-linkage tree, is found in the condensed tree.
#[derive(Clone, Copy)]
pub struct Place {
    /// The last cluster that it is in.
    pub cluster: u32,
    /// Whether it has dropped out of that cluster.
    dropped: bool,
    /// The density at which it did.
    pub density: f64,
}

pub struct CondensedTree {
    pub clusters: Vec<Cluster>,
    /// By point.
    pub places: Vec<Place>,
}

/// A node of the single-linkage tree. The points come first, and then a node for each edge.
#[derive(Clone, Copy)]
struct Node {
    children: [u32; 2],
    size: u32,
    /// The size of its largest part that finite edges hold together.
    connected: u32,
}

impl CondensedTree {
    /// From the edges of a spanning tree, in order. A cluster has at least two points.
    pub fn new(edges: &[Edge], min_cluster_size: usize, run: &Run) -> Result<Self> {
        debug_assert!(min_cluster_size >= 2);
        let len = edges.len() + 1;
        let nodes = single_linkage(edges, run)?;
        let in_root = Place { cluster: ROOT as u32, dropped: false, density: 0.0 };
        let mut tree = Self {
            clusters: vec![Cluster::born(ROOT, len, 0.0)],
            places: memory::collect(nodes.len(), nodes.iter().map(|_| in_root))?,
        };
        for (number, edge) in edges.iter().enumerate().rev() {
            passes::heed_stop(number, run)?;
            let place = tree.places[len + number];
            let children = nodes[len + number].children.map(|child| child as usize);
            let large = children.map(|child| nodes[child].connected as usize >= min_cluster_size);
            let density = edge.weight.recip();
            for (child, is_large) in children.into_iter().zip(large) {
                let size = nodes[child].size as usize;
                tree.places[child] = if place.dropped {
                    place
                } else if large == [true, true] {
                    tree.split_off(place.cluster, size, density)?
                } else if is_large {
                    place
                } else {
                    tree.clusters[place.cluster as usize].lose(size, density);
                    Place { cluster: place.cluster, dropped: true, density }
                };
            }
        }
        tree.places.truncate(len);
        Ok(tree)
    }

    /// Starts a cluster with `size` of the points of `parent`.
    fn split_off(&mut self, parent: u32, size: usize, density: f64) -> Result<Place> {
        self.clusters[parent as usize].lose(size, density);
        let cluster = self.clusters.len() as u32;
        memory::reserve(&mut self.clusters, 1)?;
        self.clusters.push(Cluster::born(parent as usize, size, density));
        Ok(Place { cluster, dropped: false, density })
    }
}

impl Cluster {
    fn born(parent: usize, size: usize, birth: f64) -> Self {
        Self { parent, size, birth, death: birth, stability: 0.0 }
    }

    fn lose(&mut self, points: usize, density: f64) {
        debug_assert!(density >= self.death);
        self.death = density;
        // Both may be infinite.
        if density > self.birth {
            self.stability += (density - self.birth) * points as f64;
        }
    }
}

/// The tree of merges that the edges make, lightest first.
fn single_linkage(edges: &[Edge], run: &Run) -> Result<Vec<Node>> {
    let len = edges.len() + 1;
    let point = Node { children: [0; 2], size: 1, connected: 1 };
    let mut nodes = memory::collect(len + edges.len(), (0..len).map(|_| point))?;
    let sets = UnionFind::new(len)?;
    // The node of each set, by its root.
    let mut tops = memory::collect(len, 0..len as u32)?;
    for (number, edge) in edges.iter().enumerate() {
        passes::heed_stop(number, run)?;
        let roots = [sets.find(edge.low), sets.find(edge.high)];
        ensure!(roots[0] != roots[1], "the edges of a spanning tree make no cycle");
        let children = roots.map(|root| tops[root as usize]);
        let [left, right] = children.map(|child| nodes[child as usize]);
        let size = left.size + right.size;
        // Points that are infinitely far apart make no cluster, however many they are.
        let connected =
            if edge.weight.is_finite() { size } else { left.connected.max(right.connected) };
        sets.union(roots[0], roots[1]);
        tops[sets.find(edge.low) as usize] = nodes.len() as u32;
        nodes.push(Node { children, size, connected });
    }
    Ok(nodes)
}
