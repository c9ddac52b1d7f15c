"""Decorators of the estimators' methods."""

from collections.abc import Callable
from copy import copy
from functools import wraps
from inspect import Parameter, signature
from typing import Any, Concatenate

from sklearn.utils import metaestimators


def available_if[Method: Callable[..., Any]](
    check: Callable[[Any], bool],
) -> Callable[[Method], Method]:
    """scikit-learn's decorator, with types that keep the method's signature."""
    decorator: Callable[[Method], Method] = metaestimators.available_if(check)
    return decorator


def all_or_nothing[Model, **Arguments](
    fit: Callable[Concatenate[Model, Arguments], Model],
) -> Callable[Concatenate[Model, Arguments], Model]:
    """Run `fit` on a shallow copy, and adopt the result in one step if it succeeds.

    `fit` must therefore replace the fitted attributes, never change them in place.
    """

    @wraps(fit)
    def wrapper(self: Model, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Model:
        draft = copy(self)
        fit(draft, *args, **kwargs)
        self.__dict__ = draft.__dict__
        return self

    return wrapper


def hide_sample_weight[Method: Callable[..., Any]](fit: Method) -> Method:
    """Leave `sample_weight` out of the signature that `inspect` shows. It can still be passed.

    Tools such as ``BaggingClassifier`` take it there to mean that a weight of 2 is two copies of a
    row. Ours multiplies one vote, so they must make the copies, as they do for scikit-learn's
    class. The class should also set ``__metadata_request__fit = {"sample_weight": False}``.
    """
    whole = signature(fit)
    shown: list[Parameter] = []
    for place, parameter in enumerate(whole.parameters.values()):
        # What follows the hidden parameter cannot be passed at the position that it seems to have.
        if len(shown) < place and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            shown.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
        elif parameter.name != "sample_weight":
            shown.append(parameter)
    vars(fit)["__signature__"] = whole.replace(parameters=shown)
    return fit
