"""Searching dense training points, which an index holds."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from .. import _blocks
from .._blocks import blocks, map_blocks
from .._input import as_points, is_ready
from .._knnrs import BallTree, BruteForce, Index, KDTree, auto_index
from .._rows import Floats, Ints, counting_from
from .._warnings import warn
from .base import Ragged, Search, join_nearest, join_ragged, radii_of
from .metrics import Metric, index_arguments

TREES: dict[str, type[KDTree | BallTree]] = {"kd_tree": KDTree, "ball_tree": BallTree}

# The parameters that an index works out from the points, unless they are given.
_FROM_DATA = ("V", "VI", "ranges")

# The best algorithm for a first small batch need not be the best for all that follow.
_GROWTH_BEFORE_NEW_CHOICE = 4


class DenseSearch(Search):
    """`choice` is ``(rows, k, leaf_size)`` as of when ``"auto"`` picked the index, if it did."""

    index: Index

    def __init__(
        self,
        index: Index,
        metric: Metric,
        params: dict[str, Any],
        choice: tuple[int, int, int | None] | None = None,
    ) -> None:
        from_data = {key: value for key, value in index.metric_params.items() if key in _FROM_DATA}
        columns = index.n_features // 8 if index.metric_params.get("packed") else index.n_features
        super().__init__((len(index), columns), metric, {**params, **from_data})
        self.index = index
        self.choice = choice

    @classmethod
    def build(
        cls,
        X: Any,
        metric: Metric,
        params: dict[str, Any],
        algorithm: str,
        k: int,
        leaf_size: int | None,
        n_jobs: int | None,
    ) -> DenseSearch:
        X = _converted(X, n_jobs)
        given = index_arguments(params)
        if metric == "minkowski" and params["p"] < 1:
            _complain_of_low_power(algorithm)
        if algorithm == "auto":
            index = auto_index(X, min(k, len(X)), leaf_size, metric, given, None, n_jobs)
            return cls(index, metric, params, (len(X), k, leaf_size))
        if algorithm == "brute":
            return cls(BruteForce(X, metric, n_jobs=n_jobs, **given), metric, params)
        return cls(TREES[algorithm](X, leaf_size, metric, n_jobs=n_jobs, **given), metric, params)

    @classmethod
    def adopt(cls, index: Index) -> DenseSearch:
        """Search a user's index as it is now, under its own metric."""
        return cls(snapshot(index), index.metric, index.metric_params)

    def nearest(
        self, X: Any, k: int, n_jobs: int | None, return_distance: bool = True
    ) -> tuple[Any, Ints]:
        if type(X) is not np.ndarray and issparse(X):
            return join_nearest(self._by_blocks(X, lambda part, _: self.nearest(part, k, n_jobs)))
        X = _converted(X, n_jobs)
        found = self._on_threads(n_jobs).query(X, k, return_distance, where=self.where)
        return found if return_distance else (None, found)

    def within(
        self, X: Any, radius: Floats, n_jobs: int | None, return_distance: bool, sort: bool
    ) -> Ragged:
        def search(queries: Any, block: slice) -> Ragged:
            found = self._on_threads(n_jobs).query_radius_flat(
                _converted(queries, n_jobs),
                radii_of(radius, block),
                return_distance or sort,
                sort_results=sort,
                where=self.where,
            )
            return Ragged(*found)

        return join_ragged(self._by_blocks(X, search)) if issparse(X) else search(X, slice(None))

    def points(self, rows: Ints | None = None) -> Any:
        return self.index.data if rows is None else self.index._take(rows)

    def state(self) -> dict[str, Any]:
        return {"metric": self.metric, "metric_params": self.metric_params, "choice": self.choice}

    def plus(self, X: Any, n_jobs: int | None) -> DenseSearch:
        index = self.index._view(n_jobs)
        index.add(X.toarray() if issparse(X) else X)
        if self.choice is None or len(index) < _GROWTH_BEFORE_NEW_CHOICE * self.choice[0]:
            return DenseSearch(index, self.metric, self.metric_params, self.choice)
        _, k, leaf_size = self.choice
        # The index's own parameters include those that it took from the first rows.
        chosen = auto_index(
            index.data,
            min(k, len(index)),
            leaf_size,
            index.metric,
            index.metric_params,
            None,
            n_jobs,
        )
        return DenseSearch(chosen, self.metric, self.metric_params, (len(index), k, leaf_size))

    def _on_threads(self, n_jobs: int | None) -> Index:
        return self.index if n_jobs == self.index.n_jobs else self.index._view(n_jobs)

    def _by_blocks[Result](
        self, X: Any, search: Callable[[Any, slice], Result]
    ) -> Iterator[Result]:
        """Search with sparse queries, of which only a few at a time are made dense."""
        for block in blocks(*X.shape):
            with counting_from(block.start):
                yield search(X[block].toarray(), block)


def _converted(X: Any, n_jobs: int | None) -> Any:
    """A large array in the type and layout that an index reads, which would convert on one thread.

    A data frame keeps each column together, so it always needs this.
    """
    if type(X) is not np.ndarray or X.size <= _blocks.TASK_SIZE or is_ready(X):
        return X

    def convert(block: slice) -> list[NDArray[Any]]:
        with counting_from(block.start):
            return [as_points(X[block])]

    return map_blocks(convert, len(X), X.shape[1], n_jobs)[0]


def _complain_of_low_power(algorithm: str) -> None:
    """In scikit-learn's words, so that filters on its messages carry over."""
    if algorithm in TREES:
        raise ValueError(
            f'algorithm="{algorithm}" does not support 0 < p < 1 for the Minkowski metric. '
            'To resolve this problem either set p >= 1 or algorithm="brute".'
        )
    warn(
        "Mind that for 0 < p < 1, Minkowski metrics are not distance metrics. "
        "Continuing the execution with `algorithm='brute'`."
    )


def snapshot(index: Index) -> Index:
    """A copy of an index whose ids can serve as row numbers, now and after more are added."""
    if len(index) == 0:
        raise ValueError("X is an index with no points, but an estimator needs at least one")
    if index.next_id != len(index):
        raise ValueError(
            "X is an index from which points were removed or omitted, so its ids are not row "
            "numbers; fit on X.data instead"
        )
    return copy(index)
