"""The winner of the vote for every k at once, adding one neighbour at a time."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._voting import Floats, Ints, code_of, standings

# With more classes than this for each neighbour, a table of queries x classes is mostly waste.
_MOST_CLASSES_PER_NEIGHBOR = 8


def running_winners(
    codes: NDArray[Any], weights: Floats | None, n_classes: int, tie_break: str
) -> NDArray[Any]:
    """Row j is what `winners` gives for the first j + 1 neighbours. No weight may be negative.

    A vote raises one class's total, so after it the lead is that class's or stays where it was.
    """
    if weights is None and tie_break == "smallest" and codes.shape[1] < 256:
        ranks = standings(codes, n_classes)
        for before, after in pairwise(ranks):
            np.minimum(before, after, out=after)
        return code_of(ranks, n_classes)

    codes = np.ascontiguousarray(codes.T)
    cells = _cells_by_precedence(codes, n_classes, tie_break)
    votes = np.ones(len(codes), np.int32) if weights is None else np.ascontiguousarray(weights.T)
    totals = np.zeros(cells.max() + 1, votes.dtype)
    leader, lead = cells[0].copy(), np.zeros(cells.shape[1], votes.dtype)
    leaders = np.empty_like(cells)
    for cell, vote, result in zip(cells, votes, leaders, strict=True):
        totals[cell] = total = totals.take(cell) + vote
        np.putmask(leader, (total > lead) | ((total == lead) & (cell < leader)), cell)
        np.maximum(lead, total, out=lead)
        result[:] = leader
    code_of_cell = np.empty(len(totals), codes.dtype)
    code_of_cell[cells] = codes
    return code_of_cell.take(leaders)


def _cells_by_precedence(codes: NDArray[Any], n_classes: int, tie_break: str) -> Ints:
    """A number for each query and class, lower for the class that would win a split vote."""
    k, n_queries = codes.shape
    queries = np.arange(n_queries)
    cells: Ints = queries * n_classes + codes
    if n_classes > _MOST_CLASSES_PER_NEIGHBOR * k:
        cells = np.unique(cells, return_inverse=True)[1].reshape(codes.shape)
    if tie_break == "nearest":
        first_place = np.empty(cells.max() + 1, np.intp)
        for place in reversed(range(k)):
            first_place[cells[place]] = place
        cells = queries * k + first_place.take(cells)
    return cells
