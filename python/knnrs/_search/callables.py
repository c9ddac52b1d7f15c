"""A Python function as the metric of points that no index takes: sparse ones, or ones with gaps."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, issparse, vstack

from .._rows import Ints
from .base import Search
from .matrices import ROUNDING, as_canonical, require_finite, require_values
from .precomputed import MatrixScan


class CallableSearch(MatrixScan):
    """Calls the function for each pair of rows.

    Dense points come from `KNNImputer`. They hold NaN in each gap, where the function gets its
    argument ``missing_values``, and it may answer NaN for rows that it cannot compare.
    """

    metric: Callable[..., float]

    def __init__(self, points: Any, metric: Callable[..., float], params: dict[str, Any]) -> None:
        super().__init__(points.shape, metric, params)
        self._is_sparse = issparse(points)
        self._points = self._check(points).copy()

    def points(self, rows: Ints | None = None) -> Any:
        return self._points if rows is None else self._points[rows]

    def plus(self, X: Any, n_jobs: int | None) -> Search:
        points = vstack([self._points, self._check(X)], format="csr")
        return CallableSearch(points, self.metric, self.metric_params)

    def _check(self, X: Any) -> Any:
        if not self._is_sparse:
            return X
        require_finite(X)
        return as_canonical(X)

    def _distances(self, X: Any) -> NDArray[Any]:
        points = self._as_arguments(self._points)
        queries = self._as_arguments(X)
        pairs = (self.metric(x, y, **self.metric_params) for x in queries for y in points)
        distances = np.fromiter(pairs, np.float64).reshape(-1, len(points))
        if not self._is_sparse:
            distances[np.isnan(distances)] = np.inf
        complaint = "metric returned NaN or a negative distance"
        require_values(distances, distances >= -ROUNDING, complaint)
        return np.maximum(distances, 0)

    def _as_arguments(self, X: Any) -> list[Any]:
        if issparse(X):
            # The rows of a `csr_matrix` stay two-dimensional, as scikit-learn passes them.
            return list(csr_matrix(X))
        return list(np.where(np.isnan(X), self.metric_params["missing_values"], X))
