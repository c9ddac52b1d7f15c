"""Densities in many columns, where an index sums over every point or searches for the few."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from knnrs import BruteForce, KDTree

from .oracle import distances
from .samples import decimal_lattice, draw, each_dtype, each_index, large_offset, noise, seeded

LOG_KERNELS = {
    "gaussian": lambda t: -(t**2) / 2,
    "exponential": lambda t: -t,
    "tophat": lambda t: np.log(1.0 * (t < 1)),
    "epanechnikov": lambda t: np.log(np.maximum(1 - t**2, 0)),
    "linear": lambda t: np.log(np.maximum(1 - t, 0)),
    "cosine": lambda t: np.log(np.sin(np.pi / 2 * np.maximum(1 - t, 0))),
}


def check(index, Q, table, h, kernel, weights=1.0):
    """A lone point gives the kernel's height, which test_sums.py holds to its integral."""
    origin = np.zeros((1, Q.shape[1]))
    log_height = KDTree(origin).kernel_density(origin, h, kernel, return_log=True)
    with np.errstate(divide="ignore"):
        log_terms = LOG_KERNELS[kernel](table / h) + np.log(weights)
        expected = logsumexp(log_terms, axis=1) + log_height
    found = index.kernel_density(Q, h, kernel, rtol=0, return_log=True)
    assert_allclose(found, expected, rtol=1e-13, atol=1e-11)


@pytest.mark.simd
@each_dtype
@pytest.mark.parametrize("kernel", LOG_KERNELS)
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize(("m", "d"), [(1, 8), (150, 17), (37, 200)])
def test_any_bandwidth_gives_the_direct_sum(kernel, metric, m, d, dtype):
    X, Q = draw(noise, 331, m, d, dtype)
    table = distances(X, Q, metric)
    for share in (1e-3, 0.1, 0.97, 30):
        check(BruteForce(X, metric), Q, table, share * np.median(table), kernel)


@pytest.mark.simd
def test_an_offset_and_a_far_query_cost_no_digits():
    X, Q = draw(large_offset, 300, 40, 16)
    Q[3] += 1e6
    table = distances(X, Q)
    check(BruteForce(X), Q, table, np.median(table) / 4, "gaussian")


@pytest.mark.simd
def test_the_reference_distance_decides_who_is_on_the_edge():
    X, Q = draw(decimal_lattice, 400, 40, 20)
    X, Q = X + 0.3, Q + 0.3
    table = distances(X, Q)
    for h in np.unique(table[table > np.median(table)])[:8]:
        check(BruteForce(X), Q, table, h, "tophat")


@each_index
@pytest.mark.parametrize("kernel", ["gaussian", "linear"])
def test_weights_segments_and_tombstones_are_heeded(build, kernel):
    X, Q = draw(noise, 700, 60, 12)
    weights = seeded().choice([0, 1e-100, 0.5, 3], 700)
    index = build(X[:650], sample_weight=weights[:650])
    index.add(X[650:], weights[650:])
    index.remove(range(0, 700, 9))
    weights[::9] = 0
    check(index, Q, distances(X, Q), 5, kernel, weights)


def test_an_exponent_that_overflows_adds_nothing():
    X = np.array([[0.0] * 9] * 50 + [[1e150] * 9])
    found = BruteForce(X).kernel_density([X[0], X[0], -X[-1]], 1e-100, return_log=True)
    assert np.isfinite(found).tolist() == [True, True, False]
    assert found[2] == -np.inf


def test_a_full_sum_does_not_depend_on_the_threads():
    X, Q = draw(noise, 2000, 300, 16)
    alone = BruteForce(X, n_jobs=1).kernel_density(Q, 1)
    assert_array_equal(BruteForce(X, n_jobs=3).kernel_density(Q, 1), alone)


@pytest.mark.simd
@each_index
@pytest.mark.parametrize("kernel", ["gaussian", "exponential", "linear"])
@pytest.mark.parametrize("far", [0.01, 0.5])
def test_clusters_far_from_the_middle_cost_no_digits(build, kernel, far):
    """Dot products cancel within such a cluster, and between a point and itself."""
    X, Q = draw(noise, 900, 70, 24)
    for rows in (X, Q):
        rows[: int(far * len(rows)) + 1] += 1e7
    check(build(X), Q, distances(X, Q), 9, kernel)
