//! The search for the lightest edge by which a point leaves its component.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::edge::Link;
use super::weights::EdgeWeights;
use crate::base::pool::lock;
use crate::cluster::gather::Gatherer;
use crate::metric::Scale;
use crate::query::{Kth, NOTHING};
use crate::tuning::cluster::LOOKAHEAD;

/// What is known of the edges from one point to other components.
#[derive(Clone, Copy)]
pub struct Frontier {
    /// The lightest of those that have been seen.
    pub lightest: Link,
    /// Each that does not come after this one has been seen. Components only grow, so that
    /// stays true from round to round.
    pub seen_up_to: Link,
}

impl Frontier {
    /// Whether an edge that has not been seen could be the lightest of the component, which has
    /// one of the weight `bound`.
    #[inline]
    pub fn needs_search(&self, bound: f64) -> bool {
        self.seen_up_to < self.lightest.min(Link::after(bound))
    }
}

/// The least weight so far of an edge that leaves a component. Threads share it.
pub struct Bound(AtomicU64);

impl Bound {
    pub fn infinite() -> Self {
        Self(AtomicU64::new(f64::INFINITY.to_bits()))
    }

    #[inline]
    pub fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }

    #[inline]
    pub fn lower_to(&self, weight: f64) {
        // Most edges lose, and a load does not take the cache line from other threads.
        if weight < self.get() {
            self.0.fetch_min(weight.to_bits(), Relaxed);
        }
    }
}

/// What the searches of one round share.
pub struct Round<'a> {
    pub weights: &'a EdgeWeights,
    pub scale: Scale,
    /// By point.
    pub components: &'a [u32],
    /// By point.
    pub frontiers: &'a [Mutex<Frontier>],
    /// By component.
    pub bounds: &'a [Bound],
}

/// Brings a query's [`Frontier`] up to date. It must be given only points of other components.
#[derive(Clone)]
pub struct LightestEdge<'a> {
    round: &'a Round<'a>,
    query: usize,
    lightest: Link,
    /// The search goes no further than this, or than `lightest`.
    horizon: Link,
    limit: f64,
    /// No point whose key is at least this has a lighter edge than `lightest`.
    tie: f64,
}

impl<'a> LightestEdge<'a> {
    pub fn new(round: &'a Round<'a>) -> Self {
        Self { round, query: 0, lightest: Link::NONE, horizon: Link::NONE, limit: 0.0, tie: 0.0 }
    }

    fn bound(&self) -> &Bound {
        &self.round.bounds[self.round.components[self.query] as usize]
    }

    /// The last edge that is still of interest.
    fn last_wanted(&self) -> Link {
        self.lightest.min(self.horizon)
    }

    fn narrow(&mut self) {
        /// Covers the rounding of a division, a product, a square and a root.
        const SLACK: f64 = 1.0 + 8.0 * f64::EPSILON;
        let distance = self.round.weights.reach(self.last_wanted().weight.next_up());
        self.limit = (self.round.scale.key(distance) * SLACK).next_up();
    }

    pub fn merge(&mut self, other: &Self) {
        self.lightest = self.lightest.min(other.lightest);
        self.horizon = self.horizon.min(other.horizon);
    }
}

impl Gatherer for LightestEdge<'_> {
    fn begin(&mut self, query: usize) {
        self.query = query;
        let frontier = *lock(&self.round.frontiers[query]);
        let bound = self.bound().get();
        self.lightest = frontier.lightest;
        self.tie = f64::INFINITY;
        if frontier.needs_search(bound) {
            self.horizon = Link::after(bound * LOOKAHEAD);
            self.narrow();
        } else {
            self.horizon = frontier.seen_up_to;
            self.limit = NOTHING;
        }
    }

    fn limit(&self) -> f64 {
        self.limit
    }

    fn quota(&self) -> usize {
        // Otherwise the lightest edge need not lead to the nearest point.
        if self.round.weights.are_distances() { 1 } else { usize::MAX }
    }

    fn kth(&self) -> Kth {
        let at_core = self.lightest.weight == self.round.weights.core(self.query);
        Kth { key: if at_core { NOTHING } else { self.tie }, position: self.lightest.to }
    }

    fn take(&mut self, key: f64, point: u32) {
        debug_assert_ne!(self.round.components[point as usize], self.round.components[self.query]);
        if key > self.limit {
            return;
        }
        let weights = self.round.weights;
        let distance = self.round.scale.distance(key);
        let link = weights.link(self.query, point, distance);
        if link <= self.lightest {
            self.lightest = link;
            self.tie = if link.weight == weights.scaled(distance) { key } else { f64::INFINITY };
            self.narrow();
        }
    }

    fn finish(&mut self) {
        let frontier = Frontier { lightest: self.lightest, seen_up_to: self.last_wanted() };
        *lock(&self.round.frontiers[self.query]) = frontier;
        self.bound().lower_to(self.lightest.weight);
    }
}
