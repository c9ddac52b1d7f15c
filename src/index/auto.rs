//! Choosing between a tree and the scan, by counting a tree's work on samples of the data.
//!
//! Nothing is timed, so the choice is repeatable.

use std::sync::Mutex;

use super::kinds::TreeSearch;
use super::{Algorithm, Batch, Index, IndexOptions, Request};
use crate::Result;
use crate::base::points::{Float, Points, Store, any_type, spread};
use crate::base::pool::{Run, lock};
use crate::metric::{Family, Metric, MetricKind};
use crate::query::{self, PerQuery};
use crate::tree::Trail;

const PROBES: usize = 24;

impl Algorithm {
    /// The kind of index that should find about `k` neighbours among `points` soonest.
    pub fn fastest(points: Points, metric: &Metric, k: usize, run: &Run) -> Self {
        let (len, dim) = (points.len(), metric.embedded_dim());
        let tree = match metric.kind().family() {
            // A callable need not be a true metric.
            _ if matches!(metric.kind(), MetricKind::Callable(_)) => return Self::Scan,
            Family::Unstructured => return Self::Scan,
            Family::Triangle => Self::BallTree,
            Family::Minkowski | Family::Embedded => Self::KdTree,
        };
        if tree == Self::KdTree && (dim <= 4 || len <= 512 && dim <= 16) {
            return tree;
        }
        // A bad row is left for the build, which knows its number.
        let probed = probe(points, (metric, tree), k, &Run::new(run.threads).at_level(run.level));
        let Ok(Some(Work { measured, growth })) = probed else { return Self::Scan };
        let (len, dim) = (len as f64, dim as f64);
        // Nanoseconds for a query, fitted to the timings of `benchmarks/studies.py`.
        let (in_tree, in_scan) = match tree {
            Self::KdTree => {
                // Work that grows with the points is that of whole clusters. The queries of a
                // packet share it, and the scan too leaves out the other clusters.
                let scanned = if growth > 0.9 { measured.max(len / 64.0) } else { len };
                let in_scan =
                    3000.0 + (150.0 + 4.0 * dim) * k as f64 + scanned * (dim + 40.0) / 330.0;
                (measured * (dim + 2.0) * (0.27 - 0.2 * growth), in_scan)
            }
            _ => (3.0 * measured, len),
        };
        if in_tree < in_scan { tree } else { Self::Scan }
    }
}

/// What a tree on all the points would do for a query.
struct Work {
    /// How many points it would measure.
    measured: f64,
    /// The power of the number of points with which that grows, from 0 to 1.
    growth: f64,
}

/// Estimates the work from how it grows between two samples. `None` if they give no hope.
fn probe(
    points: Points,
    (metric, kind): (&Metric, Algorithm),
    k: usize,
    run: &Run,
) -> Result<Option<Work>> {
    let len = points.len();
    if len < 256 {
        return Ok(None);
    }
    let queries = sample(points, spread(len, PROBES).map(|row| len - 1 - row));
    let measure = |size: usize| -> Result<f64> {
        let index = Index::build(
            sample(points, spread(len, size)).points(points.dim),
            None,
            metric.clone(),
            IndexOptions::of(kind),
            run,
        )?;
        let trail = Mutex::new(Trail::default());
        let batch = Batch::new(&index, Request::of(queries.points(points.dim)), run)?;
        let search = TreeSearch { trail: Some(&trail), ..TreeSearch::new(&batch) };
        query::nearest(&search, (k + 1).min(size), PerQuery::UNBOUNDED, run)?;
        Ok(lock(&trail).points as f64 / PROBES as f64)
    };
    let large = (len / 16).max(1024).max((1 << 16) / points.dim).min(len).min(1 << 15);
    let small = large / 4;
    let in_small = measure(small)?;
    if small >= 1024 && in_small > 0.9 * small as f64 {
        return Ok(None);
    }
    // With so few columns a tree keeps up with the scan however its work grows from here.
    if points.dim <= 16 && in_small < small as f64 / 5.0 {
        return Ok(Some(Work { measured: in_small, growth: 0.0 }));
    }
    let in_large = measure(large)?;
    let growth = ((in_large / in_small).ln() / (large as f64 / small as f64).ln()).clamp(0.0, 1.0);
    // The exponent falls as the points come to fill their space.
    let measured = in_large * (len as f64 / large as f64).powf(growth * growth.sqrt());
    Ok(Some(Work { measured, growth }))
}

fn sample(points: Points, rows: impl Iterator<Item = usize>) -> Store {
    any_type!(points.values, values => {
        let sample: Vec<_> = rows.flat_map(|row| &values[row * points.dim..][..points.dim]).copied().collect();
        Float::store(sample.into())
    })
}
