"""What HDBSCAN asks of its input. Messages are in scikit-learn's words, so filters carry over."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.sparse.csgraph import connected_components

from ..._blocks import blocks
from ..._rows import Flags, Ints
from ..._search.matrices import stored_values

NOISE = -1
INFINITE = -2
MISSING = -3

# scikit-learn's tolerances for the two halves of a symmetric matrix.
_RTOL = 1e-7
_ATOL = 1e-9


def outlier_labels(points: Any, takes_nan: bool) -> Ints:
    """The label of each row that cannot be clustered, and `NOISE` for the others."""
    labels = np.full(points.shape[0], NOISE, dtype=np.intp)
    values = stored_values(points)
    # The extremes are NaN or infinite if any value is, and finding them takes no memory.
    if values.size and not np.isfinite([values.min(), values.max()]).all():
        labels[_rows_with(points, np.isinf(values))] = INFINITE
        if not takes_nan:
            labels[_rows_with(points, np.isnan(values))] = MISSING
    return labels


def require_symmetric(distances: Any) -> None:
    """Refuse a square matrix that is not its transpose, within rounding."""
    if issparse(distances):
        symmetric = _is_symmetric_graph(distances)
    else:
        symmetric = all(
            np.allclose(
                distances[block.start :, block].T, distances[block, block.start :], _RTOL, _ATOL
            )
            for block in blocks(*distances.shape)
        )
    if not symmetric:
        raise ValueError(
            "The precomputed distance matrix must be symmetric, but its values are asymmetric"
        )


def require_connected(graph: Any, min_samples: int) -> None:
    """Refuse a sparse graph that leaves out a core distance, or every path between two rows."""
    degrees = np.diff(graph.indptr)
    if degrees.min() < min_samples:
        raise ValueError(
            f"There exists points with fewer than {min_samples} neighbors in the sparse matrix of "
            f"distances, such as row {degrees.argmin()}. Store more, or lower min_samples."
        )
    n_parts = connected_components(graph, directed=False, return_labels=False)
    if n_parts > 1:
        raise ValueError(
            "HDBSCAN cannot be performed on a disconnected graph, and the sparse matrix of "
            f"distances has {n_parts} connected components"
        )


def _is_symmetric_graph(graph: Any) -> bool:
    rows = graph.sorted_indices()
    columns = graph.T.tocsr().sorted_indices()
    return (
        np.array_equal(rows.indptr, columns.indptr)
        and np.array_equal(rows.indices, columns.indices)
        and np.allclose(rows.data, columns.data, _RTOL, _ATOL)
    )


def _rows_with(points: Any, flags: Flags) -> Any:
    """The rows that have a flagged value, given a flag for each of the `stored_values`."""
    if issparse(points):
        return points.indptr.searchsorted(np.flatnonzero(flags), side="right") - 1
    return flags.any(axis=1)
