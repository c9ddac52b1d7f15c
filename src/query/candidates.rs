//! An unordered list of points and their keys, which grows and shrinks a vector at a time.

use crate::base::memory;
use crate::base::simd::rank::{self, WIDTH};
use crate::base::simd::{
    F64s, LANES, Simd, SimdBase, bits, compress, each, first_lanes, mask, outlined, u32x8,
};
use crate::{Error, Result};

/// Storage is a multiple of this, so that kernels may read whole vectors past the end.
const PADDING: usize = 4 * WIDTH;

#[derive(Clone, Default)]
pub struct Candidates {
    keys: Vec<f64>,
    points: Vec<u32>,
    len: usize,
    /// The length at which memory ran out and the list was lost.
    lost_at: Option<usize>,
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

    /// Fails if anything was lost for want of memory.
    #[inline(always)]
    pub fn intact(&self) -> Result<()> {
        self.lost_at.map_or(Ok(()), |len| Err(Error::OutOfMemory(len as u128 * 12)))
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
        if memory::reserve(&mut self.keys, extra)
            .and(memory::reserve(&mut self.points, extra))
            .is_err()
        {
            *self = Self { lost_at: Some(size), ..Self::default() };
            return false;
        }
        self.keys.resize(size, 0.0);
        self.points.resize(size, 0);
        true
    }

    /// Appends the `wanted` lanes, without a branch on which they are.
    #[inline(always)]
    pub fn push<S: Simd>(&mut self, simd: S, keys: F64s<S>, points: u32x8<S>, wanted: u8) {
        if self.make_room(LANES) {
            self.len = self.write(simd, self.len, keys, points, wanted);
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
            compress(simd, points[i], wanted[i]).store_slice(&mut room[starts[i]..][..LANES]);
        }
        if let Some(keys) = keys {
            let room = &mut self.keys[self.len..][..N * LANES];
            for i in 0..N {
                keys[i]
                    .compress(mask(simd, wanted[i]))
                    .store_slice(&mut room[starts[i]..][..LANES]);
            }
        }
        self.len += count;
    }

    #[inline(always)]
    fn write<S: Simd>(
        &mut self,
        simd: S,
        at: usize,
        keys: F64s<S>,
        points: u32x8<S>,
        wanted: u8,
    ) -> usize {
        keys.compress(mask(simd, wanted)).store_slice(&mut self.keys[at..][..LANES]);
        compress(simd, points, wanted).store_slice(&mut self.points[at..][..LANES]);
        at + wanted.count_ones() as usize
    }

    #[inline(always)]
    fn read<S: Simd>(&self, simd: S, at: usize) -> (F64s<S>, u32x8<S>, u8) {
        let keys = F64s::from_slice(simd, &self.keys[at..][..LANES]);
        (keys, u32x8::from_slice(simd, &self.points[at..][..LANES]), first_lanes(self.len - at))
    }

    /// Appends the points at `base + row`, whose keys are left undefined.
    #[inline(always)]
    pub fn push_rows(&mut self, rows: &[u32], base: u32) {
        if self.make_room(rows.len()) {
            self.points[self.len..]
                .iter_mut()
                .zip(rows)
                .for_each(|(point, row)| *point = base + row);
            self.len += rows.len();
        }
    }

    #[inline(always)]
    pub fn append<S: Simd>(&mut self, simd: S, other: &Self) {
        self.lost_at = self.lost_at.or(other.lost_at);
        for at in (0..other.len).step_by(LANES) {
            let (keys, points, present) = other.read(simd, at);
            self.push(simd, keys, points, present);
        }
    }

    /// Drops the points whose keys are above `limit`.
    #[inline(always)]
    pub fn retain<S: Simd>(&mut self, simd: S, limit: f64) {
        let mut kept = 0;
        for at in (0..self.len).step_by(LANES) {
            let (keys, points, present) = self.read(simd, at);
            kept = self.write(simd, kept, keys, points, present & bits(keys.simd_le(limit)));
        }
        self.len = kept;
    }

    /// Moves the points whose keys are not above `limit` to `taken`.
    #[inline(always)]
    pub fn take<S: Simd>(&mut self, simd: S, limit: f64, taken: &mut Self) {
        let mut kept = 0;
        for at in (0..self.len).step_by(LANES) {
            let (keys, points, present) = self.read(simd, at);
            let above = bits(keys.simd_gt(limit));
            taken.push(simd, keys, points, present & !above);
            kept = self.write(simd, kept, keys, points, present & above);
        }
        self.len = kept;
    }

    /// Keeps just the entries at these indices.
    pub fn keep(&mut self, indices: impl Iterator<Item = usize>) {
        let kept: Vec<_> = indices.map(|index| (self.keys[index], self.points[index])).collect();
        self.len = kept.len();
        for (at, (key, point)) in kept.into_iter().enumerate() {
            (self.keys[at], self.points[at]) = (key, point);
        }
    }

    /// A value that at least `k` of the keys do not exceed, and few more. Needs `k <= len`.
    #[inline(always)]
    pub fn bound_of_smallest<S: Simd>(&mut self, simd: S, k: usize) -> f64 {
        let (keys, len) = (&self.keys, self.len);
        match len.div_ceil(WIDTH) {
            _ if k == 1 => self.range(simd).0,
            1 => rank::ceiling(rank::kth_upper_half::<S, 1>(simd, keys, len, k)),
            2 => rank::ceiling(rank::kth_upper_half::<S, 2>(simd, keys, len, k)),
            3 => rank::ceiling(rank::kth_upper_half::<S, 3>(simd, keys, len, k)),
            _ => outlined!(simd, self.interpolate(simd, k)),
        }
    }

    /// The smallest and the largest key.
    #[inline(always)]
    pub fn range<S: Simd>(&self, simd: S) -> (f64, f64) {
        use crate::base::simd::Select;
        let first = F64s::splat(simd, self.keys[0]);
        let (mut smallest, mut largest) = (first, first);
        for at in (0..self.len).step_by(LANES) {
            let (keys, _, present) = self.read(simd, at);
            let keys = mask(simd, present).select(keys, first);
            (smallest, largest) = (smallest.min(keys), largest.max(keys));
        }
        (smallest.reduce_min(), largest.reduce_max())
    }

    /// Guesses bounds and counts the keys under each, since keys tend to be spread smoothly.
    #[inline(always)]
    fn interpolate<S: Simd>(&mut self, simd: S, k: usize) -> f64 {
        let spare = k / 8 + 2;
        let ((mut low, mut high), mut under_low, mut under_high) = (self.range(simd), 0, self.len);
        self.keys[self.len..][..LANES].fill(f64::NAN);
        for _ in 0..8 {
            if under_high <= k + spare {
                return high;
            }
            let share = (k + spare / 2 - under_low) as f64 / (under_high - under_low) as f64;
            let guess = low + (high - low) * share.max(0.1);
            let mut under = 0;
            for keys in self.keys[..self.len.next_multiple_of(LANES)].chunks_exact(LANES) {
                under += bits(F64s::from_slice(simd, keys).simd_le(guess)).count_ones() as usize;
            }
            if under >= k {
                (high, under_high) = (guess, under);
            } else {
                (low, under_low) = (guess, under);
            }
        }
        let mut between: Vec<f64> =
            self.keys().iter().copied().filter(|&key| key <= high).collect();
        if between.len() < k {
            return f64::INFINITY;
        }
        *between.select_nth_unstable_by(k - 1, f64::total_cmp).1
    }
}
