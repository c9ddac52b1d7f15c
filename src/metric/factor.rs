//! The linear maps that turn weighted and Mahalanobis distances into plain norms.

use super::LARGEST_MAGNITUDE;
use super::reference::vector;
use crate::base::simd::{F64s, LANES, Simd, SimdBase};

pub enum Factor {
    /// A multiplier for each axis, padded with zeros.
    Diagonal(Vec<f64>),
    /// Row `j` is the image of axis `j`, padded with zeros, and `gains[j]` is its length.
    Dense { images: Vec<f64>, gains: Vec<f64> },
}

impl Factor {
    #[inline]
    pub fn is_diagonal(&self) -> bool {
        matches!(self, Self::Diagonal(_))
    }

    /// How much each axis is stretched.
    fn gains(&self) -> &[f64] {
        match self {
            Self::Diagonal(gains) | Self::Dense { gains, .. } => gains,
        }
    }

    /// Vector number `part` of the image of `x - origin`. Points are padded.
    #[inline(always)]
    pub fn image<S: Simd>(
        &self,
        simd: S,
        x: &[f64],
        origin: Option<&[f64]>,
        part: usize,
    ) -> F64s<S> {
        let mut sum = F64s::splat(simd, 0.0);
        match self {
            Self::Diagonal(gains) => {
                sum += vector(simd, x, part);
                if let Some(origin) = origin {
                    sum -= vector(simd, origin, part);
                }
                sum *= vector(simd, gains, part);
            }
            Self::Dense { images, .. } => {
                for (axis, image) in images.chunks_exact(x.len()).enumerate() {
                    let gap = x[axis] - origin.map_or(0.0, |origin| origin[axis]);
                    sum += vector(simd, image, part) * gap;
                }
            }
        }
        sum
    }

    /// Writes the image of a padded point of `dim` coordinates, and returns a bound on its
    /// rounding error. That is infinite if the image may be out of range.
    #[inline(always)]
    pub fn embed<S: Simd>(&self, simd: S, point: &[f64], dim: usize, image: &mut [f64]) -> f64 {
        for (part, image) in image.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            self.image(simd, point, None, part).store_slice(image);
        }
        // An image is a sum of d products, here and again in the reference.
        let size: f64 = point.iter().zip(self.gains()).map(|(x, gain)| x.abs() * gain).sum();
        if size <= LARGEST_MAGNITUDE {
            size * (2 * dim + 8) as f64 * f64::EPSILON
        } else {
            f64::INFINITY
        }
    }
}
