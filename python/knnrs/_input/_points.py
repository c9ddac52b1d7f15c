"""Points, queries and other real numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import LARGE_INTEGER, PLAIN_TYPES, laid_out, to_array
from ._numbers import storage_type, to_numbers
from ._source import Source


def as_points(X: Any, name: str = "X", allow_nan: bool = False) -> NDArray[Any]:
    """Return points as an array that an index reads in place.

    Parameters
    ----------
    X : array-like, data frame or series
        Points along the last axis, in any shape. A column of vectors is spread out.
    name : str, default="X"
        The name of the argument, for errors.
    allow_nan : bool, default=False
        Whether masked values, and missing ones in a frame, become NaN or are an error. NaN in an
        array is left to the index, which finds it in a pass that it makes anyway.

    Returns
    -------
    points : ndarray
        Aligned and in C order. float64, float32, float16, bfloat16, int8, uint8 and bool stay as
        they are. Other types become float32 if that holds them, and otherwise float64.
    """
    values = as_coordinates(X, name, allow_nan)
    return laid_out(values, storage_type(values.dtype))


def as_coordinates(X: Any, name: str = "X", allow_nan: bool = False) -> NDArray[Any]:
    """Check points as `as_points` does, but leave their numbers in any type and layout."""
    if type(X) is np.ndarray and X.dtype.kind in "fiub" and X.itemsize < 8:
        return X  # Every such value is a coordinate.
    if _is_one_plain_point(X):
        return np.array(X, np.float64)
    return _numbers(X, Source(name, True, allow_nan))


def is_ready(array: NDArray[Any]) -> bool:
    """Whether `as_points` would return this array as it is."""
    is_laid_out = array.flags.c_contiguous and array.flags.aligned
    return is_laid_out and array.dtype == storage_type(array.dtype)


def as_reals(value: Any, name: str) -> NDArray[np.float64]:
    """Return the argument called `name` as float64 in C order. A masked value is an error."""
    return laid_out(_numbers(value, Source(name)), np.float64)


def column_names(X: Any) -> list[Any] | None:
    """Return the names of a data frame's columns, or None for anything else."""
    if isinstance(X, PLAIN_TYPES):
        return None
    from . import _frames

    return _frames.column_names(X)


def _is_one_plain_point(X: Any) -> bool:
    """Whether this is ``[x, y]`` or ``[[x, y]]``, whose full check would outlast its search."""
    point = X[0] if type(X) is list and len(X) == 1 else X
    if type(point) not in (list, tuple):
        return False
    kinds = set(map(type, point))
    if kinds == {float}:
        return True
    return kinds <= {int, float} and max(map(abs, point), default=0) < LARGE_INTEGER


def _numbers(value: Any, source: Source) -> NDArray[Any]:
    if not isinstance(value, PLAIN_TYPES):
        from ._frames import read_numbers

        if (numbers := read_numbers(value, source)) is not None:
            return numbers
    return to_numbers(to_array(value, source), source)
