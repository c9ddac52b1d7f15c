"""SciPy's conventions for arguments, turned into what an index takes."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._input import as_points, as_reals

# No index holds more rows, so a larger k is a mistake and not a request for padding.
_MAX_RANK = 2**32


def as_queries(x: ArrayLike, n_features: int) -> NDArray[Any]:
    """Return the queries as an array whose last axis runs along a point."""
    # The index converts a plain array itself, and sooner.
    queries = x if type(x) is np.ndarray else as_points(x, "x")
    if queries.shape[-1:] == (n_features,):
        return queries
    if queries.ndim == 0 and n_features == 1:
        return queries.reshape(1)
    raise ValueError(
        f"x must hold points with {n_features} coordinates along its last axis, "
        f"but has shape {queries.shape}"
    )


def as_ranks(k: ArrayLike) -> int | list[int]:
    """Return `k` as a number of neighbours, or as a list of ranks that start at 1."""
    if type(k) is int and 1 <= k <= _MAX_RANK:
        return k
    given = np.asarray(k)
    are_numbers = given.dtype.kind in "iuf" and given.ndim <= 1 and given.size > 0
    ranks = given.ravel().tolist()
    if not are_numbers or not all(1 <= rank <= _MAX_RANK and rank % 1 == 0 for rank in ranks):
        raise ValueError(
            f"k must be an integer or a sequence of integers, from 1 to {_MAX_RANK}; got {k!r}"
        )
    return list(map(int, ranks)) if given.ndim else int(given)


def as_radii(r: ArrayLike, shape: tuple[int, ...]) -> ArrayLike:
    """Return one radius for all, or one for each query of a batch laid out in `shape`."""
    if isinstance(r, float | int):
        return r
    radii = as_reals(r, "r")
    if radii.shape in ((), shape):
        return radii
    try:
        return np.broadcast_to(radii, shape)
    except ValueError:
        raise ValueError(
            f"r has shape {radii.shape}, which does not broadcast to the {shape} points of x"
        ) from None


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
    if not isinstance(workers, (int, np.integer)) or workers < 1:
        raise ValueError(f"workers must be -1 or a positive integer, got {workers!r}")
    return workers


def check_distance(name: str, distance: float) -> None:
    """Refuse NaN, under the name that SciPy gives the argument."""
    if math.isnan(distance):
        raise ValueError(f"{name} must be a number, not NaN")


def check_output_type(output_type: str, choices: tuple[str, ...]) -> None:
    """Refuse an unknown container before the search, which may be long."""
    if output_type not in choices:
        raise ValueError(f"output_type must be one of {choices}, got {output_type!r}")
