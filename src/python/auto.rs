//! What `algorithm="auto"` goes by, for the script that fits its model.

use pyo3::prelude::*;

use super::call::Call;
use super::index::Index;

#[pymethods]
impl Index {
    /// The inputs of the model for these points and this metric, and about k neighbours.
    fn _auto_features(&self, py: Python, k: usize) -> PyResult<Vec<f64>> {
        let index = self.snapshot();
        Call::new(py, "probe", Some(1)).run(|run| {
            let points = index.data(run)?.into_dense()?;
            let points = points.points(index.dim());
            let features = crate::Algorithm::features(points, index.metric(), k, run)?;
            Ok(features.to_vec())
        })
    }
}
