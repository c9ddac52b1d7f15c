"""The one base of the estimators: checked parameters and input, the search, files and pickles."""

from collections.abc import Mapping
from copy import copy
from os import PathLike
from typing import IO, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._io.estimators import save_estimator
from .._io.pickles import from_pickle, to_pickle
from .._io.sizes import count_bytes
from .._knnrs import Index
from .._parameters import COUNT, NON_NEGATIVE, NUMBER, RULES, Rule, defaults_of
from .._rows import Floats, Ints, require_each
from .._search.base import Search
from .._search.choose import build_search, restore_search
from .._search.dense import TREES, DenseSearch
from .._search.metrics import METRICS_WITH_GAPS, Metric, agrees_with, resolve_metric, same_values
from .._tables.table import Table
from .._votes.targets import Targets, as_array
from .columns import columns_state, read_points, read_queries, restore_columns, set_columns

# What ``algorithm="auto"`` plans for when the estimator has no k.
_TYPICAL_NEIGHBORS = 10


class Estimator(BaseEstimator):
    """Holds a `Search` of the training points and, if there are any, their `Targets`.

    A subclass declares each attribute that its `fit` adds, as is done here, and carries it in
    `_state` and `_restore`. Files and pickles then hold it.
    """

    _rules: ClassVar[Mapping[str, Rule]] = RULES
    _accepts_sparse: ClassVar[bool] = True
    _reads_gaps: ClassVar[bool] = False  # Whether input may have missing values under any metric.

    _search: Search
    _targets: Targets
    _table: Table | None = None  # How a frame becomes numbers, under Gower's distance.
    index_: Index | None
    effective_metric_: Metric
    effective_metric_params_: dict[str, Any]
    n_samples_fit_: int
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    def __init__(
        self,
        algorithm: str,
        leaf_size: int | None,
        metric: Metric,
        p: float | None,
        metric_params: dict[str, Any] | None,
        n_jobs: int | None,
    ) -> None:
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        metric = self._setting("metric")
        name = metric if isinstance(metric, str) else None
        tags.input_tags.sparse = self._accepts_sparse
        tags.input_tags.pairwise = tags.input_tags.positive_only = name == "precomputed"
        tags.input_tags.allow_nan = name in METRICS_WITH_GAPS
        return tags

    # Parameters

    def _setting(self, name: str) -> Any:
        """The value in force of a parameter, or None if there is no such parameter."""
        return getattr(self, name, None)

    def _check_parameters(self) -> None:
        kind: type = type(self)
        for name in defaults_of(kind):
            if name in self._rules:
                self._rules[name].check(name, getattr(self, name))

    def _resolve_metric(self) -> tuple[Metric, dict[str, Any]]:
        """The metric and its arguments, as an index takes them. The columns must be known."""
        metric, params = resolve_metric(
            self._setting("metric"), self._setting("p"), self.metric_params
        )
        return metric, params if self._table is None else self._table.metric_params(params)

    # Fitting

    def _fit_points(self, X: Any) -> None:
        self._check_parameters()
        self._set_points(X)

    def _set_points(self, X: Any) -> None:
        """Set the search of some points, an index or an estimator."""
        if isinstance(X, Estimator | Index):
            self._adopt(X)
        else:
            self._set_search(self._build_search(X))
        # Only a product can be below 0.
        if self._setting("radius") is not None and self.effective_metric_ != "inner_product":
            NON_NEGATIVE.check("radius", self._setting("radius"))

    def _build_search(self, X: Any) -> Search:
        points = self._check_points(X)
        metric, params = self._resolve_metric()
        k = int(self._setting("n_neighbors") or _TYPICAL_NEIGHBORS)
        return build_search(points, metric, params, self.algorithm, k, self.leaf_size, self.n_jobs)

    def _adopt(self, source: Estimator | Index) -> None:
        """Search an index, or another estimator's points, as they are now."""
        if isinstance(source, Index):
            search: Search = DenseSearch.adopt(source)
        else:
            source._require_fitted()
            search = source._search.among(None)
        names = getattr(source, "feature_names_in_", None)
        set_columns(self, search.n_features, names, getattr(source, "_table", None))
        self._require_same_metric(search)
        self._set_search(search)

    def _require_same_metric(self, search: Search) -> None:
        if self._names_a_metric() and not agrees_with(
            *self._resolve_metric(), search.metric, search.metric_params, search.n_features
        ):
            raise ValueError(
                f"X was built with metric={search.metric!r}, which this estimator's metric, p or "
                "metric_params contradict. Leave them at their defaults, or fit on the points."
            )

    def _names_a_metric(self) -> bool:
        kind: type = type(self)
        defaults = defaults_of(kind)
        return bool(self.metric_params) or any(
            self._setting(name) is not None and not same_values(self._setting(name), defaults[name])
            for name in ("metric", "p")
            if name in defaults
        )

    def _set_search(self, search: Search) -> None:
        self._search = search
        self.index_ = copy(search.index)  # Takes no time, and what a user does to it stays there.
        self.n_samples_fit_ = search.n_samples
        self.effective_metric_ = search.metric
        self.effective_metric_params_ = dict(search.metric_params)

    def _set_targets(self, targets: Targets) -> None:
        self._targets = targets
        self._search = self._search.among(targets.eligible())

    def _require_fitted(self) -> None:
        if not hasattr(self, "n_features_in_"):  # `check_is_fitted` alone takes microseconds.
            check_is_fitted(self, "n_features_in_")

    # Input

    def _check_points(self, X: Any) -> Any:
        """The training points as an array or a CSR matrix. Sets the attributes of the columns."""
        return read_points(self, X)

    def _check_queries(self, X: Any, are_new_rows: bool = False) -> Any:
        """The queries as an array or a CSR matrix with the columns seen in `fit`, or None."""
        self._require_fitted()
        if X is None:
            return None
        queries = read_queries(self, X, are_new_rows)
        if (
            self._setting("algorithm") in TREES
            and issparse(queries)
            and self._search.index is not None
        ):
            raise ValueError(
                f"X is sparse, which algorithm={self.algorithm!r} does not take. Make X dense, "
                "or use algorithm='auto'."
            )
        return queries

    def _check_k(self, k: Any, queries: Any) -> int:
        """The number of neighbours to find: k, or the estimator's own if that is None."""
        if k is None:
            k = self._setting("n_neighbors")
        if type(k) is not int or k < 1:
            COUNT.check("n_neighbors", k)
        search = self._search
        if int(k) + (queries is None) > search.n_eligible:
            raise ValueError(
                f"Expected n_neighbors {'<' if queries is None else '<='} n_samples_fit, but "
                f"n_neighbors = {k}, n_samples_fit = {search.n_eligible}, "
                f"n_samples = {search.n_samples if queries is None else queries.shape[0]}"
                + ("" if search.where is None else " (training rows of weight 0 do not count)")
            )
        return int(k)

    def _check_radius(self, radius: Any, queries: Any) -> Floats:
        """One radius, or one for each query: `radius`, or the estimator's own if that is None."""
        radii = as_array(self._setting("radius") if radius is None else radius, "radius")
        if radii.size == 1:
            NUMBER.check("radius", radii.item())
            return radii.astype(np.float64).reshape(())
        n_queries = self.n_samples_fit_ if queries is None else queries.shape[0]
        if radii.shape != (n_queries,) or radii.dtype.kind not in "fiu":
            raise ValueError(f"radius must be one number, or one for each of {n_queries} queries")
        require_each(radii == radii, "radius is NaN")
        return radii.astype(np.float64)

    # Searching

    def _find_nearest(
        self, X: Any, k: Any, return_distance: bool, and_next: bool = False
    ) -> tuple[Any, Ints]:
        """The distances and rows of the k nearest. `and_next` adds one more, if there is one."""
        queries = self._check_queries(X)
        k = self._check_k(k, queries)
        if and_next:
            k = min(k + 1, self._search.n_eligible - (queries is None))
        return self._search.nearest(queries, k, self.n_jobs, return_distance)

    # Files and pickles

    def save(self, path: str | PathLike[str] | IO[bytes]) -> None:
        """Write the fitted estimator to a file that `knnrs.load` opens, without pickle.

        The file is replaced in one step, so a failure leaves the old one whole.

        Parameters
        ----------
        path : str, path-like or binary file object
            The file.

        Raises
        ------
        TypeError
            If the estimator is of a user's subclass, or holds something other than data, such
            as a callable. The file is not touched.

        Examples
        --------
        >>> import pathlib, tempfile, knnrs
        >>> model = knnrs.KNeighborsClassifier(1).fit([[0], [9]], ["low", "high"])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(pathlib.Path(folder, "model.knnrs"))
        ...     knnrs.load(pathlib.Path(folder, "model.knnrs")).predict([[8]]).tolist()
        ['high']
        """
        self._require_fitted()
        save_estimator(self, path)

    def _saved_index(self) -> Index | None:
        return self._search.index

    def _state(self) -> dict[str, Any]:
        """What `_restore` needs besides the parameters and the index, as plain data."""
        return {
            **columns_state(self),
            "search": self._search.state(),
            **(self._targets.state() if hasattr(self, "_targets") else {}),
        }

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        """Become fitted from a file's contents, which may be nonsense."""
        self._set_search(restore_search(index, state["search"]))
        restore_columns(self, self._search.n_features, state)

    def __getstate__(self) -> dict[str, Any]:
        return to_pickle(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        from_pickle(self, state)

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + count_bytes(self.__dict__)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin
