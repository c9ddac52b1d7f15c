"""The libraries that search packed bits."""

import numpy as np

from ..machine import THREADS
from ..work import Array, Work
from .blocks import scan
from .interface import Index, need_dense


def packed(rows: Array, work: Work) -> Array:
    return rows if work.is_packed else np.packbits(rows, axis=1)


def faiss(work: Work) -> Index:
    need_dense(work, "hamming")
    import faiss

    X = packed(work.X, work)
    index = faiss.IndexBinaryFlat(8 * X.shape[1])
    index.add(X)
    return Index(lambda Q, k: index.search(packed(Q, work), k)[1])


def numkong(work: Work) -> Index:
    need_dense(work, "hamming", "tanimoto")
    import numkong

    kernel = numkong.hammings_packed if work.metric == "hamming" else numkong.jaccards_packed
    points = numkong.hammings_pack(packed(work.X, work), dtype="uint1")

    def knn(Q: Array, k: int) -> Array:
        Q = packed(Q, work)
        return scan(lambda block: kernel(Q[block], points), len(Q), k, block_size=64)

    return Index(knn)


def usearch(work: Work) -> Index:
    need_dense(work, "tanimoto")
    from usearch.index import MetricKind, search

    X = packed(work.X, work)

    def knn(Q: Array, k: int) -> Array:
        found = search(X, packed(Q, work), k, MetricKind.Tanimoto, exact=True, threads=THREADS)
        return np.asarray(found.keys)

    return Index(knn)
