"""knnrs.dask gives the bits that the local estimators give, however the rows are chunked."""

import dask
import dask.array as da
import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import has_fit_parameter

import knnrs
from knnrs.dask import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors

from .helpers import (
    CLASSES,
    LATTICE,
    LAYOUTS,
    NOISE,
    QUERIES,
    VALUES,
    WEIGHTS,
    assert_same,
    assert_same_lists,
    chunked,
    twins,
    with_value,
)

WIDE = np.random.default_rng(1).integers(0, 100, (300, 40))
BITS = WIDE < 30

BOTH_KINDS_OF_SHARD = pytest.mark.parametrize(
    "algorithm", ["auto", "brute"], ids=["regions", "chunks"]
)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@BOTH_KINDS_OF_SHARD
def test_the_chunks_do_not_change_the_neighbours(layout, algorithm):
    ours, local = twins(
        NearestNeighbors, LATTICE, layout=layout, n_neighbors=9, algorithm=algorithm
    )
    assert_same(ours.kneighbors(layout(QUERIES)), local.kneighbors(QUERIES))
    assert_same(ours.kneighbors(QUERIES, 300), local.kneighbors(QUERIES, 300))
    assert_same(ours.kneighbors(QUERIES[:0], 1, False), local.kneighbors(QUERIES[:0], 1, False))
    assert (ours.n_samples_fit_, ours.n_features_in_) == (300, 3)


@pytest.mark.parametrize("k", [1, 9, 299])
@BOTH_KINDS_OF_SHARD
def test_a_row_is_not_its_own_neighbour_but_its_copies_are(k, algorithm):
    ours, local = twins(NearestNeighbors, LATTICE, n_neighbors=k, algorithm=algorithm)
    assert_same(ours.kneighbors(), local.kneighbors())


@pytest.mark.parametrize("queries", [QUERIES, None], ids=["given", "own"])
@BOTH_KINDS_OF_SHARD
def test_max_distance_leaves_places_unfilled_as_on_an_index(queries, algorithm):
    model = NearestNeighbors(12, algorithm).fit(chunked(LATTICE))
    index = knnrs.KDTree(LATTICE)
    each = np.arange(300 if queries is None else 70) % 4 / 2
    for limit, given in [(0, 0), (1, 1), (np.inf, np.inf), (each, each), (each, chunked(each, 33))]:
        expected = index.query(queries, 12, max_distance=limit)
        assert_same(model.kneighbors(queries, max_distance=given), expected)


@pytest.mark.parametrize("queries", [QUERIES, QUERIES[:0], None], ids=["given", "none", "own"])
@BOTH_KINDS_OF_SHARD
def test_a_radius_search_gives_the_local_results_in_order(queries, algorithm):
    ours, local = twins(NearestNeighbors, LATTICE, algorithm=algorithm, radius=1.5)
    each = np.arange(300 if queries is None else len(queries)) % 5 / 2 - 0.5
    for radius, given in [(None, None), (0, 0), (np.inf, np.inf), (each, chunked(each, 33))]:
        expected = local.radius_neighbors(queries, radius, sort_results=True)
        assert_same_lists(ours.radius_neighbors(queries, given), expected)
        counts = np.fromiter(map(len, expected[1]), np.intp)
        assert_same(ours.radius_neighbors(queries, given, count_only=True), counts)
    assert_same_lists([ours.radius_neighbors(queries, each, return_distance=False)], expected[1:])


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "russellrao", "inner_product"])
def test_a_row_leaves_itself_out_of_a_count_whether_or_not_it_is_within_the_radius(metric):
    points = np.tile(LATTICE, (4, 40))  # So wide that the rows are queried a part at a time.
    ours, local = twins(NearestNeighbors, points, layout=np.asarray, metric=metric)
    counts = ours.radius_neighbors(None, 0.2, count_only=True)
    assert counts.numblocks[0] > 1
    assert_same(counts, local.index_.query_radius(None, 0.2, count_only=True))
    assert_same(ours.kneighbors(), local.kneighbors())


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "params",
    [
        *({"algorithm": algorithm} for algorithm in ["kd_tree", "ball_tree", "brute"]),
        *({"metric": name} for name in ["cosine", "canberra", "seuclidean", "mahalanobis"]),
        {"p": 3, "metric_params": {"w": [1, 2, 3]}},
        {"metric": "seuclidean", "metric_params": {"V": [1, 2, 3]}},
        {"metric": "mahalanobis", "metric_params": {"V": np.cov(NOISE.T)}},
        {"metric": "inner_product"},
        {"metric": "gower", "metric_params": {"categorical": [2], "w": [1, 2, 3]}},
        {"metric": lambda x, y: abs(x - y).sum()},
    ],
)
def test_every_shard_measures_as_the_local_index_does(params, dtype):
    points = NOISE.astype(dtype)
    ours, local = twins(NearestNeighbors, points, **params)
    assert_same(ours.kneighbors(NOISE[:20] + 0.1), local.kneighbors(NOISE[:20] + 0.1))
    assert ours.effective_metric_ == local.effective_metric_
    np.testing.assert_equal(ours.effective_metric_params_, local.effective_metric_params_)


@pytest.mark.parametrize(
    ("points", "params"),
    [
        (BITS, {"metric": "tanimoto"}),
        (BITS, {"metric": "hamming"}),
        (np.packbits(BITS, axis=1), {"metric": "hamming", "metric_params": {"packed": True}}),
        (np.packbits(BITS, axis=1), {"metric": "jaccard", "metric_params": {"packed": True}}),
        (WIDE.astype(np.float16), {"metric": "cosine"}),
        (WIDE.astype(np.int8), {"metric": "inner_product"}),
        (WIDE.astype(np.uint8), {}),
        (NOISE.astype(np.float16), {}),
        (NOISE.astype(ml_dtypes.bfloat16), {}),
        (BITS[:, :3], {"metric": "manhattan"}),
        (np.vstack([BITS[:200], WIDE[200:] % 3]), {"metric": "hamming"}),
        (WIDE, {"metric": "tanimoto"}),
        (LATTICE.astype(np.int8), {"p": 1}),
        (np.where(LATTICE > 2, np.nan, NOISE)[np.argsort(LATTICE[:, 0])], {"metric": "gower"}),
    ],
)
def test_bits_narrow_numbers_and_gaps_give_the_local_answers(points, params):
    ours, local = twins(NearestNeighbors, points, **params)
    assert_same(ours.kneighbors(chunked(points[:40], 25)), local.kneighbors(points[:40]))
    assert_same(ours.kneighbors(), local.kneighbors())
    np.testing.assert_equal(ours.effective_metric_params_, local.effective_metric_params_)


def test_a_table_in_memory_is_fitted_as_it_is():
    table = pd.DataFrame({"size": NOISE[:, 0], "kind": CLASSES.astype(str)})
    ours, local = twins(KNeighborsRegressor, table, VALUES, layout=lambda X: X, metric="gower")
    assert_same(ours.predict(table[::7]), local.predict(table[::7]))
    with pytest.raises(TypeError, match="must hold numbers"):
        ours.predict(da.zeros((5, 2)))


def test_rows_at_an_infinite_distance_come_last_in_order():
    points = np.where(NOISE[:, :1] > 0, [np.nan, 1, 1], [1, np.nan, np.nan]) * LATTICE
    ours, local = twins(NearestNeighbors, points, metric="nan_euclidean", n_neighbors=250)
    assert_same(ours.kneighbors(points[:9]), local.kneighbors(points[:9]))


@pytest.mark.parametrize("sample_weight", [None, WEIGHTS], ids=["equal", "weighted"])
@pytest.mark.parametrize(
    ("y", "params"),
    [
        (CLASSES, {}),
        (CLASSES, {"weights": "distance", "class_weight": "balanced"}),
        (CLASSES, {"n_neighbors": 4, "tie_break": "nearest", "class_weight": {0: 0, 9: 3}}),
        (CLASSES.astype(str), {"weights": lambda distances: np.exp(-distances)}),
        (CLASSES, {"weights": "epanechnikov", "algorithm": "brute"}),
        (CLASSES, {"weights": "gaussian", "bandwidth": 0.5}),
        (CLASSES.astype(str).astype(object), {"n_neighbors": 2}),
        (np.column_stack([CLASSES, np.arange(300)]), {"class_weight": "balanced"}),
    ],
)
def test_the_classifier_votes_as_the_local_one(y, params, sample_weight):
    ours, local = twins(KNeighborsClassifier, LATTICE, y, sample_weight, **params)
    np.testing.assert_equal(ours.classes_, local.classes_)
    for queries in [QUERIES, QUERIES[:0], None]:
        assert_same(ours.predict(queries), local.predict(queries))
        assert_same(ours.predict_proba(queries), local.predict_proba(queries))


@pytest.mark.parametrize("sample_weight", [None, WEIGHTS], ids=["equal", "weighted"])
@pytest.mark.parametrize("weights", ["uniform", "distance", "linear"])
@pytest.mark.parametrize("y", [VALUES[:, 0], VALUES[:, :1], VALUES, CLASSES])
def test_the_regressor_averages_as_the_local_one(y, weights, sample_weight):
    ours, local = twins(
        KNeighborsRegressor, LATTICE, y, sample_weight, n_neighbors=20, weights=weights
    )
    queries = chunked(QUERIES, (1, 69))
    assert_same(ours.predict(queries, return_std=True), local.predict(QUERIES, return_std=True))
    assert_same(ours.predict(None), local.predict(None))


def test_a_kernel_takes_its_bandwidth_from_the_last_neighbour_if_there_is_no_next():
    ours, local = twins(KNeighborsRegressor, NOISE, VALUES, n_neighbors=299, weights="gaussian")
    assert_same(ours.predict(None), local.predict(None))
    assert_same(ours.predict(QUERIES), local.predict(QUERIES))


@pytest.mark.parametrize("kind", [KNeighborsClassifier, KNeighborsRegressor])
@pytest.mark.parametrize("points", [LATTICE, chunked(LATTICE)], ids=["in memory", "chunked"])
@pytest.mark.parametrize("layout", [*LAYOUTS.values(), list, pd.Series])
def test_targets_need_not_be_chunked_as_the_points_are(kind, points, layout):
    ours = kind().fit(points, layout(CLASSES), layout(WEIGHTS))
    local = getattr(knnrs, kind.__name__)().fit(LATTICE, CLASSES, WEIGHTS)
    assert_same(ours.predict(QUERIES), local.predict(QUERIES))
    expected = local.score(QUERIES, CLASSES[::4][:70], WEIGHTS[:70])
    score = ours.score(
        chunked(QUERIES, (2, 30, 38)), layout(CLASSES[::4][:70]), layout(WEIGHTS[:70])
    )
    assert score == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("sample_weight", [None, WEIGHTS], ids=["equal", "weighted"])
@pytest.mark.parametrize(
    ("kind", "y", "truth"),
    [
        (KNeighborsClassifier, CLASSES.astype(str), (CLASSES % 9).astype(str)),
        (KNeighborsClassifier, (VALUES > 0).astype(int), (VALUES > 0.5).astype(int)),
        (KNeighborsRegressor, VALUES, VALUES[::-1]),
        (KNeighborsRegressor, VALUES[:, 0] + 1e6, VALUES[:, :1] + 1e6),
        (KNeighborsRegressor, np.ones(300), np.ones(300)),
        (KNeighborsRegressor, VALUES, np.zeros((300, 2))),
    ],
)
def test_a_score_summed_by_blocks_is_the_local_one(kind, y, truth, sample_weight):
    ours, local = twins(kind, NOISE, y)
    expected = local.score(None, truth, sample_weight)
    assert ours.score(None, chunked(truth, 77), sample_weight) == pytest.approx(expected, rel=1e-9)


def test_arrays_with_one_source_compute_it_once():
    loaded = []

    def load(block):
        loaded.append(len(block))
        return block

    X = chunked(NOISE, 100).map_blocks(load, meta=NOISE[:0])
    KNeighborsRegressor().fit(X, 2 * X[:, 0], abs(X[:, 1]))
    assert sum(loaded) == 300


def test_results_are_lazy_and_computed_together_search_once():
    calls = []

    def metric(x, y):
        calls.append(1)
        return abs(x - y).sum()

    model = KNeighborsRegressor(metric=metric, algorithm="brute").fit(chunked(NOISE), CLASSES)
    calls.clear()
    distances, rows = model.kneighbors(QUERIES[:2])
    assert not calls
    dask.compute(distances, rows)
    assert len(calls) == 2 * 300
    model.score(QUERIES[:2], [0, 1])
    assert len(calls) == 4 * 300


def test_later_changes_to_the_arrays_or_the_model_leave_a_result_alone():
    points, targets, queries = NOISE.copy(), VALUES.copy(), QUERIES.copy()
    model = KNeighborsRegressor().fit(points, targets)
    predictions = model.predict(queries)
    points[:], targets[:], queries[:] = 0, 0, 0
    model.set_params(weights="distance").fit(LATTICE, CLASSES)
    assert_same(predictions, knnrs.KNeighborsRegressor().fit(NOISE, VALUES).predict(QUERIES))


@pytest.mark.parametrize("metric", ["euclidean", "mahalanobis", "canberra"])
@pytest.mark.parametrize(
    ("X", "y", "sample_weight"),
    [
        (with_value(NOISE, np.nan, 135, 250), CLASSES, WEIGHTS),
        (np.ma.masked_invalid(with_value(NOISE, np.nan, 135, 250)), CLASSES, WEIGHTS),
        (with_value(LATTICE.astype(int), 2**62 + 7, 135, 250), CLASSES, WEIGHTS),
        (NOISE, with_value(CLASSES, np.inf, 135, 250), WEIGHTS),
        (NOISE, np.ma.masked_array(CLASSES, np.isin(range(300), [135, 250])), WEIGHTS),
        (NOISE, CLASSES, with_value(WEIGHTS, -1, 135, 250)),
    ],
)
@pytest.mark.parametrize("kind", [KNeighborsClassifier, KNeighborsRegressor])
def test_the_first_bad_training_row_is_named_and_the_model_stays(kind, X, y, sample_weight, metric):
    model, local = twins(kind, LATTICE, CLASSES, metric=metric)
    with pytest.raises(ValueError, match=r"\brow 135\b"):
        model.fit(chunked(X), chunked(y), chunked(sample_weight))
    assert_same(model.predict(QUERIES), local.predict(QUERIES))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.fit(da.zeros((0, 3)), []), "0 sample"),
        (lambda m: m.fit(da.zeros(300), CLASSES), "2D"),
        (lambda m: m.fit(chunked(NOISE * 1j), CLASSES), "[Cc]omplex"),
        (lambda m: m.fit(scipy.sparse.csr_array(NOISE), CLASSES), "dense"),
        (lambda m: m.fit(chunked(NOISE).map_blocks(scipy.sparse.csr_matrix), CLASSES), "dense"),
        (lambda m: m.fit(dask.delayed(NOISE), CLASSES), "X must be a Dask array"),
        (lambda m: m.fit(chunked(NOISE), None), "requires y"),
        (lambda m: m.fit(chunked(NOISE), da.zeros(299)), "300 and 299"),
        (lambda m: m.fit(chunked(NOISE), CLASSES, da.ones(299)), "sample_weight must have"),
        (lambda m: m.fit(chunked(NOISE), CLASSES, da.zeros(300)), "weight of zero"),
        (lambda m: m.fit(chunked(NOISE), chunked(VALUES)), "continuous"),
        (lambda m: m.set_params(metric="precomputed").fit(NOISE, CLASSES), "precomputed"),
        (lambda m: m.set_params(metric="nearby").fit(NOISE, CLASSES), "nearby"),
        (lambda m: m.set_params(n_neighbors=0).fit(NOISE, CLASSES), "n_neighbors"),
        (lambda m: m.kneighbors(QUERIES, 301), "only 300 rows"),
        (lambda m: m.kneighbors(None, 300), "only 299 rows"),
        (lambda m: m.kneighbors(QUERIES, 2.5), "n_neighbors"),
        (lambda m: m.predict(da.zeros((5, 2))), "2 features"),
        (lambda m: m.predict(chunked(with_value(QUERIES, np.nan, 47), 20)).compute(), "row 47"),
        (lambda m: m.score(chunked(NOISE), with_value(CLASSES, np.nan, 135)), "row 135"),
        (lambda m: m.score(NOISE, np.column_stack([CLASSES, CLASSES])), "y has shape"),
        (lambda m: m.score(NOISE, CLASSES, 0), "weight is not zero"),
        (lambda m: m.score(NOISE[:0], []), "needs a query"),
        (lambda m: m.kneighbors(QUERIES, max_distance=[1, 2]), "max_distance must be one number"),
        (lambda m: m.kneighbors(QUERIES, max_distance=np.nan), "max_distance must be a number"),
        (
            lambda m: m.kneighbors(NOISE, max_distance=chunked(with_value(WEIGHTS, np.nan, 135)))[
                0
            ].compute(),
            "NaN in row 135",
        ),
        (
            lambda m: m.set_params(metric="gower").fit(
                chunked(with_value(NOISE, np.inf, 135, 250)), CLASSES
            ),
            "row 135",
        ),
        (
            lambda m: m.set_params(metric="inner_product", weights="distance").fit(NOISE, CLASSES),
            "needs a length",
        ),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(KNeighborsClassifier().fit(chunked(NOISE), CLASSES))


def test_the_estimators_follow_scikit_learns_conventions():
    assert is_classifier(KNeighborsClassifier())
    assert is_regressor(KNeighborsRegressor())
    for kind in [KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors]:
        assert kind().get_params().items() <= getattr(knnrs, kind.__name__)().get_params().items()
        with pytest.raises(NotFittedError):
            clone(kind().fit(NOISE, CLASSES)).kneighbors(QUERIES)
        assert not has_fit_parameter(kind(), "sample_weight")
        assert all(f"\n{name} : " in kind.__doc__ for name in kind().get_params())
    model = NearestNeighbors().fit(pd.DataFrame(NOISE, columns=list("abc")))
    with pytest.raises(ValueError, match="feature names"):
        model.kneighbors(pd.DataFrame(QUERIES, columns=list("cba")))
