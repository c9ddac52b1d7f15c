"""Making a NumPy array of an argument without losing a mask or a digit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._source import Source

# float64 holds every integer below this, and only some of those above.
LARGE_INTEGER = 2.0**53

# These types are known to be no data frame, so they need not load narwhals.
PLAIN_TYPES = (np.ndarray, list, tuple, range, int, float, np.generic)


def to_array(value: Any, source: Source) -> NDArray[Any]:
    """Return what NumPy makes of `value`. A masked array keeps its mask."""
    if isinstance(value, np.ndarray):
        return value if has_mask(type(value)) else np.asarray(value)
    if isinstance(value, range):  # NumPy would first make an object of each.
        return np.arange(value.start, value.stop, value.step)
    if hasattr(type(value), "nnz"):
        raise TypeError(
            f"{source} is sparse, which needs a BruteForce of sparse points, or an estimator such "
            "as NearestNeighbors"
        )
    try:
        return _from_list(value) if isinstance(value, list | tuple) else np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{source} must be a rectangular array: {error}") from None


def _from_list(items: list[Any] | tuple[Any, ...]) -> NDArray[Any]:
    if any(map(has_mask, set(map(type, items)))):
        return np.ma.array(items)
    array = np.asarray(items)
    # Among floats, NumPy rounds an integer without a word.
    return np.asarray(items, dtype=object) if may_be_rounded(array) else array


def has_mask(kind: type) -> bool:
    """Whether this is a type of masked array. Asking `numpy.ma` would load it."""
    return issubclass(kind, np.ndarray) and hasattr(kind, "mask")


def unmasked(array: NDArray[Any], source: Source) -> NDArray[Any]:
    """Return a plain array, if no value is masked."""
    if has_mask(type(array)) and np.ma.getmaskarray(array).any():
        raise source.missing("a masked value", np.ma.getmaskarray(array))
    return np.asarray(array)


def may_be_rounded(array: NDArray[Any]) -> bool:
    """Whether these are floats, of which some may have been larger integers."""
    return array.dtype == np.float64 and bool(np.count_nonzero(np.abs(array) >= LARGE_INTEGER))


def is_missing_type(kind: type) -> bool:
    """Whether this is the type of None, or of pandas' NA or NaT."""
    return kind.__name__ in ("NoneType", "NAType", "NaTType", "MaskedConstant")


def is_missing(value: Any) -> bool:
    """Whether this is None, NaN, NaT or pandas' NA."""
    if type(value) is str:
        return False
    if is_missing_type(type(value)):
        return True
    differs = value != value
    return isinstance(differs, bool | np.bool_) and bool(differs)


def laid_out(array: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """Return an aligned array of this type in C order, which is a copy only if it must be."""
    array = np.asarray(array, dtype, order="C")
    return array if array.flags.aligned else array.copy()
