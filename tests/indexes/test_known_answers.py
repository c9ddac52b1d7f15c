"""Textbook examples, and inputs on which other libraries have given wrong answers."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import knnrs

from .oracle import check_all, pair_by_pair, rank
from .samples import draw, each_index, each_tree, each_variant, noise, seeded

# From Li Hang, Statistical Learning Methods, chapter 3.
SIX_POINTS = np.array([(2, 3), (5, 4), (9, 6), (4, 7), (8, 1), (7, 2)])
PARIS_LONDON_NEW_YORK = np.array([(48.8566, 2.3522), (51.5074, -0.1278), (40.7128, -74.0060)])
BRUSSELS = np.array([(50.8503, 4.3517)])


@each_variant
@pytest.mark.parametrize("extra_columns", [0, 1])
def test_the_textbook_six_points(build, extra_columns):
    def padded(rows):
        return np.pad(rows, [(0, 0), (0, extra_columns)], constant_values=4)

    index = build(padded(SIX_POINTS))
    assert index.query(padded([[3, 4.5]]))[1].tolist() == [[0]]
    distances, rows = index.query(padded([[3, 4.5]]), k=3)
    assert rows.tolist() == [[0, 1, 3]]
    assert_allclose(distances, [[1.8028, 2.0616, 2.6926]], atol=5e-5)


@pytest.mark.parametrize(("p", "expected"), [(1, 7), (2, 5.3852), (np.inf, 5)])
def test_the_textbook_minkowski_distances(p, expected):
    assert knnrs.distance((1, 2), (3, 7), p=p) == pytest.approx(expected, abs=5e-5)


@each_index
def test_rows_with_a_timestamp_column_find_themselves(build):
    X = seeded().random((300, 20))
    X[:, 7] += 1.7e9
    distances, rows = build(X).query(X)
    assert rows.ravel().tolist() == list(range(300))
    assert not distances.any()


@each_index
@pytest.mark.parametrize("copies", [1, 2000])
def test_small_gaps_between_large_float32_rows_in_any_batch(build, copies):
    X = np.full((3, 128), 1e4, np.float32)
    X[:, 0] += [9, 5, 0]
    distances, rows = build(X).query(X[[2] * copies], k=3)
    assert rows.tolist() == [[2, 1, 0]] * copies
    assert distances.tolist() == [[0, 5, 9]] * copies


@each_variant
@pytest.mark.parametrize("scale", [1, 1e-3])
def test_a_huge_p_neither_overflows_nor_underflows(build, scale):
    X = np.array([(30, 40), (3, 4), (10, 20)]) * scale
    distances, rows = build(X, p=1000).query([[0, 0]], k=2)
    assert rows.tolist() == [[1, 2]]
    assert_allclose(distances, [[4 * scale, 20 * scale]])


@each_variant
def test_huge_coordinates_are_refused_with_the_supported_range(build):
    with pytest.raises(ValueError, match=r"1e\+?150"):
        build([[3e200], [1e200], [2e200]])
    with pytest.raises(ValueError, match=r"1e\+?150"):
        build([[3], [1], [2]]).query([[-1e200]])


@each_variant
@pytest.mark.parametrize("scale", [1e149, 1e-160, 1e-200, 5e-324])
def test_extreme_coordinates_get_their_true_distances(build, scale):
    distances, rows = build(np.array([[3], [1], [2]]) * scale).query([[0]], k=2)
    assert rows.tolist() == [[1, 2]]
    assert_allclose(distances, [[scale, 2 * scale]], rtol=1e-15)


@pytest.mark.simd
@each_index
@pytest.mark.parametrize("d", [2, 20])
@pytest.mark.parametrize("scale", [1e-158, 1e-200, 1e-310])
@pytest.mark.parametrize("ordinary_rows", [0, 50])
def test_points_whose_squares_underflow_are_ranked_rightly(build, d, scale, ordinary_rows):
    X, Q = draw(noise, 150, 20, d)
    assert_allclose(pair_by_pair(X * scale, Q[:2] * scale), scale * pair_by_pair(X, Q[:2]))
    X[ordinary_rows:] *= scale
    check_all(build(X), Q * scale, rank(X, Q * scale, "minkowski"), [1, 6])


@pytest.mark.simd
@each_variant
@pytest.mark.parametrize(("side", "step", "k"), [(10, 1, 3), (30, 0.1, 10)])
def test_equal_distances_on_a_grid_come_in_row_order(build, side, step, k):
    X = np.indices((side, side)).reshape(2, -1).T * step
    distances, rows = build(X).query(X, k)
    assert (np.diff(rows)[np.diff(distances) == 0] > 0).all()
    assert rows[::7].tolist() == rank(X, X[::7]).nearest(k)[1].tolist()


@each_variant
def test_a_stored_point_leaves_out_itself_and_keeps_its_copies(build):
    distances, rows = build(np.ones((6, 2))).query(None, k=2)
    assert rows.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1], [0, 1]]
    assert not distances.any()


@pytest.mark.parametrize(
    ("build", "metric"),
    [
        (build, metric)
        for build in (knnrs.KDTree, knnrs.BallTree, knnrs.BruteForce)
        for metric in build.valid_metrics
    ],
)
def test_the_nearest_distance_as_a_radius_finds_that_neighbour(build, metric):
    rng = seeded(metric)
    d = 2 if metric in ("haversine", "great_circle") else 9
    X, Q = (rng.random((n, d)) * (rng.random((n, d)) < 0.7) for n in (200, 100))
    index = build(X, metric=metric, **({"func": math.dist} if metric == "pyfunc" else {}))
    distances, rows = index.query(Q)
    found = index.query_radius(Q, distances[:, 0])
    assert all(row in inside for row, inside in zip(rows[:, 0], found, strict=True))


DEGENERATE = {
    "two-values": lambda: np.repeat([[1.0], [2.0]], 500_000, axis=0),
    "sorted": lambda: np.sort(seeded().random((50_000, 3)), axis=0),
    "halvings": lambda: 0.5 ** np.arange(1000)[:, None],
    "line": lambda: seeded().random((50_000, 1)) * [1, 2, 0],
}


@pytest.mark.parametrize("build", [knnrs.KDTree, knnrs.BallTree])
@pytest.mark.parametrize("points", DEGENERATE.values(), ids=DEGENERATE)
def test_degenerate_points_give_a_shallow_tree_and_a_short_search(build, points):
    X = points()
    tree = build(X)
    assert max(node.depth for node in tree.nodes()) <= 4 * np.log2(len(X))
    if build is knnrs.BallTree and points is DEGENERATE["halvings"]:
        return  # to within its own rounding, each ball reaches all the smaller points
    for row in [0, len(X) // 4, len(X) // 3]:
        assert tree.trace(X[-1 - row], k=3).n_distances <= 20 * tree.leaf_size


@each_tree
def test_masses_of_duplicates_answer_with_their_lowest_rows(build):
    X = np.repeat([[1.0], [2.0]], 20_000, axis=0)
    rows = build(X).query([[1], [2], [1.5], [9]], k=2)[1]
    assert rows.tolist() == [[0, 1], [20_000, 20_001], [0, 1], [20_000, 20_001]]


@each_index
def test_degrees_under_haversine_get_an_error_that_names_the_cure(build):
    with pytest.raises(ValueError, match=r"(?s)radians.*great_circle|great_circle.*radians"):
        build(PARIS_LONDON_NEW_YORK, metric="haversine")
    with pytest.raises(ValueError, match="radians"):
        build(np.radians(PARIS_LONDON_NEW_YORK), metric="haversine").query(BRUSSELS)


@each_index
def test_great_circle_takes_degrees_and_gives_kilometres(build):
    distances, rows = build(PARIS_LONDON_NEW_YORK, metric="great_circle").query(BRUSSELS)
    assert rows.tolist() == [[0]]
    assert distances[0, 0] == pytest.approx(264, abs=1)
    with pytest.raises(ValueError, match="swap"):
        build([[139.69, 35.69]], metric="great_circle")


@each_index
def test_antipodes_are_half_the_globe_apart(build):
    here, there = np.array([[-12, -94]]), np.array([[12, 86]])
    assert build(here, metric="great_circle").query(there)[0] == pytest.approx(20_015.1, abs=0.1)
    on_unit_sphere = build(np.radians(here), metric="haversine").query(np.radians(there))[0]
    assert on_unit_sphere == pytest.approx(np.pi)
