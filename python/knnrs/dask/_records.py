"""The numbered rows that travel between tasks."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._rows import Floats, Ints


@dataclass(frozen=True, eq=False)
class Records:
    """Arrays with the same number of rows, or None, in ascending order of `numbers`.

    A number is that of a training row or of a query in its whole array.
    """

    numbers: NDArray[Any]

    def __sizeof__(self) -> int:
        return sum(column.nbytes for column in vars(self).values() if column is not None)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The rows of all the parts. Those of one number keep the order of their parts."""
        filled = [part for part in parts if len(part.numbers)] or parts[:1]
        if len(filled) == 1:
            return filled[0]
        columns = zip(*(vars(part).values() for part in filled), strict=True)
        arrays: list[Any] = [None if some[0] is None else np.concatenate(some) for some in columns]
        joined = cls(*arrays)
        if all(left.numbers[-1] <= right.numbers[0] for left, right in pairwise(filled)):
            return joined
        return joined.take(np.argsort(joined.numbers, kind="stable"))

    def take(self, places: Ints) -> Self:
        return self._map(lambda column: column.take(places, axis=0))

    def parcel(self, places: Ints) -> Self | None:
        """`take`, or None for no rows."""
        return self.take(places) if len(places) else None

    def among(self, numbers: range) -> Self:
        """The rows whose numbers are in a range, without a copy."""
        places = places_among(self.numbers, numbers)
        return self._map(lambda column: column[places])

    def _map(self, function: Callable[[NDArray[Any]], NDArray[Any]]) -> Self:
        columns = vars(self).values()
        arrays: list[Any] = [None if column is None else function(column) for column in columns]
        return type(self)(*arrays)


@dataclass(frozen=True, eq=False)
class Rows(Records):
    """Training rows. `targets` are encoded, and `weights` multiply the votes."""

    points: NDArray[Any]
    targets: NDArray[Any] | None
    weights: Floats | None


@dataclass(frozen=True, eq=False)
class Queries(Records):
    """`limits` has the greatest distance of each query's neighbours, if there is one."""

    points: NDArray[Any]
    limits: Floats | None


def places_among(ascending: Any, numbers: range) -> slice:
    """Where the numbers in a range stand among some ascending ones."""
    return slice(bisect_left(ascending, numbers.start), bisect_left(ascending, numbers.stop))
