"""The methods that the classifiers share."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from .._knnrs import Index
from .._votes.labels import ClassWeight, Labels, per_output, weigh_classes
from .._votes.targets import as_array
from .._warnings import warn
from .base import Estimator
from .decorators import all_or_nothing, available_if, hide_sample_weight
from .explanation import Explanation
from .supervised import can_add_rows, explain, learn_rows, require_voters

# As in scikit-learn, so that the same targets draw the warning.
_FEWEST_ROWS_TO_SUSPECT_REGRESSION = 21


class ClassificationMixin(ClassifierMixin, Estimator):
    """Learns `Labels`."""

    __metadata_request__fit = {"sample_weight": False}  # noqa: RUF012 (scikit-learn only reads it)

    class_weight: ClassWeight
    tie_break: str

    _targets: Labels
    classes_: Any
    outputs_2d_: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @hide_sample_weight
    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Index the training points and keep their labels.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features), index or estimator
            The points or, under ``metric="precomputed"``, their distances to each other. An index
            or a fitted estimator is searched as it is now, under its own metric.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Labels of any type that can be sorted.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each row's vote. A row of weight 0 is never a neighbour. It is not in the
            signature, where other tools would take a weight of 2 for two copies of a row.

        Returns
        -------
        self
        """
        self._learn(X, y, sample_weight, partial=False)
        n_classes = len(self._targets.classes[0])
        if not self.outputs_2d_ and (
            _FEWEST_ROWS_TO_SUSPECT_REGRESSION <= self.n_samples_fit_ < 2 * n_classes - 1
        ):
            warn(
                "The number of unique classes is greater than 50% of the number of samples, "
                "so y may be meant for a regressor."
            )
        return self

    @available_if(can_add_rows)
    @all_or_nothing
    def partial_fit(
        self, X: Any, y: ArrayLike, classes: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add training rows, with the result of a fit on all rows so far.

        Parameters that a metric takes from the data stay as the first call set them.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The new points.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their labels, which may be of new classes.
        classes : array-like, or a list of them for several outputs, default=None
            Classes to list in ``classes_`` even before they have a row.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each new row's vote.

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
            outputs = classes if self.outputs_2d_ else [classes]
            declared = [as_array(some, "classes") for some in outputs]
            if len(declared) != len(self._targets.classes) or any(
                some.ndim != 1 or len(some) == 0 for some in declared
            ):
                raise ValueError("classes must be a list of labels, or one list for each output")
            labels = self._targets.with_classes(declared)
            self._set_labels(self._weigh_classes(labels, all_classes_seen=False))
        return self

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the share of the queries whose class is predicted rightly.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            The queries. None stands for each training row, with that row itself left out.
        y : array-like of shape (n_queries,) or (n_queries, n_outputs)
            The true labels.
        sample_weight : array-like of shape (n_queries,), default=None
            How much each query counts.

        Returns
        -------
        float
        """
        predictions = self.predict(X)
        truth = as_array(y, "y")
        kinds = truth.dtype.kind + predictions.dtype.kind
        if "U" in kinds and kinds.strip("U") in tuple("biuf"):
            raise ValueError("y and the classes cannot be compared: one is text, the other numbers")
        if not _plainly_comparable(truth, predictions, self._targets.classes[0]):
            return float(accuracy_score(y, predictions, sample_weight=sample_weight))
        # scikit-learn refuses most objects, and its checks can take longer than the search.
        right = predictions == truth
        if sample_weight is None:
            return float(right.mean())
        weights = as_array(sample_weight, "sample_weight")
        return float(accuracy_score(np.ones_like(right), right, sample_weight=weights))

    def explain(self, X: Any) -> Explanation:
        """Show the neighbours that decide each prediction.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            The queries. None stands for each training row, with that row itself left out.

        Returns
        -------
        Explanation
            The neighbours' ``rows``, ``points``, ``distances``, ``targets`` and vote ``weights``,
            nearest first. It prints as a table for each query.

        Examples
        --------
        >>> from knnrs import KNeighborsClassifier
        >>> model = KNeighborsClassifier(2).fit([[0], [1], [5]], ["ash", "elm", "oak"])
        >>> model.explain([[4]]).targets.tolist()
        [['oak', 'elm']]
        """
        return explain(self, X, allow_silence=self._setting("outlier_label_") is not None)

    def _learn(self, X: Any, y: Any, sample_weight: ArrayLike | None, partial: bool) -> None:
        labels = learn_rows(self, Labels, X, y, sample_weight, partial)
        self._set_labels(self._weigh_classes(labels, all_classes_seen=not partial))
        if not partial:
            require_voters(self)

    def _weigh_classes(self, labels: Labels, all_classes_seen: bool) -> Labels:
        if self.class_weight is None:
            return labels.with_class_factors(None)
        totals = labels.class_totals()
        factors = weigh_classes(self.class_weight, labels.classes, totals, all_classes_seen)
        return labels.with_class_factors(factors)

    def _set_labels(self, labels: Labels) -> None:
        self._set_targets(labels)
        self.classes_ = per_output(labels.classes)
        self.outputs_2d_ = len(labels.classes) > 1

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        super()._restore(index, state)
        self._set_labels(Labels.from_state(state, self.n_samples_fit_))


def _plainly_comparable(
    truth: NDArray[Any], predictions: NDArray[Any], classes: NDArray[Any]
) -> bool:
    """Whether each query has one true label, of a type that the classes have, and not a float."""
    if truth.shape != predictions.shape or truth.ndim != 1 or len(truth) == 0:
        return False
    kinds = truth.dtype.kind + classes.dtype.kind
    if "O" in kinds or "T" in kinds:
        return set(map(type, truth.tolist())) <= set(map(type, classes.tolist())) - {float}
    return set(kinds) <= set("iu") or kinds in ("bb", "UU")
