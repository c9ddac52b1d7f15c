//! The bounds of every tier hold, at every level, on points that strain them.

use proptest::prelude::*;

use super::*;
use crate::base::points::{Points, ScalarType};
use crate::base::pool::Run;
use crate::base::simd::tile::Operands;
use crate::base::simd::{SimdBase, dispatch, ones};
use crate::metric::{Metric, MetricKind, StoredRows};

const POINTS: usize = 70;
const QUERIES: usize = 7;
const METRICS: [&str; 5] = ["euclidean", "manhattan", "chebyshev", "cosine", "inner_product"];

/// Each turns a number from -1 to 1, and the column that it is in, into a coordinate.
const PATTERNS: [fn(f64, usize) -> f64; 9] = [
    |x, _| x,
    |x, _| (3.0 * x).round() + 3.0,
    |x, _| (127.0 * x).round() + 128.0,
    |x, _| (127.0 * x).round(),
    |x, _| 1e9 + x,
    |x, _| (1.57 * x).tan().powi(3),
    |x, _| 1e-30 * x,
    |x, column| x * 10_f64.powi(column as i32 % 13 - 6),
    |x, _| f64::from(x > 0.9),
];

/// The key in a screen's units, in float64.
fn true_key(screen: &Screen, metric: &Metric, query: &[f64], point: &[f64]) -> f64 {
    let distance = metric.distance(query, point).unwrap();
    let unit = screen.coding.unit;
    match screen.coding.tier {
        Tier::Euclidean if metric.is_cosine() => 2.0 * distance * unit * unit,
        Tier::Euclidean => (distance * unit).powi(2),
        Tier::InnerProduct => distance * unit * unit,
        _ => distance * unit,
    }
}

/// The sums of the coded queries with one block, and the terms of its points.
fn compare(
    screen: &Screen,
    stored: StoredRows,
    tier: Tier,
    block: usize,
    coded: &CodedQueries,
) -> (Vec<[i32; BLOCK]>, Terms) {
    let coding = screen.coding;
    let mut terms = screen.terms[block];
    let mut lines = Lines::zeroed(coding.lines_per_block(tier)).unwrap();
    let mut embedder = Embedder::new(stored).unwrap();
    let mut quantiser = Quantiser::new(coding).unwrap();
    quantiser.code_points(tier, &screen.cells[0], &mut embedder, &mut lines, &mut terms);
    if coding.own_bytes && tier == coding.tier {
        pack_rows(&coding, stored.points, &terms, &mut lines);
    }
    let mut sums = vec![[0; BLOCK]; coded.queries.len()];
    let layout = coding.layout(tier);
    coding
        .compare(tier, Operands { layout, block: &lines, queries: &coded.codes, sums: &mut sums });
    (sums, terms)
}

fn check_tier(screen: &Screen, stored: StoredRows, tier: Tier, queries: &[f64]) {
    let StoredRows { metric, points, .. } = stored;
    let coding = screen.coding;
    let dim = coding.dim;
    let embedded =
        metric.embed_all(Points::new(queries, dim), "X", &Run::new(1)).unwrap().coordinates;
    let has_direction =
        |&at: &u32| !metric.is_equally_far_from_all(&embedded[at as usize * dim..][..dim]);
    let chosen: Vec<u32> = (0..QUERIES as u32).filter(has_direction).collect();
    let embedded =
        EmbeddedQueries { points: Points::new(&embedded, dim), units: &[coding.unit; QUERIES] };
    let mut coded = CodedQueries::default();
    let mut quantiser = Quantiser::new(coding).unwrap();
    quantiser.code_queries(tier, &screen.cells[0], embedded, &chosen, &mut coded).unwrap();
    // Unit vectors are themselves rounded.
    let slack = if metric.is_cosine() { 1e-14 * coding.unit } else { 0.0 };

    let mut point = vec![0.0; dim];
    for block in 0..screen.terms.len() {
        let (sums, terms) = compare(screen, stored, tier, block, &coded);
        for ((&at, query), sums) in coded.queries.iter().zip(&coded.terms).zip(&sums) {
            for lane in ones(terms.present) {
                points.read(terms.rows[lane] as usize, &mut point);
                let key = true_key(screen, metric, &queries[at as usize * dim..][..dim], &point);
                let slack = slack * (2.0 * key.abs().sqrt() + slack);
                // The limit is the key itself, or far above it, or under it.
                let at_key = ((key + slack) as f32).next_up();
                for limit in [at_key, 1e3 * at_key.abs(), at_key - 0.3 * at_key.abs(), 0.0] {
                    let bound = tier.slack(query, limit, coding.rounding());
                    let estimates = dispatch!(coding.level, simd => {
                        let in_floats = tier != coding.tier;
                        bound.estimates(simd, in_floats, &terms, sums, lane / STRIP).to_array()
                    });
                    let estimate = estimates[lane % STRIP];
                    let Bounds { lower, upper } = bound.bounds(&terms, lane, estimate);
                    let case =
                        format!("{tier:?} at {}: {lower} {key} {upper}", coding.level.name());
                    let slack = slack + 1e-6 * key.abs();
                    assert!(f64::from(upper) >= key.min(limit.into()) - slack, "{case}");
                    if limit >= at_key {
                        assert!(estimate <= bound.ceiling(&terms), "{case}");
                        assert!(f64::from(lower) <= key + slack, "{case}");
                    }
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 120,
        rng_seed: prop::test_runner::RngSeed::Fixed(0),
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_key_is_between_its_bounds_and_passes_the_test(
        numbers in prop::sample::select(vec![1, 3, 16, 37, 130])
            .prop_flat_map(|dim| prop::collection::vec(-1.0..1.0_f64, (POINTS + QUERIES) * dim)),
        pattern in 0..PATTERNS.len(),
        name in prop::sample::select(METRICS.to_vec()),
        stretch in prop::sample::select(vec![1.0, 1.0, 1.01, 40.0]),
    ) {
        let dim = numbers.len() / (POINTS + QUERIES);
        let values: Vec<f64> =
            numbers.iter().enumerate().map(|(at, &x)| PATTERNS[pattern](x, at % dim)).collect();
        let (points, queries) = values.split_at(POINTS * dim);
        let mut queries: Vec<f64> = queries.iter().map(|value| value * stretch).collect();
        queries[..dim].copy_from_slice(&points[..dim]);
        let metric = Metric::new(MetricKind::named(name).unwrap(), dim).unwrap();
        for level in Level::available() {
            let run = Run::new(1).at_level(level);
            let points = Points::new(points, dim);
            let floats = points.convert(ScalarType::F64, &run).unwrap();
            let store = points.in_bytes(&run).unwrap().unwrap_or(floats);
            let points = store.points(dim);
            let lengths = metric.lengths(points, &run).unwrap();
            let stored = StoredRows { metric: &metric, points, lengths: &lengths };
            let screen = Screen::build(stored, ScalarType::F64, &run).unwrap().unwrap();
            check_tier(&screen, stored, screen.coding.tier, &queries);
            if !metric.is_inner_product() {
                check_tier(&screen, stored, Tier::Floats(screen.coding.norm()), &queries);
            }
        }
    }
}
