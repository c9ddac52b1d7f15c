//! The scan of bits against the reference distances of the same points as numbers.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestRng};

use super::query::Queries;
use super::*;
use crate::base::points::Points;
use crate::base::simd::{F64s, Level, Simd, u32x8};
use crate::metric::{Counts, Metric, MetricKind, Scale};
use crate::query::{self, Collector, Filter, Kth, PerQuery, Searcher};

/// Rows of 0 and 1, each with its own density, from none to all.
fn random_bits(rng: &mut impl Rng, len: usize, dim: usize) -> Vec<u8> {
    let mut values = Vec::new();
    for _ in 0..len {
        let quarters = rng.next_u32() % 5;
        values.extend((0..dim).map(|_| u8::from(rng.next_u32() % 4 < quarters)));
    }
    values
}

fn bit_metrics(dim: usize) -> impl Iterator<Item = Metric> {
    let metrics = MetricKind::all().into_iter().filter_map(move |kind| Metric::new(kind, dim).ok());
    metrics.filter(|metric| metric.bits().is_some())
}

fn rngs() -> impl Strategy<Value = TestRng> {
    Just(()).prop_perturb(|(), rng| rng)
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(0), ..Config::default() })]

    #[test]
    fn rows_come_back_as_they_went_in(
        mut rng in rngs(),
        len in 1..1200_usize,
        dim in 1..200_usize,
    ) {
        let values = random_bits(&mut rng, len, dim);
        for level in Level::available() {
            let run = Run::new(2).at_level(level);
            let packed = pack(Points::new(&values, dim), &run).unwrap().bytes;
            let built = BitScan::build(&packed, dim, &run).unwrap();
            let arrays = (built.rows.to_vec().into(), built.slices.to_vec().into());
            let scan = BitScan::from_arrays(arrays.0, arrays.1, dim, &run).unwrap();
            prop_assert_eq!(&scan.ones, &built.ones);

            for count in [3, len] {
                let rows: Vec<u32> = (0..count).map(|_| rng.next_u32() % len as u32).collect();
                let mut read = vec![u8::MAX; count * dim.div_ceil(8)];
                scan.read(&rows, &mut read, &run).unwrap();
                for (&row, packed) in rows.iter().zip(read.chunks(dim.div_ceil(8))) {
                    let mut point = vec![9; dim];
                    unpack(packed, &mut point);
                    prop_assert_eq!(&point, &values[row as usize * dim..][..dim]);
                    let ones: u32 = point.iter().copied().map(u32::from).sum();
                    prop_assert_eq!(pack::count_ones(packed), ones);
                }
            }
        }
    }

    #[test]
    fn the_threshold_is_the_fewest_shared_ones_of_any_point_within_the_limit(
        mut rng in rngs(),
        dim in 1..40_u32,
        limit in prop_oneof![Just(0.0), Just(0.5), Just(1.0), 0.0..2.0],
    ) {
        let values = random_bits(&mut rng, 1, dim as usize);
        let in_query: u32 = values.iter().copied().map(u32::from).sum();
        for metric in bit_metrics(dim as usize) {
            let kind = metric.bits().unwrap();
            let points = Points::new(&values, dim as usize);
            let queries = Queries::new(points, &metric, kind, &Run::new(1)).unwrap();
            let mut query = queries.get(0).unwrap();
            for _ in 0..20 {
                let ends = [rng.next_u32() % (dim + 1), rng.next_u32() % (dim + 1)];
                let block = Summary {
                    fewest_ones: ends[0].min(ends[1]),
                    most_ones: ends[0].max(ends[1]),
                    first_row: 0,
                };
                let is_within = |both: u32, in_point: u32| {
                    let [both, in_query, in_point, dim] =
                        [both, in_query, in_point, dim].map(f64::from);
                    let exists = both <= in_point && in_query + in_point - both <= dim;
                    exists && kind.distance(Counts { both, in_query, in_point, dim }) <= limit
                };
                let fewest = (0..=in_query).find(|&both| {
                    (block.fewest_ones..=block.most_ones).any(|ones| is_within(both, ones))
                });
                prop_assert_eq!(query.threshold(kind, block, limit), fewest, "{}", metric.name());
            }
        }
    }
}

#[test]
fn a_file_must_give_each_row_one_slot() {
    for rows in [vec![0, 0, 1], vec![0, 1, 3]] {
        let slices = vec![0; BitScan::slice_bytes(3, 5)];
        assert!(BitScan::from_arrays(rows.into(), slices.into(), 5, &Run::new(1)).is_err());
    }
}

/// Counts the points that another collector is offered.
#[derive(Clone)]
struct Offers<'a, C> {
    collector: C,
    count: &'a AtomicUsize,
}

impl<C: Collector> Collector for Offers<'_, C> {
    const NARROWS: bool = C::NARROWS;

    fn begin(&mut self, query: usize) {
        self.collector.begin(query);
    }

    fn limit(&self) -> f64 {
        self.collector.limit()
    }

    fn kth(&self) -> Kth {
        self.collector.kth()
    }

    fn offer<S: Simd>(&mut self, simd: S, keys: F64s<S>, positions: u32x8<S>, wanted: u8) {
        self.count.fetch_add(wanted.count_ones() as usize, Relaxed);
        self.collector.offer(simd, keys, positions, wanted);
    }

    fn settle<S: Simd>(&mut self, simd: S) {
        self.collector.settle(simd);
    }

    fn merge<S: Simd>(&mut self, simd: S, other: &mut Self) {
        self.collector.merge(simd, &mut other.collector);
    }

    fn finish<S: Simd>(&mut self, simd: S) {
        self.collector.finish(simd);
    }
}

/// One query, whose offers are counted.
struct Watched<'a> {
    search: BitSearch<'a>,
    query: Points<'a>,
    offers: AtomicUsize,
}

impl Searcher for Watched<'_> {
    fn queries(&self) -> usize {
        1
    }

    fn positions(&self) -> usize {
        ROWS
    }

    fn scale(&self) -> Scale {
        Scale::Linear
    }

    fn search<C: Collector>(&self, only: Option<&[u32]>, collector: &C, run: &Run) -> Result<()> {
        let counting = Offers { collector: collector.clone(), count: &self.offers };
        self.search.search(self.query, only, &counting, run)
    }
}

const ROWS: usize = 20_000;
const DIM: usize = 128;

/// The points that are offered for the 10 nearest to the first, and those whose distances would be
/// computed if their limit were known from the start.
fn work(values: &[u8], metric: &Metric) -> [usize; 2] {
    let run = Run::new(1);
    let scan =
        BitScan::build(&pack(Points::new(values, DIM), &run).unwrap().bytes, DIM, &run).unwrap();
    let segments = &[BitSegment { scan: &scan, base: 0 }];
    let search = BitSearch { segments, metric, filter: Filter::default() };
    let watched = Watched { search, query: Points::new(&values[..DIM], DIM), offers: 0.into() };
    let limit = query::nearest(&watched, 10, PerQuery::UNBOUNDED, &run).unwrap().distances[9];

    let kind = metric.bits().unwrap();
    let mut query = Queries::new(watched.query, metric, kind, &run).unwrap().get(0).unwrap();
    let mut reached = 0;
    for (block, &summary) in scan.summaries.iter().enumerate() {
        let Some(threshold) = query.threshold(kind, summary, limit) else { continue };
        reached += dispatch!(run.level, simd => {
            let mut counters = Counters::new(simd, DIM).unwrap();
            let lanes = scan.block(block).count(simd, &query.columns, threshold, &mut counters);
            pack::count_ones(lanes.as_slice()) as usize
        });
    }
    [watched.offers.into_inner(), reached]
}

#[test]
fn the_thresholds_rule_out_almost_every_point() {
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::XorShift);
    let values: Vec<u8> =
        (0..ROWS * DIM).map(|_| u8::from(rng.next_u32().is_multiple_of(3))).collect();
    for metric in bit_metrics(DIM) {
        let [offers, reached] = work(&values, &metric);
        assert!(offers.max(reached) < ROWS / 50, "{}: {offers} and {reached}", metric.name());
    }
}

#[test]
fn ties_lose_by_row_without_being_offered() {
    for metric in bit_metrics(DIM) {
        let [offers, _] = work(&[1, 0].repeat(ROWS * DIM / 2), &metric);
        assert!(offers < 100, "{}: {offers}", metric.name());
    }
}
