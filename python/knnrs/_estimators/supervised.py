"""The steps that classifiers and regressors share: learning rows, and polling the neighbours."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from .. import _blocks
from .._blocks import Background, map_blocks
from .._knnrs import thread_count
from .._rows import Flags, Floats, Ints, counting_from, renumbering
from .._search.base import Ragged
from .._search.metrics import require_length
from .._votes.layout import Votes, reduce_each, split_by_query, to_neighbors
from .._votes.targets import Targets, as_sample_weight, as_targets
from .._votes.weighting import Weighting
from .base import Estimator
from .explanation import Explanation
from .queries import KNeighborsMixin

# From the votes of some queries to arrays with a row for each of them.
type Decision = Callable[[Votes], Sequence[NDArray[Any]]]

# A radius can take in every row, so blocks of queries start small and grow as results allow.
_FIRST_BLOCK = 64
_BLOCK_GROWTH = 8
# From this many rows on, encoding the targets takes longer than starting a thread for it.
_FEWEST_ROWS_TO_ENCODE_ASIDE = 50_000


def can_add_rows(model: Estimator) -> bool:
    if model._setting("metric") == "precomputed":
        raise AttributeError("partial_fit is not available when metric='precomputed'")
    return True


def learn_rows(
    model: Estimator,
    kind: type[Targets],
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None,
    is_partial: bool,
) -> Any:
    """Set the model's search, and return the targets of all its rows.

    With `is_partial`, the rows come after any that the model has already.
    """

    def encode(n_rows: int) -> Targets | None:
        checked = as_targets(y, n_rows, model)
        weights = as_sample_weight(sample_weight, n_rows)
        return kind.of(checked, weights) if n_rows else None

    model._check_parameters()
    shape: tuple[int, ...] = getattr(y, "shape", ())
    has_length = len(shape) == 1 and isinstance(shape[0], int)  # A Dask series has none yet.
    is_long = has_length and shape[0] >= _FEWEST_ROWS_TO_ENCODE_ASIDE
    aside = None
    if is_long and thread_count(model.n_jobs) > 1:
        aside = Background(lambda: encode(shape[0]))  # Runs while the index is being built.

    append = is_partial and hasattr(model, "_search")
    n_old = model.n_samples_fit_ if append else 0
    if append:
        _add_points(model, X)
    else:
        model._set_points(X)
    weighting_of(model)  # It may not suit the metric.

    n_new = model.n_samples_fit_ - n_old
    targets = aside.result() if aside and shape[0] == n_new else encode(n_new)
    if targets is None:
        return model._targets
    return model._targets.plus(targets) if append else targets


def require_voters(model: Estimator) -> None:
    if model._search.n_eligible == 0:
        raise ValueError("every row has a weight of zero, so none can be a neighbour")


def weighting_of(model: Estimator) -> Weighting:
    weighting = Weighting(model._setting("weights"), model._setting("bandwidth"))
    if weighting.reads_distances and not callable(weighting.weights):
        require_length(model._setting("effective_metric_"), f"weights={weighting.weights!r}")
    return weighting


def poll_nearest(model: Estimator, X: Any, decide: Decision) -> Sequence[NDArray[Any]]:
    """Find the k nearest rows of each query, and apply `decide` to their votes."""
    weighting = weighting_of(model)
    distances, rows, factors = nearest_voters(model, X, weighting, weighting.reads_distances)
    n_queries, k = rows.shape
    if rows.size <= _blocks.TASK_SIZE:
        weights = weighting.of_nearest(distances, k, factors)
        return decide(Votes(model._targets.of_rows(rows), weights))

    if callable(weighting.weights):  # A user's function sees the whole batch, on their thread.
        factors = weighting.of_nearest(distances, k, factors)
        weighting = Weighting("uniform")

    def decide_block(block: slice) -> Sequence[NDArray[Any]]:
        weights = weighting.of_nearest(_part(distances, block), k, _part(factors, block))
        return decide(Votes(model._targets.of_rows(rows[block]), weights))

    return map_blocks(decide_block, n_queries, k, model.n_jobs)


def nearest_voters(
    model: Estimator, X: Any, weighting: Weighting, return_distance: bool
) -> tuple[Any, Ints, Floats | None]:
    """The distances that `Weighting.of_nearest` takes, the k rows, and those rows' weights."""
    and_next = weighting.reads_next_neighbor
    distances, rows = model._find_nearest(X, None, return_distance, and_next)
    if and_next:
        rows = rows[:, : model._setting("n_neighbors")]
    return distances, rows, model._targets.weights_of(rows)


def poll_within(
    model: Estimator, X: Any, decide: Decision, in_order: bool, allow_silence: bool = False
) -> tuple[list[NDArray[Any]], Flags]:
    """Find the rows within the radius of each query, and apply `decide` to their votes.

    Returns each of its results over all queries, and which queries had no vote. Their results
    mean nothing. `in_order` sorts the votes by distance, as is always done for weighted ones: the
    order of a sum decides its last digits. With `allow_silence`, votes of weight 0 are no votes.
    """
    queries = model._check_queries(X)
    weighting = weighting_of(model)
    sort = in_order or weighting.reads_distances or model._targets.row_weights is not None
    parts: list[Sequence[NDArray[Any]]] = []
    for first_row, found in _within_by_blocks(model, queries, weighting.reads_distances, sort):
        decide_block = partial(_decide_within, model, decide, allow_silence, found)
        n_queries = len(found.offsets) - 1
        if callable(weighting.weights):  # A user's function runs on their thread.
            with counting_from(first_row):
                parts.append(decide_block(slice(0, n_queries)))
        else:
            width = len(found.rows) // max(n_queries, 1) + 1
            parts.append(map_blocks(decide_block, n_queries, width, model.n_jobs))
    *results, lonely = map(np.concatenate, zip(*parts, strict=True))
    return results, lonely


def explain(model: Estimator, X: Any, allow_silence: bool = False) -> Explanation:
    """The neighbours that `poll_nearest` or `poll_within` would ask."""
    if isinstance(model, KNeighborsMixin):
        weighting = weighting_of(model)
        distances, rows, factors = nearest_voters(model, X, weighting, return_distance=True)
        k = rows.shape[1]
        return _describe(model, rows, distances[:, :k], weighting.of_nearest(distances, k, factors))

    queries = model._check_queries(X)
    radius = model._check_radius(None, queries)
    found = model._search.within(queries, radius, model.n_jobs, return_distance=True, sort=True)
    votes, _ = _votes_within(model, found, allow_silence)
    flat = _describe(model, found.rows, found.distances, votes.weights)
    return flat._map(lambda values: split_by_query(values, found.offsets))


def _add_points(model: Estimator, X: Any) -> None:
    if X is None:
        raise TypeError("X must be the rows to add, got None")
    points = model._check_queries(X, are_new_rows=True)
    if points.shape[0]:
        model._set_search(model._search.plus(points, model.n_jobs))


def _part(values: Floats | None, block: slice) -> Floats | None:
    return None if values is None else values[block]


def _describe(model: Estimator, rows: Ints, distances: Any, weights: Floats | None) -> Explanation:
    table = model._table
    points = None if model._search.index is None else model._search.points(rows)
    return Explanation(
        rows=rows,
        points=points if table is None or points is None else table.decode(points),
        distances=distances,
        targets=model._targets.decode(model._targets.of_rows(rows)),
        weights=np.ones(rows.shape) if weights is None else weights,
        columns=None if table is None else table.names,
    )


def _decide_within(
    model: Estimator, decide: Decision, allow_silence: bool, found: Ragged, block: slice
) -> list[NDArray[Any]]:
    """What `poll_within` returns, in one list, for a block of the queries in `found`."""
    votes, has_voters = _votes_within(model, found.of_queries(block), allow_silence)
    lonely = ~has_voters
    if allow_silence and votes.weights is not None:
        heard = reduce_each(np.logical_or, votes.weights != 0, votes.offsets)
        lonely[has_voters] = ~heard
        # Equal votes stand in for silence, so that no total is 0.
        weights = np.where(to_neighbors(heard, votes.offsets), votes.weights, 1.0)
        votes = votes._replace(weights=weights)
    results = []
    for decided in decide(votes):
        result = np.zeros((len(lonely), *decided.shape[1:]), decided.dtype)
        result[has_voters] = decided
        results.append(result)
    return [*results, lonely]


def _votes_within(model: Estimator, found: Ragged, allow_silence: bool) -> tuple[Votes, Flags]:
    """The votes of those queries that have neighbours, and which queries those are."""
    has_voters = found.offsets[1:] > found.offsets[:-1]
    offsets = np.concatenate([found.offsets[:1], found.offsets[1:][has_voters]])
    factors = model._targets.weights_of(found.rows)
    with renumbering(lambda row: np.flatnonzero(has_voters)[row]):
        weights = weighting_of(model).of_ragged(
            found.distances, offsets, model._setting("radius"), factors, allow_silence
        )
    return Votes(model._targets.of_rows(found.rows), weights, offsets), has_voters


def _within_by_blocks(
    model: Estimator, queries: Any, return_distance: bool, sort: bool
) -> Iterator[tuple[int, Ragged]]:
    """The first row and the neighbours of each block of queries."""
    search = model._search
    radius = model._check_radius(None, queries)
    most = _blocks.BLOCK_SIZE
    size = max(most // search.n_samples, _FIRST_BLOCK)
    # The size of a graph already bounds the size of its result.
    is_graph = search.metric == "precomputed" and issparse(queries)
    if queries is None or queries.shape[0] <= size or is_graph:
        yield 0, search.within(queries, radius, model.n_jobs, return_distance, sort)
        return
    start = 0
    while start < queries.shape[0]:
        block = queries[start : start + size]
        with counting_from(start):
            found = search.within(block, radius, model.n_jobs, return_distance, sort)
        yield start, found
        start += size
        size = max(size * most // max(len(found.rows), most // _BLOCK_GROWTH), 1)
