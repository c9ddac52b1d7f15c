"""`spanning_tree` is Kruskal's tree under the order (distance, i, j), on every index."""

import numpy as np
import pytest
from indexes.oracle import assert_same, distances
from indexes.samples import (
    INDEXES,
    PATTERNS,
    VARIANTS,
    bits,
    each_index,
    lattice,
    noise,
    places,
    seeded,
    tight_clusters,
)

from knnrs import BallTree, BruteForce, KDTree

from .naive import kruskal, reachability, table_of

# One with no core distances, one with lists of neighbours, and one too large for lists.
SAMPLES = [1, 5, 40]


def check(indexes, table, samples=SAMPLES, ids=None):
    for min_samples in samples:
        edges, weights = kruskal(reachability(table, min_samples))
        expected = (edges if ids is None else ids[edges], weights)
        for index in indexes:
            assert_same(index.spanning_tree(min_samples), expected, (index, min_samples))


@pytest.mark.simd
@pytest.mark.parametrize("d", [2, 3, 9])
@pytest.mark.parametrize("pattern", [*PATTERNS, tight_clusters])
def test_it_is_kruskals_tree(pattern, d):
    X = pattern(seeded(pattern, d), 400, d)
    check([build(X) for build in VARIANTS.values()], distances(X, X))


@pytest.mark.parametrize(
    ("metric", "params", "pattern", "d", "builds"),
    [
        ("manhattan", {}, lattice, 4, INDEXES),
        ("chebyshev", {}, lattice, 4, INDEXES),
        ("sqeuclidean", {}, tight_clusters, 3, INDEXES),
        ("minkowski", {"p": 3}, lattice, 3, INDEXES),
        ("cosine", {}, lattice, 5, INDEXES),
        ("great_circle", {}, places, 2, INDEXES),
        ("canberra", {}, noise, 3, [BallTree, BruteForce]),
        ("hamming", {}, bits, 12, [BallTree, BruteForce]),
        ("jaccard", {}, bits, 70, [BallTree, BruteForce]),
        ("russellrao", {}, bits, 20, [BruteForce]),
        (lambda x, y: abs(x - y).sum(), {}, lattice, 2, [BallTree, BruteForce]),
    ],
)
def test_other_metrics(metric, params, pattern, d, builds):
    X = pattern(seeded(pattern, d), 120, d)
    indexes = [build(X, metric=metric, **params) for build in builds]
    check(indexes, distances(X, X, metric, **params))


def test_wide_points_that_few_queries_share_among_threads():
    X = tight_clusters(seeded(), 700, 300).astype("f4")
    X[:40] += 1e4
    index = BruteForce(X, n_jobs=3)
    check([index], table_of(index))


def test_rows_that_share_no_column_are_joined_by_infinite_edges():
    X = noise(seeded(), 90, 3)
    X[np.arange(90)[:, None] % 3 != np.arange(3)] = np.nan
    index = BruteForce(X, "nan_euclidean")
    check([index], distances(X, X, "nan_euclidean"))
    assert np.isinf(index.spanning_tree()[1]).sum() == 2


@pytest.mark.parametrize("pattern", [lattice, noise])
def test_a_periodic_box(pattern):
    X = pattern(seeded(pattern), 400, 3) % 4
    check([KDTree(X, boxsize=[4, 4, 0])], distances(X, X, boxsize=np.array([4, 4, 0])))


@each_index
def test_edges_name_ids_after_changes(build):
    X = lattice(seeded(), 500, 3)
    index = build(X[:420])
    index.add(X[420:])
    index.remove(np.arange(0, 500, 7))
    check([index], distances(index.data, index.data), ids=index.ids)


def test_many_points_give_one_tree_on_any_index_and_threads():
    rng = seeded()
    X = np.vstack([lattice(rng, 20_000, 2), tight_clusters(rng, 20_000, 2)])
    edges, weights = expected = KDTree(X, n_jobs=1).spanning_tree(3)
    assert_same(BallTree(X, n_jobs=5).spanning_tree(3), expected)
    assert_same([np.lexsort([*edges.T[::-1], weights])], [np.arange(len(X) - 1)])


@each_index
def test_the_smallest_trees(build):
    index = build([[0.0], [3.0]])
    assert_same(index.spanning_tree(2), (np.array([[0, 1]]), np.array([3.0])))
    for gone in [0, 1]:
        index.remove([gone])
        assert_same(index.spanning_tree(), (np.empty((0, 2), np.intp), np.empty(0)))


@pytest.mark.parametrize(
    ("min_samples", "error", "message"),
    [
        (0, ValueError, "min_samples must be at least 1"),
        (3, ValueError, "must be at most the number of points, 2"),
        (1.5, TypeError, "min_samples must be an integer"),
    ],
)
def test_a_bad_min_samples_is_refused(min_samples, error, message):
    with pytest.raises(error, match=message):
        KDTree([[0.0], [3.0]]).spanning_tree(min_samples)


def test_a_product_is_no_length():
    with pytest.raises(ValueError, match="inner_product"):
        BruteForce([[0.0], [3.0]], "inner_product").spanning_tree()
