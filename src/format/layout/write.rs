//! From an index to a manifest and arrays, which are borrowed and not copied.

use zerocopy::IntoBytes;

use super::manifest::{IndexEntry, Manifest, SegmentEntry, Storage, StructureEntry, TreeEntry};
use crate::Result;
use crate::base::points::Store;
use crate::format::container::Writer;
use crate::index::{Ids, Index, Segment, SegmentKind, Structure, TreeSegment};

type Arrays<'a> = Vec<&'a [u8]>;

/// The file of an index, an attachment or both.
pub fn write<'a>(index: Option<&'a Index>, attachment: Option<&'a [u8]>) -> Result<Writer<'a>> {
    let mut arrays = Vec::new();
    let index = index.map(|index| write_index(index, &mut arrays));
    arrays.extend(attachment);
    Writer::new(&Manifest { index, attachment_size: attachment.map(<[u8]>::len) }, arrays)
}

fn write_index<'a>(index: &'a Index, arrays: &mut Arrays<'a>) -> IndexEntry {
    // JSON has no infinity.
    let finite = |&length: &f64| if length.is_finite() { length } else { 0.0 };
    IndexEntry {
        options: index.options,
        metric: index.metric.kind().clone(),
        dim: index.dim,
        boxsize: index.metric.boxsize().map(|lengths| lengths.iter().map(finite).collect()),
        storage: match index.kind {
            SegmentKind::Tree(_) | SegmentKind::Scan => Storage::Dense,
            SegmentKind::Bits => Storage::Bits,
            SegmentKind::Sparse => Storage::Sparse,
        },
        scalar_type: index.scalar_type,
        next_id: index.next_id,
        segments: index.segments.iter().map(|segment| write_segment(segment, arrays)).collect(),
    }
}

fn write_segment<'a>(segment: &'a Segment, arrays: &mut Arrays<'a>) -> SegmentEntry {
    let first_id = match &segment.ids {
        Ids::From(first) => Some(*first),
        Ids::Listed(ids) => {
            arrays.push(ids.as_bytes());
            None
        }
    };
    if let Some(weights) = &segment.weights {
        arrays.push(weights.as_bytes());
    }
    let has_tombstones = !segment.tombstones.is_empty();
    if has_tombstones {
        arrays.push(segment.tombstones.as_bytes());
    }
    SegmentEntry {
        len: segment.len,
        first_id,
        weighted: segment.weights.is_some(),
        has_tombstones,
        structure: write_structure(&segment.structure, arrays),
    }
}

fn write_structure<'a>(structure: &'a Structure, arrays: &mut Arrays<'a>) -> StructureEntry {
    match structure {
        Structure::Tree(tree) => StructureEntry::Tree(write_tree(tree, arrays)),
        Structure::Scan(scan) => {
            arrays.push(scan.points.bytes());
            StructureEntry::Scan { points: scan.points.scalar_type() }
        }
        Structure::Bits(scan) => {
            arrays.push(scan.rows.as_bytes());
            arrays.push(&scan.slices);
            StructureEntry::Bits
        }
        Structure::Sparse(scan) => {
            let rows = scan.rows();
            arrays.push(rows.offsets.as_bytes());
            arrays.push(rows.columns.as_bytes());
            arrays.push(rows.values.bytes());
            StructureEntry::Sparse {
                entries: rows.columns.len(),
                values: rows.values.scalar_type(),
            }
        }
    }
}

fn write_tree<'a>(segment: &'a TreeSegment, arrays: &mut Arrays<'a>) -> TreeEntry {
    let tree = &segment.tree;
    arrays.extend(segment.given.as_ref().map(Store::bytes));
    arrays.push(tree.nodes.as_bytes());
    arrays.push(tree.regions.as_bytes());
    arrays.push(tree.rows.as_bytes());
    arrays.push(tree.columns.bytes());
    TreeEntry {
        given: segment.given.as_ref().map(Store::scalar_type),
        nodes: tree.nodes.len(),
        columns: tree.columns.scalar_type(),
        error: segment.error,
        tiny: segment.tiny,
    }
}
