"""What the Dask estimators share: their input, the search for the k nearest, files and pickles."""

from operator import attrgetter
from os import PathLike
from typing import Any

import dask.array as da
import numpy as np

from .._estimators.base import Estimator
from .._estimators.columns import columns_state, read_queries, restore_columns
from .._io.require import require
from .._knnrs import Index
from .._parameters import COUNT, NUMBER
from .._search.metrics import METRICS_WITH_GAPS
from .._votes.targets import as_array
from ._arrays import as_one_chunk, by_rows, in_chunks, is_lazy, outline
from ._embedding import Embedding
from ._files import save_folder
from ._fitting import Encode, Recipe, fit_shards
from ._partition import Partition
from ._questions import Nearest, Question
from ._results import LazyAnswers, Limits, Request, as_limits
from ._shard_set import ShardSet
from ._statistics import complete_params

# Queries that come unchunked are cut into chunks of about this many numbers: enough work to
# hide the cost of a task, and enough tasks to share. A large k makes them smaller still.
_NUMBERS_PER_CHUNK = 2**17
_FEWEST_ROWS_PER_CHUNK = 1024
_MOST_NEIGHBORS_PER_CHUNK = 2**21


def public[Class: type](kind: Class) -> Class:
    """Make pickles and `help` name a class by the place that users import it from."""
    kind.__module__ = "knnrs.dask"
    return kind


class Sharded(Estimator):
    """An estimator whose training rows lie in shards that Dask holds."""

    _accepts_sparse = False

    n_neighbors: int

    _shards: ShardSet

    def kneighbors(
        self,
        X: Any = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
        *,
        max_distance: Any = None,
    ) -> Any:
        """Find the nearest training rows lazily, in order of (distance, row).

        Parameters
        ----------
        X : Dask array or array-like of shape (n_queries, n_features), default=None
            The queries. None queries each training row, and leaves that row itself out.
        n_neighbors : int, default=None
            How many to find, if not the estimator's own number.
        return_distance : bool, default=True
            Whether to return the distances too.
        max_distance : float, or Dask array or array-like of shape (n_queries,), default=None
            The greatest distance of a neighbour. A place that stays unfilled holds the distance
            ``inf`` and the row ``n_samples_fit_``.

        Returns
        -------
        distances : Dask array of shape (n_queries, n_neighbors)
            Only if `return_distance` is true. Compute both arrays together, to search once.
        rows : Dask array of shape (n_queries, n_neighbors)
            Row numbers in the whole of the training data.

        Examples
        --------
        >>> import dask
        >>> from knnrs.dask import NearestNeighbors
        >>> model = NearestNeighbors().fit([[0], [1], [5]])
        >>> dask.compute(*model.kneighbors([[4]], 2))
        (array([[1., 3.]]), array([[2, 1]]))
        >>> dask.compute(*model.kneighbors([[4]], 2, max_distance=2))
        (array([[ 1., inf]]), array([[2, 3]]))
        """
        k = self._check_k(n_neighbors, X)
        question = Nearest(self._threads_per_task, k, self.n_samples_fit_, with_targets=False)
        found = self._ask(question, X, max_distance, "max_distance")
        rows = found.array(attrgetter("rows"), (k,), np.intp)
        if not return_distance:
            return rows
        return found.array(attrgetter("distances"), (k,), np.float64), rows

    def save(  # type: ignore[override]
        self, folder: str | PathLike[str], storage_options: dict[str, Any] | None = None
    ) -> None:
        """Write the fitted estimator to a folder that `knnrs.dask.load` opens, without pickle.

        Each worker writes its own shards. A model that the folder holds already is replaced in
        one step, so a failure leaves it whole.

        Parameters
        ----------
        folder : str or path-like
            A path or an fsspec URL, such as ``"s3://bucket/model"``, that the client and every
            worker can reach. It is made if need be.
        storage_options : dict, default=None
            Passed on to fsspec's file system.

        Raises
        ------
        TypeError
            If the estimator is of a user's subclass, or holds something other than data, such
            as a callable. The folder is not touched.

        Examples
        --------
        >>> import tempfile
        >>> from knnrs.dask import KNeighborsClassifier, load
        >>> model = KNeighborsClassifier(1).fit([[0], [9]], ["low", "high"])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(folder)
        ...     load(folder).predict([[8]]).compute().tolist()
        ['high']
        """
        self._require_fitted()
        save_folder(self, folder, storage_options or {})

    # Fitting

    @property
    def _threads_per_task(self) -> int:
        # Dask already runs a task on each of a worker's threads.
        return self.n_jobs or 1

    def _as_points(self, X: Any) -> da.Array:
        """Check the parameters and the columns. Points in memory become a single chunk."""
        self._check_parameters()
        if self.metric == "precomputed":
            raise ValueError("knnrs.dask searches points, so metric cannot be 'precomputed'")
        if not is_lazy(X, "X"):
            return as_one_chunk(self._check_points(X))
        points = by_rows(X)
        self._check_points(outline(points)[:1])
        self._require_no_table()
        return points

    def _fit_shards(self, X: da.Array, encode: Encode, *targets: Any) -> None:
        metric, params = self._resolve_metric()
        self.effective_metric_ = metric
        self.effective_metric_params_ = complete_params(metric, params, X)
        self._check_against_metric()
        recipe = Recipe(
            metric=metric,
            params=self.effective_metric_params_,
            algorithm=self.algorithm,
            k=int(self.n_neighbors or 1),
            leaf_size=self.leaf_size,
            n_jobs=self._threads_per_task,
        )
        self._set_shards(fit_shards(X, recipe, encode, *targets))

    def _check_against_metric(self) -> None:
        """Refuse a parameter that does not suit the metric, before any shard is built."""

    def _set_shards(self, shards: ShardSet) -> None:
        if shards.n_eligible == 0:
            raise ValueError("every row has a weight of zero, so none can be a neighbour")
        self._shards = shards
        self.n_samples_fit_ = shards.n_rows

    def _require_no_table(self) -> None:
        if self._table is not None:
            raise TypeError(
                "under metric='gower', a Dask array must hold numbers, and so cannot meet a model "
                "that was fitted on a table; list the categorical columns in metric_params"
            )

    # Searching

    def _check_k(self, k: Any, queries: Any) -> int:
        self._require_fitted()
        k = self.n_neighbors if k is None else k
        COUNT.check("n_neighbors", k)
        available = self._count_candidates(queries)
        if k > available:
            raise ValueError(f"n_neighbors is {k}, but only {available} rows can be neighbours")
        return int(k)

    def _count_candidates(self, X: Any) -> int:
        return self._shards.n_eligible - (X is None)

    def _ask(
        self, question: Question[Any], X: Any, limits: Any = None, limits_name: str = ""
    ) -> LazyAnswers:
        self._shards.require_alive()
        rows_per_chunk = max(
            min(
                _NUMBERS_PER_CHUNK // self.n_features_in_,
                _MOST_NEIGHBORS_PER_CHUNK // question.size,
            ),
            _FEWEST_ROWS_PER_CHUNK,
        )
        queries = None if X is None else self._as_queries(X, rows_per_chunk)
        n_queries = self.n_samples_fit_ if queries is None else len(queries)
        request = Request(
            question,
            queries,
            _check_limits(limits, limits_name, n_queries),
            takes_nan=self.effective_metric_ in METRICS_WITH_GAPS,
        )
        return self._shards.search(request, rows_per_chunk)

    def _as_queries(self, X: Any, rows_per_chunk: int) -> da.Array:
        if not is_lazy(X, "X"):
            return in_chunks(read_queries(self, X), (rows_per_chunk, -1))
        self._require_no_table()
        queries = by_rows(X)
        read_queries(self, outline(queries)[:1])
        return queries

    # Files and pickles

    def _saved_index(self) -> None:
        return None

    def _state(self) -> dict[str, Any]:
        return {**self._description(), "shards": self._shards.pickled()}

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        self._restore_description(state)
        self._set_shards(ShardSet.from_pickled(state["shards"], self._restore_partition(state)))

    def _description(self) -> dict[str, Any]:
        """The state without the shards, as plain data."""
        partition = self._shards.partition
        return {
            **columns_state(self),
            "n_features": self.n_features_in_,
            "metric": self.effective_metric_,
            "metric_params": self.effective_metric_params_,
            "partition": None if partition is None else partition.state(),
        }

    def _restore_description(self, state: dict[str, Any]) -> None:
        """The inverse of `_description`, for a file's contents, which may be nonsense."""
        require(COUNT.accepts(state["n_features"]), "a number of columns")
        restore_columns(self, state["n_features"], state)
        self.effective_metric_ = state["metric"]
        self.effective_metric_params_ = dict(state["metric_params"])

    def _restore_partition(self, state: dict[str, Any]) -> Partition | None:
        if state["partition"] is None:
            return None
        width = self.n_features_in_
        embedding = Embedding.of(self.effective_metric_, self.effective_metric_params_, width)
        if embedding is None:
            raise ValueError("expected a metric under which regions can be searched")
        return Partition.from_state(embedding, state["partition"], width)


def _check_limits(limits: Any, name: str, n_queries: int) -> Limits:
    """Of a Dask array only the shape is checked here; the tasks check the values."""
    if limits is None:
        return None
    values: Any = by_rows(limits) if is_lazy(limits, name) else as_array(limits, name)
    if values.size == 1:
        limit = np.asarray(values).item()
        NUMBER.check(name, limit)
        return float(limit)
    if values.shape != (n_queries,) or values.dtype.kind not in "fiu":
        raise ValueError(f"{name} must be one number, or one for each of {n_queries} queries")
    return values if isinstance(values, da.Array) else as_limits(values)
