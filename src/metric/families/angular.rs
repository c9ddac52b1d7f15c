//! The metrics of the angle between two vectors: cosine, and correlation, which centres them first.
//!
//! Between unit vectors the cosine distance is half the squared Euclidean distance, so the
//! Euclidean norm bounds it. A zero vector stays at the origin, at 1 from everything, which is
//! also within that bound.

use super::AnyFormula;
use crate::base::pool::Run;
use crate::base::simd::{LANES, Simd};
use crate::metric::bound::{Curve, Embedding, Keys, NormBound};
use crate::metric::declaration::{Declaration, Formula, Properties};
use crate::metric::domain::Domain;
use crate::metric::reference::{SMALLEST_SUM, one_at_a_time, root_of_sum, sums, vector};
use crate::metric::{Family, Norm, SparseSum};

pub const COSINE: Declaration = Declaration {
    name: "cosine",
    aliases: &[],
    properties: |()| properties(Some(SparseSum::UnitSquares)),
    formula: |(), dim, _| Ok(AnyFormula::Angular(Angular { dim, centres: false })),
};

pub const CORRELATION: Declaration = Declaration {
    name: "correlation",
    aliases: &[],
    properties: |()| properties(None),
    formula: |(), dim, _| Ok(AnyFormula::Angular(Angular { dim, centres: true })),
};

fn properties(sparse: Option<SparseSum>) -> Properties {
    let family = Family::Embedded;
    Properties { family, domain: Domain::Finite, is_length: true, sparse, bits: None }
}

#[derive(Clone)]
pub struct Angular {
    dim: usize,
    /// Whether the mean of a point's coordinates is taken off first.
    pub centres: bool,
}

impl Formula for Angular {
    fn bound(&self) -> Option<NormBound> {
        Some(NormBound {
            embedding: Embedding::Prepared,
            norm: Norm::Euclidean,
            curve: Curve::UnitChord,
            least: 1.0,
            most: 1.0,
            keys: Keys::Ranking,
        })
    }

    #[inline(always)]
    fn prepare<S: Simd>(&self, simd: S, point: &mut [f64]) {
        if self.centres {
            centre(simd, point, self.dim);
        }
        normalise(simd, point);
    }

    #[inline(always)]
    fn distances<S: Simd, const P: usize>(
        &self,
        simd: S,
        query: &[f64],
        points: [&[f64]; P],
        wanted: u8,
        _: &Run,
    ) -> [f64; P] {
        one_at_a_time(
            points,
            wanted,
            #[inline(always)]
            |point| {
                let [[dot], [squared_chord]] = sums(
                    simd,
                    query,
                    [point],
                    #[inline(always)]
                    |x, y, _| [x * y, (x - y) * (x - y)],
                );
                angular_distance(dot, squared_chord)
            },
        )
    }
}

/// The cosine distance, from the dot product of two unit vectors and their squared difference.
///
/// The difference is accurate for close vectors, and the product exact for orthogonal ones.
#[inline(always)]
pub fn angular_distance(dot: f64, squared_chord: f64) -> f64 {
    if dot > 0.5 { squared_chord / 2.0 } else { (1.0 - dot).min(2.0) }
}

/// Takes their mean off the first `dim` coordinates of a padded point.
#[inline(always)]
fn centre<S: Simd>(simd: S, point: &mut [f64], dim: usize) {
    // Taking off one coordinate first makes a constant row exactly zero.
    let first = point[0];
    for value in &mut point[..dim] {
        *value -= first;
    }
    lift_if_tiny(simd, point);
    let [[sum]] = sums(
        simd,
        point,
        [point],
        #[inline(always)]
        |x, _, _| [x],
    );
    let mean = sum / dim as f64;
    for value in &mut point[..dim] {
        *value -= mean;
    }
}

/// Scales a padded point to unit length, unless it is zero.
///
/// If [`sum_of_squares`] is at least [`SMALLEST_SUM`], this divides each coordinate by its root.
#[inline(always)]
pub fn normalise<S: Simd>(simd: S, point: &mut [f64]) {
    let squares = lift_if_tiny(simd, point);
    let length = root_of_sum(
        simd,
        2.0,
        squares,
        SMALLEST_SUM,
        point.len() / LANES,
        #[inline(always)]
        |part| vector(simd, point, part),
    );
    if length > 0.0 {
        for value in point {
            *value /= length;
        }
    }
}

/// The squared length of a padded point.
#[inline(always)]
pub fn sum_of_squares<S: Simd>(simd: S, point: &[f64]) -> f64 {
    sums(
        simd,
        point,
        [point],
        #[inline(always)]
        |x, _, _| [x * x],
    )[0][0]
}

/// Scales a point whose squares all underflow by a power of two, so that what is computed from it
/// is not rounded as a subnormal. Returns the sum of its squares.
#[inline(always)]
fn lift_if_tiny<S: Simd>(simd: S, point: &mut [f64]) -> f64 {
    /// 2 to the power of 600.
    const LIFT: f64 = f64::from_bits((1023 + 600) << 52);
    let squares = sum_of_squares(simd, point);
    if squares != 0.0 {
        return squares;
    }
    for value in &mut *point {
        *value *= LIFT;
    }
    sum_of_squares(simd, point)
}

#[cfg(test)]
mod tests {
    use crate::metric::MetricKind;
    use crate::metric::bound::checks::assert_bound_holds;

    #[test]
    fn the_chord_between_unit_vectors_bounds_long_vectors_too() {
        assert_bound_holds(MetricKind::Cosine, 300);
        assert_bound_holds(MetricKind::Correlation, 300);
    }
}
