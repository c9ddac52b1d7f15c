"""Counting votes for classes. No other module does.

A vote is for a code: a class's place among the sorted classes. Each pair of a query and a class
has a cell, and a cell's votes are added in the order of the neighbours, so every function here
arrives at the same totals.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._rows import Floats, Ints
from .layout import Votes, count_queries, reduce_each, to_neighbors

# A table of queries x classes is the quickest way to count, while it is not mostly zeros.
_TABLE_CELLS_PER_VOTE = 16
# Comparing each pair of equal votes is quicker still, for many queries with few votes each.
_FEWEST_QUERIES_TO_PAIR = 1000
_MOST_VOTES_TO_PAIR = 16
# The pairs are counted in bytes.
_MOST_VOTES_IN_A_BYTE = 255


def probabilities(votes: Votes, n_classes: int) -> Floats:
    """Each class's share of the vote, of shape ``(queries, n_classes)``."""
    totals = _table_of_totals(votes, n_classes)
    if votes.weights is None and votes.offsets is None:
        shares: Floats = totals / votes.targets.shape[1]
    else:
        shares = totals / totals.sum(axis=1, keepdims=True)
    return shares


def winners(votes: Votes, n_classes: int, tie_break: str) -> NDArray[Any]:
    """The code of the class that wins each query's vote.

    A split vote goes to the smallest code or, under ``tie_break="nearest"``, to the class that
    comes first among the neighbours, which must then be in order of distance.
    """
    codes, weights, offsets = votes
    if tie_break == "smallest":
        is_plain = weights is None and offsets is None and codes.shape[1] <= _MOST_VOTES_TO_PAIR
        if is_plain and len(codes) >= _FEWEST_QUERIES_TO_PAIR:
            return _code_of(_standings(codes, n_classes).min(axis=0), n_classes)
        if is_plain and len(codes) == 1 and n_classes <= _TABLE_CELLS_PER_VOTE * codes.size:
            # A model that serves one query at a time spends most of it on calls.
            return np.bincount(codes[0]).argmax(keepdims=True)
        if _table_is_small(votes, n_classes):
            best: NDArray[Any] = _table_of_totals(votes, n_classes).argmax(axis=1)
            return best
    elif tie_break != "nearest":
        raise ValueError(f"tie_break must be 'smallest' or 'nearest', got {tie_break!r}")

    cells = _compact_cells(votes, n_classes)
    support = _add_up(cells, weights, 0)[cells]
    leads = support == to_neighbors(reduce_each(np.maximum, support, offsets), offsets)
    if tie_break == "smallest":
        return reduce_each(np.minimum, np.where(leads, codes, np.intp(n_classes - 1)), offsets)
    places = np.arange(codes.size).reshape(codes.shape)
    firsts = reduce_each(np.minimum, np.where(leads, places, codes.size), offsets)
    winners: NDArray[Any] = codes.take(firsts)
    return winners


def running_winners(votes: Votes, n_classes: int, tie_break: str) -> NDArray[Any]:
    """Row j is what `winners` gives for each query's first j + 1 of k neighbours.

    No weight may be negative. A vote then raises one class's total, so after it the lead is that
    class's or stays where it was.
    """
    codes, weights, _ = votes
    n_queries, k = codes.shape
    if weights is None and tie_break == "smallest" and k <= _MOST_VOTES_IN_A_BYTE:
        ranks = _standings(codes, n_classes)
        for before, after in pairwise(ranks):
            np.minimum(before, after, out=after)
        return _code_of(ranks, n_classes)

    # From here on there is a row for each place, and a split vote goes to the lowest cell.
    cells = np.ascontiguousarray(_compact_cells(votes, n_classes).T)
    if tie_break == "nearest":
        cells = _in_order_of_appearance(cells)
    amounts = np.ones(k, np.int32) if weights is None else np.ascontiguousarray(weights.T)
    totals = np.zeros(cells.max() + 1, amounts.dtype)
    leader = cells[0].copy()
    lead = np.zeros(n_queries, amounts.dtype)
    leaders = np.empty_like(cells)
    for place, cell in enumerate(cells):
        total = totals.take(cell) + amounts[place]
        totals[cell] = total
        np.putmask(leader, (total > lead) | ((total == lead) & (cell < leader)), cell)
        np.maximum(lead, total, out=lead)
        leaders[place] = leader
    code_of_cell = np.empty(len(totals), codes.dtype)
    code_of_cell[cells] = codes.T
    return code_of_cell.take(leaders)


def _add_up(cells: NDArray[Any], weights: Floats | None, n_cells: int) -> NDArray[Any]:
    return np.bincount(cells.ravel(), None if weights is None else weights.ravel(), n_cells)


def _table_is_small(votes: Votes, n_classes: int) -> bool:
    n_cells = count_queries(votes.targets, votes.offsets) * n_classes
    return n_cells <= _TABLE_CELLS_PER_VOTE * votes.targets.size


def _table_of_totals(votes: Votes, n_classes: int) -> NDArray[Any]:
    n_queries = count_queries(votes.targets, votes.offsets)
    totals = _add_up(_cells(votes, n_classes), votes.weights, n_queries * n_classes)
    return totals.reshape(n_queries, n_classes)


def _cells(votes: Votes, n_classes: int) -> NDArray[Any]:
    """Each vote's place in a flattened table of queries x classes."""
    n_queries = count_queries(votes.targets, votes.offsets)
    if n_queries == 1:
        return votes.targets
    first_cells = np.arange(0, n_queries * n_classes, n_classes)
    cells: NDArray[Any] = votes.targets + to_neighbors(first_cells, votes.offsets)
    return cells


def _compact_cells(votes: Votes, n_classes: int) -> Ints:
    """`_cells`, numbered without gaps if the table would be large. Their order is kept."""
    cells = _cells(votes, n_classes).astype(np.intp, copy=False)
    if _table_is_small(votes, n_classes):
        return cells
    return np.unique(cells, return_inverse=True)[1].reshape(cells.shape)


def _in_order_of_appearance(cells: Ints) -> Ints:
    """Renumber cells of shape ``(k, queries)``: a class with a nearer neighbour comes first."""
    k, n_queries = cells.shape
    first_place = np.empty(cells.max() + 1, np.intp)
    for place in reversed(range(k)):
        first_place[cells[place]] = place
    renumbered: Ints = np.arange(n_queries) * k + first_place.take(cells)
    return renumbered


def _standings(codes: NDArray[Any], n_classes: int) -> NDArray[Any]:
    """Rank each neighbour's class by its equal votes so far, in shape ``(k, queries)``.

    More votes, and then a smaller code, give a lower number. So the lowest of the first j rows
    belongs to the winner among the first j neighbours.
    """
    codes = np.ascontiguousarray(codes.T)
    counts = np.zeros(codes.shape, np.uint8)
    for place, code in enumerate(codes):
        counts[place:] += (codes[place:] == code).view(np.uint8)
    bits = n_classes.bit_length()
    ranks: NDArray[Any] = codes - (counts.astype(np.min_scalar_type(-256 << bits)) << bits)
    return ranks


def _code_of(ranks: NDArray[Any], n_classes: int) -> NDArray[Any]:
    """The classes that have these `_standings`."""
    codes: NDArray[Any] = ranks & ((1 << n_classes.bit_length()) - 1)
    return codes
