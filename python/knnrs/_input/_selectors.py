"""Arguments that pick points: ids and masks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import laid_out, to_array, unmasked
from ._source import Source


def as_integers(value: Any, name: str) -> NDArray[np.int64]:
    """Return the argument called `name` as int64 in C order."""
    array = _plain(value, name)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{name} must be integers, not {array.dtype}")
    return laid_out(array, np.int64)


def as_mask(value: Any, name: str) -> NDArray[np.bool_]:
    """Return the argument called `name` as a vector of booleans."""
    array = _plain(value, name)
    if array.size and array.dtype.kind != "b":
        raise TypeError(f"{name} must hold booleans, with none missing, not {array.dtype}")
    if array.ndim != 1:
        raise ValueError(f"{name} must have 1 axis, not {array.ndim}")
    return laid_out(array, np.bool_)


def _plain(value: Any, name: str) -> NDArray[Any]:
    source = Source(name)
    return unmasked(to_array(value, source), source)
