"""Queries that travel through a tree together get what each would get alone.

A packet logs the points that it meets and ranks them by the leading bits of their keys. These
cases fill that log, and put ties and near-ties where the ranking cannot see them.
"""

import numpy as np
import pytest

from knnrs import BallTree, KDTree

from .oracle import Ranking, check_nearest, distances, others, rank
from .samples import draw, each_vectorised_metric, noise, seeded

pytestmark = pytest.mark.simd

LOG_LENGTH = 2048
# Ranks come four at a time, and up to twelve are in registers. A packet takes k up to 32 or 128.
AROUND_THE_LIMITS = [1, 3, 4, 7, 8, 11, 12, 32, 33, 128, 129]

each_dimension = pytest.mark.parametrize("d", [2, 3, 5])


def trees(X, **options):
    """With a single leaf, a packet meets the points in the order of their rows."""
    return [KDTree(X, **options), BallTree(X, **options), KDTree(X, len(X), **options)]


def shell(n, d, metric="euclidean"):
    """Points at a distance of 1 from the origin, but for rounding."""
    X = noise(seeded(n, d), n, d)
    return X / distances(X, np.zeros((1, d)), metric).T


def near_the_origin(d):
    """Eleven queries, so that the second packet has spare lanes. Some see ties and some do not."""
    return noise(seeded(d), 11, d) * np.resize([0, 1e-15, 1e-12, 1e-6], (11, 1))


@each_dimension
@each_vectorised_metric
def test_more_equidistant_points_than_the_log_holds(metric, d):
    X, Q = shell(3 * LOG_LENGTH, d, metric), near_the_origin(d)
    ranking = rank(X, Q, metric)
    for tree in trees(X, metric=metric):
        for k in [1, 6, 32]:
            check_nearest(tree, Q, ranking, k)


@each_dimension
@pytest.mark.parametrize("n", [LOG_LENGTH - 41, LOG_LENGTH - 31, LOG_LENGTH, 3 * LOG_LENGTH])
def test_each_point_is_nearer_than_the_last(n, d):
    X, Q = shell(n, d) * np.linspace(2, 1, n)[:, None], near_the_origin(d)
    tree, ranking = KDTree(X, leaf_size=n), rank(X, Q)
    for k in AROUND_THE_LIMITS:
        check_nearest(tree, Q, ranking, k)
        check_nearest(tree, Q, ranking, k, max_distance=ranking.radii(3))


@each_dimension
def test_filters_and_changes_while_the_log_overflows(d):
    n = 5 * LOG_LENGTH // 2
    X, Q = shell(n, d), near_the_origin(d)
    ids = np.arange(n)
    where, stored, asked = ids % 7 > 0, ids % 3, np.arange(len(Q)) % 4
    ranking = Ranking(distances(X, Q), where & (ids % 10 > 0) & (stored != asked[:, None]))
    for tree in trees(X[:-300]):
        tree.add(X[-300:])
        tree.remove(ids[::10])
        for k in [1, 6, 32]:
            check_nearest(tree, Q, ranking, k, where=where, groups=(stored, asked))


@each_dimension
@pytest.mark.parametrize("k", AROUND_THE_LIMITS)
def test_a_near_tie_for_the_last_place(k, d):
    """The rival is from 0 to 2^15 ulps away, on either side and in either order of rows."""
    Q = np.zeros((2, d))
    for ulps in [0, 1, 2, 5, 500, 1023, 1025, 2047, 2049, 4095, 8191, 2**15]:
        X = np.zeros((k + 3, d))
        X[:, 0] = np.arange(k + 3) * 1.1 + 1
        X[k, 0] = -(X[k - 1, 0] + ulps * np.spacing(X[k - 1, 0]))
        for metric in ["euclidean", "manhattan"]:
            for rows in [X, X[::-1]]:
                check_nearest(KDTree(rows, metric=metric), Q, rank(rows, Q, metric), k)


@each_dimension
def test_different_squares_with_one_root_go_by_row(d):
    X, Q = shell(60, d) * 1.01, np.zeros((8, d))
    assert len(np.unique(distances(X, Q, "sqeuclidean"))) > len(np.unique(distances(X, Q)))
    for tree in trees(X):
        for k in range(1, 33):
            check_nearest(tree, Q, rank(X, Q), k)


@each_dimension
@pytest.mark.parametrize("spread", [1e-3, 1], ids=["dense", "sparse"])
def test_each_k_in_dense_and_sparse_batches(spread, d):
    X, Q = draw(noise, 4000, 27, d)
    ranking = rank(X, spread * Q)
    for tree in trees(X):
        for k in AROUND_THE_LIMITS:
            check_nearest(tree, spread * Q, ranking, k)


@each_dimension
@pytest.mark.parametrize("metric", ["sqeuclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("scale", [1e-320, 1e-160, 1e150])
def test_the_smallest_and_the_largest_keys(scale, metric, d):
    X, Q = np.split(seeded(d).uniform(-1, 1, (130, d)) * scale, [110])
    ranking = rank(X, Q, metric)
    for tree in trees(X, metric=metric):
        for k in [1, 6, 32]:
            check_nearest(tree, Q, ranking, k)


@pytest.mark.parametrize("k", [1, 5, 32])
def test_copies_that_a_filter_thins_out(k):
    """Each query skips other copies, so its lane takes a different number of them."""
    X = np.repeat(noise(seeded(), 3, 3), [300, 2, 98], axis=0)
    group = np.minimum(np.arange(400) // 90, 2)
    table = distances(X, X)
    for tree in trees(X):
        check_nearest(tree, None, Ranking(table, others(400)), k)
        check_nearest(tree, None, Ranking(table, group != group[:, None]), k, groups=(group, None))


@each_dimension
@each_vectorised_metric
@pytest.mark.parametrize("offset", [0, 1e3, 1e7, 1e39])
def test_points_that_float32_cannot_tell_apart(offset, metric, d):
    """Two groups lie far apart, so that no origin is near to both."""
    X = noise(seeded(d), 900, d) * max(1, offset * 1e-7) + np.resize([0, offset], (900, 1))
    check_nearest(KDTree(X[:600], metric=metric), X[600:], rank(X[:600], X[600:], metric), 5)


@pytest.mark.parametrize("build", [KDTree, BallTree])
def test_a_tree_so_large_that_its_buckets_are_built_on_copies(build):
    X = np.round(noise(seeded("large"), 140_000, 12) * np.geomspace(8, 0.1, 12))
    tree = build(X)
    assert np.array_equal(tree.data, X)
    check_nearest(tree, X[:9] + 0.25, rank(X, X[:9] + 0.25), 7)
