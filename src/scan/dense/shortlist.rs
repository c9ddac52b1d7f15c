//! The points that one query may want, as far as their codes tell.
//!
//! The k nearest are no farther than the k-th smallest upper bound. So the limit falls as the scan
//! goes on without any point being measured, and most points that were listed early are dropped
//! again unseen.

use crate::Result;
use crate::base::memory;
use crate::base::simd::tile::STRIP;
use crate::base::simd::{Simd, SimdBase, f32x16};
use crate::scan::screen::KeyScale;
use crate::tuning::scan::{CANDIDATES_PER_NEIGHBOUR, SPARE_CANDIDATES};

#[derive(Clone, Copy)]
pub struct Candidate {
    pub lower: f32,
    pub row: u32,
}

pub struct Shortlist {
    pub candidates: Vec<Candidate>,
    /// The largest key that a wanted point can have. Minus infinity if no point is wanted.
    pub limit: f32,
    /// The number of candidates at which some have to be dropped or measured.
    pub capacity: usize,
    scale: KeyScale,
    allowance: f32,
    smallest: SmallestUppers,
}

/// The k smallest upper bounds so far.
enum SmallestUppers {
    /// The query wants all points within its limit, or keys do not rank points as the metric does.
    Unused,
    /// In ascending order in one vector, which takes each new one without a branch.
    Few { k: usize, uppers: [f32; STRIP] },
    /// In no order and among others, from which they are selected now and then.
    Many { k: usize, uppers: Vec<u32>, select_at: usize },
}

/// An integer that is ordered as the float is.
#[inline(always)]
pub fn ordered(value: f32) -> u32 {
    let bits = value.to_bits();
    bits ^ ((bits.cast_signed() >> 31).cast_unsigned() | 1 << 31)
}

fn from_ordered(ordered: u32) -> f32 {
    f32::from_bits(ordered ^ ((!ordered.cast_signed() >> 31).cast_unsigned() | 1 << 31))
}

impl Shortlist {
    /// For a query that wants at most `quota` points. `keys_rank` says whether a smaller key means
    /// a smaller distance, but for rounding.
    pub fn new(scale: KeyScale, quota: usize, keys_rank: bool) -> Self {
        let k = if quota == usize::MAX { 0 } else { quota };
        let smallest = match k {
            _ if k == 0 || !keys_rank => SmallestUppers::Unused,
            ..=STRIP => SmallestUppers::Few { k, uppers: [f32::INFINITY; STRIP] },
            _ => SmallestUppers::Many { k, uppers: Vec::new(), select_at: k },
        };
        let spare = if keys_rank || k == 0 { SPARE_CANDIDATES } else { STRIP };
        Self {
            candidates: Vec::new(),
            limit: f32::INFINITY,
            capacity: CANDIDATES_PER_NEIGHBOUR * k + spare,
            scale,
            allowance: scale.allowance(),
            smallest,
        }
    }

    /// Takes up the limit of the query's collector.
    pub fn follow(&mut self, distance: f64) {
        self.limit = self.limit.min(self.scale.limit(distance).unwrap_or(f32::NEG_INFINITY));
    }

    /// Lists the `lanes` of a strip.
    #[inline(always)]
    pub fn add<S: Simd>(
        &mut self,
        lower: f32x16<S>,
        upper: f32x16<S>,
        rows: &[u32; STRIP],
        lanes: u16,
    ) -> Result<()> {
        let simd = lower.simd;
        let lower = lower.to_array();
        let upper = upper.to_array();
        let lanes = || crate::base::simd::ones(lanes).map(|lane| lane % STRIP);
        if self.candidates.capacity() - self.candidates.len() < STRIP {
            memory::reserve(&mut self.candidates, 8 * STRIP)?;
        }
        let mut list =
            |lane: usize| self.candidates.push(Candidate { lower: lower[lane], row: rows[lane] });
        match &mut self.smallest {
            SmallestUppers::Unused => {
                for lane in lanes() {
                    list(lane);
                }
            }
            SmallestUppers::Few { k, uppers } => {
                let mut sorted = f32x16::load_array(simd, *uppers);
                for lane in lanes() {
                    list(lane);
                    let before = sorted.shift_elements_right::<1>(f32::NEG_INFINITY);
                    sorted = sorted.min(before.max(upper[lane]));
                }
                *uppers = sorted.to_array();
                let limit = KeyScale::rival(uppers[(*k - 1) % STRIP], self.allowance);
                self.limit = if limit < self.limit { limit } else { self.limit };
            }
            SmallestUppers::Many { uppers, select_at, .. } => {
                if uppers.capacity() - uppers.len() < STRIP {
                    memory::reserve(uppers, 8 * STRIP)?;
                }
                for lane in lanes() {
                    list(lane);
                    uppers.push(ordered(upper[lane]));
                }
                if uppers.len() >= *select_at {
                    self.select();
                }
            }
        }
        Ok(())
    }

    /// Brings the limit up to date with every upper bound so far.
    pub fn select(&mut self) {
        let SmallestUppers::Many { k, uppers, select_at } = &mut self.smallest else { return };
        let is_fresh = uppers.len() == *k && *select_at > *k;
        if uppers.len() < *k || is_fresh {
            return;
        }
        let kth = from_ordered(*uppers.select_nth_unstable(*k - 1).1);
        uppers.truncate(*k);
        *select_at = 2 * *k;
        self.limit = self.limit.min(KeyScale::rival(kth, self.allowance));
    }

    /// Drops the candidates that the limit now rules out.
    pub fn prune(&mut self) {
        let mut kept = 0;
        for at in 0..self.candidates.len() {
            // About half go, so a branch would be mispredicted.
            let candidate = self.candidates[at];
            self.candidates[kept] = candidate;
            kept += usize::from(candidate.lower <= self.limit);
        }
        self.candidates.truncate(kept);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn ordered_bits_keep_the_order_and_the_value(a in -1e30..1e30_f32, b in -1.0..1.0_f32) {
            prop_assert_eq!(ordered(a).cmp(&ordered(b)), a.total_cmp(&b));
            prop_assert_eq!(from_ordered(ordered(a)), a);
        }
    }
}
