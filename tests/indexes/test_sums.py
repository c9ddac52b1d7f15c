"""Kernel densities and pair counts against direct sums over all points."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad
from scipy.special import gamma, logsumexp

from .oracle import distances
from .samples import (
    INDEXES,
    VARIANTS,
    decimal_lattice,
    draw,
    duplicates,
    each_dtype,
    each_index,
    each_tree,
    each_vectorised_metric,
    lattice,
    noise,
    seeded,
)

KERNELS = {
    "gaussian": lambda u: np.exp(-u * u / 2),
    "exponential": lambda u: np.exp(-u),
    "tophat": lambda u: 1.0 * (u < 1),
    "epanechnikov": lambda u: (1 - u * u) * (u < 1),
    "linear": lambda u: (1 - u) * (u < 1),
    "cosine": lambda u: np.cos(np.pi / 2 * u) * (u < 1),
}


def direct_density(X, Q, h, kernel="gaussian", weights=1.0, metric="euclidean"):
    """As in scikit-learn's trees, each point adds a kernel whose integral is its weight."""
    d, profile = X.shape[1], KERNELS[kernel]
    sphere = 2 * np.pi ** (d / 2) / gamma(d / 2)
    radial = sum(quad(lambda u: profile(u) * u ** (d - 1), *span)[0] for span in [(0, 1), (1, 99)])
    return (weights * profile(distances(X, Q, metric) / h)).sum(axis=1) / (sphere * radial * h**d)


@pytest.mark.simd
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("d", "dtype"), [(1, "f8"), (2, "f4"), (3, "f8"), (4, "f8"), (9, "f4")])
@pytest.mark.parametrize("weighted", [False, True])
def test_density_is_the_direct_sum(kernel, d, dtype, weighted):
    X, Q = draw(noise, 400, 40, d, dtype)
    weights = seeded().integers(4, size=len(X)) / 2 if weighted else None
    h = 0.3 * d
    expected = direct_density(X, Q, h, kernel, weights if weighted else 1.0)
    for build in VARIANTS.values():
        index = build(X, sample_weight=weights)
        assert_allclose(index.kernel_density(Q, h, kernel, rtol=0), expected, rtol=1e-10)


@each_index
@pytest.mark.parametrize("kernel", ["tophat", "linear"])
def test_a_point_on_the_edge_of_the_kernel_adds_nothing(build, kernel):
    X, Q = draw(lattice, 300, 30, 2)
    assert_allclose(build(X).kernel_density(Q, 2, kernel), direct_density(X, Q, 2, kernel))
    assert build(X).kernel_density([[99, 99]], 2, kernel, return_log=True) == -np.inf


@pytest.mark.simd
@pytest.mark.parametrize("kernel", ["gaussian", "exponential", "epanechnikov"])
@pytest.mark.parametrize(("atol", "rtol"), [(0, 1e-1), (0, 1e-4), (5, 0), (1e-2, 1e-2)])
def test_density_keeps_within_its_tolerances(kernel, atol, rtol):
    X, Q = draw(noise, 3000, 40, 2)
    expected = direct_density(X, 2 * Q, 0.3, kernel)
    for build in INDEXES:
        found = build(X).kernel_density(2 * Q, 0.3, kernel, atol, rtol)
        assert_allclose(found, expected, rtol=rtol + 1e-10, atol=atol)


@pytest.mark.simd
@each_index
@pytest.mark.parametrize("spread", [1, 30])
def test_log_density_does_not_underflow(build, spread):
    X, Q = draw(noise, 500, 40, 10)
    Q *= spread
    expected = logsumexp(-distances(X, Q, "sqeuclidean") / 0.08, axis=1) - 5 * np.log(0.08 * np.pi)
    found = build(X).kernel_density(Q, 0.2, rtol=0, return_log=True)
    assert_allclose(found, expected, rtol=1e-11)


@each_index
def test_density_under_another_metric(build):
    X, Q = draw(noise, 300, 20, 3)
    found = build(X, metric="manhattan").kernel_density(Q, 0.5)
    assert_allclose(found, direct_density(X, Q, 0.5, metric="manhattan"), rtol=2e-8)


@each_index
def test_sums_follow_changes_to_the_index(build):
    X, Q = draw(noise, 300, 20, 3)
    weights = seeded().random(300)
    index = build(X[:250], sample_weight=weights[:250])
    index.add(X[250:], weights[250:])
    index.remove(range(20))
    expected = direct_density(X[20:], Q, 0.5, weights=weights[20:])
    assert_allclose(index.kernel_density(Q, 0.5), expected, rtol=2e-8)
    assert_array_equal(index.sample_weight, weights[20:])
    assert index.two_point_correlation(Q, 1).tolist() == [(distances(X[20:], Q) <= 1).sum()]


@each_index
@pytest.mark.parametrize(
    ("name", "value"), [("h", 0), ("h", -1), ("h", np.nan), ("kernel", "box"), ("rtol", -1)]
)
def test_a_bad_density_option_is_named(build, name, value):
    with pytest.raises(ValueError, match=rf"\b{name}\b"):
        build(np.eye(3)).kernel_density(np.eye(3), **{"h": 1, name: value})


@pytest.mark.simd
@each_dtype
@each_vectorised_metric
@pytest.mark.parametrize("d", [2, 20])
def test_two_point_correlation_counts_the_pairs_within_each_radius(dtype, metric, d):
    X, Q = draw(decimal_lattice, 400, 60, d, dtype)
    table = distances(X, Q, metric)
    radii = np.concatenate([table[1, :6], np.nextafter(table[1, :6], 0), [np.inf, 0, 0]])
    expected = [(table <= r).sum() for r in radii]
    for build in VARIANTS.values():
        assert build(X, metric=metric).two_point_correlation(Q, radii).tolist() == expected


@each_tree
@pytest.mark.parametrize("weigh_queries", [False, True])
@pytest.mark.parametrize("weigh_points", [False, True])
def test_weighted_pairs_are_summed_bin_by_bin(build, weigh_queries, weigh_points):
    X, Q = draw(lattice, 400, 60, 2)
    u = seeded("Q").normal(size=len(Q)) if weigh_queries else None
    v = seeded("X").normal(size=len(X)) if weigh_points else None
    weights = np.outer(np.ones(len(Q)) if u is None else u, np.ones(len(X)) if v is None else v)
    radii, table = [0, 1, 1, 2.5, np.inf], distances(X, Q)
    expected = np.diff([weights[table <= r].sum() for r in radii], prepend=0)
    assert_allclose(build(X)._weighted_counts(Q, radii, u, v), expected, atol=1e-9)


@pytest.mark.simd
@each_tree
@pytest.mark.parametrize("pattern", [noise, duplicates])
@pytest.mark.parametrize("changed", [False, True])
def test_weighted_pairs_in_bins_that_take_nodes_whole(build, pattern, changed):
    """Whole weights add up exactly, and many nodes weigh 0. No weight outlives its call."""
    X, Q = draw(pattern, 1200, 150, 2)
    index = build(X[:1100] if changed else X)
    if changed:
        index.remove(range(400))  # enough for a rebuild, which leaves no point to filter out
        index.add(X[1100:])
    table, radii = distances(X[index.ids], Q), [0, 1.5, 4, np.inf]
    u = seeded("Q").integers(1, 4, len(Q))
    for v in [seeded("X").integers(-1, 2, len(X)), 3 * (X[:, 0] > 0)]:
        expected = np.diff([u @ (table <= r) @ v[index.ids] for r in radii], prepend=0)
        assert_array_equal(index._weighted_counts(Q, radii, u, v), expected)
