"""What a grammar is made of, as plain data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from math import ceil, log10

SuppliedRules = Mapping[str, Iterable[str]]


class Verbatim(str):
    """An alternative in `rules` that is all plain text, even where it looks like `<name>`."""


@dataclass(frozen=True, slots=True)
class Reference:
    """A non-terminal: `<name>`."""

    name: str


@dataclass(frozen=True, slots=True)
class Constant:
    """A number in `low..high`: uniform, or a truncated normal when `mean` and `sd` are given.

    In a derivation it is one node, a child of the production that holds it.
    """

    low: float
    high: float
    integer: bool
    mean: float | None = None
    sd: float | None = None

    @property
    def digits(self) -> int:
        """The significant digits of a float: six across its range, and enough for both ends."""
        ends = (self.low, self.high)
        written = max(len(Decimal(repr(end)).normalize().as_tuple().digits) for end in ends)
        width = self.high - self.low
        shared = ceil(log10(max(map(abs, ends)) / width)) if width > 0 else 0
        return min(15, max(written, 6 + max(shared, 0)))


Symbol = str | Reference | Constant


@dataclass(frozen=True, slots=True)
class Production:
    """One alternative of a rule. Adjacent text is joined, and empty text is left out."""

    symbols: tuple[Symbol, ...]
    probability: float


@dataclass(frozen=True, slots=True)
class Rule:
    """A non-terminal and its alternatives, whose probabilities sum to 1. Some may be 0."""

    name: str
    productions: tuple[Production, ...]


@dataclass(frozen=True)
class RuleSet:
    """Rules in file order; the first is the start.

    `indented` says that `{:`, `:}` and `{::}` in a program's text are indentation marks.
    """

    rules: tuple[Rule, ...]
    indented: bool = False

    @property
    def start(self) -> str:
        """The name of the start rule."""
        return self.rules[0].name
