"""Dates, ids and other single values that serve as labels, as plain data: a name and arguments."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from importlib import import_module
from typing import Any, NamedTuple
from uuid import UUID

from .require import require


class _Form(NamedTuple):
    """``make(*arguments_of(value))`` equals the value."""

    arguments_of: Callable[[Any], list[Any]]
    make: Callable[..., Any]


def _iso_format(value: Any) -> list[Any]:
    return [value.isoformat()]


def _pandas() -> Any:
    """Only a file that holds one of its values needs pandas."""
    return import_module("pandas")


# A file can make us construct these, and nothing else.
_FORMS = {
    "builtins.bytes": _Form(lambda value: [value.hex()], bytes.fromhex),
    "datetime.date": _Form(_iso_format, datetime.date.fromisoformat),
    "datetime.datetime": _Form(_iso_format, datetime.datetime.fromisoformat),
    "datetime.time": _Form(_iso_format, datetime.time.fromisoformat),
    "datetime.timedelta": _Form(
        lambda value: [value.days, value.seconds, value.microseconds], datetime.timedelta
    ),
    "decimal.Decimal": _Form(lambda value: [str(value)], Decimal),
    "pandas.Interval": _Form(
        lambda value: [value.left, value.right, value.closed],
        lambda left, right, closed: _pandas().Interval(left, right, closed),
    ),
    "pandas.Period": _Form(
        lambda value: [value.ordinal, value.freqstr],
        lambda ordinal, frequency: _pandas().Period(ordinal=ordinal, freq=frequency),
    ),
    "pandas.Timedelta": _Form(
        lambda value: [value.to_timedelta64()], lambda length: _pandas().Timedelta(length)
    ),
    "pandas.Timestamp": _Form(_iso_format, lambda text: _pandas().Timestamp(text)),
    "uuid.UUID": _Form(lambda value: [str(value)], UUID),
}


def parts_of(value: object) -> tuple[str, list[Any]] | None:
    """What `make_value` takes, or None if that could not make an equal value."""
    package = type(value).__module__.partition(".")[0]
    name = f"{package}.{type(value).__name__}"
    if name not in _FORMS:
        return None
    arguments = _FORMS[name].arguments_of(value)
    return (name, arguments) if make_value(name, arguments) == value else None


def make_value(name: str, arguments: list[Any]) -> Any:
    require(name in _FORMS, "a known type of value")
    return _FORMS[name].make(*arguments)
