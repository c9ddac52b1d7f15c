"""What the two CV estimators share: the candidates, the folds and the table of results."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import gen_batches

from ._attachment import require, require_array
from ._estimator import all_or_nothing
from ._knnrs import Index
from ._neighbors import NeighborsBase
from ._parameters import CALLABLE, COUNT, NONE, RULES, WEIGHTS, Rule
from ._supervised import KNeighborsVoting
from ._tuning_folds import FoldModel
from ._voting import Floats, Ints, Weighting, needs_distances
from ._warnings import warn

Scoring = str | Callable[..., float] | None

_QUERIES_IN_CACHE = 4096


def _as_list(options: Any) -> list[Any]:
    if hasattr(options, "tolist"):
        options = options.tolist()
    many = isinstance(options, Sequence) and not isinstance(options, str | bytes)
    return list(options) if many else [options]


def _one_or_more(rule: Rule) -> Rule:
    return Rule(
        lambda value: (options := _as_list(value)) and all(map(rule.accepts, options)),
        f"{rule.description}, or a non-empty list of such",
    )


class Fold(NamedTuple):
    """A model of the rows `train`, and the rows `test` that it is scored on."""

    model: FoldModel
    train: Ints
    test: Ints
    X_test: Any


class Tuned(KNeighborsVoting):
    """An estimator whose `n_neighbors` and `weights` list the candidates to choose among."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        **RULES,
        "n_neighbors": _one_or_more(COUNT),
        "weights": _one_or_more(WEIGHTS),
        "scoring": Rule(lambda value: isinstance(value, str), "a scorer's name") | CALLABLE | NONE,
    }
    _fold_class: ClassVar[Callable[..., FoldModel]]
    _default_scoring: ClassVar[str]

    n_neighbors: Any
    weights: Any
    cv: Any
    scoring: Scoring
    n_neighbors_: int
    weights_: Weighting

    @property
    def _k(self) -> int:
        return self.n_neighbors_

    @property
    def _weighting(self) -> Weighting:
        return self.weights_

    @abstractmethod
    def _predict_each_k(self, rows: Ints, weights: Floats | None, ks: Ints) -> NDArray[Any]:
        """What the first k of these voters decide, in shape ``(outputs, ks, queries)``."""

    @abstractmethod
    def _score_each_k(self, predicted: NDArray[Any], test: Ints) -> Floats:
        """The default score of such predictions for the rows `test`."""

    def _splits(self, X: Any, y: Any, groups: ArrayLike | None) -> Any:
        return check_cv(self.cv).split(X, y, groups)

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Score every candidate, keep the best, and fit on all the rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training points. With ``cv=None``, an index or a fitted estimator will do too.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each row's vote, and its part in the score.
        groups : array-like of shape (n_samples,), default=None
            For a splitter such as ``GroupKFold``.

        Returns
        -------
        self
        """
        self._check_parameters()
        if self.cv is None and groups is not None:
            raise ValueError("groups needs a splitter that uses them, such as cv=GroupKFold()")
        ks, weightings = [int(k) for k in _as_list(self.n_neighbors)], _as_list(self.weights)
        self.n_neighbors_ = max(ks)  # for ``algorithm="auto"`` to plan with
        self._learn(X, y, sample_weight, partial=False)

        y = y if _is_frame(y) else np.asarray(y)
        folds = self._folds(X, y, groups)
        scores = [self._score_fold(fold, y, ks, weightings).ravel() for fold in folds]
        if not scores:
            raise ValueError("cv gave no splits. A generator of splits can be used only once.")
        self._choose(list(product(ks, weightings)), np.column_stack(scores))
        return self

    def _can_add_rows(self) -> bool:
        raise AttributeError("partial_fit is not available: more rows could change the best k")

    def _folds(self, X: Any, y: Any, groups: ArrayLike | None) -> Iterator[Fold]:
        every_row = np.arange(self.n_samples_fit_)
        if isinstance(X, Index | NeighborsBase):
            if self.cv is not None:
                raise TypeError("X must be the points, not an index or estimator, unless cv=None")
            X = self._search.points()
        elif self.metric == "precomputed" or not _is_frame(X):
            X = self._check_queries(X)
        if self.cv is None:
            yield Fold(self._fit_fold(self, every_row), every_row, every_row, X)
            return

        for split in self._splits(X, y, groups):
            train, test = (every_row[rows] for rows in split)  # masks become row numbers
            if not (len(train) and len(test)):
                raise ValueError("cv gave a split with no training rows or no test rows")
            if (weights := self._weights_of(test)) is not None and not weights.any():
                raise ValueError("cv gave a split whose test rows all have a sample_weight of 0")
            if self.metric == "precomputed":
                X_train, X_test = X[np.ix_(train, train)], X[np.ix_(test, train)]
            else:
                X_train, X_test = _rows_of(X, train), _rows_of(X, test)
            yield Fold(self._fit_fold(X_train, train), train, test, X_test)

    def _fit_fold(self, X: Any, train: Ints) -> FoldModel:
        params = {**self.get_params(deep=False), "n_neighbors": self._k, "weights": None}
        del params["cv"], params["scoring"]
        model = type(self)._fold_class(**params)
        # A fold is partial: `class_weight` may name a class that it lacks.
        model._learn(X, self._targets_of(train), self._weights_of(train), partial=True)
        return model

    def _weights_of(self, rows: Ints) -> Floats | None:
        weights = self._given_weights()
        return None if weights is None else weights.take(rows)

    def _score_fold(self, fold: Fold, y: Any, ks: list[int], weightings: list[Weighting]) -> Floats:
        """The score of each k and weighting, or NaN where there are fewer than k neighbours."""
        model, leave_one_out = fold.model, self.cv is None
        available = model._search.n_eligible - leave_one_out
        places = [place for place, k in enumerate(ks) if k <= available]
        if not places:
            raise ValueError(
                f"n_neighbors starts at {min(ks)}, but with n_samples = {self.n_samples_fit_} a "
                f"held-out row has only {available} possible neighbours"
            )
        usable = np.array([ks[place] for place in places])
        by_default = self.scoring in (None, self._default_scoring)
        measure = not by_default or any(map(needs_distances, weightings))
        model.hold_out(fold.X_test, usable.max(), measure, leave_one_out)

        scores = np.full((len(ks), len(weightings)), np.nan)
        for column, weighting in enumerate(weightings):
            model.weights = weighting
            # A callable may look at all k distances, so its weights do not carry over from k to k.
            if by_default and not callable(weighting):
                scores[places, column] = self._default_scores(fold, usable)
            else:
                scores[places, column] = self._ask_scorer(fold, y, usable)
        return scores

    def _default_scores(self, fold: Fold, ks: Ints) -> Floats:
        rows, weights = fold.model.held_out_voters()
        parts = [
            self._predict_each_k(
                fold.train.take(rows[b]), None if weights is None else weights[b], ks
            )
            for b in gen_batches(len(rows), _QUERIES_IN_CACHE)
        ]
        return self._score_each_k(np.concatenate(parts, axis=2), fold.test)

    def _ask_scorer(self, fold: Fold, y: Any, ks: Ints) -> Floats:
        scorer = check_scoring(fold.model, self.scoring)
        arguments = fold.model, fold.X_test, _rows_of(y, fold.test)
        weights = self._weights_of(fold.test)
        scores = []
        for k in ks.tolist():
            fold.model.n_neighbors = k
            scores.append(_call_scorer(scorer, arguments, weights))
        return np.array(scores)

    def _choose(self, candidates: list[tuple[int, Weighting]], scores: Floats) -> None:
        """Set the fitted attributes from a score for each candidate and fold."""
        means = scores.mean(axis=1)
        if np.isnan(means).all():
            raise ValueError(
                "Every candidate has a score of NaN, as when a fold is too small for the scorer. "
                "Use fewer folds, another scoring, or cv=None."
            )
        ranks = np.sort(-means).searchsorted(-means) + 1  # NaN sorts last
        best = ranks.argmin()
        self.n_neighbors_, self.weights_ = candidates[best]
        self.best_score_ = float(means[best])
        self.n_splits_ = scores.shape[1]
        ks, weightings = zip(*candidates, strict=True)
        self.cv_results_: dict[str, Any] = {
            "params": [{"n_neighbors": k, "weights": weighting} for k, weighting in candidates],
            "param_n_neighbors": np.array(ks),
            "param_weights": np.fromiter(weightings, object),
            **{f"split{split}_test_score": column for split, column in enumerate(scores.T)},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=1),
            "rank_test_score": ranks,
        }

    def _state(self) -> dict[str, Any]:
        results = self.cv_results_
        scores = [results[f"split{split}_test_score"] for split in range(self.n_splits_)]
        candidates = [(params["n_neighbors"], params["weights"]) for params in results["params"]]
        return {**super()._state(), "candidates": candidates, "scores": np.column_stack(scores)}

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        super()._restore(index, state)
        candidates, scores = state["candidates"], state["scores"]
        require(all(COUNT.accepts(k) and WEIGHTS.accepts(w) for k, w in candidates), "candidates")
        require_array(scores, "f", (len(candidates), max(scores.shape[1], 1)), "scores")
        self._choose(candidates, scores)


def _is_frame(data: Any) -> bool:
    """Whether this is a pandas or polars frame or series, which a scorer gets as it came."""
    return type(data).__module__.partition(".")[0] == "polars" or hasattr(data, "iloc")


def _rows_of(data: Any, rows: Ints) -> Any:
    if isinstance(data, np.ndarray):
        return data.take(rows, axis=0)
    return getattr(data, "iloc", data)[rows]


def _call_scorer(scorer: Any, arguments: tuple[Any, ...], weights: Floats | None) -> float:
    if weights is not None:
        try:
            return float(scorer(*arguments, sample_weight=weights))
        except TypeError as error:  # A scorer has no public way to say what it accepts.
            if "unexpected keyword argument 'sample_weight'" not in str(error):
                raise
        warn("scoring takes no sample_weight, so the scores are unweighted")
    return float(scorer(*arguments))
