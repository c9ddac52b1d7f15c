"""Estimating missing values from donors: the nearest rows that have a value in the column.

One search for somewhat more than k neighbours finds the donors of most gaps in a row. Rows that
are left with several gaps search again, for more neighbours. Any gap that still lacks donors gets a
search among the rows that have its column.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._blocks import TASK_SIZE, blocks, run_each
from .._rows import Flags, Floats, Ints, renumbering
from .._search.base import Search
from .._votes.counting import winners
from .._votes.layout import Votes, reduce_each
from .._votes.weighting import Weighting, Weights

# Each search of whole rows in turn finds this many neighbours for each donor that is needed.
_NEIGHBORS_PER_DONOR = (2, 6, 24)
# A search among the donors of one column takes at least as long as so many queries.
_QUERIES_PER_COLUMN = 10
# A longer search of a row takes about as long as so many searches for a single gap.
_GAPS_PER_ROW = 1.5
# The most neighbours that one search returns, at 16 bytes each.
_MOST_NEIGHBORS = 1 << 24


class Donors:
    """The training rows, as a source of values."""

    def __init__(self, search: Search, voted_columns: set[int]) -> None:
        self.search = search
        self.is_voted = np.zeros(search.n_features, bool)
        self.is_voted[list(voted_columns)] = True

    @cached_property
    def values(self) -> NDArray[Any]:
        """The rows, with NaN in their gaps. An index would copy them at each request."""
        return np.ascontiguousarray(self.search.points())

    def estimate(
        self, queries: NDArray[Any], wanted: Flags, k: int, weights: Weights, n_jobs: int | None
    ) -> Floats:
        """A value for each of ``queries[wanted]``."""
        job = _Imputation(self, queries, wanted, k, weights, n_jobs)
        for neighbors_per_donor in _NEIGHBORS_PER_DONOR:
            job.search_by_row(neighbors_per_donor * k)
            if not job.rows_repay_a_search():
                break
        job.search_by_column()
        return job.estimates

    def typical_value(self, column: int) -> float:
        """The mean of a column, or its most frequent category."""
        values = self.values[:, column].astype(np.float64)
        present = values[~np.isnan(values)]
        if not self.is_voted[column]:
            return float(present.mean())
        classes, counts = np.unique(present, return_counts=True)
        return float(classes[counts.argmax()])


class _Offers(NamedTuple):
    """For each of some gaps, its neighbours' distances, and their values in its column."""

    distances: Floats
    values: Floats


class _Imputation:
    """The gaps of some queries, which are filled as their donors are found.

    Gaps are numbered in the order of ``queries[wanted]``.
    """

    def __init__(
        self,
        donors: Donors,
        queries: NDArray[Any],
        wanted: Flags,
        k: int,
        weights: Weights,
        n_jobs: int | None,
    ) -> None:
        self.donors = donors
        self.queries = queries
        self.k = min(k, donors.search.n_samples)
        self.weighting = Weighting(partial(_call, weights) if callable(weights) else weights)
        self.n_jobs = n_jobs
        self.rows, self.columns = np.nonzero(wanted)
        self.estimates = np.empty(len(self.rows))
        self.is_pending = np.ones(len(self.rows), bool)

    def search_by_row(self, n_neighbors: int) -> None:
        """Fill the gaps whose donors are among so many neighbours of their row."""
        if self.is_pending.any():
            self._search_for(np.flatnonzero(self.is_pending), self.donors.search, n_neighbors)

    def rows_repay_a_search(self) -> bool:
        """Whether another search of the unfinished rows is quicker than one for each column."""
        n_gaps = np.count_nonzero(self.is_pending)
        n_rows = np.count_nonzero(np.bincount(self.rows[self.is_pending]))
        n_columns = np.count_nonzero(np.bincount(self.columns[self.is_pending]))
        return bool(_GAPS_PER_ROW * n_rows < n_gaps + _QUERIES_PER_COLUMN * n_columns)

    def search_by_column(self) -> None:
        """Fill all the gaps that are left."""
        pending = np.flatnonzero(self.is_pending)
        columns = self.columns[pending]
        for column in np.unique(columns):
            search = self.donors.search.among(~np.isnan(self.donors.values[:, column]))
            self._search_for(pending[columns == column], search, self.k)

    def _search_for(self, gaps: Ints, search: Search, n_neighbors: int) -> None:
        width = min(n_neighbors, search.n_eligible)
        rows, query_of_gap = np.unique(self.rows[gaps], return_inverse=True)
        for block in blocks(len(rows), width, _MOST_NEIGHBORS):
            with renumbering(rows[block].__getitem__):
                found = search.nearest(self.queries[rows[block]], width, self.n_jobs)
            start, stop = query_of_gap.searchsorted([block.start, block.stop])
            queries = query_of_gap[start:stop] - block.start
            self._fill_from(gaps[start:stop], queries, *found, width == search.n_eligible)

    def _fill_from(
        self, gaps: Ints, queries: Ints, distances: Floats, neighbors: Ints, found_all: bool
    ) -> None:
        """Fill those gaps that have k donors among their query's neighbours, or can get no more."""
        values = self.donors.values

        def fill(block: slice) -> None:
            cells = neighbors[queries[block]] * values.shape[1] + self.columns[gaps[block], None]
            offers = _Offers(distances[queries[block]], values.take(cells))
            offers, has_k = _first_donors(offers, self.k)
            # No neighbour beyond an infinitely far one has a say.
            is_done = has_k | found_all | np.isinf(distances[queries[block], -1])
            self._fill(gaps[block][is_done], _Offers(*(part[is_done] for part in offers)))

        # A user's function may not expect threads.
        n_jobs = 1 if callable(self.weighting.weights) else self.n_jobs
        run_each(fill, blocks(len(gaps), neighbors.shape[1], TASK_SIZE), n_jobs)

    def _fill(self, gaps: Ints, offers: _Offers) -> None:
        """Donors that are infinitely far have no say. A gap with no other gets a typical value."""
        self.is_pending[gaps] = False
        columns = self.columns[gaps]
        is_lost = np.isinf(offers.distances[:, 0])
        if is_lost.any():
            lost_columns, places = np.unique(columns[is_lost], return_inverse=True)
            typical: Floats = np.array([self.donors.typical_value(int(at)) for at in lost_columns])
            self.estimates[gaps[is_lost]] = typical[places]

        is_voted = self.donors.is_voted[columns]
        for decide, chosen in [(_mean, ~is_lost & ~is_voted), (_winner, ~is_lost & is_voted)]:
            if chosen.any():
                with renumbering(self.rows[gaps[chosen]].__getitem__):
                    votes = self._votes(offers.distances[chosen], offers.values[chosen])
                self.estimates[gaps[chosen]] = decide(votes)

    def _votes(self, distances: Floats, values: Floats) -> Votes:
        is_near = np.isfinite(distances)
        weights = self.weighting.of_nearest(distances, self.k, is_near.astype(np.float64))
        return Votes(np.where(is_near, values, values[:, :1]), weights)


def _first_donors(offers: _Offers, k: int) -> tuple[_Offers, Flags]:
    """The first k neighbours that have a value, and which gaps have so many.

    The places that are left over get an infinite distance.
    """
    places = np.argsort(np.isnan(offers.values), axis=1, kind="stable")[:, :k]
    values = np.take_along_axis(offers.values, places, axis=1).astype(np.float64, copy=False)
    distances = np.take_along_axis(offers.distances, places, axis=1)
    is_left_over = np.isnan(values)
    distances[is_left_over] = np.inf
    return _Offers(distances, values), ~is_left_over[:, -1]


def _mean(votes: Votes) -> Floats:
    """The sum is divided last, so that equal weights give the plain mean."""
    assert votes.weights is not None
    totals: Floats = reduce_each(np.add, votes.targets * votes.weights, None)
    total_weights: Floats = reduce_each(np.add, votes.weights, None)
    return totals / total_weights


def _winner(votes: Votes) -> Floats:
    classes, codes = np.unique(votes.targets, return_inverse=True)
    found: Floats = classes.take(winners(Votes(codes, votes.weights), len(classes), "smallest"))
    return found


def _call(function: Callable[[NDArray[Any]], Any], distances: Floats) -> Floats:
    """As in scikit-learn, NaN stands for no distance and no weight, and None for equal weights."""
    weights = function(np.where(np.isinf(distances), np.nan, distances))
    if weights is None:
        return np.ones(distances.shape)
    usable: Floats = np.where(np.isnan(weights), 0.0, weights)
    return usable
