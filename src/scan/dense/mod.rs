//! The scan of dense points, by *filter and refine*.
//!
//! For one query it does this:
//!
//! ```text
//! for each cell that the limit reaches, the nearest first:
//!     for each point of the cell:
//!         lower, upper = bounds on its key, from the codes
//!         if lower <= limit:
//!             put the point on the shortlist
//!             limit = the k-th smallest upper bound so far
//! measure the points on the shortlist whose lower bound is still within the limit
//! ```
//!
//! A *tile* of queries does it together, so that each block of points is fetched once for all of
//! them. Working memory grows with the tile, never with queries times points.
//!
//! | File | Job |
//! |---|---|
//! | `search` | Cutting a batch into tiles |
//! | `pass` | Which cells each query of a tile visits |
//! | `sweep`, `block` | The filter: over the blocks of one cell, and within one block |
//! | `shortlist`, `refine` | The points that pass, and measuring them |
//! | `plain` | Measuring every point, where there is no screen |

mod block;
mod pass;
mod plain;
mod refine;
mod search;
mod shortlist;
mod sweep;
#[cfg(test)]
mod tests;

pub use search::{ScanSearch, ScanView};

use super::screen::Screen;
use crate::Result;
use crate::base::points::{Points, ScalarType};
use crate::base::pool::Run;
use crate::metric::{Metric, StoredRows};

/// What a scan keeps besides its points. Files leave it out, since it is quick to make.
pub struct Scan {
    /// See [`StoredRows::lengths`].
    lengths: Vec<f64>,
    screen: Option<Screen>,
}

impl Scan {
    /// `given` is the type in which the points came, which says how much memory is to be spared.
    pub fn build(points: Points, given: ScalarType, metric: &Metric, run: &Run) -> Result<Self> {
        let lengths = metric.lengths(points, run)?;
        let screen = Screen::build(StoredRows { metric, points, lengths: &lengths }, given, run)?;
        if screen.as_ref().is_none_or(|screen| screen.error.is_infinite())
            && metric.embeds_prepared()
        {
            // This finds any row that the metric's parameters make too large, and refuses it.
            metric.embed_all(points, "X", run)?;
        }
        Ok(Self { lengths, screen })
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.lengths) + self.screen.as_ref().map_or(0, Screen::bytes)
    }
}
