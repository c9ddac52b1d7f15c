//! The visitor that gives each query of a packet a [`Collector`] of its own.
//!
//! It serves every kind of query. Where keys are only bounds, a [`Refiner`] stands between the
//! walk and each collector, and measures the points that the bounds let through.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::block::{Block, BlockKeys, VECTORS};
use super::packet::Packet;
use super::view::TreeView;
use super::walk::{Visit, Visitor, Walk};
use super::{Forest, Keys, Queries};
use crate::base::pool::lock;
use crate::base::simd::{
    F64s, LANES, Select, Simd, SimdBase, bits, counting, each, mask, one_by_one, ones, outlined,
    u32x8,
};
use crate::metric::{Geometry, Padded, RadiusBound, Scale};
use crate::query::{Collector, Measurer, Refiner, WholeNode, offer_copies};
use crate::tree::{BLOCK, Node};

/// The record of the work of a search.
#[derive(Default)]
pub struct Trail {
    /// The index of each node that was entered.
    pub entered: Vec<usize>,
    /// The number of keys or distances that were computed from a query to a point.
    pub points: usize,
}

/// A collector for each lane.
pub struct LaneCollectors<'a, S: Simd, C> {
    forest: &'a Forest<'a>,
    /// What each lane's collector is a clone of.
    prototype: &'a C,
    collectors: ArrayVec<C, LANES>,
    /// One for each collector, unless keys are exact.
    refiners: Vec<Refiner>,
    /// Room for a point that is being measured, unless keys are exact.
    point: Option<Padded>,
    limits: F64s<S>,
    /// From each lane to the present block.
    found: [BlockKeys<S>; LANES],
}

impl<'a, S: Simd, C: Collector> LaneCollectors<'a, S, C> {
    #[inline(always)]
    pub fn new(simd: S, forest: &'a Forest, prototype: &'a C) -> Self {
        let measures = matches!(forest.keys, Keys::Bounds(_));
        Self {
            forest,
            prototype,
            collectors: ArrayVec::new(),
            refiners: Vec::new(),
            point: measures.then(|| Padded::new(forest.metric.dim())),
            limits: F64s::splat(simd, 0.0),
            found: BlockKeys::for_each_lane(simd),
        }
    }

    /// Answers the queries of a packet.
    #[inline(always)]
    pub fn answer(&mut self, packet: &mut Packet<S>, queries: &Queries) {
        let simd = packet.simd;
        let count = packet.lanes.count_ones() as usize;
        while self.collectors.len() < count {
            self.collectors.push(self.prototype.clone());
        }
        for lane in 0..count {
            self.collectors[lane].begin(packet.queries[lane] as usize);
        }
        if let Keys::Bounds(bound) = self.forest.keys {
            outlined!(simd, self.begin_refiners(packet, queries, bound));
        }
        for lane in 0..count {
            self.update_limit(simd, lane);
        }
        self.forest.walk(packet, self);
        for collector in &mut self.collectors[..count] {
            collector.finish(simd);
        }
    }

    #[inline(always)]
    fn begin_refiners(&mut self, packet: &mut Packet<S>, queries: &Queries, bound: RadiusBound) {
        packet.prepare(queries);
        let scale = packet.space.map_or(Scale::Linear, |space| space.norm.scale());
        self.refiners.resize(self.collectors.len(), Refiner::new(bound, scale));
        for lane in ones(packet.lanes) {
            let error = queries.errors.get(packet.queries[lane] as usize).unwrap_or(&0.0);
            self.refiners[lane].begin(bound.with_error(*error), &self.collectors[lane]);
        }
    }

    #[inline(always)]
    fn update_limit(&mut self, simd: S, lane: usize) {
        let limit = match self.refiners.get(lane) {
            Some(refiner) => refiner.limit,
            None => self.collectors[lane].limit(),
        };
        self.limits = mask(simd, 1 << lane).select(F64s::splat(simd, limit), self.limits);
    }

    #[inline(always)]
    fn record(&self, points: u32, lanes: u8) {
        if let Some(trail) = self.forest.trail {
            lock(trail).points += (points * lanes.count_ones()) as usize;
        }
    }

    /// Gives one lane's collector the points that it has found in a block.
    #[inline(always)]
    fn offer<G: Geometry>(&mut self, walk: Walk<S, G>, block: Block, lane: usize) {
        let Walk { simd, packet, tree, .. } = walk;
        let collector = &mut self.collectors[lane];
        let BlockKeys { keys, within } = &self.found[lane];
        let mut wanted = within.to_le_bytes();
        let filter = &self.forest.filter;
        let query = packet.queries[lane] as usize;
        if !G::PLAIN
            && let Some(refiner) = self.refiners.get_mut(lane)
            && let Some(point) = &mut self.point
        {
            outlined!(simd, {
                let slots = each!(VECTORS, i => counting(simd, (block.start + i * LANES) as u32));
                refiner.pending.push_all(simd, Some(keys), slots, wanted);
                let mut measurer = SlotMeasurer { packet, lane, tree, point };
                refiner.drain(simd, collector, &mut measurer, (filter, query));
            });
        } else {
            let rows = &tree.rows[block.start..][..BLOCK];
            let rows = each!(VECTORS, i => u32x8::from_slice(simd, &rows[i * LANES..][..LANES]));
            let positions = each!(VECTORS, i => rows[i] + tree.base);
            if !filter.is_open() {
                wanted = each!(VECTORS, i => filter.of_points(query, positions[i], wanted[i]));
            }
            collector.offer_all(simd, keys, positions, wanted);
            collector.settle(simd);
        }
        if C::NARROWS {
            self.update_limit(simd, lane);
        }
    }

    /// Offers a node whole to the lanes whose limits it lies within. Returns those that took it.
    #[inline(always)]
    fn offer_node<G: Geometry>(&mut self, walk: Walk<S, G>, visit: Visit<S>) -> u8 {
        let far = walk.far_keys(visit.index);
        let tree = walk.tree;
        let mut takers = 0;
        for lane in ones(visit.lanes & bits(far.simd_le(self.limits))) {
            let rows = &tree.rows[tree.nodes[visit.index].slots()];
            let node = WholeNode { rows, base: tree.base, memo: tree.memos.get(visit.index) };
            let taken = self.collectors[lane].absorb(visit.keys[lane], far[lane], node);
            takers |= u8::from(taken) << lane;
        }
        takers
    }
}

impl<S: Simd, C: Collector> Visitor<S> for LaneCollectors<'_, S, C> {
    #[inline(always)]
    fn limits(&self) -> F64s<S> {
        self.limits
    }

    #[inline(always)]
    fn points<G: Geometry>(&mut self, walk: Walk<S, G>, slots: Range<usize>, lanes: u8) {
        for block in Block::all_of(slots) {
            for lane in ones(walk.block_keys(block, &self.limits, lanes, &mut self.found)) {
                self.offer(walk, block, lane);
            }
            self.record(block.present.count_ones(), lanes);
        }
    }

    #[inline(always)]
    fn copies<G: Geometry>(&mut self, walk: Walk<S, G>, slots: Range<usize>, lanes: u8) {
        let Walk { simd, packet, tree, .. } = walk;
        let first = Block::first_of(slots.start..slots.start + 1);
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
            let copies = WholeNode { rows: &tree.rows[slots.clone()], base: tree.base, memo: None };
            let query = packet.queries[lane] as usize;
            offer_copies(simd, collector, key, copies, (&self.forest.filter, query));
            if let Some(refiner) = self.refiners.get_mut(lane) {
                refiner.follow(collector);
            }
            self.update_limit(simd, lane);
        }
        self.record(1, lanes);
    }

    #[inline(always)]
    fn enter<G: Geometry>(&mut self, walk: Walk<S, G>, visit: Visit<S>) -> u8 {
        if let Some(trail) = self.forest.trail {
            lock(trail).entered.push(visit.index);
        }
        if C::ABSORBS && matches!(self.forest.keys, Keys::Exact) && self.forest.filter.is_open() {
            return visit.lanes & !self.offer_node(walk, visit);
        }
        visit.lanes
    }

    /// The order matters only if near points lower the limit.
    #[inline(always)]
    fn own_order_lanes(&self, _: &Node) -> u8 {
        if C::NARROWS { u8::MAX } else { 0 }
    }
}

/// Measures reference distances from one lane's query to the points of a tree, by slot.
struct SlotMeasurer<'a, S: Simd> {
    packet: &'a Packet<'a, S>,
    lane: usize,
    tree: &'a TreeView<'a>,
    point: &'a mut Padded,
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
        let Packet { metric, run, .. } = *self.packet;
        let query = &self.packet.prepared[self.lane];
        let tree = self.tree;
        if let Some(given) = tree.given {
            let rows = each!(LANES, at => tree.rows[slots[at.min(slots.len() - 1)] as usize]);
            let rows = &rows[..slots.len()];
            let stored = crate::metric::StoredRows { metric, points: given, lengths: &[] };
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
