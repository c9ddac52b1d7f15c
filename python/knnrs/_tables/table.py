"""What an estimator learns of its training frame: the name and the kind of each column."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._io.require import require
from .._rows import Floats
from .kinds import Categories, Kind, kind_from_state, kind_of
from .reading import Cells

# Beyond this many rows, looking at each value in Python is slower, however many columns there are.
_MOST_ROWS_TO_READ_SINGLY = 32


class Table(NamedTuple):
    """It never changes: `extended` makes a new one."""

    names: list[Hashable]
    kinds: list[Kind]

    @classmethod
    def learn(cls, cells: Cells, params: Mapping[str, Any]) -> tuple[Table, Floats]:
        """The table of some training rows, given the ``metric_params``, and their numbers."""
        categorical = _categorical_places(cells.names, params)
        places = range(len(cells.names))
        kinds = [kind_of(cells.column(place), place in categorical) for place in places]
        return cls(cells.names, kinds).extended(cells)

    def extended(self, cells: Cells) -> tuple[Table, Floats]:
        """The table that also knows the categories of more training rows, and their numbers."""
        self._require_same_order(cells)
        pairs = [kind.extended(cells.column(place)) for place, kind in enumerate(self.kinds)]
        kinds, columns = zip(*pairs, strict=True)
        return Table(self.names, list(kinds)), np.column_stack(columns)

    def encode(self, cells: Cells) -> Floats:
        """The numbers of some queries."""
        self._require_same_order(cells)
        numbers = np.empty(cells.shape)
        pending = set(range(len(self.kinds)))
        # Taking a row out of a frame costs about as much as taking a column, however long.
        if cells.shape[0] <= min(cells.shape[1], _MOST_ROWS_TO_READ_SINGLY):
            pending.clear()
            for row in range(cells.shape[0]):
                pairs = zip(self.kinds, cells.row(row), strict=True)
                found = [kind.encode_one(value) for kind, value in pairs]
                pending.update(place for place, number in enumerate(found) if number is None)
                numbers[row] = found
        for place in sorted(pending):
            numbers[:, place] = self.kinds[place].encode(cells.column(place))
        return numbers

    def decode(self, numbers: NDArray[Any]) -> NDArray[np.object_]:
        """Training rows in their own values, with None for a missing one."""
        values = np.full(numbers.shape, None)
        for place, kind in enumerate(self.kinds):
            present = ~np.isnan(numbers[..., place])
            found = kind.decode(numbers[..., place][present].astype(np.float64))
            # NumPy would turn a time in nanoseconds into an integer.
            items = found if found.dtype.kind in "mM" else found.tolist()
            values[..., place][present] = np.fromiter(items, object, len(found))
        return values

    def metric_params(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """The user's ``metric_params`` as an index takes them: by place, and not by name."""
        categorical = _categorical_places(self.names, params) | {
            place
            for place, kind in enumerate(self.kinds)
            if isinstance(kind, Categories) and not kind.is_ordered
        }
        resolved = {**params, "categorical": sorted(categorical)}
        if hasattr(params.get("w"), "keys"):  # A dict, or a pandas series by name.
            resolved["w"] = [1.0] * len(self.names)
            for name, weight in params["w"].items():
                resolved["w"][_place_of(name, self.names, "w")] = weight
        return resolved

    def state(self) -> dict[str, Any]:
        return {"names": self.names, "kinds": [kind.state() for kind in self.kinds]}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_columns: int) -> Table:
        """The inverse of `state`, for a file's contents, which may be nonsense."""
        table = cls(list(state["names"]), list(map(kind_from_state, state["kinds"])))
        require(len(table.names) == len(table.kinds) == n_columns, "a kind for each column")
        return table

    def _require_same_order(self, cells: Cells) -> None:
        """scikit-learn checks the names only if they are text, but a file may have no header."""
        is_shuffled = cells.names != self.names and set(cells.names) == set(self.names)
        if is_shuffled and cells.frame is not None:
            raise ValueError(f"The columns of X must be in the same order as in fit: {self.names}")


def _categorical_places(names: list[Hashable], params: Mapping[str, Any]) -> set[int]:
    listed = params.get("categorical")
    if isinstance(listed, str | Integral):
        listed = [listed]
    return set() if listed is None else {_place_of(item, names, "categorical") for item in listed}


def _place_of(column: Any, names: list[Hashable], parameter: str) -> int:
    """The place of a column that is given by its name or, failing that, by its place."""
    if not isinstance(column, bool | np.bool_):  # A mask would pass for the columns 0 and 1.
        if column in names:
            return names.index(column)
        if isinstance(column, int | np.integer) and 0 <= column < len(names):
            return int(column)
    raise ValueError(f"{parameter} in metric_params names {column!r}, which is no column of X")
