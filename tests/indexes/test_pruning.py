"""The shortcuts that keep a tree pruning change no answer: marks, whole nodes and outliers.

That they do save work is counted in src/index/pruning.rs.
"""

import pickle
from functools import cache

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from knnrs import BallTree, BruteForce, KDTree
from knnrs.spatial import KDTree as SpatialTree

from .oracle import Ranking, assert_same, check_all, check_nearest, distances, others
from .samples import TREES, decimal_lattice, draw, duplicates, each_tree, lattice, noise, seeded


@pytest.mark.simd
@each_tree
@pytest.mark.parametrize("pattern", [noise, lattice, duplicates])
@pytest.mark.parametrize("d", [2, 5])
def test_filters_that_follow_regions(build, pattern, d):
    X, _ = draw(pattern, 600, 0, d)
    tree = build(X)
    live = X[:, 1] > np.quantile(X[:, 1], 0.1)
    mask = X[:, 0] <= np.quantile(X[:, 0], 0.8)
    groups = np.where(np.arange(600) < 550, X[:, 0] > np.median(X[:, 0]), 2)
    table = distances(X, X)
    foreign = groups[:, None] != groups
    check_all(tree, None, Ranking(table, foreign), [1, 7, 70], groups=(groups, None))
    check_all(tree, None, Ranking(table, mask & others(600)), [1, 7, 70], where=mask)
    tree.remove(np.flatnonzero(~live))
    ranking = Ranking(table[:30], live & mask & foreign[:30])
    check_all(tree, X[:30], ranking, [1, 7, 200], where=mask, groups=(groups, groups[:30]))


@pytest.mark.parametrize("queries", [1, 20])
def test_marks_that_are_made_during_a_search(queries):
    X, _ = draw(lattice, 100_000, 0, 2)
    groups = (X[:, 0] > 300).astype(int)
    Q = X[groups == 0][:queries]
    ranking = Ranking(distances(X, Q), groups == 1)
    check_all(KDTree(X), Q, ranking, [3], groups=(groups, np.zeros(queries, int)))


def with_fill_values(metric):
    X = seeded(metric).uniform(-1, 1, (2000, 2))
    X[[5, 700, 701], 1] = 1e20, 1e20, -1e15
    # Under this matrix only the difference of the coordinates counts, so one outlier is nearby.
    params = {"VI": [[1, -1], [-1, 1]]} if metric == "mahalanobis" else {}
    X[9] = (1e20, 1e20) if params else X[9]
    return X, params


def answers_of_each_kind(index, X):
    return [
        *index.query(X, 4),
        *(index.query_radius(X, r, count_only=True) for r in [0.02, 0.7]),
        index.two_point_correlation(X, [0, 0.02, 0.7]),
        np.unique(index.query_pairs(0.002), axis=0),
    ]


@cache
def scanned_with_fill_values(metric):
    X, params = with_fill_values(metric)
    return answers_of_each_kind(BruteForce(X, metric=metric, **params), X)


@pytest.mark.simd
@each_tree
@pytest.mark.parametrize("metric", ["haversine", "mahalanobis"])
def test_points_with_fill_values_are_still_found(build, metric):
    X, params = with_fill_values(metric)
    tree = pickle.loads(pickle.dumps(build(X, metric=metric, **params)))
    assert_same(answers_of_each_kind(tree, X), scanned_with_fill_values(metric))


@pytest.mark.simd
@pytest.mark.parametrize("pattern", [noise, decimal_lattice, duplicates])
@pytest.mark.parametrize(
    "metric",
    [{}, {"p": 1}, {"p": 3}, {"p": 1.2}, {"p": 7, "w": [3, 0.1]}, {"metric": "cosine"}],
    ids=str,
)
def test_counts_at_radii_that_occur(pattern, metric):
    X, Q = draw(pattern, 500, 40, 2)
    scan = BruteForce(X, **metric)
    for queries in [X, Q]:
        table = scan.query(queries, len(X))[0]
        occurring = np.quantile(table, np.linspace(0, 1, 12), method="lower")
        radii = np.r_[-1, occurring, np.nextafter(occurring, 0), np.inf]
        right = (table[..., None] <= radii).sum(axis=1)
        for build in TREES.values():
            tree = build(X, **metric)
            assert np.array_equal(tree.two_point_correlation(queries, radii), right.sum(axis=0))
            counts = tree.query_radius(queries, radii[6], count_only=True)
            assert np.array_equal(counts, right[:, 6])


@pytest.mark.simd
@pytest.mark.parametrize("p", [2, 3])
def test_weighted_counts_have_the_same_bits_on_any_threads(p):
    rng = seeded("weighted")
    X, weights = rng.random((1500, 3)), rng.lognormal(0, 3, 1500)
    radii = np.linspace(0, 0.6, 7)
    tree = SpatialTree(X, boxsize=1)
    gaps = np.abs(X[:, None] - X)
    bins = np.searchsorted(radii, (np.minimum(gaps, 1 - gaps) ** p).sum(axis=2) ** (1 / p))
    for other_weights in [weights, weights[::-1]]:
        both = (weights, other_weights)
        right = np.bincount(bins.ravel(), np.outer(*both).ravel())[: len(radii)]
        counts = tree.count_neighbors(tree, radii, p, both, cumulative=False)
        np.testing.assert_allclose(counts, right, rtol=1e-11)
        for threads in [1, 2, 5]:
            with threadpool_limits(threads):
                assert_same([tree.count_neighbors(tree, radii, p, both, False)], [counts])


@pytest.mark.parametrize("build", [KDTree, BruteForce])
@pytest.mark.parametrize("shares", [[0.9, 0.05, 0.05], [0.48, 0.48, 0.04], [1, 0, 0]])
def test_queries_of_a_group_that_holds_most_points(shares, build):
    rng = seeded("large groups")
    X, Q = draw(duplicates, 500, 300, 3)
    stored, asked = rng.choice(3, 500, p=shares), rng.choice(3, 300, p=shares)
    live, mask = np.arange(500) % 9 > 0, rng.random(500) < 0.8
    index = build(X)
    index.remove(np.flatnonzero(~live))
    ranking = Ranking(distances(X, Q), live & mask & (stored != asked[:, None]))
    filters = {"where": mask, "groups": (stored, asked)}
    check_nearest(index, Q, ranking, 5, **filters)
    check_nearest(index, Q, ranking, 5, max_distance=rng.random(300), **filters)
    own = Ranking(distances(X, X[live]), live & (stored != stored[live, None]))
    check_nearest(index, None, own, 5, groups=(stored, None))


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
@pytest.mark.parametrize("dtype", [bool, np.float32])
def test_bits_as_their_own_queries_in_large_groups(metric, dtype):
    X = (seeded("bits").random((300, 70)) < 0.4).astype(dtype)
    groups = (np.arange(300) % 10 == 0).astype(int)
    ranking = Ranking(distances(X, X, metric), groups != groups[:, None])
    check_nearest(BruteForce(X, metric=metric), None, ranking, 4, groups=(groups, None))


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize("build", [KDTree, BallTree])
def test_queries_without_a_direction(build, metric):
    X, Q = draw(noise, 400, 30, 4)
    X[::7] = Q[::3] = 0
    X[1] = Q[1] = 2  # A constant row has no direction under correlation.
    groups = (np.arange(400) % 5, np.arange(30) % 5)

    def answers(index):
        index.remove([0, 2, 3])
        return [
            *index.query(Q, 6),
            *index.query(None, 3),
            *index.query(Q, 6, groups=groups, max_distance=1),
            *index.query(Q, 6, max_distance=0.9),
            *index.query_radius_flat(Q, 1, sort_results=True),
            *(index.query_radius(Q, r, count_only=True) for r in [0.9, 1]),
            *index.spanning_tree(),
            *index.spanning_tree(4),
        ]

    assert_same(answers(build(X, metric=metric)), answers(BruteForce(X, metric=metric)))
