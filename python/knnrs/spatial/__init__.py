"""SciPy's ``KDTree`` and ``cKDTree``, on the knnrs kd-tree.

Examples
--------
>>> from knnrs.spatial import KDTree
>>> KDTree([[0, 0], [3, 4], [6, 8]]).query([[3, 3], [0, 2]])
(array([1., 2.]), array([1, 0]))
"""

from ._kdtree import KDTree, cKDTree

__all__ = ["KDTree", "cKDTree"]
