"""Classification by a vote among neighbours."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._classifier_base import Classifier, ClassWeight
from ._knnrs import Index
from ._metrics import Metric
from ._supervised import KNeighborsVoting, RadiusVoting
from ._voting import Weighting
from ._warnings import warn


class KNeighborsClassifier(Classifier, KNeighborsVoting):
    """Classify by a vote among the k nearest training rows.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours that vote.
    weights : {"uniform", "distance"} or callable, default="uniform"
        Equal votes, votes of 1 / distance, or a function from an array of distances to an array
        of weights. Neighbours of infinite weight share the whole vote.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As for `NearestNeighbors`.
    class_weight : dict, list of dicts or "balanced", default=None
        Multiplies the votes of each class. ``"balanced"`` gives every class the same total
        weight. With several outputs, give a dict for each; a row gets the product.
    tie_break : {"smallest", "nearest"}, default="smallest"
        Who wins a split vote: the smallest label, or the class with the nearest neighbour.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list of them for several outputs
        The sorted labels.
    outputs_2d_ : bool
        Whether there are several outputs.
    index_, effective_metric_, effective_metric_params_
        As for `NearestNeighbors`.
    n_samples_fit_, n_features_in_, feature_names_in_
        As for `NearestNeighbors`.

    Examples
    --------
    >>> from knnrs import KNeighborsClassifier
    >>> model = KNeighborsClassifier(3).fit([[0], [1], [2], [3]], ["ash", "ash", "elm", "elm"])
    >>> model.predict([[0.9]]).tolist()
    ['ash']
    >>> model.predict_proba([[0.9]]).round(2)
    array([[0.67, 0.33]])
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
        class_weight: ClassWeight = None,
        tie_break: str = "smallest",
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.class_weight = class_weight
        self.tie_break = tie_break

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class of each query.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            The queries. None predicts each training row from the others.

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_outputs)
        """
        return self._as_columns(self._decide(X, self._vote))

    def predict_proba(self, X: Any) -> Any:
        """Give each class's share of the vote.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_queries, n_classes), or a list of them for several outputs
            The columns follow ``classes_``.
        """
        return self._per_output(self._decide(X, self._share))


class RadiusNeighborsClassifier(Classifier, RadiusVoting):
    """Classify by a vote among the training rows within a radius.

    Parameters
    ----------
    radius : float, default=1.0
        The greatest distance of a neighbour.
    weights, class_weight, tie_break
        As for `KNeighborsClassifier`. A callable gets an array with an array for each query.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As for `NearestNeighbors`.
    outlier_label : label, list of labels or "most_frequent", default=None
        The prediction for a query with no neighbour, or one for each output. With None, such a
        query is an error.

    Attributes
    ----------
    outlier_label_ : list or None
        That prediction, for each output.
    classes_, outputs_2d_
        As for `KNeighborsClassifier`.
    index_, effective_metric_, effective_metric_params_
        As for `NearestNeighbors`.
    n_samples_fit_, n_features_in_, feature_names_in_
        As for `NearestNeighbors`.

    Examples
    --------
    >>> from knnrs import RadiusNeighborsClassifier
    >>> model = RadiusNeighborsClassifier(1.0, outlier_label=0).fit([[0], [1], [5]], [0, 1, 1])
    >>> model.predict([[4.5], [50]])
    array([1, 0])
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
        outlier_label: Any = None,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        class_weight: ClassWeight = None,
        tie_break: str = "smallest",
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.radius = radius
        self.weights = weights
        self.outlier_label = outlier_label
        self.class_weight = class_weight
        self.tie_break = tie_break

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class of each query.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            The queries. None predicts each training row from the others.

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_outputs)
        """
        predictions, lonely = self._decide(X, self._vote, sort=self.tie_break == "nearest")
        for output, label, _ in self._fallbacks(lonely):
            predictions[output] = np.where(lonely, np.asarray(label), predictions[output])
        return self._as_columns(predictions)

    def predict_proba(self, X: Any) -> Any:
        """Give each class's share of the vote.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_queries, n_classes), or a list of them for several outputs
            The columns follow ``classes_``. A query with no neighbour has 1 for the outlier
            label, or all zeros if that is not a class.
        """
        shares, lonely = self._decide(X, self._share)
        for output, _, is_label in self._fallbacks(lonely):
            shares[output][lonely] = is_label
        return self._per_output(shares)

    def _fallbacks(self, lonely: NDArray[np.bool_]) -> list[tuple[int, Any, NDArray[np.bool_]]]:
        """If a query has no neighbour: each output, its outlier label and that label's class."""
        if not lonely.any():
            return []
        if self.outlier_label_ is None:
            raise ValueError(
                f"No neighbors found for test samples {np.flatnonzero(lonely)}. Use a larger "
                "radius, or set outlier_label."
            )
        fallbacks = []
        for output, label in enumerate(self.outlier_label_):
            is_label = self._labels[output].classes == label
            if not is_label.any():
                warn(
                    f"Outlier label {label} is not in training classes, so a query with no "
                    "neighbour has probability 0 for every class."
                )
            fallbacks.append((output, label, is_label))
        return fallbacks

    def _learn(self, X: Any, y: Any, sample_weight: ArrayLike | None, partial: bool) -> None:
        super()._learn(X, y, sample_weight, partial)
        label = self.outlier_label
        if isinstance(label, str) and label == "most_frequent":
            weights = self._given_weights()
            label = [out.classes[out.counts(weights).argmax()] for out in self._labels]
        self._set_outlier_label(label)

    def _set_outlier_label(self, given: Any) -> None:
        self.outlier_label_: list[Any] | None = None
        if given is None:
            return
        chosen = list(given) if np.ndim(given) else [given] * len(self._labels)
        if len(chosen) != len(self._labels):
            raise ValueError(f"outlier_label needs a label for each of {len(self._labels)} outputs")
        for label, labels in zip(chosen, self._labels, strict=True):
            if np.ndim(label) or not _can_stand_beside(label, labels.classes):
                raise TypeError(
                    f"outlier_label must be a single label of the type of y "
                    f"({labels.classes.dtype}), got {label!r}"
                )
        self.outlier_label_ = chosen

    def _state(self) -> dict[str, Any]:
        return {**super()._state(), "outlier_label": self.outlier_label_}

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        super()._restore(index, state)
        self._set_outlier_label(state["outlier_label"])


def _can_stand_beside(label: Any, classes: NDArray[Any]) -> bool:
    """Whether one array can hold both, at worst with wider items."""
    kinds = np.asarray(label).dtype.kind + classes.dtype.kind
    return kinds[0] == kinds[1] or kinds[1] == "O" or (kinds[0] in "biu" and kinds[1] in "iuf")
