//! The parameters of a metric that come from the data: variances, or an inverse covariance.

use super::{Inspector, Metric, MetricKind};
use crate::Result;
use crate::base::error::ensure;
use crate::base::points::Points;
use crate::base::pool::{Run, ranges};
use crate::base::simd::dispatch;

/// Running sums by Welford's method. Rows are taken one by one, so that the result does not
/// depend on how they are cut into batches.
pub struct Moments {
    /// The number of rows so far.
    pub count: f64,
    /// Of each column.
    pub means: Vec<f64>,
    /// Sums of products of deviations: one for each column, or a matrix with its lower triangle filled.
    pub products: Vec<f64>,
}

impl Moments {
    /// For no rows yet, and for `covariances` or only variances.
    pub fn new(dim: usize, covariances: bool) -> Result<Self> {
        let products =
            crate::base::memory::zeroed(if covariances { dim.saturating_mul(dim) } else { dim })?;
        Ok(Self { count: 0.0, means: vec![0.0; dim], products })
    }

    /// Takes in more rows.
    pub fn fold(&mut self, points: Points, run: &Run) -> Result<()> {
        let dim = self.means.len();
        ensure!(points.dim == dim, "X has {} columns, but earlier rows had {dim}", points.dim);
        Inspector::new(&Metric::new(MetricKind::Euclidean, dim)?, points, "X", run)
            .inspect_all()?;
        let mut deviations = vec![0.0; dim];
        for rows in ranges(points.len(), ((1 << 20) / self.products.len()).max(1))
            .take_while(|_| !run.should_stop())
        {
            dispatch!(run.level, _simd => for row in rows {
                points.read(row, &mut deviations);
                self.count += 1.0;
                let share = 1.0 / self.count;
                for (deviation, mean) in deviations.iter_mut().zip(&mut self.means) {
                    *deviation -= *mean;
                    *mean += *deviation * share;
                }
                if self.products.len() == dim {
                    self.products.iter_mut().zip(&deviations).for_each(|(sum, x)| *sum += x * (1.0 - share) * x);
                    continue;
                }
                for (i, (sums, x)) in self.products.chunks_exact_mut(dim).zip(&deviations).enumerate() {
                    sums[..=i].iter_mut().zip(&deviations).for_each(|(sum, y)| *sum += x * (1.0 - share) * y);
                }
            });
        }
        run.outcome()
    }

    /// The unbiased variance of each column.
    pub fn variances(&self) -> Result<Vec<f64>> {
        ensure!(self.count > 1.0, "V or VI must be given when X has only 1 sample");
        let step = if self.products.len() == self.means.len() { 1 } else { self.means.len() + 1 };
        Ok(self.products.iter().step_by(step).map(|sum| sum / (self.count - 1.0)).collect())
    }

    /// The inverse of the unbiased covariance matrix, by Gauss-Jordan steps on the correlations.
    pub fn inverse_covariance(&self) -> Result<Vec<f64>> {
        let (dim, spreads) =
            (self.means.len(), self.variances()?.iter().map(|v| v.sqrt()).collect::<Vec<_>>());
        ensure!(self.products.len() == dim * dim, "these moments hold no covariances");
        let scaled = |value: f64, at: usize| value / spreads[at / dim] / spreads[at % dim];
        let lower = |at: usize| (at / dim).max(at % dim) * dim + (at / dim).min(at % dim);
        let mut matrix: Vec<f64> = (0..dim * dim)
            .map(|at| scaled(self.products[lower(at)] / (self.count - 1.0), at))
            .collect();
        for step in 0..dim {
            let pivot = std::mem::replace(&mut matrix[step * dim + step], 1.0);
            ensure!(
                pivot > 64.0 * dim as f64 * f64::EPSILON,
                "VI must be given, because the covariance of X is singular: column {step} is constant or follows from others"
            );
            let divided: Vec<f64> =
                matrix[step * dim..][..dim].iter().map(|value| value / pivot).collect();
            for row in matrix.chunks_exact_mut(dim) {
                let factor = std::mem::take(&mut row[step]);
                row.iter_mut().zip(&divided).for_each(|(value, other)| *value -= factor * other);
            }
            matrix[step * dim..][..dim].copy_from_slice(&divided);
        }
        Ok((0..dim * dim).map(|at| scaled(matrix[lower(at)], lower(at))).collect())
    }
}
