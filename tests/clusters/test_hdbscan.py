"""HDBSCAN follows its definition, and gives scikit-learn's clusters where no distances tie."""

import numpy as np
import pytest
import sklearn.cluster
from indexes.oracle import distances
from indexes.samples import duplicates, lattice, noise, seeded, tight_clusters
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import make_blobs

import knnrs
from knnrs import HDBSCAN, KDTree

from . import naive

BLOBS = make_blobs(
    400, centers=7, cluster_std=[0.2, 0.3, 0.5, 0.6, 1, 1.2, 2], random_state=3, shuffle=True
)[0]


def both(X, **params):
    """Up to a `min_samples` of 2 the mutual reachability is the distance, so it has no ties."""
    params = {"min_samples": 2, "copy": True, **params}
    return HDBSCAN(**params).fit(X), sklearn.cluster.HDBSCAN(**params).fit(X)


def assert_as_in_sklearn(X, **params):
    ours, theirs = both(X, **params)
    assert_array_equal(ours.labels_, naive.by_first_row(theirs.labels_))
    assert_allclose(ours.probabilities_, theirs.probabilities_, atol=1e-9)


@pytest.mark.parametrize("alpha", [1, 0.7, 1.5])
@pytest.mark.parametrize("min_samples", [1, 4, 35])
@pytest.mark.parametrize("pattern", [noise, lattice, duplicates, tight_clusters])
def test_the_labels_are_those_of_the_definition(pattern, min_samples, alpha):
    X = pattern(seeded(pattern), 250, 2)
    table = distances(X, X)
    expected = naive.hdbscan(naive.reachability(table, min_samples, alpha), 6)
    model = HDBSCAN(6, min_samples, alpha=alpha)
    for algorithm in ["kd_tree", "ball_tree", "brute"]:
        assert_array_equal(model.set_params(algorithm=algorithm).fit_predict(X), expected)
    assert_array_equal(model.fit_predict(csr_array(X)), expected)
    assert_array_equal(model.set_params(metric="precomputed").fit_predict(table), expected)


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize(("smallest", "largest"), [(2, None), (10, None), (10, 50), (300, None)])
def test_clusters_are_chosen_as_in_scikit_learn(method, single, smallest, largest):
    for X in [BLOBS, noise(seeded(), 300, 2)]:
        assert_as_in_sklearn(
            X,
            min_cluster_size=smallest,
            max_cluster_size=largest,
            cluster_selection_method=method,
            allow_single_cluster=single,
        )


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize(
    ("epsilon", "single", "groups"),
    [
        (0.5, False, [0, 1, 2, 3]),
        (3, False, [0, 0, 1, 2]),
        (7, False, [0, 0, 1, 1]),
        (99, False, [0, 0, 1, 1]),
        (99, True, [0, 0, 0, 0]),
    ],
)
def test_epsilon_undoes_the_splits_under_it(method, epsilon, single, groups):
    X = np.add.outer([0, 2, 50, 55], [0, 0.1, 0.2, 0.3]).reshape(-1, 1)
    model = HDBSCAN(3, 1, epsilon, cluster_selection_method=method, allow_single_cluster=single)
    assert_array_equal(model.fit_predict(X), np.repeat(groups, 4))


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_rows_with_nan_or_infinity_get_their_own_labels(form):
    X = BLOBS.copy()
    X[[0, 7, 9]] = [np.inf, 1], [1, np.nan], [np.inf, np.nan]
    model = HDBSCAN(10).fit(form(X))
    clean = HDBSCAN(10).fit(np.delete(X, [0, 7, 9], axis=0))
    places = [0, 6, 7]
    assert_array_equal(model.labels_, np.insert(clean.labels_, places, [-2, -3, -3]))
    assert_array_equal(
        model.probabilities_, np.insert(clean.probabilities_, places, [0, np.nan, np.nan])
    )
    assert_array_equal(
        model.dbscan_clustering(0.5), np.insert(clean.dbscan_clustering(0.5), places, [-2, -3, -3])
    )


@pytest.mark.parametrize("single", [False, True])
def test_rows_that_no_finite_distance_joins_are_noise(single):
    table = distances(BLOBS, BLOBS)
    model = HDBSCAN(metric="precomputed", allow_single_cluster=single)
    expected = model.fit_predict(table[20:, 20:])
    table[:20] = table[:, :20] = np.inf
    assert model.fit_predict(table).tolist() == [-1] * 20 + expected.tolist()
    assert (model.fit_predict(table[:20, :20]) == -1).all()


def test_missing_values_count_under_a_metric_that_takes_them():
    X = BLOBS.copy()
    X[::9, 0] = np.nan
    table = distances(X, X, "nan_euclidean")
    assert_array_equal(
        HDBSCAN(metric="nan_euclidean").fit_predict(X),
        HDBSCAN(metric="precomputed").fit_predict(table),
    )


def test_a_sparse_graph_of_distances():
    graph = knnrs.radius_neighbors_graph(BLOBS, 7, mode="distance")
    assert_as_in_sklearn(graph, metric="precomputed", min_samples=1, min_cluster_size=10)


@pytest.mark.parametrize("cut", [0, 0.2, 0.5, 100])
def test_a_cut_of_the_tree_is_scikit_learns_whatever_the_ties(cut):
    ours, theirs = both(BLOBS, min_samples=6)
    expected = naive.by_first_row(theirs.dbscan_clustering(cut, 4))
    assert_array_equal(ours.dbscan_clustering(cut, 4), expected)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_the_centres_are_scikit_learns(metric):
    ours, theirs = both(BLOBS, min_cluster_size=10, store_centers="both", metric=metric)
    order = [theirs.labels_[ours.labels_ == label][0] for label in range(len(ours.medoids_))]
    sparse = sklearn.clone(ours).fit(csr_array(BLOBS))
    for model in [ours, sparse]:
        assert_allclose(model.centroids_, theirs.centroids_[order])
        assert_array_equal(model.medoids_, theirs.medoids_[order])
    assert not hasattr(ours.set_params(store_centers="centroid").fit(BLOBS), "medoids_")


def test_an_index_brings_its_box_and_its_ids():
    X = np.array([[7], [9.8], [9.9], [0], [0.1], [0.2], [4.9], [5], [5.1]])
    tree = KDTree(X, boxsize=10)
    tree.remove([0])
    model = HDBSCAN(3, store_centers="medoid").fit(tree)
    assert model.labels_.tolist() == [0, 0, 0, 0, 0, 1, 1, 1]
    assert model.medoids_.tolist() == [[0], [5]]


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "sqeuclidean", "cosine"])
@pytest.mark.parametrize("pattern", [noise, lattice, duplicates])
def test_a_medoid_has_the_least_sum_in_its_cluster(pattern, metric):
    X = pattern(seeded(pattern), 500, 2)
    model = HDBSCAN(60, 3, metric=metric, store_centers="medoid", allow_single_cluster=True).fit(X)
    assert len(model.medoids_)
    for label, medoid in enumerate(model.medoids_):
        rows = model.labels_ == label
        sums = (distances(X[rows], X[rows], metric) * model.probabilities_[rows]).sum(axis=1)
        assert_array_equal(medoid, X[rows][sums.argmin()])


def test_packed_bits_have_medoids_but_no_means(tmp_path):
    packed = np.uint8([[0], [0], [1], [255], [255], [254]])
    index = knnrs.BruteForce(packed, "hamming", packed=True)
    HDBSCAN(2, store_centers="medoid").fit(index).save(tmp_path / "model")
    assert knnrs.load(tmp_path / "model").medoids_.tolist() == [[0], [255]]
    with pytest.raises(ValueError, match="no mean"):
        HDBSCAN(2, store_centers="centroid").fit(index)


@pytest.mark.parametrize("metric", ["cosine", "manhattan", "jaccard"])
def test_sparse_points_get_the_labels_of_dense_ones(metric):
    rng = seeded()
    X = rng.integers(1, 4, (300, 30)) * (rng.random((300, 30)) < 0.1)
    for model in [HDBSCAN(4), HDBSCAN(4, 35), knnrs.DBSCAN(0.5 if metric != "manhattan" else 2)]:
        expected = model.set_params(metric=metric).fit_predict(X)
        assert_array_equal(model.fit_predict(csr_array(X)), expected)
        assert_array_equal(model.fit_predict(knnrs.BruteForce(csr_array(X), metric)), expected)
