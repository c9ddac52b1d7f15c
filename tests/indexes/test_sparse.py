"""An index of sparse points gives the bits that an index of the dense points gives."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import csr_array

import knnrs
from knnrs import BallTree, BruteForce, KDTree
from knnrs._knnrs import nearest_in_rows

from .oracle import Ranking, assert_same, check_all, distances, others
from .samples import draw, each_dtype, heavy_tails, noise, seeded

METRICS = ["euclidean", "sqeuclidean", "manhattan", "cosine", "jaccard", "inner_product"]
each_metric = pytest.mark.parametrize("metric", METRICS)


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


def varied_norms(rng, n, d):
    return signed(rng, n, d) * 1e6 ** rng.integers(-1, 2, (n, 1))


def cancelling(rng, n, d):
    """Products that cancel in float32, and leave a little in float64."""
    return np.sign(signed(rng, n, d)) * (1 + 1e-9 * noise(rng, n, d))


def one_hot(rng, n, d):
    return np.hstack([np.eye(d // 3)[rng.integers(d // 3, size=n)] for _ in range(3)])


def strangers(rng, n, d):
    """Most queries share a column with fewer rows than they ask for."""
    return noise(rng, n, d) * (rng.random((n, d)) < 2 / n)


PATTERNS = [word_counts, signed, spiky, shared_offset, varied_norms, cancelling, one_hot, strangers]


@pytest.mark.simd
@each_dtype
@each_metric
@pytest.mark.parametrize("pattern", PATTERNS)
def test_sparse_search_is_exact(dtype, metric, pattern):
    X, Q = draw(pattern, 150, 20, 45, dtype)
    X[5] = Q[1] = 0
    index, ranking = BruteForce(csr_array(X), metric), Ranking(distances(X, Q, metric))
    check_all(index, csr_array(Q), ranking, [1, 8])
    check_all(index, csr_array(Q), ranking, [149])


@each_metric
@pytest.mark.parametrize("pattern", PATTERNS)
def test_many_blocks_of_rows_agree_with_the_dense_index(metric, pattern):
    X, Q = draw(pattern, 18_000, 8, 24)
    Q[1] = 0
    index, dense = BruteForce(csr_array(X), metric), BruteForce(X, metric)
    for k in [1, 12, 300]:
        expected = dense.query(Q, k)
        assert_same(index.query(csr_array(Q), k), expected, f"{k=}")
    radii = expected[0][:, 20]
    assert_same(
        index.query_radius_flat(csr_array(Q), radii, sort_results=True),
        dense.query_radius_flat(Q, radii, sort_results=True),
    )


@each_metric
@pytest.mark.parametrize("pattern", [word_counts, shared_offset])
def test_changes_filters_and_files(metric, pattern, tmp_path):
    X, Q = draw(pattern, 600, 8, 30)
    table, Q = distances(X, Q, metric), csr_array(Q)
    rng = seeded(metric, pattern)
    index, live = BruteForce(csr_array(X[:400]), metric), np.arange(400)
    for end in [401, 420, 600]:
        live = np.append(live, index.add(csr_array(X[index.next_id : end])))
        gone = rng.choice(live, 30, replace=False)
        index.remove(gone)
        live = np.setdiff1d(live, gone)
        index.save(tmp_path / "sparse")
        mapped = knnrs.load(tmp_path / "sparse", mmap=True)
        for each in [index, mapped, pickle.loads(pickle.dumps(index))]:
            assert_same([each.data.toarray()], [X[live]])
            check_all(each, Q, Ranking(table[:, live], True, live, end), [1, 20])
        del each, mapped

        for share in [0.03, 0.8]:
            where = rng.random(end) < share
            check_all(index, Q, Ranking(table[:, live], where[live], live, end), [5], where=where)
        groups = rng.integers(3, size=end), rng.integers(3, size=8)
        allowed = groups[1][:, None] != groups[0][live]
        check_all(index, Q, Ranking(table[:, live], allowed, live, end), [5], groups=groups)


@each_metric
def test_stored_rows_as_queries_with_a_filter(metric):
    X, _ = draw(word_counts, 90, 0, 30)
    where = seeded().random(90) < 0.4
    index, table = BruteForce(csr_array(X), metric), distances(X, X, metric)
    check_all(index, None, Ranking(table, others(90)), [1, 8])
    check_all(index, None, Ranking(table, others(90) & where), [1, 8], where=where)


@each_metric
def test_far_more_columns_than_values(metric):
    X, Q = draw(word_counts, 100, 12, 32)
    # Spreading the columns in eights leaves each in its running sum.
    spread = np.arange(32) // 8 * 2**29 + np.arange(32) % 8
    wide_X, wide_Q = (
        csr_array((rows.data, spread[rows.indices], rows.indptr), (rows.shape[0], 2**31))
        for rows in map(csr_array, [X, Q])
    )
    check_all(BruteForce(wide_X, metric), wide_Q, Ranking(distances(X, Q, metric)), [1, 8])


@pytest.mark.parametrize("metric", ["cosine", "jaccard", "manhattan"])
def test_stored_zeros_and_64_bit_indices(metric):
    X = csr_array(draw(signed, 60, 0, 30)[0])
    X.data[::3] = 0
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    ranking = Ranking(distances(X.toarray(), X.toarray(), metric))
    check_all(BruteForce(X, metric), X, ranking, [8])


@pytest.mark.parametrize("dtype", [bool, "i1", "i8", "f4"])
@pytest.mark.parametrize(
    "form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, np.asarray]
)
def test_any_form_and_type_gives_the_same_answers(form, dtype):
    X, Q = draw(word_counts, 70, 6, 20, dtype)
    index = BruteForce(sparse.lil_array(X[:50]), "cosine")
    index.add(form(X[50:]))
    check_all(index, form(Q), Ranking(distances(X, Q, "cosine")), [4])


def test_repeated_entries_are_summed_and_the_matrix_stays_as_it_is():
    X = csr_array(([1.0, 2.0, 4.0], [2, 0, 2], [0, 3, 3]), (2, 3))
    assert BruteForce(X).data.toarray().tolist() == [[2, 0, 5], [0, 0, 0]]
    assert X.indices.tolist() == [2, 0, 2]


def test_millions_of_columns_are_never_made_dense():
    n, d = 3000, 2**22
    X = csr_array((np.arange(1.0, n + 1), np.arange(n) * (d // n), np.arange(n + 1)), (n, d))
    found, rows = BruteForce(X, "manhattan").query(None, 1)
    assert rows.ravel().tolist() == [1] + [0] * (n - 1)
    assert found.ravel().tolist() == [3, *range(3, n + 2)]


def test_bad_sparse_input_is_refused():
    X = csr_array(np.eye(20))
    with pytest.raises(ValueError, match=r"\brow 17\b"):
        BruteForce(csr_array(np.diag([1.0] * 17 + [np.nan] * 3)))
    with pytest.raises(ValueError, match=r"columns|features"):
        BruteForce(X).query(csr_array(np.eye(21)))
    with pytest.raises(ValueError, match=r"\bk\b"):
        BruteForce(X).query(None, 20)
    with pytest.raises(ValueError, match=r"chebyshev.*sparse"):
        BruteForce(X, "chebyshev")
    with pytest.raises(ValueError, match="Complex"):
        BruteForce(X * 1j)
    for tree in [KDTree, BallTree]:
        with pytest.raises(TypeError, match=r"sparse.*BruteForce"):
            tree(X)


@pytest.mark.parametrize(("array", "value"), [("indices", 99), ("indices", -1), ("indptr", 99)])
def test_a_malformed_matrix_is_refused(array, value):
    X = csr_array(np.eye(20))
    getattr(X, array)[4] = value
    with pytest.raises(ValueError, match=r"\bX\b"):
        BruteForce(X)


@each_dtype
@pytest.mark.parametrize("skip_diagonal", [False, True])
@pytest.mark.parametrize("k", [1, 10, 79])
def test_nearest_in_the_rows_of_a_distance_matrix(dtype, skip_diagonal, k):
    table = seeded().integers(20, size=(80, 80)).astype(dtype)
    for where in [None, np.arange(80) % 3 > 0]:
        allowed = (others(80) | (not skip_diagonal)) & (True if where is None else where)
        expected = Ranking(table.astype(float), allowed).nearest(k)
        assert_same(nearest_in_rows(table, k, skip_diagonal, where, None), expected)
