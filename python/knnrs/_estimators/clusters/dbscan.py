"""Clusters of one density."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from ..._io.pickles import public
from ..._io.require import require_array
from ..._knnrs import DistanceMatrix, Index
from ..._parameters import COUNT, RULES
from ..._rows import Ints
from ..._search.matrices import matrix_from_state, matrix_state
from ..._search.metrics import Metric
from ..decorators import all_or_nothing
from .base import FINITE_POSITIVE, Clusterable, Clusterer


@public
class DBSCAN(Clusterer):
    """Density-based clustering, with scikit-learn's labels and no list of the close pairs.

    A row is a *core* row if enough rows lie within `eps` of it. Core rows within `eps` of each
    other share a cluster. Any other row joins the lowest-numbered cluster that has a core row
    within `eps`, or else is noise.

    Parameters
    ----------
    eps : float, default=0.5
        The radius of a neighbourhood. A row at exactly this distance is within it.
    min_samples : int, default=5
        The least number, or total weight, of the rows within `eps` of a core row, itself included.
    metric : str or callable, default="euclidean"
        A name in `VALID_METRICS` other than ``"inner_product"``, or a function of two points.
        Under ``"precomputed"``, the input is a square matrix of distances: dense, or a sparse
        graph in which only stored entries are neighbours.
    metric_params : dict, default=None
        Further arguments of the metric.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        The index. All give the same labels; ``"auto"`` picks the fastest for the data.
    leaf_size : int, default=None
        The most points in a leaf of a tree. None means 64.
    p : float, default=None
        The power of the Minkowski metric. None is 2.
    n_jobs : int, default=None
        The number of threads. None means every core that the process may use.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row, or -1 for noise. Clusters are numbered by their first core row.
    core_sample_indices_ : ndarray of shape (n_core_samples,)
        The core rows, as places in `labels_`.
    components_ : ndarray or sparse matrix of shape (n_core_samples, n_features)
        A copy of the core rows.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if the training data was a frame with names that are all text.

    Examples
    --------
    >>> from knnrs import DBSCAN
    >>> DBSCAN(eps=1, min_samples=2).fit_predict([[0], [1], [2], [7], [8], [20]])
    array([ 0,  0,  0,  1,  1, -1])
    """

    _rules = {**RULES, "eps": FINITE_POSITIVE, "min_samples": COUNT}  # noqa: RUF012

    core_sample_indices_: Ints
    components_: Any
    _core_points: Any

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: Metric = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.eps = eps
        self.min_samples = min_samples

    @all_or_nothing
    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of `X`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features), or index
            The points or, under ``metric="precomputed"``, their distances to each other. An index
            is clustered under its own metric, and its rows are its live points, in the order of
            its ``ids``.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            What each row counts for towards `min_samples`. It may be negative.

        Returns
        -------
        self
        """
        self._check_parameters()
        if isinstance(X, Index):
            index = self._search_of_index(X).index
            self._label(index, sample_weight)
            self._set_components(index._take(index.ids[self.core_sample_indices_]))
        else:
            points = self._check_points(X)
            self._label(self._prepare(points), sample_weight)
            self._set_components(_rows_of(points, self.core_sample_indices_))
        return self

    def fit_predict(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Ints:
        """Cluster the rows of `X`, and return `labels_`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features), or index
            The points, their distances, or an index, as for `fit`.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            What each row counts for towards `min_samples`. It may be negative.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The cluster of each row, or -1 for noise.
        """
        return self.fit(X, sample_weight=sample_weight).labels_

    def _prepare(self, points: Any) -> Clusterable:
        if self.metric == "precomputed":
            return DistanceMatrix(self._check_distances(points), self.n_jobs)
        search = self._search_of_points(points, int(self.min_samples))
        return self._clusterable(search, float(self.eps))

    def _label(self, rows: Clusterable, weights: ArrayLike | None) -> None:
        self.labels_, is_core = rows._dbscan(self.eps, self.min_samples, weights)
        self.core_sample_indices_ = np.flatnonzero(is_core.view(bool))

    def _set_components(self, points: Any) -> None:
        self._core_points = points
        self.components_ = self._in_own_values(points)

    def _state(self) -> dict[str, Any]:
        components = matrix_state(self._core_points)
        return {**super()._state(), "cores": self.core_sample_indices_, "components": components}

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        super()._restore(index, state)
        self._set_components(matrix_from_state(state["components"], kinds="fiub"))
        n_cores = self.components_.shape[0]
        self.core_sample_indices_ = require_array(state["cores"], "i", (n_cores,), "core rows")


def _rows_of(points: Any, rows: Ints) -> Any:
    if not len(rows):
        return np.empty((0, points.shape[1]))  # Dense even for sparse points, as in scikit-learn.
    return points[rows] if issparse(points) else points.take(rows, axis=0)
