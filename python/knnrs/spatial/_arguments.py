"""SciPy's conventions for arguments, turned into what an index takes."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# No index holds more rows, so a larger k is a mistake and not a request for padding.
_MAX_RANK = 2**32


def as_batch(x: ArrayLike, n_features: int) -> tuple[NDArray[Any], tuple[int, ...]]:
    """Return the queries as a matrix, and the shape in which they were laid out."""
    queries = np.asarray(x)
    if (queries.shape[-1] if queries.ndim else 1) != n_features:
        raise ValueError(
            f"x must hold points with {n_features} coordinates along its last axis, "
            f"but has shape {queries.shape}"
        )
    return queries.reshape(-1, n_features), queries.shape[:-1]


def as_ranks(k: ArrayLike) -> int | NDArray[np.intp]:
    """Return `k` as a number of neighbours, or as an array of ranks that start at 1."""
    if type(k) is int and 1 <= k <= _MAX_RANK:
        return k
    ranks = np.asarray(k)
    if not (
        ranks.dtype.kind in "iuf"
        and ranks.ndim <= 1
        and ranks.size > 0
        and np.all((ranks >= 1) & (ranks <= _MAX_RANK) & (ranks == np.floor(ranks)))
    ):
        raise ValueError(
            f"k must be an integer or a sequence of integers, from 1 to {_MAX_RANK}; got {k!r}"
        )
    return ranks.astype(np.intp) if ranks.ndim else int(ranks)


def as_radii(r: ArrayLike, shape: tuple[int, ...]) -> ArrayLike:
    """Return one radius for all, or one for each query of a batch laid out in `shape`."""
    radii = np.asarray(r)
    if radii.ndim == 0:
        return r
    try:
        return np.broadcast_to(radii, shape).ravel()
    except ValueError:
        raise ValueError(
            f"r has shape {radii.shape}, which does not broadcast to the {shape} points of x"
        ) from None


def as_edges(r: ArrayLike, must_ascend: bool) -> NDArray[np.float64]:
    """Return the radii of a count of pairs as a vector."""
    edges = np.array(r, dtype=np.float64, ndmin=1)
    if edges.ndim != 1:
        raise ValueError(f"r must be a number or a vector, but has shape {edges.shape}")
    check_distance("r", edges.min(initial=0))
    if must_ascend and np.any(edges[1:] < edges[:-1]):
        raise ValueError("r must not descend when cumulative is false")
    return edges


def as_inclusive(upper_bound: float) -> float | None:
    """Return the largest distance below SciPy's strict bound, or None for no bound."""
    if upper_bound == math.inf:
        return None
    check_distance("distance_upper_bound", upper_bound)
    return math.nextafter(upper_bound, -math.inf)


def as_n_jobs(workers: int | None) -> int | None:
    """Return the `n_jobs` that means the same as SciPy's `workers`."""
    if workers is None or workers == -1:
        return None
    if not isinstance(workers, int | np.integer) or workers < 1:
        raise ValueError(f"workers must be -1 or a positive integer, got {workers!r}")
    return workers


def as_weights(weights: ArrayLike | None, n_points: int) -> NDArray[np.float64] | None:
    """Return a weight for each point of a tree, if any are given."""
    if weights is None:
        return None
    values = np.asarray(weights, dtype=np.float64)
    if values.shape != (n_points,):
        raise ValueError(
            f"weights must have one value for each of the tree's {n_points} points, "
            f"but has shape {values.shape}"
        )
    return values


def check_distance(name: str, distance: float) -> None:
    """Refuse a negative or NaN distance, under the name that SciPy gives the argument."""
    if not distance >= 0:
        raise ValueError(f"{name} must be at least 0, got {distance}")


def check_output_type(output_type: str, choices: tuple[str, ...]) -> None:
    """Refuse an unknown container before the search, which may be long."""
    if output_type not in choices:
        raise ValueError(f"output_type must be one of {choices}, got {output_type!r}")
