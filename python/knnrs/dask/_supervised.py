"""What the Dask classifier and regressor share: each shard holds its own rows' targets."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._estimators.decorators import all_or_nothing, hide_sample_weight
from .._estimators.supervised import weighting_of
from .._rows import Floats
from .._votes.layout import Votes
from .._votes.targets import as_sample_weight, as_targets
from .._votes.weighting import Weighting
from ._arrays import by_rows, is_lazy, outline
from ._chunks import Chunks
from ._estimator import Sharded
from ._fitting import Encode
from ._questions import Nearest, Neighbors
from ._results import LazyAnswers


class Poll(NamedTuple):
    """The lazy search for each query's voters, from which any number of results derive."""

    found: LazyAnswers
    weighting: Weighting
    k: int

    def array(
        self, decide: Callable[[Votes], NDArray[Any]], tail: tuple[int, ...], dtype: DTypeLike
    ) -> da.Array:
        """The array of shape ``(queries, *tail)`` whose chunks `decide` makes of the votes."""
        return self.found.array(partial(_decide, decide, self.weighting, self.k), tail, dtype)


class Supervised(Sharded, ABC):
    """A sharded estimator whose training rows each have a target and a weight."""

    __metadata_request__fit = {"sample_weight": False}  # noqa: RUF012 (scikit-learn only reads it)

    @hide_sample_weight
    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Index the training points on the workers, and wait until that is done.

        Parameters
        ----------
        X : Dask array or array-like of shape (n_samples, n_features)
            The rows of a Dask array go to shards that each cover a region of space, if a tree
            suits them, and otherwise stay in their chunks. Points in memory get one index, of
            which each worker has a copy.
        y : Dask array or array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets, in any chunks.
        sample_weight : Dask array or array-like of shape (n_samples,), default=None
            Multiplies each row's say. A row of weight 0 is never a neighbour. It is not in the
            signature, where other tools would take a weight of 2 for two copies of a row.

        Returns
        -------
        self
        """
        X = self._as_points(X)
        y, sample_weight = self._check_targets(y, sample_weight, len(X))
        self._fit_shards(X, self._study_targets(X.chunks[0], y, sample_weight), y, sample_weight)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the predictions: by accuracy for a classifier, and by R² for a regressor.

        The workers sum each chunk of queries, so the last digits may differ from a local score's.

        Parameters
        ----------
        X : Dask array or array-like of shape (n_queries, n_features), or None
            The queries. None stands for each training row, with that row itself left out.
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
    def _study_targets(self, sizes: tuple[int, ...], y: Any, sample_weight: Any) -> Encode:
        """Learn what all shards must agree on."""

    @staticmethod
    @abstractmethod
    def _score_sums(y: Any, predictions: Any, weights: Floats) -> tuple[Any, ...]:
        """What the score needs to know of a chunk of queries."""

    @staticmethod
    @abstractmethod
    def _score_from(*sums: NDArray[Any]) -> float:
        """The score, from each of the `_score_sums` in an array with a row for each chunk."""

    def _check_against_metric(self) -> None:
        weighting_of(self)

    def _poll(self, X: Any) -> Poll:
        k = self._check_k(None, X)
        weighting = weighting_of(self)
        wanted = min(k + weighting.reads_next_neighbor, self._count_candidates(X))
        question = Nearest(self._threads_per_task, wanted, self.n_samples_fit_, with_targets=True)
        return Poll(self._ask(question, X), weighting, k)

    def _check_targets(self, y: Any, sample_weight: Any, n_rows: int) -> tuple[Any, Any]:
        """Of Dask arrays only the shapes are checked here; the tasks check the values."""
        if is_lazy(y, "y"):
            y = by_rows(y)
            as_targets(outline(y), n_rows, self)
        else:
            y = as_targets(y, n_rows, self)
        return y, _check_weights(sample_weight, n_rows)


def _decide(
    decide: Callable[[Votes], NDArray[Any]], weighting: Weighting, k: int, found: Neighbors
) -> NDArray[Any]:
    return decide(found.votes(weighting, k))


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
