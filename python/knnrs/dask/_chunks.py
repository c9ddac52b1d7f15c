"""Passes over the chunks of arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .._rows import counting_from
from ._arrays import block_key, cut_like, ranges_of
from ._steps import Step, allowing_large_graphs, attempt, gather


class Chunks:
    """Arrays cut at the same rows. A pass calls a function on their blocks where each chunk lives.

    A bad value raises its error here, with its row in the whole array. Of several, the first wins.
    """

    def __init__(self, sizes: tuple[int, ...], *arrays: Any) -> None:
        cut = [None if array is None else cut_like(array, sizes) for array in arrays]
        self._ranges = ranges_of(sizes)
        self._inputs = [array for array in cut if array is not None]
        self._blocks = [
            [None if array is None else block_key(array, chunk) for array in cut]
            for chunk in range(len(sizes))
        ]

    def gather[Result](self, function: Callable[..., Result]) -> list[Result]:
        """``function(*blocks)`` of each chunk, which should be small."""
        return gather(self.attempts("study", partial(_without_rows, function)))

    def attempts(self, title: str, function: Callable[..., Any]) -> Step:
        """An `attempt` at ``function(rows, *blocks)`` for each chunk and its range of rows."""
        tasks = [
            (partial(attempt, at_rows, rows, function, rows), *blocks)
            for rows, blocks in zip(self._ranges, self._blocks, strict=True)
        ]
        return Step.of(title, tasks, self._inputs)

    @allowing_large_graphs()
    def fold[Result](self, function: Callable[..., Result]) -> Result:
        """Pass a state, at first None, through ``function(state, *blocks)`` for chunk after chunk.

        Sums that are taken in order of row round as they do on one machine.
        """
        step = Step("fold", self._inputs)
        state = None
        for rows, blocks in zip(self._ranges, self._blocks, strict=True):
            state = step.append(partial(at_rows, rows, function), state, *blocks)
        result: Result = step.as_delayed()[-1].compute()
        return result


def at_rows[Result](rows: range, function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function on a chunk, and report a bad row by its number in the whole array."""
    with counting_from(rows.start):
        return function(*arguments)


def _without_rows[Result](function: Callable[..., Result], rows: range, *blocks: Any) -> Result:
    return function(*blocks)
