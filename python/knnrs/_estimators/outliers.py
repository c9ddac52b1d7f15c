"""The local outlier factor (Breunig, Kriegel, Ng and Sander, 2000)."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin

from .._blocks import map_blocks
from .._io.pickles import public
from .._io.require import require, require_array
from .._knnrs import Index
from .._parameters import BOOLEAN, COUNT, RULES, number, one_of
from .._rows import Floats, Ints
from .._search.matrices import float_type
from .._search.metrics import METRICS_WITH_GAPS, Metric, require_length
from .._warnings import warn
from .decorators import all_or_nothing, available_if
from .queries import KNeighborsMixin

# Both as in scikit-learn, so that the scores and the labels agree.
_AUTO_OFFSET = -1.5
_LEAST_REACH = 1e-10

_SUSPICIOUS_FACTOR = 1e7


def _when_novelty_is(wanted: bool, method: str) -> Callable[[LocalOutlierFactor], bool]:
    def check(model: LocalOutlierFactor) -> bool:
        if bool(model.novelty) != wanted:
            raise AttributeError(
                f"{method} is not available when novelty={not wanted}. Use novelty=True to judge "
                "new points, and novelty=False with fit_predict to judge the training points."
            )
        return True

    return check


def _row_means(values: Floats, distances: Floats, if_none: float) -> Floats:
    """The mean over each query's neighbours at a finite distance."""
    # On short rows, this is several times quicker than ``mean``.
    means: Floats = np.einsum("ij->i", values) / values.shape[1]
    far = np.flatnonzero(np.isinf(distances[:, -1]))
    if len(far):
        counts = np.isfinite(distances[far]).sum(axis=1)
        sums = values[far].sum(axis=1, where=np.isfinite(distances[far]))
        means[far] = np.where(counts > 0, sums / np.maximum(counts, 1), if_none)
    return means


@public
class LocalOutlierFactor(OutlierMixin, KNeighborsMixin):
    """Find outliers by comparing each point's local density with its neighbours'.

    Where a point has `n_neighbors` copies or more, its distance to the nearest different point
    stands in for its k-distance of 0, which would make its density infinite. Neighbours at an
    infinite distance do not count, and a point that has no others scores -1, as a normal one does.

    Parameters
    ----------
    n_neighbors : int, default=20
        The size of a neighbourhood. It is lowered if there are too few points.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        The index. All give the same neighbours; ``"auto"`` picks the fastest for the data.
    leaf_size : int, default=None
        The most points in a leaf of a tree. None means 64.
    metric : str or callable, default="minkowski"
        A name in `VALID_METRICS`, or a function of two points. ``"gower"`` takes a frame of
        numbers, text, dates and gaps as it is. Under ``"precomputed"``, the input is distances to
        the training rows: a dense matrix, or a sparse graph whose stored entries are neighbours.
    p : float, default=2
        The power of the Minkowski metric: 1 is Manhattan, and 2 is Euclidean.
    metric_params : dict, default=None
        Further arguments of the metric.
    contamination : "auto" or float, default="auto"
        The share of the training points to call outliers, above 0 and at most 0.5. ``"auto"``
        takes those whose factor exceeds 1.5.
    novelty : bool, default=False
        False offers `fit_predict`, to judge the training points. True offers `predict`,
        `decision_function` and `score_samples`, to judge new points.
    n_jobs : int, default=None
        The number of threads. None means every core that the process may use.

    Attributes
    ----------
    negative_outlier_factor_ : ndarray of shape (n_samples,)
        Near -1 for a normal training point, and lower for an outlier.
    offset_ : float
        The score below which a point is an outlier.
    n_neighbors_ : int
        The size of a neighbourhood in use.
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
    >>> from knnrs import LocalOutlierFactor
    >>> LocalOutlierFactor(n_neighbors=2).fit_predict([[0.0], [0.2], [0.5], [100.0]])
    array([ 1,  1,  1, -1])
    """

    _rules = {  # noqa: RUF012 (the base class declares it read-only)
        **RULES,
        "n_neighbors": COUNT,
        "contamination": one_of("auto")
        | number(lambda share: 0 < share <= 0.5, "a number above 0 and at most 0.5"),
        "novelty": BOOLEAN,
    }

    _k_distances: Floats
    _densities: Floats
    negative_outlier_factor_: NDArray[np.floating[Any]]
    offset_: float
    n_neighbors_: int

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        metric: Metric = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        contamination: float | str = "auto",
        novelty: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.n_neighbors = n_neighbors
        self.contamination = contamination
        self.novelty = novelty

    @all_or_nothing
    def fit(self, X: Any, y: object = None) -> Self:
        """Index the training points and score them.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features), index or estimator
            The points or, under ``metric="precomputed"``, their distances to each other. An index
            or a fitted estimator is searched as it is now, under its own metric.
        y : ignored

        Returns
        -------
        self
        """
        self._fit_points(X)
        require_length(self.effective_metric_, "LocalOutlierFactor")
        if self.n_neighbors > self.n_samples_fit_:
            warn(
                f"n_neighbors ({self.n_neighbors}) exceeds the {self.n_samples_fit_} samples, so "
                "n_neighbors will be set to (n_samples - 1)."
            )
        self.n_neighbors_ = max(min(int(self.n_neighbors), self.n_samples_fit_ - 1), 1)

        distances, rows = self._find_nearest(None, self.n_neighbors_, True)
        self._k_distances = self._find_k_distances(distances, rows)
        self._densities = self._local_densities(distances, rows)
        # A tree stores narrower numbers as float32, so the input's own type goes first.
        typed = X if hasattr(X, "dtype") else self._search.points(np.zeros(1, np.intp))
        scores = self._scores(self._densities, distances, rows).astype(
            float_type(typed), copy=False
        )
        self.negative_outlier_factor_ = scores
        if isinstance(self.contamination, str):
            self.offset_ = _AUTO_OFFSET
        else:
            self.offset_ = float(np.percentile(scores, 100.0 * self.contamination))
        if scores.min() < -_SUSPICIOUS_FACTOR and not self.novelty:
            warn(
                "Some outlier factors are extreme, which groups of nearly equal points can cause. "
                "If so, raise n_neighbors."
            )
        return self

    @available_if(_when_novelty_is(False, "fit_predict"))
    def fit_predict(self, X: Any, y: object = None) -> NDArray[np.int64]:
        """Fit, and label each training point 1, or -1 for an outlier. Needs ``novelty=False``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features), index or estimator
            The points or, under ``metric="precomputed"``, their distances to each other. An index
            or a fitted estimator is searched as it is now, under its own metric.
        y : ignored

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.fit(X)._label(self.negative_outlier_factor_)

    @available_if(_when_novelty_is(True, "predict"))
    def predict(self, X: Any = None) -> NDArray[np.int64]:
        """Label each query 1, or -1 for an outlier. Needs ``novelty=True``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), default=None
            New points. None labels the training points.

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        return self._label(self.score_samples(X))

    @available_if(_when_novelty_is(True, "decision_function"))
    def decision_function(self, X: Any) -> NDArray[np.floating[Any]]:
        """Give `score_samples` less ``offset_``: negative for an outlier. Needs ``novelty=True``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            New points.

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        margins: NDArray[np.floating[Any]] = self.score_samples(X) - self.offset_
        return margins

    @available_if(_when_novelty_is(True, "score_samples"))
    def score_samples(self, X: Any) -> NDArray[np.floating[Any]]:
        """Give minus the outlier factor: lower is more abnormal. Needs ``novelty=True``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            New points.

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        X = self._check_queries(X)
        if X is None:
            return self.negative_outlier_factor_.copy()
        distances, rows = self._search.nearest(X, self.n_neighbors_, self.n_jobs)
        scores = self._scores(self._local_densities(distances, rows), distances, rows)
        return scores.astype(float_type(X), copy=False)

    def _find_k_distances(self, distances: Floats, rows: Ints) -> Floats:
        k_distances = distances[:, -1].copy()
        far = np.flatnonzero(np.isinf(k_distances))
        k_distances[far] = distances[far].max(axis=1, where=np.isfinite(distances[far]), initial=0)
        crowded = np.flatnonzero(distances[:, -1] == 0)
        # Copies share one search, that of the first of them. With missing values, though, two
        # points at distance 0 from each other need not be alike to a third.
        alike = self.effective_metric_ not in METRICS_WITH_GAPS
        firsts = np.minimum(crowded, rows[crowded, 0]) if alike else crowded
        firsts, places = np.unique(firsts, return_inverse=True)
        k_distances[crowded] = self._search.gaps(firsts, self.n_neighbors_, self.n_jobs)[places]
        return k_distances

    def _local_densities(self, distances: Floats, rows: Ints) -> Floats:
        def of_block(block: slice) -> list[Floats]:
            reaches = self._k_distances.take(rows[block])
            np.maximum(reaches, distances[block], out=reaches)
            return [1.0 / (_row_means(reaches, distances[block], np.inf) + _LEAST_REACH)]

        return map_blocks(of_block, len(rows), rows.shape[1], self.n_jobs)[0]

    def _scores(self, densities: Floats, distances: Floats, rows: Ints) -> Floats:
        def of_block(block: slice) -> list[Floats]:
            own = densities[block]
            theirs = _row_means(self._densities.take(rows[block]), distances[block], 0.0)
            return [-np.divide(theirs, own, out=np.ones(len(own)), where=own > 0)]

        return map_blocks(of_block, len(rows), rows.shape[1], self.n_jobs)[0]

    def _label(self, scores: NDArray[Any]) -> NDArray[np.int64]:
        return np.where(scores < self.offset_, -1, 1)

    def _state(self) -> dict[str, Any]:
        return {
            **super()._state(),
            "n_neighbors": self.n_neighbors_,
            "offset": self.offset_,
            "k_distances": self._k_distances,
            "densities": self._densities,
            "scores": self.negative_outlier_factor_,
        }

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        super()._restore(index, state)
        self.n_neighbors_ = state["n_neighbors"]
        COUNT.check("n_neighbors", self.n_neighbors_)
        require(self.n_neighbors_ < self.n_samples_fit_, "fewer neighbours than rows")
        self.offset_ = float(state["offset"])
        shape = (self.n_samples_fit_,)
        self._k_distances = require_array(state["k_distances"], "f", shape, "k_distances")
        self._densities = require_array(state["densities"], "f", shape, "densities")
        self.negative_outlier_factor_ = require_array(state["scores"], "f", shape, "scores")
