//! Rows in float32, and the proof that their keys rule out no row wrongly.
//!
//! The *code* of a number is its offset from the column's median, scaled so that the gap between
//! two codes is that column's weighted gap. For two rows let S be the sum of their terms (gaps, or
//! squares of gaps) and W the weight of the columns that they share. They are within a distance L
//! just if S <= f(L) W, where f(L) is L, or L² / d for squares, in the units of the codes.
//!
//! Let u = 2^-24. Rounding moves a code x by at most u |x|, and |x| <= |q| + gap for the query's
//! code q. So each computed gap is at most (1 + 3u) gap + 3u |q|: the error depends on the query
//! alone, and an outlier among the stored rows loosens nothing. Clamping only shortens gaps. With
//! e = 3u times the norm of q, the computed sum is, but for a relative error of a few u a column,
//!
//! ```text
//! at most S + e                                     for gaps
//! at most (√S + e)² <= (1 + t) S + (1 + 1/t) e²      for squares, and any t > 0
//! ```
//!
//! The *key* of a row is its computed sum, less that slack, over an upper bound on W. It is
//! therefore at most [`Coder::cutoff`] of any limit that the row is within.

use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, spread};
use crate::base::pool::Run;
use crate::base::simd::dispatch;
use crate::metric::{ColumnGap, MeanOfGaps, Metric, Padded, UNDERFLOW};
use crate::tuning::metric::{CODER_SAMPLE, FEWEST_IN_A_CATEGORY};

/// No sum of squared gaps between codes up to this size overflows.
const LARGEST_CODE: f64 = 1e15;
/// A larger scale could be infinite, and 0 times that is NaN. A smaller one only shortens gaps.
const LARGEST_SCALE: f64 = 1e300;
/// The most that one operation in float32 is off, as a share of its result.
const ROUNDING: f64 = f32::EPSILON as f64 / 2.0;
/// The `t` of the proof.
const SQUARES_MARGIN: f64 = 1.0 / 1024.0;
/// More than underflow in float32 can change a sum of terms or of weights.
const FLOAT32_UNDERFLOW: f64 = 1e-30;
/// More than underflow can take from the reference's sum of weighted gaps.
const SUM_UNDERFLOW: f64 = 1e-300;

#[derive(Clone, Copy)]
pub struct Column {
    centre: f64,
    scale: f64,
    /// As a share of the largest weight.
    pub weight: f32,
    /// Whether its term is its weight between unequal codes, and 0 between equal ones.
    pub is_category: bool,
    /// Whether enough rows agree in it that a query gains by finding them.
    pub is_worth_splitting: bool,
}

/// Turns rows into codes, and limits into cutoffs.
pub struct Coder {
    pub columns: Vec<Column>,
    /// Whether the terms are squares.
    pub squared: bool,
    /// What squared gaps are scaled by, before squaring, to bring typical ones near 1.
    unit: f64,
    /// Covers the relative errors of a computed sum, and of the reference.
    margin: f64,
    /// The part of the slack that is the same for all queries.
    least_slack: f64,
    /// Rows that share any column of some weight share at least this much.
    pub least_weight: f32,
}

impl Coder {
    /// Suits the codes to a sample of `points`.
    pub fn new(metric: &Metric, mean: MeanOfGaps, points: Points, run: &Run) -> Result<Self> {
        let dim = points.dim;
        let samples = sorted_samples(metric, points, run)?;
        let samples = || samples.chunks_exact(samples.len() / dim).map(without_missing);
        let heaviest = (0..dim).map(|axis| mean.weight(axis)).fold(0.0, f64::max);
        let widest = samples().map(typical_width).fold(0.0, f64::max);
        let unit = if mean.is_squared() && widest > 0.0 { 1.0 / widest.max(1e-150) } else { 1.0 };

        let columns = samples().enumerate().map(|(axis, sample)| {
            let weight = mean.weight(axis) / heaviest;
            let (scale, is_category) = match mean.gap(axis) {
                ColumnGap::Difference { divisor } => (unit * weight / divisor, false),
                ColumnGap::Mismatch => (1.0, true),
            };
            let peers = share_of_matches(sample) * points.len() as f64;
            Column {
                centre: sample.get(sample.len() / 2).copied().unwrap_or(0.0),
                scale: scale.min(LARGEST_SCALE),
                weight: weight as f32,
                is_category,
                is_worth_splitting: !is_category || peers >= FEWEST_IN_A_CATEGORY,
            }
        });
        let columns = memory::collect(dim, columns)?;
        let weighted = (0..dim).filter(|&axis| mean.weight(axis) > 0.0);
        let least_weight = weighted.map(|axis| columns[axis].weight).fold(1.0, f32::min);
        Ok(Self {
            columns,
            squared: mean.is_squared(),
            unit,
            margin: 1.0 + 4.0 * (dim + 8) as f64 * ROUNDING,
            least_slack: FLOAT32_UNDERFLOW + SUM_UNDERFLOW / heaviest,
            least_weight,
        })
    }

    /// Codes a prepared point. A missing value stays NaN.
    #[inline(always)]
    pub fn code(&self, point: &[f64], codes: &mut [f32]) {
        for ((code, value), column) in codes.iter_mut().zip(point).zip(&self.columns) {
            *code =
                ((value - column.centre) * column.scale).clamp(-LARGEST_CODE, LARGEST_CODE) as f32;
        }
    }

    /// An upper bound on a weight that was summed in float32. It stays one when the weights of
    /// some of its columns are taken off again, and is never 0.
    #[inline(always)]
    pub fn weight_bound(&self, computed: f32) -> f32 {
        computed * self.margin as f32 + FLOAT32_UNDERFLOW as f32
    }

    /// What rounding can add to a sum of terms, for a query whose numbers have these codes.
    pub fn slack(&self, codes: impl Iterator<Item = f32>) -> f32 {
        let errors = codes.map(|code| 3.0 * ROUNDING * f64::from(code.abs()));
        let slack = if self.squared {
            (1.0 + 1.0 / SQUARES_MARGIN) * errors.map(|error| error * error).sum::<f64>()
        } else {
            errors.sum()
        };
        ((slack + self.least_slack) * self.margin) as f32
    }

    /// The largest key that a row within `limit` can have.
    #[inline(always)]
    pub fn cutoff(&self, limit: f64) -> f32 {
        if limit.is_nan() || limit < 0.0 {
            return f32::NEG_INFINITY;
        }
        let length = (limit + UNDERFLOW) * self.unit;
        let mean = if self.squared {
            (1.0 + SQUARES_MARGIN) * length * length / self.columns.len() as f64
        } else {
            length
        };
        (mean * self.margin + FLOAT32_UNDERFLOW) as f32
    }
}

/// For each column in turn, its values in a sample of the rows, ascending and with NaN last.
fn sorted_samples(metric: &Metric, points: Points, run: &Run) -> Result<Vec<f64>> {
    // A larger sample would cost a small index as much as the rest of its build.
    let size = points.len().div_ceil(8).min(CODER_SAMPLE);
    let mut samples = memory::zeroed(size * points.dim)?;
    let mut point = Padded::new(points.dim);
    for (number, row) in spread(points.len(), size).enumerate() {
        dispatch!(run.level, simd => metric.prepare(simd, points, row, &mut point));
        for (sample, &value) in samples.chunks_exact_mut(size).zip(&*point) {
            // A NaN with its sign set would come first.
            sample[number] = if value.is_nan() { value.abs() } else { value };
        }
    }
    for sample in samples.chunks_exact_mut(size) {
        sample.sort_unstable_by(f64::total_cmp);
    }
    Ok(samples)
}

fn without_missing(sorted: &[f64]) -> &[f64] {
    &sorted[..sorted.partition_point(|value| !value.is_nan())]
}

/// The range of the middle half, which outliers do not move.
fn typical_width(sorted: &[f64]) -> f64 {
    if sorted.is_empty() { 0.0 } else { sorted[sorted.len() * 3 / 4] - sorted[sorted.len() / 4] }
}

/// The chance that two of the values are equal.
fn share_of_matches(sorted: &[f64]) -> f64 {
    let pairs = |count: usize| count * count.saturating_sub(1);
    let matches: usize = sorted.chunk_by(|a, b| a == b).map(|equal| pairs(equal.len())).sum();
    matches as f64 / pairs(sorted.len()).max(1) as f64
}
