"""The centroids and medoids of clusters whose rows have weights."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import issparse

from ..._blocks import blocks
from ..._knnrs import KDTree
from ..._rows import Floats, Ints
from ..._search.base import Search
from ..._search.choose import build_search
from ..._search.dense import DenseSearch


def centroids(points: Any, labels: Ints, weights: Floats) -> Floats:
    """The weighted mean of each cluster."""
    means = [weights[rows] @ points[rows] / weights[rows].sum() for rows in _members(labels)]
    return np.array(means, dtype=np.float64).reshape(-1, points.shape[1])


def medoids(
    points: Any, labels: Ints, weights: Floats, search: Search, n_jobs: int | None
) -> Floats:
    """In each cluster, the first row with the least weighted sum of distances under `search`."""
    chosen = []
    for rows in _members(labels):
        sums = _sums_of_distances(_alike(search, points[rows], n_jobs), weights[rows], n_jobs)
        chosen.append(rows[sums.argmin()])
    found = points[np.array(chosen, dtype=np.intp)]
    return np.asarray(found.toarray() if issparse(found) else found, dtype=np.float64)


def _members(labels: Ints) -> Iterator[Ints]:
    """The rows of each cluster in turn."""
    order = np.argsort(labels, kind="stable")
    starts = labels[order].searchsorted(np.arange(labels.max() + 2))
    for label in range(len(starts) - 1):
        yield order[starts[label] : starts[label + 1]]


def _alike(search: Search, points: Any, n_jobs: int | None) -> Search:
    """A search of other points that measures as `search` does."""
    index = search.index
    if not isinstance(index, KDTree) or index.boxsize is None:
        return build_search(points, search.metric, search.metric_params, "brute", 1, None, n_jobs)
    tree = KDTree(points, metric=index.metric, boxsize=index.boxsize, **index.metric_params)
    return DenseSearch.adopt(tree)


def _sums_of_distances(search: Search, weights: Floats, n_jobs: int | None) -> Floats:
    points = search.points()
    n_rows = len(weights)
    sums = np.empty(n_rows)
    for block in blocks(n_rows, n_rows):
        found = search.within(points[block], np.asarray(np.inf), n_jobs, True, False)
        assert found.distances is not None
        # Each row of the table is in the order of the points, so that the sum is repeatable.
        table = np.empty((block.stop - block.start, n_rows))
        np.put_along_axis(
            table, found.rows.reshape(table.shape), found.distances.reshape(table.shape), axis=1
        )
        sums[block] = table @ weights
    return sums
