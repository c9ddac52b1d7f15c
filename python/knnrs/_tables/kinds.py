"""The kinds of column. Each turns its values into float64, with NaN for a missing one, and back."""

import datetime
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._input._arrays import LARGE_INTEGER, is_missing
from .._input._groups import numpy_time
from .._input._numbers import to_numbers
from .._io.require import require
from .._rows import Floats, Ints, require_each
from .reading import Column, is_date, is_duration, is_number, is_plain

_NANOSECONDS_IN_A_SECOND = 10**9
_MIDNIGHT = datetime.datetime.min
# The code of a category that the training rows lack. It equals none of theirs.
_UNSEEN = -1.0
_NUMBER_TYPES = frozenset({float, int, np.float64, np.float32, np.int64, np.int32})


class Kind(ABC):
    """How one column is encoded. It never changes."""

    @abstractmethod
    def encode(self, column: Column) -> Floats:
        """A number for each value."""

    @abstractmethod
    def decode(self, numbers: Floats) -> NDArray[Any]:
        """The values that have these numbers, of which none is NaN."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """The plain data that `kind_from_state` takes."""

    def encode_one(self, value: Any) -> float | None:
        """What `encode` would give for this value, or None if it takes a closer look."""
        return None

    def extended(self, column: Column) -> tuple[Kind, Floats]:
        """The kind that also knows the values of these training rows, and their numbers."""
        return self, self.encode(column)


@dataclass(frozen=True)
class Numbers(Kind):
    is_integer: bool

    def encode(self, column: Column) -> Floats:
        if column.dtype.is_temporal():  # NumPy might take them for counts.
            _require_kind(column, "numbers", is_missing)
            return np.full(len(column), np.nan)
        try:
            numbers = to_numbers(column.to_numpy(), column.source)
        except (TypeError, ValueError) as error:
            if not hasattr(error, "row"):
                _require_kind(column, "numbers", is_number)
            raise
        require_each(~np.isinf(numbers), f"{column.source} contains infinity")
        return numbers.astype(np.float64, copy=False)

    def encode_one(self, value: Any) -> float | None:
        if type(value) in _NUMBER_TYPES:
            return None if abs(number := float(value)) >= LARGE_INTEGER else number
        return np.nan if value is None else None

    def decode(self, numbers: Floats) -> NDArray[Any]:
        if not self.is_integer or (numbers != numbers.round()).any():
            return numbers
        return np.fromiter(map(int, numbers), object, len(numbers))

    def state(self) -> dict[str, Any]:
        return {"kind": "numbers", "is_integer": self.is_integer}


@dataclass(frozen=True)
class Times(Kind):
    """Dates or durations, as nanoseconds since a whole second near them, whatever their unit."""

    dtype: np.dtype[Any]
    origin: int  # In seconds.
    is_aware: bool  # Whether the dates have a time zone. They are compared in UTC.
    is_clock: bool  # Whether the durations stand for times of day.

    @classmethod
    def of(cls, column: Column) -> Self:
        times, is_aware = _read_times(column)
        seconds = _whole_seconds(times[~np.isnat(times)]).view(np.int64)
        origin = int(seconds.min()) if len(seconds) else 0
        is_clock = column.dtype == nw.Time or (
            column.dtype == nw.Object
            and any(isinstance(value, datetime.time) for value in column.to_list())
        )
        return cls(times.dtype, origin, is_aware, is_clock)

    def encode(self, column: Column) -> Floats:
        dates = self.dtype.kind == "M"
        if column.dtype not in ((nw.Date, nw.Datetime) if dates else (nw.Duration,)):
            wanted = "dates" if dates else "durations"
            _require_kind(column, wanted, is_date if dates else is_duration)
        times, is_aware = _read_times(column)
        if is_aware != self.is_aware and not np.isnat(times).all():
            had = "had a time zone" if self.is_aware else "had no time zone"
            raise ValueError(f"{column.source} {had} in fit, so it must not differ now")
        return self._nanoseconds(times)

    def encode_one(self, value: Any) -> float | None:
        if is_missing(value):
            return np.nan
        # In a row, only pandas' own types keep their nanoseconds.
        if not (hasattr(value, "to_numpy") and (is_date(value) or is_duration(value))):
            return None
        time = np.asarray(value.to_numpy())
        is_alike = time.dtype.kind == self.dtype.kind and _has_zone(value) == self.is_aware
        return float(self._nanoseconds(time)) if is_alike else None

    def decode(self, numbers: Floats) -> NDArray[Any]:
        """Rounded to the unit of the training rows."""
        unit = np.datetime_data(self.dtype)[0]
        step = np.ones((), f"m8[{unit}]") / np.timedelta64(1, "ns")
        origin = np.array(self.origin, f"{self.dtype.kind}8[s]").astype(self.dtype)
        times: NDArray[Any] = origin + (numbers / step).round().astype(np.int64).view(f"m8[{unit}]")
        if self.is_clock:
            return np.array(
                [(_MIDNIGHT + since).time() for since in times.astype("m8[us]").tolist()]
            )
        return times

    def state(self) -> dict[str, Any]:
        flags = {"is_aware": self.is_aware, "is_clock": self.is_clock}
        return {"kind": "times", "dtype": self.dtype.name, "origin": self.origin, **flags}

    def _nanoseconds(self, times: NDArray[Any]) -> Floats:
        seconds = _whole_seconds(times)
        fractions = (times - seconds).astype("m8[ns]").view(np.int64)
        whole = seconds.view(np.int64).astype(np.float64) - self.origin
        nanoseconds = whole * _NANOSECONDS_IN_A_SECOND + fractions
        with_gaps: Floats = np.where(np.isnat(times), np.nan, nanoseconds)
        return with_gaps


@dataclass(frozen=True)
class Categories(Kind):
    """Values that are numbered by their place in a list."""

    values: list[Any]
    is_ordered: bool = False
    # Whether a value that is not plain data, such as an interval, goes by its text.
    by_text: bool = False
    _codes: dict[Any, float] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        codes = {value: float(place) for place, value in enumerate(self.values)}
        object.__setattr__(self, "_codes", codes)

    def key(self, value: Any) -> Any:
        """The form in which `values` would list this one."""
        if isinstance(value, np.generic) and not (is_date(value) or is_duration(value)):
            value = value.item()
        return str(value) if self.by_text and not is_plain(value) else value

    def encode(self, column: Column) -> Floats:
        return self._encode(column, *self._keys_of(column))

    def encode_one(self, value: Any) -> float | None:
        if type(value) in (str, bool):
            if value in self._codes:
                return self._codes[value]
            is_alike = any(type(known) is type(value) for known in self.values)
            return _UNSEEN if is_alike and not self.is_ordered else None
        if is_missing(value):
            return np.nan
        # Beside floats, a frame's row may hold a large integer as a float.
        is_small = is_number(value) and abs(float(value)) < LARGE_INTEGER
        return self._codes.get(self.key(value)) if is_small else None

    def extended(self, column: Column) -> tuple[Kind, Floats]:
        keys, places = self._keys_of(column)
        kind = self
        if not self.is_ordered:
            self._require_comparable(column, keys)
            new = [key for key in dict.fromkeys(keys) if key not in self._codes]
            with suppress(TypeError):  # A split vote then goes to the smallest, as among classes.
                new = sorted(new)
            if new:
                kind = replace(self, values=self.values + new)
        return kind, kind._encode(column, keys, places)

    def decode(self, numbers: Floats) -> NDArray[Any]:
        places = numbers.astype(np.intp).tolist()
        return np.fromiter(map(self.values.__getitem__, places), object, len(places))

    def state(self) -> dict[str, Any]:
        flags = {"is_ordered": self.is_ordered, "by_text": self.by_text}
        return {"kind": "categories", "values": self.values, **flags}

    def _keys_of(self, column: Column) -> tuple[list[Any], Ints]:
        """The `key` of each distinct value, and each row's place among them."""
        values, places = column.distinct()
        return [value if type(value) is str else self.key(value) for value in values], places

    def _encode(self, column: Column, keys: list[Any], places: Ints) -> Floats:
        # The place of a missing value, -1, takes the last code.
        codes = np.array([self._codes.get(key, _UNSEEN) for key in keys] + [np.nan])
        if (codes == _UNSEEN).any():
            self._require_comparable(column, keys)
            if self.is_ordered:
                complaint = f"{column.source} has a value that is not among its ordered categories"
                require_each(codes.take(places) != _UNSEEN, complaint, f"They are {self.values}.")
        return codes.take(places)

    def _require_comparable(self, column: Column, keys: list[Any]) -> None:
        """Text against numbers would make every value unseen, without a word."""
        theirs = {isinstance(key, str) for key in keys}
        can_match = any(isinstance(value, str) in theirs for value in self.values)
        if self.values and keys and not can_match:
            held = "no text" if True in theirs else "text"
            raise ValueError(
                f"{column.source} held {held} in fit, so none of its values could match now; "
                "give it the type that it had"
            )


def kind_of(column: Column, is_categorical: bool) -> Kind:
    """The kind of a training column, before it has seen the values."""
    dtype = column.dtype
    if dtype.is_nested():
        raise ValueError(f"{column.source} must hold one value in each row, not {dtype}")
    if column.is_ordered and not is_categorical:
        keys = Categories([], by_text=True).key
        return Categories(list(map(keys, column.categories())), is_ordered=True, by_text=True)
    if dtype in (nw.Enum, nw.Categorical):
        return Categories([], by_text=True)
    if dtype.is_temporal():
        return Times.of(column)
    if dtype.is_numeric() and not is_categorical:
        return Numbers(dtype.is_integer())
    if dtype not in (nw.Object, nw.Unknown):
        return Categories([])

    present = column.distinct()[0]
    if present and (all(map(is_date, present)) or all(map(is_duration, present))):
        return Times.of(column)
    are_flags = all(isinstance(value, bool | np.bool_) for value in present)
    if is_categorical or are_flags or not all(map(is_number, present)):
        return Categories([])
    return Numbers(all(isinstance(value, int | np.integer) for value in present))


def kind_from_state(state: dict[str, Any]) -> Kind:
    """The inverse of `Kind.state`, for a file's contents, which may be nonsense."""
    if state["kind"] == "numbers":
        return Numbers(bool(state["is_integer"]))
    if state["kind"] == "times":
        dtype = np.dtype(str(state["dtype"]))
        require(dtype.kind in "mM", "a type of date or duration")
        origin = int(np.int64(state["origin"]))
        return Times(dtype, origin, bool(state["is_aware"]), bool(state["is_clock"]))
    require(state["kind"] == "categories", "a known kind of column")
    return Categories(list(state["values"]), bool(state["is_ordered"]), bool(state["by_text"]))


def _require_kind(column: Column, held: str, is_right: Callable[[Any], bool]) -> None:
    """Refuse a column of another type than in `fit`, unless its other values are all missing."""
    fits = [is_missing(value) or is_right(value) for value in column.to_list()]
    complaint = f"{column.source} held {held} in fit, but has another kind of value"
    require_each(np.array(fits, bool), complaint, "Give it the type that it had.")


def _read_times(column: Column) -> tuple[NDArray[Any], bool]:
    """The column as datetime64 in UTC or as timedelta64, and whether it has a time zone."""
    dtype = column.dtype
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        times = column.to_numpy()
        if times.dtype.kind in "mM":
            return times, getattr(dtype, "time_zone", None) is not None
    present = column.has_values()
    found = list(compress(column.to_list(), present))
    known = np.array(list(map(_one_time, found)) or np.empty(0, "M8[s]"))
    times = np.full(len(column), "NaT", known.dtype)
    times[present] = known
    return times, any(map(_has_zone, found))


def _has_zone(value: Any) -> bool:
    return getattr(value, "tzinfo", None) is not None


def _one_time(value: Any) -> Any:
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(_MIDNIGHT, value, tzinfo=None) - _MIDNIGHT
    return value if isinstance(value, np.generic) else numpy_time(value)


def _whole_seconds(times: NDArray[Any]) -> NDArray[Any]:
    return times.astype(f"{times.dtype.kind}8[s]")
