//! How an index maps to a manifest and arrays, and the checks on one that is read.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zerocopy::IntoBytes;

use super::Contents;
use super::container::{Reader, Writer, verify};
use crate::base::points::{Scalar, ScalarType, Store, with_type};
use crate::base::pool::Run;
use crate::index::{
    Ids, Index, IndexOptions, MOST_ROWS, ScanSegment, Segment, SegmentKind, Structure, TreeSegment,
};
use crate::metric::{Callback, Metric, MetricKind};
use crate::tree::{Tree, stride};
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    index: Option<IndexEntry>,
    attachment_size: Option<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct IndexEntry {
    #[serde(rename = "blueprint")]
    options: IndexOptions,
    metric: MetricKind,
    dim: usize,
    /// 0 for an open axis.
    boxsize: Option<Vec<f64>>,
    wide: bool,
    next_id: i64,
    segments: Vec<SegmentEntry>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SegmentEntry {
    len: usize,
    /// `None` if the ids are listed.
    first_id: Option<i64>,
    weighted: bool,
    has_removed: bool,
    tiny: bool,
    given: Option<ScalarType>,
    tree: Option<TreeEntry>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct TreeEntry {
    nodes: usize,
    columns: ScalarType,
    error: f64,
}

fn read_store(
    scalar_type: ScalarType,
    reader: &mut Reader,
    count: usize,
    width: usize,
) -> Result<Store> {
    verify!(!scalar_type.is_narrow(), "its points have a type that version 1 lacks");
    with_type!(scalar_type, T => reader.array(count, width).map(T::store))
}

pub fn write<'a>(index: Option<&'a Index>, attachment: Option<&'a [u8]>) -> Result<Writer<'a>> {
    let mut arrays = Vec::new();
    let index = index.map(|index| IndexEntry {
        options: index.options,
        metric: index.metric.kind().clone(),
        dim: index.metric.dim(),
        boxsize: index
            .metric
            .boxsize()
            .map(|lengths| lengths.iter().map(|&l| if l.is_finite() { l } else { 0.0 }).collect()),
        wide: index.scalar_type == ScalarType::F64,
        next_id: index.next_id,
        segments: index.segments.iter().map(|part| write_part(part, &mut arrays)).collect(),
    });
    arrays.extend(attachment);
    Writer::new(&Manifest { index, attachment_size: attachment.map(<[u8]>::len) }, arrays)
}

fn write_part<'a>(segment: &'a Segment, arrays: &mut Vec<&'a [u8]>) -> SegmentEntry {
    let removed = &segment.tombstones;
    let (given, own_tree) = match &*segment.structure {
        Structure::Tree(own) => (own.given.as_ref(), Some(own)),
        Structure::Scan(own) => (Some(&own.points), None),
    };
    let first_id = match &segment.ids {
        Ids::From(first) => Some(*first),
        Ids::Listed(ids) => {
            arrays.push(ids.as_bytes());
            None
        }
    };
    arrays.extend(segment.weights.as_ref().map(|weights| weights.as_bytes()));
    arrays.extend((!removed.is_empty()).then(|| removed.as_bytes()));
    arrays.extend(given.map(Store::bytes));
    let tree = own_tree.map(|TreeSegment { tree, error, .. }| {
        arrays.extend([
            tree.nodes.as_bytes(),
            tree.regions.as_bytes(),
            tree.rows.as_bytes(),
            tree.columns.bytes(),
        ]);
        TreeEntry { nodes: tree.nodes.len(), columns: tree.columns.scalar_type(), error: *error }
    });
    let (weighted, has_removed, given) =
        (segment.weights.is_some(), !removed.is_empty(), given.map(Store::scalar_type));
    SegmentEntry {
        len: segment.len,
        first_id,
        weighted,
        has_removed,
        tiny: own_tree.is_some_and(|own| own.tiny),
        given,
        tree,
    }
}

pub fn read(
    mut reader: Reader,
    callback: Option<Arc<dyn Callback>>,
    run: &Run,
) -> Result<Contents> {
    let Manifest { index, attachment_size } = reader.manifest()?;
    verify!(index.is_some() || attachment_size.is_some(), "it holds nothing");
    let index = index
        .map(|entry| read_index(entry, callback, &mut reader, run))
        .transpose()
        .map_err(|error| match error {
            Error::Invalid(_) | Error::BadRow { .. } => Error::BadFile(error.to_string()),
            other => other,
        })?;
    let attachment = attachment_size
        .map(|size| reader.array::<u8>(size, 1))
        .transpose()?
        .map(|bytes| bytes.to_vec());
    reader.finish()?;
    Ok(Contents { index, attachment })
}

fn read_index(
    mut entry: IndexEntry,
    callback: Option<Arc<dyn Callback>>,
    reader: &mut Reader,
    run: &Run,
) -> Result<Index> {
    /// Far more than can ever be given out, and far from overflow.
    const MOST_IDS: i64 = 1 << 62;
    /// Each is several times smaller than the one before.
    const MOST_SEGMENTS: usize = 64;
    if let MetricKind::Callable(slot) = &mut entry.metric {
        verify!(callback.is_some(), "its metric is a callable, which only a pickle can hold");
        *slot = callback;
    }
    let IndexEntry { options, wide, next_id, .. } = entry;
    let mut metric = Metric::build(entry.metric, entry.dim, run)?;
    if let Some(lengths) = &entry.boxsize {
        metric = metric.periodic(lengths)?;
    }
    options.check(&metric)?;
    let rows =
        entry.segments.iter().fold(0_usize, |rows, segment| rows.saturating_add(segment.len));
    verify!(
        rows <= MOST_ROWS
            && entry.segments.len() <= MOST_SEGMENTS
            && (0..MOST_IDS).contains(&next_id),
        "it is past the limits"
    );

    let scalar_type = if wide { ScalarType::F64 } else { ScalarType::F32 };
    let kind = SegmentKind::dense(&metric, options);
    let mut index = Index {
        metric: Arc::new(metric),
        options,
        kind,
        scalar_type,
        segments: Vec::new(),
        next_id,
    };
    let mut free_id = 0;
    for segment in entry.segments {
        let part = read_part(segment, (&index.metric, options), reader, run)?;
        let (first, len) = (part.id(0), part.len);
        let ascend = !matches!(&part.ids, Ids::Listed(ids) if !ids.is_sorted_by(|a, b| a < b));
        verify!(
            ascend && (free_id..next_id).contains(&first) && part.id(len - 1) < next_id,
            "its ids are out of order"
        );
        free_id = part.id(len - 1) + 1;
        index.push(part);
    }
    Ok(index)
}

fn read_part(
    entry: SegmentEntry,
    (metric, options): (&Metric, IndexOptions),
    reader: &mut Reader,
    run: &Run,
) -> Result<Segment> {
    let SegmentEntry { len, tiny, .. } = entry;
    let ids = match entry.first_id {
        Some(first) => Ids::From(first),
        None => Ids::Listed(Arc::new(reader.array(len, 1)?)),
    };
    let weights = entry.weighted.then(|| reader.array(len, 1)).transpose()?;
    let removed = if entry.has_removed {
        reader.array::<u64>(len.div_ceil(64), 1)?.to_vec()
    } else {
        Vec::new()
    };
    let gone: usize = removed.iter().map(|word| word.count_ones() as usize).sum();
    let spare_bits = removed.get(len / 64).map_or(0, |word| word >> (len % 64));
    verify!(
        gone < len && spare_bits == 0,
        "a segment has no live point, or removes one that it lacks"
    );
    let given =
        entry.given.map(|floats| read_store(floats, reader, len, metric.dim())).transpose()?;
    verify!(
        given.is_some() == (options.shape(metric).is_none() || TreeSegment::keeps_given(metric)),
        "its points do not suit its metric"
    );

    let structure = match (options.shape(metric), entry.tree, given) {
        (None, None, Some(given)) => Structure::Scan(ScanSegment::new(given, metric, run)?),
        (Some(shape), Some(TreeEntry { nodes, columns, error }), given) => {
            let dim = metric.embedded_dim();
            let tree = Tree {
                shape,
                dim,
                nodes: reader.array(nodes, 1)?,
                regions: reader.array(nodes, shape.region_len(dim))?,
                rows: reader.array(stride(len), 1)?,
                columns: read_store(columns, reader, stride(len), dim)?,
                slots: None.into(),
            };
            verify!(tree.is_sound(len, run)?, "its tree is malformed");
            Structure::Tree(TreeSegment { tree, given, error, tiny })
        }
        _ => return Err(Error::BadFile("a segment does not suit the kind of index".into())),
    };
    Ok(Segment {
        live: len - gone,
        tombstones: Arc::new(removed),
        ..Segment::new(structure, len, ids, weights)
    })
}
