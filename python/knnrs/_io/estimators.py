"""From a fitted estimator to a file's index and attachment, and back."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from .._knnrs import Index, save_file
from .._warnings import is_ours
from .attachment import pack, unpack
from .require import require

if TYPE_CHECKING:
    from .._estimators.base import Estimator

# What Python, NumPy and SciPy raise on a value of the wrong type or size.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def save_estimator(estimator: Estimator, path: Any) -> None:
    attachment = pack({**describe(estimator), "state": estimator._state()})
    index = estimator._saved_index()
    try:
        restore_estimator(index, attachment)
    except ValueError as error:
        name = type(estimator).__name__
        raise ValueError(f"cannot save {name}, which would not load: {error.__cause__}") from None
    save_file(path, index, attachment)


def restore_estimator(index: Index | None, attachment: bytes) -> Estimator:
    with refusing_nonsense():
        contents = unpack(attachment)
        require("subfolder" not in contents, "one file; open its folder with knnrs.dask.load")
        estimator = construct(import_module("knnrs"), contents)
        estimator._restore(index, contents["state"])
    return estimator


def describe(estimator: Estimator) -> dict[str, Any]:
    """The name of its class and its parameters."""
    name = type(estimator).__name__
    if not is_ours(type(estimator).__module__):
        raise TypeError(f"cannot save {name}, which is not a class of knnrs; use pickle")
    estimator._check_parameters()
    return {"class": name, "params": estimator.get_params(deep=False)}


def construct(package: ModuleType, contents: dict[str, Any]) -> Estimator:
    """The inverse of `describe`: an unfitted estimator of one of the package's public classes."""
    name = contents["class"]
    kind = getattr(package, name) if name in package.__all__ else None
    if not (isinstance(kind, type) and hasattr(kind, "_restore")):
        raise ValueError(f"expected an estimator of {package.__name__}, got {name!r}")
    estimator: Estimator = kind(**contents["params"])
    estimator._check_parameters()
    return estimator


@contextmanager
def refusing_nonsense() -> Iterator[None]:
    """Turn whatever error a file's contents cause into one `ValueError`."""
    try:
        yield
    except _MALFORMED as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"the file holds no valid estimator: {cause}") from error
