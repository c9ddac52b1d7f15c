//! The constants of DBSCAN and the spanning tree. No answer depends on them.

/// Points in one task of a pass over all points. At a few nanoseconds each, they repay waking a
/// thread.
pub const POINTS_PER_TASK: usize = 1 << 14;

/// Entries of a matrix of distances in one task, for the same reason.
pub const ENTRIES_PER_TASK: usize = 1 << 16;

/// Neighbours that a point remembers from DBSCAN's census. Each costs 4 bytes a point. With these,
/// no border point searches again up to a `min_samples` of 10.
pub const WITNESSES: usize = 8;

/// In the first rounds of DBSCAN, one of this many core points looks for another component.
pub const SAMPLED_ROUNDS: [usize; 2] = [32, 8];

/// Neighbours that a tree lists for each point before Borůvka's rounds, the point included.
pub const LIST_IN_TREE: usize = 7;

/// The same for a scan, where a longer list costs little and each later search costs a whole pass.
pub const LIST_IN_SCAN: usize = 16;

/// Neighbours listed beyond `min_samples`. Edges to the others all weigh at least the core
/// distance, so without a few more, little would be certain.
pub const SPARE_NEIGHBOURS: usize = 2;

/// The most neighbours listed for a point, at 16 bytes each. Past that, only core distances are
/// kept, so that memory does not grow with `min_samples`.
pub const LONGEST_LIST: usize = 32;

/// A point searches this many times as far as its component's lightest edge. Searching further
/// costs more now, and spares the point the next rounds, in which that edge is heavier.
pub const LOOKAHEAD: f64 = 1.3;

/// Edges under which a sort is too short to share among threads.
pub const FEWEST_EDGES_TO_SPLIT: usize = 1 << 14;

/// The most edges that are sorted without a look for Ctrl-C. They take some 30 ms.
pub const MOST_EDGES_PER_SORT: usize = 1 << 20;
