"""What classifiers and regressors share: weighted rows, `partial_fit` and the neighbours' say."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from ._attachment import require_array
from ._explanation import Explanation
from ._knnrs import Index
from ._neighbors import KNeighborsMixin, NeighborsBase, RadiusNeighborsMixin
from ._search import BLOCK_SIZE, Ragged, counting_from, in_cache
from ._targets import Growing, as_sample_weight, as_targets
from ._voting import Floats, Ints, Weighting, needs_distances, split_by_query, vote_weights

# A radius can take in every row, so blocks of queries start small and grow as results allow.
_FIRST_BLOCK = 64
_BLOCK_GROWTH = 8


class Decision(Protocol):
    """From the neighbours, in a layout of `_voting`, to arrays with a row for each query."""

    def __call__(
        self, rows: Ints, weights: Floats | None, offsets: Ints | None = None, /
    ) -> list[NDArray[Any]]: ...


class Supervised(NeighborsBase, ABC):
    """An estimator whose training rows each have a target and a weight."""

    weights: Weighting
    _sample_weight: Growing | None
    _row_weights: Floats | None  # Sample weight times class weight.

    @property
    def _weighting(self) -> Weighting:
        return self.weights

    @abstractmethod
    def _learn_targets(self, y: NDArray[Any], append: bool) -> None:
        """Keep `y`, in place of the targets so far or after them."""

    @abstractmethod
    def _targets_of(self, rows: Ints) -> NDArray[Any]:
        """The targets of these rows, as the user gave them."""

    def _weigh_rows(self, sample_weight: Floats | None, all_rows_seen: bool) -> Floats | None:
        """The weight of each row, once the targets are known."""
        return sample_weight

    def _can_add_rows(self) -> bool:
        if self.metric == "precomputed":
            raise AttributeError("partial_fit is not available when metric='precomputed'")
        return True

    def _learn(self, X: Any, y: Any, sample_weight: ArrayLike | None, partial: bool) -> None:
        append = partial and hasattr(self, "_search")
        n_old = self.n_samples_fit_ if append else 0
        if append:
            self._check_parameters()
            if X is None:
                raise TypeError("X must be the rows to add, got None")
            X = self._check_queries(X)
            self._set_search(self._search.plus(X, self.n_jobs) if X.shape[0] else self._search)
        else:
            self._fit_points(X)
        n_new = self.n_samples_fit_ - n_old
        y = as_targets(y, n_new, self)
        weights = as_sample_weight(sample_weight, n_new)
        if n_new == 0:
            return

        self._learn_targets(y, append)
        if not append:
            self._sample_weight = None if weights is None else Growing(weights)
        elif weights is not None or self._sample_weight is not None:
            earlier = self._sample_weight or Growing(np.ones(n_old))
            self._sample_weight = earlier.plus(np.ones(n_new) if weights is None else weights)
        self._set_row_weights(self._weigh_rows(self._given_weights(), not partial))
        if self._search.n_eligible == 0 and not partial:
            raise ValueError("every row has a weight of zero, so none can be a neighbour")

    def _given_weights(self) -> Floats | None:
        return None if self._sample_weight is None else self._sample_weight.array

    def _set_row_weights(self, weights: Floats | None) -> None:
        self._row_weights = weights
        self._search = self._search.among(None if weights is None else weights > 0)

    def _weigh_votes(
        self, distances: Floats | None, rows: Ints, offsets: Ints | None = None
    ) -> Floats | None:
        factors = None if self._row_weights is None else self._row_weights.take(rows)
        return vote_weights(distances, self._weighting, factors, offsets)

    def _explain(self, distances: Any, rows: Ints, weights: Floats | None) -> Explanation:
        points = None if self.index_ is None else self._search.points(rows)
        weights = np.ones(rows.shape) if weights is None else weights
        return Explanation(rows, points, distances, self._targets_of(rows), weights)

    def _state(self) -> dict[str, Any]:
        return {**super()._state(), "sample_weight": self._given_weights()}

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        super()._restore(index, state)
        weights = state["sample_weight"]
        if weights is not None:
            require_array(weights, "f", (self.n_samples_fit_,), "sample weights")
        weights = as_sample_weight(weights, self.n_samples_fit_)
        self._sample_weight = None if weights is None else Growing(weights)
        self._set_row_weights(weights)


class KNeighborsVoting(Supervised, KNeighborsMixin):
    """Each query's k nearest rows have a say."""

    def explain(self, X: Any) -> Explanation:
        """Show the neighbours that decide each prediction.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            The queries, as for `predict`.

        Returns
        -------
        Explanation
            The neighbours' ``rows``, ``points``, ``distances``, ``targets`` and vote ``weights``,
            nearest first. It prints as a table for each query.

        Examples
        --------
        >>> from knnrs import KNeighborsRegressor
        >>> model = KNeighborsRegressor(2, weights="distance").fit([[0], [1], [5]], [10, 20, 30])
        >>> explanation = model.explain([[3]])
        >>> explanation.targets, explanation.weights
        (array([[20., 30.]]), array([[0.5, 0.5]]))
        """
        distances, rows = self._nearest(X, None, True)
        return self._explain(distances, rows, self._weigh_votes(distances, rows))

    def _decide(self, X: Any, decide: Decision) -> list[NDArray[Any]]:
        """Apply `decide` to the neighbours of each query."""
        self._require_fitted()
        distances, rows = self._nearest(X, None, needs_distances(self._weighting))
        return in_cache(decide, rows, self._weigh_votes(distances, rows))


class RadiusVoting(Supervised, RadiusNeighborsMixin):
    """The rows within a radius of each query have a say."""

    def explain(self, X: Any) -> Explanation:
        """Show the neighbours that decide each prediction.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            The queries, as for `predict`.

        Returns
        -------
        Explanation
            The neighbours' ``rows``, ``points``, ``distances``, ``targets`` and vote ``weights``,
            nearest first, each as one array for each query. It prints as a table for each query.

        Examples
        --------
        >>> from knnrs import RadiusNeighborsRegressor
        >>> model = RadiusNeighborsRegressor(3.0).fit([[0], [1], [5]], [10, 20, 30])
        >>> model.explain([[4]])[0].targets
        array([30., 20.])
        """
        found = self._within(X, None, True, True)
        weights = self._weigh_votes(found.distances, found.rows, _without_empty(found.offsets))
        flat = self._explain(found.distances, found.rows, weights)
        columns: list[Any] = [flat.rows, flat.points, flat.distances, flat.targets, flat.weights]
        split: list[Any] = [c if c is None else split_by_query(c, found.offsets) for c in columns]
        return Explanation(*split)

    def _decide(
        self, X: Any, decide: Decision, sort: bool = False
    ) -> tuple[list[NDArray[Any]], NDArray[np.bool_]]:
        """Apply `decide` to the queries that have neighbours, a block at a time.

        Returns each of its results over all queries, with zeros for those that have none, and
        which queries those are.
        """
        masks, decisions = [], []
        for offsets, rows, distances in self._within_by_blocks(X, sort):
            masks.append(offsets[1:] > offsets[:-1])
            occupied = _without_empty(offsets)
            decisions.append(decide(rows, self._weigh_votes(distances, rows, occupied), occupied))
        has_neighbors = np.concatenate(masks)
        results = []
        for parts in zip(*decisions, strict=True):
            results.append(np.zeros((len(has_neighbors), *parts[0].shape[1:]), parts[0].dtype))
            results[-1][has_neighbors] = np.concatenate(parts)
        return results, ~has_neighbors

    def _within_by_blocks(self, X: Any, sort: bool) -> Iterator[Ragged]:
        X = self._check_queries(X)
        search, radius = self._search, self._check_radius(None, X)
        options = self.n_jobs, needs_distances(self._weighting), sort
        size = max(BLOCK_SIZE // search.n_samples, _FIRST_BLOCK)
        # The size of a graph already bounds the size of its result.
        if X is None or X.shape[0] <= size or (search.metric == "precomputed" and issparse(X)):
            yield search.within(X, radius, *options)
            return
        start = 0
        while start < X.shape[0]:
            with counting_from(start):
                found = search.within(X[start : start + size], radius, *options)
            yield found
            start += size
            size = max(size * BLOCK_SIZE // max(len(found.rows), BLOCK_SIZE // _BLOCK_GROWTH), 1)


def _without_empty(offsets: Ints) -> Ints:
    """The offsets of those queries that have neighbours."""
    return np.concatenate([offsets[:1], offsets[1:][offsets[1:] > offsets[:-1]]])
