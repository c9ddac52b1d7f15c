//! Handing answers to NumPy, which takes over their memory without a copy.

use numpy::ndarray::{ArrayD, ArrayView2, IxDyn};
use numpy::{Element, PyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use smallvec::SmallVec;

use super::{Object, capi};
use crate::base::error::ensure;
use crate::base::memory::{self, Buffer, Plain};
use crate::tuning::calls::MOST_VALUES_TO_COPY;
use crate::{Neighbourhoods, Neighbours, Store};

/// The most axes that an array has in NumPy 1.
const MOST_AXES: usize = 32;

/// An array of this shape.
#[inline]
pub fn export<'py, T: Element>(
    py: Python<'py>,
    values: Vec<T>,
    shape: &[usize],
) -> PyResult<Object<'py>> {
    if let &[rows, columns] = shape
        && values.len() <= MOST_VALUES_TO_COPY
        && let Ok(view) = ArrayView2::from_shape((rows, columns), &values)
    {
        return Ok(PyArray::from_array(py, &view).into_any());
    }
    let axes = shape.len();
    ensure!(axes <= MOST_AXES, "the answer would have {axes} axes, and the limit is {MOST_AXES}");
    let array = ArrayD::from_shape_vec(IxDyn(shape), values)
        .map_err(|_| PyValueError::new_err(format!("no array can have the shape {shape:?}")))?;
    Ok(PyArray::from_owned_array(py, array).into_any())
}

/// An array with a row of `width` values for each place in the `leading` shape.
#[inline]
pub fn export_rows<'py, T: Element>(
    py: Python<'py>,
    values: Vec<T>,
    leading: &[usize],
    width: usize,
) -> PyResult<Object<'py>> {
    let mut shape = SmallVec::<usize, 4>::from(leading);
    shape.push(width);
    export(py, values, &shape)
}

/// An array with one axis.
pub fn export_list<T: Element>(py: Python<'_>, values: Vec<T>) -> Object<'_> {
    PyArray::from_vec(py, values).into_any()
}

/// Counts and offsets as NumPy's `intp`, in the same memory.
pub fn signed(values: Vec<usize>) -> Vec<isize> {
    values.into_iter().map(usize::cast_signed).collect()
}

/// Points of `dim` coordinates, in their own type. NumPy has no bfloat16, which becomes float32.
pub fn export_points<'py>(
    py: Python<'py>,
    points: Store,
    leading: &[usize],
    dim: usize,
) -> PyResult<Object<'py>> {
    match points {
        Store::F64(values) => export_rows(py, owned(values)?, leading, dim),
        Store::F32(values) => export_rows(py, owned(values)?, leading, dim),
        Store::F16(values) => export_rows(py, owned(values)?, leading, dim),
        Store::I8(values) => export_rows(py, owned(values)?, leading, dim),
        Store::U8(values) => export_rows(py, owned(values)?, leading, dim),
        Store::Bf16(values) => {
            let wide = memory::collect(values.len(), values.iter().map(|value| value.to_f32()))?;
            export_rows(py, wide, leading, dim)
        }
    }
}

fn owned<T: Plain>(values: Buffer<T>) -> crate::Result<Vec<T>> {
    match values {
        Buffer::Owned(values) => Ok(values),
        in_file => memory::collect(in_file.len(), in_file.iter().copied()),
    }
}

/// The tuple of the distances and the ids.
#[inline]
pub fn export_nearest<'py>(
    py: Python<'py>,
    nearest: Neighbours,
    leading: &[usize],
    k: usize,
) -> PyResult<Object<'py>> {
    let distances = export_rows(py, nearest.distances, leading, k)?;
    let ids = export_rows(py, nearest.ids, leading, k)?;
    capi::pair(&distances, &ids)
}

/// The offsets, the ids and perhaps the distances: the layout of a CSR matrix.
pub type Flat<'py> = (Object<'py>, Object<'py>, Option<Object<'py>>);

pub fn export_flat(py: Python<'_>, lists: Neighbourhoods, with_distances: bool) -> Flat<'_> {
    let offsets = export_list(py, signed(lists.offsets));
    let ids = export_list(py, lists.ids);
    let distances = with_distances.then(|| export_list(py, lists.distances));
    (offsets, ids, distances)
}

/// An array of objects, each a view of one query's part of `values`.
pub fn export_ragged<'py, T: Element>(
    py: Python<'py>,
    values: Vec<T>,
    offsets: &[usize],
    shape: &[usize],
) -> PyResult<Object<'py>> {
    let flat = export_list(py, values);
    let mut views = Vec::new();
    memory::reserve(&mut views, offsets.len())?;
    for ends in offsets.windows(2) {
        py.check_signals()?;
        views.push(capi::slice(&flat, ends[0], ends[1])?.unbind());
    }
    export(py, views, shape)
}
