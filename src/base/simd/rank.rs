//! Selecting and sorting short lists by counting, which takes no unpredictable branch.

use super::{Bytes, F64s, LANES, Select, Simd, SimdBase, each, i32x16};

/// The number of lanes in a vector of ranks. Lists are padded to a multiple of it.
pub const WIDTH: usize = 16;

/// An integer that is ordered as the floats are, with -0 just before 0.
#[inline(always)]
pub fn ordered_bits(value: f64) -> i64 {
    flip_if_negative(value.to_bits().cast_signed())
}

/// The bits of a negative float grow as it falls, so all but the sign are inverted.
#[inline(always)]
fn flip_if_negative(bits: i64) -> i64 {
    bits ^ (bits >> 63 & i64::MAX)
}

/// The upper halves of the [`ordered_bits`] of 16 floats.
#[inline(always)]
pub fn upper_halves<S: Simd>(simd: S, values: &[f64]) -> i32x16<S> {
    let low: i32x16<S> = F64s::from_slice(simd, &values[..LANES]).bitcast();
    let high: i32x16<S> = F64s::from_slice(simd, &values[LANES..WIDTH]).bitcast();
    let halves = low.unzip_high(high);
    halves ^ (halves >> 31 & i32::MAX)
}

/// The largest float with this upper half.
#[inline(always)]
pub fn ceiling(upper_half: i32) -> f64 {
    f64::from_bits(
        flip_if_negative(i64::from(upper_half) << 32 | i64::from(u32::MAX)).cast_unsigned(),
    )
}

/// `first`, `first + 1` and so on.
#[inline(always)]
pub fn positions<S: Simd>(simd: S, first: usize) -> i32x16<S> {
    i32x16::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]) + first as i32
}

/// For each lane of `vectors`, how many of `values` are smaller.
#[inline(always)]
pub fn count_smaller<S: Simd, const N: usize>(
    simd: S,
    vectors: [i32x16<S>; N],
    values: &[i32],
) -> [i32x16<S>; N] {
    let mut counts = [i32x16::splat(simd, 0); N];
    for &value in values {
        let value = i32x16::splat(simd, value);
        counts = each!(N, i => value.simd_lt(vectors[i]).select(counts[i] + 1, counts[i]));
    }
    counts
}

/// The upper half of the `k`-th smallest of the first `len <= N * WIDTH` values.
#[inline(always)]
pub fn kth_upper_half<S: Simd, const N: usize>(
    simd: S,
    values: &[f64],
    len: usize,
    k: usize,
) -> i32 {
    let first = i32x16::splat(simd, i32::MIN);
    let last = i32x16::splat(simd, i32::MAX);
    let halves = each!(N, i => {
        let present = positions(simd, i * WIDTH).simd_lt(len as i32);
        present.select(upper_halves(simd, &values[i * WIDTH..]), last)
    });
    let listed = each!(N, i => halves[i].to_array());
    let ranks = count_smaller(simd, halves, &listed.as_flattened()[..len]);
    let mut kth = first;
    for (rank, half) in ranks.into_iter().zip(halves) {
        kth = kth.max(rank.simd_lt(k as i32).select(half, first));
    }
    kth.reduce_max()
}

/// Writes the first `len` of the distinct `values` to `sorted` in ascending order.
///
/// Both slices are padded to a multiple of `2 * WIDTH`.
#[inline(always)]
pub fn sort_distinct<S: Simd>(simd: S, values: &[i32], len: usize, sorted: &mut [i32]) {
    /// Counting is quadratic, and loses to a comparison sort beyond this length.
    const LONGEST: usize = 256;
    if (1..=WIDTH).contains(&len) {
        place::<S, 1>(simd, &values[..len], values, len, sorted);
    } else if len <= LONGEST {
        for start in (0..len).step_by(2 * WIDTH) {
            place::<S, 2>(simd, &values[..len], &values[start..], len - start, sorted);
        }
    } else {
        sorted[..len].copy_from_slice(&values[..len]);
        sorted[..len].sort_unstable();
    }
}

/// Puts up to `count` values from the start of `some` at their ranks among `all`.
#[inline(always)]
fn place<S: Simd, const N: usize>(
    simd: S,
    all: &[i32],
    some: &[i32],
    count: usize,
    sorted: &mut [i32],
) {
    let vectors = each!(N, i => i32x16::from_slice(simd, &some[i * WIDTH..][..WIDTH]));
    let ranks = count_smaller(simd, vectors, all);
    let ranks = each!(N, i => ranks[i].to_array());
    for (&rank, &value) in ranks.as_flattened().iter().zip(some).take(count) {
        sorted[rank as usize] = value;
    }
}
