"""Right answers from a full scan in NumPy, and checks that hold an index to them bit for bit."""

from functools import reduce

import numpy as np

import knnrs

RUNNING_SUMS = 8


def axis_gaps(X, Q, boxsize):
    """Absolute differences of shape (axes, queries, points), a few axes at a time."""
    for start in range(0, X.shape[1], RUNNING_SUMS):
        axes = slice(start, start + RUNNING_SUMS)
        gaps = np.abs(Q.T[axes, :, None] - X.T[axes, None, :])
        if boxsize is not None:
            period = np.where(boxsize > 0, boxsize, np.inf)[axes, None, None]
            gaps = np.minimum(gaps % period, period - gaps % period)
        yield gaps


def axis_products(X, Q):
    """As `axis_gaps`, for the products of the coordinates."""
    for start in range(0, X.shape[1], RUNNING_SUMS):
        axes = slice(start, start + RUNNING_SUMS)
        yield Q.T[axes, :, None] * X.T[axes, None, :]


def sum_in_reference_order(blocks):
    """Axis j goes to running sum j mod 8, and the sums are added from left to right."""
    sums = next(blocks)
    for block in blocks:
        sums[: len(block)] += block
    return reduce(np.add, sums)


def pair_by_pair(X, Q, metric="euclidean", **params):
    """`knnrs.distance` from each query to each point. test_metrics.py holds it to SciPy."""
    points = list(X)
    return np.array([[knnrs.distance(q, x, metric, **params) for x in points] for q in Q])


def distances(X, Q, metric="euclidean", boxsize=None, **params):
    """The reference distance from each query to each point."""
    X, Q = np.asfortranarray(X, np.float64), np.asfortranarray(Q, np.float64)
    if boxsize is not None:
        boxsize = np.broadcast_to(boxsize, X.shape[1])
    gaps = axis_gaps(X, Q, boxsize)
    match metric:
        case "inner_product":
            return 0.0 - sum_in_reference_order(axis_products(X, Q))
        case "sqeuclidean":
            return sum_in_reference_order(map(np.square, gaps))
        case "euclidean":
            return np.sqrt(sum_in_reference_order(map(np.square, gaps)))
        case "manhattan":
            return sum_in_reference_order(gaps)
        case "chebyshev":
            return reduce(np.maximum, (block.max(axis=0) for block in gaps))
    return pair_by_pair(np.ascontiguousarray(X), np.ascontiguousarray(Q), metric, **params)


def others(n):
    """What `X=None` allows: every row but the query's own."""
    return ~np.eye(n, dtype=bool)


class Ranking:
    """For each query, the points that it is allowed, by (distance, id)."""

    def __init__(self, table, allowed=True, ids=None, next_id=None):
        ids = np.arange(table.shape[1]) if ids is None else np.asarray(ids)
        self.next_id = table.shape[1] if next_id is None else next_id
        # NaN sorts last and is within no radius, not even an infinite one.
        table = np.where(allowed, table, np.nan)
        order = np.argsort(table, axis=1, kind="stable")
        self.distances = np.take_along_axis(table, order, axis=1)
        self.rows = ids[order]

    def nearest(self, k, max_distance=np.inf):
        found = self.distances[:, :k] <= np.reshape(max_distance, (-1, 1))
        return (
            np.where(found, self.distances[:, :k], np.inf),
            np.where(found, self.rows[:, :k], self.next_id),
        )

    def within(self, r):
        found = self.distances <= np.reshape(r, (-1, 1))
        return np.append(0, found.sum(axis=1).cumsum()), self.rows[found], self.distances[found]

    def radii(self, k):
        """A radius for each query, on its k-th neighbour or one ulp short of it, by turns."""
        radii = np.nan_to_num(self.distances[:, k - 1])
        radii[1::2] = np.nextafter(radii[1::2], -np.inf)
        return radii


def rank(X, Q, metric="euclidean", **params):
    if Q is None:
        return Ranking(distances(X, X, metric, **params), others(len(X)))
    return Ranking(distances(X, Q, metric, **params))


def assert_same(got, expected, context=""):
    """Two tuples of arrays have the same shapes, types and values."""
    for ours, right in zip(got, expected, strict=True):
        if ours.dtype != right.dtype or not np.array_equal(ours, right):
            np.testing.assert_array_equal(ours, right, err_msg=str(context), strict=True)


def as_given_back(X):
    """The points as a scan's `data` has them. NumPy has no bfloat16, which becomes float32."""
    return X.astype(np.float32) if X.dtype.name == "bfloat16" else X


def check_nearest(index, Q, ranking, k, **options):
    expected = ranking.nearest(k, options.get("max_distance", np.inf))
    assert_same(index.query(Q, k, **options), expected, (index, f"{k=}"))


def check_each_alone(index, Q, ranking, k):
    """One query a call takes another path than a batch does."""
    answers = [index.query(q[None], k) for q in Q]
    expected = [part[: len(Q)] for part in ranking.nearest(k)]
    assert_same(map(np.concatenate, zip(*answers, strict=True)), expected, (index, f"{k=}, alone"))


def check_within(index, Q, ranking, r, **options):
    """Sorted lists, unsorted rows and counts each have a collector of their own."""
    offsets, rows, _ = expected = ranking.within(r)
    assert_same(index.query_radius_flat(Q, r, sort_results=True, **options), expected, index)

    counts = index.query_radius(Q, r, count_only=True, **options)
    assert_same([counts], [np.diff(offsets)], (index, "counts"))

    bare_offsets, bare_rows, _ = index.query_radius_flat(Q, r, return_distance=False, **options)
    assert_same([bare_offsets], [offsets], (index, "rows alone"))
    owner = np.repeat(np.arange(len(counts)), counts) * ranking.next_id
    assert_same([np.sort(owner + bare_rows)], [np.sort(owner + rows)], (index, "rows alone"))


def check_life(index, X, Q, table, path, k=7):
    """Filters, removals, additions and files, on an index of the first three quarters of X.

    `table(X, Q)` gives the reference distances.
    """
    n, first = X.shape[0], len(index)
    ids = np.arange(n)
    to_queries, to_points = table(X, Q), table(X, X)
    query_groups = np.arange(Q.shape[0]) % 3

    def check(index, live):
        known, next_id = ids < index.next_id, index.next_id
        check_all(index, Q, Ranking(to_queries, live, next_id=next_id), [1, k])
        own = Ranking(to_points[live], (others(n) & live)[live], next_id=next_id)
        check_nearest(index, None, own, k)
        for mask in [ids % 7 > 0, ids % 23 == 0]:
            ranking = Ranking(to_queries, live & mask, next_id=next_id)
            check_all(index, Q, ranking, [k], where=mask[known])
        ranking = Ranking(to_queries, live & (ids % 3 != query_groups[:, None]), next_id=next_id)
        check_all(index, Q, ranking, [k], groups=(ids[known] % 3, query_groups))

    check(index, ids < first)
    index.add(X[first : n - 5])
    index.remove(ids[: n - 5 : 3])  # enough for a rebuild
    index.add(X[n - 5 :])
    index.remove([1, n - 2])  # only marked
    live = ((ids % 3 > 0) | (ids >= n - 5)) & ~np.isin(ids, [1, n - 2])
    check(index, live)
    index.save(path)
    check(knnrs.load(path), live)
    check(knnrs.load(path, mmap=True), live)


def check_all(index, Q, ranking, ks, **options):
    for k in ks:
        check_nearest(index, Q, ranking, k, **options)
    radii = ranking.radii(max(ks))
    check_within(index, Q, ranking, radii, **options)
    check_nearest(index, Q, ranking, max(ks), max_distance=radii, **options)
