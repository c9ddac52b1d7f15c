//! The scan of sparse points.

/// Rows whose overlaps are summed at a time. Their sums fill a first-level cache, and a smaller
/// block would break each list into more pieces.
pub const BLOCK: usize = 1 << 13;

/// A column is *common* if one row in this many has it. A larger number spares more postings, but
/// the bound on the common columns then lets more rows through.
pub const ROWS_PER_COMMON_POSTING: usize = 4;

/// With at least this many rows for each posting in a block, it is quicker to find the rows by
/// their postings than to look at every sum.
pub const ROWS_PER_POSTING_TO_WALK: usize = 32;

/// Up to this many columns for each stored value, a column's number is the number of its list.
/// Beyond it, a table of empty lists would take more memory and time than a hash table.
pub const MOST_COLUMNS_PER_VALUE: usize = 4;

/// Rows that are sampled to find the columns that all rows have, and their medians.
pub const ROWS_FOR_CENTRES: usize = 31;

/// Stored values that a task copies or checks, or that a thread indexes between two looks for
/// Ctrl-C. They take far longer than either, and well under a millisecond.
pub const VALUES_PER_TASK: usize = 1 << 16;

/// Candidates that may wait, for `k` neighbours, before those that are left are measured. It
/// bounds the memory of a query among near ties or within a large radius.
#[inline(always)]
pub fn most_candidates(k: usize) -> usize {
    8 * k + 1024
}

/// Candidates that are fetched ahead of the one being measured, to hide the wait for memory.
pub const CANDIDATES_FETCHED_AHEAD: usize = 4;

/// Postings, rows and values that a query handles between two looks for Ctrl-C: a few
/// milliseconds of work.
pub const STEPS_PER_STOP_CHECK: usize = 1 << 20;

/// Postings that are fetched ahead in a list. A query reads too many lists by turns for the CPU to
/// follow them by itself.
pub const POSTINGS_FETCHED_AHEAD: usize = 64;
