"""Data as users hold it gives the answer for a clean copy, and bad input a clear error."""

import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from knnrs import BallTree, BruteForce, KDTree

from .oracle import assert_same, check_nearest, rank
from .samples import bits, draw, each_dtype, each_index, lattice, noise

X, Q = draw(lattice, 90, 30, 3)


def at_odd_offset(rows):
    return np.frombuffer(b"\0" + rows.tobytes(), rows.dtype, offset=1).reshape(rows.shape)


def in_packed_records(rows):
    records = np.zeros(len(rows), [("flag", "u1"), ("point", rows.dtype, rows.shape[1])])
    records["point"] = rows
    return records["point"]


def read_only(rows):
    return np.lib.stride_tricks.as_strided(rows, writeable=False)


LAYOUTS = {
    "every-second-row": lambda rows: np.repeat(rows, 2, axis=0)[::2],
    "every-second-column": lambda rows: np.repeat(rows, 2, axis=1)[:, ::2],
    "reversed": lambda rows: rows[::-1, ::-1].copy()[::-1, ::-1],
    "fortran": np.asfortranarray,
    "odd-offset": at_odd_offset,
    "packed-records": in_packed_records,
    "big-endian": lambda rows: rows.astype(rows.dtype.newbyteorder(">")),
    "read-only": read_only,
    "lists": np.ndarray.tolist,
    "objects": lambda rows: rows.astype(object),
    "pandas": pd.DataFrame,
    "pandas-nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "polars": pl.DataFrame,
}


@each_index
@each_dtype
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout(build, dtype, layout):
    check_nearest(build(layout(X.astype(dtype))), layout(Q.astype(dtype)), rank(X, Q), 4)


@each_index
@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i2", "u4", "i8", "u8", "f2", "longdouble"])
def test_any_real_type(build, dtype):
    X, Q = draw(bits, 90, 30, 6)
    check_nearest(build(X.astype(dtype)), Q.astype(dtype), rank(X, Q), 4)


@each_index
@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_integers_that_float32_cannot_hold_are_not_rounded(build, dtype):
    points = np.array([[2**30], [2**30 + 1], [2**30 + 3]], dtype)
    assert build(points).query(points[2:], 3)[0].tolist() == [[0, 2, 3]]


@each_index
def test_memory_mapped_and_broadcast_arrays(build, tmp_path):
    np.save(tmp_path / "points.npy", X)
    repeated = np.broadcast_to(Q[0], Q.shape)
    index = build(np.load(tmp_path / "points.npy", mmap_mode="r"))
    check_nearest(index, repeated, rank(X, repeated), 4)


@each_index
@each_dtype
def test_an_index_owns_its_points(build, dtype):
    points = X.astype(dtype)
    index = build(points)
    points[:] = points[::-1].copy()
    check_nearest(index, Q, rank(X, Q), 4)
    assert_same([index.data], [X.astype(dtype)])
    with pytest.raises(ValueError, match="read-only"):
        index.data[0] = 0


@each_index
def test_no_queries(build):
    index, none = build(X), np.empty((0, 3))
    assert_same(index.query(none, 4), [np.empty((0, 4)), np.empty((0, 4), np.intp)])
    assert index.query_radius(none, 1).shape == (0,)
    assert index.query_radius(none, 1, count_only=True).shape == (0,)
    assert [part.tolist() for part in index.query_radius_flat(none, 1)] == [[0], [], []]
    assert index.kernel_density(none, 1).shape == (0,)


@each_index
def test_leading_axes_of_the_queries_are_kept(build):
    index, stacked = build(X), Q.reshape(5, 6, 3)
    assert_same(index.query(stacked, 4), [part.reshape(5, 6, 4) for part in index.query(Q, 4)])
    assert_same(index.query(Q[0], 4), [part[0] for part in index.query(Q, 4)])
    radii = np.arange(30) / 10
    counts = index.query_radius(stacked, radii.reshape(5, 6), count_only=True)
    assert_same([counts], [index.query_radius(Q, radii, count_only=True).reshape(5, 6)])
    assert index.query_radius(stacked, 1).shape == (5, 6)
    assert index.kernel_density(stacked, 1).shape == (5, 6)


@each_index
def test_query_takes_the_flags_of_scikit_learn(build):
    index = build(X)
    distances, rows = index.query(Q, np.int32(4))
    assert_same([index.query(Q, 4, False)], [rows])
    assert_same(index.query(Q, 4, True, True, True, False), [distances, rows])


@each_index
@pytest.mark.parametrize("r", [0, 1.5, np.inf])
def test_query_radius_gives_an_array_for_each_query(build, r):
    offsets, *flat = rank(X, Q).within(r)
    ragged = build(X).query_radius(Q, r, return_distance=True, sort_results=True)
    for lists, expected in zip(ragged, flat, strict=True):
        assert (lists.dtype, lists.shape) == (object, (len(Q),))
        assert_same(lists, np.split(expected, offsets[1:-1]))


@each_index
def test_an_index_describes_itself(build):
    index = build(X, metric="manhattan", n_jobs=1)
    assert (len(index), index.n_features, index.n_jobs) == (90, 3, 1)
    assert index.ids.tolist() == list(range(90))
    assert all(fact in repr(index) for fact in [build.__name__, "90", "manhattan"])
    assert sys.getsizeof(index) >= index.nbytes >= X.nbytes


@each_index
@each_dtype
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("n", "d"), [(30, 2), (30, 40), (70_000, 3)])
def test_the_first_row_that_is_not_finite_is_named(build, dtype, value, n, d):
    bad, good = draw(noise, n, 20, d, dtype)
    bad[17, -1] = bad[-1, 0] = value
    index = build(good)
    for call in [
        build,
        index.query,
        index.add,
        lambda rows: index.query_radius(rows, 1),
        lambda rows: index.kernel_density(rows, 1),
        lambda rows: index.two_point_correlation(rows, 1),
    ]:
        with pytest.raises(ValueError, match=r"\brow 17\b") as caught:
            call(bad)
        assert caught.value.row == 17


@each_index
@pytest.mark.parametrize("k", [0, -1, 2.5, True, 91, 10**18, 10**30, "3", None])
def test_a_bad_k_is_named(build, k):
    with pytest.raises((TypeError, ValueError), match=r"\bk\b"):
        build(X).query(Q, k)


@each_index
def test_stored_points_as_queries_have_one_neighbour_fewer(build):
    with pytest.raises(ValueError, match=r"\bk\b"):
        build(X).query(None, len(X))


@each_index
@pytest.mark.parametrize("r", [np.nan, [1, 2], [1] * 29 + [np.nan], "wide", 1j])
def test_a_bad_radius_is_named(build, r):
    index = build(X)
    for search in [index.query_radius, index.query_radius_flat]:
        with pytest.raises((TypeError, ValueError), match=r"\br\b"):
            search(Q, r)
    with pytest.raises((TypeError, ValueError), match="max_distance"):
        index.query(Q, max_distance=r)


NOT_REAL_NUMBERS = {
    "complex": X + 1j,
    "text": [["a", "b", "c"]],
    "digits": X.astype(str),
    "dates": np.zeros((4, 3), "datetime64[D]"),
    "ragged": [[1, 2, 3], [1, 2]],
    "scalar": 3.0,
    "dict": {"x": 1},
}
NOT_POINTS = NOT_REAL_NUMBERS | {
    "none": None,
    "no-columns": np.empty((3, 0)),
    "flat": np.ones(3),
    "stacked": np.ones((2, 2, 3)),
}
NOT_QUERIES = NOT_REAL_NUMBERS | {"too-few-columns": X[:, :2], "too-many-columns": np.ones((2, 6))}


@each_index
@pytest.mark.parametrize("points", NOT_POINTS.values(), ids=NOT_POINTS)
def test_bad_points_are_named(build, points):
    with pytest.raises((TypeError, ValueError), match=r"\bX\b"):
        build(points)


@each_index
@pytest.mark.parametrize("queries", NOT_QUERIES.values(), ids=NOT_QUERIES)
def test_bad_queries_are_named(build, queries):
    with pytest.raises((TypeError, ValueError), match=r"\bX\b"):
        build(X).query(queries)


@pytest.mark.parametrize("build", [KDTree, BallTree])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("leaf_size", 0),
        ("leaf_size", -1),
        ("leaf_size", 2.5),
        ("split", "best"),
        ("n_jobs", 0),
        ("sample_weight", [1, 2]),
        ("sample_weight", -np.ones(90)),
        ("sample_weight", np.full(90, np.nan)),
    ],
)
def test_a_bad_option_is_named(build, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        build(X, **{name: value})


@pytest.mark.parametrize("options", [{"leaf_size": 10**12}, {"n_jobs": -100}])
def test_extreme_options_work(options):
    check_nearest(KDTree(X, **options), Q, rank(X, Q), 4)


@pytest.mark.parametrize(
    "flags", [{"count_only": True, "return_distance": True}, {"sort_results": True}]
)
def test_contradictory_radius_flags_are_refused(flags):
    with pytest.raises(ValueError, match="return_distance"):
        BruteForce(X).query_radius(Q, 1, **flags)


@each_index
@pytest.mark.parametrize(
    ("shape", "named"), [((2**40, 1), r"rows|points"), ((2**20, 2**22 + 1), "columns")]
)
def test_too_many_rows_or_columns_are_refused_before_any_copy(build, shape, named):
    with pytest.raises(ValueError, match=named):
        build(np.broadcast_to(0.0, shape))
