"""A copy of a table with its gaps filled in."""

from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._rows import Flags, Floats, Ints
from .kinds import Categories, Kind, Numbers, Times
from .reading import Cells, Column
from .table import Table

# The column types that a library would not choose again for the values that they hold.
_TYPE_FOR = {str: nw.String, bool: nw.Boolean, bytes: nw.Binary}


def fill_table(
    table: Table,
    X: Any,
    gaps: Flags,
    fills: dict[int, Floats],
    kept: Flags,
    flags: dict[str, Flags],
) -> Any:
    """`X` in its own library, with the columns `kept` and then the `flags`.

    `fills` has the encoded values for the `gaps` of some columns.
    """
    cells = Cells(X)
    if cells.frame is None:
        objects = cells.objects.copy()
        for place, numbers in fills.items():
            values = table.kinds[place].decode(numbers)
            objects[gaps[:, place], place] = np.fromiter(values, object, len(values))
        return np.column_stack([objects[:, kept], *flags.values()])

    columns = [
        _filled(cells.column(place), table.kinds[place], gaps[:, place], numbers)
        for place, numbers in fills.items()
        if len(numbers)
    ]
    columns += [_beside(cells.frame, name, values) for name, values in flags.items()]
    dropped = [name for name, is_kept in zip(cells.names, kept, strict=True) if not is_kept]
    return cells.frame.clone().with_columns(*columns).drop(dropped).to_native()


def _filled(column: Column, kind: Kind, gaps: Flags, numbers: Floats) -> Any:
    """The column as a series. It keeps its type, unless that cannot hold the new values."""
    places = np.flatnonzero(gaps)
    if isinstance(kind, Categories):
        return _filled_with_categories(column, kind, places, kind.decode(numbers).tolist())
    if isinstance(kind, Times):
        return _filled_with_times(column, kind, places, kind.decode(numbers))
    assert isinstance(kind, Numbers)
    return _filled_with_numbers(column, kind, places, numbers)


def _filled_with_numbers(column: Column, kind: Numbers, places: Ints, numbers: Floats) -> Any:
    series = column.data
    dtype = column.dtype
    if dtype.is_integer() and not kind.is_integer:
        return series.cast(nw.Float64).scatter(places, numbers)
    if dtype.is_numeric():
        return series.scatter(places, _beside(series, column.name, numbers).cast(dtype))
    if dtype == nw.Object and len(places) < len(column):
        values = kind.decode(numbers).tolist()
        if any(isinstance(value, Decimal) for value in column.to_list()):
            values = [Decimal(str(value)) for value in values]  # They do not mix with floats.
        return _with_values(column, places, values)
    if dtype == nw.Unknown or len(places) == len(column):
        return _rebuilt(column, places, numbers.tolist())
    return series  # Only a column that was blank in `fit` can hold text or dates here.


def _filled_with_times(column: Column, kind: Times, places: Ints, times: NDArray[Any]) -> Any:
    series = column.data
    dtype = column.dtype
    if kind.is_clock:
        fill = _with_values if dtype == nw.Time else _rebuilt
        return fill(column, places, times.tolist())
    new = _beside(series, column.name, times)
    if kind.is_aware:
        zone = getattr(dtype, "time_zone", None) or "UTC"
        new = new.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    if dtype.is_temporal():
        return series.scatter(places, new.cast(dtype).to_list())
    if len(places) == len(column):
        return new  # With no value to go by, the library guessed another type.
    are_days = times.dtype == "datetime64[D]"  # A series might give them a time of day.
    return _with_values(column, places, times.tolist() if are_days else new.to_list())


def _filled_with_categories(column: Column, kind: Categories, places: Ints, keys: list[Any]) -> Any:
    if column.dtype not in (nw.Categorical, nw.Enum):
        # The type of a column with no value may be a guess.
        is_suited = all(column.dtype == _TYPE_FOR.get(type(key)) for key in keys)
        fill = _with_values if is_suited or len(places) < len(column) else _rebuilt
        return fill(column, places, keys)
    own = {kind.key(value): value for value in column.categories()}
    if own.keys() >= set(keys):
        return column.data.scatter(places, [own[key] for key in keys])
    filled = _rebuilt(column, places, keys)
    if filled.implementation.is_pyarrow():
        return filled  # It casts only text to a dictionary, and never to an ordered one.
    return filled.cast(nw.Enum(kind.values) if kind.is_ordered else nw.Categorical)


def _with_values(column: Column, places: Ints, new_values: list[Any]) -> Any:
    """A series of the column's type, with these values put in."""
    if column.dtype == nw.Object and column.data.implementation.is_polars():
        return _rebuilt(column, places, new_values)  # polars cannot put in single objects.
    return column.data.scatter(places, new_values)


def _rebuilt(column: Column, places: Ints, new_values: list[Any]) -> Any:
    """A series with these values put in, of whatever type the library finds for them all."""
    values = column.to_list()
    for place, value in zip(places, new_values, strict=True):
        values[place] = value
    return _beside(column.data, column.name, values)


def _beside(data: Any, name: Any, values: NDArray[Any] | list[Any]) -> Any:
    """A series of the library of `data`."""
    return nw.new_series(name, values, backend=data.implementation)
