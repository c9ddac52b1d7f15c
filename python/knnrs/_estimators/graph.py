"""Functions that link each of some points to its neighbours among them, in a sparse graph."""

from typing import Any, Literal

import numpy as np
from scipy.sparse import issparse

from .._knnrs import distance
from .._parameters import BOOLEAN, COUNT, MODE, NUMBER, one_of
from .._rows import Ints
from .._search.base import as_ragged
from .._search.metrics import Metric, same_values
from .base import Estimator
from .columns import set_columns
from .queries import as_graph
from .unsupervised import NearestNeighbors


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
    metric : str or callable, default="minkowski"
        A name in `VALID_METRICS`, or a function of two points. ``"gower"`` takes a frame of
        numbers, text, dates and gaps as it is. Under ``"precomputed"``, the input is distances to
        the training rows: a dense matrix, or a sparse graph whose stored entries are neighbours.
    p : float, default=2
        The power of the Minkowski metric: 1 is Manhattan, and 2 is Euclidean.
    metric_params : dict, default=None
        Further arguments of the metric.
    include_self : bool or "auto", default=False
        Whether each point is one of its own neighbours, however many copies it has. ``"auto"``
        means true under ``mode="connectivity"``.
    n_jobs : int, default=None
        The number of threads. None means every core that the process may use.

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
    # A point is missing from its own row when k earlier rows are just as near, when precomputed
    # distances leave it out, or when its product with others is larger than with itself.
    missing = np.flatnonzero((rows != np.arange(len(rows))[:, None]).all(axis=1))
    rows[missing, -1] = missing
    if model.effective_metric_ in ("precomputed", "inner_product"):
        distances[missing, -1] = _own_distances(points, missing, model.effective_metric_)
        order = np.lexsort((rows[missing], distances[missing]))
        for values in (distances, rows):
            values[missing] = np.take_along_axis(values[missing], order, axis=1)
    return as_graph(as_ragged(distances, rows), model.n_samples_fit_, mode)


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
    X : array-like or sparse matrix of shape (n_samples, n_features), index or estimator
        The points. A fitted estimator must have the same `metric`, `p` and `metric_params`.
    radius : float
        The greatest distance of a neighbour.
    mode : {"connectivity", "distance"}, default="connectivity"
        Whether an entry is 1 or the distance. A distance of 0 is stored too.
    metric : str or callable, default="minkowski"
        A name in `VALID_METRICS`, or a function of two points. ``"gower"`` takes a frame of
        numbers, text, dates and gaps as it is. Under ``"precomputed"``, the input is distances to
        the training rows: a dense matrix, or a sparse graph whose stored entries are neighbours.
    p : float, default=2
        The power of the Minkowski metric: 1 is Manhattan, and 2 is Euclidean.
    metric_params : dict, default=None
        Further arguments of the metric.
    include_self : bool or "auto", default=False
        Whether each point is one of its own neighbours, however many copies it has. ``"auto"``
        means true under ``mode="connectivity"``.
    n_jobs : int, default=None
        The number of threads. None means every core that the process may use.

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
    NUMBER.check("radius", radius)
    with_self = _includes_self(include_self, mode)
    model = NearestNeighbors(
        radius=radius, metric=metric, p=p, metric_params=metric_params, n_jobs=n_jobs
    )
    return model.radius_neighbors_graph(_fit(model, X, with_self), mode=mode)


def _own_distances(points: Any, rows: Ints, metric: Metric) -> Any:
    if metric == "precomputed":
        return points.diagonal()[rows]
    vectors = (points[[row]].toarray()[0] if issparse(points) else points[row] for row in rows)
    return [distance(vector, vector, metric) for vector in vectors]


def _includes_self(include_self: bool | str, mode: str) -> bool:
    MODE.check("mode", mode)
    (BOOLEAN | one_of("auto")).check("include_self", include_self)
    return mode == "connectivity" if include_self == "auto" else bool(include_self)


def _fit(model: NearestNeighbors, X: Any, with_self: bool) -> Any:
    """Fit `model`, and return the queries that give its own graph."""
    if isinstance(X, Estimator):
        for name in ("metric", "p", "metric_params"):
            if not same_values(getattr(model, name), X._setting(name)):
                raise ValueError(
                    f"{name} is {getattr(model, name)!r}, but the estimator X has "
                    f"{X._setting(name)!r}"
                )
        model.n_jobs = X.n_jobs if model.n_jobs is None else model.n_jobs
    model.fit(X)
    set_columns(model, model.n_features_in_, None)  # The stored points have no names.
    return model._search.points() if with_self else None
