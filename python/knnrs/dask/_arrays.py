"""Dask arrays as chunks of whole rows."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.base import is_dask_collection
from dask.delayed import delayed
from numpy.typing import NDArray
from scipy.sparse import issparse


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


def as_one_chunk(array: NDArray[Any]) -> da.Array:
    """An array in memory, without the copy that `in_chunks` makes."""
    lazy: da.Array = da.from_delayed(delayed(array, pure=False), array.shape, array.dtype)
    return lazy


def outline(array: da.Array) -> NDArray[Any]:
    """Zeros of the array's shape and type, in no memory, on which the local checks can run."""
    return np.broadcast_to(np.zeros((), array.dtype), array.shape or 1)


def cut_like(array: Any, sizes: tuple[int, ...]) -> da.Array:
    """A Dask array or an array in memory, in chunks of these numbers of rows."""
    chunks = (sizes, *array.shape[1:])
    if not isinstance(array, da.Array):
        return in_chunks(array, chunks)
    rechunked: da.Array = array.rechunk(chunks)
    return rechunked


def ranges_of(sizes: Sequence[int]) -> list[range]:
    """The rows of each chunk."""
    return [range(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]


def block_key(array: da.Array, chunk: int) -> tuple[Any, ...]:
    """The key of a chunk of whole rows."""
    return (array.name, chunk, *(0,) * (array.ndim - 1))
