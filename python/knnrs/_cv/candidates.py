"""The combinations of parameters to try, and the table of their scores."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from .._parameters import Rule
from .._rows import Floats

type Candidate = dict[str, Any]

# The parameters that may be lists, in the order of ``GridSearchCV``, which is alphabetical.
TUNABLE = ("bandwidth", "metric", "n_neighbors", "p", "weights")
ALWAYS_TUNED = ("n_neighbors", "weights")


def is_list(options: Any) -> bool:
    if isinstance(options, Sequence):
        return not isinstance(options, str | bytes)
    return hasattr(options, "tolist") and np.ndim(options) > 0


def as_list(options: Any) -> list[Any]:
    if hasattr(options, "tolist"):
        options = options.tolist()
    return list(options) if is_list(options) else [options]


def one_or_more(rule: Rule) -> Rule:
    return Rule(
        lambda value: (options := as_list(value)) and all(map(rule.accepts, options)),
        f"{rule.description}, or a non-empty list of such",
    )


def list_candidates(params: dict[str, Any]) -> list[Candidate]:
    """Every combination of the listed values, in the order of ``GridSearchCV``."""
    names = [name for name in TUNABLE if name in ALWAYS_TUNED or is_list(params[name])]
    options = {name: as_list(params[name]) for name in names}
    options["n_neighbors"] = list(map(int, options["n_neighbors"]))
    return [dict(zip(names, values, strict=True)) for values in product(*options.values())]


def group_by(keys: Sequence[Any]) -> list[list[int]]:
    """The places of equal keys, which need not be hashable."""
    seen: list[Any] = []
    groups: list[list[int]] = []
    for place, key in enumerate(keys):
        if key not in seen:
            seen.append(key)
            groups.append([])
        groups[seen.index(key)].append(place)
    return groups


def tabulate(candidates: list[Candidate], scores: Floats) -> dict[str, Any]:
    """``cv_results_``, from a score for each candidate and fold."""
    means = scores.mean(axis=1)
    if np.isnan(means).all():
        raise ValueError(
            "Every candidate has a score of NaN, as when a fold is too small for the scorer. "
            "Use fewer folds, another scoring, or cv=None."
        )
    results: dict[str, Any] = {"params": candidates}
    for name in candidates[0]:
        values = (candidate[name] for candidate in candidates)
        results[f"param_{name}"] = np.fromiter(values, int if name == "n_neighbors" else object)
    for split, column in enumerate(scores.T):
        results[f"split{split}_test_score"] = column
    results["mean_test_score"] = means
    results["std_test_score"] = scores.std(axis=1)
    results["rank_test_score"] = np.sort(-means).searchsorted(-means) + 1  # NaN sorts last.
    return results
