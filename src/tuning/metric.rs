//! The metrics, the scan for rows with missing values, and densities.

/// Coordinates that one task checks. About 100 microseconds of work, which repays waking a thread.
pub const INSPECTED_PER_TASK: usize = 1 << 18;

/// Coordinates that one task embeds. Few, since under a dense map each costs a product for every
/// column, and a task does not hear Ctrl-C.
pub const EMBEDDED_PER_TASK: usize = 1 << 13;

/// Entries of a matrix that one task updates in a step of elimination: a megabyte, so that a
/// matrix which fits the cache of one core stays on that core.
pub const MATRIX_ENTRIES_PER_TASK: usize = 1 << 17;

/// Products added to the moments between two checks for Ctrl-C: about a millisecond.
pub const PRODUCTS_BETWEEN_CHECKS: usize = 1 << 20;

// The scan for rows with missing values.

/// Rows from which the columns' medians and categories are judged. Enough to see two rows agree in
/// a column of some 100,000 categories.
pub const CODER_SAMPLE: usize = 512;

/// Rows that must agree with a typical row in a column of categories for a split on it to pay.
/// With fewer, as with serial numbers, most neighbours differ from the query in it anyway.
pub const FEWEST_IN_A_CATEGORY: f64 = 8.0;

/// Pairs of rows from which the column of a split is chosen. A poor choice between two columns of
/// about the same spread costs little.
pub const PAIRS_FOR_A_SPLIT: usize = 32;

/// Rows whose median is taken for a part's middle category. That need only be near the middle.
pub const ROWS_FOR_A_MIDDLE_CATEGORY: usize = 15;

/// Rows that one task splits down to leaves: about half a millisecond.
pub const ROWS_ORDERED_PER_TASK: usize = 1 << 13;

/// The most bytes of codes under a top node, so that it stays in the second-level cache while a
/// tile of queries passes over it.
pub const TOP_NODE_BYTES: usize = 320 << 10;

/// Queries that pass over the top nodes together. This many hide the time to fetch a node.
pub const QUERIES_PER_TILE: usize = 32;

/// Leaves that a query screens in its own best order before it joins its tile. By then its limit
/// is close to the final one.
pub const LEAVES_BEFORE_THE_TILE: usize = 64;

/// The share of the cutoff above which a key probably ties with the limit. It lies just outside the
/// cutoff's own margin for rounding.
pub const NEARLY_TIED: f32 = 0.995;

// Densities.

/// The factor by which a sum must grow before the limit is worked out again, which takes a
/// logarithm. Until then the limit is at most ln 4 too far in the exponent.
pub const GROWTH_BEFORE_NARROWING: f64 = 4.0;

/// The share of the points that must count for a sum over all of them to beat a screened search,
/// which fetches and measures each such point alone.
pub const SHARE_FOR_A_FULL_SUM: f64 = 0.04;

/// The share of the points that a tree must visit for a sum over all of them to beat it. At its
/// leaves a tree takes about three times as long for a point.
pub const SHARE_TO_LEAVE_A_TREE: f64 = 0.3;

/// Queries. A tree answers fewer itself, since they would not repay a probe and a copy of its
/// points.
pub const FEWEST_TO_LEAVE_A_TREE: usize = 48;

/// Queries from which those shares are estimated.
pub const DENSITY_PROBE_QUERIES: usize = 6;

/// Points that each of those queries is measured against in a scan, for an error of about 0.01.
pub const DENSITY_PROBE_POINTS: usize = 64;

/// The most bytes of queries that pass over the points together, to stay in the last cache.
pub const DENSITY_TILE_BYTES: usize = 1 << 20;

/// Packets of eight queries that share the copying of a block of points. More gain nothing, and
/// would leave too few tasks to keep the threads evenly busy.
pub const MOST_PACKETS_PER_TILE: usize = 32;

/// Columns from which keys by dot products pay. In fewer, the kernel itself takes most of the time,
/// and many points are too close to a query for a product to be accurate.
pub const FEWEST_COLUMNS_FOR_PRODUCTS: usize = 12;

/// Queries that repay centring each block of points for those products.
pub const FEWEST_QUERIES_FOR_PRODUCTS: usize = 32;

/// Points whose mean serves as that centre. Its error adds a hundredth to a squared length.
pub const DENSITY_CENTRE_SAMPLE: usize = 100;
