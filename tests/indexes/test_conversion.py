"""Frames, lists, masks and odd types give the values of a clean copy, or name the column."""

import datetime
from decimal import Decimal

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pytest

from knnrs import BruteForce, KDTree
from knnrs._input import as_points, as_reals, column_names

from .oracle import assert_same
from .samples import each_index

X = np.array([[0.0, 1.0], [2.0, 3.0], [4.0, 5.0]])
DAYS = [datetime.datetime(2024, 1, day) for day in (1, 2, 3)]
BIG = 2**62

each_library = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pd", "pl"])

SAME_AS_X = {
    "polars-array-series": pl.Series("v", X),
    "polars-array-column": pl.DataFrame({"v": pl.Series(X)}),
    "polars-list-column": pl.DataFrame({"v": X.tolist()}),
    "pandas-series-of-vectors": pd.Series(list(X)),
    "pandas-column-of-lists": pd.DataFrame({"v": X.tolist()}),
    "array-of-vectors": pd.Series(list(X)).to_numpy(),
    "vectors-beside-numbers": pd.DataFrame({"v": list(X[:, :1]), "b": X[:, 1]}),
    "pandas-digits": pd.DataFrame({"a": ["0", "2", "4.0"], "b": [1, 3, 5]}),
    "polars-digits": pl.DataFrame({"a": ["0", "2", "4.0"], "b": [1, 3, 5]}),
    "decimals": pl.DataFrame({"a": [Decimal(0), Decimal(2), Decimal(4)], "b": [1, 3, 5]}),
    "numeric-categories": pd.DataFrame({"a": pd.Categorical([0, 2, 4]), "b": [1, 3, 5]}),
    "repeated-names": pd.DataFrame(X, columns=["a", "a"]),
    "names-in-levels": pd.DataFrame(X, columns=[["a", "a"], ["x", "y"]]).astype(object),
    "nothing-masked": np.ma.array(X, mask=False),
    "list-of-arrays": list(X),
}


@pytest.mark.parametrize("points", SAME_AS_X.values(), ids=SAME_AS_X)
def test_ways_to_hold_points(points):
    assert_same([KDTree(points).data], [X])
    assert KDTree(X).query(points)[1].ravel().tolist() == [0, 1, 2]


@each_library
def test_a_frame_of_mixed_types_loses_no_digit(frame):
    columns = {
        "flag": np.array([True, False]),
        "small": np.array([-3, 4], "i1"),
        "single": np.array([0.1, 2], "f4"),
        "count": np.array([2**24 + 1, 0], "i4"),
        "huge": np.array([2**63, 1], "u8"),
    }
    for names in [list(columns), ["single", "count"], ["small", "huge"], ["flag", "small"]]:
        expected = np.column_stack([columns[name].astype(float) for name in names])
        assert (
            as_points(frame({name: columns[name] for name in names})).tolist() == expected.tolist()
        )


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i1", "u1", "?", ml_dtypes.bfloat16])
def test_types_that_an_index_keeps_are_not_copied(dtype):
    points = X.astype(dtype)
    assert as_points(points) is points
    assert as_points(np.asfortranarray(points)).dtype == dtype
    assert BruteForce(points).query(points[:1], 3)[0][0, 0] == 0


@each_library
@pytest.mark.parametrize("dtype", ["f4", "i1", "u1", "?"])
def test_a_frame_of_one_narrow_type_is_not_widened(frame, dtype):
    assert as_points(frame(X.astype(dtype))).dtype == dtype


ROUNDED = {
    "int64": np.array([[0], [BIG + 7]]),
    "negative": np.array([[-(2**63)], [-(2**53) - 1]]),
    "uint64": np.array([[2**63], [2**64 - 1]], "u8"),
    "list": [[0], [BIG + 7]],
    "list-with-floats": [[0.5], [BIG + 7]],
    "beyond-64-bits": [[2**70], [2**70 + 1]],
    "objects": np.array([[0], [np.int64(BIG + 7)]], object),
    "masked": np.ma.array([[0], [BIG + 7]]),
}


@each_index
@pytest.mark.parametrize("points", ROUNDED.values(), ids=ROUNDED)
def test_an_integer_that_float64_cannot_hold_is_refused(build, points):
    index = build([[0.0]])
    for call in [build, index.query, index.add]:
        with pytest.raises(ValueError, match=r"cannot hold in row 1\. Subtract an origin"):
            call(points)


@each_library
@pytest.mark.parametrize("other", [[0, 1], [0.5, 1.5], [True, False]])
@pytest.mark.parametrize("stamps", [[0, BIG + 7], ["0", str(BIG + 7)]])
def test_the_column_of_a_rounded_integer_is_named(frame, other, stamps):
    with pytest.raises(ValueError, match=r"column 'stamp' of X .* cannot hold in row 1"):
        KDTree(frame({"other": other, "stamp": stamps}))


@pytest.mark.parametrize(
    "column", [pl.Series("stamp", [None, BIG + 7]), pd.Series([None, BIG + 7], dtype="Int64")]
)
def test_a_missing_value_does_not_hide_a_rounded_integer(column):
    with pytest.raises(ValueError, match="cannot hold in row 1"):
        KDTree(column.to_frame(), metric="nan_euclidean")


def test_integers_of_128_bits():
    assert KDTree(pl.DataFrame({"a": pl.Series([2**100], dtype=pl.Int128)})).data.item() == 2**100
    with pytest.raises(ValueError, match=r"column 'a' .* cannot hold"):
        KDTree(pl.DataFrame({"a": pl.Series([2**100 + 1], dtype=pl.Int128)}))


def test_a_frame_that_is_not_yet_computed_is_refused_by_its_type():
    with pytest.raises(TypeError, match="not a LazyFrame"):
        KDTree(pl.DataFrame(X).lazy())


def test_large_integers_that_float64_holds_are_taken():
    points = [[BIG], [BIG + 1024], [-(2**63)]]
    assert KDTree(np.array(points)).data.tolist() == KDTree(points).data.tolist() == points


TIMES = {
    "array": np.array(DAYS, "M8[s]")[:, None],
    "list": [[np.datetime64(day)] for day in DAYS],
    "list-with-floats": [[np.datetime64(day), 0.5] for day in DAYS],
    "list-of-durations": [[np.timedelta64(1, "D"), 0.5]],
    "datetimes": [[day] for day in DAYS],
}


@pytest.mark.parametrize("points", TIMES.values(), ids=TIMES)
def test_dates_are_not_read_as_counts(points):
    with pytest.raises(ValueError, match="X must hold real numbers, not dates"):
        KDTree(points)


@each_library
@pytest.mark.parametrize(
    "values",
    [DAYS, [day.date() for day in DAYS], [day - DAYS[0] for day in DAYS], ["1", "2", "red"]],
    ids=["datetimes", "dates", "durations", "text"],
)
def test_a_column_that_is_not_numbers_is_named_with_the_cure(frame, values):
    with pytest.raises(ValueError, match=r"column 'odd' of X .*metric=\"gower\""):
        KDTree(frame({"fine": X[:, 0], "odd": values}))


@pytest.mark.parametrize("kind", [TypeError, ValueError])
@pytest.mark.parametrize("points", [[["a"]], [[1j]], TIMES["array"]])
def test_what_is_not_a_real_number_is_caught_as_either_kind_of_error(kind, points):
    with pytest.raises(kind, match="real numbers"):
        KDTree(points)


GAPS = {
    "pandas-nan": pd.DataFrame({"a": [0, 2, 4], "b": [1, np.nan, 5]}),
    "pandas-na": pd.DataFrame({"a": [0, 2, 4], "b": pd.array([1, None, 5], "Int64")}),
    "pandas-objects": pd.DataFrame({"a": [0, 2, 4], "b": [1, pd.NA, 5]}),
    "pandas-digits": pd.DataFrame({"a": [0, 2, 4], "b": ["1", None, "5"]}),
    "polars-null": pl.DataFrame({"a": [0, 2, 4], "b": [1, None, 5]}),
}


@pytest.mark.parametrize("frame", GAPS.values(), ids=GAPS)
def test_a_missing_value_is_named_unless_the_metric_takes_it(frame):
    with pytest.raises(ValueError, match=r"column 'b' .* row 1\. .*nan_euclidean.*gower") as caught:
        KDTree(frame)
    assert caught.value.row == 1
    index = BruteForce(frame, "nan_euclidean")
    np.testing.assert_equal(index.data, [[0, 1], [2, np.nan], [4, 5]])
    assert index.query(frame)[1].ravel().tolist() == [0, 1, 2]


@pytest.mark.parametrize("hold", [np.ma.asarray, list], ids=["array", "list-of-rows"])
@pytest.mark.parametrize("dtype", ["f4", "i8", object])
def test_a_masked_value_is_named_unless_the_metric_takes_it(hold, dtype):
    points = np.ma.array(X.astype(dtype), mask=X == 3)
    points.data[1, 1] = BIG + 7
    with pytest.raises(ValueError, match="masked value in row 1"):
        KDTree(X).query(hold(points))
    index = BruteForce(hold(points), "nan_euclidean")
    np.testing.assert_equal(index.data, [[0, 1], [2, np.nan], [4, 5]])
    assert points.data[1, 1] > 3


def test_other_arguments_go_the_same_way():
    assert as_reals(pl.Series([1, 2]), "r").tolist() == [1, 2]
    with pytest.raises(ValueError, match="sample_weight contains a masked value in row 2"):
        KDTree(X, sample_weight=np.ma.array([1, 1, 1], mask=[0, 0, 1]))
    with pytest.raises(TypeError, match="where must hold booleans"):
        KDTree(X).query(X, where=pl.Series([True, None, False]))
    assert KDTree(X).query(X, where=pd.Series([True, False, False]))[1].max() == 0


def test_one_length_in_a_list_serves_every_axis():
    assert KDTree(X, boxsize=[10]).boxsize.tolist() == [10, 10]


@each_library
def test_column_names(frame):
    assert column_names(frame({"a": [1], "b": [2]})) == ["a", "b"]
    assert column_names(X) is column_names({"a": [1]}) is None


@each_index
def test_queries_with_too_many_axes_are_an_ordinary_error(build):
    index, queries = build(X), np.zeros((1,) * 33 + (2,))
    for call in [
        lambda: index.query(queries),
        lambda: index.query_radius(queries, 1),
        lambda: index.query_radius(queries, 1, count_only=True),
        lambda: index.kernel_density(queries, 1),
    ]:
        with pytest.raises(ValueError, match="axes"):
            call()
