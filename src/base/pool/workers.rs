//! The worker threads, which every call in a process shares.
//!
//! A call always works on its own thread, and books only workers that are idle. So no call queues
//! behind another, and many threads that query at once start no more threads than one does.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel, Ordering::Acquire};
use std::thread::Thread;
use std::time::Instant;

use arc_swap::ArcSwapOption;
use rayon::{ThreadPool, ThreadPoolBuilder, Yield};

use super::cores;
use crate::tuning::calls::{SPIN, WATCH_INTERVAL};

/// Swapped without a lock, since a `fork` could strand one.
static CURRENT: ArcSwapOption<Workers> = ArcSwapOption::const_empty();

/// Takes tasks until none is left. Before each, it tells its argument how many still wait.
pub type Work<'a> = dyn Fn(&dyn Fn(usize)) + Sync + 'a;

/// How many workers a call may take.
#[derive(Clone, Copy)]
pub struct Allowance {
    /// The most that it has tasks for.
    pub helpers: usize,
    /// It books none while this many are busy with any call.
    pub most_busy: usize,
}

/// Runs `work` here, and on workers as they fall idle. It calls `while_waiting` now and then
/// while only the workers have tasks left.
pub fn share(allowance: Allowance, work: &Work<'_>, while_waiting: &dyn Fn()) {
    let workers = if allowance.helpers > 0 { Workers::at_least(allowance.most_busy) } else { None };
    let Some(workers) = workers else { return work(&|_| ()) };
    let booked = AtomicUsize::new(0);
    workers.pool.in_place_scope(|scope| {
        let recruit = |waiting_tasks: usize| {
            while booked.load(Acquire) < allowance.helpers.min(waiting_tasks)
                && let Some(booking) = workers.book(allowance.most_busy, &booked)
            {
                scope.spawn(move |_| {
                    work(&|_| ());
                    linger();
                    drop(booking);
                });
            }
        };
        work(&recruit);
        wait_for_workers(&booked, while_waiting);
    });
}

fn wait_for_workers(booked: &AtomicUsize, while_waiting: &dyn Fn()) {
    let idle_since = Instant::now();
    while booked.load(Acquire) > 0 {
        if idle_since.elapsed() < SPIN {
            // A worker may be waiting for this very core.
            std::thread::yield_now();
        } else {
            std::thread::park_timeout(WATCH_INTERVAL / 4);
            while_waiting();
        }
    }
}

/// Keeps this worker awake for a moment, since a call's next step or the next call often follows
/// sooner than a sleeping thread can be woken.
fn linger() {
    rayon::spawn(|| {
        let since = Instant::now();
        while rayon::yield_now() == Some(Yield::Idle) && since.elapsed() < SPIN {
            std::thread::yield_now();
        }
    });
}

/// Whether the calling thread is a worker.
pub fn is_worker() -> bool {
    rayon::current_thread_index().is_some()
}

struct Workers {
    pool: ThreadPool,
    /// The process that started them.
    process: u32,
    busy: AtomicUsize,
}

impl Workers {
    /// At least `count` workers, or `None` if the system will not start them.
    fn at_least(count: usize) -> Option<Arc<Self>> {
        let process = std::process::id();
        match CURRENT.load_full() {
            // A fork copies the pool without its threads, so even dropping it could hang.
            Some(inherited) if inherited.process != process => std::mem::forget(inherited),
            Some(workers) if workers.pool.current_num_threads() >= count => return Some(workers),
            _ => {}
        }
        let pool = ThreadPoolBuilder::new()
            .num_threads(count)
            .thread_name(|number| format!("knnrs-{number}"))
            .start_handler(|_| cores::settle_worker())
            .build()
            .ok()?;
        let workers = Arc::new(Self { pool, process, busy: AtomicUsize::new(0) });
        CURRENT.store(Some(workers.clone()));
        Some(workers)
    }

    /// Books an idle worker and counts it in `booked`, unless `most_busy` are busy.
    fn book<'a>(&'a self, most_busy: usize, booked: &'a AtomicUsize) -> Option<Booking<'a>> {
        let one_more = |busy| (busy < most_busy).then_some(busy + 1);
        self.busy.try_update(AcqRel, Acquire, one_more).ok()?;
        booked.fetch_add(1, AcqRel);
        Some(Booking { workers: self, booked, caller: std::thread::current() })
    }
}

/// Frees a worker and wakes the caller when dropped.
struct Booking<'a> {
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
