"""A shard: an index of some of the training rows, which stays on a worker."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._io.require import require, require_array
from .._knnrs import Index
from .._rows import Flags, Floats, Ints
from ._partition import Partition
from ._records import Queries, Rows, places_among


class Summary(NamedTuple):
    """What the client knows of a shard. Only one that covers a region has a box."""

    n_rows: int
    n_eligible: int
    first_row: int
    lower: Floats | None = None
    upper: Floats | None = None


class Shard:
    """`rows`, `targets` and `weights` go by the index's ids.

    `rows` are the numbers in the whole training data. They ascend, so the index settles ties as
    one index of all the rows would.
    """

    def __init__(
        self,
        index: Index,
        rows: range | NDArray[Any],
        targets: NDArray[Any] | None,
        weights: Floats | None,
    ) -> None:
        self.index = index
        self.rows = rows
        self.targets = targets
        self.weights = weights
        self.n_eligible = len(index) if weights is None else int(np.count_nonzero(weights))
        #: The ids that may be neighbours, if not all.
        self.where: Flags | None = None
        if weights is not None and self.n_eligible < len(index):
            self.where = weights > 0

    @classmethod
    def build(cls, make_index: Callable[[NDArray[Any]], Index], rows: Rows) -> Shard:
        index = make_index(rows.points)
        span = range(int(rows.numbers[0]), int(rows.numbers[-1]) + 1)
        numbers = span if len(span) == len(rows.numbers) else rows.numbers
        return cls(index, numbers, rows.targets, rows.weights)

    @classmethod
    def from_state(cls, index: Index | None, state: dict[str, Any]) -> Shard:
        """The inverse of `state`, for a file's contents, which may be nonsense."""
        if index is None or not 0 < len(index) == index.next_id:
            raise ValueError("expected an index with points, of which none was removed")
        rows = state["rows"]
        shape = (len(index),)
        if isinstance(rows, range):
            require(len(rows) == len(index) and rows.step == 1, "a row for each point")
        else:
            require_array(rows, "u", shape, "rows")
            require((rows[1:] > rows[:-1]).all(), "rows in ascending order")
        if state["targets"] is not None:
            require_array(state["targets"], "uf", shape + np.shape(state["targets"])[1:], "targets")
        if state["weights"] is not None:
            require(require_array(state["weights"], "f", shape, "weights").min() >= 0, "weights")
        return cls(index, rows, state["targets"], state["weights"])

    def state(self) -> dict[str, Any]:
        """What a file must hold besides the index."""
        return {"rows": self.rows, "targets": self.targets, "weights": self.weights}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Dask unpickles arrays as views of one buffer. They would keep all of it alive, with the
        # bytes from which the index was copied.
        vars(self).update(state)
        for name, value in state.items():
            if isinstance(value, np.ndarray):
                setattr(self, name, value.copy())

    def __sizeof__(self) -> int:
        """Dask reads this to bring queries to a shard, not the reverse, and to spill in time."""
        return sum(getattr(part, "nbytes", 0) for part in vars(self).values())

    def summary(self, partition: Partition | None) -> Summary:
        summary = Summary(len(self.rows), self.n_eligible, int(self.rows[0]))
        if partition is None:
            return summary
        points = self.index.data
        box = partition.embedding.box_around(points if self.where is None else points[self.where])
        return summary._replace(lower=box.lower, upper=box.upper)

    def ids_among(self, rows: range) -> Ints:
        places = places_among(self.rows, rows)
        return np.arange(places.start, places.stop)

    def rows_of(self, ids: Ints) -> NDArray[Any]:
        """An id that marks an unfilled place gives any number."""
        if isinstance(self.rows, range):
            return ids + self.rows.start
        rows: NDArray[Any] = self.rows.take(ids, mode="clip")
        return rows

    def own_queries(self, rows: range, limits: Floats | float | None) -> Queries:
        """Those of these rows that it holds. `limits` has one for each row, or one for all."""
        ids = self.ids_among(rows)
        numbers = self.rows_of(ids).astype(np.intp)
        points = self.index.data if len(ids) == len(self.index) else self.index._take(ids)
        if limits is None:
            return Queries(numbers, points, None)
        return Queries(numbers, points, np.broadcast_to(limits, len(rows))[numbers - rows.start])
