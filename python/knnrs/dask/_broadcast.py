"""The task graph of a search in shards of consecutive rows.

Any of them may hold a neighbour, so every chunk of queries meets every shard, and a tree of merges
follows. A scan loses nothing by that, since its work is in proportion to its rows.
"""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

from dask.delayed import Delayed

from ._arrays import ranges_of
from ._questions import Question
from ._results import LazyAnswers, Request
from ._shards import Shard, Summary
from ._steps import Key, Step

# Bounds the memory of a merge, however many shards there are.
_ANSWERS_PER_MERGE = 8


def search_every_shard(
    request: Request,
    copies: Sequence[list[Delayed]],
    summaries: Sequence[Summary],
    rows_per_chunk: int,
) -> LazyAnswers:
    """The chunks are dealt out among the copies of each shard.

    Where the queries are the training rows, they are cut into chunks of `rows_per_chunk`.
    """
    owners: Sequence[int | None]
    if request.points is None:
        chunks, owners = _cut_shards(summaries, rows_per_chunk)
        queries = _own_queries(request, chunks, owners, copies)
    else:
        chunks = ranges_of(request.points.chunks[0])
        owners = [None] * len(chunks)
        queries = request.read_queries([range(n, n + 1) for n in range(len(chunks))])

    question = request.question
    useful = [shard for shard, summary in enumerate(summaries) if summary.n_eligible]
    searches = Step("search", [queries, *chain.from_iterable(copies)])
    answers = [
        [
            searches.append(
                partial(question.ask, are_own=shard == owner),
                _dealt(copies[shard], number),
                queries.key(number),
            )
            for shard in useful
        ]
        for number, owner in enumerate(owners)
    ]
    merges = Step("merge", [searches])
    keys = [_merge(merges, question, *pair) for pair in zip(chunks, answers, strict=True)]
    return LazyAnswers(question, merges, chunks, keys)


def _cut_shards(summaries: Sequence[Summary], size: int) -> tuple[list[range], list[int]]:
    """Chunks of the training rows, and the shard that holds each."""
    chunks = []
    owners = []
    for shard, rows in enumerate(ranges_of([summary.n_rows for summary in summaries])):
        for start in range(0, len(rows), size):
            chunks.append(rows[start : start + size])
            owners.append(shard)
    return chunks, owners


def _own_queries(
    request: Request, chunks: list[range], owners: list[int], copies: Sequence[list[Delayed]]
) -> Step:
    limits, inputs = request.read_limits(list(map(len, chunks)))
    step = Step("queries", [*inputs, *chain.from_iterable(copies)])
    for number, (chunk, owner) in enumerate(zip(chunks, owners, strict=True)):
        step.append(Shard.own_queries, _dealt(copies[owner], number), chunk, limits[number])
    return step


def _dealt(copies: list[Delayed], chunk: int) -> Any:
    return copies[chunk % len(copies)].key


def _merge(merges: Step, question: Question[Any], chunk: range, answers: list[Key]) -> Key:
    combine = partial(question.combine, chunk)
    while len(answers) > _ANSWERS_PER_MERGE:
        starts = range(0, len(answers), _ANSWERS_PER_MERGE)
        answers = [merges.append(combine, answers[at : at + _ANSWERS_PER_MERGE]) for at in starts]
    return merges.append(combine, answers)
