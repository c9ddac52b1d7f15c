"""A saved estimator comes back whole without pickle, and a bad file gets a clear error."""

import datetime
import io
import json
import pickle
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_array_equal, assert_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, cityblock
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, PredefinedSplit, RepeatedStratifiedKFold, ShuffleSplit

import knnrs
from knnrs import KNeighborsClassifier, KNeighborsRegressor
from knnrs._knnrs import load_file, save_file

from .naive import ESTIMATORS, answer, labels, lattice, make
from .test_classification import CLASSES

X, Q, y = lattice(60), lattice(20, seed=1), labels(60)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.knnrs"


def check_round_trips(model, queries, path):
    model.save(path)
    for twin in (knnrs.load(path), knnrs.load(path, mmap=True), pickle.loads(pickle.dumps(model))):
        assert type(twin) is type(model)
        assert vars(twin).keys() == vars(model).keys()
        assert_equal(twin.get_params(), model.get_params())
        assert_array_equal(answer(twin, queries), answer(model, queries), strict=True)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_estimator_with_its_feature_names(kind, path):
    points, queries = (pd.DataFrame(each, columns=["a", "b", "c"]) for each in (X, Q))
    check_round_trips(make(kind).fit(points, y), queries, path)


@pytest.mark.parametrize(
    "params",
    [
        {"p": np.inf, "n_neighbors": np.int64(3), "n_jobs": 1},
        {"p": 3, "metric_params": {"w": np.array([1.0, 2, 3])}},
        {"metric": "mahalanobis", "algorithm": "ball_tree"},
        {"class_weight": {0: 2.0, 1: 0}, "tie_break": "nearest", "weights": "distance"},
        {"class_weight": "balanced"},
    ],
)
def test_parameters_and_weights(params, path):
    check_round_trips(KNeighborsClassifier(**params).fit(X, y, labels(60, seed=1)), Q, path)


@pytest.mark.parametrize(
    ("metric", "form"),
    [
        ("cosine", csr_array),
        ("precomputed", lambda points: cdist(points, X)),
        ("precomputed", knnrs.KNeighborsTransformer(n_neighbors=9).fit(X).transform),
    ],
    ids=["sparse", "distances", "graph"],
)
def test_data_that_has_no_index(metric, form, path):
    model = KNeighborsRegressor(metric=metric).fit(form(X), np.c_[y, -y], np.arange(60))
    check_round_trips(model, form(Q), path)


@pytest.mark.parametrize("classes", CLASSES.values(), ids=CLASSES)
def test_labels_of_any_type(classes, path):
    model = KNeighborsClassifier().fit(X, classes[y])
    model.save(path)
    assert knnrs.load(path).predict(Q).tolist() == model.predict(Q).tolist()


def test_a_mapped_estimator_grows_without_touching_its_file(path):
    KNeighborsClassifier().fit(X[:20], y[:20]).partial_fit(X[20:40], y[20:40]).save(path)
    before = path.read_bytes()
    model = knnrs.load(path, mmap=True).partial_fit(X[40:], y[40:])
    assert_array_equal(answer(model, Q), answer(KNeighborsClassifier().fit(X, y), Q))
    assert path.read_bytes() == before


class Subclass(KNeighborsClassifier):
    pass


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        (KNeighborsClassifier(weights=np.exp), "weights"),
        (KNeighborsClassifier(metric=lambda a, b: abs(a - b).max()), "metric"),
        (Subclass(), "Subclass"),
    ],
)
def test_what_is_not_data_is_refused_before_the_file_is_touched(model, complaint, path):
    path.write_bytes(b"precious")
    with pytest.raises(NotFittedError):
        model.save(path)
    with pytest.raises(TypeError, match=complaint):
        model.fit(X, y).save(path)
    assert path.read_bytes() == b"precious"
    assert list(path.parent.iterdir()) == [path]


def rewrite(path, change):
    """Change the JSON header of a saved estimator, and give the file a valid checksum again."""
    index, attachment = load_file(path, False)
    size = int.from_bytes(attachment[:8], "little")
    header = change(attachment[8 : 8 + size].decode()).encode()
    arrays = attachment[8 + size + -size % 8 :]
    parts = len(header).to_bytes(8, "little"), header, bytes(-len(header) % 8), arrays
    save_file(path, index, b"".join(parts))


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"version":1', '"version":2', "version 2"),
        ("KNeighborsClassifier", "load", "an estimator of knnrs"),
        ("KNeighborsClassifier", "KNeighborsRegressor", "class_weight"),
        ('"uniform"', '"eval"', "weights"),
        ('"<i8"', '"|O"', "dtype"),
        ("[60]", "[59]", "class codes"),
        ("[60]", f"[{10**15}]", "more bytes"),
        ('"codes"', '"other"', "codes"),
    ],
)
def test_a_file_that_makes_no_sense(old, new, complaint, path):
    KNeighborsClassifier().fit(X, y).save(path)
    rewrite(path, lambda header: header.replace(old, new))
    with pytest.raises(ValueError, match=complaint):
        knnrs.load(path)


def test_the_header_is_the_json_that_the_manual_describes(path):
    KNeighborsRegressor().fit(X, y).save(path)
    _, attachment = load_file(path, False)
    header = json.loads(attachment[8 : 8 + int.from_bytes(attachment[:8], "little")])
    assert list(header) == ["version", "class", "params", "state"]
    assert dict(header["state"]["dict"])["targets"] == {"array": ["<f8", [60]]}
    assert attachment.endswith(y.astype("<f8").tobytes())


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_changing_the_index_harms_neither_the_model_nor_its_file(kind, path):
    model = make(kind).fit(X, y)
    expected = answer(model, Q)
    model.index_.remove(range(30))
    model.index_.add(Q)
    assert_array_equal(answer(model, Q), expected)
    check_round_trips(model, Q, path)


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (KNeighborsClassifier(), {"leaf_size": 0}),
        (knnrs.LocalOutlierFactor(), {"n_neighbors_": 0}),
        (knnrs.KernelDensity(), {"bandwidth_": -1}),
    ],
)
def test_what_would_not_load_is_not_saved(model, change, path):
    path.write_bytes(b"precious")
    vars(model.fit(X, y)).update(change)
    with pytest.raises(ValueError, match=next(iter(change)).rstrip("_")):
        model.save(path)
    assert path.read_bytes() == b"precious"


@pytest.mark.parametrize(
    "cv",
    [
        KFold(),
        RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=1),
        ShuffleSplit(2, test_size=0.3, random_state=np.int64(3)),
        PredefinedSplit(np.arange(60) % 2),
    ],
)
def test_a_splitter_is_saved(cv, path):
    model = knnrs.KNeighborsClassifierCV([1, 3], cv=cv, p=[1, 2]).fit(X, y)
    model.save(path)
    twin = knnrs.load(path)
    assert repr(twin.cv) == repr(cv)
    assert_equal(twin.cv_results_, model.cv_results_)
    assert_equal(twin.fit(X, y).cv_results_, model.cv_results_)


def test_a_file_object_serves_as_a_file():
    file = io.BytesIO()
    KNeighborsRegressor(1).fit([[0], [9]], [1, 2]).save(file)
    assert knnrs.load(io.BytesIO(file.getvalue())).predict([[8]]) == 2


@pytest.mark.parametrize(
    ("model", "points"),
    [
        *((make(kind), X) for kind in ESTIMATORS),
        (KNeighborsClassifier(weights=np.exp, metric=cityblock), X),
        (KNeighborsClassifier(), csr_array(X)),
        (KNeighborsClassifier(metric="precomputed"), cdist(X, X)),
        (KNeighborsClassifier(metric="gower"), pd.DataFrame(X).astype({0: str})),
        (knnrs.KNeighborsRegressorCV(cv=KFold()), X),
        (knnrs.KNNImputer(add_indicator=True), X),
        (knnrs.DBSCAN(), X),
        (knnrs.HDBSCAN(), X),
    ],
)
def test_a_pickle_names_nothing_private_and_holds_no_fitted_attribute(model, points):
    model.fit(points, y)
    assert b"knnrs._" not in pickle.dumps(model)
    assert model.__getstate__().keys() == {*model.get_params(deep=False), "knnrs_fitted"}


@pytest.mark.parametrize("kind", [*ESTIMATORS, knnrs.KNeighborsClassifierCV])
def test_skops_stores_an_estimator(kind):
    model = make(kind).fit(X, y)
    trusted = [kind, type(model.index_)]
    twin = skops.io.loads(skops.io.dumps(model), trusted=trusted)
    assert_array_equal(answer(twin, Q), answer(model, Q))


def test_a_pickle_keeps_what_a_subclass_adds():
    model = Subclass().fit(X, y)
    model.note_ = model._note = "kept"
    twin = pickle.loads(pickle.dumps(model))
    assert (type(twin), twin.note_, twin._note) == (Subclass, "kept", "kept")
    assert_array_equal(answer(twin, Q), answer(model, Q))


@pytest.mark.parametrize(
    "label",
    [
        b"\xff\0",
        datetime.date(2020, 2, 29),
        datetime.datetime(2020, 1, 1, 2, 3, 4, 5, datetime.UTC),
        datetime.time(23, 59, 59, 1),
        datetime.timedelta(-3, 4, 5),
        Decimal("0.10"),
        UUID(int=2**100),
        pd.Interval(0.5, 2.0, "left"),
        pd.Interval(pd.Timestamp("2020"), pd.Timestamp("2021")),
        pd.Period("2020-03", "Q-FEB"),
        pd.Timedelta(1),
        pd.Timestamp(1, tz="UTC"),
    ],
    ids=repr,
)
def test_a_label_that_is_a_date_an_id_or_the_like(label, path):
    KNeighborsClassifier(1).fit([[0]], np.array([label], object)).save(path)
    (loaded,) = knnrs.load(path).classes_
    assert repr(loaded) == repr(label)


@pytest.mark.parametrize(("old", "new"), [("decimal.Decimal", "builtins.eval"), ("0.25", "x")])
def test_a_label_that_makes_no_sense(old, new, path):
    KNeighborsClassifier(1).fit([[0]], [Decimal("0.25")]).save(path)
    rewrite(path, lambda header: header.replace(old, new))
    with pytest.raises(ValueError, match="no valid estimator"):
        knnrs.load(path)
