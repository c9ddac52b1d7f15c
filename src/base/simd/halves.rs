//! Floats by their upper 32 bits, which compare as integers.

use super::{Bytes, F64s, Simd, SimdBase, SimdCombine, SimdSplit, i32x8, i32x16};

/// The upper half of each of eight floats. Those of floats from 0 on are ordered as the floats are.
#[inline(always)]
pub fn upper_halves_of<S: Simd>(floats: F64s<S>) -> i32x8<S> {
    let (low, high) = floats.bitcast::<i32x16<S>>().split();
    low.unzip_high(high)
}

/// The floats that have these `upper` halves, and one `lower` half.
#[inline(always)]
pub fn floats_of_upper_halves<S: Simd>(upper: i32x8<S>, lower: i32) -> F64s<S> {
    let lower = i32x8::splat(upper.simd, lower);
    lower.zip_low(upper).combine(lower.zip_high(upper)).bitcast()
}
