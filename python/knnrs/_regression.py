"""Regression by averaging the neighbours' targets."""

from __future__ import annotations

from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin

from ._estimator import all_or_nothing, available_if
from ._knnrs import Index
from ._metrics import Metric
from ._supervised import KNeighborsVoting, RadiusVoting, Supervised
from ._targets import Growing, as_numbers, as_targets
from ._voting import Floats, Ints, Weighting, means, spreads
from ._warnings import warn


class Regressor(RegressorMixin, Supervised):
    """Holds the targets as float64, in the shape in which they came."""

    _values: Growing

    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Index the training points and keep their targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features), index or estimator
            As for `NearestNeighbors.fit`.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Finite numbers.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each row's weight in an average. A row of weight 0 is never a neighbour.

        Returns
        -------
        self
        """
        self._learn(X, y, sample_weight, partial=False)
        return self

    @available_if(lambda self: self._can_add_rows())
    @all_or_nothing
    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Add training rows, with the result of a fit on all rows so far.

        Parameters that a metric takes from the data stay as the first call set them.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        self

        Examples
        --------
        >>> from knnrs import KNeighborsRegressor
        >>> model = KNeighborsRegressor(2).partial_fit([[0], [5]], [0.0, 50.0])
        >>> model.partial_fit([[9]], [90.0]).predict([[8]])
        array([70.])
        """
        self._learn(X, y, sample_weight, partial=True)
        return self

    def _learn_targets(self, y: NDArray[Any], append: bool) -> None:
        values = as_numbers(y, "y")
        if not append:
            self._values = Growing(values)
            return
        old = self._values.array
        if values[0].size != old[0].size:
            raise ValueError(f"y has {values[0].size} outputs, but had {old[0].size}")
        self._values = self._values.plus(values.reshape(-1, *old.shape[1:]))

    def _targets_of(self, rows: Ints) -> Floats:
        return self._values.array.take(rows, axis=0)

    def _average(
        self, rows: Ints, weights: Floats | None, offsets: Ints | None = None
    ) -> list[Floats]:
        return [means(self._targets_of(rows), weights, offsets)]

    def _average_and_spread(
        self, rows: Ints, weights: Floats | None, offsets: Ints | None = None
    ) -> list[Floats]:
        targets = self._targets_of(rows)
        centers = means(targets, weights, offsets)
        return [centers, spreads(targets, weights, centers, offsets)]

    def _state(self) -> dict[str, Any]:
        return {**super()._state(), "targets": self._values.array}

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        super()._restore(index, state)
        self._learn_targets(as_targets(state["targets"], self.n_samples_fit_, self), append=False)


class KNeighborsRegressor(Regressor, KNeighborsVoting):
    """Predict the average target of the k nearest training rows.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours to average.
    weights : {"uniform", "distance"} or callable, default="uniform"
        Equal weights, weights of 1 / distance, or a function from an array of distances to an
        array of weights. Neighbours of infinite weight are averaged alone.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As for `NearestNeighbors`.

    Attributes
    ----------
    index_, effective_metric_, effective_metric_params_
        As for `NearestNeighbors`.
    n_samples_fit_, n_features_in_, feature_names_in_
        As for `NearestNeighbors`.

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
        weights: Weighting = "uniform",
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | None = 2,
        metric: Metric = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.n_neighbors = n_neighbors
        self.weights = weights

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
            return self._decide(X, self._average)[0]
        centers, deviations = self._decide(X, self._average_and_spread)
        return centers, deviations


class RadiusNeighborsRegressor(Regressor, RadiusVoting):
    """Predict the average target of the training rows within a radius.

    Parameters
    ----------
    radius : float, default=1.0
        The greatest distance of a neighbour.
    weights : {"uniform", "distance"} or callable, default="uniform"
        As for `KNeighborsRegressor`. A callable gets an array with an array for each query.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As for `NearestNeighbors`.

    Attributes
    ----------
    index_, effective_metric_, effective_metric_params_
        As for `NearestNeighbors`.
    n_samples_fit_, n_features_in_, feature_names_in_
        As for `NearestNeighbors`.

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
        weights: Weighting = "uniform",
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | None = 2,
        metric: Metric = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.radius = radius
        self.weights = weights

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
        (predictions,), lonely = self._decide(X, self._average)
        if lonely.any():
            predictions[lonely] = np.nan
            warn("One or more samples have no neighbors within specified radius; predicting NaN.")
        return predictions
