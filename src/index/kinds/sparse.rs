//! Segments of sparse points.

use super::Structure;
use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;
use crate::index::gather::Choice;
use crate::index::{Batch, Index, PointSet, Segment};
use crate::query::{Collector, Filter};
use crate::scan::sparse::{SparseRows, SparseScan, SparseSearch, SparseSegment};

/// The points as sparse rows, which are shared if they came so.
pub fn rows_of(points: PointSet, run: &Run) -> Result<SparseRows> {
    match points {
        PointSet::Dense(points) => SparseRows::from_dense(points, run),
        PointSet::Sparse(rows) => Ok(rows.clone()),
    }
}

pub fn read(index: &Index, choice: &Choice, run: &Run) -> Result<SparseRows> {
    if let [only] = &choice.parts[..]
        && only.rows.iter().copied().eq(0..only.segment.len as u32)
    {
        return Ok(scan_of(only.segment).rows().clone());
    }
    let parts = choice.parts.iter().map(|part| (scan_of(part.segment).rows(), &part.rows[..]));
    SparseRows::select(&memory::collect(parts.len(), parts)?, index.dim, run)
}

pub fn search<C: Collector>(
    batch: &Batch,
    filter: Filter,
    only: Option<&[u32]>,
    collector: &C,
    run: &Run,
) -> Result<()> {
    let segments = batch.index.segments.iter();
    let segments: Vec<_> = segments
        .map(|segment| SparseSegment { scan: scan_of(segment), base: segment.base })
        .collect();
    let search = SparseSearch { segments: &segments, metric: batch.index.metric(), filter };
    search.search(&rows_of(batch.point_set(), run)?, only, collector, run)
}

fn scan_of(segment: &Segment) -> &SparseScan {
    let Structure::Sparse(scan) = &*segment.structure else {
        unreachable!("the segments of an index are of one kind")
    };
    scan
}
