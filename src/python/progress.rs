//! The bar that a long call shows inside `knnrs.progress()`.

use std::time::Instant;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::Object;
use crate::Progress;
use crate::tuning::calls::WAIT_BEFORE_BAR;

/// The context variable that holds `make(description, total)`, which returns a tqdm bar.
pub fn bar_maker(py: Python<'_>) -> PyResult<&Object<'_>> {
    static VARIABLE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let create = || {
        let contextvars = py.import("contextvars")?;
        contextvars.call_method1("ContextVar", ("progress_bar",)).map(Bound::unbind)
    };
    Ok(VARIABLE.get_or_try_init(py, create)?.bind(py))
}

/// The progress of one call. Its widget appears only once the call has proved long.
pub struct ProgressBar {
    description: &'static str,
    first_report: Option<Instant>,
    widget: Option<Py<PyAny>>,
    shown: Progress,
}

impl ProgressBar {
    #[inline]
    pub fn new(description: &'static str) -> Self {
        Self { description, first_report: None, widget: None, shown: Progress::default() }
    }

    pub fn show(&mut self, py: Python, progress: Progress) -> PyResult<()> {
        let first_report = *self.first_report.get_or_insert_with(Instant::now);
        let is_due = first_report.elapsed() >= WAIT_BEFORE_BAR && progress.total > 0;
        if self.widget.is_none() && is_due {
            self.open(py, progress.total)?;
        }
        let Some(widget) = &self.widget else { return Ok(()) };
        // A call with several passes plans each as it comes to it.
        if progress.total > self.shown.total {
            widget.setattr(py, "total", progress.total)?;
            self.shown.total = progress.total;
        }
        let done = progress.done.min(self.shown.total);
        widget.bind(py).call_method1("update", (done - self.shown.done,))?;
        self.shown.done = done;
        Ok(())
    }

    fn open(&mut self, py: Python, total: usize) -> PyResult<()> {
        let make = bar_maker(py)?.call_method1("get", (py.None(),))?;
        if !make.is_none() {
            self.widget = Some(make.call1((self.description, total))?.unbind());
            self.shown.total = total;
        }
        Ok(())
    }

    /// Closes any widget, which is first filled if the call `succeeded`.
    #[inline]
    pub fn close(self, py: Python, succeeded: bool) -> PyResult<()> {
        let Some(widget) = self.widget else { return Ok(()) };
        let widget = widget.into_bound(py);
        if succeeded {
            widget.call_method1("update", (self.shown.total - self.shown.done,))?;
        }
        widget.call_method0("close")?;
        Ok(())
    }
}
