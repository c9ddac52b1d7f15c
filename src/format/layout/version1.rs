//! The manifest of version 1, and its translation. The arrays are those of version 2.

use serde::Deserialize;

use super::manifest::{self, Storage, StructureEntry};
use crate::base::points::ScalarType;
use crate::index::{Algorithm, IndexOptions};
use crate::metric::MetricKind;
use crate::tree::Split;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IndexEntry {
    blueprint: Blueprint,
    metric: MetricKind,
    dim: usize,
    boxsize: Option<Vec<f64>>,
    wide: bool,
    next_id: i64,
    segments: Vec<SegmentEntry>,
}

#[derive(Deserialize)]
struct Blueprint {
    kind: Algorithm,
    split: Split,
    leaf_size: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SegmentEntry {
    len: usize,
    first_id: Option<i64>,
    weighted: bool,
    has_removed: bool,
    tiny: bool,
    given: Option<ScalarType>,
    tree: Option<TreeEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TreeEntry {
    nodes: usize,
    columns: ScalarType,
    error: f64,
}

impl From<IndexEntry> for manifest::IndexEntry {
    fn from(old: IndexEntry) -> Self {
        let Blueprint { kind, split, leaf_size } = old.blueprint;
        Self {
            options: IndexOptions { split, leaf_size, ..IndexOptions::of(kind) },
            metric: old.metric,
            dim: old.dim,
            boxsize: old.boxsize,
            storage: Storage::Dense,
            scalar_type: if old.wide { ScalarType::F64 } else { ScalarType::F32 },
            next_id: old.next_id,
            segments: old.segments.into_iter().map(Into::into).collect(),
        }
    }
}

impl From<SegmentEntry> for manifest::SegmentEntry {
    fn from(old: SegmentEntry) -> Self {
        let structure = match old.tree {
            Some(TreeEntry { nodes, columns, error }) => {
                let SegmentEntry { given, tiny, .. } = old;
                StructureEntry::Tree(manifest::TreeEntry { given, nodes, columns, error, tiny })
            }
            // A scan without points is then refused, since its arrays do not fill the file.
            None => StructureEntry::Scan { points: old.given.unwrap_or(ScalarType::F64) },
        };
        Self {
            len: old.len,
            first_id: old.first_id,
            weighted: old.weighted,
            has_tombstones: old.has_removed,
            structure,
        }
    }
}
