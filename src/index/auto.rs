//! Choosing between a tree and the scan, by counting a tree's work on samples of the data.
//!
//! Nothing is timed, so the choice is repeatable.

use std::sync::Mutex;

use super::search::Search;
use super::{Blueprint, Index, Kind, Request};
use crate::Result;
use crate::answer;
use crate::collect::PerQuery;
use crate::metric::{Family, Formula, Metric};
use crate::points::{Float, Points, Store, spread, typed};
use crate::pool::{Run, lock};
use crate::tree::Trail;

const PROBES: usize = 24;

impl Kind {
    /// The kind of index that should find about `k` neighbours among `points` soonest.
    pub fn fastest(points: Points, metric: &Metric, k: usize, run: &Run) -> Self {
        let (len, dim) = (points.len(), metric.embedded_dim());
        let tree = match metric.formula().family() {
            // A callable need not be a true metric.
            _ if matches!(metric.formula(), Formula::Callable(_)) => return Self::Scan,
            Family::Unstructured => return Self::Scan,
            Family::Triangle => Self::BallTree,
            Family::Minkowski | Family::Embedded => Self::KdTree,
        };
        if tree == Self::KdTree && (dim <= 4 || len <= 512 && dim <= 16) {
            return tree;
        }
        // A bad row is left for the build, which knows its number.
        let probed =
            points_measured(points, (metric, tree), k, &Run::new(run.threads).at_level(run.level));
        let Ok(Some(measured)) = probed else { return Self::Scan };
        let (len, dim) = (len as f64, dim as f64);
        // Nanoseconds for a query.
        let (in_tree, in_scan) = match tree {
            Self::KdTree => (
                measured * (dim + 8.0) * crate::knob(7, 100) as f64 / 1000.0,
                2000.0 + len * (dim + 24.0) / 350.0,
            ),
            _ => (3.0 * measured, len),
        };
        if crate::knob(8, 0) == 1 {
            eprintln!("measured {measured} tree {in_tree} scan {in_scan}");
        }
        if in_tree < in_scan { tree } else { Self::Scan }
    }
}

/// Estimates how many points a tree on all of them would measure for a query, from how that
/// number grows between two samples. `None` if the samples give no hope.
fn points_measured(
    points: Points,
    (metric, kind): (&Metric, Kind),
    k: usize,
    run: &Run,
) -> Result<Option<f64>> {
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
            Blueprint::of(kind),
            run,
        )?;
        let trail = Mutex::new(Trail::default());
        let mut search = Search::new(&index, Request::of(queries.points(points.dim)), run)?;
        search.trail = Some(&trail);
        answer::nearest(&search, (k + 1).min(size), PerQuery::UNBOUNDED, run)?;
        Ok(lock(&trail).points as f64 / PROBES as f64)
    };
    let large = (len / 16).clamp(len.min(1024), 1 << 15);
    let small = large / 4;
    let in_small = measure(small)?;
    if small >= 1024 && in_small > 0.9 * small as f64 {
        return Ok(None);
    }
    let in_large = measure(large)?;
    let growth = ((in_large / in_small).ln() / (large as f64 / small as f64).ln()).clamp(0.0, 1.0);
    if crate::knob(8, 0) == 1 {
        eprintln!("{small} {in_small} {large} {in_large} growth {growth}");
    }
    // The exponent falls as the points come to fill their space.
    Ok(Some(in_large * (len as f64 / large as f64).powf(growth * growth.sqrt())))
}

fn sample(points: Points, rows: impl Iterator<Item = usize>) -> Store {
    typed!(points.values, values => {
        let sample: Vec<_> = rows.flat_map(|row| &values[row * points.dim..][..points.dim]).copied().collect();
        Float::store(sample.into())
    })
}
