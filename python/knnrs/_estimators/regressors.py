"""Regression by averaging the neighbours' targets."""

from typing import Any, Literal, overload

import numpy as np

from .._io.pickles import public
from .._rows import Floats
from .._search.metrics import Metric
from .._votes.values import Values
from .._votes.weighting import Weights
from .._warnings import warn
from .queries import KNeighborsMixin, RadiusNeighborsMixin
from .regression import RegressionMixin
from .supervised import poll_nearest, poll_within


@public
class KNeighborsRegressor(RegressionMixin, KNeighborsMixin):
    """Predict the average target of the k nearest training rows.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours to average.
    weights : str or callable, default="uniform"
        How a neighbour's distance weighs its say: ``"uniform"`` for not at all, ``"distance"``
        for 1 / distance, the name of a kernel (``"gaussian"``, ``"exponential"``, ``"tophat"``,
        ``"epanechnikov"``, ``"linear"``, ``"cosine"``), or a function from an array of distances
        to an array of weights. Neighbours of infinite weight, such as exact matches under
        ``"distance"``, decide alone.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        The index. All give the same neighbours; ``"auto"`` picks the fastest for the data.
    leaf_size : int, default=None
        The most points in a leaf of a tree. None means 64.
    p : float, default=2
        The power of the Minkowski metric: 1 is Manhattan, and 2 is Euclidean.
    metric : str or callable, default="minkowski"
        A name in `VALID_METRICS`, or a function of two points. ``"gower"`` takes a frame of
        numbers, text, dates and gaps as it is. Under ``"precomputed"``, the input is distances to
        the training rows: a dense matrix, or a sparse graph whose stored entries are neighbours.
    metric_params : dict, default=None
        Further arguments of the metric.
    n_jobs : int, default=None
        The number of threads. None means every core that the process may use.
    bandwidth : float, default=None
        A kernel weighs by kernel(distance / bandwidth). None is each query's distance to its
        neighbour k + 1. Where all of a query's weights are 0, its neighbours count alike.

    Attributes
    ----------
    index_ : KDTree, BallTree, BruteForce or None
        A copy of the fitted index, or None for sparse or precomputed data.
    effective_metric_ : str or callable
        The metric in use, such as ``"euclidean"`` for Minkowski with ``p=2``.
    effective_metric_params_ : dict
        Its arguments, with those that came from the data.
    n_samples_fit_ : int
        The number of training rows.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if the training data was a frame with names that are all text.

    Examples
    --------
    >>> from knnrs import KNeighborsRegressor
    >>> model = KNeighborsRegressor(2).fit([[0], [1], [2], [3]], [0, 10, 20, 30])
    >>> model.predict([[1.5]], return_std=True)
    (array([15.]), array([5.]))
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | None = 2,
        metric: Metric = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        bandwidth: float | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.bandwidth = bandwidth

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False) -> Floats: ...
    @overload
    def predict(self, X: Any, return_std: Literal[True]) -> tuple[Floats, Floats]: ...
    def predict(self, X: Any, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Predict the target of each query.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            The queries. None predicts each training row from the others.
        return_std : bool, default=False
            Also return the weighted standard deviation of the neighbours' targets. It measures
            how far they disagree, and is not the standard error of their mean.

        Returns
        -------
        mean : ndarray of shape (n_queries,) or (n_queries, n_outputs)
        std : ndarray of the same shape
            Only if `return_std` is true.
        """
        if not return_std:
            return poll_nearest(self, X, lambda votes: [Values.mean(votes)])[0]
        means, spreads = poll_nearest(self, X, Values.mean_and_spread)
        return means, spreads


@public
class RadiusNeighborsRegressor(RegressionMixin, RadiusNeighborsMixin):
    """Predict the average target of the training rows within a radius.

    Parameters
    ----------
    radius : float, default=1.0
        The greatest distance of a neighbour.
    weights : str or callable, default="uniform"
        How a neighbour's distance weighs its say: ``"uniform"`` for not at all, ``"distance"``
        for 1 / distance, the name of a kernel (``"gaussian"``, ``"exponential"``, ``"tophat"``,
        ``"epanechnikov"``, ``"linear"``, ``"cosine"``), or a function from an array of distances
        to an array of weights. Neighbours of infinite weight, such as exact matches under
        ``"distance"``, decide alone.
        A function gets an array with an array for each query.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        The index. All give the same neighbours; ``"auto"`` picks the fastest for the data.
    leaf_size : int, default=None
        The most points in a leaf of a tree. None means 64.
    p : float, default=2
        The power of the Minkowski metric: 1 is Manhattan, and 2 is Euclidean.
    metric : str or callable, default="minkowski"
        A name in `VALID_METRICS`, or a function of two points. ``"gower"`` takes a frame of
        numbers, text, dates and gaps as it is. Under ``"precomputed"``, the input is distances to
        the training rows: a dense matrix, or a sparse graph whose stored entries are neighbours.
    metric_params : dict, default=None
        Further arguments of the metric.
    n_jobs : int, default=None
        The number of threads. None means every core that the process may use.
    bandwidth : float, default=None
        A kernel weighs by kernel(distance / bandwidth). None is the radius.

    Attributes
    ----------
    index_ : KDTree, BallTree, BruteForce or None
        A copy of the fitted index, or None for sparse or precomputed data.
    effective_metric_ : str or callable
        The metric in use, such as ``"euclidean"`` for Minkowski with ``p=2``.
    effective_metric_params_ : dict
        Its arguments, with those that came from the data.
    n_samples_fit_ : int
        The number of training rows.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if the training data was a frame with names that are all text.

    Examples
    --------
    >>> from knnrs import RadiusNeighborsRegressor
    >>> RadiusNeighborsRegressor(1.0).fit([[0], [1], [2], [3]], [0, 10, 20, 30]).predict([[1.5]])
    array([15.])
    """

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | None = 2,
        metric: Metric = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        bandwidth: float | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.radius = radius
        self.weights = weights
        self.bandwidth = bandwidth

    def predict(self, X: Any) -> Floats:
        """Predict the target of each query.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            The queries. None predicts each training row from the others.

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_outputs)
            NaN, with a warning, for a query that has no neighbour.
        """
        (predictions,), lonely = poll_within(
            self, X, lambda votes: [Values.mean(votes)], in_order=True
        )
        if lonely.any():
            predictions[lonely] = np.nan
            warn("One or more samples have no neighbors within specified radius; predicting NaN.")
        return predictions
