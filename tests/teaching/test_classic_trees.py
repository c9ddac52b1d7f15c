"""The textbook split rules, and the views into a tree: nodes() and trace()."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import knnrs
from knnrs import BallTree, KDTree

from .classics import SIX_POINTS, SQUARE

CLASSIC = [(KDTree, "median"), (BallTree, "pivot")]
EVERY_SPLIT = [*CLASSIC, (KDTree, "auto"), (BallTree, "auto")]

classic_trees = pytest.mark.parametrize(("kind", "split"), CLASSIC)
all_trees = pytest.mark.parametrize(("kind", "split"), EVERY_SPLIT)


def random_points(n, d=3, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def lattice_points(n, d=2, seed=0):
    return np.random.default_rng(seed).integers(0, 5, (n, d)).astype(float)


HOSTILE = {
    "identical": np.ones((20_000, 2)),
    "two_blocks": np.repeat([[1.0], [2.0]], 10_000, axis=0),
    "halving": 2.0 ** -np.arange(400.0)[:, None],
    "halving_with_copies": np.tile(2.0 ** -np.arange(400.0), 25)[:, None],
    "doubling": 2.0 ** np.arange(400.0)[:, None],
    "sorted": np.arange(20_000.0)[:, None],
    "line": np.outer(np.arange(20_000.0)[::-1], [1, 2, 0]),
    "lattice": lattice_points(20_000),
}


def children_of(nodes):
    """Each node's children, from the preorder and the depths."""
    children, path = {node: [] for node in nodes}, []
    for node in nodes:
        assert node.depth <= len(path)
        del path[node.depth :]
        if path:
            children[path[-1]].append(node)
        path.append(node)
    return children


def own_rows(node):
    """The rows that a node holds itself, and none of its children does."""
    if node.is_leaf:
        return node.rows.tolist()
    return [] if node.pivot is None else [node.pivot]


def textbook_kd_tree(X, rows, depth=0):
    axis = depth % X.shape[1]
    rows = sorted(rows, key=lambda row: X[row, axis])
    if rows:
        middle = len(rows) // 2
        yield depth, rows[middle]
        yield from textbook_kd_tree(X, rows[:middle], depth + 1)
        yield from textbook_kd_tree(X, rows[middle + 1 :], depth + 1)


def textbook_ball_tree(X, rows, leaf_size):
    if len(rows):
        along = X[rows, np.ptp(X[rows], axis=0).argmax()]
        place = np.abs(along - along.mean()).argmin()
        yield rows[place], np.linalg.norm(X[rows] - X[rows[place]], axis=1).max(), len(rows)
        if len(rows) > leaf_size:
            yield from textbook_ball_tree(X, rows[along < along[place]], leaf_size)
            yield from textbook_ball_tree(X, rows[along > along[place]], leaf_size)


def test_median_split_builds_the_textbook_tree_on_six_points():
    nodes = KDTree(SIX_POINTS, leaf_size=1, split="median").nodes()
    assert [node.pivot for node in nodes] == [5, 1, 0, 3, 2, 4]
    assert [node.depth for node in nodes] == [0, 1, 2, 2, 1, 2]
    cuts = [(node.axis, node.threshold) for node in nodes if not node.is_leaf]
    assert cuts == [(0, 7), (1, 4), (1, 6)]


def test_textbook_search_prunes_the_right_child_of_the_root():
    tree = KDTree(SIX_POINTS, leaf_size=1, split="median")
    trace = tree.trace((3, 4.5), k=1)
    assert trace.rows.tolist() == [0]
    assert_allclose(trace.distances, [1.8028], atol=5e-5)
    right_child = tree.nodes()[4]
    assert (right_child.depth, sorted(right_child.rows)) == (1, [2, 4])
    assert right_child in trace.pruned
    assert right_child not in trace.visited


def test_pivot_split_builds_the_known_balls_on_the_square():
    nodes = BallTree(SQUARE, leaf_size=30, split="pivot").nodes()
    assert [(node.pivot, round(node.radius, 4), len(node.rows)) for node in nodes] == [
        (71, 8.2147, 100),
        (76, 5.2961, 51),
        (54, 3.5013, 23),
        (79, 3.2485, 27),
        (47, 4.8626, 48),
        (38, 4.3212, 23),
        (46, 3.9568, 24),
    ]


@pytest.mark.parametrize("d", [1, 2, 5])
@pytest.mark.parametrize("n", [1, 2, 3, 16, 333])
def test_median_split_follows_the_textbook(n, d):
    X = random_points(n, d)
    nodes = KDTree(X, leaf_size=1, split="median").nodes()
    assert [(node.depth, node.pivot) for node in nodes] == list(textbook_kd_tree(X, range(n)))


@pytest.mark.parametrize("d", [1, 2, 5])
def test_pivot_split_follows_the_textbook(d):
    X = random_points(333, d)
    nodes = BallTree(X, leaf_size=12, split="pivot").nodes()
    expected = list(textbook_ball_tree(X, np.arange(len(X)), 12))
    assert [len(node.rows) for node in nodes] == [size for _, _, size in expected]
    for node, (pivot, radius, size) in zip(nodes, expected, strict=True):
        if size != 2:  # both of two points are nearest their mean
            assert node.pivot == pivot
        assert_array_equal(node.center, X[node.pivot])
        assert node.radius == pytest.approx(radius)


@classic_trees
@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_points_give_a_shallow_tree_and_right_answers(kind, split, name):
    X = HOSTILE[name]
    tree = kind(X, leaf_size=1, split=split)
    assert max(node.depth for node in tree.nodes()) <= 64 + np.log2(len(X))
    queries = X[:: len(X) // 20]
    assert_array_equal(tree.query(queries, k=4), knnrs.BruteForce(X).query(queries, k=4))


@classic_trees
@pytest.mark.parametrize("points", [random_points, lattice_points])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("leaf_size", [1, 7, None])
def test_classic_trees_answer_as_the_default_tree(kind, split, points, dtype, metric, leaf_size):
    X, queries = points(300).astype(dtype), points(70, seed=1)
    classic, default = kind(X, leaf_size, metric, split=split), kind(X, metric=metric)
    for k in (1, 9, len(X) - 1):
        assert_array_equal(classic.query(queries, k), default.query(queries, k))
        assert_array_equal(classic.query(None, k), default.query(None, k))
    within = [tree.query_radius_flat(queries, 1, sort_results=True) for tree in (classic, default)]
    for got, expected in zip(*within, strict=True):
        assert_array_equal(got, expected)
    assert_array_equal(classic.query_radius(queries, 1, count_only=True), np.diff(within[1][0]))
    assert_allclose(classic.kernel_density(queries, 1), default.kernel_density(queries, 1), 1e-6)


@classic_trees
def test_a_saved_classic_tree_keeps_its_shape(kind, split, tmp_path):
    tree = kind(SQUARE, leaf_size=3, split=split)
    tree.save(tmp_path / "tree")
    for copy in (knnrs.load(tmp_path / "tree"), pickle.loads(pickle.dumps(tree))):
        assert copy.split == split
        assert [node.pivot for node in copy.nodes()] == [node.pivot for node in tree.nodes()]
        assert_array_equal(copy.query(SQUARE, 3), tree.query(SQUARE, 3))


@pytest.mark.parametrize(("kind", "split"), [(KDTree, "pivot"), (BallTree, "median"), (KDTree, "")])
def test_an_unknown_split_is_refused(kind, split):
    with pytest.raises(ValueError, match="split"):
        kind(SIX_POINTS, split=split)


@all_trees
@pytest.mark.parametrize("points", [random_points, lattice_points])
@pytest.mark.parametrize("leaf_size", [1, 10])
def test_nodes_divide_the_rows_and_bound_their_points(kind, split, points, leaf_size):
    X = points(150)
    nodes = kind(X, leaf_size, split=split).nodes()
    assert [int(node) for node in nodes] == list(range(len(nodes)))
    assert sorted(nodes[0].rows) == list(range(len(X)))
    for node, children in children_of(nodes).items():
        assert node.is_leaf == (not children)
        assert len(children) <= 2
        assert 0 < len(node.rows) <= (leaf_size if node.is_leaf else len(X))
        below = [row for child in children for row in child.rows]
        assert sorted(own_rows(node) + below) == sorted(node.rows)
        assert node.is_leaf or (node.pivot is None) == (split == "auto")
        if kind is BallTree:
            reach = np.linalg.norm(X[node.rows] - node.center, axis=1).max()
            assert reach == pytest.approx(node.radius, rel=1e-6)
            continue
        assert_array_equal([node.lower, node.upper], [X[node.rows].min(0), X[node.rows].max(0)])
        if len(children) == 2:
            assert children[0].upper[node.axis] <= node.threshold <= children[1].lower[node.axis]


def test_nodes_are_a_sequence_that_prints_as_an_outline():
    nodes = KDTree(SIX_POINTS, leaf_size=1, split="median").nodes()
    assert nodes[-1] == nodes[5] != nodes[4]
    assert nodes[1:3] == [nodes[1], nodes[2]]
    with pytest.raises(IndexError):
        nodes[6]
    indents = [len(line) - len(line.lstrip()) for line in str(nodes).splitlines()]
    assert [indent // indents[1] for indent in indents] == [node.depth for node in nodes]


def test_the_outline_of_a_large_tree_is_abridged():
    nodes = KDTree(random_points(20_000), leaf_size=1).nodes()
    assert len(repr(nodes).splitlines()) < 200


@all_trees
@pytest.mark.parametrize("points", [random_points, lattice_points])
@pytest.mark.parametrize("k", [1, 6, 200])
def test_a_trace_accounts_for_every_point(kind, split, points, k):
    X = points(200)
    tree = kind(X, leaf_size=4, split=split)
    children = children_of(tree.nodes())
    for x in points(10, seed=1):
        trace = tree.trace(x, k)
        assert_array_equal((trace.distances, trace.rows), np.array(tree.query([x], k))[:, 0])
        assert trace.visited[0] == tree.nodes()[0]
        reached = [child for node in trace.visited for child in children[node]]
        assert sorted(map(int, reached)) == sorted(map(int, trace.visited[1:] + trace.pruned))

        measured = [row for node in trace.visited for row in own_rows(node)]
        skipped = [row for node in trace.pruned for row in node.rows]
        assert sorted(measured + skipped) == list(range(len(X)))
        assert set(trace.rows) <= set(measured)
        # A node of identical points costs one distance.
        assert len(np.unique(X[measured], axis=0)) <= trace.n_distances <= len(measured)


@all_trees
def test_a_search_prunes_most_of_a_large_tree(kind, split):
    tree = kind(random_points(10_000, d=2), leaf_size=8, split=split)
    assert tree.trace((0.1, 0.2), k=3).n_distances < 500


@pytest.mark.parametrize(
    ("x", "k"), [((1, 2, 3), 1), ((1, np.nan), 1), (SIX_POINTS, 1), ((1, 2), 0), ((1, 2), 7)]
)
def test_trace_refuses_bad_input(x, k):
    with pytest.raises(ValueError, match=r"\b[xXk]\b"):
        KDTree(SIX_POINTS).trace(x, k)
