"""Match a grammar's text and constants against a program, undoing indentation if there is any."""

import re
from collections.abc import Iterator
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from grammarevo.grammar import Constant
from grammarevo.grammar.forms import NUMBER
from grammarevo.programs.rendering import INDENT, LONGEST_NUMBER

_NUMBER = re.compile(NUMBER)
_INTEGER = re.compile("0|-?[1-9][0-9]*")
_BREAK = re.compile(r"(\{:|:\}|\n)")
_BLANK = "".join(map(chr, range(ord(" ") + 1)))
_STEPS = {"{:": 1, ":}": -1, "\n": 0}
_WRONG_MARGIN = "{:"  # no line can begin with it
_IDLE_SLACK = 32


class Cursor(NamedTuple):
    """How far a program has been matched. Cursors sort in the order that they can be reached."""

    position: int
    idle: int = 0  # the terminals in a row that have matched no character
    level: int = 0
    midline: bool = False
    margin: str = ""  # the white space that the next visible character must come after


class PlainText:
    """A program that is just its terminals, joined."""

    def __init__(self, text: str) -> None:
        self.text = text

    def read(self, cursor: Cursor, terminal: str) -> Cursor | None:
        """The cursor after `terminal`, if that comes next."""
        matches = self.text.startswith(terminal, cursor.position)
        return Cursor(cursor.position + len(terminal)) if matches else None

    def mismatch(self, cursor: Cursor, terminal: str) -> tuple[int, str]:
        """Where `terminal` stops matching, and what it wanted there."""
        start = cursor.position
        shared = sum(takewhile(bool, map(eq, terminal, self.text[start : start + len(terminal)])))
        return start + shared, terminal[shared:]

    def at_end(self, cursor: Cursor) -> bool:
        """Whether the program may end here."""
        return cursor.position == len(self.text)

    def number_at(self, cursor: Cursor) -> re.Match[str] | None:
        """The longest number that comes next."""
        start = cursor.position + len(cursor.margin)
        return _NUMBER.match(self.text, start, start + LONGEST_NUMBER)

    def read_constant(self, cursor: Cursor, constant: Constant) -> Iterator[tuple[Cursor, str]]:
        """Each way to read a value of the constant: in `123`, it may be 1, 12 or 123."""
        match = self.number_at(cursor)
        for length in range(len(match[0]) if match else 0):
            assert match
            number = match[0][: length + 1]
            if admits(constant, number) and (after := self.read(cursor, number)):
                yield after, number


def admits(constant: Constant, number: str) -> bool:
    """Whether a constant can hold exactly the value that `number` spells."""
    if not (_INTEGER if constant.integer else _NUMBER).fullmatch(number):
        return False
    value = float(number)
    exact = constant.integer or float(f"{value:.{constant.digits}g}") == value
    return exact and constant.low <= value <= constant.high


def reindented(text: str) -> str:
    """The text with our indentation for its own, whose levels are read as Python reads them."""
    widths: list[int] = []
    lines = []
    for line in text.split("\n"):
        if code := line.strip():
            width = len(line.expandtabs()) - len(line.expandtabs().lstrip())
            if not widths or width > widths[-1]:
                widths.append(width)
            widths = [each for each in widths if each <= width] or widths[:1]
            # A line between two levels stays between them, to be refused.
            code = " " * (INDENT * (len(widths) - 1) + (width != widths[-1])) + code
        lines.append(code)
    return "\n".join(lines)


class IndentedText(PlainText):
    """A program in which indentation marks have become new lines, and blank lines have gone."""

    def __init__(self, text: str) -> None:
        super().__init__(text + "\n")
        lines = self.text.split("\n")
        # Marks match no character, so recursion through them alone has to be cut off somewhere.
        self._most_idle = _IDLE_SLACK + max(len(line) - len(line.lstrip()) for line in lines)
        self._next_line = {}
        start = following = len(self.text) + 1
        for line in reversed(lines):
            start -= len(line) + 1
            following = start if line.strip(_BLANK) or start == len(self.text) else following
            self._next_line[start] = following

    def read(self, cursor: Cursor, terminal: str) -> Cursor | None:
        after, wanted = self._follow(cursor, terminal)
        return None if wanted or after.idle > self._most_idle else after

    def mismatch(self, cursor: Cursor, terminal: str) -> tuple[int, str]:
        after, wanted = self._follow(cursor, terminal)
        if wanted.startswith(_WRONG_MARGIN):
            return after.position, ""
        return super().mismatch(after, wanted)

    def at_end(self, cursor: Cursor) -> bool:
        after, wanted = self._follow(cursor, "\n")
        return not wanted and super().at_end(after)

    def number_at(self, cursor: Cursor) -> re.Match[str] | None:
        return super().number_at(self._follow(cursor, "")[0])

    def _follow(self, cursor: Cursor, terminal: str) -> tuple[Cursor, str]:
        """Match piece by piece. Return the cursor, and the piece that did not match there."""
        position, idle, level, midline, margin = cursor
        position = position if midline else self._next_line[position]
        wanted = ""
        for piece in _BREAK.split(terminal):
            if piece in _STEPS:
                if midline and self.text[position] != "\n":
                    wanted = "\n"
                    break
                position = self._next_line[position + midline]
                level += _STEPS[piece]
                midline, margin = False, " " * (INDENT * level * (piece != "\n"))
            elif not midline and not piece.strip(_BLANK):
                margin += piece
            elif self.text.startswith(margin + piece, position):
                position, midline, margin = position + len(margin + piece), True, ""
            else:
                wanted = margin + piece
                break
        # All margins that are wrong have the same future, so they share a cursor.
        margin = margin if self.text.startswith(margin, position) else _WRONG_MARGIN
        idle = idle + 1 if position == cursor.position else 0
        return Cursor(position, idle, level, midline, margin), wanted
