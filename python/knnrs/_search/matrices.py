"""Checking and saving a matrix that no index holds: an array, or a SciPy CSR matrix."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from .._io.require import require, require_array
from .._rows import Flags, bad_row, require_each

# How far below 0 a user's distance may be by rounding, and still count as 0.
ROUNDING = 1e-6


def float_type(X: Any) -> type[np.floating[Any]]:
    """The type in which to keep `X`: float32 stays, and all else widens."""
    return np.float32 if X.dtype == np.float32 else np.float64


def as_canonical(X: Any) -> Any:
    """`X` as floats in CSR form, with sorted columns and no repeated entry. `X` stays as it is."""
    matrix = csr_array(X, dtype=float_type(X))
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def stored_values(X: Any) -> Any:
    return X.data if issparse(X) else X


def require_values(X: Any, valid: Flags, complaint: str) -> None:
    """Name the first row with a bad value, given a flag for each of the `stored_values`."""
    if issparse(X) and not valid.all():
        raise bad_row(complaint, X.indptr.searchsorted(valid.argmin(), side="right") - 1)
    require_each(valid, complaint)


def require_finite(X: Any) -> None:
    require_values(X, np.isfinite(stored_values(X)), "X contains NaN or infinity")


def without_negatives(X: Any) -> Any:
    """Distances, or a copy with 0 for what is below it by rounding. They may be infinite."""
    values = stored_values(X)
    if values.min(initial=0) >= 0:
        return X
    require_values(X, ~np.isnan(values), "X contains NaN")
    complaint = "Negative values in data passed to precomputed distance matrix X"
    require_values(X, values >= -ROUNDING, complaint)
    clipped = X.copy()
    np.maximum(values, 0, out=stored_values(clipped))
    return clipped


def matrix_state(X: Any) -> Any:
    """`X` as plain data."""
    if not issparse(X):
        return X
    shape = list(map(int, X.shape))
    return {"shape": shape, "data": X.data, "indices": X.indices, "indptr": X.indptr}


def matrix_from_state(state: Any, kinds: str = "f") -> Any:
    """The inverse of `matrix_state`, for a file's contents, which may be nonsense."""
    if not isinstance(state, dict):
        require(np.ndim(state) == 2, "a matrix of training data")
        return require_array(state, kinds, np.shape(state), "training data")
    n_rows, n_columns = state["shape"]
    n_stored = len(state["data"])
    data = require_array(state["data"], kinds, (n_stored,), "sparse values")
    indices = require_array(state["indices"], "i", (n_stored,), "sparse columns")
    indptr = require_array(state["indptr"], "i", (n_rows + 1,), "sparse row offsets")
    require((indptr[:-1] <= indptr[1:]).all() and indptr[-1] == n_stored, "ascending row offsets")
    require(((indices >= 0) & (indices < n_columns)).all(), "sparse columns within the shape")
    return csr_array((data, indices, indptr), shape=(n_rows, n_columns))
