"""Parameters and callables that are right but for rounding are taken, and wrong ones are named."""

import signal

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_digits

import knnrs
from knnrs import BallTree, BruteForce

from .oracle import Ranking, check_all, pair_by_pair, sum_in_reference_order
from .processes import posix_only
from .samples import bits, draw, each_index, heavy_tails, lattice, noise, seeded


def test_a_callable_may_fall_below_zero_by_rounding():
    def cosine(a, b):
        return 1 - a @ b / (np.linalg.norm(a) * np.linalg.norm(b))

    X = noise(seeded(), 40, 7)
    assert min(cosine(x, x) for x in X) < 0
    found, rows = BruteForce(X, cosine).query(X)
    assert rows.ravel().tolist() == list(range(40))
    assert not np.signbit(found).any()


@pytest.mark.parametrize("build", [BallTree, BruteForce])
def test_a_millionth_below_zero_counts_as_zero_and_more_is_refused(build):
    X = [[0.0], [1.0]]
    assert build(X, metric=lambda x, y: -1e-6).query(X, 2)[0].tolist() == [[0, 0], [0, 0]]
    with pytest.raises(ValueError, match="at least 0"):
        build(X, metric=lambda x, y: -2e-6).query(X)


def pseudo_inverse(X, dtype="f8"):
    return X, np.linalg.pinv(np.cov(X.T).astype(dtype), hermitian=dtype == "f4")


def learned(rank, d):
    rng = seeded(rank, d)
    L = noise(rng, rank, d).astype("f4")
    return noise(rng, 300, d), L.T @ L


def one_hot():
    rng = seeded()
    return np.hstack([np.eye(4)[rng.integers(4, size=300)], 100 * noise(rng, 300, 3)])


NEARLY_SEMI_DEFINITE = {
    "constant columns": lambda: pseudo_inverse(load_digits().data),
    "constant columns in float32": lambda: pseudo_inverse(load_digits().data[:400], "f4"),
    "units far apart": lambda: pseudo_inverse(np.insert(load_breast_cancer().data, 3, 7, axis=1)),
    "columns that add up to 1": lambda: pseudo_inverse(one_hot()),
    "rank 1 in float32": lambda: learned(1, 5),
    "rank 10 in float32": lambda: learned(10, 64),
    "rank 99 in float32": lambda: learned(99, 100),
}


@each_index
@pytest.mark.parametrize("make", NEARLY_SEMI_DEFINITE.values(), ids=NEARLY_SEMI_DEFINITE)
def test_a_matrix_that_is_indefinite_by_rounding_gives_scipys_distances(build, make):
    X, VI = make()
    X, Q = X[20:300], X[:20]
    squares = np.nan_to_num(cdist(Q, X, "mahalanobis", VI=VI.astype("f8"))) ** 2
    found, rows = build(X, metric="mahalanobis", VI=VI).query(Q, 30)
    tolerance = (1e-5 if VI.dtype == "f4" else 1e-7) * squares.mean()
    assert_allclose(found**2, np.take_along_axis(squares, rows, axis=1), rtol=0, atol=tolerance)
    assert_allclose(found**2, np.sort(squares)[:, :30], rtol=0, atol=tolerance)


@pytest.mark.parametrize("VI", [[[1, 0], [0, -1e-3]], [[1, 1.01], [1.01, 1]], [[0, 1], [1, 0]]])
def test_a_matrix_that_is_indefinite_beyond_rounding_is_refused(VI):
    with pytest.raises(ValueError, match="VI must be positive semi-definite"):
        knnrs.distance([0, 0], [1, 1], "mahalanobis", VI=VI)


def test_the_inverse_wins_over_the_covariance():
    assert knnrs.distance([0], [3], "mahalanobis", V=[[100]], VI=[[4]]) == 6


@pytest.mark.parametrize(
    "V", [np.eye(3), np.ones((2, 2)), np.diag([1, -1]), np.diag([1, np.nan]), [1, 1], np.eye(2, 3)]
)
def test_an_error_about_the_covariance_names_it(V):
    with pytest.raises(ValueError, match=r"^V (must|is)"):
        BruteForce(np.eye(2), "mahalanobis", V=V)


@posix_only
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("given", [False, True])
def test_a_wide_mahalanobis_build_keeps_hearing_signals(given, n_jobs):
    """Python runs a handler only when asked to, so a deaf build would end with one call of it."""
    calls = []

    def handle(*_):
        calls.append(None)
        if len(calls) == 5:
            raise KeyboardInterrupt

    d = 2000
    X = noise(seeded(), 2 if given else d + 50, d)
    params = {"VI": np.eye(d) + 0.1} if given else {}
    previous = signal.signal(signal.SIGVTALRM, handle)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05, 0.05)
    try:
        with pytest.raises(KeyboardInterrupt):
            BruteForce(X, "mahalanobis", n_jobs=n_jobs, **params)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


@pytest.mark.simd
@each_index
@pytest.mark.parametrize("pattern", [noise, lattice, heavy_tails])
def test_the_largest_inner_product_comes_first(build, pattern):
    X, Q = draw(pattern, 150, 12, 11)
    products = Q.T[:, :, None] * X.T[:, None, :]
    table = 0.0 - sum_in_reference_order(iter([products[:8], products[8:]]))
    assert np.array_equal(pair_by_pair(X, Q, "inner_product"), table)
    check_all(build(X, metric="inner_product"), Q, Ranking(table), [1, 9])


def test_an_inner_product_of_zero_has_no_sign():
    assert not np.signbit(knnrs.distance([1, 0], [0, -1], "inner_product"))


@each_index
def test_a_density_refuses_the_inner_product_by_name(build):
    with pytest.raises(ValueError, match="inner_product"):
        build(np.eye(2), metric="inner_product").kernel_density(np.eye(2), 1)


def test_tanimoto_is_jaccard():
    assert BruteForce(np.eye(3), "tanimoto").metric == "jaccard"


@pytest.mark.parametrize("metric", ["hamming", "tanimoto", "russellrao", "yule"])
def test_packed_points_are_as_far_apart_as_their_bits(metric):
    x, y = bits(seeded(), 2, 72).astype(bool)
    packed = knnrs.distance(np.packbits(x), np.packbits(y), metric, packed=True)
    assert packed == knnrs.distance(x, y, metric)
    with pytest.raises(ValueError, match="bytes"):
        knnrs.distance([256], [1], metric, packed=True)
