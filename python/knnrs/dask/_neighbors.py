"""Neighbour searches over Dask arrays, with no target."""

from operator import attrgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._estimators.decorators import all_or_nothing
from .._parameters import NUMBER
from .._search.base import Ragged
from .._search.metrics import Metric
from .._votes.layout import split_by_query
from ._estimator import Sharded, public
from ._questions import CountWithin, Within


@public
class NearestNeighbors(Sharded):
    """Exact searches for the k nearest neighbours, or for all within a radius, over Dask arrays.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours that `kneighbors` finds by default.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        The index of each shard. All give the same neighbours. With ``"brute"``, the rows stay in
        their chunks, and every query searches every shard.
    leaf_size : int, default=None
        The most points in a leaf of a tree. None means 64.
    metric : str or callable, default="minkowski"
        A name in `knnrs.VALID_METRICS` other than ``"precomputed"``, or a function of two points.
    p : float, default=2
        The power of the Minkowski metric: 1 is Manhattan, and 2 is Euclidean.
    metric_params : dict, default=None
        Further arguments of the metric.
    n_jobs : int, default=None
        The number of threads of each task. None means one, as Dask runs a task on every core.
    radius : float, default=1.0
        The distance within which `radius_neighbors` searches by default.

    Attributes
    ----------
    effective_metric_ : str or callable
        The metric in use, such as ``"euclidean"`` for Minkowski with ``p=2``.
    effective_metric_params_ : dict
        Its arguments, with those that came from all the training rows.
    n_samples_fit_ : int
        The number of training rows.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if the training data was a frame in memory with names that are all text.

    Examples
    --------
    >>> import dask.array as da
    >>> from knnrs.dask import NearestNeighbors
    >>> points = da.from_array([[0, 0], [3, 4], [9, 9], [0, 1]], chunks=2)
    >>> distances, rows = NearestNeighbors(n_neighbors=1).fit(points).kneighbors()
    >>> rows.compute().ravel()
    array([3, 3, 1, 0])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        metric: Metric = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        *,
        radius: float = 1.0,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.n_neighbors = n_neighbors
        self.radius = radius

    @all_or_nothing
    def fit(self, X: Any, y: object = None) -> Self:
        """Index the training points on the workers, and wait until that is done.

        Parameters
        ----------
        X : Dask array or array-like of shape (n_samples, n_features)
            The rows of a Dask array go to shards that each cover a region of space, if a tree
            suits them, and otherwise stay in their chunks. Points in memory get one index, of
            which each worker has a copy.
        y : ignored

        Returns
        -------
        self
        """
        self._fit_shards(self._as_points(X), _no_targets)
        return self

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = True,
        *,
        count_only: bool = False,
    ) -> Any:
        """Find the training rows at a distance of at most `radius`, lazily.

        Parameters
        ----------
        X : Dask array or array-like of shape (n_queries, n_features), default=None
            The queries. None queries each training row, and leaves that row itself out.
        radius : float, or Dask array or array-like of shape (n_queries,), default=None
            The limit, if not the estimator's own.
        return_distance : bool, default=True
            Whether to return the distances too.
        sort_results : bool, default=True
            Ignored: each query's neighbours are always in order of (distance, row).
        count_only : bool, default=False
            Return only the number of each query's neighbours, without ever listing them.

        Returns
        -------
        distances : Dask array of shape (n_queries,)
            An array for each query. Only if `return_distance` is true. Compute both results
            together, to search once.
        rows : Dask array of shape (n_queries,)
            An array for each query or, with `count_only`, an integer, and nothing else.

        Examples
        --------
        >>> import dask
        >>> from knnrs.dask import NearestNeighbors
        >>> model = NearestNeighbors().fit([[0], [1], [5]])
        >>> distances, rows = dask.compute(*model.radius_neighbors([[4]], 3))
        >>> distances[0], rows[0]
        (array([1., 3.]), array([2, 1]))
        >>> model.radius_neighbors(None, 1, count_only=True).compute()
        array([1, 1, 0])
        """
        self._require_fitted()
        if radius is None:
            radius = self.radius
            NUMBER.check("radius", radius)
        if count_only:
            counted = self._ask(CountWithin(self._threads_per_task), X, radius, "radius")
            return counted.array(attrgetter("counts"), (), np.intp)
        found = self._ask(Within(self._threads_per_task), X, radius, "radius")
        rows = found.array(_rows_of_each, (), object)
        return (found.array(_distances_of_each, (), object), rows) if return_distance else rows


def _no_targets() -> tuple[None, None]:
    return None, None


def _rows_of_each(found: Ragged) -> NDArray[np.object_]:
    return split_by_query(found.rows, found.offsets)


def _distances_of_each(found: Ragged) -> NDArray[np.object_]:
    assert found.distances is not None
    return split_by_query(found.distances, found.offsets)
