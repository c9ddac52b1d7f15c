//! Ordering candidates by reported distance, and then by position.

use super::Candidates;
use crate::base::simd::rank::{self, WIDTH};
use crate::base::simd::{F64s, LANES, Select, Simd, SimdBase, i32x16};
use crate::metric::Scale;

/// Working memory for sorting.
#[derive(Clone, Default)]
pub struct Sorter {
    distances: Vec<f64>,
    /// The tags as made, then in order. A tag is a coarse distance above an entry's index.
    tags: Vec<i32>,
}

/// The order of a list of candidates.
pub struct Sorted<'a> {
    distances: &'a [f64],
    tags: &'a [i32],
    index_mask: i32,
}

impl Sorted<'_> {
    /// The index and the distance of each entry, the nearest first.
    #[inline(always)]
    pub fn entries(&self) -> impl Iterator<Item = (usize, f64)> {
        self.tags
            .iter()
            .map(|tag| (tag & self.index_mask) as usize)
            .map(|index| (index, self.distances[index]))
    }
}

impl Sorter {
    /// Sorts 32-bit tags, which is quick, and then only runs of equal coarse distance exactly.
    #[inline(always)]
    pub fn sort<S: Simd>(&mut self, simd: S, list: &Candidates, scale: Scale) -> Sorted<'_> {
        let len = list.len();
        let padded = len.next_multiple_of(2 * WIDTH);
        if self.distances.len() < padded {
            self.distances.resize(padded, 0.0);
            self.tags.resize(2 * padded, 0);
        }
        let (unsorted, sorted) = self.tags.split_at_mut(padded);
        let keys = &list.padded_keys()[..len.next_multiple_of(LANES)];
        for (keys, distances) in
            keys.chunks_exact(LANES).zip(self.distances.chunks_exact_mut(LANES))
        {
            scale.distances(F64s::from_slice(simd, keys)).store_slice(distances);
        }

        let mut farthest = i32x16::splat(simd, 0);
        for at in (0..len).step_by(WIDTH) {
            let present = rank::positions(simd, at).simd_lt(len as i32);
            farthest = present
                .select(farthest.max(rank::upper_halves(simd, &self.distances[at..])), farthest);
        }
        let farthest = i32x16::splat(simd, farthest.reduce_max());
        // The coarse distance spans at least eight octaves below the farthest.
        let index_bits = len.next_power_of_two().ilog2();
        let top = i32x16::splat(simd, i32::MAX >> index_bits);
        for at in (0..len).step_by(WIDTH) {
            let below = (farthest - rank::upper_halves(simd, &self.distances[at..]))
                >> index_bits.saturating_sub(8);
            let tags = (top - below.min(top).max(0)) << index_bits | rank::positions(simd, at);
            tags.store_slice(&mut unsorted[at..][..WIDTH]);
        }
        rank::sort_distinct(simd, unsorted, len, sorted);

        let (tags, index_mask) = (&mut sorted[..len], ((1_u64 << index_bits) - 1) as i32);
        let alike = |a: &i32, b: &i32| a ^ b <= index_mask;
        if tags.windows(2).fold(false, |any, pair| any | alike(&pair[0], &pair[1])) {
            let points = list.points();
            for run in tags.chunk_by_mut(alike).filter(|run| run.len() > 1) {
                run.sort_unstable_by_key(|tag| {
                    let index = (tag & index_mask) as usize;
                    u128::from(self.distances[index].to_bits()) << 32 | u128::from(points[index])
                });
            }
        }
        Sorted { distances: &self.distances, tags, index_mask }
    }
}
