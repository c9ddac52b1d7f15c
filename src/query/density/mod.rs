//! The sum of a kernel over all points, as a logarithm so that it never underflows.
//!
//! A search may skip the points that are so far away that even all the weight there would be
//! within the tolerance. That distance shrinks as the sum grows.

mod collector;
mod kernel;

use collector::Density;
pub use kernel::{Kernel, Profile};

use super::Searcher;
use crate::Result;
use crate::base::error::ensure;
use crate::base::memory::{self, shared};
use crate::base::pool::Run;
use crate::metric::Scale;

/// A kernel, and the error allowed in a sum of it.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub struct Smoothing {
    pub kernel: Kernel,
    pub bandwidth: f64,
    pub atol: f64,
    pub rtol: f64,
}

/// A sum of a kernel over weighted points, with its arguments checked.
pub struct KernelSum<'a> {
    kernel: Kernel,
    bandwidth: f64,
    /// By position. Empty if all are 1.
    pub weights: &'a [f64],
    pub log_total_weight: f64,
    /// What the logarithm of a sum must lose to become that of a density.
    pub log_volume: f64,
    /// The logarithm of the error that is allowed in any sum.
    log_atol: f64,
    /// The logarithm of the error that is allowed as a share of the sum.
    log_rtol: f64,
}

impl<'a> KernelSum<'a> {
    /// For points of `dim` coordinates, whose `weights` add up to at most `total_weight`.
    pub fn new(
        smoothing: Smoothing,
        dim: usize,
        weights: &'a [f64],
        total_weight: f64,
    ) -> Result<Self> {
        let Smoothing { kernel, bandwidth, atol, rtol } = smoothing;
        ensure!(
            (1e-150..=1e150).contains(&bandwidth),
            "h must be positive, from 1e-150 to 1e150, not {bandwidth:?}"
        );
        ensure!(
            atol >= 0.0 && rtol >= 0.0,
            "atol and rtol must be at least 0, not {atol:?} and {rtol:?}"
        );
        let log_volume = kernel.log_volume(dim, bandwidth);
        Ok(Self {
            kernel,
            bandwidth,
            weights,
            log_total_weight: libm::log(total_weight),
            log_volume,
            log_atol: libm::log(atol) + log_volume,
            // What is under half an ulp of the sum would be lost to rounding anyway.
            log_rtol: libm::log(rtol.max(f64::EPSILON / 4.0)),
        })
    }

    /// The kernel as a function of keys on this scale.
    pub fn profile(&self, scale: Scale) -> Profile {
        Profile::new(self.kernel, self.bandwidth, scale)
    }

    /// The exponent beyond which points do not count, once the sum has reached `exp(log_sum)`.
    pub fn last_exponent(&self, log_sum: f64) -> f64 {
        (self.log_total_weight - self.log_atol.max(self.log_rtol + log_sum)).max(0.0)
    }

    /// The logarithm of the sum at each query, by a search for the points that count.
    pub fn by_search(&self, searcher: &impl Searcher, run: &Run) -> Result<Vec<f64>> {
        let mut log_sums = memory::zeroed::<f64>(searcher.queries())?;
        let collector = Density::new(self, searcher.scale(), shared(&mut log_sums));
        searcher.search(None, &collector, run)?;
        Ok(log_sums)
    }
}
