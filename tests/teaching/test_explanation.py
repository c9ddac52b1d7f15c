import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knnrs import KNeighborsClassifier, KNeighborsRegressor

from .classics import QUADRANTS, SIX_POINTS, SQUARE

QUERIES = [(2, 1), (-2, -2), (-3, 4.5), (0, -1)]


def explain_six_points(labels, k=3):
    return KNeighborsClassifier(k).fit(SIX_POINTS, labels).explain([(3, 4.5)])


def test_the_arrays_describe_the_neighbours():
    explanation = KNeighborsClassifier(3).fit(SQUARE, QUADRANTS).explain(QUERIES)
    rows = explanation.rows
    assert rows[-1].tolist() == [48, 71, 9]
    assert_array_equal(explanation.points, SQUARE[rows])
    assert_array_equal(explanation.targets, QUADRANTS[rows])
    offsets = SQUARE[rows] - np.array(QUERIES)[:, None]
    assert_allclose(explanation.distances, np.linalg.norm(offsets, axis=2))


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: np.exp(-d)])
def test_the_weights_reproduce_the_prediction(weights):
    model = KNeighborsRegressor(4, weights=weights)
    model.fit(SQUARE, SQUARE.prod(axis=1), sample_weight=1 + np.arange(100) % 3)
    queries = [*QUERIES, SQUARE[7]]
    explanation = model.explain(queries)
    means = np.average(explanation.targets, axis=1, weights=explanation.weights)
    assert_allclose(means, model.predict(queries))


def test_indexing_and_iteration_go_by_query():
    explanation = KNeighborsClassifier(3).fit(SQUARE, QUADRANTS).explain(QUERIES)
    assert len(explanation) == 4
    assert_array_equal([one.rows for one in explanation], explanation.rows)
    assert_array_equal(explanation[-1].points, explanation.points[3])
    assert_array_equal(explanation[1:3].weights, explanation.weights[1:3])
    assert_array_equal(explanation[[3, 0]].targets, explanation.targets[[3, 0]])
    assert str(explanation[:0]) == "No queries"
    with pytest.raises(IndexError):
        explanation[4]


def test_it_prints_as_a_table():
    explanation = explain_six_points(["ash", "holly", "ash", "007", "ash", "ash"])
    assert str(explanation).splitlines() == [
        "Query 0",
        "row  distance  weight  target  point",
        "  0    1.8028       1  ash     (2, 3)",
        "  1    2.0616       1  holly   (5, 4)",
        "  3    2.6926       1  007     (4, 7)",
    ]
    assert str(explanation[0]).splitlines() == str(explanation).splitlines()[1:]
    assert str(explanation[0][1]).splitlines()[1] == "  1    2.0616       1  holly   (5, 4)"


@pytest.mark.parametrize("label", ["two\nlines", "\x1b[31m", "", " "])
def test_a_label_that_would_not_show_is_quoted(label):
    lines = str(explain_six_points([label, *"abcde"])).splitlines()
    assert len(lines) == 5
    assert repr(label) in lines[2]


def test_large_coordinates_keep_their_whole_part():
    model = KNeighborsRegressor(2).fit([[1_700_000_001], [1_700_000_005]], [[1, 2.5], [3, 4]])
    text = str(model.explain([[1_700_000_000]]))
    assert "(1, 2.5)  (1700000001)" in text
    assert "(3, 4)    (1700000005)" in text


def test_long_output_is_abridged():
    X = np.random.default_rng(0).normal(size=(300, 50))
    lines = str(KNeighborsRegressor(100).fit(X, X[:, 0]).explain(X)).splitlines()
    assert len(lines) < 150
    assert max(map(len, lines)) <= 110
    assert {"Query 0", "...", "Query 299"} <= set(lines)


def test_precomputed_distances_have_no_points_to_show():
    model = KNeighborsClassifier(1, metric="precomputed").fit([[0, 2], [2, 0]], ["a", "b"])
    assert str(model.explain([[3, 1]])[0]).splitlines() == [
        "row  distance  weight  target",
        "  1         1       1  b",
    ]
