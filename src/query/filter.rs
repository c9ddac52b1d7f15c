//! Which points a query may be given.

use crate::Result;
use crate::base::error::ensure;
use crate::base::simd::{LANES, Simd, SimdBase, SimdMask, ones, u32x8};

#[derive(Clone, Copy, Default)]
pub struct Filter<'a> {
    /// Whether query `i` is the point at position `i`, and must not be given itself.
    pub excludes_own: bool,
    /// A condition on a position that is the same for all queries.
    pub keeps: Option<&'a (dyn Fn(u32) -> bool + Sync)>,
    /// Any other condition on a query and a position.
    pub allows: Option<&'a (dyn Fn(usize, u32) -> bool + Sync)>,
}

impl Filter<'_> {
    /// Calls `search` with the filter that leaves out those of `len` positions whose byte is 0.
    pub fn of_mask<R>(
        excludes_own: bool,
        mask: Option<&[u8]>,
        len: usize,
        search: impl FnOnce(Filter) -> Result<R>,
    ) -> Result<R> {
        let filter = Filter { excludes_own, ..Filter::default() };
        let Some(mask) = mask else { return search(filter) };
        ensure!(
            mask.len() == len,
            "where must have one value for each of the {len} points, not {}",
            mask.len()
        );
        search(Filter { keeps: Some(&|position| mask[position as usize] != 0), ..filter })
    }

    #[inline(always)]
    pub fn is_open(&self) -> bool {
        !self.excludes_own && self.keeps.is_none() && self.allows.is_none()
    }

    /// The `wanted` lanes whose position `query` may be given.
    #[inline(always)]
    pub fn of_points<S: Simd>(&self, query: usize, positions: u32x8<S>, mut wanted: u8) -> u8 {
        if let Some(keeps) = self.keeps {
            wanted = passing(wanted, |lane| keeps(positions[lane]));
        }
        self.of_pairs(u32x8::splat(positions.simd, query as u32), positions, wanted)
    }

    /// The `wanted` lanes whose query may be given `position`.
    #[inline(always)]
    pub fn of_queries<S: Simd>(&self, queries: u32x8<S>, position: u32, wanted: u8) -> u8 {
        let kept = self.keeps.is_none_or(|keeps| keeps(position));
        self.of_pairs(queries, u32x8::splat(queries.simd, position), wanted * u8::from(kept))
    }

    #[inline(always)]
    fn of_pairs<S: Simd>(&self, queries: u32x8<S>, positions: u32x8<S>, mut wanted: u8) -> u8 {
        if self.excludes_own {
            wanted &= positions.simd_ne(queries).to_bitmask() as u8;
        }
        let Some(allows) = self.allows else { return wanted };
        passing(wanted, |lane| allows(queries[lane] as usize, positions[lane]))
    }
}

#[inline(always)]
fn passing(wanted: u8, passes: impl Fn(usize) -> bool) -> u8 {
    ones(wanted).fold(0, |passed, lane| passed | u8::from(passes(lane % LANES)) << lane)
}
