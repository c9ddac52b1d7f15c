"""Plain data to bytes and back, running no code: how a file holds an estimator.

docs/file-format.md specifies the layout.
"""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .require import require
from .splitters import arguments_of, is_splitter, make_splitter
from .values import make_value, parts_of

_VERSION = 1
_WORD = 8  # The size of the header's length, and the alignment of each array.
_DTYPES = re.compile(r"\|(b1|[iu]1|S[1-9]\d*)|<([iuf][248]|U[1-9]\d*|[Mm]8\[\w+\])")
_LAST_CODE_POINT = 0x10FFFF


def pack(contents: dict[str, Any]) -> bytes:
    """Encode `contents`, or raise a `TypeError` that names what is not data."""
    arrays: list[NDArray[Any]] = []
    document = {name: _encode(value, name, arrays) for name, value in contents.items()}
    header = json.dumps({"version": _VERSION, **document}, separators=(",", ":")).encode()
    parts: list[Any] = [len(header).to_bytes(_WORD, "little"), header, _padding(len(header))]
    for array in arrays:
        parts += [array.reshape(-1).view(np.uint8), _padding(array.nbytes)]
    return b"".join(parts)


def unpack(data: bytes) -> dict[str, Any]:
    """Decode what `pack` made. The arrays together are no larger than `data`."""
    reader = _Reader(data)
    document = json.loads(bytes(reader.take(int.from_bytes(reader.take(_WORD), "little"))))
    version = document.pop("version")
    if version != _VERSION:
        raise ValueError(f"it has version {version!r}, and this knnrs reads version {_VERSION}")
    contents = {name: reader.decode(value) for name, value in document.items()}
    require(reader.position == len(data), "nothing after the last array")
    return contents


def _padding(size: int) -> bytes:
    return bytes(-size % _WORD)


def _encode(value: Any, name: str, arrays: list[NDArray[Any]]) -> Any:
    """`value` as JSON, with the contents of its arrays appended to `arrays`."""
    if type(value) is float and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is list:
        return [_encode(item, name, arrays) for item in value]
    if type(value) is tuple:
        return {"tuple": _encode(list(value), name, arrays)}
    if type(value) is range:
        return {"range": [value.start, value.stop, value.step]}
    if isinstance(value, Mapping):
        pairs = value.items()
        return {"dict": [_encode([key, item], f"{name}[{key!r}]", arrays) for key, item in pairs]}
    if is_splitter(value):
        return {"splitter": [type(value).__name__, _encode(arguments_of(value), name, arrays)]}
    if (parts := parts_of(value)) is not None:
        return {"value": _encode(list(parts), name, arrays)}
    if not hasattr(value, "__array__"):
        raise TypeError(f"cannot save {name}: {value!r} is not plain data; use pickle")

    array = np.asarray(value)
    if array.dtype == object:
        return {"objects": [array.shape, _encode(array.ravel().tolist(), name, arrays)]}
    dtype = array.dtype.newbyteorder("<")
    if not _DTYPES.fullmatch(dtype.str):
        raise TypeError(f"cannot save {name}: arrays of {array.dtype} are not supported")
    arrays.append(np.ascontiguousarray(array, dtype))
    if isinstance(value, np.generic):
        return {"scalar": dtype.str}
    return {"array": [dtype.str, array.shape]}


class _Reader:
    """Reads the arrays in the order in which the header mentions them."""

    def __init__(self, data: bytes) -> None:
        self.data = memoryview(data)
        self.position = 0

    def take(self, size: int) -> memoryview:
        start = self.position
        self.position += size + len(_padding(size))
        require(self.position <= len(self.data), "more bytes")
        return self.data[start : start + size]

    def decode(self, node: Any) -> Any:
        match node:
            case None | int() | float() | str():
                return node
            case list():
                return [self.decode(item) for item in node]
            case {"float": str(text)}:
                return float(text)
            case {"tuple": list(items)}:
                return tuple(self.decode(items))
            case {"range": [start, stop, step]}:
                return range(start, stop, step)
            case {"dict": list(pairs)}:
                return dict(self.decode(pairs))
            case {"splitter": [str(name), arguments]}:
                return make_splitter(name, self.decode(arguments))
            case {"value": [str(name), list(arguments)]}:
                return make_value(name, self.decode(arguments))
            case {"objects": [list(shape), list(items)]}:
                return np.fromiter(self.decode(items), object, len(items)).reshape(shape)
            case {"scalar": str(dtype)}:
                return self.array(dtype, [])[()]
            case {"array": [str(dtype), list(shape)]}:
                return self.array(dtype, shape)
        raise ValueError("expected a known kind of value")

    def array(self, code: str, shape: list[int]) -> NDArray[Any]:
        require(_DTYPES.fullmatch(code), "a supported dtype")
        require(all(type(size) is int and size >= 0 for size in shape), "a shape")
        dtype = np.dtype(code)
        raw = self.take(math.prod(shape) * dtype.itemsize)
        if dtype.kind == "U":
            require(np.frombuffer(raw, "<u4").max(initial=0) <= _LAST_CODE_POINT, "Unicode text")
        return np.frombuffer(raw, dtype).reshape(shape).astype(dtype.newbyteorder("="))
