"""Pairs of points, counted and packed as SciPy returns them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from knnrs._knnrs import Index

_Floats = NDArray[np.float64]
_Rows = NDArray[np.intp]

_RECORD = np.dtype([("i", np.intp), ("j", np.intp), ("v", np.float64)], align=True)


def within(index: Index, queries: _Floats, r: float) -> tuple[_Rows, _Rows, _Floats]:
    """Return the query, the stored row and the distance of each pair within `r`."""
    offsets, rows, distances = index.query_radius_flat(queries, r)
    return np.arange(len(queries)).repeat(offsets[1:] - offsets[:-1]), rows, distances


def count(
    index: Index,
    queries: _Floats,
    r: ArrayLike,
    cumulative: bool,
    query_weights: ArrayLike | None,
    stored_weights: ArrayLike | None,
) -> Any:
    """Return the number or the weight of the pairs within each radius, or since the last."""
    radii = np.asarray(r)
    if radii.ndim > 1:
        raise ValueError(f"r must be a number or a vector, but has shape {radii.shape}")
    counts: NDArray[Any]
    if query_weights is None and stored_weights is None:
        if cumulative:
            counts = index.two_point_correlation(queries, r)
        else:
            counts = index._weighted_counts(queries, r, None, None).astype(np.intp)
        return counts if radii.ndim else counts.item()
    edges = np.sort(radii, axis=None) if cumulative else radii
    counts = index._weighted_counts(queries, edges, query_weights, stored_weights)
    if cumulative:
        return counts.cumsum()[edges.searchsorted(radii)]
    return counts if radii.ndim else counts[0]


def as_tuples(i: _Rows, j: _Rows) -> Iterator[tuple[int, int]]:
    """Read the arrays through their buffers: the garbage collector would keep walking lists."""
    return zip(i.data, j.data, strict=True)


def pack(i: _Rows, j: _Rows, distances: _Floats, shape: tuple[int, int], output_type: str) -> Any:
    """Put pairs in the container that `output_type` names."""
    if output_type == "dict":
        return dict(zip(as_tuples(i, j), distances.data, strict=True))
    if output_type == "ndarray":
        records = np.empty(len(i), _RECORD)
        records["i"], records["j"], records["v"] = i, j, distances
        return records

    from scipy.sparse import coo_matrix

    matrix = coo_matrix((distances, (i, j)), shape=shape)
    if output_type == "coo_matrix":
        return matrix
    # No pair repeats, so `todok` need not sort them in search of repeats.
    matrix.has_canonical_format = True
    return matrix.todok()
