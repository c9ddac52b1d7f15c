"""From chunks of training rows to shards.

Where a tree suits the data, a sample gives a partition of space, and the rows are shuffled into one
shard for each region. Otherwise each chunk becomes a shard where it lies.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any

import dask.array as da
import dask.config
import numpy as np
from dask.delayed import Delayed
from dask.utils import parse_bytes
from numpy.typing import NDArray

from .._blocks import blocks
from .._input import as_points
from .._knnrs import Index, Tree, auto_index
from .._rows import Floats, counting_from
from .._search.dense import DenseSearch
from .._search.metrics import METRICS_WITH_GAPS, Metric
from ._chunks import Chunks
from ._embedding import Embedding
from ._partition import Partition
from ._records import Rows
from ._shard_set import ShardSet
from ._shards import Shard
from ._shuffle import Parcels, shuffle, singly
from ._steps import Step, count_threads, keep

# From a chunk of y and of sample_weight to the targets and row weights that a shard holds.
type Encode = Callable[..., tuple[NDArray[Any] | None, Floats | None]]

# Each border between shards costs second searches, so there are only enough to share out the work.
_SHARDS_PER_THREAD = 2

# Sampled rows for each shard. Its size then varies by 1 / sqrt(256), or 6%.
_SAMPLED_PER_SHARD = 256
# A tree shows its worth only on many points, so the sample has this many rows too, unless that is
# more than this many numbers.
_SAMPLED_FOR_CHOICE = 2**16
_MOST_SAMPLED_NUMBERS = 2**22


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to index a shard. `params` has all that the metric would take from the data."""

    metric: Metric
    params: dict[str, Any]
    algorithm: str
    k: int
    leaf_size: int | None
    n_jobs: int

    def index(self, points: NDArray[Any]) -> Index:
        return DenseSearch.build(points, **vars(self)).index


def fit_shards(X: da.Array, recipe: Recipe, encode: Encode, *targets: Any) -> ShardSet:
    """Build the shards on the workers, and wait until that is done."""
    chunks = Chunks(X.chunks[0], X, *targets)
    read = partial(_read_chunk, len(X), recipe.metric in METRICS_WITH_GAPS, encode)
    embedding = Embedding.of(recipe.metric, recipe.params, X.shape[1])
    if embedding is None or recipe.algorithm == "brute" or X.numblocks[0] == 1:
        return ShardSet.keep(chunks.attempts("index", partial(_index, recipe, read)), None)

    # Keeping the chunks spares computing them once for the sample and again for the shards.
    kept, _ = keep(chunks.attempts("read", partial(_read_and_check, embedding, read)), bool)
    partition = _choose_partition(kept, X, recipe, embedding)
    if partition is None:
        tasks = [(partial(Shard.build, recipe.index), rows.key) for rows in kept]
        return ShardSet.keep(Step.of("index", tasks, kept), None)
    return ShardSet.keep(_index_regions(kept, recipe, partition), partition)


def _count_shards(X: da.Array) -> int:
    """Enough to keep the threads busy and to fit Dask's chunk size, but at most one a chunk."""
    to_fit = ceil(X.nbytes / parse_bytes(dask.config.get("array.chunk-size")))
    return int(min(X.numblocks[0], max(to_fit, _SHARDS_PER_THREAD * count_threads())))


def _choose_partition(
    chunks: list[Delayed], X: da.Array, recipe: Recipe, embedding: Embedding
) -> Partition | None:
    """A worker chooses it, so that no points come to the client."""
    n_shards = _count_shards(X)
    for_choice = min(_SAMPLED_FOR_CHOICE, _MOST_SAMPLED_NUMBERS // X.shape[1])
    share = min(max(for_choice, _SAMPLED_PER_SHARD * n_shards) / len(X), 1.0)
    samples = Step("sample", chunks)
    keys = [samples.append(partial(_sample, share), rows.key) for rows in chunks]
    choice = Step("partition", [samples])
    choice.append(partial(_partition, recipe, embedding, n_shards), keys)
    partition: Partition | None = choice.as_delayed()[0].compute()
    return partition


def _index_regions(chunks: list[Delayed], recipe: Recipe, partition: Partition) -> Step:
    n_shards = partition.n_shards
    outboxes = Step("split", chunks)
    for number, rows in enumerate(chunks):
        outboxes[number, 0] = (partial(_split, partition), rows.key)
    by_chunk = (singly(len(chunks)), (n_shards,))
    inboxes = shuffle(outboxes, by_chunk, ((len(chunks),), singly(n_shards)))
    build = partial(_index_parcels, recipe)
    return Step.of("index", [(build, (inboxes.name, 0, n)) for n in range(n_shards)], [inboxes])


def _read_chunk(
    n_rows: int, takes_nan: bool, encode: Encode, rows: range, X: Any, *targets: Any
) -> Rows:
    # The type must also hold `n_rows` itself, which marks an unfilled place.
    numbers = np.arange(rows.start, rows.stop, dtype=np.min_scalar_type(n_rows))
    return Rows(numbers, as_points(X, allow_nan=takes_nan), *encode(*targets))


def _read_and_check(embedding: Embedding, read: Callable[..., Rows], *arguments: Any) -> Rows:
    """After the shuffle, the first bad row could no longer be told from the others."""
    rows = read(*arguments)
    for block in blocks(*rows.points.shape):
        with counting_from(block.start):
            embedding.coordinates(rows.points[block])
    return rows


def _index(recipe: Recipe, read: Callable[..., Rows], *arguments: Any) -> Shard:
    return Shard.build(recipe.index, read(*arguments))


def _sample(share: float, rows: Rows) -> Rows:
    rng = np.random.default_rng(int(rows.numbers[0]))
    n_rows = len(rows.numbers)
    return rows.take(np.sort(rng.choice(n_rows, rng.binomial(n_rows, share), replace=False)))


def _partition(
    recipe: Recipe, embedding: Embedding, n_shards: int, samples: list[Rows]
) -> Partition | None:
    """None if a scan beats a tree. Regions would then rule out as little as its nodes do."""
    sample = Rows.join(samples)
    k = min(recipe.k, len(sample.numbers))
    index = auto_index(sample.points, k, None, embedding.metric, embedding.params, None, 1)
    if not isinstance(index, Tree):
        return None
    return Partition.of(embedding, sample, n_shards)


def _split(partition: Partition, rows: Rows) -> Parcels:
    return Parcels.row(list(map(rows.parcel, partition.split_rows(rows))))


def _index_parcels(recipe: Recipe, inbox: Parcels) -> Shard:
    return Shard.build(recipe.index, Rows.join(inbox.contents()))
