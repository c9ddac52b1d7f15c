"""Estimators that choose k and the weighting by cross-validation, from one search a fold."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import r2_score
from sklearn.model_selection import StratifiedKFold

from ._classification import KNeighborsClassifier
from ._classifier_base import ClassWeight
from ._metrics import Metric
from ._regression import KNeighborsRegressor
from ._tuning_base import Scoring, Tuned
from ._tuning_folds import FoldClassifier, FoldRegressor
from ._tuning_votes import running_winners
from ._voting import Floats, Ints, Weighting, means

_ONE_TO_THIRTY = tuple(range(1, 31))  # scikit-learn's checks allow no range as a default.


class KNeighborsClassifierCV(Tuned, KNeighborsClassifier):
    """A `KNeighborsClassifier` that chooses k and the weighting by cross-validation.

    One search for the largest k serves every candidate. With a splitter, the scores and the
    choice are those of ``GridSearchCV``: among equal scores, the first candidate wins.

    Parameters
    ----------
    n_neighbors : sequence of int, default=(1, 2, ..., 30)
        The values of k to try. One that exceeds a fold's training rows scores NaN.
    weights : {"uniform", "distance"}, callable or a list of them, default="uniform"
        The weightings to try, as for `KNeighborsClassifier`.
    cv : int, splitter or iterable of splits, default=None
        As for ``GridSearchCV``, but None is exact leave-one-out from one search in all, scored
        once on the pooled predictions. A metric's ``V`` or ``VI`` then comes from all the rows.
    scoring : str or callable, default=None
        Any scikit-learn scorer. The default is accuracy.
    algorithm, leaf_size, p, metric, metric_params, n_jobs, class_weight, tie_break
        As for `KNeighborsClassifier`.

    Attributes
    ----------
    n_neighbors_ : int
        The best k, with which the model predicts.
    weights_ : str or callable
        The best weighting.
    best_score_ : float
        Their mean score. Being the best of many, it flatters a little.
    cv_results_ : dict
        The columns ``params``, ``param_n_neighbors``, ``param_weights``, ``split0_test_score``
        and so on, ``mean_test_score``, ``std_test_score`` and ``rank_test_score``.
    n_splits_ : int
        The number of scores for each candidate: 1 with ``cv=None``.
    classes_, index_ and the rest
        As for `KNeighborsClassifier`.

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
        weights: Weighting | Sequence[Weighting] = "uniform",
        cv: Any = None,
        scoring: Scoring = None,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | None = 2,
        metric: Metric = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        class_weight: ClassWeight = None,
        tie_break: str = "smallest",
    ) -> None:
        super().__init__(
            algorithm=algorithm,
            leaf_size=leaf_size,
            p=p,
            metric=metric,
            metric_params=metric_params,
            n_jobs=n_jobs,
            class_weight=class_weight,
            tie_break=tie_break,
        )
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.cv = cv
        self.scoring = scoring

    def _splits(self, X: Any, y: Any, groups: ArrayLike | None) -> Any:
        if isinstance(self.cv, Integral) and not self.outputs_2d_:
            # The codes split as the labels do, and sooner than text.
            return StratifiedKFold(self.cv).split(X, self._labels[0].codes.array, groups)
        return super()._splits(X, y, groups)

    def _predict_each_k(self, rows: Ints, weights: Floats | None, ks: Ints) -> NDArray[Any]:
        by_output = [
            running_winners(out.codes.array.take(rows), weights, len(out.classes), self.tie_break)
            for out in self._labels
        ]
        return np.array(by_output)[:, ks - 1]

    def _score_each_k(self, predicted: NDArray[Any], test: Ints) -> Floats:
        actual = np.array([out.codes.array.take(test) for out in self._labels])
        right = np.ascontiguousarray((predicted == actual[:, None]).all(axis=0))
        accuracies: Floats = np.average(right, axis=1, weights=self._weights_of(test))
        return accuracies


class KNeighborsRegressorCV(Tuned, KNeighborsRegressor):
    """A `KNeighborsRegressor` that chooses k and the weighting by cross-validation.

    One search for the largest k serves every candidate. With a splitter, the scores and the
    choice are those of ``GridSearchCV``.

    Parameters
    ----------
    n_neighbors, weights, cv
        As for `KNeighborsClassifierCV`.
    scoring : str or callable, default=None
        Any scikit-learn scorer. The default is R², the coefficient of determination.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As for `KNeighborsRegressor`.

    Attributes
    ----------
    n_neighbors_, weights_, best_score_, cv_results_, n_splits_
        As for `KNeighborsClassifierCV`.
    index_ and the rest
        As for `KNeighborsRegressor`.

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
        weights: Weighting | Sequence[Weighting] = "uniform",
        cv: Any = None,
        scoring: Scoring = None,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | None = 2,
        metric: Metric = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            algorithm=algorithm,
            leaf_size=leaf_size,
            p=p,
            metric=metric,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.cv = cv
        self.scoring = scoring

    def _predict_each_k(self, rows: Ints, weights: Floats | None, ks: Ints) -> NDArray[Any]:
        targets = np.asfortranarray(self._targets_of(rows))  # as `means` wants them
        weights = None if weights is None else np.asfortranarray(weights)
        # A running mean would not round as `predict` does, and could split equal scores.
        by_k = [means(targets[:, :k], None if weights is None else weights[:, :k]) for k in ks]
        return np.moveaxis(np.atleast_3d(np.array(by_k)), 2, 0)

    def _score_each_k(self, predicted: NDArray[Any], test: Ints) -> Floats:
        actual = self._targets_of(test).reshape(len(test), -1).T
        options = {"sample_weight": self._weights_of(test), "multioutput": "raw_values"}
        # One call scores every k, as if each were an output.
        by_output = [
            r2_score(np.tile(y, (len(by_k), 1)).T, by_k.T, **options)
            for y, by_k in zip(actual, predicted, strict=True)
        ]
        scores: Floats = np.mean(by_output, axis=0)
        return scores
