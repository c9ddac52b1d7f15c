"""One index under many threads, and how many threads a call takes."""

import ast
import gc
import os
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from knnrs import KDTree
from knnrs._knnrs import thread_count

from .oracle import assert_same, check_nearest, rank
from .processes import in_new_process, linux_only, meanwhile, memory_in_use, python
from .samples import INDEXES, draw, each_index, noise, seeded

SOAK_SECONDS = float(os.environ.get("KNNRS_SOAK_SECONDS", "1.5"))
NO_LIMITS = {"OMP_NUM_THREADS": None, "RAYON_NUM_THREADS": None}


def mixed_calls(index, Q):
    where = np.arange(len(index)) % 3 == 0
    return [
        lambda: index.query(Q[:1], 3),
        lambda: index.query(Q, 10),
        lambda: index.query(Q[:50], 200),
        lambda: index.query(Q[:200], 4, where=where),
        lambda: index.query_radius_flat(Q[:500], 0.2, sort_results=True),
        lambda: [index.query_radius(Q, 0.3, count_only=True)],
        lambda: pickle.loads(pickle.dumps(index)).query(Q[:5], 2),
    ]


def soak(seconds):
    """The memory in use after each third of the run. Only the first should have raised it."""
    X, Q = draw(noise, 5000, 2000, 3)
    calls = [call for build in INDEXES for call in mixed_calls(build(X), Q)]
    serial = [call() for call in calls]

    def work(seed, deadline):
        rng = seeded(seed)
        while True:
            choice = rng.integers(len(calls))
            assert_same(calls[choice](), serial[choice])
            if time.monotonic() > deadline:
                return

    memory = []
    for third in range(3):
        deadline = time.monotonic() + seconds / 3
        with ThreadPoolExecutor(32) as pool:
            list(pool.map(work, range(32 * third, 32 * third + 32), [deadline] * 32))
        # Without the GIL, a thread's heap keeps what it has freed until the thread has ended.
        gc.collect()
        memory.append(memory_in_use("RssAnon"))
    return memory


@linux_only
def test_32_threads_get_the_serial_answers_with_flat_memory():
    # With a fixed threshold glibc returns large blocks at once, so that only a leak would show.
    first, _, last = in_new_process(soak, SOAK_SECONDS, MALLOC_MMAP_THRESHOLD_="65536")
    assert last - first < 20e6


@each_index
def test_a_query_sees_a_change_wholly_or_not_at_all(build):
    X, Q = draw(noise, 2000, 600, 3)
    index, far = build(X), np.full((300, 3), 50.0)
    Q[::2] = 50
    with meanwhile(lambda: index.remove(index.add(far))):
        for _ in range(40):
            counts = index.query_radius(Q, 0, count_only=True)[::2]
            assert set(counts) in ({0}, {len(far)})


@each_index
def test_changes_from_many_threads_are_all_kept(build):
    X, Q = draw(noise, 1601, 20, 3)
    index, batches = build(X[:1]), np.split(X[1:], 80)
    with ThreadPoolExecutor(8) as pool:
        ids = np.concatenate(list(pool.map(index.add, batches)))
    assert sorted(ids) == list(range(1, 1601))
    X[ids] = X[1:].copy()
    check_nearest(index, Q, rank(X, Q), 5)


@each_index
@pytest.mark.parametrize("d", [3, 20])
def test_arrays_that_change_during_a_call_do_no_harm(build, d):
    X, Q = draw(noise, 3000, 1500, d)
    index, clean, rng = build(X), Q.copy(), seeded()

    def scribble():
        Q[rng.integers(len(Q))] = rng.choice([np.nan, np.inf, 1e300, 1e9])
        Q[:] = clean[::-1]
        Q[:] = clean

    with meanwhile(scribble):
        for _ in range(8):
            for call in [lambda: index.query(Q, 5), lambda: build(Q).query(clean[:50], 5)]:
                with suppress(ValueError):  # a panic is not an Exception
                    rows = call()[1]
                    assert ((rows >= 0) & (rows <= len(X))).all()
            with suppress(ValueError):
                index.query_radius(Q, 0.3)
    check_nearest(index, clean[:20], rank(X, clean[:20]), 5)


def test_n_jobs_follows_joblib():
    cores = thread_count(-1)
    assert thread_count() == cores >= 1
    assert [thread_count(n) for n in (1, 3, -2, -1000)] == [1, 3, max(cores - 1, 1), 1]


def default_threads():
    return thread_count()


def threads_on_one_core():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    return thread_count()


@pytest.mark.parametrize("variable", NO_LIMITS)
def test_the_environment_lowers_the_default(variable):
    assert in_new_process(default_threads, **NO_LIMITS | {variable: "1"}) == 1


def test_a_senseless_limit_changes_nothing():
    unlimited = in_new_process(default_threads, **NO_LIMITS)
    for value in ["", "0", "many", "9999"]:
        limits = NO_LIMITS | {"OMP_NUM_THREADS": value}
        assert in_new_process(default_threads, **limits) == unlimited, value


@linux_only
def test_cpu_affinity_lowers_the_default():
    assert in_new_process(threads_on_one_core, **NO_LIMITS) == 1


def test_threadpoolctl_lowers_the_default_inside_its_block():
    before = thread_count()
    with threadpool_limits(1):
        assert thread_count() == 1
    assert thread_count() == before


def threads_started(n, n_jobs):
    X = seeded().random((n, 3))
    before = len(list(Path("/proc/self/task").iterdir()))
    KDTree(X, n_jobs=n_jobs).query(X, 3)
    return len(list(Path("/proc/self/task").iterdir())) - before


@linux_only
@pytest.mark.parametrize(
    ("n", "n_jobs", "started"), [(50, None, {0}), (100_000, 1, {0}), (100_000, 3, {2, 3})]
)
def test_only_large_parallel_jobs_leave_the_calling_thread(n, n_jobs, started):
    assert in_new_process(threads_started, n, n_jobs) in started


def threads_around_a_change_of_environment():
    before = thread_count()
    os.environ["OMP_NUM_THREADS"] = "1"  # as a local Dask client does, for its workers
    return before, thread_count()


def test_the_environment_is_read_once():
    before, after = in_new_process(threads_around_a_change_of_environment, **NO_LIMITS)
    assert after == before


def threads_around_a_higher_limit():
    with threadpool_limits(3):
        inside = thread_count(), thread_count(-2)
    return *inside, thread_count()


def test_threadpoolctl_sets_a_count_above_the_default_too():
    assert in_new_process(threads_around_a_higher_limit, OMP_NUM_THREADS="1") == (3, 2, 1)


def threads_on_one_core_after_a_limit():
    with threadpool_limits(1):
        pass
    return threads_on_one_core()


@linux_only
def test_the_default_follows_the_cores_again_after_a_limit():
    assert in_new_process(threads_on_one_core_after_a_limit, **NO_LIMITS) == 1


CORES_OF_WORKERS = """
import os, pathlib, numpy
import {}, {}
X = numpy.random.default_rng(0).random((100_000, 3))
knnrs.KDTree(X, n_jobs=2).query(X)
tasks = pathlib.Path("/proc/self/task").iterdir()
worker = next(task for task in tasks if (task / "comm").read_text().startswith("knnrs"))
print([knnrs._knnrs.thread_count(), os.sched_getaffinity(int(worker.name))])
"""


@linux_only
@pytest.mark.parametrize("imports", [("knnrs", "sklearn"), ("sklearn", "knnrs")])
def test_workers_keep_every_core_when_openmp_pins_the_main_thread(imports):
    process = python("-c", CORES_OF_WORKERS.format(*imports), OMP_PROC_BIND="true", **NO_LIMITS)
    expected = [in_new_process(default_threads, **NO_LIMITS), os.sched_getaffinity(0)]
    assert ast.literal_eval(process.stdout) == expected
