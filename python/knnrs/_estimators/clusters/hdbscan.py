"""Clusters of any density."""

from math import inf
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.sparse import coo_array, issparse
from scipy.sparse.csgraph import connected_components

from ..._io.pickles import public
from ..._io.require import require, require_array
from ..._knnrs import DistanceMatrix, Index, hdbscan_labels
from ..._parameters import BOOLEAN, COUNT, NON_NEGATIVE, NONE, RULES, number, one_of
from ..._rows import Floats, Ints
from ..._search.base import Search
from ..._search.dense import TREES, DenseSearch
from ..._search.metrics import METRICS_WITH_GAPS, Metric
from ..decorators import all_or_nothing
from .base import FINITE_POSITIVE, Clusterer
from .centres import centroids, medoids
from .hdbscan_input import MISSING, NOISE, outlier_labels, require_connected, require_symmetric


@public
class HDBSCAN(Clusterer):
    """Hierarchical density-based clustering, on the exact minimum spanning tree.

    It runs DBSCAN at every radius at once, and keeps the clusters that last longest.

    Parameters
    ----------
    min_cluster_size : int, default=5
        The fewest rows that make a cluster.
    min_samples : int, default=None
        A row's density is measured by the distance to its `min_samples`-th nearest row, itself
        included. None is `min_cluster_size`.
    cluster_selection_epsilon : float, default=0.0
        Clusters that are closer together than this stay one.
    max_cluster_size : int, default=None
        ``"eom"`` passes over clusters with more rows than this. None is no limit.
    metric : str or callable, default="euclidean"
        A name in `VALID_METRICS` other than ``"inner_product"``, or a function of two points.
        Under ``"precomputed"``, the input is a symmetric matrix of distances: dense, or a
        connected sparse graph in which only stored entries are neighbours.
    metric_params : dict, default=None
        Further arguments of the metric.
    alpha : float, default=1.0
        Distances between rows are divided by this, and core distances are not.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        The index. All give the same labels; ``"auto"`` picks the fastest for the data.
    leaf_size : int, default=None
        The most points in a leaf of a tree. None means 64.
    n_jobs : int, default=None
        The number of threads. None means every core that the process may use.
    cluster_selection_method : {"eom", "leaf"}, default="eom"
        ``"eom"`` (excess of mass) keeps the most stable clusters, and ``"leaf"`` the finest.
    allow_single_cluster : bool, default=False
        Whether the answer may be one cluster.
    store_centers : {"centroid", "medoid", "both"}, default=None
        Which of `centroids_` and `medoids_` to compute.
    copy : bool, default=True
        Has no effect, since `X` is never changed.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row. Clusters are numbered by their first row. Noise is -1, a row with
        an infinity is -2, and a row with a NaN that the metric does not take is -3.
    probabilities_ : ndarray of shape (n_samples,)
        How firmly each row belongs to its cluster, from 0 to 1. It is 0 for the labels -1 and
        -2, and NaN for -3.
    centroids_ : ndarray of shape (n_clusters, n_features)
        The mean of each cluster, weighted by `probabilities_`.
    medoids_ : ndarray of shape (n_clusters, n_features)
        The row of each cluster whose distances to the others, so weighted, have the least sum.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if the training data was a frame with names that are all text.

    Examples
    --------
    >>> from knnrs import HDBSCAN
    >>> HDBSCAN(min_cluster_size=3).fit_predict([[0], [1], [2], [50], [60], [70], [900]])
    array([ 0,  0,  0,  1,  1,  1, -1])
    """

    _rules = {  # noqa: RUF012
        **RULES,
        "min_cluster_size": number(lambda value: value >= 2, "an integer of at least 2", Integral),
        "min_samples": COUNT | NONE,
        "cluster_selection_epsilon": NON_NEGATIVE,
        "max_cluster_size": COUNT | NONE,
        "alpha": FINITE_POSITIVE,
        "cluster_selection_method": one_of("eom", "leaf"),
        "allow_single_cluster": BOOLEAN,
        "store_centers": one_of("centroid", "medoid", "both") | NONE,
        "copy": BOOLEAN | one_of("warn"),
    }

    _reads_gaps = True

    probabilities_: Floats
    centroids_: Floats
    medoids_: Any
    _medoid_points: Floats
    # The spanning tree of the rows whose label is at least -1, by their places among those.
    _edges: Ints
    _reachabilities: Floats

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: Metric = "euclidean",
        metric_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        n_jobs: int | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        copy: bool = True,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.metric_params = metric_params
        self.alpha = alpha
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.copy = copy

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.metric != "precomputed"
        return tags

    @all_or_nothing
    def fit(self, X: Any, y: object = None) -> Self:
        """Cluster the rows of `X`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features), or index
            The points or, under ``metric="precomputed"``, their distances to each other. An index
            is clustered under its own metric, and its rows are its live points, in the order of
            its ``ids``.
        y : ignored

        Returns
        -------
        self
        """
        self._check_parameters()
        for name in ("centroids_", "medoids_", "_medoid_points"):
            self.__dict__.pop(name, None)
        if isinstance(X, Index):
            self._fit_index(self._search_of_index(X))
        elif self.metric == "precomputed":
            self._fit_distances(self._check_points(X))
        else:
            self._fit_points(self._check_points(X))
        return self

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Ints:
        """The clusters of DBSCAN at one radius, without their border rows.

        Parameters
        ----------
        cut_distance : float
            Rows are joined by mutual reachabilities under this.
        min_cluster_size : int, default=5
            Smaller clusters become noise.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Numbered as `labels_` is.

        Examples
        --------
        >>> from knnrs import HDBSCAN
        >>> model = HDBSCAN(3).fit([[0], [1], [2], [50], [60], [70], [900]])
        >>> model.dbscan_clustering(5, min_cluster_size=3)
        array([ 0,  0,  0, -1, -1, -1, -1])
        """
        self._require_fitted()
        NON_NEGATIVE.check("cut_distance", cut_distance)
        COUNT.check("min_cluster_size", min_cluster_size)
        n_rows = len(self._edges) + 1
        edges = self._edges[self._reachabilities < cut_distance]
        graph = coo_array((np.ones(len(edges), bool), tuple(edges.T)), shape=(n_rows, n_rows))
        parts = connected_components(graph, directed=False)[1]

        _, firsts, sizes = np.unique(parts, return_index=True, return_counts=True)
        clusters = parts[np.sort(firsts[sizes >= min_cluster_size])]
        numbers = np.full(len(sizes), NOISE)
        numbers[clusters] = np.arange(len(clusters))
        labels = self.labels_.copy()
        labels[labels >= NOISE] = numbers[parts]
        return labels

    def _fit_index(self, search: DenseSearch) -> None:
        self._label(search.index, self._min_samples_among(search.n_samples))
        if self.store_centers:
            self._store_centres(search.points(), search)

    def _fit_distances(self, distances: Any) -> None:
        if self.store_centers:
            raise ValueError("Cannot store centers when using a precomputed distance matrix.")
        distances = self._check_distances(distances)
        min_samples = self._min_samples_among(distances.shape[0])
        require_symmetric(distances)
        if issparse(distances):
            require_connected(distances, min_samples)
        self._label(DistanceMatrix(distances, self.n_jobs), min_samples)

    def _fit_points(self, points: Any) -> None:
        if issparse(points) and self.algorithm in TREES:
            raise ValueError("Sparse data matrices only support algorithm `brute`.")
        labels = outlier_labels(points, takes_nan=self.metric in METRICS_WITH_GAPS)
        kept = np.flatnonzero(labels == NOISE)
        if len(kept) < len(labels):
            points = points[kept]
        min_samples = self._min_samples_among(len(kept))
        search = self._search_of_points(points, min_samples)
        self._label(self._clusterable(search, inf), min_samples)
        if self.store_centers:
            self._store_centres(points, search)

        probabilities = np.where(labels == MISSING, np.nan, 0.0)
        labels[kept] = self.labels_
        probabilities[kept] = self.probabilities_
        self.labels_ = labels
        self.probabilities_ = probabilities

    def _min_samples_among(self, n_rows: int) -> int:
        min_samples = int(self.min_samples or self.min_cluster_size)
        if n_rows <= 1:
            raise ValueError(f"n_samples={n_rows} while HDBSCAN requires more than one sample")
        if min_samples > n_rows:
            raise ValueError(
                f"min_samples ({min_samples}) must be at most the number of samples in X ({n_rows})"
            )
        return min_samples

    def _label(self, rows: Index | DistanceMatrix, min_samples: int) -> None:
        self._edges, self._reachabilities = rows._spanning_tree(min_samples, self.alpha)
        self.labels_, self.probabilities_ = hdbscan_labels(
            self._edges,
            self._reachabilities,
            self.min_cluster_size,
            self.max_cluster_size,
            self.cluster_selection_method,
            self.cluster_selection_epsilon,
            self.allow_single_cluster,
        )

    def _store_centres(self, points: Any, search: Search) -> None:
        if self.store_centers != "medoid":
            if self._table is not None or search.metric_params.get("packed"):
                raise ValueError(
                    "The rows of a table, or of packed bits, have no mean. Use "
                    "store_centers='medoid'."
                )
            self.centroids_ = centroids(points, self.labels_, self.probabilities_)
        if self.store_centers != "centroid":
            found = medoids(points, self.labels_, self.probabilities_, search, self.n_jobs)
            self._set_medoids(found)

    def _set_medoids(self, points: Floats) -> None:
        self._medoid_points = points
        self.medoids_ = self._in_own_values(points)

    def _state(self) -> dict[str, Any]:
        return {
            **super()._state(),
            "probabilities": self.probabilities_,
            "edges": self._edges,
            "reachabilities": self._reachabilities,
            "centroids": getattr(self, "centroids_", None),
            "medoids": getattr(self, "_medoid_points", None),
        }

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        super()._restore(index, state)
        shape = self.labels_.shape
        n_edges = int(np.count_nonzero(self.labels_ >= NOISE)) - 1
        self.probabilities_ = require_array(state["probabilities"], "f", shape, "probabilities")
        self._edges = require_array(state["edges"], "i", (n_edges, 2), "edges")
        require(((self._edges >= 0) & (self._edges <= n_edges)).all(), "edges between rows")
        self._reachabilities = require_array(state["reachabilities"], "f", (n_edges,), "weights")
        of_centres = int(self.labels_.max(initial=NOISE)) + 1, self.n_features_in_
        if state["centroids"] is not None:
            self.centroids_ = require_array(state["centroids"], "f", of_centres, "centroids")
        if state["medoids"] is not None:
            self._set_medoids(require_array(state["medoids"], "f", of_centres, "medoids"))
