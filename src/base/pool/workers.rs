//! The worker threads, which every call in a process shares.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel, Ordering::Acquire};
use std::thread::Thread;
use std::time::Instant;

use arc_swap::ArcSwapOption;
use rayon::Yield;

use crate::tuning::calls::SPIN;

/// Swapped without a lock, since a `fork` could strand one.
static CURRENT: ArcSwapOption<Workers> = ArcSwapOption::const_empty();

pub struct Workers {
    pub pool: rayon::ThreadPool,
    process: u32,
    busy: AtomicUsize,
}

impl Workers {
    /// At least `count` workers, or `None` if the system will not start them.
    pub fn at_least(count: usize) -> Option<Arc<Self>> {
        let process = std::process::id();
        match CURRENT.load_full() {
            // A fork copies the pool without its threads, so even dropping it could hang.
            Some(inherited) if inherited.process != process => std::mem::forget(inherited),
            Some(workers) if workers.pool.current_num_threads() >= count => return Some(workers),
            _ => {}
        }
        let builder = rayon::ThreadPoolBuilder::new().num_threads(count);
        let pool = builder.thread_name(|number| format!("knnrs-{number}")).build().ok()?;
        let workers = Arc::new(Self { pool, process, busy: AtomicUsize::new(0) });
        CURRENT.store(Some(workers.clone()));
        Some(workers)
    }

    /// Books an idle worker unless `most` are busy, so that no call queues behind another.
    pub fn book<'a>(&'a self, most: usize, booked: &'a AtomicUsize) -> Option<Booking<'a>> {
        self.busy.fetch_update(AcqRel, Acquire, |busy| (busy < most).then_some(busy + 1)).ok()?;
        booked.fetch_add(1, AcqRel);
        Some(Booking { workers: self, booked, caller: std::thread::current() })
    }
}

/// Keeps this worker awake for a moment, since a call's next step or the next call often follows
/// sooner than a sleeping thread can be woken.
pub fn linger() {
    rayon::spawn(|| {
        let since = Instant::now();
        while rayon::yield_now() == Some(Yield::Idle) && since.elapsed() < SPIN {
            std::thread::yield_now();
        }
    });
}

/// Frees a worker and wakes the caller when dropped.
pub struct Booking<'a> {
    workers: &'a Workers,
    booked: &'a AtomicUsize,
    caller: Thread,
}

impl Drop for Booking<'_> {
    fn drop(&mut self) {
        self.workers.busy.fetch_sub(1, AcqRel);
        self.booked.fetch_sub(1, AcqRel);
        self.caller.unpark();
    }
}
