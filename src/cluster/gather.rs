//! The one collector through which clustering searches an index.
//!
//! Each [`Collector`] is compiled for every index and SIMD level. Clustering asks four questions,
//! and none has much to do for a point that it is offered. So each is a scalar [`Gatherer`], and
//! they share a collector.

use super::dbscan::{Census, LowestCluster};
use super::spanning::{KthDistance, LightestEdge};
use crate::base::simd::{F64s, LANES, Simd, SimdBase, ones, u32x8};
use crate::query::{Collector, Kth, NOTHING};

/// Answers one question about one query at a time. The methods are those of a [`Collector`].
pub trait Gatherer {
    fn begin(&mut self, query: usize);

    /// The largest key that is still of interest, or [`NOTHING`].
    fn limit(&self) -> f64;

    /// If it wants only the nearest points, how many.
    fn quota(&self) -> usize {
        usize::MAX
    }

    /// What a point has to beat, if that says more than the limit.
    fn kth(&self) -> Kth {
        Kth::UNKNOWN
    }

    /// Takes a point whose key was within the limit when that was last asked for.
    fn take(&mut self, key: f64, point: u32);

    fn finish(&mut self);

    /// Takes the `wanted` lanes. One dynamic call then serves a whole vector.
    fn take_lanes(&mut self, keys: &[f64; LANES], points: &[u32; LANES], wanted: u8) -> Wants {
        for lane in ones(wanted) {
            self.take(keys[lane % LANES], points[lane % LANES]);
        }
        self.wants()
    }

    fn wants(&self) -> Wants {
        let limit = self.limit();
        // A search looks at the limit only once for a run of identical points.
        let kth = if limit == NOTHING { Kth { key: NOTHING, position: 0 } } else { self.kth() };
        Wants { limit, kth }
    }
}

/// Which points a gatherer still wants. A search reads this far more often than it changes.
#[derive(Clone, Copy)]
pub struct Wants {
    limit: f64,
    kth: Kth,
}

/// Any of the gatherers.
#[derive(Clone)]
pub enum AnyGatherer<'a> {
    Census(Census<'a>),
    LowestCluster(LowestCluster<'a>),
    KthDistance(KthDistance<'a>),
    LightestEdge(LightestEdge<'a>),
}

impl AnyGatherer<'_> {
    pub fn as_dyn(&mut self) -> &mut dyn Gatherer {
        match self {
            Self::Census(gatherer) => gatherer,
            Self::LowestCluster(gatherer) => gatherer,
            Self::KthDistance(gatherer) => gatherer,
            Self::LightestEdge(gatherer) => gatherer,
        }
    }

    /// Takes what a clone has gathered for the same query from other points.
    fn merge(&mut self, other: &Self) {
        match (self, other) {
            (Self::Census(own), Self::Census(other)) => own.merge(other),
            (Self::LowestCluster(own), Self::LowestCluster(other)) => own.merge(other),
            (Self::KthDistance(own), Self::KthDistance(other)) => own.merge(other),
            (Self::LightestEdge(own), Self::LightestEdge(other)) => own.merge(other),
            _ => unreachable!("clones are of one kind"),
        }
    }
}

/// A gatherer as a collector.
#[derive(Clone)]
pub struct Gathering<'a> {
    gatherer: AnyGatherer<'a>,
    wants: Wants,
    quota: usize,
}

impl<'a> Gathering<'a> {
    pub fn new(mut gatherer: AnyGatherer<'a>) -> Self {
        let quota = gatherer.as_dyn().quota();
        let wants = gatherer.as_dyn().wants();
        Self { gatherer, wants, quota }
    }

    #[inline(never)]
    fn start(&mut self, query: usize) {
        let gatherer = self.gatherer.as_dyn();
        gatherer.begin(query);
        self.wants = gatherer.wants();
    }

    #[inline(never)]
    fn take_lanes(&mut self, keys: &[f64; LANES], points: &[u32; LANES], wanted: u8) {
        self.wants = self.gatherer.as_dyn().take_lanes(keys, points, wanted);
    }
}

impl Collector for Gathering<'_> {
    const NARROWS: bool = true;

    #[inline(always)]
    fn begin(&mut self, query: usize) {
        self.start(query);
    }

    #[inline(always)]
    fn limit(&self) -> f64 {
        self.wants.limit
    }

    #[inline(always)]
    fn kth(&self) -> Kth {
        self.wants.kth
    }

    #[inline(always)]
    fn quota(&self) -> usize {
        self.quota
    }

    #[inline(always)]
    fn offer<S: Simd>(&mut self, _: S, keys: F64s<S>, positions: u32x8<S>, wanted: u8) {
        if wanted != 0 && self.wants.limit > NOTHING {
            self.take_lanes(&keys.to_array(), &positions.to_array(), wanted);
        }
    }

    #[inline(always)]
    fn merge<S: Simd>(&mut self, _: S, other: &mut Self) {
        self.gatherer.merge(&other.gatherer);
    }

    #[inline(always)]
    fn finish<S: Simd>(&mut self, _: S) {
        self.gatherer.as_dyn().finish();
    }
}
