"""Changing the import changes no result, and the estimators work with the rest of scikit-learn."""

import inspect

import numpy as np
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.cluster import DBSCAN
from sklearn.datasets import load_wine, make_blobs
from sklearn.manifold import TSNE, Isomap
from sklearn.metrics import DistanceMetric, pairwise_distances
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import knnrs

from .naive import ESTIMATORS, SUPERVISED, answer, labels, make

RANDOM = np.random.default_rng(0)
X, Q = RANDOM.random((200, 4)), RANDOM.random((40, 4))
BLOBS = make_blobs(120, centers=3, random_state=0)[0]


def theirs(kind):
    return getattr(sklearn.neighbors, kind.__name__)


def expected_failures(model):
    if isinstance(model, knnrs.RadiusNeighborsClassifier) and model.radius == 1:
        reason = "a query with no neighbour is an error; a wider radius passes"
        return {
            "check_class_weight_classifiers": reason,
            "check_classifiers_one_label_sample_weights": reason,
        }
    return {}


@parametrize_with_checks(
    [
        *(kind() for kind in ESTIMATORS),
        knnrs.LocalOutlierFactor(novelty=True),
        knnrs.KNeighborsClassifier(weights="distance", tie_break="nearest"),
        knnrs.RadiusNeighborsClassifier(1000, weights="distance"),
    ],
    expected_failed_checks=expected_failures,
)
def test_the_conventions_of_estimators(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "ours",
    [*ESTIMATORS, knnrs.kneighbors_graph, knnrs.radius_neighbors_graph],
)
def test_the_same_parameters_and_defaults(ours):
    additions = {"class_weight", "tie_break"} | ({"bandwidth"} if ours in SUPERVISED else set())

    def parameters(function):
        return [
            (name, parameter.kind, None if name == "leaf_size" else parameter.default)
            for name, parameter in inspect.signature(function).parameters.items()
            if name not in additions
        ]

    assert parameters(ours) == parameters(theirs(ours))


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_the_same_fitted_attributes_and_answers(kind):
    params = {"radius": 0.6} if "Radius" in kind.__name__ else {}
    ours, other = (make(each, **params).fit(X, labels(len(X))) for each in (kind, theirs(kind)))
    assert_allclose(answer(ours, Q), answer(other, Q), rtol=1e-9)
    for name, value in vars(other).items():
        if name.endswith("_") and not name.startswith("_") and name != "tree_":
            assert getattr(ours, name) == pytest.approx(value), name


@pytest.mark.parametrize("metric", sorted(sklearn.neighbors.VALID_METRICS["brute"]))
@pytest.mark.filterwarnings("ignore:Data was converted to boolean")
def test_the_same_distances_under_every_metric(metric):
    points, queries = X[:, :2] if metric == "haversine" else X, Q[:, :2]
    if metric != "haversine":
        random = np.random.default_rng(1)
        points, queries = (random.random((n, 30)) * (random.random((n, 30)) < 0.5) for n in (80, 9))
    if metric == "precomputed":
        points, queries = pairwise_distances(points), pairwise_distances(queries, points)
    params = {
        "seuclidean": {"V": points.var(axis=0, ddof=1)},
        "mahalanobis": {"VI": np.linalg.pinv(np.cov(points.T))},
    }.get(metric)
    other = sklearn.neighbors.NearestNeighbors(
        algorithm="brute", metric=metric, metric_params=params
    )
    ours = knnrs.NearestNeighbors(metric=metric).fit(points)
    assert_allclose(ours.kneighbors(queries)[0], other.fit(points).kneighbors(queries)[0])


@pytest.mark.parametrize(
    "metric", sorted({*sklearn.neighbors.VALID_METRICS_SPARSE["brute"]} - {"precomputed"})
)
def test_the_same_distances_under_every_sparse_metric(metric):
    points, queries = csr_array(X * (X > 0.2)), csr_array(Q * (Q > 0.2))
    kind = knnrs.NearestNeighbors
    ours, other = (each(metric=metric).fit(points) for each in (kind, theirs(kind)))
    assert_allclose(ours.kneighbors(queries)[0], other.kneighbors(queries)[0], atol=1e-12)
    assert metric in knnrs.VALID_METRICS_SPARSE["brute"]


@pytest.mark.parametrize(
    "params",
    [
        {"p": 1},
        {"p": 3},
        {"p": np.inf},
        {"p": 0.5},
        {"p": 3, "metric_params": {"w": np.array([1.0, 2, 3, 4])}},
        {"p": None, "metric_params": {"p": 1.5}},
        {"metric": "l1"},
        {"metric": DistanceMetric.get_metric("chebyshev")},
        {"metric": DistanceMetric.get_metric("minkowski", p=3)},
        {"metric": lambda a, b, scale: scale * abs(a - b).sum(), "metric_params": {"scale": 2}},
    ],
)
@pytest.mark.filterwarnings("ignore:Mind that for 0 < p < 1")
def test_every_way_to_name_a_metric(params):
    kind = knnrs.KNeighborsRegressor
    ours, other = (each(**params).fit(X[:60], X[:60, 0]) for each in (kind, theirs(kind)))
    assert_allclose(ours.kneighbors(Q[:9]), other.kneighbors(Q[:9]))


def test_a_grid_search_over_a_pipeline():
    def search(kind):
        grid = {"n_neighbors": [1, 4, 9], "weights": ["uniform", "distance"], "p": [1, 2]}
        grid = {f"kneighborsclassifier__{name}": values for name, values in grid.items()}
        pipeline = make_pipeline(StandardScaler(), kind())
        return GridSearchCV(pipeline, grid, cv=3).fit(*load_wine(return_X_y=True))

    ours, other = search(knnrs.KNeighborsClassifier), search(theirs(knnrs.KNeighborsClassifier))
    assert_array_equal(ours.cv_results_["mean_test_score"], other.cv_results_["mean_test_score"])


def test_cross_validation_cuts_precomputed_distances_both_ways():
    y = labels(len(X))
    direct = cross_val_score(knnrs.KNeighborsClassifier(), X, y)
    model = knnrs.KNeighborsClassifier(metric="precomputed")
    assert_array_equal(cross_val_score(model, pairwise_distances(X), y), direct)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_clone_is_unfitted_and_alike(kind):
    model = make(kind, leaf_size=7).fit(X, labels(len(X)))
    twin = clone(model)
    assert twin.get_params() == model.get_params()
    assert not hasattr(twin, "index_")


def test_a_subclass_may_have_parameters_of_its_own():
    class Custom(knnrs.KNeighborsClassifier):
        def __init__(self, n_neighbors=1, mode="fast"):
            super().__init__(n_neighbors)
            self.mode = mode

    assert clone(Custom()).fit(X, labels(len(X))).score(X, labels(len(X))) == 1
    with pytest.raises(ValueError, match="n_neighbors"):
        Custom(0).fit(X, labels(len(X)))


@pytest.mark.filterwarnings("error")
def test_dbscan_takes_a_radius_graph():
    graph = knnrs.RadiusNeighborsTransformer(radius=0.7)
    chained = make_pipeline(graph, DBSCAN(0.7, metric="precomputed"))
    assert_array_equal(chained.fit_predict(BLOBS), DBSCAN(0.7).fit_predict(BLOBS))


@pytest.mark.parametrize(
    "embedding",
    [
        Isomap(n_neighbors=40, metric="precomputed", eigen_solver="dense"),
        TSNE(perplexity=5, metric="precomputed", init="random", max_iter=250, random_state=0),
    ],
    ids=["Isomap", "TSNE"],
)
def test_an_embedding_takes_a_graph(embedding):
    kind = knnrs.KNeighborsTransformer
    ours, other = (
        make_pipeline(each(n_neighbors=40), clone(embedding)).fit_transform(BLOBS)
        for each in (kind, theirs(kind))
    )
    assert_allclose(ours, other, atol=1e-6)


def test_graphs_follow_the_configured_sparse_interface():
    if "sparse_interface" not in sklearn.get_config():
        pytest.skip("this scikit-learn has one sparse interface")
    for interface in ("spmatrix", "sparray"):
        with sklearn.config_context(sparse_interface=interface):
            other = sklearn.neighbors.kneighbors_graph(X, 2)
            assert type(knnrs.kneighbors_graph(X, 2)) is type(other)
