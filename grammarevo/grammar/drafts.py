"""Rules while they are read: their weights are as written, and they know their place."""

from collections.abc import Iterable
from itertools import groupby
from math import fsum
from typing import NamedTuple

from grammarevo.grammar.diagnostics import Mistake
from grammarevo.grammar.rules import Production, Rule, Symbol

# Weights this close to a sum of 1 are kept as they are, so that a written grammar reads back equal.
_ROUNDING = 1e-9


class Option(NamedTuple):
    """An alternative, with its weight if it has one, and its token or other place."""

    symbols: tuple[Symbol, ...]
    weight: float | None
    place: str


class Draft(NamedTuple):
    """A rule's options. A rule that stands for a repeated part is `implied`."""

    place: str
    options: list[Option]
    implied: bool = False


def join_text(symbols: Iterable[Symbol]) -> tuple[Symbol, ...]:
    """Join adjacent text and leave out empty text."""
    joined: list[Symbol] = []
    for is_text, run in groupby(symbols, lambda symbol: isinstance(symbol, str)):
        if not is_text:
            joined.extend(run)
        elif text := "".join(map(str, run)):
            joined.append(text)
    return tuple(joined)


def probabilities(weights: list[float | None]) -> list[float]:
    """Normalise a rule's weights. Those that are None share what the others leave of 1."""
    given = [weight for weight in weights if weight is not None]
    try:
        total = fsum(given)
    except OverflowError:
        raise Mistake("These weights are too large to add up. Scale them down.") from None
    if missing := len(weights) - len(given):
        if total > 1 - _ROUNDING:
            raise Mistake(
                f"These weights add up to {total:g}, which leaves nothing of 1 for the "
                "alternatives without one. Weight them all, or lower the weights."
            )
        return [(1 - total) / missing if weight is None else weight for weight in weights]
    if total == 0:
        raise Mistake("Every weight of this rule is 0. Raise at least one.")
    return given if abs(total - 1) <= _ROUNDING else [weight / total for weight in given]


def finish_rule(name: str, options: list[Option]) -> Rule:
    """Turn options into productions."""
    shares = probabilities([option.weight for option in options])
    return Rule(name, tuple(Production(o.symbols, share) for o, share in zip(options, shares)))
