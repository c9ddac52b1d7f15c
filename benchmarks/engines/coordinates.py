"""Changes of coordinates that let a Euclidean or Manhattan library rank under other metrics."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ..work import Array, Rows, Work, need
from .blocks import blocks, on_threads
from .interface import Engine, Index, need_dense

BLOCK_VALUES = 2**18
"""A block of this many values stays in the cache between its conversion and its scaling."""


def unit_rows(rows: Array, dtype: np.dtype) -> Array:
    """A zero row stays zero."""
    result = np.empty(rows.shape, dtype)

    def scale(part: slice) -> None:
        block = result[part]
        block[:] = rows[part]
        block /= np.sqrt(np.einsum("ij,ij->i", block, block)).clip(1e-30)[:, None]

    on_threads(scale, blocks(len(rows), BLOCK_VALUES // rows.shape[1]))
    return result


def on_globe(places: Array) -> Array:
    """Unit vectors for latitudes and longitudes."""
    latitude, longitude = places.T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


class GowerColumns:
    """Turns frames of numbers and text into arrays, by the points' ranges and categories."""

    def __init__(self, points: pd.DataFrame) -> None:
        numbers = points.select_dtypes("number")
        self.low = numbers.min()
        self.range = numbers.max() - self.low
        self.categories = {
            name: pd.Index(column.unique()).dropna()
            for name, column in points.select_dtypes(exclude="number").items()
        }

    def numbers(self, frame: pd.DataFrame) -> Array:
        return np.asarray((frame[self.low.index] - self.low) / self.range, "f4")

    def one_hot(self, frame: pd.DataFrame) -> Array:
        """A missing text, whose code is -1, is all zeros."""
        parts = []
        for name, categories in self.categories.items():
            rows = np.eye(len(categories) + 1, len(categories), dtype="f4")
            parts.append(rows.take(categories.get_indexer(frame[name]), axis=0))
        return np.hstack(parts)

    def for_manhattan(self, frame: pd.DataFrame) -> Array:
        """Unequal texts differ in two one-hot columns, so each counts half."""
        rows = np.hstack([self.numbers(frame), self.one_hot(frame) / 2])
        need(not np.isnan(rows).any())
        return rows


def change_for(work: Work) -> Callable[[Rows], Array] | None:
    """The map after which a plain metric ranks as the work's metric does, if one is known."""
    match work.metric:
        case "cosine":
            need_dense(work, "cosine")
            return lambda rows: unit_rows(rows, np.promote_types(rows.dtype, "f4"))
        case "haversine":
            return on_globe
        case "mahalanobis":
            whitening = np.linalg.cholesky(work.metric_params["VI"])
            return lambda rows: np.asarray(rows @ whitening)
        case "gower":
            return GowerColumns(work.X).for_manhattan
        case _:
            return None


def in_plain_coordinates(engine: Engine, natively: str = "") -> Engine:
    """Give the engine more metrics, leaving it the one that it has `natively`."""

    def build(work: Work) -> Index:
        change = None if work.metric == natively else change_for(work)
        if change is None:
            return engine(work)
        X = change(work.X)
        index = engine(Work(X, X, metric="manhattan" if work.metric == "gower" else "euclidean"))
        return Index(lambda Q, k: index.knn(X if Q is work.X else change(Q), k))

    return build
