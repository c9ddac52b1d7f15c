"""Numbering the labels of ``groups``, so that two numbers are equal just when the labels are.

Labels are compared by value. NumPy alone would not do: to join two arrays it turns numbers into
text, rounds large integers and lets dates overflow.
"""

import datetime
import numbers
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import PLAIN_TYPES, is_missing, laid_out, to_array, unmasked
from ._source import Source

type _Codes = NDArray[np.int64]

# The length of each of NumPy's fixed units of time, in the shortest of them.
_SECOND = 10**18
_UNIT_LENGTHS = {
    "W": 7 * 86_400 * _SECOND,
    "D": 86_400 * _SECOND,
    "h": 3600 * _SECOND,
    "m": 60 * _SECOND,
    **{
        unit: _SECOND // 1000**n for n, unit in enumerate(["s", "ms", "us", "ns", "ps", "fs", "as"])
    },
}


def as_group_codes(stored: Any, asked: Any) -> tuple[_Codes, _Codes | None]:
    """Return codes for the labels of the stored points, and for those of the queries if given."""
    sides = [_labels(stored, Source("groups[0]"))]
    if asked is not None:
        sides.append(_labels(asked, Source("groups[1]")))
    codes = _encode(sides)
    return codes[0], None if asked is None else codes[1]


def _labels(value: Any, source: Source) -> NDArray[Any]:
    labels = unmasked(_to_array(value, source), source).ravel()
    if labels.dtype.kind in "OT":
        labels = labels.astype(object, copy=False)
        is_gap = np.fromiter(map(is_missing, labels), bool, len(labels))
    else:
        is_gap = labels != labels  # True of NaN and NaT alone.
    if is_gap.any():
        raise source.bad_row("has a missing label", is_gap, "Give each row a group")
    return labels


def _to_array(value: Any, source: Source) -> NDArray[Any]:
    if not isinstance(value, PLAIN_TYPES):
        from ._frames import read_series

        if (values := read_series(value)) is not None:
            return values
    is_list = isinstance(value, list | tuple)
    if is_list and any(issubclass(kind, tuple) for kind in set(map(type, value))):
        return np.fromiter(value, object, len(value))  # A tuple is one label, not a row of them.
    array = to_array(value, source)
    if is_list and array.dtype.kind in "SUmM":
        return np.array(value, dtype=object)  # Each label keeps its own type and unit.
    return array


def _encode(sides: list[NDArray[Any]]) -> list[_Codes]:
    if all(np.can_cast(side.dtype, np.int64) for side in sides):
        return [laid_out(side, np.int64) for side in sides]
    if all(side.dtype == sides[0].dtype != object for side in sides):
        _, codes = np.unique(np.concatenate(sides), return_inverse=True)
        return np.split(laid_out(codes, np.int64), [len(sides[0])])

    code_of: dict[tuple[str, Hashable], int] = {}
    encoded = []
    kinds = []
    for side in sides:
        distinct, places = _distinct(side)
        keys = [_key(label) for label in distinct]
        distinct_codes = [code_of.setdefault(key, len(code_of)) for key in keys]
        encoded.append(np.array(distinct_codes, np.int64)[places])
        kinds.append({kind for kind, _ in keys})
    if all(kinds) and not kinds[0] & kinds[-1]:
        stored, asked = (" and ".join(sorted(found)) for found in kinds)
        raise TypeError(
            f"groups has {stored} for the stored points but {asked} for the queries, "
            "so no label could match; convert one of them"
        )
    return encoded


def _distinct(labels: NDArray[Any]) -> tuple[list[Any], NDArray[np.intp]]:
    """Return the different labels, and the place of each label among them."""
    if labels.dtype != object:
        distinct, places = np.unique(labels, return_inverse=True)
        return list(distinct), places
    # The type is a part of the key, since NumPy's scalars equal what they round to.
    place_of: dict[tuple[type, Any], int] = {}
    try:
        found = [place_of.setdefault((type(label), label), len(place_of)) for label in labels]
    except TypeError as error:
        raise TypeError(f"groups must hold labels that can be hashed: {error}") from None
    return [label for _, label in place_of], np.array(found, np.intp)


def _key(label: Any) -> tuple[str, Hashable]:
    """Return the kind of a label, and a value that Python compares exactly within that kind."""
    if isinstance(label, datetime.date | datetime.timedelta):
        label = numpy_time(label)
    if isinstance(label, np.datetime64 | np.timedelta64):
        return _time_key(label)
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, numbers.Number):
        return "numbers", label
    if isinstance(label, str):
        return "text", label
    return "bytes" if isinstance(label, bytes) else "objects", label


def numpy_time(label: datetime.date | datetime.timedelta) -> Any:
    if hasattr(label, "to_numpy"):  # pandas has nanoseconds, and gives its times in UTC.
        return label.to_numpy()
    if isinstance(label, datetime.timedelta):
        return np.timedelta64(label)
    if isinstance(label, datetime.datetime) and label.tzinfo is not None:
        label = label.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(label)


def _time_key(label: np.datetime64 | np.timedelta64) -> tuple[str, Hashable]:
    is_date = isinstance(label, np.datetime64)
    if np.datetime_data(label.dtype)[0] in ("Y", "M"):
        label = label.astype("datetime64[D]" if is_date else "timedelta64[s]")
    unit, step = np.datetime_data(label.dtype)
    length = int(label.astype(np.int64)) * step * _UNIT_LENGTHS.get(unit, 1)
    return "dates" if is_date else "durations", length
