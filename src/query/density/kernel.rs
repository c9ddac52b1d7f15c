//! The shapes of the kernels, and their integrals.

use std::f64::consts::{FRAC_PI_2, PI};

use crate::base::simd::{F64s, Simd, SimdBase, math};
use crate::metric::Scale;

/// scikit-learn's six kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs)]
pub enum Kernel {
    Gaussian,
    Exponential,
    Tophat,
    Epanechnikov,
    Linear,
    Cosine,
}

impl Kernel {
    /// Whether it is `exp(-exponent)` at any distance. The others are 0 from the bandwidth on.
    #[inline(always)]
    pub(crate) fn has_tails(self) -> bool {
        matches!(self, Self::Gaussian | Self::Exponential)
    }

    /// The logarithm of the kernel's integral over a Euclidean space of `dim` dimensions.
    pub(crate) fn log_volume(self, dim: usize, bandwidth: f64) -> f64 {
        let d = dim as f64;
        let unit_ball = d / 2.0 * libm::log(PI) - libm::lgamma(d / 2.0 + 1.0);
        let unit = match self {
            Self::Gaussian => d / 2.0 * libm::log(2.0 * PI),
            Self::Exponential => unit_ball + libm::lgamma(d + 1.0),
            Self::Tophat => unit_ball,
            Self::Epanechnikov => unit_ball + libm::log(2.0 / (d + 2.0)),
            Self::Linear => unit_ball - libm::log(d + 1.0),
            Self::Cosine => unit_ball + libm::log(mean_of_cosine(d)),
        };
        unit + d * libm::log(bandwidth)
    }
}

/// The mean of the cosine kernel over the unit ball: the integral of d (1 - t)^(d - 1) sin(πt / 2)
/// over [0, 1], term by term of the sine's series.
fn mean_of_cosine(d: f64) -> f64 {
    let mut term = FRAC_PI_2 / (d + 1.0);
    let mut sum = 0.0;
    // Fifteen terms are more than an `f64` can tell.
    for n in (2..32).step_by(2).map(f64::from) {
        sum += term;
        term = -term * FRAC_PI_2 * FRAC_PI_2 / ((d + n) * (d + n + 1.0));
    }
    sum
}

/// A kernel of some bandwidth, as a function of keys.
#[derive(Clone, Copy)]
pub struct Profile {
    pub kernel: Kernel,
    pub bandwidth: f64,
    pub scale: Scale,
    inverse: f64,
}

impl Profile {
    pub fn new(kernel: Kernel, bandwidth: f64, scale: Scale) -> Self {
        Self { kernel, bandwidth, scale, inverse: 1.0 / bandwidth }
    }

    /// Minus the logarithm of a kernel with tails.
    #[inline(always)]
    pub fn exponents<S: Simd>(&self, keys: F64s<S>) -> F64s<S> {
        let inverse = self.inverse;
        match (self.kernel, self.scale) {
            (Kernel::Gaussian, Scale::Squared) => keys * (inverse * inverse / 2.0),
            (Kernel::Gaussian, Scale::Linear) => Scale::Squared.key(keys * inverse) * 0.5,
            _ => self.scale.distances(keys) * inverse,
        }
    }

    /// The distance at which a kernel with tails has this exponent.
    pub fn distance_at(&self, exponent: f64) -> f64 {
        let is_gaussian = self.kernel == Kernel::Gaussian;
        self.bandwidth * if is_gaussian { (2.0 * exponent).sqrt() } else { exponent }
    }

    /// A kernel without tails, at distances under the bandwidth.
    #[inline(always)]
    pub fn heights<S: Simd>(&self, distances: F64s<S>) -> F64s<S> {
        let to_edge = (-distances + self.bandwidth) * self.inverse;
        match self.kernel {
            Kernel::Tophat => F64s::splat(distances.simd, 1.0),
            Kernel::Linear => to_edge,
            Kernel::Epanechnikov => to_edge * (-to_edge + 2.0),
            Kernel::Cosine => math::sin(to_edge * FRAC_PI_2),
            Kernel::Gaussian | Kernel::Exponential => unreachable!("these have exponents"),
        }
    }
}
