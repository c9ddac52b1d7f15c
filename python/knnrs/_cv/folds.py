"""The model of one fold, which searches once and then answers for any k and weighting."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from .._estimators.base import Estimator
from .._estimators.classifiers import KNeighborsClassifier
from .._estimators.regressors import KNeighborsRegressor
from .._input._frames import wrap
from .._rows import Floats, Ints
from .._votes.labels import Labels


class HeldOutMixin(Estimator):
    """An ordinary estimator to a scorer, but it remembers the neighbours of the held-out rows."""

    _held_out: Any
    _leaves_one_out: bool
    _distances: Floats | None
    _rows: Ints

    def hold_out(self, X: Any, k: int, return_distance: bool, leave_one_out: bool) -> None:
        """Search for the held-out rows. Under `leave_one_out` they are the training rows."""
        self._held_out = X
        self._leaves_one_out = leave_one_out
        queries = None if leave_one_out else X
        self._distances, self._rows = super()._find_nearest(queries, k, return_distance)

    def _find_nearest(
        self, X: Any, k: Any, return_distance: bool, and_next: bool = False
    ) -> tuple[Any, Ints]:
        is_held_out = X is self._held_out or (self._leaves_one_out and self._has_same_rows(X))
        if self._leaves_one_out and not is_held_out:
            raise ValueError(
                "With cv=None, a scorer must predict all of the X that it is given, or a row "
                "could be its own neighbour. To score other points, pass a splitter as cv."
            )
        width = self._setting("n_neighbors") if k is None else k
        if and_next and width < self._search.n_eligible - self._leaves_one_out:
            width += 1
        has_distances = self._distances is not None or not return_distance
        if not (is_held_out and has_distances and width <= self._rows.shape[1]):
            queries = None if self._leaves_one_out else X
            return super()._find_nearest(queries, k, return_distance, and_next)
        # Ties go by row, so the k nearest are always the first k of a longer search.
        distances = None if self._distances is None else self._distances[:, :width].copy()
        return distances, self._rows[:, :width].copy()

    def _has_same_rows(self, X: Any) -> bool:
        if X is None or np.shape(X) != np.shape(self._held_out):
            return False
        ours = self._check_queries(self._held_out)
        theirs = self._check_queries(X)
        if issparse(ours) or issparse(theirs):
            return issparse(ours) and issparse(theirs) and not (ours != theirs).nnz
        return np.array_equal(ours, theirs, equal_nan=True)


class FoldClassifier(HeldOutMixin, KNeighborsClassifier):
    def hold_out(self, X: Any, k: int, return_distance: bool, leave_one_out: bool) -> None:
        super().hold_out(X, k, return_distance, leave_one_out)
        if leave_one_out and self.class_weight == "balanced":
            labels = self._targets
            self._targets = _BalancedLeaveOneOut(
                labels.classes, labels._encoded, labels._sample_weight
            )


class FoldRegressor(HeldOutMixin, KNeighborsRegressor):
    pass


class _BalancedLeaveOneOut(Labels):
    """Labels whose classes are balanced anew for each query, as if its own row were not there."""

    def weights_of(self, rows: Ints) -> Floats:
        """`rows` has the neighbours of each training row in turn."""
        own = np.ones(len(rows)) if self.sample_weight is None else self.sample_weight
        weights: Floats = own.take(rows)
        for codes, totals in zip(self.encoded.T, self.class_totals(), strict=True):
            left = totals.take(codes) - own
            n_classes = np.count_nonzero(totals) - ((left == 0) & (own > 0))
            shares = (totals.sum() - own) / n_classes
            theirs = codes.take(rows)
            sizes = np.where(theirs == codes[:, None], left[:, None], totals.take(theirs))
            weights = shares[:, None] / sizes * weights
        return weights


class Split(NamedTuple):
    """The numbers of the training rows and of the test rows."""

    train: Ints
    test: Ints


class Fold(NamedTuple):
    """A model of the rows `train`, and the rows `test` that it is scored on."""

    model: HeldOutMixin
    train: Ints
    test: Ints
    X_test: Any


def is_frame(data: Any) -> bool:
    """Whether this is a frame or a series in memory, which a scorer gets as it came."""
    return wrap(data) is not None


def rows_of(data: Any, rows: Ints) -> Any:
    if isinstance(data, np.ndarray):
        return data.take(rows, axis=0)
    frame: Any = wrap(data)
    return data[rows] if frame is None else frame[rows].to_native()
