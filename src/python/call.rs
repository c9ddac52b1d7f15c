//! Running the core without the GIL, while still answering Ctrl-C and showing progress.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::base::pool::lock;
use crate::{Metric, MetricKind, Progress, Run};

/// The context variable that holds the maker of progress bars.
pub fn progress_bar(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    static VARIABLE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let make = || {
        py.import("contextvars")?.call_method1("ContextVar", ("progress_bar",)).map(Bound::unbind)
    };
    Ok(VARIABLE.get_or_try_init(py, make)?.bind(py))
}

/// One call into the core.
#[derive(Clone, Copy)]
pub struct Call<'py> {
    py: Python<'py>,
    description: &'static str,
    n_jobs: Option<isize>,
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
        Self { keeps_gil: matches!(metric.kind(), MetricKind::Callable(_)), ..self }
    }

    /// Giving up the GIL, and waiting to get it back, would cost more than a `brief` call does.
    #[inline]
    pub fn brief(self, brief: bool) -> Self {
        Self { keeps_gil: self.keeps_gil || brief, ..self }
    }

    #[inline]
    pub fn run<R: Send>(self, job: impl FnOnce(&Run) -> crate::Result<R> + Send) -> PyResult<R> {
        // Python changes the environment under the GIL, so it is read under the GIL too.
        let threads = if self.keeps_gil { 1 } else { crate::recent_thread_count(self.n_jobs)? };
        let (bar, description) = (Mutex::new(Bar::default()), self.description);
        let watcher = |progress| {
            Ok(Python::attach(|py| {
                py.check_signals().and_then(|()| lock(&bar).show(py, description, progress))
            })?)
        };
        let result = match self.keeps_gil {
            true => job(&Run::new(threads).watched_by(&watcher)),
            false => self.py.detach(|| job(&Run::new(threads).watched_by(&watcher))),
        };
        if let Ok(Bar { widget: Some(widget), shown, .. }) = bar.into_inner() {
            if result.is_ok() {
                widget.call_method1(self.py, "update", (shown.total - shown.done,))?;
            }
            widget.call_method0(self.py, "close")?;
        }
        Ok(result?)
    }
}

#[derive(Default)]
struct Bar {
    first_report: Option<Instant>,
    widget: Option<Py<PyAny>>,
    shown: Progress,
}

impl Bar {
    fn show(&mut self, py: Python, description: &str, progress: Progress) -> PyResult<()> {
        /// A bar for less would only flicker.
        const QUIET: Duration = Duration::from_millis(160);
        let since = *self.first_report.get_or_insert_with(Instant::now);
        if self.widget.is_none() && since.elapsed() >= QUIET && progress.total > 0 {
            let make = progress_bar(py)?.call_method1("get", (py.None(),))?;
            self.widget = (!make.is_none())
                .then(|| make.call1((description, progress.total)))
                .transpose()?
                .map(Bound::unbind);
            self.shown.total = progress.total;
        }
        let Some(widget) = &self.widget else { return Ok(()) };
        // A call with several passes plans each as it comes to it.
        if progress.total > self.shown.total {
            widget.setattr(py, "total", progress.total)?;
            self.shown.total = progress.total;
        }
        let done = progress.done.min(self.shown.total);
        widget
            .call_method1(py, "update", (done - std::mem::replace(&mut self.shown.done, done),))
            .map(drop)
    }
}
