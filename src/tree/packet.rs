//! A vector of queries, and its keys to the nodes and the points of a tree.

use smallvec::{SmallVec, smallvec};

use super::block::{Block, VECTORS};
use super::order::Homed;
use super::{Member, Node, Queries, Shape};
use crate::base::points::{Float, typed};
use crate::base::pool::Run;
use crate::base::simd::{
    F64s, LANES, Simd, SimdBase, bits, each, first_lanes, one_by_one, ones, outlined,
};
use crate::metric::{Geometry, Metric, Padded, Space};
use crate::{balltree, kdtree};

pub struct Packet<'a, S: Simd> {
    pub simd: S,
    pub metric: &'a Metric,
    pub run: &'a Run<'a>,
    /// The query in each lane. Spare lanes repeat the last.
    pub queries: [u32; LANES],
    pub lanes: u8,
    /// A vector for each axis of the embedded space.
    coordinates: SmallVec<[F64s<S>; 4]>,
    /// Each lane's query, ready for the reference distance. Empty until that is needed.
    pub prepared: Vec<Padded>,
}

impl<'a, S: Simd> Packet<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, metric: &'a Metric, run: &'a Run) -> Self {
        let coordinates = smallvec![F64s::splat(simd, 0.0); metric.embedded_dim()];
        Self { simd, metric, run, queries: [0; LANES], lanes: 0, coordinates, prepared: vec![] }
    }

    #[inline(always)]
    pub fn load(&mut self, queries: &Queries, group: &[Homed]) {
        self.queries = each!(LANES, lane => group[lane.min(group.len() - 1)].query);
        self.lanes = first_lanes(group.len());
        let dim = self.coordinates.len();
        typed!(queries.embedded.values, values => {
            let points = each!(LANES, lane => &values[self.queries[lane] as usize * dim..][..dim]);
            for (axis, coordinates) in self.coordinates.iter_mut().enumerate() {
                *coordinates = Float::load(self.simd, &each!(LANES, lane => points[lane][axis]));
            }
        });
    }

    #[inline(always)]
    pub fn prepare(&mut self, queries: &Queries) {
        self.prepared
            .resize_with(self.lanes.count_ones() as usize, || Padded::new(queries.given.dim));
        for (prepared, &query) in self.prepared.iter_mut().zip(&self.queries) {
            self.metric.prepare(self.simd, queries.given, query as usize, prepared);
        }
    }

    /// Whether no point within `limits` of a query can be nearer the other way round the box.
    #[inline(always)]
    pub fn is_clear_of_walls(&self, space: &Space, limits: F64s<S>) -> bool {
        let mut clear = self.lanes;
        for (&coordinates, &period) in
            self.coordinates.iter().zip(space.periods).filter(|(_, period)| period.is_finite())
        {
            let to_wall = coordinates.min(-coordinates + period) - 4.0 * f64::EPSILON * period;
            clear &= bits(space.norm.term(to_wall.max(0.0)).simd_gt(limits));
        }
        clear == self.lanes
    }

    #[inline(always)]
    fn near_by_reference(&self, tree: &Member, index: usize, lanes: u8) -> F64s<S> {
        /// A callback may well work in float32.
        const SLACK: f64 = 1e-6;
        let (region, dim) = (&tree.regions[index * tree.region_len..], self.metric.dim());
        let mut centre = Padded::new(dim);
        centre[..dim].copy_from_slice(&region[..dim]);
        let lanes = if tree.nodes[index].slots().is_empty() { 0 } else { lanes };
        let to_centre = one_by_one(
            F64s::splat(self.simd, 0.0),
            lanes,
            #[inline(always)]
            |lane| self.metric.between(self.simd, &self.prepared[lane], &centre, self.run),
        );
        balltree::nearest_length(to_centre, region[dim], SLACK)
    }
}

/// The keys from one query to a block of slots, and a bit for each that is within its limit.
#[derive(Clone, Copy)]
pub struct Found<S: Simd> {
    pub keys: [F64s<S>; VECTORS],
    pub within: u32,
}

impl<S: Simd> Found<S> {
    /// One for each lane, with keys of 0.
    #[inline(always)]
    pub fn blank(simd: S) -> [Self; LANES] {
        [Self { keys: [F64s::splat(simd, 0.0); VECTORS], within: 0 }; LANES]
    }
}

/// One tree as a packet sees it. Without a norm, no key of a point is computed.
#[derive(Clone, Copy)]
pub struct Sight<'a, S: Simd, G> {
    pub simd: S,
    pub packet: &'a Packet<'a, S>,
    pub tree: &'a Member<'a>,
    pub queries: &'a [F64s<S>],
    geometry: G,
}

impl<'a, S: Simd, G: Geometry> Sight<'a, S, G> {
    #[inline(always)]
    pub fn new(packet: &'a Packet<'a, S>, tree: &'a Member<'a>, geometry: G) -> Self {
        Self { simd: packet.simd, packet, tree, queries: &packet.coordinates, geometry }
    }

    /// For `N` nodes from `first` on, a key that none of their points is under.
    #[inline(always)]
    pub fn near_keys<const N: usize>(self, first: usize, lanes: u8) -> [F64s<S>; N] {
        let Self { simd, packet, tree, queries, geometry } = self;
        if geometry.norm().is_none() {
            return outlined!(
                simd,
                each!(N, i => packet.near_by_reference(tree, first + i, lanes))
            );
        }
        geometry.run(
            simd,
            #[inline(always)]
            move |space| match tree.shape {
                Shape::Box => kdtree::near_keys(space, queries, tree.regions, first),
                Shape::Ball => balltree::near_keys(space, queries, tree.regions, first),
            },
        )
    }

    /// [`Sight::near_keys`] of the two children of a node, whose own keys are given.
    #[inline(always)]
    pub fn keys_of_children(
        self,
        (node, own): (&Node, F64s<S>),
        child: usize,
        lanes: u8,
    ) -> [F64s<S>; 2] {
        let keys = self.near_keys(child, lanes);
        match self.geometry.norm() {
            // The classic ball tree goes by its balls alone.
            Some(norm) if self.tree.shape == Shape::Ball && node.pivot().is_none() => {
                balltree::tightened(
                    norm,
                    keys,
                    own,
                    self.queries[node.axis as usize] - node.threshold,
                )
            }
            _ => keys,
        }
    }

    /// A key that none of a node's points is over. The search must be exact.
    #[inline(always)]
    pub fn far_keys(self, index: usize) -> F64s<S> {
        let Self { simd, tree, queries, geometry, .. } = self;
        geometry.run(
            simd,
            #[inline(always)]
            move |space| match tree.shape {
                Shape::Box => kdtree::far_keys(space, queries, tree.regions, index),
                Shape::Ball => balltree::far_keys(space, queries, tree.regions, index),
            },
        )
    }

    /// Writes the keys from each of `lanes` to a block of slots. Returns the lanes that have some
    /// `present` slot within their limits.
    #[inline(always)]
    pub fn keys_of_block(
        self,
        (start, present): (usize, u32),
        (limits, lanes): (&F64s<S>, u8),
        found: &mut [Found<S>; LANES],
    ) -> u8 {
        let Self { simd, tree, queries, geometry, .. } = self;
        if geometry.norm().is_none() {
            found.iter_mut().for_each(|found| found.within = present);
            return lanes;
        }
        geometry.run(simd, #[inline(always)] |space| typed!(tree.columns, columns => {
            let (block, queries, mut takers) = (Block::new(columns, tree, start), &queries[..space.dim], 0);
            for lane in ones(lanes).map(|lane| lane % LANES) {
                let keys = block.keys_from(space, queries, lane);
                let within = present & u32::from_le_bytes(each!(VECTORS, i => bits(keys[i].simd_le(limits[lane]))));
                (found[lane], takers) = (Found { keys, within }, takers | u8::from(within != 0) << lane);
            }
            takers
        }))
    }

    /// Calls `visit` with the place and the keys of each `present` slot of a block that is within
    /// the limit of one of `lanes`, or very nearly.
    #[inline(always)]
    pub fn for_each_near(
        self,
        (start, present): (usize, u32),
        (limits, lanes): (F64s<S>, u8),
        mut visit: impl FnMut(usize, F64s<S>),
    ) {
        let Self { simd, tree, queries, geometry, .. } = self;
        geometry.run(simd, #[inline(always)] |space| typed!(tree.columns, columns => {
            let (block, queries) = (Block::new(columns, tree, start), &queries[..space.dim]);
            for at in ones(block.near(space, queries, limits, lanes) & present) {
                visit(at, block.keys(space, queries, at));
            }
        }));
    }
}
