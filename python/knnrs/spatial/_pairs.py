"""Pairs of points, counted and packed as SciPy returns them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._input import as_reals
from .._knnrs import Index, pair_dict

type _Floats = NDArray[np.float64]
type _Rows = NDArray[np.intp]

CONTAINERS = ("dok_array", "dok_matrix", "coo_array", "coo_matrix", "dict", "ndarray")
_RECORD = np.dtype([("i", np.intp), ("j", np.intp), ("v", np.float64)], align=True)


def within(index: Index, queries: _Floats, r: float) -> tuple[_Rows, _Rows, _Floats]:
    """Return the query, the stored row and the distance of each pair within `r`."""
    offsets, rows, distances = index.query_radius_flat(queries, r)
    return np.arange(len(queries)).repeat(np.diff(offsets)), rows, distances


def count(
    index: Index,
    queries: _Floats,
    r: ArrayLike,
    cumulative: bool,
    query_weights: ArrayLike | None,
    stored_weights: ArrayLike | None,
) -> Any:
    """Return the number or the weight of the pairs within each radius, or since the last."""
    radii = as_reals(r, "r")
    if radii.ndim > 1:
        raise ValueError(f"r must be a number or a vector, but has shape {radii.shape}")
    edges = np.sort(radii, axis=None) if cumulative else radii.ravel()
    counts: NDArray[Any] = index._weighted_counts(queries, edges, query_weights, stored_weights)
    is_weighted = query_weights is not None or stored_weights is not None
    if not is_weighted:
        counts = counts.astype(np.intp)
    if cumulative:
        counts = counts.cumsum()[edges.searchsorted(radii.ravel())]
    if radii.ndim:
        return counts
    return counts[0] if is_weighted else counts.item()


def pack(i: _Rows, j: _Rows, distances: _Floats, shape: tuple[int, int], output_type: str) -> Any:
    """Put pairs in the container that `output_type` names."""
    if output_type == "dict":
        return pair_dict(i, j, distances, max(shape))
    if output_type == "ndarray":
        records = np.empty(len(i), _RECORD)
        records["i"] = i
        records["j"] = j
        records["v"] = distances
        return records

    from scipy.sparse import coo_array, coo_matrix

    coo = coo_array if output_type.endswith("array") else coo_matrix
    matrix = coo((distances, (i, j)), shape=shape)
    if output_type.startswith("coo"):
        return matrix
    # No pair repeats, so `todok` need not sort them in search of repeats.
    matrix.has_canonical_format = True
    return matrix.todok()
