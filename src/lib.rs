//! Exact nearest neighbours: a parallel, vectorised kd-tree, ball tree and scan.
//!
//! ```
//! use knnrs::{Blueprint, Formula, Index, Kind, Metric, PerQuery, Points, Request, Run};
//!
//! let run = Run::new(knnrs::thread_count(None)?);
//! let points = Points::new(&[2.0, 3.0, 5.0, 4.0, 9.0, 6.0], 2);
//! let metric = Metric::new(Formula::Euclidean, 2)?;
//! let index = Index::build(points, None, metric, Blueprint::of(Kind::KdTree), &run)?;
//!
//! let request = Request::of(Points::new(&[5.0, 7.0], 2));
//! let nearest = index.nearest(request, 1, PerQuery::UNBOUNDED, &run)?;
//! assert_eq!((nearest.ids[0], nearest.distances[0]), (1, 3.0));
//! # Ok::<(), knnrs::Error>(())
//! ```
//!
//! Each line of this map uses only the lines below it.
//!
//! | Modules | Job |
//! |---|---|
//! | `python` | Converts arguments, releases the GIL, maps errors |
//! | `format` | Index files |
//! | `index`, `sparse`, `matrix` | What users search: dense points, sparse points, given distances |
//! | `answer` | Each kind of query, for anything that can be searched |
//! | `tree`, `kdtree`, `balltree` | The shared build and traversal, and each tree's bound |
//! | `scan`, `brute`, `screen` | The scan, and the codes that rule most points out |
//! | `collect` | What a search keeps: the nearest, those in range, counts, densities |
//! | `metric` | Reference distances, and the norms that bound them |
//! | `points`, `pool`, `simd`, `memory`, `error` | Arrays, threads, vectors, allocation, failure |

mod answer;
mod balltree;
mod brute;
mod collect;
mod error;
pub mod format;
mod index;
mod kdtree;
mod matrix;
mod memory;
mod metric;
mod points;
mod pool;
#[cfg(feature = "python")]
mod python;
mod scan;
mod screen;
mod simd;
mod sparse;
mod tree;

pub use answer::{Listing, Neighbourhoods, Neighbours, Smoothing};
pub use collect::{Kernel, PerQuery};
pub use error::{Error, Result};
pub use index::{
    Blueprint, Index, Kind, MOST_ROWS, NodeView, Outline, Region, Request, Rows, Trace,
};
pub use matrix::nearest_in_rows;
pub use metric::{Callback, Family, Formula, Metric, Moments};
pub use points::{Float, Floats, Points, Store};
pub use pool::{Progress, Run, Watcher, limit_threads, recent_thread_count, thread_count};
pub use simd::Level;
pub use sparse::{SparseRows, SparseScan};
pub use tree::Split;
