"""The libraries of kd-trees and ball trees. Each is imported in its contender's process alone."""

from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from ..machine import THREADS
from ..work import Array, Work, need
from .interface import MINKOWSKI_P, MOST_TREE_COLUMNS, Index, need_dense, workers

FEWEST_PARALLEL_POINTS = 10_000
"""For fewer, flannrust builds faster on one thread."""
QUITEFASTMST_COLUMNS = 20
"""Its tree takes no more."""


def need_tree(work: Work, *metrics: str) -> None:
    need_dense(work, *metrics)
    need(work.columns <= MOST_TREE_COLUMNS)


def scipy(work: Work) -> Index:
    need_tree(work, *MINKOWSKI_P)
    tree = cKDTree(work.X, balanced_tree=False, compact_nodes=False)
    p = MINKOWSKI_P[work.metric]
    ball = partial(tree.query_ball_point, p=p, workers=THREADS)
    return Index(
        knn=lambda Q, k: tree.query(Q, k, p=p, workers=workers(Q))[1],
        radius=partial(ball, return_sorted=False),
        count=partial(ball, return_length=True),
    )


def pykdtree(work: Work) -> Index:
    need_tree(work, "euclidean")
    from pykdtree.kdtree import KDTree

    tree = KDTree(work.X)
    return Index(lambda Q, k: tree.query(Q, k)[1])


def flannrust(work: Work) -> Index:
    need_tree(work, "euclidean", "manhattan")
    from flannrust import KDTree

    metric = "l2" if work.metric == "euclidean" else "l1"
    threads = THREADS if len(work.X) > FEWEST_PARALLEL_POINTS else None
    tree = KDTree(work.X, metric=metric, threads=threads)
    return Index(
        knn=lambda Q, k: tree.query(Q, k, workers=workers(Q))[1],
        radius=lambda Q, r: tree.query_radius(Q, r * r, sorted=False, workers=THREADS)[0],
    )


def napf(work: Work) -> Index:
    need_tree(work, "euclidean", "manhattan")
    from napf import KDT

    tree = KDT(work.X, metric=int(MINKOWSKI_P[work.metric]), nthread=THREADS)
    return Index(
        knn=lambda Q, k: tree.knn_search(Q, k, workers(Q))[1],
        radius=lambda Q, r: tree.radius_search(Q, r * r, False, THREADS)[0],
    )


def numba_kdtree(work: Work) -> Index:
    need_tree(work, *MINKOWSKI_P)
    from numba_kdtree import KDTree

    tree = KDTree(work.X)
    return Index(lambda Q, k: tree.query_parallel(Q, k, p=MINKOWSKI_P[work.metric])[1])


def ironforest(kind: str, work: Work) -> Index:
    need_tree(work, *MINKOWSKI_P)
    from ironforest import spatial

    tree = getattr(spatial, kind)(work.X, metric=work.metric)
    return Index(lambda Q, k: tree.query_knn(Q, k).indices)


def quitefastmst(work: Work) -> Index:
    """It builds its tree inside every call, and has a faster path for a self-query."""
    need_tree(work, "euclidean")
    need(work.columns <= QUITEFASTMST_COLUMNS)
    from quitefastmst import knn_euclid

    def knn(Q: Array, k: int) -> Any:
        if Q is work.X:
            return np.column_stack([np.arange(len(Q)), knn_euclid(Q, k - 1)[1]])
        return knn_euclid(work.X, k, Q)[1]

    return Index(knn)
