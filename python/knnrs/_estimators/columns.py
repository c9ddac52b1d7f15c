"""An estimator's input as a matrix, with the columns that it saw in `fit`.

The values go through the same conversion as an index's, or under Gower's distance through a
`Table`. This module adds what scikit-learn's conventions ask: sparse input, and the checks of the
columns' names and number.
"""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, validate_data

from .._input import as_coordinates, as_points, column_names
from .._input._arrays import LARGE_INTEGER
from .._io.require import require
from .._rows import renumbering
from .._search.graphs import require_graph_format
from .._search.metrics import METRICS_WITH_GAPS
from .._tables.reading import Cells, is_table
from .._tables.table import Table

if TYPE_CHECKING:
    from .base import Estimator

# Beyond this many cells, the fixed cost of the full conversion does not show.
_MOST_CELLS_OF_A_SMALL_FRAME = 100_000
_NUMBER_TYPES = frozenset({"float64", "float32", "int64", "int32", "int16", "int8", "uint8"})


def read_points(model: Estimator, X: Any) -> Any:
    """The training points. Sets the model's attributes of the columns."""
    metric = model._setting("metric")
    set_columns(model, 0, None)
    if column_names(X) is not None:
        validate_data(model, X, skip_check_array=True, ensure_2d=False)  # Sets the names.
    if metric == "gower" and is_table(X):
        cells = Cells(X)
        _check_shape(cells.shape, fewest_rows=1)
        model._table, points = Table.learn(
            cells, model.metric_params or {}, model._setting("n_jobs")
        )
    else:
        points = _as_matrix(model, _sparse_if_it_is(model, X), metric)
        _check_shape(points.shape, fewest_rows=1)
    model.n_features_in_ = points.shape[1]
    return points


def read_queries(model: Estimator, X: Any, are_new_rows: bool = False) -> Any:
    """The queries or, with `are_new_rows`, more training points, whose categories are learnt."""
    if model._table is not None:
        if issparse(X):
            raise TypeError("X is sparse, but this estimator was fitted on a table; pass one")
        cells = Cells(X)
        _check_names(model, X, None if cells.frame is None else cells.names)
        _check_width(model, cells.shape)
        if not are_new_rows:
            return model._table.encode(cells, model._setting("n_jobs"))
        model._table, points = model._table.extended(cells, model._setting("n_jobs"))
        return points

    if (plain := _if_plain(model, X)) is not None:
        return plain
    names = column_names(X)
    _check_names(model, X, names)
    if names is not None and getattr(model, "index_", None) is None:
        X = _sparse_if_it_is(model, X)
    queries = _as_matrix(model, X, getattr(model, "effective_metric_", model.metric))
    _check_width(model, queries.shape)
    return queries


def set_columns(model: Estimator, count: int, names: Any, table: Table | None = None) -> None:
    model.n_features_in_ = count
    model._table = table
    if names is not None:
        model.feature_names_in_ = names
    elif hasattr(model, "feature_names_in_"):
        del model.feature_names_in_


def columns_state(model: Estimator) -> dict[str, Any]:
    """What a file must hold of the columns."""
    state = {"feature_names": getattr(model, "feature_names_in_", None)}
    return state if model._table is None else {**state, "table": model._table.state()}


def restore_columns(model: Estimator, count: int, state: dict[str, Any]) -> None:
    """The inverse of `columns_state`, for a file's contents, which may be nonsense."""
    names = state["feature_names"]
    if names is not None:
        names = np.array(names, dtype=object)
        # A column of vectors has one name for several coordinates.
        require(names.ndim == 1 and len(names) <= count, "one name for each column")
    table = Table.from_state(state["table"], count) if "table" in state else None
    set_columns(model, count, names, table)


def _if_plain(model: Estimator, X: Any) -> Any:
    """The queries as an array, if they plainly are numbers in the fitted columns, or else None.

    The full conversion of a small frame takes far longer than its search.
    """
    names = getattr(model, "feature_names_in_", None)
    if names is None:
        values = X
    elif _is_small_frame_of_numbers(X) and list(X.columns) == names.tolist():
        values = X.to_numpy()
        # A gap, or an integer that may have been rounded, needs an error that names its column.
        if values.dtype == object or not abs(values).max(initial=0) < np.float64(LARGE_INTEGER):
            return None
    else:
        return None
    is_matrix = type(values) is np.ndarray and values.shape[1:] == (model.n_features_in_,)
    return values if is_matrix and values.dtype.kind in "fiub" else None


def _is_small_frame_of_numbers(X: Any) -> bool:
    if not (hasattr(X, "to_numpy") and hasattr(X, "columns") and hasattr(X, "dtypes")):
        return False
    is_small = math.prod(X.shape) <= _MOST_CELLS_OF_A_SMALL_FRAME
    return is_small and all(str(dtype).lower() in _NUMBER_TYPES for dtype in set(X.dtypes))


def _as_matrix(model: Estimator, X: Any, metric: Any) -> Any:
    if type(X) is np.ndarray and X.dtype.kind in "fiub":
        return X  # The search converts it if it must.
    if not issparse(X):
        return as_coordinates(X, allow_nan=model._reads_gaps or metric in METRICS_WITH_GAPS)
    if not model._accepts_sparse:
        raise TypeError(
            f"Sparse data was passed for X, but {type(model).__name__} needs dense data. "
            "Use X.toarray()."
        )
    if metric == "precomputed":
        require_graph_format(X)
    _check_shape(X.shape, fewest_rows=0)
    matrix = X.tocsr()
    if matrix.dtype.kind != "f":
        with renumbering(lambda place: matrix.indptr.searchsorted(place, side="right") - 1):
            as_points(matrix.data[:, None])  # Refuses what dense points could not hold.
    return matrix


def _sparse_if_it_is(model: Estimator, X: Any) -> Any:
    """A pandas frame whose columns are all sparse is a sparse matrix, as in scikit-learn."""
    is_frame = hasattr(X, "iloc") and np.ndim(X) == 2
    # The shape comes last, since that of a Dask frame is not known.
    is_sparse = is_frame and _is_all_sparse(X) and 0 not in X.shape
    return X.sparse.to_coo() if is_sparse and model._accepts_sparse else X


def _is_all_sparse(frame: Any) -> bool:
    """Only where 0 is what the columns leave out does a matrix hold the same values."""
    return all(getattr(dtype, "fill_value", None) in (0,) for dtype in frame.dtypes)


def _check_names(model: Estimator, X: Any, names: list[Any] | None) -> None:
    fitted = getattr(model, "feature_names_in_", None)
    if fitted is None:
        agree = names is None or not any(isinstance(name, str) for name in names)
    else:
        agree = names == fitted.tolist()
    if not agree:  # scikit-learn warns or raises in its own words, but takes longer than a search.
        validate_data(model, X, reset=False, skip_check_array=True, ensure_2d=False)


def _check_shape(shape: tuple[int, ...], fewest_rows: int) -> None:
    if len(shape) == 2 and shape[0] >= fewest_rows and shape[1] > 0:
        return
    try:
        check_array(np.broadcast_to(0.0, shape), ensure_min_samples=fewest_rows)
    except ValueError as error:
        # Between its first and last sentence, scikit-learn would print the stand-in's zeros.
        lines = str(error).splitlines()
        raise ValueError(f"Invalid X: {' '.join(lines[:1] + lines[1:][-1:])}") from None


def _check_width(model: Estimator, shape: tuple[int, ...]) -> None:
    _check_shape(shape, fewest_rows=0)
    if shape[1] != model.n_features_in_:
        raise ValueError(
            f"X has {shape[1]} features, but {type(model).__name__} is expecting "
            f"{model.n_features_in_} features as input."
        )
