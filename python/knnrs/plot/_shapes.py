"""The outlines of a 2-D tree's nodes, as arrays of vertices."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .._knnrs import Node, Tree

type Vertices = NDArray[np.float64]
type Box = NDArray[np.float64]  # the lower corner, then the upper one

_POWERS = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": np.inf}
_DIRECTIONS = np.linspace(0, 2 * np.pi, 129)  # holds the axes and diagonals, and closes


def unit_ball(index: Tree) -> Vertices:
    """The points at distance 1 from the origin: a circle, a diamond or a square, by the metric."""
    metric = index.metric
    params = index.metric_params
    if metric not in (*_POWERS, "minkowski") or params.get("w") is not None:
        raise ValueError(
            "Only trees under the euclidean, manhattan, chebyshev or unweighted minkowski metric "
            f"can be drawn, not {metric!r} with {params}. Scale or project the points instead."
        )
    circle = np.column_stack([np.cos(_DIRECTIONS), np.sin(_DIRECTIONS)])
    square = circle / np.abs(circle).max(axis=1, keepdims=True)  # no power of it underflows
    power = _POWERS.get(str(metric)) or params["p"]
    ball: Vertices = square / np.linalg.norm(square, ord=power, axis=1, keepdims=True)
    return ball


def bound(node: Node, unit: Vertices, least: float = 0) -> Vertices:
    """The node's ball, or the box around its points, at least `least` from middle to edge."""
    if node.center is not None and node.radius is not None:
        return node.center + max(node.radius, least) * unit
    assert node.lower is not None
    assert node.upper is not None
    margin = np.maximum(least - (node.upper - node.lower) / 2, 0)
    (left, bottom), (right, top) = node.lower - margin, node.upper + margin
    return np.array([(left, bottom), (right, bottom), (right, top), (left, top)])


def cuts(nodes: list[Node], frame: Box) -> Iterator[tuple[Node, Vertices]]:
    """Each inner node of a kd-tree in preorder, and the ends of the line that divides its cell."""
    path: list[tuple[Node, Box]] = []
    for node in nodes:
        follows_sibling = len(path) > node.depth
        del path[node.depth :]
        cell = frame
        if path:
            parent = path[-1][0]
            cell = path[-1][1].copy()
            assert node.upper is not None
            assert parent.threshold is not None
            # An empty child is not listed, so a first child can lie on either side.
            above = follows_sibling or node.upper[parent.axis] > parent.threshold
            cell[0 if above else 1, parent.axis] = parent.threshold
        path.append((node, cell))
        if not node.is_leaf:
            ends = cell.copy()
            ends[:, node.axis] = node.threshold
            yield node, ends
