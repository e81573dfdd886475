"""Consoles, and text and numbers as they are shown."""

import io
import math
import re
from decimal import Decimal
from typing import TextIO

from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

# What would steer a terminal, or reorder or break a line. Tabs and line feeds are left.
_CONTROLS = re.compile("[\0-\b\v-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def console_on(stream: TextIO) -> Console:
    """A console that takes all text as it is, and survives what its stream can't encode."""
    if isinstance(stream, io.TextIOWrapper) and stream.errors in ("strict", "surrogateescape"):
        stream.reconfigure(errors="backslashreplace")
    return Console(file=stream, markup=False, emoji=False, highlight=False, force_jupyter=False)


def plain_table(heading: bool = True) -> Table:
    """A table with no frame, and a rule under its heading."""
    return Table(
        box=box.SIMPLE_HEAD,
        show_header=heading,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )


class Columns:
    """A plain table. Its lines are not padded at the right, so they copy and compare cleanly."""

    def __init__(self, heading: bool = True) -> None:
        self.table = plain_table(heading)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in console.render_lines(self.table, options, pad=False):
            while line and not line[-1].text.strip():
                line.pop()
            yield from line[:-1]
            yield from (Segment(last.text.rstrip(), last.style) for last in line[-1:])
            yield Segment.line()


def escaped(text: str) -> str:
    """The text with its control characters written out, as in \\x1b."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def plain(text: str, style: str = "") -> Text:
    """A user's text, of any number of lines."""
    return Text(escaped(text), style, overflow="fold")


def one_line(text: str, most: int = 200) -> str:
    """The start of a user's text, on one line."""
    line = escaped(text[: most + 1]).replace("\n", "\\n").replace("\t", "\\t")
    return line if len(line) <= most else line[: most - 3] + "..."


def number(value: float | None) -> str:
    """A score: a whole number in full, and any other to six digits."""
    if isinstance(value, int):
        return f"{value:,}" if abs(value) < 1e40 else f"{Decimal(value):.6g}"
    if value is None or math.isnan(value):
        return "-"
    return f"{value:,.0f}" if abs(value) < 1e12 and value == int(value) else f"{value:,.6g}"


def duration(seconds: float) -> str:
    """A time in its two largest units."""
    if seconds < 59.95:
        return f"{seconds:.{2 if seconds < 1 else 1}f} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours >= 24:
        return f"{hours // 24:,} d {hours % 24} h"
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min {rest:02} s"


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1,200 nodes"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
