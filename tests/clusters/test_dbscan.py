"""DBSCAN gives the labels of its definition, which are scikit-learn's."""

import numpy as np
import pytest
import sklearn.cluster
from indexes.oracle import distances
from indexes.samples import (
    PATTERNS,
    VARIANTS,
    bits,
    each_index,
    lattice,
    noise,
    places,
    seeded,
    tight_clusters,
)
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

import knnrs
from knnrs import DBSCAN, BruteForce, KDTree

from .naive import check_dbscan, table_of

ALGORITHMS = ["kd_tree", "ball_tree", "brute"]


def radius_for(table, neighbours):
    """A distance that occurs, within which about half of the points have so many neighbours."""
    return max(np.sort(np.sort(table, axis=1)[:, neighbours])[len(table) // 2], 1e-300)


def assert_as_in_sklearn(X, sample_weight=None, **params):
    ours = DBSCAN(**params).fit(X, sample_weight=sample_weight)
    theirs = sklearn.cluster.DBSCAN(**params).fit(X, sample_weight=sample_weight)
    assert ours.labels_.max() > 0
    assert_array_equal(ours.labels_, theirs.labels_, strict=True)
    assert_array_equal(ours.core_sample_indices_, theirs.core_sample_indices_, strict=True)
    assert (csr_array(ours.components_) != csr_array(theirs.components_)).nnz == 0


@pytest.mark.simd
@pytest.mark.parametrize("d", [2, 3, 9])
@pytest.mark.parametrize("pattern", [*PATTERNS, tight_clusters])
def test_the_labels_are_those_of_the_definition(pattern, d):
    X = pattern(seeded(pattern, d), 600, d)
    table = distances(X, X)
    indexes = [build(X) for build in VARIANTS.values()]
    for min_samples, neighbours in [(1, 1), (4, 3), (4, 60), (30, 24)]:
        model = DBSCAN(radius_for(table, neighbours), min_samples=min_samples)
        for index in indexes:
            check_dbscan(model.fit(index), table)


@pytest.mark.parametrize(
    ("metric", "pattern", "d"),
    [
        ("manhattan", lattice, 4),
        ("cosine", lattice, 5),
        ("great_circle", places, 2),
        ("canberra", noise, 3),
        ("hamming", bits, 12),
        ("russellrao", bits, 20),
        ("nan_euclidean", lambda rng, n, d: np.where(bits(rng, n, d), noise(rng, n, d), np.nan), 4),
        (lambda x, y: abs(x - y).sum(), noise, 2),
    ],
)
def test_other_metrics(metric, pattern, d):
    X = pattern(seeded(d), 150, d)
    table = distances(X, X, metric)
    for min_samples in [3, 14]:
        model = DBSCAN(radius_for(table, min_samples), min_samples=min_samples, metric=metric)
        check_dbscan(model.fit(X), table)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    "weigh",
    [
        lambda rng, n: rng.integers(4, size=n),
        lambda rng, n: rng.integers(1, 10, size=n) / 10,
        lambda rng, n: rng.normal(0.7, 2, size=n),
        lambda rng, n: np.where(rng.random(n) < 0.01, 1e300, 0.4),
        lambda rng, n: np.where(rng.random(n) < 0.01, -1e300, 0.9),
    ],
    ids=["counts", "tenths", "signed", "huge", "hugely negative"],
)
def test_weights_count_by_their_exact_sum(algorithm, weigh):
    rng = seeded()
    X = lattice(rng, 900, 2)
    weights = weigh(rng, len(X))
    model = DBSCAN(1.5, min_samples=6, algorithm=algorithm).fit(X, sample_weight=weights)
    assert 0 < len(model.core_sample_indices_) < len(X)
    check_dbscan(model, distances(X, X), weights)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_points_get_scikit_learns_labels(form, weighted):
    rng = seeded()
    X = noise(rng, 2000, 3)
    weights = 2 * rng.random(len(X)) if weighted else None
    assert_as_in_sklearn(form(X), weights, eps=0.25, min_samples=6)


def test_given_distances_get_scikit_learns_labels_even_if_they_are_not_symmetric():
    rng = seeded()
    X = noise(rng, 400, 2)
    table = distances(X, X)
    nearest = knnrs.kneighbors_graph(X, 4, mode="distance")
    for given in [table, table.astype("f4"), table * rng.uniform(0.5, 2, table.shape), nearest]:
        for weights in [None, 2 * rng.random(len(X))]:
            assert_as_in_sklearn(given, weights, eps=0.25, min_samples=4, metric="precomputed")


def test_a_callable_gets_sparse_rows():
    X = csr_array(noise(seeded(), 25, 2))
    model = DBSCAN(0.6, min_samples=3, metric=lambda x, y: abs(x - y).sum()).fit(X)
    check_dbscan(model, distances(X.toarray(), X.toarray(), "manhattan"))


def test_a_cluster_goes_round_a_periodic_box():
    X = np.array([[0.1], [9.9], [5.0], [0.3], [9.7]])
    labels = DBSCAN(0.25, min_samples=2).fit_predict(KDTree(X, boxsize=10))
    assert labels.tolist() == [0, 0, -1, 0, 0]


@each_index
def test_labels_follow_the_ids_of_an_index(build):
    rng = seeded()
    X = noise(rng, 500, 2)
    index = build(X[:420])
    index.add(X[420:])
    index.remove(np.arange(0, 500, 7))
    weights = 2 * rng.random(len(index))
    model = DBSCAN(0.2).fit(index, sample_weight=weights)
    check_dbscan(model, distances(index.data, index.data), weights)
    assert_array_equal(model.components_, index.data[model.core_sample_indices_])


def test_wide_points_that_few_queries_share_among_threads():
    X = tight_clusters(seeded(), 700, 300).astype("f4")
    index = BruteForce(X, n_jobs=3)
    table = table_of(index)
    for min_samples in [5, 20]:
        model = DBSCAN(radius_for(table, min_samples), min_samples=min_samples)
        check_dbscan(model.fit(index), table)


def test_no_radius_reaches_a_row_that_is_infinitely_far():
    X = [[0], [1], [np.nan]]
    model = DBSCAN(1e308, min_samples=2, metric="nan_euclidean")
    assert model.fit_predict(X).tolist() == [0, 0, -1]
    with pytest.raises(ValueError, match="eps must be a finite number"):
        model.set_params(eps=np.inf).fit(X)
