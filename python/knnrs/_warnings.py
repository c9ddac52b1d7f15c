"""Warnings that point at the user's call."""

import inspect
import warnings


def is_ours(module: str) -> bool:
    """Whether this is the name of knnrs, or of a module inside it."""
    return module.partition(".")[0] == "knnrs"


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the innermost caller outside knnrs, however deep the call has gone."""
    level = 1
    frame = inspect.currentframe()
    while frame and is_ours(frame.f_globals.get("__name__", "")):
        level += 1
        frame = frame.f_back
    warnings.warn(message, category, stacklevel=level)
