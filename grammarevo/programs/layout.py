"""A grammar numbered and laid out in arrays, for the kernels."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from grammarevo.grammar import Constant, Grammar, Production, Reference
from grammarevo.grammar.structure import least_depths
from grammarevo.grammar.writer import production_text
from grammarevo.programs.arrays import Floats, Integers, offsets_of
from grammarevo.programs.limits import ENDLESS


class Layout:
    """Numbers for a grammar's symbols, productions and slots.

    A symbol is a rule, in file order, or one of the distinct constants, which follow. A constant
    has one production, with no text and no children. A slot is one child place of a production.
    """

    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self._texts: dict[int, str] = {}
        self.alternatives = [each for rule in grammar.rules for each in rule.productions]
        self.constants = list(
            dict.fromkeys(
                symbol
                for production in self.alternatives
                for symbol in production.symbols
                if isinstance(symbol, Constant)
            )
        )
        self.names = [rule.name for rule in grammar.rules]
        symbols: list[Reference | Constant] = [*map(Reference, self.names), *self.constants]
        self.symbol_ids = {symbol: number for number, symbol in enumerate(symbols)}
        self.first_constant = len(self.alternatives)
        """The production of `constants[0]`; every later production is a constant's too."""
        self.alternatives += [Production((), 1.0)] * len(self.constants)

        counts = [len(rule.productions) for rule in grammar.rules] + [1] * len(self.constants)
        self.choices = np.array(counts, np.int64)
        self.first = offsets_of(counts)
        """Symbol `s` has the productions `first[s]` up to `first[s + 1]`."""
        self.symbol = np.repeat(np.arange(len(counts)), counts)
        self.probability = np.array([each.probability for each in self.alternatives], np.float64)

        children = [
            [self.symbol_ids[symbol] for symbol in each.symbols if not isinstance(symbol, str)]
            for each in self.alternatives
        ]
        self.arity = np.array([len(each) for each in children], np.int64)
        self.first_slot = offsets_of(self.arity)
        self.slot_symbol = np.array([symbol for each in children for symbol in each], np.int64)
        self.slot_production = np.repeat(np.arange(len(children)), self.arity)

        self.low, self.high = self._per_production("low"), self._per_production("high")
        self.mean, self.sd = self._per_production("mean"), self._per_production("sd")
        self.integer = self._per_production("integer") == 1
        self.digits = np.nan_to_num(self._per_production("digits")).astype(np.int64) * ~self.integer
        """The significant digits of a float constant, and otherwise 0."""

    def _per_production(self, field: str) -> Floats:
        column = np.full(len(self.alternatives), np.nan)
        column[self.first_constant :] = [getattr(constant, field) for constant in self.constants]
        return column

    @cached_property
    def least_depth(self) -> Integers:
        """The depth of each symbol's shallowest derivation."""
        found = least_depths(self.grammar)
        depths = [found[name].value if name in found else ENDLESS for name in self.names]
        return np.array(depths + [0] * len(self.constants))

    @cached_property
    def production_depth(self) -> Integers:
        """The depth of each production's shallowest derivation."""
        depths = np.zeros(len(self.symbol), np.int64)
        np.maximum.at(depths, self.slot_production, self.least_depth[self.slot_symbol] + 1)
        return depths

    def text_of(self, production: int) -> str:
        """A production as it is written in a grammar file."""
        if production not in self._texts:
            self._texts[production] = production_text(self.alternatives[production])
        return self._texts[production]

    def __reduce__(self) -> tuple[Any, ...]:
        return layout_of, (self.grammar,)


@lru_cache(maxsize=16)
def layout_of(grammar: Grammar) -> Layout:
    """The layout of a grammar, built once."""
    return Layout(grammar)
