//! The scan of bits.

/// Queries that pass over the blocks together. A block is fetched from memory once for all of
/// them, and their lists of columns still fit the second-level cache.
pub const LARGEST_TILE: usize = 128;

/// Tiles for each thread, where there are enough queries. With fewer, the threads finish unevenly.
pub const TILES_PER_THREAD: usize = 4;

/// Queries for each thread under which the threads share out the blocks instead of the queries.
/// So few queries wait for memory, and sharing the blocks fetches each only once.
pub const FEWEST_QUERIES_PER_THREAD: usize = 4;

/// Slices whose counting is worth waking a thread for: about 40 microseconds of work.
pub const SLICES_WORTH_A_THREAD: usize = 1 << 15;

/// What a query costs in a block besides counting, in slices: finding its threshold, mostly.
pub const SLICES_PER_VISIT: usize = 32;

/// Bytes of packed rows that one task counts or transposes. They stay in the second-level cache
/// meanwhile, and take far longer than handing out the task.
pub const BYTES_PER_TASK: usize = 1 << 17;

/// Rows that a single thread sorts between two looks for Ctrl-C: a few milliseconds of work.
pub const ROWS_PER_STOP_CHECK: usize = 1 << 20;

/// A block is transposed whole when at least this many of its rows are read. Transposing costs
/// about as much as picking out so many rows bit by bit.
pub const FEWEST_ROWS_TO_TRANSPOSE: usize = 6;

/// Slices that a thread counts between two looks for Ctrl-C: about a millisecond of work.
pub const SLICES_PER_STOP_CHECK: usize = 1 << 20;
