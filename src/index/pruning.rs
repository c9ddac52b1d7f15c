//! Tests that count the points which a tree measures, so that they fail if it stops pruning.

use std::sync::Mutex;

use super::kinds::TreeSearch;
use super::{Algorithm, Batch, Index, IndexOptions, Request};
use crate::base::points::Points;
use crate::base::pool::{Run, lock};
use crate::base::samples::noise;
use crate::metric::{Metric, MetricKind, MinkowskiParameters};
use crate::query::{self, Kernel, KernelSum, PerQuery, Smoothing};
use crate::tree::{PairCounts, Trail};

const DIM: usize = 2;
const POINTS: usize = 40_000;
const QUERIES: usize = 200;
const TREES: [Algorithm; 2] = [Algorithm::KdTree, Algorithm::BallTree];

/// Points all over the square from -1 to 1.
fn square(len: usize) -> Vec<f64> {
    (0..len * DIM).map(noise).collect()
}

fn is_on_the_left(values: &[f64]) -> impl Iterator<Item = bool> {
    values.iter().step_by(DIM).map(|&x| x < 0.0)
}

fn build(values: &[f64], weights: Option<&[f64]>, kind: MetricKind, algorithm: Algorithm) -> Index {
    let metric = Metric::new(kind, DIM).unwrap();
    let options = IndexOptions::of(algorithm);
    Index::build(Points::new(values, DIM), weights, metric, options, &Run::new(1)).unwrap()
}

fn named(name: &str) -> MetricKind {
    MetricKind::named(name).unwrap()
}

fn first(values: &[f64], count: usize) -> Points<'_> {
    Points::new(&values[..count * DIM], DIM)
}

/// The points that are measured for each query of a request, in the course of a `job`.
fn work(index: &Index, request: Request, job: impl FnOnce(TreeSearch, &Run)) -> usize {
    let run = Run::new(1);
    let batch = Batch::new(index, request, &run).unwrap();
    let trail = Mutex::new(Trail::default());
    job(TreeSearch { trail: Some(&trail), ..TreeSearch::new(&batch) }, &run);
    let points = lock(&trail).points;
    points / batch.point_set().len()
}

fn work_for_nearest(index: &Index, request: Request) -> usize {
    work(index, request, |search, run| {
        query::nearest(&search, 3, PerQuery::UNBOUNDED, run).unwrap();
    })
}

/// About 7,000 points lie within this radius, and a count should look at those near its rim.
fn work_for_count(index: &Index, values: &[f64]) -> usize {
    work(index, Request::of(first(values, QUERIES)), |search, run| {
        let counts = query::count(&search, PerQuery::Same(0.5), run).unwrap();
        assert!(counts.iter().sum::<usize>() > 5_000 * QUERIES);
    })
}

#[test]
fn a_query_measures_a_few_leaves() {
    let values = square(POINTS);
    for algorithm in TREES {
        for name in ["euclidean", "manhattan", "chebyshev", "haversine"] {
            let index = build(&values, None, named(name), algorithm);
            let work = work_for_nearest(&index, Request::of(first(&values, QUERIES)));
            assert!(work < 400, "{work} under {name} in a {algorithm:?}");
        }
    }
}

#[test]
fn the_nearest_of_another_region_takes_about_as_long_among_ten_times_the_points() {
    for algorithm in TREES {
        let [small, large] = [POINTS / 10, POINTS].map(|len| {
            let values = square(len);
            let groups: Vec<i64> = is_on_the_left(&values).map(i64::from).collect();
            let request = Request { groups: Some((&groups, None)), ..Request::default() };
            work_for_nearest(&build(&values, None, named("euclidean"), algorithm), request)
        });
        assert!(large < 3 * small && large < 1_000, "{small} and {large} in a {algorithm:?}");
    }
}

#[test]
fn a_region_that_is_masked_or_removed_is_not_gone_through() {
    let values = square(POINTS);
    let queries = Request::of(first(&values, QUERIES));
    let mask: Vec<u8> = is_on_the_left(&values).map(u8::from).collect();
    // So few are removed that they stay as tombstones.
    let margin: Vec<i64> =
        (0..POINTS as i64).filter(|&id| values[id as usize * DIM] > 0.6).collect();
    for algorithm in TREES {
        let index = build(&values, None, named("euclidean"), algorithm);
        let masked = work_for_nearest(&index, Request { mask: Some(&mask), ..queries });
        let index = index.without(&margin, &Run::new(1)).unwrap();
        let removed = work_for_nearest(&index, queries);
        assert!(masked < 1_000 && removed < 500, "{masked} and {removed} in a {algorithm:?}");
    }
}

#[test]
fn a_region_of_zero_weights_is_not_gone_through() {
    let values = square(POINTS);
    let weights: Vec<f64> = is_on_the_left(&values).map(f64::from).collect();
    let smoothing = Smoothing { kernel: Kernel::Gaussian, bandwidth: 0.005, atol: 0.0, rtol: 1e-8 };
    let job = KernelSum::new(smoothing, DIM, &weights, weights.iter().sum()).unwrap();
    for algorithm in TREES {
        let index = build(&values, Some(&weights), named("euclidean"), algorithm);
        let work = work(&index, Request::of(first(&values, QUERIES)), |search, run| {
            index.sum_in_trees(search, &job, run).unwrap();
        });
        assert!(work < 1_000, "{work} in a {algorithm:?}");
    }
}

#[test]
fn counts_take_whole_nodes_under_any_norm_and_after_a_removal() {
    let values = square(POINTS);
    let cubic = MetricKind::Minkowski(MinkowskiParameters { p: 3.0, w: None });
    for kind in [named("euclidean"), cubic, named("haversine")] {
        let index = build(&values, None, kind, Algorithm::KdTree);
        let before = work_for_count(&index, &values);
        let after = work_for_count(&index.without(&[7], &Run::new(1)).unwrap(), &values);
        assert!(before.max(after) < 3_000, "{before} and {after} under {}", index.metric().name());
    }
}

#[test]
fn a_fill_value_does_not_end_the_pruning() {
    let mut values = square(POINTS);
    values[POINTS * DIM - 1] = 1e20;
    for algorithm in TREES {
        for name in ["euclidean", "haversine"] {
            let index = build(&values, None, named(name), algorithm);
            let work = work_for_nearest(&index, Request::of(first(&values, QUERIES)));
            assert!(work < 600, "{work} under {name} in a {algorithm:?}");
        }
    }
}

#[test]
fn a_zero_query_is_not_measured_against_every_point() {
    let values = square(POINTS);
    let mut queries = square(QUERIES);
    queries[..QUERIES].fill(0.0);
    for algorithm in TREES {
        let index = build(&values, None, named("cosine"), algorithm);
        let work = work_for_nearest(&index, Request::of(first(&queries, QUERIES)));
        assert!(work < 400, "{work} in a {algorithm:?}");
    }
}

#[test]
fn the_pairs_of_a_set_with_itself_are_measured_once() {
    let values = square(POINTS / 4);
    let index = build(&values, None, named("euclidean"), Algorithm::KdTree);
    let asked = PairCounts { radii: &[0.1, 0.2], query_weights: &[], point_weights: &[] };
    let [own, others] = [POINTS / 4, POINTS / 4 - 1].map(|count| {
        work(&index, Request::of(first(&values, count)), |search, run| {
            search.count_pairs(asked, run).unwrap();
        })
    });
    assert!(10 * own < 7 * others, "{own} against {others}");
}
