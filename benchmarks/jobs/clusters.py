"""Clusters and spanning trees. `r` is eps, and `k` is min_samples, which counts the point itself.

A sample of queries cannot check a whole clustering, so an established library is the reference.
"""

from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import joblib
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score

from ..engines.interface import FEWEST_SCAN_COLUMNS
from ..engines.sklearn_like import estimator
from ..machine import THREADS
from ..work import OURS, Array, Job, Timed, Work, need, on_libraries

MOST_GRID_COLUMNS = 20
"""The `dbscan` package takes no more."""
MIN_CLUSTER_SIZE = 50
SAME_CLUSTERS = 0.95
"""The adjusted Rand index that leaves room for equal distances to fall either way."""
NEARLY_RIGHT = 0.9
"""A score that passes for a peer, but not for knnrs."""


def dbscan(library: str, work: Work) -> Timed:
    need(library != "sklearnex" or work.columns >= FEWEST_SCAN_COLUMNS)
    model = estimator(library, "DBSCAN", module="cluster", eps=work.r, min_samples=work.k)
    return partial(model.fit_predict, work.X)


def dbscan_on_grid(work: Work) -> Timed:
    need(work.columns <= MOST_GRID_COLUMNS)
    cluster = import_module("dbscan").DBSCAN
    return lambda: cluster(work.X.astype("f8", copy=False), work.r, work.k)[0]


def dbscan_agrees(work: Work, labels: Array) -> float:
    """knnrs must give scikit-learn's very labels. Peers may differ in numbering and borders."""
    right = dbscan("sklearn", replace(work, X=work.X.astype("f8")))()
    if np.array_equal(labels, right):
        return 1.0
    return NEARLY_RIGHT if adjusted_rand_score(right, labels) >= SAME_CLUSTERS else 0.0


def hdbscan(library: str, work: Work) -> Timed:
    # The peers leave the point itself out of min_samples.
    min_samples = work.k if library == OURS else work.k - 1
    model = import_module(library).HDBSCAN(
        min_cluster_size=MIN_CLUSTER_SIZE, min_samples=min_samples
    )
    if library == "hdbscan":
        joblib.parallel_config("threading")  # Worker processes would outlive the contender.
        model.set_params(approx_min_span_tree=False, core_dist_n_jobs=THREADS)
    return partial(model.fit_predict, work.X)


def hdbscan_agrees(work: Work, labels: Array) -> float:
    return float(adjusted_rand_score(hdbscan("hdbscan", work)(), labels) >= SAME_CLUSTERS)


def spanning_tree(library: str, work: Work) -> Timed:
    """The answer is the edges and their lengths."""
    module = import_module(library)
    if library == OURS:
        return lambda: module.KDTree(work.X).spanning_tree()
    return lambda: module.mst_euclid(work.X)[::-1]


def spanning_tree_agrees(work: Work, tree: Any) -> float:
    """It joins all points, states its lengths truly, and they are those of quitefastmst's tree."""
    edges, lengths = tree
    first, second = edges.T
    n = len(work.X)
    graph = sparse.coo_array((np.ones(len(edges)), (first, second)), shape=(n, n))
    if len(edges) != n - 1 or connected_components(graph, return_labels=False) != 1:
        return 0.0
    measured = np.linalg.norm(work.X[first] - work.X[second], axis=1)
    _, least = spanning_tree("quitefastmst", work)()
    same = partial(np.allclose, rtol=1e-9, atol=0)
    return float(same(lengths, measured) and same(np.sort(measured), least))


DBSCAN = Job(
    {"dbscan": dbscan_on_grid} | on_libraries(dbscan, "sklearnex", "sklearn"), dbscan_agrees
)
HDBSCAN = Job(on_libraries(hdbscan, "fast_hdbscan", "hdbscan"), hdbscan_agrees)
SPANNING_TREE = Job(on_libraries(spanning_tree, "quitefastmst"), spanning_tree_agrees)
