"""What an estimator learns of its training frame: the name and the kind of each column."""

from collections.abc import Hashable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._blocks import run_each
from .._io.require import require
from .._rows import Floats
from .kinds import Categories, Kind, Numbers, kind_from_state, kind_of
from .reading import Cells

# Beyond this many rows, it is quicker to read a frame by column.
_MOST_ROWS_TO_READ_SINGLY = 6


class Table(NamedTuple):
    """It never changes: `extended` makes a new one."""

    names: list[Hashable]
    kinds: list[Kind]
    # The places of the columns in which no training row has a value.
    blanks: list[int]

    @classmethod
    def learn(
        cls, cells: Cells, params: Mapping[str, Any], n_jobs: int | None
    ) -> tuple[Table, Floats]:
        """The table of some training rows, given the ``metric_params``, and their numbers."""
        categorical = _categorical_places(cells.names, params)
        places = range(len(cells.names))
        kinds = [kind_of(cells.column(place), place in categorical) for place in places]
        return cls(cells.names, kinds, list(places)).extended(cells, n_jobs)

    def extended(self, cells: Cells, n_jobs: int | None) -> tuple[Table, Floats]:
        """The table that also knows the categories of more training rows, and their numbers."""
        self._require_same_order(cells)
        kinds = list(self.kinds)
        numbers, pending = self._encode_plain_numbers(cells)

        def learn_column(place: int) -> None:
            kinds[place], numbers[:, place] = kinds[place].extended(cells.column(place))

        run_each(learn_column, pending, n_jobs if cells.is_long else 1)
        is_blank = np.isnan(numbers).all(axis=0)
        blanks = [place for place in self.blanks if is_blank[place]]
        return Table(self.names, kinds, blanks), numbers

    def encode(self, cells: Cells, n_jobs: int | None) -> Floats:
        """The numbers of some queries."""
        self._require_same_order(cells)
        if cells.shape[0] <= _MOST_ROWS_TO_READ_SINGLY:
            numbers, pending = self._encode_by_row(cells)
        else:
            numbers, pending = self._encode_plain_numbers(cells)

        def encode_column(place: int) -> None:
            column = cells.column(place)
            if place in self.blanks:  # Its kind was a guess, and no distance reads its values.
                numbers[:, place] = np.where(column.has_values(), 0, np.nan)
            else:
                numbers[:, place] = self.kinds[place].encode(column)

        run_each(encode_column, pending, n_jobs if cells.is_long else 1)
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
        kinds = [kind.state() for kind in self.kinds]
        return {"names": self.names, "kinds": kinds, "blanks": self.blanks}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_columns: int) -> Table:
        """The inverse of `state`, for a file's contents, which may be nonsense."""
        kinds = list(map(kind_from_state, state["kinds"]))
        table = cls(list(state["names"]), kinds, list(map(int, state["blanks"])))
        require(len(table.names) == len(table.kinds) == n_columns, "a kind for each column")
        return table

    def _encode_by_row(self, cells: Cells) -> tuple[Floats, list[int]]:
        """The numbers of a few rows, and the columns that still need a closer look."""
        numbers = np.empty(cells.shape)
        pending: set[int] = set()
        for row in range(cells.shape[0]):
            pairs = zip(self.kinds, cells.row(row), strict=True)
            found = [kind.encode_one(value) for kind, value in pairs]
            pending.update(place for place, number in enumerate(found) if number is None)
            numbers[row] = found
        return numbers, sorted(pending)

    def _encode_plain_numbers(self, cells: Cells) -> tuple[Floats, list[int]]:
        """A matrix with the columns of plain numbers in place, and the columns that it lacks."""
        places = [place for place, kind in enumerate(self.kinds) if isinstance(kind, Numbers)]
        plain = cells.plain_numbers(places)
        numbers = np.empty(cells.shape, order="F")
        for place, values in plain.items():
            numbers[:, place] = values
        return numbers, [place for place in range(len(self.kinds)) if place not in plain]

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
