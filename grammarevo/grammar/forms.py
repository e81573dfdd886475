"""The forms in angle brackets that are not rules: numeric constants and repeated parts."""

import re
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from math import isfinite
from typing import NamedTuple

from grammarevo.grammar.diagnostics import Mistake
from grammarevo.grammar.escapes import decode
from grammarevo.grammar.limits import MAX_DIGITS, MAX_REPEAT
from grammarevo.grammar.rules import Constant, Reference, Symbol

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]+|\.(?!\.))?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"

_SMALLEST_END = 1e-280  # nearer to 0, the scaling that rounds a value would overflow
_CONSTANT = re.compile(
    rf"(?P<kind>int|float):\s*(?P<low>{NUMBER})\s*\.\.(?!\.)\s*(?P<high>{NUMBER})"
    rf"(?:\s+mean=(?P<mean>{NUMBER})\s+sd=(?P<sd>{NUMBER}))?\s*"
)
_SEPARATOR = re.compile(r"\ssep\s*=")
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_COUNTS = re.compile(r"\{ *(?:([0-9]+) *)?(?:(,) *(?:([0-9]+) *)?)?\}")
_MARKS = {"?": (0, 1), "*": (0, None), "+": (1, None)}


def read_constant(form: str) -> Constant | None:
    """Read `int:1..10` or `float:-1..1 mean=0 sd=1`. Return None for any other kind of form."""
    if not form.startswith(("int:", "float:")):
        return None
    match = _CONSTANT.fullmatch(form)
    if not match:
        raise Mistake(
            "This range can't be read. Write <int:1..10>, <float:-1..1> "
            "or <float:-1..1 mean=0.3 sd=0.1>."
        )
    low, high = float(match["low"]), float(match["high"])
    integer = match["kind"] == "int"
    if low > high:
        raise Mistake(f"This range is empty. Put the lower end, {match['high']}, first.")
    if not isfinite(high - low):
        raise Mistake("This range is too wide for floating-point numbers. Narrow it.")
    if any(0 < abs(end) < _SMALLEST_END for end in (low, high)):
        raise Mistake(f"An end of a range is 0, or no nearer to 0 than {_SMALLEST_END:g}.")
    if integer and not (low.is_integer() and high.is_integer()):
        raise Mistake("The ends of an int range are whole numbers. For fractions, use float.")
    if integer and max(-low, high) >= 10**MAX_DIGITS:
        raise Mistake(f"The ends of an int range have at most {MAX_DIGITS} digits. Narrow it.")
    # Ends with more digits than are printed move inward, so that printing stays in the range.
    high = _rounded(high, ROUND_FLOOR)
    low = min(_rounded(low, ROUND_CEILING), high)
    if match["mean"] is None:
        return Constant(low, high, integer)
    mean, sd = float(match["mean"]), float(match["sd"])
    if not (isfinite(mean) and isfinite(sd) and sd > 0):
        raise Mistake("Give a finite mean, and an sd above 0.")
    return Constant(low, high, integer, mean, sd)


def _rounded(number: float, rounding: str) -> float:
    return float(Context(prec=MAX_DIGITS, rounding=rounding).plus(Decimal(repr(number))))


class Repeat(NamedTuple):
    """From `least` to `most` copies of a rule; `most` is None where there is no end."""

    item: str
    least: int
    most: int | None
    separator: str

    @property
    def label(self) -> str:
        """The repeat as it is written, without its separator."""
        for mark, counts in _MARKS.items():
            if counts == (self.least, self.most):
                return self.item + mark
        if self.least == self.most:
            return f"{self.item}{{{self.least}}}"
        return f"{self.item}{{{self.least},{'' if self.most is None else self.most}}}"

    @property
    def counts(self) -> range:
        """The numbers of copies that get an alternative of their own."""
        return range(self.least, (self.least if self.most is None else self.most) + 1)

    def copies(self, count: int) -> list[Symbol]:
        """The symbols of `count` copies, with the separator between them."""
        pair: list[Symbol] = [Reference(self.item), self.separator]
        return (pair * count)[:-1]


def read_repeat(form: str, sge: bool) -> Repeat | None:
    """Read `x?`, `x*`, `x+` or `x{2,5}`, with an optional `sep=", "`. Return None for a name."""
    body, *rest = _SEPARATOR.split(form, maxsplit=1)
    body, separator = body.rstrip(), ""
    if rest:
        quoted = rest[0].strip()
        if not _QUOTED.fullmatch(quoted):
            raise Mistake('Put the separator in quotes, as in <x+ sep=", ">.')
        separator = decode(quoted[1:-1], sge)
    if len(body) > 1 and body[-1] in _MARKS:
        return Repeat(body[:-1], *_MARKS[body[-1]], separator)
    brace = body.rfind("{")
    if brace > 0 and body.endswith("}"):
        return Repeat(body[:brace], *_read_counts(body[brace:]), separator)
    if rest:
        raise Mistake('A separator needs a count, as in <x+ sep=", "> or <x{2,5} sep=", ">.')
    return None


def _read_counts(text: str) -> tuple[int, int | None]:
    match = _COUNTS.fullmatch(text)
    if not match or not (match[1] or match[3]):
        raise Mistake("This count can't be read. Write <x{3}>, <x{2,5}> or <x{2,}>.")
    least, most = float(match[1] or 0), float(match[3] or match[1])
    if max(least, most) > MAX_REPEAT:
        raise Mistake(f"A repeat count is at most {MAX_REPEAT:,}. For no upper end, write <x+>.")
    if least > most:
        raise Mistake(f"This count is empty. Put the lower end, {most:.0f}, first.")
    return int(least), None if match[2] and not match[3] else int(most)
