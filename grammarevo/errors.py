"""The exceptions that grammarevo raises on purpose, and the common checks that raise them."""

import difflib
import importlib
from collections.abc import Collection, Iterable
from math import inf
from numbers import Integral, Real
from types import ModuleType
from typing import Any


class GrammarevoError(Exception):
    """The root of our errors. The message is complete: the command shows it with no traceback."""

    exit_status = 1
    result: Any = None
    """The `Result` so far, if this ended a run that had one."""


class InputError(GrammarevoError, ValueError):
    """A file, option or value from the user can't be used."""

    exit_status = 2


class RunError(GrammarevoError):
    """A run could not go on."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" for the known name nearest to `name`, or "" if none is near."""
    nearest = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def excerpt(text: str, most: int) -> str:
    """The start of a user's text, to quote in a message."""
    return text if len(text) <= most else text[:most] + "..."


def require(module: str, extra: str) -> ModuleType:
    """Import a library that only an extra installs, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'This needs {error.name}. Run: pip install "grammarevo[{extra}]"'
        ) from None


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    """Check that an option is a whole number in range. A float such as 1e5 will do."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if whole and not isinstance(value, bool):
        number = int(value)  # type: ignore[call-overload]
        if low <= number and (high is None or number <= high):
            return number
    span = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
    raise InputError(f"{name} must be a whole number {span}, not {value!r}.")


def real_number(name: str, value: object, low: float = -inf, high: float = inf) -> float:
    """Check that an option is a number in range."""
    if isinstance(value, Real) and not isinstance(value, bool) and low <= float(value) <= high:
        return float(value)
    span = f" from {low:g} to {high:g}" if high < inf else f" of at least {low:g}" * (low > -inf)
    raise InputError(f"{name} must be a number{span}, not {value!r}.")


def one_of(name: str, value: object, known: Collection[str]) -> str:
    """Check that an option is one of the known words."""
    if isinstance(value, str) and value in known:
        return value
    raise InputError(
        f"{name} must be one of {', '.join(known)}, not {value!r}.{suggest(str(value), known)}"
    )
