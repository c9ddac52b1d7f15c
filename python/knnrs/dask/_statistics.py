"""The parameters that a metric takes from the data, taken from all of it."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from .._input import as_points
from .._knnrs import BruteForce, fold_moments, params_from_moments
from .._search.dense import DenseSearch
from .._search.metrics import Metric, index_arguments
from ._chunks import Chunks


def complete_params(metric: Metric, params: dict[str, Any], X: da.Array) -> dict[str, Any]:
    """The ``effective_metric_params_`` of a local model, to the bit. Refuses bad ones."""
    chunks = Chunks(X.chunks[0], X)
    stand_in: NDArray[Any] = np.zeros((1, X.shape[1]), np.uint8)
    is_given = any(params.get(name) is not None for name in ("V", "VI", "ranges"))
    if metric in ("seuclidean", "mahalanobis") and not is_given:
        assert isinstance(metric, str)
        params = params | params_from_moments(metric, chunks.fold(partial(_add_moments, metric)))
    if metric == "gower" and not is_given:
        stand_in = np.concatenate(chunks.gather(_extremes))
    # An index checks the parameters and inverts V, once for all the shards.
    index = BruteForce(stand_in, metric, **index_arguments(params))
    return DenseSearch(index, metric, params).metric_params


def _add_moments(metric: str, moments: Any, X: Any) -> Any:
    return fold_moments(X, metric, moments)


def _extremes(X: Any) -> NDArray[Any]:
    """Two rows with the same ranges as X."""
    points = as_points(X, allow_nan=True)
    BruteForce(points, "gower", n_jobs=1)  # Names a bad row, which the extremes could not.
    return np.array([np.fmin.reduce(points), np.fmax.reduce(points)])
