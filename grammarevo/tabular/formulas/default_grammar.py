"""The grammar of formulas that `fit` builds from a table's columns.

A formula is a weighted sum of terms. Its weights are linear, so tuning solves for them exactly,
and every other constant stands where its first value can suit the data. A derivation has one node
for each node of its printed formula, so the search's front of sizes is that of the formulas.
"""

from collections.abc import Sequence

import numpy as np

from grammarevo.grammar import Constant, Grammar, Production, Reference, Rule, Symbol
from grammarevo.programs.arrays import Floats
from grammarevo.programs.layout import layout_of
from grammarevo.programs.tree import Tree

REACH = 9.999999999e99
"""No constant is larger. Its ten digits are the precision that constants are held at."""

ORDINARY = 1e-6, 1e6
"""A column whose values are of another order is divided by a power of ten."""

NARROW = 1e-3
"""A column that varies by less than this share of its mean, such as a time, has it subtracted."""

MOST_LINEAR_TERMS = 100

Alternative = tuple[float, list[Symbol]]


def default_grammar(X: Floats, y: Floats, names: Sequence[str]) -> tuple[Grammar, list[Tree]]:
    """The grammar for these rows by columns, and linear formulas in it to start from.

    Half of the chance goes to those of the linear formulas.
    """
    columns = written_columns(X, names) or [("1", 0 * y + 1)]
    useful = _forward_selection(np.array([values for _, values in columns]), y)
    shares = np.ones(len(columns))
    shares[useful] += len(columns) / max(len(useful), 4)
    grammar = _grammar(columns, shares / shares.sum())
    return grammar, [_linear(grammar, useful[: count + 1]) for count in range(len(useful))]


def written_columns(X: Floats, names: Sequence[str]) -> list[tuple[str, Floats]]:
    """Each column that varies: how a formula writes it, and its values then."""
    varying = np.flatnonzero(np.ptp(X, axis=0) > 0).tolist()
    return [_conditioned(names[index], X[:, index]) for index in varying]


def power_of_ten(size: float) -> float:
    """The largest one that is not above a positive number."""
    return float(f"1e{int(np.floor(np.log10(size)))}")


def _grammar(columns: Sequence[tuple[str, Floats]], shares: Floats) -> Grammar:
    terms, factor, scaled = Reference("terms"), Reference("factor"), Reference("scaled")
    weight, number = _number(1), _number(2)
    factors: list[Alternative] = [
        (10, ["(", factor, "*", factor, ")"]),
        (8, ["(", factor, "/", factor, ")"]),
        (2, ["(", factor, " + ", factor, ")"]),
        (3, ["(", factor, " - ", factor, ")"]),
        (4, ["(", factor, " + ", scaled, ")"]),
        (3, ["(", factor, " + ", number, ")"]),
        (1, ["(", number, " - ", factor, ")"]),
        (1, ["(", Constant(1, 1, True), "/", factor, ")"]),
        (3, ["(", factor, "**", Constant(2, 2, True), ")"]),
        (0.5, ["(", factor, "**", Constant(3, 5, True), ")"]),
        (1.5, ["(", factor, "**", Constant(-9.999999999, 9.999999999, False, 0, 1), ")"]),
        (2, ["sqrt(", factor, ")"]),
        (1.5, ["log(", factor, ")"]),
        (0.7, ["exp(", factor, ")"]),
        (1.5, ["exp(", scaled, ")"]),
    ]
    for name in "sin", "cos", "tanh":
        factors += [(0.8, [f"{name}(", factor, ")"]), (0.5, [f"{name}(", scaled, ")"])]
    weighted: list[Alternative] = [(1, [number, "*", factor])]
    singles = []
    for index, ((text, values), share) in enumerate(zip(columns, shares.tolist())):
        column, size = Reference(f"column{index}"), float(np.sqrt(np.mean(values**2)))
        shift = _number(size)
        factors += [(50 * share, [text]), (3 * share, ["(", column, " + ", shift, ")"])]
        weighted.append((share, [_number(1.5 / size), "*", column]))
        singles.append(_rule(column.name, [(1, [text])]))
    return Grammar(
        (
            _rule("formula", [(1, [terms, " + ", weight])]),
            _rule("terms", [(1, [terms, " + ", terms]), (2, [weight, "*", factor])]),
            _rule("factor", factors),
            _rule("scaled", weighted),
            *singles,
        )
    )


def _forward_selection(columns: Floats, y: Floats) -> list[int]:
    """Columns in the order that a linear fit gains by them, while chance can't explain the gain."""
    columns, residual = columns - columns.mean(axis=1, keepdims=True), y - y.mean()
    squares, products = np.einsum("ij,ij->i", columns, columns), columns @ residual
    floors, exact = 1e-10 * squares, 1e-20 * (residual @ residual)
    penalty = max(2, np.log(len(columns))) / len(y)
    basis = np.empty((max(min(len(columns), MOST_LINEAR_TERMS, len(y) - 2), 0), len(y)))
    chosen: list[int] = []
    for count, unit in enumerate(basis):
        gains = products * (products / np.where(squares > floors, squares, np.inf))
        best = int(gains.argmax())
        if gains[best] <= max(penalty * (residual @ residual), exact):
            break
        chosen.append(best)
        unit[:] = columns[best] - basis[:count] @ columns[best] @ basis[:count]
        unit /= np.linalg.norm(unit)
        along, explained = columns @ unit, unit @ residual
        squares, products = squares - along**2, products - along * explained
        residual = residual - explained * unit
    return chosen


def _linear(grammar: Grammar, columns: Sequence[int]) -> Tree:
    """The derivation of a weighted sum of these columns. Tuning will find its weights."""
    layout = layout_of(grammar)
    formula, add, factor = layout.first[:3]
    weight = layout.first[layout.symbol_ids[_number(1)]]
    leaves = factor + np.flatnonzero(layout.arity[factor : layout.first[3]] == 0)
    terms = [each for column in columns for each in (add + 1, weight, leaves[column])]
    productions = [formula, *[add] * (len(columns) - 1), *terms, weight]
    return Tree.of(grammar, productions, [0.1 * (each == weight) for each in productions])


def _conditioned(name: str, values: Floats) -> tuple[str, Floats]:
    """How to write a column so that ordinary constants suit it, and its values then."""
    mean, spread = float(values.mean()), float(values.std())
    if spread < NARROW * abs(mean):
        origin = round(mean, -int(np.floor(np.log10(spread)))) if spread else mean
        name, values = f"({name} {'-' if origin > 0 else '+'} {abs(origin)!r})", values - origin
    size = np.abs(values).max()
    if not ORDINARY[0] < size < ORDINARY[1]:
        unit = power_of_ten(size)
        name, values = f"({name}/{unit!r})", values / unit
    return name, values


def _number(sd: float) -> Constant:
    return Constant(-REACH, REACH, False, 0.0, float(f"{sd:.1g}"))


def _rule(name: str, alternatives: Sequence[Alternative]) -> Rule:
    total = sum(weight for weight, _ in alternatives)
    return Rule(name, tuple(Production(tuple(text), each / total) for each, text in alternatives))
