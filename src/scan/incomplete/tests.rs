//! No key may rule out a row that is within the limit, and on ordinary tables keys must prune.

use proptest::prelude::*;

use super::bound::CodedQuery;
use super::{BoxTree, FAN_OUT};
use crate::base::points::Points;
use crate::base::pool::Run;
use crate::base::simd::{Level, dispatch};
use crate::metric::{GowerParameters, Metric, MetricKind};

/// Each turns numbers from -1 to 1 into coordinates that strain float32 in another way.
const PATTERNS: [fn(f64) -> f64; 8] = [
    |x| x,
    |x| (2.0 * x).round(),
    |x| 1e9 * x.signum() + x,
    |x| (1.57 * x).tan().powi(9),
    |x| 1e-170 * x,
    |x| 1e150 * x,
    |x| 0.5_f64.powf((400.0 * x.abs()).round()),
    |x| x.signum() + (40.0 * x).round() * 1e-8,
];
const SIZES: [f64; 7] = [1.0, 1.0, 0.3, 0.0, 1e-9, 1e-310, 1e100];

fn nan_euclidean(dim: usize) -> Metric {
    Metric::new(MetricKind::NanEuclidean(Default::default()), dim).unwrap()
}

fn gower(ranges: Vec<f64>, categorical: Vec<usize>, w: Option<Vec<f64>>) -> Metric {
    let dim = ranges.len();
    Metric::new(MetricKind::Gower(GowerParameters { ranges, categorical, w }), dim).unwrap()
}

fn coded(tree: &BoxTree, query: &[f64]) -> CodedQuery {
    let mut codes = vec![0.0; query.len()];
    tree.coder.code(query, &mut codes);
    let mut coded = CodedQuery::default();
    coded.set(&tree.coder, &codes).unwrap();
    coded
}

fn box_key(tree: &BoxTree, query: &CodedQuery, height: usize, node: usize, level: Level) -> f32 {
    let group = tree.group(height, node / FAN_OUT);
    dispatch!(level, simd => query.to_boxes(simd, group)[node % FAN_OUT])
}

/// Each row is in one leaf, and it and every box around it pass at the row's own distance.
fn assert_keys_are_bounds(metric: &Metric, values: &[f64], level: Level) {
    let dim = metric.dim();
    let (query, values) = values.split_at(dim);
    let run = Run::new(1).at_level(level);
    let tree = BoxTree::build(Points::new(values, dim), metric, &run).unwrap().unwrap();
    let coded = coded(&tree, query);
    let mut seen = vec![0; values.len() / dim];
    for leaf in 0..tree.levels[0].nodes {
        for (slot, &row) in tree.rows(leaf).iter().enumerate() {
            seen[row as usize] += 1;
            let distance = metric.distance(query, &values[row as usize * dim..][..dim]).unwrap();
            let cutoff = tree.coder.cutoff(distance);
            let (passed, keys) = dispatch!(level, simd => {
                let keys = coded.to_leaf(simd, tree.leaf(leaf), cutoff).expect("the leaf passes");
                (keys.within(cutoff), keys.values())
            });
            assert!(passed >> slot & 1 == 1, "row {row} at {distance}");
            assert!(keys.as_flattened()[slot] <= cutoff, "row {row} at {distance}");
            for height in 0..tree.levels.len() {
                let node = leaf / FAN_OUT.pow(height as u32);
                assert!(box_key(&tree, &coded, height, node, level) <= cutoff, "row {row}");
            }
        }
    }
    assert!(seen.iter().all(|&count| count == 1));
}

/// A seeded stream of numbers from -1 to 1.
fn uniform(mut state: u64) -> impl FnMut() -> f64 {
    move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        ..ProptestConfig::with_cases(600)
    })]

    #[test]
    fn no_key_exceeds_the_cutoff_of_its_distance(
        columns in prop::collection::vec((0..SIZES.len(), 0..SIZES.len(), any::<bool>()), 1..12),
        rows in prop_oneof![1..70_usize, 500..700_usize],
        pattern in 0..PATTERNS.len(),
        missing in prop::sample::select(vec![0.0, 0.1, 0.8]),
        seed in any::<u64>(),
    ) {
        let dim = columns.len();
        let mut random = uniform(seed);
        let mut value =
            || if random().abs() < missing { f64::NAN } else { PATTERNS[pattern](random()) };
        let values: Vec<f64> = (0..(rows + 1) * dim).map(|_| value()).collect();
        let ranges = columns.iter().map(|column| SIZES[column.0]).collect();
        let mut weights: Vec<f64> = columns.iter().map(|column| SIZES[column.1]).collect();
        weights[0] = weights[0].max(1e-320);
        let categorical = (0..dim).filter(|&axis| columns[axis].2).collect();
        for metric in [nan_euclidean(dim), gower(ranges, categorical, Some(weights))] {
            for level in Level::available() {
                assert_keys_are_bounds(&metric, &values, level);
            }
        }
    }
}

/// The mean numbers of leaves and of rows that pass at the distance of a query's tenth neighbour.
fn work(metric: &Metric, values: &[f64]) -> [usize; 2] {
    const QUERIES: usize = 10;
    let dim = metric.dim();
    let level = Level::chosen();
    let (queries, values) = values.split_at(QUERIES * dim);
    let tree = BoxTree::build(Points::new(values, dim), metric, &Run::new(2)).unwrap().unwrap();
    let mut leaves = 0;
    let mut rows = 0;
    for query in queries.chunks(dim) {
        let mut distances: Vec<f64> =
            values.chunks(dim).map(|point| metric.distance(query, point).unwrap()).collect();
        let cutoff = tree.coder.cutoff(*distances.select_nth_unstable_by(9, f64::total_cmp).1);
        let coded = coded(&tree, query);
        for leaf in 0..tree.levels[0].nodes {
            leaves += usize::from(box_key(&tree, &coded, 0, leaf, level) <= cutoff);
            let passed = dispatch!(level, simd => {
                let keys = coded.to_leaf(simd, tree.leaf(leaf), cutoff);
                keys.map_or(0, |keys| keys.within(cutoff))
            });
            rows += (passed << (32 - tree.rows(leaf).len())).count_ones() as usize;
        }
    }
    [leaves / QUERIES, rows / QUERIES]
}

#[test]
fn boxes_prune_a_table_with_gaps_an_offset_and_a_column_of_serial_numbers() {
    let mut random = uniform(1);
    let mut values = Vec::new();
    for row in 0..32_000 {
        let point = [1e9 + random(), random(), random(), (4.0 * random()).round(), f64::from(row)];
        // The queries come first, and are complete.
        values.extend(point.map(|x| if row >= 10 && random().abs() < 0.02 { f64::NAN } else { x }));
    }
    let [leaves, rows] = work(&gower(vec![2.0; 5], vec![3, 4], None), &values);
    assert!(leaves < 250 && rows < 20, "{leaves} of 1000 leaves, and {rows} rows");
}

#[test]
fn the_screen_passes_few_wide_rows_despite_an_outlier() {
    let mut random = uniform(2);
    let mut value = || if random().abs() < 0.1 { f64::NAN } else { 1e6 + 1e-3 * random() };
    let mut values: Vec<f64> = (0..3000 * 40).map(|_| value()).collect();
    values[5000] = 1e30;
    let [_, rows] = work(&nan_euclidean(40), &values);
    assert!(rows < 15, "{rows} rows");
}
