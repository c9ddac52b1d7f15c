"""The searches that an estimator needs, whatever form its training data has."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._knnrs import Index
from .._rows import Flags, Floats, Ints
from .matrices import matrix_state
from .metrics import Metric


class Ragged(NamedTuple):
    """Any number of neighbours for each query: query i has ``offsets[i]:offsets[i + 1]``."""

    offsets: Ints
    rows: Ints
    distances: Floats | None

    def of_queries(self, block: slice) -> Ragged:
        offsets = self.offsets[block.start : block.stop + 1]
        places = slice(offsets[0], offsets[-1])
        distances = None if self.distances is None else self.distances[places]
        return Ragged(offsets - offsets[0], self.rows[places], distances)


class Search(ABC):
    """Finds neighbours among fixed training rows, ordered by (distance, row). It never changes.

    Queries are an array or a CSR matrix with the right number of columns, or None for each
    training row with itself left out.
    """

    index: Index | None = None
    where: Flags | None = None  # The rows that may be neighbours, if not all.

    def __init__(self, shape: tuple[int, int], metric: Metric, params: dict[str, Any]) -> None:
        self.n_samples, self.n_features = shape
        self.n_eligible = self.n_samples
        self.metric = metric
        self.metric_params = params

    @abstractmethod
    def nearest(
        self, X: Any, k: int, n_jobs: int | None, return_distance: bool = True
    ) -> tuple[Any, Ints]:
        """The distances, which may be None unless asked for, and rows of the k nearest."""

    @abstractmethod
    def within(
        self, X: Any, radius: Floats, n_jobs: int | None, return_distance: bool, sort: bool
    ) -> Ragged:
        """The neighbours within `radius`: one number, or one for each query."""

    @abstractmethod
    def points(self, rows: Ints | None = None) -> Any:
        """The training data, or these rows of it, in the form of queries."""

    def state(self) -> dict[str, Any]:
        """What a file must hold besides the index."""
        points = matrix_state(self.points())
        return {"metric": self.metric, "metric_params": self.metric_params, "points": points}

    def plus(self, X: Any, n_jobs: int | None) -> Search:
        """A search of these rows and then those of `X`."""
        raise ValueError(f"rows cannot be added under metric={self.metric!r}")

    def among(self, where: Flags | None) -> Self:
        """The same search, with only these rows as neighbours."""
        if where is None and self.where is None:
            return self
        search = copy(self)
        search.n_eligible = self.n_samples if where is None else int(np.count_nonzero(where))
        search.where = None if search.n_eligible == self.n_samples else where
        return search

    def gaps(self, rows: Ints, k: int, n_jobs: int | None) -> Floats:
        """The least finite distance above 0 from each of these rows, or 0 if there is none.

        Each is known to have more than k rows at distance 0.
        """
        gaps = np.zeros(len(rows))
        pending = np.arange(len(rows))
        while len(pending) and k < self.n_eligible:
            k = min(4 * k, self.n_eligible)
            distances = self.nearest(self.points(rows[pending]), k, n_jobs)[0]
            gaps[pending] = distances[np.arange(len(pending)), (distances > 0).argmax(axis=1)]
            pending = pending[gaps[pending] == 0]
        gaps[np.isinf(gaps)] = 0
        return gaps


def as_ragged(distances: Floats | None, rows: Ints) -> Ragged:
    """The k neighbours of each query, in the layout of a radius search."""
    offsets = np.arange(0, rows.size + 1, rows.shape[1])
    return Ragged(offsets, rows.ravel(), None if distances is None else distances.ravel())


def places_of_others(rows: Ints, first_row: int = 0) -> Ints:
    """Where each query's neighbours are, once its own row is left out of the k + 1 in `rows`.

    The queries are the training rows from `first_row` on. Where copies have crowded a query's own
    row out, its farthest neighbour goes instead.
    """
    n_queries, width = rows.shape
    own_rows = np.arange(first_row, first_row + n_queries)
    from_own_on = np.logical_or.accumulate(rows == own_rows[:, None], axis=1)
    places: Ints = np.arange(width - 1) + from_own_on[:, :-1]
    return places


def radii_of(radius: Floats, block: slice) -> Floats:
    return radius[block] if radius.ndim else radius


def offsets_of(counts: NDArray[Any]) -> Ints:
    return np.concatenate([[0], counts.cumsum()], dtype=np.intp)


def join_nearest(parts: Iterable[tuple[Floats, Ints]]) -> tuple[Floats, Ints]:
    distances, rows = zip(*parts, strict=True)
    return np.concatenate(distances), np.concatenate(rows)


def join_ragged(parts: Iterable[Ragged]) -> Ragged:
    offsets, rows, distances = zip(*parts, strict=True)
    return Ragged(
        offsets_of(np.concatenate([np.diff(part) for part in offsets])),
        np.concatenate(rows),
        None if distances[0] is None else np.concatenate(distances),
    )
