//! Seeded property tests that hold every index, at every SIMD level, to a naive full scan.

mod cases;
mod checksum;
mod forged;

use cases::{Case, cases};
use knnrs::{
    Index, Level, Listing, Neighbourhoods, Neighbours, PerQuery, Points, Request, Run, format,
};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestCaseResult};

/// The points that one query may be given, as (distance, id), in order.
type Ranking = Vec<(f64, isize)>;

/// The ranking of each query, among the ids for which `allows(query, id)` holds.
fn rankings(case: &Case, allows: impl Fn(usize, usize) -> bool) -> Vec<Ranking> {
    let dim = case.metric.dim();
    let mut rankings = Vec::new();
    for (number, query) in case.queries.chunks(dim).enumerate() {
        let mut ranking = Vec::new();
        for (id, point) in case.points.chunks(dim).enumerate() {
            if allows(number, id) {
                ranking.push((case.metric.distance(query, point).unwrap(), id as isize));
            }
        }
        ranking.sort_by(|a, b| a.partial_cmp(b).unwrap());
        rankings.push(ranking);
    }
    rankings
}

fn check_nearest(
    index: &Index,
    request: Request,
    k: usize,
    rankings: &[Ranking],
    run: &Run,
) -> TestCaseResult {
    let unfilled = (f64::INFINITY, index.next_id() as isize);
    let places = |ranking: &Ranking| {
        (0..k).map(|rank| *ranking.get(rank).unwrap_or(&unfilled)).collect::<Vec<_>>()
    };
    let (distances, ids) = rankings.iter().flat_map(places).unzip();
    prop_assert_eq!(
        index.nearest(request, k, PerQuery::UNBOUNDED, run)?,
        Neighbours { ids, distances }
    );
    Ok(())
}

/// Each radius lies on the query's `k`-th neighbour.
fn check_within(
    index: &Index,
    request: Request,
    k: usize,
    rankings: &[Ranking],
    run: &Run,
) -> TestCaseResult {
    let mut radii = Vec::new();
    let mut counts = Vec::new();
    let mut expected = Neighbourhoods { offsets: vec![0], ids: vec![], distances: vec![] };
    for ranking in rankings {
        let radius = ranking.get(k - 1).map_or(f64::INFINITY, |entry| entry.0);
        let count = ranking.partition_point(|entry| entry.0 <= radius);
        expected.distances.extend(ranking[..count].iter().map(|entry| entry.0));
        expected.ids.extend(ranking[..count].iter().map(|entry| entry.1));
        expected.offsets.push(expected.ids.len());
        radii.push(radius);
        counts.push(count);
    }
    let listing = Listing { with_distances: true, sorted: true };
    prop_assert_eq!(index.within(request, PerQuery::Each(&radii), listing, run)?, expected);
    prop_assert_eq!(index.count(request, PerQuery::Each(&radii), run)?, counts);
    Ok(())
}

/// Puts the queries of `case` to `index`, under the filters of `request`.
fn check(
    index: &Index,
    case: &Case,
    request: Request,
    rankings: &[Ranking],
    run: &Run,
) -> TestCaseResult {
    let queries = Points::new(&case.queries, case.metric.dim());
    let request = Request { points: Some(queries.into()), ..request };
    let k = case.k.min(index.len());
    check_nearest(index, request, k, rankings, run)?;
    check_within(index, request, k, rankings, run)
}

/// An index that got its last points later, and then lost each id that is 1 modulo `step`.
fn changed_index(case: &Case, step: usize, run: &Run) -> knnrs::Result<Index> {
    let dim = case.metric.dim();
    let first = (case.len() * 7).div_ceil(8);
    let later = Points::new(&case.points[first * dim..], dim);
    let removed: Vec<i64> = (1..case.len() as i64).step_by(step).collect();
    case.index(0..first, run).with(later, None, run)?.without(&removed, run)
}

fn bytes_of(index: &Index, run: &Run) -> Vec<u8> {
    let mut bytes = Vec::new();
    format::Image::of(index).unwrap().write_to(&mut bytes, run).unwrap();
    bytes
}

fn config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn every_level_gives_the_answers_of_a_full_scan(case in cases()) {
        let rankings = rankings(&case, |_, _| true);
        for level in Level::available() {
            let run = Run::new(2).at_level(level);
            check(&case.index(0..case.len(), &run), &case, Request::default(), &rankings, &run)?;
        }
    }

    #[test]
    fn a_changed_and_reloaded_index_answers_for_its_live_points(case in cases(), step in 2..12_usize) {
        let run = Run::new(2);
        let file = bytes_of(&changed_index(&case, step, &run)?, &run);
        let loaded = format::from_bytes(file, None, &run)?.index.unwrap();
        check(&loaded, &case, Request::default(), &rankings(&case, |_, id| id % step != 1), &run)?;
    }

    #[test]
    fn tombstones_a_mask_and_groups_filter_together(
        case in cases(),
        step in 2..12_usize,
        kept_of_16 in 0..=16_usize,
        groups in 1..5_i64,
    ) {
        let run = Run::new(2);
        let mask: Vec<u8> = (0..case.len()).map(|id| u8::from(id * 7 % 16 < kept_of_16)).collect();
        let by_id: Vec<i64> = (0..case.len() as i64).map(|id| id / 20 % groups).collect();
        let queries = case.queries.len() / case.metric.dim();
        let by_query: Vec<i64> = (0..queries as i64).map(|query| query % 3).collect();
        let request = Request { points: None, mask: Some(&mask), groups: Some((&by_id, Some(&by_query))) };
        let allows = |query: usize, id: usize| id % step != 1 && mask[id] != 0 && by_id[id] != by_query[query];
        check(&changed_index(&case, step, &run)?, &case, request, &rankings(&case, allows), &run)?;
    }

    #[test]
    fn a_file_does_not_depend_on_the_level_or_the_threads(case in cases()) {
        let file = |run: Run| bytes_of(&case.index(0..case.len(), &run), &run);
        let first = file(Run::new(1));
        for level in Level::available() {
            prop_assert!(file(Run::new(3).at_level(level)) == first, "{} differs", level.name());
        }
    }
}
