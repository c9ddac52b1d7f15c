"""Textbook examples, and faults that users have reported in other libraries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from teaching.classics import QUADRANTS, SIX_POINTS, SQUARE

from knnrs import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    NearestNeighbors,
    RadiusNeighborsRegressor,
)

from .naive import each_algorithm

pytestmark = each_algorithm


def test_the_textbook_six_points(algorithm):
    model = NearestNeighbors(n_neighbors=3, algorithm=algorithm).fit(SIX_POINTS)
    distances, rows = model.kneighbors([[3, 4.5]])
    assert rows.tolist() == [[0, 1, 3]]
    assert_allclose(distances, [[1.8028, 2.0616, 2.6926]], atol=5e-5)


@pytest.mark.parametrize(("k", "accuracy"), [(1, 1), (2, 16 / 18)])
def test_training_accuracy_on_eighteen_points(algorithm, k, accuracy):
    ones = [(5, 12), (13, 32), (17, 27), (18, 24), (23, 14), (23, 25), (23, 31), (30, 17)]
    ones += [(30, 26), (34, 19), (37, 28)]
    zeros = [(6, 21), (14, 5), (16, 10), (13, 19), (20, 20), (26, 8), (34, 8)]
    X, y = ones + zeros, [1] * len(ones) + [0] * len(zeros)
    assert KNeighborsClassifier(k, algorithm=algorithm).fit(X, y).score(X, y) == accuracy


def test_four_quadrants(algorithm):
    model = KNeighborsClassifier(3, algorithm=algorithm).fit(SQUARE, QUADRANTS)
    assert model.predict([(2, 1), (-2, -2), (-3, 4.5), (0, -1)]).tolist() == [4, 1, 2, 1]
    assert model.kneighbors([(0, -1)], return_distance=False).tolist() == [[48, 71, 9]]
    assert model.predict_proba([(0, -1)]).tolist() == [[2 / 3, 0, 1 / 3, 0]]


def test_two_species_of_iris(algorithm):
    X, y = load_iris(return_X_y=True)
    model = KNeighborsClassifier(5, algorithm=algorithm).fit(X[:100, :2], y[:100])
    assert model.predict([(6.0, 3.0)]).tolist() == [1]


@pytest.mark.parametrize("kind", [KNeighborsRegressor, RadiusNeighborsRegressor])
def test_distance_weights_reproduce_the_targets_despite_an_offset(algorithm, kind):
    random = np.random.default_rng(0)
    X, y = random.random((100, 20)) + 1e6, random.normal(size=100)
    assert_array_equal(kind(5, weights="distance", algorithm=algorithm).fit(X, y).predict(X), y)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_integer_targets_with_no_neighbour_in_range_give_nan(algorithm, weights):
    model = RadiusNeighborsRegressor(1, weights=weights, algorithm=algorithm)
    model.fit([[0], [1]], [1, 2])
    with pytest.warns(UserWarning, match="no neighbors"):
        assert_array_equal(model.predict([[9], [0.5], [-9]]), [np.nan, 1.5, np.nan])
    with pytest.warns(UserWarning, match="no neighbors"):
        assert_array_equal(model.predict([[9]]), [np.nan])


def test_cities_need_the_right_units(algorithm):
    paris, london, new_york = (48.86, 2.35), (51.51, -0.13), (40.71, -74.01)
    with pytest.raises(ValueError, match=r"(?s)radians.*great_circle"):
        NearestNeighbors(metric="haversine", algorithm=algorithm).fit([paris, london, new_york])
    model = KNeighborsClassifier(1, metric="great_circle", algorithm=algorithm)
    model.fit([london, paris, new_york], ["London", "Paris", "New York"])
    assert model.predict([(50.85, 4.35)]).tolist() == ["Paris"]
