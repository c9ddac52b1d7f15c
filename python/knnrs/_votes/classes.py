"""What may serve as a class, and how labels of different types meet without losing a value."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._input._arrays import LARGE_INTEGER, is_missing
from .._rows import require_each
from .distinct import distinct


def encode(y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The sorted classes of one output, and each label's place among them."""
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
    return classes, codes


def merge(classes: NDArray[Any], more: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The sorted classes of both, and the place among them of each of the first."""
    if _is_text(classes) != _is_text(more):
        raise TypeError("y mixes text with other labels, across calls to partial_fit")
    merged, codes = encode(join_labels(classes, more))
    return merged, codes[: len(classes)]


def join_labels(*parts: NDArray[Any]) -> NDArray[Any]:
    """``np.concatenate(parts)``, in a type that keeps every label as it is."""
    return np.concatenate(parts, dtype=common_type(*parts), casting="unsafe")


def common_type(*parts: NDArray[Any]) -> np.dtype[Any]:
    """NumPy's common type, unless that is a float which would round an integer."""
    common = np.result_type(*parts)
    integers = [part for part in parts if part.dtype.kind in "iu"]
    if common.kind != "f" or not integers:
        return common
    lowest = min(int(part.min(initial=0)) for part in integers)
    highest = max(int(part.max(initial=0)) for part in integers)
    if any(part.dtype.kind == "f" for part in parts):
        return common if max(-lowest, highest) <= LARGE_INTEGER else np.dtype(object)
    if highest <= np.iinfo(np.int64).max:
        return np.dtype(np.int64)
    return np.dtype(np.uint64 if lowest == 0 else object)


def _is_text(classes: NDArray[Any]) -> bool:
    return isinstance(classes[0], str | bytes)


def _is_discrete(classes: NDArray[Any]) -> bool:
    if classes.dtype == object:
        return not any(
            is_missing(label) or (isinstance(label, float) and not label.is_integer())
            for label in classes
        )
    if classes.dtype.kind == "f":
        return bool((np.isfinite(classes) & (classes == np.floor(classes))).all())
    return classes.dtype.kind in "biu" or bool((classes == classes).all())


def _require_present(y: NDArray[Any]) -> None:
    if y.dtype.kind == "f":
        require_each(np.isfinite(y), "y contains NaN or infinity")
    else:
        require_each(~np.fromiter(map(is_missing, y), bool), "y has a missing label (NaN)")
