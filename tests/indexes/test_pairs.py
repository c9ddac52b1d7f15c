"""An index lists each close pair of its own points once."""

import numpy as np
import pytest

from knnrs import BallTree, BruteForce, KDTree

from .oracle import assert_same, distances
from .samples import (
    TREES,
    bits,
    decimal_lattice,
    draw,
    duplicates,
    each_index,
    lattice,
    noise,
    places,
)


def check_pairs(tree, table, r, ids=None):
    expected = np.argwhere(np.triu(table <= r, 1))
    pairs = tree.query_pairs(r)
    assert_same([pairs[np.lexsort(pairs.T[::-1])]], [expected if ids is None else ids[expected]])


def radii(table):
    """Nothing, everything, and a distance that occurs and the number just under it."""
    typical = np.quantile(table, 0.4, method="lower")
    return [0, np.inf, typical, np.nextafter(typical, 0)]


@pytest.mark.simd
@pytest.mark.parametrize("pattern", [duplicates, decimal_lattice])
@pytest.mark.parametrize(("p", "d"), [(2, 2), (2, 9), (1, 3), (np.inf, 3), (1.5, 2), (5, 4)])
def test_pairs_among_copies_and_ties(pattern, p, d):
    X, _ = draw(pattern, 101, 0, d)
    table = distances(X, X, "minkowski", p=p)
    for build in TREES.values():
        for r in radii(table):
            check_pairs(build(X, p=p), table, r)


@pytest.mark.simd
@pytest.mark.parametrize(
    ("metric", "scale"), [("great_circle", 1), ("cosine", 1), ("euclidean", 1e-200)]
)
def test_pairs_whose_keys_are_only_bounds(metric, scale):
    X = draw(places, 90, 0, 2)[0] * scale
    table = distances(X, X, "minkowski" if metric == "euclidean" else metric)
    for build in [KDTree, BallTree]:
        for r in radii(table):
            check_pairs(build(X, leaf_size=4, metric=metric), table, r)


@pytest.mark.simd
@pytest.mark.parametrize("r", [0.5, 2, 6])
def test_pairs_at_the_walls_and_in_the_middle_of_a_box(r):
    """Packets that are clear of the walls search as if there were none. There are two tasks."""
    X = draw(lattice, 1100, 0, 2)[0] / 4
    check_pairs(KDTree(X, boxsize=8.25), distances(X, X, boxsize=8.25), r)


@pytest.mark.parametrize(
    ("build", "metric", "pattern"),
    [
        (BruteForce, "euclidean", lattice),
        (BruteForce, "inner_product", noise),
        (BallTree, "canberra", lattice),
        (BallTree, "jaccard", bits),
        (BruteForce, "hamming", bits),
    ],
)
def test_pairs_where_no_tree_has_a_norm(build, metric, pattern):
    X, _ = draw(pattern, 70, 0, 5)
    table = distances(X, X, metric)
    for r in radii(table):
        check_pairs(build(X, metric=metric), table, r)


@each_index
def test_the_pairs_of_a_changed_index_go_by_id(build):
    X, _ = draw(noise, 330, 0, 3)
    tree = build(X[:300])
    tree.add(X[300:])
    tree.remove([0, 150, 329])
    ids = np.setdiff1d(range(330), [0, 150, 329])
    check_pairs(tree, distances(X[ids], X[ids]), 0.5, ids)
    tree.remove(ids)
    assert tree.query_pairs(np.inf).shape == (0, 2)


def test_so_many_pairs_that_they_are_counted_first():
    n = 5900  # over 2^24 pairs
    low, high = KDTree(np.zeros((n, 1))).query_pairs(0).T
    seen = np.zeros((n, n), bool)
    seen[low, high] = True
    assert len(low) == n * (n - 1) // 2
    assert np.array_equal(seen, ~np.tri(n, dtype=bool))
