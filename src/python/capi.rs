//! The few calls of Python's C API that PyO3's own wrappers cannot serve.
//!
//! PyO3 panics when Python has no memory for an integer, a list or a tuple, and we may make
//! hundreds of millions of them. Its slices leak their bounds. And it does not guard the Python
//! code that we call against the interpreter's exit.
#![expect(unsafe_code)]

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use super::Object;

/// Calls Python code. Use this for any call that may run bytecode or release the GIL.
///
/// Before Python 3.14, a daemon thread that takes the GIL back while the interpreter exits is
/// ended with `pthread_exit`. That unwinds the stack, which aborts the process on reaching Rust's
/// frames. So the thread is put to sleep on the way, as Python 3.14 itself does.
pub fn call<'py>(
    function: &Object<'py>,
    arguments: impl IntoPyObject<'py, Output = Bound<'py, PyTuple>>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> PyResult<Object<'py>> {
    type Raw = *mut ffi::PyObject;
    type Call = unsafe extern "C" fn(Raw, Raw, Raw) -> Raw;
    type UnwindingCall = unsafe extern "C-unwind" fn(Raw, Raw, Raw) -> Raw;

    let py = function.py();
    let arguments = arguments.into_pyobject(py).map_err(Into::into)?;
    let keywords = keywords.map_or(std::ptr::null_mut(), Bound::as_ptr);
    // SAFETY: the two ABIs differ only in that the second allows unwinding.
    let call = unsafe { std::mem::transmute::<Call, UnwindingCall>(ffi::PyObject_Call) };
    // Otherwise the compiler sees the declaration that forbids it, and leaves the guard out.
    let call = std::hint::black_box(call);
    let guard = SleepOnUnwind;
    // SAFETY: the thread is attached, and we hold the function, the tuple and any dictionary.
    let result = unsafe { call(function.as_ptr(), arguments.as_ptr(), keywords) };
    std::mem::forget(guard);
    // SAFETY: the result is a new reference, or null with an exception set.
    unsafe { Bound::from_owned_ptr_or_err(py, result) }
}

/// As [`call`], for a method.
pub fn call_method<'py>(
    object: &Object<'py>,
    name: &str,
    arguments: impl IntoPyObject<'py, Output = Bound<'py, PyTuple>>,
) -> PyResult<Object<'py>> {
    call(&object.getattr(name)?, arguments, None)
}

struct SleepOnUnwind;

impl Drop for SleepOnUnwind {
    fn drop(&mut self) {
        loop {
            std::thread::sleep(std::time::Duration::MAX);
        }
    }
}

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
