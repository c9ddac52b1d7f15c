"""Each metric's reference distance is the textbook's, and every index ranks by it."""

import threading
from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances, nan_euclidean_distances

import knnrs
from knnrs import BallTree, BruteForce, KDTree

from .oracle import Ranking, assert_same, check_all, check_nearest, distances, pair_by_pair, rank
from .samples import (
    INDEXES,
    VARIANTS,
    bits,
    decimal_lattice,
    draw,
    each_dtype,
    each_index,
    heavy_tails,
    large_offset,
    lattice,
    noise,
    places,
    seeded,
)

D = 5
WEIGHTS = np.array([0.5, 3, 0, 1, 1e-3])
VARIANCES = np.array([0.5, 3, 10, 1, 1e-3])
PRECISION = np.eye(D) + 0.3 * np.outer(VARIANCES, VARIANCES)
EARTH_RADIUS_KM = 6371.0088


def radians(rng, n, d):
    return np.radians(places(rng, n, d)) * (1 - 1e-7)  # stays off the poles in float32 too


def with_gaps(rng, n, d):
    X = lattice(rng, n, d)
    X[:, 1:][rng.random((n, d - 1)) < 0.3] = np.nan
    return X


REAL = [noise, decimal_lattice, large_offset, heavy_tails]
ALL, NO_KD_TREE, SCAN = INDEXES, [BallTree, BruteForce], [BruteForce]

# The name, its parameters, the indexes that must take it, and point sets to try.
METRICS = [
    ("euclidean", {}, ALL, [noise]),
    ("sqeuclidean", {}, ALL, REAL),
    ("cityblock", {}, ALL, [noise]),
    ("chebyshev", {}, ALL, [noise]),
    ("minkowski", {"p": 1.5}, ALL, REAL),
    ("minkowski", {"p": 3}, ALL, REAL),
    ("minkowski", {"p": 0.5}, SCAN, REAL),
    ("minkowski", {"p": 1, "w": WEIGHTS}, ALL, REAL),
    ("minkowski", {"p": 2, "w": WEIGHTS}, ALL, REAL),
    ("minkowski", {"p": 3, "w": WEIGHTS}, ALL, REAL),
    ("minkowski", {"p": np.inf, "w": WEIGHTS}, ALL, [noise]),
    ("cosine", {}, ALL, REAL),
    ("correlation", {}, ALL, REAL),
    ("seuclidean", {"V": VARIANCES}, ALL, REAL),
    ("mahalanobis", {"VI": PRECISION}, ALL, REAL),
    ("haversine", {}, ALL, [radians]),
    ("great_circle", {}, ALL, [places]),
    ("hamming", {}, NO_KD_TREE, [lattice, bits]),
    ("canberra", {}, NO_KD_TREE, [noise, lattice]),
    ("jaccard", {}, NO_KD_TREE, [bits, lattice]),
    ("rogerstanimoto", {}, NO_KD_TREE, [bits]),
    ("sokalmichener", {}, NO_KD_TREE, [bits]),
    ("sokalsneath", {}, NO_KD_TREE, [bits]),
    ("braycurtis", {}, SCAN, [lattice, bits]),
    ("dice", {}, SCAN, [bits]),
    ("russellrao", {}, SCAN, [bits]),
    ("yule", {}, SCAN, [bits]),
    ("nan_euclidean", {}, SCAN, [with_gaps]),
]


def label(metric, params):
    return "-".join([metric, *(f"p{v}" if name == "p" else name for name, v in params.items())])


def columns(pattern):
    return {bits: 70, radians: 2, places: 2}.get(pattern, D)


def textbook(X, Q, metric, **params):
    match metric:
        case "haversine":
            return haversine_distances(Q, X)
        case "great_circle":
            return EARTH_RADIUS_KM * haversine_distances(np.radians(Q), np.radians(X))
        case "nan_euclidean":
            return nan_euclidean_distances(Q, X)
        case "sokalmichener":  # SciPy has dropped this second name
            return cdist(Q, X, "rogerstanimoto")
    return cdist(Q, X, metric, **params)


@pytest.mark.parametrize(
    ("metric", "params", "pattern"),
    [pytest.param(m, p, patterns[0], id=label(m, p)) for m, p, _, patterns in METRICS],
)
def test_the_reference_distance_is_the_textbook_one(metric, params, pattern):
    X, Q = draw(pattern, 40, 20, columns(pattern))
    X = X[X.any(axis=1)]  # libraries disagree on 0 / 0
    ours = pair_by_pair(X, Q, metric, **params)
    # Near the antipode the textbook's arcsine loses half of its digits.
    rtol = 1e-6 if pattern in (radians, places) else 1e-12
    np.testing.assert_allclose(ours, textbook(X, Q, metric, **params), rtol=rtol, atol=1e-10)
    np.testing.assert_array_equal(ours, pair_by_pair(Q, X, metric, **params).T)
    if metric != "russellrao":
        assert [knnrs.distance(x, x, metric, **params) for x in X] == [0] * len(X)


ZERO_OVER_ZERO = ["braycurtis", "canberra", "dice", "jaccard", "sokalsneath", "yule"]


@pytest.mark.parametrize(
    ("metric", "x", "y", "expected"),
    [
        ("correlation", [0.1, 0.1, 0.1], [1, 2, 4], 1),
        ("correlation", [0.1, 0.1, 0.1], [0.1, 0.1, 0.1], 1),
        ("cosine", [0.1, 0, 0.3], [0, 0.7, 0], 1),
        ("braycurtis", [1, -2], [3, 2], 6 / 8),
        ("nan_euclidean", [1, np.nan], [np.nan, 1], np.inf),
        ("russellrao", [1, 0], [1, 0], 0.5),
        *((metric, [0, 0], [0, 0], 0) for metric in ZERO_OVER_ZERO),
    ],
)
def test_the_corners_on_which_libraries_disagree(metric, x, y, expected):
    assert knnrs.distance(x, y, metric) == expected
    assert BruteForce([y], metric).query([x])[0].tolist() == [[expected]]


@pytest.mark.simd
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("d", [1, 2, 3, 7, 8, 9, 16, 17, 100])
def test_the_reference_distance_sums_in_one_fixed_order(metric, d):
    X, Q = draw(noise, 20, 5, d)
    assert_same([pair_by_pair(X, Q, metric)], [distances(X, Q, metric)])


@pytest.mark.simd
@each_dtype
@pytest.mark.parametrize(
    ("metric", "params", "required", "pattern"),
    [
        pytest.param(m, p, required, pattern, id=f"{label(m, p)}-{pattern.__name__}")
        for m, p, required, patterns in METRICS
        for pattern in patterns
    ],
)
def test_indexes_rank_by_the_reference_distance(metric, params, required, pattern, dtype):
    X, Q = draw(pattern, 170, 20, columns(pattern), dtype)
    ranking = rank(X, Q, metric, **params)
    for build in VARIANTS.values():
        kind = getattr(build, "func", build)
        try:
            index = build(X, metric=metric, **params)
        except ValueError:
            if kind in required:
                raise
            continue
        assert metric in kind.valid_metrics
        check_all(index, Q, ranking, [1, 12])


@pytest.mark.simd
@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
@pytest.mark.parametrize("d", [1, 63, 64, 65, 513])
def test_boolean_points_around_the_word_size(metric, d):
    X, Q = draw(bits, 200, 12, d, "bool")
    Q = np.vstack([Q, 2.0 * Q[:2], np.full(d, 0.5)])  # queries need not be bits
    ranking = rank(X, Q, metric)
    for build in NO_KD_TREE:
        check_all(build(X, metric=metric), Q, ranking, [1, 9])


@pytest.mark.parametrize(
    ("alias", "params", "metric"),
    [
        ("minkowski", {}, "euclidean"),
        ("l2", {}, "euclidean"),
        ("p", {"p": 2}, "euclidean"),
        ("l1", {}, "manhattan"),
        ("cityblock", {}, "manhattan"),
        ("minkowski", {"p": 1}, "manhattan"),
        ("infinity", {}, "chebyshev"),
        ("minkowski", {"p": np.inf}, "chebyshev"),
    ],
)
def test_aliases(alias, params, metric):
    X, Q = draw(noise, 50, 5, 3)
    index = KDTree(X, metric=alias, **params)
    assert index.metric == metric
    check_nearest(index, Q, rank(X, Q, metric), 3)


@each_index
def test_a_zero_vector_is_at_cosine_distance_one_from_everything(build):
    X = np.array([[1.0, 0], [0, 0], [-1, 0], [0, 2], [0, 0]])
    found, rows = build(X, metric="cosine").query([[0, 0], [3, 0]], 5)
    assert rows.tolist() == [[0, 1, 2, 3, 4], [0, 1, 3, 4, 2]]
    np.testing.assert_allclose(found, [[1, 1, 1, 1, 1], [0, 1, 1, 1, 2]], rtol=1e-15)


@each_index
@pytest.mark.parametrize(
    ("metric", "name", "estimate"),
    [
        ("seuclidean", "V", partial(np.var, axis=0, ddof=1)),
        ("mahalanobis", "VI", lambda X: np.linalg.inv(np.cov(X.T))),
    ],
)
def test_parameters_from_the_data_are_fixed_at_the_first_build(build, metric, name, estimate):
    X, Q = draw(noise, 200, 10, 4)
    index = build(X, metric=metric)
    params = index.metric_params
    np.testing.assert_allclose(params[name], estimate(X), rtol=1e-9)
    index.add(100 * Q)
    check_all(index, Q, rank(np.vstack([X, 100 * Q]), Q, metric, **params), [5])


@each_index
def test_an_ill_conditioned_mahalanobis_metric_stays_exact(build):
    rng = seeded()
    axes = np.linalg.qr(noise(rng, 6, 6))[0]
    VI = axes * np.logspace(-6, 6, 6) @ axes.T
    VI = (VI + VI.T) / 2
    X, Q = draw(large_offset, 300, 20, 6)
    check_all(build(X, metric="mahalanobis", VI=VI), Q, rank(X, Q, "mahalanobis", VI=VI), [1, 8])


@pytest.mark.parametrize("build", NO_KD_TREE)
def test_a_python_callable_gets_its_parameters_and_does_not_deadlock(build):
    def stretched(x, y, factor):
        return factor * float(abs(x[0] - y[0]) + abs(x[1] - y[1]))

    X, Q = draw(lattice, 120, 30, 2)
    index = build(X, metric=stretched, factor=2, n_jobs=2)
    assert index.metric is stretched
    check_all(index, Q, Ranking(2 * distances(X, Q, "manhattan")), [4])
    assert knnrs.distance([0, 0], [1, 2], stretched, factor=2) == 6


@pytest.mark.parametrize("build", NO_KD_TREE)
def test_a_callable_runs_on_the_calling_thread(build):
    threads = set()

    def gap(x, y):
        threads.add(threading.get_ident())
        return abs(x[0] - y[0])

    X, Q = draw(noise, 2000, 20, 1)
    build(X, metric=gap, n_jobs=4).query(Q)
    assert threads == {threading.get_ident()}


@pytest.mark.parametrize("build", NO_KD_TREE)
def test_a_callable_passes_its_exception_on(build):
    def fussy(x, y):
        if max(x[0], y[0]) > 100:
            raise ZeroDivisionError("too far")
        return abs(x[0] - y[0])

    index = build(np.arange(100.0)[:, None], metric=fussy)
    with pytest.raises(ZeroDivisionError, match="too far"):
        index.query([[1], [200]])
    assert index.query([[41.9]])[1].tolist() == [[42]]


@pytest.mark.parametrize("result", [np.nan, "far", None])
def test_a_callable_must_return_a_distance(result):
    with pytest.raises((TypeError, ValueError)):
        BruteForce([[0.0], [1.0]], metric=lambda x, y: result).query([[0.5]])


@each_index
@pytest.mark.parametrize(
    ("params", "named"),
    [
        ({"metric": "euclidian"}, "euclidian"),
        ({"metric": 3}, "metric"),
        ({"p": 0}, r"\bp\b"),
        ({"p": -1}, r"\bp\b"),
        ({"p": np.nan}, r"\bp\b"),
        ({"w": [1, 1]}, r"\bw\b"),
        ({"w": [1, -1, 1]}, r"\bw\b"),
        ({"leafsize": 4}, "leafsize"),
        ({"metric": "seuclidean", "V": [1, 0, 1]}, r"\bV\b"),
        ({"metric": "mahalanobis", "VI": np.diag([1, -1, 1])}, "VI"),
        ({"metric": "mahalanobis", "VI": np.eye(2)}, "VI"),
        ({"metric": "haversine"}, "column"),
    ],
)
def test_bad_parameters_are_named(build, params, named):
    with pytest.raises((TypeError, ValueError), match=named):
        build(seeded().random((10, 3)), **params)


def test_distance_needs_two_points_of_one_length():
    with pytest.raises(ValueError, match=r"2.*3|3.*2"):
        knnrs.distance([1, 2], [1, 2, 3])


@pytest.mark.parametrize(
    ("y", "params", "expected"),
    [
        ([1e-170, 1e-30], {"metric": "seuclidean", "V": [1e-300, 1]}, 1e-20),
        ([1e-7, 2e-6], {"p": 50, "w": [1e100, 1]}, 1e-5),
    ],
)
def test_a_large_weight_rescues_a_power_that_underflows(y, params, expected):
    assert knnrs.distance([0, 0], y, **params) == pytest.approx(expected, rel=1e-12, abs=0)


def test_a_subnormal_vector_keeps_its_direction():
    assert knnrs.distance([5e-324, 5e-324], [1, 1], "cosine") == pytest.approx(0, abs=1e-30)
    tiny = np.array([0, 0, 1]) * 5e-324
    assert knnrs.distance(tiny, [0, 0, 1], "correlation") == pytest.approx(0, abs=1e-30)
