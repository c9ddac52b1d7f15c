"""Dividing space into regions with equal numbers of rows, from a sample.

The regions are the leaves of a kd-tree. A node is a range of leaves, cut on one axis into its two
`halves`. Rows that tie with a cut are split by their number, so that any data divides evenly.

A point with so many copies that they would fill several shards is a *mass*. Its copies get shards
of their own, after the leaves. In the tree they would spread over every region, and each query
near that point would have to search them all.

The partition decides how fast a search is, and never what it finds.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._io.require import require, require_array
from .._rows import Floats, Ints
from ._embedding import Embedding
from ._records import Rows

# A point is a mass if its copies would fill more than this many shards. At 2, each of their
# shards is at least two thirds full.
_FEWEST_SHARDS_OF_A_MASS = 2

# The width of an axis is measured between these quantiles, so that outliers do not choose it.
_BULK = (0.05, 0.95)


class Mass(NamedTuple):
    """A point, and the row from which each of its shards takes the copies.

    Earlier copies stay in the tree. They are the ones that win ties, so most queries need no more.
    """

    point: Floats
    first_rows: Ints


@dataclass(frozen=True, eq=False)
class Partition:
    """Cut i lies between leaves i and i + 1.

    A row is before it if (its embedded coordinate on ``axes[i]``, its number) is less than
    ``(values[i], rows[i])``.
    """

    embedding: Embedding
    axes: Ints
    values: Floats
    rows: Ints
    masses: list[Mass]

    @classmethod
    def of(cls, embedding: Embedding, sample: Rows, n_shards: int) -> Partition:
        """About `n_shards` shards, each of which has some of the sample."""
        coordinates = embedding.coordinates(sample.points)
        rows_per_shard = len(coordinates) / n_shards
        masses, in_tree = _find_masses(sample, rows_per_shard)
        n_cuts = ceil(n_shards * len(in_tree) / len(coordinates)) - 1
        axes = np.zeros(n_cuts, np.intp)
        partition = cls(embedding, axes, np.zeros(n_cuts), np.zeros_like(axes), masses)
        partition._place_cuts(partition.leaves, coordinates[in_tree], sample.numbers[in_tree])
        return partition

    @classmethod
    def from_state(cls, embedding: Embedding, state: dict[str, Any], n_features: int) -> Partition:
        """The inverse of `state`, for a file's contents, which may be nonsense."""
        n_axes = embedding.coordinates(np.zeros((1, n_features))).shape[1]
        shape = (len(state["axes"]),)
        axes = require_array(state["axes"], "i", shape, "axes")
        require(np.isin(axes, np.arange(n_axes)).all(), "axes that the points have")
        values = require_array(state["values"], "f", shape, "cuts")
        rows = require_array(state["rows"], "i", shape, "rows")
        masses = [Mass(*mass) for mass in state["masses"]]
        for point, first_rows in masses:
            require_array(point, "f", (n_features,), "a point")
            require_array(first_rows, "i", (len(first_rows),), "rows")
        return cls(embedding, axes, values, rows, masses)

    def state(self) -> dict[str, Any]:
        masses = list(map(tuple, self.masses))
        return {"axes": self.axes, "values": self.values, "rows": self.rows, "masses": masses}

    @property
    def leaves(self) -> range:
        """The root of the tree."""
        return range(len(self.axes) + 1)

    @property
    def n_shards(self) -> int:
        return len(self.leaves) + sum(len(mass.first_rows) for mass in self.masses)

    def shards_of_masses(self) -> Iterator[range]:
        start = self.leaves.stop
        for mass in self.masses:
            yield range(start, start + len(mass.first_rows))
            start += len(mass.first_rows)

    def split_rows(self, rows: Rows) -> list[Ints]:
        """For each shard, the places of the rows that belong to it."""
        coordinates = self.embedding.coordinates(rows.points)
        in_tree = np.ones(len(coordinates), bool)
        of_masses = []
        for point, first_rows in self.masses:
            copies = np.flatnonzero((rows.points == point).all(axis=1))
            parts = np.split(copies, rows.numbers[copies].searchsorted(first_rows))[1:]
            in_tree[np.concatenate(parts)] = False
            of_masses += parts
        of_leaves = self._descend(self.leaves, coordinates, rows.numbers, np.flatnonzero(in_tree))
        return [*of_leaves, *of_masses]

    def split_queries(self, queries: NDArray[Any]) -> list[Ints]:
        """For each shard, the places of the queries in its region. A mass has no region."""
        coordinates = self.embedding.coordinates(queries)
        # A query on a cut goes with the lowest rows, which win ties.
        numbers = np.broadcast_to(-1, len(coordinates))
        of_leaves = [*self._descend(self.leaves, coordinates, numbers, np.arange(len(numbers)))]
        return of_leaves + [np.arange(0)] * (self.n_shards - len(of_leaves))

    def _descend(
        self, node: range, coordinates: Floats, numbers: NDArray[Any], places: Ints
    ) -> Iterator[Ints]:
        if len(node) == 1:
            yield places
            return
        left, right = halves(node)
        cut = left[-1]
        values = coordinates[:, self.axes[cut]][places]
        is_left = values < self.values[cut]
        ties = np.flatnonzero(values == self.values[cut])
        is_left[ties] = numbers[places[ties]] < self.rows[cut]
        yield from self._descend(left, coordinates, numbers, places.compress(is_left))
        yield from self._descend(right, coordinates, numbers, places.compress(~is_left))

    def _place_cuts(self, node: range, coordinates: Floats, numbers: NDArray[Any]) -> None:
        if len(node) == 1:
            return
        left, right = halves(node)
        cut = left[-1]
        axis = _widest_axis(coordinates)
        order = np.lexsort((numbers, coordinates[:, axis]))
        before, after = np.split(order, [len(order) * len(left) // len(node)])
        self.axes[cut] = axis
        self.values[cut] = coordinates[after[0], axis]
        self.rows[cut] = numbers[after[0]]
        self._place_cuts(left, coordinates[before], numbers[before])
        self._place_cuts(right, coordinates[after], numbers[after])


def halves(node: range) -> tuple[range, range]:
    """The children of a node. Its cut has the number of the last leaf of the first."""
    middle = len(node) // 2
    return node[:middle], node[middle:]


def _widest_axis(coordinates: Floats) -> int:
    low, high = np.quantile(coordinates, _BULK, axis=0)
    return int(np.lexsort((np.ptp(coordinates, axis=0), high - low))[-1])


def _find_masses(sample: Rows, rows_per_shard: float) -> tuple[list[Mass], Ints]:
    """The masses, and the places of the sample's rows that stay in the tree."""
    points = sample.points.astype(np.float64)
    distinct, counts = np.unique(points, axis=0, return_counts=True)
    in_tree = np.ones(len(points), bool)
    masses = []
    for point in distinct[counts > _FEWEST_SHARDS_OF_A_MASS * rows_per_shard]:
        later_copies = np.flatnonzero((points == point).all(axis=1))[1:]
        in_tree[later_copies] = False
        parts = np.array_split(later_copies, ceil(len(later_copies) / rows_per_shard))
        first_rows = sample.numbers[[part[0] for part in parts]]
        masses.append(Mass(point, first_rows.astype(np.intp)))
    return masses, np.flatnonzero(in_tree)
