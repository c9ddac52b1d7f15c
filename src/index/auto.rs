//! Choosing between a tree and the scan.
//!
//! What decides it is how well a tree prunes, which depends on the data far more than on the
//! number of columns. So a tree is built on a small sample, and the share of its points that a
//! search measures goes into a model that was fitted to timings. Nothing is timed here, so the
//! choice is repeatable.

use std::sync::Mutex;

use super::kinds::TreeSearch;
use super::{Algorithm, Batch, Index, IndexOptions, Request, SegmentKind};
use crate::Result;
use crate::base::points::{Points, spread};
use crate::base::pool::{Run, lock};
use crate::metric::{Family, Metric, Norm};
use crate::query::{self, PerQuery};
use crate::tree::Trail;
use crate::tuning::auto as tuning;

impl Algorithm {
    /// The kind of index that should find about `k` neighbours among `points` soonest.
    pub fn fastest(points: Points, metric: &Metric, k: usize, run: &Run) -> Self {
        // No tree prunes bits as cheaply as they are scanned. The first rows tell well enough.
        let first_rows = points.slice(0..points.len().min(points.rows_per_task()));
        if SegmentKind::Bits.holds(first_rows, metric, run).unwrap_or(true) {
            return Self::Scan;
        }
        // The probe may meet a bad row. That is left for the build, which knows its number.
        let probe = Run::new(1).at_level(run.level);
        let choice = match metric.family() {
            // A callable need not be a true metric.
            Family::Triangle if metric.is_callable() => Ok(Self::Scan),
            Family::Triangle => ball_tree_or_scan(points, metric, &probe),
            Family::Minkowski | Family::Embedded => kd_tree_or_scan(points, metric, k, &probe),
            Family::Unstructured => Ok(Self::Scan),
        };
        choice.unwrap_or(Self::Scan)
    }

    /// The inputs of the model, in the order of its weights.
    pub fn features(
        points: Points,
        metric: &Metric,
        k: usize,
        run: &Run,
    ) -> Result<[f64; tuning::WEIGHTS.len()]> {
        let share = libm::log(measured_share(points, metric, Algorithm::KdTree, run)?);
        // The model says little beyond the sizes that it was fitted to.
        let len = libm::log(points.len().clamp(1_000, 4_000_000) as f64 / 30_000.0);
        let dim = libm::log(metric.embedded_dim() as f64 / 16.0);
        let k = libm::log(k.min(100) as f64 / 5.0);
        let is_manhattan = metric.space().is_some_and(|space| space.norm == Norm::Manhattan);
        let moves = metric.moves_points();
        Ok([
            1.0,
            share,
            len,
            dim,
            k,
            share * share,
            share * len,
            share * dim,
            dim * dim,
            is_manhattan.into(),
            moves.into(),
        ])
    }
}

fn kd_tree_or_scan(points: Points, metric: &Metric, k: usize, run: &Run) -> Result<Algorithm> {
    let dim = metric.embedded_dim();
    if tuning::always_suits_a_tree(points.len(), dim) {
        return Ok(Algorithm::KdTree);
    }
    if !tuning::is_worth_probing(points.len(), dim) {
        return Ok(Algorithm::Scan);
    }
    let features = Algorithm::features(points, metric, k, run)?;
    let terms = features.iter().zip(tuning::WEIGHTS).map(|(feature, weight)| feature * weight);
    let log_tree_over_scan = terms.sum::<f64>() + tuning::log_advantage_of_scan(run.level);
    Ok(if log_tree_over_scan < 0.0 { Algorithm::KdTree } else { Algorithm::Scan })
}

fn ball_tree_or_scan(points: Points, metric: &Metric, run: &Run) -> Result<Algorithm> {
    let prunes = points.len() >= tuning::FEWEST_POINTS_FOR_A_BALL_TREE
        && measured_share(points, metric, Algorithm::BallTree, run)? < tuning::BALL_TREE_SHARE;
    Ok(if prunes { Algorithm::BallTree } else { Algorithm::Scan })
}

/// The share of the points of a sample that a tree measures to find a query's nearest.
fn measured_share(points: Points, metric: &Metric, algorithm: Algorithm, run: &Run) -> Result<f64> {
    let len = points.len();
    let size = tuning::sample_size(len, points.dim);
    let rows: Vec<u32> = spread(len, size).map(|row| row as u32).collect();
    let sample = points.select(&rows, run)?;
    let options =
        IndexOptions { leaf_size: Some(tuning::LEAF_SIZE), ..IndexOptions::of(algorithm) };
    let index = Index::build(sample.points(points.dim), None, metric.clone(), options, run)?;

    // The queries are points of the sample, each of which finds itself first.
    let rows: Vec<u32> = spread(size, tuning::QUERIES.min(size)).map(|at| rows[at]).collect();
    let queries = points.select(&rows, run)?;
    let batch = Batch::new(&index, Request::of(queries.points(points.dim)), run)?;
    if !matches!(index.kind, SegmentKind::Tree(_)) {
        return Ok(1.0);
    }
    let trail = Mutex::new(Trail::default());
    let search = TreeSearch { trail: Some(&trail), ..TreeSearch::new(&batch) };
    query::nearest(&search, size.min(2), PerQuery::UNBOUNDED, run)?;
    let measured = lock(&trail).points.max(1);
    Ok(measured as f64 / (rows.len() * size) as f64)
}
