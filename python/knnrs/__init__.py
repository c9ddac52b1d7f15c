"""Exact nearest neighbours on a parallel, vectorised Rust core.

Examples
--------
>>> import knnrs
>>> model = knnrs.KNeighborsClassifier(n_neighbors=3).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
>>> model.predict([[1.1]])
array([0])
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._config import show_config
from ._files import load
from ._knnrs import BallTree, BruteForce, KDTree, __version__, distance

__all__ = [
    "VALID_METRICS",
    "VALID_METRICS_SPARSE",
    "BallTree",
    "BruteForce",
    "Explanation",
    "KDTree",
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsRegressor",
    "KNeighborsRegressorCV",
    "KNeighborsTransformer",
    "KernelDensity",
    "LocalOutlierFactor",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "__version__",
    "distance",
    "kneighbors_graph",
    "load",
    "progress",
    "radius_neighbors_graph",
    "show_config",
    "sort_graph_by_row_values",
]

# These load on first use: scikit-learn and SciPy take far longer to import than NumPy does.
_SUBMODULES = ("dask", "plot", "spatial")
_MODULE_OF = {
    "Explanation": "_explanation",
    "KNeighborsClassifier": "_classification",
    "KNeighborsClassifierCV": "_tuning",
    "KNeighborsRegressor": "_regression",
    "KNeighborsRegressorCV": "_tuning",
    "KNeighborsTransformer": "_graph",
    "KernelDensity": "_density",
    "LocalOutlierFactor": "_outliers",
    "NearestNeighbors": "_unsupervised",
    "RadiusNeighborsClassifier": "_classification",
    "RadiusNeighborsRegressor": "_regression",
    "RadiusNeighborsTransformer": "_graph",
    "VALID_METRICS": "_metrics",
    "VALID_METRICS_SPARSE": "_metrics",
    "kneighbors_graph": "_graph",
    "progress": "_progress",
    "radius_neighbors_graph": "_graph",
    "sort_graph_by_row_values": "_precomputed",
}

if TYPE_CHECKING:
    from . import dask as dask
    from . import plot as plot
    from . import spatial as spatial
    from ._classification import KNeighborsClassifier, RadiusNeighborsClassifier
    from ._density import KernelDensity
    from ._explanation import Explanation
    from ._graph import (
        KNeighborsTransformer,
        RadiusNeighborsTransformer,
        kneighbors_graph,
        radius_neighbors_graph,
    )
    from ._metrics import VALID_METRICS, VALID_METRICS_SPARSE
    from ._outliers import LocalOutlierFactor
    from ._precomputed import sort_graph_by_row_values
    from ._progress import progress
    from ._regression import KNeighborsRegressor, RadiusNeighborsRegressor
    from ._tuning import KNeighborsClassifierCV, KNeighborsRegressorCV
    from ._unsupervised import NearestNeighbors
else:  # Hidden from type checkers, which would take it to mean that any name exists.

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return import_module(f".{name}", __name__)
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
