"""Filling in missing values from the nearest rows that have them (Troyanskaya and others, 2001)."""

from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from .._input import as_coordinates
from .._input._arrays import is_missing
from .._io.pickles import public
from .._io.require import require
from .._knnrs import Index
from .._parameters import BOOLEAN, CALLABLE, COUNT, NONE, RULES, Rule, one_of
from .._rows import Flags, Floats, require_each
from .._search.callables import CallableSearch
from .._search.dense import DenseSearch
from .._search.metrics import METRICS_WITH_GAPS, Metric
from .._tables.kinds import Categories, Numbers
from .._tables.writing import fill_table
from .._votes.weighting import Weights
from .base import Estimator
from .decorators import all_or_nothing
from .donors import Donors


class Indicator:
    """The columns that had gaps in `fit`, as scikit-learn's ``MissingIndicator`` names them."""

    def __init__(self, features: NDArray[np.intp]) -> None:
        self.features_ = features


@public
class KNNImputer(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Fill in each missing value from the nearest training rows that have one in its column.

    Among equally near rows, the first are taken. A row that shares no column with any of those
    gets the column's mean, or its most frequent category.

    Parameters
    ----------
    missing_values : number, None or pandas' NA, default=np.nan
        What marks a gap. In a table under ``metric="gower"``, leave it as it is: NaN, None, NaT
        and null all mark one.
    n_neighbors : int, default=5
        The number of rows that each value comes from.
    weights : {"uniform", "distance"} or callable, default="uniform"
        Equal weights, weights of 1 / distance, or a function from an array of distances to an
        array of weights.
    metric : {"nan_euclidean", "gower"} or callable, default="nan_euclidean"
        ``"gower"`` takes a pandas or polars frame of any columns, and gives one back. It fills
        categories by vote, and dates and integers by the rounded mean. A function is called as
        ``metric(x, y, missing_values=missing_values)``.
    copy : bool, default=True
        If false, `transform` fills an array of floats in place.
    add_indicator : bool, default=False
        Append a column of flags for each column that had gaps in `fit`.
    keep_empty_features : bool, default=False
        Keep the columns that had no value in `fit`, instead of dropping them. They become 0,
        unless they are of a table's categories or dates.
    metric_params : dict, default=None
        Further arguments of the metric.
    n_jobs : int, default=None
        The number of threads. None means every core that the process may use.

    Attributes
    ----------
    indicator_ : object or None
        Under `add_indicator`, its ``features_`` are the columns that get flags.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if the training data was a frame with names that are all text.

    Examples
    --------
    >>> from knnrs import KNNImputer
    >>> nan = float("nan")
    >>> KNNImputer(n_neighbors=2).fit_transform([[0, 10], [1, nan], [2, 20], [9, 90]])[1]
    array([ 1., 15.])
    """

    _accepts_sparse = False
    _reads_gaps = True
    _rules = {  # noqa: RUF012 (the base class declares it read-only)
        **RULES,
        "add_indicator": BOOLEAN,
        "copy": BOOLEAN,
        "keep_empty_features": BOOLEAN,
        "metric": one_of(*METRICS_WITH_GAPS) | CALLABLE,
        "missing_values": Rule(
            lambda marker: isinstance(marker, Real) or is_missing(marker), "a number, NaN or None"
        ),
        "n_neighbors": COUNT,
        "weights": one_of("uniform", "distance") | CALLABLE | NONE,
    }

    _donors: Donors
    _has_values: Flags
    indicator_: Indicator | None

    def __init__(
        self,
        *,
        missing_values: Any = np.nan,
        n_neighbors: int = 5,
        weights: Weights = "uniform",
        metric: Metric = "nan_euclidean",
        copy: bool = True,
        add_indicator: bool = False,
        keep_empty_features: bool = False,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.missing_values = missing_values
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.copy = copy
        self.add_indicator = add_indicator
        self.keep_empty_features = keep_empty_features
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = is_missing(self.missing_values)
        return tags

    @all_or_nothing
    def fit(self, X: Any, y: object = None) -> Self:
        """Index the training rows, which may have gaps themselves.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows that values will come from.
        y : ignored

        Returns
        -------
        self
        """
        self._check_parameters()
        points = self._with_nan_in_gaps(self._check_points(X), X)
        metric, params = self._resolve_metric()
        if callable(metric):
            marker = np.nan if is_missing(self.missing_values) else self.missing_values
            self._set_search(CallableSearch(points, metric, {**params, "missing_values": marker}))
        else:
            k = int(self.n_neighbors)
            self._set_search(
                DenseSearch.build(points, metric, params, "auto", k, None, self.n_jobs)
            )
        self._study_gaps(points, self.add_indicator)
        return self

    def transform(self, X: Any) -> Any:
        """Fill in the gaps.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The rows to complete.

        Returns
        -------
        ndarray or data frame of shape (n_queries, n_features_out)
            A frame if `X` is one and the metric is ``"gower"``.
        """
        if X is None:
            raise TypeError("X must be the rows to complete, got None")
        rows = self._with_nan_in_gaps(self._check_queries(X), X)
        gaps = np.isnan(rows)
        wanted = gaps & self._has_values
        k = int(self.n_neighbors)
        estimates = self._donors.estimate(rows, wanted, k, self.weights, self.n_jobs)
        if self._table is not None:
            return self._as_table(X, estimates, gaps)

        filled = rows.copy() if self.copy or not rows.flags.writeable else rows
        filled[wanted] = estimates
        if self.keep_empty_features:
            filled[:, ~self._has_values] = 0
        elif not self._has_values.all():
            filled = filled[:, self._has_values]
        if self.indicator_ is None:
            return filled
        return np.hstack([filled, gaps[:, self.indicator_.features_]])

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the columns that `transform` gives.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the columns of `X`, if not those seen in `fit`, or ``x0``, ``x1``...

        Returns
        -------
        ndarray of str
        """
        names = super().get_feature_names_out(input_features)
        flagged = [] if self.indicator_ is None else names[self.indicator_.features_]
        return np.array([*names[self._kept_columns()], *map(_flag_name, flagged)], object)

    def _with_nan_in_gaps(self, matrix: NDArray[Any], X: Any) -> NDArray[Any]:
        """The checked `matrix` of `X`, in the type of the result."""
        marker = self.missing_values
        if self._table is not None and not is_missing(marker):
            raise ValueError(
                f"A table marks its own gaps, so missing_values cannot be {marker!r}. Replace that "
                "value with NaN or null."
            )
        if matrix.dtype.kind != "f" or getattr(getattr(X, "dtype", None), "kind", "f") != "f":
            matrix = as_coordinates(matrix).astype(np.float64)  # Refuses what that would round.
        require_each(~np.isinf(matrix), "Input X contains infinity")
        if is_missing(marker):
            return matrix
        require_each(~np.isnan(matrix), "Input X contains NaN", f"Only {marker} marks a gap.")
        return np.where(matrix == marker, matrix.dtype.type(np.nan), matrix)

    def _study_gaps(self, points: Floats, add_indicator: bool) -> None:
        self._donors = Donors(self._search, self._voted_columns())
        gaps = np.isnan(points)
        self._has_values = np.asarray(~gaps.all(axis=0))
        self.indicator_ = Indicator(np.flatnonzero(gaps.any(axis=0))) if add_indicator else None

    def _voted_columns(self) -> set[int]:
        kinds = [] if self._table is None else self._table.kinds
        listed = {place for place, kind in enumerate(kinds) if isinstance(kind, Categories)}
        params = self._search.metric_params if self._search.metric == "gower" else {}
        return listed | set(map(int, params.get("categorical", ())))

    def _kept_columns(self) -> Flags:
        return self._has_values | bool(self.keep_empty_features)

    def _as_table(self, X: Any, estimates: Floats, gaps: Flags) -> Any:
        assert self._table is not None
        numbers = np.zeros(gaps.shape)
        numbers[gaps & self._has_values] = estimates
        fills = {}
        for column, kind in enumerate(self._table.kinds):
            is_numeric = isinstance(kind, Numbers)
            if self._has_values[column] or (self.keep_empty_features and is_numeric):
                values = numbers[gaps[:, column], column]
                is_whole = isinstance(kind, Numbers) and kind.is_integer
                fills[column] = values.round() if is_whole else values
        flagged = [] if self.indicator_ is None else self.indicator_.features_.tolist()
        flags = {_flag_name(self._table.names[column]): gaps[:, column] for column in flagged}
        return fill_table(self._table, X, gaps, fills, self._kept_columns(), flags)

    def _state(self) -> dict[str, Any]:
        return {**super()._state(), "has_indicator": self.indicator_ is not None}

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        super()._restore(index, state)
        metric = self._search.metric
        require(callable(metric) or metric in METRICS_WITH_GAPS, "a metric that takes gaps")
        self._study_gaps(self._search.points(), bool(state["has_indicator"]))


def _flag_name(name: Any) -> str:
    return f"missingindicator_{name}"
