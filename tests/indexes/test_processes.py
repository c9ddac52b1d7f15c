"""Forks, worker processes and Ctrl-C."""

import multiprocessing
import os
import signal
import threading
import time
import traceback
from functools import partial

import numpy as np
import pytest
from scipy.sparse import csr_array

import knnrs
from knnrs import BallTree, BruteForce, KDTree
from knnrs._knnrs import thread_count

from .oracle import assert_same, check_nearest, rank
from .processes import HANG_SECONDS, in_new_process, meanwhile, posix_only
from .samples import INDEXES, draw, noise, seeded

# Importing joblib adds start methods of its own, which have their own test.
START_METHODS = [kind for kind in multiprocessing.get_all_start_methods() if "loky" not in kind]


def exit_code_in_a_fork(check):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    signal.alarm(HANG_SECONDS // 10)
    try:
        check()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def fork_after_and_during_parallel_work():
    X, Q = draw(noise, 20_000, 3000, 3)
    codes = []
    for build in INDEXES:
        index = build(X, n_jobs=2)
        expected = index.query(Q, 5)

        def work(build=build, index=index, expected=expected):
            assert_same(index.query(Q, 5), expected)
            assert len(build(X, n_jobs=2)) == len(X)
            index.remove(index.add(X + 100))

        codes.append(exit_code_in_a_fork(work))
        with meanwhile(work):
            codes += [exit_code_in_a_fork(work) for _ in range(5)]
    return codes


@posix_only
def test_a_fork_at_any_moment_can_search_and_change_the_index():
    assert set(in_new_process(fork_after_and_during_parallel_work)) == {0}


def search_in_worker(index, Q):
    return index.query(Q, 5), thread_count()


def use_workers(kind):
    import joblib

    X, Q = draw(noise, 20_000, 6000, 3)
    index = KDTree(X)
    expected, tasks = index.query(Q, 5), [(index, half) for half in np.split(Q, 2)]
    if kind == "joblib":
        results = joblib.Parallel(2)(joblib.delayed(search_in_worker)(*task) for task in tasks)
    else:
        with multiprocessing.get_context(kind).Pool(2) as pool:
            results = pool.starmap(search_in_worker, tasks)
    answers, threads = zip(*results, strict=True)
    assert_same(map(np.concatenate, zip(*answers, strict=True)), expected)
    return max(threads), joblib.cpu_count()


@pytest.mark.parametrize("kind", START_METHODS)
def test_multiprocessing_workers_get_the_same_answers(kind):
    threads, _ = in_new_process(use_workers, kind)
    assert threads == thread_count()


def test_joblib_workers_share_the_cores():
    threads, cores = in_new_process(use_workers, "joblib", OMP_NUM_THREADS=None)
    assert threads == max(cores // 2, 1)


def cpu_seconds_to_stop(call):
    """Processor time, unlike the clock, does not depend on how busy the machine is."""
    pressed = []

    def press_ctrl_c():
        pressed.append(time.process_time())
        os.kill(os.getpid(), signal.SIGINT)

    threading.Timer(0.05, press_ctrl_c).start()
    with pytest.raises(KeyboardInterrupt):
        call()
    return time.process_time() - pressed[0]


def interrupt_long_calls(n_jobs):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    rng = seeded()
    X, many = rng.random((200_000, 24), "f4"), rng.random((8_000_000, 3), "f4")
    kd, ball, scan = (build(X, n_jobs=n_jobs) for build in INDEXES)
    small = KDTree(many[:100], leaf_size=1, n_jobs=n_jobs)
    calls = {
        "kd-tree build": partial(KDTree, many, leaf_size=1, n_jobs=n_jobs),
        "ball tree build": partial(BallTree, many, leaf_size=1, n_jobs=n_jobs),
        "add": partial(small.add, many),
        "kd-tree query": partial(kd.query, X, 5),
        "ball tree self-query": partial(ball.query, None, 5),
        "scan": partial(scan.query, X, 5),
        "slow metric": partial(BruteForce(X, p=2.5, n_jobs=n_jobs).query, X, 5),
        "count": partial(kd.query_radius, X, 1.5, count_only=True),
        "density": partial(ball.kernel_density, X, 1),
    }
    seconds = {name: cpu_seconds_to_stop(call) for name, call in calls.items()}
    ranking = rank(X, X[:1])
    for index in [kd, ball, scan]:
        check_nearest(index, X[:1], ranking, 5)
    assert len(small) == 100
    return seconds


@posix_only
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_long_call_and_the_index_still_works(n_jobs):
    seconds = in_new_process(interrupt_long_calls, n_jobs)
    assert {name: spent for name, spent in seconds.items() if spent > 0.2 * n_jobs} == {}


def cpu_seconds_of_deafness(call):
    """The longest stretch of the call in which Python could not run a signal's handler."""
    heard = [time.process_time()]
    signal.signal(signal.SIGPROF, lambda *_: heard.append(time.process_time()))
    signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
    call()
    signal.setitimer(signal.ITIMER_PROF, 0)
    return float(np.diff([*heard, time.process_time()]).max())


def listen_during_fits():
    rng = seeded()
    n_values = 20_000_000
    columns = np.arange(n_values, dtype="i4") % 100_000
    sparse = csr_array((np.ones(n_values, "f4"), columns, np.arange(0, n_values + 1, 50)))
    wide = rng.random((70_000, 256), "f4")
    fit = knnrs.NearestNeighbors(n_jobs=1).fit
    fit_with_a_ball_tree_probe = knnrs.NearestNeighbors(metric="canberra", n_jobs=1).fit
    calls = {
        "sparse fit": partial(fit, sparse),
        "kd-tree probe": partial(fit, wide),
        "ball tree probe": partial(fit_with_a_ball_tree_probe, wide),
    }
    return {name: cpu_seconds_of_deafness(call) for name, call in calls.items()}


@posix_only
def test_ctrl_c_is_heard_throughout_a_sparse_fit_and_the_choice_of_an_algorithm():
    seconds = in_new_process(listen_during_fits)
    assert {name: spent for name, spent in seconds.items() if spent > 0.3} == {}
