"""Rows added in batches give the result of one fit on them all."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from knnrs import KDTree, KNeighborsClassifier, KNeighborsRegressor, RadiusNeighborsClassifier

from .naive import SUPERVISED, answer, each_algorithm, labels, lattice, make

X, Q = lattice(400), lattice(40, seed=1)
y = labels(len(X)) + 3 - np.arange(len(X)) // 100  # Each new class sorts before the old ones.
BATCHES = np.split(np.arange(len(X)), [60, 61, 61, 62, 150, 300])


@pytest.mark.parametrize("kind", SUPERVISED)
@each_algorithm
@pytest.mark.parametrize("weighted_from", [0, 62, len(X)])
def test_after_every_batch(kind, algorithm, weighted_from):
    weights = np.where(np.arange(len(X)) < weighted_from, 1, labels(len(X), seed=2))
    model, end = make(kind, algorithm=algorithm), 0
    for batch in BATCHES:
        given = weights[batch] if end >= weighted_from else None
        model.partial_fit(X[batch], y[batch], sample_weight=given)
        end += len(batch)
        whole = make(kind).fit(X[:end], y[:end], weights[:end])
        assert model.n_samples_fit_ == end
        assert_allclose(answer(model, Q), answer(whole, Q), rtol=1e-12)


@pytest.mark.parametrize("first", [np.array, csr_array, np.float32, KDTree])
@pytest.mark.parametrize("then", [np.array, csr_array])
def test_batches_in_different_forms(first, then):
    later = X[60:] + 0.1  # float32 cannot hold these.
    model = KNeighborsRegressor().fit(first(X[:60]), y[:60]).partial_fit(then(later), y[60:])
    whole = KNeighborsRegressor().fit(np.vstack([X[:60], later]), y)
    assert_array_equal(model.kneighbors(Q), whole.kneighbors(Q))


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_classes_outgrow_their_width_and_their_codes():
    names = np.array([f"class {'x' * (i // 100)}{i}" for i in range(400)])
    points = np.arange(400.0)[:, None]
    model = KNeighborsClassifier(1)
    for batch in BATCHES:
        model.partial_fit(points[batch], names[batch].tolist())
    assert_array_equal(model.predict(points), names)


def test_balanced_weights_and_the_most_frequent_class_follow_all_rows():
    params = {"class_weight": "balanced", "outlier_label": "most_frequent"}
    model = RadiusNeighborsClassifier(**params).partial_fit(X[:60], y[:60])
    model.partial_fit(X[60:], y[60:])
    whole = RadiusNeighborsClassifier(**params).fit(X, y)
    assert_allclose(model.predict_proba(Q * 2), whole.predict_proba(Q * 2))


def test_classes_can_be_declared_before_they_have_a_row():
    model = KNeighborsClassifier(1).partial_fit([[0]], ["elm"], classes=["ash", "elm", "oak"])
    assert model.predict_proba([[0]]).tolist() == [[0, 1, 0]]


@pytest.mark.parametrize(("metric", "name"), [("seuclidean", "V"), ("mahalanobis", "VI")])
def test_parameters_from_the_data_stay(metric, name):
    model = KNeighborsRegressor(metric=metric).partial_fit(X[:60], y[:60])
    fixed = {name: model.effective_metric_params_[name]}
    model.partial_fit(X[60:] * 2, y[60:])
    whole = KNeighborsRegressor(metric=metric, metric_params=fixed)
    whole.fit(np.vstack([X[:60], X[60:] * 2]), y)
    assert_array_equal(model.kneighbors(Q), whole.kneighbors(Q))


@pytest.mark.parametrize("kind", SUPERVISED)
@pytest.mark.parametrize(
    "bad",
    [
        ([[0, 0, np.nan]], [1]),
        ([[0, 0]], [1]),
        ([[0, 0, 0]], [np.nan]),
        ([[0, 0, 0]], ["text"]),
        ([[0, 0, 0]], [1, 2]),
        ([[0, 0, 0]], [[1, 2]]),
        (None, [1]),
    ],
)
def test_a_refused_batch_changes_nothing(kind, bad):
    model = make(kind).partial_fit(X[:60], y[:60]).partial_fit(X[60:70], y[60:70])
    with pytest.raises((ValueError, TypeError), match=r"\b[Xy]\b"):
        model.partial_fit(*bad)
    model.partial_fit(X[70:], y[70:])
    assert_allclose(answer(model, Q), answer(make(kind).fit(X, y), Q), rtol=1e-12)


@pytest.mark.parametrize("kind", [KNeighborsClassifier, KNeighborsRegressor])
@pytest.mark.parametrize(
    "twin_of", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_copies_grow_apart(kind, twin_of):
    model = kind(1).partial_fit([[0], [1], [2], [3]], [0, 1, 0, 1]).partial_fit([[4]], [0])
    twin = twin_of(model)
    model.partial_fit([[9]], [1])
    twin.partial_fit([[9]], [0])
    assert (model.predict([[9]]), twin.predict([[9]])) == (1, 0)


def test_precomputed_distances_cannot_grow():
    assert not hasattr(KNeighborsClassifier(metric="precomputed"), "partial_fit")
