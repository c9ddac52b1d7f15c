"""An estimator's input as a matrix, with the columns that it saw in `fit`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, csr_matrix
from sklearn.utils.validation import validate_data

if TYPE_CHECKING:
    from .base import Estimator

_MOST_CELLS_OF_A_SMALL_FRAME = 100_000


def read_points(model: Estimator, X: Any) -> Any:
    points = _plain_matrix(model, X, None)
    if points is None or 0 in points.shape:
        return _validate(model, X, reset=True)
    set_columns(model, points.shape[1], None)
    return points


def read_queries(model: Estimator, X: Any) -> Any:
    queries = _plain_matrix(model, X, getattr(model, "feature_names_in_", None))
    if queries is None or queries.shape[1] != model.n_features_in_:
        return _validate(model, X, reset=False)
    return queries


def set_columns(model: Estimator, count: int, names: Any) -> None:
    model.n_features_in_ = count
    if names is not None:
        model.feature_names_in_ = names
    elif hasattr(model, "feature_names_in_"):
        del model.feature_names_in_


def _plain_matrix(model: Estimator, X: Any, names: NDArray[Any] | None) -> Any:
    """`X` as a matrix of numbers, if it plainly is one and its columns have these names.

    The search checks and converts those itself. scikit-learn's validation takes far longer than a
    small search, so it sees only the rest.
    """
    if names is not None:
        # Without an index the frames may be sparse, which only `_validate` preserves.
        if getattr(model, "index_", None) is None or not _is_small_frame(X, names):
            return None
    elif model._accepts_sparse and type(X) in (csr_array, csr_matrix):
        return _if_numeric(X)
    elif type(X) not in (np.ndarray, list, tuple, np.memmap):
        return None
    try:
        return _if_numeric(np.asarray(X))
    except ValueError:  # The rows differ in length.
        return None


def _validate(model: Estimator, X: Any, reset: bool) -> Any:
    try:
        return validate_data(
            model,
            X,
            reset=reset,
            accept_sparse="csr" if model._accepts_sparse else False,
            ensure_all_finite=False,  # The search does that, and names the row.
            ensure_min_samples=int(reset),
        )
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"Invalid X: {error}") from None


def _is_small_frame(X: Any, names: NDArray[Any]) -> bool:
    """NumPy makes an object of each cell of a mixed frame, which is slow for a large one."""
    columns = getattr(X, "columns", ())
    listed = columns.tolist() if hasattr(columns, "tolist") else columns
    return listed == names.tolist() and len(X) * len(names) <= _MOST_CELLS_OF_A_SMALL_FRAME


def _if_numeric(matrix: Any) -> Any:
    return matrix if matrix.ndim == 2 and matrix.dtype.kind in "fiub" else None
