//! Ordering candidates by reported distance, and then by position.
//!
//! Sorting 32-bit integers is several times quicker than sorting pairs. So each candidate becomes
//! a *tag*, which is its distance, rounded coarsely, above its index in the list. The tags are
//! sorted, and then only runs of equal coarse distance are put in their exact order.

use super::{Candidates, Kth};
use crate::Result;
use crate::base::memory;
use crate::base::simd::rank::{self, WIDTH};
use crate::base::simd::{Bytes, F64s, LANES, Select, Simd, SimdBase, i32x16, u32x16};
use crate::metric::Scale;

/// Working memory for sorting.
#[derive(Clone, Default)]
pub struct Sorter {
    distances: Vec<f64>,
    /// The tags as made, and then in order.
    tags: Vec<i32>,
    /// Room to order some candidates exactly.
    integers: Vec<u64>,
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
        let indices = self.tags.iter().map(|tag| (tag & self.index_mask) as usize);
        indices.map(|index| (index, self.distances[index]))
    }
}

impl Sorter {
    /// Orders `list`, whose keys are on this `scale`.
    #[inline(always)]
    pub fn sort<S: Simd>(
        &mut self,
        simd: S,
        list: &Candidates,
        scale: Scale,
    ) -> Result<Sorted<'_>> {
        let len = list.len();
        let padded = len.next_multiple_of(2 * WIDTH);
        if self.distances.len() < padded {
            self.grow(padded)?;
        }
        let keys = list.padded_keys()[..len.next_multiple_of(LANES)].as_chunks::<LANES>().0;
        for (keys, distances) in keys.iter().zip(self.distances.as_chunks_mut::<LANES>().0) {
            scale.distances(F64s::from_slice(simd, keys)).store_slice(distances);
        }

        let (unsorted, sorted) = self.tags.split_at_mut(padded);
        let index_bits = len.next_power_of_two().ilog2();
        make_tags(simd, &self.distances, len, index_bits, unsorted);
        rank::sort_distinct(simd, unsorted, len, sorted);

        let tags = &mut sorted[..len];
        let index_mask = ((1_u64 << index_bits) - 1) as i32;
        // Without an early exit, this loop becomes vector code.
        if tags.windows(2).fold(false, |any, pair| any | (pair[0] ^ pair[1] <= index_mask)) {
            order_runs(tags, index_mask, &self.distances, list.points(), &mut self.integers)?;
        }
        Ok(Sorted { distances: &self.distances, tags, index_mask })
    }

    #[cold]
    fn grow(&mut self, len: usize) -> Result<()> {
        let more = len - self.distances.len();
        memory::reserve(&mut self.distances, more)?;
        memory::reserve(&mut self.tags, 2 * more)?;
        self.distances.resize(len, 0.0);
        self.tags.resize(2 * len, 0);
        Ok(())
    }

    /// Leaves just the `k` first in `list`, in no order, and returns the last of them.
    pub fn keep_nearest(&mut self, list: &mut Candidates, k: usize, scale: Scale) -> Result<Kth> {
        debug_assert!((1..=list.len()).contains(&k));
        let integers = &mut self.integers;
        integers.clear();
        memory::reserve(integers, list.len())?;
        integers.extend(list.keys().iter().map(|&key| key.to_bits()));
        let by_key = |bits: &u64| rank::ordered_bits(f64::from_bits(*bits));
        let key = f64::from_bits(*integers.select_nth_unstable_by_key(k - 1, by_key).1);

        // Several keys may share the k-th distance, and among them the position decides.
        let distance = scale.distance(key);
        let mut places = k;
        integers.clear();
        for (&key, &position) in list.keys().iter().zip(list.points()) {
            places -= usize::from(scale.distance(key) < distance);
            if scale.distance(key) == distance {
                integers.push(position.into());
            }
        }
        let last = *integers.select_nth_unstable(places - 1).1 as u32;
        list.retain_each(|key, position| (scale.distance(key), position) <= (distance, last));
        Ok(Kth { key, position: last })
    }
}

/// An integer that is ordered as (distance, position) is.
#[inline(always)]
fn exact_rank(distance: f64, position: u32) -> i128 {
    i128::from(rank::ordered_bits(distance)) << u32::BITS | i128::from(position)
}

/// Writes a tag for each of the first `len` distances, with its index in the lowest `index_bits`.
#[inline(always)]
fn make_tags<S: Simd>(simd: S, distances: &[f64], len: usize, index_bits: u32, tags: &mut [i32]) {
    /// With this many bits left of a tag, it tells apart all upper halves within eight octaves.
    const EIGHT_OCTAVES: u32 = 23;
    let mut nearest = i32x16::splat(simd, i32::MAX);
    let mut farthest = i32x16::splat(simd, i32::MIN);
    for at in (0..len).step_by(WIDTH) {
        let present = rank::positions(simd, at).simd_lt(len as i32);
        let halves = rank::upper_halves(simd, &distances[at..]);
        nearest = present.select(nearest.min(halves), nearest);
        farthest = present.select(farthest.max(halves), farthest);
    }
    let nearest = nearest.reduce_min();
    let farthest = farthest.reduce_max();

    // The coarse distance spans the whole range. But a length of 0 is a thousand octaves from the
    // rest, so lengths more than eight octaves below the farthest may all be alike.
    let mut range_bits = u32::BITS - farthest.abs_diff(nearest).leading_zeros();
    if nearest >= 0 {
        range_bits = range_bits.min(EIGHT_OCTAVES);
    }
    let coarse_bits = i32::BITS - 1 - index_bits;
    let dropped_bits = range_bits.saturating_sub(coarse_bits).min(u32::BITS - 1);
    let top = u32x16::splat(simd, (i32::MAX >> index_bits).cast_unsigned());
    for at in (0..len).step_by(WIDTH) {
        let halves = rank::upper_halves(simd, &distances[at..]);
        let below: u32x16<S> = (i32x16::splat(simd, farthest) - halves).bitcast();
        let coarse: i32x16<S> = (top - (below >> dropped_bits).min(top)).bitcast();
        (coarse << index_bits | rank::positions(simd, at)).store_slice(&mut tags[at..][..WIDTH]);
    }
}

/// Puts each run of tags with one coarse distance in its exact order.
fn order_runs(
    tags: &mut [i32],
    index_mask: i32,
    distances: &[f64],
    positions: &[u32],
    ties: &mut Vec<u64>,
) -> Result<()> {
    let distance = |tag: i32| distances[(tag & index_mask) as usize];
    let position = |tag: i32| positions[(tag & index_mask) as usize];
    for run in tags.chunk_by_mut(|a, b| a ^ b <= index_mask).filter(|run| run.len() > 1) {
        if run.iter().any(|&tag| distance(tag) != distance(run[0])) {
            run.sort_unstable_by_key(|&tag| exact_rank(distance(tag), position(tag)));
            continue;
        }
        // Ties are common, and plain integers sort without looking anything up.
        ties.clear();
        memory::reserve(ties, run.len())?;
        ties.extend(run.iter().map(|&tag| u64::from(position(tag)) << u32::BITS | tag as u64));
        ties.sort_unstable();
        for (tag, &tie) in run.iter_mut().zip(&*ties) {
            *tag = tie as i32;
        }
    }
    Ok(())
}
