//! The visitor that gives each query of a packet a [`Collector`] of its own.
//!
//! It serves every kind of query. Where keys are only bounds, a [`Refiner`] stands between the
//! walk and each collector, and measures the points that the bounds let through.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::block::{Block, BlockKeys, VECTORS};
use super::measure::{SlotMeasurer, inner_limit};
use super::packet::Packet;
use super::walk::{Visit, Visitor, Walk};
use super::{Forest, Keys};
use crate::base::simd::{
    F64s, LANES, Select, Simd, SimdBase, bits, counting, each, mask, ones, outlined,
};
use crate::metric::{Geometry, Padded, RadiusBound};
use crate::query::{Collector, Measurer, NOTHING, Refiner, WholeNode, offer_copies};
use crate::tree::{BLOCK, Node};

/// A collector for each lane.
pub struct LaneCollectors<'a, S: Simd, C> {
    /// What each lane's collector is a clone of.
    prototype: &'a C,
    collectors: ArrayVec<C, LANES>,
    /// One for each collector, unless keys are exact.
    refiners: Vec<Refiner>,
    /// Room for a point that is being measured, unless keys are exact.
    point: Option<Padded>,
    limits: F64s<S>,
    /// Where keys are only bounds, the largest at which a point is sure to be wanted.
    inner_limits: [f64; LANES],
    /// From each lane to the present block.
    found: [BlockKeys<S>; LANES],
}

impl<'a, S: Simd, C: Collector> LaneCollectors<'a, S, C> {
    #[inline(always)]
    pub fn new(simd: S, forest: &Forest, prototype: &'a C) -> Self {
        Self {
            prototype,
            collectors: ArrayVec::new(),
            refiners: Vec::new(),
            point: forest.room_for_a_point(),
            limits: F64s::splat(simd, 0.0),
            inner_limits: [NOTHING; LANES],
            found: BlockKeys::for_each_lane(simd),
        }
    }

    /// Answers the queries of a packet.
    #[inline(always)]
    pub fn answer(&mut self, packet: &mut Packet<S>) {
        let simd = packet.simd;
        let count = packet.lanes.count_ones() as usize;
        while self.collectors.len() < count {
            self.collectors.push(self.prototype.clone());
        }
        for lane in 0..count {
            self.collectors[lane].begin(packet.queries[lane] as usize);
        }
        if let Keys::Bounds(bound) = packet.forest.keys {
            self.begin_refiners(packet, bound);
        }
        for lane in 0..count {
            self.update_limit(packet, lane);
        }
        packet.walk(self);
        for collector in &mut self.collectors[..count] {
            collector.finish(simd);
        }
        for refiner in &self.refiners {
            refiner.intact().unwrap_or_else(|error| packet.run.fail(error));
        }
    }

    fn begin_refiners(&mut self, packet: &Packet<S>, bound: RadiusBound) {
        self.refiners.resize(self.collectors.len(), Refiner::new(bound, packet.scale()));
        for lane in ones(packet.lanes) {
            self.refiners[lane]
                .begin(bound.with_error(packet.errors[lane]), &self.collectors[lane]);
        }
    }

    #[inline(always)]
    fn update_limit(&mut self, packet: &Packet<S>, lane: usize) {
        let mut limit = self.collectors[lane].limit();
        if let Keys::Bounds(bound) = packet.forest.keys {
            if C::ABSORBS {
                let bound = bound.with_error(packet.errors[lane]);
                let from_origin = packet.origin_lanes >> lane & 1 != 0;
                self.inner_limits[lane] = inner_limit(bound, packet.scale(), limit, from_origin);
            }
            limit = self.refiners[lane].limit;
        }
        let simd = packet.simd;
        self.limits = mask(simd, 1 << lane).select(F64s::splat(simd, limit), self.limits);
    }

    /// Gives one lane's collector the points that it has found in a block.
    #[inline(always)]
    fn offer<G: Geometry>(&mut self, walk: Walk<S, G>, block: Block, lane: usize) {
        let simd = walk.simd;
        let mut wanted = self.found[lane].within;
        if walk.packet.is_filtered {
            wanted = walk.allowed_slots(block, lane, wanted);
        }
        if !G::PLAIN && self.point.is_some() {
            outlined!(simd, self.refine(walk, block, lane, wanted));
        } else {
            let collector = &mut self.collectors[lane];
            let positions = walk.tree.positions(simd, block);
            collector.offer_all(simd, &self.found[lane].keys, positions, wanted.to_le_bytes());
            collector.settle(simd);
        }
        if C::NARROWS {
            self.update_limit(walk.packet, lane);
        }
    }

    /// [`LaneCollectors::offer`] where keys are only bounds.
    #[inline(always)]
    fn refine<G: Geometry>(
        &mut self,
        walk: Walk<S, G>,
        block: Block,
        lane: usize,
        mut wanted: u32,
    ) {
        let Walk { simd, packet, tree, .. } = walk;
        let collector = &mut self.collectors[lane];
        let found = &self.found[lane];
        if C::ABSORBS {
            let sure = wanted & found.at_most(self.inner_limits[lane]) & !tree.outliers_of(block);
            let rows: ArrayVec<_, BLOCK> =
                ones(sure).map(|at| tree.rows[block.start + at]).collect();
            let points = WholeNode { rows: &rows, base: tree.base };
            if sure != 0 && collector.absorb(NOTHING, collector.limit(), points) {
                wanted &= !sure;
            }
        }
        let Some(point) = &mut self.point else { return };
        let slots = each!(VECTORS, i => counting(simd, (block.start + i * LANES) as u32));
        let refiner = &mut self.refiners[lane];
        refiner.pending.push_all(simd, Some(&found.keys), slots, wanted.to_le_bytes());
        let mut measurer = SlotMeasurer { packet, lane, tree, point };
        refiner.drain(simd, collector, &mut measurer);
    }

    /// Offers a node whole to the lanes whose radius it lies within. Returns the lanes that still
    /// need its points.
    #[inline(always)]
    fn offer_node<G: Geometry>(&mut self, walk: Walk<S, G>, visit: Visit<S>) -> u8 {
        let Walk { simd, tree, .. } = walk;
        let mut lanes = visit.lanes;
        let mut near = visit.keys;
        let mut far = walk.far_keys(visit.index);
        let mut inside = bits(far.simd_le(self.limits));
        if !G::PLAIN && self.point.is_some() {
            let radius = |lane| self.collectors.get(lane).map_or(NOTHING, C::limit);
            let radii = F64s::load_array(simd, each!(LANES, lane => radius(lane)));
            inside = bits(far.simd_le(F64s::load_array(simd, self.inner_limits)));
            if lanes & !inside != 0
                && let Some(distances) = walk.distances_to_node(visit.index)
            {
                lanes &= bits(distances.near.simd_le(radii));
                inside |= bits(distances.far.simd_le(radii));
            }
            // The collectors take distances, of which no more is known.
            near = F64s::splat(simd, NOTHING);
            far = radii;
        }
        for lane in ones(lanes & inside) {
            let Some(allowed) = walk.allowed_count(visit, lane) else { continue };
            let rows = &tree.rows[tree.nodes[visit.index].slots()];
            let collector = &mut self.collectors[lane];
            let taken = if allowed == rows.len() {
                collector.absorb(near[lane], far[lane], WholeNode { rows, base: tree.base })
            } else {
                collector.absorb_count(allowed)
            };
            lanes ^= u8::from(taken) << lane;
        }
        lanes
    }
}

impl<S: Simd, C: Collector> Visitor<S> for LaneCollectors<'_, S, C> {
    #[inline(always)]
    fn limits(&self) -> F64s<S> {
        self.limits
    }

    #[inline(always)]
    fn points<G: Geometry>(&mut self, walk: Walk<S, G>, slots: Range<usize>, lanes: u8) {
        for block in walk.blocks(slots) {
            for lane in ones(walk.block_keys(block, &self.limits, lanes, &mut self.found)) {
                self.offer(walk, block, lane);
            }
        }
    }

    #[inline(always)]
    fn copies<G: Geometry>(&mut self, walk: Walk<S, G>, slots: Range<usize>, lanes: u8) {
        let Walk { simd, packet, tree, .. } = walk;
        let first = Block { start: slots.start, present: 1 };
        walk.block_keys(first, &self.limits, lanes, &mut self.found);
        for lane in ones(lanes) {
            let key = match &mut self.point {
                Some(point) if !G::PLAIN => {
                    let mut measurer = SlotMeasurer { packet, lane, tree, point };
                    measurer.distances(simd, &[slots.start as u32], 1)[0]
                }
                _ => self.found[lane].keys[0][0],
            };
            let collector = &mut self.collectors[lane];
            let copies = WholeNode { rows: &tree.rows[slots.clone()], base: tree.base };
            let query = packet.queries[lane] as usize;
            offer_copies(simd, collector, key, copies, &packet.forest.filter, query);
            if let Some(refiner) = self.refiners.get_mut(lane) {
                refiner.follow(collector);
            }
            self.update_limit(packet, lane);
        }
    }

    #[inline(always)]
    fn most_copies(&self) -> Option<usize> {
        Some(self.prototype.quota())
    }

    #[inline(always)]
    fn enter<G: Geometry>(&mut self, walk: Walk<S, G>, visit: Visit<S>) -> u8 {
        let can_absorb = C::ABSORBS && walk.geometry.norm().is_some();
        if can_absorb { self.offer_node(walk, visit) } else { visit.lanes }
    }

    /// The order matters only if near points lower the limit.
    #[inline(always)]
    fn own_order_lanes(&self, _: &Node) -> u8 {
        if C::NARROWS { u8::MAX } else { 0 }
    }
}
