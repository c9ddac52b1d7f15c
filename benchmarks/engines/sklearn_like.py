"""knnrs, scikit-learn and scikit-learn-intelex, which share their interfaces."""

from functools import partial
from importlib import import_module
from typing import Any

import sklearn
from sklearn.neighbors import VALID_METRICS

from ..machine import THREADS
from ..work import OURS, Rows, Work, need
from .interface import (
    FEWEST_SCAN_COLUMNS,
    MINKOWSKI_P,
    MOST_TREE_COLUMNS,
    Index,
    need_dense,
    workers,
)

WORKING_MEMORY_MB = 28
"""scikit-learn's chunked distances are faster in blocks that the allocator uses again."""


def estimator(library: str, name: str, module: str = "neighbors", **params: Any) -> Any:
    """knnrs runs on its defaults. The peers are told to use every core."""
    if library == OURS:
        return getattr(import_module(OURS), name)(**params)
    sklearn.set_config(working_memory=WORKING_MEMORY_MB)
    model = getattr(import_module(f"{library}.{module}"), name)(**params)
    return model.set_params(n_jobs=THREADS) if "n_jobs" in model.get_params() else model


def searcher(library: str, work: Work, **params: Any) -> Any:
    params |= {"metric": work.metric, "metric_params": work.metric_params or None}
    return estimator(library, "NearestNeighbors", **params).fit(work.X)


def of_tree(tree: Any) -> Index:
    return Index(
        knn=lambda Q, k: tree.query(Q, k)[1],
        radius=tree.query_radius,
        count=partial(tree.query_radius, count_only=True),
    )


def of_estimator(model: Any) -> Index:
    return Index(
        knn=lambda Q, k: model.kneighbors(Q, k)[1],
        radius=lambda Q, r: model.radius_neighbors(Q, r, return_distance=False),
    )


def knnrs(interface: str, work: Work) -> Index:
    """`interface` is the class that the user calls."""
    if interface == "NearestNeighbors":
        return of_estimator(searcher(OURS, work))
    build = getattr(import_module(OURS), interface)
    return of_tree(build(work.X, metric=work.metric, **work.metric_params))


def sklearn_tree(algorithm: str, work: Work) -> Index:
    need_dense(work, *VALID_METRICS[algorithm])
    need(work.columns <= MOST_TREE_COLUMNS)
    model = searcher("sklearn", work, algorithm=algorithm)
    if work.metric == "mahalanobis":
        model.set_params(n_jobs=1)  # On several threads, its trees return wrong neighbours.
    threaded = of_estimator(model)
    bare = of_tree(model._tree)

    def knn(Q: Rows, k: int) -> Any:
        return (threaded if workers(Q) > 1 else bare).knn(Q, k)

    return Index(knn, threaded.radius, bare.count)


def sklearn_scan(work: Work) -> Index:
    need(work.metric in VALID_METRICS["brute"] and work.columns >= FEWEST_SCAN_COLUMNS)
    return of_estimator(searcher("sklearn", work, algorithm="brute"))


def sklearnex(work: Work) -> Index:
    need_dense(work, *MINKOWSKI_P)
    need(work.columns >= FEWEST_SCAN_COLUMNS)
    return of_estimator(searcher("sklearnex", work, algorithm="brute"))
