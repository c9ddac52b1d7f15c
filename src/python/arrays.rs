//! NumPy arrays in and out.

use numpy::ndarray::{ArrayD, ArrayView2, IxDyn};
use numpy::prelude::*;
use numpy::{Element, PyArray, PyArrayDyn, PyReadonlyArrayDyn, PyUntypedArray};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyComplex, PySlice, PyString};

use super::Object;
use crate::base::error::ensure;
use crate::base::memory::{self, Buffer, Plain};
use crate::base::points::typed;
use crate::index::check_rows;
use crate::metric::check_columns;
use crate::{Floats, Neighbourhoods, Neighbours, Points, Store};

pub type Untyped<'py> = Bound<'py, PyUntypedArray>;

/// Up to this many values, a copy is quicker than keeping track of who owns them.
const FEW: usize = 128;

/// An aligned array in C order.
pub enum Dense<'py, T: Element> {
    Borrowed(PyReadonlyArrayDyn<'py, T>),
    Copied(Untyped<'py>, Vec<T>),
}

impl<'py, T: Element> Dense<'py, T> {
    /// Takes an array that needs no conversion.
    #[inline]
    fn borrow(value: &Object<'py>) -> Option<Self> {
        let array =
            value.cast_exact::<PyUntypedArray>().ok().filter(|array| array.is_c_contiguous())?;
        let typed = array.cast::<PyArrayDyn<T>>().ok()?;
        if array.len() <= FEW {
            return Some(Self::Copied(array.clone(), typed.to_vec().ok()?));
        }
        let array = typed.try_readonly().ok()?;
        array.as_slice().is_ok().then_some(Self::Borrowed(array))
    }

    /// Converts an array whose type has been checked.
    pub fn convert(array: &Untyped<'py>) -> PyResult<Self> {
        let py = array.py();
        if let Some(dense) = Self::borrow(array) {
            return Ok(dense);
        }
        let copy = array.call_method1("astype", (numpy::dtype::<T>(py), "C"))?;
        Ok(Self::Borrowed(copy.cast::<PyArrayDyn<T>>()?.try_readonly()?))
    }

    #[inline]
    pub fn values(&self) -> &[T] {
        match self {
            Self::Borrowed(array) => array.as_slice().unwrap_or_default(),
            Self::Copied(_, values) => values,
        }
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Borrowed(array) => array.shape(),
            Self::Copied(array, _) => array.shape(),
        }
    }
}

impl<'py> Dense<'py, f64> {
    /// Reads the argument called `name`.
    pub fn reals(value: &Object<'py>, name: &str) -> PyResult<Self> {
        Self::convert(&real_array(value, name)?)
    }
}

/// Coordinates, in the narrower float type if that holds every value of theirs.
pub enum Coordinates<'py> {
    F32(Dense<'py, f32>),
    F64(Dense<'py, f64>),
}

impl<'py> Coordinates<'py> {
    /// Reads `X`, of any shape.
    #[inline]
    pub fn new(value: &Object<'py>) -> PyResult<Self> {
        if let Some(ready) =
            Dense::borrow(value).map(Self::F64).or_else(|| Dense::borrow(value).map(Self::F32))
        {
            return Ok(ready);
        }
        let array = real_array(value, "X")?;
        if let [rows @ .., last_rows, columns] = array.shape() {
            check_rows(last_rows * rows.iter().product::<usize>()).and(check_columns(*columns))?;
        }
        match (array.dtype().kind(), array.dtype().itemsize()) {
            (b'f', 4) | (_, 1 | 2) => Dense::convert(&array).map(Self::F32),
            _ => Dense::convert(&array).map(Self::F64),
        }
    }

    /// Reads `X`, which has a point in each row.
    pub fn matrix(value: &Object<'py>) -> PyResult<Self> {
        let matrix = Self::new(value)?;
        let axes = matrix.shape().len();
        ensure!(
            axes == 2,
            "X must be a 2D array with a point in each row, not {axes}D; for one column, use reshape(-1, 1)"
        );
        Ok(matrix)
    }

    /// Reads `X`, whose last axis runs along a point.
    #[inline]
    pub fn queries(value: &Object<'py>) -> PyResult<Self> {
        let queries = Self::new(value)?;
        ensure!(!queries.shape().is_empty(), "X must be an array of points, not a single number");
        Ok(queries)
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::F32(array) => array.shape(),
            Self::F64(array) => array.shape(),
        }
    }

    /// The shape without its last axis.
    #[inline]
    pub fn leading_shape(&self) -> &[usize] {
        self.shape().split_last().map_or(&[], |(_, leading)| leading)
    }

    #[inline]
    pub fn floats(&self) -> Floats<'_> {
        match self {
            Self::F32(array) => Floats::F32(array.values()),
            Self::F64(array) => Floats::F64(array.values()),
        }
    }

    #[inline]
    pub fn points(&self) -> Points<'_> {
        typed!(self.floats(), values => Points::new(values, self.shape().last().copied().unwrap_or(1)))
    }
}

/// What NumPy makes of the argument called `name`.
pub fn any_array<'py>(value: &Object<'py>, name: &str) -> PyResult<Untyped<'py>> {
    if let Ok(array) = value.cast_exact::<PyUntypedArray>() {
        return Ok(array.clone());
    }
    let numpy = value.py().import("numpy")?;
    if value.is_instance_of::<PyUntypedArray>() && value.hasattr("mask")? {
        ensure!(
            !numpy.call_method1("any", (value.getattr("mask")?,))?.is_truthy()?,
            "{name} has masked values; fill or drop them"
        );
    }
    if value.get_type().hasattr("nnz")? {
        return Err(PyTypeError::new_err(format!(
            "{name} is sparse, which needs an estimator such as NearestNeighbors"
        )));
    }
    Ok(numpy
        .call_method1("asarray", (value,))
        .map_err(|error| naming(error, name, value.py()))?
        .cast_into()?)
}

/// As [`any_array`], if it holds real numbers.
fn real_array<'py>(value: &Object<'py>, name: &str) -> PyResult<Untyped<'py>> {
    let (array, py) = (any_array(value, name)?, value.py());
    let refuse = |found: &str| {
        Err(PyTypeError::new_err(format!("{name} must hold real numbers, not {found}")))
    };
    match array.dtype().kind() {
        b'b' | b'i' | b'u' | b'f' => Ok(array),
        b'c' => refuse("complex data"),
        b'U' | b'S' | b'T' => refuse("text"),
        b'O' if array.ndim() == 0 => refuse(&value.get_type().name()?.to_string()),
        b'O' => {
            // NumPy would read digits as numbers, and drop imaginary parts.
            for item in array.getattr("flat")?.try_iter()? {
                match item? {
                    item if item.is_instance_of::<PyString>()
                        || item.is_instance_of::<PyBytes>() =>
                    {
                        return refuse("text");
                    }
                    item if item.is_instance_of::<PyComplex>() => return refuse("complex data"),
                    _ => {}
                }
            }
            Ok(array
                .call_method1("astype", ("f8", "C"))
                .map_err(|error| naming(error, name, py))?
                .cast_into()?)
        }
        _ => refuse(&array.dtype().to_string()),
    }
}

/// Adds the argument's name to NumPy's reason for refusing it.
fn naming(error: PyErr, name: &str, py: Python) -> PyErr {
    let message = format!("{name} must be a rectangular array of numbers: {}", error.value(py));
    match error {
        error if error.is_instance_of::<PyTypeError>(py) => PyTypeError::new_err(message),
        error
            if error.is_instance_of::<PyValueError>(py)
                || error.is_instance_of::<pyo3::exceptions::PyOverflowError>(py) =>
        {
            PyValueError::new_err(message)
        }
        other => other,
    }
}

/// Hands `values` to NumPy. The shape is `leading`, then any `last`.
#[inline]
pub fn export<'py, T: Element>(
    py: Python<'py>,
    values: Vec<T>,
    leading: &[usize],
    last: Option<usize>,
) -> Object<'py> {
    if let (&[rows], Some(columns), ..=FEW) = (leading, last, values.len())
        && let Ok(view) = ArrayView2::from_shape((rows, columns), &values)
    {
        return PyArray::from_array(py, &view).into_any();
    }
    let mut shape = IxDyn::zeros(leading.len() + usize::from(last.is_some()));
    leading.iter().chain(&last).enumerate().for_each(|(axis, &len)| shape[axis] = len);
    let array = ArrayD::from_shape_vec(shape, values)
        .unwrap_or_else(|_| unreachable!("the shape is that of the values"));
    PyArray::from_owned_array(py, array).into_any()
}

/// As [`export`], with one axis.
pub fn export_list<T: Element>(py: Python<'_>, values: Vec<T>) -> Object<'_> {
    PyArray::from_vec(py, values).into_any()
}

/// Counts and offsets as `intp`.
pub fn signed(values: Vec<usize>) -> Vec<isize> {
    values.into_iter().map(usize::cast_signed).collect()
}

pub fn export_points<'py>(
    py: Python<'py>,
    points: Store,
    leading: &[usize],
    dim: usize,
) -> PyResult<Object<'py>> {
    fn owned<T: Plain>(values: Buffer<T>) -> crate::Result<Vec<T>> {
        match values {
            Buffer::Owned(values) => Ok(values),
            mapped => memory::collect(mapped.len(), mapped.iter().copied()),
        }
    }
    Ok(match points {
        Store::F32(values) => export(py, owned(values)?, leading, Some(dim)),
        Store::F64(values) => export(py, owned(values)?, leading, Some(dim)),
        narrow => {
            let wide = narrow.points(dim).convert(crate::ScalarType::F32, &crate::Run::new(1))?;
            export_points(py, wide, leading, dim)?
        }
    })
}

/// The distances and the ids.
#[inline]
pub fn export_nearest<'py>(
    py: Python<'py>,
    nearest: Neighbours,
    leading: &[usize],
    k: usize,
) -> (Object<'py>, Object<'py>) {
    (export(py, nearest.distances, leading, Some(k)), export(py, nearest.ids, leading, Some(k)))
}

pub type Flat<'py> = (Object<'py>, Object<'py>, Option<Object<'py>>);

/// The offsets, the ids and, if they are `wanted`, the distances.
pub fn export_flat(py: Python<'_>, lists: Neighbourhoods, wanted: bool) -> Flat<'_> {
    (
        export_list(py, signed(lists.offsets)),
        export_list(py, lists.ids),
        wanted.then(|| export_list(py, lists.distances)),
    )
}

/// An array of objects, each a view of one query's part of `values`.
pub fn export_ragged<'py, T: Element>(
    py: Python<'py>,
    values: Vec<T>,
    offsets: &[usize],
    shape: &[usize],
) -> PyResult<Object<'py>> {
    let flat = export_list(py, values);
    let part = |ends: &[usize]| {
        py.check_signals()?;
        flat.get_item(PySlice::new(py, ends[0] as isize, ends[1] as isize, 1)).map(Bound::unbind)
    };
    Ok(export(py, offsets.windows(2).map(part).collect::<PyResult<_>>()?, shape, None))
}
