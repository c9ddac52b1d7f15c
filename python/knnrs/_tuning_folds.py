"""The model of one fold, which searches once and then answers for any k and weighting."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import issparse

from ._classification import KNeighborsClassifier
from ._regression import KNeighborsRegressor
from ._supervised import KNeighborsVoting
from ._voting import Floats, Ints, vote_weights


class FoldModel(KNeighborsVoting):
    """An ordinary estimator to a scorer, but it remembers the neighbours of the held-out rows."""

    n_neighbors: int
    _held_out: Any
    _leaves_one_out: bool
    _distances: Floats | None
    _rows: Ints

    def hold_out(self, X: Any, k: int, measure: bool, leave_one_out: bool) -> None:
        """Search for the held-out rows. Under `leave_one_out` they are the training rows."""
        self._held_out, self._leaves_one_out = X, leave_one_out
        self._distances, self._rows = super()._nearest(None if leave_one_out else X, k, measure)

    def held_out_voters(self) -> tuple[Ints, Floats | None]:
        """The rows and vote weights of all the neighbours that were found."""
        return self._rows, self._weigh_votes(self._distances, self._rows)

    def _nearest(self, X: Any, k: Any, return_distance: bool) -> tuple[Any, Ints]:
        k = self.n_neighbors if k is None else k
        is_held_out = X is self._held_out or (self._leaves_one_out and _equal(X, self._held_out))
        if is_held_out and self._distances is not None and k <= self._rows.shape[1]:
            # Ties go by row, so the k nearest are always the first k of a longer search.
            return self._distances[:, :k].copy(), self._rows[:, :k].copy()
        if self._leaves_one_out and not is_held_out:
            raise ValueError(
                "With cv=None, a scorer must predict all of the X that it is given, or a row "
                "could be its own neighbour. To score other points, pass a splitter as cv."
            )
        return super()._nearest(None if self._leaves_one_out else X, k, return_distance)


class FoldClassifier(FoldModel, KNeighborsClassifier):
    def _weigh_votes(
        self, distances: Floats | None, rows: Ints, offsets: Ints | None = None
    ) -> Floats | None:
        if self._leaves_one_out and self.class_weight == "balanced":
            return vote_weights(distances, self.weights, self._balanced_without_query(rows))
        return super()._weigh_votes(distances, rows, offsets)

    def _balanced_without_query(self, rows: Ints) -> Floats:
        """Each neighbour's weight, with the classes balanced as if its query were not there."""
        given = self._given_weights()
        own = np.ones(len(rows)) if given is None else given
        weights: Floats = own.take(rows)
        for labels in self._labels:
            codes, counts = labels.codes.array, labels.counts(given)
            left = counts.take(codes) - own
            n_classes = np.count_nonzero(counts) - ((left == 0) & (own > 0))
            shares = (counts.sum() - own) / n_classes
            theirs = codes.take(rows)
            sizes = np.where(theirs == codes[:, None], left[:, None], counts.take(theirs))
            weights = shares[:, None] / sizes * weights
        return weights


class FoldRegressor(FoldModel, KNeighborsRegressor):
    pass


def _equal(X: Any, other: Any) -> bool:
    if X is None or np.shape(X) != np.shape(other):
        return False
    if issparse(X) or issparse(other):
        return issparse(X) and issparse(other) and not (other != X).nnz
    return np.array_equal(np.asarray(X, float), np.asarray(other, float), equal_nan=True)
