"""`KDTree.query_box` finds the points inside closed boxes."""

import numpy as np
import pytest

from knnrs import KDTree

from .samples import draw, duplicates, each_dtype, lattice, noise, seeded


def boxes(X, count):
    """Corners on the points' own coordinates, with some sides open and some boxes empty."""
    rng = seeded("boxes", X.shape)
    corners = X[rng.integers(len(X), size=(2, count))].astype(float)
    lower, upper = corners.min(axis=0), corners.max(axis=0)
    lower[rng.random(lower.shape) < 0.3] = -np.inf
    upper[rng.random(upper.shape) < 0.3] = np.inf
    lower[::7], upper[::7] = corners[:, ::7]
    return lower, upper


def check_boxes(tree, X, allowed=True, **options):
    lower, upper = boxes(X, 40)
    inside = ((lower[:, None] <= X) & (upper[:, None] >= X)).all(axis=2) & allowed
    for found, right in zip(tree.query_box(lower, upper, **options), inside, strict=True):
        assert np.array_equal(np.sort(found), np.flatnonzero(right))
    counts = tree.query_box(lower, upper, count_only=True, **options)
    assert np.array_equal(counts, inside.sum(axis=1))


@pytest.mark.simd
@each_dtype
@pytest.mark.parametrize("pattern", [noise, lattice, duplicates])
@pytest.mark.parametrize("d", [1, 3, 9])
def test_boxes_hold_what_a_scan_finds(pattern, d, dtype):
    X, _ = draw(pattern, 700, 0, d, dtype)
    for options in [{}, {"leaf_size": 3}, {"leaf_size": 2, "split": "median"}]:
        check_boxes(KDTree(X, **options), X)


@pytest.mark.parametrize(
    "metric", [{"metric": "cosine"}, {"metric": "haversine"}, {"p": 3}, {"w": [2, 0.5]}]
)
def test_boxes_are_in_the_coordinates_that_were_given(metric):
    X = seeded("given").random((300, 2))
    check_boxes(KDTree(X, **metric), X)


@pytest.mark.parametrize("n", [500, 30_000], ids=["marked at once", "marked on the way"])
def test_boxes_heed_changes_and_masks(n):
    X, _ = draw(noise, n, 0, 2)
    tree = KDTree(X[:-40])
    tree.add(X[-40:])
    live = np.arange(n) % 9 != 0
    tree.remove(np.flatnonzero(~live))
    check_boxes(tree, X, live)
    check_boxes(tree, X, live & (X[:, 0] < 0), where=X[:, 0] < 0)


def test_answers_have_the_shape_of_the_boxes():
    tree = KDTree([[0, 0], [1, 1], [2, 2]])
    assert tree.query_box(np.zeros((4, 5, 2)), np.ones((4, 5, 2))).shape == (4, 5)
    assert tree.query_box(np.zeros((0, 2)), np.zeros((0, 2))).shape == (0,)
    assert tree.query_box([0, 0], [1, 5], count_only=True) == 2
    assert KDTree(np.empty((0, 2))).query_box([[0, 0]], [[1, 5]], count_only=True) == [0]


@pytest.mark.parametrize(
    ("lower", "upper", "message"),
    [
        ([[0, np.nan]], [[1, 1]], "lower.*NaN"),
        ([[0, 0]], [[1, 1], [2, 2]], "same shape"),
        ([[0]], [[1]], "lower has 1 columns"),
        (0, 1, "not numbers"),
    ],
)
def test_bad_corners_are_refused(lower, upper, message):
    with pytest.raises(ValueError, match=message):
        KDTree([[0, 0]]).query_box(lower, upper)


def test_a_periodic_tree_refuses_boxes():
    with pytest.raises(ValueError, match="periodic"):
        KDTree([[0, 0]], boxsize=1).query_box([0, 0], [1, 1])
