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
from ._input._metric_objects import _call_pairwise as _call_pairwise
from ._io import old_pickles as _old_pickles
from ._io.load import load
from ._knnrs import BallTree, BruteForce, KDTree, __version__, distance

__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "VALID_METRICS",
    "VALID_METRICS_SPARSE",
    "BallTree",
    "BruteForce",
    "Explanation",
    "KDTree",
    "KNNImputer",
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
    "DBSCAN": "_estimators.clusters.dbscan",
    "Explanation": "_estimators.explanation",
    "HDBSCAN": "_estimators.clusters.hdbscan",
    "KNNImputer": "_estimators.imputation",
    "KNeighborsClassifier": "_estimators.classifiers",
    "KNeighborsClassifierCV": "_cv.estimators",
    "KNeighborsRegressor": "_estimators.regressors",
    "KNeighborsRegressorCV": "_cv.estimators",
    "KNeighborsTransformer": "_estimators.transformers",
    "KernelDensity": "_estimators.density",
    "LocalOutlierFactor": "_estimators.outliers",
    "NearestNeighbors": "_estimators.unsupervised",
    "RadiusNeighborsClassifier": "_estimators.classifiers",
    "RadiusNeighborsRegressor": "_estimators.regressors",
    "RadiusNeighborsTransformer": "_estimators.transformers",
    "VALID_METRICS": "_search.metrics",
    "VALID_METRICS_SPARSE": "_search.metrics",
    "kneighbors_graph": "_estimators.graph",
    "progress": "_progress",
    "radius_neighbors_graph": "_estimators.graph",
    "sort_graph_by_row_values": "_search.graphs",
}

_old_pickles.install()

if TYPE_CHECKING:
    from . import dask as dask
    from . import plot as plot
    from . import spatial as spatial
    from ._cv.estimators import KNeighborsClassifierCV, KNeighborsRegressorCV
    from ._estimators.classifiers import KNeighborsClassifier, RadiusNeighborsClassifier
    from ._estimators.clusters.dbscan import DBSCAN
    from ._estimators.clusters.hdbscan import HDBSCAN
    from ._estimators.density import KernelDensity
    from ._estimators.explanation import Explanation
    from ._estimators.graph import kneighbors_graph, radius_neighbors_graph
    from ._estimators.imputation import KNNImputer
    from ._estimators.outliers import LocalOutlierFactor
    from ._estimators.regressors import KNeighborsRegressor, RadiusNeighborsRegressor
    from ._estimators.transformers import KNeighborsTransformer, RadiusNeighborsTransformer
    from ._estimators.unsupervised import NearestNeighbors
    from ._progress import progress
    from ._search.graphs import sort_graph_by_row_values
    from ._search.metrics import VALID_METRICS, VALID_METRICS_SPARSE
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
