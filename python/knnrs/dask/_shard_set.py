"""What the client holds of a fitted model: references to its shards, and a summary of each."""

from collections.abc import Sequence
from functools import partial
from sys import getsizeof
from typing import Any
from uuid import uuid4

from dask.delayed import Delayed
from dask.local import get_sync
from distributed import futures_of
from sklearn.exceptions import NotFittedError

from .._io.require import require
from ._broadcast import search_every_shard
from ._partition import Partition
from ._regions import Regions
from ._results import LazyAnswers, Request
from ._routed import search_by_region
from ._shards import Shard, Summary
from ._steps import Step, keep, on_each_worker


class ShardSet:
    """With a `partition` the shards cover regions of space, and without one ranges of rows.

    `copies` has a list for each shard. Only a lone shard has more than one copy.
    """

    def __init__(
        self,
        copies: Sequence[list[Delayed]],
        summaries: Sequence[Summary],
        partition: Partition | None,
    ) -> None:
        self.copies = copies
        self.summaries = summaries
        self.partition = partition
        self.n_rows = sum(summary.n_rows for summary in summaries)
        self.n_eligible = sum(summary.n_eligible for summary in summaries)
        self.regions = None
        if partition is not None:
            require(partition.n_shards == len(summaries), "a shard for each region")
            self.regions = Regions(partition, summaries)

    @classmethod
    def keep(cls, attempts: Step, partition: Partition | None) -> ShardSet:
        """Run tasks that each make a `Shard`, and leave those on the workers."""
        summarize = partial(Shard.summary, partition=partition)
        shards, summaries = keep(attempts, summarize)
        # A lone shard would leave all the searching to one worker.
        copies = [on_each_worker(*shards)] if len(shards) == 1 else [[shard] for shard in shards]
        return cls(copies, summaries, partition)

    @classmethod
    def from_pickled(cls, pickled: list[dict[str, Any]], partition: Partition | None) -> ShardSet:
        copies = []
        summaries = []
        for item in pickled:
            if "copies" in item:
                copies.append(item["copies"])
                summaries.append(Summary(**item["summary"]))
                continue
            shard = Shard.from_state(item["index"], item)
            key = f"knnrs-shard-{uuid4().hex}"
            copies.append([Delayed(key, {key: shard})])
            summaries.append(shard.summary(partition))
        return cls(copies, summaries, partition)

    def pickled(self) -> list[dict[str, Any]]:
        """Each shard as plain data if it is in this process, and otherwise a reference to it."""
        pickled: list[dict[str, Any]] = []
        for copies, summary in zip(self.copies, self.summaries, strict=True):
            shard = _if_in_this_process(copies[0])
            if shard is None:
                pickled.append({"copies": copies, "summary": summary._asdict()})
            else:
                pickled.append({"index": shard.index, **shard.state()})
        return pickled

    @property
    def nbytes(self) -> int:
        """The memory of the shards in this process. Dask counts those on workers by themselves."""
        shards = [_if_in_this_process(copies[0]) for copies in self.copies]
        return sum(getsizeof(shard) for shard in shards if shard is not None)

    def require_alive(self) -> None:
        """Dask's own complaint would come later, and name only a missing key."""
        if any(future.status == "cancelled" for future in futures_of(self.copies[0])):
            raise NotFittedError(
                "the index is gone, because the Dask client was closed or restarted; call fit again"
            )

    def search(self, request: Request, rows_per_chunk: int) -> LazyAnswers:
        if self.regions is None:
            return search_every_shard(request, self.copies, self.summaries, rows_per_chunk)
        return search_by_region(request, [copies[0] for copies in self.copies], self.regions)


def _if_in_this_process(kept: Delayed) -> Shard | None:
    if futures_of(kept):
        return None
    shard: Shard = get_sync(dict(kept.dask), kept.key)
    return shard
