//! The queue in which the changes to one index wait for each other.
//!
//! It is first come, first served, so that a stream of small changes cannot hold up a large one.
//! Unlike a plain mutex, it hears Ctrl-C, and a child of `fork` does not wait for threads that it
//! does not have.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, ThreadId};

use arc_swap::ArcSwapOption;
use pyo3::prelude::*;

use crate::base::error::ensure;
use crate::base::pool::lock;
use crate::tuning::calls::WATCH_INTERVAL;

/// The queue is made by the first change in each process.
#[derive(Default)]
pub struct Turns(ArcSwapOption<Queue>);

struct Queue {
    process: u32,
    /// The thread at the front is making its change.
    threads: Mutex<VecDeque<ThreadId>>,
    has_moved: Condvar,
}

/// A place in the queue, which is given up when it is dropped.
pub struct Turn {
    queue: Arc<Queue>,
    thread: ThreadId,
}

impl Turns {
    /// Waits until every earlier change is over.
    pub fn wait(&self, py: Python) -> PyResult<Turn> {
        let turn = Turn::join(self.queue())?;
        while !turn.has_come() {
            py.detach(|| turn.wait_briefly());
            py.check_signals()?;
        }
        Ok(turn)
    }

    fn queue(&self) -> Arc<Queue> {
        let process = std::process::id();
        loop {
            let current = self.0.load();
            if let Some(queue) = current.as_ref().filter(|queue| queue.process == process) {
                return queue.clone();
            }
            let new = Queue { process, threads: Mutex::default(), has_moved: Condvar::new() };
            self.0.compare_and_swap(&current, Some(Arc::new(new)));
        }
    }
}

impl Turn {
    fn join(queue: Arc<Queue>) -> crate::Result<Self> {
        let thread = thread::current().id();
        let mut threads = lock(&queue.threads);
        ensure!(
            !threads.contains(&thread),
            "a metric or a signal handler cannot change an index in the middle of another change"
        );
        threads.push_back(thread);
        drop(threads);
        Ok(Self { queue, thread })
    }

    fn has_come(&self) -> bool {
        lock(&self.queue.threads).front() == Some(&self.thread)
    }

    fn wait_briefly(&self) {
        let threads = lock(&self.queue.threads);
        let is_behind = |threads: &mut VecDeque<_>| threads.front() != Some(&self.thread);
        drop(self.queue.has_moved.wait_timeout_while(threads, WATCH_INTERVAL, is_behind));
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        lock(&self.queue.threads).retain(|&thread| thread != self.thread);
        self.queue.has_moved.notify_all();
    }
}
