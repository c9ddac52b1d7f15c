"""Measure what a ratio against a peer cannot show, and print each study as a Markdown table."""

import argparse
import multiprocessing
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

import knnrs

from .inputs import gauss, reseed, rng, uniform
from .machine import THREADS, resident_bytes
from .text import Row, duration, print_table, times
from .timing import best_time
from .work import Array

Table = Iterator[Row]
Scaled = Callable[[int], int]
"""Applies `--scale` to a number of rows."""

K = 10
BUDGET_S = 0.5
NEW_PROCESSES = 5
"""What only a new process can show is the best of this many."""


def query_time(index: Any, Q: Array, **options: Any) -> float:
    return best_time(partial(index.query, Q, K, **options), BUDGET_S)


def imports(_: Scaled) -> Table:
    """Each import after the one above it, in a new interpreter."""
    yield "Import", "Time"
    loaded = "from time import perf_counter"
    for statement in ["import numpy", "import knnrs", "from knnrs import KNeighborsClassifier"]:
        code = f"{loaded}; start = perf_counter(); {statement}; print(perf_counter() - start)"
        runs = [subprocess.check_output([sys.executable, "-c", code]) for _ in range(NEW_PROCESSES)]
        yield f"`{statement}`", duration(min(map(float, runs)))
        loaded += f"; {statement}"


def threads(scaled: Scaled) -> Table:
    """Large batches on one thread and on every core."""
    yield "Job", "One thread", f"{THREADS} threads", "Gain"
    jobs = [
        (knnrs.KDTree, uniform(scaled(1_000_000), 3), uniform(scaled(1_000_000), 3)),
        (knnrs.KDTree, gauss(scaled(200_000), 8), gauss(scaled(50_000), 8)),
        (knnrs.BallTree, uniform(scaled(1_000_000), 3), uniform(scaled(300_000), 3)),
        (knnrs.BruteForce, gauss(scaled(100_000), 128), gauss(scaled(10_000), 128)),
    ]
    for build, X, Q in jobs:
        serial = query_time(build(X, n_jobs=1), Q)
        parallel = query_time(build(X, n_jobs=THREADS), Q)
        job = f"`{build.__name__}`, {len(Q):,} queries in {len(X):,} x {X.shape[1]}"
        yield job, duration(serial), duration(parallel), times(serial / parallel)


class Build(NamedTuple):
    """Times in seconds, and memory over the points' own bytes."""

    first: float
    later: float
    held: float
    peak: float


def measure_build(n: int, dtype: str) -> Build:
    X = rng.random((n, 3), np.dtype(dtype))
    before = resident_bytes("VmHWM")
    start = perf_counter()
    held = knnrs.KDTree(X).nbytes
    first = perf_counter() - start
    peak = resident_bytes("VmHWM") - before
    later = best_time(partial(knnrs.KDTree, X), BUDGET_S)
    return Build(first, later, held / X.nbytes, peak / X.nbytes)


def growth(scaled: Scaled) -> Table:
    """A kd-tree's build time, and its memory over the points' own bytes, in three dimensions."""
    yield "Points", "Type", "First build", "Later builds", "Held", "Peak"
    spawn = multiprocessing.get_context("spawn")
    for dtype, n in product(["float64", "float32"], [scaled(1_000_000), scaled(10_000_000)]):
        # A new process has no freed memory to use again.
        with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as processes:
            runs = [processes.submit(measure_build, n, dtype) for _ in range(NEW_PROCESSES)]
            best = Build(*np.min([run.result() for run in runs], axis=0))
        durations = [duration(best.first), duration(best.later)]
        yield f"{n:,}", dtype, *durations, times(best.held), times(best.peak)


def codes(scaled: Scaled) -> Table:
    """The memory of a float32 scan with its screening codes, over the points' own bytes."""
    metrics = ["euclidean", "manhattan", "cosine"]
    yield "Columns", *metrics
    for d in [64, 128, 768]:
        X = gauss(scaled(100_000), d)
        yield d, *(times(knnrs.BruteForce(X, metric).nbytes / X.nbytes) for metric in metrics)


def filters(scaled: Scaled) -> Table:
    """A `where` that keeps 0.1% of the rows, beside the scan with no filter."""
    yield "Index", "Points", "Queries", "Filtered", "Unfiltered scan", "Share of its time"
    for n, d in [(1_000_000, 3), (200_000, 16), (100_000, 128)]:
        X = gauss(scaled(n), d)
        where = rng.permutation(len(X)) % 1000 == 0
        for Q in [gauss(1, d), gauss(scaled(2_000), d)]:
            scan = query_time(knnrs.BruteForce(X), Q)
            for build in [knnrs.KDTree, knnrs.BallTree, knnrs.BruteForce]:
                filtered = query_time(build(X), Q, where=where)
                job = [f"`{build.__name__}`", f"{len(X):,} x {d}", f"{len(Q):,}"]
                yield *job, duration(filtered), duration(scan), times(filtered / scan)


def churn(scaled: Scaled) -> Table:
    """An index whose points were all replaced ten times, 1% at a go, over a fresh one.

    The cost rises and falls between rebuilds, so this is the worst of ten looks in one more round.
    """
    yield "Index", "Points", "Query time", "Memory"
    jobs = [
        (knnrs.KDTree, gauss(scaled(400_000), 3), gauss(scaled(50_000), 3)),
        (knnrs.BallTree, gauss(scaled(400_000), 3), gauss(scaled(50_000), 3)),
        (knnrs.BruteForce, gauss(scaled(50_000), 64), gauss(scaled(2_000), 64)),
    ]
    for build, X, Q in jobs:
        n, d = X.shape
        step = n // 100
        index = build(X)
        slower = []
        larger = []
        for turn in range(1100):
            index.add(gauss(step, d))
            index.remove(np.arange(turn * step, (turn + 1) * step))
            if turn >= 1000 and turn % 11 == 0:
                fresh = build(index.data)
                slower.append(query_time(index, Q) / query_time(fresh, Q))
                larger.append(index.nbytes / fresh.nbytes)
        yield f"`{build.__name__}`", f"{n:,} x {d}", times(max(slower)), times(max(larger))


STUDIES = {study.__name__: study for study in [imports, threads, growth, codes, filters, churn]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.studies", description=__doc__)
    parser.add_argument("names", nargs="+", choices=["all", *STUDIES])
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of rows")
    args = parser.parse_args()
    for name in STUDIES if "all" in args.names else args.names:
        print(f"\n{name}: {STUDIES[name].__doc__}\n")
        reseed()
        print_table(STUDIES[name](lambda n: round(n * args.scale)))


if __name__ == "__main__":
    main()
