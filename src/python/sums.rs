//! The methods that add something up over the points: densities and pair counts.

use pyo3::prelude::*;

use super::Object;
use super::arguments::{self, Numbers, flag};
use super::arrays::Dense;
use super::coordinates::Coordinates;
use super::export::{export, export_list};
use super::index::{Index, missing_values};
use crate::Smoothing;
use crate::base::memory;

#[pymethods]
impl Index {
    #[doc = include_str!("doc/kernel_density.txt")]
    #[pyo3(signature = (
        X, h, kernel="gaussian", atol=0.0, rtol=1e-8, breadth_first=true, return_log=false,
    ))]
    #[allow(unused_variables, reason = "`breadth_first` is there for scikit-learn's callers")]
    fn kernel_density<'py>(
        &self,
        py: Python<'py>,
        X: &Object<'py>,
        h: f64,
        kernel: &str,
        atol: f64,
        rtol: f64,
        #[pyo3(from_py_with = flag)] breadth_first: bool,
        #[pyo3(from_py_with = flag)] return_log: bool,
    ) -> PyResult<Object<'py>> {
        let index = self.snapshot();
        let queries = Coordinates::queries(X, missing_values(&index))?;
        let points = queries.points();
        let kernel = arguments::choice(kernel, "kernel")?;
        let smoothing = Smoothing { kernel, bandwidth: h, atol, rtol };

        let call = self.call(py, "kernel_density", &index);
        let mut densities = call.run(|run| index.log_density(points, smoothing, run))?;
        if !return_log {
            for density in &mut densities {
                *density = libm::exp(*density);
            }
        }
        export(py, densities, queries.leading_shape())
    }

    #[doc = include_str!("doc/two_point_correlation.txt")]
    #[pyo3(signature = (X, r, dualtree=false))]
    #[allow(unused_variables, reason = "`dualtree` is there for scikit-learn's callers")]
    fn two_point_correlation<'py>(
        &self,
        py: Python<'py>,
        X: &Object<'py>,
        r: &Object,
        #[pyo3(from_py_with = flag)] dualtree: bool,
    ) -> PyResult<Object<'py>> {
        let radii = Numbers::new(r, "r")?;
        let mut ascending = radii.repeated(1)?;
        ascending.sort_unstable_by(f64::total_cmp);

        let mut totals = self.histogram(X, &ascending, None, None)?;
        for bin in 1..totals.len() {
            totals[bin] += totals[bin - 1];
        }
        let total_within = |radius: &f64| {
            let bin = ascending.partition_point(|other| other < radius);
            totals[bin] as isize
        };
        let counts = memory::collect(totals.len(), radii.values().iter().map(total_within))?;
        Ok(export_list(py, counts))
    }

    /// For each of the ascending radii, the weight of the pairs within it and not within the last.
    fn _weighted_counts<'py>(
        &self,
        py: Python<'py>,
        X: &Object<'py>,
        r: &Object,
        query_weights: Option<&Object>,
        stored_weights: Option<&Object>,
    ) -> PyResult<Object<'py>> {
        let radii = Numbers::new(r, "r")?;
        let query_weights =
            query_weights.map(|given| Dense::reals(given, "weights")).transpose()?;
        let stored_weights =
            stored_weights.map(|given| Dense::reals(given, "weights")).transpose()?;
        let totals = self.histogram(
            X,
            radii.values(),
            query_weights.as_ref().map(Dense::values),
            stored_weights.as_ref().map(Dense::values),
        )?;
        Ok(export_list(py, totals))
    }
}

impl Index {
    fn histogram(
        &self,
        X: &Object,
        radii: &[f64],
        query_weights: Option<&[f64]>,
        stored_weights: Option<&[f64]>,
    ) -> PyResult<Vec<f64>> {
        let index = self.snapshot();
        let queries = Coordinates::queries(X, missing_values(&index))?;
        let points = queries.points();
        let call = self.call(X.py(), "count pairs", &index);
        call.run(|run| index.histogram(points, radii, [query_weights, stored_weights], run))
    }
}
