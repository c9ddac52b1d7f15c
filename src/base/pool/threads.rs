//! How many threads a call may use.

use std::num::NonZero;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use crate::Result;
use crate::base::error::ensure;

/// More threads than this are never started, whatever is asked for.
const MOST_THREADS: usize = 1024;

static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Caps the default number of threads for the whole process.
pub fn limit_threads(limit: usize) {
    LIMIT.store(limit.max(1), Relaxed);
}

/// The threads for `n_jobs`: that many, or when it is negative all but `-n_jobs - 1`.
pub fn thread_count(n_jobs: Option<isize>) -> Result<usize> {
    count(n_jobs, usable_cores)
}

/// As [`thread_count`], but it may take a few milliseconds to notice a change of environment.
///
/// Reading the cgroup's files costs more than a small query does.
#[inline]
pub fn recent_thread_count(n_jobs: Option<isize>) -> Result<usize> {
    const FRESH_FOR_MS: u64 = 20;
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    static CORES: AtomicUsize = AtomicUsize::new(1);
    static STALE_AT_MS: AtomicU64 = AtomicU64::new(0);
    count(n_jobs, || {
        let now = EPOCH.elapsed().as_millis() as u64;
        if now >= STALE_AT_MS.load(Relaxed) {
            CORES.store(usable_cores(), Relaxed);
            STALE_AT_MS.store(now + FRESH_FOR_MS, Relaxed);
        }
        CORES.load(Relaxed)
    })
}

#[inline]
fn count(n_jobs: Option<isize>, cores: impl FnOnce() -> usize) -> Result<usize> {
    let n_jobs = n_jobs.unwrap_or(-1);
    ensure!(n_jobs != 0, "n_jobs must not be 0; use None for every core");
    Ok(match usize::try_from(n_jobs) {
        Ok(threads) => threads.min(MOST_THREADS),
        Err(_) => cores().min(LIMIT.load(Relaxed)).saturating_add_signed(n_jobs + 1).max(1),
    })
}

/// The cores that affinity, the cgroup's quota and the usual variables leave to this process.
fn usable_cores() -> usize {
    let cap = |name| {
        // OpenMP takes a list, of which the first is the outermost level.
        std::env::var(name).ok()?.split(',').next()?.trim().parse::<NonZero<usize>>().ok()
    };
    let caps = [
        std::thread::available_parallelism().ok(),
        cap("OMP_NUM_THREADS"),
        cap("RAYON_NUM_THREADS"),
    ];
    caps.into_iter().flatten().min().map_or(1, NonZero::get)
}
