//! How many threads a call may use.
//!
//! A positive `n_jobs` is taken as it stands. Otherwise the count starts from the one that
//! threadpoolctl has set or, without one, from the cores that the process may use, capped by the
//! usual environment variables.

use std::num::NonZero;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use super::cores;
use crate::Result;
use crate::base::error::ensure;
use crate::tuning::calls::{CORE_COUNT_LIFETIME, MOST_THREADS};

/// The count that [`set_thread_count`] was given, or 0 while the default holds.
static CHOSEN_COUNT: AtomicUsize = AtomicUsize::new(0);

/// The variables are read once, as OpenMP reads them. Libraries set them later for the sake of
/// the processes that they start, and do not mean this one.
static CAP_FROM_ENVIRONMENT: LazyLock<usize> = LazyLock::new(|| {
    let caps = ["OMP_NUM_THREADS", "RAYON_NUM_THREADS"].into_iter().filter_map(read_variable);
    caps.min().unwrap_or(usize::MAX)
});

fn read_variable(name: &str) -> Option<usize> {
    let value = std::env::var(name).ok()?;
    // OpenMP takes a list, of which the first is for the outermost level.
    let outermost = value.split(',').next()?;
    outermost.trim().parse().ok().map(NonZero::get)
}

/// Sets the number of threads for `n_jobs = None`, in the whole process.
pub fn set_thread_count(threads: usize) {
    // threadpoolctl ends a limit by setting the old count, which should follow the cores again.
    let chosen = if threads == default_count() { 0 } else { threads.clamp(1, MOST_THREADS) };
    CHOSEN_COUNT.store(chosen, Relaxed);
}

/// The threads for `n_jobs`: that many, or when it is negative all but `-n_jobs - 1`.
pub fn thread_count(n_jobs: Option<isize>) -> Result<usize> {
    count(n_jobs, default_count)
}

/// As [`thread_count`], but it may take a few milliseconds to notice a change of cores.
#[inline]
pub fn recent_thread_count(n_jobs: Option<isize>) -> Result<usize> {
    count(n_jobs, recent_default_count)
}

#[inline]
fn count(n_jobs: Option<isize>, default: fn() -> usize) -> Result<usize> {
    let n_jobs = n_jobs.unwrap_or(-1);
    ensure!(n_jobs != 0, "n_jobs must not be 0; use None for every core");
    if let Ok(threads) = usize::try_from(n_jobs) {
        return Ok(threads.min(MOST_THREADS));
    }
    let all = match CHOSEN_COUNT.load(Relaxed) {
        0 => default(),
        chosen => chosen,
    };
    Ok(all.saturating_add_signed(n_jobs + 1).max(1))
}

fn default_count() -> usize {
    cores::count().min(*CAP_FROM_ENVIRONMENT)
}

fn recent_default_count() -> usize {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    static COUNT: AtomicUsize = AtomicUsize::new(1);
    static STALE_AT_MS: AtomicU64 = AtomicU64::new(0);

    let now = EPOCH.elapsed();
    if now.as_millis() as u64 >= STALE_AT_MS.load(Relaxed) {
        COUNT.store(default_count(), Relaxed);
        STALE_AT_MS.store((now + CORE_COUNT_LIFETIME).as_millis() as u64, Relaxed);
    }
    COUNT.load(Relaxed)
}
