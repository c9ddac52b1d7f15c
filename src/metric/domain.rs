//! Which coordinates a metric accepts.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Metric, MetricKind};
use crate::base::memory;
use crate::base::points::{Float, Points, Store, typed, widen};
use crate::base::pool::{Run, ranges};
use crate::base::simd::dispatch;
use crate::{Error, Result};

/// No sum of squared differences of coordinates up to this size overflows.
pub const LARGEST_MAGNITUDE: f64 = 1e150;
pub(super) const RANGE_ADVICE: &str = "; the supported range is -1e150 to 1e150";
/// Unequal coordinates that are zero or at least this large differ by more than 1e-142.
const SMALLEST_ORDINARY: f64 = 1e-125;

/// Refuses a coordinate of this row of the array called `argument`, unless it is in range.
#[inline]
pub fn check_magnitude(value: f64, argument: &'static str, row: usize) -> Result<()> {
    const FINITE_ADVICE: &str = "; coordinates must be finite";
    let (problem, advice) = match value {
        _ if value.abs() <= LARGEST_MAGNITUDE => return Ok(()),
        _ if value.is_nan() => ("contains NaN".into(), FINITE_ADVICE),
        _ if value.is_infinite() => ("contains infinity".into(), FINITE_ADVICE),
        _ => (format!("contains {value:e}"), RANGE_ADVICE),
    };
    Err(Error::BadRow { argument, row, problem, advice })
}

/// Checks an array of points, part by part and from any thread.
pub struct Inspector<'a> {
    metric: &'a Metric,
    points: Points<'a>,
    argument: &'static str,
    run: &'a Run<'a>,
    tiny: AtomicBool,
}

/// Whether some value is not a number in range, and whether some value is tiny.
#[inline(always)]
fn survey<T: Float>(values: &[T]) -> (bool, bool) {
    // Magnitudes are ordered as their bits are, with NaN last. Zero wraps around to the top.
    let (mut largest, mut smallest) = (0, u64::MAX);
    for &value in values {
        let magnitude = value.into().abs().to_bits();
        largest = largest.max(magnitude);
        smallest = smallest.min(magnitude.wrapping_sub(1));
    }
    (largest > LARGEST_MAGNITUDE.to_bits(), smallest < SMALLEST_ORDINARY.to_bits())
}

impl<'a> Inspector<'a> {
    #[inline]
    pub fn new(
        metric: &'a Metric,
        points: Points<'a>,
        argument: &'static str,
        run: &'a Run,
    ) -> Self {
        Self { metric, points, argument, run, tiny: AtomicBool::new(false) }
    }

    /// Whether a coordinate seen so far is so small that squares of differences may underflow.
    pub fn saw_tiny(&self) -> bool {
        self.tiny.load(Relaxed)
    }

    /// Checks every row, and returns [`Inspector::saw_tiny`].
    pub fn inspect_all(&self) -> Result<bool> {
        let parts = ranges(self.points.len(), 4 * self.points.rows_per_task());
        self.run.for_each(parts, |rows| self.inspect(rows))?;
        Ok(self.saw_tiny())
    }

    /// Checks some rows. An error names the first bad row of the whole array.
    pub fn inspect(&self, rows: Range<usize>) -> Result<()> {
        let part = self.points.slice(rows.clone());
        let (suspect, tiny) =
            dispatch!(self.run.level, _simd => typed!(part.values, values => survey(values)));
        if tiny {
            self.tiny.store(true, Relaxed);
        }
        let beyond = |pole| (0..part.len()).any(|row| part.place(row)[0].abs() > pole);
        if (suspect || self.pole().is_some_and(beyond))
            && let Some(error) = self.first_fault(rows.clone())
        {
            return Err(self.first_fault(0..rows.start).unwrap_or(error));
        }
        Ok(())
    }

    /// The largest latitude, if the points are places. It admits a pole rounded to float32.
    fn pole(&self) -> Option<f64> {
        self.metric.sphere().map(|sphere| std::f64::consts::FRAC_PI_2 / sphere.unit * (1.0 + 1e-7))
    }

    fn first_fault(&self, rows: Range<usize>) -> Option<Error> {
        let dim = self.points.dim;
        let allows_nan = matches!(self.metric.kind, MetricKind::NanEuclidean);
        let mut point = vec![0.0; dim];
        rows.into_iter().find_map(|row| {
            self.points.read(row, &mut point);
            let mut values = point.iter().filter(|value| !(allows_nan && value.is_nan()));
            values.find_map(|&value| check_magnitude(value, self.argument, row).err()).or_else(
                || {
                    self.pole().is_some_and(|pole| point[0].abs() > pole).then(|| Error::BadRow {
                        argument: self.argument,
                        row,
                        problem: format!("has the latitude {:?}, beyond the poles,", point[0]),
                        advice: self.latitude_advice(),
                    })
                },
            )
        })
    }

    fn latitude_advice(&self) -> &'static str {
        match self.metric.kind {
            MetricKind::Haversine => {
                "; haversine takes latitude then longitude in radians, so for degrees use \
                 metric=\"great_circle\", and otherwise check whether the columns are swapped"
            }
            _ => {
                "; great_circle takes latitude then longitude in degrees, so the columns may be swapped"
            }
        }
    }
}

impl Metric {
    /// The points moved into the periodic box, if there is one and any lies outside it.
    #[inline]
    pub(crate) fn wrap(&self, points: Points, run: &Run) -> Result<Option<Store>> {
        let Some(periods) = self.boxsize() else { return Ok(None) };
        let outside = |x: f64, period: f64| period.is_finite() && !(0.0..period).contains(&x);
        let any_outside = typed!(points.values, values => values.chunks_exact(self.dim).any(|point| {
            point.iter().zip(periods).any(|(&x, &period)| outside(x.widened(), period))
        }));
        if !any_outside {
            return Ok(None);
        }
        let mut wrapped = memory::zeroed(points.len() * self.dim)?;
        let step = points.rows_per_task() * self.dim;
        run.for_each(wrapped.chunks_mut(step).enumerate(), |(part, wrapped)| {
            typed!(points.values, values => widen(&values[part * step..], wrapped));
            for (x, &period) in wrapped.iter_mut().zip(periods.iter().cycle()) {
                // Values out of range stay, for the inspector to refuse.
                if outside(*x, period) && x.abs() <= LARGEST_MAGNITUDE {
                    // The remainder of a tiny negative number rounds up to the period itself.
                    *x = x.rem_euclid(period) % period;
                }
            }
            Ok(())
        })?;
        Ok(Some(Store::F64(wrapped.into())))
    }
}
