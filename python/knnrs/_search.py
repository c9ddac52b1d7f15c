"""The searches that an estimator needs, whatever form its training data has."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse
from sklearn.utils import gen_batches

from ._attachment import require, require_array
from ._knnrs import Index
from ._metrics import Metric
from ._targets import bad_row, require_each
from ._voting import Floats, Ints

# About how many numbers a block of work may hold, where the whole could exhaust memory.
BLOCK_SIZE = 1 << 21
# The same, where the aim is to keep a few temporary arrays in a core's cache.
CACHE_SIZE = 1 << 15


class Ragged(NamedTuple):
    """Any number of neighbours for each query: query i has ``offsets[i]:offsets[i + 1]``."""

    offsets: Ints
    rows: Ints
    distances: Floats | None


class Search(ABC):
    """Finds neighbours among fixed training rows, ordered by (distance, row).

    Queries are an array or a CSR matrix with the right number of columns, or None for each
    training row with itself left out.
    """

    index: Index | None = None
    where: NDArray[np.bool_] | None = None  # The rows that may be neighbours, if not all.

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
        points = self.points()
        if issparse(points):
            parts = {name: getattr(points, name) for name in ("data", "indices", "indptr")}
            points = {"shape": list(map(int, points.shape)), **parts}
        return {"metric": self.metric, "points": points}

    def plus(self, X: Any, n_jobs: int | None) -> Search:
        """A search of these rows and then those of `X`."""
        raise ValueError(f"rows cannot be added under metric={self.metric!r}")

    def among(self, where: NDArray[np.bool_] | None) -> Self:
        """The same search, with only these rows as neighbours."""
        search = copy(self)
        search.n_eligible = self.n_samples if where is None else int(np.count_nonzero(where))
        search.where = None if search.n_eligible == self.n_samples else where
        return search

    def gaps(self, rows: Ints, k: int, n_jobs: int | None) -> Floats:
        """The least distance above 0 from each of these rows, or 0 if there is none.

        Each is known to have more than k rows at distance 0.
        """
        gaps = np.zeros(len(rows))
        pending = np.arange(len(rows))
        while len(pending) and k < self.n_eligible:
            k = min(4 * k, self.n_eligible)
            distances = self.nearest(self.points(rows[pending]), k, n_jobs)[0]
            gaps[pending] = distances[np.arange(len(pending)), (distances > 0).argmax(axis=1)]
            pending = pending[gaps[pending] == 0]
        return gaps


def points_from_state(points: Any) -> Any:
    """The inverse of what `Search.state` does to the training data."""
    if not isinstance(points, dict):
        require(np.ndim(points) == 2, "a matrix of training data")
        return require_array(points, "f", np.shape(points), "training data")
    n_rows, n_columns = points["shape"]
    n_stored = len(points["data"])
    data = require_array(points["data"], "f", (n_stored,), "sparse values")
    indices = require_array(points["indices"], "i", (n_stored,), "sparse columns")
    indptr = require_array(points["indptr"], "i", (n_rows + 1,), "sparse row offsets")
    require((indptr[:-1] <= indptr[1:]).all() and indptr[-1] == n_stored, "ascending row offsets")
    require(((indices >= 0) & (indices < n_columns)).all(), "sparse columns within the shape")
    return csr_array((data, indices, indptr), shape=(n_rows, n_columns))


def float_type(X: Any) -> type[np.floating[Any]]:
    """The type in which to keep `X`: float32 stays, and all else widens."""
    return np.float32 if X.dtype == np.float32 else np.float64


def require_values(X: Any, valid: NDArray[np.bool_], complaint: str) -> None:
    """Name the first row with a bad value, given a flag for each value that `X` stores."""
    if issparse(X) and not valid.all():
        raise bad_row(complaint, X.indptr.searchsorted(valid.argmin(), side="right") - 1)
    require_each(valid, complaint)


def require_finite(X: Any, metric: Metric) -> None:
    values = X.data if issparse(X) else X
    if metric == "nan_euclidean":
        require_values(X, ~np.isinf(values), "X contains infinity")
    else:
        require_values(X, np.isfinite(values), "X contains NaN or infinity")


@contextmanager
def counting_from(first_row: int) -> Iterator[None]:
    """Renumber any bad row of a block, so that the error names its place in the whole."""
    try:
        yield
    except ValueError as error:
        row = getattr(error, "row", None)
        if row is not None:
            error.args = (str(error).replace(f"row {row}", f"row {first_row + row}", 1),)
            vars(error)["row"] = first_row + row
        raise


def blocks(n_rows: int, width: int) -> list[slice]:
    """Ranges of rows that each hold about `BLOCK_SIZE` numbers. There is always one."""
    step = max(BLOCK_SIZE // width, 1)
    return [slice(start, min(start + step, n_rows)) for start in range(0, max(n_rows, 1), step)]


def in_cache(
    function: Callable[[Ints, Any], list[NDArray[Any]]], rows: Ints, values: Floats | None
) -> list[NDArray[Any]]:
    """The results of `function` on each query's k rows and values, a few queries at a time."""
    if rows.size <= CACHE_SIZE:
        return function(rows, values)
    results: list[NDArray[Any]] = []
    for block in gen_batches(len(rows), max(CACHE_SIZE // rows.shape[1], 1)):
        parts = function(rows[block], None if values is None else values[block])
        results = results or [np.empty((len(rows), *p.shape[1:]), p.dtype) for p in parts]
        for result, part in zip(results, parts, strict=True):
            result[block] = part
    return results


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
