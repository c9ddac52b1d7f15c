//! Which points a query may be given.

use crate::Result;
use crate::error::ensure;
use crate::simd::{LANES, Simd, SimdBase, SimdMask, ones, u32x8};

/// A rule for queries that are the stored points themselves, query `i` being position `i`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Own {
    #[default]
    Allowed,
    Excluded,
    /// Query `i` is slot `i` of the one tree instead, and the tree offers it only later slots. So
    /// each pair is found once.
    LaterSlots,
}

#[derive(Clone, Copy, Default)]
pub struct Filter<'a> {
    pub own: Own,
    /// Any other condition on a query and a position.
    pub test: Option<&'a (dyn Fn(usize, u32) -> bool + Sync)>,
}

impl Filter<'_> {
    /// Calls `search` with the filter that leaves out those of `len` positions whose byte is 0.
    pub fn of_mask<R>(
        excludes_own: bool,
        mask: Option<&[u8]>,
        len: usize,
        search: impl FnOnce(Filter) -> Result<R>,
    ) -> Result<R> {
        let own = if excludes_own { Own::Excluded } else { Own::Allowed };
        let Some(mask) = mask else { return search(Filter { own, test: None }) };
        ensure!(
            mask.len() == len,
            "where must have one value for each of the {len} points, not {}",
            mask.len()
        );
        search(Filter { own, test: Some(&|_, position| mask[position as usize] != 0) })
    }

    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.own == Own::Allowed && self.test.is_none()
    }

    /// The `wanted` lanes in which the query may have the position.
    #[inline(always)]
    pub fn of_pairs<S: Simd>(&self, queries: u32x8<S>, positions: u32x8<S>, mut wanted: u8) -> u8 {
        if self.own == Own::Excluded {
            wanted &= positions.simd_ne(queries).to_bitmask() as u8;
        }
        if self.test.is_some() && wanted != 0 {
            wanted = self.tested(&queries, &positions, wanted);
        }
        wanted
    }

    /// As [`Filter::of_pairs`], with one query in every lane.
    #[inline(always)]
    pub fn of_points<S: Simd>(&self, query: usize, positions: u32x8<S>, wanted: u8) -> u8 {
        self.of_pairs(u32x8::splat(positions.simd, query as u32), positions, wanted)
    }

    #[inline(never)]
    fn tested(&self, queries: &[u32; LANES], positions: &[u32; LANES], wanted: u8) -> u8 {
        let passes = |&lane: &usize| {
            self.test.is_none_or(|test| test(queries[lane] as usize, positions[lane]))
        };
        ones(wanted).filter(passes).fold(0, |passed, lane| passed | 1 << lane)
    }
}
