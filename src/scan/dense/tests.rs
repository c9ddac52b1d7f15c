//! The screen leaves few points to measure. Other tests hold the answers to a full scan.

use super::refine::Answers;
use super::search::{Share, Tile};
use super::{Scan, pass};
use crate::base::points::Points;
use crate::base::pool::Run;
use crate::base::samples::noise;
use crate::base::simd::{LANES, Level};
use crate::metric::{Metric, MetricKind, StoredRows};
use crate::query::Filter;

const POINTS: usize = 4096;
const QUERIES: usize = 12;
const DIM: usize = 48;

/// Keeps the k smallest distances of each query, and counts all that it is offered.
struct Counter {
    k: usize,
    nearest: Vec<Vec<f64>>,
    offered: usize,
}

impl Answers for Counter {
    fn quota(&self) -> usize {
        self.k
    }

    fn limit(&self, at: usize) -> f64 {
        self.nearest[at].get(self.k - 1).copied().unwrap_or(f64::INFINITY)
    }

    fn offer(&mut self, at: usize, distances: &[[f64; LANES]], rows: &[u32], _: u32) -> usize {
        let distances = &distances.as_flattened()[..rows.len()];
        let within = distances.iter().filter(|&&distance| distance <= self.limit(at)).count();
        self.offered += rows.len();
        self.nearest[at].extend(distances);
        self.nearest[at].sort_by(f64::total_cmp);
        self.nearest[at].truncate(self.k);
        within
    }
}

/// The points, and then the queries, from a function of the row and of each coordinate's place.
fn draw(coordinate: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    (0..(POINTS + QUERIES) * DIM).map(|at| coordinate(at / DIM, at)).collect()
}

/// The most points that a query is offered on average, at any level.
fn offered(values: &[f64], name: &str, k: usize) -> usize {
    let metric = Metric::new(MetricKind::named(name).unwrap(), DIM).unwrap();
    let (points, queries) = values.split_at(POINTS * DIM);
    let points = Points::new(points, DIM);
    let numbers: Vec<u32> = (0..QUERIES as u32).collect();
    let at_level = |level: Level| {
        let run = Run::new(1).at_level(level);
        let scan = Scan::build(points, points.scalar_type(), &metric, &run).unwrap();
        let mut prepared = Vec::new();
        metric.prepare_queries(Points::new(queries, DIM), &numbers, level, &mut prepared);
        let tile = Tile {
            queries: &numbers,
            prepared: &prepared,
            stored: StoredRows { metric: &metric, points, lengths: &scan.lengths },
            base: 0,
            share: Share::WHOLE,
            filter: &Filter::default(),
            run: &run,
        };
        let mut counter = Counter { k, nearest: vec![Vec::new(); QUERIES], offered: 0 };
        pass::search(scan.screen.as_ref().unwrap(), tile, &mut Vec::new(), &mut counter).unwrap();
        assert!(counter.nearest.iter().all(|distances| distances.len() == k));
        counter.offered / QUERIES
    };
    Level::available().into_iter().map(at_level).max().unwrap()
}

#[test]
fn few_more_than_k_points_are_measured() {
    let values = draw(|_, at| noise(at));
    for name in ["euclidean", "manhattan", "chebyshev", "cosine", "inner_product"] {
        for k in [1, 2, 10, 100] {
            let count = offered(&values, name, k);
            assert!(count <= 2 * k + 16, "{count} for k = {k} under {name}");
        }
    }
}

#[test]
fn neither_an_offset_nor_heavy_tails_nor_far_clusters_blunt_the_codes() {
    let offset = draw(|_, at| 1e9 + noise(at));
    let tails = draw(|_, at| noise(at) / noise(at + 1_000_000).abs().cbrt());
    let clusters = draw(|row, at| 1e4 * noise(2_000_000 + row % 7 * DIM + at % DIM) + noise(at));
    let small_clusters =
        draw(|row, at| 1e4 * noise(2_000_000 + row % 19 * DIM + at % DIM) + noise(at));
    for values in [offset, tails, clusters, small_clusters] {
        assert!(offered(&values, "euclidean", 5) <= 40);
    }
}

#[test]
fn masses_of_copies_and_of_zero_vectors_are_not_gone_through() {
    let copies = draw(|row, at| if row % 2 == 0 { noise(at % DIM) } else { noise(at) });
    assert!(offered(&copies, "euclidean", 5) <= 40);
    let zeros = draw(|row, at| if row % 3 == 0 { 0.0 } else { noise(at) });
    assert!(offered(&zeros, "cosine", 5) <= 40);
    assert!(offered(&zeros, "inner_product", 5) <= 40);
}

#[test]
fn floats_take_over_where_bytes_are_too_coarse() {
    let loud = draw(|_, at| if at % DIM < 12 { 1e3 * noise(at).signum() } else { noise(at) });
    let quiet = draw(|_, at| if at % DIM == 0 { 3e2 * noise(at).signum() } else { noise(at) });
    for values in [loud, quiet] {
        assert!(offered(&values, "euclidean", 5) <= POINTS / 8);
    }
}
