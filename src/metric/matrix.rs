//! Factoring and inverting the square matrices of the Mahalanobis metric.
//!
//! These take time cubic in the number of columns, so they share each step among the threads and
//! stop on Ctrl-C. A linear algebra library would be quicker, but its rounding depends on the CPU,
//! and the factor defines the bits of the reference distance.

use super::factor::Factor;
use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;
use crate::base::simd::{LANES, dispatch};
use crate::tuning::metric::MATRIX_ENTRIES_PER_TASK;

/// One try at factoring a matrix that is positive semi-definite but for rounding.
struct Attempt {
    /// Each column is scaled to a unit diagonal, so that one tolerance suits any units. A diagonal
    /// under this share of the largest may be noise, though, and is scaled as if it were this.
    least_diagonal: f64,
    /// Whether to stop once the rest is plainly not positive semi-definite, and so is noise.
    stops_at_noise: bool,
    /// The largest scaled entry that may be left over.
    tolerance: f64,
}

/// From the most faithful to the most forgiving. The second suits a matrix computed in float32,
/// or a pseudo-inverse, whose rows for constant columns are noise. The third suits both at once.
const ATTEMPTS: [Attempt; 3] = [
    Attempt { least_diagonal: 0.0, stops_at_noise: false, tolerance: 1e-8 },
    Attempt { least_diagonal: 1e-8, stops_at_noise: true, tolerance: 1e-4 },
    Attempt { least_diagonal: 1e-1, stops_at_noise: true, tolerance: 1e-4 },
];

/// A matrix of `dim` rows and columns, row by row.
pub struct Square {
    pub values: Vec<f64>,
    pub dim: usize,
}

impl Square {
    /// The matrix of `entry(row, column)`.
    pub fn from_fn(
        dim: usize,
        run: &Run,
        entry: impl Fn(usize, usize) -> f64 + Sync,
    ) -> Result<Self> {
        let mut matrix = Self { values: memory::zeroed(dim.saturating_mul(dim))?, dim };
        matrix.update_rows(run, &|row, values| {
            for (column, value) in values.iter_mut().enumerate() {
                *value = entry(row, column);
            }
        })?;
        Ok(matrix)
    }

    pub fn at(&self, row: usize, column: usize) -> f64 {
        self.values[row * self.dim + column]
    }

    fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.dim..][..self.dim]
    }

    /// Calls `update` with the number and the values of each row.
    fn update_rows(
        &mut self,
        run: &Run,
        update: &(dyn Fn(usize, &mut [f64]) + Sync),
    ) -> Result<()> {
        let dim = self.dim;
        let step = MATRIX_ENTRIES_PER_TASK.div_ceil(dim);
        run.for_each(self.values.chunks_mut(step * dim).enumerate(), |(part, rows)| {
            for (offset, values) in rows.chunks_exact_mut(dim).enumerate() {
                update(part * step + offset, values);
            }
            Ok(())
        })?;
        // With a single task, `for_each` never asks whether to stop.
        run.should_stop();
        run.outcome()
    }

    /// Inverts a matrix of correlations in place, by Gauss-Jordan steps. If it is singular, returns
    /// the first column that follows from the others.
    pub fn invert(&mut self, run: &Run) -> Result<Option<usize>> {
        let dim = self.dim;
        for step in 0..dim {
            let pivot = std::mem::replace(&mut self.values[step * dim + step], 1.0);
            // The diagonal starts at 1, so a pivot this small is only rounding.
            if pivot.is_nan() || pivot <= 64.0 * dim as f64 * f64::EPSILON {
                return Ok(Some(step));
            }
            let divided: Vec<f64> = self.row(step).iter().map(|value| value / pivot).collect();
            self.update_rows(run, &|_, values| {
                let factor = std::mem::take(&mut values[step]);
                subtract_multiple(values, factor, &divided, run);
            })?;
            self.values[step * dim..][..dim].copy_from_slice(&divided);
        }
        Ok(None)
    }
}

fn subtract_multiple(values: &mut [f64], factor: f64, others: &[f64], run: &Run) {
    dispatch!(run.level, _simd => for (value, other) in values.iter_mut().zip(others) {
        *value -= factor * other;
    });
}

/// The `L` for which `L L'` is the symmetric part of a finite `matrix`, by Cholesky's method with
/// pivoting, so that it may be singular. `None` if it is not positive semi-definite.
pub fn cholesky(matrix: &[f64], dim: usize, run: &Run) -> Result<Option<Factor>> {
    for attempt in &ATTEMPTS {
        if let Some(images) = attempt.images(matrix, dim, run)? {
            let rows = images.chunks_exact(dim.next_multiple_of(LANES));
            let gains = run.map(rows, |image| Ok(image.iter().copied().fold(0.0, libm::hypot)))?;
            return Ok(Some(Factor::Dense { images, gains }));
        }
    }
    Ok(None)
}

impl Attempt {
    /// The rows of the factor, padded with zeros, unless too much of the matrix is left over.
    fn images(&self, matrix: &[f64], dim: usize, run: &Run) -> Result<Option<Vec<f64>>> {
        let diagonal = || (0..dim).map(|i| matrix[i * dim + i].abs());
        let least = self.least_diagonal * diagonal().fold(0.0, f64::max);
        let scales: Vec<f64> = diagonal().map(|value| value.max(least).sqrt()).collect();
        let divisor = |i: usize| if scales[i] > 0.0 { scales[i] } else { 1.0 };
        let mut rest = Square::from_fn(dim, run, |i, j| {
            let symmetric = matrix[i * dim + j] / 2.0 + matrix[j * dim + i] / 2.0;
            symmetric / divisor(i) / divisor(j)
        })?;

        let width = dim.next_multiple_of(LANES);
        let mut images = memory::zeroed(dim * width)?;
        for step in 0..dim {
            let Some(pivot) = self.next_pivot(&rest) else { break };
            let root = rest.at(pivot, pivot).sqrt();
            let column: Vec<f64> = rest.row(pivot).iter().map(|value| value / root).collect();
            for row in 0..dim {
                images[row * width + step] = column[row] * scales[row];
            }
            rest.update_rows(run, &|row, values| {
                subtract_multiple(values, column[row], &column, run);
            })?;
        }
        Ok(rest.values.iter().all(|value| value.abs() <= self.tolerance).then_some(images))
    }

    /// The row with the largest diagonal, unless only rounding is left.
    fn next_pivot(&self, rest: &Square) -> Option<usize> {
        let diagonal = |i: usize| rest.at(i, i);
        let pivot = (0..rest.dim).max_by(|&a, &b| diagonal(a).total_cmp(&diagonal(b)))?;
        let largest = diagonal(pivot);
        // No entry of a positive semi-definite matrix exceeds its largest diagonal.
        let is_noise = self.stops_at_noise
            && (0..rest.dim)
                .any(|i| rest.at(pivot, i).abs() > 2.0 * largest || diagonal(i) < -largest);
        (largest > rest.dim as f64 * f64::EPSILON && !is_noise).then_some(pivot)
    }
}
