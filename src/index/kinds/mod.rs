//! The kinds of segment: all that an index needs of a way to store and search points.
//!
//! A kind builds a structure, rebuilds one from rows of others, reads rows back, and runs a
//! collector over several. Each has a file here that fits its searcher to those four jobs. No
//! match in this file has a wildcard, so a new kind does not compile until it does them all.

#![deny(clippy::wildcard_enum_match_arm)]

mod bits;
mod scan;
mod sparse;
mod tree;
mod zero_queries;

pub use scan::{ScanSegment, dense_rows};
pub use tree::{TreeSearch, TreeSegment};

use super::gather::Choice;
use super::{Algorithm, Batch, Index, IndexOptions, PointSet, PointStore};
use crate::Result;
use crate::base::error::ensure;
use crate::base::points::{Points, ScalarType};
use crate::base::pool::Run;
use crate::metric::Metric;
use crate::query::{Collector, Filter, Nearest, Searcher, Table};
use crate::scan::bits::BitScan;
use crate::scan::sparse::SparseScan;
use crate::tree::Shape;

/// How the segments of an index store their points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SegmentKind {
    Tree(Shape),
    Scan,
    Bits,
    Sparse,
}

impl SegmentKind {
    /// The kind for an index that starts with `points`.
    ///
    /// A scan of bits beats a ball tree of numbers, so it serves whichever algorithm was asked for.
    pub fn choose(points: PointSet, metric: &Metric, options: IndexOptions) -> Self {
        match points {
            PointSet::Sparse(_) => Self::Sparse,
            PointSet::Dense(_) if metric.bits().is_some() => Self::Bits,
            PointSet::Dense(_) => Self::dense(metric, options),
        }
    }

    /// The kind that keeps each coordinate as a number.
    pub fn dense(metric: &Metric, options: IndexOptions) -> Self {
        options.shape(metric).map_or(Self::Scan, Self::Tree)
    }

    /// Refuses a metric or options that it cannot serve.
    pub fn check(self, metric: &Metric, options: IndexOptions) -> Result<()> {
        let name = metric.name();
        match self {
            Self::Tree(_) | Self::Scan => {
                ensure!(!metric.is_packed(), "packed points must be bits");
            }
            Self::Bits => {
                ensure!(metric.bits().is_some(), "metric {name} is not valid for bits");
            }
            Self::Sparse => {
                ensure!(
                    options.algorithm == Algorithm::Scan,
                    "X is sparse, which needs BruteForce"
                );
                ensure!(!metric.is_packed(), "packed=True is not valid for sparse input");
                ensure!(metric.sparse().is_some(), "metric {name} is not valid for sparse input");
            }
        }
        Ok(())
    }

    /// The type in which it gives back points of the `given` type.
    pub fn stored_type(self, given: ScalarType) -> ScalarType {
        match self {
            Self::Tree(_) => given.float(),
            Self::Scan | Self::Bits | Self::Sparse => given,
        }
    }

    /// Whether it can keep `points`. If not, the index must turn to the [dense](Self::dense) kind.
    pub fn holds(self, points: Points, metric: &Metric, run: &Run) -> Result<bool> {
        match self {
            Self::Bits => bits::hold(metric, points, run),
            Self::Tree(_) | Self::Scan | Self::Sparse => Ok(true),
        }
    }
}

/// The points of one segment.
#[expect(clippy::large_enum_variant, reason = "an index has few, each behind a pointer")]
pub enum Structure {
    Tree(TreeSegment),
    Scan(ScanSegment),
    Bits(BitScan),
    Sparse(SparseScan),
}

impl Structure {
    /// Checks and indexes new points for `index`, in the type that they have.
    pub(super) fn build(index: &Index, points: PointSet, run: &Run) -> Result<Self> {
        let metric = index.metric();
        Ok(match index.kind {
            SegmentKind::Tree(shape) => {
                Self::Tree(TreeSegment::build(index, shape, points.dense()?, run)?)
            }
            SegmentKind::Scan => Self::Scan(ScanSegment::build(index, points.dense()?, run)?),
            SegmentKind::Bits => Self::Bits(bits::build(metric, points.dense()?, run)?),
            SegmentKind::Sparse => {
                Self::Sparse(SparseScan::build(sparse::rows_of(points, run)?, metric, run)?)
            }
        })
    }

    /// Indexes some rows of `index` afresh.
    pub(super) fn rebuild(index: &Index, choice: &Choice, run: &Run) -> Result<Self> {
        match index.kind {
            SegmentKind::Tree(_) | SegmentKind::Sparse => {
                Self::build(index, Self::read(index, choice, run)?.point_set(index.dim), run)
            }
            SegmentKind::Scan => {
                ScanSegment::new(index, scan::read(index, choice, run)?, run).map(Self::Scan)
            }
            SegmentKind::Bits => bits::rebuild(index, choice, run).map(Self::Bits),
        }
    }

    /// Some rows of `index`, in its type.
    pub(super) fn read(index: &Index, choice: &Choice, run: &Run) -> Result<PointStore> {
        Ok(match index.kind {
            SegmentKind::Tree(_) => PointStore::Dense(tree::read(index, choice, run)?),
            SegmentKind::Scan => PointStore::Dense(scan::read(index, choice, run)?),
            SegmentKind::Bits => {
                PointStore::Dense(bits::read(index, choice, index.scalar_type, run)?)
            }
            SegmentKind::Sparse => PointStore::Sparse(sparse::read(index, choice, run)?),
        })
    }

    /// As [`Structure::read`], in the smallest form in which the index takes queries.
    pub(super) fn read_queries(index: &Index, choice: &Choice, run: &Run) -> Result<PointStore> {
        match index.kind {
            SegmentKind::Bits => {
                bits::read(index, choice, ScalarType::U8, run).map(PointStore::Dense)
            }
            SegmentKind::Tree(_) | SegmentKind::Scan | SegmentKind::Sparse => {
                Self::read(index, choice, run)
            }
        }
    }

    /// Runs a collector over all segments of the batch's index, of which there is at least one.
    pub(super) fn search<C: Collector>(
        batch: &Batch,
        filter: Filter,
        only: Option<&[u32]>,
        collector: &C,
        run: &Run,
    ) -> Result<()> {
        match batch.index.kind {
            SegmentKind::Tree(_) => {
                TreeSearch { filter, ..TreeSearch::new(batch) }.search(only, collector, run)
            }
            SegmentKind::Scan => scan::search(batch, filter, only, collector, run),
            SegmentKind::Bits => bits::search(batch, filter, only, collector, run),
            SegmentKind::Sparse => sparse::search(batch, filter, only, collector, run),
        }
    }

    /// As [`Structure::search`], for the k nearest under the batch's own filter.
    #[inline]
    pub(super) fn search_nearest(
        batch: &Batch,
        only: Option<&[u32]>,
        table: &Table,
        run: &Run,
    ) -> Result<()> {
        let collector = || Nearest::new(table, run);
        match batch.index.kind {
            SegmentKind::Tree(_) => TreeSearch::new(batch).search_nearest(only, table, run),
            SegmentKind::Scan => scan::search(batch, batch.filter(), only, &collector(), run),
            SegmentKind::Bits => bits::search(batch, batch.filter(), only, &collector(), run),
            SegmentKind::Sparse => sparse::search(batch, batch.filter(), only, &collector(), run),
        }
    }

    /// The memory that its arrays take.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Tree(tree) => tree.bytes(),
            Self::Scan(scan) => scan.bytes(),
            Self::Bits(scan) => scan.bytes(),
            Self::Sparse(scan) => scan.bytes(),
        }
    }
}
