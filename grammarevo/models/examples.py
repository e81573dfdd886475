"""Fit a grammar's probabilities to example programs."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from math import fsum, inf
from numbers import Real

from grammarevo.errors import InputError
from grammarevo.grammar import Grammar, Production, Rule, Symbol
from grammarevo.programs.parsing import parse_programs
from grammarevo.programs.tree import Tree


def fit_probabilities(
    grammar: Grammar, programs: Iterable[str | Tree], *, smoothing: float = 1.0
) -> Grammar:
    """The grammar with each alternative as likely as it is frequent in the programs' derivations.

    Each rule also counts `smoothing` uses, shared out by its present probabilities, so that an
    alternative that no example has stays possible. With 0, the fit is the plain frequency.
    """
    if not isinstance(smoothing, Real) or not 0 <= smoothing < inf:
        raise InputError(f"smoothing is {smoothing!r}. Give a number that is 0 or more.")
    examples = parse_programs(grammar, programs)
    if not examples:
        raise InputError("There are no example programs. Give at least one.")
    uses: dict[str, Counter[int]] = defaultdict(Counter)
    for node in (node for tree in examples for node in tree.walk() if node.value is None):
        uses[node.rule][node.choice] += 1
    rules = (_fit_rule(r, uses[r.name], smoothing) if r.name in uses else r for r in grammar.rules)
    return Grammar(tuple(rules), grammar.indented)


def _fit_rule(rule: Rule, uses: Counter[int], smoothing: float) -> Rule:
    # Text can't tell repeated alternatives apart, so they share their uses.
    copies = Counter(production.symbols for production in rule.productions)
    pooled: Counter[tuple[Symbol, ...]] = Counter()
    for choice, count in uses.items():
        pooled[rule.productions[choice].symbols] += count
    weights = [
        pooled[each.symbols] / copies[each.symbols] + smoothing * each.probability
        for each in rule.productions
    ]
    total = fsum(weights)
    fitted = (Production(each.symbols, w / total) for each, w in zip(rule.productions, weights))
    return Rule(rule.name, tuple(fitted))
