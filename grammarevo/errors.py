"""The exceptions that grammarevo raises on purpose."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class GrammarevoError(Exception):
    """The root of our errors. The message is complete: the command shows it with no traceback."""

    exit_status = 1


class InputError(GrammarevoError, ValueError):
    """A file, option or value from the user can't be used."""

    exit_status = 2


class RunError(GrammarevoError):
    """A run could not go on."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" for the known name nearest to `name`, or "" if none is near."""
    nearest = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def require(module: str, extra: str) -> ModuleType:
    """Import a library that only an extra installs, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'This needs {error.name}. In your grammarevo clone, run: pip install ".[{extra}]"'
        ) from None
