//! Positional population count: how many of some bit vectors have each of their 512 bits set.
//!
//! In scalar code it is
//!
//! ```text
//! for slice in slices { for lane in 0..512 { counts[lane] += slice.bit(lane) } }
//! ```
//!
//! Here the counts are *bit-sliced*: plane `p` is a vector that holds bit `p` of every count. One
//! carry-save adder then serves all lanes, at five logical operations a slice (Harley and Seal's
//! method, as in Klarqvist, Muła and Lemire, "Efficient computation of positional population
//! counts using SIMD instructions"). No instruction set needs code of its own for that.
//!
//! Two tricks follow. The counts are made an octal digit at a time, so that three planes stay in
//! registers, and the carries of one digit are the slices of the next. And each count starts at its
//! capacity less a threshold, so that the last carry marks the lanes that reach the threshold.

use super::{Simd, SimdBase, counting, u8x64, u32x8};
use crate::Result;
use crate::base::memory;

/// The bytes of a slice. Lane `i` is bit `i % 8` of byte `i / 8`.
pub const SLICE_BYTES: usize = 64;
/// The lanes of a slice.
pub const SLICE_LANES: usize = 8 * SLICE_BYTES;

const DIGIT_BITS: usize = 3;
const RADIX: usize = 1 << DIGIT_BITS;
/// Enough for 2^24 slices, and for the last carry.
const MOST_PLANES: usize = 8 * DIGIT_BITS + 1;

/// A count for each lane of a slice.
pub struct Counters<S: Simd> {
    /// From the lowest bit up to the last carry.
    planes: [u8x64<S>; MOST_PLANES],
    digits: usize,
    /// What each count started from.
    start: u32,
    /// The carries of each digit in turn.
    carries: Vec<u8x64<S>>,
}

impl<S: Simd> Counters<S> {
    /// For up to `most` slices at a time.
    #[inline(always)]
    pub fn new(simd: S, most: usize) -> Result<Self> {
        let zero = u8x64::splat(simd, 0);
        let len = most / (RADIX - 1) + digits_for(most);
        let carries = memory::collect(len, std::iter::repeat_n(zero, len))?;
        Ok(Self { planes: [zero; MOST_PLANES], digits: 0, start: 0, carries })
    }

    /// Counts afresh the `slice` of each of `columns`, and returns the lanes whose count is at
    /// least `threshold`. That must not be more than the number of columns.
    #[inline(always)]
    pub fn count(
        &mut self,
        simd: S,
        columns: &[u32],
        slice: impl Fn(&u32) -> u8x64<S>,
        threshold: u32,
    ) -> u8x64<S> {
        debug_assert!(threshold as usize <= columns.len());
        self.digits = digits_for(columns.len());
        let capacity = 1 << (DIGIT_BITS * self.digits);
        self.start = (capacity - threshold) % capacity;

        let mut digit = Digit::new(simd, self.start);
        let mut len = digit.add_all(columns, slice, &mut self.carries);
        digit.store(&mut self.planes);
        let mut carries = &mut self.carries[..];
        for plane in (DIGIT_BITS..DIGIT_BITS * self.digits).step_by(DIGIT_BITS) {
            let (slices, rest) = carries.split_at_mut(len);
            let mut digit = Digit::new(simd, self.start >> plane);
            len = digit.add_all(slices, |&slice| slice, rest);
            digit.store(&mut self.planes[plane..]);
            carries = rest;
        }
        debug_assert_eq!(len, 1);
        self.planes[DIGIT_BITS * self.digits] = carries[0];
        if threshold == 0 { u8x64::splat(simd, u8::MAX) } else { carries[0] }
    }

    /// The counts of the eight lanes in one byte of a slice.
    #[inline(always)]
    pub fn of_byte(&self, simd: S, byte: usize) -> u32x8<S> {
        // A whole word goes from memory to every lane in one instruction, and a byte does not.
        let word = byte % SLICE_BYTES / 4;
        let shifts = counting(simd, 8 * (byte % 4) as u32);
        let (digits, carry) = self.planes[..=DIGIT_BITS * self.digits].as_chunks::<DIGIT_BITS>();
        let mut counts = spread(&carry[0], word, shifts);
        for [ones, twos, fours] in digits.iter().rev() {
            let low = spread(ones, word, shifts) | spread(twos, word, shifts) << 1;
            counts = counts << 3 | spread(fours, word, shifts) << 2 | low;
        }
        counts - self.start
    }
}

/// In each lane, the bit of a plane's `word` that its shift selects.
#[inline(always)]
fn spread<S: Simd>(plane: &u8x64<S>, word: usize, shifts: u32x8<S>) -> u32x8<S> {
    let word = u32::from_le_bytes(plane.as_slice().as_chunks().0[word]);
    (u32x8::splat(shifts.simd, word) >> shifts) & 1
}

/// The fewest digits after which `slices` slices leave a single carry.
#[inline(always)]
fn digits_for(slices: usize) -> usize {
    (slices.max(2) - 1).ilog2() as usize / DIGIT_BITS + 1
}

/// One octal digit of every count.
struct Digit<S: Simd> {
    ones: u8x64<S>,
    twos: u8x64<S>,
    fours: u8x64<S>,
}

impl<S: Simd> Digit<S> {
    /// The last digit of `value`, in every lane.
    #[inline(always)]
    fn new(simd: S, value: u32) -> Self {
        Self {
            ones: plane(simd, value, 0),
            twos: plane(simd, value, 1),
            fours: plane(simd, value, 2),
        }
    }

    #[inline(always)]
    fn store(&self, planes: &mut [u8x64<S>]) {
        planes[..DIGIT_BITS].copy_from_slice(&[self.ones, self.twos, self.fours]);
    }

    /// Adds the `slice` of each item. Writes a carry for each eight of them or fewer, and returns
    /// the number of carries, which is at least 1.
    #[inline(always)]
    fn add_all<T>(
        &mut self,
        items: &[T],
        slice: impl Fn(&T) -> u8x64<S>,
        carries: &mut [u8x64<S>],
    ) -> usize {
        let (eights, rest) = items.as_chunks::<RADIX>();
        for (eight, carry) in eights.iter().zip(&mut *carries) {
            let low = self.add_four(&eight[..4], &slice);
            let high = self.add_four(&eight[4..], &slice);
            *carry = full_add(&mut self.fours, low, high);
        }
        if rest.is_empty() && !eights.is_empty() {
            return eights.len();
        }
        // Fewer than eight slices cannot make a lane carry twice.
        let mut carry = u8x64::splat(self.ones.simd, 0);
        for item in rest {
            let two = half_add(&mut self.ones, slice(item));
            let four = half_add(&mut self.twos, two);
            carry |= half_add(&mut self.fours, four);
        }
        carries[eights.len()] = carry;
        eights.len() + 1
    }

    /// Adds four slices to the ones and twos, and returns their carry.
    #[inline(always)]
    fn add_four<T>(&mut self, items: &[T], slice: &impl Fn(&T) -> u8x64<S>) -> u8x64<S> {
        let low = full_add(&mut self.ones, slice(&items[0]), slice(&items[1]));
        let high = full_add(&mut self.ones, slice(&items[2]), slice(&items[3]));
        full_add(&mut self.twos, low, high)
    }
}

/// One bit of `value`, in every lane.
#[inline(always)]
fn plane<S: Simd>(simd: S, value: u32, bit: u32) -> u8x64<S> {
    u8x64::splat(simd, ((value >> bit & 1) as u8).wrapping_neg())
}

/// Adds two bits to `sum` in each lane, and returns the carry.
#[inline(always)]
fn full_add<S: Simd>(sum: &mut u8x64<S>, a: u8x64<S>, b: u8x64<S>) -> u8x64<S> {
    let either = a ^ b;
    let carry = (a & b) | (either & *sum);
    *sum ^= either;
    carry
}

/// Adds one bit to `sum` in each lane, and returns the carry.
#[inline(always)]
fn half_add<S: Simd>(sum: &mut u8x64<S>, a: u8x64<S>) -> u8x64<S> {
    let carry = a & *sum;
    *sum ^= a;
    carry
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::base::simd::{Level, dispatch};

    /// The lanes that reach `threshold`, and the count of every lane.
    fn counted(level: Level, slices: &[Vec<u8>], threshold: u32) -> ([u8; SLICE_BYTES], Vec<u32>) {
        let columns: Vec<u32> = (0..slices.len() as u32).collect();
        dispatch!(level, simd => {
            let mut counters = Counters::new(simd, slices.len()).unwrap();
            let slice = |&column: &u32| u8x64::from_slice(simd, &slices[column as usize]);
            let reached = counters.count(simd, &columns, slice, threshold);
            let counts = (0..SLICE_BYTES).flat_map(|byte| counters.of_byte(simd, byte).to_array());
            (reached.to_array(), counts.collect())
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]

        #[test]
        fn counts_are_those_of_the_scalar_loop(
            patterns in vec(vec(any::<u8>(), SLICE_BYTES), 1..12),
            len in prop_oneof![0..20_usize, 60..70_usize, 508..516_usize],
            share in prop_oneof![Just(0.0), Just(1.0), 0.0..1.0],
        ) {
            let slices: Vec<_> = patterns.iter().cycle().take(len).cloned().collect();
            let threshold = (share * len as f64) as u32;
            let bit = |slice: &[u8], lane: usize| u32::from(slice[lane / 8] >> (lane % 8) & 1);
            for level in Level::available() {
                let (reached, counts) = counted(level, &slices, threshold);
                for (lane, count) in counts.into_iter().enumerate() {
                    let expected: u32 = slices.iter().map(|slice| bit(slice, lane)).sum();
                    prop_assert_eq!(count, expected);
                    prop_assert_eq!(bit(&reached, lane) == 1, count >= threshold);
                }
            }
        }
    }
}
