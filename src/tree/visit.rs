//! The two ways to take a leaf: a vector of points for each query, or each point for all queries.

use std::ops::Range;

use super::packet::{Packet, VECTORS};
use super::walk::Visitor;
use super::{BLOCK, Forest, Member, Node, Queries};
use crate::collect::{Collector, Network, Refiner, Source, offer_copies};
use crate::metric::{Padded, Scale};
use crate::pool::lock;
use crate::simd::{
    F64s, LANES, Select, Simd, SimdBase, bits, counting, each, mask, ones, outlined, u32x8,
};

/// Gives each lane a collector of its own.
pub struct EachLane<'a, S: Simd, C> {
    forest: &'a Forest<'a>,
    prototype: &'a C,
    collectors: Vec<C>,
    limits: F64s<S>,
    /// One for each collector, unless keys are exact.
    refiners: Vec<Refiner>,
    point: Option<Padded>,
}

impl<'a, S: Simd, C: Collector> EachLane<'a, S, C> {
    #[inline(always)]
    pub fn new(simd: S, forest: &'a Forest, prototype: &'a C) -> Self {
        let (limits, point) =
            (F64s::splat(simd, 0.0), (!forest.exact).then(|| Padded::new(forest.metric.dim())));
        Self { forest, prototype, collectors: vec![], limits, refiners: vec![], point }
    }

    #[inline(always)]
    pub fn begin(&mut self, packet: &mut Packet<S>, queries: &Queries) {
        let count = packet.lanes.count_ones() as usize;
        if self.collectors.len() < count {
            self.collectors.resize_with(count, || self.prototype.clone());
        }
        for lane in 0..count {
            self.collectors[lane].begin(packet.queries[lane] as usize);
        }
        if !self.forest.exact {
            outlined!(packet.simd, {
                packet.prepare(queries);
                let scale = packet.metric.space().map_or(Scale::Linear, |space| space.norm.scale());
                self.refiners.resize(self.collectors.len(), Refiner::new(self.forest.gauge, scale));
                for lane in 0..count {
                    let error = queries.errors.get(packet.queries[lane] as usize).unwrap_or(&0.0);
                    self.refiners[lane]
                        .begin(self.forest.gauge.with_error(*error), &self.collectors[lane]);
                }
            });
        }
        (0..count).for_each(
            #[inline(always)]
            |lane| self.follow(packet.simd, lane),
        );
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
    fn block(
        &mut self,
        packet: &Packet<S>,
        tree: &Member,
        (start, count): (usize, usize),
        lane: usize,
    ) {
        let (simd, limit, query) = (packet.simd, self.limit(lane), packet.queries[lane] as usize);
        let keys = packet.keys_of_block(tree, start, lane);
        let passed = u32::from_le_bytes(each!(VECTORS, i => bits(keys[i].simd_le(limit))));
        let wanted = passed & (u32::MAX >> (BLOCK - count));
        if wanted == 0 {
            return;
        }
        let (collector, wanted, filter) =
            (&mut self.collectors[lane], wanted.to_le_bytes(), &self.forest.filter);
        if let (Some(refiner), Some(point)) = (self.refiners.get_mut(lane), &mut self.point) {
            outlined!(simd, {
                for i in 0..VECTORS {
                    refiner.pending.push(
                        simd,
                        keys[i],
                        counting(simd, (start + i * LANES) as u32),
                        wanted[i],
                    );
                }
                refiner.drain(
                    simd,
                    collector,
                    &mut Slots { packet, lane, tree, point },
                    (filter, query),
                );
            });
        } else {
            let rows = &tree.rows[start..][..BLOCK];
            for i in 0..VECTORS {
                let positions = u32x8::from_slice(simd, &rows[i * LANES..][..LANES]) + tree.base;
                collector.offer(
                    simd,
                    keys[i],
                    positions,
                    filter.of_points(query, positions, wanted[i]),
                );
            }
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
    fn keeps_own_order(&self, _: &Node) -> bool {
        C::NARROWS
    }

    #[inline(always)]
    fn points(&mut self, packet: &Packet<S>, tree: &Member, slots: Range<usize>, lanes: u8) {
        for start in slots.clone().step_by(BLOCK) {
            let count = BLOCK.min(slots.end - start);
            for lane in ones(lanes) {
                self.block(packet, tree, (start, count), lane);
            }
            self.note(count, lanes);
        }
    }

    #[inline(always)]
    fn copies(&mut self, packet: &Packet<S>, tree: &Member, slots: Range<usize>, lanes: u8) {
        let (simd, rows) = (packet.simd, (&tree.rows[slots.clone()], tree.base));
        for lane in ones(lanes) {
            let key = match &mut self.point {
                Some(point) => {
                    Slots { packet, lane, tree, point }.distance(simd, slots.start as u32)
                }
                None => packet.keys_of_block(tree, slots.start, lane)[0][0],
            };
            let collector = &mut self.collectors[lane];
            offer_copies(
                simd,
                collector,
                key,
                rows,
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
        node: &Node,
        (near, far): (F64s<S>, F64s<S>),
        lanes: u8,
    ) -> u8 {
        let (rows, mut absorbed) = (&tree.rows[node.slots()], 0);
        for lane in ones(lanes) {
            absorbed |=
                u8::from(self.collectors[lane].absorb(near[lane], far[lane], rows, tree.base))
                    << lane;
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
    fn distance<S: Simd>(&mut self, simd: S, slot: u32) -> f64 {
        let Self { packet, tree, .. } = *self;
        match tree.given {
            Some(given) => {
                packet.metric.prepare(simd, given, tree.rows[slot as usize] as usize, self.point)
            }
            None => tree.tree.read(slot as usize, self.point),
        }
        packet.metric.between(simd, &packet.prepared[self.lane], self.point, packet.run)
    }
}

/// Puts all lanes through one insertion network.
pub struct AllLanes<'a, S: Simd> {
    forest: &'a Forest<'a>,
    pub network: Network<'a, S>,
    /// The slots of a block that some lane wants, and their keys.
    queue: Vec<(F64s<S>, usize)>,
}

impl<'a, S: Simd> AllLanes<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, forest: &'a Forest, network: Network<'a, S>) -> Self {
        Self { forest, network, queue: vec![(F64s::splat(simd, 0.0), 0); 2 * BLOCK] }
    }

    /// Returns the lanes that were allowed the point, and those that kept it.
    #[inline(always)]
    fn insert(
        &mut self,
        packet: &Packet<S>,
        tree: &Member,
        (keys, slot): (F64s<S>, usize),
        lanes: u8,
    ) -> (u8, u8) {
        let (simd, position) = (packet.simd, tree.base + tree.rows[slot]);
        let wanted = lanes & bits(keys.simd_le(self.network.limits));
        let queries = u32x8::load_array(simd, packet.queries);
        let allowed = self.forest.filter.of_pairs(queries, u32x8::splat(simd, position), wanted);
        (allowed, bits(self.network.insert(simd, keys, position, mask(simd, allowed))))
    }
}

impl<S: Simd> Visitor<S> for AllLanes<'_, S> {
    #[inline(always)]
    fn limits(&self) -> F64s<S> {
        self.network.limits
    }

    #[inline(always)]
    fn keeps_own_order(&self, node: &Node) -> bool {
        node.slots().len() > crate::knob(0, 4 * BLOCK)
    }

    #[inline(always)]
    fn points(&mut self, packet: &Packet<S>, tree: &Member, slots: Range<usize>, lanes: u8) {
        let simd = packet.simd;
        // The nearest point so far bounds a single neighbour even before it is inserted.
        let single = self.network.k() == 1 && self.forest.filter.is_open();
        let growth = if single { Network::<S>::SLACK } else { f64::NAN };
        for start in slots.clone().step_by(BLOCK) {
            let mut limits = mask(simd, lanes).select(self.network.limits, F64s::splat(simd, -1.0));
            let (queue, mut queued) = (&mut self.queue[..2 * BLOCK], 0);
            packet.for_each_slot(
                tree,
                start,
                BLOCK.min(slots.end - start),
                #[inline(always)]
                |slot, keys| {
                    queue[queued % (2 * BLOCK)] = (keys, slot);
                    queued += usize::from((bits(keys.simd_le(limits)) != 0) & (slot < slots.end));
                    let bound = keys * growth;
                    limits = bound.simd_lt(limits).select(bound, limits);
                },
            );
            for at in 0..queued {
                self.insert(packet, tree, self.queue[at], lanes);
            }
        }
    }

    #[inline(always)]
    fn copies(&mut self, packet: &Packet<S>, tree: &Member, slots: Range<usize>, mut lanes: u8) {
        let mut keys = None;
        packet.for_each_slot(
            tree,
            slots.start,
            1,
            #[inline(always)]
            |_, slot_keys| keys = keys.or(Some(slot_keys)),
        );
        let Some(keys) = keys else { return };
        for slot in slots {
            lanes &= bits(keys.simd_le(self.network.limits));
            if lanes == 0 {
                break;
            }
            // A lane that turns one copy down would turn down all later rows.
            let (allowed, kept) = self.insert(packet, tree, (keys, slot), lanes);
            lanes &= kept | !allowed;
        }
    }
}
