"""The grammar object, its reader and writer, and what can be known of it without running it."""

from grammarevo.grammar.grammar import Constant, Grammar, Production, Reference, Rule, Symbol

__all__ = ["Constant", "Grammar", "Production", "Reference", "Rule", "Symbol"]
