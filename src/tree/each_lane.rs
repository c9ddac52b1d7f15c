//! Taking a leaf for one query after another, each with a collector of its own.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::block::{VECTORS, present};
use super::packet::{Found, Packet, Sight};
use super::walk::Visitor;
use super::{BLOCK, Forest, Member, Node, Queries};
use crate::base::pool::lock;
use crate::base::simd::{
    F64s, LANES, Select, Simd, SimdBase, counting, each, mask, one_by_one, ones, outlined, u32x8,
};
use crate::metric::{Geometry, Padded, Scale};
use crate::query::{Collector, Group, Refiner, Source, offer_copies};

pub struct EachLane<'a, S: Simd, C> {
    forest: &'a Forest<'a>,
    prototype: &'a C,
    collectors: ArrayVec<C, LANES>,
    limits: F64s<S>,
    /// From each lane to the present block. Keys stay 0 if no norm bounds the metric.
    found: [Found<S>; LANES],
    /// One for each collector, unless keys are exact.
    refiners: Vec<Refiner>,
    point: Option<Padded>,
}

impl<'a, S: Simd, C: Collector> EachLane<'a, S, C> {
    #[inline(always)]
    pub fn new(simd: S, forest: &'a Forest, prototype: &'a C) -> Self {
        let (limits, point) =
            (F64s::splat(simd, 0.0), (!forest.exact).then(|| Padded::new(forest.metric.dim())));
        Self {
            forest,
            prototype,
            collectors: ArrayVec::new(),
            limits,
            found: Found::blank(simd),
            refiners: vec![],
            point,
        }
    }

    #[inline(always)]
    pub fn begin(&mut self, packet: &mut Packet<S>, queries: &Queries) {
        let count = packet.lanes.count_ones() as usize;
        while self.collectors.len() < count {
            self.collectors.push(self.prototype.clone());
        }
        for lane in 0..count {
            self.collectors[lane].begin(packet.queries[lane] as usize);
        }
        if !self.forest.exact {
            outlined!(packet.simd, {
                packet.prepare(queries);
                let scale = packet.metric.space().map_or(Scale::Linear, |space| space.norm.scale());
                self.refiners
                    .resize(self.collectors.len(), Refiner::new(self.forest.radius_bound, scale));
                for lane in 0..count {
                    let error = queries.errors.get(packet.queries[lane] as usize).unwrap_or(&0.0);
                    self.refiners[lane]
                        .begin(self.forest.radius_bound.with_error(*error), &self.collectors[lane]);
                }
            });
        }
        for lane in 0..count {
            self.follow(packet.simd, lane);
        }
    }

    #[inline(always)]
    pub fn finish(&mut self, packet: &Packet<S>) {
        for lane in ones(packet.lanes) {
            self.collectors[lane].finish(packet.simd);
        }
    }

    #[inline(always)]
    fn limit(&self, lane: usize) -> f64 {
        match self.refiners.get(lane) {
            Some(refiner) => refiner.limit,
            None => self.collectors[lane].limit(),
        }
    }

    #[inline(always)]
    fn follow(&mut self, simd: S, lane: usize) {
        self.limits =
            mask(simd, 1 << lane).select(F64s::splat(simd, self.limit(lane)), self.limits);
    }

    #[inline(always)]
    fn note(&self, points: usize, lanes: u8) {
        if let Some(trail) = self.forest.trail {
            lock(trail).points += points * lanes.count_ones() as usize;
        }
    }

    #[inline(always)]
    fn block<G: Geometry>(&mut self, sight: Sight<S, G>, start: usize, lane: usize) {
        let Sight { simd, packet, tree, .. } = sight;

        let (collector, Found { keys, within }) = (&mut self.collectors[lane], &self.found[lane]);
        let mut wanted = within.to_le_bytes();
        let (filter, query) = (&self.forest.filter, packet.queries[lane] as usize);
        if !G::PLAIN
            && let (Some(refiner), Some(point)) = (self.refiners.get_mut(lane), &mut self.point)
        {
            outlined!(simd, {
                let slots = each!(VECTORS, i => counting(simd, (start + i * LANES) as u32));
                refiner.pending.push_all(simd, Some(keys), slots, wanted);
                refiner.drain(
                    simd,
                    collector,
                    &mut Slots { packet, lane, tree, point },
                    (filter, query),
                );
            });
        } else {
            let rows = &tree.rows[start..][..BLOCK];
            let positions = each!(VECTORS, i => u32x8::from_slice(simd, &rows[i * LANES..][..LANES]) + tree.base);
            if !filter.is_open() {
                wanted = each!(VECTORS, i => filter.of_points(query, positions[i], wanted[i]));
            }
            collector.offer_all(simd, keys, positions, wanted);
            collector.settle(simd);
        }
        if C::NARROWS {
            self.follow(simd, lane);
        }
    }
}

impl<S: Simd, C: Collector> Visitor<S> for EachLane<'_, S, C> {
    #[inline(always)]
    fn absorbs(&self) -> bool {
        C::ABSORBS && self.forest.exact && self.forest.filter.is_open()
    }

    #[inline(always)]
    fn limits(&self) -> F64s<S> {
        self.limits
    }

    #[inline(always)]
    fn keep_own_order(&self, _: &Node) -> u8 {
        if C::NARROWS { u8::MAX } else { 0 }
    }

    #[inline(always)]
    fn points<G: Geometry>(&mut self, sight: Sight<S, G>, slots: Range<usize>, lanes: u8) {
        for start in slots.clone().step_by(BLOCK) {
            let block = (start, present(start..slots.end));
            for lane in ones(sight.keys_of_block(block, (&self.limits, lanes), &mut self.found)) {
                self.block(sight, start, lane);
            }
            self.note(block.1.count_ones() as usize, lanes);
        }
    }

    #[inline(always)]
    fn copies<G: Geometry>(&mut self, sight: Sight<S, G>, slots: Range<usize>, lanes: u8) {
        let Sight { simd, packet, tree, .. } = sight;
        let rows = &tree.rows[slots.clone()];
        sight.keys_of_block((slots.start, 1), (&self.limits, lanes), &mut self.found);
        for lane in ones(lanes) {
            let key = match &mut self.point {
                Some(point) if !G::PLAIN => {
                    Slots { packet, lane, tree, point }.distances(simd, &[slots.start as u32], 1)[0]
                }
                _ => self.found[lane].keys[0][0],
            };
            let collector = &mut self.collectors[lane];
            offer_copies(
                simd,
                collector,
                key,
                Group { rows, base: tree.base, memo: None },
                (&self.forest.filter, packet.queries[lane] as usize),
            );
            if let Some(refiner) = self.refiners.get_mut(lane) {
                refiner.follow(collector);
            }
            self.follow(simd, lane);
        }
        self.note(1, lanes);
    }

    #[inline(always)]
    fn absorb(
        &mut self,
        tree: &Member,
        index: usize,
        (near, far): (F64s<S>, F64s<S>),
        lanes: u8,
    ) -> u8 {
        let rows = &tree.rows[tree.nodes[index].slots()];
        let (group, mut absorbed) =
            (Group { rows, base: tree.base, memo: tree.memos.get(index) }, 0);
        for lane in ones(lanes) {
            absorbed |=
                u8::from(self.collectors[lane].absorb(near[lane], far[lane], group)) << lane;
        }
        absorbed
    }

    #[inline(always)]
    fn entered(&mut self, index: usize) {
        if let Some(trail) = self.forest.trail {
            lock(trail).entered.push(index);
        }
    }
}

/// The points of a tree by slot, as one lane's query sees them.
struct Slots<'a, S: Simd> {
    packet: &'a Packet<'a, S>,
    lane: usize,
    tree: &'a Member<'a>,
    point: &'a mut Padded,
}

impl<P: Simd> Source for Slots<'_, P> {
    #[inline(always)]
    fn position(&self, slot: u32) -> u32 {
        self.tree.base + self.tree.rows[slot as usize]
    }

    #[inline(always)]
    fn prefetch(&self, slot: u32) {
        if let Some(given) = self.tree.given {
            given.prefetch(self.tree.rows[slot as usize] as usize);
        }
    }

    #[inline(always)]
    fn distances<S: Simd>(&mut self, simd: S, slots: &[u32], wanted: u8) -> F64s<S> {
        let Self { packet, tree, lane, .. } = *self;
        let (metric, query) = (packet.metric, &packet.prepared[lane]);
        if let Some(given) = tree.given {
            let rows = each!(LANES, at => tree.rows[slots[at.min(slots.len() - 1)] as usize]);
            return metric.to_rows(
                simd,
                query,
                (given, &rows[..slots.len()], wanted),
                self.point,
                packet.run,
            );
        }
        one_by_one(
            F64s::splat(simd, 0.0),
            wanted,
            #[inline(always)]
            |at| {
                tree.tree.read(slots[at] as usize, self.point);
                metric.between(simd, query, self.point, packet.run)
            },
        )
    }
}
