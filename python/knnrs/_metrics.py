"""From an estimator's `metric`, `p` and `metric_params` to the metric that an index takes."""

from collections.abc import Callable, Mapping
from functools import partial
from math import inf
from typing import Any, TypeAlias

from numpy.typing import NDArray
from sklearn.metrics import DistanceMetric

from ._knnrs import BallTree, BruteForce, KDTree, SparseScan
from ._parameters import POWER, ParameterError
from ._warnings import warn

Metric: TypeAlias = str | Callable[..., float]

#: The names of the metrics that each algorithm takes.
VALID_METRICS = {
    "ball_tree": list(BallTree.valid_metrics),
    "kd_tree": list(KDTree.valid_metrics),
    "brute": sorted({*BruteForce.valid_metrics, "precomputed"}),
}

#: The same for SciPy sparse input.
VALID_METRICS_SPARSE = {
    "ball_tree": [],
    "kd_tree": [],
    "brute": sorted({*SparseScan.valid_metrics, "cityblock", "l1", "l2", "precomputed"}),
}

_NAMED_POWERS = {1: "manhattan", 2: "euclidean", inf: "chebyshev"}
_PARAMETERLESS = ("euclidean", "manhattan", "chebyshev", "haversine", "hamming", "canberra")


def resolve_metric(
    metric: object, p: float | None, metric_params: Mapping[str, Any] | None
) -> tuple[Metric, dict[str, Any]]:
    """The values of ``effective_metric_`` and ``effective_metric_params_``."""
    params = dict(metric_params or {})
    if isinstance(metric, DistanceMetric):
        return _from_distance_metric(metric), {}
    if callable(metric):
        return metric, params
    if not isinstance(metric, str):
        raise ParameterError(f"metric must be a name or a callable, got {metric!r}")
    if metric != "minkowski":
        return metric, params

    if "p" in params and p is not None:
        message = "p is also in metric_params, so the parameter p itself is ignored"
        warn(message, SyntaxWarning)
    p, w = params.pop("p", 2 if p is None else p), params.pop("w", None)
    POWER.check("p", p)
    if w is None and p in _NAMED_POWERS:
        return _NAMED_POWERS[p], params
    return metric, {**params, "p": p, "w": w}


def _from_distance_metric(metric: DistanceMetric) -> Metric:
    """Such an object does not publish its parameters, so one that has any must be called."""
    name = type(metric).__name__.lower().partition("distance")[0]
    return name if name in _PARAMETERLESS else partial(_call_pairwise, metric)


def _call_pairwise(metric: DistanceMetric, x: NDArray[Any], y: NDArray[Any]) -> float:
    return float(metric.pairwise(x.reshape(1, -1), y.reshape(1, -1))[0, 0])
