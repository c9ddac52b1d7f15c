"""Fitting shards and searching them: what the Dask estimators share."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple, Self, TypeAlias

import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed
from numpy.typing import NDArray

from .._estimators.base import Estimator
from .._estimators.columns import read_queries
from .._estimators.decorators import all_or_nothing
from .._knnrs import fold_moments, params_from_moments
from .._parameters import COUNT
from .._rows import Floats
from .._search.dense import DenseSearch
from .._search.metrics import Metric, resolve_metric
from ._arrays import as_one_chunk, by_rows, in_chunks, is_lazy, outline
from ._chunks import Chunks, on_each_worker, require_alive
from ._graph import LazyNeighbors
from ._shard import Shard

# From a chunk of y and of sample_weight to the targets and row weights that its shard holds.
Prepare: TypeAlias = Callable[..., tuple[NDArray[Any] | None, Floats | None]]

_TAKE_V_OR_VI = ("seuclidean", "mahalanobis")

# Queries that come unchunked are cut into blocks of about this many numbers: enough work to
# hide the cost of a task, and enough tasks to share. A large k makes them smaller still.
_NUMBERS_PER_BLOCK = 2**17
_FEWEST_ROWS_PER_BLOCK = 1024
_MOST_NEIGHBORS_PER_BLOCK = 2**21


class _Held(NamedTuple):
    """What the client knows of a shard."""

    copies: list[Delayed]
    n_rows: int
    n_eligible: int


class Sharded(Estimator):
    """An estimator whose training rows lie in shards that Dask holds."""

    _accepts_sparse = False

    def __init__(
        self,
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        metric: Metric = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find the nearest training rows lazily, in order of (distance, row).

        Parameters
        ----------
        X : Dask array or array-like of shape (n_queries, n_features), default=None
            The queries. None queries each training row, and leaves that row itself out.
        n_neighbors : int, default=None
            How many to find, if not the estimator's own number.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances : Dask array of shape (n_queries, n_neighbors)
            Only if `return_distance` is true. Compute both arrays together, to search once.
        rows : Dask array of shape (n_queries, n_neighbors)
            Row numbers in the whole of the training data.

        Examples
        --------
        >>> import dask
        >>> from knnrs.dask import NearestNeighbors
        >>> dask.compute(*NearestNeighbors().fit([[0], [1], [5]]).kneighbors([[4]], 2))
        (array([[1., 3.]]), array([[2, 1]]))
        """
        found = self._nearest(X, n_neighbors, with_targets=False)
        rows = found.array(attrgetter("rows"), (found.k,), np.intp)
        if not return_distance:
            return rows
        return found.array(attrgetter("distances"), (found.k,), np.float64), rows

    def save(self, path: object) -> None:
        """Raise a `TypeError`: the shards belong to the cluster, and fit in no one file."""
        raise TypeError("cannot save a Dask estimator, whose index the workers hold")

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__.copy()

    @property
    def _threads_per_task(self) -> int:
        # Dask already runs a task on each of a worker's threads.
        return self.n_jobs or 1

    def _as_points(self, X: Any) -> da.Array:
        """Check the parameters and the columns. Points in memory become a single chunk."""
        self._check_parameters()
        if self.metric == "precomputed":
            raise ValueError("knnrs.dask searches points, so metric cannot be 'precomputed'")
        if not is_lazy(X, "X"):
            return as_one_chunk(self._check_points(X))
        points = by_rows(X)
        self._check_points(outline(points)[:1])
        return points

    def _build_shards(self, X: da.Array, prepare: Prepare, *targets: Any) -> None:
        chunks = Chunks(X.chunks[0], X, *targets)
        metric, params = self._shared_metric(X)
        index = partial(
            DenseSearch.build,
            metric=metric,
            params=params,
            algorithm=self.algorithm,
            k=int(self.n_neighbors or 1),
            leaf_size=self.leaf_size,
            n_jobs=self._threads_per_task,
        )
        builders = [partial(_build_shard, index, prepare, row) for row in chunks.first_rows]
        shards, eligible = chunks.keep(builders, attrgetter("search.n_eligible"))
        if not any(eligible):
            raise ValueError("every row has a weight of zero, so none can be a neighbour")
        # A lone shard would leave all the searching to one worker.
        copies = [on_each_worker(*shards)] if len(shards) == 1 else [[shard] for shard in shards]
        self._held = list(map(_Held, copies, X.chunks[0], eligible))
        self.n_samples_fit_ = len(X)
        self.effective_metric_, self.effective_metric_params_ = metric, params

    def _shared_metric(self, X: da.Array) -> tuple[Metric, dict[str, Any]]:
        """The metric, with any parameter that it takes from the data taken from all of it."""
        metric, params = resolve_metric(self.metric, self.p, self.metric_params)
        if metric in _TAKE_V_OR_VI and params.get("V") is None and params.get("VI") is None:
            moments = Chunks(X.chunks[0], X).fold(partial(_add_moments, metric))
            params |= params_from_moments(metric, moments)
        return metric, params

    def _nearest(self, X: Any, k: int | None, with_targets: bool) -> LazyNeighbors:
        self._require_fitted()
        require_alive(self._held[0].copies)
        k = self.n_neighbors if k is None else k
        COUNT.check("n_neighbors", k)
        available = sum(held.n_eligible for held in self._held) - (X is None)
        if k > available:
            raise ValueError(f"n_neighbors is {k}, but only {available} rows can be neighbours")
        return LazyNeighbors(
            [held.copies for held in self._held if held.n_eligible],
            self._as_queries(X, int(k)),
            int(k),
            n_jobs=self._threads_per_task,
            with_targets=with_targets,
            skip_self=X is None,
        )

    def _as_queries(self, X: Any, k: int) -> da.Array:
        width = self.n_features_in_
        n_rows = min(_NUMBERS_PER_BLOCK // width, _MOST_NEIGHBORS_PER_BLOCK // k)
        chunks = max(n_rows, _FEWEST_ROWS_PER_BLOCK), width
        if X is None:
            stored = [
                da.from_delayed(delayed(Shard.points)(copies[0]), (size, width), float)
                for copies, size, _ in self._held
            ]
            return by_rows(da.concatenate([points.rechunk(chunks) for points in stored]))
        if not is_lazy(X, "X"):
            return in_chunks(read_queries(self, X), chunks)
        queries = by_rows(X)
        read_queries(self, outline(queries)[:1])
        return queries


class NearestNeighbors(Sharded):
    """Exact searches for the k nearest neighbours, over Dask arrays.

    Parameters
    ----------
    n_neighbors, algorithm, leaf_size, metric, p, metric_params
        As for `knnrs.NearestNeighbors`, but the metric cannot be ``"precomputed"``.
    n_jobs : int, default=None
        The number of threads of each task. None means one, as Dask runs a task on every core.

    Attributes
    ----------
    effective_metric_, effective_metric_params_
        As for `knnrs.NearestNeighbors`.
    n_samples_fit_, n_features_in_, feature_names_in_
        As for `knnrs.NearestNeighbors`.

    Examples
    --------
    >>> import dask.array as da
    >>> from knnrs.dask import NearestNeighbors
    >>> points = da.from_array([[0, 0], [3, 4], [9, 9], [0, 1]], chunks=2)
    >>> distances, rows = NearestNeighbors(n_neighbors=1).fit(points).kneighbors()
    >>> rows.compute().ravel()
    array([3, 3, 1, 0])
    """

    @all_or_nothing
    def fit(self, X: Any, y: object = None) -> Self:
        """Index the training points on the workers, and wait until that is done.

        Parameters
        ----------
        X : Dask array or array-like of shape (n_samples, n_features)
            Each chunk of rows gets an index of its own. Points in memory get one in all.
        y : ignored

        Returns
        -------
        self
        """
        self._build_shards(self._as_points(X), _no_targets)
        return self


def _no_targets() -> tuple[None, None]:
    return None, None


def _build_shard(
    index: Callable[[Any], DenseSearch], prepare: Prepare, first_row: int, X: Any, *targets: Any
) -> Shard:
    return Shard(index(X), first_row, *prepare(*targets))


def _add_moments(metric: str, moments: Any, X: Any) -> Any:
    return fold_moments(X, metric, moments)
