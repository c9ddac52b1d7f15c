"""A 2-D tree, and one search through it."""

from itertools import product

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike, NDArray

from .._knnrs import KDTree, Node, Tree
from . import _shapes, _style
from ._shapes import Box, Vertices

# The colour and width of the lines at each depth. The last pair is for all deeper ones too.
_DEPTH_LINES = (
    (_style.BLUE, 2.6),
    (_style.ORANGE, 2.0),
    (_style.GREEN, 1.4),
    (_style.PURPLE, 1.0),
    (_style.GREY, 0.5),
)
_MOST_ROW_NUMBERS = 20


def tree(index: Tree, *, max_depth: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw a kd-tree's cells or a ball tree's nested balls, with the points and pivots.

    The points, or else the pivots, carry their row numbers if there are few of them.

    Parameters
    ----------
    index : KDTree or BallTree
        A tree on two columns, under a Minkowski metric.
    max_depth : int, optional
        The deepest nodes to draw; the root has depth 0. The default is all of them.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import knnrs.plot
    >>> points = [(2, 3), (5, 4), (9, 6), (4, 7), (8, 1), (7, 2)]
    >>> knnrs.plot.tree(knnrs.KDTree(points, leaf_size=1, split="median")).get_title()
    'KDTree: 6 points in 6 nodes'
    """
    points, unit = _drawable(index)
    if max_depth is not None and max_depth < 0:
        raise ValueError(f"max_depth must be 0 or more, not {max_depth}.")
    nodes = [node for node in index.nodes() if max_depth is None or node.depth <= max_depth]
    if isinstance(index, KDTree):
        kind = "cut"
        frame = _style.frame_around(points, same_scale=True)
        lines = dict(_shapes.cuts(nodes, frame))
    else:
        lines = {node: _shapes.bound(node, unit) for node in nodes}
        kind = "ball"
        frame = _style.frame_around(np.vstack([*lines.values()]), same_scale=True)

    ax = _style.axes_or_new(ax)
    legend: list[tuple[Artist, str]] = []
    if len(_pivots(nodes)) < len(points):
        legend.append((_draw_points(ax, points, _style.marker_area(len(points))), "point"))
    deepest = len(_DEPTH_LINES) - 1
    for level, (colour, width) in enumerate(_DEPTH_LINES):
        at_level = [node for node in nodes if min(node.depth, deepest) == level]
        depth = f"depth {level}{'+' * (level == deepest)}"
        if drawn := [lines[node] for node in at_level if node in lines]:
            strokes = LineCollection(drawn, colors=colour, linewidths=width, zorder=4 - level / 10)
            legend.append((ax.add_collection(strokes), f"{kind} at {depth}"))
        if pivots := _pivots(at_level):
            legend.append((_draw_pivots(ax, index, pivots, colour), f"pivot at {depth}"))

    _number_rows(ax, index, _pivots(nodes))
    size = f"{_style.count(len(index), 'point')} in {_style.count(len(index.nodes()), 'node')}"
    ax.set_title(f"{type(index).__name__}: {size}")
    _finish(ax, frame, legend)
    return ax


def search(index: Tree, x: ArrayLike, k: int = 1, *, ax: Axes | None = None) -> Axes:
    """Draw one real search: the nodes that it visited and pruned, and what it found.

    A node appears as the search sees it: as its ball, or as the box around its points.

    Parameters
    ----------
    index : KDTree or BallTree
        A tree on two columns, under a Minkowski metric.
    x : array-like of shape (2,)
        The query.
    k : int, default=1
        The number of neighbours.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import knnrs.plot
    >>> points = [(2, 3), (5, 4), (9, 6), (4, 7), (8, 1), (7, 2)]
    >>> index = knnrs.KDTree(points, leaf_size=1, split="median")
    >>> knnrs.plot.search(index, (3, 4.5)).get_title()
    'k=1: 3 of 6 distances computed'
    """
    points, unit = _drawable(index)
    trace = index.trace(x, k)
    query, *copies = _periodic_copies(index, np.asarray(x, dtype=np.float64).reshape(2))
    reach = trace.distances[-1] * unit
    area = _style.marker_area(len(points))
    # A node of one point has no size, so it gets a little more than its marker's.
    least = np.ptp(_style.frame_around(points), axis=0).max() * np.sqrt(area) / 200
    leaves = [_shapes.bound(node, unit, least) for node in trace.visited if node.is_leaf]
    pruned = [_shapes.bound(node, unit, least) for node in trace.pruned]
    in_view = np.vstack([points, query + reach, *leaves, *pruned])

    ax = _style.axes_or_new(ax)
    legend = [(_draw_points(ax, points, area), "point")]
    if pivots := _pivots([node for node in trace.visited if not node.is_leaf]):
        legend.append((_draw_pivots(ax, index, pivots, _style.SKY), "visited pivot"))
    legend.append((_draw_areas(ax, leaves, _style.SKY, 0.35), "visited leaf"))
    if pruned:
        legend.append((_draw_areas(ax, pruned, _style.GREY, 0.08, hatch="//"), "pruned node"))
    star = _draw_query(ax, query)
    found = _style.draw_rings(ax, index._take(trace.rows), area / 2, _style.VERMILION)
    rims = [centre + reach for centre in (query, *copies)]
    rim = ax.add_collection(LineCollection(rims, colors=_style.VERMILION, linestyles="dashed"))
    legend += [(star, "query"), (found, "neighbour"), (rim, f"distance {trace.distances[-1]:.3g}")]
    _number_rows(ax, index, [])
    ax.set_title(f"k={k}: {trace.n_distances:,} of {len(index):,} distances computed")
    _finish(ax, _style.frame_around(in_view, same_scale=True), legend)
    return ax


def _drawable(index: Tree) -> tuple[Vertices, Vertices]:
    """The points and the unit ball of a tree, or an error that says why it cannot be drawn."""
    if not isinstance(index, Tree):
        raise TypeError(
            f"index must be a KDTree or a BallTree, not {type(index).__name__}. For an estimator, "
            "fit it with algorithm='kd_tree' or 'ball_tree' and pass its index_."
        )
    _style.require_two_columns("the tree", index.n_features)
    if not len(index):
        raise ValueError("The tree has no points to draw.")
    return index.data.astype(np.float64), _shapes.unit_ball(index)


def _pivots(nodes: list[Node]) -> list[int]:
    return [node.pivot for node in nodes if node.pivot is not None]


def _periodic_copies(index: Tree, query: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """The query, wrapped into a periodic tree's box, then its copies in the boxes around."""
    sides = index.boxsize if isinstance(index, KDTree) else None
    if sides is None:
        return [query]
    places = [
        [at % side, at % side - side, at % side + side] if 0 < side < np.inf else [at]
        for at, side in zip(query, sides, strict=True)
    ]
    return [np.array(place) for place in product(*places)]


def _draw_points(ax: Axes, points: Vertices, area: float) -> Artist:
    return ax.scatter(points[:, 0], points[:, 1], s=area / 2, c="black", linewidths=0, zorder=3)


def _draw_query(ax: Axes, query: NDArray[np.float64]) -> Artist:
    x, y = query
    return ax.scatter(x, y, 130, _style.ORANGE, marker="*", edgecolors="black", zorder=5)


def _draw_pivots(ax: Axes, index: Tree, rows: list[int], colour: str) -> Artist:
    x, y = index._take(rows).T
    area = 1.3 * _style.marker_area(len(rows))
    return ax.scatter(x, y, area, colour, marker="D", edgecolors="black", zorder=4)


def _draw_areas(
    ax: Axes, outlines: list[Vertices], colour: str, opacity: float, hatch: str | None = None
) -> Artist:
    fill = to_rgba(colour, opacity)
    return ax.add_collection(PolyCollection(outlines, fc=fill, ec=colour, hatch=hatch))


def _number_rows(ax: Axes, index: Tree, notable: list[int]) -> None:
    """Write row numbers by all the points if they are few, else by the notable if those are."""
    rows = index.ids.tolist() if len(index) <= _MOST_ROW_NUMBERS else notable
    if not 0 < len(rows) <= _MOST_ROW_NUMBERS:
        return
    halo = [withStroke(linewidth=2.5, foreground="white")]
    for row, point in zip(rows, index._take(rows), strict=True):
        ax.annotate(
            str(row), point, (7, 3), textcoords="offset points", path_effects=halo, zorder=6
        )


def _finish(ax: Axes, frame: Box, legend: _style.Legend) -> None:
    # Equal scales keep a ball round and the nearest point visibly nearest.
    ax.set(xlim=frame[:, 0], ylim=frame[:, 1], aspect="equal")
    ax.locator_params(nbins=6)
    _style.add_legend(ax, legend)
