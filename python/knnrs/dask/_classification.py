"""Classification over Dask arrays."""

from __future__ import annotations

from copy import deepcopy
from functools import partial
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from .._rows import Floats
from .._search.metrics import Metric
from .._votes.classes import encode, join_labels
from .._votes.growing import Growing
from .._votes.labels import ClassWeight, Labels, weigh_classes
from .._votes.targets import as_sample_weight
from .._votes.weighting import Weights
from ._base import Prepare
from ._chunks import Chunks
from ._shard import Neighbors
from ._supervised import Supervised

# The sorted classes of each output.
_Classes: TypeAlias = list[NDArray[Any]]


class KNeighborsClassifier(ClassifierMixin, Supervised):
    """Classify by a vote among the k nearest training rows, over Dask arrays.

    Parameters
    ----------
    n_neighbors, weights, class_weight, tie_break
        As for `knnrs.KNeighborsClassifier`.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As for `NearestNeighbors`, whose attributes it has too.

    Attributes
    ----------
    classes_, outputs_2d_
        As for `knnrs.KNeighborsClassifier`.

    Examples
    --------
    >>> import dask.array as da
    >>> from knnrs.dask import KNeighborsClassifier
    >>> X = da.arange(4, chunks=2).reshape(-1, 1)
    >>> model = KNeighborsClassifier(3).fit(X, ["ash", "ash", "elm", "elm"])
    >>> model.predict([[0.9]]).compute().tolist()
    ['ash']
    """

    score = Supervised.score  # The mixin's would bring the labels to the client.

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
        class_weight: ClassWeight = None,
        tie_break: str = "smallest",
    ) -> None:
        super().__init__(n_neighbors, algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.weights = weights
        self.class_weight = class_weight
        self.tie_break = tie_break

    def predict(self, X: Any) -> da.Array:
        """Predict the class of each query, lazily.

        Parameters
        ----------
        X : Dask array or array-like of shape (n_queries, n_features), or None
            The queries. None predicts each training row from the others.

        Returns
        -------
        Dask array of shape (n_queries,) or (n_queries, n_outputs)
        """
        found = self._nearest(X, None, with_targets=True)
        elect = partial(_elect, _without_rows(self._classes), self.weights, self.tie_break)
        outputs = found.array(elect, (len(self._classes),), self._classes[0].dtype)
        return outputs if self.outputs_2d_ else outputs[:, 0]

    def predict_proba(self, X: Any) -> Any:
        """Give each class's share of the vote, lazily.

        Parameters
        ----------
        X : Dask array or array-like of shape (n_queries, n_features), or None
            As for `predict`.

        Returns
        -------
        Dask array of shape (n_queries, n_classes), or a list of them for several outputs
            The columns follow ``classes_``.
        """
        found = self._nearest(X, None, with_targets=True)
        labels = _without_rows(self._classes)
        shares = [
            found.array(partial(_share, labels, output, self.weights), (count,), np.float64)
            for output, count in enumerate(map(len, self._classes))
        ]
        return shares if self.outputs_2d_ else shares[0]

    def _study_targets(self, sizes: tuple[int, ...], y: Any, sample_weight: Any) -> Prepare:
        seen = zip(*Chunks(sizes, y).gather(_classes_in), strict=True)
        classes = self._classes = [encode(join_labels(*parts))[0] for parts in seen]
        self.outputs_2d_ = len(classes) > 1
        self.classes_ = classes if self.outputs_2d_ else classes[0]
        factors = None
        if self.class_weight is not None:
            counts = Chunks(sizes, y, sample_weight).fold(partial(_add_counts, classes))
            factors = weigh_classes(self.class_weight, classes, counts)
        return partial(_as_codes, classes, factors)

    @staticmethod
    def _score_sums(y: Any, predictions: Any, weights: Floats) -> tuple[Any, ...]:
        _labels_in(y)  # Names the row of a missing label.
        return accuracy_score(y, predictions, normalize=False, sample_weight=weights), weights.sum()

    @staticmethod
    def _score_from(*sums: NDArray[Any]) -> float:
        right, weight = sums
        return float(right.sum() / weight.sum())


def _labels_in(y: NDArray[Any], sample_weight: Any = None) -> Labels:
    flat = y.ravel() if y.shape[1:] == (1,) else y
    return Labels.of(flat, as_sample_weight(sample_weight, len(y)))


def _classes_in(y: NDArray[Any]) -> _Classes:
    return _labels_in(y).classes


def _without_rows(classes: _Classes) -> Labels:
    return Labels(classes, Growing(np.empty((0, len(classes)), np.uint8)), None)


def _add_counts(
    classes: _Classes, counts: list[Floats] | None, y: NDArray[Any], sample_weight: Any
) -> list[Floats]:
    labels = _labels_in(y, sample_weight).with_classes(classes)
    totals = deepcopy(counts) or [np.zeros(len(some)) for some in classes]
    for total, codes in zip(totals, labels.encoded.T, strict=True):
        np.add.at(total, codes, 1.0 if labels.sample_weight is None else labels.sample_weight)
    return totals


def _as_codes(
    classes: _Classes, factors: list[Floats] | None, y: NDArray[Any], sample_weight: Any
) -> tuple[NDArray[Any], Floats | None]:
    labels = _labels_in(y, sample_weight).with_classes(classes).with_class_factors(factors)
    return labels.encoded, labels.row_weights


def _elect(labels: Labels, weights: Weights, tie_break: str, found: Neighbors) -> NDArray[Any]:
    return np.column_stack(labels.elect(found.votes(weights), tie_break))


def _share(labels: Labels, output: int, weights: Weights, found: Neighbors) -> Floats:
    return labels.shares(found.votes(weights))[output]
