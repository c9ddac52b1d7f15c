"""Both clusterers behave as estimators do, refuse bad input, and keep within their memory."""

import inspect
import io
import pickle
import signal
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from indexes.oracle import distances
from indexes.processes import in_new_process, linux_only, memory_in_use, posix_only
from indexes.samples import seeded
from indexes.test_processes import cpu_seconds_to_stop
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array, issparse
from sklearn.datasets import make_blobs
from sklearn.utils.estimator_checks import parametrize_with_checks

import knnrs
from knnrs import DBSCAN, HDBSCAN

X = make_blobs(120, centers=3, cluster_std=0.4, random_state=0)[0]
TABLE = distances(X, X)
FRAME = pd.DataFrame({"size": [1, 2, None, 50, 51, 52], "colour": [*"rrrbbb"]})
each_clusterer = pytest.mark.parametrize("kind", [DBSCAN, HDBSCAN])


def fitted_attributes(model):
    values = {name: value for name, value in vars(model).items() if name.endswith("_")}
    return {name: v.toarray() if issparse(v) else v for name, v in values.items()}


@parametrize_with_checks([DBSCAN(), HDBSCAN()])
def test_the_conventions_of_estimators(estimator, check):
    check(estimator)


@each_clusterer
def test_the_parameters_and_defaults_are_scikit_learns(kind):
    def parameters(kind):
        return [
            (name, given.kind, None if name in ("leaf_size", "copy") else given.default)
            for name, given in inspect.signature(kind).parameters.items()
        ]

    assert parameters(kind) == parameters(getattr(sklearn.cluster, kind.__name__))


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (DBSCAN(), pd.DataFrame(X, columns=["a", "b"])),
        (DBSCAN(), X.round().astype(int)),
        (DBSCAN(), csr_array(X)),
        (DBSCAN(1e-9), X),
        (DBSCAN(0.1, min_samples=3, metric="gower"), FRAME.dropna()),
        (HDBSCAN(3, metric="gower", store_centers="medoid"), FRAME),
        (DBSCAN(metric="precomputed"), TABLE),
        (HDBSCAN(store_centers="both"), np.vstack([X, [np.nan, 0], [np.inf, 0]])),
        (HDBSCAN(metric="precomputed"), TABLE),
    ],
)
def test_files_and_pickles_keep_the_fit(model, data, tmp_path):
    model.fit(data).save(tmp_path / "model")
    assert b"knnrs._" not in pickle.dumps(model)
    for twin in [knnrs.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]:
        assert twin.get_params() == model.get_params()
        np.testing.assert_equal(fitted_attributes(twin), fitted_attributes(model))
        if isinstance(model, HDBSCAN):
            assert_array_equal(twin.dbscan_clustering(0.4), model.dbscan_clustering(0.4))


@each_clusterer
@pytest.mark.parametrize(
    ("params", "data", "message"),
    [
        ({"min_samples": 0}, X, "min_samples must be"),
        ({"metric": "inner_product"}, X, "inner_product"),
        ({"metric": "nearness"}, X, "nearness"),
        ({"metric": "precomputed"}, X, r"has shape \(120, 2\)"),
        ({"metric": "precomputed"}, -TABLE, "Negative values"),
        ({"metric": "precomputed"}, TABLE * np.nan, "nan values"),
        ({"metric": "precomputed", "algorithm": "kd_tree"}, TABLE, "not a valid metric"),
        ({}, np.empty((0, 2)), "0 sample"),
    ],
)
def test_a_refused_fit_leaves_the_last_one(kind, params, data, message):
    model = kind().fit(X)
    labels = model.labels_
    with pytest.raises(ValueError, match=message):
        model.set_params(**params).fit(data)
    assert model.labels_ is labels


def test_a_table_is_clustered_as_it_is():
    flat = DBSCAN(0.1, min_samples=3, metric="gower").fit(FRAME)
    nested = HDBSCAN(3, metric="gower", store_centers="medoid").fit(FRAME)
    assert flat.labels_.tolist() == nested.labels_.tolist() == [0, 0, 0, 1, 1, 1]
    assert flat.components_[-1].tolist() == [52, "b"]
    assert nested.medoids_[-1].tolist() == [51, "b"]
    with pytest.raises(ValueError, match="no mean"):
        nested.set_params(store_centers="both").fit(FRAME)


@each_clusterer
def test_an_index_that_omits_rows_gives_labels_in_the_order_of_its_ids(kind):
    holes = np.insert(X, [0, 50, 50], np.nan, axis=0)
    tree = knnrs.KDTree(holes, nan_policy="omit")
    assert_array_equal(kind().fit_predict(tree), kind().fit_predict(holes[tree.ids]))


@each_clusterer
def test_an_index_may_not_contradict_the_metric(kind):
    with pytest.raises(ValueError, match="contradict"):
        kind(metric="cosine").fit(knnrs.KDTree(X))


@pytest.mark.parametrize("weights", [[1], np.ones((120, 2)), np.full(120, np.nan), 0, "heavy"])
def test_bad_weights_are_refused(weights):
    with pytest.raises((TypeError, ValueError), match="sample_weight"):
        DBSCAN().fit(X, sample_weight=weights)


@pytest.mark.parametrize(
    ("params", "data", "message"),
    [
        ({}, X[:1], "more than one sample"),
        ({"min_samples": 121}, X, "must be at most"),
        ({"metric": "precomputed"}, np.triu(TABLE), "asymmetric"),
        ({"metric": "precomputed"}, csr_array(np.triu(TABLE)), "asymmetric"),
        ({"metric": "precomputed"}, csr_array(TABLE * (TABLE < 0.1)), "fewer than 5"),
        ({"metric": "precomputed"}, csr_array(np.kron(np.eye(2), TABLE)), "disconnected"),
        ({"metric": "precomputed", "store_centers": "both"}, TABLE, "Cannot store centers"),
    ],
)
def test_what_only_hdbscan_refuses(params, data, message):
    with pytest.raises(ValueError, match=message):
        HDBSCAN(**params).fit(data)


def most_bytes_per_point():
    points = seeded().random((60_000, 2))
    before = memory_in_use("VmHWM")
    DBSCAN(0.5, n_jobs=2).fit(points)
    HDBSCAN(min_samples=200, n_jobs=2).fit(points)
    DBSCAN(0.5, n_jobs=2).fit(csr_array(points[:4000]))
    HDBSCAN(n_jobs=2).fit(csr_array(points[:4000]))
    return (memory_in_use("VmHWM") - before) / len(points)


@linux_only
def test_memory_does_not_grow_with_the_neighbourhoods():
    assert in_new_process(most_bytes_per_point) < 400


@each_clusterer
def test_a_long_fit_shows_a_bar(kind):
    pauses = [0.3] * 4

    def slow_at_first(x, y):
        time.sleep(pauses.pop() if pauses else 0)
        return abs(x[0] - y[0])

    screen = io.StringIO()
    with knnrs.progress(file=screen):
        kind(metric=slow_at_first, algorithm="brute", n_jobs=1).fit(X)
    assert "100%" in screen.getvalue()


def interrupt_clustering():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    points = seeded().random((200_000, 24), "f4")
    calls = [
        partial(DBSCAN(0.8, n_jobs=1).fit, knnrs.KDTree(points, n_jobs=1)),
        partial(HDBSCAN(50, n_jobs=1).fit, knnrs.BruteForce(points, n_jobs=1)),
        knnrs.BallTree(points, n_jobs=1).spanning_tree,
    ]
    return max(map(cpu_seconds_to_stop, calls))


@posix_only
def test_ctrl_c_stops_a_long_fit():
    assert in_new_process(interrupt_clustering) < 0.2


@each_clusterer
def test_a_distance_below_zero_by_rounding_counts_as_zero(kind):
    table = TABLE - 1e-7 * np.eye(len(TABLE))
    model = kind(metric="precomputed")
    assert_array_equal(model.fit_predict(table), model.fit_predict(TABLE))
    assert table[0, 0] < 0


@each_clusterer
def test_repeated_entries_of_a_graph_are_summed(kind):
    graph = csr_array(TABLE)
    parts = graph.data.repeat(2) / 2, graph.indices.repeat(2), 2 * graph.indptr
    model = kind(min_samples=20, metric="precomputed")
    assert_array_equal(model.fit_predict(csr_array(parts)), model.fit_predict(graph))
