"""What the Dask classifier and regressor share: each shard holds its own rows' targets."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from .._estimators.decorators import all_or_nothing
from .._parameters import CALLABLE, NONE, RULES, one_of
from .._rows import Floats
from .._votes.targets import as_sample_weight, as_targets
from .._votes.weighting import Weights
from ._arrays import by_rows, is_lazy, outline
from ._base import Prepare, Sharded
from ._chunks import Chunks


class Supervised(Sharded, ABC):
    """A sharded estimator whose training rows each have a target and a weight."""

    _rules = {**RULES, "weights": one_of("uniform", "distance") | CALLABLE | NONE}  # noqa: RUF012

    weights: Weights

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
        y, sample_weight = self._check_targets(y, sample_weight, len(X))
        self._build_shards(X, self._study_targets(X.chunks[0], y, sample_weight), y, sample_weight)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the predictions: by accuracy for a classifier, and by R² for a regressor.

        The workers sum each block of queries, so the last digits may differ from a local score's.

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
        predictions = self.predict(X)
        y, sample_weight = self._check_targets(y, sample_weight, len(predictions))
        if y.size != predictions.size:
            raise ValueError(f"y has shape {y.shape}, but the predictions {predictions.shape}")
        chunks = Chunks(predictions.chunks[0], y, predictions, sample_weight)
        sums = list(filter(None, chunks.gather(partial(_sum_if_weighty, self._score_sums))))
        if not sums:
            raise ValueError("a score needs a query whose weight is not zero")
        return self._score_from(*map(np.array, zip(*sums, strict=True)))

    @abstractmethod
    def predict(self, X: Any) -> Any:
        """Predict the target of each query, lazily."""

    @abstractmethod
    def _study_targets(self, sizes: tuple[int, ...], y: Any, sample_weight: Any) -> Prepare:
        """Learn what all shards must agree on."""

    @staticmethod
    @abstractmethod
    def _score_sums(y: Any, predictions: Any, weights: Floats) -> tuple[Any, ...]:
        """What the score needs to know of a block of queries."""

    @staticmethod
    @abstractmethod
    def _score_from(*sums: NDArray[Any]) -> float:
        """The score, from each of the `_score_sums` in an array with a row for each block."""

    def _check_targets(self, y: Any, sample_weight: Any, n_rows: int) -> tuple[Any, Any]:
        """Of Dask arrays only the shapes are checked here; the tasks check the values."""
        if is_lazy(y, "y"):
            y = by_rows(y)
            as_targets(outline(y), n_rows, self)
        else:
            y = as_targets(y, n_rows, self)
        return y, _check_weights(sample_weight, n_rows)


def _sum_if_weighty(
    sums: Callable[..., tuple[Any, ...]], y: Any, predictions: Any, sample_weight: Any
) -> tuple[Any, ...] | None:
    weights = as_sample_weight(sample_weight, len(y))
    weights = np.ones(len(y)) if weights is None else weights
    return sums(y, predictions, weights) if weights.any() else None


def _check_weights(sample_weight: Any, n_rows: int) -> da.Array | np.ndarray | None:
    if not is_lazy(sample_weight, "sample_weight"):
        return as_sample_weight(sample_weight, n_rows)
    weights = by_rows(sample_weight)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},), got {weights.shape}")
    return weights
