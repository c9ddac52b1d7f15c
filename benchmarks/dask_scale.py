"""Time knnrs.dask on two workers beside the local index, and size its graph for a billion points.

The workers have one thread each, on this machine's loopback interface, and keep the results. The
client's process also holds the scheduler, and its growth is its peak less its size before any data
existed. The queries' time is the best of three runs, and the others are of one. Every set-up must
give the same bits.
"""

import argparse
import multiprocessing
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from importlib.metadata import version
from math import ceil, isqrt
from typing import Any, NamedTuple

import dask.array as da
import dask.config
import numpy as np
from dask.base import persist
from distributed import Client, LocalCluster, get_task_stream, wait

import knnrs
import knnrs.dask
from knnrs.dask._questions import Question

from .inputs import lidar
from .machine import processor, resident_bytes
from .text import Row, duration, print_table
from .work import Array

K = 10
WORKERS = 2
REPEATS = 3
BYTES_PER_POINT = 24
BILLION = 10**9
# Multiplying by a prime that exceeds their number scatters rows without repeating any.
LARGE_PRIME = 2_654_435_761


class Job(NamedTuple):
    """The first `n_points` rows of a table are the points, and the next the queries."""

    table: Callable[[int, int, int], Array]
    n_points: int
    n_queries: int

    def rows(self, start: int, stop: int) -> Array:
        return self.table(self.n_points, start, stop)


class Search(NamedTuple):
    seconds: float
    shards_per_query: float
    checksum: int


class Run(NamedTuple):
    fit: float
    shard_sizes: list[int]
    searches: list[Search]
    growth: int


def uniform(n_points: int, start: int, stop: int) -> Array:
    """Rows of one endless table, so that any process can make any part."""
    return np.random.Generator(np.random.PCG64(0).advance(3 * start)).random((stop - start, 3))


@cache
def laser_scan() -> Array:
    return lidar()


def laser(n_points: int, start: int, stop: int) -> Array:
    """Copies of the laser scan side by side, in scattered order. A query is a point, moved 1 cm."""
    scan = laser_scan()
    numbers = np.arange(start, stop)
    tiles, places = np.divmod(numbers * LARGE_PRIME % n_points, len(scan))
    across, along = np.divmod(tiles, isqrt(n_points // len(scan)) + 1)
    shifts = np.column_stack([across, along, 0 * tiles]) * np.ptp(scan, axis=0)
    points: Array = scan[places] + shifts + 0.01 * (numbers >= n_points)[:, None]
    return points


def lazy_rows(job: Job, start: int, stop: int, n_chunks: int) -> Any:
    def block(block_info: Any) -> Array:
        first, last = block_info[None]["array-location"][0]
        return job.rows(start + first, start + last)

    sizes = np.diff(np.linspace(start, stop, n_chunks + 1, dtype=int)).tolist()
    return da.map_blocks(block, chunks=(tuple(sizes), (3,)), meta=np.empty((0, 3)))


def checksum(distances: Any, rows: Any) -> int:
    """A sum that wraps around, of arrays in memory or on the workers. It depends on the order."""
    by_column = np.arange(1, 2 * K, 2)
    of_queries = np.einsum("qk,k->q", distances.view(np.int64), by_column)
    of_queries += np.einsum("qk,k->q", rows, by_column)
    return int((of_queries * np.arange(1, 2 * len(rows), 2, like=rows)).sum())


def both_searches(search: Callable[[Any], Search], queries: Any) -> list[Search]:
    """That of the queries, and that of the points themselves."""
    return [min(search(queries) for _ in range(REPEATS)), search(None)]


def run_locally(job: Job) -> Run:
    before = resident_bytes("VmRSS")
    X = job.rows(0, job.n_points)
    Q = job.rows(job.n_points, job.n_points + job.n_queries)
    start = time.perf_counter()
    model = knnrs.NearestNeighbors(n_neighbors=K, n_jobs=WORKERS).fit(X)
    fit = time.perf_counter() - start

    def search(queries: Array | None) -> Search:
        start = time.perf_counter()
        found = model.kneighbors(queries)
        return Search(time.perf_counter() - start, 1, checksum(*found))

    searches = both_searches(search, Q)
    return Run(fit, [len(X)], searches, resident_bytes("VmHWM") - before)


def count_searches(dask_worker: Any) -> None:
    """Make a worker note how many queries each call brings to a shard."""
    ask = Question.ask
    counts = dask_worker.queries_asked = []

    def counting_ask(question: Any, shard: Any, queries: Any, are_own: bool = False) -> Any:
        counts.append(len(queries.numbers))
        return ask(question, shard, queries, are_own)

    Question.ask = counting_ask  # type: ignore[method-assign, assignment]


def searches_so_far(client: Client) -> int:
    return sum(client.run(lambda dask_worker: sum(dask_worker.queries_asked)).values())


@contextmanager
def two_workers() -> Iterator[Client]:
    cluster = LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        client.run(count_searches)
        yield client


def fit_in_shards(X: Any, n_shards: int | None) -> Any:
    """With None, knnrs chooses their number."""
    settings = {} if n_shards is None else {"array.chunk-size": ceil(X.nbytes / n_shards)}
    with dask.config.set(settings):
        return knnrs.dask.NearestNeighbors(n_neighbors=K).fit(X)


def run_on_cluster(job: Job, n_chunks: int, n_shards: int | None) -> Run:
    with two_workers() as client:
        before = resident_bytes("VmRSS")
        X = lazy_rows(job, 0, job.n_points, n_chunks).persist()
        Q = lazy_rows(job, job.n_points, job.n_points + job.n_queries, n_chunks).persist()
        wait([X, Q])
        start = time.perf_counter()
        model = fit_in_shards(X, n_shards)
        fit = time.perf_counter() - start
        del X

        def search(queries: Any) -> Search:
            earlier = searches_so_far(client)
            start = time.perf_counter()
            found = persist(*model.kneighbors(queries))
            wait(found)
            seconds = time.perf_counter() - start
            shards_per_query = (searches_so_far(client) - earlier) / len(found[0])
            return Search(seconds, shards_per_query, checksum(*found))

        searches = both_searches(search, Q)
        sizes = [summary.n_rows for summary in model._shards.summaries]
        return Run(fit, sizes, searches, resident_bytes("VmHWM") - before)


def compare(job: Job, n_shards: int | None) -> Iterator[Row]:
    searches = ("Queries", "Shards each", "`X=None`", "Shards each")
    yield "Points", "Shards", "Largest / mean", "Fit", *searches, "Client's growth"
    set_ups: dict[str, Callable[[], Run]] = {
        "Local index, two threads": partial(run_locally, job),
        "4 chunks": partial(run_on_cluster, job, 4, n_shards),
        "64 chunks": partial(run_on_cluster, job, 64, n_shards),
    }
    checksums = set()
    for name, set_up in set_ups.items():
        # A new process has a peak of its own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            run = process.submit(set_up).result()
        checksums.add(tuple(search.checksum for search in run.searches))
        if len(checksums) > 1:
            raise SystemExit(f"{name}: the answers differ from those of the local index")
        sizes = run.shard_sizes
        cells = [name, str(len(sizes)), f"{max(sizes) / np.mean(sizes):.2f}", duration(run.fit)]
        for search in run.searches:
            cells += [duration(search.seconds), f"{search.shards_per_query:.3f}"]
        yield *cells, f"{run.growth / 1e6:,.0f} MB"


def graphs_for_a_billion() -> Iterator[Row]:
    """A small fit stands in for the large: its tasks depend only on the chunks and shards.

    The search's graph is the real one for a billion queries, and is not run.
    """
    yield "Chunks", "Shards", "Tasks of `fit`", "Tasks of `kneighbors`", "Its pickle", "Built in"
    n_shards = ceil(BILLION * BYTES_PER_POINT / 2**27)
    with two_workers():
        for n_chunks in (n_shards, 2 * n_shards, 4 * n_shards):
            X = da.random.default_rng(0).random((n_chunks * 20, 3), chunks=(20, 3)).persist()
            wait(X)
            with get_task_stream() as stream:
                model = fit_in_shards(X, n_shards)
            Q = da.zeros((BILLION, 3), chunks=(ceil(BILLION / n_chunks), 3))
            start = time.perf_counter()
            graph = dict(model.kneighbors(Q, return_distance=False).dask)
            seconds = time.perf_counter() - start
            counts = [n_chunks, len(model._shards.summaries), len(stream.data), len(graph)]
            size = f"{len(pickle.dumps(graph)) / 1e6:.1f} MB"
            yield *(f"{count:,}" for count in counts), size, duration(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dask_scale", description=__doc__)
    parser.add_argument("what", nargs="?", choices=["uniform", "laser", "graph"], default="uniform")
    parser.add_argument("--points", type=int, default=20_000_000)
    parser.add_argument("--queries", type=int, default=2_000_000)
    parser.add_argument("--shards", type=int, help="aim for this many, if there are the chunks")
    args = parser.parse_args()
    print(f"On {processor()} with Dask {version('dask')}.\n")
    if args.what == "graph":
        print_table(graphs_for_a_billion())
        return
    print(f"{args.points:,} points and {args.queries:,} queries, k={K}.\n")
    table = uniform if args.what == "uniform" else laser
    print_table(compare(Job(table, args.points, args.queries), args.shards))


if __name__ == "__main__":
    main()
