"""Where values come from, and the errors that say so."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._rows import bad_row

_CURE_FOR_LABELS = (
    'Encode or drop it, or use an estimator with metric="gower", which takes it as is'
)
_CURE_FOR_GAPS = (
    'Fill it in, or use metric="nan_euclidean" or metric="gower", which skip missing values'
)


class NotNumbersError(TypeError, ValueError):
    """For such values, SciPy's callers catch a TypeError and scikit-learn's a ValueError."""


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

    def not_numbers(self, found: str) -> NotNumbersError:
        """Return the error for text or dates."""
        cure = f". {_CURE_FOR_LABELS}" if self.holds_points else ""
        return NotNumbersError(f"{self} must hold real numbers, not {found}{cure}")

    def missing(self, found: str, is_missing: NDArray[np.bool_]) -> ValueError:
        """Return the error for the first of the values that are missing."""
        cure = _CURE_FOR_GAPS if self.holds_points else "Fill it in or drop the row"
        return self.bad_row(f"contains {found}", is_missing, cure)

    def bad_row(self, problem: str, is_bad: NDArray[np.bool_], cure: str) -> ValueError:
        """Return the error for the first row that has a bad value."""
        return bad_row(f"{self} {problem}", self._first_row(is_bad), cure)

    def _first_row(self, is_bad: NDArray[np.bool_]) -> int:
        place = int(is_bad.argmax())
        # Points run along the last axis, so a vector is one point, unless it is a column.
        is_one_point = self.holds_points and self.column is None and is_bad.ndim == 1
        return place // is_bad.shape[-1] if is_bad.ndim > 1 or is_one_point else place
