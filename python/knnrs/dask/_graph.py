"""The task graph of a search: every block of queries meets every shard, then a tree of merges."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import DTypeLike, NDArray

from ._arrays import block_key, first_rows, unique_name
from ._shard import Neighbors, Shard, at_rows, merge, without_self

# Bounds the memory of a merge, however many shards there are.
_PARTS_PER_MERGE = 8


class LazyNeighbors:
    """The `Neighbors` of each block of queries, from which result arrays derive.

    `shards` has a list of copies for each shard, among which the blocks are dealt out.
    With `skip_self`, the queries are the training rows, and none is its own neighbour.
    """

    def __init__(
        self,
        shards: Sequence[list[Delayed]],
        queries: da.Array,
        k: int,
        *,
        n_jobs: int,
        with_targets: bool,
        skip_self: bool,
    ) -> None:
        self.k = k
        self._sizes = queries.chunks[0]
        self._inputs: list[Any] = [queries, *chain.from_iterable(shards)]
        self._names = {step: unique_name(step) for step in ("search", "merge", "skip")}
        self._tasks: dict[Any, Any] = {}

        wanted = k + skip_self
        search = partial(Shard.nearest, k=wanted, n_jobs=n_jobs, with_targets=with_targets)
        self._keys = []
        for block, first_row in enumerate(first_rows(self._sizes)):
            asked = block_key(queries, block)
            dealt = [copies[block % len(copies)].key for copies in shards]
            parts = [self._add("search", at_rows, first_row, search, s, asked) for s in dealt]
            key = self._merge(parts, wanted)
            self._keys.append(self._add("skip", without_self, key, first_row) if skip_self else key)

    def array(
        self, function: Callable[[Neighbors], NDArray[Any]], tail: tuple[int, ...], dtype: DTypeLike
    ) -> da.Array:
        """The array of shape ``(queries, *tail)`` whose blocks `function` makes."""
        name = unique_name("result")
        corner = (0,) * len(tail)
        results = {(name, block, *corner): (function, key) for block, key in enumerate(self._keys)}
        tasks: dict[Any, Any] = self._tasks | results
        graph = HighLevelGraph.from_collections(name, tasks, self._inputs)
        chunks = (self._sizes, *((length,) for length in tail))
        return da.Array(graph, name, chunks, meta=np.empty((0, *corner), dtype))

    def _merge(self, parts: list[Any], k: int) -> Any:
        while len(parts) > 1:
            parts = [
                self._add("merge", merge, k, *parts[start : start + _PARTS_PER_MERGE])
                for start in range(0, len(parts), _PARTS_PER_MERGE)
            ]
        return parts[0]

    def _add(self, step: str, *task: Any) -> tuple[str, int]:
        key = (self._names[step], len(self._tasks))
        self._tasks[key] = task
        return key
