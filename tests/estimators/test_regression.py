"""The regressors against an average taken one query at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

from knnrs import KNeighborsRegressor, RadiusNeighborsRegressor, _blocks

from . import naive
from .naive import REGRESSORS, labels, lattice, make

X, Q = lattice(150), np.vstack([lattice(30, seed=1), lattice(30, seed=2) + 0.5])
Y = np.random.default_rng(0).normal(size=(len(X), 2))

each_regressor = pytest.mark.parametrize("kind", REGRESSORS)


@each_regressor
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("y", [Y[:, 0], Y[:, :1], Y], ids=["flat", "column", "two"])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_average_and_its_spread(kind, weights, y, weighted):
    sample_weight = labels(len(X)) / 3 if weighted else None
    model = make(kind, weights=weights).fit(X, y, sample_weight)
    for queries in (Q, Q[:1], None):
        means, spreads = naive.regress(model, X, y, queries, sample_weight)
        assert model.predict(queries).shape == means.shape
        assert_allclose(model.predict(queries), means, atol=1e-12)
        if kind is KNeighborsRegressor:
            assert_allclose(model.predict(queries, return_std=True), (means, spreads), atol=1e-12)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("y", [Y[:, 0], Y[:, :1], Y], ids=["flat", "column", "two"])
@pytest.mark.parametrize("k", [3, 40, 150])
def test_a_prediction_has_the_same_bits_in_any_batch(weights, y, k):
    model = KNeighborsRegressor(k, weights=weights).fit(X, y)
    alone = np.concatenate([model.predict(q[None]) for q in Q])
    assert_array_equal(model.predict(Q), alone)
    assert_array_equal(model.predict(Q.repeat(20, axis=0)), alone.repeat(20, axis=0))


def test_weights_by_rank_need_only_one_row():
    model = KNeighborsRegressor(2, weights=lambda _: [[3, 1]]).fit([[0], [1]], [0, 4])
    assert model.predict([[0], [1], [2]]).tolist() == [1, 3, 3]


def test_the_spread_survives_a_large_offset():
    model = KNeighborsRegressor(2).fit([[0], [1]], [1e9, 1e9 + 2])
    assert model.predict([[0]], return_std=True)[1].tolist() == [1]


@each_regressor
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.float16, np.float32, bool, object])
def test_targets_of_any_type_are_averaged_in_float64(kind, dtype):
    y = (labels(len(X)) * 60).astype(dtype)
    expected = make(kind).fit(X, y.astype(float)).predict(Q)
    assert_array_equal(make(kind).fit(X, y).predict(Q), expected, strict=True)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_a_radius_search_in_blocks_gives_the_same_answers(monkeypatch, weights):
    model = RadiusNeighborsRegressor(2, weights=weights).fit(X, Y)
    queries = np.tile(Q, (6, 1))
    expected = model.predict(queries)
    monkeypatch.setattr(_blocks, "BLOCK_SIZE", 1000)
    assert_allclose(model.predict(queries), expected, atol=1e-12)
    queries[300, 1] = np.nan
    with pytest.raises(ValueError, match="row 300"):
        model.predict(queries)


@each_regressor
@pytest.mark.parametrize("y", [Y[:, 0], Y], ids=["flat", "two"])
def test_the_score_is_r2(kind, y):
    model = make(kind).fit(X, y)
    assert model.score(X, y) == pytest.approx(r2_score(y, model.predict(X)))


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [([0, 1, np.inf], "infinity in row 2"), (["a", "b", "c"], "real numbers"), ([[], [], []], "y")],
)
def test_bad_targets(bad, complaint):
    with pytest.raises(ValueError, match=complaint):
        KNeighborsRegressor(1).fit(X[:3], bad)
