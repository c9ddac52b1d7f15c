//! Building and walking trees.

// The build.

/// The most points in a leaf, unless the user says otherwise. Measuring two blocks of points
/// costs about as much as one more level of the walk, and a level less makes the build quicker.
pub const LEAF_SIZE: usize = 64;

/// How many levels deeper than a balanced tree one may grow before its splits turn to medians.
/// Means suit skewed data better, but only medians bound the depth.
pub const SPARE_LEVELS: u32 = 20;

/// How many of a node's `len` points its variances are estimated from. A poor plane costs more in
/// a large node, and the sample costs less there beside the partition.
#[inline(always)]
pub fn sampled_points(len: usize) -> usize {
    (24 + len / 32).min(256)
}

/// The vectors of rows that a partition compares before it moves them.
pub const VECTORS_PER_PARTITION_PASS: usize = 32;

/// About the most points in a bucket, for `len` points of `point_bytes` each.
///
/// A bucket's points are scattered, so each takes at least a cache line, and all should fit in
/// 256 kB of the second-level cache. But a bucket holds several leaves, and there are at most a few
/// thousand buckets, so that the sample stays small.
pub fn bucket_points(len: usize, point_bytes: usize, leaf_size: usize) -> usize {
    ((1 << 18) / point_bytes.max(64)).max(1024).max(leaf_size.saturating_mul(4)).max(len / 2048)
}

/// Whether a bucket of `len` of `all` points is built on a copy. Beyond 12 MB of points, each
/// pass over a bucket's scattered rows would wait for memory. The copy may take 4 MB.
pub fn repays_gathering(len: usize, all: usize, point_bytes: usize) -> bool {
    all * point_bytes > 12 << 20 && len * point_bytes <= 4 << 20
}

/// How many rows ahead that copy fetches its points: about as many as a core can wait for at once.
pub const ROWS_FETCHED_AHEAD: usize = 24;

/// The most points of the sample in a bucket. It is the serial part of a build: 1 point in 128,
/// or in 32 where points are wide.
pub const SAMPLED_PER_BUCKET: usize = 32;

/// The rows that one task sends into `buckets`: about 16,000 coordinates, and enough for each
/// bucket to get a few vectors of rows.
pub fn distributed_rows(buckets: usize, dim: usize) -> usize {
    ((1 << 14) / dim).max(32 * buckets)
}

/// The floats of regions that one task fits: 64 kB.
pub const REGION_FLOATS_PER_TASK: usize = 1 << 13;

/// After a node of more coordinates than this, a build looks at whether to stop.
pub const BUILT_COORDINATES_PER_CHECK: usize = 1 << 14;

/// A loaded tree of fewer points is checked on one thread, in under 100 microseconds.
pub const FEWEST_POINTS_TO_SHARE_A_CHECK: usize = 1 << 15;

// Ordering a batch of queries.

/// The queries that are ordered at once. It bounds the memory, and the time to stop.
pub const QUERIES_PER_SORT: usize = 1 << 22;

/// The queries whose leaves one task finds: about 50 microseconds.
pub const DESCENTS_PER_TASK: usize = 1 << 12;

/// Descents that are interleaved, so that each waits for memory while the others work.
pub const INTERLEAVED_DESCENTS: usize = 16;

/// A tree of fewer nodes has too few levels for interleaved descents to gain by sharing the top.
pub const FEWEST_NODES_TO_SHARE_A_DESCENT: usize = 1 << 9;

/// The fewest slots in a bucket of the sort by leaf. Finer buckets would be mostly empty.
pub const FEWEST_SLOTS_PER_BUCKET: usize = 8;

/// The slots that are compared with the queries, to see whether those are the tree's own points.
pub const SAMPLED_OWN_POINTS: usize = 8;

/// Picking some own points out of this many slots costs about as much as one descent.
pub const SLOTS_PER_DESCENT: usize = 16;

// The search.

/// The least work in a task, in nanoseconds: about twice what it takes to wake a thread.
pub const NANOSECONDS_PER_TASK: usize = 16_000;

/// The most tasks for each thread, unless they would be too long. Queries differ in cost.
pub const TASKS_PER_THREAD: usize = 32;

/// The most queries in a task, so that progress is reported often.
pub const MOST_QUERIES_PER_TASK: usize = 1 << 12;

/// The points that a query is taken to want when their number is not known in advance.
pub const TYPICAL_POINTS_WANTED: usize = 64;

/// A rough time in nanoseconds for a query that wants some of `len` points. It only sizes tasks.
///
/// The points that are measured double with each two axes, as they do on uniform data.
pub fn nanoseconds_per_query(wanted: usize, len: usize, dim: usize) -> usize {
    let doublings = dim.min(32).saturating_sub(2).div_ceil(2);
    let measured = ((4 * wanted + 32) << doublings).min(len);
    50 + measured * (dim + 5) / 4
}

/// The coordinates that a walk reads between two looks at whether to stop, and whether to mark the
/// nodes: some tens of microseconds.
pub const WALKED_COORDINATES_PER_CHECK: usize = 1 << 15;

/// With up to this many axes, the coordinates of a block fit in registers.
pub const FEW_AXES: usize = 3;

/// The largest k for the insertion network. Its work for each point grows with k, and a list's does
/// not.
pub const MOST_IN_NETWORK: usize = 128;

/// The same for a packet that is not close, in few axes. Its queries share no leaves, so each point
/// passes the network for the sake of one lane.
pub const MOST_IN_SCATTERED_NETWORK: usize = 32;

/// The most slots between the first and the last leaf of a packet whose queries want much the
/// same points.
pub const SLOTS_OF_A_CLOSE_PACKET: u32 = 160;

/// In a node of up to this many points, a lane of the network follows the majority even before it
/// has a limit. Sharing the few visits saves more than its own order would.
pub const MOST_POINTS_IN_SHARED_ORDER: usize = 128;

/// The most points in the log of a network for `k` neighbours: a power of two that a packet seldom
/// fills. Each doubling leaves a tagged key one bit less of its key.
pub fn log_capacity(k: usize) -> usize {
    (32 * k).next_power_of_two().clamp(256, 2048)
}

/// Whether `queries` for `k` of `len` points take long enough to repay a float32 copy of those.
/// A coordinate is copied in about a nanosecond, and the copy saves about a fifth of a search.
pub fn repays_rounded_copy(queries: usize, k: usize, len: usize, dim: usize) -> bool {
    queries.saturating_mul(nanoseconds_per_query(k, len, dim)) / 5 > len * dim
}

// Filters.

/// The points that can be marked in the time that a walk takes to read and filter one.
pub const MARKED_POINTS_PER_READ_POINT: usize = 2;

/// The points that a packet reads with no filter in its way: about three leaves for each query.
/// Only those beyond count towards marking, and towards asking whether to stop.
pub const POINTS_OF_A_USUAL_WALK: usize = 2048;

/// The points that even an easy query reads: a leaf.
pub const POINTS_READ_PER_QUERY: usize = 64;

/// The slots that one task looks something up for: about 30 microseconds. A multiple of 8.
pub const SLOTS_PER_MARKING_TASK: usize = 1 << 15;

/// The nodes whose own points one task summarises: as many slots again.
pub const NODES_PER_SUMMARY_TASK: usize = 1 << 11;

// Metrics whose keys are only bounds.

/// The rounding error that all limits may allow for, as a share of a small gap between neighbouring
/// points. It lets a few percent more points through. A point with more is an outlier.
pub const COMMON_ERROR_PER_GAP: f64 = 1e-2;

/// The gaps of which that one is the smallest.
pub const SAMPLED_GAPS: usize = 32;

/// Shared limits allow for this many times the error of a packet's queries, and are kept until it
/// has changed by as much. Errors are tiny, and new limits cost a sine for each radius.
pub const SPARE_QUERY_ERROR: f64 = 64.0;

/// The coordinates that one task measures for the shortlists of its queries.
pub const SHORTLISTED_COORDINATES_PER_TASK: usize = 1 << 13;

// Pairs.

/// The slots whose pairs one task lists.
pub const SLOTS_PER_PAIR_TASK: usize = 1 << 10;

/// The queries in a task that counts pairs. It must not depend on the number of threads.
///
/// There are up to 1,024 tasks, but fewer if their bins would take more than 32 MB.
pub fn queries_per_counting_task(queries: usize, bins: usize) -> usize {
    let tasks = ((1 << 22) / bins).clamp(1, 1024);
    queries.div_ceil(tasks).max(1).next_multiple_of(64)
}

// A mask that keeps few points.

/// Whether indexing the `kept` of `all` points is quicker than stepping over the others for this
/// many `queries`, by rough times in nanoseconds.
pub fn is_worth_narrowing(is_tree: bool, all: f64, kept: f64, dim: f64, queries: f64) -> bool {
    let per_point = if is_tree { 1.0 + dim / 4.0 } else { 0.1 + dim / 100.0 };
    let in_tree = if is_tree { 100.0 * (dim / 2.0).exp2() } else { f64::INFINITY };
    // A filtered search goes `all / kept` times as far, and a scan lets as many more through.
    let further = all / kept.max(1.0);
    let stepping = (in_tree * further).min(per_point * all + 300.0 * further);
    let narrowed = in_tree.min(per_point * kept);
    kept * (40.0 + 4.0 * dim) < queries * (stepping - narrowed)
}
