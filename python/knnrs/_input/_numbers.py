"""Checking that an array holds real numbers, and choosing the type to keep them in."""

import datetime
import numbers
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import LARGE_INTEGER, has_mask, is_missing, is_missing_type, to_array, unmasked
from ._source import NotNumbersError, Source

# An index can keep these as they are, and the narrow ones then take less memory.
_KEPT_TYPES = frozenset(map(np.dtype, ["float64", "float32", "float16", "int8", "uint8", "bool"]))
_TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
_VECTOR_TYPES = (np.ndarray, list, tuple)


def to_numbers(array: NDArray[Any], source: Source) -> NDArray[Any]:
    """Return a plain array of real numbers, in any layout."""
    if has_mask(type(array)):
        array = _masked_as_nan(array, source) if source.allows_nan else unmasked(array, source)
    kind = array.dtype.kind
    if kind == "O":
        return _from_objects(array, source)
    if kind in "iu" and array.itemsize == 8 and source.holds_points:
        _check_integers(array, source)
    if kind in "biuf" or np.can_cast(array.dtype, np.float32):  # The latter are ml_dtypes'.
        return array
    if kind == "c":
        raise _complex_data(source)
    if kind in "mM":
        raise source.not_numbers("dates or durations")
    raise source.not_numbers("text" if kind in "STU" else str(array.dtype))


@cache
def storage_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the narrowest type that an index takes and that holds every value of `dtype`."""
    if dtype in _KEPT_TYPES:
        return dtype
    if not dtype.isnative:
        return storage_type(dtype.newbyteorder())
    if dtype.kind == "V" and dtype.name == "bfloat16":
        return dtype
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def _masked_as_nan(array: NDArray[Any], source: Source) -> NDArray[Any]:
    is_masked = np.ma.getmaskarray(array)
    if not is_masked.any():
        return np.asarray(array)
    # What lies under the mask may be anything, so it is gone before the rest is checked.
    values = np.array(array)
    values[is_masked] = 0
    values = to_numbers(values, source)
    values = values.astype(np.result_type(values.dtype, np.float32), copy=False)
    values[is_masked] = np.nan
    return values


def _from_objects(objects: NDArray[Any], source: Source) -> NDArray[Any]:
    """Read objects as scikit-learn does, numbers left as text included."""
    kinds = set(map(type, objects.flat))
    if any(issubclass(kind, _VECTOR_TYPES) and not is_missing_type(kind) for kind in kinds):
        return to_numbers(_stacked(objects, source), source)
    missing_kinds = set(filter(is_missing_type, kinds))
    for kind in kinds - missing_kinds:
        if issubclass(kind, _TIME_TYPES):
            raise source.not_numbers("dates or durations")
        if issubclass(kind, complex | np.complexfloating):
            raise _complex_data(source)
    if objects.ndim == 0 and not isinstance(objects.item(), numbers.Number):
        found = type(objects.item()).__name__
        raise TypeError(f"{source} must be an array or a data frame of numbers, not a {found}")
    if missing_kinds:
        items = (np.nan if type(item) in missing_kinds else item for item in objects.flat)
        objects = np.fromiter(items, object, objects.size).reshape(objects.shape)
    try:
        values = objects.astype(np.float64)
    except ValueError as error:
        raise source.not_numbers(f"text ({error})") from None
    except OverflowError as error:
        raise ValueError(f"{source} must hold real numbers: {error}") from None
    except TypeError as error:
        raise TypeError(f"{source} must hold real numbers: {error}") from None
    if source.holds_points:
        _check_integer_objects(objects, values, source)
    return values


def _stacked(vectors: NDArray[Any], source: Source) -> NDArray[Any]:
    """Return an array of vectors as a matrix, in which a missing vector is a masked row."""
    is_gap = np.fromiter(map(is_missing, vectors.flat), bool, vectors.size)
    present = to_array(vectors.ravel()[~is_gap].tolist(), source)
    if vectors.ndim != 1 or present.ndim == 1:
        raise ValueError(f"{source} must be a rectangular array, with a number in each place")
    if not is_gap.any():
        return present
    if not source.allows_nan:
        raise source.missing("a missing vector", is_gap[:, None])
    matrix = np.ma.masked_all((len(vectors), *present.shape[1:]), present.dtype)
    matrix[~is_gap] = present
    return matrix


def _check_integers(integers: NDArray[Any], source: Source) -> None:
    """Refuse those that float64 would round, since different points would then coincide."""
    if integers.min(initial=0) > -LARGE_INTEGER and integers.max(initial=0) < LARGE_INTEGER:
        return
    # An integer is exact if its odd part is small enough. The magnitude is right even at -2**63.
    magnitudes = np.abs(np.atleast_1d(integers)).astype(np.uint64)
    lowest_bits = np.maximum(magnitudes & -magnitudes, np.uint64(1))
    is_rounded = magnitudes // lowest_bits >= LARGE_INTEGER
    if is_rounded.any():
        raise _rounded(is_rounded, source)


def _check_integer_objects(objects: NDArray[Any], values: NDArray[Any], source: Source) -> None:
    is_rounded = np.zeros(values.shape, bool)
    for place in np.flatnonzero(np.abs(values) >= LARGE_INTEGER):
        item = objects.flat[place]
        is_digits = isinstance(item, str) and item.strip().lstrip("+-").isdecimal()
        if is_digits or isinstance(item, int | np.integer):
            is_rounded.flat[place] = int(item) != float(values.flat[place])
    if is_rounded.any():
        raise _rounded(is_rounded, source)


def _rounded(is_rounded: NDArray[np.bool_], source: Source) -> ValueError:
    cure = "Subtract an origin first, or convert it to float if rounding does no harm"
    return source.bad_row("contains an integer that float64 cannot hold", is_rounded, cure)


def _complex_data(source: Source) -> NotNumbersError:
    """In the words that scikit-learn's and SciPy's checks each look for."""
    return NotNumbersError(
        f"Complex data not supported: {source} must hold real numbers, not complex data"
    )
