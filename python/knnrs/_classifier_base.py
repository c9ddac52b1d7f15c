"""What the two classifiers share: their labels and class weights."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics import accuracy_score

from ._attachment import require, require_array
from ._estimator import all_or_nothing, available_if
from ._knnrs import Index
from ._supervised import Supervised
from ._targets import Growing, Labels, as_numbers, times_class_factors, weigh_classes
from ._voting import Floats, Ints, probabilities, winners
from ._warnings import warn

ClassWeight: TypeAlias = str | Mapping[Any, float] | list[Mapping[Any, float]] | None

_FEWEST_ROWS_TO_SUSPECT_REGRESSION = 21


class Classifier(ClassifierMixin, Supervised):
    """Holds a `Labels` for each output."""

    class_weight: ClassWeight
    tie_break: str
    _labels: list[Labels]
    _class_factors: list[Floats] | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Index the training points and keep their labels.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features), index or estimator
            As for `NearestNeighbors.fit`.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Labels of any type that can be sorted.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each row's vote. A row of weight 0 is never a neighbour.

        Returns
        -------
        self
        """
        self._learn(X, y, sample_weight, partial=False)
        n_classes = len(self._labels[0].classes)
        if not self.outputs_2d_ and (
            _FEWEST_ROWS_TO_SUSPECT_REGRESSION <= self.n_samples_fit_ < 2 * n_classes - 1
        ):
            warn(
                "The number of unique classes is greater than 50% of the number of samples, "
                "so y may be meant for a regressor."
            )
        return self

    @available_if(lambda self: self._can_add_rows())
    @all_or_nothing
    def partial_fit(
        self, X: Any, y: ArrayLike, classes: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add training rows, with the result of a fit on all rows so far.

        Parameters that a metric takes from the data stay as the first call set them.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`. The labels may be of new classes.
        classes : array-like, or a list of them for several outputs, default=None
            Classes to list in ``classes_`` even before they have a row.

        Returns
        -------
        self

        Examples
        --------
        >>> from knnrs import KNeighborsClassifier
        >>> model = KNeighborsClassifier(1).partial_fit([[0], [5]], ["ash", "oak"])
        >>> model.partial_fit([[9]], ["elm"]).predict([[8]]).tolist()
        ['elm']
        """
        self._learn(X, y, sample_weight, partial=True)
        if classes is not None:
            declared = classes if self.outputs_2d_ else [classes]
            if len(declared) != len(self._labels) or any(
                np.ndim(some) != 1 or len(some) == 0 for some in declared
            ):
                raise ValueError("classes must be a list of labels, or one list for each output")
            pairs = zip(self._labels, declared, strict=True)
            self._set_labels([labels.with_classes(np.asarray(more)) for labels, more in pairs])
            self._set_row_weights(self._weigh_rows(self._given_weights(), all_rows_seen=False))
        return self

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the share of the queries whose class is predicted rightly.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            As for `predict`.
        y : array-like of shape (n_queries,) or (n_queries, n_outputs)
            The true labels.
        sample_weight : array-like of shape (n_queries,), default=None
            How much each query counts.

        Returns
        -------
        float
        """
        predictions, truth = self.predict(X), np.asarray(y)
        kinds = truth.dtype.kind + predictions.dtype.kind
        if "U" in kinds and kinds.strip("U") in tuple("biuf"):
            raise ValueError("y and the classes cannot be compared: one is text, the other numbers")
        if not _plainly_comparable(truth, predictions, self._labels[0].classes):
            return float(accuracy_score(y, predictions, sample_weight=sample_weight))
        # scikit-learn refuses most objects, and its checks can take longer than the search.
        right = predictions == truth
        if sample_weight is None:
            return float(right.mean())
        return float(accuracy_score(np.ones_like(right), right, sample_weight=sample_weight))

    @abstractmethod
    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class of each query."""

    def _learn_targets(self, y: NDArray[Any], append: bool) -> None:
        if y.shape[1:] == (1,):
            warn(
                "A column-vector y was passed when a 1d array was expected; use y.ravel().",
                DataConversionWarning,
            )
        outputs = [Labels.encode(column) for column in y.reshape(len(y), -1).T]
        if append:
            if len(outputs) != len(self._labels):
                raise ValueError(f"y has {len(outputs)} outputs, but had {len(self._labels)}")
            outputs = [old.plus(new) for old, new in zip(self._labels, outputs, strict=True)]
        self._set_labels(outputs)

    def _set_labels(self, outputs: list[Labels]) -> None:
        self._labels = outputs
        self.outputs_2d_ = len(outputs) > 1
        self.classes_ = self._per_output([labels.classes for labels in outputs])

    def _vote(
        self, rows: Ints, weights: Floats | None, offsets: Ints | None = None
    ) -> list[NDArray[Any]]:
        """For each output, the winning labels."""
        predictions = []
        for classes, codes in self._labels:
            best = winners(codes.array.take(rows), weights, len(classes), self.tie_break, offsets)
            predictions.append(classes.take(best))
        return predictions

    def _share(
        self, rows: Ints, weights: Floats | None, offsets: Ints | None = None
    ) -> list[NDArray[Any]]:
        """For each output, each class's share of the vote."""
        return [
            probabilities(codes.array.take(rows), weights, len(classes), offsets)
            for classes, codes in self._labels
        ]

    def _per_output(self, results: list[NDArray[Any]]) -> Any:
        """A list for several outputs, and its only item for one."""
        return results if len(results) > 1 else results[0]

    def _as_columns(self, results: list[NDArray[Any]]) -> NDArray[Any]:
        """An array with a last axis of outputs, if there are several."""
        return np.stack(results, axis=-1) if len(results) > 1 else results[0]

    def _targets_of(self, rows: Ints) -> NDArray[Any]:
        return self._as_columns([classes[codes.array[rows]] for classes, codes in self._labels])

    def _weigh_rows(self, sample_weight: Floats | None, all_rows_seen: bool) -> Floats | None:
        self._class_factors = None
        if self.class_weight is not None:
            classes = [labels.classes for labels in self._labels]
            counts = [labels.counts(sample_weight) for labels in self._labels]
            self._class_factors = weigh_classes(self.class_weight, classes, counts, all_rows_seen)
        return times_class_factors(sample_weight, self._class_factors, self._labels)

    def _state(self) -> dict[str, Any]:
        return {
            **super()._state(),
            "classes": [labels.classes for labels in self._labels],
            "codes": [labels.codes.array for labels in self._labels],
            "class_weights": self._class_factors,
        }

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        super()._restore(index, state)
        outputs = []
        for classes, codes in zip(state["classes"], state["codes"], strict=True):
            require_array(classes, "biufUSMmO", (len(classes),), "classes")
            require_array(codes, "u", (self.n_samples_fit_,), "class codes")
            require(codes.max() < len(classes), "a class for each code")
            ranks = Labels.encode(classes).codes.array
            require((ranks == np.arange(len(classes))).all(), "sorted, distinct classes")
            outputs.append(Labels(classes, Growing(codes.astype(ranks.dtype, copy=False))))
        self._set_labels(outputs)

        self._class_factors = state["class_weights"]
        if self._class_factors is not None:
            for factors, labels in zip(self._class_factors, outputs, strict=True):
                require_array(factors, "f", labels.classes.shape, "class weights")
                require(as_numbers(factors, "class_weight").min() >= 0, "weights of at least 0")
        self._set_row_weights(
            times_class_factors(self._given_weights(), self._class_factors, outputs)
        )


def _plainly_comparable(
    truth: NDArray[Any], predictions: NDArray[Any], classes: NDArray[Any]
) -> bool:
    """Whether each query has one true label, of a type that the classes have, and not a float."""
    if truth.shape != predictions.shape or truth.ndim != 1 or len(truth) == 0:
        return False
    kinds = truth.dtype.kind + classes.dtype.kind
    if "O" in kinds or "T" in kinds:
        return set(map(type, truth.tolist())) <= set(map(type, classes.tolist())) - {float}
    return kinds[0] == kinds[1] and kinds[0] in "biuU"
