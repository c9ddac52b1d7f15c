//! The linear maps that turn weighted and Mahalanobis distances into plain norms.

use crate::Result;
use crate::base::error::ensure;
use crate::base::simd::{F64s, LANES, Simd, SimdBase};

#[derive(Clone)]
pub enum Factor {
    /// A multiplier for each axis, padded with zeros.
    Diagonal(Vec<f64>),
    /// Row `j` is the image of axis `j`, padded with zeros, and `gains[j]` is its length.
    Dense { images: Vec<f64>, gains: Vec<f64> },
}

impl Factor {
    /// The `L` with `L L' = VI`, by Cholesky's method with pivoting, so `VI` may be singular.
    pub fn cholesky(matrix: &[f64], dim: usize) -> Result<Self> {
        ensure!(matrix.len() == dim * dim, "VI must have the shape ({dim}, {dim})");
        ensure!(matrix.iter().all(|value| value.is_finite()), "VI must be finite");
        // Scaled to a unit diagonal, so that one tolerance suits columns of any units.
        let scales: Vec<f64> = (0..dim).map(|i| matrix[i * dim + i].abs().sqrt()).collect();
        let divisor = |i: usize| if scales[i] > 0.0 { scales[i] } else { 1.0 };
        let symmetric = |i: usize, j: usize| matrix[i * dim + j] / 2.0 + matrix[j * dim + i] / 2.0;
        let mut rest: Vec<f64> = (0..dim * dim)
            .map(|at| symmetric(at / dim, at % dim) / divisor(at / dim) / divisor(at % dim))
            .collect();

        let width = dim.next_multiple_of(LANES);
        let mut images = vec![0.0; dim * width];
        for step in 0..dim {
            let diagonal = |&i: &usize| rest[i * dim + i];
            let pivot = (0..dim).max_by(|a, b| diagonal(a).total_cmp(&diagonal(b))).unwrap_or(0);
            if diagonal(&pivot) <= dim as f64 * f64::EPSILON {
                break;
            }
            let root = diagonal(&pivot).sqrt();
            let column: Vec<f64> = rest[pivot * dim..][..dim].iter().map(|v| v / root).collect();
            for (i, row) in rest.chunks_exact_mut(dim).enumerate() {
                images[i * width + step] = column[i] * scales[i];
                row.iter_mut().zip(&column).for_each(|(value, other)| *value -= column[i] * other);
            }
        }
        ensure!(
            rest.iter().all(|value| value.abs() <= 1e-8),
            "VI must be positive semi-definite, as the inverse of a covariance matrix is"
        );
        let length = |image: &[f64]| image.iter().fold(0.0, |length, &v| libm::hypot(length, v));
        Ok(Self::Dense { gains: images.chunks_exact(width).map(length).collect(), images })
    }

    /// How much each axis is stretched.
    pub fn gains(&self) -> &[f64] {
        match self {
            Self::Diagonal(gains) | Self::Dense { gains, .. } => gains,
        }
    }

    /// One vector of the image of `x - origin`, from axis `first` on. Points are padded.
    #[inline(always)]
    pub fn image<S: Simd>(
        &self,
        simd: S,
        x: &[f64],
        origin: Option<&[f64]>,
        first: usize,
    ) -> F64s<S> {
        let mut sum = F64s::splat(simd, 0.0);
        match self {
            Self::Diagonal(gains) => {
                sum += F64s::from_slice(simd, &x[first..][..LANES]);
                if let Some(origin) = origin {
                    sum -= F64s::from_slice(simd, &origin[first..][..LANES]);
                }
                sum *= F64s::from_slice(simd, &gains[first..][..LANES]);
            }
            Self::Dense { images, .. } => {
                for (axis, image) in images.chunks_exact(x.len()).enumerate() {
                    let gap = x[axis] - origin.map_or(0.0, |origin| origin[axis]);
                    sum += F64s::from_slice(simd, &image[first..][..LANES]) * gap;
                }
            }
        }
        sum
    }
}
