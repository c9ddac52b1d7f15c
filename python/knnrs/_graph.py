"""Neighbours as sparse graphs: two functions, and two transformers for pipelines."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from ._metrics import Metric
from ._neighbors import KNeighborsMixin, NeighborsBase, RadiusNeighborsMixin, flatten
from ._parameters import BOOLEAN, COUNT, MODE, NON_NEGATIVE, one_of
from ._unsupervised import NearestNeighbors, Unsupervised


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Metric = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | Literal["auto"] = False,
    n_jobs: int | None = None,
) -> Any:
    """Link each point to its k nearest neighbours.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features), index or estimator
        The points. A fitted estimator must have the same `metric`, `p` and `metric_params`.
    n_neighbors : int
        The number of entries in each row.
    mode : {"connectivity", "distance"}, default="connectivity"
        Whether an entry is 1 or the distance. A distance of 0 is stored too.
    metric, p, metric_params, n_jobs
        As for `NearestNeighbors`.
    include_self : bool or "auto", default=False
        Whether each point is one of its own neighbours, however many copies it has. ``"auto"``
        means true under ``mode="connectivity"``.

    Returns
    -------
    sparse matrix of shape (n_samples, n_samples)
        In CSR format.

    Examples
    --------
    >>> from knnrs import kneighbors_graph
    >>> kneighbors_graph([[0], [3], [1]], 1, mode="distance").toarray()
    array([[0., 0., 1.],
           [0., 0., 2.],
           [1., 0., 0.]])
    """
    COUNT.check("n_neighbors", n_neighbors)
    with_self = _includes_self(include_self, mode)
    model = NearestNeighbors(
        n_neighbors=n_neighbors, metric=metric, p=p, metric_params=metric_params, n_jobs=n_jobs
    )
    points = _fit(model, X, with_self)
    if not with_self:
        return model.kneighbors_graph(mode=mode)

    distances, rows = model.kneighbors(points)
    # A point is missing from its own row when k earlier rows are just as near, or when
    # precomputed distances leave it out.
    missing = np.flatnonzero((rows != np.arange(len(rows))[:, None]).all(axis=1))
    rows[missing, -1] = missing
    if model.effective_metric_ == "precomputed":
        distances[missing, -1] = points.diagonal()[missing]
        order = np.lexsort((rows[missing], distances[missing]))
        for values in (distances, rows):
            values[missing] = np.take_along_axis(values[missing], order, axis=1)
    return model._graph(flatten(distances, rows), mode)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Metric = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | Literal["auto"] = False,
    n_jobs: int | None = None,
) -> Any:
    """Link each point to all neighbours within a radius.

    Parameters
    ----------
    X, mode, metric, p, metric_params, include_self, n_jobs
        As for `kneighbors_graph`.
    radius : float
        The greatest distance of a neighbour.

    Returns
    -------
    sparse matrix of shape (n_samples, n_samples)
        In CSR format.

    Examples
    --------
    >>> from knnrs import radius_neighbors_graph
    >>> radius_neighbors_graph([[0], [3], [1]], 1.5, include_self=True).toarray()
    array([[1., 0., 1.],
           [0., 1., 0.],
           [1., 0., 1.]])
    """
    NON_NEGATIVE.check("radius", radius)
    with_self = _includes_self(include_self, mode)
    model = NearestNeighbors(
        radius=radius, metric=metric, p=p, metric_params=metric_params, n_jobs=n_jobs
    )
    return model.radius_neighbors_graph(_fit(model, X, with_self), mode=mode)


def _includes_self(include_self: bool | str, mode: str) -> bool:
    MODE.check("mode", mode)
    (BOOLEAN | one_of("auto")).check("include_self", include_self)
    return mode == "connectivity" if include_self == "auto" else bool(include_self)


def _fit(model: NearestNeighbors, X: Any, with_self: bool) -> Any:
    """Fit `model`, and return the queries that give its own graph."""
    if isinstance(X, NeighborsBase):
        for name in ("metric", "p", "metric_params"):
            if not _same(getattr(model, name), getattr(X, name)):
                raise ValueError(
                    f"{name} is {getattr(model, name)!r}, but the estimator X has "
                    f"{getattr(X, name)!r}"
                )
        model.n_jobs = X.n_jobs if model.n_jobs is None else model.n_jobs
    model.fit(X)
    model._set_columns(model.n_features_in_, None)  # The stored points have no names.
    return model._search.points() if with_self else None


def _same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(_same(ours[key], theirs[key]) for key in ours)
    return np.array_equal(ours, theirs)


class _GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Unsupervised):
    @property
    def _n_features_out(self) -> int:
        """The hook by which the first base class names the output's columns."""
        return self.n_samples_fit_


class KNeighborsTransformer(_GraphTransformer, KNeighborsMixin):
    """Turn points into a graph of their k nearest training rows.

    The next step of a pipeline takes the graph under ``metric="precomputed"``.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether an entry is the distance or 1.
    n_neighbors : int, default=5
        The number of entries in each row. Under ``mode="distance"`` there is one more, since a
        training point is its own neighbour.
    algorithm, leaf_size, metric, p, metric_params, n_jobs
        As for `NearestNeighbors`.

    Attributes
    ----------
    index_, effective_metric_, effective_metric_params_
        As for `NearestNeighbors`.
    n_samples_fit_, n_features_in_, feature_names_in_
        As for `NearestNeighbors`.

    Examples
    --------
    >>> from knnrs import KNeighborsTransformer
    >>> KNeighborsTransformer(n_neighbors=1).fit([[0], [3], [1]]).transform([[5]]).toarray()
    array([[0., 2., 4.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        metric: Metric = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.mode = mode
        self.n_neighbors = n_neighbors

    def transform(self, X: Any) -> Any:
        """Link each query to its nearest training rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        sparse matrix of shape (n_queries, n_samples_fit)
            In CSR format, each row in order of distance.
        """
        COUNT.check("n_neighbors", self.n_neighbors)
        k = int(self.n_neighbors) + (self.mode == "distance")
        return self.kneighbors_graph(X, k, self.mode)


class RadiusNeighborsTransformer(_GraphTransformer, RadiusNeighborsMixin):
    """Turn points into a graph of the training rows within a radius.

    The next step of a pipeline takes the graph under ``metric="precomputed"``.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether an entry is the distance or 1.
    radius : float, default=1.0
        The greatest distance of a neighbour.
    algorithm, leaf_size, metric, p, metric_params, n_jobs
        As for `NearestNeighbors`.

    Attributes
    ----------
    index_, effective_metric_, effective_metric_params_
        As for `NearestNeighbors`.
    n_samples_fit_, n_features_in_, feature_names_in_
        As for `NearestNeighbors`.

    Examples
    --------
    >>> from knnrs import RadiusNeighborsTransformer
    >>> RadiusNeighborsTransformer(radius=2.0).fit([[0], [3], [1]]).transform([[5]]).toarray()
    array([[0., 2., 0.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        metric: Metric = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.mode = mode
        self.radius = radius

    def transform(self, X: Any) -> Any:
        """Link each query to the training rows within the radius.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        sparse matrix of shape (n_queries, n_samples_fit)
            In CSR format, each row in order of value.
        """
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)
