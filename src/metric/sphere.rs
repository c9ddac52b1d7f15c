//! Places on a sphere, each a latitude and a longitude in units of some radians.

use std::f64::consts::FRAC_PI_2;

use crate::base::points::Points;
use crate::base::simd::math::{Reals, asin_of_root, sin};
use crate::base::simd::{F64s, LANES, Simd, SimdBase, each};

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
    pub const UNIT: Self = Self { unit: 1.0, radius: 1.0 };
    pub const EARTH: Self = Self { unit: 1_f64.to_radians(), radius: EARTH_RADIUS_KM };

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
        let (ring, angle) = (self.ring(latitude), longitude * self.unit);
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
                (*to, *to_error) = (each!(3, axis => vector[axis][lane]), error[lane]);
            }
        }
    }
}

/// A vector of latitudes and one of longitudes. One place alone would leave a vector nearly empty.
#[inline(always)]
pub fn side_by_side<S: Simd>(simd: S, places: [[f64; 2]; LANES]) -> [F64s<S>; 2] {
    each!(2, axis => F64s::load_array(simd, each!(LANES, lane => places[lane][axis])))
}
