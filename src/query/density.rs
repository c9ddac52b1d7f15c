//! The sum of a kernel over all points, as a logarithm so that it never underflows.

use std::f64::consts::{FRAC_PI_2, PI};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Collector, Searcher, weights_at};
use crate::Result;
use crate::base::error::ensure;
use crate::base::memory::{self, shared};
use crate::base::pool::Run;
use crate::base::simd::{F64s, LANES, Select, Simd, SimdBase, bits, mask, math, u32x8};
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
    fn has_tails(self) -> bool {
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
            Self::Cosine => {
                // The integral of d (1 - t)^(d - 1) sin(pi t / 2) over [0, 1], term by term.
                let next =
                    |term: f64, n: f64| -term * FRAC_PI_2 * FRAC_PI_2 / ((d + n) * (d + n + 1.0));
                let (mut term, mut sum) = (FRAC_PI_2 / (d + 1.0), 0.0);
                for n in 1..16 {
                    (term, sum) = (next(term, f64::from(2 * n)), sum + term);
                }
                unit_ball + libm::log(sum)
            }
        };
        unit + d * libm::log(bandwidth)
    }
}

/// A kernel, and the error allowed in a sum of it.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub struct Smoothing {
    pub kernel: Kernel,
    pub bandwidth: f64,
    pub atol: f64,
    pub rtol: f64,
}

/// The logarithm of the sum of the normalised kernel over all points, whose weights go by
/// position and add up to at most `total_weight`.
pub fn log_density(
    searcher: &impl Searcher,
    (smoothing, dim): (Smoothing, usize),
    (weights, total_weight): (&[f64], f64),
    run: &Run,
) -> Result<Vec<f64>> {
    let Smoothing { kernel, bandwidth, atol, rtol } = smoothing;
    ensure!(
        (1e-150..=1e150).contains(&bandwidth),
        "h must be positive, from 1e-150 to 1e150, not {bandwidth:?}"
    );
    ensure!(
        atol >= 0.0 && rtol >= 0.0,
        "atol and rtol must be at least 0, not {atol:?} and {rtol:?}"
    );
    let (log_volume, mut log_sums) =
        (kernel.log_volume(dim, bandwidth), memory::zeroed::<f64>(searcher.queries())?);
    let job = KernelSum {
        kernel,
        bandwidth,
        scale: searcher.scale(),
        weights,
        log_total_weight: libm::log(total_weight),
        // What is under half an ulp of the sum would be lost to rounding anyway.
        log_tolerances: (libm::log(atol) + log_volume, libm::log(rtol.max(f64::EPSILON / 4.0))),
        log_sums: shared(&mut log_sums),
    };
    searcher.search(None, &Density::new(&job), run)?;
    log_sums.iter_mut().for_each(|log_sum| *log_sum -= log_volume);
    Ok(log_sums)
}

/// What is asked of a search for densities, and the array that takes its answers.
pub struct KernelSum<'a> {
    pub kernel: Kernel,
    pub bandwidth: f64,
    pub scale: Scale,
    /// By position. Empty if all are 1.
    pub weights: &'a [f64],
    pub log_total_weight: f64,
    /// The logarithms of the error allowed in a sum: in all, and as a share of the sum.
    pub log_tolerances: (f64, f64),
    pub log_sums: &'a [AtomicU64],
}

#[derive(Clone)]
pub struct Density<'a> {
    job: &'a KernelSum<'a>,
    query: usize,
    limit: f64,
    /// The sum so far is that of `sums`, times `exp(-shift)`.
    sums: [f64; LANES],
    shift: f64,
    /// The sum of `sums` at which the limit is worth working out again.
    stale_at: f64,
}

impl<'a> Density<'a> {
    pub fn new(job: &'a KernelSum<'a>) -> Self {
        Self { job, query: 0, limit: 0.0, sums: [0.0; LANES], shift: 0.0, stale_at: 0.0 }
    }

    fn shift_to(&mut self, shift: f64) {
        if shift < self.shift {
            let factor = libm::exp(shift - self.shift);
            (self.sums, self.shift, self.stale_at) =
                (self.sums.map(|sum| sum * factor), shift, 0.0);
        }
    }

    fn log_sum(&self) -> f64 {
        libm::log(self.sums.iter().sum()) - self.shift
    }

    /// Ignores points so far away that even all the weight there would be within the tolerance.
    fn narrow(&mut self) {
        let (job, (absolute, relative)) = (self.job, self.job.log_tolerances);
        let exponent = (job.log_total_weight - absolute.max(relative + self.log_sum())).max(0.0);
        let reach = if job.kernel == Kernel::Gaussian { (2.0 * exponent).sqrt() } else { exponent };
        // Far out, the margin in the exponent is lost to rounding.
        self.limit = job.scale.key(reach * job.bandwidth * (1.0 + 1e-12));
        self.stale_at = 4.0 * self.sums.iter().sum::<f64>();
    }

    /// The kernel at each key, times `exp(shift)`.
    #[inline(always)]
    fn values<S: Simd>(&mut self, simd: S, keys: F64s<S>, wanted: &mut u8) -> F64s<S> {
        /// How far an exponent may fall below the shift before the sums are rescaled.
        const HEADROOM: f64 = 20.0;
        let (job, one) = (self.job, F64s::splat(simd, 1.0));
        let inverse = 1.0 / job.bandwidth;
        if job.kernel.has_tails() {
            let exponents = match (job.kernel, job.scale) {
                (Kernel::Gaussian, Scale::Squared) => keys * inverse * (inverse / 2.0),
                (Kernel::Gaussian, Scale::Linear) => Scale::Squared.key(keys * inverse) * 0.5,
                _ => job.scale.distances(keys) * inverse,
            };
            *wanted &= bits(exponents.simd_lt(f64::INFINITY));
            if *wanted & bits((exponents - self.shift).simd_lt(-HEADROOM)) != 0 {
                self.shift_to(
                    mask(simd, *wanted).select(exponents, one * f64::INFINITY).reduce_min(),
                );
            }
            return math::exp(-exponents + self.shift);
        }
        let distances = job.scale.distances(keys);
        *wanted &= bits(distances.simd_lt(job.bandwidth));
        let to_edge = (-distances + job.bandwidth) * inverse;
        match job.kernel {
            Kernel::Linear => to_edge,
            Kernel::Epanechnikov => to_edge * (-to_edge + 2.0),
            Kernel::Cosine => math::sin(to_edge * FRAC_PI_2),
            _ => one,
        }
    }
}

impl Collector for Density<'_> {
    const NARROWS: bool = true;

    fn begin(&mut self, query: usize) {
        (self.query, self.sums, self.stale_at) = (query, [0.0; LANES], 0.0);
        (self.limit, self.shift) = match self.job.kernel.has_tails() {
            true => (f64::INFINITY, f64::INFINITY),
            false => (self.job.scale.limit(self.job.bandwidth), 0.0),
        };
    }

    #[inline(always)]
    fn limit(&self) -> f64 {
        self.limit
    }

    #[inline(always)]
    fn offer<S: Simd>(&mut self, simd: S, keys: F64s<S>, positions: u32x8<S>, mut wanted: u8) {
        if wanted == 0 {
            return;
        }
        let weights =
            weights_at(simd, self.job.weights, positions).unwrap_or(F64s::splat(simd, 1.0));
        wanted &= bits(weights.simd_gt(0.0));
        let values = self.values(simd, keys, &mut wanted) * weights;
        let sums = F64s::load_array(simd, self.sums);
        self.sums = mask(simd, wanted).select(sums + values, sums).to_array();
    }

    #[inline(always)]
    fn settle<S: Simd>(&mut self, simd: S) {
        if self.job.kernel.has_tails()
            && F64s::load_array(simd, self.sums).reduce_sum() > self.stale_at
        {
            self.narrow();
        }
    }

    fn merge<S: Simd>(&mut self, _: S, other: &mut Self) {
        self.shift_to(other.shift);
        other.shift_to(self.shift);
        self.sums[0] += other.sums.iter().sum::<f64>();
    }

    fn finish<S: Simd>(&mut self, _: S) {
        self.job.log_sums[self.query].store(self.log_sum().to_bits(), Relaxed);
    }
}
