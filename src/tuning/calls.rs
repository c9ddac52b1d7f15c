//! Calls from Python, threads and files.

use std::time::Duration;

/// Values in an array. Up to this many, a copy is quicker than keeping track of who owns them.
#[cfg(feature = "python")]
pub const MOST_VALUES_TO_COPY: usize = 128;

/// Ids. Sorting this many is over sooner than the GIL could change hands.
#[cfg(feature = "python")]
pub const MOST_IDS_TO_SORT_WITH_GIL: usize = 1 << 10;

/// Uses of each id, on average. Beyond this it pays to make one Python integer for every id.
#[cfg(feature = "python")]
pub const USES_TO_SHARE_ID: usize = 2;

/// Python objects. Making this many takes under a millisecond, and checking for Ctrl-C far less.
#[cfg(feature = "python")]
pub const OBJECTS_BETWEEN_SIGNALS: usize = 1 << 10;

/// A bar for a shorter call would only flicker.
#[cfg(feature = "python")]
pub const WAIT_BEFORE_BAR: Duration = Duration::from_millis(160);

/// How often a long call looks for Ctrl-C and reports its progress. It feels immediate, and is
/// eight times the 5 ms that taking the GIL from a busy thread can cost.
pub const WATCH_INTERVAL: Duration = Duration::from_millis(40);

/// Going to sleep and waking up takes about this long, so a shorter wait is spent spinning.
pub const SPIN: Duration = Duration::from_micros(100);

/// Bytes of a file that are read, written and summed at a time. It is one huge page, and little
/// enough to be still in a cache when it is summed.
pub const FILE_PIECE: usize = 2 << 20;

/// Threads. No more are ever started, whatever is asked for.
pub const MOST_THREADS: usize = 1024;

/// How long the number of usable cores is trusted. Reading the cgroup's files for it costs more
/// than a small query does.
pub const CORE_COUNT_LIFETIME: Duration = Duration::from_millis(20);

/// Values in an array. Up to this many, the C library's quick way to allocate and a loop of zeros
/// beat its way to allocate zeroed memory.
pub const MOST_VALUES_TO_ZERO_BY_HAND: usize = 64;

/// Bytes of address space that are held back for small allocations. They are never touched, so
/// they take no physical memory. glibc maps a block of this size by itself, and so frees it whole.
pub const HEADROOM: usize = 32 << 20;

/// Bytes in the largest allocation that may use the headroom, so that one cannot take it all.
#[cfg(feature = "python")]
pub const LARGEST_RESCUE: usize = HEADROOM / 4;
