"""Searching SciPy sparse training points, which are never made dense."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, csr_matrix, vstack

from .._knnrs import SparseScan
from .._rows import Floats, Ints
from .base import Ragged, Search
from .matrices import ROUNDING, float_type, require_finite, require_values
from .metrics import VALID_METRICS_SPARSE, Metric
from .precomputed import MatrixScan


def sparse_search(X: Any, metric: Metric, params: dict[str, Any]) -> Search:
    """A search of a copy of `X`."""
    points = _canonical(X).copy()
    if callable(metric):
        return CallableSparseSearch(points, metric, params)
    if metric not in VALID_METRICS_SPARSE["brute"]:
        raise ValueError(
            f"Metric {metric!r} not valid for sparse input. Use a callable or one of "
            f"{VALID_METRICS_SPARSE['brute']}."
        )
    if params:
        raise ValueError(f"metric_params are not supported for sparse input, got {list(params)}")
    return SparseSearch(points, metric)


class _SparsePoints(Search):
    def __init__(self, points: Any, metric: Metric, params: dict[str, Any]) -> None:
        super().__init__(points.shape, metric, params)
        self._points = points

    def points(self, rows: Ints | None = None) -> Any:
        return self._points if rows is None else self._points[rows]

    def plus(self, X: Any, n_jobs: int | None) -> Search:
        require_finite(X)
        points = vstack([self._points, _canonical(X)], format="csr")
        return sparse_search(points, self.metric, self.metric_params)


class SparseSearch(_SparsePoints):
    """A named metric, computed by the extension."""

    def __init__(self, points: Any, metric: str) -> None:
        super().__init__(points, metric, {})
        self._scan = SparseScan(points, metric)

    def nearest(
        self, X: Any, k: int, n_jobs: int | None, return_distance: bool = True
    ) -> tuple[Floats, Ints]:
        return self._scan.query(None if X is None else _canonical(X), k, self.where, n_jobs)

    def within(
        self, X: Any, radius: Floats, n_jobs: int | None, return_distance: bool, sort: bool
    ) -> Ragged:
        queries = None if X is None else _canonical(X)
        return Ragged(*self._scan.query_radius_flat(queries, radius, sort, self.where, n_jobs))


class CallableSparseSearch(_SparsePoints, MatrixScan):
    """A Python function of two sparse rows, called for each pair."""

    metric: Callable[..., float]

    def __init__(self, points: Any, metric: Metric, params: dict[str, Any]) -> None:
        require_finite(points)
        super().__init__(points, metric, params)

    def _check(self, X: Any) -> Any:
        require_finite(X)
        return _canonical(X)

    def _distances(self, X: Any) -> NDArray[Any]:
        # The rows of a `csr_matrix` stay two-dimensional, as scikit-learn passes them.
        points = list(csr_matrix(self._points))
        pairs = (self.metric(x, y, **self.metric_params) for x in csr_matrix(X) for y in points)
        distances = np.fromiter(pairs, np.float64).reshape(-1, len(points))
        require_values(
            distances, distances >= -ROUNDING, "metric returned NaN or a negative distance"
        )
        return np.maximum(distances, 0)


def _canonical(X: Any) -> Any:
    """`X` as floats in CSR form, with sorted columns and no repeated entry. `X` stays as it is."""
    matrix = csr_array(X, dtype=float_type(X))
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix
