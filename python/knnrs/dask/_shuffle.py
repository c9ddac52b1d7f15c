"""Sending a parcel from each of many tasks to each of many others, with Dask's own shuffle.

The parcels form a matrix, with a row for each sender and a column for each receiver. To rechunk it
from rows to columns delivers them. On a cluster, Dask does that from worker to worker with a few
tasks for each sender and receiver, and starts again if a worker dies.
"""

from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.array.dispatch import concatenate_lookup
from dask.sizeof import sizeof

from ._steps import Chunking, Step

# Dask makes a task for each parcel until that is this many for each sender and receiver. Beyond
# that, its shuffle between workers is quicker.
_MOST_TASKS_EACH = 4


class Parcels(np.ndarray[Any, np.dtype[np.object_]]):
    """A matrix of objects, or of None for nothing, whose true size Dask knows."""

    @classmethod
    def row(cls, items: Sequence[Any]) -> Parcels:
        return np.fromiter(items, object, len(items)).reshape(1, -1).view(cls)

    @classmethod
    def column(cls, items: Sequence[Any]) -> Parcels:
        return cls.row(items).T

    def contents(self) -> list[Any]:
        return [item for item in self.flat if item is not None]


@sizeof.register(Parcels)  # type: ignore[untyped-decorator]
def _size_of_parcels(parcels: Parcels) -> int:
    return parcels.nbytes + sum(map(sizeof, parcels.contents()))


@concatenate_lookup.register(Parcels)  # type: ignore[untyped-decorator]
def _join_parcels(parts: Sequence[Parcels], axis: int = 0) -> Parcels:
    return np.concatenate(parts, axis).view(Parcels)


def shuffle(outboxes: Step, sent: Chunking, received: Chunking) -> da.Array:
    """The matrix of `Parcels` whose blocks are `outboxes`, cut into other blocks."""
    matrix = outboxes.as_array(sent, meta=np.empty((0, 0), object).view(Parcels))
    # Dask reckons 8 bytes for a parcel, and would otherwise gather them all in one block.
    inboxes: da.Array = matrix.rechunk(received, threshold=_MOST_TASKS_EACH, block_size_limit=1)
    return inboxes


def singly(count: int) -> tuple[int, ...]:
    """The chunks of an axis on which each sender, or each receiver, has a block of its own."""
    return (1,) * count
