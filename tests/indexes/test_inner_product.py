"""Under `inner_product` distances may be negative, and rank, tie and meet radii like any others."""

from functools import partial

import numpy as np
import pytest

from knnrs import BruteForce

from .oracle import check_all, check_each_alone, check_life, check_within, distances, rank
from .samples import draw, duplicates, each_dtype, each_index, large_offset, lattice, noise

METRIC = "inner_product"


def unequal_norms(rng, n, d):
    return noise(rng, n, d) * 10.0 ** rng.integers(-3, 4, (n, 1))


def cancelling(rng, n, d):
    """The two huge terms of a product cancel, so its rounding decides the order."""
    points = noise(rng, n, d)
    points[:, 0] = 1e7
    points[:, -1] = rng.choice([-1e7, 1e7], n)
    return points


def signs(rng, n, d):
    """Few distinct products, of both signs and often 0."""
    return rng.integers(-1, 2, (n, d)).astype(float)


def with_zero_rows(rng, n, d):
    return noise(rng, n, d) * (rng.random((n, 1)) < 0.6)


PATTERNS = [noise, unequal_norms, cancelling, signs, with_zero_rows]
each_pattern = pytest.mark.parametrize("pattern", [*PATTERNS, lattice, duplicates, large_offset])


@pytest.mark.simd
@each_pattern
@each_dtype
@pytest.mark.parametrize("d", [2, 9, 70])
def test_the_largest_products_come_first(pattern, dtype, d):
    X, Q = draw(pattern, 1500, 33, d, dtype)
    index = BruteForce(X, METRIC)
    for queries in [Q, -Q]:
        ranking = rank(X, queries, METRIC)
        check_all(index, queries, ranking, [1, 2, 10, 40, 300, 1500])
        check_each_alone(index, queries[:3], ranking, 10)


@pytest.mark.parametrize("scale", [1e-170, 1e-30, 1e30, 1e145])
def test_products_may_underflow_or_be_huge(scale):
    X, Q = draw(noise, 300, 12, 20)
    check_all(BruteForce(X * scale, METRIC), Q * scale, rank(X * scale, Q * scale, METRIC), [9])


@each_index
@pytest.mark.parametrize("pattern", PATTERNS)
def test_filters_changes_and_files_keep_products_exact(build, pattern, tmp_path):
    X, Q = draw(pattern, 600, 28, 11)
    index = build(X[:450], metric=METRIC)
    check_life(index, X, Q, partial(distances, metric=METRIC), tmp_path / "index")


@each_index
@pytest.mark.parametrize("r", [-np.inf, -2, -0.0, 0, 1, np.inf])
def test_a_radius_may_have_either_sign(build, r):
    X, Q = draw(signs, 200, 12, 6)
    check_within(build(X, metric=METRIC), Q, rank(X, Q, METRIC), r)


def test_a_product_of_zero_is_a_distance_of_plus_zero():
    found, ids = BruteForce([[0, -1], [-0.0, 1], [0, 0]], METRIC).query([[1, 0], [-1, -0.0]], 3)
    assert ids.tolist() == [[0, 1, 2], [0, 1, 2]]
    assert not found.any()
    assert not np.signbit(found).any()


@each_index
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "haversine", "dice"])
def test_under_a_length_a_negative_radius_finds_nothing(build, metric):
    X, Q = draw(lattice, 60, 12, 2)
    X, Q = X / 10, Q / 10
    index, ranking = build(X, metric=metric), rank(X, Q, metric)
    check_within(index, Q, ranking, -1e-12)
    check_within(index, Q, ranking, np.resize([-1e-300, 0, -np.inf, 0.2], 12))
    assert not index.query_radius(None, -1e-12, count_only=True).any()
    assert (index.query(Q, 2, max_distance=-1e-12)[1] == 60).all()
    assert index.two_point_correlation(Q, [-1, np.inf]).tolist() == [0, 60 * 12]
