"""Small data, the ways to chunk it, and comparisons with the local estimators."""

import dask
import dask.array as da
import numpy as np
from numpy.testing import assert_array_equal

import knnrs

RNG = np.random.default_rng(0)
LATTICE = RNG.integers(0, 4, (300, 3)).astype(float)  # Every query has ties across chunks.
NOISE = RNG.normal(size=(300, 3)) * [1, 10, 0.1] + [0, 1e3, 0]
QUERIES = RNG.integers(0, 8, (70, 3)) / 2
CLASSES = np.sort(RNG.integers(0, 5, 300) ** 2)  # Most chunks lack most classes.
VALUES = RNG.normal(size=(300, 2))
WEIGHTS = RNG.random(300) * (RNG.random(300) > 0.2) * (np.arange(300) >= 3)
RAGGED = (1, 0, 2, 130, 0, 4, 163, 0)


def chunked(array, sizes=RAGGED):
    return da.from_array(array, (sizes, *array.shape[1:]))


def of_unknown_size(array):
    padded = da.from_array(np.concatenate([array, array[:50]]), (100, *array.shape[1:]))
    return padded[da.arange(len(padded), chunks=100) < len(array)]


LAYOUTS = {
    "in memory": np.asarray,
    "one chunk": lambda array: da.from_array(array, -1),
    "ragged": lambda array: chunked(array, (1, 0, 2, len(array) - 7, 4, 0)),
    "smaller than k": lambda array: chunked(array, 4),
    "chunked columns": lambda array: da.from_array(array, (45, 2)[: array.ndim]),
    "unknown sizes": of_unknown_size,
}


def twins(kind, X, *targets, layout=chunked, **params):
    """The Dask estimator and the local one, fitted on the same rows."""
    lazy = [None if array is None else layout(array) for array in (X, *targets)]
    return kind(**params).fit(*lazy), getattr(knnrs, kind.__name__)(**params).fit(X, *targets)


def assert_same(lazy, expected):
    """One lazy array, or several, has the declared shape and type, and the expected bits."""
    if not isinstance(expected, tuple | list):
        lazy, expected = [lazy], [expected]
    for array, computed, wanted in zip(lazy, dask.compute(*lazy), expected, strict=True):
        assert (array.shape, array.dtype) == (wanted.shape, wanted.dtype)
        assert_array_equal(computed, wanted, strict=True)


def assert_same_lists(lazy, expected):
    """The same for arrays that hold an array for each query."""
    for array, computed, wanted in zip(lazy, dask.compute(*lazy), expected, strict=True):
        assert (array.shape, array.dtype) == (wanted.shape, wanted.dtype)
        assert list(map(len, computed)) == list(map(len, wanted))
        if len(wanted):
            assert_array_equal(np.concatenate(computed), np.concatenate(wanted), strict=True)


def shard_sizes(model):
    return np.array([summary.n_rows for summary in model._shards.summaries])


def is_routed(model):
    return model._shards.partition is not None


def with_value(array, value, *rows):
    spoiled = array.astype(np.result_type(array, np.asarray(value)))
    spoiled[list(rows)] = value
    return spoiled
