//! The few calls of Python's C API that PyO3's own wrappers cannot serve.
//!
//! PyO3 panics when Python has no memory for an integer, a list or a tuple, and we may make
//! hundreds of millions of them. And its slices leak their bounds.
#![expect(unsafe_code)]

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::Object;

/// A Python integer.
#[inline]
pub fn integer(py: Python<'_>, value: isize) -> PyResult<Object<'_>> {
    // SAFETY: the thread is attached, and the result is a new reference or null.
    unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyLong_FromSsize_t(value)) }
}

/// A Python float.
#[inline]
pub fn float(py: Python<'_>, value: f64) -> PyResult<Object<'_>> {
    // SAFETY: the thread is attached, and the result is a new reference or null.
    unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyFloat_FromDouble(value)) }
}

/// The tuple `(first, second)`.
#[inline]
pub fn pair<'py>(first: &Object<'py>, second: &Object<'py>) -> PyResult<Object<'py>> {
    // SAFETY: we hold both items, and the result is a new reference or null.
    unsafe {
        let pair = ffi::PyTuple_Pack(2, first.as_ptr(), second.as_ptr());
        Bound::from_owned_ptr_or_err(first.py(), pair)
    }
}

/// The list of `item(0)` to `item(len - 1)`.
#[inline]
pub fn list<'py>(
    py: Python<'py>,
    len: usize,
    mut item: impl FnMut(usize) -> PyResult<Object<'py>>,
) -> PyResult<Bound<'py, PyList>> {
    // SAFETY: the thread is attached, and the result is a new reference or null.
    let list = unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyList_New(len.cast_signed()))? };
    for place in 0..len {
        let item = item(place)?.into_ptr();
        // SAFETY: the place is in range, so this cannot fail. It takes over the reference. A list
        // that is dropped half filled skips its empty places.
        unsafe { ffi::PyList_SetItem(list.as_ptr(), place.cast_signed(), item) };
    }
    Ok(list.cast_into()?)
}

/// `sequence[start:end]`.
#[inline]
pub fn slice<'py>(sequence: &Object<'py>, start: usize, end: usize) -> PyResult<Object<'py>> {
    // SAFETY: we hold the sequence, and the result is a new reference or null.
    unsafe {
        let part =
            ffi::PySequence_GetSlice(sequence.as_ptr(), start.cast_signed(), end.cast_signed());
        Bound::from_owned_ptr_or_err(sequence.py(), part)
    }
}
