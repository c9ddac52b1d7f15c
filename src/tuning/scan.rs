//! The scan of dense points.
//!
//! Costs are in cycles of one core. They were found on AMD Zen 3, with `python -m benchmarks`.

// The codes.

/// Columns. Beyond this, a float32 sum may be off by several percent, and codes rule out little.
pub const MOST_SCREENED_COLUMNS: usize = 1 << 18;
/// Levels on each side of 0. With sums of 16 bits, what a point's range gains a query's loses, and
/// here their errors add up to least.
pub const POINT_RANGE_IN_SHORT_SUMS: i32 = 90;
/// Words. Ending a run costs as much as one more word, and a longer run takes range from queries.
pub const WORDS_PER_SHORT_RUN: usize = 8;
/// Columns. Narrower rows of bytes keep codes too, since putting them side by side in each search
/// would slow a single query most there, and saves least.
pub const FEWEST_COLUMNS_WITHOUT_CODES: usize = 128;
/// The factor by which mixing coordinates must shrink the steps of codes, to repay its time.
pub const WORTHWHILE_ROTATION: f64 = 0.8;
/// The share of coordinates that a lattice clips. There, a finer step gains what clipping loses.
pub const CLIPPED_SHARE: f64 = 0.002;
/// Coordinates. Enough to find that share.
pub const LATTICE_SAMPLE: usize = 4096;
/// Bytes. Some tens of microseconds of looking for the least and the greatest.
pub const BYTES_PER_TASK: usize = 1 << 20;

/// Rows. Data that bytes do not hold nearly always shows that in so few.
pub const ROWS_TO_TRY_BYTES: usize = 16;

/// How many rows of a new array one task should fill. Two threads that touch the same huge page at
/// once each clear a copy of it, so a task takes two whole pages if that leaves each thread a few.
pub fn rows_to_fill(rows: usize, bytes_per_row: usize, threads: usize) -> usize {
    const TWO_HUGE_PAGES: usize = 4 << 20;
    (TWO_HUGE_PAGES / bytes_per_row.max(1)).min(rows / (4 * threads))
}

// The cells.

/// Points. Enough for a centre, and to notice a point that makes up 3% of the data.
pub const FIRST_SAMPLE: usize = 128;
/// How often a point must be in that sample to be set apart. Rarer copies cost little to measure.
pub const FEWEST_COPIES_IN_SAMPLE: usize = 3;
/// Points. Each is compared with every row of a build, and measured by every query.
pub const MOST_COPIED_POINTS: usize = 16;
/// Points whose nearest neighbours in a sample are found, to tell how close points lie.
pub const SPACING_PROBES: usize = 12;
/// Points are divided into cells if neighbours in the first sample are within this share of the
/// typical distance from the centre. Otherwise every query would reach every cell.
pub const CLUSTERED_SPACING: f64 = 0.4;
/// Points. A query is coded again for each cell, which costs as much as filtering 50 points.
pub const POINTS_PER_CELL: usize = 512;
/// How many times as wide as the gap between sampled neighbours a cell must be, to be halved.
pub const LEAST_SPREAD: f64 = 2.0;
/// The same for a cell that is small enough already. It then holds several clusters, and its codes
/// cannot tell apart the points of one.
pub const LEAST_SPREAD_OF_FEW: f64 = 10.0;
/// How many cells that may lead to, in the place of one.
pub const SMALL_CELLS_PER_CELL: usize = 8;
/// Points for each one in the sample that is divided. That runs on one thread.
pub const POINTS_PER_SAMPLED: usize = 64;
/// Points. It leaves each of the most cells a few.
pub const SECOND_SAMPLE: usize = 2048;
/// Cells. Each query is compared with every centre, so more would slow all of them.
pub const MOST_CELLS: usize = 256;
/// Planes on the way to a cell. Twice the depth of an even division.
pub const DEEPEST_CELL: usize = 16;

/// Cells of points of about one length, under the inner product. A query skips the shorter ones.
pub const SHELLS: usize = 8;
/// How much longer the longest tenth must be than the shortest for that to happen.
pub const SHELL_SPREAD: f64 = 1.5;

// The search.

/// Queries whose sums are computed together. It fills whole tiles of registers at every level.
pub const QUERY_GROUP: usize = 30;
/// Queries. With so many, fetching a block takes no time beside comparing it.
pub const LARGEST_TILE: usize = 8 * QUERY_GROUP;
/// Bytes of codes and shortlists in a tile: half of the smallest second-level cache.
pub const TILE_BYTES: usize = 1 << 18;
/// Bytes of a shortlist that are in use at a time, for each neighbour that is wanted.
pub const BYTES_PER_NEIGHBOUR: usize = 8;
/// Queries. With fewer, threads share the points and not the queries.
pub const FEWEST_QUERIES_PER_THREAD: usize = 6;
/// What testing a pair costs besides comparing its codes, in columns.
pub const COLUMNS_PER_PAIR: usize = 16;
/// How many times as long a coordinate takes without a screen.
pub const PLAIN_SLOWNESS: usize = 16;
/// Coordinates to compare that are worth waking a thread for: about 15 microseconds.
pub const COORDINATES_PER_THREAD: usize = 1 << 21;
/// Coordinates that are measured before asking whether to stop: a fraction of a millisecond.
pub const COORDINATES_BETWEEN_CHECKS: usize = 1 << 19;
/// Bytes of codes that one query reads in a row. Long enough for the CPU to fetch ahead.
pub const BYTES_PER_STRETCH: usize = 1 << 17;
/// Queries. It takes so many to repay asking the filter about every point of a block.
pub const FEWEST_QUERIES_TO_MASK_BLOCKS: usize = 24;
/// Queries. It takes so many to repay making float codes afresh.
pub const FEWEST_QUERIES_FOR_FLOATS: usize = 6;
/// Neighbours. Up to this many, keeping their bounds sorted is quicker than selecting among them.
pub const MOST_SORTED_UPPERS: usize = 64;
/// Rows that are measured and offered at once.
pub const ROWS_PER_MEASURING: usize = 256;

/// Candidates that may wait to be measured. Good codes keep a list shorter than this, and then no
/// point is measured before the end.
pub fn most_candidates(k: usize) -> usize {
    3 * k + 128
}

/// The same where the norm only bounds the metric. Far more pass, and each is dear to measure.
pub fn most_loose_candidates(k: usize) -> usize {
    8 * k + 1024
}

/// Candidates that are measured first, for `k` neighbours. A few spare ones allow for bounds that
/// are not quite in the order of the distances.
#[inline]
pub fn likeliest_candidates(k: usize) -> usize {
    k + k / 16
}

/// The rank that the k-th nearest point is nearly sure to have at most, among a `share` of the
/// points. `None` if guessing that gains little.
///
/// On shuffled rows about one query in 300 then fails. Where all of a query's neighbours are in
/// one block, it fails if that has been seen, so guesses stop at a third of the points.
pub fn rank_to_guess(k: usize, share: f64) -> Option<usize> {
    let expected = k as f64 * share;
    let rank = (expected + 3.3 * expected.sqrt() + 2.0).ceil();
    (k != usize::MAX && share <= 1.0 / 3.0 && rank <= 0.75 * k as f64).then_some(rank as usize)
}

/// Cycles that it takes to list and measure one point.
pub fn cost_of_measuring(dim: f64) -> f64 {
    30.0 + dim / 3.0
}

/// Cycles that comparing one pair takes in floats, beyond what it takes in bytes.
pub fn cost_of_floats(dim: f64) -> f64 {
    0.5 + dim / 10.0
}
