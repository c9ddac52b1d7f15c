"""Gower's distance and nan_euclidean: their definitions, and their pruned scan."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import nan_euclidean_distances

import knnrs
from knnrs import BruteForce

from .oracle import Ranking, check_all, check_each_alone, others, sum_in_reference_order
from .samples import draw, duplicates, each_index, heavy_tails, large_offset, lattice, noise, seeded

NAN = np.nan


def total(terms):
    """Sums an array of shape (queries, points, columns) as the reference does, NaN apart."""
    terms = np.moveaxis(np.where(np.isnan(terms), 0, terms), 2, 0)
    return sum_in_reference_order(terms[at : at + 8] for at in range(0, len(terms), 8))


def naive(X, Q, metric, ranges=None, categorical=(), w=1.0):
    gaps = np.abs(Q.astype("f8")[:, None] - X.astype("f8"))
    shared = total(~np.isnan(gaps) * np.broadcast_to(w, X.shape[1]))
    with np.errstate(invalid="ignore", divide="ignore"):
        if metric == "nan_euclidean":
            table = np.sqrt(total(gaps**2) * (X.shape[1] / shared))
        else:
            terms = gaps / np.where(ranges == 0, np.inf, ranges)
            terms[..., categorical] = np.sign(gaps[..., categorical])
            table = total(terms * w) / shared
    return np.where(shared == 0, np.inf, table)


def table_with_gaps(pattern, n, m, d, share, dtype="f8"):
    """Every third column holds categories, and some of the queries' are new."""
    X, Q = draw(pattern, n, m, d, dtype)
    rng = seeded(n, d, share)
    X[:, 2::3] = rng.integers(4, size=X[:, 2::3].shape)
    Q[:, 2::3] = rng.integers(5, size=Q[:, 2::3].shape)
    for rows in (X, Q):
        rows[rng.random(rows.shape) < share] = NAN
    return X, Q


def parameters(metric, d):
    gower = {"categorical": list(range(2, d, 3)), "w": np.resize([1, 0.3, 2, 0, 1e-9], d)}
    return gower if metric == "gower" else {}


each_metric = pytest.mark.parametrize("metric", ["gower", "nan_euclidean"])


@pytest.mark.simd
@each_metric
@pytest.mark.parametrize("pattern", [noise, lattice, duplicates, large_offset, heavy_tails])
@pytest.mark.parametrize(
    ("n", "d", "share", "dtype"),
    [(40, 1, 0.3, "f8"), (9000, 4, 0, "f4"), (2500, 7, 0.1, "f8"), (1200, 33, 0.8, "f4")],
)
def test_the_scan_finds_the_naive_neighbours(metric, pattern, n, d, share, dtype):
    X, Q = table_with_gaps(pattern, n, 36, d, share, dtype)
    Q[1] = NAN
    index = BruteForce(X, metric, **parameters(metric, d))
    ranking = Ranking(naive(X, Q, metric, **index.metric_params))
    check_all(index, Q, ranking, [1, 5, 40])
    check_each_alone(index, Q[:3], ranking, 5)


@each_metric
def test_rows_too_wide_for_boxes_above_the_leaves(metric):
    X, Q = table_with_gaps(noise, 2300, 5, 170, 0.1)
    index = BruteForce(X, metric, **parameters(metric, 170))
    check_all(index, Q, Ranking(naive(X, Q, metric, **index.metric_params)), [3])


@each_index
@each_metric
def test_filters_changes_and_files_keep_it_exact(build, metric, tmp_path):
    X, Q = table_with_gaps(noise, 700, 20, 6, 0.2)
    X[600:] *= 3
    index = build(X[:600], metric=metric, **parameters(metric, 6))
    params = index.metric_params
    index.add(X[600:])
    mask = seeded().random(700) < 0.7
    check_all(index, Q, Ranking(naive(X, Q, metric, **params), mask), [4], where=mask)
    check_all(index, None, Ranking(naive(X, X, metric, **params), others(700)), [4])

    index.remove(np.flatnonzero(~mask))
    index.save(tmp_path / "index")
    for copy in (index, knnrs.load(tmp_path / "index"), pickle.loads(pickle.dumps(index))):
        check_all(copy, Q, Ranking(naive(X, Q, metric, **params), mask), [4])


@pytest.mark.parametrize(
    ("y", "params", "expected"),
    [
        ([3, 7, 0], {}, (2 / 4 + 0 + 1) / 3),
        ([13, 7, 5], {}, (12 / 4 + 0 + 0) / 3),
        ([3, NAN, 5], {}, (2 / 4 + 0) / 2),
        ([3, 7, 0], {"w": [2, 0, 1]}, (2 * 2 / 4 + 1) / 3),
        ([NAN, 7, NAN], {"w": [2, 0, 1]}, np.inf),
        ([NAN, NAN, NAN], {}, np.inf),
    ],
)
def test_gower_by_hand(y, params, expected):
    params = {"ranges": [4, 0, 100], "categorical": [2], **params}
    assert knnrs.distance([1, 2, 5], y, "gower", **params) == expected


def test_ranges_come_from_the_first_rows_and_stay():
    index = BruteForce([[1, NAN, 5], [NAN, NAN, 5], [-3, NAN, 5]], "gower")
    index.add([[100, 1, 6]])
    assert_array_equal(index.metric_params["ranges"], [4, 0, 0])


@pytest.mark.parametrize(
    ("params", "named"),
    [
        ({"ranges": [1, 1]}, "ranges"),
        ({"ranges": [1, -1, 1]}, "ranges"),
        ({"ranges": [1, NAN, 1]}, "ranges"),
        ({"categorical": [3]}, "categorical"),
        ({"categorical": [-1]}, "categorical"),
        ({"categorical": ["colour"]}, "categorical"),
        ({"categorical": np.array([True, False, True])}, "categorical"),
        ({"w": [0, 0, 0]}, r"\bw\b"),
        ({"w": [1, 1]}, r"\bw\b"),
    ],
)
def test_bad_parameters_of_gower_are_named(params, named):
    with pytest.raises((TypeError, ValueError), match=named):
        BruteForce(np.eye(3), "gower", **params)


def test_two_points_do_not_give_ranges():
    with pytest.raises(ValueError, match="ranges must be given"):
        knnrs.distance([1], [2], "gower")


@each_metric
def test_infinity_is_not_missing(metric):
    with pytest.raises(ValueError, match="infinity in row 1"):
        BruteForce([[NAN, 1], [np.inf, 1]], metric)


@pytest.mark.parametrize(("marker", "dtype"), [(-1, "f8"), (0, "f8"), (-999.9, "f4"), (NAN, "f8")])
def test_another_number_can_mark_what_is_missing(marker, dtype):
    X, Q = (
        np.where(np.isnan(rows), marker, rows) for rows in table_with_gaps(noise, 99, 9, 5, 0.1)
    )
    X, Q = X.astype(dtype), Q.astype(dtype)
    index = pickle.loads(pickle.dumps(BruteForce(X, "nan_euclidean", missing_values=marker)))
    expected = np.sort(nan_euclidean_distances(Q, X, missing_values=marker))[:, :5]
    assert_allclose(index.query(Q, 5)[0], expected, atol=3e-3 if dtype == "f4" else 1e-6)
    assert_array_equal(index.data, X)
