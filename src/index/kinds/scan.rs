//! Segments of dense points that are scanned.

use super::Structure;
use crate::Result;
use crate::base::points::{Points, Store, fill_rows, with_type};
use crate::base::pool::Run;
use crate::index::gather::Choice;
use crate::index::{Batch, Index, Segment};
use crate::metric::Inspector;
use crate::query::{Collector, Filter};
use crate::scan::dense::{Scan, ScanSearch, ScanView};
use crate::scan::density::Rows;
use crate::scan::incomplete::{self, BoxTree};

pub struct ScanSegment {
    /// By row, in the type that they were given in, or in bytes if those hold them.
    pub points: Store,
    scan: Scan,
    /// Under the metrics that take missing values, this serves in place of `scan`.
    boxes: Option<BoxTree>,
}

impl ScanSegment {
    /// Checks, copies and indexes `points`.
    pub fn build(index: &Index, points: Points, run: &Run) -> Result<Self> {
        let metric = index.metric();
        if let Some(bytes) = points.in_bytes(run)? {
            Inspector::new(metric, bytes.points(points.dim), "X", run).inspect_all()?;
            return Self::new(index, bytes, run);
        }
        let inspector = Inspector::new(metric, points, "X", run);
        Self::new(index, points.copy(&|rows| inspector.inspect(rows), run)?, run)
    }

    /// Indexes points that have been checked.
    pub fn new(index: &Index, points: Store, run: &Run) -> Result<Self> {
        let metric = index.metric();
        let scan = Scan::build(points.points(metric.dim()), index.scalar_type, metric, run)?;
        let boxes = BoxTree::build(points.points(metric.dim()), metric, run)?;
        Ok(Self { points, scan, boxes })
    }

    fn of(segment: &Segment) -> &Self {
        let Structure::Scan(scan) = &*segment.structure else {
            unreachable!("the segments of an index are of one kind")
        };
        scan
    }

    pub fn bytes(&self) -> usize {
        self.points.bytes().len()
            + self.scan.bytes()
            + self.boxes.as_ref().map_or(0, BoxTree::bytes)
    }
}

pub fn read(index: &Index, choice: &Choice, run: &Run) -> Result<Store> {
    let dim = index.metric.dim();
    let points = |part: usize| ScanSegment::of(choice.parts[part].segment).points.points(dim);
    with_type!(index.scalar_type, T => {
        fill_rows::<T>(&choice.rows()?, dim, run, &|part, rows, to| {
            points(part).read_rows(rows, to);
        })
    })
}

pub fn search<C: Collector>(
    batch: &Batch,
    filter: Filter,
    only: Option<&[u32]>,
    collector: &C,
    run: &Run,
) -> Result<()> {
    let metric = batch.index.metric();
    if metric.mean_of_gaps().is_some() {
        let segments = &incomplete_segments(&batch.index);
        let search = incomplete::Search { segments, metric, filter, queries: batch.points() };
        return search.run(only, collector, run);
    }
    let mut views = Vec::new();
    for segment in &batch.index.segments {
        let ScanSegment { points, scan, .. } = ScanSegment::of(segment);
        views.push(ScanView { scan, points: points.points(metric.dim()), base: segment.base });
    }
    ScanSearch { segments: &views, metric, filter }.search(batch.points(), only, collector, run)
}

fn incomplete_segments(index: &Index) -> Vec<incomplete::Segment<'_>> {
    let mut segments = Vec::new();
    for segment in &index.segments {
        if let ScanSegment { points, boxes: Some(tree), .. } = ScanSegment::of(segment) {
            let points = points.points(index.metric.dim());
            segments.push(incomplete::Segment { tree, points, base: segment.base });
        }
    }
    segments
}

/// The points of each segment, or none if the index is of another kind.
pub fn dense_rows(index: &Index) -> Vec<Rows<'_>> {
    let mut rows = Vec::new();
    for segment in &index.segments {
        if let Structure::Scan(scan) = &*segment.structure {
            rows.push(Rows { points: scan.points.points(index.metric.dim()), base: segment.base });
        }
    }
    rows
}
