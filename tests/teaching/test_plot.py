"""Each picture holds what it claims to, and whatever cannot be drawn gets advice."""

import sys
from importlib import import_module

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.path import Path
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import knnrs
from knnrs import BallTree, KDTree, KNeighborsClassifier, KNeighborsClassifierCV, plot

from .classics import QUADRANTS, SIX_POINTS, SQUARE

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

each_tree = pytest.mark.parametrize(
    ("kind", "split"),
    [(KDTree, "median"), (KDTree, "auto"), (BallTree, "pivot"), (BallTree, "auto")],
)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def shapes_of(ax, label):
    """The vertices of each line or outline with this label."""
    (artist,) = (artist for artist in ax.collections if artist.get_label() == label)
    return [path.vertices for path in artist.get_paths()]


def points_of(ax, label):
    (artist,) = (artist for artist in ax.collections if artist.get_label() == label)
    return artist.get_offsets().data


def regions_of(ax):
    """The middle of each cell of the background, and the number of its class."""
    mesh = ax.collections[0]
    corners = mesh.get_coordinates()
    return (corners[1:, 1:] + corners[:-1, :-1]).reshape(-1, 2) / 2, mesh.get_array().ravel()


@pytest.mark.parametrize(
    "model", [KNeighborsClassifier(7), make_pipeline(StandardScaler(), LogisticRegression())]
)
def test_regions_show_the_predictions_the_points_and_the_mistakes(model):
    model.fit(SQUARE, QUADRANTS)
    ax = plot.decision_regions(model, SQUARE, QUADRANTS, resolution=30)
    cells, classes = regions_of(ax)
    assert_array_equal(model.classes_[classes.astype(int)], model.predict(cells))
    assert legend_of(ax) == ["1", "2", "3", "4", "misclassified"]
    assert_array_equal(points_of(ax, "3"), SQUARE[QUADRANTS == 3])
    wrong = model.predict(SQUARE) != QUADRANTS
    assert_array_equal(points_of(ax, "misclassified"), SQUARE[wrong])
    assert f"({100 - wrong.sum()} of 100)" in ax.get_title()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_labels_and_column_names_stay_text(frame):
    names = [r"$\notmath$", "_hidden", "$5 to $9", "a_b"]
    X, y = frame({names[0]: SQUARE[:, 0], names[2]: SQUARE[:, 1]}), np.array(names)[QUADRANTS - 1]
    ax = plot.decision_regions(KNeighborsClassifier(1).fit(X, y), X, y, resolution=10)
    ax.figure.draw_without_rendering()
    assert legend_of(ax) == sorted(names)
    assert (ax.get_xlabel(), ax.get_ylabel()) == (names[0], names[2])


@pytest.mark.parametrize(
    "y", [pd.Series(QUADRANTS + 2**60, dtype="Int64"), QUADRANTS.astype("datetime64[ns]")]
)
def test_labels_keep_their_exact_values(y):
    X = pd.DataFrame(SQUARE, columns=["twice", "twice"])
    ax = plot.decision_regions(KNeighborsClassifier(1).fit(X, y), X, y, resolution=10)
    assert ax.get_title() == "Accuracy 100.0% (100 of 100)"


def test_a_class_that_the_model_never_saw_counts_as_a_mistake():
    known = QUADRANTS < 4
    model = KNeighborsClassifier(1).fit(SQUARE[known], QUADRANTS[known])
    ax = plot.decision_regions(model, SQUARE, QUADRANTS, resolution=10)
    assert_array_equal(points_of(ax, "misclassified"), points_of(ax, "4"))


def test_a_region_with_no_class_stays_blank():
    model = knnrs.RadiusNeighborsClassifier(0.5, outlier_label=-1).fit(SQUARE, QUADRANTS)
    with pytest.warns(UserWarning, match="Outlier label"):
        ax = plot.decision_regions(model, SQUARE, QUADRANTS, resolution=30)
    cells, classes = regions_of(ax)
    assert_array_equal(classes.mask, KDTree(SQUARE).query_radius(cells, 0.5, count_only=True) == 0)


def test_ten_classes_have_ten_colours():
    y = np.arange(100) % 10
    ax = plot.decision_regions(KNeighborsClassifier(1).fit(SQUARE, y), SQUARE, y, resolution=30)
    mesh = ax.collections[0]
    assert len(np.unique(mesh.to_rgba(mesh.get_array().ravel()), axis=0)) == 10


def test_the_title_counts_points_and_nodes():
    assert plot.tree(KDTree(SIX_POINTS, leaf_size=9)).get_title() == "KDTree: 6 points in 1 node"


def test_the_cuts_of_the_textbook_kd_tree_end_at_their_parents():
    ax = plot.tree(KDTree(SIX_POINTS, leaf_size=1, split="median"))
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    assert_allclose(shapes_of(ax, "cut at depth 0"), [[(7, bottom), (7, top)]])
    assert_allclose(shapes_of(ax, "cut at depth 1"), [[(left, 4), (7, 4)], [(7, 6), (right, 6)]])
    assert_array_equal(points_of(ax, "pivot at depth 1"), SIX_POINTS[[1, 2]])
    assert [text.get_text() for text in ax.texts] == list("012345")


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
def test_balls_take_the_shape_of_the_metric(p):
    tree = BallTree(SQUARE, leaf_size=30, split="pivot", p=p)
    ax = plot.tree(tree, max_depth=1)
    assert not [label for label in legend_of(ax) if "depth 2" in label]
    children = [node for node in tree.nodes() if node.depth == 1]
    for node, rim in zip(children, shapes_of(ax, "ball at depth 1"), strict=True):
        assert_allclose(np.linalg.norm(rim - node.center, p, axis=1), node.radius)


@each_tree
@pytest.mark.parametrize("X", [SQUARE, SQUARE.round()], ids=["scattered", "lattice"])
def test_a_search_outlines_each_node_around_its_points(kind, split, X):
    tree = kind(X, leaf_size=4, split=split)
    trace = tree.trace((1, 2), k=3)
    ax = plot.search(tree, (1, 2), k=3)
    assert_array_equal(points_of(ax, "neighbour"), X[trace.rows])
    assert f"{trace.n_distances} of 100" in ax.get_title()
    leaves = [node for node in trace.visited if node.is_leaf]
    for label, nodes in (("pruned node", trace.pruned), ("visited leaf", leaves)):
        for node, outline in zip(nodes, shapes_of(ax, label), strict=True):
            box = Path(outline).get_extents().padded(0.01)
            assert all(box.contains(*point) for point in X[node.rows])


def test_a_periodic_search_reaches_round_the_box():
    ax = plot.search(KDTree([(0.1, 0.5), (0.5, 0.5)], boxsize=[1, 0]), (-0.05, 0.5))
    assert_allclose(points_of(ax, "query"), [(0.95, 0.5)])
    centres = [rim[:-1].mean(axis=0) for rim in shapes_of(ax, "distance 0.15")]
    assert_allclose(sorted(x for x, _ in centres), [-0.05, 0.95, 1.95])


@each_tree
@pytest.mark.parametrize(
    "X", [[(1, 2)], np.zeros((40, 2)), SQUARE * [1, 0], SQUARE + 1e9, SQUARE.astype(np.float32)]
)
def test_awkward_points_stay_in_view(kind, split, X):
    tree = kind(X, leaf_size=2, split=split)
    for ax in (plot.tree(tree), plot.search(tree, X[0])):
        assert all(ax.viewLim.fully_contains(*point) for point in X)


@each_tree
def test_a_changed_tree_is_drawn_with_its_live_points(kind, split):
    tree = kind(SIX_POINTS, leaf_size=1, split=split)
    tree.remove([0, 5])
    tree.add([(3, 4)])
    assert [text.get_text() for text in plot.tree(tree).texts] == list("12346")
    assert_array_equal(points_of(plot.search(tree, (3, 4.5)), "neighbour"), [(3, 4)])


@pytest.mark.parametrize("cv", [None, 3])
def test_the_k_curve_has_a_line_for_each_weighting(cv):
    model = KNeighborsClassifierCV([5, 1, 3], weights=["uniform", np.exp], cv=cv)
    ax = plot.k_curve(model.fit(SQUARE, QUADRANTS))
    scores = model.cv_results_["mean_test_score"].reshape(3, 2)[[1, 2, 0]]
    assert_array_equal([line.get_xdata() for line in ax.lines], [[1, 3, 5]] * 2)
    assert_array_equal([line.get_ydata() for line in ax.lines], scores.T)
    *weightings, best = legend_of(ax)
    assert weightings == ["uniform weights", "exp weights"]
    assert_array_equal(points_of(ax, best), [(model.n_neighbors_, model.best_score_)])


def test_the_k_curve_keeps_to_the_best_metric():
    model = KNeighborsClassifierCV([1, 3], metric=["cosine", "l1"]).fit(SQUARE, QUADRANTS)
    alone = KNeighborsClassifierCV([1, 3], metric=model.best_params_["metric"])
    (line,) = plot.k_curve(model).lines
    assert_array_equal(
        line.get_ydata(), alone.fit(SQUARE, QUADRANTS).cv_results_["mean_test_score"]
    )


def test_each_plot_draws_on_the_axes_that_it_is_given():
    model = KNeighborsClassifierCV(algorithm="kd_tree").fit(SQUARE, QUADRANTS)
    figure, axes = plt.subplots(4)
    assert [
        plot.decision_regions(model, SQUARE, QUADRANTS, resolution=10, ax=axes[0]),
        plot.tree(model.index_, ax=axes[1]),
        plot.search(model.index_, (0, 0), ax=axes[2]),
        plot.k_curve(model, ax=axes[3]),
    ] == list(axes)
    assert plt.get_fignums() == [figure.number]


WIDE = np.hstack([SQUARE, SQUARE])


def regions(model, X=SQUARE, y=QUADRANTS, fit_on=SQUARE):
    plot.decision_regions(model.fit(fit_on, y), X, y)


@pytest.mark.parametrize(
    ("draw", "error", "advice"),
    [
        (lambda: regions(KNeighborsClassifier(), WIDE, fit_on=WIDE), ValueError, "4 columns.*PCA"),
        (lambda: regions(KNeighborsClassifier(), fit_on=WIDE), ValueError, "training data has 4"),
        (lambda: regions(KNeighborsClassifier(), y=SQUARE > 0), ValueError, "one column of y"),
        (lambda: regions(knnrs.KNeighborsRegressor()), TypeError, "classifier"),
        (lambda: plot.tree(KDTree(WIDE)), ValueError, "4 columns.*PCA"),
        (lambda: plot.search(KDTree(SQUARE[:, :1]), [0]), ValueError, "1 column.*zeros"),
        (lambda: plot.tree(knnrs.BruteForce(SQUARE)), TypeError, "algorithm='kd_tree'"),
        (lambda: plot.tree(BallTree(SQUARE, metric="cosine")), ValueError, "not 'cosine'"),
        (lambda: plot.tree(KDTree(SQUARE), max_depth=-1), ValueError, "max_depth"),
        (lambda: plot.k_curve(KNeighborsClassifier()), TypeError, "KNeighborsClassifierCV"),
        (lambda: plot.k_curve(KNeighborsClassifierCV()), NotFittedError, "fit"),
    ],
)
def test_what_cannot_be_drawn_gets_advice_and_no_figure(draw, error, advice):
    with pytest.raises(error, match=advice):
        draw()
    assert not plt.get_fignums()


def test_a_missing_matplotlib_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "knnrs.plot")
    with pytest.raises(ImportError, match="pip install matplotlib"):
        import_module("knnrs.plot")
