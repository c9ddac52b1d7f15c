"""Bits, narrow numbers and products give the answers of the same points in float64."""

import pickle

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import knnrs
from knnrs import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors

from .naive import ESTIMATORS, SUPERVISED, answer, labels, lattice, make

RANDOM = np.random.default_rng(0)
BITS, ASKED = RANDOM.random((70, 40)) < 0.3, RANDOM.random((9, 40)) < 0.3
X, Q, y = lattice(70), lattice(9, seed=1) + 0.1, labels(70)

each_estimator = pytest.mark.parametrize("kind", ESTIMATORS)


def round_trips(model, tmp_path):
    model.save(tmp_path / "model")
    return [model, knnrs.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]


@each_estimator
@pytest.mark.parametrize(("ours", "plain"), [("tanimoto", "jaccard"), ("hamming", "hamming")])
def test_packed_bits(kind, ours, plain, tmp_path):
    expected = answer(make(kind, metric=plain).fit(BITS * 1.0, y), ASKED * 1.0)
    model = make(kind, metric=ours, metric_params={"packed": True})
    model.fit(np.packbits(BITS, axis=1), y)
    adopted = make(kind, metric=plain, metric_params={"packed": True}).fit(model.index_, y)
    for twin in [*round_trips(model, tmp_path), adopted]:
        assert twin.n_features_in_ == 5
        assert_allclose(answer(twin, np.packbits(ASKED, axis=1)), expected, rtol=1e-12)


def test_packed_bits_grow_and_are_tuned():
    packed, options = np.packbits(BITS, axis=1), {"metric_params": {"packed": True}}
    model = KNeighborsClassifier(metric="tanimoto", **options)
    for rows in np.split(np.arange(70), 10):
        model.partial_fit(packed[rows], y[rows])
    plain = KNeighborsClassifier(metric="jaccard").fit(BITS, y)
    assert_array_equal(model.kneighbors(), plain.kneighbors())
    assert_array_equal(model.explain(packed).points, packed[plain.kneighbors(BITS)[1]])
    for cv in (None, 3):
        tuned = knnrs.KNeighborsClassifierCV(metric=["tanimoto", "dice"], cv=cv)
        expected = tuned.fit(BITS, y).best_score_
        assert tuned.set_params(**options).fit(packed, y).best_score_ == expected


@each_estimator
@pytest.mark.parametrize("dtype", [np.float16, np.int8, np.uint8, ml_dtypes.bfloat16])
@pytest.mark.parametrize("algorithm", ["auto", "ball_tree"])
def test_narrow_numbers(kind, dtype, algorithm, tmp_path):
    expected = answer(make(kind).fit(X, y), Q)
    for twin in round_trips(make(kind, algorithm=algorithm).fit(X.astype(dtype), y), tmp_path):
        assert_allclose(answer(twin, Q), expected, rtol=1e-12)


@pytest.mark.parametrize("dtype", [np.float16, np.int8, np.uint8, ml_dtypes.bfloat16])
def test_a_scan_keeps_narrow_numbers_and_widens_for_others(dtype):
    model = KNeighborsRegressor(algorithm="brute").fit(X.astype(dtype), y)
    assert model.index_.nbytes == knnrs.BruteForce(X.astype(dtype)).nbytes
    assert model.index_.nbytes < knnrs.BruteForce(X.astype(np.float32) / 3).nbytes
    assert model.index_.data.dtype == (np.float32 if dtype is ml_dtypes.bfloat16 else dtype)
    model.partial_fit(Q, y[:9])
    assert not model.kneighbors(Q, 1)[0].any()


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int16, np.uint8])
def test_outlier_factors_are_float32_only_for_float32(dtype, algorithm):
    model = knnrs.LocalOutlierFactor(algorithm=algorithm, novelty=True).fit(X.astype(dtype))
    expected = np.float32 if dtype is np.float32 else np.float64
    assert model.negative_outlier_factor_.dtype == expected
    assert model.score_samples(X.astype(dtype)).dtype == expected


@pytest.mark.parametrize("form", [np.array, csr_array])
class TestInnerProduct:
    def test_the_largest_products_come_first(self, form):
        model = NearestNeighbors(radius=-20, metric="inner_product").fit(form(X))
        products = X[:9] @ X.T
        distances, rows = model.kneighbors(form(X[:9]))
        assert_array_equal(rows, np.argsort(-products, kind="stable")[:, :5])
        assert_array_equal(distances, np.sort(-products)[:, :5])
        assert_array_equal(model.radius_neighbors_graph(form(X[:9])).toarray(), products >= 20)

    def test_a_graph_has_each_rows_own_product(self, form):
        options = {"mode": "distance", "metric": "inner_product", "include_self": True}
        graph = knnrs.kneighbors_graph(form(X), 2, **options)
        assert_array_equal(graph.diagonal(), -(X * X).sum(axis=1))
        graph = knnrs.radius_neighbors_graph(form(X), -20, **options)
        assert_array_equal(graph.toarray(), np.where(X @ X.T >= 20, -X @ X.T, 0))

    def test_votes_may_be_equal_or_by_a_function(self, form):
        for weights in ("uniform", np.negative):
            model = KNeighborsRegressor(2, weights=weights, metric="inner_product")
            model.fit(form([[1], [3], [-9]]), [0, 4, 99])
            assert model.predict(form([[1]])) == (2 if weights == "uniform" else 3)


@pytest.mark.parametrize(
    "model",
    [
        *(kind(weights=weights) for kind in SUPERVISED for weights in ("distance", "gaussian")),
        knnrs.KNeighborsClassifierCV(weights=["uniform", "distance"]),
        knnrs.LocalOutlierFactor(),
        knnrs.KernelDensity(),
    ],
)
def test_what_needs_a_length_refuses_inner_product(model):
    with pytest.raises(ValueError, match="inner_product"):
        model.fit(knnrs.BruteForce(X, "inner_product"), y)
    with pytest.raises(ValueError, match="inner_product"):
        model.set_params(metric="inner_product").fit(X, y)


@pytest.mark.parametrize("metric", ["jaccard", "tanimoto", "inner_product", "cosine", "l1"])
def test_sparse_points_answer_as_dense_ones_while_they_grow(metric, tmp_path):
    points, queries = BITS * RANDOM.random(BITS.shape), ASKED * 0.7
    model = KNeighborsRegressor(metric=metric)
    for rows in np.split(np.arange(70), 10):
        model.partial_fit(csr_array(points[rows]), y[rows])
    expected = KNeighborsRegressor(metric=metric).fit(points, y).kneighbors(queries)
    for twin in round_trips(model, tmp_path):
        for form in (np.array, csr_array):
            assert_array_equal(twin.kneighbors(form(queries)), expected)
    assert metric in knnrs.VALID_METRICS_SPARSE["brute"]
