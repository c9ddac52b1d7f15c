//! Core distances, for a `min_samples` so large that lists of neighbours would fill the memory.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;
use crate::cluster::gather::{AnyGatherer, Gatherer};
use crate::cluster::graph::{Graph, Scope};
use crate::metric::Scale;
use crate::query::NOTHING;

/// The distance from each point to its `k`-th nearest, itself included.
pub fn core_distances(graph: &dyn Graph, k: usize, run: &Run) -> Result<Vec<f64>> {
    let mut cores = memory::zeroed::<f64>(graph.len())?;
    let gatherer = KthDistance {
        k,
        scale: graph.scale(),
        distances: memory::shared(&mut cores),
        run,
        query: 0,
        keys: Vec::new(),
        limit: f64::INFINITY,
    };
    graph.search(Scope::default(), AnyGatherer::KthDistance(gatherer), run)?;
    Ok(cores)
}

/// Finds the distance of a query's k-th nearest point, but not which point that is.
#[derive(Clone)]
pub struct KthDistance<'a> {
    k: usize,
    scale: Scale,
    distances: &'a [AtomicU64],
    run: &'a Run<'a>,
    query: usize,
    /// The k smallest keys so far, among others.
    keys: Vec<f64>,
    limit: f64,
}

impl KthDistance<'_> {
    /// Keeps the k smallest keys, and returns the largest of those.
    fn narrow(&mut self) -> f64 {
        if self.keys.len() < self.k {
            return f64::INFINITY;
        }
        // Keys are not negative, so their bits are in the same order, and quicker to compare.
        let kth = *self.keys.select_nth_unstable_by_key(self.k - 1, |key| key.to_bits()).1;
        self.keys.truncate(self.k);
        // A tie with the k-th would change nothing.
        self.limit = if kth > 0.0 { kth.next_down() } else { NOTHING };
        kth
    }

    pub fn merge(&mut self, other: &Self) {
        for &key in &other.keys {
            self.take(key, 0);
        }
    }
}

impl Gatherer for KthDistance<'_> {
    fn begin(&mut self, query: usize) {
        self.query = query;
        self.keys.clear();
        self.limit = f64::INFINITY;
        if let Err(error) = memory::reserve(&mut self.keys, 2 * self.k) {
            self.run.fail(error);
            self.limit = NOTHING;
        }
    }

    fn limit(&self) -> f64 {
        self.limit
    }

    fn quota(&self) -> usize {
        self.k
    }

    fn take(&mut self, key: f64, _point: u32) {
        if key > self.limit {
            return;
        }
        self.keys.push(key.abs());
        if self.keys.len() == self.k || self.keys.len() > self.k + self.k / 2 {
            self.narrow();
        }
    }

    fn finish(&mut self) {
        let kth = self.narrow();
        self.distances[self.query].store(self.scale.distance(kth).to_bits(), Relaxed);
    }
}
