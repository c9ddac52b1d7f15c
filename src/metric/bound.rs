//! How a plain norm bounds a metric from below.
//!
//! Trees and screens know three norms, and see only *embedded* coordinates. For the Euclidean,
//! Manhattan and Chebyshev metrics those are the points themselves, and the keys are exact. For
//! the rest a key only rules a point out: one within a reference distance `d` of a query is within
//! [`RadiusBound::reach`] of it in the norm.

use std::f64::consts::PI;
use std::sync::Arc;

use super::factor::Factor;
use super::families::sphere::Sphere;
use super::{Metric, Norm, Scale, Space};

/// More than underflow can take from, or add to, a distance in any of the norms.
pub const UNDERFLOW: f64 = 1e-140;

/// A metric's promise: in exact arithmetic, the `norm` of the difference of two embedded points is
/// from `least` to `most` times the `curve` of their distance.
#[derive(Clone)]
pub struct NormBound {
    pub embedding: Embedding,
    pub norm: Norm,
    pub curve: Curve,
    /// 0 promises nothing, so that no point is ever counted without being measured.
    pub least: f64,
    pub most: f64,
    pub keys: Keys,
}

/// The coordinates in which the norm is taken.
#[derive(Clone)]
pub enum Embedding {
    /// The points as they are given.
    Given,
    /// The points as the formula prepares them.
    Prepared,
    /// The images of the prepared points under a linear map.
    Linear(Arc<Factor>),
    /// The unit vectors to places.
    Sphere(Sphere),
}

/// A function that grows with the distance.
#[derive(Clone, Copy)]
pub enum Curve {
    Line,
    Root,
    /// The chord between two unit vectors at this cosine distance. The origin is an exception: it
    /// is at a distance of 1 from every point, itself included, though nearer in the norm.
    UnitChord,
    /// The chord of an arc on a sphere of this radius, scaled to the unit sphere.
    Chord(f64),
}

impl Curve {
    /// A limit of NaN, which nothing meets, stays one.
    #[inline(always)]
    fn at(self, distance: f64) -> f64 {
        match self {
            Self::Line => distance,
            Self::Root => distance.sqrt(),
            Self::UnitChord => (2.0 * distance).sqrt(),
            Self::Chord(radius) => 2.0 * libm::sin((distance / radius).clamp(0.0, PI) / 2.0),
        }
    }
}

/// How much the keys of the norm tell.
#[derive(Clone, Copy)]
pub enum Keys {
    /// They give the bits of the reference distance, on this scale.
    Exact(Scale),
    /// They rank points as the metric does, but for rounding.
    Ranking,
    /// They only rule points out.
    Loose,
}

/// Converts reference distances into lengths in the embedded norm, with room for rounding.
#[derive(Clone, Copy)]
pub struct RadiusBound {
    curve: Curve,
    /// Those of the [`NormBound`], moved apart for rounding.
    least: f64,
    most: f64,
    /// What rounding may have added to a length, or taken off it.
    slack: f64,
}

impl RadiusBound {
    /// Allows for embedded points that are off by this much.
    #[inline(always)]
    pub fn with_error(self, error: f64) -> Self {
        Self { slack: self.slack + error, ..self }
    }

    /// How far in the norm a point can be that is within `distance` in the metric.
    #[inline(always)]
    pub fn reach(&self, distance: f64) -> f64 {
        self.curve.at(distance) * self.most + self.slack
    }

    /// A length in the norm within which every point is sure to be within `distance` in the metric.
    /// It is negative if there is none. `from_origin` says that the embedded query is all zeros.
    #[inline(always)]
    pub fn sure(&self, distance: f64, from_origin: bool) -> f64 {
        let length = match self.curve {
            _ if distance < 0.0 || self.least == 0.0 => return -1.0,
            Curve::UnitChord if distance < 1.0 && from_origin => return -1.0,
            // This keeps short of the origin.
            Curve::UnitChord if distance < 1.0 => self.curve.at(distance).min(1.0),
            Curve::Line | Curve::Root | Curve::UnitChord | Curve::Chord(_) => {
                self.curve.at(distance)
            }
        };
        length * self.least - self.slack
    }
}

impl Metric {
    /// The space of the embedded points, unless no norm bounds this metric.
    #[inline]
    pub(crate) fn space(&self) -> Option<Space<'_>> {
        let bound = self.bound.as_ref()?;
        Some(Space { norm: bound.norm, dim: self.embedded_dim(), periods: &self.periods })
    }

    /// How keys give the reference distance itself, if they do.
    ///
    /// `tiny` says that some coordinate is so small that its square may underflow.
    #[inline]
    pub(crate) fn exact_scale(&self, tiny: bool) -> Option<Scale> {
        match self.bound.as_ref()?.keys {
            Keys::Exact(Scale::Squared) if tiny => None,
            Keys::Exact(scale) => Some(scale),
            Keys::Ranking | Keys::Loose => None,
        }
    }

    /// The scale of the keys, if the norm ranks moved points as the metric does, but for rounding.
    #[inline]
    pub(crate) fn ranking_scale(&self) -> Option<Scale> {
        let bound = self.bound.as_ref()?;
        match bound.keys {
            Keys::Ranking => Some(bound.norm.scale()),
            Keys::Exact(_) | Keys::Loose => None,
        }
    }

    /// For stored points that rounding has moved by at most `error`.
    ///
    /// Without a norm, lengths are the metric's own distances, with room for their rounding.
    #[inline]
    pub(crate) fn radius_bound(&self, error: f64) -> RadiusBound {
        // Each side rounds a few times for each axis, and a power is good to 1e-12.
        let rounding = 4e-12 + 4.0 * self.dim as f64 * f64::EPSILON;
        let Some(bound) = &self.bound else {
            let slack = UNDERFLOW + error;
            return RadiusBound { curve: Curve::Line, least: 0.0, most: 1.0 + rounding, slack };
        };
        // Scaling an axis moves a coordinate by at most an ulp. For a point within reach, the
        // query's own error and the rounding cover that, so one far outlier loosens nothing.
        let scales_axes = matches!(&bound.embedding, Embedding::Linear(map) if map.is_diagonal());
        let slack = if scales_axes { UNDERFLOW } else { UNDERFLOW + error };
        RadiusBound {
            curve: bound.curve,
            least: bound.least * (1.0 - rounding),
            most: bound.most * (1.0 + rounding),
            slack,
        }
    }
}

/// The property that each family tests beside its bound.
#[cfg(test)]
pub(super) mod checks {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed, TestRunner};

    use crate::base::points::Points;
    use crate::base::pool::Run;
    use crate::base::simd::{Level, dispatch};
    use crate::metric::{Family, Metric, MetricKind, Padded};

    /// Each turns numbers from -1 to 1 into coordinates that strain a bound in another way.
    const PATTERNS: [fn(f64) -> f64; 7] = [
        |x| x,
        |x| (2.0 * x).round(),
        |x| 1e9 + x,
        |x| (1.57 * x).tan().powi(3),
        |x| 1e-160 * x,
        |x| 0.5_f64.powf((120.0 * x.abs()).round()),
        |x| 1.0 + (4.0 * x).round() * f64::EPSILON,
    ];

    /// Holds a metric to what its family promises, on random points that it accepts.
    pub fn assert_bound_holds(kind: MetricKind, dim: usize) {
        let metric = Metric::new(kind, dim).unwrap();
        let numbers = prop::collection::vec(-1.0..1.0, 3 * dim);
        let config = Config { rng_seed: RngSeed::Fixed(0), ..Config::default() };
        let property = |(numbers, pattern): (Vec<f64>, usize)| {
            let values: Vec<f64> = numbers.into_iter().map(PATTERNS[pattern]).collect();
            let [x, y, z] = [0, 1, 2].map(|row| &values[row * dim..][..dim]);
            let distances = [metric.distance(x, y), metric.distance(x, z), metric.distance(z, y)];
            let [Ok(direct), Ok(out), Ok(back)] = distances else {
                return Err(TestCaseError::reject("outside the metric's domain"));
            };
            prop_assert!(direct >= 0.0 || !metric.is_length());
            match metric.family() {
                Family::Minkowski | Family::Embedded => {
                    for level in Level::available() {
                        check_norm(&metric, Points::new(&values, dim), direct, level)?;
                    }
                }
                Family::Triangle => {
                    prop_assert!(direct <= metric.radius_bound(0.0).reach(out + back));
                }
                Family::Unstructured => prop_assert!(metric.space().is_none()),
            }
            Ok(())
        };
        let outcome = TestRunner::new(config).run(&(numbers, 0..PATTERNS.len()), property);
        outcome.unwrap_or_else(|failure| panic!("{}: {failure}", metric.name()));
    }

    /// The first two `points`, at `distance` from each other, must be within its reach in the norm,
    /// and not sure to be within any shorter distance.
    fn check_norm(
        metric: &Metric,
        points: Points,
        distance: f64,
        level: Level,
    ) -> Result<(), TestCaseError> {
        let space = metric.space().expect("the family promises a norm");
        let embedded = metric.embed_all(points, "X", &Run::new(1).at_level(level)).unwrap();
        let [query, point] = [0, 1].map(|row| {
            let mut padded = Padded::new(space.dim);
            Points::new(&embedded.coordinates, space.dim).read(row, &mut padded);
            padded
        });
        let length = dispatch!(level, simd => space.norm.between(simd, &query, &point));
        let bound = metric.radius_bound(embedded.errors[1]).with_error(embedded.errors[0]);
        prop_assert!(length <= bound.reach(distance), "{length} at a distance of {distance}");
        let sure = bound.sure(distance.next_down(), query.iter().all(|&value| value == 0.0));
        prop_assert!(length > sure, "{length} is within {sure} at a distance of {distance}");
        Ok(())
    }

    /// A new metric without parameters is covered as soon as it is listed.
    #[test]
    fn every_metric_with_its_default_parameters_keeps_its_promise() {
        for dim in [1, 2, 3, 9, 40] {
            for kind in MetricKind::all() {
                if Metric::new(kind.clone(), dim).is_ok() {
                    assert_bound_holds(kind, dim);
                }
            }
        }
    }
}
