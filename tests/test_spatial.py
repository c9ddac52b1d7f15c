"""knnrs.spatial gives a naive scan's answers in SciPy's shapes and containers."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.spatial
from numpy.testing import assert_allclose, assert_array_equal

from knnrs import _blocks
from knnrs.spatial import KDTree, _nearest, cKDTree

BOXES = [None, 8.0, (8.0, 0.0, 4.0)]
NORMS = [1, 2, 3, np.inf]
EVERY_GEOMETRY = pytest.mark.parametrize(
    ("boxsize", "p"), [(boxsize, p) for boxsize in BOXES for p in NORMS]
)
BOTH_CLASSES = pytest.mark.parametrize("name", ["KDTree", "cKDTree"])
OURS = {"KDTree": KDTree, "cKDTree": cKDTree}


def lattice(n, seed):
    """Multiples of 1/2, in and around the boxes: many ties, and no rounding in the sums."""
    return np.random.default_rng(seed).integers(-4, 20, (n, 3)) / 2


def noise(*shape):
    return np.random.default_rng(shape).random(shape)


def scan(queries, points, p=2, boxsize=None):
    gaps = np.abs(queries[:, None] - points)
    for axis, period in enumerate(np.broadcast_to(boxsize or 0, points.shape[1])):
        if period:
            around = gaps[..., axis] % period
            gaps[..., axis] = np.minimum(around, period - around)
    return np.linalg.norm(gaps, ord=p, axis=-1)


def radius_for(p):
    """A radius on which many lattice points lie, unless the root would be inexact."""
    return 2.01 if p == 3 else 2.0


def rows_of(mask):
    return [np.flatnonzero(row).tolist() for row in mask]


def assert_same_result(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same_result(*pair)
        return
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    if ours.dtype == object:
        assert ours.tolist() == theirs.tolist()
    else:
        assert_allclose(ours, theirs, rtol=1e-13)


@EVERY_GEOMETRY
def test_query_matches_a_scan(boxsize, p):
    points, queries = lattice(400, 0), lattice(90, 1)
    table = scan(queries, points, p, boxsize)
    distances, rows = KDTree(points, boxsize=boxsize).query(queries, 9, p=p, eps=5)
    assert_allclose(distances, np.sort(table)[:, :9], rtol=1e-14)
    assert_allclose(np.take_along_axis(table, rows, 1), distances, rtol=1e-14)
    if p != 3:
        assert_array_equal(rows, np.argsort(table, kind="stable")[:, :9])


@EVERY_GEOMETRY
def test_searches_by_radius_match_a_scan(boxsize, p):
    points, queries, r = lattice(400, 0), lattice(90, 1), radius_for(p)
    tree, query_tree = KDTree(points, boxsize=boxsize), KDTree(queries, boxsize=boxsize)
    table = scan(queries, points, p, boxsize)
    near = table <= r

    assert tree.query_ball_point(queries, r, p).tolist() == rows_of(near)
    unsorted = tree.query_ball_point(queries, r, p, return_sorted=False)
    assert list(map(sorted, unsorted)) == rows_of(near)
    assert_array_equal(tree.query_ball_point(queries, r, p, return_length=True), near.sum(1))
    assert query_tree.query_ball_tree(tree, r, p) == rows_of(near)
    assert query_tree.count_neighbors(tree, r, p) == near.sum()
    entries = query_tree.sparse_distance_matrix(tree, r, p, "dict")
    assert entries == pytest.approx({(i, j): table[i, j] for i, j in np.argwhere(near)}, rel=1e-14)


@EVERY_GEOMETRY
def test_pairs_match_a_scan(boxsize, p):
    points, r = lattice(400, 0), radius_for(p)
    tree = KDTree(points, boxsize=boxsize)
    expected = np.argwhere(np.triu(scan(points, points, p, boxsize) <= r, 1)).tolist()
    assert sorted(tree.query_pairs(r, p, output_type="ndarray").tolist()) == expected
    assert tree.query_pairs(r, p) == set(map(tuple, expected))


@pytest.mark.parametrize("boxsize", BOXES)
@pytest.mark.parametrize("weighted", [(0, 0), (1, 0), (0, 1), (1, 1)])
def test_counts_match_a_scan(boxsize, weighted):
    first, second = lattice(90, 0), lattice(400, 1)
    a = noise(90) - 0.25 if weighted[0] else None
    b = noise(400) - 0.25 if weighted[1] else None
    products = np.outer(np.ones(90) if a is None else a, np.ones(400) if b is None else b)
    table = scan(first, second, 2, boxsize)
    count = KDTree(first, boxsize=boxsize).count_neighbors
    other = KDTree(second, boxsize=boxsize)

    radii = np.array([3, 0, 1.5, 3, np.inf, 0.5, 6])
    expected = np.array([products[table <= r].sum() for r in radii])
    assert_allclose(count(other, radii, weights=(a, b)), expected, rtol=1e-10)
    order = np.argsort(radii)
    bins = count(other, radii[order], weights=(a, b), cumulative=False)
    assert_allclose(bins, np.diff(expected[order], prepend=0), rtol=1e-10)


@pytest.mark.parametrize(("n", "n_other"), [(90, 400), (400, 90)])
@pytest.mark.parametrize(("ours", "theirs"), [(8.0, 8.0), (8.0, None), (None, 16.0), (8.0, 16.0)])
def test_two_trees_measure_in_the_box_of_the_first_whichever_is_larger(ours, theirs, n, n_other):
    first, second = lattice(n, 0) % 8, lattice(n_other, 1) % 8
    tree, other = KDTree(first, boxsize=ours), KDTree(second, boxsize=theirs)
    table = scan(first, second, 2, ours)
    near = table <= 2
    assert tree.query_ball_tree(other, 2) == rows_of(near)
    assert_array_equal(tree.sparse_distance_matrix(other, 2).toarray(), table * near)
    a, b = noise(n), noise(n_other)
    assert tree.count_neighbors(other, 2, weights=(a, b)) == pytest.approx(a @ near @ b)


@BOTH_CLASSES
@pytest.mark.parametrize("n", [0, 1, 30])
@pytest.mark.parametrize("shape", [(), (0,), (1,), (5,), (2, 4)])
def test_point_queries_have_scipys_shapes_and_types(name, n, shape):
    points, x = noise(n, 3), noise(*shape, 3) + 0.01
    ours, theirs = OURS[name](points), getattr(scipy.spatial, name)(points)
    for k in [1, 2, 2.0, np.int8(3), 40, [1], [3, 1, 3], [2, 35], range(1, 4)]:
        for bound in [np.inf, 0.4, 0]:
            options = {"k": k, "distance_upper_bound": bound}
            assert_same_result(ours.query(x, **options), theirs.query(x, **options))
    for r in [0.4, 9, noise(*shape), noise(*shape[-1:])]:
        for options in [{"return_sorted": True}, {"return_length": True}]:
            assert_same_result(
                ours.query_ball_point(x, r, **options), theirs.query_ball_point(x, r, **options)
            )


@pytest.mark.parametrize(("n", "n_other"), [(0, 0), (0, 9), (9, 0), (1, 1), (30, 20)])
def test_tree_queries_have_scipys_shapes_and_types(n, n_other):
    def results(kind):
        tree, other = kind(noise(n, 2)), kind(noise(n_other, 2) + 0.01)
        for r in [0.3, [0.3], [0.1, 0.3], []]:
            yield tree.count_neighbors(other, r)
            yield tree.count_neighbors(other, r, cumulative=False)
            if n and n_other:  # SciPy cannot weigh an empty tree.
                yield tree.count_neighbors(tree, r, weights=noise(n))
                yield tree.count_neighbors(tree, r, weights=noise(n), cumulative=False)
        yield np.array(tree.query_ball_tree(other, 0.3), dtype=object)
        yield np.sort(tree.query_pairs(0.3, output_type="ndarray"), axis=0)
        records = np.sort(tree.sparse_distance_matrix(other, 0.3, output_type="ndarray"))
        yield from (records[field] for field in "ijv")
        yield tree.sparse_distance_matrix(other, 0.3).toarray()
        yield tree.n, tree.m, tree.leafsize, tree.mins, tree.maxes, tree.data

    assert_same_result(tuple(results(KDTree)), tuple(results(scipy.spatial.KDTree)))


def test_a_number_is_a_point_on_a_line():
    assert KDTree([[0.0], [2.0]]).query(1.5) == (0.5, 1)


@pytest.mark.parametrize("p", NORMS)
def test_the_upper_bound_is_strict_and_a_radius_is_not(p):
    tree = KDTree(noise(50, 3))
    for x in noise(40, 3):
        distance, row = tree.query(x, p=p)
        assert tree.query(x, p=p, distance_upper_bound=distance) == (np.inf, 50)
        assert tree.query(x, p=p, distance_upper_bound=np.nextafter(distance, 9)) == (distance, row)
        assert tree.query_ball_point(x, distance, p) == [row]


def test_a_far_rank_costs_no_memory():
    distances, rows = KDTree([[0.0], [2.0]]).query(np.zeros((1000, 1)), [2, 4 * 10**9])
    assert_array_equal(distances, [[2, np.inf]] * 1000)
    assert_array_equal(rows, [[1, 2]] * 1000)


@pytest.mark.parametrize("output_type", ["dok_matrix", "coo_matrix"])
def test_a_sparse_matrix_stores_zero_distances(output_type):
    tree = KDTree([[0], [0], [9]])
    matrix = tree.sparse_distance_matrix(tree, 1, output_type=output_type)
    assert isinstance(matrix, getattr(scipy.sparse, output_type))
    assert (matrix.shape, matrix.nnz) == ((3, 3), 5)


@pytest.mark.parametrize("edge", [-1e-20 % 1, -1e-20, 1.0, -3.0])
def test_the_far_edge_of_a_periodic_box_is_zero(edge):
    tree = KDTree([[edge], [0.5]], boxsize=1)
    assert_array_equal(tree.data, [[0], [0.5]])
    assert tree.query([0.0]) == tree.query([edge]) == (0, 0)


def test_the_tree_owns_its_points():
    points = noise(50, 2)
    original = points.copy()
    tree = KDTree(points)
    points[:] = points[::-1]
    assert_array_equal(tree.data, original)
    assert_array_equal(tree.query(original)[1], range(50))
    assert tree.query_ball_tree(tree, 0) == [[row] for row in range(50)]
    with pytest.raises(ValueError, match="read-only"):
        tree.data[0] = 0


@pytest.mark.parametrize(
    "held_as",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        np.ma.masked_invalid,
        lambda x: x.view(np.matrix),
        pd.DataFrame,
        lambda x: pd.DataFrame(x).astype("Float64"),
        lambda x: x.astype(">f8"),
        lambda x: x.astype(np.float32),
        lambda x: x.astype(np.float16),
        lambda x: np.repeat(x, 2, axis=0)[::2],
    ],
)
def test_any_layout_gives_the_result_of_a_clean_copy(held_as):
    points, queries = lattice(60, 0), lattice(20, 1)
    tree = KDTree(held_as(points))
    assert_same_result(tree.query(held_as(queries), 3), KDTree(points).query(queries, 3))
    assert_same_result(tree.data, points)


@pytest.mark.parametrize("n", [0, 200])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda tree: pickle.loads(pickle.dumps(tree))])
def test_a_copy_gives_the_same_answers(n, clone):
    tree = KDTree(noise(n, 2), leafsize=3, boxsize=(1, 0))
    assert tree.tree.children == n
    twin = clone(tree)
    assert (type(twin), twin.leafsize, twin.size) == (KDTree, 3, tree.size)
    assert_array_equal(twin.boxsize, [1, 0])
    assert_same_result(twin.query(noise(9, 2), 4, p=1), tree.query(noise(9, 2), 4, p=1))


@pytest.mark.parametrize("leafsize", [1, 10, 500])
def test_the_nodes_partition_the_points(leafsize):
    points = noise(300, 3)
    tree = KDTree(points, leafsize)
    assert sorted(tree.tree.indices) == list(range(300))
    nodes = [tree.tree]
    for node in nodes:
        assert_array_equal(node.data_points, points[tree.indices[node.start_idx : node.end_idx]])
        if isinstance(node, KDTree.leafnode):
            assert (node.split_dim, node.lesser, node.greater) == (-1, None, None)
            assert 1 <= len(node.idx) == node.children <= leafsize
            continue
        below, above = node.less, node.greater
        assert below.level == above.level == node.level + 1
        assert_array_equal(node.indices, [*below.indices, *above.indices])
        assert below.data_points[:, node.split_dim].max() <= node.split
        assert above.data_points[:, node.split_dim].min() >= node.split
        nodes += [below, above]
    assert len(nodes) == tree.size
    leaves = sorted(node for node in nodes if isinstance(node, KDTree.leafnode))
    assert_array_equal(np.concatenate([leaf.idx for leaf in leaves]), tree.indices)


@pytest.mark.parametrize("workers", [1, 3, -1, None])
def test_workers_do_not_change_the_answer(workers):
    tree, queries = KDTree(lattice(5000, 0)), lattice(5000, 1)
    assert_array_equal(tree.query(queries, 4, workers=workers), tree.query(queries, 4))


@pytest.mark.parametrize("n", [0, 5])
@pytest.mark.parametrize(
    ("call", "message"),
    [
        *[
            (lambda t, k=k: t.query([0, 0], k), "k must be")
            for k in [0, -1, 2.5, True, 10**18, 10**30, None, "3", [], [0], [[1]], np.nan]
        ],
        (lambda t: t.query([0, 0, 0]), "x must hold points with 2 coordinates"),
        (lambda t: t.query([[0, 0]] * 17 + [[0, np.nan]]), "row 17"),
        (lambda t: t.query([0, np.inf], distance_upper_bound=0), "row 0"),
        (lambda t: t.query([0, 1j]), "complex"),
        (lambda t: t.query(np.ma.masked_equal([0, 9], 9)), "masked"),
        (lambda t: KDTree(np.ma.masked_equal([[0, 9]], 9)), "masked"),
        (lambda t: t.query([0, 0], p=0.5), r"\bp\b"),
        (lambda t: t.query([0, 0], p=np.nan), r"\bp\b"),
        (lambda t: t.query([0, 0], workers=0), "workers"),
        (lambda t: t.query([0, 0], distance_upper_bound=np.nan), "distance_upper_bound"),
        (lambda t: t.query_ball_point([0, 0], np.nan), r"\br\b"),
        (lambda t: t.query_ball_point([[0, 0]] * 3, [1, 2]), "r has shape"),
        (lambda t: t.query_ball_tree(t, np.nan), r"\br\b"),
        (lambda t: t.query_ball_tree(KDTree([[0]]), 1), "other has 1 dimensions"),
        (lambda t: t.query_ball_tree(scipy.spatial.KDTree([[0, 0]]), 1), "got a scipy"),
        (lambda t: t.query_pairs(np.nan), r"\br\b"),
        (lambda t: t.query_pairs(1, output_type="list"), "output_type"),
        (lambda t: t.count_neighbors(t, [1, np.nan]), r"\br\b.*NaN"),
        (lambda t: t.count_neighbors(t, [[1]]), "r must be a number or a vector"),
        (lambda t: t.count_neighbors(t, [2, 1], cumulative=False), "ascending"),
        (lambda t: t.count_neighbors(t, 1, weights=np.ones(4)), "one value for each"),
        (lambda t: t.count_neighbors(copy.copy(t), 1, weights=np.ones(t.n)), "tuple"),
        (lambda t: t.count_neighbors(t, 1, weights=(None, None, None)), "tuple"),
        (lambda t: t.sparse_distance_matrix(t, np.nan), "max_distance"),
        (lambda t: t.sparse_distance_matrix(t, 1, output_type="csr"), "output_type"),
        (lambda t: KDTree([[0.5, 2**62 + 7]]), "data contains an integer"),
        (lambda t: t.query([0.5, 2**62 + 7]), "x contains an integer"),
        (lambda t: KDTree(t.data.ravel()), "data must have shape"),
        (lambda t: KDTree(t.data, leafsize=0), "leafsize"),
        (lambda t: KDTree(t.data, boxsize=-1), "boxsize"),
        (lambda t: KDTree(t.data, boxsize=[1, 1, 1]), "boxsize"),
    ],
)
def test_bad_input_is_refused_by_name(n, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(KDTree(noise(n, 2)))


def test_a_negative_distance_finds_nothing():
    tree = KDTree([[0, 0], [0, 0]])
    assert tree.query([0, 0], distance_upper_bound=-1) == (np.inf, 2)
    assert tree.query_ball_point([0, 0], -1) == []
    assert tree.query_pairs(-1) == set()
    assert tree.count_neighbors(tree, [-1, 0]).tolist() == [0, 4]
    assert tree.sparse_distance_matrix(tree, -1).nnz == 0


@pytest.mark.parametrize("container", ["coo_array", "dok_array", "coo_matrix", "dok_matrix"])
def test_each_sparse_container(container):
    matrix = KDTree([[0], [4]]).sparse_distance_matrix(KDTree([[0], [1], [9]]), 3, 2, container)
    assert type(matrix) is getattr(scipy.sparse, container)
    assert (matrix.nnz, matrix.toarray().tolist()) == (3, [[0, 1, 0], [0, 3, 0]])


def test_one_far_rank_takes_memory_for_a_block_of_queries_only(monkeypatch):
    points = noise(300, 2)
    tree, searched = KDTree(points), []
    first = _nearest.first
    monkeypatch.setattr(_blocks, "BLOCK_SIZE", 5000)
    monkeypatch.setattr(_nearest, "first", lambda *args: searched.append(args[1]) or first(*args))
    found = tree.query(points.reshape(3, 100, 2), k=[200, 1, 999])
    assert max(map(len, searched)) <= 5000 // 301
    assert_array_equal(
        found, scipy.spatial.KDTree(points).query(points.reshape(3, 100, 2), [200, 1, 999])
    )
    points[123] = np.nan
    with pytest.raises(ValueError, match="row 123"):
        tree.query(points, k=[200])


def test_scipy_loads_only_for_a_sparse_matrix():
    program = """
import sys
from knnrs.spatial import KDTree
tree = KDTree([[0], [1]])
tree.query([0]), tree.query_pairs(1), tree.sparse_distance_matrix(tree, 1, output_type="dict")
assert "scipy" not in sys.modules and "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
