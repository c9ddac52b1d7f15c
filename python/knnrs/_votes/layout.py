"""Arrays with a value for each neighbour of each query. They have one of two layouts:

- k neighbours each: shape ``(queries, k)``, with ``offsets=None``.
- Any number each, but at least one: shape ``(neighbours,)``, where query ``i`` owns the places
  ``offsets[i]:offsets[i + 1]``.

Either may have a last axis of outputs.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._rows import Floats, Ints


class Votes(NamedTuple):
    """What each neighbour votes for, and with what weight. None stands for equal weights."""

    targets: NDArray[Any]
    weights: Floats | None
    offsets: Ints | None = None


def count_queries(values: NDArray[Any], offsets: Ints | None) -> int:
    return len(values) if offsets is None else len(offsets) - 1


def reduce_each(operation: np.ufunc, values: NDArray[Any], offsets: Ints | None) -> NDArray[Any]:
    """Combine each query's values into one.

    Among k neighbours this goes strictly in order. NumPy does so on all axes but the contiguous
    one, where it adds in pairs, and is several times slower on short rows.
    """
    if offsets is not None:
        return operation.reduceat(values, offsets[:-1])
    if len(values) == 1:
        return operation.accumulate(values, axis=1)[:, -1]
    return np.ascontiguousarray(operation.reduce(np.asfortranarray(values), axis=1))


def to_neighbors(values: NDArray[Any], offsets: Ints | None) -> NDArray[Any]:
    """Give each neighbour its query's value, in a form that broadcasts."""
    return values[:, None] if offsets is None else np.repeat(values, np.diff(offsets), axis=0)


def split_by_query(values: NDArray[Any], offsets: Ints) -> NDArray[np.object_]:
    """One array for each query, in an array of objects: scikit-learn's form of ragged results."""
    bounds = offsets.tolist()
    parts = map(values.__getitem__, map(slice, bounds[:-1], bounds[1:], strict=True))
    return np.fromiter(parts, dtype=object, count=len(bounds) - 1)
