"""The task graph of a search in shards that cover regions of space. It has two rounds.

1. Each query travels to its *home* shard and is answered there. That gives it a limit: no neighbour
   is farther than the k-th that it has now.
2. It travels on to each other shard whose box is within that limit. Most queries have none.

The answers then travel back to the query's block, where they are combined. Each journey is one
shuffle, so the tasks grow with the blocks plus the shards, and not with their product.

A *block* is some consecutive chunks of the queries, and a *batch* has about a block for each shard.
Batches are shuffled apart, which bounds the size of a task however many queries there are.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, product
from math import ceil
from operator import itemgetter
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed

from .._rows import Floats, renumbering
from ._arrays import ranges_of
from ._questions import Question
from ._records import Queries, Records
from ._regions import Regions
from ._results import LazyAnswers, Request
from ._shards import Shard
from ._shuffle import Parcels, shuffle, singly
from ._steps import Step

# About how many neighbours a shard finds in one task, if the queries are spread as the rows are.
# They take 128 MB, the size of Dask's own chunks.
_NEIGHBORS_PER_TASK = 2**23


def search_by_region(request: Request, shards: Sequence[Delayed], regions: Regions) -> LazyAnswers:
    plan = _Plan(request, regions)
    router = _Router(request.question, regions)
    n_shards = len(shards)
    n_batches = len(plan.batches)
    # Two ways to cut a matrix with a row for each block and a column for each shard.
    by_block = (singly(len(plan.blocks)), (n_shards,))
    by_shard = (tuple(map(len, plan.batches)), singly(n_shards))

    if request.points is None:
        first = _first_round_of_own(router, request, plan, shards)
    else:
        queries = request.read_queries(plan.blocks)
        outboxes = Step("route", [queries])
        for block in range(len(plan.blocks)):
            outboxes[block, 0] = (router.send_home, queries.key(block))
        first = _first_round(router, shuffle(outboxes, by_block, by_shard), shards)

    # This matrix has a row for each home in each batch.
    outboxes = Step("forward", [first])
    for number, (batch, home) in enumerate(product(range(n_batches), range(n_shards))):
        outboxes[number, 0] = (itemgetter(1), first.key(batch, home))
    by_home = (singly(n_batches * n_shards), (n_shards,))
    visitors = shuffle(outboxes, by_home, ((n_shards,) * n_batches, singly(n_shards)))

    second = Step("search-again", [first, visitors, *shards])
    for batch, shard in product(range(n_batches), range(n_shards)):
        blocks = [plan.queries_of_block(block) for block in plan.batches[batch]]
        second[batch, shard] = (
            partial(router.second_round, blocks),
            shards[shard].key,
            (visitors.name, batch, shard),
            first.key(batch, shard),
        )

    answers = shuffle(second, by_shard, by_block)
    merges = Step("merge", [answers])
    keys = []
    for block, chunks in enumerate(plan.blocks):
        combine = partial(router.combine, plan.queries_of_block(block))
        keys += [merges.append(combine, (answers.name, block, 0))] * len(chunks)
    return LazyAnswers(request.question, merges, plan.chunks, keys)


class _Plan:
    """`chunks` are ranges of queries, `blocks` ranges of chunks, and `batches` ranges of blocks."""

    def __init__(self, request: Request, regions: Regions) -> None:
        n_shards = len(regions)
        n_queries = regions.n_rows if request.points is None else len(request.points)
        n_batches = ceil(n_queries * request.question.size / (n_shards * _NEIGHBORS_PER_TASK))
        rows_per_block = max(ceil(n_queries / max(n_batches * n_shards, 1)), 1)
        if request.points is None:
            starts = range(0, n_queries, rows_per_block)
            self.chunks = [range(n_queries)[start : start + rows_per_block] for start in starts]
        else:
            self.chunks = ranges_of(request.points.chunks[0])
        self.blocks = _runs([chunk.start // rows_per_block for chunk in self.chunks])
        first_rows = [self.chunks[block.start].start for block in self.blocks]
        self.batches = _runs([row // (rows_per_block * n_shards) for row in first_rows])

    def queries_of_block(self, block: int) -> range:
        chunks = self.blocks[block]
        return range(self.chunks[chunks[0]].start, self.chunks[chunks[-1]].stop)

    def queries_of_batch(self, batch: int) -> range:
        blocks = self.batches[batch]
        return range(self.queries_of_block(blocks[0]).start, self.queries_of_block(blocks[-1]).stop)


def _runs(labels: list[int]) -> list[range]:
    """The places of each run of equal labels."""
    return ranges_of([len(list(run)) for _, run in groupby(labels)])


def _first_round(router: _Router, inboxes: da.Array, shards: Sequence[Delayed]) -> Step:
    step = Step("search", [inboxes, *shards])
    for batch, home in np.ndindex(inboxes.numblocks):
        inbox = (inboxes.name, batch, home)
        step[batch, home] = (partial(router.first_round, home), shards[home].key, inbox)
    return step


def _first_round_of_own(
    router: _Router, request: Request, plan: _Plan, shards: Sequence[Delayed]
) -> Step:
    """The training rows are at home already."""
    batches = list(map(plan.queries_of_batch, range(len(plan.batches))))
    limits, inputs = request.read_limits(list(map(len, batches)))
    step = Step("search", [*inputs, *shards])
    for (batch, rows), (home, shard) in product(enumerate(batches), enumerate(shards)):
        search = partial(router.first_round_of_own, home, rows)
        step[batch, home] = (search, shard.key, limits[batch])
    return step


@dataclass(frozen=True, eq=False)
class _Router:
    """What the tasks run."""

    question: Question[Any]
    regions: Regions

    def send_home(self, queries: Queries) -> Parcels:
        with renumbering(queries.numbers.__getitem__):
            homes = self.regions.homes(queries.points, self.question.fewest_rows)
        parcels = list(map(queries.parcel, homes))
        if len(queries.numbers) == 0:
            parcels[0] = queries  # Even no queries need an answer, for its shape and type.
        return Parcels.row(parcels)

    def first_round(self, home: int, shard: Shard, inbox: Parcels) -> tuple[Any, Parcels]:
        """The home's answer, if it got any queries, and the queries for each other shard."""
        if not inbox.contents():
            return None, Parcels.row([None] * len(self.regions))
        queries = Queries.join(inbox.contents())
        answer = self.question.ask(shard, queries)
        return answer, self._forward(home, queries, answer)

    def first_round_of_own(
        self, home: int, rows: range, shard: Shard, limits: Floats | float | None
    ) -> tuple[Any, Parcels]:
        queries = shard.own_queries(rows, limits)
        answer = self.question.ask(shard, queries, are_own=True)
        return answer, self._forward(home, queries, answer)

    def second_round(
        self, blocks: list[range], shard: Shard, inbox: Parcels, first: tuple[Any, Parcels]
    ) -> Parcels:
        """For each block, this shard's answers from the first and from the second round."""
        visitors = inbox.contents()
        second = self.question.ask(shard, Queries.join(visitors)) if visitors else None
        answers: list[Records | None] = [first[0], second]
        return Parcels.column(
            [[answer and answer.among(block) for answer in answers] for block in blocks]
        )

    def combine(self, block: range, inbox: Parcels) -> Any:
        # The first round's answers cover each query once, so taken first they need no merging.
        first, second = zip(*inbox.contents(), strict=True)
        return self.question.combine(block, [answer for answer in first + second if answer])

    def _forward(self, home: int, queries: Queries, answer: Any) -> Parcels:
        limits = self.question.limits_after(queries, answer)
        limited = replace(queries, limits=limits)
        others = self.question.candidates(self.regions)
        others[home] = False
        parcels: list[Queries | None] = [None] * len(self.regions)
        for shard, places in self.regions.within_reach(queries.points, limits, others):
            first_row = int(self.regions.first_rows[shard])
            unsettled = self.question.unsettled(answer, places, first_row)
            parcels[shard] = limited.parcel(unsettled)
        return Parcels.row(parcels)
