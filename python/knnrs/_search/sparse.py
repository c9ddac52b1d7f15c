"""Searching SciPy sparse training points, which are never made dense."""

from __future__ import annotations

from typing import Any

from scipy.sparse import vstack

from .._knnrs import SparseScan
from .._rows import Floats, Ints
from .base import Ragged, Search
from .callables import CallableSearch
from .matrices import as_canonical, require_finite
from .metrics import VALID_METRICS_SPARSE, Metric


def sparse_search(X: Any, metric: Metric, params: dict[str, Any]) -> Search:
    """A search of a copy of `X`."""
    if callable(metric):
        return CallableSearch(X, metric, params)
    if metric not in VALID_METRICS_SPARSE["brute"]:
        raise ValueError(
            f"Metric {metric!r} not valid for sparse input. Use a callable or one of "
            f"{VALID_METRICS_SPARSE['brute']}."
        )
    if params:
        raise ValueError(f"metric_params are not supported for sparse input, got {list(params)}")
    return SparseSearch(as_canonical(X).copy(), metric)


class _SparsePoints(Search):
    def __init__(self, points: Any, metric: Metric, params: dict[str, Any]) -> None:
        super().__init__(points.shape, metric, params)
        self._points = points

    def points(self, rows: Ints | None = None) -> Any:
        return self._points if rows is None else self._points[rows]

    def plus(self, X: Any, n_jobs: int | None) -> Search:
        require_finite(X)
        points = vstack([self._points, as_canonical(X)], format="csr")
        return sparse_search(points, self.metric, self.metric_params)


class SparseSearch(_SparsePoints):
    """A named metric, computed by the extension."""

    def __init__(self, points: Any, metric: str) -> None:
        super().__init__(points, metric, {})
        self._scan = SparseScan(points, metric)

    def nearest(
        self, X: Any, k: int, n_jobs: int | None, return_distance: bool = True
    ) -> tuple[Floats, Ints]:
        return self._scan.query(None if X is None else as_canonical(X), k, self.where, n_jobs)

    def within(
        self, X: Any, radius: Floats, n_jobs: int | None, return_distance: bool, sort: bool
    ) -> Ragged:
        queries = None if X is None else as_canonical(X)
        return Ragged(*self._scan.query_radius_flat(queries, radius, sort, self.where, n_jobs))
