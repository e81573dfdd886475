"""Slow, obvious versions of the kernels, and generated grammars to try them on.

A derivation here is nested: (rule name, choice, children), or (Constant, value, ()).
"""

import math
from functools import cache
from itertools import accumulate, product

import numpy as np
from hypothesis import strategies as st
from scipy.stats import binom

from grammarevo.grammar import Constant, Grammar, Production, Reference, Rule

TEXTS = ["a", "b ", "é", "(", "a long piece of text", "\n", "\0"]
CONSTANTS = [Constant(-3, 3, True), Constant(-1.0, 2.5, False), Constant(1e-9, 1e-7, False)]


@st.composite
def grammars(draw, constants=CONSTANTS, texts=TEXTS):
    """Any shape of recursion. A first alternative uses only later rules, so all finish."""
    names = [f"r{number}" for number in range(draw(st.integers(1, 4)))]
    rules = []
    for number, name in enumerate(names):
        weights = draw(st.lists(st.integers(1, 5), min_size=1, max_size=4))
        productions = []
        for choice, weight in enumerate(weights):
            usable = [Reference(each) for each in (names if choice else names[number + 1 :])]
            symbols = []
            for symbol in draw(
                st.lists(st.sampled_from(usable * 3 + texts + constants), max_size=3)
            ):
                if isinstance(symbol, str) and symbols and isinstance(symbols[-1], str):
                    symbols[-1] += symbol
                else:
                    symbols.append(symbol)
            productions.append(Production(tuple(symbols), weight / sum(weights)))
        rules.append(Rule(name, tuple(productions)))
    return Grammar(tuple(rules))


def alternatives(grammar, name):
    return next(rule.productions for rule in grammar.rules if rule.name == name)


def open_symbols(production):
    return [symbol for symbol in production.symbols if not isinstance(symbol, str)]


def nested(tree):
    if tree.value is not None:
        return ("constant", tree.value, ())
    return (tree.rule, tree.choice, tuple(nested(child) for child in tree.children))


def size(node):
    return 1 + sum(map(size, node[2]))


def depth(node):
    return max((1 + depth(child) for child in node[2]), default=0)


def text(grammar, node):
    name, choice, children = node
    if name == "constant":
        return repr(choice)
    below = iter(children)
    symbols = alternatives(grammar, name)[choice].symbols
    return "".join(
        each if isinstance(each, str) else text(grammar, next(below)) for each in symbols
    )


def is_derivation(grammar, node, symbol=None):
    symbol = symbol or Reference(grammar.start)
    name, choice, children = node
    if isinstance(symbol, Constant):
        whole = isinstance(choice, int) == symbol.integer
        return name == "constant" and whole and symbol.low <= choice <= symbol.high
    wanted = name == symbol.name and open_symbols(alternatives(grammar, name)[choice])
    return (
        name == symbol.name
        and len(wanted) == len(children)
        and all(is_derivation(grammar, *pair) for pair in zip(children, wanted))
    )


class OverrunError(Exception):
    pass


def mapped(grammar, codons, max_size, max_depth):
    """Leftmost expansion: real codons by probability, whole ones by modulo. None on an overrun."""
    codons, count = iter(codons), 0

    def expand(name, level):
        nonlocal count
        if (count := count + 1) > max_size or level > max_depth:
            raise OverrunError
        options, choice = alternatives(grammar, name), 0
        if len(options) > 1:
            codon = next(codons)
            sums = list(accumulate(each.probability for each in options))
            above = (index for index, total in enumerate(sums) if total > codon)
            choice = codon % len(options) if isinstance(codon, int) else next(above, len(sums) - 1)
        below = [expand(symbol.name, level + 1) for symbol in open_symbols(options[choice])]
        return (name, choice, tuple(below))

    try:
        return expand(grammar.start, 0)
    except OverrunError:
        return None


def language(grammar, max_size, max_depth=math.inf):
    """Every derivation within the limits. Constants must be whole."""

    @cache
    def derive(symbol, room, levels):
        if room < 1 or levels < 0:
            return []
        if isinstance(symbol, Constant):
            return [("constant", value, ()) for value in range(symbol.low, symbol.high + 1)]
        found = []
        for choice, production in enumerate(alternatives(grammar, symbol.name)):
            below = open_symbols(production)
            parts = [derive(each, room - len(below), levels - 1) for each in below]
            nodes = ((symbol.name, choice, children) for children in product(*parts))
            found += [node for node in nodes if size(node) <= room]
        return found

    return derive(Reference(grammar.start), max_size, max_depth)


def masked_probability(grammar, node, max_size, max_depth=math.inf):
    """The chance of a derivation, when each choice is among the alternatives that can finish."""
    everything = language(grammar, max_size, max_depth)

    def preorder(each):
        return [each[:2], *(step for child in each[2] for step in preorder(child))]

    paths, own, chance = [preorder(each) for each in everything], preorder(node), 1.0
    for step, (name, choice) in enumerate(own):
        possible = {path[step][1] for path in paths if path[:step] == own[:step]}
        options = alternatives(grammar, name)
        chance *= options[choice].probability / sum(options[each].probability for each in possible)
    return chance


def agree(counts, probabilities):
    """Whether counts could have been drawn with these probabilities: none is far out in a tail."""
    seen = np.array([counts[key] for key in probabilities])
    each = binom(sum(counts.values()), np.minimum(list(probabilities.values()), 1))
    tails = np.minimum(each.cdf(seen), each.sf(seen - 1))
    return counts.keys() <= probabilities.keys() and tails.min() > 1e-4 / len(seen)
