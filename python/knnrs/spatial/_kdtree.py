"""SciPy's kd-tree classes, as a layer of shapes and conventions over an index."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _knnrs
from .._input import as_points
from . import _arguments, _nearest, _nodes, _pairs

type _Weights = ArrayLike | tuple[ArrayLike | None, ArrayLike | None] | None


class cKDTree:
    """An exact kd-tree with the interface of ``scipy.spatial.cKDTree``.

    Parameters
    ----------
    data : array-like of shape (n, m)
        The points, which the tree copies. There may be none.
    leafsize : int, default=16
        The most points in a leaf of ``tree``. Searches use the leaf size that is fastest.
    compact_nodes, copy_data, balanced_tree : bool
        Accepted for compatibility; they change nothing.
    boxsize : float or array-like of shape (m,), optional
        The period of each axis; 0 or infinity leaves an axis open. Points and queries outside
        the box are wrapped into it.

    Attributes
    ----------
    n, m : int
        The numbers of points and of coordinates.
    leafsize : int
        As given.
    boxsize : ndarray of shape (m,) or None
        The period of each axis.

    Examples
    --------
    >>> from knnrs.spatial import cKDTree
    >>> cKDTree([[0.5], [4.0], [9.0]], boxsize=10).query([9.875], k=2)
    (array([0.625, 0.875]), array([0, 2]))
    """

    __module__ = "knnrs.spatial"  # Pickles name the class by where users import it from.
    _row_type: type = int

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = 16,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
    ) -> None:
        points = as_points(data, "data")
        if points.ndim != 2:
            raise ValueError(f"data must have shape (n, m), but has shape {points.shape}")
        if not leafsize >= 1:
            raise ValueError(f"leafsize must be at least 1, got {leafsize!r}")
        self._index = _knnrs.KDTree(points, boxsize=boxsize)
        self.n: int = points.shape[0]
        self.m: int = points.shape[1]
        self.leafsize = int(leafsize)
        self.boxsize = None if boxsize is None else np.full(self.m, boxsize, np.float64)
        self._periods = None if self.boxsize is None else self.boxsize.tolist()

    def __repr__(self) -> str:
        box = "" if self._periods is None else f", boxsize={self._periods}"
        return f"<{type(self).__name__} of {self.n} points in {self.m} dimensions{box}>"

    def __getstate__(self) -> dict[str, Any]:
        derived = ("data", "indices", "tree", "_preorder")
        return {name: value for name, value in vars(self).items() if name not in derived}

    @cached_property
    def data(self) -> NDArray[np.float64]:
        """The points, as a read-only array of shape (n, m)."""
        return _read_only(self._index.data.astype(np.float64, copy=False))

    @cached_property
    def mins(self) -> NDArray[np.float64]:
        """The smallest coordinate on each axis."""
        return self.data.min(axis=0) if self.n else np.zeros(self.m)

    @cached_property
    def maxes(self) -> NDArray[np.float64]:
        """The largest coordinate on each axis."""
        return self.data.max(axis=0) if self.n else np.zeros(self.m)

    @cached_property
    def tree(self) -> _nodes.Node:
        """The root of a kd-tree of the points, with at most ``leafsize`` of them in a leaf."""
        if not self.n:
            return _nodes.LeafNode(self.data, self.indices)
        return _nodes.link(iter(self._preorder), self.data, self.indices)

    @cached_property
    def indices(self) -> NDArray[np.intp]:
        """The rows, in the order of the leaves of ``tree``."""
        return _read_only(self._preorder[0].rows if self.n else np.empty(0, np.intp))

    @property
    def size(self) -> int:
        """The number of nodes in ``tree``."""
        return len(self._preorder) if self.n else 1

    @cached_property
    def _preorder(self) -> _knnrs.Nodes:
        return _knnrs.KDTree(self.data, self.leafsize).nodes()

    def query(
        self,
        x: ArrayLike,
        k: ArrayLike = 1,
        eps: float = 0.0,
        p: float = 2.0,
        distance_upper_bound: float = np.inf,
        workers: int | None = -1,
    ) -> tuple[Any, Any]:
        """Find the nearest points.

        Parameters
        ----------
        x : array-like of shape (..., m)
            The queries.
        k : int or sequence of int, default=1
            How many neighbours to find, or which ones, counting from 1.
        eps : float, default=0
            Ignored: the answer is exact.
        p : float, default=2
            The Minkowski norm, from 1 to infinity.
        distance_upper_bound : float, default=inf
            Only points strictly nearer than this are found.
        workers : int, default=-1
            The number of threads; -1 means every core.

        Returns
        -------
        distances, rows : ndarray of shape (..., k)
            In order of distance, then row. ``k=1`` drops the last axis. A missing neighbour
            has distance ``inf`` and row ``n``.

        Examples
        --------
        >>> from knnrs.spatial import KDTree
        >>> KDTree([[0, 0], [3, 4]]).query([3, 0], k=3)
        (array([ 3.,  4., inf]), array([0, 1, 2]))
        """
        ranks = _arguments.as_ranks(k)
        queries = _arguments.as_queries(x, self.m)
        reach = _arguments.as_inclusive(distance_upper_bound)
        index = self._searcher(p, workers)
        if isinstance(ranks, list):
            return _nearest.at_ranks(index, queries, ranks, reach)
        distances, rows = _nearest.first(index, queries, ranks, reach)
        if ranks > 1:
            return distances, rows
        if queries.ndim > 1:
            return distances[..., 0], rows[..., 0]
        return distances.item(), self._row_type(rows.item())

    def query_ball_point(
        self,
        x: ArrayLike,
        r: ArrayLike,
        p: float = 2.0,
        eps: float = 0.0,
        workers: int | None = -1,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Any:
        """Find the points within `r` of each query, the boundary included.

        Parameters
        ----------
        x : array-like of shape (..., m)
            The queries.
        r : float or array-like
            The radius, which broadcasts to one for each query.
        p, eps, workers
            As in `query`.
        return_sorted : bool, optional
            Whether rows come in ascending order. By default they do unless `x` is one point.
        return_length : bool, default=False
            Count the points and do not list them.

        Returns
        -------
        list, int or ndarray of shape (...)
            A list of rows, or a count, for each query.

        Examples
        --------
        >>> from knnrs.spatial import KDTree
        >>> KDTree([[0], [1], [5]]).query_ball_point([[0], [4]], r=1)
        array([list([0, 1]), list([2])], dtype=object)
        """
        queries = _arguments.as_queries(x, self.m)
        shape = queries.shape[:-1]
        radii = _arguments.as_radii(r, shape)
        index = self._searcher(p, workers)
        if return_length:
            return index.query_radius(queries, radii, count_only=True)[()]
        ascending = bool(shape if return_sorted is None else return_sorted)
        lists = index._radius_lists(queries, radii, ascending)
        return np.fromiter(lists, object, len(lists)).reshape(shape) if shape else lists[0]

    def query_ball_tree(
        self, other: cKDTree, r: float, p: float = 2.0, eps: float = 0.0
    ) -> list[list[int]]:
        """Find the points of `other` within `r` of each point of this tree.

        Parameters
        ----------
        other : KDTree or cKDTree
            The points to search. Distances are measured in this tree's periodic box.
        r : float
            The radius, inclusive.
        p, eps
            As in `query`.

        Returns
        -------
        list of list of int
            For each point of this tree, rows of `other` in ascending order.

        Examples
        --------
        >>> from knnrs.spatial import KDTree
        >>> KDTree([[0], [4]]).query_ball_tree(KDTree([[0], [1], [5]]), r=1)
        [[0, 1], [2]]
        """
        self._check_other(other)
        if other._periods != self._periods:
            other = cKDTree(other.data, boxsize=self._periods)
        return other._searcher(p)._radius_lists(self.data, r, True)

    def query_pairs(
        self, r: float, p: float = 2.0, eps: float = 0.0, output_type: str = "set"
    ) -> Any:
        """Find the pairs of this tree's points that are within `r` of each other.

        Parameters
        ----------
        r : float
            The radius, inclusive.
        p, eps
            As in `query`.
        output_type : {"set", "ndarray"}, default="set"
            The container. An array is much the faster.

        Returns
        -------
        set of tuple, or ndarray of shape (n_pairs, 2)
            Each pair ``(i, j)`` once, with ``i < j``, in no particular order.

        Examples
        --------
        >>> from knnrs.spatial import KDTree
        >>> KDTree([[0], [1], [5]]).query_pairs(r=1)
        {(0, 1)}
        """
        _arguments.check_output_type(output_type, ("set", "ndarray"))
        index = self._searcher(p)
        return index.query_pairs(r) if output_type == "ndarray" else index._pair_set(r)

    def count_neighbors(
        self,
        other: cKDTree,
        r: ArrayLike,
        p: float = 2.0,
        weights: _Weights = None,
        cumulative: bool = True,
    ) -> Any:
        """Count the pairs of a point of this tree and a point of `other` within `r`.

        Parameters
        ----------
        other : KDTree or cKDTree
            As in `query_ball_tree`.
        r : float or array-like of shape (n_radii,)
            The radii, inclusive. One search serves them all.
        p : float, default=2
            As in `query`.
        weights : tuple or array-like, optional
            The weights of this tree's points and of those of `other`, either of which may be
            None. A pair counts as the product of its weights. One array serves for both when
            `other` is this tree.
        cumulative : bool, default=True
            If false, count the pairs with ``r[i - 1] < distance <= r[i]``; `r` must not descend.

        Returns
        -------
        number or ndarray of shape (n_radii,)
            Integers, or floats if there are weights.

        Examples
        --------
        >>> from knnrs.spatial import KDTree
        >>> tree = KDTree([[0], [1], [5]])
        >>> tree.count_neighbors(tree, [0, 1, 5], cumulative=False)
        array([3, 2, 4])
        """
        self._check_other(other)
        if not isinstance(weights, tuple) and (weights is None or other is self):
            weights = (weights, weights)
        if not isinstance(weights, tuple) or len(weights) != 2:
            raise ValueError("weights must be a tuple with an entry for each of the two trees")
        ours, theirs = weights
        if self._should_search(other):
            return _pairs.count(other._searcher(p), self.data, r, cumulative, ours, theirs)
        return _pairs.count(self._searcher(p), other.data, r, cumulative, theirs, ours)

    def sparse_distance_matrix(
        self, other: cKDTree, max_distance: float, p: float = 2.0, output_type: str = "dok_matrix"
    ) -> Any:
        """Measure the distances up to `max_distance` from this tree's points to another's.

        Parameters
        ----------
        other : KDTree or cKDTree
            As in `query_ball_tree`.
        max_distance : float
            The radius, inclusive.
        p : float, default=2
            As in `query`.
        output_type : str, default="dok_matrix"
            The container: "dok_array", "dok_matrix", "coo_array", "coo_matrix", "dict" or
            "ndarray". The COO formats and "ndarray" make no Python object for each pair, and are
            much the faster.

        Returns
        -------
        sparse matrix of shape (n, other.n), dict or ndarray
            The pairs are in no particular order, and distances of zero are stored. The array has
            the fields ``i``, ``j`` and ``v``.

        Examples
        --------
        >>> from knnrs.spatial import KDTree
        >>> KDTree([[0], [4]]).sparse_distance_matrix(KDTree([[1], [9]]), 3).toarray()
        array([[1., 0.],
               [3., 0.]])
        """
        _arguments.check_output_type(output_type, _pairs.CONTAINERS)
        _arguments.check_distance("max_distance", max_distance)
        self._check_other(other)
        if self._should_search(other):
            i, j, distances = _pairs.within(other._searcher(p), self.data, max_distance)
        else:
            j, i, distances = _pairs.within(self._searcher(p), other.data, max_distance)
        return _pairs.pack(i, j, distances, (self.n, other.n), output_type)

    def _searcher(self, p: float, workers: int | None = -1) -> _knnrs.KDTree:
        """Return the index under this norm and on these threads. It shares the tree."""
        if p == 2 and workers == -1:
            return self._index
        n_jobs = _arguments.as_n_jobs(workers)
        return self._index._view(n_jobs) if p == 2 else self._index._view(n_jobs, p)

    def _should_search(self, other: cKDTree) -> bool:
        """Pairs are found soonest by searching the larger tree, but it must have our box."""
        return other.n >= self.n and other._periods == self._periods

    def _check_other(self, other: cKDTree) -> None:
        if not isinstance(other, cKDTree):
            kind = f"{type(other).__module__}.{type(other).__qualname__}"
            raise TypeError(f"other must be a knnrs.spatial.KDTree or cKDTree, got a {kind}")
        if other.m != self.m:
            raise ValueError(f"other has {other.m} dimensions, but this tree has {self.m}")


class KDTree(cKDTree):
    """An exact kd-tree with the interface of ``scipy.spatial.KDTree``.

    It has the parameters, attributes and methods of `cKDTree`. As in SciPy, `leafsize` defaults
    to 10, and the row of a single nearest neighbour is a NumPy integer.

    Examples
    --------
    >>> from knnrs.spatial import KDTree
    >>> distance, row = KDTree([[0, 0], [3, 4]]).query([3, 3])
    >>> print(distance, row)
    1.0 1
    """

    __module__ = "knnrs.spatial"
    node = _nodes.Node
    leafnode = _nodes.LeafNode
    innernode = _nodes.InnerNode
    _row_type = np.intp

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = 10,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
    ) -> None:
        super().__init__(data, leafsize, compact_nodes, copy_data, balanced_tree, boxsize)


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array
