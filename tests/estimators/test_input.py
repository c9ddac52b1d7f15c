"""Data as users hold it gives the result of a clean copy, and bad input loses nothing."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import knnrs
from knnrs import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors

from .naive import ESTIMATORS, SUPERVISED, answer, labels, lattice, make

X, Q, y = lattice(80), lattice(20, seed=1), labels(80)
NAMES = ["a", "b", "c"]

each_estimator = pytest.mark.parametrize("kind", ESTIMATORS)
each_frame = pytest.mark.parametrize(
    "frame",
    [lambda X, names: pd.DataFrame(X, columns=names), pl.DataFrame],
    ids=["pandas", "polars"],
)

FORMS = {
    "lists": np.ndarray.tolist,
    "tuples": lambda X: tuple(map(tuple, X)),
    "uint8": np.uint8,
    "float16": np.float16,
    "big-endian": lambda X: X.astype(">f8"),
    "objects": lambda X: X.astype(object),
    "Fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "pandas": pd.DataFrame,
    "mixed pandas": lambda X: pd.DataFrame(X, columns=NAMES).astype({"a": "Int64", "b": "int8"}),
    "polars": lambda X: pl.DataFrame(X, NAMES).cast({"a": pl.Int32}),
}


@each_estimator
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_form_of_the_points(kind, form):
    expected = answer(make(kind).fit(X, y), Q)
    assert_allclose(answer(make(kind).fit(form(X), y), form(Q)), expected, rtol=1e-12)


def test_a_float64_query_is_not_rounded_to_float32_points():
    model = NearestNeighbors(n_neighbors=1).fit(np.float32([[1], [2]]))
    assert model.kneighbors([[1 + 2**-40]])[0].tolist() == [[2**-40]]


@each_estimator
def test_no_queries_give_no_answers(kind):
    model = make(kind).fit(X, y)
    assert answer(model, Q[:0]).shape == (0, *answer(model, Q).shape[1:])


@pytest.mark.parametrize("kind", SUPERVISED)
def test_changing_the_callers_arrays_changes_no_answer(kind):
    arrays = X.copy(), y.astype(float), 1.0 + y
    model = make(kind).fit(*arrays)
    expected = answer(model, Q)
    for array in arrays:
        array[:] = array[::-1]
    assert_array_equal(answer(model, Q), expected)


@each_estimator
@each_frame
def test_feature_names_are_kept_and_checked(kind, frame):
    model = make(kind).fit(frame(X, NAMES), y)
    assert model.feature_names_in_.tolist() == NAMES
    with pytest.raises(ValueError, match="same order"):
        answer(model, frame(Q, NAMES[::-1]))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        answer(model, Q)
    assert not hasattr(model.fit(X, y), "feature_names_in_")
    with pytest.warns(UserWarning, match="fitted without feature names"):
        answer(model, frame(Q, NAMES))


@each_frame
@pytest.mark.parametrize("copies", [1, 2000])
def test_a_frame_of_numbers_and_flags(frame, copies):
    def mixed(points):
        columns = {"a": points[:, 0], "b": points[:, 1].astype(int), "c": points[:, 2] > 0}
        return type(frame(X, NAMES))(columns)

    queries = np.tile(Q, (copies, 1))
    expected = answer(NearestNeighbors().fit(X.clip(0, [9, 9, 1])), queries.clip(0, [9, 9, 1]))
    assert_array_equal(answer(NearestNeighbors().fit(mixed(X)), mixed(queries)), expected)


def with_nan(points):
    spoilt = points.copy()
    spoilt[17, 1] = np.nan
    return spoilt


BAD_POINTS = {
    "NaN": (with_nan(X), "row 17"),
    "NaN in a frame": (pd.DataFrame(with_nan(X)), "row 17"),
    "missing in a frame": (pd.DataFrame(with_nan(X)).astype("Int64"), "row 17"),
    "masked": (np.ma.masked_invalid(with_nan(X)), "row 17"),
    "flat": (X[:, 0], "2D"),
    "deep": (X[:, :, None], "dim 3"),
    "ragged": ([[1, 2, 3], [1]], "X"),
    "complex": (X + 1j, "(?i)complex"),
    "text": (np.full(X.shape, "one"), "X"),
    "text in a frame": (pd.DataFrame({0: X[:, 0], 1: X[:, 1], 2: "one"}), "X"),
    "no columns": (X[:, :0], "0 feature"),
}


@each_estimator
@pytest.mark.parametrize(("bad", "complaint"), BAD_POINTS.values(), ids=BAD_POINTS)
def test_bad_points_are_refused_and_change_nothing(kind, bad, complaint):
    model = make(kind)
    with pytest.raises((ValueError, TypeError), match=complaint):
        model.fit(bad, y)
    assert vars(model) == vars(make(kind))
    with pytest.raises(NotFittedError):
        answer(model, Q)

    expected = answer(model.fit(X, y), Q)
    for call in (lambda: model.fit(bad, y), lambda: answer(model, bad)):
        with pytest.raises((ValueError, TypeError), match=complaint):
            call()
    assert_array_equal(answer(model, Q), expected)


@each_estimator
def test_no_rows_or_the_wrong_number_of_columns(kind):
    with pytest.raises(ValueError, match="0 sample"):
        make(kind).fit(X[:0], y[:0])
    with pytest.raises(ValueError, match="X has 2 features"):
        answer(make(kind).fit(X, y), Q[:, :2])


@pytest.mark.parametrize("kind", [*SUPERVISED, knnrs.KernelDensity])
@pytest.mark.parametrize("bad", [-y, y * np.nan, y[1:], 0 * y, np.c_[y, y], "heavy"])
def test_bad_weights_leave_the_earlier_fit(kind, bad):
    model = make(kind).fit(X, y)
    expected = answer(model, Q)
    with pytest.raises(ValueError, match="weight"):
        model.fit(X[:, :2], y, sample_weight=bad)
    assert_array_equal(answer(model, Q), expected)


@pytest.mark.parametrize("k", [0, -1, 2.5, True, "3", 10**18, 10**30])
def test_a_bad_number_of_neighbours(k):
    with pytest.raises((ValueError, TypeError), match="n_neighbors"):
        KNeighborsClassifier(k).fit(X, y).predict(Q)
    with pytest.raises((ValueError, TypeError), match="n_neighbors"):
        NearestNeighbors().fit(X).kneighbors(Q, k)
    with pytest.raises((ValueError, TypeError), match="n_neighbors"):
        knnrs.kneighbors_graph(X, k)


def test_a_number_of_neighbours_in_a_narrow_type():
    model = knnrs.KNeighborsTransformer(n_neighbors=np.int8(127)).fit(lattice(200))
    assert model.transform(Q).nnz == 128 * len(Q)


@pytest.mark.parametrize("bandwidth", [0, 1e-300, 1e300, np.nan])
def test_a_bad_bandwidth_is_refused_at_fit(bandwidth):
    with pytest.raises(ValueError, match="bandwidth"):
        knnrs.KernelDensity(bandwidth=bandwidth).fit(X)


@pytest.mark.parametrize("params", [{"p": 0.5}, {"metric_params": {"p": 3}}])
def test_a_warning_points_at_the_callers_line(params):
    with pytest.warns((UserWarning, SyntaxWarning)) as caught:
        KNeighborsClassifier(**params).fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]


def test_rows_of_weight_zero_do_not_count_towards_k():
    model = KNeighborsRegressor(3).fit(X[:4], y[:4], [1, 0, 0, 1])
    with pytest.raises(ValueError, match="weight 0"):
        model.predict(Q)


@pytest.mark.parametrize("radius", [np.nan, "1", [1, 2], np.full(len(Q), np.nan)])
def test_a_bad_radius(radius):
    with pytest.raises((ValueError, TypeError), match="radius"):
        NearestNeighbors(radius=radius).fit(X)
    with pytest.raises((ValueError, TypeError), match="radius"):
        NearestNeighbors().fit(X).radius_neighbors(Q, radius)


def test_an_estimators_own_radius_cannot_be_negative():
    with pytest.raises(ValueError, match="radius"):
        NearestNeighbors(radius=-1).fit(X)


@each_estimator
def test_every_parameter_is_checked_and_named(kind):
    for name in kind().get_params():
        with pytest.raises((ValueError, TypeError), match=name):
            kind(**{name: 1j}).fit(X, y)


@pytest.mark.parametrize(
    ("params", "complaint"),
    [
        ({"metric": "nonsense"}, "nonsense"),
        ({"metric": "hamming", "algorithm": "kd_tree"}, "hamming"),
        ({"p": 0.5, "algorithm": "ball_tree"}, "p < 1"),
        ({"metric_params": {"q": 1}}, "q"),
        ({"metric_params": {"p": "3"}, "p": None}, "p must be"),
        ({"metric": "mahalanobis", "metric_params": {"VI": -np.eye(3)}}, "VI"),
    ],
)
def test_a_bad_metric(params, complaint):
    with pytest.raises((ValueError, TypeError), match=complaint):
        NearestNeighbors(**params).fit(X)


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("form", [np.asarray, np.int16, np.asfortranarray, pd.DataFrame])
def test_large_input_is_converted_in_blocks(form, n_jobs):
    whole = np.random.default_rng(0).integers(1000, size=(100_000, 3))
    model = NearestNeighbors(n_neighbors=2, radius=2, n_jobs=n_jobs).fit(form(whole))
    clean = knnrs.KDTree(whole.astype(float))
    assert_array_equal(model.index_.data, whole)
    assert_array_equal(model.kneighbors(form(whole)), clean.query(clean.data, 2))
    counts = np.diff(model.radius_neighbors_graph(form(whole)).indptr)
    assert_array_equal(counts, clean.query_radius(clean.data, 2, count_only=True))


def test_a_bad_row_of_large_input_is_named_by_its_place_in_the_whole():
    whole = np.zeros((100_000, 3), int)
    whole[[70_000, 99_000], 1] = 2**62 + 7
    with pytest.raises(ValueError, match="row 70000"):
        NearestNeighbors().fit(whole)


def test_a_masked_label_in_a_list_is_refused():
    with pytest.raises(ValueError, match="masked value in row 1"):
        KNeighborsClassifier(1).fit([[0], [1]], ["ash", np.ma.masked])


def test_a_dask_frame_is_computed():
    points, targets = lattice(30), labels(30)
    frame = dd.from_pandas(pd.DataFrame(points), 2)
    model = knnrs.KNeighborsClassifierCV([3], cv=2)
    expected = model.fit(points, targets).predict(points)
    model.fit(frame, dd.from_pandas(pd.Series(targets), 2))
    assert_array_equal(model.predict(frame), expected)
