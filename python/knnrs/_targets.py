"""Checking and holding what goes with the points: labels, target values and weights."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from ._distinct import distinct
from ._voting import Floats, Ints


class Growing:
    """An array that never changes, but can be extended at a cost that follows the new rows."""

    def __init__(self, array: NDArray[Any], buffer: NDArray[Any] | None = None) -> None:
        self.array = array
        # `array` is the start of the buffer. Only the first extension may write in the rest.
        self._unclaimed = [] if buffer is None else [buffer]

    def __reduce__(self) -> tuple[Any, ...]:
        return Growing, (self.array,)

    def plus(self, rows: NDArray[Any]) -> Growing:
        old, total = len(self.array), len(self.array) + len(rows)
        dtype = np.result_type(self.array, rows)
        buffer = self._unclaimed.pop() if self._unclaimed else None
        if buffer is None or len(buffer) < total or buffer.dtype != dtype:
            buffer = np.empty((total + total // 2, *rows.shape[1:]), dtype)
            buffer[:old] = self.array
        buffer[old:total] = rows
        return Growing(buffer[:total], buffer)


class Labels(NamedTuple):
    """One output of a classifier: its sorted classes, and each row's place among them."""

    classes: NDArray[Any]
    codes: Growing

    @classmethod
    def encode(cls, y: NDArray[Any]) -> Labels:
        """Encode one label for each row."""
        try:
            classes, codes = distinct(y)
        except TypeError as error:
            _require_present(y)
            raise TypeError(
                f"Unknown label type: the labels in y must be hashable and sortable ({error})"
            ) from None
        if not _is_discrete(classes):
            _require_present(y)
            raise ValueError(
                "Unknown label type: continuous. A classifier needs discrete classes in y; "
                "for real values, use a regressor."
            )
        return cls(classes, Growing(codes))

    def with_classes(self, more: NDArray[Any]) -> Labels:
        """The same labels, among classes that include `more`."""
        if _is_text(more) != _is_text(self.classes):
            raise TypeError("y mixes text with other labels, across calls to partial_fit")
        merged = Labels.encode(np.concatenate([self.classes, more]))
        if len(merged.classes) == len(self.classes):
            return Labels(merged.classes, self.codes)
        return Labels(merged.classes, Growing(merged.codes.array.take(self.codes.array)))

    def plus(self, other: Labels) -> Labels:
        """These rows, and then those of `other`."""
        wider = self.with_classes(other.classes)
        places = wider.classes.searchsorted(other.classes).astype(wider.codes.array.dtype)
        return Labels(wider.classes, wider.codes.plus(places.take(other.codes.array)))

    def counts(self, sample_weight: Floats | None = None) -> Ints | Floats:
        """How many rows, or how much weight, each class has."""
        return np.bincount(self.codes.array, sample_weight, len(self.classes))


def as_targets(y: Any, n_rows: int, owner: object) -> NDArray[Any]:
    """`y` as an array of shape ``(n_rows,)`` or ``(n_rows, n_outputs)``."""
    if y is None:
        name = type(owner).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None")
    if issparse(y):
        raise TypeError("y must be dense, got a sparse matrix; convert it with y.toarray()")
    targets = _as_array(y, "y")
    if targets.dtype.kind == "c":
        raise ValueError("Complex data not supported in y")
    if targets.ndim not in (1, 2) or 0 in targets.shape[1:]:
        raise ValueError(f"y must have shape (rows,) or (rows, outputs), got {targets.shape}")
    if len(targets) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} and {len(targets)}"
        )
    if targets.dtype.kind == "U" and isinstance(y, list | tuple) and (targets == "nan").any():
        _require_present(np.array(y, object))  # Beside text, NumPy spells a NaN out.
    return targets


def as_numbers(values: ArrayLike, name: str) -> Floats:
    """A float64 copy of `values`, which must be real and finite."""
    array = _as_array(values, name)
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


def weigh_classes(
    class_weight: Any,
    classes: list[NDArray[Any]],
    counts: list[NDArray[Any]],
    all_classes_seen: bool = True,
) -> list[Floats]:
    """For each output, the weight of each class, given how many rows or how much weight it has."""
    rules = class_weight
    if not isinstance(rules, list):
        rules = [rules] * len(classes) if rules == "balanced" else [rules]
    if len(rules) != len(classes):
        raise ValueError(f"class_weight needs a dict for each of {len(classes)} outputs")
    outputs = zip(rules, classes, counts, strict=True)
    return [_class_factors(*output, all_classes_seen) for output in outputs]


def times_class_factors(
    weights: Floats | None, factors: list[Floats] | None, labels: list[Labels]
) -> Floats | None:
    """Each row's weight, times that of its class in each output."""
    if factors is not None:
        for of_class, output in zip(factors, labels, strict=True):
            weights = of_class.take(output.codes.array) * (1.0 if weights is None else weights)
    return weights


def _class_factors(
    class_weight: str | Mapping[Any, float],
    classes: NDArray[Any],
    counts: NDArray[Any],
    all_classes_seen: bool,
) -> Floats:
    """The weight of each class, given how many rows or how much weight each has."""
    if isinstance(class_weight, str):  # "balanced"
        share = counts.sum() / max(np.count_nonzero(counts), 1)
        balanced: Floats = np.divide(share, counts, out=np.ones(len(classes)), where=counts > 0)
        return balanced
    labels = classes.tolist()
    unknown = class_weight.keys() - set(labels)
    # A class without a weight beside a weight without a class is most likely a misspelling.
    if all_classes_seen and unknown and len(class_weight) - len(unknown) < len(labels):
        raise ValueError(f"class_weight names classes that are not in y: {list(unknown)}")
    factors = as_numbers([class_weight.get(label, 1.0) for label in labels], "class_weight")
    if factors.shape != classes.shape or (factors < 0).any():
        raise ValueError("class_weight must give each class one number of at least 0")
    return factors


def require_each(valid: NDArray[np.bool_], complaint: str) -> None:
    """Raise a `ValueError` that names the first row with a false entry."""
    if not valid.all():
        raise bad_row(complaint, np.argwhere(np.atleast_1d(~valid))[0, 0])


def bad_row(complaint: str, row: Any) -> ValueError:
    """An error with an attribute ``row``, as the extension's have."""
    error = ValueError(f"{complaint} in row {row}")
    vars(error)["row"] = int(row)
    return error


def _as_array(values: Any, name: str) -> NDArray[Any]:
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"Invalid {name}: {error}") from None


def _is_text(classes: NDArray[Any]) -> bool:
    return isinstance(classes[0], str | bytes)


def _is_missing(label: Any) -> bool:
    """Whether a label is None, NaN, NaT or pandas' NA, whose comparisons have no truth value."""
    same = label == label
    return label is None or not isinstance(same, bool | np.bool_) or not same


def _is_discrete(classes: NDArray[Any]) -> bool:
    if classes.dtype == object:
        return not any(
            _is_missing(label) or (isinstance(label, float) and not label.is_integer())
            for label in classes
        )
    if classes.dtype.kind == "f":
        return bool((np.isfinite(classes) & (classes == np.floor(classes))).all())
    return bool((classes == classes).all())


def _require_present(y: NDArray[Any]) -> None:
    if y.dtype.kind == "f":
        require_each(np.isfinite(y), "y contains NaN or infinity")
    else:
        missing = np.fromiter(map(_is_missing, y.flat), bool)
        require_each(~missing.reshape(y.shape), "y has a missing label (NaN)")
