"""`KNNImputer` against scikit-learn's, and on tables against its definition."""

import datetime
import inspect
import pickle
from collections import Counter
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.impute
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

import knnrs
from knnrs import KNNImputer
from knnrs._estimators import donors

from .test_tables import ASKED, EXPECTED, SIZES, TRAIN, each_frame, in_pandas


def with_gaps(n, seed, share=0.2):
    random = np.random.default_rng(seed)
    points = np.where(random.random((n, 6)) < share, np.nan, random.normal(size=(n, 6)))
    points[:, 2] = np.nan  # A column with no value,
    points[4:, 3] = np.nan  # one with too few for k,
    points[random.random(n) < 0.8, 4] = np.nan  # one with few among the nearest,
    points[5] = np.nan  # and a row with none.
    return points


X, Q = with_gaps(120, 0), with_gaps(30, 1)


def softly(distances):
    return 1 / (1 + distances)


def largest_gap(x, y, missing_values):
    shared = (x == x) & (y == y) & (x != missing_values) & (y != missing_values)
    return np.abs(x - y)[shared].max() if shared.any() else np.nan


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"n_neighbors": 1},
        {"n_neighbors": 500},
        {"weights": "distance"},
        {"weights": softly},
        {"add_indicator": True},
        {"keep_empty_features": True, "add_indicator": True},
        {"metric": largest_gap},
    ],
)
@pytest.mark.parametrize("marker", [np.nan, -1])
def test_the_results_of_scikit_learn(params, marker):
    points, queries = (np.nan_to_num(each, nan=marker) for each in (X, Q))
    ours = KNNImputer(missing_values=marker, **params).fit(points)
    theirs = sklearn.impute.KNNImputer(missing_values=marker, **params).fit(points)
    assert_allclose(ours.transform(queries), theirs.transform(queries), rtol=1e-7)
    assert len(ours.get_feature_names_out()) == ours.transform(queries).shape[1]
    assert {*ours.get_feature_names_out()} - {"x2"} == {*theirs.get_feature_names_out()} - {"x2"}
    assert_array_equal(pickle.loads(pickle.dumps(ours)).transform(queries), ours.transform(queries))


def test_the_parameters_of_scikit_learn_come_first():
    ours, theirs = (
        list(map(str, inspect.signature(kind).parameters))
        for kind in (KNNImputer, sklearn.impute.KNNImputer)
    )
    assert ours == [*theirs, "metric_params", "n_jobs"]


@parametrize_with_checks([KNNImputer(), KNNImputer(add_indicator=True, metric="gower")])
def test_the_conventions_of_estimators(estimator, check):
    check(estimator)


def test_ties_go_to_the_first_rows():
    points = [[0, np.nan], *([1, value] for value in range(30))]
    assert KNNImputer(n_neighbors=3).fit_transform(points)[0, 1] == 1


def test_only_copy_false_changes_the_input():
    points = np.float32([[0, np.nan], [1, 5]])
    assert KNNImputer().fit_transform(points).dtype == np.float32
    assert np.isnan(points[0, 1])
    assert KNNImputer(copy=False).fit_transform(points) is points
    assert points[0, 1] == 5


def expected_fill(name, query):
    rows = [
        row for row in np.argsort(EXPECTED[query], kind="stable") if TRAIN[name][row] is not None
    ]
    values = [TRAIN[name][row] for row in rows[:3]]
    if name in ("name", "colour", "size", "wild"):
        counts = Counter(values)
        leaders = [value for value in counts if counts[value] == max(counts.values())]
        return min(leaders, key=SIZES.index if name == "size" else None)
    if name in ("seen", "wait"):
        offsets = (value - values[0] for value in values)
        return values[0] + sum(offsets, datetime.timedelta()) / 3
    return round(sum(values) / 3) if name == "legs" else pytest.approx(sum(values) / 3)


@each_frame
def test_a_table_comes_back_filled_in_its_own_types(frame, tmp_path):
    KNNImputer(n_neighbors=3, metric="gower").fit(frame(TRAIN, unit="us")).save(tmp_path / "model")
    queries = frame(ASKED, unit="us")
    filled = knnrs.load(tmp_path / "model").transform(queries)
    assert type(filled) is type(queries)
    assert list(filled.dtypes) == list(queries.dtypes)
    assert queries.equals(frame(ASKED, unit="us"))
    for name, values in ASKED.items():
        expected = [expected_fill(name, row) if v is None else v for row, v in enumerate(values)]
        assert filled[name].to_list() == expected


@each_frame
@pytest.mark.parametrize("typed", [False, True])
def test_a_blank_row_gets_the_means_and_the_most_frequent(frame, typed):
    train = frame(TRAIN, unit="us")
    blank = {name: [None] for name in TRAIN}
    query = frame(blank, unit="us") if typed else type(train)(blank)
    filled = KNNImputer(metric="gower").fit(train).transform(query)
    assert filled["mass"][0] == pytest.approx(train["mass"].mean())
    assert filled["legs"][0] == round(train["legs"].mean())
    assert abs(filled["seen"][0] - train["seen"].mean()) < datetime.timedelta(milliseconds=1)
    for name in ("name", "colour", "size", "wild"):
        counts = Counter(value for value in TRAIN[name] if value is not None)
        assert counts[filled[name][0]] == max(counts.values())


def test_a_pandas_table_keeps_its_index_its_time_zone_and_its_intervals():
    frame = pd.DataFrame(
        {
            "x": [0, 1, 9],
            "time": pd.to_datetime(["2020-01-01", None, "2021-01-01"]).tz_localize("Asia/Tokyo"),
            "age": pd.cut([1, np.nan, 50], [0, 5, 100]),
            "day": pd.Series([datetime.date(2020, 1, 1), None, datetime.date(2021, 1, 1)]),
            "empty": np.nan,
        }
    )
    frame.index = ["c", "c", "a"]
    filled = KNNImputer(n_neighbors=1, metric="gower", add_indicator=True).fit_transform(frame)
    expected = frame.drop(columns="empty").ffill()
    pd.testing.assert_frame_equal(filled.iloc[:, :4], expected)
    assert filled["missingindicator_age"].tolist() == [False, True, False]
    assert filled.shape == (3, 8)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_category_that_the_query_frame_does_not_list(frame):
    def table(values):
        data = frame({"x": range(len(values)), "tree": values})
        if frame is pd.DataFrame:
            return data.astype({"tree": "category"})
        return data.cast({"tree": pl.Categorical})

    model = KNNImputer(n_neighbors=1, metric="gower").fit(table(["ash", "elm"]))
    assert model.transform(table([None, "oak"]))["tree"].to_list() == ["ash", "oak"]


def test_a_table_without_a_header_or_without_a_frame():
    rows = [[0.0, "a"], [1.0, None], [9.0, "b"], [None, "b"]]
    expected = [[0, "a"], [1, "a"], [9, "b"], [9, "b"]]
    model = KNNImputer(n_neighbors=1, metric="gower")
    assert model.fit_transform(rows).tolist() == expected
    assert model.fit_transform(pd.DataFrame(rows)).to_numpy().tolist() == expected


def test_an_array_may_have_columns_of_categories():
    points = [[0, np.nan], [1, 7], [2, 7], [3, 1]]
    model = KNNImputer(n_neighbors=3, metric="gower", metric_params={"categorical": [1]})
    assert model.fit_transform(points)[0, 1] == 7


def test_a_table_marks_its_own_gaps():
    with pytest.raises(ValueError, match="missing_values"):
        KNNImputer(metric="gower", missing_values=-1).fit(in_pandas(TRAIN))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("share", [0.5, 0.9])
def test_wide_rows_with_many_gaps_in_any_blocks(share, weights, monkeypatch):
    random = np.random.default_rng(0)
    points = np.where(random.random((150, 60)) < share, np.nan, random.normal(size=(150, 60)))
    filled = KNNImputer(n_neighbors=3, weights=weights).fit_transform(points)
    theirs = sklearn.impute.KNNImputer(n_neighbors=3, weights=weights).fit_transform(points)
    assert_allclose(filled, theirs, atol=1e-6)
    monkeypatch.setattr(donors, "_MOST_NEIGHBORS", 500)
    monkeypatch.setattr(donors, "TASK_SIZE", 2000)
    model = KNNImputer(n_neighbors=3, weights=weights).fit(points)
    assert_array_equal(model.transform(points), filled)
    assert_array_equal(model.transform(points[7:8]), filled[7:8])


def test_wide_rows_do_not_search_again_for_each_gap():
    pairs = []

    def metric(x, y, missing_values):
        pairs.append(None)
        return largest_gap(x, y, missing_values)

    random = np.random.default_rng(0)
    points = np.where(random.random((40, 100)) < 0.6, np.nan, random.normal(size=(40, 100)))
    KNNImputer(metric=metric).fit_transform(points)
    assert len(pairs) <= 3 * 40 * 40


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_times_of_day_stay_times(frame, tmp_path):
    times = [datetime.time(1), None, datetime.time(4)]
    table = frame({"x": [0, 1, 2], "time": times})
    KNNImputer(metric="gower").fit(table).save(tmp_path / "model")
    filled = knnrs.load(tmp_path / "model").transform(table)
    assert filled["time"].to_list() == [times[0], datetime.time(2, 30), times[2]]


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([1.0, np.nan, 1.0], pd.SparseDtype(float)),
        (["ash", None, "ash"], pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
    ],
)
def test_the_rarer_types_of_pandas(values, dtype):
    table = pd.DataFrame({"x": [0, 1, 2], "rare": pd.array(values, dtype)})
    assert KNNImputer(metric="gower").fit_transform(table)["rare"].tolist() == values[:1] * 3


def test_a_column_that_was_blank_keeps_its_text():
    model = KNNImputer(metric="gower", keep_empty_features=True)
    model.fit(pd.DataFrame({"x": [1.0], "notes": np.nan}))
    filled = model.transform(pd.DataFrame({"x": np.nan, "notes": ["late", None]}))
    assert filled.iloc[0].tolist() == [1, "late"]


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (True, "boolean"),
        ("ash", "string"),
        (b"ash", pd.ArrowDtype(pa.binary())),
        (datetime.time(1), pd.ArrowDtype(pa.time64("us"))),
    ],
)
def test_a_single_row_keeps_the_type_of_its_gap(value, dtype):
    table = pd.DataFrame({"x": [0, 1], "gap": pd.array([value, None], dtype)})
    filled = KNNImputer(metric="gower").fit(table).transform(table[1:])
    pd.testing.assert_frame_equal(filled, table.ffill()[1:])


@pytest.mark.parametrize(
    "value", [Decimal("0.1"), datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC), UUID(int=1)]
)
def test_a_column_of_objects_is_filled_with_their_like(value):
    values = [value, None]
    for table in (
        pd.DataFrame({"x": [0, 1], "gap": pd.Series(values, dtype=object)}),
        pl.DataFrame({"x": [0, 1], "gap": pl.Series(values, dtype=pl.Object)}),
    ):
        assert KNNImputer(metric="gower").fit_transform(table)["gap"].to_list() == [value] * 2


def test_an_integer_that_would_be_rounded_is_refused():
    points = np.array([[2**62], [2**62 + 7]])
    with pytest.raises(ValueError, match="float64 cannot hold in row 1"):
        KNNImputer().fit(points)
    with pytest.raises(ValueError, match="float64 cannot hold in row 1"):
        KNNImputer().fit(points[:1]).transform(points)


@pytest.mark.parametrize("sizes", [["large", "small"], [3, 1]])
def test_an_ordered_category_that_an_arrow_query_does_not_list(sizes):
    def table(values):
        return pa.table({"x": [0, 1], "size": pa.array(pd.Categorical(values, ordered=True))})

    model = KNNImputer(n_neighbors=1, metric="gower").fit(table(sizes))
    assert model.transform(table([None, sizes[1]]))["size"].to_pylist() == sizes
