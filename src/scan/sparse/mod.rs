//! The scan of sparse points, through an inverted index.
//!
//! Each distance that it takes follows from the norms of two points and their *overlap*, a sum to
//! which only the columns that both have contribute. A query sums its overlaps in `f32` from the
//! lists of its columns, as a text search engine does a term at a time. That bounds each distance
//! from both sides, and the reference distance decides among the few rows that are left. So the
//! answers have the bits that an index of the dense points gives.
//!
//! | Module | Job |
//! |---|---|
//! | `rows`, `embed` | The points as given, and the coordinates in which they overlap |
//! | `postings`, `common` | The lists of the columns, and the common columns whole |
//! | `search`, `overlaps` | A query's way through the blocks of rows, and its sums in one |
//! | `bounds`, `shortlist`, `measure` | From sums to bounds, to candidates, to distances |

mod bounds;
mod common;
mod embed;
mod measure;
mod overlaps;
mod postings;
mod rows;
mod search;
mod shortlist;
#[cfg(test)]
mod tests;

use common::{CommonColumns, STRIP, Strip};
use embed::Embedding;
use postings::Postings;
pub use rows::{SparseColumns, SparseRows};
pub use search::{SparseSearch, SparseSegment};

use crate::Result;
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::pool::Run;
use crate::metric::{Metric, SparseSum};
use crate::tuning::sparse::BLOCK;

/// What a sum of products starts from, and what a common column holds for a row that lacks it.
///
/// Only -0 and -0 add up to -0. Terms that cancel give +0, and no product underflows. So a sum that
/// is still -0 proves that the row shares no column with the query.
const UNTOUCHED: f32 = -0.0;

/// Sparse points, ready to be scanned. Files hold only the rows, since the rest is quick to make.
pub struct SparseScan {
    rows: SparseRows,
    embedding: Embedding,
    postings: Postings,
    common: CommonColumns,
    /// The quantised size of each row. Empty if the metric's distances do not depend on it.
    sizes: Vec<Strip>,
    /// The smallest norm in each block.
    smallest_norms: Vec<f64>,
}

impl SparseScan {
    /// Indexes `rows`.
    pub fn build(rows: SparseRows, metric: &Metric, run: &Run) -> Result<Self> {
        ensure!(
            metric.sparse().is_some(),
            "metric {} is not valid for sparse input",
            metric.name()
        );
        let embedding = Embedding::new(sum_of(metric), &rows)?;
        let postings = Postings::build(&rows, &embedding, run)?;
        let common = CommonColumns::build(&postings, rows.len(), embedding.term(), run)?;
        let sizes = sizes(&postings, &embedding)?;
        let blocks = postings.norms.chunks(BLOCK);
        let smallest_norms =
            blocks.map(|norms| norms.iter().copied().fold(f64::INFINITY, f64::min));
        let smallest_norms = memory::collect(smallest_norms.len(), smallest_norms)?;
        Ok(Self { rows, embedding, postings, common, sizes, smallest_norms })
    }

    /// The points as they were given.
    pub fn rows(&self) -> &SparseRows {
        &self.rows
    }

    /// The memory that its arrays take.
    pub fn bytes(&self) -> usize {
        let by_row = size_of_val(&*self.sizes) + size_of_val(&*self.smallest_norms);
        self.rows.bytes() + self.postings.bytes() + self.common.bytes() + by_row
    }
}

fn sum_of(metric: &Metric) -> SparseSum {
    metric.sparse().unwrap_or_else(|| unreachable!("the build refuses other metrics"))
}

fn sizes(postings: &Postings, embedding: &Embedding) -> Result<Vec<Strip>> {
    let len = match embedding.sum {
        SparseSum::Squares | SparseSum::Magnitudes | SparseSum::Counts => postings.norms.len(),
        SparseSum::UnitSquares | SparseSum::Products => 0,
    };
    let mut sizes = memory::zeroed::<Strip>(len.div_ceil(STRIP))?;
    for (size, &norm) in sizes.iter_mut().flat_map(|strip| &mut strip.0).zip(&postings.norms) {
        *size = postings.quantiser.size(embedding.term(), norm);
    }
    Ok(sizes)
}
