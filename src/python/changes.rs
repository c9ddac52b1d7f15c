//! The methods that change an index.

use pyo3::prelude::*;

use super::Object;
use super::arguments::one_each;
use super::arrays::Dense;
use super::export::export_list;
use super::index::{Index, missing_values};
use super::sparse::GivenPoints;
use crate::base::memory;

#[pymethods]
impl Index {
    #[doc = include_str!("doc/add.txt")]
    #[pyo3(signature = (X, sample_weight=None))]
    fn add<'py>(
        &self,
        py: Python<'py>,
        X: &Object<'py>,
        sample_weight: Option<&Object>,
    ) -> PyResult<Object<'py>> {
        let index = self.snapshot();
        let call = self.call(py, "add", &index);
        let matrix = GivenPoints::matrix(X, missing_values(&index), index.is_sparse(), call)?;
        drop(index);
        let points = matrix.point_set();
        let weights = one_each(sample_weight, "sample_weight", points.len())?;
        // Room is made first, so that no error can follow a change that has been made.
        let mut ids = Vec::new();
        memory::reserve(&mut ids, points.len())?;

        let old =
            self.change(py, "add", |index, run| index.with(points, weights.as_deref(), run))?;
        let first_id = old.next_id() as isize;
        ids.extend((first_id..).take(points.len()));
        Ok(export_list(py, ids))
    }

    #[doc = include_str!("doc/remove.txt")]
    fn remove(&self, py: Python, ids: &Object) -> PyResult<()> {
        let ids = Dense::integers(ids, "ids")?;
        let ids = ids.values();
        self.change(py, "remove", |index, run| index.without(ids, run))?;
        Ok(())
    }
}
