"""What an index does beyond a plain search: files, changes and filters."""

import pickle
import tempfile
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import knnrs

from .. import oracle
from ..engines.coordinates import on_globe
from ..engines.interface import Engine
from ..machine import THREADS
from ..work import OURS, Array, Job, Timed, Work, on_libraries
from .searches import on_engines

# From a file in the page cache to the first answer


def reopen_ours(work: Work) -> Timed:
    path = Path(tempfile.mkdtemp(), "index")
    knnrs.KDTree(work.X).save(path)
    return lambda: knnrs.load(path).query(work.Q, work.k)[1]


def reopen_pickle(module: str, work: Work) -> Timed:
    path = Path(tempfile.mkdtemp(), "index")
    path.write_bytes(pickle.dumps(import_module(module).KDTree(work.X), protocol=5))

    def run() -> Any:
        with path.open("rb") as file:
            return pickle.load(file).query(work.Q, work.k)[1]

    return run


REOPEN = Job(
    {
        OURS: reopen_ours,
        "sklearn": partial(reopen_pickle, "sklearn.neighbors"),
        "scipy": partial(reopen_pickle, "scipy.spatial"),
    },
    oracle.neighbours_agree,
)

# A window that slides over the points: add the newest, remove the oldest, and query

STEPS = 50
STEPS_IN_WINDOW = 200


class FlannrustTree:
    """flannrust's dynamic tree, under the names of our methods."""

    def __init__(self, X: Array) -> None:
        self.tree = import_module("flannrust").DynamicKDTree(X.shape[1], X.dtype.name)
        self.add(X)

    def add(self, X: Array) -> None:
        self.tree.add_points(X)

    def remove(self, ids: range) -> None:
        for point in ids:
            self.tree.remove_point(point)

    def query(self, Q: Array, k: int) -> Any:
        return self.tree.query(Q, k, workers=THREADS)


def step_size(work: Work) -> int:
    return len(work.X) // (STEPS + STEPS_IN_WINDOW)


def slide(library: str, work: Work) -> Timed:
    build = knnrs.KDTree if library == OURS else FlannrustTree
    step = step_size(work)
    window = STEPS_IN_WINDOW * step

    def run() -> Any:
        tree = build(work.X[:window])
        for oldest in range(0, STEPS * step, step):
            tree.add(work.X[oldest + window : oldest + window + step])
            tree.remove(range(oldest, oldest + step))
            rows = tree.query(work.Q, work.k)[1]
        return rows

    return run


def last_window_agrees(work: Work, rows: Array) -> float:
    step = step_size(work)
    first = STEPS * step
    window = work.X[first : first + STEPS_IN_WINDOW * step]
    return oracle.neighbours_agree(replace(work, X=window), rows - first)


SLIDING_WINDOW = Job(on_libraries(slide, "flannrust"), last_window_agrees)

# Filters, for which a peer builds new trees. `y` is the mask or the groups.


def search_among(engine: Engine, X: Array, kept: Array, Q: Array, k: int) -> Array:
    ids = np.flatnonzero(kept)
    rows = engine(Work(X.take(ids, axis=0), Q)).knn(Q, k)
    return np.reshape(ids.take(rows), (len(Q), k))


def where_ours(work: Work) -> Timed:
    tree = knnrs.KDTree(work.X)
    return lambda: tree.query(work.Q, work.k, where=work.y)[1]


def where_rebuilt(engine: Engine, work: Work) -> Timed:
    return partial(search_among, engine, work.X, work.y, work.Q, work.k)


def other_group_ours(work: Work) -> Timed:
    return lambda: knnrs.BallTree(work.X, metric=work.metric).query(None, groups=(work.y, None))[1]


def other_group_rebuilt(engine: Engine, work: Work) -> Timed:
    """Two labels differ in some bit, so two trees a bit do the work of one tree a group."""

    def run() -> Array:
        X = on_globe(work.X)
        candidates = np.empty((int(work.y.max()).bit_length(), len(X)), int)
        for bit, rows in enumerate(candidates):
            is_set = (work.y >> bit) % 2 == 1
            for side in (is_set, ~is_set):
                rows[side] = search_among(engine, X, ~side, X[side], 1)[:, 0]
        gaps = X.take(candidates, axis=0) - X
        best = np.einsum("bij,bij->bi", gaps, gaps).argmin(axis=0)
        return np.asarray(candidates[best, np.arange(len(X))])

    return run


def allowed_agree(work: Work, rows: Any, allowed: Array) -> float:
    table = np.where(allowed, oracle.distances(work), np.inf)
    return oracle.least_agree(table, oracle.sampled_rows(work, rows))


def kept_agree(work: Work, rows: Any) -> float:
    return allowed_agree(work, rows, work.y)


def other_groups_agree(work: Work, rows: Any) -> float:
    return allowed_agree(work, rows, work.y != work.y[oracle.sample(work), None])


WHERE = Job({OURS: where_ours} | on_engines(where_rebuilt), kept_agree)
OTHER_GROUP = Job({OURS: other_group_ours} | on_engines(other_group_rebuilt), other_groups_agree)
