"""The grammar as plain, immutable data: a probabilistic context-free grammar."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from math import ceil, log10
from os import PathLike
from pathlib import Path
from typing import Any

from grammarevo.errors import InputError
from grammarevo.grammar.diagnostics import Diagnostic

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
class Grammar:
    """Rules in file order; the first is the start.

    `indented` says that `{:`, `:}` and `{::}` in a program's text are indentation marks.
    """

    rules: tuple[Rule, ...]
    indented: bool = False
    warnings: tuple[Diagnostic, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.rules, str | PathLike):
            raise InputError(
                "Read a grammar with Grammar.from_text(bnf) or Grammar.from_file(path)."
            )

    @classmethod
    def from_file(
        cls,
        path: str | PathLike[str],
        *,
        rules: SuppliedRules | None = None,
        sizes: Mapping[str, int] | None = None,
    ) -> "Grammar":
        """Read a UTF-8 grammar file, as `from_text` does. A `.pybnf` file is indented."""
        from grammarevo.grammar.reader import read_text_file

        file = Path(path)
        text, indented = read_text_file(file), file.suffix.lower() == ".pybnf"
        return cls.from_text(text, rules=rules, sizes=sizes, indented=indented, source=str(file))

    @classmethod
    def from_text(
        cls,
        text: str,
        *,
        rules: SuppliedRules | None = None,
        sizes: Mapping[str, int] | None = None,
        indented: bool = False,
        source: str = "grammar",
    ) -> "Grammar":
        """Read BNF, or raise a `GrammarError` that names `source` and lists every error.

        `rules` adds rules, or replaces those of the same name. Each string is one alternative, in
        which only `<...>` is special, and nothing is in a `Verbatim`. `sizes` gives the numbers
        that names stand for in `GE_RANGE:name`.
        """
        from grammarevo.grammar.reader import read_grammar

        return read_grammar(text, source, rules or {}, sizes or {}, indented)

    def to_bnf(self) -> str:
        """Write the grammar so that `from_text` gives an equal one."""
        from grammarevo.grammar.writer import grammar_text

        return grammar_text(self)

    def with_rules(self, rules: SuppliedRules) -> "Grammar":
        """Return a copy with `rules` added or replaced, as in `from_text`."""
        return self.from_text(self.to_bnf(), rules=rules) if rules else self

    @property
    def start(self) -> str:
        """The name of the start rule."""
        return self.rules[0].name

    @cached_property
    def _hash(self) -> int:
        return hash((self.rules, self.indented))

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        """In a notebook, a grammar shows as its file would."""
        printer.text(self.to_bnf().rstrip("\n"))

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # The hash of a string differs between processes, so the cached hash stays behind.
        return type(self), (self.rules, self.indented, self.warnings)
