"""The values that the estimators' parameters may take, checked at `fit`."""

from collections.abc import Callable, Mapping
from functools import cache
from inspect import signature
from math import inf
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from ._votes.weighting import KERNELS
from ._warnings import is_ours


class ParameterError(ValueError, TypeError):
    """A parameter has a wrong type or value. As in scikit-learn, it is both kinds of error."""


class Rule(NamedTuple):
    """What a parameter accepts, in code and in words. Join rules with ``|``."""

    accepts: Callable[[Any], object]
    description: str

    def __or__(self, other: Rule) -> Rule:
        return Rule(
            lambda value: self.accepts(value) or other.accepts(value),
            f"{self.description} or {other.description}",
        )

    def check(self, name: str, value: object) -> None:
        if not self.accepts(value):
            raise ParameterError(f"{name} must be {self.description}, got {value!r}")


@cache
def defaults_of(kind: type) -> dict[str, Any]:
    """The parameters that knnrs defines: a user's subclass may have a ``mode`` of its own."""
    ours = next(base for base in kind.__mro__ if is_ours(base.__module__))
    return {name: parameter.default for name, parameter in signature(ours).parameters.items()}


def one_of(*options: str) -> Rule:
    return Rule(
        lambda value: isinstance(value, str) and value in options, " or ".join(map(repr, options))
    )


def number(accepts: Callable[[Any], bool], description: str, kind: type = Real) -> Rule:
    return Rule(
        lambda value: isinstance(value, kind) and not isinstance(value, bool) and accepts(value),
        description,
    )


NONE = Rule(lambda value: value is None, "None")
BOOLEAN = Rule(lambda value: isinstance(value, bool | np.bool_), "a boolean")
CALLABLE = Rule(callable, "a callable")
MAPPING = Rule(lambda value: isinstance(value, Mapping), "a dict")
COUNT = number(lambda value: value >= 1, "an integer of at least 1", Integral)
TEXT = Rule(lambda value: isinstance(value, str), "a name")
NUMBER = number(lambda value: value == value, "a number")
NON_NEGATIVE = number(lambda value: value >= 0, "a number of at least 0")
POSITIVE = number(lambda value: value > 0, "a number above 0")
TOLERANCE = number(lambda value: 0 <= value < inf, "a finite number of at least 0")
BANDWIDTH = POSITIVE | NONE
WEIGHTS = one_of("uniform", "distance", *KERNELS) | CALLABLE | NONE
TIE_BREAK = one_of("smallest", "nearest")
MODE = one_of("connectivity", "distance")

# An estimator is checked against those rules for which it has a parameter.
RULES: Mapping[str, Rule] = {
    "algorithm": one_of("auto", "kd_tree", "ball_tree", "brute"),
    "bandwidth": BANDWIDTH,
    "class_weight": one_of("balanced")
    | MAPPING
    | Rule(
        lambda value: isinstance(value, list) and all(map(MAPPING.accepts, value)),
        "a list of dicts",
    )
    | NONE,
    "leaf_size": COUNT | NONE,
    "metric_params": MAPPING | NONE,
    "mode": MODE,
    "n_jobs": number(lambda value: value != 0, "an integer other than 0", Integral) | NONE,
    "n_neighbors": COUNT | NONE,
    "p": POSITIVE | NONE,
    "radius": NUMBER | NONE,
    "tie_break": TIE_BREAK,
    "weights": WEIGHTS,
}
