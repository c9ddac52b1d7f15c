"""Each method of SciPy's KDTree, called in the same words on SciPy's class and on ours."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from .. import oracle
from ..work import Array, Check, Job, Timed, Work, on_libraries

RADII = 10


@dataclass(frozen=True)
class Trees:
    """A library's class, and its trees on the points and on the queries."""

    build: Any
    points: Any
    queries: Any


def job(method: Callable[[Trees, Work], Any], check: Check) -> Job:
    """The peers are SciPy's default tree, and the one that it builds fastest."""

    def prepare(library: str, work: Work) -> Timed:
        if library == "scipy-midpoint":
            build = partial(cKDTree, balanced_tree=False, compact_nodes=False)
        else:
            build = import_module(f"{library}.spatial").cKDTree
        return partial(method, Trees(build, build(work.X), build(work.Q)), work)

    return Job(on_libraries(prepare, "scipy-midpoint", "scipy"), check)


def radii(work: Work) -> Array:
    return np.linspace(0, work.r, RADII + 1)[1:]


def pairs_agree(work: Work, pairs: Any) -> float:
    return float(np.mean(oracle.degrees(work, pairs) == oracle.inside(work).sum(axis=1) - 1))


def matrix_agrees(work: Work, matrix: Any) -> float:
    found = matrix.tocsr()[oracle.sample(work)].toarray()
    right = oracle.distances(work) * oracle.inside(work)
    return float(np.mean(np.isclose(found, right, atol=0).all(axis=1)))


def pair_counts_agree(work: Work, counts: Array) -> float:
    """The counts are totals over all queries, so SciPy's stand in for a scan too long to run."""
    return float(np.mean(counts == cKDTree(work.Q).count_neighbors(cKDTree(work.X), radii(work))))


METHODS = {
    "build": job(
        lambda trees, work: trees.build(work.X).query(work.Q[:1], work.k)[1],
        oracle.first_query_agrees,
    ),
    "query": job(
        lambda trees, work: trees.points.query(work.Q, work.k, workers=-1)[1],
        oracle.neighbours_agree,
    ),
    "ball-point": job(
        lambda trees, work: trees.points.query_ball_point(work.Q, work.r, workers=-1),
        oracle.members_agree,
    ),
    "ball-point-length": job(
        lambda trees, work: trees.points.query_ball_point(
            work.Q, work.r, workers=-1, return_length=True
        ),
        oracle.counts_agree,
    ),
    "ball-tree": job(
        lambda trees, work: trees.queries.query_ball_tree(trees.points, work.r),
        oracle.members_agree,
    ),
    "pairs-set": job(lambda trees, work: trees.points.query_pairs(work.r), pairs_agree),
    "pairs-array": job(
        lambda trees, work: trees.points.query_pairs(work.r, output_type="ndarray"), pairs_agree
    ),
    "count-neighbors": job(
        lambda trees, work: trees.queries.count_neighbors(trees.points, radii(work)),
        pair_counts_agree,
    ),
    "matrix-dok": job(
        lambda trees, work: trees.queries.sparse_distance_matrix(trees.points, work.r),
        matrix_agrees,
    ),
    "matrix-coo": job(
        lambda trees, work: trees.queries.sparse_distance_matrix(
            trees.points, work.r, output_type="coo_matrix"
        ),
        matrix_agrees,
    ),
}
