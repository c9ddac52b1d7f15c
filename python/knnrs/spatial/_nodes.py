"""The linked nodes that SciPy's ``tree`` attribute shows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import total_ordering

import numpy as np
from numpy.typing import NDArray

from .. import _knnrs


@total_ordering
@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """A node of a kd-tree, with the attributes of both of SciPy's node classes.

    Nodes compare in preorder, so that a search written in Python can keep them in a heap.

    Attributes
    ----------
    level : int
        The depth, 0 at the root.
    start_idx, end_idx : int
        The range of the tree's ``indices`` that lies beneath the node.
    split_dim : int
        The axis of the split, or -1 at a leaf.
    split : float
        The coordinate of the split.
    lesser, greater : Node or None
        The two sides of the split.
    """

    _data: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 0)), repr=False)
    _order: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp), repr=False)
    level: int = 0
    start_idx: int = 0
    end_idx: int = 0
    split_dim: int = -1
    split: float = 0.0
    lesser: Node | None = field(default=None, repr=False)
    greater: Node | None = field(default=None, repr=False)

    def __lt__(self, other: Node) -> bool:
        return (self.start_idx, self.level, id(self)) < (other.start_idx, other.level, id(other))

    @property
    def children(self) -> int:
        """The number of points beneath the node."""
        return self.end_idx - self.start_idx

    @property
    def indices(self) -> NDArray[np.intp]:
        """The rows beneath the node."""
        return self._order[self.start_idx : self.end_idx]

    @property
    def data_points(self) -> NDArray[np.float64]:
        """The points beneath the node."""
        return self._data[self.indices]


class LeafNode(Node):
    """A node with no split."""

    idx = Node.indices


class InnerNode(Node):
    """A node with a split."""

    @property
    def less(self) -> Node | None:
        """Another name for ``lesser``."""
        return self.lesser


def link(
    preorder: Iterator[_knnrs.Node],
    data: NDArray[np.float64],
    order: NDArray[np.intp],
    start: int = 0,
) -> Node:
    """Consume one subtree from `preorder`, whose rows begin at ``order[start]``."""
    node = next(preorder)
    if node.axis is None or node.threshold is None:
        return LeafNode(data, order, node.depth, start, start + len(node.rows))
    lesser = link(preorder, data, order, start)
    greater = link(preorder, data, order, lesser.end_idx)
    return InnerNode(
        data, order, node.depth, start, greater.end_idx, node.axis, node.threshold, lesser, greater
    )
