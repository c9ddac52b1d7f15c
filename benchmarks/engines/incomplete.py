"""Scans in plain NumPy for rows with missing values, which no fast library takes."""

import numpy as np
import pandas as pd

from ..work import Array, Work, need
from .blocks import scan
from .coordinates import GowerColumns
from .interface import Index


def means(totals: Array, counts: Array) -> Array:
    """In place, and NaN where nothing was counted."""
    with np.errstate(invalid="ignore"):
        totals /= counts
    return totals


def zero_filled(rows: Array) -> Array:
    return np.where(np.isnan(rows), 0, rows).astype("f4")


def nan_euclidean(work: Work) -> Index:
    """One matrix product sums the squares over the shared columns, and another counts them."""
    need(work.metric == "nan_euclidean")
    in_point = np.isfinite(work.X).astype("f4")
    X = zero_filled(work.X)
    point_terms = np.hstack([X * X, X, in_point])

    def knn(queries: Array, k: int) -> Array:
        in_query = np.isfinite(queries).astype("f4")
        Q = zero_filled(queries)
        query_terms = np.hstack([in_query, -2 * Q, Q * Q])

        def distances(block: slice) -> Array:
            return means(query_terms[block] @ point_terms.T, in_query[block] @ in_point.T)

        return scan(distances, len(Q), k, block_size=64)

    return Index(knn)


def gower(work: Work) -> Index:
    """Matrix products count the shared columns and the unequal texts. Numbers go one by one."""
    need(work.metric == "gower")
    columns = GowerColumns(work.X)
    texts = list(columns.categories)
    point_numbers = columns.numbers(work.X).T.copy()
    in_point = np.asarray(work.X.notna(), "f4").T.copy()
    point_terms = np.hstack([work.X[texts].notna(), columns.one_hot(work.X)], dtype="f4").T.copy()
    zeros = np.zeros(len(work.X), "f4")

    def knn(Q: pd.DataFrame, k: int) -> Array:
        query_numbers = columns.numbers(Q)
        in_query = np.asarray(Q.notna(), "f4")
        query_terms = np.hstack([Q[texts].notna(), -columns.one_hot(Q)], dtype="f4")

        def distances(block: slice) -> Array:
            totals = query_terms[block] @ point_terms
            gaps = np.empty_like(zeros)
            for total, query in zip(totals, query_numbers[block], strict=True):
                for column in np.flatnonzero(~np.isnan(query)):
                    np.subtract(point_numbers[column], query[column], out=gaps)
                    np.abs(gaps, out=gaps)
                    total += np.fmax(gaps, zeros, out=gaps)  # A missing value adds nothing.
            return means(totals, in_query[block] @ in_point)

        return scan(distances, len(Q), k, block_size=16)

    return Index(knn)
