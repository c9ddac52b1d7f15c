"""NumPy work on many rows, a block at a time: to bound memory, stay in cache and use every core.

NumPy releases the GIL inside its loops, so plain threads run blocks side by side.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._knnrs import thread_count

# About how many numbers a block may hold, where the whole could exhaust memory.
BLOCK_SIZE = 1 << 21
# How many numbers a thread takes at a time. Fewer would stay in a faster cache, but the threads
# would spend longer in Python, where they take turns.
TASK_SIZE = 1 << 17


def blocks(n_rows: int, width: int, size: int | None = None) -> list[slice]:
    """Ranges of rows that each hold about `size` numbers, or `BLOCK_SIZE`. There is always one."""
    step = max((size or BLOCK_SIZE) // width, 1)
    return [slice(start, min(start + step, n_rows)) for start in range(0, max(n_rows, 1), step)]


def map_blocks(
    function: Callable[[slice], Sequence[NDArray[Any]]],
    n_rows: int,
    width: int,
    n_jobs: int | None,
) -> Sequence[NDArray[Any]]:
    """``function(slice(0, n_rows))``, computed in blocks on several threads.

    The function returns arrays with a row for each row of its block. It reads about `width`
    numbers for each.
    """
    if n_rows * width <= TASK_SIZE:
        return function(slice(0, n_rows))
    results = [np.empty((n_rows, *row.shape[1:]), row.dtype) for row in function(slice(0, 1))]

    def fill(block: slice) -> None:
        for result, part in zip(results, function(block), strict=True):
            result[block] = part

    run_each(fill, blocks(n_rows, width, TASK_SIZE), n_jobs)
    return results


def run_each(task: Callable[[Any], None], items: Sequence[Any], n_jobs: int | None) -> None:
    """Call `task` on each item, on this thread and some others. Raises the first item's error."""
    pending = iter(enumerate(items))
    errors: dict[int, BaseException] = {}

    def work() -> None:
        for place, item in pending:
            try:
                task(item)
            except BaseException as error:
                errors[place] = error
            if errors:
                return

    others = [Background(work) for _ in range(min(thread_count(n_jobs), len(items)) - 1)]
    work()
    for other in others:
        other.result()
    if errors:
        raise errors[min(errors)]


class Background[Result]:
    """A task that runs on a thread of its own, or in `result` if no more threads can start.

    A ``ThreadPoolExecutor`` would refuse the work once the main thread has ended.
    """

    def __init__(self, task: Callable[[], Result]) -> None:
        self._task = task
        self._outcome: Future[Result] = Future()
        self._thread = Thread(target=self._run, name="knnrs")
        with suppress(RuntimeError):
            self._thread.start()

    def result(self) -> Result:
        """Wait for what the task returns or raises."""
        if self._thread.ident is None:
            return self._task()
        self._thread.join()
        return self._outcome.result()

    def _run(self) -> None:
        try:
            self._outcome.set_result(self._task())
        except BaseException as error:
            self._outcome.set_exception(error)
