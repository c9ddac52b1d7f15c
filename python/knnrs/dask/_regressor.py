"""Regression over Dask arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from .._rows import Floats
from .._search.metrics import Metric
from .._votes.layout import Votes
from .._votes.targets import as_numbers, as_sample_weight
from .._votes.values import Values
from .._votes.weighting import Weights
from ._estimator import public
from ._fitting import Encode
from ._supervised import Supervised


@public
class KNeighborsRegressor(RegressorMixin, Supervised):
    """Predict the average target of the k nearest training rows, over Dask arrays.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours to average.
    weights : str or callable, default="uniform"
        How a neighbour's distance weighs its say: ``"uniform"`` for not at all, ``"distance"``
        for 1 / distance, the name of a kernel such as ``"gaussian"``, or a function from an array
        of distances to an array of weights. A function gets one chunk of the queries at a time.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        The index of each shard. All give the same neighbours. With ``"brute"``, the rows stay in
        their chunks, and every query searches every shard.
    leaf_size : int, default=None
        The most points in a leaf of a tree. None means 64.
    p : float, default=2
        The power of the Minkowski metric: 1 is Manhattan, and 2 is Euclidean.
    metric : str or callable, default="minkowski"
        A name in `knnrs.VALID_METRICS` other than ``"precomputed"``, or a function of two points.
    metric_params : dict, default=None
        Further arguments of the metric.
    n_jobs : int, default=None
        The number of threads of each task. None means one, as Dask runs a task on every core.
    bandwidth : float, default=None
        A kernel weighs by kernel(distance / bandwidth). None is each query's distance to its
        neighbour k + 1. Where all of a query's weights are 0, its neighbours count alike.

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
    >>> from knnrs.dask import KNeighborsRegressor
    >>> X = da.arange(4, chunks=2).reshape(-1, 1)
    >>> KNeighborsRegressor(2).fit(X, 10 * X[:, 0]).predict([[1.5]]).compute()
    array([15.])
    """

    _target_shape: tuple[int, ...]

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
        bandwidth: float | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.bandwidth = bandwidth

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
        poll = self._poll(X)
        mean = poll.array(Values.mean, self._target_shape, np.float64)
        if not return_std:
            return mean
        return mean, poll.array(_spread, self._target_shape, np.float64)

    def _study_targets(self, sizes: tuple[int, ...], y: Any, sample_weight: Any) -> Encode:
        self._target_shape = y.shape[1:]
        return _as_floats

    def _description(self) -> dict[str, Any]:
        return {**super()._description(), "target_shape": self._target_shape}

    def _restore_description(self, state: dict[str, Any]) -> None:
        super()._restore_description(state)
        self._target_shape = tuple(map(int, state["target_shape"]))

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


def _spread(votes: Votes) -> Floats:
    return Values.mean_and_spread(votes)[1]
