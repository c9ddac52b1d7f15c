"""Searching SciPy sparse training points, which are never made dense."""

from typing import Any

from .._knnrs import BruteForce, Index
from .._rows import Floats, Ints
from .base import Ragged, Search
from .callables import CallableSearch
from .metrics import VALID_METRICS_SPARSE, Metric


def sparse_search(X: Any, metric: Metric, params: dict[str, Any], n_jobs: int | None) -> Search:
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
    return SparseSearch(BruteForce(X, metric, n_jobs=n_jobs), metric)


class SparseSearch(Search):
    """A named metric, computed by an index of sparse points."""

    def __init__(self, index: Index, metric: Metric) -> None:
        super().__init__((len(index), index.n_features), metric, {})
        self.sparse_index = index

    def nearest(
        self, X: Any, k: int, n_jobs: int | None, return_distance: bool = True
    ) -> tuple[Floats, Ints]:
        return self.sparse_index._view(n_jobs).query(X, k, where=self.where)

    def within(
        self, X: Any, radius: Floats, n_jobs: int | None, return_distance: bool, sort: bool
    ) -> Ragged:
        index = self.sparse_index._view(n_jobs)
        return Ragged(*index.query_radius_flat(X, radius, sort_results=sort, where=self.where))

    def points(self, rows: Ints | None = None) -> Any:
        return self.sparse_index.data if rows is None else self.sparse_index._take(rows)

    def plus(self, X: Any, n_jobs: int | None) -> Search:
        index = self.sparse_index._view(n_jobs)
        index.add(X)
        return SparseSearch(index, self.metric)
