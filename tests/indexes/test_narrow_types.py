"""A scan keeps float16, bfloat16, int8 and uint8 as given, and no answer can tell."""

import pickle
from functools import partial

import numpy as np
import pytest
from ml_dtypes import bfloat16

import knnrs
from knnrs import BallTree, BruteForce, KDTree

from .oracle import (
    as_given_back,
    assert_same,
    check_all,
    check_each_alone,
    check_life,
    distances,
    rank,
)
from .processes import in_new_process, linux_only, memory_in_use
from .samples import each_index, seeded

NARROW = {"float16": np.float16, "bfloat16": bfloat16, "int8": np.int8, "uint8": np.uint8}
each_narrow_type = pytest.mark.parametrize("dtype", NARROW.values(), ids=NARROW)


def whole_range(rng, shape, dtype):
    """Any finite value of a byte, and a wide range of a float."""
    if np.dtype(dtype).itemsize == 1:
        return rng.integers(256, size=shape, dtype=np.uint8).view(dtype)
    return (rng.normal(size=shape) * 10.0 ** rng.integers(-3, 4, (shape[0], 1))).astype(dtype)


def extremes(rng, shape, dtype):
    """Sums of these overflow any narrow accumulator."""
    if np.dtype(dtype).itemsize == 1:
        return rng.choice([np.iinfo(dtype).min, np.iinfo(dtype).max], shape).astype(dtype)
    return rng.choice([-65504, 0, 65504], shape).astype(dtype)


def smallest(rng, shape, dtype):
    """The lowest bit patterns: subnormal floats, and masses of ties."""
    return rng.integers(3, size=shape).astype(f"u{np.dtype(dtype).itemsize}").view(dtype)


def draw(pattern, dtype, n, m, d):
    rows = pattern(seeded(pattern, dtype, n, d), (n + m, d), dtype)
    return rows[:n], rows[n - 2 :]


each_pattern = pytest.mark.parametrize("pattern", [whole_range, extremes, smallest])


@pytest.mark.simd
@each_narrow_type
@each_pattern
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "inner_product"])
@pytest.mark.parametrize("d", [3, 37, 130])
def test_a_scan_of_narrow_points_is_exact(dtype, pattern, metric, d):
    X, Q = draw(pattern, dtype, 700, 30, d)
    index, ranking = BruteForce(X, metric), rank(X, Q, metric)
    check_all(index, Q, ranking, [1, 10, 100])
    check_each_alone(index, Q[:3], ranking, 10)


@pytest.mark.simd
@each_narrow_type
@each_pattern
@pytest.mark.parametrize("metric", ["cosine", "correlation", "canberra", "nan_euclidean", "dice"])
def test_any_metric_answers_as_on_float64(dtype, pattern, metric):
    X, Q = draw(pattern, dtype, 400, 30, 21)
    expected = BruteForce(X.astype(float), metric).query(Q.astype(float), 10)
    assert_same(BruteForce(X, metric).query(Q, 10), expected)
    assert_same(BallTree(X, metric=metric).query(Q, 10), expected)


@pytest.mark.simd
@each_index
@each_narrow_type
@pytest.mark.parametrize("metric", ["euclidean", "inner_product"])
def test_queries_are_never_rounded_to_the_type_of_the_points(build, dtype, metric):
    X, Q = draw(whole_range, dtype, 400, 30, 40)
    index = build(X, metric=metric)
    noise = seeded().normal(size=Q.shape)
    for queries in [Q.astype(float) + noise / 1e3, noise * 1e6, (noise * 30).astype(np.int8)]:
        check_all(index, queries, rank(X, queries, metric), [5])


@each_index
@each_narrow_type
@pytest.mark.parametrize("metric", ["euclidean", "inner_product"])
def test_filters_changes_and_files_keep_narrow_points_exact(build, dtype, metric, tmp_path):
    X, Q = draw(whole_range, dtype, 600, 28, 19)
    index = build(X[:450], metric=metric)
    check_life(index, X, Q, partial(distances, metric=metric), tmp_path / "index")


@each_narrow_type
def test_a_scan_gives_its_points_back_in_their_type(dtype, tmp_path):
    X, Q = draw(whole_range, dtype, 300, 5, 9)
    index = BruteForce(X)
    index.add(Q.astype(float))
    index.remove([0])
    index.save(tmp_path / "index")
    copies = [knnrs.load(tmp_path / "index", mmap=mmap) for mmap in [False, True]]
    for copy in [index, pickle.loads(pickle.dumps(index)), *copies]:
        assert_same([copy.data], [as_given_back(np.vstack([X[1:], Q]))])


@pytest.mark.parametrize("build", [KDTree, BallTree])
@each_narrow_type
def test_a_tree_gives_narrow_points_back_as_float32(build, dtype):
    X, _ = draw(whole_range, dtype, 100, 0, 3)
    assert_same([build(X).data], [X.astype(np.float32)])


@pytest.mark.parametrize(
    ("dtype", "added", "widened"),
    [
        (np.uint8, np.int8(-1), np.float32),
        (np.uint8, 256, np.float32),
        (np.int8, np.uint8(128), np.float32),
        (np.int8, 0.5, np.float32),
        (np.int8, 0.1, np.float64),
        (np.float16, 65505.0, np.float32),
        (np.float16, 2.0**-25, np.float32),
        (bfloat16, np.float16(1.001), np.float32),
        (bfloat16, 1e100, np.float64),
    ],
)
def test_adding_other_values_widens_the_index(dtype, added, widened):
    X, Q = draw(whole_range, dtype, 400, 8, 5)
    index, row = BruteForce(X), np.full((1, 5), added)
    index.add(row)
    both = np.vstack([X.astype(widened), row.astype(widened)])
    assert_same([index.data], [both])
    check_all(index, Q, rank(both, Q), [3])
    index.remove(range(200))
    assert_same([index.data], [both[200:]])


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_narrow_value_that_is_not_finite_is_refused_by_its_row(dtype, bad):
    X, _ = draw(whole_range, dtype, 50, 0, 4)
    X[31, 2] = bad
    with pytest.raises(ValueError, match="row 31"):
        BruteForce(X)


@pytest.mark.parametrize(("dtype", "limit"), [(np.int8, 1.3), (np.uint8, 1.3), (np.float16, 1.8)])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "inner_product"])
@pytest.mark.parametrize("d", [128, 131, 768])
def test_a_narrow_scan_holds_little_more_than_its_input(dtype, limit, metric, d):
    X, _ = draw(whole_range, dtype, 5000, 0, d)
    index = BruteForce(X, metric)
    index.query(X[:50], 5)
    assert index.nbytes <= limit * X.nbytes


def peak_bytes_of_a_build(name, metric):
    """Over the bytes of the input."""
    tile, _ = draw(whole_range, NARROW[name], 1000, 0, 256)
    BruteForce(tile, metric)
    X = np.tile(tile, (120, 1))
    before = memory_in_use("VmHWM")
    BruteForce(X, metric)
    return (memory_in_use("VmHWM") - before) / X.nbytes


@linux_only
@pytest.mark.parametrize(("name", "metric"), [("int8", "cosine"), ("float16", "euclidean")])
def test_a_build_makes_no_widened_copy_of_its_input(name, metric):
    assert in_new_process(peak_bytes_of_a_build, name, metric) < 2
