"""What `explain` returns: the neighbours behind each prediction, printed as tables."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._io.pickles import public

# Anything longer is printed as its two ends around an ellipsis.
_MOST_QUERIES = 6
_MOST_NEIGHBOURS = 20
_MOST_VALUES = 6
_ELLIPSIS = "..."


@public
@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The neighbours that decide each query's prediction, nearest first.

    The first axis of each array runs over the queries. Indexing and iteration act on
    that axis, so ``explanation[0].rows`` is ``explanation.rows[0]``. Printing gives a
    table for each query; a long one is abridged, and the arrays hold everything.

    Attributes
    ----------
    rows : ndarray of shape (n_queries, n_neighbors)
        The neighbours' row numbers in the training data.
    points : ndarray of shape (n_queries, n_neighbors, n_features) or None
        Their coordinates, or None where the model holds no dense points. For a table under
        ``metric="gower"``, these are its own values, with None for a missing one and dates in UTC.
    distances : ndarray of shape (n_queries, n_neighbors)
        Their distances from the query.
    targets : ndarray of shape (n_queries, n_neighbors) or (n_queries, n_neighbors, n_outputs)
        Their labels or target values.
    weights : ndarray of shape (n_queries, n_neighbors)
        The weights of their votes.
    columns : list or None
        The names of the columns of such a table.

    Examples
    --------
    >>> from knnrs import KNeighborsClassifier
    >>> model = KNeighborsClassifier(2).fit([[0, 0], [3, 4], [9, 9]], ["ash", "elm", "oak"])
    >>> explanation = model.explain([[0, 1]])
    >>> explanation[0].targets.tolist()
    ['ash', 'elm']
    """

    rows: NDArray[np.intp]
    points: NDArray[Any] | None
    distances: NDArray[np.float64]
    targets: NDArray[Any]
    weights: NDArray[np.float64]
    columns: list[Any] | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: Any) -> Explanation:
        return self._map(lambda values: values[key])

    def __iter__(self) -> Iterator[Explanation]:
        return (self[query] for query in range(len(self)))

    def __repr__(self) -> str:
        if np.ndim(self.rows) == 0:
            return _table([self])
        if self.rows.ndim == 1 and self.rows.dtype != object:
            return _table(self)
        tables = _abridged(len(self), _MOST_QUERIES, lambda query: f"Query {query}\n{self[query]}")
        return "\n\n".join(tables) or "No queries"

    def _map(self, change: Callable[[Any], Any]) -> Explanation:
        """The same change to each of the arrays."""
        return Explanation(
            rows=change(self.rows),
            points=None if self.points is None else change(self.points),
            distances=change(self.distances),
            targets=change(self.targets),
            weights=change(self.weights),
            columns=self.columns,
        )


def _table(neighbours: Explanation | list[Explanation]) -> str:
    """One query's neighbours, a line each."""
    if not len(neighbours):
        return "No neighbours"
    first = neighbours[0]
    header = ["row", "distance", "weight", "target"]
    if first.columns is not None:
        header += map(_text, first.columns)
    elif first.points is not None:
        header.append("point")

    def line(rank: int) -> list[str]:
        one = neighbours[rank]
        point: Any = [one.points] if one.columns is None else one.points
        values = (one.rows, one.distances, one.weights, one.targets, *point)
        return [_text(value) for value in values[: len(header)]]

    gap = [_ELLIPSIS] * len(header)
    lines = [header, *_abridged(len(neighbours), _MOST_NEIGHBOURS, line, gap)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    # Numbers go to the right, and labels and points to the left.
    alignments = ">>>".ljust(len(header), "<")
    return "\n".join(
        "  ".join(
            f"{cell:{alignment}{width}}"
            for cell, alignment, width in zip(cells, alignments, widths, strict=True)
        ).rstrip()
        for cells in lines
    )


def _text(value: Any) -> str:
    """A number, label or vector on one line."""
    if isinstance(value, np.ndarray):
        return f"({', '.join(_abridged(len(value), _MOST_VALUES, lambda i: _text(value[i])))})"
    if isinstance(value, float | np.floating):
        # Whole parts are kept: times and map coordinates differ only in their last digits.
        size = abs(float(value))
        digits = max(5, len(f"{size:.0f}")) if size < 1e15 else 5
        return f"{value:.{digits}g}"
    text = np.datetime_as_string(value, "auto") if isinstance(value, np.datetime64) else str(value)
    return text if text.isprintable() and text.strip() else repr(text)


def _abridged(count: int, most: int, show: Callable[[int], Any], gap: Any = _ELLIPSIS) -> list[Any]:
    """`show(i)` for each i below `count`, or for both ends if there are over `most`."""
    if count <= most:
        return [show(i) for i in range(count)]
    return [*map(show, range(most // 2)), gap, *map(show, range(count - most // 2, count))]
