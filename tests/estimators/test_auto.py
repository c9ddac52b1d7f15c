"""``algorithm="auto"`` picks a tree where one prunes, and the scan where none does."""

import numpy as np
import pytest

from knnrs import BallTree, BruteForce, KDTree, NearestNeighbors

N = 20_000
METRICS_OF_A_KD_TREE = ["euclidean", "manhattan", "chebyshev", "cosine", "seuclidean"]


def noise(d, n=N):
    return np.random.default_rng(d).random((n, d))


def choice(X, metric):
    return type(NearestNeighbors(metric=metric).fit(X).index_)


@pytest.mark.parametrize("metric", METRICS_OF_A_KD_TREE)
def test_a_tree_for_narrow_data_and_the_scan_for_wide_data(metric):
    assert choice(noise(3), metric) is KDTree
    assert choice(noise(64), metric) is BruteForce


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_the_data_decides_and_not_the_number_of_columns(metric):
    plane = noise(2, 100_000) @ noise(32, 2)
    assert choice(plane, metric) is KDTree
    assert choice(noise(32, 100_000), metric) is BruteForce


def test_a_ball_tree_for_a_metric_that_no_kd_tree_takes():
    assert choice(1 + noise(2), "canberra") is BallTree
    assert choice(1 + noise(64), "canberra") is BruteForce


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
@pytest.mark.parametrize("d", [8, 256])
def test_bits_are_scanned_at_any_width(metric, d):
    assert choice(noise(d) < 0.5, metric) is BruteForce


def test_wide_categories_are_scanned():
    assert choice(np.floor(5 * noise(64)), "hamming") is BruteForce


def test_a_callable_is_scanned_since_it_need_not_be_a_true_metric():
    assert choice(noise(2), lambda a, b: ((a - b) ** 2).sum()) is BruteForce
