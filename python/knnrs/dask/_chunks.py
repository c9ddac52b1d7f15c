"""Passes over the chunks of arrays, and the results that they leave on the workers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import dask.array as da
import dask.config
from dask.base import annotate, compute, persist
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph
from distributed import futures_of, get_client, wait
from sklearn.exceptions import NotFittedError

from ._arrays import block_key, first_rows, in_chunks, unique_name
from ._shard import at_rows

_Result = TypeVar("_Result")


@contextmanager
def _allowing_large_graphs() -> Iterator[None]:
    """Data in memory travels in the graph on purpose: a scattered copy dies with its worker."""
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**63}):
        yield


class Chunks:
    """Arrays cut at the same rows. A pass calls ``function(*blocks)`` where each chunk lives.

    A bad value raises its error here, with its row in the whole array. Of several, the first wins.
    """

    def __init__(self, sizes: tuple[int, ...], *arrays: Any) -> None:
        self.first_rows = first_rows(sizes)
        cut = [None if array is None else _cut(array, sizes) for array in arrays]
        self._inputs = [array for array in cut if array is not None]
        self._blocks = [
            [None if array is None else block_key(array, chunk) for array in cut]
            for chunk in range(len(sizes))
        ]

    @_allowing_large_graphs()
    def gather(self, function: Callable[..., _Result]) -> list[_Result]:
        """Each chunk's result, which should be small."""
        return _raise_first(compute(*self._attempts("study", [function] * len(self._blocks))))

    @_allowing_large_graphs()
    def keep(
        self, functions: Sequence[Callable[..., Any]], summarize: Callable[[Any], _Result]
    ) -> tuple[list[Delayed], list[_Result]]:
        """Leave the result of each chunk's own function on the workers, and fetch a summary."""
        kept = list(persist(*self._attempts("fit", functions)))
        describe = delayed(partial(_unless_failed, summarize), name="knnrs-summarize")
        try:
            return kept, _raise_first(compute(*map(describe, kept)))
        except BaseException:
            kept.clear()  # Or the traceback would hold the workers' memory.
            raise

    @_allowing_large_graphs()
    def fold(self, function: Callable[..., _Result]) -> _Result:
        """Pass a state, at first None, through ``function(state, *blocks)`` for chunk after chunk.

        Sums that are taken in order of row round as they do on one machine.
        """
        name = unique_name("fold")
        tasks = [
            (at_rows, row, function, (name, chunk - 1) if chunk else None, *blocks)
            for chunk, (row, blocks) in enumerate(zip(self.first_rows, self._blocks, strict=True))
        ]
        result: _Result = self._layer(name, tasks)[-1].compute()
        return result

    def _attempts(self, step: str, functions: Sequence[Callable[..., Any]]) -> list[Delayed]:
        chunks = zip(self.first_rows, functions, self._blocks, strict=True)
        tasks = [(_attempt, row, function, *blocks) for row, function, blocks in chunks]
        return self._layer(unique_name(step), tasks)

    def _layer(self, name: str, tasks: Sequence[Any]) -> list[Delayed]:
        """With a layer for each chunk, as `delayed` makes, Dask would take quadratic time."""
        keyed: dict[Any, Any] = {(name, chunk): task for chunk, task in enumerate(tasks)}
        graph = HighLevelGraph.from_collections(name, keyed, self._inputs)
        return [Delayed(key, graph, layer=name) for key in keyed]


def on_each_worker(value: Delayed) -> list[Delayed]:
    """A copy of a persisted value for each worker, or the value itself if there is no cluster.

    Each has a key of its own: Dask would make replicas of one key late, and drop them when idle.
    """
    try:
        workers = get_client().nthreads()
    except ValueError:
        return [value]
    copies = []
    for worker in workers:
        with annotate(workers=worker, allow_other_workers=True):
            copies.append(delayed(_copy)(value))
    kept = list(persist(*copies, optimize_graph=False))
    wait(kept)
    return kept or [value]


def require_alive(values: Sequence[Delayed]) -> None:
    """Dask's own complaint would come later, and name only a missing key."""
    if any(future.status == "cancelled" for future in futures_of(values)):
        raise NotFittedError(
            "the index is gone, because the Dask client was closed or restarted; call fit again"
        )


def _cut(array: Any, sizes: tuple[int, ...]) -> Any:
    chunks = (sizes, *array.shape[1:])
    return array.rechunk(chunks) if isinstance(array, da.Array) else in_chunks(array, chunks)


def _copy(value: _Result) -> _Result:
    return value


def _attempt(first_row: int, function: Callable[..., Any], *blocks: Any) -> Any:
    """Return an error as a value, since Dask would raise whichever happened to come first."""
    try:
        return at_rows(first_row, function, *blocks)
    except ValueError as error:
        return error


def _unless_failed(function: Callable[[Any], Any], result: Any) -> Any:
    return result if isinstance(result, ValueError) else function(result)


def _raise_first(results: Sequence[Any]) -> list[Any]:
    for result in results:
        if isinstance(result, ValueError):
            raise result
    return list(results)
