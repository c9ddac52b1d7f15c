"""What goes into a search, and the lazy arrays that come out of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._input import as_points, as_reals
from .._rows import Floats, require_each
from ._arrays import block_key, cut_like, ranges_of
from ._chunks import at_rows
from ._questions import Question
from ._records import Queries
from ._steps import Key, Step

# The greatest distance of a neighbour: none, one for all, or an array with one for each query.
type Limits = float | NDArray[Any] | da.Array | None


@dataclass(frozen=True, eq=False)
class Request:
    """Without `points`, the queries are the training rows, and none is its own neighbour."""

    question: Question[Any]
    points: da.Array | None
    limits: Limits
    takes_nan: bool

    def read_limits(self, sizes: Sequence[int]) -> tuple[list[Any], list[Any]]:
        """The argument that gives a task the limits of each chunk, and what those depend on."""
        if self.limits is None or isinstance(self.limits, float):
            return [self.limits] * len(sizes), []
        limits = cut_like(self.limits, tuple(sizes))
        step = Step("limits", [limits])
        keys = [
            step.append(partial(at_rows, rows, as_limits), block_key(limits, chunk))
            for chunk, rows in enumerate(ranges_of(sizes))
        ]
        return keys, [step]

    def read_queries(self, blocks: Sequence[range]) -> Step:
        """The `Queries` of each block, which is a range of the chunks of `points`."""
        assert self.points is not None
        sizes = self.points.chunks[0]
        ranges = ranges_of(sizes)
        limits, inputs = self.read_limits(sizes)
        step = Step("queries", [self.points, *inputs])
        for block in blocks:
            step.append(
                partial(_read_block, self.takes_nan, [ranges[chunk] for chunk in block]),
                [block_key(self.points, chunk) for chunk in block],
                [limits[chunk] for chunk in block],
            )
        return step


@dataclass(frozen=True, eq=False)
class LazyAnswers:
    """For each chunk of the queries, the key in `step` of a combined answer that covers it."""

    question: Question[Any]
    step: Step
    chunks: Sequence[range]
    keys: Sequence[Key]

    def array(
        self, function: Callable[[Any], NDArray[Any]], tail: tuple[int, ...], dtype: DTypeLike
    ) -> da.Array:
        """The array of shape ``(queries, *tail)`` whose chunks `function` makes of the answers."""
        corner = (0,) * len(tail)
        results = Step("result", [self.step])
        for number, (chunk, key) in enumerate(zip(self.chunks, self.keys, strict=True)):
            results[number, *corner] = (partial(_result, self.question, function, chunk), key)
        sizes = (tuple(map(len, self.chunks)), *((length,) for length in tail))
        return results.as_array(sizes, meta=np.empty((0, *corner), dtype))


def as_limits(values: Any) -> Floats:
    limits = as_reals(values, "the radius or max_distance")
    require_each(limits == limits, "the radius or max_distance is NaN")
    return limits


def _read_block(
    takes_nan: bool, ranges: list[range], chunks: list[Any], limits: list[Any]
) -> Queries:
    parts = []
    for rows, chunk, limit in zip(ranges, chunks, limits, strict=True):
        points = at_rows(rows, as_points, chunk, "X", takes_nan)
        limit_of_each = None if limit is None else np.full(len(rows), limit)
        parts.append(Queries(np.arange(rows.start, rows.stop), points, limit_of_each))
    return Queries.join(parts)


def _result(
    question: Question[Any], function: Callable[[Any], NDArray[Any]], chunk: range, answer: Any
) -> NDArray[Any]:
    return at_rows(chunk, function, question.present(chunk, answer))
