//! Coding points and queries, with the bound on the error that each code brings.
//!
//! Whatever the tier, the kernel sums one number, `sum`, over the words of a point and a query.
//! With the fields of the point's [`Terms`] and the query's [`Probe`],
//!
//! ```text
//! key(q', x') >= base + error^2 + offset + gain * scale * sum      (Euclidean)
//! key(q', x') >= base           + offset + gain * scale * sum      (other norms)
//! ```
//!
//! holds even as evaluated in float32. That takes at most eight roundings of relative size 2^-24
//! on these terms, and each term is moved the safe way by [`MARGIN`] of its size, or is at most
//! the sum of two that are. Errors are enlarged by 2^-10 and by [`FLOOR`], which covers the
//! rounding of `error^2` under the root, and underflow.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::Cell;
use crate::base::memory;
use crate::base::simd::{Simd, SimdBase, SimdFloat, SimdInt, bytes, f32x16, i32x16, outlined};
use crate::metric::{Norm, Padded};

/// The number of points in a block, which is coded and screened as one.
pub const BLOCK: usize = 64;
/// The number of lanes in the vectors of a screen.
pub const WIDTH: usize = 16;

pub const MARGIN: f32 = 1.0 / (1 << 19) as f32;
const FLOOR: f32 = 1.0 / (1_u64 << 50) as f32;
/// Coordinates beyond this, in a cell's units, might overflow. Such a point is never ruled out.
const WILD: f32 = (1_u64 << 40) as f32;

/// A way of coding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// Euclidean: bytes with a scale for each row. `sum` is their dot product.
    Dot,
    /// Manhattan: bytes with the cell's step. `sum` adds the larger byte of each axis, and
    /// `|a - b| = 2 max(a, b) - a - b` gives the distance.
    Max,
    /// Any norm: float32 coordinates. `sum` is their key, by direct differences.
    Float(Norm),
}

impl Tier {
    /// The byte tier for this norm, if there is one and this CPU runs it quickly.
    #[inline(always)]
    pub fn bytes<S: Simd>(simd: S, norm: Norm) -> Option<Self> {
        bytes::signed_range(simd).and(match norm {
            Norm::Euclidean => Some(Self::Dot),
            Norm::Manhattan => Some(Self::Max),
            Norm::Chebyshev => None,
        })
    }

    #[inline(always)]
    pub fn norm(self) -> Norm {
        match self {
            Self::Dot => Norm::Euclidean,
            Self::Max => Norm::Manhattan,
            Self::Float(norm) => norm,
        }
    }

    /// The number of 4-byte words in a code.
    pub fn words(self, dim: usize) -> usize {
        if matches!(self, Self::Float(_)) { dim } else { dim.div_ceil(4) }
    }
}

/// What the bound needs of each point of a block besides its code.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Terms {
    pub base: [f32; BLOCK],
    pub scale: [f32; BLOCK],
    pub error: [f32; BLOCK],
    pub rows: [u32; BLOCK],
}

/// Coded points.
pub struct Blocks {
    pub tier: Tier,
    words_per_code: usize,
    /// Starts with up to a cache line of padding.
    storage: Vec<i32>,
    pub terms: Vec<Terms>,
}

impl Blocks {
    pub fn new(tier: Tier, dim: usize, count: usize) -> crate::Result<Self> {
        let words_per_code = tier.words(dim);
        let storage = memory::zeroed(count * words_per_code * BLOCK + WIDTH)?;
        Ok(Self { tier, words_per_code, storage, terms: memory::zeroed(count)? })
    }

    /// Loads that straddle cache lines would halve the kernel's speed.
    fn aligned(&self) -> std::ops::Range<usize> {
        let start = self.storage.as_ptr().align_offset(64).min(WIDTH);
        start..start + self.storage.len() - WIDTH
    }

    #[inline(always)]
    pub fn block(&self, block: usize) -> (&[[i32; BLOCK]], &Terms) {
        let words = self.storage[self.aligned()].as_chunks().0;
        (&words[block * self.words_per_code..][..self.words_per_code], &self.terms[block])
    }

    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = (&mut [[i32; BLOCK]], &mut Terms)> {
        let aligned = self.aligned();
        self.storage[aligned]
            .as_chunks_mut()
            .0
            .chunks_exact_mut(self.words_per_code)
            .zip(&mut self.terms)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.storage) + size_of_val(&*self.terms)
    }
}

/// A query, coded for one cell.
#[derive(Clone, Default)]
pub struct Probe {
    pub words: Vec<i32>,
    /// What `sum` starts from.
    pub start: i32,
    pub gain: f32,
    pub offset: f32,
    pub error: f32,
}

/// Working memory for coding one point at a time.
pub struct Coder {
    dim: usize,
    /// The point less the cell's centre, in the cell's units, padded with zeros.
    residual: Vec<f32>,
    /// Its code.
    bytes: Vec<u8>,
}

/// What quantising found: `x' = scale * levels`, whose sum and sum of squares are given.
struct Quantised {
    scale: f32,
    sum: i32,
    squares: i32,
    error: f32,
}

impl Coder {
    pub fn new(dim: usize) -> Self {
        let padded = dim.next_multiple_of(WIDTH);
        Self { dim, residual: vec![0.0; padded], bytes: vec![0; padded] }
    }

    /// A sum of `dim` float32 terms is within this share of its true value.
    #[inline(always)]
    fn summing_error(&self) -> f32 {
        (self.dim + 16) as f32 * f32::EPSILON
    }

    /// An upper bound on the norm of a vector, from the lanes of its key.
    #[inline(always)]
    fn length<S: Simd>(&self, norm: Norm, lanes: f32x16<S>) -> f32 {
        let length = match norm {
            Norm::Euclidean => lanes.reduce_sum().sqrt(),
            Norm::Manhattan => lanes.reduce_sum(),
            Norm::Chebyshev => lanes.reduce_max(),
        };
        length * (1.0 + self.summing_error()) + FLOOR
    }

    /// Takes up an embedded point. Returns its largest coordinate and a bound on its distance
    /// from the centre, in the cell's units, or `None` if it is wild.
    #[inline(always)]
    pub fn centre<S: Simd>(
        &mut self,
        simd: S,
        cell: &Cell,
        norm: Norm,
        point: &Padded,
    ) -> Option<(f32, f32)> {
        for ((residual, x), centre) in
            self.residual.iter_mut().zip(point.iter()).zip(cell.centre.iter())
        {
            *residual = ((x - centre) * cell.unit) as f32;
        }
        let (mut largest, mut lanes) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
        for values in self.residual.chunks_exact(WIDTH) {
            let values = f32x16::from_slice(simd, values);
            (largest, lanes) = (largest.max(values.abs()), accumulate(norm, lanes, values));
        }
        let largest = largest.reduce_max();
        if largest <= WILD {
            return Some((largest, self.length(norm, lanes)));
        }
        self.residual.fill(0.0);
        None
    }

    /// Rounds the residual to multiples of `scale` in `-range..=range`, stored with `bias` added.
    ///
    /// With `clip`, the error leaves out what lies beyond the range. Clipping both points to one
    /// box never moves them apart on any axis, so the bound still holds.
    #[inline(always)]
    fn quantise<S: Simd>(
        &mut self,
        simd: S,
        norm: Norm,
        (scale, range): (f32, i32),
        bias: i32,
        clip: bool,
    ) -> Quantised {
        /// Adding this rounds a small number to an integer, and leaves that in the low bits.
        const ROUNDER: f32 = (3 << 22) as f32;
        let (inverse, edge) = (1.0 / scale, range as f32);
        let (mut sums, mut squares, mut errors) =
            (i32x16::splat(simd, 0), i32x16::splat(simd, 0), f32x16::splat(simd, 0.0));
        for (values, bytes) in
            self.residual.chunks_exact(WIDTH).zip(self.bytes.chunks_exact_mut(WIDTH))
        {
            let mut values = f32x16::from_slice(simd, values);
            if clip {
                values = values.max(-edge * scale).min(edge * scale);
            }
            let shifted = (values * inverse).max(-edge).min(edge) + ROUNDER;
            errors = accumulate(norm, errors, values - (shifted - ROUNDER) * scale);
            let levels = shifted.to_bits().cast_signed() - ROUNDER.to_bits() as i32;
            (sums, squares) = (sums + levels, squares + levels * levels);
            bytes
                .iter_mut()
                .zip((levels + bias).to_array())
                .for_each(|(byte, level)| *byte = level as u8);
        }
        Quantised {
            scale,
            sum: sums.reduce_sum(),
            squares: squares.reduce_sum(),
            error: self.length(norm, errors),
        }
    }

    /// Codes the residual as bytes of at most `range`, which have `bias` added for [`Tier::Dot`].
    #[inline(always)]
    fn code<S: Simd>(
        &mut self,
        simd: S,
        tier: Tier,
        cell: &Cell,
        size: Option<(f32, f32)>,
        (range, bias): (i32, i32),
    ) -> Quantised {
        let (largest, length) = size.unwrap_or((0.0, 0.0));
        let mut code = match tier {
            Tier::Dot => {
                // With very many columns, fewer levels keep a dot product within 32 bits.
                let range = range.min((i32::MAX / self.dim as i32).isqrt());
                self.quantise(
                    simd,
                    Norm::Euclidean,
                    (largest.max(FLOOR) / range as f32, range),
                    bias,
                    false,
                )
            }
            Tier::Max => self.quantise(simd, Norm::Manhattan, (cell.step, 127), 128, true),
            Tier::Float(_) => Quantised { scale: 1.0, sum: 0, squares: 0, error: FLOOR },
        };
        // The residual was rounded to float32, and so was each product in the error.
        code.error = (code.error + 4.0 * f32::EPSILON * length) * (1.0 + 1.0 / 1024.0);
        code
    }

    /// The code's words.
    #[inline(always)]
    fn words(&self, tier: Tier) -> impl Iterator<Item = i32> {
        let bytes =
            if matches!(tier, Tier::Float(_)) { self.residual.as_bytes() } else { &self.bytes };
        bytes.as_chunks().0.iter().map(|&word| i32::from_ne_bytes(word))
    }

    /// For [`Tier::Max`], the length in the cell's units of the sum of all a code's bytes.
    #[inline(always)]
    fn byte_total(&self, code: &Quantised) -> f32 {
        code.scale * (code.sum + 128 * 4 * Tier::Max.words(self.dim) as i32) as f32
    }

    /// Codes an embedded point into one lane of a block. Returns a bound on its distance from the
    /// cell's centre, in the cell's units.
    #[inline(always)]
    pub fn code_point<S: Simd>(
        &mut self,
        simd: S,
        (tier, cell): (Tier, &Cell),
        point: &Padded,
        (words, terms, lane): (&mut [[i32; BLOCK]], &mut Terms, usize),
    ) -> f32 {
        outlined!(simd, {
            let size = self.centre(simd, cell, tier.norm(), point);
            let code = self.code(simd, tier, cell, size, (127, 128));
            words.iter_mut().zip(self.words(tier)).for_each(
                #[inline(always)]
                |(words, word)| words[lane] = word,
            );
            let base = match tier {
                Tier::Max => -self.byte_total(&code) * (1.0 + MARGIN),
                _ if tier.norm() != Norm::Euclidean => 0.0,
                _ => squared_length(&code) - code.error * code.error,
            };
            terms.base[lane] = if size.is_some() { base } else { f32::NEG_INFINITY };
            (terms.scale[lane], terms.error[lane]) = (code.scale, code.error);
            size.map_or(f32::INFINITY, |(_, length)| length * (1.0 + MARGIN))
        })
    }

    /// Codes an embedded query.
    #[inline(always)]
    pub fn code_query<S: Simd>(
        &mut self,
        simd: S,
        (tier, cell): (Tier, &Cell),
        query: &Padded,
        probe: &mut Probe,
    ) {
        outlined!(simd, {
            let size = self.centre(simd, cell, tier.norm(), query);
            let code =
                self.code(simd, tier, cell, size, (bytes::signed_range(simd).unwrap_or(0), 0));
            probe.words.clear();
            probe.words.extend(self.words(tier).take(tier.words(self.dim)));
            (probe.start, probe.gain, probe.offset) = match tier {
                // The start takes back what the points' bias of 128 adds.
                Tier::Dot => {
                    (code.sum.wrapping_mul(-128), -2.0 * code.scale, squared_length(&code))
                }
                Tier::Max => (0, 2.0 * (1.0 - MARGIN), -self.byte_total(&code) * (1.0 + MARGIN)),
                Tier::Float(_) => (0, 1.0 - MARGIN - self.summing_error(), 0.0),
            };
            probe.error = if size.is_some() { code.error } else { f32::INFINITY };
        });
    }
}

/// A little under `|x'|^2`.
#[inline(always)]
fn squared_length(code: &Quantised) -> f32 {
    code.scale * code.scale * code.squares as f32 * (1.0 - MARGIN)
}

/// Adds gaps to the lanes of a key.
#[inline(always)]
pub fn accumulate<S: Simd>(norm: Norm, lanes: f32x16<S>, gaps: f32x16<S>) -> f32x16<S> {
    match norm {
        Norm::Euclidean => gaps.mul_add(gaps, lanes),
        Norm::Manhattan => lanes + gaps.abs(),
        Norm::Chebyshev => lanes.max(gaps.abs()),
    }
}
