//! Seeded property tests that hold every index, at every SIMD level, to a naive full scan.

mod cases;

use cases::{Case, cases};
use knnrs::{
    Index, Level, Listing, Neighbourhoods, Neighbours, PerQuery, Points, Request, Run, format,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// For each query, every live point as (distance, id), in order.
fn rankings(case: &Case, live: impl Fn(usize) -> bool) -> Vec<Vec<(f64, isize)>> {
    let rank = |query: &[f64]| {
        let points = case.points.chunks(case.metric.dim()).enumerate().filter(|&(id, _)| live(id));
        let mut ranking: Vec<_> = points
            .map(|(id, point)| (case.metric.distance(query, point).unwrap(), id as isize))
            .collect();
        ranking.sort_by(|a, b| a.partial_cmp(b).unwrap());
        ranking
    };
    case.queries.chunks(case.metric.dim()).map(rank).collect()
}

fn check(
    index: &Index,
    case: &Case,
    rankings: &[Vec<(f64, isize)>],
    run: &Run,
) -> Result<(), TestCaseError> {
    let (request, k) =
        (Request::of(Points::new(&case.queries, case.metric.dim())), case.k.min(index.len()));
    let (distances, ids) = rankings.iter().flat_map(|ranking| &ranking[..k]).copied().unzip();
    prop_assert_eq!(
        index.nearest(request, k, PerQuery::UNBOUNDED, run)?,
        Neighbours { ids, distances }
    );

    let radii: Vec<f64> = rankings.iter().map(|ranking| ranking[k - 1].0).collect();
    let inside = || {
        rankings
            .iter()
            .zip(&radii)
            .map(|(ranking, &radius)| ranking.iter().take_while(move |entry| entry.0 <= radius))
    };
    let counts: Vec<usize> = inside().map(Iterator::count).collect();
    let offsets = (0..=counts.len()).map(|query| counts[..query].iter().sum()).collect();
    let ((distances, ids), listing) =
        (inside().flatten().copied().unzip(), Listing { with_distances: true, sorted: true });
    prop_assert_eq!(
        index.within(request, PerQuery::Each(&radii), listing, run)?,
        Neighbourhoods { offsets, ids, distances }
    );
    prop_assert_eq!(index.count(request, PerQuery::Each(&radii), run)?, counts);
    Ok(())
}

fn bytes_of(index: &Index, run: &Run) -> Vec<u8> {
    let mut bytes = Vec::new();
    format::Image::of(index).unwrap().write_to(&mut bytes, run).unwrap();
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_level_gives_the_answers_of_a_full_scan(case in cases()) {
        let rankings = rankings(&case, |_| true);
        for level in Level::available() {
            let run = Run::new(2).at_level(level);
            check(&case.index(0..case.len(), &run), &case, &rankings, &run)?;
        }
    }

    #[test]
    fn a_changed_and_reloaded_index_answers_for_its_live_points(case in cases(), step in 2..12_usize) {
        let (run, dim, first) = (Run::new(2), case.metric.dim(), (case.len() * 7).div_ceil(8));
        let removed: Vec<i64> = (1..case.len() as i64).step_by(step).collect();
        let index = case.index(0..first, &run).with(Points::new(&case.points[first * dim..], dim), None, &run)?.without(&removed, &run)?;
        let loaded = format::from_bytes(bytes_of(&index, &run), None, &run)?.index.unwrap();
        check(&loaded, &case, &rankings(&case, |id| id % step != 1), &run)?;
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
