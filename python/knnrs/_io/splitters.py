"""scikit-learn's cross-validation splitters as plain data: a name and some arguments."""

from inspect import signature
from typing import Any

from sklearn import model_selection

from .require import require

# A file can make us construct these, and nothing else.
_SPLITTERS = {
    kind.__name__: kind
    for kind in (
        model_selection.GroupKFold,
        model_selection.GroupShuffleSplit,
        model_selection.KFold,
        model_selection.LeaveOneGroupOut,
        model_selection.LeaveOneOut,
        model_selection.LeavePGroupsOut,
        model_selection.LeavePOut,
        model_selection.PredefinedSplit,
        model_selection.RepeatedKFold,
        model_selection.RepeatedStratifiedKFold,
        model_selection.ShuffleSplit,
        model_selection.StratifiedGroupKFold,
        model_selection.StratifiedKFold,
        model_selection.StratifiedShuffleSplit,
        model_selection.TimeSeriesSplit,
    )
}


def is_splitter(value: object) -> bool:
    return type(value) in _SPLITTERS.values()


def arguments_of(splitter: Any) -> dict[str, Any]:
    # The repeated splitters keep their number of folds among the arguments that they pass on.
    known = {**getattr(splitter, "cvargs", {}), **vars(splitter)}
    return {name: known[name] for name in signature(type(splitter)).parameters}


def make_splitter(name: str, arguments: dict[str, Any]) -> Any:
    require(name in _SPLITTERS, "a splitter of scikit-learn")
    return _SPLITTERS[name](**arguments)
