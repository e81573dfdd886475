"""Errors and warnings that point at a place in a text."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from grammarevo.errors import InputError

if TYPE_CHECKING:
    from lark import Token

_MARGIN = 60
_MOST_SHOWN = 200


@dataclass(frozen=True)
class Diagnostic:
    """One error or warning. Lines and columns count from 1, and are 0 where there is no place."""

    severity: str
    message: str
    source: str
    line: int = 0
    column: int = 0
    text: str = ""

    def __str__(self) -> str:
        if not self.line:
            return f"{self.source}: {self.severity}: {self.message}"
        place = f"{self.source}:{self.line}:{self.column}"
        return f"{place}: {self.severity}: {self.message}\n{point_at(self.text, self.column)}"


def point_at(line: str, column: int) -> str:
    """Show a line, or the part of a long one around `column`, with a caret under that column."""
    index = column - 1
    first, last = max(0, index - _MARGIN), index + _MARGIN
    before = ("..." if first else "") + _printable(line[first:index])
    after = _printable(line[index:last]) + ("..." if last < len(line) else "")
    return f"    {before}{after}\n    {' ' * sum(map(_width, before))}^"


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def _width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


class GrammarError(InputError):
    """A grammar can't be used. `diagnostics` holds all of its errors, in file order."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(tuple(diagnostics))
        self.diagnostics = tuple(diagnostics)

    def __str__(self) -> str:
        return join_diagnostics(self.diagnostics)


def join_diagnostics(diagnostics: Sequence[Diagnostic]) -> str:
    """Write diagnostics one after another, stopping where nobody would read on."""
    shown = [str(each) for each in diagnostics[:_MOST_SHOWN]]
    if len(diagnostics) > _MOST_SHOWN:
        shown.append(f"... and {len(diagnostics) - _MOST_SHOWN:,} more.")
    return "\n".join(shown)


class Mistake(Exception):
    """What is wrong with a piece of a grammar. The reader, which knows where it is, catches it."""


class Report:
    """Collects the diagnostics of one text.

    A place is a token, or the name of a source with no lines, such as `rules['x']`.
    """

    def __init__(self, text: str, source: str) -> None:
        self.source = source
        self.lines = text.split("\n")
        self.errors: list[Diagnostic] = []
        self.warnings: list[Diagnostic] = []

    def error(self, place: "Token | str", message: str, offset: int | None = None) -> None:
        """Note an error, `offset` characters into a token or else at its first visible one."""
        self.errors.append(self._diagnostic("error", place, message, offset))

    def warn(self, place: "Token | str", message: str, offset: int | None = None) -> None:
        """Note a warning."""
        self.warnings.append(self._diagnostic("warning", place, message, offset))

    def finish(self) -> tuple[Diagnostic, ...]:
        """Raise the errors if there are any, and otherwise return the warnings."""
        found = sorted(self.errors or self.warnings, key=lambda each: (each.line, each.column))
        if self.errors:
            raise GrammarError(found)
        return tuple(found)

    def _diagnostic(
        self, severity: str, place: "Token | str", message: str, offset: int | None
    ) -> Diagnostic:
        line, column = getattr(place, "line", 0), getattr(place, "column", 0)
        if not line:
            return Diagnostic(severity, message, place)
        column += len(place) - len(place.lstrip()) if offset is None else offset
        return Diagnostic(severity, message, self.source, line, column, self.lines[line - 1])
