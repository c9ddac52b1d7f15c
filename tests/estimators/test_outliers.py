"""The local outlier factor, against its definition and against scikit-learn's."""

import numpy as np
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from knnrs import KDTree, LocalOutlierFactor, kneighbors_graph

from .naive import each_algorithm, lattice

RANDOM = np.random.default_rng(0)
X, Q = RANDOM.standard_t(3, (300, 3)), RANDOM.standard_t(3, (50, 3))


def naive_factors(points, k):
    distances = cdist(points, points)
    np.fill_diagonal(distances, np.inf)
    rows = distances.argsort(kind="stable")[:, :k]
    nearest = np.take_along_axis(distances, rows, axis=1)
    to_a_different_point = np.where(distances > 0, distances, np.inf).min(axis=1)
    k_distances = np.where(nearest[:, -1] > 0, nearest[:, -1], to_a_different_point)
    densities = 1 / np.maximum(nearest, k_distances[rows]).mean(axis=1)
    return densities[rows].mean(axis=1) / densities


@each_algorithm
def test_a_block_of_copies_does_not_hide_the_far_points(algorithm):
    points = np.r_[np.full(10, 0.1), np.linspace(0.1, 0.2, 30), 30, 60, 90][:, None]
    scores = LocalOutlierFactor(5, algorithm=algorithm).fit(points).negative_outlier_factor_
    assert set(scores.argsort()[:3]) == {40, 41, 42}


@pytest.mark.parametrize("k", [1, 3, 20])
@pytest.mark.parametrize("form", ["dense", "sparse", "index", "distances", "graph"])
def test_the_definition_on_data_full_of_copies(k, form):
    points = np.vstack([lattice(100, d=2), np.zeros((90, 2))])
    data = {
        "dense": points,
        "sparse": csr_array(points),
        "index": KDTree(points),
        "distances": cdist(points, points),
        "graph": kneighbors_graph(points, 150, mode="distance"),
    }[form]
    metric = "precomputed" if form in ("distances", "graph") else "euclidean"
    model = LocalOutlierFactor(k, metric=metric).fit(data)
    assert_allclose(-model.negative_outlier_factor_, naive_factors(points, k))


def test_identical_rows_are_all_normal():
    assert_array_equal(LocalOutlierFactor(3).fit(np.ones((9, 2))).negative_outlier_factor_, -1)


@pytest.mark.parametrize("contamination", ["auto", 0.1])
def test_data_without_copies_scores_as_in_scikit_learn(contamination):
    kinds = LocalOutlierFactor, sklearn.neighbors.LocalOutlierFactor
    assert_array_equal(*(kind(contamination=contamination).fit_predict(X) for kind in kinds))
    ours, theirs = (kind(contamination=contamination, novelty=True).fit(X) for kind in kinds)
    assert_allclose(ours.negative_outlier_factor_, theirs.negative_outlier_factor_)
    assert_allclose(ours.decision_function(Q), theirs.decision_function(Q))
    assert_array_equal(ours.predict(Q), theirs.predict(Q))


def test_too_few_rows_lower_the_number_of_neighbours():
    with pytest.warns(UserWarning, match="n_neighbors"):
        assert LocalOutlierFactor(20).fit(X[:8]).n_neighbors_ == 7


@pytest.mark.parametrize("novelty", [False, True])
def test_novelty_decides_which_methods_exist(novelty):
    model = LocalOutlierFactor(novelty=novelty)
    assert hasattr(model, "fit_predict") != novelty
    for method in ("predict", "decision_function", "score_samples"):
        assert hasattr(model, method) == novelty
