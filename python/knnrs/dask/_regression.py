"""Regression over Dask arrays."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from .._rows import Floats
from .._search.metrics import Metric
from .._votes.targets import as_numbers, as_sample_weight
from .._votes.values import Values
from .._votes.weighting import Weights
from ._base import Prepare
from ._shard import Neighbors
from ._supervised import Supervised


class KNeighborsRegressor(RegressorMixin, Supervised):
    """Predict the average target of the k nearest training rows, over Dask arrays.

    Parameters
    ----------
    n_neighbors, weights
        As for `knnrs.KNeighborsRegressor`.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As for `NearestNeighbors`, whose attributes it has too.

    Examples
    --------
    >>> import dask.array as da
    >>> from knnrs.dask import KNeighborsRegressor
    >>> X = da.arange(4, chunks=2).reshape(-1, 1)
    >>> KNeighborsRegressor(2).fit(X, 10 * X[:, 0]).predict([[1.5]]).compute()
    array([15.])
    """

    score = Supervised.score  # The mixin's would bring the targets to the client.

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
    ) -> None:
        super().__init__(n_neighbors, algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.weights = weights

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the target of each query, lazily.

        Parameters
        ----------
        X : Dask array or array-like of shape (n_queries, n_features), or None
            The queries. None predicts each training row from the others.
        return_std : bool, default=False
            Also return the weighted standard deviation of the neighbours' targets.

        Returns
        -------
        mean : Dask array of shape (n_queries,) or (n_queries, n_outputs)
        std : Dask array of the same shape
            Only if `return_std` is true. Compute both arrays together, to search once.
        """
        found = self._nearest(X, None, with_targets=True)
        mean = found.array(partial(_mean, self.weights), self._target_shape, np.float64)
        if not return_std:
            return mean
        return mean, found.array(partial(_spread, self.weights), self._target_shape, np.float64)

    def _study_targets(self, sizes: tuple[int, ...], y: Any, sample_weight: Any) -> Prepare:
        self._target_shape: tuple[int, ...] = y.shape[1:]
        return _as_floats

    @staticmethod
    def _score_sums(y: Any, predictions: Any, weights: Floats) -> tuple[Any, ...]:
        truth = as_numbers(y, "y").reshape(len(y), -1)
        mean = np.average(truth, axis=0, weights=weights)
        errors = truth - predictions.reshape(truth.shape)
        return len(y), weights.sum(), mean, weights @ (truth - mean) ** 2, weights @ errors**2

    @staticmethod
    def _score_from(*sums: NDArray[Any]) -> float:
        """R² with scikit-learn's conventions for one query and for a constant target."""
        counts, weights, centers, within, errors = sums
        if counts.sum() < 2:
            return np.nan
        between = weights @ (centers - np.average(centers, axis=0, weights=weights)) ** 2
        total, error = within.sum(axis=0) + between, errors.sum(axis=0)
        unexplained = np.divide(error, total, out=np.sign(error), where=total > 0)
        return float(np.mean(1 - unexplained))


def _as_floats(y: Any, sample_weight: Any) -> tuple[Floats, Floats | None]:
    return as_numbers(y, "y"), as_sample_weight(sample_weight, len(y))


def _mean(weighting: Weights, found: Neighbors) -> Floats:
    return Values.mean(found.votes(weighting))


def _spread(weighting: Weights, found: Neighbors) -> Floats:
    return Values.mean_and_spread(found.votes(weighting))[1]
