//! The points that one query may want, as far as their codes tell.
//!
//! The k nearest are no farther than the k-th smallest upper bound. So the limit falls as the scan
//! goes on without any point being measured, and most points that were listed early are dropped
//! again unseen.
//!
//! Even so, about k ln(n / k) points get listed. The points seen so far are a sample of all, so
//! the limit can be *guessed* from a smaller rank among them, and then few more than k do. A guess
//! stands if in the end k points are proven to be within it. If not, the query is scanned again.

use crate::Result;
use crate::base::memory;
use crate::base::simd::tile::{BLOCK, STRIP};
use crate::base::simd::{Simd, SimdBase, each, f32x16};
use crate::scan::screen::{Bounds, KeyScale};
use crate::tuning::scan::{self as tuning, MOST_SORTED_UPPERS};

#[derive(Clone, Copy)]
pub struct Candidate {
    pub lower: f32,
    pub row: u32,
}

/// One for each query of a tile. A thread uses it again for each tile.
pub struct Shortlist {
    pub candidates: Vec<Candidate>,
    /// The largest key that a wanted point can have. Minus infinity if no point is wanted.
    pub limit: f32,
    /// The limit is the lesser of these. `proven` holds only if it is the lesser.
    proven: f32,
    guess: f32,
    has_measured: bool,
    /// The rows that were measured while a guess was in doubt.
    measured_in_doubt: Vec<u32>,
    /// In a second scan, those rows in ascending order.
    measured_before: Vec<u32>,
    /// The number of candidates at which some have to be dropped or measured.
    pub capacity: usize,
    /// The most that then stay on the list.
    pub most_kept: usize,
    scale: KeyScale,
    allowance: f32,
    smallest: SmallestUppers,
}

/// The k smallest upper bounds so far.
#[expect(clippy::large_enum_variant, reason = "a box would cost each hit a load")]
enum SmallestUppers {
    /// The query wants all points within its limit, or keys do not rank points as the metric does.
    Unused,
    /// In ascending order in a few vectors, which take each new one without a branch.
    Sorted { k: usize, uppers: [[f32; STRIP]; MOST_SORTED_UPPERS / STRIP] },
    /// In no order and among others, from which they are selected now and then.
    Listed { k: usize, uppers: Vec<u32>, select_at: usize },
}

/// Empties a list, and makes room in it for `len` entries.
fn with_room<T>(mut list: Vec<T>, len: usize) -> Result<Vec<T>> {
    list.clear();
    memory::reserve(&mut list, len)?;
    Ok(list)
}

/// Inserts `new` values among the first `N` vectors, which ascend and keep the smallest.
#[inline(always)]
fn insert<S: Simd, const N: usize>(simd: S, sorted: &mut [[f32; STRIP]], new: &[f32]) {
    let lowest = f32x16::splat(simd, f32::NEG_INFINITY);
    let mut vectors = each!(N, i => f32x16::load_array(simd, sorted[i]));
    for &value in new {
        // Each place takes the middle one of itself, the one before it and the new value.
        vectors = each!(N, i => {
            let before = if i == 0 { lowest } else { vectors[i - 1] };
            vectors[i].min(before.slide::<{ STRIP - 1 }>(vectors[i]).max(value))
        });
    }
    for (place, vector) in sorted.iter_mut().zip(&vectors) {
        *place = vector.to_array();
    }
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
    /// For a query that wants at most `quota` of `len` points, in the memory of an `old` list if
    /// there is one. `keys_rank` says whether a smaller key means a smaller distance, but for
    /// rounding.
    pub fn new(
        old: Option<Self>,
        scale: KeyScale,
        quota: usize,
        len: usize,
        keys_rank: bool,
    ) -> Result<Self> {
        let k = if quota < len { quota } else { 0 };
        let smallest = match k {
            _ if k == 0 || !keys_rank => SmallestUppers::Unused,
            ..=MOST_SORTED_UPPERS => {
                SmallestUppers::Sorted { k, uppers: [[f32::INFINITY; STRIP]; _] }
            }
            _ => SmallestUppers::Listed {
                k,
                uppers: with_room(Vec::new(), 2 * k + BLOCK)?,
                select_at: k,
            },
        };
        let most_kept =
            if keys_rank { tuning::most_candidates(k) } else { tuning::most_loose_candidates(k) };
        // Without upper bounds, only measuring lowers the limit, so that starts at once.
        let capacity = if keys_rank || k == 0 { 2 * most_kept } else { k };
        let candidates = old.map(|old| old.candidates).unwrap_or_default();
        let candidates = with_room(candidates, len.min(2 * most_kept + STRIP + BLOCK))?;
        Ok(Self {
            candidates,
            limit: f32::INFINITY,
            proven: f32::INFINITY,
            guess: f32::INFINITY,
            has_measured: false,
            measured_in_doubt: Vec::new(),
            measured_before: Vec::new(),
            capacity,
            most_kept,
            scale,
            allowance: scale.allowance(),
            smallest,
        })
    }

    /// Takes up the limit of the query's collector.
    pub fn follow(&mut self, distance: f64) {
        self.prove(self.scale.limit(distance).unwrap_or(f32::NEG_INFINITY));
    }

    #[inline(always)]
    fn prove(&mut self, limit: f32) {
        self.proven = if limit < self.proven { limit } else { self.proven };
        self.limit = if limit < self.limit { limit } else { self.limit };
    }

    /// Guesses that no wanted point is beyond the upper bound of this rank, counted from 1.
    pub fn guess(&mut self, rank: usize) {
        let upper = match &mut self.smallest {
            SmallestUppers::Sorted { uppers, .. } => uppers.as_flattened()[rank - 1],
            SmallestUppers::Listed { uppers, .. } if rank <= uppers.len() => {
                from_ordered(*uppers.select_nth_unstable(rank - 1).1)
            }
            SmallestUppers::Listed { .. } | SmallestUppers::Unused => return,
        };
        // A second scan must know every row that the first has measured.
        if !self.has_measured {
            self.guess = self.guess.min(KeyScale::rival(upper, self.allowance));
            self.limit = self.limit.min(self.guess);
        }
    }

    /// Whether a guess may have left out a wanted point.
    pub fn is_in_doubt(&self) -> bool {
        self.guess < self.proven
    }

    /// Forgets all but which rows have been measured.
    pub fn start_again(&mut self) {
        self.candidates.clear();
        [self.limit, self.proven, self.guess] = [f32::INFINITY; 3];
        self.measured_before = std::mem::take(&mut self.measured_in_doubt);
        self.measured_before.sort_unstable();
        match &mut self.smallest {
            SmallestUppers::Unused => {}
            SmallestUppers::Sorted { uppers, .. } => uppers.fill([f32::INFINITY; STRIP]),
            SmallestUppers::Listed { k, uppers, select_at } => {
                uppers.clear();
                *select_at = *k;
            }
        }
    }

    /// Takes the last `count` candidates off the list, and adds those that have yet to be measured
    /// to `rows`.
    pub fn take_last(&mut self, count: usize, rows: &mut Vec<u32>) -> Result<()> {
        memory::reserve(rows, count)?;
        self.has_measured = true;
        let first = self.candidates.len() - count;
        rows.extend(self.candidates.drain(first..).map(|candidate| candidate.row));
        if !self.measured_before.is_empty() {
            rows.retain(|row| self.measured_before.binary_search(row).is_err());
        }
        if self.is_in_doubt() {
            memory::reserve(&mut self.measured_in_doubt, rows.len())?;
            self.measured_in_doubt.extend_from_slice(rows);
        }
        Ok(())
    }

    /// Whether these lanes of a block are many more than the query can keep.
    #[inline(always)]
    pub fn is_flooded_by(&self, lanes: u64) -> bool {
        let SmallestUppers::Sorted { k, .. } = self.smallest else { return false };
        lanes.count_ones() as usize > STRIP + 2 * k
    }

    /// Lists some lanes of a block, and lowers the limit where that is worth its time. `uppers` is
    /// working memory.
    #[inline(always)]
    pub fn add<S: Simd>(
        &mut self,
        simd: S,
        lanes: u64,
        rows: &[u32; BLOCK],
        bounds: impl Fn(usize) -> Bounds,
        uppers: &mut [f32; BLOCK],
    ) {
        let mut rest = lanes;
        let count = lanes.count_ones() as usize;
        self.candidates.extend(uppers[..count].iter_mut().map(
            #[inline(always)]
            |upper| {
                let lane = rest.trailing_zeros() as usize % BLOCK;
                rest &= rest - 1;
                let bounds = bounds(lane);
                *upper = bounds.upper;
                Candidate { lower: bounds.lower, row: rows[lane] }
            },
        ));
        let new = &uppers[..count];
        match &mut self.smallest {
            SmallestUppers::Unused => {}
            SmallestUppers::Sorted { k, uppers } => {
                match k.div_ceil(STRIP) {
                    1 => insert::<S, 1>(simd, uppers, new),
                    2 => insert::<S, 2>(simd, uppers, new),
                    _ => insert::<S, { MOST_SORTED_UPPERS / STRIP }>(simd, uppers, new),
                }
                let kth = uppers.as_flattened()[*k - 1];
                self.prove(KeyScale::rival(kth, self.allowance));
            }
            SmallestUppers::Listed { uppers, select_at, .. } => {
                uppers.extend(new.iter().map(|&upper| ordered(upper)));
                if uppers.len() >= *select_at {
                    self.select();
                }
            }
        }
    }

    /// Brings the limit up to date with every upper bound so far.
    pub fn select(&mut self) {
        let SmallestUppers::Listed { k, uppers, select_at } = &mut self.smallest else { return };
        let is_fresh = uppers.len() == *k && *select_at > *k;
        if uppers.len() < *k || is_fresh {
            return;
        }
        let kth = from_ordered(*uppers.select_nth_unstable(*k - 1).1);
        uppers.truncate(*k);
        *select_at = 2 * *k;
        self.prove(KeyScale::rival(kth, self.allowance));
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
