//! Running one call: sharing its tasks among threads, reporting progress, and stopping early.

mod threads;
mod workers;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Acquire, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

pub use threads::{limit_threads, recent_thread_count, thread_count};
use workers::Workers;

use crate::base::simd::Level;
use crate::tuning::calls::{SPIN, WATCH_INTERVAL};
use crate::{Error, Result};

/// How far a call has come, in points built or queries answered.
#[derive(Clone, Copy, Debug, Default)]
#[expect(missing_docs)]
pub struct Progress {
    pub done: usize,
    pub total: usize,
}

/// Is called now and then on the calling thread of a long call, and stops it with an error.
pub type Watcher<'a> = &'a (dyn Fn(Progress) -> Result<()> + Sync);

/// The resources and the state of one call.
pub struct Run<'a> {
    pub(crate) level: Level,
    pub(crate) threads: usize,
    watcher: Option<Watcher<'a>>,
    last_watched: Mutex<Option<Instant>>,
    done: AtomicUsize,
    total: AtomicUsize,
    stopped: AtomicBool,
    failure: Mutex<Option<Error>>,
}

/// Locks a mutex whose data stays valid if a holder panics.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Cuts `0..len` into consecutive ranges of `step`.
pub(crate) fn ranges(len: usize, step: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    (0..len).step_by(step).map(move |start| start..len.min(start + step))
}

impl<'a> Run<'a> {
    /// A call on up to `threads` threads, the calling one included.
    #[inline]
    pub fn new(threads: usize) -> Self {
        Self {
            level: Level::chosen(),
            threads: threads.max(1),
            watcher: None,
            last_watched: Mutex::new(None),
            done: AtomicUsize::new(0),
            total: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
            failure: Mutex::new(None),
        }
    }

    /// Uses this instruction set.
    pub fn at_level(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// Reports to `watcher`.
    #[inline]
    pub fn watched_by(self, watcher: Watcher<'a>) -> Self {
        Self { watcher: Some(watcher), ..self }
    }

    pub(crate) fn plan(&self, steps: usize) {
        self.total.fetch_add(steps, Relaxed);
    }

    pub(crate) fn advance(&self, steps: usize) {
        self.done.fetch_add(steps, Relaxed);
    }

    /// Stops the call. The first error is the one reported.
    pub(crate) fn fail(&self, error: Error) {
        lock(&self.failure).get_or_insert(error);
        self.stopped.store(true, Relaxed);
    }

    #[inline]
    pub(crate) fn has_failed(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    /// Whether to give up. A long task asks every few milliseconds, and may then leave its
    /// work in any state, because [`Run::for_each`] reports the failure.
    pub(crate) fn should_stop(&self) -> bool {
        if let Some(watcher) = self.watcher
            && !self.has_failed()
            && rayon::current_thread_index().is_none()
        {
            let mut last_watched = lock(&self.last_watched);
            if last_watched.get_or_insert_with(Instant::now).elapsed() >= WATCH_INTERVAL {
                let progress =
                    Progress { done: self.done.load(Relaxed), total: self.total.load(Relaxed) };
                watcher(progress).unwrap_or_else(|error| self.fail(error));
                *last_watched = Some(Instant::now());
            }
        }
        self.has_failed()
    }

    /// Fails if the call [should stop](Run::should_stop).
    pub(crate) fn check(&self) -> Result<()> {
        self.should_stop();
        self.outcome()
    }

    /// The failure of the call so far, if any.
    #[inline]
    pub(crate) fn outcome(&self) -> Result<()> {
        if !self.has_failed() {
            return Ok(());
        }
        Err(lock(&self.failure)
            .take()
            .unwrap_or_else(|| Error::Invalid("the call has failed".into())))
    }

    /// Runs a task for each item, in parallel if there are several.
    pub(crate) fn for_each<I: ExactSizeIterator + Send>(
        &self,
        items: I,
        task: impl Fn(I::Item) -> Result<()> + Sync,
    ) -> Result<()> {
        self.for_each_with(items, || (), |(), item| task(item))
    }

    /// As [`Run::for_each`], with working memory that each thread makes once.
    pub(crate) fn for_each_with<I: ExactSizeIterator + Send, W>(
        &self,
        mut items: I,
        workspace: impl Fn() -> W + Sync,
        task: impl Fn(&mut W, I::Item) -> Result<()> + Sync,
    ) -> Result<()> {
        if items.len() <= 1 {
            items.try_for_each(|item| task(&mut workspace(), item))?;
            return self.outcome();
        }
        let helpers = self.threads.min(items.len()) - 1;
        let items = Mutex::new(items);
        self.share(helpers, &|between_tasks| {
            let mut memory = None;
            while !self.should_stop() {
                let (item, waiting) = {
                    let mut items = lock(&items);
                    (items.next(), items.len())
                };
                let Some(item) = item else { break };
                between_tasks(waiting);
                let memory = memory.get_or_insert_with(&workspace);
                task(memory, item).unwrap_or_else(|error| self.fail(error));
            }
        });
        self.outcome()
    }

    /// The results of a task for each item, in order.
    pub(crate) fn map<I: ExactSizeIterator + Send, R: Send>(
        &self,
        items: I,
        task: impl Fn(I::Item) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let mut results: Vec<Option<R>> = (0..items.len()).map(|_| None).collect();
        self.for_each(items.zip(&mut results), |(item, result)| {
            task(item).map(|r| *result = Some(r))
        })?;
        Ok(results.into_iter().flatten().collect())
    }

    /// Runs `work` here, and on up to `helpers` workers as they fall idle.
    fn share(&self, helpers: usize, work: &Work<'_>) {
        let workers = (helpers > 0).then(|| Workers::at_least(self.threads - 1)).flatten();
        let Some(workers) = workers else { return work(&|_| ()) };
        let booked = AtomicUsize::new(0);
        workers.pool.in_place_scope(|scope| {
            work(&|waiting| {
                while booked.load(Acquire) < helpers.min(waiting)
                    && let Some(booking) = workers.book(self.threads - 1, &booked)
                {
                    scope.spawn(move |_| {
                        work(&|_| ());
                        workers::linger();
                        drop(booking);
                    });
                }
            });
            let idle_since = Instant::now();
            while booked.load(Acquire) > 0 {
                if idle_since.elapsed() < SPIN {
                    // A worker may be waiting for this very core.
                    std::thread::yield_now();
                } else {
                    std::thread::park_timeout(WATCH_INTERVAL / 4);
                    self.should_stop();
                }
            }
        });
    }
}

/// Takes tasks until none is left, telling its argument before each how many still wait.
type Work<'a> = dyn Fn(&dyn Fn(usize)) + Sync + 'a;
