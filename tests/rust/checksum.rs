//! One checksum of many answers, and one of many files, which every SIMD level and CPU must give.
//!
//! The first changes only if the cases do. The second also changes with how an index is built.

use crc32fast::Hasher;
use knnrs::{
    Algorithm, Index, IndexOptions, Level, Listing, Metric, PerQuery, Points, Request, Run,
};
use zerocopy::IntoBytes;

use crate::bytes_of;
use crate::cases::metric_kinds;

const ANSWERS: u32 = 2343398833;
const FILES: u32 = 4223465134;

const POINTS: usize = 400;
const QUERIES: usize = 20;

/// Quotients of integers that look random, and which no maths library takes part in.
fn scrambled(len: usize, modulus: u64, divisor: f64) -> Vec<f64> {
    let scramble = |state: u64| {
        let product = state.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        product ^ product >> 29
    };
    (1..=len as u64).map(|at| (scramble(scramble(at)) % modulus) as f64 / divisor).collect()
}

fn add_answers(
    index: &Index,
    queries: Points,
    checksum: &mut Hasher,
    run: &Run,
) -> knnrs::Result<()> {
    const K: usize = 12;
    let nearest = index.nearest(Request::of(queries), K, PerQuery::UNBOUNDED, run)?;
    let radii: Vec<f64> = nearest.distances.chunks(K).map(|distances| distances[K - 1]).collect();
    let listing = Listing { with_distances: true, sorted: true };
    let lists = index.within(Request::of(queries), PerQuery::Each(&radii), listing, run)?;
    let counts = index.count(Request::of(queries), PerQuery::Each(&radii), run)?;
    let own = index.nearest(Request::default(), 2, PerQuery::UNBOUNDED, run)?;
    for ids in [nearest.ids, lists.ids, own.ids] {
        checksum.update(ids.as_bytes());
    }
    for distances in [nearest.distances, lists.distances, own.distances] {
        checksum.update(distances.as_bytes());
    }
    checksum.update(counts.as_bytes());
    Ok(())
}

/// The checksums of the answers and of the files.
fn checksums(run: &Run) -> knnrs::Result<(u32, u32)> {
    let mut answers = Hasher::new();
    let mut files = Hasher::new();
    for (dim, modulus, divisor) in [(3, 9, 10.0), (19, 100_003, 999.0), (70, 2, 1.0)] {
        let values = scrambled((POINTS + QUERIES) * dim, modulus, divisor);
        let (points, queries) = values.split_at(POINTS * dim);
        let queries = Points::new(queries, dim);
        for kind in metric_kinds(dim) {
            let algorithms = [Algorithm::KdTree, Algorithm::BallTree, Algorithm::Scan];
            for algorithm in
                algorithms.into_iter().filter(|algorithm| algorithm.accepts(kind.family()))
            {
                let metric = Metric::new(kind.clone(), dim)?;
                let options = IndexOptions::of(algorithm);
                let index = Index::build(Points::new(points, dim), None, metric, options, run)?
                    .with(queries, None, run)?
                    .without(&[3, 77, POINTS as i64], run)?;
                add_answers(&index, queries, &mut answers, run)?;
                // A file ends in its own CRC, which would cancel the rest of it out of ours.
                files.update(bytes_of(&index, run).last_chunk::<4>().unwrap());
            }
        }
    }
    Ok((answers.finalize(), files.finalize()))
}

#[test]
fn every_level_gives_the_pinned_answers_and_files() {
    for level in Level::available() {
        let found = checksums(&Run::new(2).at_level(level)).unwrap();
        assert_eq!(found, (ANSWERS, FILES), "{}", level.name());
    }
}
