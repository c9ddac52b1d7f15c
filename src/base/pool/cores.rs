//! Which cores the workers run on.
//!
//! A new thread inherits the affinity of the one that starts it, and that is usually right. But
//! OpenMP can be told to pin the main thread to one core, which would leave all the workers there.
//! The package then names the cores that the process was given, and the workers move to those.

use std::num::NonZero;
use std::sync::OnceLock;

struct Assignment {
    cores: Vec<usize>,
    /// How many of them the cgroup's quota lets the process use.
    usable: usize,
}

static ASSIGNMENT: OnceLock<Assignment> = OnceLock::new();

/// Makes workers run on these cores, wherever the calling thread runs. Only the first call counts.
pub fn assign_cores(cores: Vec<usize>) {
    // The standard library counts the cores of the thread that asks.
    let ask_from_cores = move || {
        move_to(&cores);
        ASSIGNMENT.get_or_init(|| Assignment { cores, usable: count_for_this_thread() });
    };
    // If no thread can be started, there will be no workers either.
    if let Ok(thread) = std::thread::Builder::new().spawn(ask_from_cores) {
        let _ = thread.join();
    }
}

/// The number of cores that affinity and the cgroup's quota leave to the workers.
pub fn count() -> usize {
    ASSIGNMENT.get().map_or_else(count_for_this_thread, |assignment| assignment.usable)
}

fn count_for_this_thread() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// Moves the calling thread, a new worker, to the assigned cores if there are any.
pub fn settle_worker() {
    if let Some(assignment) = ASSIGNMENT.get() {
        move_to(&assignment.cores);
    }
}

#[cfg(target_os = "linux")]
fn move_to(cores: &[usize]) {
    use rustix::thread::{CpuSet, sched_setaffinity};

    let mut set = CpuSet::new();
    for &core in cores.iter().filter(|&&core| core < CpuSet::MAX_CPU) {
        set.set(core);
    }
    // A thread that may not move still works where it is.
    let _ = sched_setaffinity(None, &set);
}

/// Elsewhere a thread does not inherit its affinity.
#[cfg(not(target_os = "linux"))]
fn move_to(_: &[usize]) {}
