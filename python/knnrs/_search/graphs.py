"""Sparse graphs of distances. A stored 0 is a neighbour, and an absent entry is not."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse
from sklearn.exceptions import EfficiencyWarning

from .._parameters import BOOLEAN
from .._rows import Ints
from .._warnings import warn

# Up to here, the number of calls to NumPy matters more than what they do.
_MOST_ENTRIES_FOR_ONE_SORT = 10_000


def sort_graph_by_row_values(
    graph: Any, copy: bool = False, warn_when_not_sorted: bool = True
) -> Any:
    """Store each row of a sparse graph in ascending order of distance.

    Estimators with ``metric="precomputed"`` search a sorted graph without copying it.

    Parameters
    ----------
    graph : sparse matrix of shape (n_queries, n_samples)
        Distances, in CSR format or, with ``copy=True``, in CSC, COO or LIL format.
    copy : bool, default=False
        Leave `graph` as it is, instead of sorting it in place.
    warn_when_not_sorted : bool, default=True
        Give an ``EfficiencyWarning`` if there is anything to do.

    Returns
    -------
    sparse matrix in CSR format
        `graph` itself, if it was sorted already.

    Examples
    --------
    >>> from scipy.sparse import csr_array
    >>> from knnrs import sort_graph_by_row_values
    >>> graph = csr_array([[0.0, 3.0, 1.0], [3.0, 0.0, 2.0], [1.0, 2.0, 0.0]])
    >>> sort_graph_by_row_values(graph, warn_when_not_sorted=False).data
    array([1., 3., 2., 3., 1., 2.])
    """
    if not issparse(graph):
        raise TypeError(f"graph must be a SciPy sparse matrix, got {type(graph).__name__}")
    BOOLEAN.check("copy", copy)
    BOOLEAN.check("warn_when_not_sorted", warn_when_not_sorted)
    require_graph_format(graph)
    if graph.format == "csr" and ascends(graph.indptr, graph.data):
        return graph
    if graph.format != "csr" and not copy:
        raise ValueError("graph is not in CSR format. Use copy=True to allow the conversion.")
    if warn_when_not_sorted:
        warn_unsorted()
    graph = graph.tocsr(copy=copy)
    order = sorting_order(graph.indptr, graph.data, graph.indices)
    graph.data = graph.data.take(order)
    graph.indices = graph.indices.take(order)
    graph.has_sorted_indices = False  # SciPy remembers this, and would trust a stale True.
    graph.has_canonical_format = False
    return graph


def require_graph_format(X: Any) -> None:
    """Refuse the formats that cannot tell a stored 0 from an absent entry."""
    if issparse(X) and X.format not in ("csr", "csc", "coo", "lil"):
        raise TypeError(
            f"A graph in {X.format!r} format is not supported due to its handling of explicit zeros"
        )


def without_repeats(graph: Any) -> Any:
    """A CSR graph, or a copy of it in which repeated entries are summed, as SciPy reads them."""
    # SciPy sorts each row by column to find repeats, so it looks at a light copy first.
    parts = np.ones(len(graph.indices), bool), graph.indices.copy(), graph.indptr.copy()
    pattern = csr_array(parts, shape=graph.shape)
    if graph.nnz > graph.shape[1]:
        pattern.check_format()  # The conversion trusts the columns.
        pattern = pattern.tocsc()  # This sorts in linear time.
    pattern.sum_duplicates()
    if pattern.nnz == graph.nnz:
        return graph
    summed = graph.astype(np.float64)
    summed.sum_duplicates()
    return summed


def warn_unsorted() -> None:
    warn(
        "The precomputed graph was not sorted by row values. To sort it once and for all, use "
        "knnrs.sort_graph_by_row_values with warn_when_not_sorted=False.",
        EfficiencyWarning,
    )


def ascends(offsets: Ints, values: NDArray[Any], columns: Ints | None = None) -> bool:
    """Whether each row is in order of value and then, if `columns` is given, of column."""
    in_order = np.ones(len(values) + 1, bool)
    in_order[1:-1] = values[:-1] <= values[1:]
    if columns is not None:
        in_order[1:-1] &= (values[:-1] != values[1:]) | (columns[:-1] <= columns[1:])
    in_order[offsets] = True
    return bool(in_order.all())


def sorting_order(offsets: Ints, values: NDArray[Any], columns: Ints) -> Ints:
    """The permutation that sorts each row by (value, column).

    Rows of equal length are sorted together, which in a large graph is much quicker than one sort.
    """
    lengths = np.diff(offsets)
    if len(values) <= _MOST_ENTRIES_FOR_ONE_SORT:
        return np.lexsort((columns, values, np.arange(len(lengths)).repeat(lengths)))
    order = np.arange(len(values))
    by_length = lengths.argsort()
    for rows in np.split(by_length, np.flatnonzero(np.diff(lengths[by_length])) + 1):
        if len(rows) and lengths[rows[0]] > 1:
            starts = offsets[rows, None]
            places = starts + np.arange(lengths[rows[0]])
            ranked = starts + values.take(places).argsort()
            # Only a row with equal values needs the far slower sort on two keys.
            tied = (np.diff(values.take(ranked)) == 0).any(axis=1)
            keys = columns.take(places[tied]), values.take(places[tied])
            ranked[tied] = starts[tied] + np.lexsort(keys)
            order[places] = ranked
    return order
