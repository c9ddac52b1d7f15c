"""Scoring every candidate: a search for each metric and fold serves every k and weighting."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing

from .._blocks import map_blocks
from .._estimators.base import Estimator
from .._estimators.decorators import all_or_nothing, available_if, hide_sample_weight
from .._estimators.supervised import nearest_voters, weighting_of
from .._io.require import require, require_array
from .._knnrs import Index
from .._parameters import CALLABLE, COUNT, NONE, RULES, TEXT, Rule
from .._rows import Floats, Ints
from .._tables.reading import as_objects
from .._votes.layout import Votes
from .._votes.weighting import KERNELS, Weighting, Weights
from .._warnings import warn
from .candidates import (
    ALWAYS_TUNED,
    TUNABLE,
    Candidate,
    as_list,
    group_by,
    is_list,
    list_candidates,
    one_or_more,
    tabulate,
)
from .folds import Fold, HeldOutMixin, Split, is_frame, rows_of

type Scoring = str | Callable[..., float] | None

# What each of the values in a list may be.
_CANDIDATE_RULES: Mapping[str, Rule] = {
    "bandwidth": RULES["bandwidth"],
    "metric": Rule(lambda metric: metric is not None, "a name or a callable"),
    "n_neighbors": COUNT,
    "p": RULES["p"],
    "weights": RULES["weights"],
}


def _never(model: object) -> bool:
    raise AttributeError("partial_fit is not available: more rows could change the best k")


class TuningMixin(Estimator):
    """Makes a k-neighbours classifier or regressor choose among lists of parameters."""

    __metadata_request__fit = {"sample_weight": False, "groups": UNUSED}  # noqa: RUF012

    _rules: ClassVar[Mapping[str, Rule]] = {
        **RULES,
        **{name: one_or_more(rule) for name, rule in _CANDIDATE_RULES.items()},
        "scoring": TEXT | CALLABLE | NONE,
    }
    _fold_class: ClassVar[Callable[..., HeldOutMixin]]
    _default_scoring: ClassVar[str]

    # Each of these may be a list.
    n_neighbors: Any
    weights: Any
    bandwidth: Any
    metric: Any
    p: Any
    cv: Any
    scoring: Scoring

    best_params_: Candidate
    best_score_: float
    cv_results_: dict[str, Any]
    n_neighbors_: int
    n_splits_: int
    weights_: Weights

    @abstractmethod
    def _predict_each_k(self, votes: Votes, ks: Ints) -> NDArray[Any]:
        """What the first k of these votes decide, in shape ``(outputs, ks, queries)``."""

    @abstractmethod
    def _score_each_k(self, predicted: NDArray[Any], test: Ints) -> Floats:
        """The default score of such predictions for the rows `test`."""

    def _split(self, X: Any, y: Any, arguments: dict[str, Any]) -> Any:
        return check_cv(self.cv).split(X, y, **arguments)

    @hide_sample_weight
    @all_or_nothing
    def fit(
        self,
        /,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Score every candidate, keep the best, and fit on all the rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training points. With ``cv=None``, an index or a fitted estimator will do too.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each row's vote, and its part in the score. It is not in the signature,
            where other tools would take a weight of 2 for two copies of a row.
        groups : array-like of shape (n_samples,), default=None
            For a splitter such as ``GroupKFold``.
        **params
            Under metadata routing, whatever else the splitter has requested.

        Returns
        -------
        self
        """
        self._check_parameters()
        if is_list(self.metric) and "precomputed" in as_list(self.metric):
            raise ValueError("metric cannot list 'precomputed', under which X is not points")
        split_arguments = self._route_to_splitter(groups, params)
        candidates = list_candidates({name: getattr(self, name) for name in TUNABLE})
        by_metric = group_by([self._metric_of(candidate) for candidate in candidates])
        largest_k = max(candidate["n_neighbors"] for candidate in candidates)

        splits: Iterable[Split] | None = None
        scores: dict[int, Floats] = {}
        for places in by_metric:
            # ``algorithm="auto"`` plans for the largest k.
            self.best_params_ = {**candidates[places[0]], "n_neighbors": largest_k}
            self._learn(X, y, sample_weight, partial=False)
            points = self._points_to_split(X)
            targets = y if is_frame(y) else np.asarray(y)
            if splits is None:
                splits = self._checked_splits(points, targets, split_arguments)
                if len(by_metric) > 1:  # Each must meet the same splits, even if they are random.
                    splits = list(splits)
            tried = [candidates[place] for place in places]
            folds = self._folds(points, splits)
            by_fold = [self._score_fold(fold, targets, tried) for fold in folds]
            scores.update(zip(places, np.column_stack(by_fold), strict=True))

        self._choose(candidates, np.array([scores[place] for place in range(len(candidates))]))
        if self._metric_of(self.best_params_) != self._metric_of(candidates[by_metric[-1][0]]):
            self._learn(X, y, sample_weight, partial=False)
        return self

    @available_if(_never)
    def partial_fit(self, *args: Any, **kwargs: Any) -> Any:
        """Not available, since more rows could change the best k."""

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn's metadata routing that `fit` passes ``groups`` to the splitter.

        Returns
        -------
        MetadataRouter
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if hasattr(self.cv, "split") and not isinstance(self.cv, str):
            mapping = MethodMapping().add(caller="fit", callee="split")
            router.add(splitter=self.cv, method_mapping=mapping)
        return router

    def _setting(self, name: str) -> Any:
        chosen = vars(self).get("best_params_", {})
        return chosen[name] if name in chosen else super()._setting(name)

    def _metric_of(self, candidate: Candidate) -> tuple[Any, Any]:
        """What decides a candidate's search. Only Minkowski's metric reads p."""
        metric = candidate.get("metric", self.metric)
        return metric, candidate.get("p", self.p) if metric in ("minkowski", "p") else None

    # Cutting the data

    def _route_to_splitter(
        self, groups: ArrayLike | None, params: dict[str, Any]
    ) -> dict[str, Any]:
        """The keyword arguments of the splitter's ``split``."""
        if self.cv is None and groups is not None:
            raise ValueError("groups needs a splitter that uses them, such as cv=GroupKFold()")
        if get_config()["enable_metadata_routing"]:
            given = params if groups is None else {**params, "groups": groups}
            routed = process_routing(self, "fit", **given)
            return dict(routed["splitter"]["split"]) if given and "splitter" in routed else {}
        if params:
            raise TypeError(f"fit takes {list(params)} only under metadata routing")
        return {"groups": groups}

    def _points_to_split(self, X: Any) -> Any:
        """`X` in a form from which rows can be taken. A frame stays one, for the scorer."""
        if isinstance(X, Index | Estimator):
            if self.cv is not None:
                raise TypeError("X must be the points, not an index or estimator, unless cv=None")
            return self._search.points()
        if is_frame(X) and self.effective_metric_ != "precomputed":
            return X
        return self._check_queries(X) if self._table is None else as_objects(X)

    def _checked_splits(self, X: Any, y: Any, arguments: dict[str, Any]) -> Iterator[Split]:
        every_row = np.arange(self.n_samples_fit_)
        given = [(every_row, every_row)] if self.cv is None else self._split(X, y, arguments)
        split = None
        for train, test in given:
            split = Split(every_row[train], every_row[test])  # Masks become row numbers.
            if not (len(split.train) and len(split.test)):
                raise ValueError("cv gave a split with no training rows or no test rows")
            weights = self._sample_weight_of(split.test)
            if weights is not None and not weights.any():
                raise ValueError("cv gave a split whose test rows all have a sample_weight of 0")
            yield split
        if split is None:
            raise ValueError("cv gave no splits. A generator of splits can be used only once.")

    def _folds(self, X: Any, splits: Iterable[Split]) -> Iterator[Fold]:
        for train, test in splits:
            if self.cv is None:
                X_train = self
                X_test = X
            elif self.effective_metric_ == "precomputed":
                X_train = X[np.ix_(train, train)]
                X_test = X[np.ix_(test, train)]
            else:
                X_train = rows_of(X, train)
                X_test = rows_of(X, test)
            yield Fold(self._fit_fold(X_train, train), train, test, X_test)

    def _fit_fold(self, X: Any, train: Ints) -> HeldOutMixin:
        params = {**self.get_params(deep=False), **self.best_params_}
        del params["cv"], params["scoring"]
        model = type(self)._fold_class(**params)
        y = self._targets.decode(self._targets.of_rows(train))
        # A fold is partial: `class_weight` may name a class that it lacks.
        model._learn(X, y, self._sample_weight_of(train), partial=True)
        return model

    def _sample_weight_of(self, rows: Ints) -> Floats | None:
        weights = self._targets.sample_weight
        return None if weights is None else weights.take(rows)

    # Scoring

    def _score_fold(self, fold: Fold, y: Any, candidates: list[Candidate]) -> Floats:
        """The score of each candidate, or NaN where there are fewer than k neighbours."""
        leave_one_out = self.cv is None
        available = fold.model._search.n_eligible - leave_one_out
        ks = [candidate["n_neighbors"] for candidate in candidates]
        if min(ks) > available:
            raise ValueError(
                f"n_neighbors starts at {min(ks)}, but with n_samples = {self.n_samples_fit_} a "
                f"held-out row has only {available} possible neighbours"
            )
        weightings = list(map(self._weighting_of, candidates))
        by_default = self.scoring in (None, self._default_scoring)
        reads_distances = not by_default or any(each.reads_distances for each in weightings)
        widest = max(k for k in ks if k <= available)
        widest += any(each.reads_next_neighbor for each in weightings)
        fold.model.hold_out(fold.X_test, min(widest, available), reads_distances, leave_one_out)

        scores = np.full(len(candidates), np.nan)
        for group in group_by(weightings):
            weighting = weightings[group[0]]
            fold.model.weights, fold.model.bandwidth = weighting
            places = [place for place in group if ks[place] <= available]
            usable, repeats = np.unique([ks[place] for place in places], return_inverse=True)
            # A neighbour's weight may change with k: a function sees all k distances, and a
            # bandwidth of None follows k.
            if by_default and not (callable(weighting.weights) or weighting.reads_next_neighbor):
                scores[places] = self._default_scores(fold, usable)[repeats]
            else:
                scores[places] = self._ask_scorer(fold, y, usable)[repeats]
        return scores

    def _weighting_of(self, candidate: Candidate) -> Weighting:
        if candidate["weights"] not in KERNELS:
            return Weighting(candidate["weights"])
        return Weighting(candidate["weights"], candidate.get("bandwidth", self.bandwidth))

    def _default_scores(self, fold: Fold, ks: Ints) -> Floats:
        """The default score for each k, from one pass over the neighbours."""
        fold.model.n_neighbors = k = int(ks.max())
        weighting = weighting_of(fold.model)
        distances, rows, factors = nearest_voters(
            fold.model, fold.X_test, weighting, weighting.reads_distances
        )
        weights = weighting.of_nearest(distances, k, factors)

        def predict_block(block: slice) -> list[NDArray[Any]]:
            # The codes of the whole, unlike those of a fold, compare with the test rows'.
            targets = self._targets.of_rows(fold.train.take(rows[block]))
            votes = Votes(targets, None if weights is None else weights[block])
            return [np.moveaxis(self._predict_each_k(votes, ks), 2, 0)]

        (predicted,) = map_blocks(predict_block, len(rows), k, self.n_jobs)
        return self._score_each_k(np.ascontiguousarray(np.moveaxis(predicted, 0, 2)), fold.test)

    def _ask_scorer(self, fold: Fold, y: Any, ks: Ints) -> Floats:
        scorer = check_scoring(fold.model, self.scoring)
        arguments = fold.model, fold.X_test, rows_of(y, fold.test)
        weights = self._sample_weight_of(fold.test)
        scores = []
        for k in ks.tolist():
            fold.model.n_neighbors = k
            scores.append(_call_scorer(scorer, arguments, weights))
        return np.array(scores)

    def _choose(self, candidates: list[Candidate], scores: Floats) -> None:
        """Set the fitted attributes from a score for each candidate and fold."""
        self.cv_results_ = tabulate(candidates, scores)
        best = self.cv_results_["rank_test_score"].argmin()
        self.best_params_ = dict(candidates[best])
        self.best_score_ = float(self.cv_results_["mean_test_score"][best])
        self.n_neighbors_ = self.best_params_["n_neighbors"]
        self.weights_ = self.best_params_["weights"]
        self.n_splits_ = scores.shape[1]

    # Files

    def _state(self) -> dict[str, Any]:
        results = self.cv_results_
        candidates = results["params"]
        scores = [results[f"split{split}_test_score"] for split in range(self.n_splits_)]
        others = [name for name in candidates[0] if name not in ALWAYS_TUNED]
        return {
            **super()._state(),
            "candidates": [(each["n_neighbors"], each["weights"]) for each in candidates],
            "also_tuned": {name: [each[name] for each in candidates] for name in others},
            "scores": np.column_stack(scores),
        }

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        super()._restore(index, state)
        ks, weights = zip(*state["candidates"], strict=True)
        columns = {"n_neighbors": ks, "weights": weights, **state.get("also_tuned", {})}
        for name, values in columns.items():
            require(all(map(_CANDIDATE_RULES[name].accepts, values)), "candidates")
            require(len(values) == len(ks), "as many values as candidates")
        names = sorted(columns)
        candidates = [{name: columns[name][place] for name in names} for place in range(len(ks))]
        scores = state["scores"]
        require_array(scores, "f", (len(candidates), max(scores.shape[1], 1)), "scores")
        self._choose(candidates, scores)


def _call_scorer(scorer: Any, arguments: tuple[Any, ...], weights: Floats | None) -> float:
    if weights is not None:
        try:
            return float(scorer(*arguments, sample_weight=weights))
        except TypeError as error:  # A scorer has no public way to say what it accepts.
            if "unexpected keyword argument 'sample_weight'" not in str(error):
                raise
        warn("scoring takes no sample_weight, so the scores are unweighted")
    return float(scorer(*arguments))
