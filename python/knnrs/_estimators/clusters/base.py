"""What DBSCAN and HDBSCAN share: from the input of `fit` to something that can be clustered."""

from math import inf
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.base import ClusterMixin

from ..._io.require import require, require_array
from ..._knnrs import DistanceMatrix, Index
from ..._parameters import COUNT, number
from ..._rows import Ints
from ..._search.base import Search
from ..._search.choose import build_search
from ..._search.dense import TREES, DenseSearch
from ..._search.graphs import without_repeats
from ..._search.matrices import require_values, stored_values, without_negatives
from ..._search.metrics import require_length
from ..._search.sparse import SparseSearch
from ..base import Estimator
from ..columns import columns_state, restore_columns, set_columns

FINITE_POSITIVE = number(lambda value: 0 < value < inf, "a finite number above 0")

#: Points, or their distances, in the form that the extension clusters.
type Clusterable = Index | DistanceMatrix


class Clusterer(ClusterMixin, Estimator):
    """An estimator that labels its training rows, and keeps no index of them."""

    labels_: Ints

    def _search_of_index(self, index: Index) -> DenseSearch:
        """A user's index as it is now, on this estimator's threads. Its ids may have gaps."""
        search = DenseSearch(index._view(self.n_jobs), index.metric, index.metric_params)
        set_columns(self, search.n_features, None)
        self._require_same_metric(search)
        require_length(search.metric, type(self).__name__)
        return search

    def _search_of_points(self, points: Any, k: int) -> Search:
        metric, params = self._resolve_metric()
        require_length(metric, type(self).__name__)
        return build_search(points, metric, params, self.algorithm, k, self.leaf_size, self.n_jobs)

    def _clusterable(self, search: Search, radius: float) -> Clusterable:
        """The index of a search or, if it has none, its distances up to `radius`."""
        if search.index is not None:
            return search.index
        if isinstance(search, SparseSearch):
            return search.sparse_index
        found = search.within(search.points(), np.asarray(radius), self.n_jobs, True, False)
        shape = search.n_samples, search.n_samples
        graph = csr_array((found.distances, found.rows, found.offsets), shape=shape)
        return DistanceMatrix(graph, self.n_jobs)

    def _check_distances(self, X: Any) -> Any:
        """The distances as any estimator reads them. Errors are in scikit-learn's words."""
        if self.algorithm in TREES:
            raise ValueError(
                f"precomputed is not a valid metric for a {TREES[self.algorithm].__name__}-based "
                "algorithm. Please select a different metric."
            )
        if issparse(X):
            X = without_repeats(X)
        values = stored_values(X)
        least = values.min(initial=0)
        if np.isnan(least):
            form = "sparse" if issparse(X) else "dense"
            require_values(X, ~np.isnan(values), f"np.nan values found in precomputed-{form} X")
        if X.shape[0] != X.shape[1]:
            raise ValueError(
                f"The precomputed distance matrix must be square, but it has shape {X.shape}"
            )
        return without_negatives(X) if least < 0 else X

    def _in_own_values(self, points: Any) -> Any:
        """Points as the user gave them. Those of a table are kept as numbers."""
        return points if self._table is None else self._table.decode(points)

    def _saved_index(self) -> None:
        return None

    def _state(self) -> dict[str, Any]:
        return {**columns_state(self), "n_features": self.n_features_in_, "labels": self.labels_}

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        require(COUNT.accepts(state["n_features"]), "a number of columns")
        restore_columns(self, state["n_features"], state)
        self.labels_ = require_array(state["labels"], "i", (len(state["labels"]),), "labels")
