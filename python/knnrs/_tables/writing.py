"""A copy of a table with its gaps filled in."""

from __future__ import annotations

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._rows import Flags, Floats
from .kinds import Categories, Kind, Numbers, Times
from .reading import Cells
from .table import Table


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
        _filled(cells.column(place).data, table.kinds[place], gaps[:, place], numbers)
        for place, numbers in fills.items()
        if len(numbers)
    ]
    columns += [_beside(cells.frame, name, values) for name, values in flags.items()]
    dropped = [name for name, is_kept in zip(cells.names, kept, strict=True) if not is_kept]
    return cells.frame.clone().with_columns(*columns).drop(dropped).to_native()


def _filled(series: Any, kind: Kind, gaps: Flags, numbers: Floats) -> Any:
    """The series keeps its type, unless that cannot hold the new values."""
    values = kind.decode(numbers)
    places = np.flatnonzero(gaps)
    dtype = series.dtype
    if isinstance(kind, Categories):
        return _filled_with_categories(series, kind, places, values.tolist())
    if isinstance(kind, Times):
        new = _beside(series, series.name, values)
        if kind.is_aware:
            zone = getattr(dtype, "time_zone", None) or "UTC"
            new = new.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    else:
        new = _beside(series, series.name, numbers)
    if gaps.all() and not (dtype.is_temporal() if isinstance(kind, Times) else dtype.is_numeric()):
        return new  # With no value to go by, the library guessed another type.
    if isinstance(kind, Numbers) and dtype.is_integer() and not kind.is_integer:
        return series.cast(nw.Float64).scatter(places, numbers)
    if dtype in (nw.Object, nw.Time):
        return series.scatter(places, values.tolist())
    return series.scatter(places, new.cast(dtype).to_list())


def _filled_with_categories(series: Any, kind: Categories, places: Any, keys: list[Any]) -> Any:
    is_listed = series.dtype in (nw.Categorical, nw.Enum)
    if is_listed:
        own = {kind.key(value): value for value in series.cat.get_categories().to_list()}
        if own.keys() >= set(keys):
            return series.scatter(places, [own[key] for key in keys])
    elif len(places) < len(series):
        return series.scatter(places, keys)

    values = series.to_list()
    for place, key in zip(places, keys, strict=True):
        values[place] = key
    new = _beside(series, series.name, values)
    if is_listed:
        new = new.cast(nw.Enum(kind.values) if kind.is_ordered else nw.Categorical)
    return new


def _beside(data: Any, name: Any, values: NDArray[Any] | list[Any]) -> Any:
    """A series of the library of `data`."""
    return nw.new_series(name, values, backend=data.implementation)
