"""What goes with each training point: its target and its weight."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from .._input._arrays import LARGE_INTEGER, has_mask
from .._io.require import require_array
from .._rows import Flags, Floats, Ints, require_each
from .growing import Growing


class Targets(ABC):
    """The targets and weights of some rows. They never change: `plus` makes new ones.

    The methods that decide take `Votes`, whose targets are rows of `encoded`. They read no row of
    their own, so the neighbours may come from other `Targets` with the same encoding.
    """

    def __init__(self, encoded: Growing, sample_weight: Growing | None) -> None:
        self._encoded = encoded
        self._sample_weight = sample_weight
        #: Each row's target, in the form in which it votes.
        self.encoded = encoded.array
        #: The weights that the user gave.
        self.sample_weight: Floats | None = None if sample_weight is None else sample_weight.array
        #: What multiplies each row's vote: its sample weight, times that of its class.
        self.row_weights = self.sample_weight

    @classmethod
    @abstractmethod
    def of(cls, y: NDArray[Any], sample_weight: Floats | None) -> Self:
        """Encode what `as_targets` and `as_sample_weight` gave."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: dict[str, Any], n_rows: int) -> Self:
        """The inverse of `state`, for a file's contents, which may be nonsense."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """What a file must hold."""

    @abstractmethod
    def plus(self, other: Self) -> Self:
        """These rows, and then those of `other`."""

    @abstractmethod
    def decode(self, encoded: NDArray[Any]) -> NDArray[Any]:
        """Encoded targets as the user gave them."""

    def of_rows(self, rows: Ints) -> NDArray[Any]:
        """What these rows vote for."""
        votes: NDArray[Any] = self.encoded.take(rows, axis=0)
        return votes

    def weights_of(self, rows: Ints) -> Floats | None:
        """What multiplies the votes of these rows."""
        return None if self.row_weights is None else self.row_weights.take(rows)

    def eligible(self) -> Flags | None:
        """The rows that may be neighbours, or None for all."""
        return None if self.row_weights is None else self.row_weights > 0

    def _joined_weights(self, other: Self) -> Growing | None:
        if self.sample_weight is None and other.sample_weight is None:
            return None
        ours = self._sample_weight or Growing(np.ones(len(self.encoded)))
        theirs = other._sample_weight or Growing(np.ones(len(other.encoded)))
        return ours.plus(theirs.array)


def growing_weights(sample_weight: Floats | None) -> Growing | None:
    return None if sample_weight is None else Growing(sample_weight)


def weights_from_state(state: dict[str, Any], n_rows: int) -> Floats | None:
    weights = state["sample_weight"]
    if weights is not None:
        require_array(weights, "f", (n_rows,), "sample weights")
    return as_sample_weight(weights, n_rows)


def as_targets(y: Any, n_rows: int, owner: object) -> NDArray[Any]:
    """`y` as an array of shape ``(n_rows,)`` or ``(n_rows, n_outputs)``."""
    if y is None:
        name = type(owner).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None")
    if issparse(y):
        raise TypeError("y must be dense, got a sparse matrix; convert it with y.toarray()")
    targets = as_array(y, "y")
    if targets.dtype.kind == "c":
        raise ValueError("Complex data not supported in y")
    if targets.ndim not in (1, 2) or 0 in targets.shape[1:]:
        raise ValueError(f"y must have shape (rows,) or (rows, outputs), got {targets.shape}")
    if len(targets) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} and {len(targets)}"
        )
    return targets


def as_numbers(values: ArrayLike, name: str) -> Floats:
    """A float64 copy of `values`, which must be real and finite."""
    array = as_array(values, name)
    if array.dtype.kind not in "fiubO":
        raise ValueError(f"{name} must hold real numbers, got dtype {array.dtype}")
    try:
        numbers = array.astype(np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from None
    require_each(np.isfinite(numbers), f"{name} contains NaN or infinity")
    return numbers


def as_sample_weight(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    """One weight of at least 0 for each row, or None."""
    if sample_weight is None:
        return None
    weights = as_numbers(sample_weight, "sample_weight")
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},), got {weights.shape}")
    require_each(weights >= 0, "sample_weight is negative")
    return weights


def as_array(values: Any, name: str) -> NDArray[Any]:
    """``np.asarray(values)``, without the ways in which that changes a value unnoticed."""
    if type(values) is np.ndarray:
        return values
    if isinstance(values, np.ma.MaskedArray):
        require_each(~np.ma.getmaskarray(values), f"{name} has a masked value")
    if isinstance(values, list | tuple) and any(map(has_mask, set(map(type, values)))):
        masked = [np.ma.is_masked(row) for row in values]
        require_each(~np.array(masked, bool), f"{name} has a masked value")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"Invalid {name}: {error}") from None

    if isinstance(values, list | tuple) and array.dtype.kind == "U" and (array == "nan").any():
        items = np.array(values, object)  # Beside text, NumPy spells a NaN out.
        require_each(items == items, f"{name} has a missing label (NaN)")
    if array.dtype.kind == "f" and not isinstance(values, np.ndarray):
        return _with_exact_integers(values, array)
    return array


def _with_exact_integers(values: Any, floats: Floats) -> NDArray[Any]:
    """NumPy resorts to floats where no one integer type holds all the values. Objects do."""
    if not (np.abs(floats) >= np.float64(LARGE_INTEGER)).any():
        return floats
    if floats.ndim == 2 and hasattr(values, "columns"):
        values = list(zip(*(values[name].to_list() for name in values.columns), strict=True))
    items = np.array(values, object)
    return items if any(isinstance(item, int | np.integer) for item in items.flat) else floats
