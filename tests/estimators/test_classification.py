"""The classifiers against a vote counted one query at a time."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics import accuracy_score

from knnrs import KNeighborsClassifier, RadiusNeighborsClassifier

from . import naive
from .naive import CLASSIFIERS, labels, lattice, make

X, Q = lattice(150), lattice(60, seed=1) + [0, 0, 0.5] * (np.arange(60) % 2)[:, None]
y = labels(len(X))

each_classifier = pytest.mark.parametrize("kind", CLASSIFIERS)


def check(model, y, queries, row_weights=None):
    predictions, shares = naive.classify(model, X, y, queries, row_weights)
    assert_allclose(model.predict_proba(queries), shares, rtol=1e-12)
    # Within a radius the order of the sum is free, so rounding may settle a split vote.
    unsorted = hasattr(model, "radius") and model.tie_break == "smallest"
    lead = np.diff(np.sort(shares)[:, -2:]).ravel()
    settled = lead > 1e-12 if unsorted and model.weights == "distance" else slice(None)
    assert_array_equal(model.predict(queries)[settled], predictions[settled])


@pytest.mark.parametrize("kind", [(KNeighborsClassifier, 4), (RadiusNeighborsClassifier, 1.5)])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("tie_break", ["smallest", "nearest"])
@pytest.mark.parametrize("n_classes", [2, 7, 1000])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_the_vote(kind, weights, tie_break, n_classes, weighted):
    kind, size = kind
    y = labels(len(X), n_classes=n_classes)
    sample_weight = labels(len(X), seed=5, n_classes=8) / 2 if weighted else None
    model = kind(size, weights=weights, tie_break=tie_break).fit(X, y, sample_weight)
    for queries in (Q, Q[:1], None):
        check(model, y, queries, sample_weight)


@pytest.mark.parametrize("k", [1, 4, 16, 40])
@pytest.mark.parametrize("n_classes", [2, 127, 128, 256, 70_000])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_large_batch_votes_as_small_ones_do(k, n_classes, weights):
    # Far rows bring in every class, and near ones split their votes among the lowest and highest.
    points = np.vstack([X, np.full((n_classes, 3), 99)])
    y = np.r_[(labels(len(X), n_classes=4) - 2) % n_classes, :n_classes]
    model = KNeighborsClassifier(k, weights=weights).fit(points, y)
    assert_array_equal(model.predict(np.tile(Q, (50, 1))), np.tile(model.predict(Q), 50))


def test_a_large_batch_has_the_probabilities_of_small_ones():
    model = KNeighborsClassifier(40, weights="distance").fit(X, np.c_[y, y % 2])
    both = model.predict_proba(np.tile(Q, (50, 1))), model.predict_proba(Q)
    for large, small in zip(*both, strict=True):
        assert_array_equal(large, np.tile(small, (50, 1)))


@each_classifier
@naive.each_algorithm
def test_every_algorithm_gives_the_same_vote(kind, algorithm):
    check(make(kind, algorithm=algorithm, leaf_size=3, n_jobs=2).fit(X, y), y, Q)


def test_who_wins_a_split_vote():
    def winner(tie_break):
        model = KNeighborsClassifier(2, tie_break=tie_break).fit([[0], [3]], ["ash", "elm"])
        return model.predict([[2]])[0]

    assert (winner("smallest"), winner("nearest")) == ("ash", "elm")


@each_classifier
def test_class_weights_multiply_the_votes(kind):
    sample_weight = 1.0 + labels(len(X), seed=3)
    model = make(kind, class_weight={0: 4, 2: 0}).fit(X, y, sample_weight)
    check(model, y, Q, np.array([4, 1, 0])[y] * sample_weight)


@each_classifier
def test_balanced_classes_have_equal_total_weight(kind):
    skewed = (np.arange(len(X)) < 30).astype(int)
    model = make(kind, class_weight="balanced").fit(X, skewed)
    check(model, skewed, Q, len(X) / 2 / np.bincount(skewed)[skewed])


@pytest.mark.parametrize(
    "class_weight", [{0: -1}, {0: np.nan}, {"0": 2}, {0: 0, 1: 0, 2: 0}, [{0: 1}, {0: 1}], "even"]
)
def test_bad_class_weights(class_weight):
    with pytest.raises(ValueError, match="weight"):
        KNeighborsClassifier(class_weight=class_weight).fit(X, y)


@each_classifier
def test_a_function_of_the_distances_as_weights(kind):
    queries = Q[1::2]
    by_function = make(kind, weights=lambda distances: 1 / distances).fit(X, y)
    by_name = make(kind, weights="distance").fit(X, y)
    assert_allclose(by_function.predict_proba(queries), by_name.predict_proba(queries))


@each_classifier
@pytest.mark.parametrize(
    ("weights", "complaint"),
    [(lambda distances: distances * 0, "zero weights"), (lambda d: d * np.nan, "NaN")],
)
def test_a_function_that_gives_no_usable_weights(kind, weights, complaint):
    with pytest.raises(ValueError, match=complaint):
        make(kind, weights=weights).fit(X, y).predict(Q)


@each_classifier
def test_several_outputs_are_voted_on_apart(kind):
    Y = np.column_stack([y, labels(len(X), seed=9, n_classes=5) + 10])
    model = make(kind).fit(X, Y)
    for output, column in enumerate(Y.T):
        alone = make(kind).fit(X, column)
        assert_array_equal(model.classes_[output], alone.classes_)
        assert_array_equal(model.predict(Q)[:, output], alone.predict(Q))
        assert_array_equal(model.predict_proba(Q)[output], alone.predict_proba(Q))


def test_a_column_of_labels_is_one_output():
    with pytest.warns(DataConversionWarning):
        assert KNeighborsClassifier().fit(X, y[:, None]).predict(Q).shape == (len(Q),)


CLASSES = {
    "negative": np.array([-128, 0, 127], np.int8),
    "far apart": np.array([-(2**63), 5, 2**63 - 1]),
    "unsigned": np.array([2**64 - 3, 2**64 - 2, 2**64 - 1], np.uint64),
    "big-endian": np.array([1, 256, 70_000], ">i4"),
    "whole floats": np.array([-1, 0, 3], np.float32),
    "text": np.array(["", "ash", "\N{GRINNING FACE}"]),
    "bytes": np.array([b"a", b"ab", b"abc"]),
    "objects": np.array(["ash", "elm", "oak"], object),
    "integer objects": np.array([1, 2, 10**30], object),
    "dates": np.array(["2001-01-01", "2002-02-02", "2003-03-03"], "M8[D]"),
}


@each_classifier
@pytest.mark.parametrize("classes", CLASSES.values(), ids=CLASSES)
def test_labels_of_any_type_come_back_as_they_were(kind, classes):
    model = make(kind).fit(X, classes[y])
    expected = classes[make(kind).fit(X, y).predict(Q)]
    assert model.classes_.tolist() == classes.tolist()
    assert model.predict(Q).tolist() == expected.tolist()
    assert model.predict(Q).dtype.kind == classes.dtype.kind


@pytest.mark.parametrize(
    "classes",
    [
        *(CLASSES[name] for name in ("text", "objects", "integer objects", "dates")),
        np.array([date(2001, 1, 1), date(2002, 2, 2), date(2003, 3, 3)]),
    ],
)
@pytest.mark.parametrize("weights", [None, np.arange(len(X))])
def test_labels_of_any_type_can_be_scored(classes, weights):
    named = classes[y]
    expected = KNeighborsClassifier().fit(X, y).score(X, y, weights)
    assert KNeighborsClassifier().fit(X, named).score(X, named, weights) == expected


@pytest.mark.parametrize(
    "hold", [list, pd.Series, pd.Categorical, pl.Series, lambda y: pd.array(y, "string")]
)
def test_labels_in_any_container(hold):
    names = np.array(["ash", "elm", "oak"])[y]
    expected = KNeighborsClassifier().fit(X, names).predict(Q)
    assert_array_equal(KNeighborsClassifier().fit(X, hold(names.tolist())).predict(Q), expected)


@pytest.mark.parametrize("dtype", [int, float, str, bytes])
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_tens_of_thousands_of_classes(dtype):
    many = (np.random.default_rng(0).integers(0, 70_000, 100_000) * 997).astype(dtype)
    points = np.arange(len(many))[:, None]
    model = KNeighborsClassifier(1).fit(points, many)
    assert_array_equal(model.classes_, np.unique(many))
    assert_array_equal(model.predict(points), many)


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        ([0.5, 1, 2], "continuous"),
        ([0, np.nan, 1], "NaN.* row 1"),
        (["a", "b", None], "missing.* row 2"),
        (["nan", "b", np.nan], "missing.* row 2"),
        ([["a", "b"], ["a", np.nan], ["a", "b"]], "missing.* row 1"),
        (pd.array(["a", None, "b"], "string"), "missing.* row 1"),
        (np.array(["a", 1, "b"], object), "sortable"),
        ([1, 2], "inconsistent numbers"),
        ([1j, 2, 3], "Complex"),
        (None, "requires y"),
    ],
)
def test_bad_labels(bad, complaint):
    with pytest.raises((ValueError, TypeError), match=complaint):
        KNeighborsClassifier(1).fit(X[:3], bad)


@each_classifier
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("outputs", ["numbers", "text", "objects", "flags"])
def test_the_score_is_the_accuracy(kind, weighted, outputs):
    y = {
        "numbers": labels(len(X)),
        "text": labels(len(X)).astype(str),
        "objects": labels(len(X)).astype(str).astype(object),
        "flags": labels(2 * len(X), n_classes=2).reshape(-1, 2),
    }[outputs]
    weights = np.arange(len(Q)) if weighted else None
    model, truth = make(kind).fit(X, y), y[: len(Q)]
    expected = accuracy_score(truth, model.predict(Q), sample_weight=weights)
    assert model.score(Q, truth, weights) == pytest.approx(expected)


@pytest.mark.parametrize("truth", [["0", "1"], [0.5, 1], [0, 1, 2], [0], np.array([0, None])])
def test_a_score_refuses_labels_that_cannot_be_compared(truth):
    with pytest.raises((ValueError, TypeError)):
        KNeighborsClassifier().fit(X, y).score(Q[:2], truth)


class TestQueriesWithNoNeighbour:
    def fit(self, outlier_label, y=("a", "b", "b")):
        return RadiusNeighborsClassifier(1, outlier_label=outlier_label).fit([[0], [5], [6]], y)

    def test_are_an_error_by_default(self):
        with pytest.raises(ValueError, match=r"No neighbors .*\[1\]"):
            self.fit(None).predict([[0], [99]])

    def test_can_take_the_most_frequent_class(self):
        model = self.fit("most_frequent")
        assert model.predict([[0], [99]]).tolist() == ["a", "b"]
        assert model.predict_proba([[99]]).tolist() == [[0, 1]]

    @pytest.mark.filterwarnings("ignore:Outlier label")
    @pytest.mark.parametrize(
        ("label", "y"),
        [
            ("unknown", ["a", "b", "b"]),
            (-1, np.uint8([1, 2, 2])),
            (2**40, np.int8([1, 2, 2])),
            ("none", np.array([1, 2, 2], object)),
        ],
    )
    def test_can_take_a_label_of_their_own(self, label, y):
        model = self.fit(label, y)
        assert model.predict([[0], [99]]).tolist() == [y[0], label]
        with pytest.warns(UserWarning, match="not in training classes"):
            assert model.predict_proba([[0], [99]]).tolist() == [[1, 0], [0, 0]]

    def test_take_a_label_for_each_output(self):
        model = self.fit([1, 3], [[0, 3], [1, 4], [1, 4]])
        assert model.predict([[0], [99]]).tolist() == [[0, 3], [1, 3]]

    def test_cannot_take_a_label_of_another_type(self):
        with pytest.raises(TypeError, match="outlier_label"):
            self.fit(-1)
