//! From keys that are only bounds to the reference distance.
//!
//! Under such a metric, a radius becomes two limits on keys. A point beyond the *outer* one is
//! surely outside the radius, and a point within the *inner* one is surely inside. Only the points
//! between the two are measured.

use super::block::{Block, BlockKeys, VECTORS};
use super::packet::Packet;
use super::view::TreeView;
use super::walk::Walk;
use super::{Forest, Keys};
use crate::Result;
use crate::base::memory;
use crate::base::simd::{
    F64s, LANES, Simd, SimdBase, bits, each, first_lanes, one_by_one, ones, outlined,
};
use crate::metric::{Geometry, Padded, RadiusBound, Scale, StoredRows};
use crate::query::{Measurer, NOTHING, key_limit};
use crate::tree::BLOCK;
use crate::tuning::tree::SPARE_QUERY_ERROR;

/// The largest key at which a point is sure to be within `radius`.
#[inline]
pub fn inner_limit(bound: RadiusBound, scale: Scale, radius: f64, from_origin: bool) -> f64 {
    let length = bound.sure(radius, from_origin);
    if length > 0.0 { scale.key(length) } else { NOTHING }
}

/// Ascending radii that all queries share, and their limits for the present packet.
pub struct Radii<'a> {
    pub distances: &'a [f64],
    pub inner: Vec<f64>,
    pub outer: Vec<f64>,
    /// The error of a query that the limits allow for.
    query_error: f64,
    /// Whether they allow for a query at the origin.
    from_origin: bool,
}

impl<'a> Radii<'a> {
    pub fn new(forest: &Forest, distances: &'a [f64]) -> Result<Self> {
        // Exact keys have one limit, and any others get theirs from the first packet.
        let scale = forest.metric.exact_scale(false).unwrap_or(Scale::Linear);
        let limits = distances.iter().map(|&radius| key_limit(scale, radius));
        Ok(Self {
            distances,
            inner: memory::collect(distances.len(), limits.clone())?,
            outer: memory::collect(distances.len(), limits)?,
            query_error: f64::NAN,
            from_origin: false,
        })
    }

    /// Makes the limits right for a packet. They seldom need to change.
    #[inline(always)]
    pub fn adapt<S: Simd>(&mut self, packet: &Packet<S>) {
        let Keys::Bounds(bound) = packet.forest.keys else { return };
        let error = packet.errors.reduce_max();
        let from_origin = packet.origin_lanes != 0;
        let suitable = error..=error * SPARE_QUERY_ERROR * SPARE_QUERY_ERROR;
        if !suitable.contains(&self.query_error) || from_origin != self.from_origin {
            self.query_error = error * SPARE_QUERY_ERROR;
            self.from_origin = from_origin;
            self.set_limits(bound.with_error(self.query_error), packet.scale());
        }
    }

    fn set_limits(&mut self, bound: RadiusBound, scale: Scale) {
        for (at, &radius) in self.distances.iter().enumerate() {
            self.inner[at] = inner_limit(bound, scale, radius, self.from_origin);
            self.outer[at] = if radius < 0.0 { NOTHING } else { scale.key(bound.reach(radius)) };
        }
    }
}

/// The reference distances from one query to a block, each measured when it is first needed.
pub struct BlockDistances {
    distances: [f64; BLOCK],
    /// A bit for each that has been measured.
    known: u32,
    /// Room for a point, unless keys are exact.
    point: Option<Padded>,
}

impl BlockDistances {
    pub fn new(forest: &Forest) -> Self {
        Self { distances: [0.0; BLOCK], known: 0, point: forest.room_for_a_point() }
    }

    /// Starts on another query or another block.
    #[inline(always)]
    pub fn forget(&mut self) {
        self.known = 0;
    }

    /// Which `wanted` slots are within the radius of this `number`.
    #[inline(always)]
    pub fn within<S: Simd, G: Geometry>(
        &mut self,
        found: LaneBlock<S, G>,
        wanted: u32,
        radii: &Radii,
        number: usize,
    ) -> u32 {
        let perhaps = wanted & found.keys.at_most(radii.outer[number]);
        if G::PLAIN || self.point.is_none() {
            return perhaps;
        }
        outlined!(found.walk.simd, {
            let outliers = found.walk.tree.outliers_of(found.block);
            let mut within = perhaps & found.keys.at_most(radii.inner[number]) & !outliers;
            let doubtful = perhaps & !within;
            self.measure(found, doubtful & !self.known);
            for place in ones(doubtful) {
                within |= u32::from(self.distances[place] <= radii.distances[number]) << place;
            }
            within
        })
    }

    #[inline(always)]
    fn measure<S: Simd, G: Geometry>(&mut self, found: LaneBlock<S, G>, places: u32) {
        let LaneBlock { walk, block, lane, .. } = found;
        let Some(point) = &mut self.point else { return };
        let mut measurer = SlotMeasurer { packet: walk.packet, lane, tree: walk.tree, point };
        let mut slots = [0; BLOCK];
        for (slot, place) in slots.iter_mut().zip(ones(places)) {
            *slot = (block.start + place) as u32;
        }
        for slots in slots[..places.count_ones() as usize].chunks(LANES) {
            let distances = measurer.distances(walk.simd, slots, first_lanes(slots.len()));
            for (&slot, distance) in slots.iter().zip(distances.to_array()) {
                self.distances[slot as usize - block.start] = distance;
            }
        }
        self.known |= places;
    }
}

/// The keys from one lane of a walk to one block.
#[derive(Clone, Copy)]
pub struct LaneBlock<'a, S: Simd, G> {
    pub walk: Walk<'a, S, G>,
    pub block: Block,
    pub lane: usize,
    pub keys: &'a BlockKeys<S>,
}

impl<S: Simd> BlockKeys<S> {
    /// A bit for each key that is at most `limit`, whether its slot is present or not.
    #[inline(always)]
    pub fn at_most(&self, limit: f64) -> u32 {
        u32::from_le_bytes(each!(VECTORS, i => bits(self.keys[i].simd_le(limit))))
    }
}

/// Measures reference distances from one lane's query to the points of a tree, by slot.
pub struct SlotMeasurer<'a, S: Simd> {
    pub packet: &'a Packet<'a, S>,
    pub lane: usize,
    pub tree: &'a TreeView<'a>,
    pub point: &'a mut Padded,
}

impl<P: Simd> Measurer for SlotMeasurer<'_, P> {
    #[inline(always)]
    fn position(&self, slot: u32) -> u32 {
        self.tree.position(slot as usize)
    }

    #[inline(always)]
    fn prefetch(&self, slot: u32) {
        if let Some(given) = self.tree.given {
            given.prefetch(self.tree.rows[slot as usize] as usize);
        }
    }

    #[inline(always)]
    fn distances<S: Simd>(&mut self, simd: S, slots: &[u32], wanted: u8) -> F64s<S> {
        let metric = self.packet.forest.metric;
        let run = self.packet.run;
        let query = &self.packet.prepared[self.lane];
        let tree = self.tree;
        if let Some(given) = tree.given {
            let rows = each!(LANES, at => tree.rows[slots[at.min(slots.len() - 1)] as usize]);
            let rows = &rows[..slots.len()];
            let stored = StoredRows { metric, points: given, lengths: &[] };
            return stored.distances(simd, query, rows, wanted, self.point, run);
        }
        one_by_one(
            F64s::splat(simd, 0.0),
            wanted,
            #[inline(always)]
            |at| {
                tree.tree.read(slots[at] as usize, self.point);
                metric.between(simd, query, self.point, run)
            },
        )
    }
}
