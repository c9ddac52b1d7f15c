//! The methods that list neighbours: the nearest, those within a radius, and close pairs.

use pyo3::prelude::*;

use super::arguments::{self, Numbers, flag};
use super::export::{
    Flat, export, export_flat, export_nearest, export_ragged, export_rows, signed,
};
use super::filters::RequestArrays;
use super::index::Index;
use super::{Object, capi};
use crate::base::error::ensure;
use crate::{Listing, Neighbourhoods, PerQuery};

#[pymethods]
impl Index {
    #[doc = include_str!("doc/query.txt")]
    #[pyo3(signature = (
        X=None, k=1, return_distance=true, dualtree=false, breadth_first=false, sort_results=true,
        *, max_distance=None, r#where=None, groups=None,
    ))]
    #[allow(unused_variables, reason = "three flags are there for scikit-learn's callers")]
    fn query<'py>(
        &self,
        py: Python<'py>,
        X: Option<&Object<'py>>,
        #[pyo3(from_py_with = arguments::k)] k: usize,
        #[pyo3(from_py_with = flag)] return_distance: bool,
        #[pyo3(from_py_with = flag)] dualtree: bool,
        #[pyo3(from_py_with = flag)] breadth_first: bool,
        #[pyo3(from_py_with = flag)] sort_results: bool,
        max_distance: Option<&Object<'py>>,
        r#where: Option<&Object<'py>>,
        groups: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let snapshot = self.borrow_snapshot();
        let index = &**snapshot;
        let arrays = RequestArrays::new(index, X, r#where, groups)?;
        let request = arrays.request();
        let limits = max_distance.map(|limits| Numbers::new(limits, "max_distance")).transpose()?;
        let limits = limits.as_ref().map_or(PerQuery::UNBOUNDED, Numbers::per_query);

        let call = self.call(py, "query", index).keeping_gil_if(index.answers_at_once(&request, k));
        let nearest = call.run(|run| index.nearest(request, k, limits, run))?;
        if return_distance {
            export_nearest(py, nearest, arrays.shape(), k)
        } else {
            export_rows(py, nearest.ids, arrays.shape(), k)
        }
    }

    #[doc = include_str!("doc/query_radius.txt")]
    #[pyo3(signature = (
        X, r, return_distance=false, count_only=false, sort_results=false,
        *, r#where=None, groups=None,
    ))]
    fn query_radius<'py>(
        &self,
        py: Python<'py>,
        X: Option<&Object<'py>>,
        r: &Object<'py>,
        #[pyo3(from_py_with = flag)] return_distance: bool,
        #[pyo3(from_py_with = flag)] count_only: bool,
        #[pyo3(from_py_with = flag)] sort_results: bool,
        r#where: Option<&Object<'py>>,
        groups: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        ensure!(
            !(count_only && return_distance),
            "count_only and return_distance cannot both be true"
        );
        ensure!(
            return_distance || !sort_results,
            "return_distance must be True if sort_results is True"
        );
        let index = self.snapshot();
        let arrays = RequestArrays::new(&index, X, r#where, groups)?;
        let shape = arrays.shape();
        if count_only {
            let counts = self.count_within(&index, &arrays, r)?;
            return export(py, signed(counts), shape);
        }
        let listing = Listing { with_distances: return_distance, sorted: sort_results };
        let lists = self.list_within(&index, &arrays, r, listing)?;
        let ids = export_ragged(py, lists.ids, &lists.offsets, shape)?;
        if !return_distance {
            return Ok(ids);
        }
        let distances = export_ragged(py, lists.distances, &lists.offsets, shape)?;
        capi::pair(&ids, &distances)
    }

    #[doc = include_str!("doc/query_radius_flat.txt")]
    #[pyo3(signature = (
        X, r, return_distance=true, *, sort_results=false, r#where=None, groups=None,
    ))]
    fn query_radius_flat<'py>(
        &self,
        py: Python<'py>,
        X: Option<&Object<'py>>,
        r: &Object<'py>,
        #[pyo3(from_py_with = flag)] return_distance: bool,
        #[pyo3(from_py_with = flag)] sort_results: bool,
        r#where: Option<&Object<'py>>,
        groups: Option<&Object<'py>>,
    ) -> PyResult<Flat<'py>> {
        let index = self.snapshot();
        let arrays = RequestArrays::new(&index, X, r#where, groups)?;
        let listing = Listing { with_distances: return_distance, sorted: sort_results };
        let lists = self.list_within(&index, &arrays, r, listing)?;
        Ok(export_flat(py, lists, return_distance))
    }

    #[doc = include_str!("doc/query_pairs.txt")]
    fn query_pairs<'py>(&self, py: Python<'py>, r: &Object) -> PyResult<Object<'py>> {
        let ends = self.list_pairs(&self.snapshot(), r)?;
        let count = ends.len() / 2;
        export(py, ends, &[count, 2])
    }
}

impl Index {
    /// The points of a snapshot that are within `r` of each query.
    pub fn list_within(
        &self,
        index: &crate::Index,
        arrays: &RequestArrays,
        r: &Object,
        listing: Listing,
    ) -> PyResult<Neighbourhoods> {
        let request = arrays.request();
        let radii = Numbers::new(r, "r")?;
        let radii = radii.per_query();
        let call = self.call(r.py(), "query_radius", index);
        call.run(|run| index.within(request, radii, listing, run))
    }

    fn count_within(
        &self,
        index: &crate::Index,
        arrays: &RequestArrays,
        r: &Object,
    ) -> PyResult<Vec<usize>> {
        let request = arrays.request();
        let radii = Numbers::new(r, "r")?;
        let radii = radii.per_query();
        self.call(r.py(), "query_radius", index).run(|run| index.count(request, radii, run))
    }

    /// The two ids of each pair within `r`, end to end.
    pub fn list_pairs(&self, index: &crate::Index, r: &Object) -> PyResult<Vec<isize>> {
        let radius = arguments::number(r, "r")?;
        self.call(r.py(), "query_pairs", index).run(|run| index.pairs(radius, run))
    }
}
