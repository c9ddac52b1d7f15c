//! The method of a kd-tree that searches boxes.

use pyo3::prelude::*;

use super::arguments::flag;
use super::arrays::Dense;
use super::classes::KDTree;
use super::export::{export, export_ragged, signed};
use super::{Object, filters};
use crate::base::error::ensure;
use crate::{BoxRequest, Points};

#[pymethods]
impl KDTree {
    #[doc = include_str!("doc/query_box.txt")]
    #[pyo3(signature = (lower, upper, count_only=false, *, r#where=None))]
    fn query_box<'py>(
        this: &Bound<'py, Self>,
        lower: &Object<'py>,
        upper: &Object<'py>,
        #[pyo3(from_py_with = flag)] count_only: bool,
        r#where: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let py = this.py();
        let owner = this.as_super().as_super().get();
        let lower = Dense::reals(lower, "lower")?;
        let upper = Dense::reals(upper, "upper")?;
        ensure!(
            lower.shape() == upper.shape(),
            "lower and upper must have the same shape, not {:?} and {:?}",
            lower.shape(),
            upper.shape()
        );
        let Some((&dim, shape)) = lower.shape().split_last() else {
            return Err(crate::Error::Invalid(
                "lower and upper must be arrays of corners, not numbers".into(),
            )
            .into());
        };
        let mask = r#where.map(filters::mask).transpose()?;
        let mask = mask.as_ref().map(Dense::values);
        let request = BoxRequest {
            lower: Points::new(lower.values(), dim),
            upper: Points::new(upper.values(), dim),
            mask,
        };

        let index = owner.snapshot();
        let call = owner.call(py, "query_box", &index);
        if count_only {
            let counts = call.run(|run| index.count_in_boxes(request, run))?;
            return export(py, signed(counts), shape);
        }
        let lists = call.run(|run| index.within_boxes(request, run))?;
        export_ragged(py, lists.ids, &lists.offsets, shape)
    }
}
