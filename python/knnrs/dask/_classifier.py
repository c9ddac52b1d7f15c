"""Classification over Dask arrays."""

from copy import deepcopy
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from .._io.require import require_array
from .._rows import Floats
from .._search.metrics import Metric
from .._votes.classes import encode, join_labels
from .._votes.growing import Growing
from .._votes.labels import ClassWeight, Labels, per_output, weigh_classes
from .._votes.layout import Votes
from .._votes.targets import as_array, as_sample_weight
from .._votes.weighting import Weights
from ._chunks import Chunks
from ._estimator import public
from ._fitting import Encode
from ._supervised import Supervised

# The sorted classes of each output.
type _Classes = list[NDArray[Any]]


@public
class KNeighborsClassifier(ClassifierMixin, Supervised):
    """Classify by a vote among the k nearest training rows, over Dask arrays.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours that vote.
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
    class_weight : dict, list of dicts or "balanced", default=None
        Multiplies the votes of each class. ``"balanced"`` gives every class the same total
        weight. With several outputs, give a dict for each; a row gets the product.
    tie_break : {"smallest", "nearest"}, default="smallest"
        Who wins a split vote: the smallest label, or the class with the nearest neighbour.
    bandwidth : float, default=None
        A kernel weighs by kernel(distance / bandwidth). None is each query's distance to its
        neighbour k + 1. Where all of a query's weights are 0, its neighbours count alike.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list of them for several outputs
        The sorted labels.
    outputs_2d_ : bool
        Whether there are several outputs.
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
    >>> from knnrs.dask import KNeighborsClassifier
    >>> X = da.arange(4, chunks=2).reshape(-1, 1)
    >>> model = KNeighborsClassifier(3).fit(X, ["ash", "ash", "elm", "elm"])
    >>> model.predict([[0.9]]).compute().tolist()
    ['ash']
    """

    _classes: _Classes
    classes_: Any
    outputs_2d_: bool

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
        bandwidth: float | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.class_weight = class_weight
        self.tie_break = tie_break
        self.bandwidth = bandwidth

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
        poll = self._poll(X)
        elect = partial(_elect, _without_rows(self._classes), self.tie_break)
        outputs = poll.array(elect, (len(self._classes),), self._classes[0].dtype)
        return outputs if self.outputs_2d_ else outputs[:, 0]

    def predict_proba(self, X: Any) -> Any:
        """Give each class's share of the vote, lazily.

        Parameters
        ----------
        X : Dask array or array-like of shape (n_queries, n_features), or None
            The queries. None stands for each training row, with that row itself left out.

        Returns
        -------
        Dask array of shape (n_queries, n_classes), or a list of them for several outputs
            The columns follow ``classes_``.
        """
        poll = self._poll(X)
        labels = _without_rows(self._classes)
        shares = [
            poll.array(partial(_share, labels, output), (count,), np.float64)
            for output, count in enumerate(map(len, self._classes))
        ]
        return per_output(shares)

    def _study_targets(self, sizes: tuple[int, ...], y: Any, sample_weight: Any) -> Encode:
        seen = zip(*Chunks(sizes, y).gather(_classes_in), strict=True)
        classes = [encode(join_labels(*parts))[0] for parts in seen]
        self._set_classes(classes)
        factors = None
        if self.class_weight is not None:
            counts = Chunks(sizes, y, sample_weight).fold(partial(_add_counts, classes))
            factors = weigh_classes(self.class_weight, classes, counts)
        return partial(_as_codes, classes, factors)

    def _set_classes(self, classes: _Classes) -> None:
        self._classes = classes
        self.classes_ = per_output(classes)
        self.outputs_2d_ = len(classes) > 1

    def _description(self) -> dict[str, Any]:
        return {**super()._description(), "classes": self._classes}

    def _restore_description(self, state: dict[str, Any]) -> None:
        super()._restore_description(state)
        for classes in state["classes"]:
            require_array(classes, "biufUSMmO", (len(classes),), "classes")
        self._set_classes(list(state["classes"]))

    @staticmethod
    def _score_sums(y: Any, predictions: Any, weights: Floats) -> tuple[Any, ...]:
        _labels_in(y)  # Names the row of a missing label.
        return accuracy_score(y, predictions, normalize=False, sample_weight=weights), weights.sum()

    @staticmethod
    def _score_from(*sums: NDArray[Any]) -> float:
        right, weight = sums
        return float(right.sum() / weight.sum())


def _labels_in(y: NDArray[Any], sample_weight: Any = None) -> Labels:
    labels = as_array(y, "y")  # Refuses a masked label.
    flat = labels.ravel() if labels.shape[1:] == (1,) else labels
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


def _elect(labels: Labels, tie_break: str, votes: Votes) -> NDArray[Any]:
    return np.column_stack(labels.elect(votes, tie_break))


def _share(labels: Labels, output: int, votes: Votes) -> Floats:
    return labels.shares(votes)[output]
