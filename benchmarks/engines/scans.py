"""The libraries that compare every query with every point, dense or sparse."""

import numpy as np
from scipy import sparse

from ..machine import THREADS
from ..work import Array, Rows, Work, need
from .blocks import blocks, scan
from .coordinates import unit_rows
from .interface import FEWEST_SCAN_COLUMNS, Index, need_dense

FAISS_BATCH = 8_192
"""Queries in one call. One huge batch is slower."""
FAISS_FEWEST_BLAS_QUERIES = 20
"""Its default keeps batches of hundreds of queries off BLAS, which is faster for them."""


def as_float32(rows: Array, metric: str) -> Array:
    """Under cosine they are of unit length, so that the inner product ranks them."""
    if metric == "cosine":
        return unit_rows(rows, np.dtype("f4"))
    return np.ascontiguousarray(rows, "f4")


def faiss(work: Work) -> Index:
    """`faiss.knn` is the search of `IndexFlatL2` or `IndexFlatIP`, without their copy of X."""
    need_dense(work, "euclidean", "manhattan", "cosine", "inner_product")
    need(work.columns >= FEWEST_SCAN_COLUMNS)
    import faiss

    faiss.cvar.distance_compute_blas_threshold = FAISS_FEWEST_BLAS_QUERIES * work.columns
    lengths = {"euclidean": faiss.METRIC_L2, "manhattan": faiss.METRIC_L1}
    metric = lengths.get(work.metric, faiss.METRIC_INNER_PRODUCT)
    X = as_float32(work.X, work.metric)

    def knn(Q: Array, k: int) -> Array:
        Q = X if Q is work.X else as_float32(Q, work.metric)
        batches = blocks(len(Q), FAISS_BATCH)
        return np.vstack([faiss.knn(Q[batch], X, k, metric)[1] for batch in batches])

    return Index(knn)


def numpy(work: Work) -> Index:
    """A matrix product and a partial sort. Euclidean distances rank as |x|²/2 - q.x does."""
    need_dense(work, "euclidean", "cosine", "inner_product")
    need(work.columns >= FEWEST_SCAN_COLUMNS)
    X = as_float32(work.X, work.metric)
    if work.metric == "euclidean":
        X = np.column_stack([X, np.einsum("ij,ij->i", X, X) / 2])

    def knn(Q: Array, k: int) -> Array:
        Q = -as_float32(Q, work.metric)
        if work.metric == "euclidean":
            Q = np.column_stack([Q, np.ones(len(Q), "f4")])
        return scan(lambda block: Q[block] @ X.T, len(Q), k, block_size=128)

    return Index(knn)


def numkong(work: Work) -> Index:
    """It multiplies float16 and int8 as they are."""
    need_dense(work, "euclidean", "cosine")
    need(work.X.itemsize < 4)
    import numkong

    kernel = numkong.euclideans_packed if work.metric == "euclidean" else numkong.angulars_packed
    points = numkong.dots_pack(work.X, dtype=work.X.dtype.name)
    return Index(lambda Q, k: scan(lambda block: kernel(Q[block], points), len(Q), k, 64))


def sparse_dot_topn(dtype: str, work: Work) -> Index:
    """It takes the rows to be of unit length, as tf-idf rows are."""
    need(sparse.issparse(work.X) and work.metric == "cosine")
    from sparse_dot_topn import sp_matmul_topn

    columns = sparse.csr_matrix(work.X, dtype=dtype).T.tocsr()

    def knn(Q: Rows, k: int) -> Array:
        Q = sparse.csr_matrix(Q, dtype=dtype)
        best = sp_matmul_topn(Q, columns, k, sort=True, n_threads=THREADS)
        rows = np.full((Q.shape[0], k), -1)
        rows[np.arange(k) < np.diff(best.indptr)[:, None]] = best.indices
        return rows

    return Index(knn)
