//! A packet: up to [`LANES`] queries that walk a tree together, one in each lane of a vector.

use smallvec::SmallVec;

use super::order::Placed;
use super::screen::RoundedPacket;
use super::walk::{Visitor, Walk};
use super::{Forest, Keys, Queries};
use crate::base::points::{Scalar, typed};
use crate::base::pool::Run;
use crate::base::simd::{
    F64s, LANES, Simd, SimdBase, bits, each, first_lanes, i64x8, outlined, u32x8,
};
use crate::metric::{Padded, Scale, Space, specialised};
use crate::tuning::tree::POINTS_OF_A_USUAL_WALK;

/// The queries of a packet. A task loads one packet after another into the same memory.
pub struct Packet<'a, S: Simd> {
    pub simd: S,
    pub forest: &'a Forest<'a>,
    /// The space of the trees, unless no norm bounds the metric.
    pub space: Option<Space<'a>>,
    pub run: &'a Run<'a>,
    /// The number of the query in each lane. Spare lanes repeat the last.
    pub queries: [u32; LANES],
    /// A bit for each lane that holds a query.
    pub lanes: u8,
    /// A vector for each axis of the trees.
    pub coordinates: SmallVec<F64s<S>, 4>,

    /// The same for the screen of the largest tree, if that has one.
    pub rounded: RoundedPacket<S>,

    /// Whether the search has a filter. The next two fields are for that.
    pub is_filtered: bool,
    /// The position that each query leaves out as itself, or `u32::MAX`.
    pub own: u32x8<S>,
    /// The group of each query.
    pub groups: i64x8<S>,

    /// Each query, ready for the reference distance. This field and the next two are set only where
    /// keys are bounds.
    pub prepared: Vec<Padded>,
    /// The rounding error of each embedded query.
    pub errors: F64s<S>,
    /// The lanes whose embedded query is all zeros.
    pub origin_lanes: u8,

    /// The points that walks have read since they last asked whether to stop.
    points_read: usize,
}

impl<'a, S: Simd> Packet<'a, S> {
    /// An empty packet.
    #[inline(always)]
    pub fn new(simd: S, forest: &'a Forest<'a>, run: &'a Run) -> Self {
        let zero = F64s::splat(simd, 0.0);
        Self {
            simd,
            forest,
            space: forest.metric.space(),
            run,
            queries: [0; LANES],
            lanes: 0,
            coordinates: smallvec::from_elem(zero, forest.metric.embedded_dim()),
            rounded: RoundedPacket::new(simd),
            is_filtered: !forest.filter.is_open(),
            own: u32x8::splat(simd, u32::MAX),
            groups: i64x8::splat(simd, 0),
            prepared: Vec::new(),
            errors: zero,
            origin_lanes: 0,
            points_read: 0,
        }
    }

    /// Loads the first queries of `waiting`, and starts to fetch those of the next packet.
    #[inline(always)]
    pub fn load(&mut self, queries: &Queries, waiting: &[Placed]) {
        let simd = self.simd;
        outlined!(simd, {
            for upcoming in waiting.iter().skip(LANES).take(LANES) {
                queries.embedded.prefetch(upcoming.query as usize);
            }
            self.queries = each!(LANES, lane => waiting[lane.min(waiting.len() - 1)].query);
            self.lanes = first_lanes(waiting.len());
            typed!(queries.embedded.values, values => self.load_coordinates(values));
            if let Some(screen) = self.forest.trees[0].screen.get()
                && let Some(space) = self.space
            {
                self.rounded.load(screen, space.norm, &self.coordinates);
            }
            if self.is_filtered {
                self.load_filter();
            }
            if let Keys::Bounds(_) = self.forest.keys {
                self.prepare(queries);
            }
        });
    }

    #[inline(always)]
    fn load_coordinates<T: Scalar>(&mut self, values: &[T]) {
        let dim = self.coordinates.len();
        let points = each!(LANES, lane => &values[self.queries[lane] as usize * dim..][..dim]);
        for (axis, coordinates) in self.coordinates.iter_mut().enumerate() {
            *coordinates = T::load(self.simd, &each!(LANES, lane => points[lane][axis]));
        }
    }

    #[inline(always)]
    fn load_filter(&mut self) {
        let filter = &self.forest.filter;
        let queries = each!(LANES, lane => self.queries[lane] as usize);
        let own = each!(LANES, lane => filter.own_position(queries[lane]).unwrap_or(u32::MAX));
        self.own = u32x8::load_array(self.simd, own);
        let groups = each!(LANES, lane => filter.group_of_query(queries[lane]));
        self.groups = i64x8::load_array(self.simd, groups);
    }

    #[inline(always)]
    fn prepare(&mut self, queries: &Queries) {
        let count = self.lanes.count_ones() as usize;
        self.prepared.resize_with(count, || Padded::new(queries.given.dim));
        for (prepared, &query) in self.prepared.iter_mut().zip(&self.queries) {
            self.forest.metric.prepare(self.simd, queries.given, query as usize, prepared);
        }
        let error = |query: u32| queries.errors.get(query as usize).copied().unwrap_or(0.0);
        self.errors = F64s::load_array(self.simd, self.queries.map(error));
        self.origin_lanes = self.lanes;
        for coordinates in &self.coordinates {
            self.origin_lanes &= bits(coordinates.simd_eq(0.0));
        }
    }

    /// How the keys of the trees give lengths.
    #[inline(always)]
    pub fn scale(&self) -> Scale {
        self.space.map_or(Scale::Linear, |space| space.norm.scale())
    }

    /// Takes the packet through every tree.
    #[inline(always)]
    pub fn walk(&mut self, visitor: &mut impl Visitor<S>) {
        let mut space = self.space;
        if let Some(space) = &mut space
            && !space.periods.is_empty()
            && self.is_clear_of_walls(space, visitor.limits())
        {
            space.periods = &[];
        }
        let mut points_read = self.points_read;
        for tree in self.forest.trees {
            specialised!(space.as_ref(), matches!(self.forest.keys, Keys::Exact), geometry => {
                outlined!(self.simd, Walk::new(self, tree, geometry).run(visitor, &mut points_read))
            });
        }
        // Marks would not have shortened a walk of the usual length.
        self.points_read = points_read.saturating_sub(POINTS_OF_A_USUAL_WALK);
    }

    /// Whether no point within `limits` of a query can be nearer the other way round the box.
    #[inline(always)]
    fn is_clear_of_walls(&self, space: &Space, limits: F64s<S>) -> bool {
        let mut clear = self.lanes;
        for (&coordinates, &period) in self.coordinates.iter().zip(space.periods) {
            if period.is_finite() {
                let rounding = 4.0 * f64::EPSILON * period;
                let to_wall = coordinates.min(-coordinates + period) - rounding;
                clear &= bits(space.norm.term(to_wall.max(0.0)).simd_gt(limits));
            }
        }
        clear == self.lanes
    }
}
