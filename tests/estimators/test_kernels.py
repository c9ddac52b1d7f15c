"""Votes weighed by a kernel, and weights at the ends of the range of floats."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from knnrs import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
    _blocks,
)

from .naive import SUPERVISED, answer, labels, make

RANDOM = np.random.default_rng(0)
X, Q, y = RANDOM.random((80, 2)), RANDOM.random((15, 2)), RANDOM.random(80)

KERNELS = {
    "gaussian": lambda u: np.exp(-u * u / 2),
    "exponential": lambda u: np.exp(-u),
    "tophat": lambda u: 1.0 * (u < 1),
    "epanechnikov": lambda u: (1 - u * u) * (u < 1),
    "linear": lambda u: (1 - u) * (u < 1),
    "cosine": lambda u: np.cos(np.pi * u / 2) * (u < 1),
}
each_kernel = pytest.mark.parametrize("kernel", KERNELS)


def weighted_mean(kernel, distances, bandwidth, targets):
    weights = KERNELS[kernel](distances / bandwidth)
    return np.average(targets, weights=weights if weights.any() else None)


@each_kernel
@pytest.mark.parametrize(("k", "bandwidth"), [(4, None), (4, 0.07), (80, None), (1, None)])
def test_among_the_k_nearest(kernel, k, bandwidth):
    expected = []
    for distances in cdist(Q, X):
        order = distances.argsort()
        width = bandwidth or distances[order[min(k, len(X) - 1)]]
        expected.append(weighted_mean(kernel, distances[order[:k]], width, y[order[:k]]))
    model = KNeighborsRegressor(k, weights=kernel, bandwidth=bandwidth).fit(X, y)
    assert_allclose(model.predict(Q), expected)
    explanation = model.explain(Q)
    assert explanation.distances.shape == (len(Q), k)
    assert_allclose(np.average(explanation.targets, 1, explanation.weights), expected)


@each_kernel
@pytest.mark.parametrize("bandwidth", [None, 0.07])
def test_within_a_radius(kernel, bandwidth):
    expected = [
        weighted_mean(kernel, distances[distances <= 0.3], bandwidth or 0.3, y[distances <= 0.3])
        for distances in cdist(Q, X)
    ]
    model = RadiusNeighborsRegressor(0.3, weights=kernel, bandwidth=bandwidth).fit(X, y)
    assert_allclose(model.predict(Q), expected)


@pytest.mark.parametrize("kernel", ["gaussian", "exponential"])
@pytest.mark.parametrize("bandwidth", [1e-3, 1e-200, 5e-324])
@pytest.mark.filterwarnings("error")
def test_far_from_every_neighbour_the_nearest_decide(kernel, bandwidth):
    model = KNeighborsRegressor(3, weights=kernel, bandwidth=bandwidth)
    model.fit([[-9], [9], [10]], [1, 3, 100])
    assert model.predict([[0], [10]]).tolist() == [2, 100]


def test_far_neighbours_keep_their_ratio():
    model = KNeighborsClassifier(2, weights="exponential", bandwidth=1)
    shares = model.fit([[5000], [5001]], [0, 1]).predict_proba([[0]])
    assert_allclose(shares, [[np.e / (np.e + 1), 1 / (np.e + 1)]])


@each_kernel
@pytest.mark.filterwarnings("error")
def test_under_a_bandwidth_of_zero_the_neighbours_count_alike(kernel):
    points, targets = [[0], [0], [0], [5]], [1, 3, 50, 70]
    assert KNeighborsRegressor(2, weights=kernel).fit(points, targets).predict([[0]]) == 2
    model = RadiusNeighborsRegressor(0, weights=kernel).fit(points, targets)
    assert_allclose(model.predict([[0]]), 18)


@pytest.mark.parametrize("weights", ["linear", lambda distances: 1 - distances])
def test_weights_that_are_all_zero_give_the_outlier_label(weights):
    model = RadiusNeighborsClassifier(1, weights=weights, outlier_label="c")
    model.fit([[0], [2], [9]], ["b", "a", "c"])
    assert model.predict([[50], [1], [0.5]]).tolist() == ["c", "c", "b"]
    assert model.predict_proba([[1]]).tolist() == [[0, 0, 1]]
    assert model.explain([[1]])[0].weights.tolist() == [0, 0]


@pytest.mark.parametrize("kind", SUPERVISED)
def test_a_functions_weights_that_are_all_zero_are_named_by_row(kind):
    size = 2 if "Radius" not in kind.__name__ else 1.0
    model = kind(size, weights=lambda distances: distances * (1 - distances) ** 2)
    model.fit([[0], [2], [20]], [0, 1, 1])
    with pytest.raises(ValueError, match="zero weights in row 2"):
        model.predict([[0.5], [50], [1]])


@pytest.mark.parametrize("scale", [1e-308, 5e-324, 1e-200, 1e200, 4e307])
@pytest.mark.filterwarnings("error")
def test_inverse_distances_at_any_scale(scale):
    model = KNeighborsRegressor(3, weights="distance", metric="precomputed")
    model.fit(np.zeros((3, 3)), [10, 20, 70])
    assert_allclose(model.predict([[scale, scale, 4 * scale]]), [(10 + 20 + 70 / 4) / 2.25])


@pytest.mark.parametrize("kind", SUPERVISED)
@pytest.mark.parametrize("scale", [2.0**-1060, 2.0**1020])
@pytest.mark.filterwarnings("error")
def test_weights_of_rows_and_of_functions_at_any_scale(kind, scale):
    def fit(scale):
        model = make(kind, weights=lambda distances: distances * 0 + scale)
        return model.fit(X, labels(80), (1 + labels(80, seed=1)) * scale)

    assert_array_equal(answer(fit(scale), Q), answer(fit(1.0), Q))


@pytest.mark.parametrize("weights", ["distance", "gaussian", "linear", lambda d: np.exp(-d)])
@pytest.mark.filterwarnings("error")
def test_neighbours_that_are_all_infinitely_far_count_alike(weights):
    model = KNeighborsRegressor(2, weights=weights, metric="nan_euclidean")
    model.fit([[8, 0], [9, 1], [0, 2]], [10, 30, 500])
    assert model.predict([[8.5, np.nan], [np.nan, np.nan]]).tolist() == [20, 20]


@pytest.mark.parametrize("kind", [RadiusNeighborsClassifier, RadiusNeighborsRegressor])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_a_radius_vote_has_the_same_bits_on_any_path(kind, weights):
    points = RANDOM.random((3000, 2))
    targets = labels(3000) if kind is RadiusNeighborsClassifier else points[:, 0]
    expected = answer(kind(0.2, weights=weights).fit(points, targets), points[:300])
    for params in ({"algorithm": "ball_tree"}, {"algorithm": "brute"}, {"n_jobs": 1}):
        model = kind(0.2, weights=weights, **params).fit(points, targets)
        assert_array_equal(answer(model, points[299::-1])[::-1], expected)


@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree", "brute"])
def test_an_evenly_split_radius_vote_goes_to_the_smallest_label(algorithm):
    half = RANDOM.random((200, 2)) + 0.1
    order = RANDOM.permutation(400)
    points, sides = np.vstack([half, -half])[order], np.repeat([0, 1], 200)[order]
    model = RadiusNeighborsClassifier(9, weights="distance", algorithm=algorithm)
    for targets in (sides, 1 - sides):
        assert model.fit(points, targets).predict_proba([[0, 0]]).tolist() == [[0.5, 0.5]]
        assert model.predict([[0, 0]]) == 0


@pytest.mark.parametrize("kind", SUPERVISED)
@pytest.mark.parametrize("weights", ["uniform", "distance", "gaussian"])
def test_votes_on_several_threads_are_those_on_one(kind, weights, monkeypatch):
    model = make(kind, weights=weights).fit(X, labels(80), 1 + labels(80, seed=2))
    expected = answer(model, X)
    monkeypatch.setattr(_blocks, "TASK_SIZE", 16)
    assert_array_equal(answer(model, X), expected)


def test_without_threads_the_caller_does_the_work(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    points = np.arange(60_000)[:, None]
    monkeypatch.setattr(threading.Thread, "start", refuse)
    model = KNeighborsRegressor(3).fit(points, points[:, 0])
    assert_array_equal(model.predict(points[1:-1]), points[1:-1, 0])


@pytest.mark.parametrize(
    ("targets", "complaint"),
    [(np.r_[np.zeros(59_999), np.nan], "row 59999"), (np.zeros(60_001), "inconsistent")],
)
def test_targets_that_are_encoded_aside_are_checked(targets, complaint):
    with pytest.raises(ValueError, match=complaint):
        KNeighborsClassifier().fit(np.arange(60_000)[:, None], targets)


def test_the_first_error_on_any_thread_reaches_the_caller():
    with pytest.raises(KeyError, match="3"):
        _blocks.run_each({0: 0, 1: 1, 2: 2}.__getitem__, range(50), 2)
