"""Task graphs, a layer at a time, and results that stay on the workers."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any
from uuid import uuid4

import dask.array as da
import dask.config
from dask.base import annotate, compute, persist
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph
from dask.system import CPU_COUNT
from distributed import get_client, wait

# A function and its arguments, among which a key stands for the result of its task.
type Task = tuple[Any, ...]
type Key = tuple[Any, ...]
# The sizes of the chunks along each axis of an array.
type Chunking = tuple[tuple[int, ...], ...]

# The errors that bad input or a bad file causes.
_REFUSALS = (ValueError, OSError)


class Step:
    """Tasks of one kind, as one layer of a graph. Add them all before a later step uses it.

    `after` has the steps, arrays and delayed values whose keys the tasks name. With a layer for
    each task, as `delayed` makes, Dask would take quadratic time.
    """

    def __init__(self, title: str, after: Iterable[Any] = ()) -> None:
        self.name = f"knnrs-{title}-{uuid4().hex}"
        self._tasks: dict[Any, Any] = {}
        self._inputs = [item._handle if isinstance(item, Step) else item for item in after]

    @classmethod
    def of(cls, title: str, tasks: Iterable[Task], after: Iterable[Any] = ()) -> Step:
        step = cls(title, after)
        for task in tasks:
            step.append(*task)
        return step

    def __setitem__(self, index: tuple[int, ...], task: Task) -> None:
        self._tasks[self.key(*index)] = task

    def append(self, *task: Any) -> Key:
        """Add a task under the next number."""
        key = self.key(len(self._tasks))
        self._tasks[key] = task
        return key

    def key(self, *index: int) -> Key:
        return (self.name, *index)

    def as_delayed(self) -> list[Delayed]:
        return [Delayed(key, self._graph, layer=self.name) for key in self._tasks]

    def as_array(self, chunks: Chunking, meta: Any) -> da.Array:
        """The array whose block at each index is the result of that task."""
        return da.Array(self._graph, self.name, chunks, meta=meta)

    @cached_property
    def _graph(self) -> HighLevelGraph:
        return HighLevelGraph.from_collections(self.name, self._tasks, self._inputs)

    @property
    def _handle(self) -> Delayed:
        """A collection through which a later step depends on this whole layer."""
        return Delayed(next(iter(self._tasks)), self._graph, layer=self.name)


@contextmanager
def allowing_large_graphs() -> Iterator[None]:
    """Data in memory travels in the graph on purpose: a scattered copy dies with its worker."""
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**63}):
        yield


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return a refusal as a value, since Dask would raise whichever happened to come first."""
    try:
        return function(*arguments)
    except _REFUSALS as error:
        return error


@allowing_large_graphs()
def gather(attempts: Step) -> list[Any]:
    """Wait for all the results, which should be small. Raises the first task's refusal."""
    results = compute(*attempts.as_delayed())
    for result in results:
        if isinstance(result, _REFUSALS):
            raise result
    return list(results)


@allowing_large_graphs()
def keep[Result](
    attempts: Step, summarize: Callable[[Any], Result]
) -> tuple[list[Delayed], list[Result]]:
    """Leave the results on the workers, and `gather` a summary of each."""
    kept = list(persist(*attempts.as_delayed()))
    describe = partial(_unless_refused, summarize)
    try:
        return kept, gather(Step.of("summarize", [(describe, item.key) for item in kept], kept))
    except BaseException:
        kept.clear()  # Or the traceback would hold the workers' memory.
        raise


def on_each_worker(value: Delayed) -> list[Delayed]:
    """A copy of a persisted value for each worker, or the value itself if there is no cluster.

    Each has a key of its own: Dask would make replicas of one key late, and drop them when idle.
    """
    copies = []
    for worker in _threads_by_worker():
        with annotate(workers=worker, allow_other_workers=True):
            copies.append(delayed(_copy)(value))
    if not copies:
        return [value]
    kept = list(persist(*copies, optimize_graph=False))
    wait(kept)
    return kept


def count_threads() -> int:
    """How many tasks can run at once."""
    return sum(_threads_by_worker().values()) or CPU_COUNT


def _threads_by_worker() -> dict[str, int]:
    try:
        client = get_client()
    except ValueError:
        return {}
    threads: dict[str, int] = client.nthreads()
    return threads


def _copy[Result](value: Result) -> Result:
    return value


def _unless_refused(function: Callable[[Any], Any], result: Any) -> Any:
    return result if isinstance(result, _REFUSALS) else function(result)
