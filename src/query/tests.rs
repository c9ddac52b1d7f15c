//! The collectors, held to a plain sort on keys of every kind.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::base::simd::{F64s, LANES, Level, SimdBase, bits, dispatch, first_lanes, u32x8};

/// One query, whose points arrive with these keys and positions in this order.
struct Stream<'a> {
    keys: &'a [f64],
    positions: &'a [u32],
    scale: Scale,
    /// The points that the collector could not rule out before they were offered.
    offered: std::cell::Cell<usize>,
}

impl Searcher for Stream<'_> {
    fn queries(&self) -> usize {
        1
    }

    fn positions(&self) -> usize {
        self.keys.len()
    }

    fn scale(&self) -> Scale {
        self.scale
    }

    fn search<C: Collector>(&self, only: Option<&[u32]>, collector: &C, run: &Run) -> Result<()> {
        if only.is_some_and(<[u32]>::is_empty) {
            return Ok(());
        }
        let mut collector = collector.clone();
        collector.begin(0);
        for (keys, positions) in self.keys.chunks(LANES).zip(self.positions.chunks(LANES)) {
            let present = first_lanes(keys.len());
            dispatch!(run.level, simd => {
                let keys = F64s::load_array(simd, padded(keys));
                let positions = u32x8::load_array(simd, padded(positions));
                let within = present & bits(keys.simd_le(collector.limit()));
                let unbeaten = within & !collector.kth().beaten(keys, positions);
                self.offered.set(self.offered.get() + unbeaten.count_ones() as usize);
                collector.offer(simd, keys, positions, within);
                collector.settle(simd);
            });
        }
        dispatch!(run.level, simd => collector.finish(simd));
        run.outcome()
    }
}

fn padded<T: Copy + Default>(values: &[T]) -> [T; LANES] {
    std::array::from_fn(|lane| values.get(lane).copied().unwrap_or_default())
}

/// Each turns a uniform number from -1 to 1 into a key.
const PATTERNS: [fn(f64) -> f64; 8] = [
    |x| x,
    |x| x - 2.0,
    |x| (x * 4.0).round(),
    |x| (x * 1.57).tan().powi(9),
    |x| x.signum() * 0.5_f64.powf((x.abs() * 1080.0).round()),
    |x| 3.0 + (x * 9.0).round() * 2.0 * f64::EPSILON,
    |x| -3.0 + (x * 9.0).round() * 2.0 * f64::EPSILON,
    |x| if x > -0.8 { f64::INFINITY } else { x },
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn lists_are_in_the_order_of_distance_and_position(
        numbers in prop::collection::vec(-1.0..1.0_f64, 1..1500).no_shrink(),
        pattern in select(PATTERNS.to_vec()),
        k in select(vec![1, 2, 7, 16, 33, 60, 300, 1000]),
        scale in select(vec![Scale::Linear, Scale::Squared]),
        stride in select(vec![1, 1499]),
    ) {
        let key = |&x: &f64| match scale {
            Scale::Squared => pattern(x).abs(),
            // Adding zero turns -0 into 0.
            Scale::Linear => pattern(x) + 0.0,
        };
        let keys: Vec<f64> = numbers.iter().map(key).collect();
        let positions: Vec<u32> = (0..keys.len() as u32).map(|at| at * stride % 1511).collect();
        let entry = |(&key, &position): (&f64, &u32)| (scale.distance(key), position as isize);
        let mut ranking: Vec<_> = keys.iter().zip(&positions).map(entry).collect();
        ranking.sort_by(|a, b| a.partial_cmp(b).unwrap());
        let (distances, ids): (Vec<_>, Vec<_>) = ranking.into_iter().unzip();
        let k = k.min(keys.len());
        let inside = distances.partition_point(|&distance| distance <= distances[k - 1]);

        let stream = Stream { keys: &keys, positions: &positions, scale, offered: 0.into() };
        for level in Level::available() {
            let run = Run::new(1).at_level(level);
            let found = nearest(&stream, k, PerQuery::UNBOUNDED, &run)?;
            prop_assert_eq!((&found.distances[..], &found.ids[..]), (&distances[..k], &ids[..k]));

            let listing = Listing { with_distances: true, sorted: true };
            let found = within(&stream, PerQuery::Same(distances[k - 1]), listing, &run)?;
            prop_assert_eq!(&found.distances[..], &distances[..inside]);
            prop_assert_eq!(&found.ids[..], &ids[..inside]);
        }
    }
}

/// How many of 20,000 points a search for the `k` nearest has to offer.
fn points_offered(k: usize, key: impl Fn(u32) -> f64) -> usize {
    let positions: Vec<u32> = (0..20_000).collect();
    let keys: Vec<f64> = positions.iter().map(|&position| key(position)).collect();
    let scale = Scale::Linear;
    let stream = Stream { keys: &keys, positions: &positions, scale, offered: 0.into() };
    nearest(&stream, k, PerQuery::UNBOUNDED, &Run::new(1)).unwrap();
    stream.offered.get()
}

#[test]
fn the_limit_follows_the_kth_key() {
    for k in [1, 10, 100, 1000] {
        let scrambled = |position: u32| f64::from(position.wrapping_mul(0x9E37_79B9).cast_signed());
        // A perfect limit lets through about k (1 + ln(n / k)) points in random order.
        let unavoidable = k as f64 * (1.0 + (20_000.0 / k as f64).ln());
        assert!((points_offered(k, scrambled) as f64) < 1.5 * unavoidable + 16.0, "{k}");
    }
}

#[test]
fn a_mass_of_ties_loses_by_position() {
    for k in [1, 10, 100, 1000] {
        assert!(points_offered(k, |_| -7.0) < 2 * k + 32, "{k}");
    }
}
