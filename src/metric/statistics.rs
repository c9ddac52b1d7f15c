//! The parameters of a metric that come from the training data when they are not given.

use super::Inspector;
use super::domain::Domain;
use super::matrix::Square;
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::points::Points;
use crate::base::pool::{Run, ranges};
use crate::base::simd::dispatch;
use crate::tuning::metric::PRODUCTS_BETWEEN_CHECKS;
use crate::{Error, Result};

/// Something that is worked out from the training data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// The unbiased variance of each column.
    Variances,
    /// The inverse of the unbiased covariance matrix, row by row.
    InverseCovariance,
    /// The largest value of each column less the smallest, NaN apart. 0 if all are NaN.
    Ranges,
}

impl Statistic {
    /// The parameters for which it stands in.
    pub fn parameter(self) -> &'static str {
        match self {
            Self::Variances | Self::InverseCovariance => "V or VI",
            Self::Ranges => "ranges",
        }
    }

    /// Its value on `points`.
    pub fn of(self, points: Points, run: &Run) -> Result<Vec<f64>> {
        match self {
            Self::Ranges => column_ranges(points, run),
            Self::Variances | Self::InverseCovariance => {
                let mut moments = Moments::new(points.dim, self == Self::InverseCovariance)?;
                moments.fold(points, run)?;
                moments.statistic(self, run)
            }
        }
    }
}

fn column_ranges(points: Points, run: &Run) -> Result<Vec<f64>> {
    ensure!(!points.is_empty(), "ranges must be given when X has no rows");
    Inspector::for_domain(Domain::FiniteOrMissing, points, "X", run).inspect_all()?;
    let mut point = memory::zeroed(points.dim)?;
    let nothing_yet = std::iter::repeat_n([f64::INFINITY, f64::NEG_INFINITY], points.dim);
    let mut extremes = memory::collect(points.dim, nothing_yet)?;
    for rows in ranges(points.len(), points.rows_per_task()).take_while(|_| !run.should_stop()) {
        for row in rows {
            points.read(row, &mut point);
            for ([lowest, highest], &value) in extremes.iter_mut().zip(&point) {
                // These pass over NaN.
                *lowest = value.min(*lowest);
                *highest = value.max(*highest);
            }
        }
    }
    run.outcome()?;
    let widths = extremes.iter().map(|[lowest, highest]| (highest - lowest).max(0.0));
    memory::collect(points.dim, widths)
}

/// Running sums by Welford's method. Rows are taken one by one, so that the result does not
/// depend on how they are cut into batches.
pub struct Moments {
    /// The number of rows so far.
    pub count: f64,
    /// Of each column.
    pub means: Vec<f64>,
    /// Sums of products of deviations: one for each column, or the lower triangle of a matrix.
    pub products: Vec<f64>,
}

impl Moments {
    /// For no rows yet, and for `covariances` or only variances.
    pub fn new(dim: usize, covariances: bool) -> Result<Self> {
        let products = memory::zeroed(if covariances { dim.saturating_mul(dim) } else { dim })?;
        Ok(Self { count: 0.0, means: memory::zeroed(dim)?, products })
    }

    /// Takes in more rows.
    pub fn fold(&mut self, points: Points, run: &Run) -> Result<()> {
        let dim = self.means.len();
        ensure!(points.dim == dim, "X has {} columns, but earlier rows had {dim}", points.dim);
        super::check_columns(dim)?;
        Inspector::for_domain(Domain::Finite, points, "X", run).inspect_all()?;
        let mut point = memory::zeroed(dim)?;
        let step = PRODUCTS_BETWEEN_CHECKS.div_ceil(self.products.len());
        for rows in ranges(points.len(), step).take_while(|_| !run.should_stop()) {
            dispatch!(run.level, _simd => for row in rows {
                points.read(row, &mut point);
                self.add(&mut point);
            });
        }
        run.outcome()
    }

    /// Takes in one point, and leaves in it its deviations from the earlier means.
    #[inline(always)]
    fn add(&mut self, point: &mut [f64]) {
        let dim = point.len();
        self.count += 1.0;
        let share = 1.0 / self.count;
        for (deviation, mean) in point.iter_mut().zip(&mut self.means) {
            *deviation -= *mean;
            *mean += *deviation * share;
        }
        if self.products.len() == dim {
            for (sum, x) in self.products.iter_mut().zip(&*point) {
                *sum += x * (1.0 - share) * x;
            }
            return;
        }
        for (row, (sums, x)) in self.products.chunks_exact_mut(dim).zip(&*point).enumerate() {
            for (sum, y) in sums[..=row].iter_mut().zip(&*point) {
                *sum += x * (1.0 - share) * y;
            }
        }
    }

    /// A statistic of all the rows so far.
    pub fn statistic(&self, statistic: Statistic, run: &Run) -> Result<Vec<f64>> {
        match statistic {
            Statistic::Variances => self.variances(),
            Statistic::InverseCovariance => self.inverse_covariance(run),
            Statistic::Ranges => Err(Error::Invalid("moments do not give ranges".into())),
        }
    }

    fn variances(&self) -> Result<Vec<f64>> {
        ensure!(self.count > 0.0, "V or VI must be given when X has no rows");
        ensure!(self.count > 1.0, "V or VI must be given when X has only 1 sample");
        let dim = self.means.len();
        let step = if self.products.len() == dim { 1 } else { dim + 1 };
        memory::collect(dim, self.products.iter().step_by(step).map(|sum| sum / (self.count - 1.0)))
    }

    /// Inverts the correlations, whose pivots are free of the columns' units, and scales back.
    fn inverse_covariance(&self, run: &Run) -> Result<Vec<f64>> {
        let dim = self.means.len();
        let spreads: Vec<f64> = self.variances()?.into_iter().map(f64::sqrt).collect();
        ensure!(self.products.len() == dim * dim, "these moments hold no covariances");
        let mut matrix = Square::from_fn(dim, run, |i, j| {
            self.products[i.max(j) * dim + i.min(j)] / (self.count - 1.0) / spreads[i] / spreads[j]
        })?;
        if let Some(column) = matrix.invert(run)? {
            return Err(Error::Invalid(format!(
                "VI must be given, because the covariance of X is singular: column {column} is \
                 constant or follows from others"
            )));
        }
        let inverse = Square::from_fn(dim, run, |i, j| {
            let row = i.max(j);
            let column = i.min(j);
            matrix.at(row, column) / spreads[row] / spreads[column]
        })?;
        Ok(inverse.values)
    }
}
