"""SciPy's sparse matrices and arrays as points."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import laid_out
from ._points import as_points


def as_sparse_rows(X: Any) -> tuple[NDArray[np.int64], NDArray[Any], NDArray[Any], int]:
    """Return the offsets, columns, values and width of `X` in CSR form. `X` stays as it is.

    The columns of a row ascend, and repeated entries are summed. The columns are int32 or int64,
    and the values have a type that `as_points` gives.
    """
    if X.ndim != 2:
        raise ValueError(f"X must be a 2D array with a point in each row, not {X.ndim}D")
    matrix = X.tocsr()
    if not _has_valid_offsets(matrix):
        raise ValueError("X is not a valid CSR matrix")
    if not matrix.has_canonical_format:
        matrix = matrix.astype(np.result_type(matrix.dtype, np.float32))  # Sums must not wrap.
        matrix.sum_duplicates()
    offsets = laid_out(matrix.indptr, np.int64)
    columns = laid_out(matrix.indices, np.int32 if matrix.indices.itemsize <= 4 else np.int64)
    return offsets, columns, as_points(matrix.data), matrix.shape[1]


def _has_valid_offsets(matrix: Any) -> bool:
    """Whether SciPy can read the rows, which it does without checking."""
    offsets = matrix.indptr
    return bool(
        len(offsets) == matrix.shape[0] + 1
        and offsets[0] == 0
        and offsets[-1] <= min(len(matrix.indices), len(matrix.data))
        and (offsets[:-1] <= offsets[1:]).all()
    )


def as_csr_array(
    offsets: NDArray[np.int64], columns: NDArray[np.uint32], values: NDArray[Any], width: int
) -> Any:
    """Return the `csr_array` of which `as_sparse_rows` gives these parts."""
    from scipy.sparse import csr_array

    fits_int32 = max(len(columns), len(offsets), width) <= np.iinfo(np.int32).max
    index_type = np.int32 if fits_int32 else np.int64
    if values.dtype == np.float16:  # SciPy has no sparse float16.
        values = values.astype(np.float32)
    parts = (values, columns.astype(index_type), offsets.astype(index_type))
    return csr_array(parts, (len(offsets) - 1, width))
