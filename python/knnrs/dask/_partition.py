"""Dividing space into regions with equal numbers of rows, from a sample.

The regions are the leaves of a kd-tree. A node is a range of leaves, cut on one axis into its two
`halves`. Rows that tie with a cut are split by their other coordinates, which keeps copies
together, and then by their number, so that any data divides evenly.

A point with so many copies that they would fill most of a shard is a *mass*. Its copies get shards
of their own, after the leaves. In the tree they would straddle the cuts, so that the boxes of
several regions would hold that point, and each query near it would have to search them all.

The partition decides how fast a search is, and never what it finds.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._io.require import require, require_array
from .._rows import Flags, Floats, Ints
from ._embedding import Embedding
from ._records import Rows

# A point is a mass if its later copies would fill more than this share of a shard. Each of their
# shards is then about half full or more.
_SMALLEST_MASS = 0.4

# The share of a shard that the first copies of a mass take up in the tree.
_EARLY_COPIES = 1 / 16

# The share of a node's rows, on each side of a cut, whose spread chooses the axis.
_NEAR_A_CUT = 0.1


class Mass(NamedTuple):
    """A point, and the row from which each of its shards takes the copies.

    Earlier copies stay in the tree. They are the ones that win ties, so most queries need no more.
    """

    point: Floats
    first_rows: Ints


@dataclass(frozen=True, eq=False)
class Partition:
    """Cut i lies between leaves i and i + 1, at row ``rows[i]``, whose coordinates are ``cuts[i]``.

    Rows are compared by their embedded coordinate on ``axes[i]``, then by each of their coordinates
    in turn, and then by their number.
    """

    embedding: Embedding
    axes: Ints
    cuts: Floats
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
        cuts = np.zeros((n_cuts, coordinates.shape[1]))
        partition = cls(embedding, axes, cuts, np.zeros_like(axes), masses)
        order = in_tree[np.lexsort(coordinates[in_tree].T[::-1])]
        partition._place_cuts(partition.leaves, coordinates[order], sample.numbers[order])
        return partition

    @classmethod
    def from_state(cls, embedding: Embedding, state: dict[str, Any], n_features: int) -> Partition:
        """The inverse of `state`, for a file's contents, which may be nonsense."""
        n_axes = embedding.coordinates(np.zeros((1, n_features))).shape[1]
        shape = (len(state["axes"]),)
        axes = require_array(state["axes"], "i", shape, "axes")
        require(np.isin(axes, np.arange(n_axes)).all(), "axes that the points have")
        cuts = require_array(state["cuts"], "f", (*shape, n_axes), "cuts")
        rows = require_array(state["rows"], "i", shape, "rows")
        masses = [Mass(*mass) for mass in state["masses"]]
        for point, first_rows in masses:
            require_array(point, "f", (n_features,), "a point")
            require_array(first_rows, "i", (len(first_rows),), "rows")
        return cls(embedding, axes, cuts, rows, masses)

    def state(self) -> dict[str, Any]:
        masses = list(map(tuple, self.masses))
        return {"axes": self.axes, "cuts": self.cuts, "rows": self.rows, "masses": masses}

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
        axis = self.axes[cut]
        values = coordinates[:, axis][places]
        is_left = values < self.cuts[cut, axis]
        ties = np.flatnonzero(values == self.cuts[cut, axis])
        is_left[ties] = self._wins_tie(cut, coordinates[places[ties]], numbers[places[ties]])
        yield from self._descend(left, coordinates, numbers, places.compress(is_left))
        yield from self._descend(right, coordinates, numbers, places.compress(~is_left))

    def _wins_tie(self, cut: int, coordinates: Floats, numbers: NDArray[Any]) -> Flags:
        is_before: Flags = numbers < self.rows[cut]
        # An earlier axis overrules a later one.
        for column, value in zip(coordinates.T[::-1], self.cuts[cut, ::-1], strict=True):
            is_before = np.where(column == value, is_before, column < value)
        return is_before

    def _place_cuts(self, node: range, coordinates: Floats, numbers: NDArray[Any]) -> None:
        """The rows come in the order that settles ties."""
        if len(node) == 1:
            return
        left, right = halves(node)
        cut = left[-1]
        axis = _best_axis(coordinates, len(left) / len(node))
        order = np.argsort(coordinates[:, axis], kind="stable")
        before, after = np.split(order, [len(order) * len(left) // len(node)])
        self.axes[cut] = axis
        self.cuts[cut] = coordinates[after[0]]
        self.rows[cut] = numbers[after[0]]
        for child, places in ((left, np.sort(before)), (right, np.sort(after))):
            self._place_cuts(child, coordinates[places], numbers[places])


def halves(node: range) -> tuple[range, range]:
    """The children of a node. Its cut has the number of the last leaf of the first."""
    middle = len(node) // 2
    return node[:middle], node[middle:]


def _best_axis(coordinates: Floats, share_before: float) -> int:
    """The one on which the rows lie thinnest around the cut, so that few queries reach over it."""
    band = [share_before - _NEAR_A_CUT, share_before + _NEAR_A_CUT]
    low, high = np.quantile(coordinates, band, axis=0)
    return int(np.lexsort((np.ptp(coordinates, axis=0), high - low))[-1])


def _find_masses(sample: Rows, rows_per_shard: float) -> tuple[list[Mass], Ints]:
    """The masses, and the places of the sample's rows that stay in the tree."""
    points = sample.points.astype(np.float64)
    distinct, counts = np.unique(points, axis=0, return_counts=True)
    in_tree = np.ones(len(points), bool)
    n_early = ceil(_EARLY_COPIES * rows_per_shard)
    masses = []
    for point in distinct[counts - n_early > _SMALLEST_MASS * rows_per_shard]:
        later_copies = np.flatnonzero((points == point).all(axis=1))[n_early:]
        in_tree[later_copies] = False
        parts = np.array_split(later_copies, ceil(len(later_copies) / rows_per_shard))
        first_rows = sample.numbers[[part[0] for part in parts]]
        masses.append(Mass(point, first_rows.astype(np.intp)))
    return masses, np.flatnonzero(in_tree)
