"""Arrays with a row for each point or query, and errors that name the first bad row."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.intp]
type Flags = NDArray[np.bool_]


def bad_row(complaint: str, row: Any, cure: str = "") -> ValueError:
    """An error with an attribute ``row``, as the extension's have."""
    error = ValueError(f"{complaint} in row {row}" + (cure and f". {cure}"))
    vars(error)["row"] = int(row)
    return error


def require_each(valid: Flags, complaint: str, cure: str = "") -> None:
    """Raise a `ValueError` that names the first row with a false entry."""
    if not valid.all():
        raise bad_row(complaint, np.argwhere(np.atleast_1d(~valid))[0, 0], cure)


@contextmanager
def renumbering(number_of: Callable[[int], Any]) -> Iterator[None]:
    """Make an error about a row of a part name that row's place in the whole."""
    try:
        yield
    except ValueError as error:
        row = getattr(error, "row", None)
        if row is not None:
            number = int(number_of(row))
            error.args = (str(error).replace(f"row {row}", f"row {number}", 1),)
            vars(error)["row"] = number
        raise


def counting_from(first_row: int) -> AbstractContextManager[None]:
    """`renumbering` for a block of consecutive rows."""
    return renumbering(lambda row: first_row + row)
