"""The base of the estimators that search: fitting the points, and the two kinds of query."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, csr_matrix, issparse
from sklearn import get_config
from sklearn.base import MultiOutputMixin

from ._attachment import require
from ._dense import TREES, DenseSearch
from ._estimator import Estimator
from ._knnrs import Index
from ._metrics import Metric, resolve_metric
from ._parameters import COUNT, MODE, NON_NEGATIVE, NONE
from ._precomputed import PrecomputedSearch, require_graph_format
from ._search import Ragged, Search, points_from_state
from ._sparse import sparse_search
from ._targets import require_each
from ._voting import Floats, Ints, split_by_query
from ._warnings import warn

# What ``algorithm="auto"`` plans for when the estimator has no k.
_TYPICAL_NEIGHBORS = 10


class NeighborsBase(MultiOutputMixin, Estimator):
    """Holds the `Search` of the training data, which is never changed once it is set."""

    _search: Search

    def __init__(
        self,
        algorithm: str,
        leaf_size: int | None,
        metric: Metric,
        p: float | None,
        metric_params: dict[str, Any] | None,
        n_jobs: int | None,
    ) -> None:
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        return tags

    @property
    def _k(self) -> int | None:
        """The number of neighbours that a query gets unless it asks for another."""
        return getattr(self, "n_neighbors", None)

    def _fit_points(self, X: Any) -> None:
        """Check the parameters and set the search."""
        self._check_parameters()
        if isinstance(X, NeighborsBase):
            X._require_fitted()
            self._set_columns(X.n_features_in_, getattr(X, "feature_names_in_", None))
            self._set_search(X._search.among(None))
        elif isinstance(X, Index):
            self._set_columns(X.n_features, None)
            self._set_search(DenseSearch.adopt(X))
        else:
            self._set_search(self._build_search(self._check_points(X)))

    def _build_search(self, X: Any) -> Search:
        metric, params = resolve_metric(self.metric, self.p, self.metric_params)
        if metric == "precomputed":
            if self.algorithm in TREES:
                raise ValueError(f"Metric 'precomputed' not valid for algorithm={self.algorithm!r}")
            return PrecomputedSearch(X)
        if issparse(X):
            if self.algorithm in TREES:
                warn("cannot use tree with sparse input: using brute force")
            return sparse_search(X, metric, params)
        k = int(self._k or _TYPICAL_NEIGHBORS)
        return DenseSearch.build(X, metric, params, self.algorithm, k, self.leaf_size, self.n_jobs)

    def _set_search(self, search: Search) -> None:
        self._search = search
        self.index_ = search.index
        self.n_samples_fit_ = search.n_samples
        self.effective_metric_ = search.metric
        self.effective_metric_params_ = search.metric_params

    def _validate(self, X: Any, reset: bool) -> Any:
        if issparse(X) and (self.metric if reset else self.effective_metric_) == "precomputed":
            require_graph_format(X)
        return super()._validate(X, reset)

    def _check_queries(self, X: Any) -> Any:
        if X is None:
            self._require_fitted()
            return None
        X = super()._check_queries(X)
        if self.algorithm in TREES and self.index_ is not None and issparse(X):
            raise ValueError(
                f"X is sparse, which algorithm={self.algorithm!r} does not take. Make X dense, "
                "or use algorithm='auto'."
            )
        return X

    def _state(self) -> dict[str, Any]:
        return {**super()._state(), "search": self._search.state()}

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        self._set_search(_restore_search(index, state["search"]))
        self.n_features_in_ = self._search.n_features
        super()._restore(index, state)

    def _graph(self, found: Ragged, mode: str) -> Any:
        values = found.distances if mode == "distance" else np.ones(len(found.rows))
        kind = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
        shape = len(found.offsets) - 1, self.n_samples_fit_
        return kind((values, found.rows, found.offsets), shape=shape)


class KNeighborsMixin(NeighborsBase):
    """Queries for a fixed number of neighbours."""

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find the nearest training rows, in order of (distance, row).

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), default=None
            The queries; under ``metric="precomputed"``, their distances to the training rows.
            None queries each training row, and leaves that row itself out.
        n_neighbors : int, default=None
            How many to find, if not the estimator's own number.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Only if `return_distance` is true.
        rows : ndarray of shape (n_queries, n_neighbors)

        Examples
        --------
        >>> from knnrs import NearestNeighbors
        >>> NearestNeighbors().fit([[0], [1], [5]]).kneighbors([[4]], 2)
        (array([[1., 3.]]), array([[2, 1]]))
        """
        found = self._nearest(X, n_neighbors, return_distance)
        return found if return_distance else found[1]

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Find the nearest training rows, as a sparse graph.

        Parameters
        ----------
        X, n_neighbors
            As for `kneighbors`.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether an entry is 1 or the distance. A distance of 0 is stored too.

        Returns
        -------
        sparse matrix of shape (n_queries, n_samples_fit)
            In CSR format, each row in order of distance.

        Examples
        --------
        >>> from knnrs import NearestNeighbors
        >>> model = NearestNeighbors().fit([[0], [1], [5]])
        >>> model.kneighbors_graph([[4]], 2, mode="distance").toarray()
        array([[0., 3., 1.]])
        """
        _check_mode(mode)
        return self._graph(flatten(*self._nearest(X, n_neighbors, mode == "distance")), mode)

    def _nearest(self, X: Any, k: Any, return_distance: bool) -> tuple[Any, Ints]:
        X = self._check_queries(X)
        search = self._search
        if k is None:
            k = self._k
        if type(k) is not int or k < 1:
            COUNT.check("n_neighbors", k)
            k = int(k)
        if k + (X is None) > search.n_eligible:
            raise ValueError(
                f"Expected n_neighbors {'<' if X is None else '<='} n_samples_fit, but "
                f"n_neighbors = {k}, n_samples_fit = {search.n_eligible}, "
                f"n_samples = {search.n_samples if X is None else X.shape[0]}"
                + ("" if search.where is None else " (training rows of weight 0 do not count)")
            )
        return search.nearest(X, k, self.n_jobs, return_distance)


class RadiusNeighborsMixin(NeighborsBase):
    """Queries for all neighbours within a distance."""

    radius: float

    def radius_neighbors(
        self,
        X: Any = None,
        radius: ArrayLike | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the training rows at a distance of at most `radius`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), default=None
            The queries; under ``metric="precomputed"``, their distances to the training rows.
            None queries each training row, and leaves that row itself out.
        radius : float or array-like of shape (n_queries,), default=None
            The limit, if not the estimator's own.
        return_distance : bool, default=True
            Whether to return the distances too.
        sort_results : bool, default=False
            Order each query's neighbours by (distance, row). Needs `return_distance`.

        Returns
        -------
        distances : ndarray of shape (n_queries,)
            An array for each query. Only if `return_distance` is true.
        rows : ndarray of shape (n_queries,)
            An array for each query.

        Examples
        --------
        >>> from knnrs import NearestNeighbors
        >>> model = NearestNeighbors().fit([[0], [1], [5]])
        >>> distances, rows = model.radius_neighbors([[4]], 3, sort_results=True)
        >>> distances[0], rows[0]
        (array([1., 3.]), array([2, 1]))
        """
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        offsets, rows, distances = self._within(X, radius, return_distance, sort_results)
        if distances is None or not return_distance:
            return split_by_query(rows, offsets)
        return split_by_query(distances, offsets), split_by_query(rows, offsets)

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: ArrayLike | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Find the training rows at a distance of at most `radius`, as a sparse graph.

        Parameters
        ----------
        X, radius
            As for `radius_neighbors`.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether an entry is 1 or the distance. A distance of 0 is stored too.
        sort_results : bool, default=False
            Store each row in order of distance, under ``mode="distance"``.

        Returns
        -------
        sparse matrix of shape (n_queries, n_samples_fit)
            In CSR format.

        Examples
        --------
        >>> from knnrs import NearestNeighbors
        >>> NearestNeighbors().fit([[0], [1], [5]]).radius_neighbors_graph([[4]], 3).toarray()
        array([[0., 1., 1.]])
        """
        _check_mode(mode)
        measured = mode == "distance"
        return self._graph(self._within(X, radius, measured, sort_results and measured), mode)

    def _within(self, X: Any, radius: Any, return_distance: bool, sort: bool) -> Ragged:
        X = self._check_queries(X)
        radii = self._check_radius(radius, X)
        return self._search.within(X, radii, self.n_jobs, return_distance, sort)

    def _check_radius(self, radius: Any, X: Any) -> Floats:
        radii: NDArray[Any] = np.asarray(self.radius if radius is None else radius)
        if radii.size == 1:
            NON_NEGATIVE.check("radius", radii.item())
            return radii.astype(np.float64).reshape(())
        n_queries = self.n_samples_fit_ if X is None else X.shape[0]
        if radii.shape != (n_queries,) or radii.dtype.kind not in "fiu":
            raise ValueError(f"radius must be one number, or one for each of {n_queries} queries")
        require_each(radii >= 0, "radius is negative or NaN")
        return radii.astype(np.float64)


def flatten(distances: Floats | None, rows: Ints) -> Ragged:
    """The k neighbours of each query, in the layout of a radius search."""
    offsets = np.arange(0, rows.size + 1, rows.shape[1])
    return Ragged(offsets, rows.ravel(), None if distances is None else distances.ravel())


def _check_mode(mode: str) -> None:
    if not MODE.accepts(mode):
        raise ValueError(
            'Unsupported mode, must be one of "connectivity", or "distance" '
            f'but got "{mode}" instead'
        )


def _restore_search(index: Index | None, state: dict[str, Any]) -> Search:
    metric = state["metric"]
    require(isinstance(metric, str), "the name of a metric")
    if index is None:
        points = points_from_state(state["points"])
        require(min(points.shape) > 0, "some training data")
        if metric == "precomputed":
            return PrecomputedSearch(points)
        return sparse_search(points, metric, {})
    if state["choice"] is not None:
        rows, k, leaf_size = state["choice"]
        require(all(map(COUNT.accepts, (rows, k))) and (COUNT | NONE).accepts(leaf_size), "counts")
    return DenseSearch(index, metric, state["metric_params"], state["choice"])
