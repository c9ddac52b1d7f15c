"""Every index, type and path gives the bits of a full scan."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from knnrs import BallTree, BruteForce, KDTree

from .oracle import (
    assert_same,
    check_all,
    check_each_alone,
    check_nearest,
    check_within,
    rank,
)
from .samples import (
    INDEXES,
    VARIANTS,
    decimal_lattice,
    draw,
    duplicates,
    each_dtype,
    each_pattern,
    each_vectorised_metric,
    heavy_tails,
    lattice,
    noise,
    seeded,
)

pytestmark = pytest.mark.simd

AROUND_VECTOR_WIDTHS = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129]


@each_pattern
@each_dtype
@each_vectorised_metric
@pytest.mark.parametrize("d", [1, 2, 3, 6, 19])
def test_hard_point_sets(pattern, dtype, metric, d):
    X, Q = draw(pattern, 300, 70, d, dtype)
    ranking = rank(X, Q, metric)
    for build in VARIANTS.values():
        index = build(X, metric=metric)
        check_all(index, Q, ranking, [1, 5, 20])
        check_each_alone(index, Q[:4], ranking, 5)


@st.composite
def arbitrary_rows(draw):
    """Any accepted magnitudes side by side, subnormal numbers and negative zero included."""
    dtype, limit = draw(st.sampled_from([("float32", 2.0**127), ("float64", 1e150)]))
    values = st.floats(-limit, limit, width=np.finfo(dtype).bits)
    shape = st.tuples(st.integers(6, 40), st.sampled_from([1, 2, 3, 5, 20]))
    return draw(arrays(dtype, shape, elements=values))


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
@settings(max_examples=40)
@given(arbitrary_rows())
def test_arbitrary_numbers(p, rows):
    X, Q = rows[2:], rows[:4]
    ranking = rank(X, Q, "minkowski", p=p)
    for build in VARIANTS.values():
        check_all(build(X, p=p), Q, ranking, [1, 4])


@each_pattern
@each_dtype
@pytest.mark.parametrize(("d", "metric"), [(2, "euclidean"), (3, "chebyshev"), (5, "manhattan")])
def test_stored_points_as_queries_leave_out_their_own_row(pattern, dtype, d, metric):
    X, _ = draw(pattern, 200, 0, d, dtype)
    ranking = rank(X, None, metric)
    for build in VARIANTS.values():
        check_all(build(X, metric=metric), None, ranking, [1, 9])


@each_dtype
@pytest.mark.parametrize("size", AROUND_VECTOR_WIDTHS)
@pytest.mark.parametrize("varied", ["points", "queries", "columns"])
def test_sizes_around_the_leaf_and_vector_widths(dtype, size, varied):
    n, m, d = ({"points": 130, "queries": 21, "columns": 3} | {varied: size}).values()
    X, Q = draw(decimal_lattice if size % 2 else noise, n, m, d, dtype)
    for metric in ["euclidean", "manhattan", "chebyshev"]:
        ranking = rank(X, Q, metric)
        for build in INDEXES:
            index = build(X, metric=metric)
            check_all(index, Q, ranking, [1, min(n, 6), n])
            check_each_alone(index, Q[:2], ranking, min(n, 6))


@each_dtype
@pytest.mark.parametrize("pattern", [noise, decimal_lattice, duplicates])
@pytest.mark.parametrize("d", [3, 20])
def test_k_from_one_to_a_thousand(dtype, pattern, d):
    X, Q = draw(pattern, 1500, 40, d, dtype)
    Q[20:] = Q[19] + 1e-3 * Q[20:]  # close enough to travel together
    ranking = rank(X, Q)
    for build in INDEXES:
        index = build(X)
        for k in [*range(1, 19), 24, 31, 32, 33, 63, 64, 65, 100, 128, 129, 257, 1000]:
            check_nearest(index, Q, ranking, k)
            check_each_alone(index, Q[:1], ranking, k)


@each_dtype
@each_vectorised_metric
@pytest.mark.parametrize(("pattern", "d"), [(noise, 3), (decimal_lattice, 2), (duplicates, 4)])
def test_batches_denser_than_the_points(dtype, metric, pattern, d):
    X, Q = draw(pattern, 150, 1500, d, dtype)
    ranking = rank(X, Q, metric)
    for build in INDEXES:
        index = build(X, metric=metric)
        check_all(index, Q, ranking, [1, 4, 10, 40])
        check_within(index, Q, ranking, np.median(ranking.distances[:, 10]))


@each_dtype
@pytest.mark.parametrize(
    ("pattern", "d", "n"),
    [(noise, 3, 140_000), (decimal_lattice, 2, 30_000), (heavy_tails, 3, 30_000)],
)
def test_large_trees_whatever_the_batch_and_the_threads(dtype, pattern, d, n):
    X, Q = draw(pattern, n, 12_000, d, dtype)
    expected = KDTree(X, n_jobs=1).query(Q, 8)
    assert_same([part[::2000] for part in expected], rank(X, Q[::2000]).nearest(8))

    in_spatial_order = np.lexsort(np.round(Q, 1).T)
    for index in [KDTree(X), BallTree(X, n_jobs=3)]:
        for batch in [slice(None), slice(None, None, 300), in_spatial_order]:
            assert_same(index.query(Q[batch], 8), [part[batch] for part in expected], index)
    assert_same(BruteForce(X).query(Q[:100], 8), [part[:100] for part in expected])


@pytest.mark.parametrize("pattern", [noise, lattice])
def test_a_large_self_query_is_a_query_of_the_points_less_their_own_rows(pattern):
    X, _ = draw(pattern, 20_000, 0, 3)
    distances, rows = KDTree(X).query(X, 7)
    own_row_last = np.argsort(rows == np.arange(len(X))[:, None], axis=1, kind="stable")
    expected = [np.take_along_axis(part, own_row_last[:, :6], 1) for part in (distances, rows)]
    for build in [KDTree, BallTree]:
        assert_same(build(X).query(None, 6), expected)


@each_vectorised_metric
@pytest.mark.parametrize("d", [2, 3, 24])
def test_float64_queries_are_not_rounded_to_float32_points(metric, d):
    X, Q = draw(lattice, 300, 200, d, "float32")
    Q = Q + 0.5 + 1e-12 * noise(seeded(d), *Q.shape)  # float32 would make each of them a tie
    ranking = rank(X, Q, metric)
    for build in INDEXES:
        index = build(X, metric=metric)
        check_all(index, Q, ranking, [1, 7])
        check_each_alone(index, Q[:5], ranking, 7)


@each_dtype
@each_vectorised_metric
@pytest.mark.parametrize("r", [0, 1, 2.5, 1e300, np.inf])
def test_one_radius_for_all_from_nothing_to_everything(dtype, metric, r):
    X, Q = draw(lattice, 500, 40, 3, dtype)
    ranking = rank(X, Q, metric)
    for build in VARIANTS.values():
        index = build(X, metric=metric)
        check_within(index, Q, ranking, r)
        check_nearest(index, Q, ranking, 12, max_distance=r)


@pytest.mark.parametrize("build", INDEXES)
def test_unsorted_radius_results_pair_each_row_with_its_distance(build):
    X, Q = draw(noise, 500, 60, 3)
    offsets, rows, distances = build(X).query_radius_flat(Q, 0.8)
    order = np.lexsort([rows, distances, np.repeat(np.arange(len(Q)), np.diff(offsets))])
    assert_same([offsets, rows[order], distances[order]], rank(X, Q).within(0.8))
