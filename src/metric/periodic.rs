//! Periodic boxes, whose axes wrap around as those of a simulation do.

use super::families::AnyFormula;
use super::{Family, LARGEST_MAGNITUDE, Metric};
use crate::Result;
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::points::{Points, Scalar, Store, any_type, widen};
use crate::base::pool::Run;
use crate::base::simd::LANES;

/// In a shorter box, the squares of the gaps would underflow.
const SHORTEST_PERIOD: f64 = 1e-100;

impl Metric {
    /// Makes the axes wrap around at these lengths. A length of 0 or infinity leaves one open.
    pub fn periodic(mut self, lengths: &[f64]) -> Result<Self> {
        let dim = self.dim;
        ensure!(
            self.family() == Family::Minkowski && !self.moves_points(),
            "boxsize needs a Minkowski metric without weights, not {}",
            self.name()
        );
        ensure!(
            lengths.len() == dim,
            "boxsize must be a number or one for each of the {dim} columns"
        );
        self.periods = memory::zeroed(dim.next_multiple_of(LANES))?;
        self.periods.fill(f64::INFINITY);
        for (period, &length) in self.periods.iter_mut().zip(lengths) {
            if length == 0.0 || length == f64::INFINITY {
                continue;
            }
            ensure!(
                (SHORTEST_PERIOD..=LARGEST_MAGNITUDE).contains(&length),
                "boxsize must be from 1e-100 to 1e150, or 0 or inf for an open axis"
            );
            *period = length;
        }
        let AnyFormula::Minkowski(formula) = &mut self.formula else {
            unreachable!("the family has one formula")
        };
        formula.periods.clone_from(&self.periods);
        Ok(self)
    }

    /// The length of each axis of a periodic box, infinite where it is open.
    #[inline]
    pub fn boxsize(&self) -> Option<&[f64]> {
        self.periods.get(..self.dim)
    }

    /// The points moved into the periodic box, if there is one and any lies outside it.
    #[inline]
    pub(crate) fn wrap(&self, points: Points, run: &Run) -> Result<Option<Store>> {
        match self.boxsize() {
            Some(periods) if any_type!(points.values, values => any_outside(values, periods)) => {
                wrap_all(points, periods, run).map(Some)
            }
            Some(_) | None => Ok(None),
        }
    }
}

#[inline]
fn is_outside(x: f64, period: f64) -> bool {
    period.is_finite() && !(0.0..period).contains(&x)
}

fn any_outside<T: Scalar>(values: &[T], periods: &[f64]) -> bool {
    values
        .chunks_exact(periods.len())
        .any(|point| point.iter().zip(periods).any(|(&x, &period)| is_outside(x.widened(), period)))
}

fn wrap_all(points: Points, periods: &[f64], run: &Run) -> Result<Store> {
    let mut wrapped = memory::zeroed(points.len() * points.dim)?;
    let step = points.rows_per_task() * points.dim;
    run.for_each(wrapped.chunks_mut(step).enumerate(), |(part, wrapped)| {
        any_type!(points.values, values => widen(&values[part * step..], wrapped));
        for (x, &period) in wrapped.iter_mut().zip(periods.iter().cycle()) {
            // Values out of range stay, for the inspector to refuse.
            if is_outside(*x, period) && x.abs() <= LARGEST_MAGNITUDE {
                // The remainder of a tiny negative number rounds up to the period itself.
                *x = x.rem_euclid(period) % period;
            }
        }
        Ok(())
    })?;
    Ok(Store::F64(wrapped.into()))
}
