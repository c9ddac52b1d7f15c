"""Where values come from, and the errors that say so."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_CURE_FOR_LABELS = (
    'encode or drop it, or use an estimator with metric="gower", which takes it as is'
)
_CURE_FOR_GAPS = (
    'fill it in, or use metric="nan_euclidean" or metric="gower", which skip missing values'
)


class Source(NamedTuple):
    """An argument, or one column of it."""

    argument: str
    holds_points: bool = False
    allows_nan: bool = False
    column: Hashable | None = None

    def __str__(self) -> str:
        return (
            self.argument if self.column is None else f"column {self.column!r} of {self.argument}"
        )

    def not_numbers(self, found: str) -> ValueError:
        """Return the error for text or dates."""
        cure = f"; {_CURE_FOR_LABELS}" if self.holds_points else ""
        return ValueError(f"{self} must hold real numbers, not {found}{cure}")

    def missing(self, found: str, is_missing: NDArray[np.bool_]) -> ValueError:
        """Return the error for the first of the values that are missing."""
        cure = _CURE_FOR_GAPS if self.holds_points else "fill it in or drop the row"
        return self.bad_row(f"contains {found}", is_missing, cure)

    def bad_row(self, problem: str, is_bad: NDArray[np.bool_], cure: str) -> ValueError:
        """Return an error with the attribute `row`, as the core's errors about a row have."""
        row = self._first_row(is_bad)
        error: Any = ValueError(f"{self} {problem} in row {row}; {cure}")
        error.row = row
        return error  # type: ignore[no-any-return]

    def _first_row(self, is_bad: NDArray[np.bool_]) -> int:
        place = int(is_bad.argmax())
        # Points run along the last axis, so a vector is one point, unless it is a column.
        is_one_point = self.holds_points and self.column is None and is_bad.ndim == 1
        return place // is_bad.shape[-1] if is_bad.ndim > 1 or is_one_point else place
