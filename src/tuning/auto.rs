//! The choice between a tree and the scan.

use crate::base::simd::Level;

/// The logarithm of a tree's time over the scan's, for a build and its queries, is the sum of
/// these times `Algorithm::features`. `python -m benchmarks.fit_auto` prints them, here for AVX2.
pub const WEIGHTS: [f64; 11] =
    [1.01, 0.993, 0.205, 0.334, 0.018, 0.136, 0.036, -0.05, -0.015, -0.189, 0.463];

/// What to add to that at another level.
///
/// These follow from the widths, and are not measured: an instruction for bytes takes
/// a third to a half off the scan's kernel, which is about half of its time near the break-even,
/// and AVX-512 helps the tree nearly as much as the scan.
pub fn log_advantage_of_scan(level: Level) -> f64 {
    match level.name() {
        "avx512vnni" => 0.25,
        "avx512" | "avxvnni" | "neondot" => 0.1,
        "avx2" => 0.0,
        _ => -0.3,
    }
}

/// With so few columns a tree prunes any data, and with so few points either is done at once.
pub fn always_suits_a_tree(len: usize, dim: usize) -> bool {
    dim <= 4 || len <= 512 && dim <= 16
}

/// On wider data a tree is slow to build, and the scan's cells prune whatever a tree would. Only
/// many points can make up for that, and repay the probe.
pub fn is_worth_probing(len: usize, dim: usize) -> bool {
    dim <= 32 || dim <= 256 && len >= 256 * dim
}

/// Points. With fewer, the sample's tree has too few leaves to show any pruning.
pub const SMALLEST_SAMPLE: usize = 256;

/// Points. With fewer, the smallest sample is over a quarter of them, so they are just scanned.
pub const FEWEST_POINTS_FOR_A_BALL_TREE: usize = 4 * SMALLEST_SAMPLE;

/// Points in the sample. At one in 128, the probe takes about a tenth of the quicker build.
pub fn sample_size(len: usize, dim: usize) -> usize {
    const MOST_COORDINATES: usize = 1 << 18;
    (len / 128).min(MOST_COORDINATES / dim).clamp(SMALLEST_SAMPLE, 8192).min(len)
}

/// Points in a leaf of the sample's tree. Small leaves make it prune as a larger tree would.
pub const LEAF_SIZE: usize = 8;

/// Queries. With fewer, the choice would often depend on the order of the rows.
pub const QUERIES: usize = 24;

/// The share of a sample that a ball tree may measure. It pays three times as much for a point as
/// the scan does, but measures a far smaller share of all the points than of the sample.
pub const BALL_TREE_SHARE: f64 = 0.5;
