"""The centroids and medoids of clusters whose rows have weights."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from ..._blocks import BLOCK_SIZE
from ..._knnrs import KDTree
from ..._rows import Floats, Ints
from ..._search.base import Search
from ..._search.choose import build_search
from ..._search.dense import DenseSearch

# The common metrics that obey the triangle inequality, under the names that an index gives them.
_TRIANGLE_METRICS = (
    "chebyshev",
    "euclidean",
    "great_circle",
    "hamming",
    "haversine",
    "jaccard",
    "manhattan",
)
# Far more than rounding can add to a bound on a sum, as a share of that sum.
_SLACK = 1e-6
# How many candidates for a medoid are measured at a time.
_CANDIDATES_PER_STEP = 16


def centroids(points: Any, labels: Ints, weights: Floats) -> Floats:
    """The weighted mean of each cluster."""
    rows = np.flatnonzero(labels >= 0)
    shape = labels.max() + 1, len(labels)
    membership = csr_array((weights[rows], (labels[rows], rows)), shape=shape)
    means: Floats = _dense(membership @ points.astype(np.float64)) / membership.sum(axis=1)[:, None]
    return means


def medoids(
    points: Any, labels: Ints, weights: Floats, search: Search, n_jobs: int | None
) -> Floats:
    """In each cluster, the first row with the least weighted sum of distances under `search`."""
    chosen = [
        rows[_medoid(_alike(search, points[rows], n_jobs), weights[rows], n_jobs)]
        for rows in _members(labels)
    ]
    return _dense(points[np.array(chosen, dtype=np.intp)])


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if issparse(matrix) else matrix, dtype=np.float64)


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


def _medoid(search: Search, weights: Floats, n_jobs: int | None) -> int:
    """The medoid of all the rows of a search.

    Under the triangle inequality, the sums of two rows differ by at most their distance times the
    total weight. So each row that is measured rules out others, and in few dimensions most of them.
    """
    n_rows = len(weights)
    step = max(min(_CANDIDATES_PER_STEP, BLOCK_SIZE // n_rows), 1)
    sums = np.full(n_rows, np.inf)
    lower_bounds = np.zeros(n_rows)
    candidates = np.arange(n_rows)
    while len(candidates):
        candidates = candidates[lower_bounds[candidates].argsort()]
        rows, candidates = candidates[:step], candidates[step:]
        table = _distances_from(search, rows, n_jobs)
        # A row of no weight adds nothing, even from infinitely far.
        sums[rows] = (np.where(weights > 0, table, 0) * weights).sum(axis=1)
        if search.metric in _TRIANGLE_METRICS:
            bounds = np.abs(sums[rows, None] - weights.sum() * table) - _SLACK * sums[rows, None]
            lower_bounds = np.maximum(lower_bounds, bounds.max(axis=0))
            candidates = candidates[lower_bounds[candidates] <= sums.min()]
    return int(sums.argmin())


def _distances_from(search: Search, rows: Ints, n_jobs: int | None) -> Floats:
    """The distances from these rows to all, in order, so that their sums are repeatable."""
    found = search.within(search.points(rows), np.asarray(np.inf), n_jobs, True, False)
    assert found.distances is not None
    table = np.empty((len(rows), search.n_samples))
    places = found.rows.reshape(table.shape)
    np.put_along_axis(table, places, found.distances.reshape(table.shape), axis=1)
    return table
