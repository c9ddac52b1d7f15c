"""From a fitted estimator to a file's index and attachment, and back."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .._knnrs import Index, save_file
from .._warnings import is_ours
from .attachment import pack, unpack

if TYPE_CHECKING:
    from .._estimators.base import Estimator

# What Python, NumPy and SciPy raise on a value of the wrong type or size.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


def save_estimator(estimator: Estimator, path: Any) -> None:
    name = type(estimator).__name__
    if not is_ours(type(estimator).__module__):
        raise TypeError(f"cannot save {name}, which is not a class of knnrs; use pickle")
    estimator._check_parameters()
    params = estimator.get_params(deep=False)
    attachment = pack({"class": name, "params": params, "state": estimator._state()})
    index = estimator._saved_index()
    try:
        restore_estimator(index, attachment)
    except ValueError as error:
        raise ValueError(f"cannot save {name}, which would not load: {error.__cause__}") from None
    save_file(path, index, attachment)


def restore_estimator(index: Index | None, attachment: bytes) -> Estimator:
    try:
        contents = unpack(attachment)
        estimator = _find_class(contents["class"])(**contents["params"])
        estimator._check_parameters()
        estimator._restore(index, contents["state"])
    except _MALFORMED as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"the file holds no valid estimator: {cause}") from error
    return estimator


def _find_class(name: str) -> type[Estimator]:
    package = import_module("knnrs")
    found = getattr(package, name) if name in package.__all__ else None
    if not (isinstance(found, type) and hasattr(found, "_restore")):
        raise ValueError(f"expected an estimator of knnrs, got {name!r}")
    return found
