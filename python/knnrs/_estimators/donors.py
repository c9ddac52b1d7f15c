"""Estimating missing values from donors: the nearest rows that have a value in the column.

One search for somewhat more than k neighbours finds the donors of nearly all the gaps in a row.
Only where too few of those have a value does a column get a search among its own donors.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._rows import Flags, Floats, Ints, renumbering
from .._search.base import Search
from .._votes.counting import winners
from .._votes.layout import Votes
from .._votes.values import Values
from .._votes.weighting import Weighting, Weights

# The first search finds this many neighbours for each donor that is needed.
_NEIGHBORS_PER_DONOR = 2


class Neighbors(NamedTuple):
    distances: Floats
    rows: Ints


def estimate_gaps(
    search: Search,
    queries: NDArray[Any],
    wanted: Flags,
    voted_columns: set[int],
    k: int,
    weights: Weights,
    n_jobs: int | None,
) -> dict[int, Floats]:
    """For each column with `wanted` cells, their values from top to bottom."""
    receivers = np.flatnonzero(wanted.any(axis=1))
    if not len(receivers):
        return {}
    queries = queries[receivers]
    wanted = wanted[receivers]
    points = search.points()
    with renumbering(receivers.__getitem__):
        width = min(_NEIGHBORS_PER_DONOR * k, search.n_samples)
        nearest = Neighbors(*search.nearest(queries, width, n_jobs))

    estimates = {}
    for column in np.flatnonzero(wanted.any(axis=0)).tolist():
        values = points[:, column].astype(np.float64)
        has_value = ~np.isnan(values)
        places = np.flatnonzero(wanted[:, column])
        found = Neighbors(nearest.distances[places], nearest.rows[places])
        donors, lacking = _donors_among(found, has_value, k)
        if lacking.any():
            among_donors = search.among(has_value)
            more = among_donors.nearest(queries[places[lacking]], donors.rows.shape[1], n_jobs)
            donors.distances[lacking], donors.rows[lacking] = more
        with renumbering(receivers[places].__getitem__):
            estimates[column] = _estimate(values, donors, weights, column in voted_columns)
    return estimates


def _donors_among(found: Neighbors, has_value: Flags, k: int) -> tuple[Neighbors, Flags]:
    """The first k neighbours that have a value, and which queries have too few of those."""
    is_donor = has_value.take(found.rows)
    k = min(k, int(np.count_nonzero(has_value)))
    places = np.argsort(~is_donor, axis=1, kind="stable")[:, :k]
    donors = Neighbors(
        np.take_along_axis(found.distances, places, axis=1),
        np.take_along_axis(found.rows, places, axis=1),
    )
    return donors, is_donor.sum(axis=1) < k


def _estimate(values: Floats, donors: Neighbors, weights: Weights, by_vote: bool) -> Floats:
    """What each query's donors say. Those that are infinitely far have no say."""
    is_near = np.isfinite(donors.distances)
    is_lost = ~is_near[:, 0]
    is_near[is_lost] = True
    weighting = Weighting(partial(_call_weights, weights) if callable(weights) else weights)
    factors = None if is_near.all() else is_near.astype(np.float64)
    shares = weighting.of_nearest(donors.distances, donors.rows.shape[1], factors)

    present = values[~np.isnan(values)]
    if by_vote:
        classes, counts = np.unique(present, return_counts=True)
        votes = Votes(classes.searchsorted(values.take(donors.rows)), shares)
        estimates = classes.take(winners(votes, len(classes), "smallest"))
        return np.where(is_lost, classes[counts.argmax()], estimates)
    return np.where(is_lost, present.mean(), Values.mean(Votes(values.take(donors.rows), shares)))


def _call_weights(function: Callable[[NDArray[Any]], Any], distances: Floats) -> Floats:
    """As in scikit-learn, NaN stands for no distance and no weight, and None for equal weights."""
    weights = function(np.where(np.isinf(distances), np.nan, distances))
    if weights is None:
        return np.ones(distances.shape)
    return np.where(np.isnan(weights), 0.0, weights)
