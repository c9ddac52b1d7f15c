//! From the sum over two codes to a lower and an upper bound on a key.
//!
//! Let `x` and `q` be a point and a query less the centre of their cell, `d = |q - x|`, and let
//! their codes stand for `x' = x - dx` and `q' = q - dq`, with errors `e_x >= |dx|` and
//! `e_q >= |dq|`. Every tier starts from
//!
//! ```text
//! estimate = base(x) + offset(q) + gain(q) * scale(x) * sum
//! ```
//!
//! **Euclidean.** The estimate is `|x|^2 + |q|^2 - 2 q'.x'`, which is off from `d^2` by twice
//! `q.dx + x.dq - dq.dx`. The scale of a code is chosen so that `dx` is perpendicular to `x`. Then
//! `q.dx = (q - x).dx`, and the Cauchy-Schwarz inequality applies to either side:
//!
//! ```text
//! |d^2 - estimate| <= 2 (e_x min(|q|, d) + e_q min(|x|, d) + e_x e_q)
//! ```
//!
//! `d` is the tighter in structured data, and the lengths in data that is spread evenly. The limit
//! stands in for it. For a point beyond the limit, the upper bound may then be too small, but with
//! `(e_x + e_q)^2` added it is still not under the limit, and so lowers none.
//!
//! **Inner product.** The query is not centred, and the estimate is off by `q.dx + x'.dq`.
//!
//! **Manhattan, Chebyshev and floats.** The estimate is the key of `q' - x'`, and the triangle
//! inequality gives `|d - |q' - x'|| <= e_x + e_q`. Bytes are clipped to a box, which moves no two
//! points apart, so what was clipped counts only against the upper bound.
//!
//! All this holds as evaluated in float32, because the quantiser moves each term the safe way by
//! more than the rounding of a sum over the coordinates, and by [`TINY`] for underflow.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::base::simd::tile::{BLOCK, STRIP, Sums};
use crate::base::simd::{Bytes, Simd, SimdBase, SimdFloat, SimdInt, f32x16, i32x16, prefetch_all};
use crate::metric::{Norm, RadiusBound};

/// More than the relative error of the few float32 operations that follow a sum.
pub const MARGIN: f32 = 16.0 * f32::EPSILON;
/// More than underflow can do to a length.
pub const FLOOR: f32 = 1.0 / (1_u64 << 50) as f32;
/// More than underflow can do to a square or a product.
pub const TINY: f32 = 1024.0 * FLOOR * FLOOR;
/// A longer point or query gets no code, since its key might overflow.
pub const LONGEST: f32 = (1_u64 << 40) as f32;
/// Above the key of any two codes. It stands for no limit, since infinity would lead to NaN.
pub const LARGEST_KEY: f32 = (1_u128 << 110) as f32;

/// More than six times the relative error of a float32 sum over `dim` coordinates, taken four at
/// a time, and of the operations before and after it.
#[inline(always)]
pub fn rounding(dim: usize) -> f32 {
    (dim + 96) as f32 * f32::EPSILON
}

/// A way to code points and to compare their codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// Bytes with a scale for each point. The sum is their dot product.
    Euclidean,
    /// The same codes and sum.
    InnerProduct,
    /// Bytes on a lattice. The sum is that of the larger byte of each axis, and
    /// `|a - b| = 2 max(a, b) - a - b` gives the distance.
    Manhattan,
    /// Bytes on a lattice. The sum is their largest gap.
    Chebyshev,
    /// Coordinates in float32, for when bytes prove too coarse. The sum is their key.
    Floats(Norm),
}

/// What the bound needs of the points of a block, besides their codes.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Terms {
    // Every query reads the fields up to `scale`, so they lie together.
    /// A bit for each lane that has a point.
    pub present: u64,
    pub largest_error: f32,
    pub largest_length: f32,
    /// Infinite in a lane without a point.
    pub base: [f32; BLOCK],
    pub scale: [f32; BLOCK],
    pub error: [f32; BLOCK],
    /// At least `|x|`.
    pub length: [f32; BLOCK],
    /// What the upper bound has to add for this point.
    pub excess: [f32; BLOCK],
    pub rows: [u32; BLOCK],
}

impl Terms {
    /// Starts to fetch what every query reads.
    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch_all(&self.as_bytes()[..std::mem::offset_of!(Self, error)]);
    }
}

/// What the bound needs of a query, besides its code.
#[derive(Clone, Copy, Default)]
pub struct QueryTerms {
    pub offset: f32,
    pub gain: f32,
    pub error: f32,
    /// At least `|q|`.
    pub length: f32,
    /// What the upper bound has to add for this query.
    pub excess: f32,
}

/// How far one query's estimates can be from the keys, for points within its limit:
///
/// ```text
/// slack = constant + per_error * error(x) + per_length * min(length(x), reach)
/// ```
#[derive(Clone, Copy, Default)]
pub struct Slack {
    gain: f32,
    offset: f32,
    /// The limit, plus the constant, less the offset.
    height: f32,
    constant: f32,
    per_error: f32,
    per_length: f32,
    reach: f32,
    excess: f32,
}

/// If a key is within the limit, it is between these. If it is not, `upper` is not under the limit.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub lower: f32,
    pub upper: f32,
}

#[inline(always)]
fn strip_of<S: Simd>(simd: S, values: &[f32; BLOCK], strip: usize) -> f32x16<S> {
    f32x16::load_array(simd, values.as_chunks::<STRIP>().0[strip])
}

/// Unlike `f32::min`, this is one instruction.
#[inline(always)]
fn lesser(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

impl Slack {
    /// The estimates for the points of a strip, less the query's offset.
    #[inline(always)]
    pub fn estimates<S: Simd>(
        &self,
        simd: S,
        in_floats: bool,
        terms: &Terms,
        sums: &Sums,
        strip: usize,
    ) -> f32x16<S> {
        let sums = i32x16::load_array(simd, sums.as_chunks::<STRIP>().0[strip]);
        let scaled: f32x16<S> = if in_floats {
            sums.bitcast()
        } else {
            sums.to_float::<f32x16<S>>() * strip_of(simd, &terms.scale, strip)
        };
        scaled.mul_add(self.gain, strip_of(simd, &terms.base, strip))
    }

    /// No point of the block that is within the limit has an estimate above this.
    #[inline(always)]
    pub fn ceiling(&self, terms: &Terms) -> f32 {
        self.height + self.for_point(terms.largest_error, terms.largest_length)
    }

    /// For the point in one lane of a block, from its estimate.
    #[inline(always)]
    pub fn bounds(&self, terms: &Terms, lane: usize, estimate: f32) -> Bounds {
        let slack = self.constant + self.for_point(terms.error[lane], terms.length[lane]);
        let key = estimate + self.offset;
        Bounds { lower: key - slack, upper: key + (slack + (self.excess + terms.excess[lane])) }
    }

    #[inline(always)]
    fn for_point(&self, error: f32, length: f32) -> f32 {
        self.per_error * error + self.per_length * lesser(length, self.reach)
    }
}

impl Tier {
    /// The bytes that suit a norm.
    pub fn bytes_for(norm: Norm) -> Self {
        match norm {
            Norm::Euclidean => Self::Euclidean,
            Norm::Manhattan => Self::Manhattan,
            Norm::Chebyshev => Self::Chebyshev,
        }
    }

    #[inline(always)]
    pub fn norm(self) -> Norm {
        match self {
            Self::Euclidean | Self::InnerProduct => Norm::Euclidean,
            Self::Manhattan => Norm::Manhattan,
            Self::Chebyshev => Norm::Chebyshev,
            Self::Floats(norm) => norm,
        }
    }

    /// Whether codes have a scale for each point.
    #[inline(always)]
    pub fn is_scaled(self) -> bool {
        matches!(self, Self::Euclidean | Self::InnerProduct)
    }

    /// The slack for keys up to `limit`, which is at least 0 unless they are inner products.
    #[inline(always)]
    pub fn slack(self, query: &QueryTerms, limit: f32, rounding: f32) -> Slack {
        let QueryTerms { offset, gain, error, length, excess } = *query;
        let mut slack = Slack { gain, offset, excess, ..Slack::default() };
        match self {
            Self::Euclidean => {
                slack.reach = limit.sqrt();
                slack.per_error = 2.0 * (lesser(length, slack.reach) + error);
                slack.per_length = 2.0 * error;
            }
            Self::InnerProduct => {
                slack.reach = f32::MAX;
                slack.per_error = length + error;
                slack.per_length = error + rounding * length;
            }
            Self::Manhattan | Self::Chebyshev => {
                slack.constant = error;
                slack.per_error = 1.0;
            }
            Self::Floats(norm) => {
                let is_squared = norm == Norm::Euclidean;
                slack.constant =
                    if is_squared { 2.0 * error * (limit.sqrt() + error) } else { error };
                slack.excess = 4.0 * rounding * (limit + slack.constant);
            }
        }
        slack.height = limit + limit.abs() * MARGIN + slack.constant - offset;
        slack
    }
}

/// How one query's reference distances relate to the keys of a screen.
#[derive(Clone, Copy)]
pub enum KeyScale {
    /// A key is that of the norm between embedded points, which are multiplied by `unit`.
    Norm { norm: Norm, radius: RadiusBound, unit: f64 },
    /// A key is the distance times this.
    Product(f64),
}

impl KeyScale {
    /// The largest key that a point within `distance` can have, or `None` if there is no such
    /// point.
    #[inline]
    pub fn limit(&self, distance: f64) -> Option<f32> {
        let key = match *self {
            Self::Norm { .. } if distance < 0.0 => return None,
            Self::Norm { norm, radius, unit } => norm.scale().key(radius.reach(distance) * unit),
            Self::Product(factor) => distance * factor + f64::from(self.allowance()),
        };
        let key = (key as f32).clamp(-LARGEST_KEY, LARGEST_KEY);
        Some(key + key.abs() * MARGIN + TINY)
    }

    /// If a point's key is at most `upper`, no point that is as near in the reference distance
    /// has a key above [`KeyScale::rival`] of `upper` and this.
    pub fn allowance(&self) -> f32 {
        /// More than underflow can do to a reference product.
        const UNDERFLOW: f64 = 1e-300;
        let allowance = match *self {
            // Either point may have been moved by the slack. For squares, (a + b)^2 is at most
            // a^2 (1 + m) + b^2 (1 + 1 / m).
            Self::Norm { norm, radius, unit } => {
                norm.scale().key(2.0 * radius.reach(0.0) * unit) * f64::from(2.0 / MARGIN)
            }
            Self::Product(factor) => 2.0 * UNDERFLOW * factor,
        };
        lesser(allowance as f32, LARGEST_KEY) + TINY
    }

    #[inline(always)]
    pub fn rival(upper: f32, allowance: f32) -> f32 {
        upper + upper.abs() * (4.0 * MARGIN) + allowance
    }
}
