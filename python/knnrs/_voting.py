"""From the neighbours' distances and targets to weights, votes, probabilities and means.

Every function takes values for each neighbour of each query, in one of two layouts:

- k neighbours each: shape ``(queries, k)``, with ``offsets=None``.
- Any number each, but at least one: shape ``(neighbours,)``, where query ``i`` owns the places
  ``offsets[i]:offsets[i + 1]``.

``weights=None`` means equal votes. A query's result never depends on the rest of the batch.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Weighting: TypeAlias = str | Callable[[NDArray[Any]], ArrayLike] | None

# A table of queries x classes is the quickest way to count, while it is not mostly zeros.
_TABLE_CELLS_PER_VOTE = 16
# Comparing each pair of votes is quicker still, for many queries with few votes each.
_FEWEST_QUERIES_TO_PAIR = 1000
_MOST_VOTES_TO_PAIR = 16


def needs_distances(weighting: Weighting) -> bool:
    """Whether `vote_weights` reads the distances, so that a search must return them."""
    return weighting is not None and weighting != "uniform"


def vote_weights(
    distances: Floats | None,
    weighting: Weighting,
    factors: Floats | None = None,
    offsets: Ints | None = None,
) -> Floats | None:
    """Each neighbour's weight under `weighting`, times its own factor, if any.

    Neighbours of infinite weight, such as those at distance 0 under ``"distance"``, share the
    whole of their query's vote. `distances` may be None if the weighting does not need them.
    """
    if distances is None or not needs_distances(weighting):
        return factors
    if callable(weighting):
        weights = _call_weighting(weighting, distances, offsets)
    elif weighting == "distance":
        with np.errstate(divide="ignore", over="ignore"):
            weights = 1.0 / distances
    else:
        raise ValueError(f"weights must be 'uniform', 'distance' or a callable, got {weighting!r}")
    if not np.isfinite(weights).all():
        infinite = weights == np.inf
        outvoted = _to_neighbors(_reduce(np.logical_or, infinite, offsets), offsets)
        # An undefined distance (``nan_euclidean`` with no shared column) earns no vote.
        weights = np.where(outvoted | np.isnan(weights), infinite, weights)
    if not weights.all() and not _reduce(np.logical_or, weights != 0, offsets).all():
        raise ValueError(
            "All neighbors of some sample is getting zero weights. Please modify 'weights' to "
            "avoid this case if you are using a user-defined function."
        )
    return weights if factors is None else weights * factors


def tally(
    codes: NDArray[Any], weights: Floats | None, n_classes: int, offsets: Ints | None = None
) -> NDArray[Any]:
    """The total vote for each class, of shape ``(queries, n_classes)``.

    `codes` are the neighbours' classes, numbered from 0. Votes are added in the order given.
    """
    n_queries = _count_queries(codes, offsets)
    cells = _cells(codes, n_queries, n_classes, offsets)
    return _add_votes(cells, weights, n_queries * n_classes).reshape(n_queries, n_classes)


def probabilities(
    codes: NDArray[Any], weights: Floats | None, n_classes: int, offsets: Ints | None = None
) -> Floats:
    """Each class's share of the vote, of shape ``(queries, n_classes)``."""
    totals = tally(codes, weights, n_classes, offsets)
    equal = weights is None and offsets is None
    shares: Floats = totals / (codes.shape[1] if equal else totals.sum(axis=1, keepdims=True))
    return shares


def winners(
    codes: NDArray[Any],
    weights: Floats | None,
    n_classes: int,
    tie_break: str = "smallest",
    offsets: Ints | None = None,
) -> NDArray[Any]:
    """The code of the class that wins each query's vote.

    A split vote goes to the smallest code or, under ``tie_break="nearest"``, to the class that
    comes first among the neighbours, which must then be in order of distance.
    """
    n_queries = _count_queries(codes, offsets)
    plain = weights is None and offsets is None and tie_break == "smallest"
    if plain and n_queries >= _FEWEST_QUERIES_TO_PAIR and codes.shape[1] <= _MOST_VOTES_TO_PAIR:
        return code_of(standings(codes, n_classes).min(axis=0), n_classes)

    table_is_small = n_queries * n_classes <= _TABLE_CELLS_PER_VOTE * codes.size
    if table_is_small and tie_break == "smallest":
        best: NDArray[Any] = tally(codes, weights, n_classes, offsets).argmax(axis=1)
        return best

    cells = _cells(codes, n_queries, n_classes, offsets)
    if not table_is_small:
        cells = np.unique(cells, return_inverse=True)[1]
    support = _add_votes(cells, weights, 0)[cells].reshape(codes.shape)
    leads = support == _to_neighbors(_reduce(np.maximum, support, offsets), offsets)
    if tie_break == "smallest":
        return _reduce(np.minimum, np.where(leads, codes, np.intp(n_classes - 1)), offsets)
    if tie_break != "nearest":
        raise ValueError(f"tie_break must be 'smallest' or 'nearest', got {tie_break!r}")
    places = np.arange(codes.size).reshape(codes.shape)
    return codes.take(_reduce(np.minimum, np.where(leads, places, codes.size), offsets))


def standings(codes: NDArray[Any], n_classes: int) -> NDArray[Any]:
    """Rank each neighbour's class by its equal votes so far, in shape ``(k, queries)``.

    More votes, and then a smaller code, give a lower number. So the lowest of the first j rows
    belongs to the winner among the first j neighbours. k must be below 256.
    """
    codes = np.ascontiguousarray(codes.T)
    counts = np.zeros(codes.shape, np.uint8)
    for place, code in enumerate(codes):
        counts[place:] += (codes[place:] == code).view(np.uint8)
    bits = n_classes.bit_length()
    ranks: NDArray[Any] = codes - (counts.astype(np.min_scalar_type(-256 << bits)) << bits)
    return ranks


def code_of(ranks: NDArray[Any], n_classes: int) -> NDArray[Any]:
    """The classes that have these `standings`."""
    codes: NDArray[Any] = ranks & ((1 << n_classes.bit_length()) - 1)
    return codes


def means(targets: Floats, weights: Floats | None, offsets: Ints | None = None) -> Floats:
    """The weighted mean of the neighbours' targets, which may have a last axis of outputs."""
    if weights is None:
        counts = targets.shape[1] if offsets is None else np.diff(offsets)
        result: Floats = (_reduce(np.add, targets, offsets).T / counts).T
        return result
    targets, weights = np.asfortranarray(targets), np.asfortranarray(weights)
    # Dividing first gives a lone voter a share of exactly 1, and so exactly its own target.
    shares = weights / _to_neighbors(_reduce(np.add, weights, offsets), offsets)
    return _reduce(np.add, (targets.T * shares.T).T, offsets)


def spreads(
    targets: Floats, weights: Floats | None, centers: Floats, offsets: Ints | None = None
) -> Floats:
    """The weighted standard deviation of the neighbours' targets about their `means`."""
    deviations = targets - _to_neighbors(centers, offsets)
    return np.sqrt(means(deviations * deviations, weights, offsets))


def split_by_query(values: NDArray[Any], offsets: Ints) -> NDArray[np.object_]:
    """One array for each query, in an array of objects: scikit-learn's form of ragged results."""
    bounds = offsets.tolist()
    parts = map(values.__getitem__, map(slice, bounds, bounds[1:]))
    return np.fromiter(parts, dtype=object, count=len(bounds) - 1)


def _call_weighting(
    weighting: Callable[[NDArray[Any]], Any], distances: Floats, offsets: Ints | None
) -> Floats:
    if offsets is None:
        weights = np.asarray(weighting(distances), dtype=np.float64)
        if weights.shape == (1, distances.shape[1]):  # The same for every query, as by rank.
            weights = np.broadcast_to(weights, distances.shape)
    else:
        parts = weighting(split_by_query(distances, offsets))
        weights = np.concatenate([np.empty(0), *parts]).astype(np.float64, copy=False)
    if weights.shape != distances.shape:
        raise ValueError(
            f"weights must return one weight for each distance: got shape {weights.shape} "
            f"for distances of shape {distances.shape}"
        )
    if not (weights > -np.inf).all():
        raise ValueError("weights returned NaN or -inf")
    return weights


def _count_queries(values: NDArray[Any], offsets: Ints | None) -> int:
    return len(values) if offsets is None else len(offsets) - 1


def _reduce(operation: np.ufunc, values: NDArray[Any], offsets: Ints | None) -> NDArray[Any]:
    """Combine each query's values into one.

    Among k neighbours this goes strictly in order. NumPy does so on all axes but the contiguous
    one, where it adds in pairs, and is several times slower on short rows.
    """
    if offsets is not None:
        return operation.reduceat(values, offsets[:-1])
    if len(values) == 1:
        return operation.accumulate(values, axis=1)[:, -1]
    return np.ascontiguousarray(operation.reduce(np.asfortranarray(values), axis=1))


def _to_neighbors(values: NDArray[Any], offsets: Ints | None) -> NDArray[Any]:
    """Give each neighbour its query's value, in a form that broadcasts."""
    return values[:, None] if offsets is None else np.repeat(values, np.diff(offsets), axis=0)


def _cells(
    codes: NDArray[Any], n_queries: int, n_classes: int, offsets: Ints | None
) -> NDArray[Any]:
    """Each vote's place in a flattened table of queries x classes."""
    if n_queries > 1:
        codes = codes + _to_neighbors(np.arange(0, n_queries * n_classes, n_classes), offsets)
    return codes.ravel()


def _add_votes(cells: NDArray[Any], weights: Floats | None, n_cells: int) -> NDArray[Any]:
    return np.bincount(cells, None if weights is None else weights.ravel(), n_cells)
