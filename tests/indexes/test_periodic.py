"""A kd-tree in a periodic box measures to the nearest image of each point."""

import numpy as np
import pytest

from knnrs import KDTree

from .oracle import check_all, check_each_alone, distances, rank
from .samples import draw, each_dtype, each_vectorised_metric, seeded


def dyadic(rng, n, d):
    """Coordinates inside and outside the box that wrap with no rounding."""
    return rng.integers(-256, 512, (n, d)) / 64


@pytest.mark.simd
@each_dtype
@each_vectorised_metric
@pytest.mark.parametrize(
    ("d", "boxsize"),
    [(1, 4), (2, 1), (3, 3), (3, [1, 4, 2.5]), (3, [2, 0, np.inf]), (10, 2)],
)
def test_periodic_search_is_exact(dtype, metric, d, boxsize):
    X, Q = draw(dyadic, 200, 80, d, dtype)
    ranking = rank(X, Q, metric, boxsize=boxsize)
    for options in [{}, {"leaf_size": 2}, {"leaf_size": 2, "split": "median"}]:
        tree = KDTree(X, metric=metric, boxsize=boxsize, **options)
        check_all(tree, Q, ranking, [1, 10])
        check_all(tree, Q, ranking, [len(X)])  # far enough to meet a point from both sides
        check_each_alone(tree, Q[:3], ranking, 10)
    check_all(tree, None, rank(X, None, metric, boxsize=boxsize), [4])


@pytest.mark.simd
@each_dtype
@pytest.mark.parametrize("p", [1, 2, 3])
def test_rounding_at_the_walls_loses_no_neighbour(dtype, p):
    X = (0.1 * seeded().integers(7, size=(900, 3))).astype(dtype)
    tree = KDTree(X, leaf_size=4, boxsize=0.7, p=p)
    everything = KDTree(X, leaf_size=len(X), boxsize=0.7, p=p).query(X[:60], len(X))
    found, rows = tree.query(X[:60], 30)
    np.testing.assert_array_equal(rows, everything[1][:, :30])
    np.testing.assert_array_equal(found, everything[0][:, :30])

    gaps = (X[:60, None].astype(float) - X[rows] + 0.35) % 0.7 - 0.35
    np.testing.assert_allclose(found, np.linalg.norm(gaps, p, axis=2), atol=1e-12)
    counts = tree.query_radius(X[:60], found[:, -1], count_only=True)
    np.testing.assert_array_equal(counts, (everything[0] <= found[:, -1:]).sum(axis=1))


@pytest.mark.simd
@pytest.mark.parametrize("boxsize", [None, 4, [4, 0, 2]])
@pytest.mark.parametrize("r", [0, 0.5, 3])
def test_each_pair_is_listed_once(boxsize, r):
    X, _ = draw(dyadic, 300, 0, 3)
    X[::10] = X[1::10]
    expected = np.argwhere(np.triu(distances(X, X, boxsize=boxsize) <= r, 1))
    pairs = KDTree(X, boxsize=boxsize).query_pairs(r)
    np.testing.assert_array_equal(pairs[np.lexsort(pairs.T[::-1])], expected)


def test_added_points_are_wrapped_too():
    X, Q = draw(dyadic, 300, 30, 2)
    tree = KDTree(X[:250], boxsize=2)
    tree.add(X[250:])
    check_all(tree, Q, rank(X, Q, boxsize=2), [6])


@pytest.mark.parametrize("coordinate", [-1e-20 % 1, -1e-20])
def test_a_coordinate_that_rounds_to_the_box_size_is_zero(coordinate):
    found, rows = KDTree([[0.5], [coordinate]], boxsize=1).query([[0.0], [coordinate]])
    assert rows.tolist() == [[1], [1]]
    assert found.tolist() == [[0], [0]]


@pytest.mark.parametrize(
    "options",
    [{"boxsize": -1}, {"boxsize": np.nan}, {"boxsize": [1, 1]}, {"boxsize": 1, "metric": "cosine"}],
)
def test_a_bad_box_is_named(options):
    with pytest.raises(ValueError, match="boxsize"):
        KDTree(np.eye(3), **options)
