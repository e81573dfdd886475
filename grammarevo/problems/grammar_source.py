"""A grammar as callers give it: its text, its file's path, or a `Grammar`."""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from os import PathLike
from pathlib import Path
from typing import Any

from grammarevo.errors import InputError
from grammarevo.grammar import Grammar

MODULE_FOLDER: ContextVar[Path] = ContextVar("MODULE_FOLDER")
"""Set while a problem module is loading: its grammar's path is relative to it."""


def grammar_of(
    source: Any,
    rules: Mapping[str, Sequence[str]] | None = None,
    sizes: Mapping[str, int] | None = None,
) -> Grammar:
    """Read a grammar's text or file. A `Grammar` takes new rules, but its sizes are fixed."""
    if _is_text(source):
        return Grammar.from_text(source, rules=rules, sizes=sizes)
    if isinstance(source, str | PathLike):
        return Grammar.from_file(MODULE_FOLDER.get(Path()) / source, rules=rules, sizes=sizes)
    if not isinstance(source, Grammar):
        raise InputError(f"grammar must be a file's path or a Grammar, not {source!r}.")
    if sizes:
        raise InputError(
            "sizes can't change a grammar that is already read. Give them where its file or text "
            "is named: in the problem module, or to Problem or Grammar.from_file."
        )
    return source.with_rules(rules) if rules else source


def names_a_grammar(subject: Any) -> bool:
    """Whether this is a grammar, its text or its file, rather than a whole problem."""
    if isinstance(subject, str | PathLike):
        return _is_text(subject) or str(subject).lower().endswith((".bnf", ".pybnf"))
    return isinstance(subject, Grammar)


def _is_text(source: Any) -> bool:
    return isinstance(source, str) and "::=" in source
