"""Measure what a cell's one ratio cannot show, and print each study as a Markdown table."""

import argparse
import multiprocessing
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

import knnrs

from . import oracle
from .inputs import NoData, clusters, gauss, manifold, real, reseed, rng, uniform
from .jobs import predict
from .page import Row, fill, shown, table
from .timing import best_time, duration, measure
from .work import Array, Timed, Work

Table = Iterator[Row]
Sized = Callable[[int], int]
K = 10


def seconds(call: Timed) -> float:
    return best_time(call, budget=0.5)[0]


def times(ratio: float) -> str:
    return f"{ratio:.2f}x"


def classifier(sized: Sized) -> Table:
    """The fit and every prediction on two standard splits, beside scikit-learn's and a scan's."""
    yield "Data", "Train", "Test", "Accuracy", "Equal to the scan", "scikit-learn", "knnrs"
    for name, n in [("letter", 16_000), ("fashion_mnist", 60_000)]:
        X, y = real(name, dtype="f4"), real(name, "y")
        train, test = slice(sized(n)), slice(n, n + sized(len(X) - n))
        w = Work(X[train], X[test], y[train], k=5)
        jobs = [partial(predict, "KNeighborsClassifier", lib) for lib in ["sklearn", "knnrs"]]
        outcomes = [measure(job, w, None) for job in jobs]
        durations = [outcome.note or duration(outcome.seconds) for outcome in outcomes]
        predicted = jobs[1](w)()
        equal = np.sum(predicted == oracle.every_label(w))
        counts = f"{len(w.X):,}", f"{len(w.Q):,}"
        yield f"`{name}`", *counts, f"{np.mean(predicted == y[test]):.2%}", f"{equal:,}", *durations


def imports(_: Sized) -> Table:
    """Each import after the one above it, in a new interpreter."""
    yield "Import", "Time"
    loaded = "import time"
    for statement in ["import numpy", "import knnrs", "from knnrs import KNeighborsClassifier"]:
        code = f"{loaded}; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
        runs = (subprocess.check_output([sys.executable, "-c", code]) for _ in range(10))
        yield f"`{statement}`", duration(min(map(float, runs)))
        loaded += f"; {statement}"


def threads(sized: Sized) -> Table:
    """Large batches on one thread and on two."""
    yield "Job", "One thread", "Two threads", "Gain"
    jobs = [
        (knnrs.KDTree, uniform(sized(1_000_000), 3), uniform(sized(1_000_000), 3)),
        (knnrs.KDTree, gauss(sized(200_000), 8), gauss(sized(50_000), 8)),
        (knnrs.BallTree, uniform(sized(1_000_000), 3), uniform(sized(300_000), 3)),
        (knnrs.BruteForce, gauss(sized(100_000), 128), gauss(sized(10_000), 128)),
    ]
    for build, X, Q in jobs:
        one, two = (seconds(partial(build(X, n_jobs=n).query, Q, K)) for n in (1, 2))
        job = f"`{build.__name__}`, {len(Q):,} queries in {len(X):,} x {X.shape[1]}"
        yield job, duration(one), duration(two), times(one / two)


def build_once(n: int, dtype: str) -> tuple[float, float, float, float]:
    """The first and the best time, and the memory held and at the peak over the points' bytes."""

    def peak_bytes() -> int:
        # `getrusage` would start from the peak of the parent process.
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

    X = rng.random((n, 3), np.dtype(dtype))
    before, start = peak_bytes(), perf_counter()
    tree = knnrs.KDTree(X)
    first, held, peak = perf_counter() - start, tree.nbytes, peak_bytes() - before
    del tree
    return first, seconds(partial(knnrs.KDTree, X)), held / X.nbytes, peak / X.nbytes


def growth(sized: Sized) -> Table:
    """A kd-tree's build time, and its memory over the points' own bytes, in three dimensions."""
    yield "Points", "Type", "First build", "Growth", "Later builds", "Growth", "Held", "Peak"
    spawn = multiprocessing.get_context("spawn")
    for dtype in ["float64", "float32"]:
        smallest = None
        for n in [sized(1_000_000), sized(10_000_000)]:
            # A new process has no freed memory to use again.
            with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as processes:
                runs = list(processes.map(build_once, [n] * 5, [dtype] * 5))
            first, later, held, peak = np.min(runs, axis=0)
            smallest = smallest or (first, later)
            firsts = duration(first), times(first / smallest[0])
            laters = duration(later), times(later / smallest[1])
            yield f"{n:,}", dtype, *firsts, *laters, times(held), times(peak)


def codes(sized: Sized) -> Table:
    """The memory of a float32 scan with its screening codes, over the points' own bytes."""
    metrics = ["euclidean", "manhattan", "cosine"]
    yield "Columns", *metrics
    for d in [64, 128, 768]:
        X = gauss(sized(100_000), d)
        yield d, *(times(knnrs.BruteForce(X, metric).nbytes / X.nbytes) for metric in metrics)


def auto(sized: Sized) -> Table:
    """The fit on 100,000 points plus 10,000 queries, by `auto` and by each algorithm."""
    algorithms = ["kd_tree", "ball_tree", "brute"]
    yield "Data", "Columns", *algorithms, "auto", "Its choice", "Over the best"

    def fit_and_search(algorithm: str, X: Array, Q: Array) -> str:
        model = knnrs.NearestNeighbors(n_neighbors=K, algorithm=algorithm).fit(X)
        model.kneighbors(Q)
        return type(model.index_).__name__

    knnrs.NearestNeighbors()  # loads scikit-learn before any clock runs
    for points, d in product([gauss, clusters, manifold], [2, 4, 8, 12, 16, 32, 64, 256]):
        X, Q = np.split(points(sized(110_000), d), [sized(100_000)])
        calls = [partial(fit_and_search, algorithm, X, Q) for algorithm in [*algorithms, "auto"]]
        best, choices = zip(*(best_time(call, budget=0.1) for call in calls), strict=True)
        # The close ones take turns, so that a busy moment of the machine falls on all alike.
        for _ in range(4):
            best = tuple(
                min(time, best_time(call, budget=0.1)[0]) if time < 2 * best[-1] else time
                for call, time in zip(calls, best, strict=True)
            )
        ratio = times(best[-1] / min(best[:-1]))
        yield points.__name__, d, *map(duration, best), choices[-1], ratio


def filters(sized: Sized) -> Table:
    """A `where` that keeps 0.1% of the rows, beside the scan with no filter."""
    yield "Index", "Points", "Queries", "Filtered", "Unfiltered scan", "Share of its time"
    for (n, d), m in product([(1_000_000, 3), (200_000, 16), (100_000, 128)], [1, sized(2_000)]):
        X, Q = gauss(sized(n), d), gauss(m, d)
        where = rng.permutation(len(X)) % 1000 == 0
        scan = seconds(partial(knnrs.BruteForce(X).query, Q, K))
        for build in [knnrs.KDTree, knnrs.BallTree, knnrs.BruteForce]:
            time = seconds(partial(build(X).query, Q, K, where=where))
            row = f"`{build.__name__}`", f"{len(X):,} x {d}", f"{m:,}"
            yield *row, duration(time), duration(scan), times(time / scan)


def churn(sized: Sized) -> Table:
    """An index whose points were all replaced ten times, 1% at a go, over a fresh one.

    The cost rises and falls between rebuilds, so this is the worst of ten looks in the last round.
    """
    yield "Index", "Points", "Query time", "Memory"
    for build, n, d, m in [
        (knnrs.KDTree, 400_000, 3, 50_000),
        (knnrs.BallTree, 400_000, 3, 50_000),
        (knnrs.BruteForce, 50_000, 64, 2_000),
    ]:
        step, Q = sized(n) // 100, gauss(sized(m), d)
        index, looks = build(gauss(100 * step, d)), []
        for turn in range(1100):
            index.add(gauss(step, d))
            index.remove(np.arange(turn * step, (turn + 1) * step))
            if turn >= 1000 and turn % 11 == 0:
                fresh = build(index.data)
                changed, new = (seconds(partial(each.query, Q, K)) for each in (index, fresh))
                looks.append((changed / new, index.nbytes / fresh.nbytes))
        yield f"`{build.__name__}`", f"{len(index):,} x {d}", *map(times, np.max(looks, axis=0))


def objects(sized: Sized) -> Table:
    """SciPy's methods that return Python objects, beside making those from finished arrays."""
    yield "Method", "Whole call", "The objects alone", "Share"
    X, Q = uniform(sized(200_000), 3), uniform(sized(50_000), 3)
    r = 0.03 * (200_000 / len(X)) ** (1 / 3)
    points, queries = knnrs.spatial.KDTree(X), knnrs.spatial.KDTree(Q)
    offsets, rows, distances = knnrs.KDTree(X).query_radius_flat(Q, r)
    owners = np.repeat(np.arange(len(Q)), np.diff(offsets))
    pairs = np.transpose(points.query_pairs(r, output_type="ndarray"))

    def tuples(left: Array, right: Array) -> Iterator[tuple[int, int]]:
        return zip(left.data, right.data, strict=True)

    def lists() -> list[Any]:
        return [rows[start:end].tolist() for start, end in pairwise(offsets.tolist())]

    methods: dict[str, tuple[Timed, Timed]] = {
        "query_ball_point": (partial(points.query_ball_point, Q, r), lists),
        "query_ball_tree": (partial(queries.query_ball_tree, points, r), lists),
        "query_pairs": (partial(points.query_pairs, r), lambda: set(tuples(*pairs))),
        "sparse_distance_matrix": (
            partial(queries.sparse_distance_matrix, points, r),
            lambda: dict(zip(tuples(owners, rows), distances.data, strict=True)),
        ),
    }
    for name, calls in methods.items():
        whole, alone = map(seconds, calls)
        yield f"`{name}`", duration(whole), duration(alone), f"{alone / whole:.0%}"


STUDIES = {
    study.__name__: study
    for study in [classifier, imports, threads, growth, codes, auto, filters, churn, objects]
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.studies", description=__doc__)
    parser.add_argument("names", nargs="+", choices=["all", *STUDIES])
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of rows")
    parser.add_argument("--report", action="store_true", help="rewrite the manual's tables")
    args = parser.parse_args()
    for name in STUDIES if "all" in args.names else args.names:
        print(f"\n{name}\n")
        reseed()
        try:
            lines = shown(table(STUDIES[name](lambda n: round(n * args.scale))))
        except NoData as reason:
            print(f"skipped: {reason}")
            continue
        if args.report:
            fill(name, lines)


if __name__ == "__main__":
    main()
