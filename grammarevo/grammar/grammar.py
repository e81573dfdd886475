"""The grammar as plain, immutable data: a probabilistic context-free grammar."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from grammarevo.errors import InputError
from grammarevo.grammar.diagnostics import Diagnostic
from grammarevo.grammar.rules import RuleSet, SuppliedRules


@dataclass(frozen=True)
class Grammar(RuleSet):
    """Rules that can be read from BNF and written as BNF."""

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
        from grammarevo.grammar.reader import read_rules

        return cls(*read_rules(text, source, rules or {}, sizes or {}, indented))

    def to_bnf(self) -> str:
        """Write the grammar so that `from_text` gives an equal one."""
        from grammarevo.grammar.writer import grammar_text

        return grammar_text(self)

    def with_rules(self, rules: SuppliedRules) -> "Grammar":
        """Return a copy with `rules` added or replaced, as in `from_text`."""
        return self.from_text(self.to_bnf(), rules=rules) if rules else self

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
