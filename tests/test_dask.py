"""knnrs.dask gives the bits that the local estimators give, however the rows are chunked."""

import os
import pickle
import warnings
from collections import Counter
from itertools import chain

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from dask.sizeof import sizeof
from distributed import Client, LocalCluster, wait
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError

import knnrs
from knnrs.dask import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors

RNG = np.random.default_rng(0)
LATTICE = RNG.integers(0, 4, (300, 3)).astype(float)  # Every query has ties across chunks.
NOISE = RNG.normal(size=(300, 3)) * [1, 10, 0.1] + [0, 1e3, 0]
QUERIES = RNG.integers(0, 8, (70, 3)) / 2
CLASSES = np.sort(RNG.integers(0, 5, 300) ** 2)  # Most chunks lack most classes.
VALUES = RNG.normal(size=(300, 2))
WEIGHTS = RNG.random(300) * (RNG.random(300) > 0.2) * (np.arange(300) >= 3)
RAGGED = (1, 0, 2, 130, 0, 4, 163, 0)


def chunked(array, sizes=RAGGED):
    return da.from_array(array, (sizes, *array.shape[1:]))


def of_unknown_size(array):
    padded = da.from_array(np.concatenate([array, array[:50]]), (100, *array.shape[1:]))
    return padded[da.arange(len(padded), chunks=100) < len(array)]


LAYOUTS = {
    "in memory": np.asarray,
    "one chunk": lambda array: da.from_array(array, -1),
    "ragged": lambda array: chunked(array, (1, 0, 2, len(array) - 7, 4, 0)),
    "smaller than k": lambda array: chunked(array, 4),
    "chunked columns": lambda array: da.from_array(array, (45, 2)[: array.ndim]),
    "unknown sizes": of_unknown_size,
}


def twins(kind, X, *targets, layout=chunked, **params):
    """The Dask estimator and the local one, fitted on the same rows."""
    lazy = [None if array is None else layout(array) for array in (X, *targets)]
    return kind(**params).fit(*lazy), getattr(knnrs, kind.__name__)(**params).fit(X, *targets)


def assert_same(lazy, expected):
    """One lazy array, or several, has the declared shape and type, and the expected bits."""
    if not isinstance(expected, tuple | list):
        lazy, expected = [lazy], [expected]
    for array, computed, wanted in zip(lazy, dask.compute(*lazy), expected, strict=True):
        assert (array.shape, array.dtype) == (wanted.shape, wanted.dtype)
        assert_array_equal(computed, wanted, strict=True)


def with_value(array, value, *rows):
    spoiled = array.astype(np.result_type(array, np.asarray(value)))
    spoiled[list(rows)] = value
    return spoiled


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_the_chunks_do_not_change_the_neighbours(layout):
    ours, local = twins(NearestNeighbors, LATTICE, layout=layout, n_neighbors=9)
    assert_same(ours.kneighbors(layout(QUERIES)), local.kneighbors(QUERIES))
    assert_same(ours.kneighbors(QUERIES, 300), local.kneighbors(QUERIES, 300))
    assert_same(ours.kneighbors(QUERIES[:0], 1, False), local.kneighbors(QUERIES[:0], 1, False))
    assert (ours.n_samples_fit_, ours.n_features_in_) == (300, 3)


@pytest.mark.parametrize("k", [1, 9, 299])
def test_a_row_is_not_its_own_neighbour_but_its_copies_are(k):
    ours, local = twins(NearestNeighbors, LATTICE, n_neighbors=k)
    assert_same(ours.kneighbors(), local.kneighbors())


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "params",
    [
        *({"algorithm": algorithm} for algorithm in ["kd_tree", "ball_tree", "brute"]),
        *({"metric": name} for name in ["cosine", "canberra", "seuclidean", "mahalanobis"]),
        {"p": 3, "metric_params": {"w": [1, 2, 3]}},
        {"metric": "seuclidean", "metric_params": {"V": [1, 2, 3]}},
        {"metric": lambda x, y: abs(x - y).sum()},
    ],
)
def test_every_shard_measures_as_the_local_index_does(params, dtype):
    points = NOISE.astype(dtype)
    ours, local = twins(NearestNeighbors, points, **params)
    assert_same(ours.kneighbors(NOISE[:20] + 0.1), local.kneighbors(NOISE[:20] + 0.1))
    assert ours.effective_metric_ == local.effective_metric_
    np.testing.assert_equal(ours.effective_metric_params_, local.effective_metric_params_)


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
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("y", [VALUES[:, 0], VALUES[:, :1], VALUES, CLASSES])
def test_the_regressor_averages_as_the_local_one(y, weights, sample_weight):
    ours, local = twins(
        KNeighborsRegressor, LATTICE, y, sample_weight, n_neighbors=20, weights=weights
    )
    queries = chunked(QUERIES, (1, 69))
    assert_same(ours.predict(queries, return_std=True), local.predict(QUERIES, return_std=True))
    assert_same(ours.predict(None), local.predict(None))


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


@pytest.mark.parametrize("metric", ["euclidean", "mahalanobis"])
@pytest.mark.parametrize(
    ("X", "y", "sample_weight"),
    [
        (with_value(NOISE, np.nan, 135, 250), CLASSES, WEIGHTS),
        (NOISE, with_value(CLASSES, np.inf, 135, 250), WEIGHTS),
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
        (lambda m: m.save("model.knnrs"), "cannot save"),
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
    model = NearestNeighbors().fit(pd.DataFrame(NOISE, columns=list("abc")))
    with pytest.raises(ValueError, match="feature names"):
        model.kneighbors(pd.DataFrame(QUERIES, columns=list("cba")))


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    # With no stealing, where a task runs does not depend on how busy the machine is.
    with dask.config.set({"distributed.scheduler.work-stealing": False}):
        cluster = LocalCluster(host="127.0.0.1", **options)
    with cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=120)
        yield client
        client.wait_for_workers(2, timeout=120)  # One that died must not start during shutdown.


@pytest.fixture
def die(tmp_path):
    """A function that ends the first worker to call it, which one must."""
    obituary, this_process = tmp_path / "died", os.getpid()

    def die():
        if os.getpid() != this_process and not obituary.exists():
            obituary.touch()
            os._exit(1)

    yield die
    assert obituary.exists()


def shards_on(dask_worker):
    """The size that Dask sees, and the index's rows, size and threads, for each shard here."""
    shards = [value for value in dask_worker.data.values() if type(value).__name__ == "Shard"]
    indexes = [(sizeof(shard), shard.search.index) for shard in shards]
    return [(seen, len(index), index.nbytes, index.n_jobs) for seen, index in indexes]


def shards_of_size(client, n_rows):
    """For each worker, its shards of this many rows. An earlier test's may linger."""
    held = client.run(shards_on).items()
    return {worker: [s for s in shards if s[1] == n_rows] for worker, shards in held}


@pytest.mark.parametrize("layout", ["in memory", "ragged", "chunked columns", "unknown sizes"])
def test_a_cluster_gives_the_local_answers(client, layout):
    layout = LAYOUTS[layout]
    params = {"weights": "distance", "metric": "mahalanobis", "layout": layout}
    queries = layout(QUERIES)
    ours, local = twins(KNeighborsClassifier, LATTICE, CLASSES, WEIGHTS, **params)
    assert_same(ours.kneighbors(), local.kneighbors())
    assert_same(ours.predict(queries), local.predict(QUERIES))
    assert_same(ours.predict_proba(queries), local.predict_proba(QUERIES))
    ours, local = twins(KNeighborsRegressor, LATTICE, VALUES, **params)
    assert_same(ours.predict(queries, return_std=True), local.predict(QUERIES, return_std=True))


def test_a_cluster_names_a_bad_row_by_its_global_number(client):
    with pytest.raises(ValueError, match=r"\brow 135\b") as refusal:
        NearestNeighbors().fit(chunked(with_value(NOISE, np.nan, 135, 250)))
    assert refusal.value.row == 135
    rows = NearestNeighbors().fit(NOISE).kneighbors(chunked(with_value(QUERIES, np.inf, 47), 20))[1]
    with pytest.raises(ValueError, match=r"\brow 47\b"):
        rows.compute()


def test_the_shards_stay_on_the_workers_and_dask_knows_their_size(client):
    X = da.random.default_rng(0).random((200_000, 3), chunks=(25_000, 3)).persist()
    wait(X)
    homes = Counter(worker for (worker,) in client.who_has(X).values())
    model = KNeighborsClassifier().fit(X, (X[:, 0] > 0.5).astype(int))
    assert len(pickle.dumps(model)) < 25_000
    held = shards_of_size(client, 25_000)
    assert Counter({worker: len(shards) for worker, shards in held.items()}) == homes
    for seen, _, index_bytes, n_threads in chain.from_iterable(held.values()):
        assert 25_000 * 3 * 8 <= index_bytes <= seen <= 1.1 * index_bytes
        assert n_threads == 1


def test_points_in_memory_go_to_every_worker_and_all_search(client):
    points = np.random.default_rng(0).random((1_300_000, 1))  # Dask warns of graphs over 10 MB.
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Sending large graph")
        model = KNeighborsClassifier().fit(points, np.arange(len(points)) % 3)
    queries = da.random.default_rng(1).random((4_000, 1), chunks=(500, 1))
    rows = model.kneighbors(queries, return_distance=False).persist()
    wait(rows)
    held = shards_of_size(client, len(points))
    assert all(held.values())
    assert set(chain.from_iterable(client.who_has(rows).values())) == set(held)
    assert_same(rows, knnrs.KDTree(points).query(queries.compute(), 5)[1])


def test_a_model_that_outlives_its_client_says_so(cluster):
    with Client(cluster):
        model = NearestNeighbors().fit(chunked(NOISE))
    with pytest.raises(NotFittedError, match="client was closed"):
        model.kneighbors(QUERIES)


def test_a_worker_may_die_in_the_middle_of_a_fit(client, die):
    def load(block):
        if len(block) == 163:
            die()
        return block

    points = chunked(LATTICE).map_blocks(load, meta=LATTICE[:0])
    ours = KNeighborsClassifier().fit(points, chunked(CLASSES))
    assert_same(
        ours.predict(QUERIES), knnrs.KNeighborsClassifier().fit(LATTICE, CLASSES).predict(QUERIES)
    )


@pytest.mark.parametrize("layout", [np.asarray, chunked], ids=["in memory", "chunked"])
def test_a_worker_may_die_in_the_middle_of_a_search(client, layout, die):
    queries = with_value(QUERIES, 9, 47)

    def deadly_metric(x, y):
        """The first worker to reach row 47 dies, with its shards and its results so far."""
        if 9 in (x[0], y[0]):
            die()
        return abs(x - y).sum()

    ours, local = twins(KNeighborsClassifier, LATTICE, CLASSES, layout=layout, metric=deadly_metric)
    assert_same(ours.predict_proba(chunked(queries, 10)), local.predict_proba(queries))
    assert_same(ours.kneighbors(queries), local.kneighbors(queries))
