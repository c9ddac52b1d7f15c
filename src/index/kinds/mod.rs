//! The kinds of segment: all that an index needs of a way to store and search points.
//!
//! A kind builds a structure, rebuilds one from rows of others, reads rows back, and runs a
//! collector over several. Each has a file here that fits its searcher to those four jobs. No
//! match in this file has a wildcard, so a new kind does not compile until it does them all.

#![deny(clippy::wildcard_enum_match_arm)]

mod scan;
mod tree;

pub use scan::{ScanSegment, dense_rows};
pub use tree::{TreeSearch, TreeSegment};

use super::gather::Choice;
use super::{Batch, Index, IndexOptions};
use crate::Result;
use crate::base::points::{Points, ScalarType, Store};
use crate::base::pool::Run;
use crate::metric::Metric;
use crate::query::{Collector, Filter, Nearest, Searcher, Table};
use crate::tree::Shape;

/// How the segments of an index store their points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SegmentKind {
    Tree(Shape),
    Scan,
}

impl SegmentKind {
    /// The kind that keeps each coordinate as a number.
    pub fn dense(metric: &Metric, options: IndexOptions) -> Self {
        options.shape(metric).map_or(Self::Scan, Self::Tree)
    }

    /// The type in which it gives back points of the `given` type.
    pub fn stored_type(self, given: ScalarType) -> ScalarType {
        match self {
            Self::Tree(_) => given.float(),
            Self::Scan => given,
        }
    }
}

/// The points of one segment.
pub enum Structure {
    Tree(TreeSegment),
    Scan(ScanSegment),
}

impl Structure {
    /// Checks and indexes new points for `index`, whose type must hold them.
    pub(super) fn build(index: &Index, points: Points, run: &Run) -> Result<Self> {
        // An index of `f64` may keep the points of a segment in a narrower float.
        let stored = match (index.scalar_type, points.scalar_type()) {
            (ScalarType::F64, given) => index.kind.stored_type(given),
            (own, _) => own,
        };
        let copy =
            (stored != points.scalar_type()).then(|| points.convert(stored, run)).transpose()?;
        let points = copy.as_ref().map_or(points, |copy| copy.points(points.dim));
        match index.kind {
            SegmentKind::Tree(shape) => {
                TreeSegment::build(index, shape, points, run).map(Self::Tree)
            }
            SegmentKind::Scan => ScanSegment::build(index, points, run).map(Self::Scan),
        }
    }

    /// Indexes some rows of `index` afresh.
    pub(super) fn rebuild(index: &Index, choice: &Choice, run: &Run) -> Result<Self> {
        let metric = index.metric();
        match index.kind {
            SegmentKind::Tree(shape) => {
                let points = tree::read(index, choice, run)?;
                TreeSegment::build(index, shape, points.points(metric.dim()), run).map(Self::Tree)
            }
            SegmentKind::Scan => {
                ScanSegment::new(scan::read(index, choice, run)?, metric, run).map(Self::Scan)
            }
        }
    }

    /// Some rows of `index`, in its type.
    pub(super) fn read(index: &Index, choice: &Choice, run: &Run) -> Result<Store> {
        match index.kind {
            SegmentKind::Tree(_) => tree::read(index, choice, run),
            SegmentKind::Scan => scan::read(index, choice, run),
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
        }
    }

    /// The memory that its arrays take.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Tree(tree) => tree.bytes(),
            Self::Scan(scan) => scan.bytes(),
        }
    }
}
