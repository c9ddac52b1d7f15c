//! Answers as the lists, sets and dictionaries that SciPy's trees return.
//!
//! Making their Python objects takes longer than the search does, so it is done here and not by a
//! loop in `knnrs.spatial`.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PySet};

use super::arrays::Dense;
use super::filters::RequestArrays;
use super::index::Index;
use super::{Object, capi};
use crate::Listing;
use crate::base::error::ensure;
use crate::base::memory;
use crate::tuning::calls::{MOST_IDS_TO_SORT_WITH_GIL, OBJECTS_BETWEEN_SIGNALS, USES_TO_SHARE_ID};

#[pymethods]
impl Index {
    /// For each query, a list of the ids within `r`.
    fn _radius_lists<'py>(
        &self,
        py: Python<'py>,
        X: &Object<'py>,
        r: &Object<'py>,
        ascending: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let index = self.snapshot();
        let arrays = RequestArrays::new(&index, Some(X), None, None)?;
        let mut lists = self.list_within(&index, &arrays, r, Listing::default())?;
        if ascending {
            let is_brief = lists.ids.len() <= MOST_IDS_TO_SORT_WITH_GIL;
            let call = self.call(py, "query_radius", &index).keeping_gil_if(is_brief);
            call.run(|run| lists.sort_by_id(run))?;
        }
        let integers = Integers::new(py, index.next_id() as usize, lists.ids.len())?;
        capi::list(py, lists.offsets.len() - 1, |query| {
            py.check_signals()?;
            let ids = &lists.ids[lists.offsets[query]..lists.offsets[query + 1]];
            let list = capi::list(py, ids.len(), |place| integers.get(ids[place]))?;
            Ok(list.into_any())
        })
    }

    /// The pairs of `query_pairs`, as a set of tuples.
    fn _pair_set<'py>(&self, py: Python<'py>, r: &Object) -> PyResult<Bound<'py, PySet>> {
        let index = self.snapshot();
        let ends = self.list_pairs(&index, r)?;
        let integers = Integers::new(py, index.next_id() as usize, ends.len())?;
        let set = PySet::empty(py)?;
        for pairs in ends.as_chunks().0.chunks(OBJECTS_BETWEEN_SIGNALS) {
            py.check_signals()?;
            for &[i, j] in pairs {
                set.add(integers.pair(i, j)?)?;
            }
        }
        Ok(set)
    }
}

/// The dictionary from each `(rows[n], columns[n])` to `values[n]`. Indices are below `size`.
#[pyfunction]
pub fn pair_dict<'py>(
    py: Python<'py>,
    rows: &Object,
    columns: &Object,
    values: &Object,
    size: usize,
) -> PyResult<Bound<'py, PyDict>> {
    let rows = Dense::integers(rows, "rows")?;
    let columns = Dense::integers(columns, "columns")?;
    let values = Dense::reals(values, "values")?;
    let len = values.values().len();
    ensure!(rows.shape() == [len] && columns.shape() == [len], "the arrays differ in length");

    let integers = Integers::new(py, size, 2 * len)?;
    let keys = rows.values().iter().zip(columns.values());
    let dict = PyDict::new(py);
    for (place, ((&i, &j), &value)) in keys.zip(values.values()).enumerate() {
        if place % OBJECTS_BETWEEN_SIGNALS == 0 {
            py.check_signals()?;
        }
        dict.set_item(integers.pair(i as isize, j as isize)?, capi::float(py, value)?)?;
    }
    Ok(dict)
}

/// Makes Python integers. If ids recur, all the uses of one share an object, which halves the time
/// and the memory.
struct Integers<'py> {
    py: Python<'py>,
    shared: Vec<Object<'py>>,
}

impl<'py> Integers<'py> {
    /// For a number of `uses` of the integers below `end`.
    fn new(py: Python<'py>, end: usize, uses: usize) -> PyResult<Self> {
        let mut shared = Vec::new();
        if uses / USES_TO_SHARE_ID > end {
            memory::reserve(&mut shared, end)?;
            for value in 0..end {
                shared.push(capi::integer(py, value.cast_signed())?);
            }
        }
        Ok(Self { py, shared })
    }

    #[inline]
    fn get(&self, value: isize) -> PyResult<Object<'py>> {
        match self.shared.get(value.cast_unsigned()) {
            Some(object) => Ok(object.clone()),
            None => capi::integer(self.py, value),
        }
    }

    #[inline]
    fn pair(&self, first: isize, second: isize) -> PyResult<Object<'py>> {
        capi::pair(&self.get(first)?, &self.get(second)?)
    }
}
