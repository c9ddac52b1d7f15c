//! Which points a query may be given.

use crate::Result;
use crate::error::ensure;
use crate::simd::{LANES, Simd, SimdBase, SimdMask, ones, u32x8};

#[derive(Clone, Copy, Default)]
pub struct Filter<'a> {
    /// Whether query `i` is the point at position `i`, and must not be given itself.
    pub excludes_own: bool,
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
        let Some(mask) = mask else { return search(Filter { excludes_own, test: None }) };
        ensure!(
            mask.len() == len,
            "where must have one value for each of the {len} points, not {}",
            mask.len()
        );
        search(Filter { excludes_own, test: Some(&|_, position| mask[position as usize] != 0) })
    }

    #[inline(always)]
    pub fn is_open(&self) -> bool {
        !self.excludes_own && self.test.is_none()
    }

    /// The `wanted` lanes in which the query may have the position.
    #[inline(always)]
    pub fn of_pairs<S: Simd>(&self, queries: u32x8<S>, positions: u32x8<S>, mut wanted: u8) -> u8 {
        if self.excludes_own {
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
