//! Segments, filters and the kinds of query.

/// Coordinates that one task copies or checks. They stay in the second-level cache meanwhile,
/// and take far longer than handing out the task.
pub const COORDINATES_PER_TASK: usize = 1 << 16;

/// Coordinates of one row that are fetched ahead. The CPU follows a longer row by itself.
pub const MOST_PREFETCHED_COORDINATES: usize = 1024;
