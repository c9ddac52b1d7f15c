"""The memory that an estimator holds, for ``sys.getsizeof`` and so for Dask's ``sizeof``."""

from collections.abc import Iterator
from typing import Any

from scipy.sparse import issparse

from .._warnings import is_ours


def count_bytes(attributes: dict[str, Any]) -> int:
    """The bytes of the arrays and indexes that an estimator's attributes lead to."""
    # `index_` is a second handle on the memory of the search's index.
    parts = [value for name, value in attributes.items() if name != "index_"]
    sizes = {id(part): part.nbytes for part in _large_parts(parts)}
    return int(sum(sizes.values()))


def _large_parts(value: Any) -> Iterator[Any]:
    if isinstance(getattr(value, "nbytes", None), int):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _large_parts(item)
    elif isinstance(value, dict):
        yield from _large_parts(list(value.values()))
    elif issparse(value) or is_ours(type(value).__module__):
        yield from _large_parts(getattr(value, "__dict__", None))
