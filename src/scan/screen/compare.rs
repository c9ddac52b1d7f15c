//! The sums between a block of coded points and some coded queries, for each tier.

use super::strip::accumulate;
use super::{Coding, Terms, Tier, as_bytes};
use crate::base::points::Points;
use crate::base::simd::tile::{self, Line, Native, Operands, STRIP};
use crate::base::simd::{Bytes, LANES, Simd, SimdBase, dispatch, each, i32x8, transpose, u8x32};
use crate::metric::Norm;

impl Coding {
    pub fn compare(&self, tier: Tier, operands: Operands) {
        let level = self.level;
        match tier {
            Tier::Euclidean | Tier::InnerProduct | Tier::Manhattan => self.kernel.compute(operands),
            Tier::Chebyshev => dispatch!(level, simd => largest_gaps(simd, operands)),
            Tier::Floats(Norm::Euclidean) => {
                dispatch!(level, simd => float_keys(simd, Norm::Euclidean, operands));
            }
            Tier::Floats(Norm::Manhattan) => {
                dispatch!(level, simd => float_keys(simd, Norm::Manhattan, operands));
            }
            Tier::Floats(Norm::Chebyshev) => {
                dispatch!(level, simd => float_keys(simd, Norm::Chebyshev, operands));
            }
        }
    }
}

/// Each sum is the bits of a float32 key.
#[inline(always)]
fn float_keys<S: Simd>(simd: S, norm: Norm, operands: Operands) {
    tile::compute(
        Native(simd),
        operands,
        #[inline(always)]
        |keys: S::i32s, points: S::i32s, query: S::i32s| {
            let gaps = points.bitcast::<S::f32s>() - query.bitcast::<S::f32s>();
            accumulate(norm, keys.bitcast::<S::f32s>(), gaps).bitcast()
        },
        #[inline(always)]
        |_, keys| keys,
    );
}

#[inline(always)]
fn largest_gaps<S: Simd>(simd: S, operands: Operands) {
    tile::compute(
        Native(simd),
        operands,
        #[inline(always)]
        |gaps: S::i32s, points: S::i32s, query: S::i32s| {
            let points: S::u8s = points.bitcast();
            let query: S::u8s = query.bitcast();
            gaps.bitcast::<S::u8s>().max(points.max(query) - points.min(query)).bitcast()
        },
        #[inline(always)]
        |_, gaps: S::i32s| {
            let bytes = each!(4, i => (gaps >> (8 * i as u32)) & 0xFF);
            bytes[0].max(bytes[1]).max(bytes[2].max(bytes[3]))
        },
    );
}

/// Puts the rows of a block side by side, where the points are bytes and their own codes.
pub fn pack_rows(coding: &Coding, points: Points, terms: &Terms, block: &mut [Line]) {
    let Some((bytes, sign_bits)) = as_bytes(points.values) else { return };
    let words = coding.kernel.layout.words;
    dispatch!(coding.level, simd => {
        for (number, rows) in terms.rows.as_chunks::<LANES>().0.iter().enumerate() {
            let lines = &mut block[number * LANES / STRIP * words..][..words];
            let rows = each!(LANES, i => &bytes[rows[i] as usize * points.dim..]);
            pack_eight(simd, rows, points.dim, sign_bits, lines, number * LANES % STRIP);
        }
    });
}

/// Writes the `dim` bytes at the start of each of `rows` into the lanes from `first` on.
#[inline(always)]
fn pack_eight<S: Simd>(
    simd: S,
    rows: [&[u8]; LANES],
    dim: usize,
    sign_bits: i32,
    lines: &mut [Line],
    first: usize,
) {
    /// The bytes in a vector of words.
    const BYTES: usize = 4 * LANES;
    let whole = dim / BYTES;
    let (squares, rest) = lines.split_at_mut(whole * LANES);
    let parts = each!(LANES, i => &rows[i].as_chunks::<BYTES>().0[..whole]);
    for (part, square) in squares.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        let words =
            each!(LANES, i => u8x32::load_array(simd, parts[i][part]).bitcast::<i32x8<S>>());
        let words = transpose(words);
        for at in 0..LANES {
            (words[at] ^ sign_bits).store_slice(&mut square[at][first..][..LANES]);
        }
    }
    if rest.is_empty() {
        return;
    }
    let words =
        each!(LANES, i => first_bytes(simd, &rows[i][whole * BYTES..]).bitcast::<i32x8<S>>());
    for (at, (line, &words)) in rest.iter_mut().zip(&transpose(words)).enumerate() {
        // Bytes past the end of a row become 128, as they are in a query on a lattice.
        let inside = !u32::MAX.unbounded_shl(8 * (dim % BYTES - 4 * at) as u32) as i32;
        let padding = crate::base::simd::bytes::SIGN_BITS & !inside;
        ((words ^ sign_bits) & inside | padding).store_slice(&mut line[first..][..LANES]);
    }
}

/// The first 32 bytes, or as many as there are.
#[inline(always)]
fn first_bytes<S: Simd>(simd: S, bytes: &[u8]) -> u8x32<S> {
    if let Some(&first) = bytes.first_chunk() {
        return u8x32::load_array(simd, first);
    }
    let mut padded = [0; 32];
    padded[..bytes.len()].copy_from_slice(bytes);
    u8x32::load_array(simd, padded)
}
