//! The k nearest points of a vector of queries, kept sorted by an insertion network.
//!
//! One pass inserts a point for every lane that wants it. That pays when k is small and the
//! queries are so close together that they want the same points.

use super::Table;
use crate::simd::{F64s, LANES, Mask, Select, Simd, SimdBase, ones};

/// One place in the ranking of each lane. Positions are floats so that they share the masks.
#[derive(Clone, Copy)]
struct Place<S: Simd> {
    distances: F64s<S>,
    positions: F64s<S>,
}

impl<S: Simd> Place<S> {
    #[inline(always)]
    fn precedes(self, other: Self) -> Mask<S> {
        let wins_tie =
            self.distances.simd_le(other.distances) & self.positions.simd_lt(other.positions);
        self.distances.simd_lt(other.distances) | wins_tie
    }
}

pub struct Network<'a, S: Simd> {
    table: &'a Table<'a>,
    places: Vec<Place<S>>,
    /// The largest key that each lane may still want.
    pub limits: F64s<S>,
}

impl<'a, S: Simd> Network<'a, S> {
    /// The largest k for which the network beats a list for each query.
    pub const LARGEST_K: usize = 32;
    /// Covers the squares that share a root, and the rounding of that root's square.
    pub const SLACK: f64 = 1.0 + 8.0 * f64::EPSILON;

    #[inline(always)]
    pub fn new(simd: S, table: &'a Table<'a>) -> Self {
        Self { table, places: Vec::new(), limits: F64s::splat(simd, 0.0) }
    }

    #[inline(always)]
    pub fn k(&self) -> usize {
        self.table.k
    }

    #[inline(always)]
    pub fn begin(&mut self, simd: S, queries: &[u32]) {
        let missing = F64s::splat(simd, self.table.missing.into());
        self.places.clear();
        self.places.resize(
            self.table.k,
            Place { distances: F64s::splat(simd, f64::INFINITY), positions: missing },
        );
        let mut limits = [0.0; LANES];
        for (limit, &query) in limits.iter_mut().zip(queries) {
            *limit = self.table.begin(query as usize);
        }
        self.limits = F64s::load_array(simd, limits);
    }

    /// Inserts the point at `position` in the `wanted` lanes, and returns those that kept it.
    #[inline(always)]
    pub fn insert(&mut self, simd: S, keys: F64s<S>, position: u32, wanted: Mask<S>) -> Mask<S> {
        let never = F64s::splat(simd, f64::INFINITY);
        let new = Place {
            distances: wanted.select(self.table.scale.distances(keys), never),
            positions: wanted.select(F64s::splat(simd, position.into()), never),
        };
        let Some((first, rest)) = self.places.split_first_mut() else { return wanted };
        let (mut earlier, mut moved) = (*first, new.precedes(*first));
        let mut last = earlier.distances.min(new.distances);
        *first =
            Place { distances: last, positions: moved.select(new.positions, earlier.positions) };
        for place in rest {
            let (here, moves) = (*place, new.precedes(*place));
            last = here.distances.min(new.distances.max(earlier.distances));
            let positions =
                moved.select(earlier.positions, moves.select(new.positions, here.positions));
            *place = Place { distances: last, positions };
            (earlier, moved) = (here, moves);
        }
        self.limits = self.limits.min(self.table.scale.key(last) * Self::SLACK);
        moved
    }

    #[inline(always)]
    pub fn finish(&self, queries: &[u32], lanes: u8) {
        for lane in ones(lanes) {
            let nearest = self
                .places
                .iter()
                .map(|place| (place.distances[lane], place.positions[lane] as u32));
            self.table.write(queries[lane] as usize, nearest);
        }
    }
}
