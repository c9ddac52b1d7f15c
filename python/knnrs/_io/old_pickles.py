"""Pickles of knnrs 0.1.0, which name its private modules and hold their attributes.

`install` makes those names resolve: an estimator to today's class, and anything else to a plain
holder of attributes. `upgrade` then turns the attributes into the state that `save` writes.

``import knnrs`` runs this module, so it must not import scikit-learn or SciPy.
"""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class _Search:
    """Any of the old searches."""

    where = None
    index = None

    def __init__(self, points: Any, metric: str) -> None:
        """Only `SparseSearch` was pickled by way of its arguments."""
        vars(self).update(_points=points, metric=metric, metric_params={})


class _Growing(NamedTuple):
    array: NDArray[Any]


class _Labels(NamedTuple):
    classes: NDArray[Any]
    codes: _Growing


class _Held(NamedTuple):
    """What a Dask estimator knew of a shard."""

    copies: list[Any]
    n_rows: int
    n_eligible: int

    @property
    def shard(self) -> SimpleNamespace | None:
        """None if it was on a cluster, since the pickle then holds only a reference."""
        value = self.copies[0].dask[self.copies[0].key]
        return value if isinstance(value, SimpleNamespace) else None


def _call_pairwise(metric: Any, x: NDArray[Any], y: NDArray[Any]) -> float:
    """The function that stood for a ``DistanceMetric`` object."""
    return float(metric.pairwise(x.reshape(1, -1), y.reshape(1, -1))[0, 0])


_HOLDERS = {
    "CallableSparseSearch": _Search,
    "DenseSearch": _Search,
    "Growing": _Growing,
    "Labels": _Labels,
    "PrecomputedSearch": _Search,
    "Shard": SimpleNamespace,
    "SparseSearch": _Search,
    "_Held": _Held,
    "_call_pairwise": _call_pairwise,
}
_MODULES = (
    "_classification",
    "_dense",
    "_density",
    "_explanation",
    "_files",
    "_graph",
    "_metrics",
    "_outliers",
    "_precomputed",
    "_regression",
    "_sparse",
    "_targets",
    "_tuning",
    "_unsupervised",
    "dask._base",
    "dask._classification",
    "dask._regression",
    "dask._shard",
)
# The private attributes of the old estimators, and the public ones that the state replaces.
_REPLACED = (
    "_class_factors",
    "_densities",
    "_held",
    "_k_distances",
    "_labels",
    "_mass",
    "_row_weights",
    "_sample_weight",
    "_search",
    "_values",
    "index_",
    "tree_",
)


def install() -> None:
    """Put a stand-in for each old module where ``pickle`` will look for it."""
    for name in _MODULES:
        module = ModuleType(f"knnrs.{name}")
        vars(module)["__getattr__"] = partial(_find, module.__name__.rpartition(".")[0])
        sys.modules[module.__name__] = module


def _find(package_name: str, name: str) -> Any:
    if name in _HOLDERS:
        return _HOLDERS[name]
    # Tools such as `inspect` ask every module for other names, which must not import Dask.
    if name in import_module("knnrs").__all__ and not name.startswith("_"):
        return getattr(import_module(package_name), name)
    raise AttributeError(name)


def upgrade(attributes: dict[str, Any]) -> dict[str, Any] | None:
    """Take the index and state out of an old estimator's attributes. None if it was not fitted."""
    if not attributes.keys() & {"_search", "_mass", "_held"}:
        return None
    old = SimpleNamespace(**attributes)
    for name in _REPLACED:
        attributes.pop(name, None)

    state = {"feature_names": getattr(old, "feature_names_in_", None)}
    if hasattr(old, "_mass"):
        return {"index": old.index_, "state": {**state, "bandwidth": old.bandwidth_}}
    if hasattr(old, "_held"):
        if any(held.shard is None for held in old._held):
            _forget_fit(attributes)  # No cluster keeps its data through an upgrade of knnrs.
            return None
        return {"index": None, "state": {**state, **_dask_state(old)}}
    state["search"] = _search_state(old._search)
    if hasattr(old, "_sample_weight"):
        state |= _targets_state(old)
    if hasattr(old, "outlier_label_"):
        state["outlier_label"] = old.outlier_label_
    if hasattr(old, "cv_results_"):
        state |= _tuning_state(old)
    if hasattr(old, "_densities"):
        state |= _outliers_state(old)
    return {"index": old._search.index, "state": state}


def _forget_fit(attributes: dict[str, Any]) -> None:
    for name in list(attributes):
        if name.endswith("_") or name in ("_classes", "_target_shape"):
            del attributes[name]


def _dask_state(old: Any) -> dict[str, Any]:
    return {
        "n_features": old.n_features_in_,
        "metric": old.effective_metric_,
        "metric_params": old.effective_metric_params_,
        "partition": None,
        "shards": [_shard_state(held.shard) for held in old._held],
        "classes": getattr(old, "_classes", None),
        "target_shape": getattr(old, "_target_shape", None),
    }


def _shard_state(shard: Any) -> dict[str, Any]:
    return {
        "index": shard.search.index,
        "rows": range(shard.first_row, shard.first_row + len(shard.search.index)),
        "targets": shard.targets,
        "weights": shard.weights,
    }


def _search_state(old: Any) -> dict[str, Any]:
    state = {"metric": old.metric, "metric_params": old.metric_params}
    if old.index is not None:
        return {**state, "choice": old.choice}
    points = old._matrix if old.metric == "precomputed" else old._points
    if not isinstance(points, np.ndarray):
        parts = {name: getattr(points, name) for name in ("data", "indices", "indptr")}
        points = {"shape": points.shape, **parts}
    return {**state, "points": points}


def _targets_state(old: Any) -> dict[str, Any]:
    weights = None if old._sample_weight is None else old._sample_weight.array
    if hasattr(old, "_values"):
        return {"sample_weight": weights, "targets": old._values.array}
    return {
        "sample_weight": weights,
        "classes": [labels.classes for labels in old._labels],
        "codes": [labels.codes.array for labels in old._labels],
        "class_weights": old._class_factors,
    }


def _tuning_state(old: Any) -> dict[str, Any]:
    results = old.cv_results_
    scores = [results[f"split{split}_test_score"] for split in range(old.n_splits_)]
    return {
        "candidates": [(params["n_neighbors"], params["weights"]) for params in results["params"]],
        "scores": np.column_stack(scores),
    }


def _outliers_state(old: Any) -> dict[str, Any]:
    return {
        "n_neighbors": old.n_neighbors_,
        "offset": old.offset_,
        "k_distances": old._k_distances,
        "densities": old._densities,
        "scores": old.negative_outlier_factor_,
    }
