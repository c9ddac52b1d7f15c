"""The public methods of the two kinds of query: the k nearest, and all within a radius."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config
from sklearn.base import MultiOutputMixin

from .._parameters import MODE
from .._search.base import Ragged, as_ragged
from .._votes.layout import split_by_query
from .base import Estimator


class KNeighborsMixin(MultiOutputMixin, Estimator):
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
        found = self._find_nearest(X, n_neighbors, return_distance)
        return found if return_distance else found[1]

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Find the nearest training rows, as a sparse graph.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), default=None
            The queries; under ``metric="precomputed"``, their distances to the training rows.
            None queries each training row, and leaves that row itself out.
        n_neighbors : int, default=None
            How many to find, if not the estimator's own number.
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
        distances, rows = self._find_nearest(X, n_neighbors, mode == "distance")
        return as_graph(as_ragged(distances, rows), self.n_samples_fit_, mode)


class RadiusNeighborsMixin(MultiOutputMixin, Estimator):
    """Queries for all neighbours within a distance."""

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
        offsets, rows, distances = self._find_within(X, radius, return_distance, sort_results)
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
        X : array-like or sparse matrix of shape (n_queries, n_features), default=None
            The queries; under ``metric="precomputed"``, their distances to the training rows.
            None queries each training row, and leaves that row itself out.
        radius : float or array-like of shape (n_queries,), default=None
            The limit, if not the estimator's own.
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
        found = self._find_within(X, radius, measured, sort_results and measured)
        return as_graph(found, self.n_samples_fit_, mode)

    def _find_within(self, X: Any, radius: Any, return_distance: bool, sort: bool) -> Ragged:
        queries = self._check_queries(X)
        radii = self._check_radius(radius, queries)
        return self._search.within(queries, radii, self.n_jobs, return_distance, sort)


def as_graph(found: Ragged, n_columns: int, mode: str) -> Any:
    """A CSR matrix with a row for each query, of the kind that scikit-learn is set to give."""
    values = found.distances if mode == "distance" else np.ones(len(found.rows))
    kind = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
    return kind((values, found.rows, found.offsets), shape=(len(found.offsets) - 1, n_columns))


def _check_mode(mode: str) -> None:
    if not MODE.accepts(mode):
        raise ValueError(
            'Unsupported mode, must be one of "connectivity", or "distance" '
            f'but got "{mode}" instead'
        )
