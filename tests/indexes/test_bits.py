"""An index that keeps a bit for each column gives the answers of one that keeps numbers."""

import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array

import knnrs
from knnrs import BallTree, BruteForce, NearestNeighbors

from .oracle import Ranking, assert_same, check_all, check_each_alone, others
from .samples import bits, draw, seeded

METRICS = ["hamming", "jaccard", "dice", "rogerstanimoto", "sokalsneath", "russellrao", "yule"]
each_metric = pytest.mark.parametrize("metric", METRICS)


def table(X, Q, metric):
    """The distances from their definitions. Each is one quotient of whole numbers."""
    d = X.shape[1]
    X, Q = (X != 0).astype(float), (Q != 0).astype(float)
    both, only_q, only_x = Q @ X.T, Q @ (1 - X).T, (1 - Q) @ X.T
    unequal, crossed = only_q + only_x, only_q * only_x
    above, below = {
        "hamming": (unequal, d),
        "jaccard": (unequal, both + unequal),
        "dice": (unequal, 2 * both + unequal),
        "rogerstanimoto": (2 * unequal, d + unequal),
        "sokalsneath": (2 * unequal, both + 2 * unequal),
        "russellrao": (d - both, d),
        "yule": (2 * crossed, both * (d - both - unequal) + crossed),
    }[metric]
    return np.divide(above, below, out=np.zeros_like(above), where=above != 0)


def codes(rng, n, d):
    return rng.random((n, d)) < 0.5


def fingerprints(rng, n, d):
    return rng.random((n, d)) < 3 / np.arange(1, d + 1)


def few_kinds(rng, n, d):
    """Masses of ties, with rows of all zeros and of all ones."""
    return np.vstack([np.zeros(d), np.ones(d), bits(rng, 3, d)])[rng.integers(5, size=n)]


@pytest.mark.simd
@each_metric
@pytest.mark.parametrize("pattern", [bits, codes, fingerprints, few_kinds])
@pytest.mark.parametrize(("n", "d"), [(40, 1), (513, 9), (1500, 64), (1100, 203), (600, 1031)])
def test_every_query_is_exact(metric, pattern, n, d):
    X, Q = draw(pattern, n, 12, d, bool)
    index, ranking = BruteForce(X, metric), Ranking(table(X, Q, metric))
    check_all(index, Q, ranking, [1, 10, n // 2])
    check_each_alone(index, Q[:2], ranking, 3)


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
@pytest.mark.parametrize("pattern", [codes, few_kinds])
def test_threads_share_the_blocks_for_a_few_queries(metric, pattern):
    X, Q = draw(pattern, 60_000, 7, 128, bool)
    check_all(BruteForce(X, metric, n_jobs=2), Q, Ranking(table(X, Q, metric)), [1, 40])


@pytest.mark.parametrize("dtype", [bool, "u1", "i1", "i8", "f2", "f4", "f8"])
def test_any_type_gives_the_same_index(dtype):
    X, Q = draw(bits, 700, 10, 77, dtype)
    for metric in ["hamming", "jaccard"]:
        index = BruteForce(X, metric)
        assert index.nbytes == BruteForce(X.astype(bool), metric).nbytes
        np.testing.assert_array_equal(index.data, X)
        check_all(index, Q, Ranking(table(X, Q, metric)), [5])


def test_the_boolean_metrics_take_any_other_value_for_true():
    X, Q = draw(bits, 600, 10, 30)
    X, Q = X * seeded().normal(size=X.shape), Q * 1e-300
    check_all(BruteForce(X, "dice"), Q, Ranking(table(X, Q, "dice")), [5])


@pytest.mark.simd
@pytest.mark.parametrize("other", [2, 0.5, -1])
def test_hamming_tells_other_values_from_ones(other):
    X, Q = draw(bits, 1200, 20, 70)
    rng = seeded(other)
    Q[rng.random(Q.shape) < rng.random((20, 1)) ** 3] = other
    index = BruteForce(X, "hamming")
    check_all(index, Q, Ranking((Q[:, None] != X).sum(axis=2) / 70), [1, 10])

    before = index.nbytes
    index.remove([3, 700])
    index.add(Q)
    assert index.nbytes > 3 * before
    kept = np.delete(np.arange(1220), [3, 700])
    X = np.vstack([X, Q])[kept]
    np.testing.assert_array_equal(index.data, X)
    check_all(index, Q, Ranking((Q[:, None] != X).sum(axis=2) / 70, True, kept, 1220), [1, 10])


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_bits_that_are_not_finite_are_refused(metric):
    X = np.eye(20)
    index = BruteForce(X, metric)
    X[17, 3] = np.nan
    for call in [index.query, index.add, lambda X: BruteForce(X, metric)]:
        with pytest.raises(ValueError, match=r"\brow 17\b"):
            call(X)


@pytest.mark.parametrize("build", [BruteForce, BallTree])
@pytest.mark.parametrize("metric", ["hamming", "tanimoto", "yule"])
@pytest.mark.parametrize("d", [8, 72, 256])
def test_packed_bytes_are_their_bits(build, metric, d):
    X, Q = draw(bits, 900, 10, d, bool)
    packed = np.packbits(X, axis=1)
    index = build(packed[:800], metric=metric, packed=True)
    index.add(packed[800:])
    assert_same([index.data], [packed])
    name = metric.replace("tanimoto", "jaccard")
    check_all(index, np.packbits(Q, axis=1), Ranking(table(X, Q, name)), [1, 10])
    check_all(index, None, Ranking(table(X, X, name), others(900)), [3])


def test_packed_input_must_be_bytes_of_the_right_width():
    index = BruteForce(np.zeros((5, 4), "u1"), "hamming", packed=True)
    for call in [index.query, index.add]:
        with pytest.raises(ValueError, match="32 bytes"):
            call(np.zeros((1, 32), "u1"))
        with pytest.raises(ValueError, match="packbits"):
            call(np.full((1, 4), 0.5))


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
@pytest.mark.parametrize("pattern", [fingerprints, few_kinds])
def test_changes_filters_and_files(metric, pattern, tmp_path):
    X, Q = draw(pattern, 2000, 15, 99, bool)
    rng = seeded(metric, pattern)
    index, live = BruteForce(X[:1200], metric), np.arange(1200)
    for end in [1201, 1300, 1320, 2000]:
        live = np.append(live, index.add(X[index.next_id : end]))
        gone = rng.choice(live, 70, replace=False)
        index.remove(gone)
        live = np.setdiff1d(live, gone)
        index.save(tmp_path / "bits")
        mapped = knnrs.load(tmp_path / "bits", mmap=True)
        distances = table(X[live], Q, metric)
        for each in [index, mapped, pickle.loads(pickle.dumps(index))]:
            np.testing.assert_array_equal(each.data, X[live])
            check_all(each, Q, Ranking(distances, True, live, end), [1, 20])
        del each, mapped

        for share in [0.02, 0.8]:
            where = rng.random(end) < share
            check_all(index, Q, Ranking(distances, where[live], live, end), [5], where=where)
        groups = rng.integers(3, size=end), rng.integers(3, size=len(Q))
        allowed = groups[1][:, None] != groups[0][live]
        check_all(index, Q, Ranking(distances, allowed, live, end), [5], groups=groups)
    check_all(
        index, None, Ranking(table(X[live], X[live], metric), others(len(live)), live, end), [4]
    )


@each_metric
@pytest.mark.parametrize(("n", "d"), [(100, 256), (5000, 256), (700, 2048)])
def test_auto_keeps_little_more_than_the_bits(metric, n, d):
    model = NearestNeighbors(metric=metric).fit(codes(seeded(), n, d))
    assert model.index_.nbytes <= 1.5 * n * d / 8


def test_points_that_cannot_be_packed_bytes_are_refused_with_the_cause():
    with pytest.raises(ValueError, match="not booleans"):
        BruteForce(np.eye(16, dtype=bool), "hamming", packed=True)
    with pytest.raises(ValueError, match="packed=True is not valid for sparse"):
        BruteForce(csr_array(np.eye(16)), "jaccard", packed=True)
