//! Moving points into the coordinates in which a norm bounds their metric.
//!
//! That rounds, so each embedded point comes with a bound on how far it is from its true place.

use super::bound::Embedding;
use super::domain::RANGE_ADVICE;
use super::families::sphere::{Sphere, place};
use super::{Metric, Padded};
use crate::base::memory;
use crate::base::points::Points;
use crate::base::pool::Run;
use crate::base::simd::{Simd, dispatch, each, outlined};
use crate::tuning::metric::EMBEDDED_PER_TASK;
use crate::{Error, Result};

/// Embedded points, and a bound on how far rounding has moved each.
pub struct Embedded {
    pub coordinates: Vec<f64>,
    pub errors: Vec<f64>,
}

impl Metric {
    #[inline]
    fn embedding(&self) -> &Embedding {
        self.bound.as_ref().map_or(&Embedding::Given, |bound| &bound.embedding)
    }

    /// The number of coordinates of an embedded point.
    #[inline]
    pub(crate) fn embedded_dim(&self) -> usize {
        match self.embedding() {
            Embedding::Sphere(_) => 3,
            Embedding::Given | Embedding::Prepared | Embedding::Linear(_) => self.dim,
        }
    }

    /// The sphere, if the points are places on one.
    #[inline]
    pub(crate) fn sphere(&self) -> Option<Sphere> {
        match self.embedding() {
            Embedding::Sphere(sphere) => Some(*sphere),
            Embedding::Given | Embedding::Prepared | Embedding::Linear(_) => None,
        }
    }

    /// Whether the embedded points differ from the points as given.
    #[inline]
    pub(crate) fn moves_points(&self) -> bool {
        match self.embedding() {
            Embedding::Given => false,
            Embedding::Prepared | Embedding::Linear(_) | Embedding::Sphere(_) => true,
        }
    }

    /// Whether [`Metric::embed`] does more than copy a prepared point.
    #[inline]
    pub(crate) fn embeds_prepared(&self) -> bool {
        match self.embedding() {
            Embedding::Given | Embedding::Prepared => false,
            Embedding::Linear(_) | Embedding::Sphere(_) => true,
        }
    }

    /// Embeds a prepared point, and returns a bound on the rounding error that it brings.
    #[inline(always)]
    pub(crate) fn embed<S: Simd>(&self, simd: S, point: &Padded, embedded: &mut Padded) -> f64 {
        outlined!(
            simd,
            match self.embedding() {
                Embedding::Given | Embedding::Prepared => {
                    embedded.copy_from_slice(point);
                    0.0
                }
                Embedding::Linear(map) => map.embed(simd, point, self.dim, embedded),
                Embedding::Sphere(sphere) => {
                    let (vector, error) = sphere.embed(place(simd, point));
                    embedded[..3].copy_from_slice(&each!(3, axis => vector[axis][0]));
                    error[0]
                }
            }
        )
    }

    /// Embeds every point of the array called `argument`.
    pub(crate) fn embed_all(
        &self,
        points: Points,
        argument: &'static str,
        run: &Run,
    ) -> Result<Embedded> {
        let dim = self.embedded_dim();
        let step = EMBEDDED_PER_TASK.div_ceil(points.dim);
        let mut coordinates = memory::zeroed(points.len() * dim)?;
        let mut errors = memory::zeroed(points.len())?;
        let parts = coordinates.chunks_mut(step * dim).zip(errors.chunks_mut(step));
        run.for_each(parts.enumerate(), |(part, (coordinates, errors))| {
            let points = points.slice(part * step..part * step + errors.len());
            dispatch!(run.level, simd => self.embed_part(simd, points, coordinates, errors));
            Ok(())
        })?;
        match errors.iter().position(|error| error.is_infinite()) {
            None => Ok(Embedded { coordinates, errors }),
            Some(row) => Err(Error::BadRow {
                argument,
                row,
                problem: "has a value that the metric's parameters make too large".into(),
                advice: RANGE_ADVICE,
            }),
        }
    }

    #[inline(always)]
    fn embed_part<S: Simd>(
        &self,
        simd: S,
        points: Points,
        coordinates: &mut [f64],
        errors: &mut [f64],
    ) {
        if let Some(sphere) = self.sphere() {
            return sphere.embed_all(simd, points, coordinates.as_chunks_mut().0, errors);
        }
        let dim = self.embedded_dim();
        let mut point = Padded::new(self.dim);
        let mut embedded = Padded::new(dim);
        for (row, (to, error)) in coordinates.chunks_exact_mut(dim).zip(errors).enumerate() {
            self.prepare(simd, points, row, &mut point);
            *error = self.embed(simd, &point, &mut embedded);
            to.copy_from_slice(&embedded[..dim]);
        }
    }
}
