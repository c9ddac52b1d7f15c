//! The metrics of places on a sphere, each a latitude and a longitude.
//!
//! The chord between two unit vectors grows with the arc, so the Euclidean norm in three
//! dimensions bounds these metrics.

use std::f64::consts::FRAC_PI_2;

use super::AnyFormula;
use crate::Result;
use crate::base::error::ensure;
use crate::base::points::Points;
use crate::base::pool::Run;
use crate::base::simd::math::{Reals, asin_of_root, sin};
use crate::base::simd::{F64s, LANES, Simd, SimdBase, each, f64x2};
use crate::metric::bound::{Curve, Embedding, Keys, NormBound};
use crate::metric::declaration::{Declaration, Formula, Properties};
use crate::metric::domain::Domain;
use crate::metric::reference::one_at_a_time;
use crate::metric::{Family, Norm};

pub const HAVERSINE: Declaration = Declaration {
    name: "haversine",
    aliases: &[],
    properties: |()| Sphere::UNIT.properties(RADIANS_ADVICE),
    formula: |(), dim, _| Sphere::UNIT.formula("haversine", dim),
};

pub const GREAT_CIRCLE: Declaration = Declaration {
    name: "great_circle",
    aliases: &[],
    properties: |()| Sphere::EARTH.properties(DEGREES_ADVICE),
    formula: |(), dim, _| Sphere::EARTH.formula("great_circle", dim),
};

const RADIANS_ADVICE: &str = "; haversine takes latitude then longitude in radians, so for degrees \
    use metric=\"great_circle\", and otherwise check whether the columns are swapped";
const DEGREES_ADVICE: &str =
    "; great_circle takes latitude then longitude in degrees, so the columns may be swapped";

/// The mean radius of the WGS 84 ellipsoid.
const EARTH_RADIUS_KM: f64 = 6371.0088;

/// What tells the metrics on a sphere apart.
#[derive(Clone, Copy)]
pub struct Sphere {
    /// The radians in one unit of a coordinate.
    pub unit: f64,
    pub radius: f64,
}

impl Sphere {
    const UNIT: Self = Self { unit: 1.0, radius: 1.0 };
    const EARTH: Self = Self { unit: 1_f64.to_radians(), radius: EARTH_RADIUS_KM };

    fn properties(self, advice: &'static str) -> Properties {
        // The margin admits a pole that was rounded to float32.
        let pole = FRAC_PI_2 / self.unit * (1.0 + 1e-7);
        Properties {
            family: Family::Embedded,
            domain: Domain::Places { pole, advice },
            is_length: true,
            sparse: None,
            bits: None,
        }
    }

    fn formula(self, name: &str, dim: usize) -> Result<AnyFormula> {
        ensure!(
            dim == 2,
            "{name} is only valid in 2 dimensions, latitude and longitude, but X has {dim} columns"
        );
        Ok(AnyFormula::Sphere(self))
    }

    /// The reference distances between places, by the haversine formula.
    #[inline(always)]
    pub fn between<S: Simd, V: Reals<S>>(self, x: [V; 2], y: [V; 2]) -> V {
        let across = sin((x[0] - y[0]) * (self.unit / 2.0));
        let along = sin((x[1] - y[1]) * (self.unit / 2.0));
        let haversine = across * across + self.ring(x[0]) * self.ring(y[0]) * (along * along);
        asin_of_root(haversine.max(0.0).min(1.0)) * (2.0 * self.radius)
    }

    /// The cosine of a latitude.
    #[inline(always)]
    fn ring<S: Simd, V: Reals<S>>(self, latitude: V) -> V {
        /// What `FRAC_PI_2` lacks, which matters near a pole.
        const REST: f64 = 6.123_233_995_736_766e-17;
        sin(-(latitude * self.unit).abs() + FRAC_PI_2 + REST)
    }

    /// Unit vectors to the places, and a bound on how far rounding can move each.
    #[inline(always)]
    pub fn embed<S: Simd, V: Reals<S>>(self, [latitude, longitude]: [V; 2]) -> ([V; 3], V) {
        let ring = self.ring(latitude);
        let angle = longitude * self.unit;
        let vector = [ring * sin(angle + FRAC_PI_2), ring * sin(angle), sin(latitude * self.unit)];
        // The reference rounds a difference of longitudes, however large they are.
        (vector, (angle.abs() * 8.0 + 64.0) * f64::EPSILON)
    }

    /// [`Sphere::embed`] for many places, side by side.
    #[inline(always)]
    pub fn embed_all<S: Simd>(
        self,
        simd: S,
        places: Points,
        vectors: &mut [[f64; 3]],
        errors: &mut [f64],
    ) {
        let parts = vectors.chunks_mut(LANES).zip(errors.chunks_mut(LANES));
        for (part, (vectors, errors)) in parts.enumerate() {
            let row = |lane: usize| (part * LANES + lane).min(places.len() - 1);
            let (vector, error) =
                self.embed(side_by_side(simd, each!(LANES, lane => places.place(row(lane)))));
            for (lane, (to, to_error)) in vectors.iter_mut().zip(errors).enumerate() {
                *to = each!(3, axis => vector[axis][lane]);
                *to_error = error[lane];
            }
        }
    }
}

impl Formula for Sphere {
    fn bound(&self) -> Option<NormBound> {
        Some(NormBound {
            embedding: Embedding::Sphere(*self),
            norm: Norm::Euclidean,
            curve: Curve::Chord(self.radius),
            least: 1.0,
            most: 1.0,
            keys: Keys::Ranking,
        })
    }

    #[inline(always)]
    fn prepare<S: Simd>(&self, _: S, _: &mut [f64]) {}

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
            |point| self.between(place(simd, query), place(simd, point))[0],
        )
    }
}

/// One place, in vectors that are as narrow as they come.
#[inline(always)]
pub fn place<S: Simd>(simd: S, point: &[f64]) -> [f64x2<S>; 2] {
    [f64x2::splat(simd, point[0]), f64x2::splat(simd, point[1])]
}

/// A vector of latitudes and one of longitudes. One place alone would leave a vector nearly empty.
#[inline(always)]
pub fn side_by_side<S: Simd>(simd: S, places: [[f64; 2]; LANES]) -> [F64s<S>; 2] {
    each!(2, axis => F64s::load_array(simd, each!(LANES, lane => places[lane][axis])))
}

#[cfg(test)]
mod tests {
    use crate::metric::MetricKind;
    use crate::metric::bound::checks::assert_bound_holds;

    #[test]
    fn the_chord_bounds_the_arc() {
        assert_bound_holds(MetricKind::Haversine, 2);
        assert_bound_holds(MetricKind::GreatCircle, 2);
    }
}
