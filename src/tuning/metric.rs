//! The metrics.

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
