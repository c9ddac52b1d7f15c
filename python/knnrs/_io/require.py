"""Checks on what a file holds, which may be nonsense."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def require(condition: object, expectation: str) -> None:
    """Refuse a file that does not hold what is expected."""
    if not condition:
        raise ValueError(f"expected {expectation}")


def require_array(value: object, kinds: str, shape: tuple[int, ...], name: str) -> NDArray[Any]:
    """`value`, if it is an array of this shape and of one of these kinds of dtype."""
    if not (isinstance(value, np.ndarray) and value.dtype.kind in kinds and value.shape == shape):
        raise ValueError(f"expected {name} in an array of shape {shape}")
    return value
