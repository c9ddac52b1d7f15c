//! The bounds against the dense reference distances, and the work that they spare.

use std::sync::Mutex;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestRng};

use super::bounds::Bounds;
use super::overlaps::{Overlaps, load};
use super::rows::Row;
use super::search::{Work, Worker};
use super::shortlist::Demand;
use super::*;
use crate::base::points::{Points, Scalar};
use crate::base::pool::lock;
use crate::base::simd::{Level, Simd, SimdBase, dispatch, f32x16};
use crate::metric::{MetricKind, Scale};
use crate::query::{self, Collector, Filter, PerQuery, Searcher};

const METRICS: [&str; 6] =
    ["euclidean", "sqeuclidean", "manhattan", "cosine", "jaccard", "inner_product"];

/// Each turns numbers from -1 to 1 into values that strain the bounds in another way.
const PATTERNS: [fn(f64) -> f64; 10] = [
    |x| x,
    |x| x.signum(),
    |x| 0.1 * x.signum(),
    |x| (5000.0 * x).round(),
    |x| 1e9 + x,
    |x| (1.57 * x).tan().powi(3),
    |x| 1e-160 * x,
    |x| 1e-320 * x,
    |x| 1e150 * x,
    |x| 10_f64.powf(150.0 - 450.0 * x.abs()).copysign(x),
];

fn metric(name: &str, dim: usize) -> Metric {
    let kind = MetricKind::all().into_iter().find(|kind| kind.name() == name);
    Metric::new(kind.unwrap(), dim).unwrap()
}

fn sparse(values: &[f64], dim: usize) -> SparseRows {
    SparseRows::from_dense(Points::new(values, dim), &Run::new(1)).unwrap()
}

/// Holds the bounds on one strip of `points` to their reference distances from `query`.
#[inline(always)]
fn check_strip<S: Simd>(simd: S, metric: &Metric, query: &[f64], points: &[f64], run: &Run) {
    let dim = query.len();
    let scan = SparseScan::build(sparse(points, dim), metric, run).unwrap();
    let mut embedded = Row::default();
    let extent = scan.embedding.read(simd, &sparse(query, dim), 0, &mut embedded).unwrap();
    let scale = metric.exact_scale(false).unwrap_or(Scale::Linear);
    let bounds = Bounds::new(scan.embedding.sum, scale, extent, &scan.postings);
    let mut overlaps = Overlaps::new(scan.embedding.term());
    overlaps.begin(&scan, &embedded, bounds.quantiser).unwrap();
    overlaps.add_block(simd, 0..STRIP);
    let sums = overlaps.of_strip(simd, &scan, 0).to_array();
    let sizes = scan.sizes.first().map_or(f32x16::splat(simd, 0.0), |sizes| load(simd, sizes));

    for (row, point) in points.chunks(dim).enumerate() {
        let distance = metric.distance(query, point).unwrap();
        let norms = f64::load_padded(simd, &scan.postings.norms[row..=row]);
        let interval = bounds.interval(simd, &[sums[row]; 8], norms);
        let context = format!("{} of {query:?} and {point:?}", metric.name());
        assert!((interval.lower[0]..=interval.upper[0]).contains(&distance), "{context}");
        if interval.exact & 1 == 1 {
            assert_eq!(interval.lower[0].to_bits(), distance.to_bits(), "{context}");
        }
        let cut = bounds.cut(distance);
        assert!(sums[row] >= cut.needed(sizes)[row], "{context}");
        assert_eq!(overlaps.screen(simd, &scan, &(0..STRIP), cut), 1, "{context}");
    }
}

/// The values of `len` rows of 12 columns. Some columns are common, and one may be in every row.
fn rows(len: usize) -> impl Strategy<Value = Vec<f64>> {
    let draws = prop::collection::vec((0.0..1.0, -1.0..1.0), 12 * len);
    (draws, 0.5..1.5, 0..PATTERNS.len()).prop_map(|(draws, density, pattern)| {
        let value = |(at, (chance, number)): (usize, (f64, f64))| {
            if chance < density / (1 + at % 12) as f64 { PATTERNS[pattern](number) } else { 0.0 }
        };
        draws.into_iter().enumerate().map(value).collect()
    })
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(0), ..Config::default() })]

    #[test]
    fn bounds_hold_the_reference_distance(values in rows(STRIP + 1), stranger in rows(1)) {
        let (query, points) = values.split_at(12);
        for level in Level::available() {
            let run = Run::new(1).at_level(level);
            for name in METRICS {
                for query in [query, &stranger, &points[..12]] {
                    let metric = metric(name, 12);
                    dispatch!(level, simd => check_strip(simd, &metric, query, points, &run));
                }
            }
        }
    }
}

/// Queries on one thread, whose work is recorded.
struct Watched<'a> {
    search: SparseSearch<'a>,
    queries: &'a SparseRows,
    work: Mutex<Work>,
}

impl Searcher for Watched<'_> {
    fn queries(&self) -> usize {
        self.queries.len()
    }

    fn positions(&self) -> usize {
        self.search.segments[0].scan.rows.len()
    }

    fn scale(&self) -> Scale {
        Scale::Linear
    }

    fn search<C: Collector>(&self, _: Option<&[u32]>, collector: &C, run: &Run) -> Result<()> {
        let mut collector = collector.clone();
        let mut worker = Worker::new(&self.search, Demand::of(&collector), run);
        for query in 0..self.queries() {
            collector.begin(query);
            worker.answer(self.queries, query, Demand::of(&collector), &mut collector)?;
        }
        *lock(&self.work) = worker.work;
        Ok(())
    }
}

const ROWS: usize = 40_000;
const QUERIES: usize = 10;
const K: usize = 10;

/// The mean work of finding the [`K`] nearest. `entry` draws a row's column and value of a number.
fn work(name: &str, entries: usize, entry: impl Fn(&mut TestRng, usize) -> (u32, f64)) -> Work {
    const DIM: usize = 1 << 20;
    let run = Run::new(1);
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::XorShift);
    let mut matrix = |len: usize| {
        let all = (0..len * entries).map(|at| entry(&mut rng, at % entries));
        let (columns, values): (Vec<u32>, Vec<f64>) = all.unzip();
        let offsets: Vec<u64> = (0..=len).map(|row| (row * entries) as u64).collect();
        SparseRows::from_arrays(
            offsets.into(),
            columns.into(),
            f64::store(values.into()),
            DIM,
            &run,
        )
    };
    let metric = metric(name, DIM);
    let scan = SparseScan::build(matrix(ROWS).unwrap(), &metric, &run).unwrap();
    let segments = &[SparseSegment { scan: &scan, base: 0 }];
    let search = SparseSearch { segments, metric: &metric, filter: Filter::default() };
    let watched = Watched { search, queries: &matrix(QUERIES).unwrap(), work: Mutex::default() };
    query::nearest(&watched, K, PerQuery::UNBOUNDED, &run).unwrap();
    let work = *lock(&watched.work);
    Work {
        postings: work.postings / QUERIES,
        screened: work.screened / QUERIES,
        completed: work.completed / QUERIES,
        measured: work.measured / QUERIES,
    }
}

/// One of the `levels` columns of the group of this number.
fn category(rng: &mut TestRng, group: usize, levels: u32) -> u32 {
    ((group as u32) << 16) + rng.next_u32() % levels
}

fn weight(rng: &mut TestRng) -> f64 {
    1.0 + f64::from(rng.next_u32()) / f64::from(u32::MAX)
}

#[test]
fn few_more_rows_are_measured_than_are_wanted() {
    for name in METRICS {
        let work = work(name, 8, |rng, group| (category(rng, group, 50), weight(rng)));
        assert!(work.measured <= 2 * K && work.completed < ROWS / 5, "{name}: {work:?}");
    }
}

#[test]
fn rows_that_share_no_column_are_not_visited() {
    for name in ["cosine", "jaccard", "inner_product"] {
        let work = work(name, 2, |rng, group| (category(rng, group, 30_000), weight(rng)));
        assert!(work.measured < K && work.screened < ROWS / 30, "{name}: {work:?}");
    }
}

#[test]
fn common_columns_are_read_for_few_rows() {
    let work = work("cosine", 8, |rng, group| match group {
        0..4 => (category(rng, group, 2), 0.1 * weight(rng)),
        _ => (category(rng, group, 50), weight(rng)),
    });
    assert!(work.postings < ROWS / 10 && work.completed < ROWS / 10, "{work:?}");
}

#[test]
fn ties_among_one_hot_rows_are_not_measured() {
    for name in ["euclidean", "manhattan", "jaccard", "inner_product"] {
        assert_eq!(work(name, 2, |rng, group| (category(rng, group, 100), 1.0)).measured, 0);
    }
}

#[test]
fn a_large_column_in_every_row_does_not_loosen_the_bounds() {
    let work = work("euclidean", 4, |rng, group| match group {
        0 => (0, 1e6 + weight(rng)),
        _ => (category(rng, group, 50), weight(rng)),
    });
    assert!(work.measured <= 2 * K, "{work:?}");
}
