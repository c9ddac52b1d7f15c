"""What the Dask classifier and regressor share: each shard holds its own rows' targets."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import dask.array as da
import numpy as np
from dask.base import compute

from .._estimator import all_or_nothing
from .._targets import as_sample_weight, as_targets
from .._voting import Weighting
from ._base import Prepare, Sharded
from ._chunks import by_rows, is_lazy, outline


class Supervised(Sharded, ABC):
    """A sharded estimator whose training rows each have a target and a weight."""

    weights: Weighting
    _score: ClassVar[Callable[..., float]]

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Index the training points on the workers, and wait until that is done.

        Parameters
        ----------
        X : Dask array or array-like of shape (n_samples, n_features)
            As for `NearestNeighbors.fit`.
        y : Dask array or array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets, in any chunks.
        sample_weight : Dask array or array-like of shape (n_samples,), default=None
            Multiplies each row's say. A row of weight 0 is never a neighbour.

        Returns
        -------
        self
        """
        X = self._as_points(X)
        y, sample_weight = self._check_targets(y, len(X)), _check_weights(sample_weight, len(X))
        self._build_shards(X, self._study_targets(X.chunks[0], y, sample_weight), y, sample_weight)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the predictions: by accuracy for a classifier, and by R² for a regressor.

        The predictions, `y` and `sample_weight` come to this process; `X` does not.

        Parameters
        ----------
        X : Dask array or array-like of shape (n_queries, n_features), or None
            As for `predict`.
        y, sample_weight : Dask array or array-like
            The true target and the weight of each query.

        Returns
        -------
        float
        """
        y, predictions, sample_weight = compute(y, self.predict(X), sample_weight, traverse=False)
        return type(self)._score(y, predictions, sample_weight=sample_weight)

    @abstractmethod
    def predict(self, X: Any) -> Any:
        """Predict the target of each query, lazily."""

    @abstractmethod
    def _study_targets(self, sizes: tuple[int, ...], y: Any, sample_weight: Any) -> Prepare:
        """Learn what all shards must agree on."""

    def _check_targets(self, y: Any, n_rows: int) -> Any:
        if not is_lazy(y, "y"):
            return as_targets(y, n_rows, self)
        y = by_rows(y)
        as_targets(outline(y), n_rows, self)
        return y


def _check_weights(sample_weight: Any, n_rows: int) -> da.Array | np.ndarray | None:
    if not is_lazy(sample_weight, "sample_weight"):
        return as_sample_weight(sample_weight, n_rows)
    weights = by_rows(sample_weight)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},), got {weights.shape}")
    return weights
