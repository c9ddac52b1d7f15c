"""scikit-learn's ``DistanceMetric`` objects, as metrics that an index takes."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The metrics without parameters that scikit-learn's classes define as knnrs does.
_PLAIN = frozenset(
    {
        *("euclidean", "manhattan", "chebyshev", "haversine", "canberra", "hamming"),
        *("jaccard", "dice", "rogerstanimoto", "russellrao", "sokalmichener", "sokalsneath"),
    }
)


def unwrap_metric(metric: Any) -> tuple[Any, dict[str, Any]]:
    """Return the name or the callable that a ``DistanceMetric`` stands for, and its parameters.

    Any other `metric` comes back as it is.
    """
    if callable(metric) or not hasattr(metric, "pairwise"):
        return metric, {}
    kind = type(metric)
    is_built_in = kind.__module__.startswith("sklearn.")
    name = kind.__name__.lower().partition("distance")[0] if is_built_in else None
    if name in _PLAIN:
        return name, {}
    # The parameters show only in the state that it pickles.
    match name, metric.__getstate__():
        case "minkowski", (p, weights, _):
            return name, {"p": p, "w": weights} if len(weights) else {"p": p}
        case "seuclidean", (_, variances, _):
            return name, {"V": variances}
        case "mahalanobis", (_, _, inverse_covariance):
            return name, {"VI": inverse_covariance}
        case "pyfunc", (_, _, _, function, keywords):
            return function, dict(keywords)
    return partial(_call_pairwise, metric), {}


def _call_pairwise(metric: Any, x: NDArray[np.float64], y: NDArray[np.float64]) -> float:
    """Return the distance that a ``DistanceMetric`` gives two points."""
    return float(metric.pairwise(x.reshape(1, -1), y.reshape(1, -1))[0, 0])


# A pickle names this function, which must stay where it is however the private modules move.
_call_pairwise.__module__ = "knnrs"
