//! The few points whose embedding is far less accurate than the others'.
//!
//! Under a metric such as haversine, a tree holds embedded points, and every limit is widened by
//! their rounding error. That error grows with a coordinate, so one fill value of 1e20 would widen
//! every limit past all points. Instead, an error that is not small beside a leaf stays with its
//! own point, and with the nodes above it.

use super::Tree;
use super::slot_bits::SlotBits;
use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, spread};
use crate::base::pool::Run;
use crate::metric::Metric;
use crate::tuning::tree::{COMMON_ERROR_PER_GAP, SAMPLED_GAPS};

/// The outliers of one tree.
pub struct Outliers {
    /// The largest error of any other point.
    pub common_error: f64,
    /// For each node, the largest error of an outlier beneath it, or 0.
    pub errors: Vec<f64>,
    /// Their slots. A key to one of them says nothing.
    pub slots: SlotBits,
}

impl Outliers {
    /// Finds them among the `given` points of a tree, of which none is off by more than `error`.
    pub fn find(
        tree: &Tree,
        given: Points,
        error: f64,
        metric: &Metric,
        run: &Run,
    ) -> Result<Option<Self>> {
        let widens_limits = metric.radius_bound(error).reach(0.0) >= error;
        if error == 0.0 || !widens_limits {
            return Ok(None);
        }
        let common_error = COMMON_ERROR_PER_GAP * small_gap(tree)?;
        if error <= common_error {
            return Ok(None);
        }
        let by_row = metric.embed_all(given, "X", run)?.errors;
        let rows = &tree.rows[..tree.len()];
        let slots = SlotBits::of(rows, |row| by_row[row as usize] > common_error, run)?;
        let errors = tree.summarise(
            |slots| {
                let errors = rows[slots].iter().map(|&row| by_row[row as usize]);
                errors.filter(|&error| error > common_error).fold(0.0, f64::max)
            },
            f64::max,
            run,
        )?;
        Ok(Some(Self { common_error, errors, slots }))
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.errors)
    }
}

/// The smallest gap, other than 0, among a sample of the points in neighbouring slots.
fn small_gap(tree: &Tree) -> Result<f64> {
    let mut point = memory::zeroed(tree.dim)?;
    let mut next = memory::zeroed(tree.dim)?;
    let mut smallest = f64::INFINITY;
    let pairs = tree.len() - 1;
    for slot in spread(pairs, SAMPLED_GAPS.min(pairs)) {
        tree.read(slot, &mut point);
        tree.read(slot + 1, &mut next);
        let gap = point.iter().zip(&next).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
        if gap > 0.0 {
            smallest = smallest.min(gap);
        }
    }
    Ok(smallest)
}
