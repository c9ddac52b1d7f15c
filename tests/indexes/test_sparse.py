"""The sparse scan gives the bits that an index on the dense points gives."""

import numpy as np
import pytest
from scipy.sparse import csr_array, csr_matrix

from knnrs._knnrs import SparseScan, nearest_in_rows

from .oracle import Ranking, assert_same, distances, others
from .samples import draw, each_dtype, heavy_tails, noise, seeded


def word_counts(rng, n, d):
    """A few common words, many rare ones, some empty documents and many ties."""
    return rng.poisson(rng.random((n, 1)) * 3 / np.arange(1, d + 1)).astype(float)


def signed(rng, n, d):
    return noise(rng, n, d) * (rng.random((n, d)) < 0.1)


def spiky(rng, n, d):
    return heavy_tails(rng, n, d) * (rng.random((n, d)) < 0.2)


def shared_offset(rng, n, d):
    X = signed(rng, n, d)
    X[:, 3] += 1e9
    return X


def check_sparse(scan, Q, ranking, where=None):
    for k in [1, 8, len(scan) - 1]:
        assert_same(scan.query(Q, k, where, None), ranking.nearest(k), f"{k=}")
    for r in [ranking.radii(8), 1.0]:
        assert_same(scan.query_radius_flat(Q, r, True, where, None), ranking.within(r))


@pytest.mark.simd
@each_dtype
@pytest.mark.parametrize("metric", SparseScan.valid_metrics)
@pytest.mark.parametrize("pattern", [word_counts, signed, spiky, shared_offset])
def test_sparse_search_is_exact(dtype, metric, pattern):
    X, Q = draw(pattern, 150, 20, 45, dtype)
    X[5] = Q[1] = 0
    check_sparse(SparseScan(csr_array(X), metric), csr_array(Q), Ranking(distances(X, Q, metric)))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_stored_rows_as_queries_with_a_filter(metric):
    X, _ = draw(word_counts, 90, 0, 30)
    where = seeded().random(90) < 0.4
    scan, table = SparseScan(csr_matrix(X), metric), distances(X, X, metric)
    check_sparse(scan, None, Ranking(table, others(90)))
    check_sparse(scan, None, Ranking(table, others(90) & where), where)


@pytest.mark.simd
@pytest.mark.parametrize("metric", SparseScan.valid_metrics)
def test_common_columns_that_share_a_list_with_others(metric):
    """With more columns than entries, those a large power of two apart have one list."""
    columns = np.sort([first + 2**14 * step for first in [0, 1, 2] for step in range(4)])
    shares = [1, 0.5, 0.05, 0.05, 0.5, 0.1, 0.05, 0.05, 0.1, 0, 0.9, 0.1]
    rng = seeded(metric)
    rows = csr_array(rng.integers(-3, 4, (112, 12)) * (rng.random((112, 12)) < shares), dtype=float)
    rows = csr_array((rows.data, columns[rows.indices], rows.indptr), (112, 2**16))
    X, Q = rows[:100], rows[100:]
    # Dropping empty columns in eights leaves each of the others in its running sum.
    used = np.ravel(2**14 * np.arange(4)[:, None] + np.arange(8))
    ranking = Ranking(distances(X[:, used].toarray(), Q[:, used].toarray(), metric))
    check_sparse(SparseScan(X, metric), Q, ranking)


def test_stored_zeros_and_64_bit_indices():
    X = csr_array(draw(signed, 60, 0, 30)[0])
    X.data[::3] = 0
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    ranking = Ranking(distances(X.toarray(), X.toarray(), "cosine"))
    check_sparse(SparseScan(X, "cosine"), X, ranking)


def test_millions_of_columns_are_never_made_dense():
    n, d = 3000, 2**22
    X = csr_array((np.arange(1.0, n + 1), np.arange(n) * (d // n), np.arange(n + 1)), (n, d))
    found, rows = SparseScan(X, "manhattan").query(None, 1, None, None)
    assert rows.ravel().tolist() == [1] + [0] * (n - 1)
    assert found.ravel().tolist() == [3, *range(3, n + 2)]


def test_bad_sparse_input_is_refused():
    scan = SparseScan(csr_array(np.eye(20)), "euclidean")
    with pytest.raises(ValueError, match=r"\brow 17\b"):
        SparseScan(csr_array(np.diag([1.0] * 17 + [np.nan] * 3)), "euclidean")
    with pytest.raises(ValueError, match=r"columns|features"):
        scan.query(csr_array(np.eye(21)), 1, None, None)
    with pytest.raises(ValueError, match=r"\bk\b"):
        scan.query(None, 20, None, None)


@pytest.mark.parametrize(("array", "value"), [("indices", 99), ("indices", -1), ("indptr", 99)])
def test_a_malformed_matrix_is_refused(array, value):
    X = csr_array(np.eye(20))
    getattr(X, array)[4] = value
    with pytest.raises(ValueError, match=r"\bX\b"):
        SparseScan(X, "euclidean")


@each_dtype
@pytest.mark.parametrize("skip_diagonal", [False, True])
@pytest.mark.parametrize("k", [1, 10, 79])
def test_nearest_in_the_rows_of_a_distance_matrix(dtype, skip_diagonal, k):
    table = seeded().integers(20, size=(80, 80)).astype(dtype)
    for where in [None, np.arange(80) % 3 > 0]:
        allowed = (others(80) | (not skip_diagonal)) & (True if where is None else where)
        expected = Ranking(table.astype(float), allowed).nearest(k)
        assert_same(nearest_in_rows(table, k, skip_diagonal, where, None), expected)
