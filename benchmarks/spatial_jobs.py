"""Each method of SciPy's KDTree, called in the same words on SciPy's class and on ours."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from . import oracle
from .timing import Check
from .work import Timed, Work

BINS = 10
PEERS = ("scipy", "scipy-midpoint")
"""SciPy's default tree, and the one that it builds fastest."""


@dataclass(frozen=True)
class Trees:
    """A library's class, and its trees on the points and on the queries."""

    build: Any
    points: Any
    queries: Any


Method = Callable[[Trees, Work], Any]


def prepare(method: Method, library: str, w: Work) -> Timed:
    build = import_module(f"{library.removesuffix('-midpoint')}.spatial").cKDTree
    if library == "scipy-midpoint":
        build = partial(build, balanced_tree=False, compact_nodes=False)
    return partial(method, Trees(build, build(w.X), build(w.Q)), w)


METHODS: dict[str, tuple[Method, Check]] = {
    "cKDTree": (lambda t, w: t.build(w.X).query(w.Q[:1], w.k)[1], oracle.first_query_agrees),
    "query": (lambda t, w: t.points.query(w.Q, w.k, workers=-1)[1], oracle.neighbours_agree),
    "query_ball_point": (
        lambda t, w: t.points.query_ball_point(w.Q, w.r, workers=-1),
        oracle.members_agree,
    ),
    "query_ball_point_length": (
        lambda t, w: t.points.query_ball_point(w.Q, w.r, workers=-1, return_length=True),
        oracle.counts_agree,
    ),
    "query_ball_tree": (
        lambda t, w: t.queries.query_ball_tree(t.points, w.r),
        oracle.members_agree,
    ),
    "query_pairs": (lambda t, w: t.points.query_pairs(w.r), oracle.pairs_agree),
    "query_pairs_array": (
        lambda t, w: t.points.query_pairs(w.r, output_type="ndarray"),
        oracle.pairs_agree,
    ),
    "count_neighbors": (
        lambda t, w: t.queries.count_neighbors(t.points, np.linspace(0, w.r, BINS + 1)[1:]),
        oracle.pair_counts_agree,
    ),
    "sparse_distance_matrix": (
        lambda t, w: t.queries.sparse_distance_matrix(t.points, w.r),
        oracle.matrix_agrees,
    ),
    "sparse_distance_matrix_coo": (
        lambda t, w: t.queries.sparse_distance_matrix(t.points, w.r, output_type="coo_matrix"),
        oracle.matrix_agrees,
    ),
}
