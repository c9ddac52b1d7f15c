"""Pictures of classifiers, trees, searches and the choice of k.

Each function takes ``ax=`` and returns the axes that it drew on. They need matplotlib,
which comes with the extra ``plot``.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        "knnrs.plot needs matplotlib. Install it with `pip install matplotlib`.", name="matplotlib"
    ) from error

from ._k_curve import k_curve
from ._regions import decision_regions
from ._trees import search, tree

__all__ = ["decision_regions", "k_curve", "search", "tree"]
