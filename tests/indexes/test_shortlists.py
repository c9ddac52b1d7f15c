"""Under a change of coordinates, a tree's shortlist stands only if rounding cannot alter it."""

import numpy as np
import pytest

from knnrs import BallTree, BruteForce, KDTree

from .oracle import Ranking, assert_same, check_each_alone, check_nearest, distances, others
from .samples import decimal_lattice, draw, duplicates, lattice, noise, places, seeded

pytestmark = pytest.mark.simd

each_tree = pytest.mark.parametrize("build", [KDTree, BallTree])

SCALED = [
    {"metric": "seuclidean", "V": [0.3, 0.3, 7]},
    {"metric": "mahalanobis", "VI": [[2, 1, 0], [1, 2, 0], [0, 0, 0.3]]},
    *({"metric": "minkowski", "p": p, "w": [0.3, 0.3, 0]} for p in [1, 2, np.inf]),
]
ANGULAR = [{"metric": "cosine"}, {"metric": "correlation"}]


def distant_lattice(rng, n, d):
    """Scaling rounds these points by more than the steps between some of their distances."""
    return lattice(rng, n, d) + 2.0**50


def rays(rng, n, d):
    """Multiples of a few vectors, which differ only by rounding once normalised, and zeros."""
    return duplicates(rng, n, d) * rng.integers(8, size=(n, 1))


def around(centre, spread):
    def pattern(rng, n, d):
        latitude, longitude = (centre + spread * noise(rng, n, d)).T
        return np.column_stack([latitude.clip(-90, 90), (longitude + 180) % 360 - 180])

    return pattern


def check_trees(X, Q, **params):
    ranking = Ranking(distances(X, Q, **params))
    for build in [KDTree, BallTree]:
        tree = build(X, leaf_size=8, **params)
        for k in [1, 5, 31, 32, len(X) - 1, len(X)]:
            check_nearest(tree, Q, ranking, k)
        check_each_alone(tree, Q[:3], ranking, 5)


@pytest.mark.parametrize("pattern", [decimal_lattice, distant_lattice, rays])
@pytest.mark.parametrize("params", SCALED + ANGULAR, ids=lambda params: params["metric"])
def test_a_runner_up_within_rounding_of_the_last_place(params, pattern):
    check_trees(*draw(pattern, 100, 20, 3), **params)


@pytest.mark.parametrize("metric", ["great_circle", "haversine"])
@pytest.mark.parametrize("spread", [1e-13, 1e-6, 1])
@pytest.mark.parametrize("centre", [(90, 0), (-90, 77), (0, 180), (51, -180)])
def test_places_at_a_pole_or_the_date_line_and_their_antipodes(centre, spread, metric):
    X, Q = draw(around(centre, spread), 70, 12, 2)
    Q[6:] = Q[6:] * [-1, 1] + [0, 180]
    unit = np.pi / 180 if metric == "haversine" else 1
    check_trees(X * unit, Q * unit, metric=metric)


@each_tree
@pytest.mark.parametrize("metric", ["great_circle", "cosine"])
@pytest.mark.parametrize("allowed", [0, 4, 5, 6, 300])
def test_a_shortlist_that_filters_and_changes_leave_short(allowed, metric, build):
    X, Q = draw(places, 330, 12, 2)
    tree = build(X[:300], metric=metric)
    tree.add(X[300:])
    tree.remove(range(10))
    stored = np.ones(330, int)
    stored[seeded().permutation(np.arange(10, 330))[:allowed]] = 0
    ranking = Ranking(distances(X, Q, metric), stored == 0)
    check_nearest(tree, Q, ranking, 5, groups=(stored, np.ones(12, int)))
    check_nearest(tree, Q, ranking, 5, where=stored == 0)


@each_tree
def test_doubts_are_found_in_every_part_of_a_long_batch(build):
    X, Q = draw(places, 60, 50, 2)
    tree, table = build(X, metric="great_circle"), distances(X, Q, "great_circle")
    order = seeded().integers(len(Q), size=3000)
    check_nearest(tree, Q[order], Ranking(table[order]), 7)
    check_nearest(tree, None, Ranking(distances(X, X, "great_circle"), others(60)), 7)


def test_a_search_from_the_antipode_still_prunes():
    tree = KDTree(seeded().random((20_000, 2)), metric="great_circle")
    # From there every point is nearly as far as any other, so boxes rule out only about half.
    assert tree.trace([-0.1, 180.1], k=5).n_distances < 0.75 * len(tree)


@each_tree
def test_one_far_outlier_under_weights_loosens_no_other_search(build):
    X = seeded().random((20_000, 3))
    X[7] = 9.97e36
    tree = build(X, w=[1, 2, 3])
    assert tree.trace(X[0], k=5).n_distances < len(tree) / 10
    scan = BruteForce(X, w=[1, 2, 3])
    assert_same(tree.query(X[:20], 5), scan.query(X[:20], 5))
