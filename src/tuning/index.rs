//! Segments, filters and the kinds of query.

/// Coordinates that one task copies or checks. They stay in the second-level cache meanwhile,
/// and take far longer than handing out the task.
pub const COORDINATES_PER_TASK: usize = 1 << 16;

/// Coordinates of one row that are fetched ahead. The CPU follows a longer row by itself.
pub const MOST_PREFETCHED_COORDINATES: usize = 1024;

/// Comparisons of a query with a point that make a task, where queries are answered one by one.
/// They take about a tenth of a millisecond, which repays waking a thread.
pub const STEPS_PER_TASK: usize = 1 << 18;

/// Entries of an answer that one task copies or sorts. They take some tens of microseconds.
pub const ENTRIES_PER_TASK: usize = 1 << 14;

/// Entries that a radius query lists before it turns to counting the rest first. Drafts of this
/// many take 200 MB, and counting costs a second search.
pub const UNCOUNTED_ENTRIES: usize = 1 << 24;

/// Entries that a thread lists between two updates of the shared total, so that the threads
/// rarely compete for its cache line.
pub const ENTRIES_PER_CHARGE: usize = 1 << 12;

/// Candidates that arrive between two selections of the `k` nearest. A selection reads the whole
/// list, so this must grow with k. More would leave the limit stale, and let more points in.
#[inline(always)]
pub fn growth_between_selections(k: usize) -> usize {
    1 + k / 4
}

/// Candidates beyond the `k`-th that a selection may leave. Finding a closer bound takes more
/// passes over the list than it saves.
#[inline(always)]
pub fn spare_candidates(k: usize) -> usize {
    2 + k / 8
}

/// Candidates that may be left after a selection of `k` before ties are broken by position. That
/// takes an exact selection, which costs several times as much as the usual one.
#[inline(always)]
pub fn most_tied_candidates(k: usize) -> usize {
    k + k / 2 + 12
}

/// Guesses at the k-th key before an exact selection takes over. Smooth keys need two or three.
pub const MOST_GUESSES: usize = 8;

/// Guesses after which the keys are taken to come in lumps, such as integers. Each further guess
/// then first shrinks its range to the keys that are in it, which takes one more pass.
pub const GUESSES_AT_SMOOTH_KEYS: usize = 2;

/// The least share of the remaining range of keys that a guess moves by. Keys crowd towards the
/// far end, so smaller steps would creep.
pub const SMALLEST_GUESS: f64 = 0.1;

/// Candidates whose coordinates are fetched ahead of the one being measured. Two vectors of them
/// take about as long to measure as memory takes to answer.
pub const CANDIDATES_FETCHED_AHEAD: usize = 16;

/// Points under which a segment is merged with any that follows it. Rebuilding so few takes no
/// longer than the call itself.
pub const SMALLEST_SEGMENT: usize = 256;

/// How many times as large each segment is as all after it. A larger ratio means fewer segments
/// to search, and more rebuilding.
pub const SEGMENT_RATIO: usize = 8;

/// The share of a segment's points that may have tombstones before it is rebuilt. Searches then
/// waste at most a third more work, and each removal pays for rebuilding three points.
pub const MOST_TOMBSTONES: f64 = 0.25;

/// The share of a tree's rows under which a read keeps the slot of each row for the next one.
/// A larger read takes longer than working that out again.
pub const SMALL_READ: f64 = 0.25;

/// The most columns of a query that is sure to be answered in a few microseconds.
pub const MOST_COLUMNS_AT_ONCE: usize = 3;

/// The most neighbours of such a query.
pub const MOST_NEIGHBOURS_AT_ONCE: usize = 32;

/// The stored groups that are looked at to find the large ones. That tells a share to about 3%.
pub const SAMPLED_GROUPS: usize = 256;

/// The share of the points from which a group is large. Its queries then step over two points for
/// every three that they may have.
pub const LARGE_GROUP_SHARE: f64 = 0.4;

/// Queries. Fewer do not repay the pass over all ids that makes their mask.
pub const FEWEST_QUERIES_OF_A_LARGE_GROUP: usize = 64;

/// Queries without a direction in one task. Each may be given every point.
pub const ZERO_QUERIES_PER_TASK: usize = 64;
