//! The manifest of a file, field by field as the manual specifies it.

use serde::{Deserialize, Serialize};

use crate::base::points::ScalarType;
use crate::index::IndexOptions;
use crate::metric::MetricKind;

/// `I` is [`IndexEntry`], or its counterpart in an earlier version.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest<I> {
    pub index: Option<I>,
    pub attachment_size: Option<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IndexEntry {
    pub options: IndexOptions,
    pub metric: MetricKind,
    pub dim: usize,
    /// 0 for an open axis.
    pub boxsize: Option<Vec<f64>>,
    pub storage: Storage,
    #[serde(rename = "type")]
    pub scalar_type: ScalarType,
    pub next_id: i64,
    pub segments: Vec<SegmentEntry>,
}

/// With the options and the metric, this gives the kind of the segments.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Storage {
    Dense,
    Bits,
    Sparse,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SegmentEntry {
    pub len: usize,
    /// `None` if the ids are listed.
    pub first_id: Option<i64>,
    pub weighted: bool,
    pub has_tombstones: bool,
    pub structure: StructureEntry,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
pub enum StructureEntry {
    Tree(TreeEntry),
    Scan { points: ScalarType },
    Bits,
    Sparse { entries: usize, values: ScalarType },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TreeEntry {
    pub given: Option<ScalarType>,
    pub nodes: usize,
    pub columns: ScalarType,
    pub error: f64,
    pub tiny: bool,
}
