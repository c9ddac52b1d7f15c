//! From an overlap that was summed in `f32` to bounds on the reference distance.
//!
//! Write `q` and `x` for the embedded query and point, `o` for their overlap, and `size` for the
//! overlap of a point with itself. In exact arithmetic the keys are:
//!
//! | Metric | Key |
//! |---|---|
//! | Euclidean, Manhattan | `size(q) + size(x) - 2 o` |
//! | Cosine | `1 - o` |
//! | Inner product | `-o` |
//! | Jaccard | `1 - o / (size(q) + size(x) - o)` |
//!
//! Values are scaled by a power of two and rounded to `f32`, so each is off by a relative `u`, half
//! of `f32::EPSILON`, or else by [`SMALLEST`]. No product overflows or underflows. A query of `m`
//! values adds at most `m` terms, in any order, whose magnitudes sum to at most the term of the two
//! norms (Cauchy-Schwarz, for products). The relative errors thus come to under `2 u (m + 8)` times
//! that term (Higham, "Accuracy and stability of numerical algorithms", section 3.1), with room for
//! the reference's own rounding of a product. The absolute ones come to under `m` times
//! [`CLAMPING_ERROR`]. The sizes, and the reference's sums of gaps, are rounded in `f64`.
//!
//! Two cases have no error, so that masses of ties need no measuring. Small whole numbers are added
//! exactly. And a row that shares no column with the query has an overlap of exactly 0.

use super::UNTOUCHED;
use super::embed::{Extent, Term};
use super::postings::Postings;
use crate::base::simd::{F64s, LANES, Select, Simd, SimdBase, SimdFloat, bits, each, f32x16, mask};
use crate::metric::{BitMetric, Counts, Scale, SparseSum, UNDERFLOW};

/// The largest magnitude of a quantised value. Sums of products stay far from overflow.
const LARGEST: f64 = (1_u64 << 40) as f64;
/// Smaller quantised magnitudes are raised to this, so that no product underflows.
const SMALLEST: f64 = 1.0 / (1_u64 << 60) as f64;
/// More than raising both its values can add to a term, in quantised units.
const CLAMPING_ERROR: f64 = 4.0 * SMALLEST * LARGEST;
/// Whole numbers up to this are exact in `f32`.
const LARGEST_WHOLE: f64 = (1_u64 << f32::MANTISSA_DIGITS) as f64;

/// Scales values into the range in which `f32` serves.
#[derive(Clone, Copy)]
pub struct Quantiser {
    /// A power of two.
    scale: f64,
}

impl Quantiser {
    /// For values up to this magnitude.
    pub fn new(magnitude: f64) -> Self {
        let (_, exponent) = libm::frexp(magnitude.max(UNDERFLOW));
        Self { scale: libm::ldexp(LARGEST, -exponent) }
    }

    /// The stand-in for a value that is not zero.
    #[inline(always)]
    pub fn quantise(self, value: f64) -> f32 {
        (value.abs() * self.scale).clamp(SMALLEST, LARGEST).copysign(value) as f32
    }

    /// The size of a point of this norm, in quantised units.
    pub fn size(self, term: Term, norm: f64) -> f32 {
        term.size(norm * self.scale) as f32
    }
}

/// A quick test in `f32`: a row is too far if its overlap is under `slope * size + intercept`.
#[derive(Clone, Copy)]
pub struct Cut {
    pub slope: f32,
    pub intercept: f32,
}

impl Cut {
    /// The overlap that rows of these quantised `sizes` need.
    #[inline(always)]
    pub fn needed<S: Simd>(self, sizes: f32x16<S>) -> f32x16<S> {
        sizes.mul_add(self.slope, self.intercept)
    }
}

/// Where the reference distances of a vector of rows lie.
pub struct Interval<S: Simd> {
    pub lower: F64s<S>,
    pub upper: F64s<S>,
    /// The lanes in which `lower` is the reference distance itself.
    pub exact: u8,
}

/// The bounds for one query and one segment.
pub struct Bounds {
    sum: SparseSum,
    term: Term,
    /// How keys give distances.
    scale: Scale,
    /// For the query's values.
    pub quantiser: Quantiser,
    query_norm: f64,
    largest_norm: f64,
    /// The true overlap that a quantised overlap of 1 stands for.
    unit: f64,
    /// The same for the size of a row.
    size_unit: f64,
    /// The error of an overlap, relative to the term of the two norms.
    relative_error: f64,
    /// The rest of its error.
    absolute_error: f64,
    /// The error of what is summed in `f64`, relative to the two sizes.
    size_error: f64,
    /// Whether no sum is rounded.
    is_exact: bool,
}

impl Bounds {
    pub fn new(sum: SparseSum, scale: Scale, query: Extent, postings: &Postings) -> Self {
        let term = Term::of(sum);
        let points = postings.extent;
        let point_unit = 1.0 / postings.quantiser.scale;
        let (quantiser, unit) = match term {
            Term::Product => {
                let quantiser = Quantiser::new(query.magnitude);
                (quantiser, point_unit / quantiser.scale)
            }
            // Capping a query's value at the largest of the points' changes no minimum.
            Term::Minimum => (postings.quantiser, point_unit),
        };
        let both = query.join(points);
        Self {
            sum,
            term,
            scale,
            quantiser,
            query_norm: query.norm,
            largest_norm: points.norm,
            unit,
            size_unit: term.size(point_unit),
            relative_error: (query.len + 8) as f64 * f64::from(f32::EPSILON),
            absolute_error: query.len as f64 * CLAMPING_ERROR * unit + 4.0 * UNDERFLOW * UNDERFLOW,
            size_error: (4 * both.len + 32) as f64 * f64::EPSILON,
            is_exact: both.is_whole
                && term.size(both.norm) <= LARGEST_WHOLE
                && sum != SparseSum::UnitSquares,
        }
    }

    /// The test that every row within `limit` passes.
    ///
    /// It also holds for an overlap of which a part is replaced by the term of two partial norms.
    pub fn cut(&self, limit: f64) -> Cut {
        let query_size = self.term.size(self.query_norm);
        // The term of two norms is at most the mean of their sizes. The rest of this margin is for
        // the rounding of the sizes, and of the test itself.
        let share = 1.0 - 3.0 * self.relative_error;
        let (slope, intercept) = match self.sum {
            _ if share <= 0.0 => (0.0, f64::NEG_INFINITY),
            SparseSum::Squares | SparseSum::Magnitudes => {
                let key = self.scale.key(limit.max(0.0)) * (1.0 + self.size_error);
                (share / 2.0, (share * query_size - key) / 2.0)
            }
            SparseSum::UnitSquares => (0.0, share - limit),
            SparseSum::Products => {
                (0.0, -limit - self.relative_error * self.query_norm * self.largest_norm)
            }
            SparseSum::Counts => {
                let similarity = 1.0 - limit.clamp(0.0, 1.0);
                let slope = share * similarity / (1.0 + similarity);
                (slope, slope * query_size)
            }
        };
        // A lower line only lets more rows pass. These caps keep it from overflowing.
        let slope = (slope * self.size_unit / self.unit).min(1e6);
        let intercept = ((intercept - self.absolute_error) / self.unit).min(1e36);
        let intercept = intercept - intercept.abs() * 4.0 * f64::from(f32::EPSILON);
        Cut { slope: slope as f32, intercept: intercept as f32 }
    }

    /// The distances of rows with these quantised `overlaps` and these `norms`.
    #[inline(always)]
    pub fn interval<S: Simd>(&self, simd: S, overlaps: &[f32], norms: F64s<S>) -> Interval<S> {
        let overlaps = &overlaps[..LANES];
        let quantised = F64s::load_array(simd, each!(LANES, lane => f64::from(overlaps[lane])));
        let overlaps = quantised * self.unit;
        let zero = F64s::splat(simd, 0.0);
        let (sizes, largest_overlaps) = match self.term {
            Term::Product => (norms * norms, norms * self.query_norm),
            Term::Minimum => (norms, norms.min(self.query_norm)),
        };
        let query_size = zero + self.term.size(self.query_norm);
        let errors = largest_overlaps * self.relative_error + self.absolute_error;
        match self.sum {
            SparseSum::Squares | SparseSum::Magnitudes => {
                let keys = sizes + query_size - overlaps * 2.0;
                if self.is_exact {
                    // The square of a rounded root is off by far less than a half.
                    return Interval::exactly(self.scale.distances(keys.round_ties_even().abs()));
                }
                let errors = errors * 2.0 + (sizes + query_size) * self.size_error;
                let lower = self.scale.distances((keys - errors).max(0.0));
                Interval { lower, upper: self.scale.distances(keys + errors), exact: 0 }
            }
            SparseSum::UnitSquares => Interval::around(
                zero + 1.0 - overlaps,
                errors + self.size_error,
                untouched(quantised),
            ),
            SparseSum::Products if self.is_exact => Interval::exactly(zero - overlaps),
            SparseSum::Products => Interval::around(zero - overlaps, errors, untouched(quantised)),
            SparseSum::Counts => {
                let counts =
                    Counts { both: overlaps, in_query: query_size, in_point: sizes, dim: zero };
                Interval::exactly(BitMetric::Jaccard.distance(counts))
            }
        }
    }

    /// No row is nearer than this that shares no column with the query, and has at least this norm.
    #[inline(always)]
    pub fn of_untouched<S: Simd>(&self, simd: S, norm: f64) -> f64 {
        self.interval(simd, &[UNTOUCHED; LANES], F64s::splat(simd, norm)).lower[0]
    }
}

impl<S: Simd> Interval<S> {
    #[inline(always)]
    fn exactly(distances: F64s<S>) -> Self {
        Self { lower: distances, upper: distances, exact: u8::MAX }
    }

    #[inline(always)]
    fn around(distances: F64s<S>, errors: F64s<S>, exact: u8) -> Self {
        let simd = distances.simd;
        let errors = mask(simd, exact).select(F64s::splat(simd, 0.0), errors);
        Self { lower: distances - errors, upper: distances + errors, exact }
    }
}

/// The lanes to which no term has been added.
#[inline(always)]
fn untouched<S: Simd>(overlaps: F64s<S>) -> u8 {
    bits(overlaps.to_bits().simd_eq(f64::from(UNTOUCHED).to_bits()))
}
