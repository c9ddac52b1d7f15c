"""Searching distances that the user supplies, as a dense matrix or as a sparse graph."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.exceptions import EfficiencyWarning

from ._knnrs import nearest_in_rows
from ._parameters import BOOLEAN
from ._search import (
    Ragged,
    Search,
    blocks,
    float_type,
    join_nearest,
    join_ragged,
    offsets_of,
    radii_of,
    require_finite,
    require_values,
)
from ._voting import Floats, Ints
from ._warnings import warn


def sort_graph_by_row_values(
    graph: Any, copy: bool = False, warn_when_not_sorted: bool = True
) -> Any:
    """Store each row of a sparse graph in ascending order of distance.

    Estimators with ``metric="precomputed"`` search a sorted graph without copying it.

    Parameters
    ----------
    graph : sparse matrix of shape (n_queries, n_samples)
        Distances, in CSR format or, with ``copy=True``, in CSC, COO or LIL format.
    copy : bool, default=False
        Leave `graph` as it is, instead of sorting it in place.
    warn_when_not_sorted : bool, default=True
        Give an ``EfficiencyWarning`` if there is anything to do.

    Returns
    -------
    sparse matrix in CSR format
        `graph` itself, if it was sorted already.

    Examples
    --------
    >>> from scipy.sparse import csr_array
    >>> from knnrs import sort_graph_by_row_values
    >>> graph = csr_array([[0.0, 3.0, 1.0], [3.0, 0.0, 2.0], [1.0, 2.0, 0.0]])
    >>> sort_graph_by_row_values(graph, warn_when_not_sorted=False).data
    array([1., 3., 2., 3., 1., 2.])
    """
    if not issparse(graph):
        raise TypeError(f"graph must be a SciPy sparse matrix, got {type(graph).__name__}")
    BOOLEAN.check("copy", copy)
    BOOLEAN.check("warn_when_not_sorted", warn_when_not_sorted)
    require_graph_format(graph)
    if graph.format == "csr" and _ascends(graph.indptr, graph.data):
        return graph
    if graph.format != "csr" and not copy:
        raise ValueError("graph is not in CSR format. Use copy=True to allow the conversion.")
    if warn_when_not_sorted:
        _warn_unsorted()
    graph = graph.tocsr(copy=copy)
    order = _order(graph.indptr, graph.data, graph.indices)
    graph.data, graph.indices = graph.data.take(order), graph.indices.take(order)
    graph.has_sorted_indices = False  # SciPy remembers this, and would trust a stale True.
    graph.has_canonical_format = False
    return graph


def require_graph_format(X: Any) -> None:
    """In a graph, a stored 0 is a neighbour and an absent entry is not."""
    if issparse(X) and X.format not in ("csr", "csc", "coo", "lil"):
        raise TypeError(
            f"A graph in {X.format!r} format is not supported due to its handling of explicit zeros"
        )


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
            if X is None:
                matrix = matrix.copy()
                np.fill_diagonal(matrix[:, block], np.finfo(matrix.dtype).max)
            return nearest_in_rows(matrix, k, False, self.where, n_jobs)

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
            rows, distances = places % self.n_samples, matrix.take(places).astype(np.float64)
            order = _order(offsets, distances, rows) if sort else slice(None)
            return Ragged(offsets, rows[order], distances[order])

        return join_ragged(search(*part) for part in self._blocks(X))

    def _blocks(self, X: Any) -> Iterator[tuple[slice, NDArray[Any]]]:
        queries = self.points() if X is None else self._check(X)
        for block in blocks(queries.shape[0], self.n_samples):
            yield block, self._distances(queries[block])


class PrecomputedSearch(MatrixScan):
    """Queries and training data are distances to the training rows, each dense or a graph."""

    def __init__(self, X: Any) -> None:
        checked = self._check(X)
        if X.shape[0] != X.shape[1]:
            raise ValueError(f"Precomputed matrix must be square, but X has shape {X.shape}")
        super().__init__(X.shape, "precomputed", {})
        self._matrix = checked.copy() if checked is X else checked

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
            offsets, rows, distances = graph.indptr, graph.indices, graph.data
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
        """`X` itself if it holds floats and, for a graph, is sorted. Otherwise a copy."""
        values = X.data if issparse(X) else X
        if not 0 <= values.min(initial=0) <= values.max(initial=0) < np.inf:
            require_finite(X, "precomputed")
            complaint = "Negative values in data passed to precomputed distance matrix X"
            require_values(X, values >= 0, complaint)
        if not issparse(X):
            return X.astype(float_type(X), copy=False)
        if X.dtype == float_type(X) and _ascends(X.indptr, X.data, X.indices):
            return X
        if not _ascends(X.indptr, X.data):
            _warn_unsorted()
        order = _order(X.indptr, X.data, X.indices)
        parts = X.data.take(order), X.indices.take(order), X.indptr.copy()
        return type(X)(parts, shape=X.shape, dtype=float_type(X))

    def _distances(self, X: Any) -> NDArray[Any]:
        return np.asarray(X)

    def _edges(self, X: Any, radius: Floats) -> Ragged:
        """The entries of a graph that count as neighbours."""
        graph = self._matrix if X is None else self._check(X)
        counts, distances = np.diff(graph.indptr), graph.data.astype(np.float64, copy=False)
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


def _warn_unsorted() -> None:
    warn(
        "The precomputed graph was not sorted by row values. To sort it once and for all, use "
        "knnrs.sort_graph_by_row_values with warn_when_not_sorted=False.",
        EfficiencyWarning,
    )


def _ascends(offsets: Ints, values: NDArray[Any], columns: Ints | None = None) -> bool:
    """Whether each row is in order of value and then, if `columns` is given, of column."""
    in_order = np.ones(len(values) + 1, bool)
    in_order[1:-1] = values[:-1] <= values[1:]
    if columns is not None:
        in_order[1:-1] &= (values[:-1] != values[1:]) | (columns[:-1] <= columns[1:])
    in_order[offsets] = True
    return bool(in_order.all())


def _order(offsets: Ints, values: NDArray[Any], columns: Ints) -> Ints:
    """The permutation that sorts each row by (value, column).

    Rows of equal length are sorted together, which is much quicker than one global sort.
    """
    order = np.arange(len(values))
    lengths = np.diff(offsets)
    by_length = lengths.argsort()
    for rows in np.split(by_length, np.flatnonzero(np.diff(lengths[by_length])) + 1):
        if len(rows) and lengths[rows[0]] > 1:
            starts = offsets[rows, None]
            places = starts + np.arange(lengths[rows[0]])
            ranked = starts + values.take(places).argsort()
            # Only a row with equal values needs the far slower sort on two keys.
            tied = (np.diff(values.take(ranked)) == 0).any(axis=1)
            keys = columns.take(places[tied]), values.take(places[tied])
            ranked[tied] = starts[tied] + np.lexsort(keys)
            order[places] = ranked
    return order
