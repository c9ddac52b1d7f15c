//! The methods that all three indexes share.

use std::sync::Arc;

use arc_swap::ArcSwap;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyType};

use super::arguments::{self, Numbers, one_each};
use super::arrays::{self, Coordinates, Flat, export, export_list, signed};
use super::call::Call;
use super::filters::Asked;
use super::metrics::{self, Callable, Params};
use super::{Object, classes, files};
use crate::base::error::ensure;
use crate::base::memory;
use crate::{Listing, Neighbourhoods, PerQuery, Run, Smoothing};

/// What KDTree, BallTree and BruteForce share.
#[pyclass(frozen, subclass, weakref, module = "knnrs._knnrs")]
pub struct Index {
    /// Readers take a snapshot and writers swap in the next, so there is no lock for a fork to strand.
    current: ArcSwap<crate::Index>,
    /// The threads that its calls may use, as it was given.
    #[pyo3(get)]
    pub n_jobs: Option<isize>,
}

impl Index {
    pub fn new(index: impl Into<Arc<crate::Index>>, n_jobs: Option<isize>) -> Self {
        Self { current: ArcSwap::new(index.into()), n_jobs }
    }

    #[inline]
    pub fn snapshot(&self) -> Arc<crate::Index> {
        self.current.load_full()
    }

    #[inline]
    pub fn call<'py>(
        &self,
        py: Python<'py>,
        description: &'static str,
        index: &crate::Index,
    ) -> Call<'py> {
        Call::new(py, description, self.n_jobs).under(index.metric())
    }

    /// Swaps in a changed index, starting again if another thread was first. Returns the old one.
    fn change(
        &self,
        py: Python,
        description: &'static str,
        change: impl Fn(&crate::Index, &Run) -> crate::Result<crate::Index> + Sync,
    ) -> PyResult<Arc<crate::Index>> {
        self.call(py, description, &self.snapshot()).run(|run| {
            loop {
                let old = self.snapshot();
                if Arc::ptr_eq(
                    &self.current.compare_and_swap(&old, Arc::new(change(&old, run)?)),
                    &old,
                ) {
                    return Ok(old);
                }
            }
        })
    }

    fn within(
        &self,
        index: &crate::Index,
        asked: &Asked,
        r: &Object,
        listing: Listing,
    ) -> PyResult<Neighbourhoods> {
        let (radii, request) = (Numbers::new(r, "r")?, asked.request());
        let radii = radii.per_query();
        self.call(r.py(), "query_radius", index)
            .run(|run| index.within(request, radii, listing, run))
    }

    fn histogram(
        &self,
        X: &Object,
        radii: &[f64],
        weights: [Option<&[f64]>; 2],
    ) -> PyResult<Vec<f64>> {
        let (index, queries) = (self.snapshot(), Coordinates::queries(X)?);
        let points = queries.points();
        self.call(X.py(), "count pairs", &index)
            .run(|run| index.histogram(points, radii, weights, run))
    }
}

#[pymethods]
impl Index {
    fn __len__(&self) -> usize {
        self.current.load().len()
    }

    fn __repr__(this: &Bound<Self>) -> PyResult<String> {
        let (index, metric) = (this.get().snapshot(), this.get().metric(this.py())?);
        let power = metrics::params_of(this.py(), index.metric())?
            .get_item("p")?
            .map(|p| format!(", p={p}"))
            .unwrap_or_default();
        Ok(format!(
            "<{} of {} points in {} dimensions, metric={metric:?}{power}>",
            this.get_type().name()?,
            index.len(),
            index.metric().dim()
        ))
    }

    fn __sizeof__(&self) -> usize {
        size_of::<Self>() + self.nbytes()
    }

    fn __copy__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        Self::_view(this, this.get().n_jobs, None)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        files::reduce(this)
    }

    /// The live points in the order of `ids`, as a read-only copy.
    #[getter]
    fn data<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let index = self.snapshot();
        let rows = self.call(py, "data", &index).run(|run| index.rows(run))?;
        let data = arrays::export_points(py, rows.points, &[index.len()], index.metric().dim())?;
        data.call_method1("setflags", (false,))?;
        Ok(data)
    }

    /// The ids of the live points, ascending. They are the row numbers until a point is removed.
    #[getter]
    fn ids<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let index = self.snapshot();
        Ok(export_list(py, memory::collect(index.len(), index.ids().map(|id| id as isize))?))
    }

    /// The number of coordinates of a point.
    #[getter]
    fn n_features(&self) -> usize {
        self.current.load().metric().dim()
    }

    /// The callable, or the metric's plainest name: "euclidean" for "minkowski" with p=2.
    #[getter]
    fn metric<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let index = self.snapshot();
        match Callable::of(index.metric()) {
            Some(callable) => Ok(callable.function.bind(py).clone()),
            None => index.metric().kind().name().into_bound_py_any(py),
        }
    }

    /// The metric's parameters, with V or VI as they were fixed at the first build.
    #[getter]
    fn metric_params<'py>(&self, py: Python<'py>) -> PyResult<Params<'py>> {
        metrics::params_of(py, self.snapshot().metric())
    }

    /// The weights of the live points, or None if none was given.
    #[getter]
    fn sample_weight<'py>(&self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        let index = self.snapshot();
        index
            .weights()
            .map(|weights| Ok(export_list(py, memory::collect(index.len(), weights)?)))
            .transpose()
    }

    /// The bytes that its arrays take, memory-mapped ones included.
    #[getter]
    fn nbytes(&self) -> usize {
        self.current.load().bytes()
    }

    #[doc = include_str!("doc/query.txt")]
    #[pyo3(signature = (X=None, k=1, return_distance=true, dualtree=false, breadth_first=false, sort_results=true, *, max_distance=None, r#where=None, groups=None))]
    fn query<'py>(
        &self,
        py: Python<'py>,
        X: Option<&Object<'py>>,
        #[pyo3(from_py_with = arguments::k)] k: usize,
        #[pyo3(from_py_with = Bound::is_truthy)] return_distance: bool,
        #[pyo3(from_py_with = Bound::is_truthy)] dualtree: bool,
        #[pyo3(from_py_with = Bound::is_truthy)] breadth_first: bool,
        #[pyo3(from_py_with = Bound::is_truthy)] sort_results: bool,
        max_distance: Option<&Object<'py>>,
        r#where: Option<&Object<'py>>,
        groups: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let (index, _) = (self.current.load(), (dualtree, breadth_first, sort_results));
        let asked = Asked::new(index.len(), X, r#where, groups)?;
        let bounds = max_distance.map(|bounds| Numbers::new(bounds, "max_distance")).transpose()?;
        let (index, request, bounds) = (
            &**index,
            asked.request(),
            bounds.as_ref().map_or(PerQuery::UNBOUNDED, Numbers::per_query),
        );
        let call = self.call(py, "query", index).brief(index.answers_at_once(&request, k));
        let nearest = call.run(|run| index.nearest(request, k, bounds, run))?;
        match return_distance {
            true => arrays::export_nearest(py, nearest, asked.shape(), k).into_bound_py_any(py),
            false => Ok(export(py, nearest.ids, asked.shape(), Some(k))),
        }
    }

    #[doc = include_str!("doc/query_radius.txt")]
    #[pyo3(signature = (X, r, return_distance=false, count_only=false, sort_results=false, *, r#where=None, groups=None))]
    fn query_radius<'py>(
        &self,
        X: Option<&Object<'py>>,
        r: &Object<'py>,
        #[pyo3(from_py_with = Bound::is_truthy)] return_distance: bool,
        #[pyo3(from_py_with = Bound::is_truthy)] count_only: bool,
        #[pyo3(from_py_with = Bound::is_truthy)] sort_results: bool,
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
        let (py, index) = (r.py(), self.snapshot());
        let asked = Asked::new(index.len(), X, r#where, groups)?;
        if count_only {
            let (radii, request) = (Numbers::new(r, "r")?, asked.request());
            let radii = radii.per_query();
            let counts = self
                .call(py, "query_radius", &index)
                .run(|run| index.count(request, radii, run))?;
            return Ok(export(py, signed(counts), asked.shape(), None));
        }
        let lists = self.within(
            &index,
            &asked,
            r,
            Listing { with_distances: return_distance, sorted: sort_results },
        )?;
        let ids = arrays::export_ragged(py, lists.ids, &lists.offsets, asked.shape())?;
        match return_distance {
            true => {
                (ids, arrays::export_ragged(py, lists.distances, &lists.offsets, asked.shape())?)
                    .into_bound_py_any(py)
            }
            false => Ok(ids),
        }
    }

    #[doc = include_str!("doc/query_radius_flat.txt")]
    #[pyo3(signature = (X, r, return_distance=true, *, sort_results=false, r#where=None, groups=None))]
    fn query_radius_flat<'py>(
        &self,
        X: Option<&Object<'py>>,
        r: &Object<'py>,
        #[pyo3(from_py_with = Bound::is_truthy)] return_distance: bool,
        #[pyo3(from_py_with = Bound::is_truthy)] sort_results: bool,
        r#where: Option<&Object<'py>>,
        groups: Option<&Object<'py>>,
    ) -> PyResult<Flat<'py>> {
        let (index, listing) =
            (self.snapshot(), Listing { with_distances: return_distance, sorted: sort_results });
        let lists =
            self.within(&index, &Asked::new(index.len(), X, r#where, groups)?, r, listing)?;
        Ok(arrays::export_flat(r.py(), lists, return_distance))
    }

    #[doc = include_str!("doc/kernel_density.txt")]
    #[pyo3(signature = (X, h, kernel="gaussian", atol=0.0, rtol=1e-8, breadth_first=true, return_log=false))]
    fn kernel_density<'py>(
        &self,
        X: &Object<'py>,
        h: f64,
        kernel: &str,
        atol: f64,
        rtol: f64,
        #[pyo3(from_py_with = Bound::is_truthy)] breadth_first: bool,
        #[pyo3(from_py_with = Bound::is_truthy)] return_log: bool,
    ) -> PyResult<Object<'py>> {
        let (index, queries, _) = (self.snapshot(), Coordinates::queries(X)?, breadth_first);
        let (points, smoothing) = (
            queries.points(),
            Smoothing { kernel: arguments::choice(kernel, "kernel")?, bandwidth: h, atol, rtol },
        );
        let mut densities = self
            .call(X.py(), "kernel_density", &index)
            .run(|run| index.log_density(points, smoothing, run))?;
        if !return_log {
            densities.iter_mut().for_each(|density| *density = libm::exp(*density));
        }
        Ok(export(X.py(), densities, queries.leading_shape(), None))
    }

    #[doc = include_str!("doc/two_point_correlation.txt")]
    #[pyo3(signature = (X, r, dualtree=false))]
    fn two_point_correlation<'py>(
        &self,
        X: &Object<'py>,
        r: &Object,
        #[pyo3(from_py_with = Bound::is_truthy)] dualtree: bool,
    ) -> PyResult<Object<'py>> {
        let (radii, _) = (Numbers::new(r, "r")?, dualtree);
        let mut ascending = radii.values().to_vec();
        ascending.sort_by(f64::total_cmp);
        let mut totals = self.histogram(X, &ascending, [None; 2])?;
        (1..totals.len()).for_each(|bin| totals[bin] += totals[bin - 1]);
        let total =
            |radius: &f64| totals[ascending.partition_point(|other| other < radius)] as isize;
        Ok(export_list(X.py(), radii.values().iter().map(total).collect()))
    }

    #[doc = include_str!("doc/add.txt")]
    #[pyo3(signature = (X, sample_weight=None))]
    fn add<'py>(&self, X: &Object<'py>, sample_weight: Option<&Object>) -> PyResult<Object<'py>> {
        let matrix = Coordinates::matrix(X)?;
        let points = matrix.points();
        let weights = one_each(sample_weight, "sample_weight", points.len())?;
        let first = self
            .change(X.py(), "add", |index, run| index.with(points, weights.as_deref(), run))?
            .next_id() as isize;
        Ok(export_list(X.py(), (first..).take(points.len()).collect()))
    }

    #[doc = include_str!("doc/remove.txt")]
    fn remove(&self, ids: &Object) -> PyResult<()> {
        let (py, ids) = (ids.py(), arguments::ids(ids)?);
        let ids = ids.values();
        self.change(py, "remove", |index, run| index.without(ids, run)).map(drop)
    }

    #[doc = include_str!("doc/save.txt")]
    fn save(this: &Bound<Self>, path: &Object) -> PyResult<()> {
        files::save_file(path, Some(this), None)
    }

    fn _take<'py>(&self, ids: &Object<'py>) -> PyResult<Object<'py>> {
        let (py, index, array) = (ids.py(), self.snapshot(), arguments::ids(ids)?);
        let ids = array.values();
        let points = self.call(py, "data", &index).run(|run| index.take(ids, run))?;
        arrays::export_points(py, points, array.shape(), index.metric().dim())
    }

    #[pyo3(signature = (n_jobs, p=None))]
    fn _view<'py>(
        this: &Bound<'py, Self>,
        #[pyo3(from_py_with = arguments::n_jobs)] n_jobs: Option<isize>,
        p: Option<f64>,
    ) -> PyResult<Object<'py>> {
        let index = this.get().snapshot();
        let index = p.map(|p| index.with_power(p)).transpose()?.map_or(index, Arc::new);
        let class: Bound<PyType> = this.get_type();
        classes::instance(this.py(), Some(&class), Self::new(index, n_jobs))
    }

    fn _pairs<'py>(&self, py: Python<'py>, r: f64) -> PyResult<Object<'py>> {
        let index = self.snapshot();
        let pairs = self.call(py, "query_pairs", &index).run(|run| index.pairs(r, run))?;
        let count = pairs.len() / 2;
        Ok(export(py, pairs, &[count, 2], None))
    }

    fn _radius_lists<'py>(
        &self,
        X: &Object<'py>,
        r: &Object<'py>,
        ascending: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, index) = (X.py(), self.snapshot());
        let mut lists =
            self.within(&index, &Asked::new(0, Some(X), None, None)?, r, Listing::default())?;
        if ascending {
            let call = self.call(py, "query_radius", &index).brief(lists.ids.len() < 1 << 10);
            call.run(|run| lists.sort_by_id(run))?;
        }
        let Neighbourhoods { offsets, ids, .. } = lists;
        // Sharing one object among all uses of an id halves the time and the memory.
        let shared = if ids.len() as i64 > 2 * index.next_id() { index.next_id() } else { 0 };
        let objects =
            (0..shared).map(|id| id.into_bound_py_any(py)).collect::<PyResult<Vec<_>>>()?;
        let list = |ends: &[usize]| match (&ids[ends[0]..ends[1]], shared) {
            (ids, 0) => PyList::new(py, ids),
            (ids, _) => PyList::new(py, ids.iter().map(|&id| &objects[id as usize])),
        };
        let list = |ends| py.check_signals().and_then(|()| list(ends));
        PyList::new(py, offsets.windows(2).map(list).collect::<PyResult<Vec<_>>>()?)
    }

    fn _weighted_counts<'py>(
        &self,
        X: &Object<'py>,
        r: &Object,
        query_weights: Option<&Object>,
        stored_weights: Option<&Object>,
    ) -> PyResult<Object<'py>> {
        let weights =
            [one_each(query_weights, "weights", 1)?, one_each(stored_weights, "weights", 1)?];
        Ok(export_list(
            X.py(),
            self.histogram(
                X,
                Numbers::new(r, "r")?.values(),
                weights.each_ref().map(Option::as_deref),
            )?,
        ))
    }
}
