//! Running the core without the GIL, while still answering Ctrl-C and showing progress.

use std::sync::Mutex;

use pyo3::prelude::*;

use super::progress::ProgressBar;
use crate::base::pool::lock;
use crate::{Metric, Progress, Run};

/// One call into the core.
#[derive(Clone, Copy)]
pub struct Call<'py> {
    py: Python<'py>,
    /// The title of its progress bar.
    description: &'static str,
    n_jobs: Option<isize>,
    /// If so, it also stays on the calling thread.
    keeps_gil: bool,
}

impl<'py> Call<'py> {
    #[inline]
    pub fn new(py: Python<'py>, description: &'static str, n_jobs: Option<isize>) -> Self {
        Self { py, description, n_jobs, keeps_gil: false }
    }

    /// A callable needs the GIL for each distance, so more threads would only fight over it.
    #[inline]
    pub fn under(self, metric: &Metric) -> Self {
        self.keeping_gil_if(metric.is_callable())
    }

    /// For a job that needs Python all along, or is over sooner than the GIL could change hands.
    #[inline]
    pub fn keeping_gil_if(self, condition: bool) -> Self {
        Self { keeps_gil: self.keeps_gil || condition, ..self }
    }

    #[inline]
    pub fn run<R: Send>(self, job: impl FnOnce(&Run) -> crate::Result<R> + Send) -> PyResult<R> {
        let threads = if self.keeps_gil { 1 } else { crate::recent_thread_count(self.n_jobs)? };
        let bar = Mutex::new(ProgressBar::new(self.description));
        let watcher = |progress| watch(&bar, progress);
        let watched_job = || job(&Run::new(threads).watched_by(&watcher));
        let result = if self.keeps_gil { watched_job() } else { self.py.detach(watched_job) };
        if let Ok(bar) = bar.into_inner() {
            bar.close(self.py, result.is_ok())?;
        }
        Ok(result?)
    }
}

/// Runs Python's signal handlers, whose exception stops the call, and moves the bar.
fn watch(bar: &Mutex<ProgressBar>, progress: Progress) -> crate::Result<()> {
    let report = |py: Python| {
        py.check_signals()?;
        lock(bar).show(py, progress)
    };
    // A daemon thread may outlive the interpreter, and then has nobody to report to.
    Ok(Python::try_attach(report).unwrap_or(Ok(()))?)
}
