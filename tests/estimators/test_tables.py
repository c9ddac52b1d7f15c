"""Frames of mixed columns under Gower's distance, against its definition."""

import datetime
import pickle
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

import knnrs
from knnrs import KNeighborsClassifier, KNeighborsClassifierCV, NearestNeighbors

from .naive import ESTIMATORS, answer, labels, make

SIZES = ["small", "medium", "large", "huge"]
FIRST_DAY = datetime.datetime(2020, 1, 1)
y = labels(60)


def records(n, seed, gaps=0.15):
    """Columns of plain Python values."""
    random = np.random.default_rng(seed)
    columns = {
        "mass": random.normal(size=n).tolist(),
        "legs": random.integers(0, 9 + seed, n).tolist(),
        "constant": [5.0 + seed] * n,
        "name": random.choice(["ash", "elm", "oak", "yew"][seed:], n).tolist(),
        "colour": random.choice(["red", "green", "blue"][: 2 + seed], n).tolist(),
        "size": random.choice(SIZES[: 3 + seed], n).tolist(),
        "wild": (random.random(n) < 0.5).tolist(),
        "seen": [FIRST_DAY + datetime.timedelta(hours=int(h)) for h in random.integers(0, 9000, n)],
        "wait": [datetime.timedelta(milliseconds=int(ms)) for ms in random.integers(0, 5000, n)],
    }
    return {
        name: [None if random.random() < gaps else value for value in values]
        for name, values in columns.items()
    }


def in_pandas(columns, sizes=SIZES, unit="ns"):
    types = {
        "mass": float,
        "legs": "Int64",
        "constant": float,
        "colour": "category",
        "size": pd.CategoricalDtype(sizes, ordered=True),
        "wild": "boolean",
        "seen": f"M8[{unit}]",
        "wait": f"m8[{unit}]",
    }
    return pd.DataFrame(columns).astype(types)


def in_polars(columns, sizes=SIZES, unit="ns"):
    types = [pl.Float64, pl.Int64, pl.Float64, pl.String, pl.Categorical, pl.Enum(sizes)]
    types += [pl.Boolean, pl.Datetime(unit), pl.Duration(unit)]
    return pl.DataFrame(columns).cast(dict(zip(columns, types, strict=True)))


def gower(train, queries, w=None, categorical=()):
    def gap(name, a, b):
        if name in ("name", "colour", "wild", *categorical):
            return float(a != b)
        number = SIZES.index if name == "size" else lambda value: value
        known = [number(value) for value in train[name] if value is not None]
        spread = max(known) - min(known)
        return abs(number(a) - number(b)) / spread if spread else 0.0

    def distance(query, row):
        pairs = [(name, queries[name][query], train[name][row]) for name in train]
        shared = [pair for pair in pairs if None not in pair]
        weights = [(w or {}).get(name, 1) for name, _, _ in shared]
        return np.average([gap(*pair) for pair in shared], weights=weights) if shared else np.inf

    return np.fromfunction(np.vectorize(distance), (len(queries["mass"]), 60), dtype=int)


def all_distances(model, queries):
    distances, rows = model.kneighbors(queries, model.n_samples_fit_)
    return np.take_along_axis(distances, rows.argsort(axis=1), axis=1)


TRAIN, ASKED = records(60, seed=0), records(12, seed=1)
EXPECTED = gower(TRAIN, ASKED)
each_frame = pytest.mark.parametrize("frame", [in_pandas, in_polars])


@each_frame
@pytest.mark.parametrize("other", [in_pandas, in_polars])
def test_the_distances_with_other_categories_and_units_in_the_queries(frame, other):
    model = NearestNeighbors(metric="gower").fit(frame(TRAIN))
    found = all_distances(model, other(ASKED, SIZES[::-1], "ms"))
    assert_allclose(found, EXPECTED, rtol=1e-12)
    assert_array_equal(all_distances(model, frame(ASKED)), found)


@each_frame
def test_one_row_gets_the_bits_that_it_gets_in_a_batch(frame):
    model = NearestNeighbors(metric="gower").fit(frame(TRAIN))
    queries = frame(ASKED)
    alone = [all_distances(model, queries[row : row + 1]) for row in range(12)]
    batch = frame({name: values * 5 for name, values in ASKED.items()})
    assert_array_equal(np.vstack(alone * 5), all_distances(model, batch))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("n_rows", [1, 12])
def test_a_query_frame_whose_types_were_guessed(frame, n_rows):
    model = NearestNeighbors(metric="gower").fit(in_pandas(TRAIN))
    asked = {name: values[:n_rows] for name, values in ASKED.items()}
    assert_allclose(all_distances(model, frame(asked)), EXPECTED[:n_rows], rtol=1e-12)
    for blank in (None, np.nan):
        assert np.isinf(
            all_distances(model, frame({name: [blank] * n_rows for name in TRAIN}))
        ).all()


@each_frame
@pytest.mark.parametrize("categorical", [["legs", "seen", "size"], [1, 7, 5]])
def test_weights_and_further_categories(frame, categorical):
    w = {"mass": 3, "name": 0.5}
    expected = gower(TRAIN, ASKED, w, ["legs", "seen", "size"])
    for weights in (w, [w.get(name, 1) for name in TRAIN]):
        params = {"w": weights, "categorical": categorical}
        model = NearestNeighbors(metric="gower", metric_params=params).fit(frame(TRAIN))
        assert_allclose(all_distances(model, frame(ASKED)), expected, rtol=1e-12)


@pytest.mark.parametrize(
    "frame",
    [
        in_pandas,
        in_polars,
        lambda columns: in_pandas(columns).astype({"name": object}),
        lambda columns: in_pandas(columns).convert_dtypes(dtype_backend="pyarrow"),
    ],
)
def test_a_long_table_gets_the_bits_of_a_short_one(frame):
    def repeated(columns, times):
        return frame({name: values * times for name, values in columns.items()})

    model = NearestNeighbors(metric="gower").fit(frame(TRAIN))
    expected = all_distances(model, frame(ASKED))
    assert_allclose(expected, EXPECTED, rtol=1e-12)
    assert_array_equal(all_distances(model, repeated(ASKED, 450))[-12:], expected)
    model.fit(repeated(TRAIN, 90))
    assert_array_equal(all_distances(model, frame(ASKED))[:, -60:], expected)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_long_columns_of_odd_texts(frame):
    texts = ["", " ", "a\0b", "a\0c", "nan", "\N{SNOWMAN}", None]
    model = NearestNeighbors(metric="gower").fit(frame({"text": texts * 800}))
    found = all_distances(model, frame({"text": texts[:6]}))[:, :7]
    assert_array_equal(found, np.column_stack([1 - np.eye(6), [np.inf] * 6]))


@pytest.mark.parametrize("other", [pl.Float32, pl.Int8, pl.UInt64, pl.Int128])
def test_numbers_of_one_type_do_not_round_those_of_another(other):
    columns = {"large": [2**30, 2**30 + 1, 2**30 + 4], "other": pl.Series([1, 1, None]).cast(other)}
    table = pl.DataFrame(columns, schema_overrides={"large": pl.Int32})
    model = NearestNeighbors(metric="gower").fit(table)
    assert all_distances(model, table[:1]).tolist() == [[0, 0.125, 1]]


def test_an_integer_that_would_be_rounded_is_refused_beside_a_gap():
    table = pd.DataFrame({"id": pd.array([2**60 + 1, None], "Int64")})
    with pytest.raises(ValueError, match=r"column 'id'.*float64 cannot hold"):
        NearestNeighbors(metric="gower").fit(table)


def test_a_column_that_was_blank_in_training_may_hold_anything(tmp_path):
    table = pd.DataFrame({"x": [0.0, 2.0], "notes": np.nan})
    NearestNeighbors(metric="gower").fit(table).save(tmp_path / "model")
    model = knnrs.load(tmp_path / "model")
    assert all_distances(model, table.assign(notes="late")).tolist() == [[0, 1], [1, 0]]


def test_a_column_counts_once_more_rows_have_filled_it():
    table = pd.DataFrame({"tree": pd.Series([None], dtype="string")})
    model = KNeighborsClassifier(1, metric="gower").fit(table, [0])
    trees = pd.DataFrame({"tree": ["ash", "elm"] * 5})
    assert model.partial_fit(trees, [1, 2] * 5).predict(trees).tolist() == [1, 2] * 5


def test_a_record_array_is_a_table():
    rows = np.array([(1.0, "ash"), (3.0, "elm")], [("x", float), ("tree", "U3")])
    model = NearestNeighbors(metric="gower").fit(rows)
    assert all_distances(model, rows).tolist() == [[0, 1], [1, 0]]


def test_what_is_no_table_is_refused_by_its_type():
    model = NearestNeighbors(metric="gower").fit(in_pandas(TRAIN))
    with pytest.raises(TypeError, match="not a dict"):
        model.kneighbors(ASKED)


def test_rows_of_objects():
    rows = [[1.0, "a", datetime.date(2020, 1, 1)], [3.0, "b", datetime.date(2020, 1, 5)]]
    for form in (list, lambda rows: np.array(rows, object)):
        model = NearestNeighbors(metric="gower").fit(form(rows))
        query = form([[2, "b", datetime.datetime(2020, 1, 2)], [None, "c", None]])
        assert all_distances(model, query).tolist() == [[1.75 / 3, 1.25 / 3], [1, 1]]


def test_columns_without_a_header_go_by_their_numbers():
    frame = pd.DataFrame([[1, 5, "a"], [3, 7, "b"]], columns=[1, 2, 4])
    model = NearestNeighbors(metric="gower", metric_params={"categorical": [1]}).fit(frame)
    assert model.effective_metric_params_["categorical"] == [0, 2]
    with pytest.raises(ValueError, match="same order"):
        model.kneighbors(frame[[2, 1, 4]], 1)


def test_large_ids_and_nanoseconds_stay_apart():
    times = np.array([10**18, 10**18 + 1, 10**18 + 4], "M8[ns]")
    columns = {"id": 2**62 + np.arange(3), "time": times, "x": np.zeros(3)}
    for frame in (pd.DataFrame(columns), pl.DataFrame(columns)):
        model = NearestNeighbors(metric="gower", metric_params={"categorical": ["id"]}).fit(frame)
        assert all_distances(model, frame[1:2]).tolist() == [[1.25 / 3, 0, 1.75 / 3]]


@pytest.mark.parametrize("n_rows", [2, 12])
def test_time_zones_name_the_same_moments(n_rows):
    frame = pd.DataFrame({"time": pd.date_range("2020-01-01", periods=n_rows, freq="h", tz="UTC")})
    model = NearestNeighbors(n_neighbors=1, metric="gower").fit(frame)
    assert not model.kneighbors(frame.assign(time=frame.time.dt.tz_convert("Asia/Tokyo")))[0].any()
    with pytest.raises(ValueError, match=r"column 'time'.*time zone"):
        model.kneighbors(frame.assign(time=frame.time.dt.tz_localize(None)))


@pytest.mark.parametrize("n_rows", [1, 12])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("mass", "heavy"),
        ("mass", np.inf),
        ("mass", FIRST_DAY),
        ("legs", 2**62 + 1),
        ("name", 3),
        ("size", "tiny"),
        ("seen", "2020-01-01"),
        ("seen", 5),
        ("wait", FIRST_DAY),
    ],
)
def test_a_query_of_another_kind_is_refused_by_name(name, value, n_rows):
    model = NearestNeighbors(metric="gower").fit(in_pandas(TRAIN))
    with pytest.raises(ValueError, match=f"column '{name}'"):
        model.kneighbors(in_pandas(ASKED)[:n_rows].assign(**{name: value}))


@pytest.mark.parametrize("params", [{"w": {"height": 2}}, {"categorical": [99]}])
def test_a_parameter_that_names_no_column(params):
    with pytest.raises(ValueError, match="no column"):
        NearestNeighbors(metric="gower", metric_params=params).fit(in_pandas(TRAIN))


@each_frame
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_estimator_fits_saves_and_pickles(frame, kind, tmp_path):
    model = make(kind, metric="gower").fit(frame(TRAIN), y)
    model.save(tmp_path / "model")
    for twin in (knnrs.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(answer(twin, frame(ASKED)), answer(model, frame(ASKED)))
    adopted = make(kind).fit(model, y)
    assert_array_equal(answer(adopted, frame(ASKED)), answer(model, frame(ASKED)))


def test_intervals_are_saved_and_keep_their_order(tmp_path):
    frame = pd.DataFrame({"age": pd.cut([1, 15, 95], [0, 5, 20, 100])})
    NearestNeighbors(metric="gower").fit(frame).save(tmp_path / "model")
    assert all_distances(knnrs.load(tmp_path / "model"), frame[:1]).tolist() == [[0, 0.5, 1]]


@each_frame
def test_a_graph(frame):
    graph = knnrs.kneighbors_graph(frame(TRAIN), 3, metric="gower", include_self=True)
    assert graph.diagonal().all()


@each_frame
def test_more_rows_bring_new_categories_and_leave_the_ranges(frame):
    model = KNeighborsClassifier(metric="gower").partial_fit(frame(TRAIN), y)
    for _ in range(25):
        model.partial_fit(frame(ASKED), y[:12])
    found = all_distances(model, frame(ASKED))
    assert_allclose(found[:, :60], EXPECTED, rtol=1e-12)
    assert not found[:, -12:].diagonal().any()


@each_frame
def test_an_explanation_shows_the_frames_own_names_and_values(frame):
    model = KNeighborsClassifier(60, metric="gower").fit(frame(TRAIN), y)
    explanation = model.explain(frame(ASKED))[0]
    assert explanation.columns == list(TRAIN)
    for name, values in zip(TRAIN, explanation.points.T, strict=True):
        expected = [TRAIN[name][row] for row in explanation.rows]
        if name in ("seen", "wait"):
            values = [v if v is None else v.astype(f"{v.dtype.kind}8[us]").item() for v in values]
        assert list(map(repr, values)) == list(map(repr, expected))
    header, first = str(explanation).splitlines()[:2]
    assert header.split() == ["row", "distance", "weight", "target", *TRAIN]
    assert str(TRAIN["name"][explanation.rows[0]]) in first


@pytest.mark.parametrize("frame", [in_pandas, in_polars, lambda c: in_pandas(c).to_numpy()])
def test_tuning_gives_the_scores_of_grid_search(frame):
    grid = {"n_neighbors": [1, 4], "weights": ["uniform", "gaussian"]}
    model = KNeighborsClassifierCV(metric="gower", cv=3, **grid).fit(frame(TRAIN), y)
    search = GridSearchCV(KNeighborsClassifier(metric="gower"), grid, cv=3).fit(frame(TRAIN), y)
    assert_array_equal(model.cv_results_["mean_test_score"], search.cv_results_["mean_test_score"])
    left_out = KNeighborsClassifierCV(metric="gower", **grid).fit(frame(TRAIN), y)
    assert left_out.best_score_ == left_out.score(None, y)


def in_arrow(columns):
    return pa.table(in_pandas(columns))


@pytest.mark.parametrize(
    "frame", [in_arrow, lambda columns: in_arrow(columns).to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_an_ordered_dictionary_of_arrow_keeps_its_order(frame):
    model = NearestNeighbors(metric="gower").fit(frame(TRAIN))
    assert_allclose(all_distances(model, frame(ASKED)), EXPECTED, rtol=1e-12)


def test_tuning_keeps_the_names_and_types_of_an_arrow_table():
    model = KNeighborsClassifierCV([1, 4], cv=3, metric="gower", metric_params={"w": {"name": 3}})
    expected = model.fit(in_pandas(TRAIN), y).cv_results_["mean_test_score"]
    assert_array_equal(model.fit(in_arrow(TRAIN), y).cv_results_["mean_test_score"], expected)


@pytest.mark.parametrize(
    "values",
    [
        pd.period_range("2020", periods=2, freq="Q"),
        pd.interval_range(0, 2),
        [uuid.UUID(int=1), uuid.UUID(int=2)],
        [b"\xff", b"\xff\0"],
    ],
    ids=["periods", "intervals", "ids", "bytes"],
)
def test_a_table_of_other_single_values_is_saved(values, tmp_path):
    frame = pd.DataFrame({pd.Timestamp("2020"): values})
    KNeighborsClassifier(1, metric="gower").fit(frame, [0, 1]).save(tmp_path / "model")
    model = knnrs.load(tmp_path / "model")
    assert all_distances(model, frame).tolist() == [[0, 1], [1, 0]]
    assert model.explain(frame).points.ravel().tolist() == list(values)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "frame", [in_polars(TRAIN).lazy(), in_pandas(TRAIN)[["name", "size", "size"]]]
)
def test_a_frame_whose_columns_cannot_be_read_is_not_taken_for_an_array(frame):
    with pytest.raises(TypeError, match="in memory whose columns have different names"):
        NearestNeighbors(metric="gower").fit(frame)
