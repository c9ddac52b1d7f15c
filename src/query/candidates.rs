//! An unordered list of points and their keys, which grows and shrinks a vector at a time.
//!
//! Whether a point is wanted is as good as random, so a branch on it would be mispredicted.
//! Instead the wanted lanes of a vector are moved to its front, the whole vector is stored, and
//! the length grows by their number.

use crate::base::memory;
use crate::base::simd::compact::{store_keys, store_points};
use crate::base::simd::rank::{self, WIDTH};
use crate::base::simd::{
    F64s, LANES, Select, Simd, SimdBase, bits, each, first_lanes, mask, outlined, u32x8,
};
use crate::tuning::index::{
    GUESSES_AT_SMOOTH_KEYS, MOST_GUESSES, SMALLEST_GUESS, spare_candidates,
};
use crate::{Error, Result};

/// Storage is a multiple of this, so that kernels may read whole vectors past the end.
const PADDING: usize = 4 * WIDTH;

/// A point is a position, or whatever else the owner of the list finds it by.
#[derive(Clone, Default)]
pub struct Candidates {
    keys: Vec<f64>,
    points: Vec<u32>,
    len: usize,
    /// The length at which memory ran out and the list was lost.
    lost_at: Option<usize>,
}

/// One vector of a list.
#[derive(Clone, Copy)]
struct Entries<S: Simd> {
    keys: F64s<S>,
    points: u32x8<S>,
    /// The lanes that count.
    lanes: u8,
}

impl<S: Simd> Entries<S> {
    #[inline(always)]
    fn only(self, lanes: u8) -> Self {
        Self { lanes: self.lanes & lanes, ..self }
    }
}

impl Candidates {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// The keys, followed by padding of no meaning.
    #[inline(always)]
    pub fn padded_keys(&self) -> &[f64] {
        &self.keys
    }

    #[inline(always)]
    pub fn keys(&self) -> &[f64] {
        &self.keys[..self.len]
    }

    #[inline(always)]
    pub fn points(&self) -> &[u32] {
        &self.points[..self.len]
    }

    /// Fails if anything was lost for want of memory. Kernels thus need not check each push.
    #[inline(always)]
    pub fn intact(&self) -> Result<()> {
        const ENTRY_BYTES: u128 = (size_of::<f64>() + size_of::<u32>()) as u128;
        self.lost_at.map_or(Ok(()), |len| Err(Error::OutOfMemory(len as u128 * ENTRY_BYTES)))
    }

    /// Whether `more` points and a vector after them fit, or could be made to.
    #[inline(always)]
    fn make_room(&mut self, more: usize) -> bool {
        self.len + more + LANES <= self.keys.len() || self.grow(more)
    }

    #[cold]
    fn grow(&mut self, more: usize) -> bool {
        let size = (2 * self.len + more + LANES).next_multiple_of(PADDING);
        let extra = size - self.keys.len();
        if memory::reserve(&mut self.keys, extra).is_err()
            || memory::reserve(&mut self.points, extra).is_err()
        {
            self.lose(size);
            return false;
        }
        self.keys.resize(size, 0.0);
        self.points.resize(size, 0);
        true
    }

    fn lose(&mut self, len: usize) {
        *self = Self { lost_at: Some(len), ..Self::default() };
    }

    /// Appends the `wanted` lanes.
    #[inline(always)]
    pub fn push<S: Simd>(&mut self, simd: S, keys: F64s<S>, points: u32x8<S>, wanted: u8) {
        if self.make_room(LANES) {
            self.len = self.write(simd, self.len, Entries { keys, points, lanes: wanted });
        }
    }

    /// As [`Candidates::push`], for several vectors. Without `keys`, they are left undefined.
    #[inline(always)]
    pub fn push_all<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        keys: Option<&[F64s<S>; N]>,
        points: [u32x8<S>; N],
        wanted: [u8; N],
    ) {
        if !self.make_room(N * LANES) {
            return;
        }
        let mut count = 0;
        let starts = each!(N, i => {
            let start = count;
            count += wanted[i].count_ones() as usize;
            start
        });
        let room = &mut self.points[self.len..][..N * LANES];
        for i in 0..N {
            store_points(simd, points[i], wanted[i], &mut room[starts[i]..]);
        }
        if let Some(keys) = keys {
            let room = &mut self.keys[self.len..][..N * LANES];
            for i in 0..N {
                store_keys(simd, keys[i], wanted[i], &mut room[starts[i]..]);
            }
        }
        self.len += count;
    }

    /// Stores `entries` from `at` on, and returns where they end.
    #[inline(always)]
    fn write<S: Simd>(&mut self, simd: S, at: usize, entries: Entries<S>) -> usize {
        store_keys(simd, entries.keys, entries.lanes, &mut self.keys[at..]);
        store_points(simd, entries.points, entries.lanes, &mut self.points[at..]);
        at + entries.lanes.count_ones() as usize
    }

    #[inline(always)]
    fn read<S: Simd>(&self, simd: S, at: usize) -> Entries<S> {
        Entries {
            keys: F64s::from_slice(simd, &self.keys[at..][..LANES]),
            points: u32x8::from_slice(simd, &self.points[at..][..LANES]),
            lanes: first_lanes(self.len - at),
        }
    }

    /// Appends the points at `base + row`, whose keys are left undefined.
    #[inline(always)]
    pub fn push_rows(&mut self, rows: &[u32], base: u32) {
        if self.make_room(rows.len()) {
            for (point, row) in self.points[self.len..].iter_mut().zip(rows) {
                *point = base + row;
            }
            self.len += rows.len();
        }
    }

    /// Appends all of another list.
    #[inline(always)]
    pub fn append<S: Simd>(&mut self, simd: S, other: &Self) {
        self.lost_at = self.lost_at.or(other.lost_at);
        for at in (0..other.len).step_by(LANES) {
            let entries = other.read(simd, at);
            self.push(simd, entries.keys, entries.points, entries.lanes);
        }
    }

    /// Drops the points whose keys are above `limit`.
    #[inline(always)]
    pub fn retain<S: Simd>(&mut self, simd: S, limit: f64) {
        let mut kept = 0;
        for at in (0..self.len).step_by(LANES) {
            let entries = self.read(simd, at);
            kept = self.write(simd, kept, entries.only(bits(entries.keys.simd_le(limit))));
        }
        self.len = kept;
    }

    /// Drops the points for which `keeps(key, point)` is false.
    #[inline(always)]
    pub fn retain_each(&mut self, mut keeps: impl FnMut(f64, u32) -> bool) {
        let mut kept = 0;
        for at in 0..self.len {
            let key = self.keys[at];
            let point = self.points[at];
            self.keys[kept] = key;
            self.points[kept] = point;
            kept += usize::from(keeps(key, point));
        }
        self.len = kept;
    }

    /// Moves the points whose keys are not above `limit` to `taken`.
    #[inline(always)]
    pub fn take<S: Simd>(&mut self, simd: S, limit: f64, taken: &mut Self) {
        let mut kept = 0;
        for at in (0..self.len).step_by(LANES) {
            let entries = self.read(simd, at);
            let above = bits(entries.keys.simd_gt(limit));
            taken.push(simd, entries.keys, entries.points, entries.lanes & !above);
            kept = self.write(simd, kept, entries.only(above));
        }
        self.len = kept;
    }

    /// A value that at least `k` of the keys do not exceed, and few more unless they tie.
    ///
    /// It may be NaN if the k-th key is infinite.
    #[inline(always)]
    pub fn bound_of_smallest<S: Simd>(&mut self, simd: S, k: usize) -> f64 {
        debug_assert!((1..=self.len).contains(&k));
        if k == 1 {
            return self.range(simd).0;
        }
        match self.len.div_ceil(WIDTH) {
            1 => rank::ceiling(rank::kth_upper_half::<S, 1>(simd, &self.keys, self.len, k)),
            2 => rank::ceiling(rank::kth_upper_half::<S, 2>(simd, &self.keys, self.len, k)),
            3 => rank::ceiling(rank::kth_upper_half::<S, 3>(simd, &self.keys, self.len, k)),
            _ => outlined!(simd, self.interpolate(simd, k)),
        }
    }

    /// The smallest and the largest key.
    #[inline(always)]
    pub fn range<S: Simd>(&self, simd: S) -> (f64, f64) {
        let first = F64s::splat(simd, self.keys[0]);
        let mut smallest = first;
        let mut largest = first;
        for at in (0..self.len).step_by(LANES) {
            let entries = self.read(simd, at);
            let keys = mask(simd, entries.lanes).select(entries.keys, first);
            smallest = smallest.min(keys);
            largest = largest.max(keys);
        }
        (smallest.reduce_min(), largest.reduce_max())
    }

    /// Guesses bounds and counts the keys under each, since keys tend to be spread smoothly.
    #[inline(always)]
    fn interpolate<S: Simd>(&mut self, simd: S, k: usize) -> f64 {
        let spare = spare_candidates(k);
        // The k-th key is from `low` to `high`. The two counts are of the keys that are under
        // `low`, and of those that are at most `high`.
        let (mut low, mut high) = self.range(simd);
        let mut under_low = 0;
        let mut within_high = self.len;
        // No comparison counts the padding.
        self.keys[self.len..][..LANES].fill(f64::NAN);
        let keys = &self.keys[..self.len.next_multiple_of(LANES)];
        for guesses in 0..MOST_GUESSES {
            if within_high <= k + spare {
                return high;
            }
            if guesses >= GUESSES_AT_SMOOTH_KEYS {
                (low, high) = range_within(simd, keys, low, high);
            }
            if low == high {
                return high;
            }
            let share = (k + spare / 2 - under_low) as f64 / (within_high - under_low) as f64;
            let guess = low + (high - low) * share.max(SMALLEST_GUESS);
            let mut within = 0;
            for keys in keys.as_chunks::<LANES>().0 {
                within += bits(F64s::from_slice(simd, keys).simd_le(guess)).count_ones() as usize;
            }
            if within >= k {
                high = guess;
                within_high = within;
            } else if guess.is_finite() {
                low = guess.next_up();
                under_low = within;
            }
        }
        self.kth_key(k)
    }

    /// The `k`-th smallest key, or infinity if there is no memory to find it in.
    fn kth_key(&self, k: usize) -> f64 {
        let keys = memory::collect(self.len, self.keys().iter().copied());
        keys.map_or(f64::INFINITY, |mut keys| *keys.select_nth_unstable_by(k - 1, f64::total_cmp).1)
    }
}

/// The smallest and the largest of the `keys` from `low` to `high`, of which there must be one.
#[inline(always)]
fn range_within<S: Simd>(simd: S, keys: &[f64], low: f64, high: f64) -> (f64, f64) {
    let mut smallest = F64s::splat(simd, high);
    let mut largest = F64s::splat(simd, low);
    for keys in keys.as_chunks::<LANES>().0 {
        let keys = F64s::from_slice(simd, keys);
        smallest = (keys.simd_ge(low) & keys.simd_lt(smallest)).select(keys, smallest);
        largest = (keys.simd_le(high) & keys.simd_gt(largest)).select(keys, largest);
    }
    (smallest.reduce_min(), largest.reduce_max())
}
