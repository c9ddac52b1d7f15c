"""From a file's index and attachment to a fitted estimator."""

from importlib import import_module

from ._attachment import unpack
from ._estimator import Estimator
from ._knnrs import Index

# What Python, NumPy and SciPy raise on a value of the wrong type or size.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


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
    if not (isinstance(found, type) and issubclass(found, Estimator)):
        raise ValueError(f"expected an estimator of knnrs, got {name!r}")
    return found
