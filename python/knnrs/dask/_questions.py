"""The kinds of search: what each asks of one shard, and how the shards' answers combine."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._knnrs import BruteForce, Index, KDTree
from .._rows import Flags, Floats, Ints, renumbering
from .._search.base import Ragged, offsets_of, places_of_others
from .._votes.layout import Votes
from .._votes.weighting import Weighting
from ._records import Queries, Records
from ._regions import Regions
from ._shards import Shard

# The sizes of tasks are planned in neighbours for each query. A radius is taken to hold this many,
# and a query whose neighbours are only counted takes about the memory of this many.
_TYPICAL_MATCHES = 32
_WORTH_OF_A_COUNT = 4


@dataclass(frozen=True)
class Question[Answer: Records](ABC):
    """An answer's `numbers` are those of the queries that it is for."""

    n_jobs: int

    @property
    @abstractmethod
    def size(self) -> int:
        """About how many neighbours an answer holds for each query."""

    @property
    def fewest_rows(self) -> int:
        """How many eligible rows a shard must have for its answer to give a limit."""
        return 0

    def ask(self, shard: Shard, queries: Queries, are_own: bool = False) -> Answer:
        """With `are_own`, the queries are consecutive ids of the shard. None finds itself."""
        index = shard.index._view(self.n_jobs)
        with renumbering(queries.numbers.__getitem__):
            return self._ask(index, shard, queries, are_own)

    @abstractmethod
    def combine(self, block: range, answers: Sequence[Answer]) -> Answer:
        """One answer to a block of queries, from those of different shards to any of them."""

    def present(self, chunk: range, answer: Answer) -> Any:
        """The part of a combined answer that is for a chunk of the queries."""
        return answer.among(chunk)

    def candidates(self, regions: Regions) -> Flags:
        """The shards that could add to any answer."""
        wanted: Flags = regions.n_eligible > 0
        return wanted

    def limits_after(self, queries: Queries, answer: Answer) -> Floats:
        """The greatest distance at which another shard could add to this answer."""
        return _limits(queries)

    def unsettled(self, answer: Answer, places: Ints, first_row: int) -> Ints:
        """Those of these queries to whose answer a row from `first_row` on could still add."""
        return places

    @abstractmethod
    def _ask(self, index: Index, shard: Shard, queries: Queries, are_own: bool) -> Answer:
        pass


@dataclass(frozen=True, eq=False)
class Neighbors(Records):
    """Arrays of shape ``(queries, k, ...)``, in order of (distance, row).

    Neighbours bring their targets and row weights along, since no process holds all of those.
    """

    distances: Floats
    rows: NDArray[Any]
    targets: Any
    factors: Floats | None

    def columns(self) -> list[NDArray[Any]]:
        """The arrays with a value for each neighbour."""
        arrays = self.distances, self.rows, self.targets, self.factors
        return [array for array in arrays if array is not None]

    def votes(self, weighting: Weighting, k: int) -> Votes:
        """Those of the k nearest. One further neighbour may give the bandwidth."""
        factors = None if self.factors is None else self.factors[:, :k]
        return Votes(self.targets[:, :k], weighting.of_nearest(self.distances, k, factors))


@dataclass(frozen=True)
class Nearest(Question[Neighbors]):
    """An unfilled place holds the distance infinity and the row `n_rows`, so it comes last."""

    k: int
    n_rows: int
    with_targets: bool

    @property
    def size(self) -> int:
        return self.k

    @property
    def fewest_rows(self) -> int:
        return self.k

    def combine(self, block: range, answers: Sequence[Neighbors]) -> Neighbors:
        if len(answers) == 1 and answers[0].rows.dtype == np.intp:
            return answers[0]
        best = self._unfilled(block, like=answers[0])
        is_answered = np.zeros(len(block), bool)
        for answer in answers:
            places = answer.numbers - block.start
            merged = self._merge(best.take(places), answer) if is_answered[places].any() else answer
            for column, values in zip(best.columns(), merged.columns(), strict=True):
                column[places] = values
            is_answered[places] = True
        return best

    def candidates(self, regions: Regions) -> Flags:
        return regions.can_hold_nearest(self.k)

    def limits_after(self, queries: Queries, answer: Neighbors) -> Floats:
        farthest = answer.distances[:, -1]
        return farthest.copy() if queries.limits is None else np.minimum(farthest, queries.limits)

    def unsettled(self, answer: Neighbors, places: Ints, first_row: int) -> Ints:
        # A norm bounds the metric, so no distance is below 0. There, only a lower row can win.
        is_open = (answer.distances[places, -1] > 0) | (answer.rows[places, -1] > first_row)
        return places.compress(is_open)

    def _ask(self, index: Index, shard: Shard, queries: Queries, are_own: bool) -> Neighbors:
        if not are_own or len(queries.numbers) == 0:
            distances, ids = _query(index, shard, queries, queries.points, self.k)
        elif len(queries.numbers) == len(index):
            distances, ids = _query(index, shard, queries, None, self.k)
        else:
            distances, ids = _query(index, shard, queries, queries.points, self.k + 1)
            others = places_of_others(ids, _first_id(shard, queries))
            distances = _select(distances, others)
            ids = _select(ids, others)
        rows = shard.rows_of(ids)
        if ids[:, -1].max(initial=0) == len(index):
            rows[ids == len(index)] = self.n_rows
        targets = _of_ids(shard.targets, ids) if self.with_targets else None
        factors = _of_ids(shard.weights, ids) if self.with_targets else None
        return Neighbors(queries.numbers, distances, rows, targets, factors)

    def _unfilled(self, block: range, like: Neighbors) -> Neighbors:
        shape = len(block), self.k
        return Neighbors(
            np.arange(block.start, block.stop),
            np.full(shape, np.inf),
            np.full(shape, self.n_rows, np.intp),
            None if like.targets is None else _zeros(len(block), like.targets),
            None if like.factors is None else _zeros(len(block), like.factors),
        )

    def _merge(self, ours: Neighbors, theirs: Neighbors) -> Neighbors:
        """The k nearest in two answers to the same queries, written over the first."""
        pairs = zip(ours.columns(), theirs.columns(), strict=True)
        joined = [np.concatenate(pair, axis=1, dtype=pair[0].dtype) for pair in pairs]
        distances, rows = joined[:2]
        nearest = np.lexsort((rows, distances))[:, : self.k]
        for column, values in zip(ours.columns(), joined, strict=True):
            column[:] = _select(values, nearest)
        return ours


@dataclass(frozen=True, eq=False)
class Matches(Records):
    """One record for each neighbour of each query, in order of (query, distance, row)."""

    distances: Floats
    rows: NDArray[Any]


@dataclass(frozen=True)
class Within(Question[Matches]):
    """All the rows within each query's limit. Only a model whose rows have no weights asks this."""

    @property
    def size(self) -> int:
        return _TYPICAL_MATCHES

    def combine(self, block: range, answers: Sequence[Matches]) -> Matches:
        joined = Matches.join(answers)
        if len(answers) == 1:
            return joined
        # Only the queries that several shards answered need to be sorted again.
        n_answers = np.zeros(len(block), np.intp)
        for answer in answers:
            n_answers[answer.numbers - block.start] += 1  # A repeated place counts once.
        mixed = np.flatnonzero(n_answers[joined.numbers - block.start] > 1)
        part = joined.take(mixed)
        order = np.arange(len(joined.numbers))
        order[mixed] = mixed[np.lexsort((part.rows, part.distances, part.numbers))]
        return joined.take(order)

    def present(self, chunk: range, answer: Matches) -> Ragged:
        found = answer.among(chunk)
        counts = np.bincount(found.numbers - chunk.start, minlength=len(chunk))
        return Ragged(offsets_of(counts), found.rows.astype(np.intp), found.distances)

    def _ask(self, index: Index, shard: Shard, queries: Queries, are_own: bool) -> Matches:
        offsets, ids, distances = index.query_radius_flat(
            queries.points, _limits(queries), sort_results=True
        )
        found = Matches(queries.numbers.repeat(np.diff(offsets)), distances, shard.rows_of(ids))
        return found.take(np.flatnonzero(found.rows != found.numbers)) if are_own else found


@dataclass(frozen=True, eq=False)
class Counts(Records):
    counts: Ints


@dataclass(frozen=True)
class CountWithin(Question[Counts]):
    """How many rows `Within` would find."""

    @property
    def size(self) -> int:
        return _WORTH_OF_A_COUNT

    def combine(self, block: range, answers: Sequence[Counts]) -> Counts:
        counts = np.zeros(len(block), np.intp)
        for answer in answers:
            counts[answer.numbers - block.start] += answer.counts
        return Counts(np.arange(block.start, block.stop), counts)

    def _ask(self, index: Index, shard: Shard, queries: Queries, are_own: bool) -> Counts:
        is_whole = are_own and len(queries.numbers) == len(index)
        points = None if is_whole else queries.points
        counts = index.query_radius(points, _limits(queries), count_only=True)
        if are_own and not is_whole and len(counts):
            counts -= _finds_itself(index, queries)
        return Counts(queries.numbers, counts)


def _query(
    index: Index, shard: Shard, queries: Queries, points: NDArray[Any] | None, k: int
) -> tuple[Floats, Ints]:
    """`Index.query`, with unfilled places where the shard has fewer than k rows to give."""
    found = min(k, shard.n_eligible, len(index) - (points is None))
    if found == k:
        return index.query(points, k, max_distance=queries.limits, where=shard.where)
    distances = np.full((len(queries.numbers), k), np.inf)
    ids = np.full(distances.shape, len(index), np.intp)
    if found:
        distances[:, :found], ids[:, :found] = _query(index, shard, queries, points, found)
    return distances, ids


def _finds_itself(index: Index, queries: Queries) -> Ints:
    """1 for each query that is within its own limit. Under some metrics a point is not at 0."""
    kind = KDTree if isinstance(index, KDTree) else BruteForce
    alone = kind(queries.points, metric=index.metric, n_jobs=index.n_jobs, **index.metric_params)
    with_itself: Ints = alone.query_radius(queries.points, _limits(queries), count_only=True)
    without: Ints = alone.query_radius(None, _limits(queries), count_only=True)
    return with_itself - without


def _limits(queries: Queries) -> Floats:
    assert queries.limits is not None
    return queries.limits


def _first_id(shard: Shard, queries: Queries) -> int:
    first_row = int(queries.numbers[0])
    return int(shard.ids_among(range(first_row, first_row + 1))[0])


def _select(values: NDArray[Any], places: Ints) -> NDArray[Any]:
    """For each query, the values at these places. ``np.take_along_axis`` is far slower."""
    n_queries, width = values.shape[:2]
    flat = places + np.arange(0, n_queries * width, width)[:, None]
    chosen: NDArray[Any] = values.reshape(n_queries * width, *values.shape[2:]).take(flat, axis=0)
    return chosen


def _of_ids(values: NDArray[Any] | None, ids: Ints) -> NDArray[Any] | None:
    return None if values is None else values.take(ids, axis=0, mode="clip")


def _zeros(n_rows: int, like: NDArray[Any]) -> NDArray[Any]:
    return np.zeros((n_rows, *like.shape[1:]), like.dtype)
