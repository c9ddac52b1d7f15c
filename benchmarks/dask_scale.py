"""Time knnrs.dask on two workers beside the local index, and take each process's peak memory.

The workers have one thread each, on this machine's loopback interface, and keep the results. The
client's process also holds the scheduler, and its growth is its peak less its size before any data
existed. Each time is of one run, and every set-up must give the same bits.
"""

import argparse
import multiprocessing
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import compute, persist
from distributed import Client, LocalCluster, wait

import knnrs
import knnrs.dask

from .machine import processor, resident_bytes
from .text import Row, duration, print_table
from .work import Array

K = 10
WORKERS = 2
QUERY_BLOCKS = 8


class Run(NamedTuple):
    fit: float
    search: float
    before: int
    peak: int
    worker_peaks: list[int]
    checksum: int


def points(start: int, stop: int) -> Array:
    """Rows of one endless table of uniform 3-D points, so that any process can make any part."""
    return np.random.Generator(np.random.PCG64(0).advance(3 * start)).random((stop - start, 3))


def lazy_points(start: int, stop: int, n_chunks: int) -> Any:
    def block(block_info: Any) -> Array:
        first, last = block_info[None]["array-location"][0]
        return points(start + first, start + last)

    sizes = np.diff(np.linspace(start, stop, n_chunks + 1, dtype=int)).tolist()
    return da.map_blocks(block, chunks=(tuple(sizes), (3,)), meta=np.empty((0, 3)))


def checksum(distances: Any, rows: Any) -> int:
    return zlib.crc32(rows, zlib.crc32(distances))


def run_locally(n: int, m: int) -> Run:
    model = knnrs.NearestNeighbors(n_neighbors=K, n_jobs=WORKERS)
    before = resident_bytes("VmRSS")
    X = points(0, n)
    Q = points(n, n + m)
    start = time.perf_counter()
    model.fit(X)
    fitted = time.perf_counter()
    found = model.kneighbors(Q)
    search = time.perf_counter() - fitted
    return Run(fitted - start, search, before, resident_bytes("VmHWM"), [], checksum(*found))


def run_on_cluster(n: int, m: int, n_chunks: int) -> Run:
    """With no chunks, the points start in the client's memory."""
    options: Any = {"n_workers": WORKERS, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        client.run(lambda: bool(import_module("knnrs.dask")))
        before = resident_bytes("VmRSS")
        X, Q = persist(
            lazy_points(0, n, n_chunks) if n_chunks else points(0, n),
            lazy_points(n, n + m, QUERY_BLOCKS),
        )
        wait([X, Q] if n_chunks else Q)
        start = time.perf_counter()
        model = knnrs.dask.NearestNeighbors(n_neighbors=K).fit(X)
        fitted = time.perf_counter()
        del X
        found = persist(*model.kneighbors(Q))
        wait(found)
        search = time.perf_counter() - fitted
        peak = resident_bytes("VmHWM")
        worker_peaks = sorted(client.run(resident_bytes, "VmHWM").values())
        return Run(fitted - start, search, before, peak, worker_peaks, checksum(*compute(*found)))


def compare(n: int, m: int) -> Iterator[Row]:
    yield "Points", "Fit", "Search", "Client's peak", "Its growth", "Workers' peaks"
    set_ups: dict[str, tuple[Any, ...]] = {
        "Local index, two threads": (run_locally, n, m),
        "Dask array of 2 chunks": (run_on_cluster, n, m, 2),
        "Dask array of 8 chunks": (run_on_cluster, n, m, 8),
        "NumPy array, one shared index": (run_on_cluster, n, m, 0),
    }
    checksums = set()
    for name, call in set_ups.items():
        # A new process has a peak of its own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            run = process.submit(*call).result()
        checksums.add(run.checksum)
        if len(checksums) > 1:
            raise SystemExit(f"{name}: the answers differ from those of the local index")
        sizes = [f"{size / 1e6:,.0f} MB" for size in [run.peak, run.peak - run.before]]
        workers = ", ".join(f"{size / 1e6:,.0f} MB" for size in run.worker_peaks)
        yield name, duration(run.fit), duration(run.search), *sizes, workers


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dask_scale", description=__doc__)
    parser.add_argument("--points", type=int, default=20_000_000)
    parser.add_argument("--queries", type=int, default=1_000_000)
    args = parser.parse_args()
    version = import_module("dask").__version__
    sizes = (
        f"{args.points:,} points ({24 * args.points / 1e6:,.0f} MB) and {args.queries:,} queries"
    )
    print(f"{sizes}, on {processor()} with Dask {version}.\n")
    print_table(compare(args.points, args.queries))


if __name__ == "__main__":
    main()
