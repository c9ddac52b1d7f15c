"""What a pickle of an estimator holds: its index and state, in place of its fitted attributes.

The other attributes stay as they are: the parameters, and whatever a subclass or scikit-learn has
added.
"""

from annotationlib import Format, get_annotations
from functools import cache
from typing import TYPE_CHECKING, Any

from .._parameters import defaults_of
from .._warnings import is_ours
from .old_pickles import upgrade

if TYPE_CHECKING:
    from .._estimators.base import Estimator

_FITTED = "knnrs_fitted"


def public[Class: type](kind: Class) -> Class:
    """Make pickles and `help` name a class by the place that users import it from."""
    kind.__module__ = "knnrs"
    return kind


def to_pickle(estimator: Estimator) -> dict[str, Any]:
    attributes = vars(estimator).copy()
    if "_table" in attributes:  # Every fit sets this, if only to None.
        attributes[_FITTED] = {"index": estimator._saved_index(), "state": estimator._state()}
        kind: type = type(estimator)
        for name in _fitted_attributes(kind):
            attributes.pop(name, None)
    return attributes


def from_pickle(estimator: Estimator, pickled: dict[str, Any]) -> None:
    kind: type = type(estimator)
    # A parameter may be newer than the pickle.
    attributes = {**defaults_of(kind), **pickled}
    fitted = attributes.pop(_FITTED, None) or upgrade(attributes)
    estimator.__dict__.update(attributes)
    if fitted is not None:
        estimator._restore(fitted["index"], fitted["state"])


@cache
def _fitted_attributes(kind: type) -> list[str]:
    """Those that our classes declare, with an underscore at either end. `_restore` sets them."""
    ours = [base for base in kind.__mro__ if is_ours(base.__module__)]
    declared = [name for base in ours for name in get_annotations(base, format=Format.STRING)]
    return [name for name in declared if name != name.strip("_")]
