from collections.abc import Buffer, Callable, Iterator
from contextvars import ContextVar
from os import PathLike
from typing import IO, Any, ClassVar, Literal, Self, SupportsIndex, final, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

type _Floats = NDArray[np.float64]
type _Rows = NDArray[np.intp]
type _Metric = str | Callable[..., float]
type _Groups = tuple[ArrayLike, ArrayLike | None]
type _File = str | PathLike[str] | IO[bytes]
type _PickledCallable = tuple[Callable[..., float], dict[str, Any]]

__all__ = [
    "BallTree",
    "BruteForce",
    "DistanceMatrix",
    "Index",
    "KDTree",
    "Node",
    "Nodes",
    "Trace",
    "Tree",
    "__version__",
    "assign_cores",
    "auto_index",
    "bounding_norm",
    "distance",
    "embed_points",
    "embed_queries",
    "fold_moments",
    "from_bytes",
    "hdbscan_labels",
    "load_file",
    "metrics_with_gaps",
    "nearest_in_rows",
    "pair_dict",
    "params_from_moments",
    "progress_bar",
    "save_file",
    "simd_level",
    "sparse_metrics",
    "thread_count",
]

__version__: str

# Holds `make(description, total)`, whose result has `update(n)` and `close()`.
# A call that has run for a while makes one bar, on the calling thread.
progress_bar: ContextVar[Callable[[str, int], Any]]

@disjoint_base
class Index:
    def __len__(self) -> int: ...
    def __copy__(self) -> Self: ...  # constant time; later changes to either stay apart
    def __sizeof__(self) -> int: ...
    @property
    def data(self) -> NDArray[np.floating[Any]]: ...  # a read-only copy, made at each access
    @property
    def ids(self) -> _Rows: ...
    @property
    def next_id(self) -> int: ...
    @property
    def n_features(self) -> int: ...
    @property
    def metric(self) -> _Metric: ...  # the canonical name: "euclidean" for minkowski with p=2
    @property
    def metric_params(self) -> dict[str, Any]: ...  # with V or VI as fixed at the first build
    @property
    def sample_weight(self) -> _Floats | None: ...
    @property
    def n_jobs(self) -> int | None: ...
    @property
    def nan_policy(self) -> Literal["raise", "omit"]: ...
    @property
    def nbytes(self) -> int: ...
    @overload
    def query(
        self,
        X: ArrayLike | None = None,
        k: int = 1,
        return_distance: Literal[True] = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
        *,
        max_distance: ArrayLike | None = None,
        where: ArrayLike | None = None,
        groups: _Groups | None = None,
    ) -> tuple[_Floats, _Rows]: ...
    @overload
    def query(
        self,
        X: ArrayLike | None = None,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
        *,
        max_distance: ArrayLike | None = None,
        where: ArrayLike | None = None,
        groups: _Groups | None = None,
    ) -> Any: ...
    def query_radius(
        self,
        X: ArrayLike | None,
        r: ArrayLike,
        return_distance: bool = False,
        count_only: bool = False,
        sort_results: bool = False,
        *,
        where: ArrayLike | None = None,
        groups: _Groups | None = None,
    ) -> Any: ...
    @overload
    def query_radius_flat(
        self,
        X: ArrayLike | None,
        r: ArrayLike,
        return_distance: Literal[True] = True,
        *,
        sort_results: bool = False,
        where: ArrayLike | None = None,
        groups: _Groups | None = None,
    ) -> tuple[_Rows, _Rows, _Floats]: ...
    @overload
    def query_radius_flat(
        self,
        X: ArrayLike | None,
        r: ArrayLike,
        return_distance: bool = True,
        *,
        sort_results: bool = False,
        where: ArrayLike | None = None,
        groups: _Groups | None = None,
    ) -> tuple[_Rows, _Rows, _Floats | None]: ...
    def query_pairs(self, r: float) -> _Rows: ...
    def spanning_tree(self, min_samples: int = 1) -> tuple[_Rows, _Floats]: ...
    def _spanning_tree(self, min_samples: int, alpha: float) -> tuple[_Rows, _Floats]: ...
    def _dbscan(
        self, eps: float, min_samples: int, sample_weight: ArrayLike | None
    ) -> tuple[_Rows, NDArray[np.uint8]]: ...
    def kernel_density(
        self,
        X: ArrayLike,
        h: float,
        kernel: str = "gaussian",
        atol: float = 0.0,
        rtol: float = 1e-8,
        breadth_first: bool = True,
        return_log: bool = False,
    ) -> _Floats: ...
    def two_point_correlation(
        self, X: ArrayLike, r: ArrayLike, dualtree: bool = False
    ) -> _Rows: ...
    def add(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> _Rows: ...
    def remove(self, ids: ArrayLike) -> None: ...
    def save(self, path: _File) -> None: ...
    @property
    def _is_sparse(self) -> bool: ...
    # The numbers from which `auto_index` predicts the time of each algorithm.
    def _auto_features(self, k: int) -> list[float]: ...
    # The stored points with these ids, in an array of shape `ids.shape + (n_features,)`.
    def _take(self, ids: ArrayLike) -> NDArray[np.floating[Any]]: ...
    # A constant-time copy with other threads and, for a Minkowski kd-tree, another p >= 1.
    def _view(self, n_jobs: int | None, p: float | None = None) -> Self: ...
    def _pair_set(self, r: float) -> set[tuple[int, int]]: ...
    # As `query_radius_flat` without distances, as Python lists of ints, in ascending order or not.
    def _radius_lists(self, X: ArrayLike, r: ArrayLike, ascending: bool) -> list[list[int]]: ...
    # For each of the ascending radii, the weight of the pairs within it and not within the last.
    def _weighted_counts(
        self,
        X: ArrayLike,
        r: ArrayLike,
        query_weights: ArrayLike | None,
        stored_weights: ArrayLike | None,
    ) -> _Floats: ...

class Tree(Index):
    @property
    def leaf_size(self) -> int: ...
    @property
    def split(self) -> str: ...
    def nodes(self) -> Nodes: ...
    def trace(self, x: ArrayLike, k: int = 1) -> Trace: ...

class KDTree(Tree):
    valid_metrics: ClassVar[list[str]]
    def __new__(
        cls,
        X: ArrayLike,
        leaf_size: int | None = None,
        metric: _Metric = "minkowski",
        sample_weight: ArrayLike | None = None,
        *,
        split: str = "auto",
        boxsize: ArrayLike | None = None,  # 0 or inf leaves an axis open
        n_jobs: int | None = None,
        nan_policy: Literal["raise", "omit"] = "raise",
        **metric_params: Any,
    ) -> Self: ...
    @property
    def boxsize(self) -> _Floats | None: ...
    def query_box(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        count_only: bool = False,
        *,
        where: ArrayLike | None = None,
    ) -> NDArray[Any]: ...

class BallTree(Tree):
    valid_metrics: ClassVar[list[str]]
    def __new__(
        cls,
        X: ArrayLike,
        leaf_size: int | None = None,
        metric: _Metric = "minkowski",
        sample_weight: ArrayLike | None = None,
        *,
        split: str = "auto",
        n_jobs: int | None = None,
        nan_policy: Literal["raise", "omit"] = "raise",
        **metric_params: Any,
    ) -> Self: ...

class BruteForce(Index):
    valid_metrics: ClassVar[list[str]]
    def __new__(
        cls,
        X: ArrayLike,
        metric: _Metric = "minkowski",
        *,
        sample_weight: ArrayLike | None = None,
        n_jobs: int | None = None,
        nan_policy: Literal["raise", "omit"] = "raise",
        **metric_params: Any,
    ) -> Self: ...

@final
class Node:
    def __index__(self) -> int: ...  # its place in `nodes()`
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def depth(self) -> int: ...
    @property
    def rows(self) -> _Rows: ...
    @property
    def is_leaf(self) -> bool: ...
    @property
    def pivot(self) -> int | None: ...
    @property
    def axis(self) -> int | None: ...
    @property
    def threshold(self) -> float | None: ...
    @property
    def lower(self) -> _Floats | None: ...
    @property
    def upper(self) -> _Floats | None: ...
    @property
    def center(self) -> _Floats | None: ...
    @property
    def radius(self) -> float | None: ...

@final
class Nodes:  # prints as an outline
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Node]: ...
    @overload
    def __getitem__(self, key: SupportsIndex, /) -> Node: ...
    @overload
    def __getitem__(self, key: slice, /) -> list[Node]: ...

@final
class Trace:
    @property
    def distances(self) -> _Floats: ...
    @property
    def rows(self) -> _Rows: ...
    @property
    def visited(self) -> list[Node]: ...
    @property
    def pruned(self) -> list[Node]: ...
    @property
    def n_distances(self) -> int: ...

def distance(x: ArrayLike, y: ArrayLike, metric: _Metric = "minkowski", **params: Any) -> float: ...

# The index that should answer queries for about k neighbours soonest.
def auto_index(
    X: ArrayLike,
    k: int,
    leaf_size: int | None,
    metric: _Metric,
    metric_params: dict[str, Any],
    sample_weight: ArrayLike | None,
    n_jobs: int | None,
) -> Index: ...

# The k smallest entries of each row of a dense matrix of distances, by (value, column).
def nearest_in_rows(
    X: ArrayLike, k: int, skip_diagonal: bool, where: ArrayLike | None, n_jobs: int | None
) -> tuple[_Floats, _Rows]: ...

@final
class DistanceMatrix:
    def __new__(cls, matrix: Any, n_jobs: int | None) -> Self: ...
    def _spanning_tree(self, min_samples: int, alpha: float) -> tuple[_Rows, _Floats]: ...
    def _dbscan(
        self, eps: float, min_samples: int, sample_weight: ArrayLike | None
    ) -> tuple[_Rows, NDArray[np.uint8]]: ...

def hdbscan_labels(
    edges: ArrayLike,
    weights: ArrayLike,
    min_cluster_size: int,
    max_cluster_size: int | None,
    method: str,
    epsilon: float,
    allow_single_cluster: bool,
) -> tuple[_Rows, _Floats]: ...

# V or VI from rows that come in batches, with the bits that one index on all of them gets.
def fold_moments(X: ArrayLike, metric: str, state: _Floats | None) -> _Floats: ...
def params_from_moments(metric: str, state: _Floats) -> dict[str, Any]: ...

# The norm that bounds a metric, embedded coordinates, and each row's margin or reach in that norm.
def bounding_norm(X: ArrayLike, metric: _Metric, params: dict[str, Any]) -> float | None: ...
def embed_points(
    X: ArrayLike, metric: _Metric, params: dict[str, Any]
) -> tuple[_Floats, _Floats]: ...
def embed_queries(
    X: ArrayLike, metric: _Metric, params: dict[str, Any], distances: ArrayLike
) -> tuple[_Floats, _Floats]: ...

# A file holds an index, an attachment that the core does not read, or both.
def save_file(path: _File, index: Index | None, attachment: bytes | None) -> None: ...
def load_file(path: _File, mmap: bool) -> tuple[Index | None, bytes | None]: ...
def from_bytes(
    cls: type[Index],
    data: Buffer,
    metric: _PickledCallable | None,
    n_jobs: int | None,
) -> Index: ...

# The dictionary from each (row, column) to its value. Rows and columns are below `size`.
def pair_dict(
    rows: _Rows, columns: _Rows, values: _Floats, size: int
) -> dict[tuple[int, int], float]: ...
def sparse_metrics() -> list[str]: ...
def metrics_with_gaps() -> list[str]: ...
def simd_level() -> str: ...  # a value that KNNRS_SIMD takes
def assign_cores(cores: list[int]) -> None: ...
def thread_count(n_jobs: int | None = None) -> int: ...
