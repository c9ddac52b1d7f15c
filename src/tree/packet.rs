//! A vector of queries, and its keys to the nodes and the points of a tree.

use super::order::Homed;
use super::{BLOCK, Member, Queries, Shape};
use crate::metric::{Metric, Padded, Space};
use crate::points::{Float, typed};
use crate::pool::Run;
use crate::simd::{F64s, LANES, Simd, SimdBase, each, first_lanes, ones, outlined};
use crate::{balltree, kdtree};

/// The vectors in a [`BLOCK`].
pub const VECTORS: usize = BLOCK / LANES;

pub struct Packet<'a, S: Simd> {
    pub simd: S,
    pub metric: &'a Metric,
    pub run: &'a Run<'a>,
    /// `None` if only reference distances say anything about the metric.
    space: Option<Space<'a>>,
    /// The query in each lane. Spare lanes repeat the last.
    pub queries: [u32; LANES],
    pub lanes: u8,
    /// A vector for each axis of the embedded space.
    pub coordinates: Vec<F64s<S>>,
    /// Each lane's query, ready for the reference distance. Empty until that is needed.
    pub prepared: Vec<Padded>,
}

impl<'a, S: Simd> Packet<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, metric: &'a Metric, run: &'a Run) -> Self {
        let coordinates = vec![F64s::splat(simd, 0.0); metric.embedded_dim()];
        Self {
            simd,
            metric,
            run,
            space: metric.space(),
            queries: [0; LANES],
            lanes: 0,
            coordinates,
            prepared: vec![],
        }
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

    /// For `N` nodes from `first` on, a key that none of their points is under.
    #[inline(always)]
    pub fn near_keys<const N: usize>(
        &self,
        tree: &Member,
        first: usize,
        lanes: u8,
    ) -> [F64s<S>; N] {
        let (regions, queries) = (&tree.regions[first * tree.region_len..], &*self.coordinates);
        match (&self.space, tree.shape) {
            (Some(space), Shape::Box) => space.specialise(
                self.simd,
                #[inline(always)]
                |space| kdtree::near_keys(space, queries, regions),
            ),
            (Some(space), Shape::Ball) => space.specialise(
                self.simd,
                #[inline(always)]
                |space| balltree::near_keys(space, queries, regions),
            ),
            (None, _) => {
                outlined!(self.simd, each!(N, i => self.near_by_reference(tree, first + i, lanes)))
            }
        }
    }

    #[inline(always)]
    fn near_by_reference(&self, tree: &Member, index: usize, lanes: u8) -> F64s<S> {
        /// A callback may well work in float32.
        const SLACK: f64 = 1e-6;
        let (region, dim) = (&tree.regions[index * tree.region_len..], self.metric.dim());
        let (mut centre, mut to_centre) = (Padded::new(dim), F64s::splat(self.simd, 0.0));
        centre[..dim].copy_from_slice(&region[..dim]);
        for lane in ones(lanes).filter(|_| !tree.nodes[index].slots().is_empty()) {
            to_centre[lane] =
                self.metric.between(self.simd, &self.prepared[lane], &centre, self.run);
        }
        balltree::nearest_length(to_centre, region[dim], SLACK)
    }

    /// A key that none of a node's points is over.
    #[inline(always)]
    pub fn far_keys(&self, tree: &Member, index: usize) -> F64s<S> {
        let (region, queries) =
            (&tree.regions[index * tree.region_len..][..tree.region_len], &*self.coordinates);
        match (&self.space, tree.shape) {
            (Some(space), Shape::Box) => space.specialise(
                self.simd,
                #[inline(always)]
                |space| kdtree::far_keys(space, queries, region),
            ),
            (Some(space), Shape::Ball) => space.specialise(
                self.simd,
                #[inline(always)]
                |space| balltree::far_keys(space, queries, region),
            ),
            (None, _) => F64s::splat(self.simd, f64::INFINITY),
        }
    }

    /// The keys from one lane's query to a [`BLOCK`] of slots.
    #[inline(always)]
    pub fn keys_of_block(&self, tree: &Member, start: usize, lane: usize) -> [F64s<S>; VECTORS] {
        let (simd, stride, queries) = (self.simd, tree.rows.len(), &*self.coordinates);
        let Some(space) = &self.space else { return [F64s::splat(simd, 0.0); VECTORS] };
        typed!(tree.columns, columns => space.specialise(simd, #[inline(always)] |space| {
            space.keys(#[inline(always)] |axis| {
                let (block, query) = (&columns[axis * stride + start..][..BLOCK], F64s::splat(simd, queries[axis][lane]));
                each!(VECTORS, i => space.gap(axis, query, Float::load(simd, &block[i * LANES..])))
            })
        }))
    }

    /// Calls `visit` with each of `count` slots from `start` on, and its keys from every lane.
    /// It may go on for three slots more.
    #[inline(always)]
    pub fn for_each_slot(
        &self,
        tree: &Member,
        start: usize,
        count: usize,
        visit: impl FnMut(usize, F64s<S>),
    ) {
        const TOGETHER: usize = 4;
        let (simd, stride, queries) = (self.simd, tree.rows.len(), &*self.coordinates);
        let (Some(space), mut visit) = (&self.space, visit) else { return };
        typed!(tree.columns, columns => space.specialise(simd, #[inline(always)] |space| {
            for at in (start..start + count).step_by(TOGETHER) {
                let keys = space.keys::<S, TOGETHER>(#[inline(always)] |axis| {
                    let points = &columns[axis * stride + at..][..TOGETHER];
                    each!(TOGETHER, i => space.gap(axis, queries[axis], F64s::splat(simd, points[i].widened())))
                });
                for (i, keys) in keys.into_iter().enumerate() {
                    visit(at + i, keys);
                }
            }
        }));
    }
}
