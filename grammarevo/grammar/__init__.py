"""The grammar object, its reader and writer, and what can be known of it without running it."""

from grammarevo.grammar.diagnostics import Diagnostic, GrammarError
from grammarevo.grammar.grammar import Grammar
from grammarevo.grammar.rules import (
    Constant,
    Production,
    Reference,
    Rule,
    Symbol,
    Verbatim,
)

__all__ = [
    "Constant",
    "Diagnostic",
    "Grammar",
    "GrammarError",
    "Production",
    "Reference",
    "Rule",
    "Symbol",
    "Verbatim",
]
