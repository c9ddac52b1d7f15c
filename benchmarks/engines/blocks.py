"""A scan by hand: tables of distances, a block of queries at a time, on every core."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ..machine import THREADS
from ..work import Array

GROUP_SIZE = 32
"""`smallest` first keeps the minimum of each group of this many columns."""


@cache
def thread_pools() -> Any:
    """Finding the loaded libraries takes a millisecond, so it is done once."""
    return ThreadpoolController()


def blocks(n: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, n, size)]


def on_threads[T](function: Callable[[T], Any], items: list[T]) -> list[Any]:
    """Several items share the cores, each with one BLAS thread. One alone leaves them to BLAS."""
    if len(items) == 1:
        return [function(items[0])]
    with thread_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(function, items))


def smallest(table: Array, k: int) -> Array:
    """The columns of each row's k least values, in no order. NaN counts as the greatest.

    They lie in the k groups of least minimum, and minima are far cheaper than a partial sort.
    """
    rows, columns = table.shape
    groups = columns // GROUP_SIZE
    if groups <= 2 * k:
        return np.argpartition(table, k - 1)[:, :k]
    grouped = groups * GROUP_SIZE
    minima = np.fmin.reduce(table[:, :grouped].reshape(rows, GROUP_SIZE, groups), axis=1)
    best_groups = np.argpartition(minima, k - 1)[:, :k]
    members = best_groups[:, :, None] + groups * np.arange(GROUP_SIZE)
    left_over = np.tile(np.arange(grouped, columns), (rows, 1))
    candidates = np.hstack([members.reshape(rows, -1), left_over])
    best = np.argpartition(np.take_along_axis(table, candidates, axis=1), k - 1)[:, :k]
    return np.take_along_axis(candidates, best, axis=1)


def scan(distances: Callable[[slice], Any], queries: int, k: int, block_size: int) -> Array:
    """The nearest rows, given a function for the distances of any block of the queries."""

    def nearest(block: slice) -> Array:
        return smallest(np.asarray(distances(block)), k)

    return np.vstack(on_threads(nearest, blocks(queries, block_size)))
