"""scikit-learn's DistanceMetric objects work as metrics, by name wherever they can be read."""

import pickle

import numpy as np
import pytest
from sklearn.metrics import DistanceMetric

import knnrs

from .samples import seeded

SIGNED = seeded().uniform(-1, 1, (40, 2))
BITS = np.column_stack([seeded().random((40, 9)) < 0.5, np.ones(40)])

NAMED = [
    *((name, {}, SIGNED) for name in ["euclidean", "manhattan", "chebyshev", "haversine"]),
    ("canberra", {}, SIGNED),
    ("minkowski", {"p": 3}, SIGNED),
    ("minkowski", {"p": 3, "w": [1.0, 2.0]}, SIGNED),
    ("seuclidean", {"V": np.array([1.0, 2.0])}, SIGNED),
    ("mahalanobis", {"V": np.array([[2.0, 1.0], [1.0, 3.0]])}, SIGNED),
    *((name, {}, BITS) for name in ["hamming", "jaccard", "dice", "rogerstanimoto"]),
    *((name, {}, BITS) for name in ["russellrao", "sokalmichener", "sokalsneath"]),
]


def check_distances(index, metric, X):
    expected = np.sort(metric.pairwise(X[:5], X))[:, :4]
    pickled = pickle.dumps(index)
    assert b"knnrs._" not in pickled
    for each in [index, pickle.loads(pickled)]:
        np.testing.assert_allclose(each.query(X[:5], 4)[0], expected, atol=1e-12)


@pytest.mark.parametrize(("name", "params", "X"), NAMED)
def test_a_built_in_object_is_searched_by_its_name(name, params, X):
    metric = DistanceMetric.get_metric(name, **params)
    index = knnrs.BallTree(X, metric=metric)
    assert index.metric == name
    check_distances(index, metric, X)
    assert knnrs.NearestNeighbors(metric=metric).fit(X).index_.metric == name
    assert knnrs.distance(X[0], X[1], metric) == pytest.approx(metric.pairwise(X[:2])[0, 1])


def scaled_gap(x, y, scale):
    return scale * np.abs(x - y).sum()


@pytest.mark.parametrize(
    "metric",
    [DistanceMetric.get_metric(scaled_gap, scale=2), DistanceMetric.get_metric("braycurtis")],
)
def test_any_other_object_is_called(metric):
    check_distances(knnrs.BruteForce(SIGNED, metric), metric, SIGNED)
