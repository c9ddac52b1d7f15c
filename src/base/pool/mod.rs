//! Running one call: sharing its tasks among threads, reporting progress, and stopping early.
//!
//! Every long job takes a [`Run`] and cuts its work into tasks of at most a few milliseconds.
//! The calling thread and any idle workers take tasks from one queue. Between tasks the calling
//! thread reports to the watcher, and the first error of any thread stops them all.

mod cores;
mod threads;
mod workers;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

pub use cores::assign_cores;
pub use threads::{recent_thread_count, set_thread_count, thread_count};
use workers::Allowance;

use crate::base::memory;
use crate::base::simd::Level;
use crate::tuning::calls::WATCH_INTERVAL;
use crate::{Error, Result};

/// How far a call has come, in points built or queries answered.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// The steps that are done.
    pub done: usize,
    /// The steps that are planned so far.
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

    /// Adds to the total of the progress.
    pub(crate) fn plan(&self, steps: usize) {
        self.total.fetch_add(steps, Relaxed);
    }

    /// Counts steps as done.
    pub(crate) fn advance(&self, steps: usize) {
        self.done.fetch_add(steps, Relaxed);
    }

    /// Stops the call. The first error is the one reported.
    pub(crate) fn fail(&self, error: Error) {
        let mut failure = lock(&self.failure);
        // A task may have taken the first error out with `outcome`, and only now be returning it.
        if matches!(*failure, None | Some(Error::Stopped)) {
            *failure = Some(error);
        }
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
            && !workers::is_worker()
        {
            self.report_if_due(watcher);
        }
        self.has_failed()
    }

    fn report_if_due(&self, watcher: Watcher) {
        let mut last_watched = lock(&self.last_watched);
        if last_watched.get_or_insert_with(Instant::now).elapsed() < WATCH_INTERVAL {
            return;
        }
        let progress = Progress { done: self.done.load(Relaxed), total: self.total.load(Relaxed) };
        if let Err(error) = watcher(progress) {
            self.fail(error);
        }
        *last_watched = Some(Instant::now());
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
        Err(lock(&self.failure).take().unwrap_or(Error::Stopped))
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
        new_workspace: impl Fn() -> W + Sync,
        task: impl Fn(&mut W, I::Item) -> Result<()> + Sync,
    ) -> Result<()> {
        let count = items.len();
        if count <= 1 {
            if let Some(item) = items.next() {
                task(&mut new_workspace(), item)?;
            }
            return self.outcome();
        }
        let queue = Mutex::new(items);
        self.share(count, &|recruit| {
            let mut workspace = None;
            while !self.should_stop() {
                let mut items = lock(&queue);
                let Some(item) = items.next() else { break };
                let waiting = items.len();
                drop(items);
                recruit(waiting);
                if let Err(error) = task(workspace.get_or_insert_with(&new_workspace), item) {
                    self.fail(error);
                }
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
        let count = items.len();
        let mut results = memory::collect(count, (0..count).map(|_| None))?;
        self.for_each(items.zip(&mut results), |(item, result)| {
            *result = Some(task(item)?);
            Ok(())
        })?;
        memory::collect(count, results.into_iter().flatten())
    }

    /// Runs `work`, which has this many `tasks`, here and on the workers that the call may use.
    fn share(&self, tasks: usize, work: &workers::Work<'_>) {
        // The calling thread counts as one of the threads.
        let allowance =
            Allowance { helpers: self.threads.min(tasks) - 1, most_busy: self.threads - 1 };
        workers::share(allowance, work, &|| _ = self.should_stop());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_on_any_number_of_threads() {
        for threads in 1..4 {
            let squares = Run::new(threads).map(0..1000, |n| Ok(n * n)).unwrap();
            assert!(squares.into_iter().eq((0..1000).map(|n| n * n)));
        }
    }

    #[test]
    fn the_first_error_survives_tasks_that_check_for_it() {
        let run = Run::new(1);
        run.fail(Error::UnknownId(7));
        let first = run.check().unwrap_err();
        let second = run.check().unwrap_err();
        run.fail(second);
        run.fail(first);
        assert!(matches!(run.outcome(), Err(Error::UnknownId(7))));
    }
}
