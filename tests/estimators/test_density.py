"""Kernel density estimates, against the direct sum."""

import numpy as np
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.spatial.distance import cdist
from scipy.special import gamma, logsumexp

from knnrs import BallTree, KernelDensity, NearestNeighbors

RANDOM = np.random.default_rng(0)
X, Q, WEIGHTS = RANDOM.normal(size=(400, 3)), RANDOM.normal(size=(50, 3)), RANDOM.random(400)

each_kernel = pytest.mark.parametrize(
    "kernel", ["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"]
)


@pytest.mark.parametrize("algorithm", ["auto", "kd_tree", "ball_tree"])
def test_tiny_densities_are_the_direct_log_sum(algorithm):
    random = np.random.default_rng(1)
    points, queries, width = random.normal(size=(500, 10)), random.normal(size=(200, 10)), 0.2
    expected = logsumexp(-cdist(queries, points, "sqeuclidean") / (2 * width**2), axis=1)
    expected -= np.log(500) + 5 * np.log(2 * np.pi * width**2)
    assert expected.min() < -130
    model = KernelDensity(bandwidth=width, algorithm=algorithm).fit(points)
    assert_allclose(model.score_samples(queries), expected, rtol=1e-12)


@each_kernel
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("bandwidth", [0.9, "scott", "silverman"])
def test_the_same_density_as_scikit_learn(kernel, weights, bandwidth):
    ours, theirs = (
        kind(kernel=kernel, bandwidth=bandwidth).fit(X, sample_weight=weights)
        for kind in (KernelDensity, sklearn.neighbors.KernelDensity)
    )
    assert_allclose(np.exp(ours.score_samples(Q)), np.exp(theirs.score_samples(Q)), atol=1e-12)


@each_kernel
@pytest.mark.parametrize("d", [1, 2, 3, 4, 6])
def test_a_density_integrates_to_one(kernel, d):
    model = KernelDensity(kernel=kernel, bandwidth=0.5).fit(np.zeros((1, d)))

    def shell(radius):
        area = 2 * np.pi ** (d / 2) / gamma(d / 2) * radius ** (d - 1)
        return area * np.exp(model.score(radius * np.eye(1, d)))

    assert quad(shell, 0, 0.5)[0] + quad(shell, 0.5, 40)[0] == pytest.approx(1)


@pytest.mark.parametrize(("atol", "rtol"), [(1e-4, 0), (0, 1e-2)])
def test_the_tolerances_apply_to_the_density_itself(atol, rtol):
    exact, rough = (
        np.exp(KernelDensity(**options).fit(X, sample_weight=WEIGHTS * 1e3).score_samples(Q))
        for options in ({}, {"atol": atol, "rtol": rtol})
    )
    assert_allclose(rough, exact, atol=atol, rtol=rtol)


def test_whole_weights_count_as_copies():
    counts = np.arange(len(X)) % 3
    expected = KernelDensity().fit(X.repeat(counts, axis=0)).score_samples(Q)
    assert_allclose(KernelDensity().fit(X, sample_weight=counts).score_samples(Q), expected)


def test_fitting_on_an_index_or_an_estimator():
    expected = KernelDensity().fit(X).score_samples(Q)
    for source in (BallTree(X), NearestNeighbors(algorithm="brute").fit(X), KernelDensity().fit(X)):
        assert_allclose(KernelDensity().fit(source).score_samples(Q), expected)


@pytest.mark.parametrize("kernel", ["gaussian", "tophat"])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_a_seed_draws_the_same_points_as_in_scikit_learn(kernel, weights):
    ours, theirs = (
        kind(kernel=kernel, bandwidth=0.3).fit(X, sample_weight=weights).sample(99, random_state=4)
        for kind in (KernelDensity, sklearn.neighbors.KernelDensity)
    )
    assert_allclose(ours, theirs)


def test_other_kernels_cannot_be_sampled():
    with pytest.raises(NotImplementedError, match="linear"):
        KernelDensity(kernel="linear").fit(X).sample()
