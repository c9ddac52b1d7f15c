"""Nothing leaks, cycles are collected, and threads neither starve nor abort at exit."""

import copy
import gc
import io
import pickle
import sys
import threading
import time
import weakref
from contextlib import suppress
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import knnrs
from knnrs import BallTree, BruteForce, KDTree, spatial

from .processes import attempt, in_new_process, linux_only, meanwhile, memory_in_use
from .samples import draw, noise, seeded

# Python keeps one object for each integer up to 256, so the ids must go beyond that.
X, Q = draw(noise, 400, 30, 2)
MOST_ROUNDS = 12


def round_trip(index):
    file = io.BytesIO()
    index.save(file)
    return knnrs.load(io.BytesIO(file.getvalue()))


def calls_of_an_index(build):
    index = build(X)
    labels = (np.arange(len(X)) % 7).astype(str)
    return {
        "build": lambda: build(Q.tolist(), metric="seuclidean", sample_weight=2),
        "attributes": lambda: [index.data, index.ids, index.metric_params, repr(index)],
        "query": lambda: index.query(Q, 3, where=X[:, 0] > 0, groups=(labels, labels[:30])),
        "query_radius": lambda: index.query_radius(Q, 0.6, return_distance=True),
        "query_radius_flat": lambda: index.query_radius_flat(Q, 0.6, sort_results=True),
        "count": lambda: index.query_radius(Q, [0.1] * 30, count_only=True),
        "kernel_density": lambda: index.kernel_density(Q[:2], 1),
        "two_point_correlation": lambda: index.two_point_correlation(Q, [0.1, 0.2]),
        "query_pairs": lambda: index.query_pairs(0.1),
        "spanning_tree": index.spanning_tree,
        "change": lambda: copy.copy(index).remove(copy.copy(index).add(Q) - 100),
        "file": lambda: round_trip(index),
        "pickle": lambda: pickle.loads(pickle.dumps(index, 5)),
        "refusal": lambda: refused(index.query, [[np.nan, 0]]),
    }


def refused(call, *args):
    with suppress(ValueError):
        call(*args)


def public_calls():
    calls = {
        f"{build.__name__} {name}": call
        for build in [KDTree, BallTree, BruteForce]
        for name, call in calls_of_an_index(build).items()
    }
    kd, tree, other = KDTree(X), spatial.KDTree(X), spatial.KDTree(Q)
    calls |= {
        "query_box": lambda: kd.query_box(Q, Q + 1),
        "sparse": lambda: BruteForce(csr_array(X)).query_radius(csr_array(Q), 0.6),
        "bits": lambda: BruteForce(X > 0, "hamming").query(Q > 0),
        "nodes": lambda: [(node.rows, node.lower) for node in kd.nodes()[1:]],
        "trace": lambda: repr(kd.trace(Q[0])),
        "distance": lambda: knnrs.distance(Q[0], Q[1], p=3),
        "callable": lambda: BallTree(Q[:5], metric=lambda x, y: abs(x[0] - y[0])).query(Q[:2]),
        "spatial query": lambda: tree.query(Q, [2, 500], p=1),
        "query_ball_point": lambda: tree.query_ball_point(Q, 0.3),
        "query_ball_tree": lambda: other.query_ball_tree(tree, 0.3),
        "pair set": lambda: tree.query_pairs(0.1),
        "count_neighbors": lambda: tree.count_neighbors(other, 0.3, weights=(X[:, 0], None)),
        "pair dict": lambda: tree.sparse_distance_matrix(other, 0.3, output_type="dict"),
    }
    return calls | calls_of_estimators()


def calls_of_estimators():
    y = X[:, 0] > X[:, 1]
    gaps = np.where(Q > 1, np.nan, Q)
    precomputed = knnrs.NearestNeighbors(metric="precomputed").fit(cdist(X, X))
    calls = {
        "precomputed": partial(precomputed.kneighbors, cdist(Q, X)),
        "fit and save": lambda: round_trip(knnrs.KNeighborsClassifier().fit(X, y)),
        "LocalOutlierFactor": partial(knnrs.LocalOutlierFactor().fit, X),
        "KernelDensity": partial(knnrs.KernelDensity().fit(X).score_samples, Q),
        "KNNImputer": partial(knnrs.KNNImputer().fit(X).transform, gaps),
        "DBSCAN": partial(knnrs.DBSCAN().fit, X),
        "HDBSCAN": partial(knnrs.HDBSCAN().fit, X),
    }
    for name in ["KNeighborsClassifier", "KNeighborsRegressor", "RadiusNeighborsRegressor"]:
        calls[name] = partial(getattr(knnrs, name)().fit(X, y).predict, Q)
    calls["radius_neighbors"] = partial(knnrs.NearestNeighbors().fit(X).radius_neighbors, Q)
    return calls


def held_after(call, repeats):
    for _ in range(repeats):
        call()
    gc.collect()
    # Python's cache of attribute lookups keeps thousands of their names.
    sys._clear_internal_caches()
    return np.array([sys.getallocatedblocks(), memory_in_use("RssAnon")])


def leaking_calls(repeats):
    calls = public_calls()
    gc.freeze()  # Collections then need not walk all of scikit-learn.
    leaks = {}
    for name, call in calls.items():
        # A leak shows in every round, and a cache or a heap that is filling only in some.
        held = (held_after(call, repeats) for _ in range(MOST_ROUNDS))
        for before, after in pairwise(held):
            blocks, size = (after - before).tolist()
            if blocks < repeats / 2 and size <= 16_384:
                break
        else:
            leaks[name] = blocks, size
    return leaks


@linux_only
def test_no_public_call_leaks():
    assert in_new_process(leaking_calls, 10) == {}


class Owner:
    def __init__(self, build):
        self.index = build(Q, metric=self.gap)
        self.copies = [copy.copy(self.index), copy.copy(self.index)]

    def gap(self, x, y):
        return abs(x[0] - y[0])


@pytest.mark.parametrize("build", [BallTree, BruteForce])
def test_an_index_that_measures_with_a_method_of_its_owner_is_collected(build):
    owner = Owner(build)
    survivor, is_alive = copy.copy(owner.index), weakref.ref(owner)
    del owner
    gc.collect()
    assert len(is_alive().copies) == 2
    assert survivor.query(Q[:1])[1].item() == 0
    del survivor
    gc.collect()
    assert is_alive() is None


class Sink:
    def write(self, _):
        time.sleep(0)


def exit_during(work):
    many = seeded().integers(0, 100, (200_000, 3))
    tree, slow = KDTree(many[:1000]), BruteForce(many[:50], lambda x, y: time.sleep(0) or 1.0)
    call = {
        "integers": partial(tree.query, many),
        "callable": partial(slow.query, many),
        "long query": partial(BruteForce(many, p=2.5, n_jobs=1).query, many * 1.0),
        "file object": partial(tree.save, Sink()),
    }[work]
    started = threading.Event()

    def repeat():
        while True:
            started.set()
            call()

    threading.Thread(target=repeat, daemon=True).start()
    started.wait()
    # It is dropped while the interpreter exits, which gives the thread time to come back.
    sys.lingering = Lingering()


class Lingering:
    def __del__(self, sleep=time.sleep):
        sleep(0.15)


@pytest.mark.parametrize("work", ["integers", "callable", "long query", "file object"])
def test_the_interpreter_exits_cleanly_under_a_daemon_thread(work):
    process = attempt(exit_during, work)
    assert (process.returncode, process.stderr) == (0, "")


def test_a_large_change_is_made_once_among_many_small_ones():
    """The metric counts the work, of which a change that had to start again would do more."""
    measured = []

    def gap(x, y):
        if threading.current_thread() is threading.main_thread():
            measured.append(None)
            assert len(measured) < 100_000
            time.sleep(0)
        return abs(x[0] - y[0])

    index, many = BallTree(X[:1], metric=gap), X[:200]
    with meanwhile(lambda: index.remove(index.add(Q[:1]))):
        ids = index.add(many)
    assert measured
    assert index.ids.tolist() == [0, *ids]


def test_a_change_inside_a_change_is_refused_and_does_not_hang():
    def gap(x, y):
        return index.remove([0])

    index = BallTree(np.empty((0, 2)), metric=gap)
    with pytest.raises(ValueError, match="in the middle of another change"):
        index.add(X)
    assert len(index) == 0
