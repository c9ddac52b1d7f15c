//! The cluster of a border point that has too many neighbours to remember.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::NO_CLUSTER;
use crate::cluster::gather::Gatherer;

/// Finds the lowest cluster within a limit. It must be given only core points.
#[derive(Clone)]
pub struct LowestCluster<'a> {
    /// The cluster of each core point, and the place for each query's.
    clusters: &'a [AtomicU32],
    /// The largest key within the radius.
    within: f64,
    query: usize,
    lowest: u32,
}

impl<'a> LowestCluster<'a> {
    pub fn new(clusters: &'a [AtomicU32], within: f64) -> Self {
        Self { clusters, within, query: 0, lowest: NO_CLUSTER }
    }

    pub fn merge(&mut self, other: &Self) {
        self.lowest = self.lowest.min(other.lowest);
    }
}

impl Gatherer for LowestCluster<'_> {
    fn begin(&mut self, query: usize) {
        self.query = query;
        self.lowest = NO_CLUSTER;
    }

    fn limit(&self) -> f64 {
        self.within
    }

    fn take(&mut self, _key: f64, point: u32) {
        self.lowest = self.lowest.min(self.clusters[point as usize].load(Relaxed));
    }

    fn finish(&mut self) {
        self.clusters[self.query].store(self.lowest, Relaxed);
    }
}
