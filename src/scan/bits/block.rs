//! A block of up to 512 points, stored column by column.
//!
//! The *slice* of a column has a bit for each point: the point in lane `i` has bit `i % 8` of byte
//! `i / 8`. Slices follow each other without a gap, so those of a block that is not full are
//! shorter than a vector.

use fearless_simd::u64x8;
use zerocopy::IntoBytes;

use super::pack::{word_at, write_word};
use crate::base::simd::popcount::{Counters, SLICE_BYTES, SLICE_LANES};
use crate::base::simd::{Simd, SimdBase, outlined, u8x64};

/// The most points in a block.
pub const BLOCK: usize = SLICE_LANES;

/// The side of the squares of bits that are transposed.
const SIDE: usize = 64;

/// Eight squares of bits side by side. Row `r` of square `s` is at `[r][s]`.
type Squares = [[u64; BLOCK / SIDE]; SIDE];

/// The slices of one block.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    /// The slices, and at least a vector of whatever follows them.
    bytes: &'a [u8],
    /// The bytes of each slice.
    stride: usize,
}

impl<'a> Block<'a> {
    /// The block of `len` points that starts at `bytes`.
    #[inline(always)]
    pub fn new(bytes: &'a [u8], len: usize) -> Self {
        Self { bytes, stride: len.div_ceil(8) }
    }

    /// The slice of a column. The lanes past the last point hold bits of no meaning.
    #[inline(always)]
    fn slice(self, column: usize) -> &'a [u8] {
        &self.bytes[column * self.stride..][..SLICE_BYTES]
    }

    /// Counts each point's ones in `columns`. Returns the lanes that have at least `threshold`.
    #[inline(always)]
    pub fn count<S: Simd>(
        self,
        simd: S,
        columns: &[u32],
        threshold: u32,
        counters: &mut Counters<S>,
    ) -> u8x64<S> {
        if self.stride < SLICE_BYTES {
            return outlined!(
                simd,
                counters.count(
                    simd,
                    columns,
                    #[inline(always)]
                    |&column| u8x64::from_slice(simd, self.slice(column as usize)),
                    threshold,
                )
            );
        }
        // The same, with less arithmetic for each address.
        let slices = self.bytes.as_chunks::<SLICE_BYTES>().0;
        outlined!(
            simd,
            counters.count(
                simd,
                columns,
                #[inline(always)]
                |&column| u8x64::load_array_ref(simd, &slices[column as usize]),
                threshold,
            )
        )
    }

    /// Writes the packed row of the point in one lane, bit by bit.
    pub fn read_one(self, lane: usize, dim: usize, packed: &mut [u8]) {
        packed.fill(0);
        for column in 0..dim {
            let bit = self.bytes[column * self.stride + lane / 8] >> (lane % 8) & 1;
            packed[column / 8] |= bit << (7 - column % 8);
        }
    }

    /// Writes the packed rows of the points in many lanes, by transposing the block.
    #[inline(always)]
    pub fn read_many<S: Simd>(self, simd: S, dim: usize, wanted: &mut [WantedRow]) {
        for first in (0..dim).step_by(SIDE) {
            let mut squares: Squares = [[0; BLOCK / SIDE]; SIDE];
            for column in first..dim.min(first + SIDE) {
                squares[bit_of(column)].as_mut_bytes().copy_from_slice(self.slice(column));
            }
            transpose(simd, &mut squares);
            for WantedRow { slot, packed } in &mut *wanted {
                let word = squares[*slot % SIDE][*slot % BLOCK / SIDE];
                write_word(word.to_le_bytes(), &mut packed[first / 8..]);
            }
        }
    }
}

/// A point to read, and the place for its packed row.
pub struct WantedRow<'a> {
    pub slot: usize,
    pub packed: &'a mut [u8],
}

/// Writes the `slices` of a block, whose points are these `rows` of `packed`.
#[inline(always)]
pub fn write<S: Simd>(simd: S, packed: &[u8], dim: usize, rows: &[u32], slices: &mut [u8]) {
    let width = dim.div_ceil(8);
    let stride = rows.len().div_ceil(8);
    for (part, slices) in slices.chunks_mut(SIDE * stride).enumerate() {
        let mut squares: Squares = [[0; BLOCK / SIDE]; SIDE];
        for (lane, &row) in rows.iter().enumerate() {
            // Bits of the next row may come along. They land in columns that are not written.
            squares[lane % SIDE][lane % BLOCK / SIDE] =
                word_at(packed, row as usize * width + 8 * part);
        }
        transpose(simd, &mut squares);
        for (column, slice) in slices.chunks_exact_mut(stride).enumerate() {
            let bytes = squares[bit_of(column)].as_bytes();
            match slice.first_chunk_mut::<SLICE_BYTES>() {
                Some(whole) => whole.copy_from_slice(bytes),
                None => slice.copy_from_slice(&bytes[..stride]),
            }
        }
    }
}

/// Which bit of a little-endian word of a packed row holds a column. It is its own inverse.
#[inline(always)]
pub fn bit_of(column: usize) -> usize {
    (column % SIDE) ^ 7
}

/// Transposes each square, by swapping the off-diagonal quarters of ever smaller squares in it
/// (Warren, "Hacker's Delight", section 7-3).
#[inline(always)]
fn transpose<S: Simd>(simd: S, squares: &mut Squares) {
    swap_quarters::<S, 32>(simd, squares);
    swap_quarters::<S, 16>(simd, squares);
    swap_quarters::<S, 8>(simd, squares);
    swap_quarters::<S, 4>(simd, squares);
    swap_quarters::<S, 2>(simd, squares);
    swap_quarters::<S, 1>(simd, squares);
}

#[inline(always)]
fn swap_quarters<S: Simd, const HALF: usize>(simd: S, squares: &mut Squares) {
    // `HALF` ones, then as many zeros, and so on.
    let left_halves = u64::MAX / ((1 << HALF) + 1);
    for rows in squares.chunks_exact_mut(2 * HALF) {
        let (upper, lower) = rows.split_at_mut(HALF);
        for (upper, lower) in upper.iter_mut().zip(lower) {
            let above = u64x8::load_array_ref(simd, upper);
            let below = u64x8::load_array_ref(simd, lower);
            let differences = ((above >> HALF as u32) ^ below) & left_halves;
            (above ^ (differences << HALF as u32)).store_array(upper);
            (below ^ differences).store_array(lower);
        }
    }
}
