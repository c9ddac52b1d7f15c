"""Which `Search` serves which training data, at `fit` and when a file is opened."""

from typing import Any

from scipy.sparse import issparse

from .._io.require import require
from .._knnrs import Index
from .._parameters import COUNT, NONE
from .._warnings import warn
from .base import Search
from .callables import CallableSearch
from .dense import TREES, DenseSearch
from .matrices import matrix_from_state
from .metrics import Metric
from .precomputed import PrecomputedSearch
from .sparse import sparse_search


def build_search(
    X: Any,
    metric: Metric,
    params: dict[str, Any],
    algorithm: str,
    k: int,
    leaf_size: int | None,
    n_jobs: int | None,
) -> Search:
    """A search of a copy of `X`, for queries that want about k neighbours."""
    if metric == "precomputed":
        if algorithm in TREES:
            raise ValueError(f"Metric 'precomputed' not valid for algorithm={algorithm!r}")
        return PrecomputedSearch(X, copy=True)
    if issparse(X):
        if algorithm in TREES:
            warn("cannot use tree with sparse input: using brute force")
        return sparse_search(X, metric, params, n_jobs)
    return DenseSearch.build(X, metric, params, algorithm, k, leaf_size, n_jobs)


def restore_search(index: Index | None, state: dict[str, Any]) -> Search:
    """The inverse of `Search.state`, for a file's contents, which may be nonsense."""
    metric = state["metric"]
    require(isinstance(metric, str) or callable(metric), "the name of a metric")
    if index is None:
        points = matrix_from_state(state["points"])
        require(min(points.shape) > 0, "some training data")
        if metric == "precomputed":
            return PrecomputedSearch(points, copy=False)
        params = state.get("metric_params", {})
        if callable(metric):
            return CallableSearch(points, metric, params)
        return sparse_search(points, metric, params, None)
    if state["choice"] is not None:
        rows, k, leaf_size = state["choice"]
        require(all(map(COUNT.accepts, (rows, k))) and (COUNT | NONE).accepts(leaf_size), "counts")
    return DenseSearch(index, metric, state["metric_params"], state["choice"])
