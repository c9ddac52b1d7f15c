//! Segments that keep one bit for each coordinate.

use super::Structure;
use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, Scalar, ScalarType, Scalars, Store, with_type};
use crate::base::pool::Run;
use crate::index::gather::Choice;
use crate::index::{Batch, Index, Segment};
use crate::metric::{Inspector, Metric};
use crate::query::{Collector, Filter};
use crate::scan::bits::{BitScan, BitSearch, BitSegment, is_binary, pack, unpack};
use crate::tuning::index::COORDINATES_PER_TASK;

/// Whether bits keep all that `metric` reads of `points`.
pub fn hold(metric: &Metric, points: Points, run: &Run) -> Result<bool> {
    match metric.bits() {
        None => Ok(false),
        Some(_) if metric.is_packed() || metric.is_boolean() => Ok(true),
        Some(_) => is_binary(points, run),
    }
}

/// Checks and indexes `points`, which bits must [`hold`].
pub fn build(metric: &Metric, points: Points, run: &Run) -> Result<BitScan> {
    if let (true, Scalars::U8(packed)) = (metric.is_packed(), points.values) {
        return BitScan::build(packed, metric.dim(), run);
    }
    let packed = pack(points, run)?;
    if !packed.is_binary {
        Inspector::new(metric, points, "X", run).inspect_all()?;
    }
    BitScan::build(&packed.bytes, metric.dim(), run)
}

pub fn rebuild(index: &Index, choice: &Choice, run: &Run) -> Result<BitScan> {
    BitScan::build(&read_packed(index, choice, run)?, index.dim, run)
}

/// The chosen points as 0s and 1s of `scalar_type`, or as bytes if the metric is packed.
pub fn read(index: &Index, choice: &Choice, scalar_type: ScalarType, run: &Run) -> Result<Store> {
    let packed = read_packed(index, choice, run)?;
    if index.metric.is_packed() {
        return Ok(Store::U8(packed.into()));
    }
    with_type!(scalar_type, T => unpack_all::<T>(&packed, index.dim, run))
}

fn read_packed(index: &Index, choice: &Choice, run: &Run) -> Result<Vec<u8>> {
    let width = index.dim.div_ceil(8);
    let mut packed = memory::zeroed(choice.len() * width)?;
    let mut start = 0;
    for part in &choice.parts {
        let end = start + part.rows.len() * width;
        scan_of(part.segment).read(&part.rows, &mut packed[start..end], run)?;
        start = end;
    }
    Ok(packed)
}

fn unpack_all<T: Scalar>(packed: &[u8], dim: usize, run: &Run) -> Result<Store> {
    let width = dim.div_ceil(8);
    let step = COORDINATES_PER_TASK.div_ceil(dim);
    let mut points = memory::zeroed::<T>(packed.len() / width * dim)?;
    run.for_each(
        points.chunks_mut(step * dim).zip(packed.chunks(step * width)),
        |(points, packed)| {
            for (point, row) in points.chunks_exact_mut(dim).zip(packed.chunks_exact(width)) {
                unpack(row, point);
            }
            Ok(())
        },
    )?;
    Ok(T::store(points.into()))
}

pub fn search<C: Collector>(
    batch: &Batch,
    filter: Filter,
    only: Option<&[u32]>,
    collector: &C,
    run: &Run,
) -> Result<()> {
    let segments = batch.index.segments.iter();
    let segments: Vec<_> =
        segments.map(|segment| BitSegment { scan: scan_of(segment), base: segment.base }).collect();
    let search = BitSearch { segments: &segments, metric: batch.index.metric(), filter };
    search.search(batch.points(), only, collector, run)
}

fn scan_of(segment: &Segment) -> &BitScan {
    let Structure::Bits(scan) = &*segment.structure else {
        unreachable!("the segments of an index are of one kind")
    };
    scan
}
