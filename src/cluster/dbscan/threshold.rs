//! When a neighbourhood is dense enough to make a core point.
//!
//! A sum of floats depends on its order, and the order in which a search meets points depends on
//! the index. So weights are summed as integers, in units so small that the verdict is that of
//! the exact sum, rounded once.

use crate::Result;
use crate::base::error::ensure;
use crate::base::memory;

/// The bits of the largest weight. Sums of 2^31 such weights still fit in an `i128`.
const PRECISION: i32 = 94;

/// The weight of each point, and the sum that a core point needs.
pub struct Threshold {
    /// Empty if every point counts as 1.
    weights: Vec<i128>,
    needed: i128,
    /// The sum from which not even all the negative weights lead back under `needed`.
    decisive: i128,
}

impl Threshold {
    /// Each point counts as 1.
    pub fn of_count(needed: usize) -> Self {
        Self { weights: Vec::new(), needed: needed as i128, decisive: needed as i128 }
    }

    /// For `len` points, which may have `weights`.
    pub fn new(min_samples: usize, weights: Option<&[f64]>, len: usize) -> Result<Self> {
        ensure!(min_samples >= 1, "min_samples must be at least 1, not {min_samples}");
        let Some(weights) = weights else { return Ok(Self::of_count(min_samples)) };
        ensure!(
            weights.len() == len,
            "sample_weight must have one value for each of the {len} points, not {}",
            weights.len()
        );
        ensure!(weights.iter().all(|weight| weight.is_finite()), "sample_weight must be finite");
        ensure!(
            len == 0 || weights.iter().any(|&weight| weight != 0.0),
            "sample_weight must have at least one value that is not zero"
        );

        // A weight that settles the matter alone can be cut down, which keeps the unit small.
        let needed = min_samples as f64;
        let positive: f64 = weights.iter().map(|weight| weight.max(0.0)).sum();
        let negative: f64 = weights.iter().map(|weight| weight.min(0.0)).sum();
        let clamped = |weight: &f64| weight.clamp(-2.0 * positive, 2.0 * (needed - negative));
        let largest = weights.iter().map(|weight| clamped(weight).abs()).fold(needed, f64::max);
        let shift = PRECISION - 1 - libm::ilogb(largest);
        let in_units = |weight: f64| libm::scalbn(weight, shift) as i128;

        let weights = memory::collect(len, weights.iter().map(clamped).map(in_units))?;
        // The least sum that rounds to `min_samples` is halfway down to the float before it.
        let needed = (in_units(needed) - in_units(needed - needed.next_down()) / 2).max(1);
        let decisive = needed - weights.iter().filter(|&&weight| weight < 0).sum::<i128>();
        Ok(Self { weights, needed, decisive })
    }

    #[inline]
    pub fn weight(&self, point: u32) -> i128 {
        self.weights.get(point as usize).copied().unwrap_or(1)
    }

    /// Whether a whole neighbourhood of this weight is dense.
    #[inline]
    pub fn is_met(&self, sum: i128) -> bool {
        sum >= self.needed
    }

    /// Whether a neighbourhood is dense if a part of it has this weight.
    #[inline]
    pub fn is_certain(&self, sum: i128) -> bool {
        sum >= self.decisive
    }
}
