"""``np.unique(values, return_inverse=True)`` without sorting every row.

Sorting a column of text takes longer than building an index on the points that it labels.
"""

from collections import defaultdict
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

type _Encoded = tuple[NDArray[Any], NDArray[Any]]

_HASH_BITS = 14
_BUCKETS = 1 << _HASH_BITS
_GOLDEN_RATIO = 0x9E3779B1  # Knuth's multiplier, whose products have well-mixed top bits.


def distinct(values: NDArray[Any]) -> _Encoded:
    """The sorted distinct values, and each value's place among them in the smallest dtype."""
    if values.dtype.kind in "OT":
        return _by_dictionary(values)
    if values.dtype.kind in "biu":
        lowest = int(values.min())
        if abs(lowest) < 2**62 and int(values.max()) - lowest < _BUCKETS:
            return _by_counting(values, lowest)
    return _by_hashing(np.ascontiguousarray(values))


def _code_type(classes: NDArray[Any]) -> np.dtype[Any]:
    return np.min_scalar_type(len(classes) - 1)


def in_order_seen(items: list[Any]) -> tuple[list[Any], NDArray[np.intp]]:
    """The distinct objects in the order in which they appear, and each one's place among them."""
    place_of: dict[Any, int] = defaultdict(count().__next__)
    places = np.fromiter(map(place_of.__getitem__, items), np.intp, len(items))
    return list(place_of), places


def _by_dictionary(values: NDArray[Any]) -> _Encoded:
    seen, places = in_order_seen(values.tolist())
    order = sorted(range(len(seen)), key=seen.__getitem__)
    classes = np.fromiter(map(seen.__getitem__, order), object, len(seen))
    return classes, np.argsort(order).astype(_code_type(classes)).take(places)


def _by_counting(values: NDArray[Any], lowest: int) -> _Encoded:
    steps = values.astype(np.int64, copy=False)
    if lowest:
        steps = steps - lowest
    present = np.bincount(steps) > 0
    classes = (np.flatnonzero(present) + lowest).astype(values.dtype)
    return classes, (present.cumsum() - 1).astype(_code_type(classes)).take(steps)


def _by_hashing(values: NDArray[Any]) -> _Encoded:
    """Sort one value from each hash bucket, and the few that differ from their bucket's."""
    word = np.uint8 if values.itemsize % 4 else np.uint32
    words: NDArray[Any] = values.view(word).reshape(len(values), -1)
    multipliers = np.full(words.shape[1], _GOLDEN_RATIO, np.uint32).cumprod(dtype=np.uint32)
    buckets = (np.einsum("ij,j->i", words, multipliers) >> (32 - _HASH_BITS)).astype(np.intp)

    example_row = np.full(_BUCKETS, -1)
    example_row[buckets] = np.arange(len(values))
    used = np.flatnonzero(example_row >= 0)
    examples = values[example_row[used]]
    differs = words != words.take(example_row.take(buckets), axis=0)
    strays = np.flatnonzero(differs.any(axis=1)) if differs.any() else used[:0]

    classes, places = np.unique(np.concatenate([examples, values[strays]]), return_inverse=True)
    code_of_bucket = np.zeros(_BUCKETS, _code_type(classes))
    code_of_bucket[used] = places[: len(used)]
    codes = code_of_bucket.take(buckets)
    codes[strays] = places[len(used) :]
    return classes, codes
