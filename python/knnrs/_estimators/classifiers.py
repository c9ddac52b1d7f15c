"""Classification by a vote among neighbours."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._io.pickles import public
from .._knnrs import Index
from .._rows import Flags
from .._search.metrics import Metric
from .._votes.classes import common_type
from .._votes.labels import ClassWeight, as_columns, per_output
from .._votes.weighting import Weights
from .._warnings import warn
from .classification import ClassificationMixin
from .queries import KNeighborsMixin, RadiusNeighborsMixin
from .supervised import Decision, poll_nearest, poll_within


@public
class KNeighborsClassifier(ClassificationMixin, KNeighborsMixin):
    """Classify by a vote among the k nearest training rows.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours that vote.
    weights : str or callable, default="uniform"
        How a neighbour's distance weighs its say: ``"uniform"`` for not at all, ``"distance"``
        for 1 / distance, the name of a kernel (``"gaussian"``, ``"exponential"``, ``"tophat"``,
        ``"epanechnikov"``, ``"linear"``, ``"cosine"``), or a function from an array of distances
        to an array of weights. Neighbours of infinite weight, such as exact matches under
        ``"distance"``, decide alone.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        The index. All give the same neighbours; ``"auto"`` picks the fastest for the data.
    leaf_size : int, default=None
        The most points in a leaf of a tree. None means 64.
    p : float, default=2
        The power of the Minkowski metric: 1 is Manhattan, and 2 is Euclidean.
    metric : str or callable, default="minkowski"
        A name in `VALID_METRICS`, or a function of two points. ``"gower"`` takes a frame of
        numbers, text, dates and gaps as it is. Under ``"precomputed"``, the input is distances to
        the training rows: a dense matrix, or a sparse graph whose stored entries are neighbours.
    metric_params : dict, default=None
        Further arguments of the metric.
    n_jobs : int, default=None
        The number of threads. None means every core that the process may use.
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
        winners = poll_nearest(self, X, lambda votes: self._targets.elect(votes, self.tie_break))
        return as_columns(winners)

    def predict_proba(self, X: Any) -> Any:
        """Give each class's share of the vote.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            The queries. None stands for each training row, with that row itself left out.

        Returns
        -------
        ndarray of shape (n_queries, n_classes), or a list of them for several outputs
            The columns follow ``classes_``.
        """
        return per_output(poll_nearest(self, X, lambda votes: self._targets.shares(votes)))


@public
class RadiusNeighborsClassifier(ClassificationMixin, RadiusNeighborsMixin):
    """Classify by a vote among the training rows within a radius.

    Parameters
    ----------
    radius : float, default=1.0
        The greatest distance of a neighbour.
    weights : str or callable, default="uniform"
        How a neighbour's distance weighs its say: ``"uniform"`` for not at all, ``"distance"``
        for 1 / distance, the name of a kernel (``"gaussian"``, ``"exponential"``, ``"tophat"``,
        ``"epanechnikov"``, ``"linear"``, ``"cosine"``), or a function from an array of distances
        to an array of weights. Neighbours of infinite weight, such as exact matches under
        ``"distance"``, decide alone.
        A function gets an array with an array for each query.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        The index. All give the same neighbours; ``"auto"`` picks the fastest for the data.
    leaf_size : int, default=None
        The most points in a leaf of a tree. None means 64.
    p : float, default=2
        The power of the Minkowski metric: 1 is Manhattan, and 2 is Euclidean.
    metric : str or callable, default="minkowski"
        A name in `VALID_METRICS`, or a function of two points. ``"gower"`` takes a frame of
        numbers, text, dates and gaps as it is. Under ``"precomputed"``, the input is distances to
        the training rows: a dense matrix, or a sparse graph whose stored entries are neighbours.
    outlier_label : label, list of labels or "most_frequent", default=None
        The prediction for a query with no neighbour, or whose neighbours all weigh 0. Give a list
        for several outputs. With None, a query with no neighbour is an error.
    metric_params : dict, default=None
        Further arguments of the metric.
    n_jobs : int, default=None
        The number of threads. None means every core that the process may use.
    class_weight : dict, list of dicts or "balanced", default=None
        Multiplies the votes of each class. ``"balanced"`` gives every class the same total
        weight. With several outputs, give a dict for each; a row gets the product.
    tie_break : {"smallest", "nearest"}, default="smallest"
        Who wins a split vote: the smallest label, or the class with the nearest neighbour.
    bandwidth : float, default=None
        A kernel weighs by kernel(distance / bandwidth). None is the radius.

    Attributes
    ----------
    outlier_label_ : list or None
        The prediction for a query with no neighbour, for each output.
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
    >>> from knnrs import RadiusNeighborsClassifier
    >>> model = RadiusNeighborsClassifier(1.0, outlier_label=0).fit([[0], [1], [5]], [0, 1, 1])
    >>> model.predict([[4.5], [50]])
    array([1, 0])
    """

    outlier_label_: list[Any] | None

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | None = 2,
        metric: Metric = "minkowski",
        outlier_label: Any = None,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        class_weight: ClassWeight = None,
        tie_break: str = "smallest",
        bandwidth: float | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.radius = radius
        self.weights = weights
        self.outlier_label = outlier_label
        self.class_weight = class_weight
        self.tie_break = tie_break
        self.bandwidth = bandwidth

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
        winners, lonely = self._poll(X, lambda votes: self._targets.elect(votes, self.tie_break))
        for output, label in enumerate(self._labels_for(lonely)):
            kind = common_type(winners[output], np.array([label]))
            winners[output] = winners[output].astype(kind)
            winners[output][lonely] = label
        return as_columns(winners)

    def predict_proba(self, X: Any) -> Any:
        """Give each class's share of the vote.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            The queries. None stands for each training row, with that row itself left out.

        Returns
        -------
        ndarray of shape (n_queries, n_classes), or a list of them for several outputs
            The columns follow ``classes_``. A query with no neighbour has 1 for the outlier
            label, or all zeros if that is not a class.
        """
        shares, lonely = self._poll(X, lambda votes: self._targets.shares(votes))
        for output, label in enumerate(self._labels_for(lonely)):
            shares[output][lonely] = self._targets.classes[output] == label
        return per_output(shares)

    def _poll(self, X: Any, decide: Decision) -> tuple[list[NDArray[Any]], Flags]:
        self._require_fitted()
        in_order = self.tie_break == "nearest"
        return poll_within(self, X, decide, in_order, allow_silence=self.outlier_label_ is not None)

    def _labels_for(self, lonely: Flags) -> list[Any]:
        """The outlier label of each output, if any query needs them."""
        if not lonely.any():
            return []
        if self.outlier_label_ is None:
            raise ValueError(
                f"No neighbors found for test samples {np.flatnonzero(lonely)}. Use a larger "
                "radius, or set outlier_label."
            )
        for label, classes in zip(self.outlier_label_, self._targets.classes, strict=True):
            if not (classes == label).any():
                warn(
                    f"Outlier label {label} is not in training classes, so a query with no "
                    "neighbour has probability 0 for every class."
                )
        return self.outlier_label_

    def _learn(self, X: Any, y: Any, sample_weight: ArrayLike | None, partial: bool) -> None:
        super()._learn(X, y, sample_weight, partial)
        label = self.outlier_label
        if isinstance(label, str) and label == "most_frequent":
            outputs = zip(self._targets.classes, self._targets.class_totals(), strict=True)
            label = [classes[totals.argmax()] for classes, totals in outputs]
        self.outlier_label_ = _for_each_output(label, self._targets.classes)

    def _state(self) -> dict[str, Any]:
        return {**super()._state(), "outlier_label": self.outlier_label_}

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        super()._restore(index, state)
        self.outlier_label_ = _for_each_output(state["outlier_label"], self._targets.classes)


def _for_each_output(given: Any, outputs: list[NDArray[Any]]) -> list[Any] | None:
    """The checked outlier label of each output, given the classes of each."""
    if given is None:
        return None
    labels = list(given) if np.ndim(given) else [given] * len(outputs)
    if len(labels) != len(outputs):
        raise ValueError(f"outlier_label needs a label for each of {len(outputs)} outputs")
    for label, classes in zip(labels, outputs, strict=True):
        if np.ndim(label) or not _can_stand_beside(label, classes):
            raise TypeError(
                f"outlier_label must be a single label of the type of y ({classes.dtype}), "
                f"got {label!r}"
            )
    return labels


def _can_stand_beside(label: Any, classes: NDArray[Any]) -> bool:
    """Whether one array can hold both, at worst with wider items."""
    kinds = np.asarray(label).dtype.kind + classes.dtype.kind
    return kinds[0] == kinds[1] or kinds[1] == "O" or (kinds[0] in "biu" and kinds[1] in "iuf")
