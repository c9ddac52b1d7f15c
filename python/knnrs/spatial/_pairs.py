"""Pairs between two sets of points, packed as SciPy returns them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from knnrs._knnrs import Index

_Floats = NDArray[np.float64]
_Rows = NDArray[np.intp]

_RECORD = np.dtype([("i", np.intp), ("j", np.intp), ("v", np.float64)], align=True)


def pairs_within(index: Index, queries: NDArray[Any], r: float) -> tuple[_Rows, _Rows, _Floats]:
    """Return the query, the stored row and the distance of each pair within `r`."""
    offsets, rows, distances = index.query_radius_flat(queries, r)
    return np.repeat(np.arange(len(queries)), np.diff(offsets)), rows, distances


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
