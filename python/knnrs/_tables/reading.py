"""Reading the columns of a data frame, or of an array of objects."""

import datetime
from collections.abc import Hashable, Iterable
from functools import cached_property
from itertools import compress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._input._arrays import LARGE_INTEGER, is_missing
from .._input._frames import read_series, wrap
from .._input._source import Source
from .._rows import Flags, Floats, Ints
from .._votes.distinct import in_order_seen

# In a shorter table, the number of calls to the frame's library matters more than what they do.
_FEWEST_ROWS_OF_A_LONG_TABLE = 5000
_TEXT_TYPES = (nw.String, nw.Categorical, nw.Enum)
# Any mix of these has a common type in NumPy.
_PLAIN_TYPES = frozenset({nw.Float32, nw.Float64, nw.Int8, nw.Int16, nw.Int32, nw.Int64})


class Cells:
    """The cells of a table, by column."""

    def __init__(self, X: Any) -> None:
        self.frame: Any = wrap(X)
        if isinstance(self.frame, nw.DataFrame):
            self.shape: tuple[int, ...] = self.frame.shape
            self.names: list[Hashable] = list(self.frame.columns)
        elif _has_columns(X):
            # As an array, it would lose the names and types that decide each column's kind.
            raise TypeError(
                f"Cannot read the columns of this {type(X).__name__}. X must be a frame in memory "
                "whose columns have different names: collect or compute it, or rename them."
            )
        else:
            self.frame = None
            self.objects = as_objects(X)
            self.shape = self.objects.shape
            if not self.shape:
                raise TypeError(f"X must be a data frame or a 2D array, not a {type(X).__name__}")
            self.names = list(range(self.shape[1])) if len(self.shape) == 2 else []

    @cached_property
    def dtypes(self) -> list[Any]:
        """narwhals' name for the type of each column."""
        if self.frame is None:
            return [nw.Object()] * len(self.names)
        return list(self.frame.schema.values())

    @property
    def is_long(self) -> bool:
        return self.shape[0] >= _FEWEST_ROWS_OF_A_LONG_TABLE

    def column(self, place: int) -> Column:
        return Column(self, place)

    def row(self, place: int) -> Iterable[Any]:
        values: Iterable[Any] = self.objects[place] if self.frame is None else self.frame.row(place)
        return values

    def plain_numbers(self, places: list[int]) -> dict[int, Floats]:
        """Those of these columns whose values need no closer look, read in one step."""
        places = [place for place in places if type(self.dtypes[place]) in _PLAIN_TYPES]
        if not places or self.is_long:
            return {}
        matrix = np.asarray(self.frame[:, places].to_native())
        if matrix.dtype == object:
            return {}
        matrix = matrix.astype(np.float64, copy=False)
        # An infinity is an error, and so is an integer that has been rounded.
        is_odd = ((matrix >= LARGE_INTEGER) | (matrix <= -LARGE_INTEGER)).any(axis=0)
        return {place: matrix[:, at] for at, place in enumerate(places) if not is_odd[at]}


class Column:
    """One column of some `Cells`. Its values are read only when they are asked for."""

    def __init__(self, cells: Cells, place: int) -> None:
        self._cells = cells
        self._place = place
        self.name = cells.names[place]
        self.dtype = cells.dtypes[place]

    def __len__(self) -> int:
        return self._cells.shape[0]

    @cached_property
    def data(self) -> Any:
        """A series of a frame, or a vector of objects."""
        if self._cells.frame is None:
            return self._cells.objects[:, self._place]
        return self._cells.frame.get_column(self.name)

    @property
    def source(self) -> Source:
        return Source("X", holds_points=True, allows_nan=True, column=self.name)

    def to_list(self) -> list[Any]:
        return list(self.data) if self._cells.frame is None else self.data.to_list()

    def to_numpy(self) -> NDArray[Any]:
        return np.asarray(self.data if self._cells.frame is None else read_series(self.data))

    def has_values(self) -> Flags:
        return np.array([not is_missing(value) for value in self.to_list()], bool)

    def categories(self) -> list[Any]:
        """The values that a categorical type lists, whether or not a row has them."""
        if self._arrow_type is None:
            return list(self.data.cat.get_categories())
        # narwhals cannot list those of pandas' `ArrowDtype`.
        native = self.data.to_native()
        chunks = native.array.__arrow_array__() if hasattr(native, "array") else native
        return list(chunks.combine_chunks().dictionary.to_pylist())

    @property
    def is_ordered(self) -> bool:
        """Whether this is a column of categories whose order counts."""
        if self.dtype == nw.Categorical:
            return bool(getattr(self._arrow_type, "ordered", False))
        return bool(self.dtype == nw.Enum)

    @property
    def _arrow_type(self) -> Any:
        """Its type in PyArrow, if that holds the values."""
        native = self.data.to_native()
        if self.data.implementation.is_pyarrow():
            return native.type
        return getattr(native.dtype, "pyarrow_dtype", None)

    def distinct(self) -> tuple[list[Any], Ints]:
        """The different values, and each row's place among them, which is -1 if it is missing."""
        if self._cells.is_long and self.dtype in _TEXT_TYPES:
            found = self._distinct_texts()
            if found is not None:
                return found
        try:
            seen, places = in_order_seen(self.to_list())
        except TypeError as error:
            raise TypeError(
                f"{self.source} has a value that is no category: {error}. Each in the argument "
                "must be a string, a number, a date or another single value."
            ) from None
        is_present = np.array([not is_missing(value) for value in seen], bool)
        values = list(compress(seen, is_present))
        if self.dtype in (nw.Enum, nw.Categorical) and not all(map(is_plain, values)):
            # Beside a missing value, pandas gives (0, 5] as (0.0, 5.0], whose text is another.
            own = {value: value for value in self.categories()}
            values = [own.get(value, value) for value in values]
        return values, np.where(is_present, is_present.cumsum() - 1, -1).take(places)

    def _distinct_texts(self) -> tuple[list[str], Ints] | None:
        """`distinct` with no Python object for each row, or None if that cannot be."""
        if isinstance(getattr(self.data.to_native(), "dtype", None), np.dtype):
            return None  # These are Python objects already, and some may not be text.
        if self.dtype == nw.String:
            series = self.data.cast(nw.Categorical)
            values = series.cat.get_categories().to_list()
        else:
            series = self.data
            values = series.unique().drop_nulls().to_list()
        if set(map(type, values)) != {str}:
            return None
        numbers = list(range(len(values)))
        places = series.replace_strict(values, numbers, default=-1, return_dtype=nw.Int64)
        return values, places.to_numpy()


def as_objects(X: Any) -> NDArray[np.object_]:
    """An array in which each value keeps its type, and a masked one is None."""
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.array(None), as_objects(X.data))
    if isinstance(X, np.ndarray) and X.dtype.names:
        return np.stack([as_objects(X[name]) for name in X.dtype.names], axis=-1)
    if isinstance(X, np.ndarray) and X.dtype.kind in "mM":  # Nanoseconds would become integers.
        return np.fromiter(X.flat, object, X.size).reshape(X.shape)
    return np.asarray(X, dtype=object)


def is_table(X: Any) -> bool:
    """Whether `X` has column names, or values that are not numbers."""
    if isinstance(X, list | tuple):
        return not all(is_missing(value) or is_number(value) for value in as_objects(X).flat)
    if isinstance(X, np.ndarray):
        return X.dtype.kind in "OSUTmM" or X.dtype.names is not None
    return wrap(X) is not None or _has_columns(X)


def _has_columns(X: Any) -> bool:
    """Asked for its own columns, a lazy frame would set to work."""
    return hasattr(type(X), "columns")


def is_plain(value: Any) -> bool:
    """Whether this is text, a boolean or a number, in Python's own type."""
    return type(value) in (str, bool, int, float)


def is_number(value: Any) -> bool:
    is_real = hasattr(type(value), "__float__") and not isinstance(value, np.flexible | np.ndarray)
    return is_real and not (is_date(value) or is_duration(value))


def is_date(value: Any) -> bool:
    return isinstance(value, datetime.date | np.datetime64)


def is_duration(value: Any) -> bool:
    """A time of day counts as the time since midnight."""
    return isinstance(value, datetime.timedelta | datetime.time | np.timedelta64)
