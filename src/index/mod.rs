//! An index: points with ids, which can be added, removed, filtered and searched.
//!
//! Trees and scans are static, so an index grows by the logarithmic method (Bentley and Saxe,
//! 1980). It is a short list of *segments*, each several times smaller than the one before. New
//! points make a new segment, and a removed point gets a *tombstone*. Segments are rebuilt
//! together when they grow too alike in size, or gather too many tombstones.
//!
//! An [`Index`] itself never changes. Adding or removing gives another, which shares all it can.
//!
//! Only `kinds` knows how a segment stores and searches its points.

mod auto;
mod batch;
mod boxes;
mod change;
mod density;
mod gather;
mod groups;
mod ids;
mod input;
mod kinds;
mod mask;
mod options;
mod outline;
mod pairs;
#[cfg(test)]
mod pruning;
mod query;
mod segment;
mod shortlist;

use std::sync::Arc;

pub(crate) use batch::Batch;
pub use batch::Request;
pub use boxes::BoxRequest;
pub use input::{PointSet, PointStore};
pub(crate) use kinds::{ScanSegment, SegmentKind, Structure, TreeSegment};
pub use options::{Algorithm, IndexOptions, NanPolicy};
pub use outline::{NodeView, Outline, Region, Trace};
pub(crate) use segment::{Ids, Segment};

use crate::Result;
use crate::base::error::ensure;
use crate::base::points::ScalarType;
use crate::base::pool::Run;
use crate::metric::{Family, MOST_COLUMNS, Metric};

/// The most points that an index holds, and the most queries in a call.
pub const MOST_ROWS: usize = (1 << 31) - 256;

/// Points with ids, ready to be searched. Cloning it copies no point.
#[derive(Clone)]
pub struct Index {
    pub(crate) metric: Arc<Metric>,
    pub(crate) options: IndexOptions,
    /// The number of coordinates of a point. Only sparse points can have more than the metric.
    pub(crate) dim: usize,
    /// The kind of all its segments.
    pub(crate) kind: SegmentKind,
    /// The type in which points are read back. It holds every point that has been added.
    pub(crate) scalar_type: ScalarType,
    /// In the order of their ids. Each has a live point.
    pub(crate) segments: Vec<Segment>,
    pub(crate) next_id: i64,
}

impl Index {
    /// Copies and indexes `points`, whose ids are their row numbers. Densities use the `weights`.
    ///
    /// There may be no points, for an index that is filled later. The metric of sparse points is
    /// made for at most [`MOST_COLUMNS`] coordinates, however many they have.
    pub fn build<'a>(
        points: impl Into<PointSet<'a>>,
        weights: Option<&[f64]>,
        metric: Metric,
        options: IndexOptions,
        run: &Run,
    ) -> Result<Self> {
        let points = points.into();
        let kind = SegmentKind::choose(points, &metric, options);
        let empty = Self {
            dim: if kind == SegmentKind::Sparse { points.columns() } else { metric.dim() },
            metric: Arc::new(metric),
            options,
            kind,
            scalar_type: kind.stored_type(points.scalar_type()),
            segments: Vec::new(),
            next_id: 0,
        };
        empty.check_fields()?;
        empty.with(points, weights, run)
    }

    /// Refuses a metric, options, a kind and a type that do not suit each other.
    pub(crate) fn check_fields(&self) -> Result<()> {
        self.options.check(&self.metric)?;
        self.kind.check(&self.metric, self.options)?;
        let dim = if self.is_sparse() { self.dim.min(MOST_COLUMNS) } else { self.dim };
        ensure!(dim == self.metric.dim(), "the metric is for another number of columns than X has");
        ensure!(
            self.dim.is_multiple_of(8) || !self.metric.is_packed(),
            "packed bits must fill bytes"
        );
        let stored_type = self.kind.stored_type(self.scalar_type);
        ensure!(stored_type == self.scalar_type, "a tree holds float32 or float64");
        Ok(())
    }

    /// The same kd-tree under another Minkowski `p`, for which its boxes serve as well.
    pub fn with_power(&self, p: f64) -> Result<Self> {
        let plain = self.metric.family() == Family::Minkowski && !self.metric.moves_points();
        ensure!(
            plain && self.options.algorithm == Algorithm::KdTree,
            "p can change only in a Minkowski KDTree without weights"
        );
        let metric = self.metric.with_power(p)?;
        self.options.check(&metric)?;
        Ok(Self { metric: Arc::new(metric), ..self.clone() })
    }

    /// The metric.
    #[inline]
    pub fn metric(&self) -> &Metric {
        &self.metric
    }

    /// The number of coordinates of a point.
    #[inline]
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The number of columns of its points and queries. Packed bits have eight to a column.
    #[inline]
    pub fn columns(&self) -> usize {
        if self.metric.is_packed() { self.dim / 8 } else { self.dim }
    }

    /// Whether it keeps sparse points.
    pub fn is_sparse(&self) -> bool {
        self.kind == SegmentKind::Sparse
    }

    /// How it was built.
    pub fn options(&self) -> IndexOptions {
        self.options
    }

    /// The number of live points.
    #[inline]
    pub fn len(&self) -> usize {
        self.segments.iter().map(|segment| segment.live).sum()
    }

    /// Whether there is no live point.
    pub fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    /// The id that the next point will get. It also marks an unfilled place in an answer.
    pub fn next_id(&self) -> i64 {
        self.next_id
    }

    /// The memory that its arrays take, mapped ones included.
    pub fn bytes(&self) -> usize {
        self.segments.iter().map(Segment::bytes).sum()
    }

    #[inline]
    pub(crate) fn is_tree(&self) -> bool {
        matches!(self.kind, SegmentKind::Tree(_))
    }

    /// The number of stored points, removed ones included.
    #[inline]
    pub(crate) fn positions(&self) -> usize {
        self.segments.last().map_or(0, |last| last.base as usize + last.len)
    }

    /// Appends a segment, whose ids must come after all others.
    pub(crate) fn push(&mut self, mut segment: Segment) {
        segment.base = self.positions() as u32;
        self.segments.push(segment);
    }
}

/// Refuses more rows than positions can number.
#[inline]
pub fn check_rows(rows: usize) -> Result<()> {
    ensure!(rows <= MOST_ROWS, "X would make {rows} rows, and the limit is {MOST_ROWS}");
    Ok(())
}
