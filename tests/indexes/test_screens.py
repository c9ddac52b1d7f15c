"""Attempts to break the bounds with which the scan rules points out in many dimensions."""

import numpy as np
import pytest

from knnrs import BruteForce
from knnrs._knnrs import auto_index

from .oracle import assert_same, check_all, check_each_alone, check_nearest, check_within, rank
from .samples import (
    INDEXES,
    bits,
    draw,
    duplicates,
    each_dtype,
    heavy_tails,
    large_offset,
    noise,
    seeded,
    tight_clusters,
)

pytestmark = pytest.mark.simd

each_screened_metric = pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])


def one_huge_outlier(rng, n, d):
    X = noise(rng, n, d)
    X[n // 3, d // 2] = 1e30
    return X


def constant_columns(rng, n, d):
    return np.where(np.arange(d) % 5 == 0, noise(rng, n, d), 7e4)


def all_equal(rng, n, d):
    return np.tile(noise(rng, 1, d), (n, 1))


def columns_of_all_scales(rng, n, d):
    return noise(rng, n, d) * np.logspace(-9, 9, d)


def rows_of_all_scales(rng, n, d):
    return noise(rng, n, d) * 10.0 ** rng.integers(-15, 15, (n, 1))


def one_loud_column(rng, n, d):
    """It takes the whole range of the codes, and says little about who is nearest."""
    X = noise(rng, n, d)
    X[:, 0] = 1e4 * rng.integers(-1, 2, n)
    return X


def worst_rounding(rng, n, d):
    """Values halfway between two codes, with the errors of a row all on one side."""
    X = rng.integers(-2, 2, (n, d)) + 0.5 + rng.choice([-1e-3, 1e-3], (n, 1))
    X[:, 0] = rng.choice([-127, 127], n)
    return X


def pixels(rng, n, d):
    return rng.integers(256, size=(n, d)) * bits(rng, n, d)


HARD_FOR_CODES = [
    noise,
    heavy_tails,
    large_offset,
    duplicates,
    tight_clusters,
    one_huge_outlier,
    constant_columns,
    all_equal,
    columns_of_all_scales,
    rows_of_all_scales,
    one_loud_column,
    worst_rounding,
    pixels,
]


def check_scan(X, Q, metric, ks=(1, 10)):
    ranking, index = rank(X, Q, metric), BruteForce(X, metric)
    check_all(index, Q, ranking, ks)
    check_each_alone(index, Q[:3], ranking, max(ks))


@pytest.mark.parametrize("pattern", HARD_FOR_CODES)
@each_dtype
@each_screened_metric
def test_hard_point_sets(pattern, dtype, metric):
    check_scan(*draw(pattern, 600, 20, 67, dtype), metric)


@pytest.mark.parametrize("pattern", HARD_FOR_CODES)
@pytest.mark.parametrize(("metric", "dtype"), [("euclidean", "float32"), ("manhattan", "float64")])
def test_enough_rows_for_cells_and_for_the_float32_tier(pattern, metric, dtype):
    check_scan(*draw(pattern, 4500, 36, 18, dtype), metric, ks=[1, 10, 150])


@pytest.mark.parametrize("pattern", [tight_clusters, one_loud_column, heavy_tails])
def test_a_parallel_batch_over_cells(pattern):
    X, Q = draw(pattern, 9000, 700, 32, "float32")
    found = BruteForce(X).query(Q, 10)
    assert_same([part[::50] for part in found], rank(X, Q[::50]).nearest(10))
    assert_same(BruteForce(X, n_jobs=1).query(Q[::-1], 10), [part[::-1] for part in found])


@each_dtype
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("pattern", [noise, tight_clusters])
@pytest.mark.parametrize("factor", [1e-30, 30, 1e8, 1e17, 1e45, 1e140])
def test_queries_far_outside_or_deep_inside_the_data(dtype, metric, pattern, factor):
    X, Q = draw(pattern, 4200 if pattern is tight_clusters else 500, 14, 20, dtype)
    check_scan(X, Q.astype(float) * factor, metric)


@each_screened_metric
@pytest.mark.parametrize("scale", [1e-140, 1e-42, 1e-22, 1e19, 1e39, 1e140])
@pytest.mark.parametrize("pattern", [noise, one_loud_column])
def test_scales_at_which_float32_overflows_or_underflows(metric, scale, pattern):
    X, Q = draw(pattern, 400, 20, 20)
    check_scan(X * scale, Q * scale, metric)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("scale", [1e-43, 1e-22, 1e19, 7e37])
@pytest.mark.parametrize("d", [3, 20])
def test_float32_points_at_the_ends_of_their_range(metric, scale, d):
    X, Q = (np.float32(rows.clip(-4, 4) * scale) for rows in draw(noise, 400, 100, d))
    ranking = rank(X, Q, metric)
    for build in INDEXES:
        check_all(build(X, metric=metric), Q, ranking, [1, 10])


@each_dtype
@each_screened_metric
def test_near_ties_one_ulp_apart(dtype, metric):
    rng = seeded(dtype, metric)
    X, Q = draw(noise, 800, 16, 40, dtype)
    X[::2] = X[0]
    X[::2] = np.nextafter(X[::2], X[::2] + rng.integers(-1, 2, X[::2].shape).astype(dtype))
    check_scan(X, X[0] + Q * np.logspace(-8, 0, len(Q))[:, None], metric, ks=[1, 50])


@each_dtype
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_points_on_a_sphere_around_the_query(dtype, metric):
    rng = seeded(dtype, metric)
    X = rng.permuted(np.tile(noise(rng, 1, 48), (700, 1)), axis=1)
    X *= rng.choice([-1, 1], X.shape)
    check_scan(X.astype(dtype), noise(rng, 16, 48) * np.arange(16)[:, None] * 1e-15, metric)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_so_many_columns_that_sums_of_codes_pass_32_bits(metric):
    rng, d = seeded(metric), 140_000
    signs = np.resize([1, -1], 20)[:, None]
    X = (signs * np.where(rng.random((20, d)) < 0.01 * rng.random((20, 1)), -1, 1)).astype("f4")
    ranking, index = rank(X, X[:4], metric), BruteForce(X, metric)
    check_nearest(index, X[:4], ranking, 3)
    check_within(index, X[:4], ranking, ranking.radii(3))
    check_each_alone(index, X[:1], ranking, 3)


def test_bytes_as_points_and_as_queries():
    check_scan(*draw(pixels, 700, 30, 100, "uint8"), "euclidean")


def test_one_query_of_enough_points_to_split_among_threads():
    X, Q = draw(duplicates, 70_000, 3, 32, "float32")
    X[::3] = noise(seeded(), *X[::3].shape)
    check_each_alone(BruteForce(X), Q, rank(X, Q), 25)


@pytest.mark.parametrize("pattern", [noise, tight_clusters, all_equal])
@pytest.mark.parametrize("d", [2, 12, 64])
def test_the_automatic_choice_is_exact_and_repeatable(pattern, d):
    X, Q = draw(pattern, 5000, 10, d)
    first, second = (auto_index(X, 5, None, "euclidean", {}, None, n_jobs) for n_jobs in (1, None))
    assert type(first) is type(second)
    check_nearest(first, Q, rank(X, Q), 5)


@each_screened_metric
@pytest.mark.parametrize("k", [12, 60, 100])
@pytest.mark.parametrize("ties", [0, 1200])
def test_neighbours_all_in_one_run_of_rows_defeat_a_guessed_limit(metric, k, ties):
    """Each burst has fewer than k rows, so a limit that is guessed from one is far too small."""
    rng = seeded(metric, k, ties)
    X = noise(rng, 6400, 24)
    for start in range(0, 6400, 640):
        X[start : start + k - 2] = X[start] + noise(rng, k - 2, 24) / 100
    X[rng.permutation(6400)[:ties]] = 9 + noise(rng, ties, 24) * 1e-9
    Q = np.vstack([X[:: 640 // 4], np.full((3, 24), 9.0)])
    assert_same(BruteForce(X, metric).query(Q, k), rank(X, Q, metric).nearest(k))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine", "correlation"])
@pytest.mark.parametrize("d", [5, 131])
@pytest.mark.parametrize("low", [0, -100])
def test_floats_that_bytes_hold_give_the_same_answers_and_data(metric, d, low):
    X, Q = (rows.clip(0, 200) + float(low) for rows in draw(pixels, 2500, 9, d))
    Q[::2] += 0.3
    index = BruteForce(X, metric)
    check_all(index, Q, rank(X, Q, metric), [1, 70])
    assert index.data.dtype == X.dtype
    assert np.array_equal(index.data, X)
    assert d < 128 or index.nbytes < X.nbytes / 3
    index.add(Q)
    assert_same(index.query(Q, 3), rank(np.vstack([X, Q]), Q, metric).nearest(3))


@each_screened_metric
@pytest.mark.parametrize("k", [1, 30, 900])
def test_a_long_walk_is_divided_into_many_cells(metric, k):
    rng = seeded(metric, k)
    X = rng.permutation(noise(rng, 20_000, 20).cumsum(axis=0))
    Q = np.vstack([X[:25] + 0.1, X[:5] * 3, X[:2] * 1e30])
    assert_same(BruteForce(X, metric).query(Q, k), rank(X, Q, metric).nearest(k))


@pytest.mark.parametrize("pattern", [noise, rows_of_all_scales, large_offset, heavy_tails, pixels])
@pytest.mark.parametrize("factor", [1, 1e-200, 1e100])
def test_inner_products_with_points_of_many_lengths(pattern, factor):
    X, Q = draw(pattern, 2500, 12, 20)
    X = X * seeded(factor).lognormal(0, 0.7, (len(X), 1)).round(0 if pattern is pixels else 9)
    Q = Q * factor
    Q[0] = 0
    ranking = rank(X, Q, "inner_product")
    for k in [1, 10, 400]:
        assert_same(BruteForce(X, "inner_product").query(Q, k), ranking.nearest(k))
