"""Nearest neighbours as SciPy gives them: by rank, and padded when there are too few."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._blocks import blocks
from .._knnrs import Index
from .._rows import counting_from

type _Found = tuple[NDArray[np.float64], NDArray[np.intp]]


def first(index: Index, queries: NDArray[Any], k: int, reach: float | None) -> _Found:
    """Return `k` neighbours of each query, however few points there are."""
    n_points = len(index)
    if k <= n_points:
        return index.query(queries, k, max_distance=reach)
    distances, rows = _all_missing(index, (*queries.shape[:-1], k))
    if n_points:
        found = index.query(queries, n_points, max_distance=reach)
        distances[..., :n_points], rows[..., :n_points] = found
    else:
        index.query_radius(queries, 0.0, count_only=True)  # Bad queries are still refused.
    return distances, rows


def at_ranks(index: Index, queries: NDArray[Any], ranks: list[int], reach: float | None) -> _Found:
    """Return the neighbours at these ranks, counted from 1.

    The search finds all the nearer ones too, so it takes a block of queries at a time.
    """
    # Every rank past the last point is the same missing neighbour.
    columns = [min(rank - 1, len(index)) for rank in ranks]
    k = max(columns) + 1
    flat = queries.reshape(-1, queries.shape[-1])
    distances, rows = _all_missing(index, (len(flat), len(ranks)))
    for block in blocks(len(flat), k):
        with counting_from(block.start):
            distances[block], rows[block] = _columns(first(index, flat[block], k, reach), columns)
    shape = (*queries.shape[:-1], len(ranks))
    return distances.reshape(shape), rows.reshape(shape)


def _columns(found: _Found, columns: list[int]) -> _Found:
    distances, rows = found
    return distances.take(columns, -1), rows.take(columns, -1)


def _all_missing(index: Index, shape: tuple[int, ...]) -> _Found:
    return np.full(shape, np.inf), np.full(shape, index.next_id, dtype=np.intp)
