"""Searching distances that the user supplies, as a dense matrix or as a sparse graph."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from .._blocks import blocks
from .._knnrs import nearest_in_rows
from .._rows import Floats, Ints, counting_from
from .base import (
    Ragged,
    Search,
    join_nearest,
    join_ragged,
    offsets_of,
    places_of_others,
    radii_of,
)
from .graphs import ascends, sorting_order, warn_unsorted, without_repeats
from .matrices import float_type, without_negatives


class MatrixScan(Search):
    """Searches the distances from the queries to every row, a block of queries at a time."""

    @abstractmethod
    def _check(self, X: Any) -> Any:
        """The queries, fit for `_distances`."""

    @abstractmethod
    def _distances(self, X: Any) -> NDArray[Any]:
        """A dense matrix with a row for each query."""

    def nearest(
        self, X: Any, k: int, n_jobs: int | None, return_distance: bool = True
    ) -> tuple[Floats, Ints]:
        def search(block: slice, matrix: NDArray[Any]) -> tuple[Floats, Ints]:
            if X is not None:
                return nearest_in_rows(matrix, k, False, self.where, n_jobs)
            distances, rows = nearest_in_rows(matrix, k + 1, False, self.where, n_jobs)
            places = places_of_others(rows, block.start)
            return np.take_along_axis(distances, places, 1), np.take_along_axis(rows, places, 1)

        return join_nearest(search(*part) for part in self._blocks(X))

    def within(
        self, X: Any, radius: Floats, n_jobs: int | None, return_distance: bool, sort: bool
    ) -> Ragged:
        def search(block: slice, matrix: NDArray[Any]) -> Ragged:
            inside = matrix <= radii_of(radius, block).reshape(-1, 1)
            if self.where is not None:
                inside &= self.where
            if X is None:
                np.fill_diagonal(inside[:, block], False)
            offsets = offsets_of(np.count_nonzero(inside, axis=1))
            places = np.flatnonzero(inside)
            rows = places % self.n_samples
            distances = matrix.take(places).astype(np.float64)
            order = sorting_order(offsets, distances, rows) if sort else slice(None)
            return Ragged(offsets, rows[order], distances[order])

        return join_ragged(search(*part) for part in self._blocks(X))

    def _blocks(self, X: Any) -> Iterator[tuple[slice, NDArray[Any]]]:
        queries = self.points() if X is None else self._check(X)
        for block in blocks(queries.shape[0], self.n_samples):
            with counting_from(block.start):
                distances = self._distances(queries[block])
            yield block, distances


class PrecomputedSearch(MatrixScan):
    """Queries and training data are distances to the training rows, each dense or a graph."""

    def __init__(self, X: Any, copy: bool) -> None:
        checked = self._check(X)
        if X.shape[0] != X.shape[1]:
            raise ValueError(f"Precomputed matrix must be square, but X has shape {X.shape}")
        super().__init__(X.shape, "precomputed", {})
        self._matrix = checked.copy() if copy and checked is X else checked

    def points(self, rows: Ints | None = None) -> Any:
        return self._matrix if rows is None else self._matrix[rows]

    def nearest(
        self, X: Any, k: int, n_jobs: int | None, return_distance: bool = True
    ) -> tuple[Floats, Ints]:
        if not issparse(self._matrix if X is None else X):
            matrix = self._matrix if X is None else self._check(X)
            return nearest_in_rows(matrix, k, X is None, self.where, n_jobs)
        if self.where is None:
            graph = self._matrix if X is None else self._check(X)
            offsets = graph.indptr
            rows = graph.indices
            distances = graph.data
        else:
            offsets, rows, distances = self._edges(X, np.array(np.inf))
        counts = np.diff(offsets)
        _require_entries(counts, k)
        places = offsets[:-1, None] + np.arange(k)
        if X is None:
            # A row's own entry gives way to those after it.
            own = np.flatnonzero(rows.take(places) == np.arange(len(counts))[:, None])
            own_place = np.full(len(counts), k)
            own_place[own // k] = own % k
            places += np.arange(k) >= own_place[:, None]
            _require_entries(counts - (own_place < k), k)
        return distances.take(places).astype(np.float64), rows.take(places).astype(np.intp)

    def within(
        self, X: Any, radius: Floats, n_jobs: int | None, return_distance: bool, sort: bool
    ) -> Ragged:
        if issparse(self._matrix if X is None else X):
            return self._edges(X, radius)
        return super().within(X, radius, n_jobs, return_distance, sort)

    def gaps(self, rows: Ints, k: int, n_jobs: int | None) -> Floats:
        if not issparse(self._matrix):
            return super().gaps(rows, k, n_jobs)
        graph = self._matrix[rows]
        lengths = np.where(graph.data > 0, graph.data, np.inf)
        gaps: Floats = np.minimum.reduceat(lengths, graph.indptr[:-1], dtype=np.float64)
        gaps[np.isinf(gaps)] = 0
        return gaps

    def _check(self, X: Any) -> Any:
        """`X` itself if it is ready to be searched, and otherwise a copy that is."""
        if not issparse(X):
            return without_negatives(X.astype(float_type(X), copy=False))
        graph = without_negatives(without_repeats(X))
        if graph.dtype == float_type(X) and ascends(graph.indptr, graph.data, graph.indices):
            return graph
        if not ascends(X.indptr, X.data):
            warn_unsorted()
        order = sorting_order(graph.indptr, graph.data, graph.indices)
        parts = graph.data.take(order), graph.indices.take(order), graph.indptr.copy()
        return type(X)(parts, shape=X.shape, dtype=float_type(X))

    def _distances(self, X: Any) -> NDArray[Any]:
        return np.asarray(X)

    def _edges(self, X: Any, radius: Floats) -> Ragged:
        """The entries of a graph that count as neighbours."""
        graph = self._matrix if X is None else self._check(X)
        counts = np.diff(graph.indptr)
        distances = graph.data.astype(np.float64, copy=False)
        keep = distances <= (radius.repeat(counts) if radius.ndim else radius)
        if self.where is not None:
            keep &= self.where[graph.indices]
        if X is None:
            keep &= graph.indices != np.arange(len(counts)).repeat(counts)
        places = np.flatnonzero(keep)
        rows = graph.indices.take(places).astype(np.intp, copy=False)
        return Ragged(places.searchsorted(graph.indptr), rows, distances.take(places))


def _require_entries(counts: Ints, k: int) -> None:
    if counts.min(initial=k) < k:
        raise ValueError(
            f"{k} neighbors per sample are required, but row {counts.argmin()} of the "
            f"precomputed graph has only {counts.min()}. Lower n_neighbors, or compute the "
            "graph with more neighbors."
        )
