"""From an estimator's `metric`, `p` and `metric_params` to the metric that an index takes."""

from collections.abc import Callable, Mapping
from math import inf
from typing import Any

import numpy as np
from sklearn.metrics import DistanceMetric

from .._input import unwrap_metric
from .._knnrs import BallTree, BruteForce, KDTree, metrics_with_gaps, sparse_metrics
from .._parameters import POSITIVE, ParameterError
from .._warnings import warn

type Metric = str | Callable[..., float]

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
    "brute": sorted({*sparse_metrics(), "precomputed"}),
}

#: The metrics under which NaN is a missing value, and no error.
METRICS_WITH_GAPS = tuple(metrics_with_gaps())

_NAMED_POSITIVES = {1: "manhattan", 2: "euclidean", inf: "chebyshev"}


def resolve_metric(
    metric: object, p: float | None, metric_params: Mapping[str, Any] | None
) -> tuple[Metric, dict[str, Any]]:
    """The values of ``effective_metric_`` and ``effective_metric_params_``."""
    params = dict(metric_params or {})
    if isinstance(metric, DistanceMetric):
        # The object's own parameters are all that count, as in scikit-learn.
        metric, params = unwrap_metric(metric)
        p = None
    if callable(metric):
        return metric, params
    if not isinstance(metric, str):
        raise ParameterError(f"metric must be a name or a callable, got {metric!r}")
    if metric not in ("minkowski", "p"):
        return metric, params

    if "p" in params and p is not None:
        message = "p is also in metric_params, so the parameter p itself is ignored"
        warn(message, SyntaxWarning)
    p = params.pop("p", 2 if p is None else p)
    w = params.pop("w", None)
    POSITIVE.check("p", p)
    if w is None and p in _NAMED_POSITIVES:
        return _NAMED_POSITIVES[p], params
    return "minkowski", {**params, "p": p, "w": w}


def require_length(metric: Metric, purpose: str) -> None:
    """Refuse the one metric whose values are no lengths, and may be negative."""
    if metric == "inner_product":
        raise ValueError(
            f"{purpose} needs a length, which metric='inner_product' is not. Use 'cosine' or "
            "'euclidean'."
        )


def index_arguments(params: Mapping[str, Any]) -> dict[str, Any]:
    """``effective_metric_params_`` without the ``w=None`` that scikit-learn shows there."""
    return {name: value for name, value in params.items() if name != "w" or value is not None}


def agrees_with(
    metric: Metric,
    params: dict[str, Any],
    fitted: Metric,
    fitted_params: dict[str, Any],
    width: int,
) -> bool:
    """Whether a metric is the fitted one, under any name. It need not repeat every parameter."""
    if metric == fitted and same_values({**fitted_params, **params}, fitted_params):
        return True
    if metric == fitted and "V" not in params:
        params = {**fitted_params, **params}
    try:
        # An index gives each metric one name, and its parameters one form.
        ours = BruteForce(np.zeros((1, width)), metric, **index_arguments(params))
        theirs = BruteForce(np.zeros((1, width)), fitted, **_without_covariance(fitted_params))
    except TypeError, ValueError:
        return False
    return ours.metric == theirs.metric and same_values(ours.metric_params, theirs.metric_params)


def same_values(ours: Any, theirs: Any) -> bool:
    """Whether two parameters are equal. They may be arrays, or dicts of arrays."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(same_values(ours[k], theirs[k]) for k in ours)
    return ours is theirs or np.array_equal(ours, theirs)


def _without_covariance(params: dict[str, Any]) -> dict[str, Any]:
    given = index_arguments(params)
    return {name: value for name, value in given.items() if name != "V" or "VI" not in given}
