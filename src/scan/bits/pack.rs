//! Packing points into bits and back, in the order of NumPy's `packbits`.
//!
//! A packed row has `dim.div_ceil(8)` bytes. Column `c` is bit `7 - c % 8` of byte `c / 8`, and
//! any bits past the last column are 0.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, Scalar, Scalars, any_type};
use crate::base::pool::{Run, ranges};
use crate::base::simd::{Simd, SimdBase, SimdMask, dispatch, u8x64};

/// The columns that are packed at a time.
const WORD_BITS: usize = 64;

/// Packed rows, with a 1 for each coordinate that is not zero.
pub struct Packed {
    pub bytes: Vec<u8>,
    /// Whether every coordinate was 0 or 1, so that nothing is lost.
    pub is_binary: bool,
}

/// Packs points of any type.
pub fn pack(points: Points, run: &Run) -> Result<Packed> {
    let width = points.dim.div_ceil(8);
    let step = points.rows_per_task();
    let mut bytes = memory::zeroed(points.len() * width)?;
    let is_binary = AtomicBool::new(true);
    let parts = bytes.chunks_mut(step * width).zip(ranges(points.len(), step));
    run.for_each_with(parts, Vec::new, |scratch, (to, rows)| {
        let codes = codes(points.slice(rows), scratch, run)?;
        if !are_binary(codes, run) {
            is_binary.store(false, Relaxed);
        }
        dispatch!(run.level, simd => pack_codes(simd, codes, points.dim, to));
        Ok(())
    })?;
    Ok(Packed { bytes, is_binary: is_binary.into_inner() })
}

/// Whether every coordinate is 0 or 1. It looks no further than the first part that has another.
pub fn is_binary(points: Points, run: &Run) -> Result<bool> {
    let is_binary = AtomicBool::new(true);
    run.for_each_with(ranges(points.len(), points.rows_per_task()), Vec::new, |scratch, rows| {
        if is_binary.load(Relaxed) && !are_binary(codes(points.slice(rows), scratch, run)?, run) {
            is_binary.store(false, Relaxed);
        }
        Ok(())
    })?;
    Ok(is_binary.into_inner())
}

/// Writes 0 or 1 for each coordinate of `point`, from its packed row.
pub fn unpack<T: Scalar>(packed: &[u8], point: &mut [T]) {
    let values = [T::round_from(0.0), T::round_from(1.0)];
    for (eight, byte) in point.chunks_mut(8).zip(packed) {
        for (place, coordinate) in eight.iter_mut().enumerate() {
            *coordinate = values[usize::from(byte >> (7 - place) & 1)];
        }
    }
}

/// The number of ones in a packed row.
#[inline(always)]
pub(super) fn count_ones(packed: &[u8]) -> u32 {
    let (words, rest) = packed.as_chunks::<8>();
    let in_words: u32 = words.iter().map(|&word| u64::from_le_bytes(word).count_ones()).sum();
    in_words + rest.iter().map(|byte| byte.count_ones()).sum::<u32>()
}

/// The 64 bits that start at byte `at`, with zeros past the end of `bytes`.
#[inline(always)]
pub(super) fn word_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(padded(&bytes[at..]))
}

/// The first `N` values, with zeros past the end.
#[inline(always)]
pub(super) fn padded<T: Copy + Default, const N: usize>(values: &[T]) -> [T; N] {
    if let Some(&whole) = values.first_chunk() {
        return whole;
    }
    let mut padded = [T::default(); N];
    padded[..values.len()].copy_from_slice(values);
    padded
}

/// Writes as much of `word` as `bytes` has room for.
#[inline(always)]
pub(super) fn write_word(word: [u8; 8], bytes: &mut [u8]) {
    match bytes.first_chunk_mut() {
        Some(whole) => *whole = word,
        None => bytes.copy_from_slice(&word[..bytes.len()]),
    }
}

/// A byte for each coordinate: 0 for zero, 1 for one, and more for any other value.
fn codes<'a>(points: Points<'a>, scratch: &'a mut Vec<u8>, run: &Run) -> Result<&'a [u8]> {
    if let Scalars::U8(bytes) = points.values {
        return Ok(bytes);
    }
    let len = points.len() * points.dim;
    if scratch.len() < len {
        *scratch = memory::zeroed(len)?;
    }
    dispatch!(run.level, _simd => any_type!(points.values, values => encode(values, scratch)));
    Ok(&scratch[..len])
}

#[inline(always)]
fn encode<T: Scalar>(values: &[T], codes: &mut [u8]) {
    for (code, value) in codes.iter_mut().zip(values) {
        let value = value.widened();
        *code = u8::from(value != 0.0) << u8::from(value != 1.0);
    }
}

fn are_binary(codes: &[u8], run: &Run) -> bool {
    dispatch!(run.level, _simd => codes.iter().fold(0, |all, code| all | code) <= 1)
}

#[inline(always)]
fn pack_codes<S: Simd>(simd: S, codes: &[u8], dim: usize, packed: &mut [u8]) {
    let width = dim.div_ceil(8);
    for row in 0..codes.len() / dim {
        for column in (0..dim).step_by(WORD_BITS) {
            let part = u8x64::load_array(simd, padded(&codes[row * dim + column..]));
            let in_row = u64::MAX >> WORD_BITS.saturating_sub(dim - column);
            let word = part.simd_ne(0).to_bitmask() & in_row;
            // What this writes past the row, the next row writes over.
            write_word(word.reverse_bits().to_be_bytes(), &mut packed[row * width + column / 8..]);
        }
    }
}
