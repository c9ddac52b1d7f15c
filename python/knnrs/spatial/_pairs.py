"""Pairs between two sets of points, summed or packed as SciPy returns them."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knnrs._knnrs import Index

_Floats = NDArray[np.float64]
_Rows = NDArray[np.intp]

_PAIRS_PER_BLOCK = 2**20
_RECORD = np.dtype([("i", np.intp), ("j", np.intp), ("v", np.float64)], align=True)


def pairs_within(index: Index, queries: NDArray[Any], r: float) -> tuple[_Rows, _Rows, _Floats]:
    """Return the query, the stored row and the distance of each pair within `r`."""
    offsets, rows, distances = index.query_radius_flat(queries, r)
    return np.repeat(np.arange(len(queries)), np.diff(offsets)), rows, distances


def weigh_pairs(
    index: Index, queries: NDArray[Any], edges: _Floats, query_weights: _Floats, weights: _Floats
) -> _Floats:
    """Sum the pairs' products of weights, in bins that end at the ascending `edges`."""
    sums = np.zeros(len(edges))
    if len(edges) == 0:
        return sums
    # Blocks with about equally many pairs keep memory flat, however large the radius.
    pairs_so_far = np.cumsum(index.query_radius(queries, edges[-1], count_only=True))
    _, starts = np.unique(pairs_so_far // _PAIRS_PER_BLOCK, return_index=True)
    for start, stop in pairwise([*starts, len(queries)]):
        i, j, distances = pairs_within(index, queries[start:stop], edges[-1])
        products = query_weights[start:stop][i] * weights[j]
        sums += np.bincount(np.searchsorted(edges, distances), products, len(edges))
    return sums


def pack_pairs(
    i: _Rows, j: _Rows, distances: _Floats, shape: tuple[int, int], output_type: str
) -> Any:
    """Put pairs in the container that `output_type` names."""
    if output_type == "dict":
        keys = zip(i.tolist(), j.tolist(), strict=True)
        return dict(zip(keys, distances.tolist(), strict=True))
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
