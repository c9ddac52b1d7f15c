"""The classifier and the regressor that tune themselves."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import r2_score
from sklearn.model_selection import StratifiedKFold

from .._estimators.classifiers import KNeighborsClassifier
from .._estimators.regressors import KNeighborsRegressor
from .._io.pickles import public
from .._rows import Floats, Ints
from .._search.metrics import Metric
from .._votes.labels import ClassWeight
from .._votes.layout import Votes
from .._votes.values import Values
from .._votes.weighting import Weights
from .folds import FoldClassifier, FoldRegressor
from .tuning import Scoring, TuningMixin

_ONE_TO_THIRTY = tuple(range(1, 31))  # scikit-learn's checks allow no range as a default.


@public
class KNeighborsClassifierCV(TuningMixin, KNeighborsClassifier):
    """A `KNeighborsClassifier` that chooses k, the weighting and the metric by cross-validation.

    One search for each metric and fold serves every k, weighting and bandwidth. With a splitter,
    the scores and the choice are those of ``GridSearchCV``: among equal scores, the first wins.

    Parameters
    ----------
    n_neighbors : sequence of int, default=(1, 2, ..., 30)
        The values of k to try. One that exceeds a fold's training rows scores NaN.
    weights : str, callable or a list of them, default="uniform"
        The ways to weigh a neighbour by its distance: ``"uniform"``, ``"distance"``, the name of
        a kernel such as ``"gaussian"``, or a function from distances to weights.
    cv : int, splitter or iterable of splits, default=None
        The folds, in any form that ``GridSearchCV`` takes. None is exact leave-one-out, scored
        once on the pooled predictions. What a metric takes from the data then comes from all
        the rows.
    scoring : str or callable, default=None
        Any scikit-learn scorer. The default is accuracy.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        The index. All give the same neighbours; ``"auto"`` picks the fastest for the data.
    leaf_size : int, default=None
        The most points in a leaf of a tree. None means 64.
    p : float or a list of them, default=2
        The powers of the Minkowski metric to try.
    metric : str, callable or a list of them, default="minkowski"
        The metrics to try: names in `VALID_METRICS`, or functions of two points.
        ``"precomputed"``, under which the input is distances, cannot be in a list.
    metric_params : dict, default=None
        Further arguments, which each of the metrics gets.
    n_jobs : int, default=None
        The number of threads. None means every core that the process may use.
    class_weight : dict, list of dicts or "balanced", default=None
        Multiplies the votes of each class. ``"balanced"`` gives every class the same total
        weight. With several outputs, give a dict for each; a row gets the product.
    tie_break : {"smallest", "nearest"}, default="smallest"
        Who wins a split vote: the smallest label, or the class with the nearest neighbour.
    bandwidth : float, None or a list of them, default=None
        The widths of a kernel to try. None is each query's distance to its neighbour k + 1.

    Attributes
    ----------
    best_params_ : dict
        The best `n_neighbors` and `weights`, and the best of each other parameter that was a
        list. The model predicts with these.
    n_neighbors_ : int
        The best k.
    weights_ : str or callable
        The best weighting.
    best_score_ : float
        The mean score of the best candidate. Being the best of many, it flatters a little.
    cv_results_ : dict
        The columns ``params``, ``param_n_neighbors`` and so on, ``split0_test_score`` and so on,
        ``mean_test_score``, ``std_test_score`` and ``rank_test_score``.
    n_splits_ : int
        The number of scores for each candidate: 1 with ``cv=None``.
    classes_ : ndarray of shape (n_classes,), or a list of them for several outputs
        The sorted labels.
    outputs_2d_ : bool
        Whether there are several outputs.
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
    >>> from sklearn.datasets import load_iris
    >>> from knnrs import KNeighborsClassifierCV
    >>> X, y = load_iris(return_X_y=True)
    >>> model = KNeighborsClassifierCV().fit(X, y)
    >>> model.n_neighbors_, model.best_score_
    (19, 0.98)
    >>> model.predict([[5.0, 3.4, 1.5, 0.2]])
    array([0])
    """

    _fold_class = FoldClassifier
    _default_scoring = "accuracy"

    def __init__(
        self,
        n_neighbors: Sequence[int] | NDArray[np.integer[Any]] | int = _ONE_TO_THIRTY,
        *,
        weights: Weights | Sequence[Weights] = "uniform",
        cv: Any = None,
        scoring: Scoring = None,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | Sequence[float] | None = 2,
        metric: Metric | Sequence[Metric] = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        class_weight: ClassWeight = None,
        tie_break: str = "smallest",
        bandwidth: float | Sequence[float | None] | None = None,
    ) -> None:
        super().__init__(
            algorithm=algorithm,
            leaf_size=leaf_size,
            metric_params=metric_params,
            n_jobs=n_jobs,
            class_weight=class_weight,
            tie_break=tie_break,
        )
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.cv = cv
        self.scoring = scoring
        self.p = p
        self.metric = metric
        self.bandwidth = bandwidth

    def _split(self, X: Any, y: Any, arguments: dict[str, Any]) -> Any:
        if isinstance(self.cv, Integral) and not self.outputs_2d_:
            # The codes split as the labels do, and sooner than text.
            return StratifiedKFold(self.cv).split(X, self._targets.encoded[:, 0], **arguments)
        return super()._split(X, y, arguments)

    def _predict_each_k(self, votes: Votes, ks: Ints) -> NDArray[Any]:
        return self._targets.elect_for_each_k(votes, ks, self.tie_break)

    def _score_each_k(self, predicted: NDArray[Any], test: Ints) -> Floats:
        actual = self._targets.of_rows(test).T
        right = np.ascontiguousarray((predicted == actual[:, None]).all(axis=0))
        accuracies: Floats = np.average(right, axis=1, weights=self._sample_weight_of(test))
        return accuracies


@public
class KNeighborsRegressorCV(TuningMixin, KNeighborsRegressor):
    """A `KNeighborsRegressor` that chooses k, the weighting and the metric by cross-validation.

    One search for each metric and fold serves every k, weighting and bandwidth. With a splitter,
    the scores and the choice are those of ``GridSearchCV``: among equal scores, the first wins.

    Parameters
    ----------
    n_neighbors : sequence of int, default=(1, 2, ..., 30)
        The values of k to try. One that exceeds a fold's training rows scores NaN.
    weights : str, callable or a list of them, default="uniform"
        The ways to weigh a neighbour by its distance: ``"uniform"``, ``"distance"``, the name of
        a kernel such as ``"gaussian"``, or a function from distances to weights.
    cv : int, splitter or iterable of splits, default=None
        The folds, in any form that ``GridSearchCV`` takes. None is exact leave-one-out, scored
        once on the pooled predictions. What a metric takes from the data then comes from all
        the rows.
    scoring : str or callable, default=None
        Any scikit-learn scorer. The default is R², the coefficient of determination.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        The index. All give the same neighbours; ``"auto"`` picks the fastest for the data.
    leaf_size : int, default=None
        The most points in a leaf of a tree. None means 64.
    p : float or a list of them, default=2
        The powers of the Minkowski metric to try.
    metric : str, callable or a list of them, default="minkowski"
        The metrics to try: names in `VALID_METRICS`, or functions of two points.
        ``"precomputed"``, under which the input is distances, cannot be in a list.
    metric_params : dict, default=None
        Further arguments, which each of the metrics gets.
    n_jobs : int, default=None
        The number of threads. None means every core that the process may use.
    bandwidth : float, None or a list of them, default=None
        The widths of a kernel to try. None is each query's distance to its neighbour k + 1.

    Attributes
    ----------
    best_params_ : dict
        The best `n_neighbors` and `weights`, and the best of each other parameter that was a
        list. The model predicts with these.
    n_neighbors_ : int
        The best k.
    weights_ : str or callable
        The best weighting.
    best_score_ : float
        The mean score of the best candidate. Being the best of many, it flatters a little.
    cv_results_ : dict
        The columns ``params``, ``param_n_neighbors`` and so on, ``split0_test_score`` and so on,
        ``mean_test_score``, ``std_test_score`` and ``rank_test_score``.
    n_splits_ : int
        The number of scores for each candidate: 1 with ``cv=None``.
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
    >>> from sklearn.datasets import load_diabetes
    >>> from knnrs import KNeighborsRegressorCV
    >>> model = KNeighborsRegressorCV(weights=["uniform", "distance"], cv=5)
    >>> model = model.fit(*load_diabetes(return_X_y=True))
    >>> model.n_neighbors_, model.weights_, round(model.best_score_, 2)
    (19, 'distance', 0.45)
    """

    _fold_class = FoldRegressor
    _default_scoring = "r2"

    def __init__(
        self,
        n_neighbors: Sequence[int] | NDArray[np.integer[Any]] | int = _ONE_TO_THIRTY,
        *,
        weights: Weights | Sequence[Weights] = "uniform",
        cv: Any = None,
        scoring: Scoring = None,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | Sequence[float] | None = 2,
        metric: Metric | Sequence[Metric] = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        bandwidth: float | Sequence[float | None] | None = None,
    ) -> None:
        super().__init__(
            algorithm=algorithm,
            leaf_size=leaf_size,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.cv = cv
        self.scoring = scoring
        self.p = p
        self.metric = metric
        self.bandwidth = bandwidth

    def _predict_each_k(self, votes: Votes, ks: Ints) -> NDArray[Any]:
        # `Values.mean` wants this order, and would otherwise copy the votes for each k.
        targets = np.asfortranarray(votes.targets)
        weights = None if votes.weights is None else np.asfortranarray(votes.weights)
        # A running mean would not round as `predict` does, and could split equal scores.
        by_k = [
            Values.mean(Votes(targets[:, :k], None if weights is None else weights[:, :k]))
            for k in ks
        ]
        return np.moveaxis(np.atleast_3d(np.array(by_k)), 2, 0)

    def _score_each_k(self, predicted: NDArray[Any], test: Ints) -> Floats:
        actual = self._targets.of_rows(test).reshape(len(test), -1).T
        options = {"sample_weight": self._sample_weight_of(test), "multioutput": "raw_values"}
        # One call scores every k, as if each were an output.
        by_output = [
            r2_score(np.tile(y, (len(by_k), 1)).T, by_k.T, **options)
            for y, by_k in zip(actual, predicted, strict=True)
        ]
        # With a single test row, scikit-learn gives one NaN in all.
        return np.broadcast_to(np.mean(by_output, axis=0), predicted.shape[1])
