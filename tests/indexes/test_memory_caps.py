"""Every public call on large input ends in an answer or a MemoryError, however little is left.

Each call runs in a forked child whose address space is capped a little above what it holds. The
cap starts at 32 MB and grows until the call succeeds. KNNRS_CAP_GROWTH=1.1 makes finer steps.
"""

import copy
import io
import os
import pickle
import tempfile
import traceback
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array

import knnrs
from knnrs import BallTree, BruteForce, KDTree, spatial

from .processes import in_new_process, linux_only, memory_in_use
from .samples import seeded

FIRST_CAP = 32e6
LAST_CAP = 500e6
GROWTH = float(os.environ.get("KNNRS_CAP_GROWTH", "2"))
ANSWER, OUT_OF_MEMORY = 0, 77

# Four bytes for each point are more than the allocator's headroom can make up for.
N = 2_500_000


def line():
    """Sorted points on a line, which are the quickest to build on and to search."""
    return np.arange(N, dtype="f4")[:, None]


def builds():
    X = line()
    wide = seeded().integers(0, 256, (N // 8, 64), "u1")
    return {
        "KDTree": partial(KDTree, X, sample_weight=1),
        "BallTree": partial(BallTree, X),
        "BruteForce": partial(BruteForce, X),
        "integers": partial(KDTree, np.arange(N)[::-1, None], boxsize=N),
        "classic": partial(KDTree, X, split="median"),
        "cosine": partial(BruteForce, wide, "cosine"),
        "mahalanobis": partial(KDTree, X, metric="mahalanobis"),
        "hamming": partial(BruteForce, wide, "hamming", packed=True),
        "gower": partial(BruteForce, X, "gower"),
        "omit": partial(KDTree, np.where(X % 9 == 0, np.nan, X), nan_policy="omit"),
    }


def calls_of(index, X, Q):
    ids = np.arange(N)
    return {
        "many queries": partial(index.query, Q, 2),
        "large k": partial(index.query, X[:16], 10**6),
        "where": partial(index.query, X[:99], where=ids % 2 == 0),
        "groups": partial(index.query, X[:99], groups=(ids.astype("i4"), ids[:99])),
        "radii": partial(index.query_radius, Q[: N // 8], 1),
        "sorted radii": partial(index.query_radius, X[:2], np.inf, True, sort_results=True),
        "flat radii": partial(index.query_radius_flat, Q, np.ones(len(Q))),
        "counts": partial(index.query_radius, Q, 1, count_only=True),
        "density": partial(index.kernel_density, Q, 1, "tophat"),
        "pair counts": partial(index.two_point_correlation, Q, [1, 2]),
        "attributes": lambda: (index.data, index.ids),
        "add": lambda: copy.copy(index).add(X),
        "remove": lambda: copy.copy(index).remove(range(N // 2)),
        "pickle": lambda: pickle.loads(pickle.dumps(index, 5)),
    }


def tree():
    X = line()
    index = KDTree(X)
    return calls_of(index, X, X) | {
        "self-query": partial(index.query, None),
        "pairs": partial(index.query_pairs, 1),
        "boxes": lambda: index.query_box(X[: N // 8], X[: N // 8] + 1),
        "spanning tree": index.spanning_tree,
        "nodes": lambda: (index.nodes()[0].rows, index.trace([0], 10**6)),
        "file": partial(through_a_file, index),
        "stream": partial(through_a_stream, index),
    }


def scan():
    X = line()
    few_points = BruteForce(X[:8])
    return calls_of(BruteForce(X), X, X[:8]) | {
        "queries of few points": partial(few_points.query, X, 2),
        "radii of few points": partial(few_points.query_radius_flat, X, 1),
    }


def through_a_file(index):
    with tempfile.TemporaryDirectory() as folder:
        index.save(Path(folder, "index"))
        knnrs.load(Path(folder, "index"))


def through_a_stream(index):
    file = io.BytesIO()
    index.save(file)
    file.seek(0)
    knnrs.load(file)


def scipy_trees():
    X = line()[: N // 4]
    tree = spatial.KDTree(X)
    return {
        "ranks": partial(tree.query, X[:4000], [2000]),
        "ball lists": partial(tree.query_ball_point, X, 2),
        "one huge list": partial(tree.query_ball_point, X[:8], np.inf),
        "pair set": partial(tree.query_pairs, 1),
        "weighted counts": partial(tree.count_neighbors, tree, 1, weights=np.ones(len(X))),
        "dictionary": partial(tree.sparse_distance_matrix, tree, 0, output_type="dict"),
    }


def estimators():
    X = line()
    y = np.arange(N) % 3
    rows = csr_array((np.ones(N), np.arange(N) % 1000, np.arange(N + 1)))
    sparse = knnrs.NearestNeighbors(metric="cosine").fit(rows)
    classifier = knnrs.KNeighborsClassifier(2, weights="distance").fit(X[:999], y[:999])
    regressor = knnrs.RadiusNeighborsRegressor(1).fit(X, y)
    return {
        "fit": partial(knnrs.KNeighborsClassifier().fit, X, y),
        "predict_proba": partial(classifier.predict_proba, X),
        "radius predict": partial(regressor.predict, X),
        "graph": partial(knnrs.kneighbors_graph, X, 1),
        "sparse fit": partial(knnrs.NearestNeighbors().fit, rows),
        "sparse query": partial(sparse.kneighbors, rows[:4], 10**6),
        "sparse radii": partial(sparse.radius_neighbors, rows[:2], 1, sort_results=True),
    }


def more_estimators():
    X = line()[: N // 2]
    y = np.arange(len(X)) % 3
    model = knnrs.KNeighborsRegressor(2).fit(X, y)
    density = knnrs.KernelDensity(kernel="tophat").fit(X)
    distances = np.abs(X[:4000] - X[:4000].T)
    precomputed = knnrs.NearestNeighbors(metric="precomputed").fit(distances)
    gaps = np.column_stack([X, np.where(X % 999 == 0, np.nan, X)])
    return {
        "partial_fit": lambda: copy.copy(model).partial_fit(X, y),
        "explain": partial(model.explain, X),
        "file": partial(through_a_file, model),
        "pickle": lambda: pickle.loads(pickle.dumps(model)),
        "precomputed": partial(precomputed.kneighbors, distances, 2000),
        "densities": partial(density.score_samples, X),
        "transformer": partial(knnrs.RadiusNeighborsTransformer().fit_transform, X),
        "tuning": partial(knnrs.KNeighborsClassifierCV([1, 2]).fit, X, y),
        "outliers": partial(knnrs.LocalOutlierFactor(2).fit, X),
        "imputer": partial(knnrs.KNNImputer(n_neighbors=1).fit_transform, gaps),
        "DBSCAN": partial(knnrs.DBSCAN(1, min_samples=2).fit, X),
        "HDBSCAN": partial(knnrs.HDBSCAN(min_samples=2).fit, X),
    }


def exit_code_under_cap(call, room):
    import resource

    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    code = ANSWER
    try:
        cap = memory_in_use("VmSize") + int(room)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        call()
    except MemoryError:
        code = OUT_OF_MEMORY
    except BaseException:
        code = 1
        traceback.print_exc()
    finally:
        os._exit(code)


def sweep(group):
    """The calls that ended in any other way, and how many ran out of memory."""
    failures, refusals = {}, 0
    for name, call in globals()[group]().items():
        room = FIRST_CAP
        while room <= LAST_CAP and (code := exit_code_under_cap(call, room)) != ANSWER:
            if code != OUT_OF_MEMORY:
                failures[name] = f"exit code {code} with {room / 1e6:.0f} MB left"
            refusals += 1
            room *= GROWTH
    return failures, refusals


@linux_only
@pytest.mark.parametrize(
    "group", ["builds", "tree", "scan", "scipy_trees", "estimators", "more_estimators"]
)
def test_a_call_ends_in_an_answer_or_a_memory_error(group):
    # glibc then keeps no freed memory and no arenas, which would be room beyond the cap.
    exact = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "65536"}
    failures, refusals = in_new_process(sweep, group, OPENBLAS_NUM_THREADS="1", **exact)
    assert failures == {}
    assert refusals > 0
