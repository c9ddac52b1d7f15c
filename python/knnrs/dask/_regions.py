"""Which shard a query should search first, and which others could still hold a neighbour.

A shard is ruled out only by the box around the points that it really holds, as `Embedding`
explains. The partition's tree serves to rule out many boxes at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .._rows import Flags, Floats, Ints
from ._embedding import Box
from ._partition import Partition, halves
from ._shards import Summary


class Regions:
    """The partition of space, and what each of its shards turned out to hold."""

    def __init__(self, partition: Partition, summaries: Sequence[Summary]) -> None:
        self.partition = partition
        self.n_rows = sum(summary.n_rows for summary in summaries)
        self.n_eligible = np.array([summary.n_eligible for summary in summaries])
        self.first_rows = np.array([summary.first_row for summary in summaries])
        self._lower = np.array([summary.lower for summary in summaries])
        self._upper = np.array([summary.upper for summary in summaries])

    def __len__(self) -> int:
        return len(self.n_eligible)

    def homes(self, queries: NDArray[np.generic], k: int) -> list[Ints]:
        """For each shard, the places of the queries that should search it first."""
        cuts = self.partition.cuts.copy()
        self._avoid_thin_shards(self.partition.leaves, k, cuts)
        return replace(self.partition, cuts=cuts).split_queries(queries)

    def can_hold_nearest(self, k: int) -> Flags:
        """Which shards could hold one of the k nearest rows of some query.

        Copies are equally far from any query, so the lowest rows among them win. One more than k
        allows for a query that leaves its own row out.
        """
        wanted: Flags = self.n_eligible > 0
        for shards in self.partition.shards_of_masses():
            counts = self.n_eligible[shards]
            wanted[shards] &= counts.cumsum() - counts <= k
        return wanted

    def within_reach(
        self, queries: NDArray[np.generic], distances: Floats, wanted: Flags
    ) -> Iterator[tuple[int, Ints]]:
        """Each wanted shard, with the places of the queries that may be that near to its rows."""
        centres, reaches = self.partition.embedding.balls(queries, distances)
        places = np.arange(len(centres))
        roots = [self.partition.leaves]
        roots += [range(shard, shard + 1) for shard in range(len(roots[0]), len(self))]
        for root in roots:
            if wanted[root].any():
                yield from self._descend(root, wanted, places, centres, reaches)

    def _descend(
        self, node: range, wanted: Flags, places: Ints, centres: Floats, reaches: Floats
    ) -> Iterator[tuple[int, Ints]]:
        if len(node) == 1:
            box = Box(self._lower[node.start], self._upper[node.start])
            yield node.start, places[self.partition.embedding.touch(centres, reaches, box)]
            return
        # No norm is less than the gap on one axis, and rounding never carries a sum past a float.
        left, right = halves(node)
        axis = self.partition.axes[left[-1]]
        meets_left = centres[:, axis] - reaches <= self._upper[left, axis].max()
        meets_right = centres[:, axis] + reaches >= self._lower[right, axis].min()
        for child, meets in ((left, meets_left), (right, meets_right)):
            if not (wanted[child].any() and meets.any()):
                continue
            # All the queries of a shard meet each of its ancestors, and need no copy for that.
            kept = slice(None) if meets.all() else np.flatnonzero(meets)
            yield from self._descend(child, wanted, places[kept], centres[kept], reaches[kept])

    def _avoid_thin_shards(self, node: range, k: int, cuts: Floats) -> None:
        """Move the cuts so that no query starts in a shard with fewer than k eligible rows.

        It would learn no limit there, and have to search every other shard.
        """
        if len(node) == 1:
            return
        left, right = halves(node)
        left_serves = self.n_eligible[left].max() >= k
        right_serves = self.n_eligible[right].max() >= k
        if left_serves != right_serves:
            cuts[left[-1]] = np.inf if left_serves else -np.inf
        self._avoid_thin_shards(left, k, cuts)
        self._avoid_thin_shards(right, k, cuts)
