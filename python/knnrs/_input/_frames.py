"""Reading data frames and series of any library, through narwhals.

Asked for one array, a library may turn dates into counts or round integers. So only a frame of
plain numbers is read at once, and any other a column at a time.
"""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError
from numpy.typing import NDArray

from ._arrays import may_be_rounded
from ._numbers import storage_type, to_numbers
from ._source import Source

_FLOAT_NAMES = {"float16", "float32", "float64"}
_INTEGER_NAMES = {f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)}
_BOOLEAN_NAMES = {"bool", "boolean"}
_NOT_IN_NUMPY = (nw.Int128, nw.UInt128)


def wrap(value: Any) -> nw.DataFrame[Any] | nw.Series[Any] | None:
    """Return narwhals' view of a frame or a series, or None for anything else."""
    try:
        wrapped = nw.from_native(value, eager_only=True, allow_series=True, pass_through=True)
    except DuplicateError:  # narwhals takes no frame with two columns of one name.
        return None
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.Series) else None


def column_names(value: Any) -> list[Any] | None:
    """Return the names of a frame's columns, or None for anything else."""
    frame = wrap(value)
    return frame.columns if isinstance(frame, nw.DataFrame) else None


def read_series(value: Any) -> NDArray[Any] | None:
    """Return the values of a series, or None for anything else."""
    series = wrap(value)
    return _values(series) if isinstance(series, nw.Series) else None


def read_numbers(value: Any, source: Source) -> NDArray[Any] | None:
    """Return a frame or a series as real numbers, or None for anything else."""
    if (matrix := _at_once(value, source)) is not None:
        return matrix
    wrapped = wrap(value)
    if isinstance(wrapped, nw.Series):
        return _column(wrapped, source._replace(column=wrapped.name or None))
    return None if wrapped is None else _by_columns(wrapped, source)


def _at_once(frame: Any, source: Source) -> NDArray[Any] | None:
    """Return a frame of plain numbers as a matrix, unless a column needs a closer look.

    It goes by the names of the frame's own types, since translating the type of each column takes
    far longer than a search for one row does.
    """
    if len(getattr(frame, "shape", ())) != 2 or not hasattr(frame, "dtypes"):
        return None
    names = {str(dtype).lower() for dtype in set(frame.dtypes)}
    if not (names <= _FLOAT_NAMES | _INTEGER_NAMES or names <= _BOOLEAN_NAMES):
        return None
    matrix = np.asarray(frame)
    if matrix.dtype.kind not in "biuf" or _has_unwanted_nan(matrix, source):
        return None
    if names & _INTEGER_NAMES:
        matrix = matrix.astype(storage_type(matrix.dtype), copy=False)
        return None if may_be_rounded(matrix) else matrix
    return matrix


def _by_columns(frame: nw.DataFrame[Any], source: Source) -> NDArray[Any]:
    """A column of vectors gives a column for each of their coordinates."""
    columns = []
    for name in frame.columns:
        values = _column(frame.get_column(name), source._replace(column=name))
        columns.append(values.astype(storage_type(values.dtype), copy=False))
    return np.column_stack(columns) if columns else np.empty(frame.shape)


def _column(series: nw.Series[Any], source: Source) -> NDArray[Any]:
    values = to_numbers(_values(series), source)
    if _has_unwanted_nan(values, source):
        raise source.missing("a missing value (NaN)", np.isnan(values))
    return values


def _values(series: nw.Series[Any]) -> NDArray[Any]:
    if series.dtype in _NOT_IN_NUMPY:
        return _objects(series)
    values = series.to_numpy()
    # Text in a frame may be numbers, which only objects are read as. And integers come as floats
    # if one of them is missing.
    if values.dtype.kind == "U" or (not series.dtype.is_float() and may_be_rounded(values)):
        return _objects(series)
    return values


def _objects(series: nw.Series[Any]) -> NDArray[np.object_]:
    return np.array(series.to_list(), dtype=object)


def _has_unwanted_nan(values: NDArray[Any], source: Source) -> bool:
    """The smallest value is NaN if any is, and finding it needs no memory."""
    return not source.allows_nan and bool(np.isnan(values.min(initial=0)))
