"""An index that starts empty, and one that omits the rows that hold no point."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import knnrs
from knnrs import BruteForce, KDTree

from .oracle import assert_same
from .samples import each_index, seeded


def depth_frame():
    """Points of shape (height, width, 3), with a hole and some stray infinities."""
    frame = seeded().random((20, 30, 3), "f4")
    frame[5:12, 8:20] = np.nan
    frame[0, 0, 2] = frame[19, 29, 0] = np.inf
    return frame


FRAME = depth_frame()
X = FRAME.reshape(-1, 3)
IS_POINT = np.isfinite(X).all(axis=1)
IDS = np.flatnonzero(IS_POINT)


@each_index
def test_a_depth_frame_goes_through_with_its_pixel_numbers(build):
    index = build(X, nan_policy="omit")
    assert (index.ids.tolist(), index.next_id) == (IDS.tolist(), len(X))

    distances, pixels = (part.reshape(-1, 4) for part in index.query(FRAME, 4))
    expected_distances, rows = build(X[IDS]).query(X[IDS], 4)
    assert_same([distances[IDS], pixels[IDS]], [expected_distances, IDS[rows]])
    assert np.isinf(distances[~IS_POINT]).all()
    assert (pixels[~IS_POINT] == index.next_id).all()

    counts = index.query_radius(FRAME, 0.1, count_only=True).ravel()
    assert ((counts > 0) == IS_POINT).all()
    assert [len(found) for found in index.query_radius(X, 0.1)] == counts.tolist()


@each_index
def test_the_policy_holds_in_add_and_survives_a_round_trip(build):
    index, file = build(X[:10], nan_policy="omit"), io.BytesIO()
    index.save(file)
    for each in [knnrs.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(index)), index]:
        assert each.nan_policy == "omit"
        assert each.add(X[10:]).tolist() == list(range(10, len(X)))
        assert each.ids.tolist() == IDS.tolist()


@pytest.mark.parametrize(
    "points",
    [
        np.ma.array([[0, 0], [1, 1], [2, 2]], mask=[[0, 0], [0, 1], [0, 0]]),
        pd.DataFrame({"x": [0, 1, 2], "y": pd.array([0, None, 2], "Int64")}),
    ],
)
def test_masked_and_missing_rows_are_omitted_too(points):
    index = KDTree(points, nan_policy="omit")
    assert index.query(points)[1].ravel().tolist() == [0, 3, 2]


def test_under_a_metric_that_takes_nan_only_infinity_omits():
    points = np.ma.array([[0, np.nan], [1, np.inf], [2, 2]], mask=[[0, 0], [0, 0], [0, 1]])
    assert BruteForce(points, "nan_euclidean", nan_policy="omit").ids.tolist() == [0, 2]


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_omitted_rows_have_no_say_in_the_metric(metric):
    omitting, clean = KDTree(X, metric=metric, nan_policy="omit"), KDTree(X[IDS], metric=metric)
    np.testing.assert_equal(omitting.metric_params, clean.metric_params)


@each_index
def test_an_unknown_policy_is_named(build):
    with pytest.raises(ValueError, match=r"nan_policy .*raise.*omit"):
        build(X[IDS], nan_policy="propagate")


@each_index
def test_an_index_may_start_empty(build):
    index = build(np.empty((0, 3)))
    assert (len(index), index.next_id, index.data.shape) == (0, 0, (0, 3))
    assert index.query_radius(X[IDS], 1, count_only=True).sum() == 0
    with pytest.raises(ValueError, match=r"\bk\b"):
        index.query(X[IDS])
    index = pickle.loads(pickle.dumps(index))
    index.add(X[IDS])
    assert index.next_id == len(IDS)
    assert_same(index.query(X[IDS], 3), build(X[IDS]).query(X[IDS], 3))


@each_index
def test_a_radius_just_below_zero_finds_nothing(build):
    index, queries = build([[1.0], [1.0]]), [[1.0], [1.0]]
    assert index.query_radius(queries, [-1e-12, 0], count_only=True).tolist() == [0, 2]
    assert [len(found) for found in index.query_radius(queries, -1e-12)] == [0, 0]
    assert index.query(queries, max_distance=-1e-12)[1].tolist() == [[2], [2]]
    assert index.two_point_correlation(queries, [-1e-12, 0]).tolist() == [0, 4]


VECTORS = [[0, 1], None, [2, 3]]
WITH_A_MISSING_VECTOR = {
    "pandas": pd.DataFrame({"v": VECTORS}),
    "pandas-nan": pd.Series([np.array([0, 1]), np.nan, np.array([2, 3])]),
    "polars-list": pl.DataFrame({"v": VECTORS}),
    "polars-array": pl.DataFrame({"v": VECTORS}, schema={"v": pl.Array(pl.Float32, 2)}),
    "objects": np.array(VECTORS, object),
}


@pytest.mark.parametrize("points", WITH_A_MISSING_VECTOR.values(), ids=WITH_A_MISSING_VECTOR)
def test_a_missing_vector_is_a_row_of_missing_values(points):
    index = KDTree(points, nan_policy="omit")
    assert (index.ids.tolist(), index.data.tolist()) == ([0, 2], [[0, 1], [2, 3]])
    assert index.query(points)[1].ravel().tolist() == [0, 3, 2]
    assert np.isnan(BruteForce(points, "nan_euclidean").data[1]).all()
    with pytest.raises(ValueError, match=r"missing .* in row 1"):
        KDTree(points)


@each_index
@pytest.mark.parametrize("n_queries", [1, 100])
def test_the_density_of_no_points_is_zero(build, n_queries):
    emptied = build(X[IDS])
    emptied.remove(emptied.ids)
    all_omitted = build(X[~IS_POINT], nan_policy="omit")
    for index in [build(X[:0]), emptied, all_omitted]:
        assert index.kernel_density(X[IDS[:n_queries]], 1).tolist() == [0] * n_queries
