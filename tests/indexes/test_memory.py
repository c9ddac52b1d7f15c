"""Memory follows the job, and running out of it is an ordinary error."""

import numpy as np
import pytest

import knnrs
from knnrs import BruteForce, KDTree

from .processes import in_new_process, linux_only, memory_in_use
from .samples import draw, each_index, noise, seeded, tight_clusters


@pytest.mark.parametrize(("dtype", "limit"), [("float64", 1.6), ("float32", 2)])
def test_a_kd_tree_holds_little_more_than_its_points(dtype, limit):
    X = seeded().random((300_000, 3), dtype)
    assert X.nbytes <= KDTree(X).nbytes <= limit * X.nbytes


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("pattern", [noise, tight_clusters])
@pytest.mark.parametrize("d", [64, 65, 200])
def test_a_wide_float32_scan_holds_little_more_than_its_points(metric, pattern, d):
    X, Q = draw(pattern, 10_000, 50, d, "float32")
    index = BruteForce(X, metric)
    index.query(Q)
    assert X.nbytes <= index.nbytes <= 1.4 * X.nbytes


@each_index
def test_memory_follows_the_number_of_live_points(build):
    rng, n, step = seeded(), 20_000, 2000
    index = build(rng.random((n, 3)))
    for start in range(0, 10 * n, step):
        index.add(rng.random((step, 3)))
        index.remove(range(start, start + step))
    assert index.nbytes <= 2 * build(index.data).nbytes
    index.remove(index.ids[: n - step])
    assert index.nbytes <= 2 * build(index.data).nbytes


def peak_growth_of_a_scan():
    X = seeded().random((20_000, 32), "f4")
    index = BruteForce(X, n_jobs=2)
    before = memory_in_use("VmRSS")
    index.query(X[:10_000])
    return memory_in_use("VmHWM") - before


@linux_only
def test_a_scan_writes_no_distance_matrix():
    assert in_new_process(peak_growth_of_a_scan) < 20_000 * 10_000 / 8


def ask_for_too_much(name):
    import resource

    X = seeded().random((60_000, 2))
    index = getattr(knnrs, name)(X, n_jobs=2)
    queries, cap = X, 2**31
    if name == "BruteForce":  # it counts pair by pair, so it gets fewer queries and less room
        queries, cap = X[:1500], memory_in_use("VmSize") + 2**28
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    counts = index.query_radius(queries, 0.5, count_only=True)
    assert counts[0] == (np.linalg.norm(X - X[0], axis=1) <= 0.5).sum()
    for call in [
        lambda: index.query_radius(queries, 0.5),
        lambda: index.query_radius_flat(queries, 0.5),
        lambda: index.query(X, 50_000),
        lambda: type(index)(np.broadcast_to(0.0, (2**29, 2))),
    ]:
        with pytest.raises(MemoryError):
            call()
    if name != "BruteForce":
        with pytest.raises(MemoryError):
            index.query_pairs(0.5)
    return index.query(X[:3])[1].tolist()


@linux_only
@pytest.mark.parametrize("name", ["KDTree", "BallTree", "BruteForce"])
def test_a_result_too_large_for_memory_is_a_memory_error(name):
    assert in_new_process(ask_for_too_much, name, OPENBLAS_NUM_THREADS="1") == [[0], [1], [2]]
