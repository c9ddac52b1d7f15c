//! Which points a query may be given.
//!
//! A filter only borrows its arrays, so making one costs nothing however many points there are.
//! A search can ask it about a few points as it meets them, or about all of them beforehand.

use crate::Result;
use crate::base::memory;
use crate::base::simd::{LANES, Simd, SimdBase, SimdMask, ones, u32x8};

/// What an index knows of its positions, once points have been removed.
pub trait Directory: Sync {
    /// The id of the point at a position.
    fn id_at(&self, position: u32) -> usize;

    /// Whether the point at a position has no tombstone, and its id no 0 in the `mask`.
    fn keeps(&self, position: u32, mask: Option<&[u8]>) -> bool;

    /// Whether some position has a tombstone.
    fn has_tombstones(&self) -> bool;

    /// Of a bit for each position, clears those that it does not [keep](Directory::keeps).
    fn clear_dropped(&self, bits: &mut [u64], mask: Option<&[u8]>);
}

/// The conditions that a point must meet. The default has none.
#[derive(Clone, Copy, Default)]
pub struct Filter<'a> {
    /// Without one, every point is live and its id is its position.
    directory: Option<&'a dyn Directory>,
    /// Whether there is a mask or a tombstone.
    drops_points: bool,
    /// A byte for each id. Points whose byte is 0 are left out.
    mask: Option<&'a [u8]>,
    groups: Option<Groups<'a>>,
    own: Own<'a>,
}

/// A query is never given a point of its own group.
#[derive(Clone, Copy)]
struct Groups<'a> {
    by_id: &'a [i64],
    by_query: &'a [i64],
}

/// Where the queries themselves are stored, if each is to leave itself out.
#[derive(Clone, Copy, Default)]
enum Own<'a> {
    #[default]
    Nowhere,
    /// Query `i` is the point at position `i`.
    InOrder,
    /// The position of each query.
    At(&'a [u32]),
}

impl<'a> Filter<'a> {
    /// Leaves out the points that have tombstones in `directory`, and looks up ids there.
    pub fn with_directory(self, directory: &'a dyn Directory) -> Self {
        let drops_points = self.drops_points || directory.has_tombstones();
        Self { directory: Some(directory), drops_points, ..self }
    }

    /// Leaves out the points whose byte is 0. There must be one for each id.
    pub fn with_mask(self, mask: &'a [u8]) -> Self {
        Self { mask: Some(mask), drops_points: true, ..self }
    }

    /// Leaves out the points of each query's own group.
    pub fn with_groups(self, by_id: &'a [i64], by_query: &'a [i64]) -> Self {
        Self { groups: Some(Groups { by_id, by_query }), ..self }
    }

    /// For queries that are all the stored points in order: leaves each out of its own answer.
    pub fn without_own(self) -> Self {
        Self { own: Own::InOrder, ..self }
    }

    /// Leaves one position out of the answer of each query.
    pub fn without_positions(self, by_query: &'a [u32]) -> Self {
        Self { own: Own::At(by_query), ..self }
    }

    /// Whether every query may be given every point.
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.keeps_all() && !self.has_groups() && matches!(self.own, Own::Nowhere)
    }

    /// Whether it [keeps](Filter::keeps) every position.
    #[inline(always)]
    pub fn keeps_all(&self) -> bool {
        !self.drops_points
    }

    /// Whether a position is live and passes the mask, which is the same for all queries.
    #[inline(always)]
    pub fn keeps(&self, position: u32) -> bool {
        match self.directory {
            Some(directory) => directory.keeps(position, self.mask),
            None => self.mask.is_none_or(|mask| mask[position as usize] != 0),
        }
    }

    /// [`Filter::keeps`] for all `len` positions. Position `p` is bit `p % 64` of word `p / 64`.
    pub fn kept_bits(&self, len: usize) -> Result<Vec<u64>> {
        let mut kept = memory::zeroed::<u64>(len.div_ceil(64))?;
        for (number, word) in kept.iter_mut().enumerate() {
            *word = u64::MAX >> (64 * (number + 1)).saturating_sub(len);
        }
        match (self.directory, self.mask) {
            (Some(directory), mask) => directory.clear_dropped(&mut kept, mask),
            (None, Some(mask)) => {
                for (word, bytes) in kept.iter_mut().zip(mask.chunks(64)) {
                    *word &= bytes.iter().rfold(0, |bits, &byte| bits << 1 | u64::from(byte != 0));
                }
            }
            (None, None) => {}
        }
        Ok(kept)
    }

    /// Whether points and queries have groups.
    #[inline(always)]
    pub fn has_groups(&self) -> bool {
        self.groups.is_some()
    }

    /// The group of the point at a position, or 0 if there are none.
    #[inline(always)]
    pub fn group_of(&self, position: u32) -> i64 {
        let Some(groups) = self.groups else { return 0 };
        let id = self.directory.map_or(position as usize, |directory| directory.id_at(position));
        groups.by_id[id]
    }

    /// The group of a query, or 0 if there are none.
    #[inline(always)]
    pub fn group_of_query(&self, query: usize) -> i64 {
        self.groups.map_or(0, |groups| groups.by_query[query])
    }

    /// The position that a query leaves out as itself. It may lie past the last point.
    #[inline(always)]
    pub fn own_position(&self, query: usize) -> Option<u32> {
        match self.own {
            Own::Nowhere => None,
            Own::InOrder => Some(query as u32),
            Own::At(positions) => Some(positions[query]),
        }
    }

    /// Whether query `i` is the point at position `i`, and leaves itself out.
    #[inline(always)]
    pub fn is_self_query(&self) -> bool {
        matches!(self.own, Own::InOrder)
    }

    /// Whether `query` may be given the point at a position.
    #[inline(always)]
    pub fn allows(&self, query: usize, position: u32) -> bool {
        self.own_position(query) != Some(position)
            && (self.keeps_all() || self.keeps(position))
            && (!self.has_groups() || self.group_of(position) != self.group_of_query(query))
    }

    /// The `wanted` lanes whose position `query` may be given.
    #[inline(always)]
    pub fn of_points<S: Simd>(&self, query: usize, positions: u32x8<S>, mut wanted: u8) -> u8 {
        if let Some(own) = self.own_position(query) {
            wanted &= positions.simd_ne(own).to_bitmask() as u8;
        }
        if wanted != 0 && (self.drops_points || self.has_groups()) {
            wanted = self.look_up_points(query, positions.to_array(), wanted);
        }
        wanted
    }

    /// The `wanted` lanes whose query may be given `position`.
    #[inline(always)]
    pub fn of_queries<S: Simd>(&self, queries: u32x8<S>, position: u32, mut wanted: u8) -> u8 {
        if self.is_self_query() {
            wanted &= queries.simd_ne(position).to_bitmask() as u8;
        }
        let needs_look_up =
            self.drops_points || self.has_groups() || matches!(self.own, Own::At(_));
        if wanted != 0 && needs_look_up {
            wanted = self.look_up_queries(queries.to_array(), position, wanted);
        }
        wanted
    }

    /// A function of its own, so that it is compiled once and not into every kernel.
    fn look_up_points(&self, query: usize, positions: [u32; LANES], mut wanted: u8) -> u8 {
        if self.drops_points {
            wanted = passing(wanted, |lane| self.keeps(positions[lane]));
        }
        if self.has_groups() {
            let own_group = self.group_of_query(query);
            wanted = passing(wanted, |lane| self.group_of(positions[lane]) != own_group);
        }
        wanted
    }

    fn look_up_queries(&self, queries: [u32; LANES], position: u32, mut wanted: u8) -> u8 {
        if self.drops_points && !self.keeps(position) {
            return 0;
        }
        if let Own::At(own) = self.own {
            wanted = passing(wanted, |lane| own[queries[lane] as usize] != position);
        }
        if self.has_groups() {
            let group = self.group_of(position);
            wanted = passing(wanted, |lane| self.group_of_query(queries[lane] as usize) != group);
        }
        wanted
    }
}

/// The `wanted` lanes that pass a test.
#[inline(always)]
fn passing(wanted: u8, passes: impl Fn(usize) -> bool) -> u8 {
    ones(wanted).fold(0, |passed, lane| passed | u8::from(passes(lane % LANES)) << lane)
}
