//! Exact nearest neighbours: a parallel, vectorised kd-tree, ball tree and scan.
//!
//! ```
//! use knnrs::{IndexOptions, MetricKind, Index, Algorithm, Metric, PerQuery, Points, Request, Run};
//!
//! let run = Run::new(knnrs::thread_count(None)?);
//! let points = Points::new(&[2.0, 3.0, 5.0, 4.0, 9.0, 6.0], 2);
//! let metric = Metric::new(MetricKind::Euclidean, 2)?;
//! let index = Index::build(points, None, metric, IndexOptions::of(Algorithm::KdTree), &run)?;
//!
//! let request = Request::of(Points::new(&[5.0, 7.0], 2));
//! let nearest = index.nearest(request, 1, PerQuery::UNBOUNDED, &run)?;
//! assert_eq!((nearest.ids[0], nearest.distances[0]), (1, 3.0));
//! # Ok::<(), knnrs::Error>(())
//! ```
//!
//! Each line of this map uses the lines below it. `docs/architecture.md` has a glossary, and
//! follows one query through them.
//!
//! | Modules | Job |
//! |---|---|
//! | `python` | Reads arguments, releases the GIL, maps errors |
//! | `format`, `cluster` | Index files; DBSCAN, spanning trees and HDBSCAN |
//! | `index` | Ids, changes, filters and `auto`, over any kind of segment |
//! | `tree`, `scan` | The build and the walk that both trees share; the scans |
//! | `bound`, `kdtree`, `balltree` | How a node bounds its points, and each tree's way |
//! | `query` | The kinds of query, each written once for every kind of index |
//! | `metric` | Reference distances, and the norms that bound them |
//! | `base`, `tuning` | Errors, memory, arrays, threads and vectors; every threshold |

mod balltree;
mod base;
mod bound;
mod cluster;
pub mod format;
mod index;
mod kdtree;
mod metric;
#[cfg(feature = "python")]
mod python;
mod query;
mod scan;
mod tree;
mod tuning;

pub use base::error::{Error, Result};
pub use base::points::{Floats, Points, Scalar, ScalarType, Scalars, Store};
pub use base::pool::{
    Progress, Run, Watcher, assign_cores, recent_thread_count, set_thread_count, thread_count,
};
pub use base::simd::Level;
pub use cluster::{
    DbscanLabels, DbscanOptions, DistanceMatrix, Edge, HdbscanLabels, HdbscanOptions, Reachability,
    Selection, hdbscan,
};
pub use index::{
    Algorithm, BoxRequest, Index, IndexOptions, MOST_ROWS, NanPolicy, NodeView, Outline, PointSet,
    PointStore, Region, Request, Trace,
};
pub use metric::{
    Arguments, BitMetric, BitParameters, Callback, Counts, Family, GowerParameters, MOST_COLUMNS,
    MahalanobisParameters, Metric, MetricKind, MinkowskiParameters, Moments,
    NanEuclideanParameters, SeuclideanParameters, SparseSum, Statistic, Value,
};
pub use query::{Kernel, Listing, Neighbourhoods, Neighbours, PerQuery, Smoothing};
pub use scan::matrix::nearest_in_rows;
pub use scan::sparse::{SparseColumns, SparseRows};
pub use tree::Split;
