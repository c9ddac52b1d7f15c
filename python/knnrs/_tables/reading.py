"""Reading the columns of a data frame, or of an array of objects."""

from __future__ import annotations

import datetime
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._input._arrays import is_missing_type
from .._input._frames import wrap
from .._input._source import Source


class Column(NamedTuple):
    """One column: a series of a frame, or a vector of objects."""

    name: Hashable
    data: Any

    @property
    def source(self) -> Source:
        return Source("X", holds_points=True, allows_nan=True, column=self.name)

    @property
    def dtype(self) -> Any:
        """narwhals' name for the type."""
        return nw.Object() if isinstance(self.data, np.ndarray) else self.data.dtype

    def to_list(self) -> list[Any]:
        values: list[Any] = (
            list(self.data) if isinstance(self.data, np.ndarray) else self.data.to_list()
        )
        return values

    def to_numpy(self) -> NDArray[Any]:
        return np.asarray(self.data if isinstance(self.data, np.ndarray) else self.data.to_numpy())


class Cells:
    """The cells of a table, by column."""

    def __init__(self, X: Any) -> None:
        self.frame: Any = wrap(X)
        if isinstance(self.frame, nw.DataFrame):
            self.shape: tuple[int, ...] = self.frame.shape
            self.names: list[Hashable] = list(self.frame.columns)
        else:
            self.frame = None
            self.objects = as_objects(X)
            self.shape = self.objects.shape
            self.names = list(range(self.shape[1])) if len(self.shape) == 2 else []

    def column(self, place: int) -> Column:
        name = self.names[place]
        if self.frame is None:
            return Column(name, self.objects[:, place])
        return Column(name, self.frame.get_column(name))

    def row(self, place: int) -> Iterable[Any]:
        values: Iterable[Any] = self.objects[place] if self.frame is None else self.frame.row(place)
        return values


def as_objects(X: Any) -> NDArray[np.object_]:
    """An array in which each value keeps its type, and a masked one is None."""
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.array(None), as_objects(X.data))
    if isinstance(X, np.ndarray) and X.dtype.kind in "mM":  # Nanoseconds would become integers.
        return np.fromiter(X.flat, object, X.size).reshape(X.shape)
    return np.asarray(X, dtype=object)


def is_table(X: Any) -> bool:
    """Whether `X` has column names, or values that are not numbers."""
    if isinstance(X, list | tuple):
        return not all(is_missing(value) or is_number(value) for value in as_objects(X).flat)
    if isinstance(X, np.ndarray):
        return X.dtype.kind in "OSUTmM"
    return hasattr(X, "columns")


def is_missing(value: Any) -> bool:
    """Whether this is None, NaN, NaT or pandas' NA."""
    return is_missing_type(type(value)) or (value != value) in (True,)


def is_number(value: Any) -> bool:
    is_real = hasattr(type(value), "__float__") and not isinstance(value, np.flexible | np.ndarray)
    return is_real and not (is_date(value) or is_duration(value))


def is_date(value: Any) -> bool:
    return isinstance(value, datetime.date | np.datetime64)


def is_duration(value: Any) -> bool:
    """A time of day counts as the time since midnight."""
    return isinstance(value, datetime.timedelta | datetime.time | np.timedelta64)
