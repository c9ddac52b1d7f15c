"""An array that `partial_fit` can extend without copying it each time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class Growing:
    """An array that never changes, but can be extended at a cost that follows the new rows."""

    def __init__(self, array: NDArray[Any], buffer: NDArray[Any] | None = None) -> None:
        self.array = array
        # `array` is the start of the buffer. Only the first extension may write in the rest.
        self._unclaimed = [] if buffer is None else [buffer]

    def __reduce__(self) -> tuple[Any, ...]:
        return Growing, (self.array,)

    def plus(self, rows: NDArray[Any]) -> Growing:
        n_old = len(self.array)
        total = n_old + len(rows)
        dtype = np.result_type(self.array, rows)
        buffer = self._unclaimed.pop() if self._unclaimed else None
        if buffer is None or len(buffer) < total or buffer.dtype != dtype:
            buffer = np.empty((total + total // 2, *rows.shape[1:]), dtype)
            buffer[:n_old] = self.array
        buffer[n_old:total] = rows
        return Growing(buffer[:total], buffer)
