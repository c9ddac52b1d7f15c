//! From a manifest and arrays to an index.
//!
//! A right checksum proves nothing about a forged file. So everything is checked that could make
//! a search panic or hang. What could only make an answer wrong, such as a bound, is not.

use std::sync::Arc;

use super::manifest::{IndexEntry, Manifest, SegmentEntry, Storage, StructureEntry, TreeEntry};
use super::version1;
use crate::base::memory;
use crate::base::points::{Scalar, ScalarType, Store, with_type};
use crate::base::pool::Run;
use crate::format::Contents;
use crate::format::container::{Reader, verify};
use crate::index::{
    Ids, Index, MOST_ROWS, ScanSegment, Segment, SegmentKind, Structure, TreeSegment,
};
use crate::metric::{Callback, MOST_COLUMNS, Metric, MetricKind};
use crate::scan::bits::BitScan;
use crate::scan::sparse::{SparseRows, SparseScan};
use crate::tree::{Shape, Tree, stride};
use crate::{Error, Result};

/// Far more ids than can ever be given out, and far from overflow.
const MOST_IDS: i64 = 1 << 62;
/// More than an index can have, since each is several times smaller than the one before.
const MOST_SEGMENTS: usize = 64;

/// The contents of a file. A `callback` stands in for a callable metric, which no file holds.
pub fn read(
    mut reader: Reader,
    callback: Option<Arc<dyn Callback>>,
    run: &Run,
) -> Result<Contents> {
    let manifest = read_manifest(&reader)?;
    verify!(manifest.index.is_some() || manifest.attachment_size.is_some(), "it holds nothing");
    let mut contents = Contents { index: None, attachment: None };
    if let Some(entry) = manifest.index {
        contents.index = Some(read_index(entry, callback, &mut reader, run).map_err(blame_file)?);
    }
    if let Some(size) = manifest.attachment_size {
        let bytes = reader.array::<u8>(size, 1)?;
        contents.attachment = Some(memory::collect(size, bytes.iter().copied())?);
    }
    reader.finish()?;
    Ok(contents)
}

fn read_manifest(reader: &Reader) -> Result<Manifest<IndexEntry>> {
    if reader.version() > 1 {
        return reader.manifest();
    }
    let Manifest::<version1::IndexEntry> { index, attachment_size } = reader.manifest()?;
    Ok(Manifest { index: index.map(Into::into), attachment_size })
}

/// What would be the caller's mistake anywhere else is here the file's.
fn blame_file(error: Error) -> Error {
    match error {
        Error::Invalid(_) | Error::BadRow { .. } => Error::BadFile(error.to_string()),
        other => other,
    }
}

fn read_index(
    mut entry: IndexEntry,
    callback: Option<Arc<dyn Callback>>,
    reader: &mut Reader,
    run: &Run,
) -> Result<Index> {
    let rows = entry.segments.iter().map(|segment| segment.len).fold(0, usize::saturating_add);
    let ids_fit = (0..MOST_IDS).contains(&entry.next_id);
    verify!(
        rows <= MOST_ROWS && entry.segments.len() <= MOST_SEGMENTS && ids_fit,
        "it is past the limits"
    );
    if let MetricKind::Callable(function) = &mut entry.metric {
        verify!(callback.is_some(), "its metric is a callable, which only a pickle can hold");
        *function = callback;
    }
    let mut metric = Metric::build(entry.metric, entry.dim.min(MOST_COLUMNS), run)?;
    if let Some(lengths) = &entry.boxsize {
        metric = metric.periodic(lengths)?;
    }
    let kind = match entry.storage {
        Storage::Dense => SegmentKind::dense(&metric, entry.options),
        Storage::Bits => SegmentKind::Bits,
        Storage::Sparse => SegmentKind::Sparse,
    };
    let mut index = Index {
        metric: Arc::new(metric),
        options: entry.options,
        dim: entry.dim,
        kind,
        scalar_type: entry.scalar_type,
        segments: Vec::new(),
        next_id: 0,
    };
    index.check_fields()?;
    for segment in entry.segments {
        let segment = read_segment(segment, &index, reader, run)?;
        verify!(ids_ascend(&segment, index.next_id, entry.next_id), "its ids are out of order");
        index.next_id = segment.id(segment.len - 1) + 1;
        index.push(segment);
    }
    index.next_id = entry.next_id;
    Ok(index)
}

/// Whether the ids of `segment` ascend, from at least `start` to under `end`.
fn ids_ascend(segment: &Segment, start: i64, end: i64) -> bool {
    let ascend = match &segment.ids {
        Ids::From(_) => true,
        Ids::Listed(ids) => ids.is_sorted_by(|a, b| a < b),
    };
    ascend && (start..end).contains(&segment.id(0)) && segment.id(segment.len - 1) < end
}

fn read_segment(
    entry: SegmentEntry,
    index: &Index,
    reader: &mut Reader,
    run: &Run,
) -> Result<Segment> {
    let len = entry.len;
    let ids = match entry.first_id {
        Some(first) => Ids::From(first),
        None => Ids::Listed(Arc::new(reader.array(len, 1)?)),
    };
    let weights = entry.weighted.then(|| reader.array(len, 1)).transpose()?;
    let mut tombstones = Vec::new();
    if entry.has_tombstones {
        let words = reader.array::<u64>(len.div_ceil(64), 1)?;
        tombstones = memory::collect(words.len(), words.iter().copied())?;
    }
    let removed: usize = tombstones.iter().map(|word| word.count_ones() as usize).sum();
    let past_the_end = tombstones.get(len / 64).map_or(0, |word| word >> (len % 64));
    verify!(past_the_end == 0, "a segment removes a point that it lacks");
    verify!(removed < len, "a segment has no live point");

    let structure = read_structure(entry.structure, len, index, reader, run)?;
    let segment = Segment::new(structure, len, ids, weights);
    Ok(Segment { live: len - removed, tombstones: Arc::new(tombstones), ..segment })
}

fn read_structure(
    entry: StructureEntry,
    len: usize,
    index: &Index,
    reader: &mut Reader,
    run: &Run,
) -> Result<Structure> {
    let metric = index.metric();
    match (index.kind, entry) {
        (SegmentKind::Tree(shape), StructureEntry::Tree(entry)) => {
            let segment = read_tree(entry, shape, len, metric, reader)?;
            verify!(segment.tree.is_sound(len, run)?, "its tree is malformed");
            segment.with_outliers(metric, run).map(Structure::Tree)
        }
        (SegmentKind::Scan, StructureEntry::Scan { points }) => {
            let points = read_store(points, len, metric.dim(), reader)?;
            ScanSegment::new(index, points, run).map(Structure::Scan)
        }
        (SegmentKind::Bits, StructureEntry::Bits) => {
            let rows = reader.array(len, 1)?;
            let slices = reader.array(BitScan::slice_bytes(len, index.dim), 1)?;
            BitScan::from_arrays(rows, slices, index.dim, run).map(Structure::Bits)
        }
        (SegmentKind::Sparse, StructureEntry::Sparse { entries, values }) => {
            let offsets = reader.array(len + 1, 1)?;
            let columns = reader.array(entries, 1)?;
            let values = read_store(values, entries, 1, reader)?;
            let rows = SparseRows::from_arrays(offsets, columns, values, index.dim, run)?;
            SparseScan::build(rows, metric, run).map(Structure::Sparse)
        }
        _ => Err(Error::BadFile("a segment does not suit the kind of index".into())),
    }
}

fn read_tree(
    entry: TreeEntry,
    shape: Shape,
    len: usize,
    metric: &Metric,
    reader: &mut Reader,
) -> Result<TreeSegment> {
    let narrow = entry.columns.is_narrow() || entry.given.is_some_and(ScalarType::is_narrow);
    verify!(!narrow, "its tree holds another type than float32 or float64");
    verify!(
        entry.given.is_some() == TreeSegment::keeps_given(metric),
        "its points do not suit its metric"
    );
    let given =
        entry.given.map(|given| read_store(given, len, metric.dim(), reader)).transpose()?;
    let dim = metric.embedded_dim();
    let tree = Tree {
        shape,
        dim,
        nodes: reader.array(entry.nodes, 1)?,
        regions: reader.array(entry.nodes, shape.region_len(dim))?,
        rows: reader.array(stride(len), 1)?,
        columns: read_store(entry.columns, stride(len), dim, reader)?,
        slots: None.into(),
    };
    Ok(TreeSegment { tree, given, error: entry.error, tiny: entry.tiny, outliers: None })
}

fn read_store(
    scalar_type: ScalarType,
    count: usize,
    width: usize,
    reader: &mut Reader,
) -> Result<Store> {
    with_type!(scalar_type, T => reader.array(count, width).map(T::store))
}
