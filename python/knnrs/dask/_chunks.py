"""Dask arrays as chunks of whole rows, and passes over such chunks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.base import annotate, compute, is_dask_collection, persist
from dask.delayed import Delayed, delayed
from distributed import get_client, wait
from numpy.typing import NDArray
from scipy.sparse import issparse

from ._shard import at_rows

_Result = TypeVar("_Result")


def is_lazy(values: Any, name: str) -> bool:
    """Whether `values` is a Dask array, and not data in this process."""
    if not is_dask_collection(values):
        return False
    if not isinstance(values, da.Array):
        raise TypeError(
            f"{name} must be a Dask array or data in memory, got a {type(values).__name__}; "
            f"convert a Dask frame with {name}.to_dask_array(lengths=True)"
        )
    if issparse(meta_from_array(values)):
        raise TypeError(f"{name} must be dense, got a Dask array of sparse chunks")
    return True


def by_rows(array: da.Array) -> da.Array:
    """The same array in chunks of whole rows, of known size. No chunk is empty unless all are."""
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()  # It changes its array in place.
    if array.ndim and 0 in array.chunks[0]:
        array = array.blocks[np.flatnonzero(array.chunks[0]).tolist() or [0]]
    whole_rows: da.Array = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
    return whole_rows


def in_chunks(array: NDArray[Any], chunks: Any) -> da.Array:
    """A copy of an array in memory. It gets a random name, since hashing it would take long."""
    lazy: da.Array = da.from_array(array, chunks, name=False)
    return lazy


def outline(array: da.Array) -> NDArray[Any]:
    """Zeros of the array's shape and type, in no memory, on which the local checks can run."""
    return np.broadcast_to(np.zeros((), array.dtype), array.shape or 1)


def first_rows(sizes: Sequence[int]) -> list[int]:
    return list(accumulate(sizes[:-1], initial=0))


class Chunks:
    """Arrays cut at the same rows. A pass calls ``function(*blocks)`` where each chunk lives.

    A bad value raises its error here, with its row in the whole array. Of several, the first wins.
    """

    def __init__(self, sizes: tuple[int, ...], *arrays: Any) -> None:
        self.first_rows = first_rows(sizes)
        self._blocks = list(zip(*(_cut(array, sizes) for array in arrays), strict=True))

    def gather(self, function: Callable[..., _Result]) -> list[_Result]:
        """Each chunk's result, which should be small."""
        return _raise_first(compute(*self._attempts([function] * len(self._blocks))))

    def keep(
        self, functions: Sequence[Callable[..., Any]], summarize: Callable[[Any], _Result]
    ) -> tuple[list[Delayed], list[_Result]]:
        """Leave the result of each chunk's own function on the workers, and fetch a summary."""
        kept = persist(*self._attempts(functions))
        describe = delayed(partial(_unless_failed, summarize), name="summarize")
        return list(kept), _raise_first(compute(*map(describe, kept)))

    def fold(self, function: Callable[..., _Result]) -> _Result:
        """Pass a state, at first None, through ``function(state, *blocks)`` for chunk after chunk.

        Sums that are taken in order of row round as they do on one machine.
        """
        state: Any = None
        for first_row, blocks in zip(self.first_rows, self._blocks, strict=True):
            state = delayed(at_rows)(first_row, function, state, *blocks)
        result: _Result = state.compute()
        return result

    def _attempts(self, functions: Sequence[Callable[..., Any]]) -> list[Delayed]:
        chunks = zip(self.first_rows, functions, self._blocks, strict=True)
        return [delayed(_fit_chunk)(row, function, *blocks) for row, function, blocks in chunks]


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


def _cut(array: Any, sizes: tuple[int, ...]) -> list[Any]:
    if array is None:
        return [None] * len(sizes)
    chunks = (sizes, *array.shape[1:])
    lazy = array.rechunk(chunks) if isinstance(array, da.Array) else in_chunks(array, chunks)
    return list(lazy.to_delayed().ravel())


def _copy(value: _Result) -> _Result:
    return value


def _fit_chunk(first_row: int, function: Callable[..., Any], *blocks: Any) -> Any:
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
