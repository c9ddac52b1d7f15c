//! Coordinates in which a plain norm bounds a metric from below.
//!
//! Trees and screens see only these *embedded* coordinates. For the Euclidean, Manhattan and
//! Chebyshev metrics they are the points themselves and the keys are exact. For the rest a key
//! only rules a point out: one within a reference distance `d` of a query is within
//! [`RadiusBound::reach`] of it in the norm.

use std::f64::consts::{PI, SQRT_2};

use super::reference::place;
use super::sphere::Sphere;
use super::{Factor, Family, LARGEST_MAGNITUDE, Metric, MetricKind, Norm, Padded, Scale, Space};
use crate::base::memory;
use crate::base::points::Points;
use crate::base::pool::Run;
use crate::base::simd::{LANES, Simd, SimdBase, dispatch, each, outlined};
use crate::{Error, Result};

/// More than underflow can take from, or add to, a distance in any of the norms.
pub const UNDERFLOW: f64 = 1e-140;

/// Converts reference distances into lengths in the embedded norm, never too short.
#[derive(Clone, Copy)]
pub struct RadiusBound {
    curve: Curve,
    factor: f64,
    slack: f64,
}

#[derive(Clone, Copy)]
enum Curve {
    Line,
    Root,
    /// The chord of an arc on a sphere of this radius, scaled to the unit sphere.
    Chord(f64),
}

impl RadiusBound {
    /// Allows for embedded points that are off by this much.
    #[inline(always)]
    pub fn with_error(self, error: f64) -> Self {
        Self { slack: self.slack + error, ..self }
    }

    #[inline(always)]
    pub fn reach(&self, distance: f64) -> f64 {
        let length = match self.curve {
            Curve::Line => distance,
            Curve::Root => distance.sqrt(),
            // A limit of NaN, which nothing meets, must stay one.
            Curve::Chord(radius) => 2.0 * libm::sin((distance / radius).clamp(0.0, PI) / 2.0),
        };
        length * self.factor + self.slack
    }
}

/// Embedded points, and a bound on how far rounding has moved each.
pub struct Embedded {
    pub coordinates: Vec<f64>,
    pub errors: Vec<f64>,
}

impl Metric {
    /// The space of the embedded points, unless no norm bounds this metric.
    #[inline]
    pub(crate) fn space(&self) -> Option<Space<'_>> {
        if matches!(self.kind.family(), Family::Triangle | Family::Unstructured) {
            return None;
        }
        // Of the three, the norm whose unit ball is nearest in shape to the p-norm's.
        let norm = match self.kind.power() {
            Some(p) if p < 4.0 / 3.0 => Norm::Manhattan,
            Some(p) if p > 4.0 => Norm::Chebyshev,
            _ => Norm::Euclidean,
        };
        Some(Space { norm, dim: self.embedded_dim(), periods: &self.periods })
    }

    #[inline]
    pub(crate) fn embedded_dim(&self) -> usize {
        if self.sphere().is_some() { 3 } else { self.dim }
    }

    /// The sphere, if the points are places on one.
    #[inline]
    pub(crate) fn sphere(&self) -> Option<Sphere> {
        match self.kind {
            MetricKind::Haversine => Some(Sphere::UNIT),
            MetricKind::GreatCircle => Some(Sphere::EARTH),
            _ => None,
        }
    }

    /// Whether the embedded points differ from the points as given.
    #[inline]
    pub(crate) fn moves_points(&self) -> bool {
        self.kind.family() == Family::Embedded || self.factor.is_some() && self.space().is_some()
    }

    /// Whether [`Metric::embed`] does more than copy a prepared point.
    #[inline]
    pub(crate) fn embeds_prepared(&self) -> bool {
        self.factor.is_some() || self.sphere().is_some()
    }

    /// How keys give the reference distance itself, if they do.
    ///
    /// `tiny` says that some coordinate is so small that its square may underflow.
    #[inline]
    pub(crate) fn exact_scale(&self, tiny: bool) -> Option<Scale> {
        match self.kind {
            MetricKind::Euclidean if !tiny => Some(Scale::Squared),
            MetricKind::Sqeuclidean | MetricKind::Manhattan | MetricKind::Chebyshev => {
                Some(Scale::Linear)
            }
            _ => None,
        }
    }

    /// The scale of the keys, if the norm ranks moved points as the metric does, but for rounding.
    #[inline]
    pub(crate) fn ranking_scale(&self) -> Option<Scale> {
        let same_norm = self.kind.power().is_none_or(|p| [1.0, 2.0, f64::INFINITY].contains(&p));
        self.space().filter(|_| self.moves_points() && same_norm).map(|space| space.norm.scale())
    }

    /// For stored points that rounding has moved by at most `error`.
    #[inline]
    pub(crate) fn radius_bound(&self, error: f64) -> RadiusBound {
        let (curve, factor) = match (&self.kind, self.space()) {
            (MetricKind::Sqeuclidean, _) => (Curve::Root, 1.0),
            (MetricKind::Cosine | MetricKind::Correlation, _) => (Curve::Root, SQRT_2),
            // By Hölder's inequality, |x|_q <= d^(1/q - 1/p) |x|_p for q < p.
            (MetricKind::Minkowski { p, .. }, Some(space)) => {
                let inverse_q = match space.norm {
                    Norm::Manhattan => 1.0,
                    Norm::Euclidean => 0.5,
                    Norm::Chebyshev => 0.0,
                };
                (Curve::Line, libm::pow(self.dim as f64, inverse_q - 1.0 / p).max(1.0))
            }
            _ => (self.sphere().map_or(Curve::Line, |sphere| Curve::Chord(sphere.radius)), 1.0),
        };
        // Each side rounds a few times for each axis, and a power is good to 1e-12.
        let rounding = 4e-12 + 4.0 * self.dim as f64 * f64::EPSILON;
        // Scaling an axis moves a coordinate by at most an ulp. For a point within reach, the
        // query's own error and the rounding cover that, so one far outlier loosens nothing.
        let error = if matches!(self.factor, Some(Factor::Diagonal(_))) { 0.0 } else { error };
        RadiusBound { curve, factor: factor * (1.0 + rounding), slack: UNDERFLOW + error }
    }

    /// Embeds a prepared point, and returns a bound on the rounding error that it brings.
    #[inline(always)]
    pub(crate) fn embed<S: Simd>(&self, simd: S, point: &Padded, embedded: &mut Padded) -> f64 {
        outlined!(simd, {
            if let Some(sphere) = self.sphere() {
                let (vector, error) = sphere.embed(place(simd, point));
                embedded[..3].copy_from_slice(&each!(3, axis => vector[axis][0]));
                return error[0];
            }
            let Some(factor) = &self.factor else {
                embedded.copy_from_slice(point);
                return 0.0;
            };
            for (part, image) in embedded.chunks_exact_mut(LANES).enumerate() {
                factor.image(simd, point, None, part * LANES).store_slice(image);
            }
            // An image is a sum of d products, here and again in the reference.
            let size: f64 = point.iter().zip(factor.gains()).map(|(x, gain)| x.abs() * gain).sum();
            if size <= LARGEST_MAGNITUDE {
                size * (2 * self.dim + 8) as f64 * f64::EPSILON
            } else {
                f64::INFINITY
            }
        })
    }

    /// Embeds every point of the array called `argument`.
    pub(crate) fn embed_all(
        &self,
        points: Points,
        argument: &'static str,
        run: &Run,
    ) -> Result<Embedded> {
        let (dim, step) = (self.embedded_dim(), points.rows_per_task().div_ceil(8));
        let mut coordinates = memory::zeroed(points.len() * dim)?;
        let mut errors = memory::zeroed(points.len())?;
        let parts = coordinates.chunks_mut(step * dim).zip(errors.chunks_mut(step));
        run.for_each(parts.enumerate(), |(part, (coordinates, errors))| {
            let (mut point, mut embedded) = (Padded::new(self.dim), Padded::new(dim));
            dispatch!(run.level, simd => {
                if let Some(sphere) = self.sphere() {
                    let places = points.slice(part * step..part * step + errors.len());
                    return sphere.embed_all(simd, places, coordinates.as_chunks_mut().0, errors);
                }
                for (at, (to, error)) in coordinates.chunks_exact_mut(dim).zip(errors).enumerate() {
                    self.prepare(simd, points, part * step + at, &mut point);
                    *error = self.embed(simd, &point, &mut embedded);
                    to.copy_from_slice(&embedded[..dim]);
                }
            });
            Ok(())
        })?;
        match errors.iter().position(|error: &f64| error.is_infinite()) {
            None => Ok(Embedded { coordinates, errors }),
            Some(row) => Err(Error::BadRow {
                argument,
                row,
                problem: "has a value that the metric's parameters make too large".into(),
                advice: super::domain::RANGE_ADVICE,
            }),
        }
    }
}
