//! The base class of the three indexes. Its methods are in the files beside this one.
//!
//! An index of the core never changes. This class holds the current one: a query takes a snapshot,
//! and `add` or `remove` swaps in the next. So queries take no lock, and see a change wholly or
//! not at all.

use std::sync::Arc;

use arc_swap::{ArcSwap, Guard};
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use super::call::Call;
use super::callable::CallableOwner;
use super::coordinates::Missing;
use super::turns::Turns;
use crate::Run;

/// What KDTree, BallTree and BruteForce share.
#[pyclass(frozen, subclass, weakref, module = "knnrs._knnrs")]
pub struct Index {
    current: ArcSwap<crate::Index>,
    /// The threads that its calls may use, as it was given.
    #[pyo3(get)]
    pub n_jobs: Option<isize>,
    changes: Turns,
    callable: Option<Py<CallableOwner>>,
}

impl Index {
    /// Wraps an index that has just been built or loaded.
    pub fn new(py: Python, index: crate::Index, n_jobs: Option<isize>) -> PyResult<Self> {
        let callable = CallableOwner::of(py, index.metric())?;
        let current = ArcSwap::from_pointee(index);
        Ok(Self { current, n_jobs, changes: Turns::default(), callable })
    }

    /// Wraps a snapshot of this index, or one that was derived from a snapshot.
    pub fn sibling(&self, py: Python, index: Arc<crate::Index>, n_jobs: Option<isize>) -> Self {
        let callable = self.callable.as_ref().map(|owner| owner.clone_ref(py));
        Self { current: ArcSwap::new(index), n_jobs, changes: Turns::default(), callable }
    }

    /// The index as it is now.
    #[inline]
    pub fn snapshot(&self) -> Arc<crate::Index> {
        self.current.load_full()
    }

    /// As [`Index::snapshot`], but it leaves the reference count alone, which threads that make
    /// many small queries would fight over.
    #[inline]
    pub fn borrow_snapshot(&self) -> Guard<Arc<crate::Index>> {
        self.current.load()
    }

    /// A call on a `snapshot` of this index.
    #[inline]
    pub fn call<'py>(
        &self,
        py: Python<'py>,
        description: &'static str,
        snapshot: &crate::Index,
    ) -> Call<'py> {
        Call::new(py, description, self.n_jobs).under(snapshot.metric())
    }

    /// Replaces the index with what `change` makes of it, and returns the old one.
    pub fn change(
        &self,
        py: Python,
        description: &'static str,
        change: impl FnOnce(&crate::Index, &Run) -> crate::Result<crate::Index> + Send,
    ) -> PyResult<Arc<crate::Index>> {
        let turn = self.changes.wait(py)?;
        let old = self.snapshot();
        self.call(py, description, &old).run(|run| {
            self.current.store(Arc::new(change(&old, run)?));
            // The next change need not wait until this thread has the GIL again.
            drop(turn);
            Ok(())
        })?;
        Ok(old)
    }
}

#[pymethods]
impl Index {
    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.callable)
    }
}

/// What this index makes of a missing value in its points or its queries.
#[inline]
pub fn missing_values(index: &crate::Index) -> Missing {
    Missing::under(index.options().nan_policy, index.metric().takes_nan())
}
