"""What runs inside a task: searching one range of the rows, and merging what ranges found."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._io.old_pickles import upgrade_search
from .._knnrs import nearest_in_rows
from .._rows import Floats, Ints, counting_from
from .._search.base import places_of_others
from .._search.dense import DenseSearch
from .._votes.layout import Votes
from .._votes.weighting import Weighting, Weights


class Neighbors(NamedTuple):
    """Arrays of shape ``(queries, k, ...)``, in order of (distance, global row).

    Neighbours bring their targets and row weights along, since no process holds all of those.
    """

    distances: Floats
    rows: Ints
    targets: Any = None
    factors: Floats | None = None

    def select(self, places: Ints) -> Neighbors:
        """For each query, the neighbours at these places."""
        flat = places + np.arange(0, self.rows.size, self.rows.shape[1])[:, None]
        return Neighbors._make(
            None if values is None else values.reshape(-1, *values.shape[2:]).take(flat, axis=0)
            for values in self
        )

    def votes(self, weights: Weights) -> Votes:
        k = self.rows.shape[1]
        return Votes(self.targets, Weighting(weights).of_nearest(self.distances, k, self.factors))


class Shard:
    """An index of consecutive training rows, with their targets and weights, if any."""

    def __init__(
        self,
        search: DenseSearch,
        first_row: int,
        targets: NDArray[Any] | None,
        weights: Floats | None,
    ) -> None:
        self.search = search.among(None if weights is None else weights > 0)
        self.first_row = first_row
        self.targets = targets
        self.weights = weights

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, search=upgrade_search(state["search"]))

    def __sizeof__(self) -> int:
        """Dask reads this to bring queries to a shard, not the reverse, and to spill in time."""
        parts = self.search.index, self.search.where, self.targets, self.weights
        return sum(part.nbytes for part in parts if part is not None)

    def points(self) -> Any:
        return self.search.points()

    def nearest(self, queries: NDArray[Any], k: int, n_jobs: int, with_targets: bool) -> Neighbors:
        """The k nearest rows of this shard, or as many as it has."""
        distances, rows = self.search.nearest(queries, min(k, self.search.n_eligible), n_jobs)
        carried = (self.targets, self.weights) if with_targets else ()
        return Neighbors(
            distances,
            rows + self.first_row,
            *(None if values is None else values.take(rows, axis=0) for values in carried),
        )


def merge(k: int, *parts: Neighbors) -> Neighbors:
    """The k nearest of all that the parts hold. The parts must come in order of their rows."""
    joined = Neighbors._make(
        None if values[0] is None else np.concatenate(values, axis=1)
        for values in zip(*parts, strict=True)
    )
    # Equal distances already stand in order of row, so a tie may go to the first column.
    k = min(k, joined.rows.shape[1])
    return joined.select(nearest_in_rows(joined.distances, k, False, None, 1)[1])


def without_self(found: Neighbors, first_row: int) -> Neighbors:
    """Drop each query's own row or, if its copies crowded that out, its farthest neighbour."""
    return found.select(places_of_others(found.rows, first_row))


def at_rows(first_row: int, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function on a block, and report a bad row by its number in the whole array."""
    with counting_from(first_row):
        return function(*arguments)
