//! Which coordinates a metric accepts, and the check of an array against that.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Metric;
use crate::base::points::{Points, Scalar, ScalarType, any_type};
use crate::base::pool::{Run, ranges};
use crate::base::simd::dispatch;
use crate::tuning::metric::INSPECTED_PER_TASK;
use crate::{Error, Result};

/// No sum of squared differences of coordinates up to this size overflows.
pub const LARGEST_MAGNITUDE: f64 = 1e150;
pub(super) const RANGE_ADVICE: &str = "; the supported range is -1e150 to 1e150";
const FINITE_ADVICE: &str = "; coordinates must be finite";
const MISSING_ADVICE: &str = "; coordinates must be finite, so fill it in, or use \
    metric=\"nan_euclidean\" or \"gower\", which skip missing values, or an index with \
    nan_policy=\"omit\"";
/// Unequal coordinates that are zero or at least this large differ by more than 1e-142.
const SMALLEST_ORDINARY: f64 = 1e-125;

/// The points that a metric accepts. None accepts a coordinate beyond [`LARGEST_MAGNITUDE`].
#[derive(Clone, Copy)]
pub enum Domain {
    Finite,
    /// NaN stands for a missing coordinate.
    FiniteOrMissing,
    /// A latitude, no larger than `pole`, and a longitude. `advice` ends the message otherwise.
    Places {
        pole: f64,
        advice: &'static str,
    },
    /// Each byte holds eight coordinates, as `np.packbits` orders them.
    PackedBits,
}

/// Refuses a coordinate of this row of the array called `argument`, unless it is in range.
#[inline]
pub fn check_magnitude(value: f64, argument: &'static str, row: usize) -> Result<()> {
    let refuse = |problem: String, advice| Err(Error::BadRow { argument, row, problem, advice });
    if value.abs() <= LARGEST_MAGNITUDE {
        Ok(())
    } else if value.is_nan() {
        refuse("contains NaN".into(), MISSING_ADVICE)
    } else if value.is_infinite() {
        refuse("contains infinity".into(), FINITE_ADVICE)
    } else {
        refuse(format!("contains {value:e}"), RANGE_ADVICE)
    }
}

/// What one quick pass finds among some coordinates.
struct Survey {
    out_of_range: bool,
    tiny: bool,
}

impl Survey {
    #[inline(always)]
    fn of<T: Scalar>(values: &[T], skips_nan: bool) -> Self {
        let mut survey = Self { out_of_range: false, tiny: false };
        match T::TYPE {
            ScalarType::U8 | ScalarType::I8 => {}
            // No finite value of these types is too large or tiny.
            ScalarType::F32 | ScalarType::F16 | ScalarType::Bf16 => {
                // Magnitudes are ordered as their bits are, with NaN last.
                let mut largest = 0;
                for value in values.iter().map(|value| value.as_f32()) {
                    largest = largest.max(if skips_nan && value.is_nan() {
                        0
                    } else {
                        value.abs().to_bits()
                    });
                }
                survey.out_of_range = largest > f32::MAX.to_bits();
            }
            ScalarType::F64 => {
                // Flags as wide as the values keep the loop in plain vector operations.
                let mut too_large = 0_u64;
                let mut tiny = 0_u64;
                for magnitude in values.iter().map(|value| value.widened().abs()) {
                    let is_refused_nan = magnitude.is_nan() & !skips_nan;
                    too_large |= u64::from((magnitude > LARGEST_MAGNITUDE) | is_refused_nan);
                    // By its bits, since a CPU may be set to read a subnormal as 0.
                    tiny |= u64::from((magnitude < SMALLEST_ORDINARY) & (magnitude.to_bits() != 0));
                }
                survey = Self { out_of_range: too_large != 0, tiny: tiny != 0 };
            }
        }
        survey
    }
}

/// Checks an array of points, part by part and from any thread.
pub struct Inspector<'a> {
    domain: Domain,
    points: Points<'a>,
    argument: &'static str,
    run: &'a Run<'a>,
    tiny: AtomicBool,
}

impl<'a> Inspector<'a> {
    /// For the array called `argument`.
    #[inline]
    pub fn new(metric: &Metric, points: Points<'a>, argument: &'static str, run: &'a Run) -> Self {
        Self::for_domain(metric.properties.domain, points, argument, run)
    }

    #[inline]
    pub(super) fn for_domain(
        domain: Domain,
        points: Points<'a>,
        argument: &'static str,
        run: &'a Run,
    ) -> Self {
        Self { domain, points, argument, run, tiny: AtomicBool::new(false) }
    }

    /// Whether a coordinate seen so far is so small that squares of differences may underflow.
    pub fn saw_tiny(&self) -> bool {
        self.tiny.load(Relaxed)
    }

    /// Checks every row, and returns [`Inspector::saw_tiny`].
    pub fn inspect_all(&self) -> Result<bool> {
        let parts = ranges(self.points.len(), (INSPECTED_PER_TASK / self.points.dim).max(1));
        self.run.for_each(parts, |rows| self.inspect(rows))?;
        Ok(self.saw_tiny())
    }

    /// Checks some rows. An error names the first bad row of the whole array.
    pub fn inspect(&self, rows: Range<usize>) -> Result<()> {
        let are_bytes = matches!(self.points.scalar_type(), ScalarType::I8 | ScalarType::U8);
        if are_bytes && !matches!(self.domain, Domain::Places { .. }) {
            return Ok(());
        }
        let part = self.points.slice(rows.clone());
        let survey = dispatch!(self.run.level, _simd => match self.takes_nan() {
            true => any_type!(part.values, values => Survey::of(values, true)),
            false => any_type!(part.values, values => Survey::of(values, false)),
        });
        if survey.tiny {
            self.tiny.store(true, Relaxed);
        }
        let beyond_a_pole = match self.domain {
            Domain::Places { pole, .. } => {
                (0..part.len()).any(|row| part.place(row)[0].abs() > pole)
            }
            Domain::Finite | Domain::FiniteOrMissing | Domain::PackedBits => false,
        };
        if survey.out_of_range || beyond_a_pole {
            let mut point = vec![0.0; self.points.dim];
            for row in 0..rows.end {
                self.points.read(row, &mut point);
                self.check_point(&point, row)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn takes_nan(&self) -> bool {
        matches!(self.domain, Domain::FiniteOrMissing)
    }

    fn check_point(&self, point: &[f64], row: usize) -> Result<()> {
        for &value in point {
            if !(self.takes_nan() && value.is_nan()) {
                check_magnitude(value, self.argument, row)?;
            }
        }
        if let Domain::Places { pole, advice } = self.domain
            && point[0].abs() > pole
        {
            let problem = format!("has the latitude {:?}, beyond the poles,", point[0]);
            return Err(Error::BadRow { argument: self.argument, row, problem, advice });
        }
        Ok(())
    }
}
