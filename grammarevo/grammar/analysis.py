"""What `grammarevo check` says about a grammar."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import MAX_EMAX, Context, Decimal, localcontext
from math import inf, isfinite, nan
from typing import Any

from grammarevo.errors import excerpt
from grammarevo.grammar.rules import Constant, Reference, RuleSet, Symbol
from grammarevo.grammar.structure import (
    Least,
    components,
    count_constants,
    least_depths,
    least_sizes,
    reach,
    recursive_rules,
    references,
    rule_graph,
)

DEPTHS_COUNTED = 8
EXACT_DIGITS = 30
_SHOWN_CHARACTERS = 2_000
_COUNTING_STEPS = 3_000_000
_LARGEST_DENSE = 2_000
# Probabilities that are critical on paper miss it by a rounding error, giving a mean near 1e16.
_CRITICAL = 1e10


@dataclass(frozen=True)
class Analysis:
    """The facts that follow from a grammar."""

    reachable: set[str]
    recursive: set[str]
    smallest_text: str
    smallest_size: int
    least_depth: int
    counts: dict[int, Decimal]  # the derivations that are no deeper than each depth
    expected_size: float  # with no limits: infinite if they explode, NaN if that is not known
    explosive: list[str]  # rules that, on average, never finish


def analyse(grammar: RuleSet) -> Analysis:
    """Work out the facts about a grammar."""
    graph, sizes = rule_graph(grammar), least_sizes(grammar)
    reachable, depth = reach(graph, [grammar.start]), least_depths(grammar)[grammar.start].value
    return Analysis(
        reachable,
        recursive_rules(graph),
        _smallest_text(grammar.start, sizes),
        sizes[grammar.start].value,
        depth,
        _count_by_depth(grammar, reachable, depth + DEPTHS_COUNTED),
        *_expected_size(grammar),
    )


def as_json(grammar: RuleSet) -> dict[str, Any]:
    """The rules as plain data, in file order."""
    rules = {
        rule.name: [
            {"symbols": list(map(_symbol_json, each.symbols)), "probability": each.probability}
            for each in rule.productions
        ]
        for rule in grammar.rules
    }
    return {"start": grammar.start, "rules": rules}


def _symbol_json(symbol: Symbol) -> Any:
    if isinstance(symbol, Reference):
        return {"rule": symbol.name}
    if isinstance(symbol, Constant):
        kind = int if symbol.integer else float
        learned = {} if symbol.mean is None else {"mean": symbol.mean, "sd": symbol.sd}
        ends = {"low": kind(symbol.low), "high": kind(symbol.high)}
        return {"constant": kind.__name__, **ends, **learned}
    return symbol


def _smallest_text(start: str, sizes: dict[str, Least]) -> str:
    text = ""
    pending: list[Symbol] = [Reference(start)]
    while pending and len(text) <= _SHOWN_CHARACTERS:
        symbol = pending.pop()
        if isinstance(symbol, Reference):
            pending.extend(reversed(sizes[symbol.name].production.symbols))
        elif isinstance(symbol, Constant):
            text += repr(int(symbol.high) if symbol.integer else float(symbol.high))
        else:
            text += symbol
    return excerpt(text, _SHOWN_CHARACTERS)


def _count_by_depth(grammar: RuleSet, reachable: set[str], stop: int) -> dict[int, Decimal]:
    """Count derivations, with repeated alternatives once and a float as one value."""
    bodies = {
        rule.name: [
            [symbol for symbol in symbols if not isinstance(symbol, str)]
            for symbols in dict.fromkeys(production.symbols for production in rule.productions)
        ]
        for rule in grammar.rules
        if rule.name in reachable
    }
    users = defaultdict(set)
    for name, alternatives in bodies.items():
        for child in (child for children in alternatives for child in children):
            users[child].add(name)
    constants = {
        symbol: Decimal(int(symbol.high - symbol.low) + 1 if symbol.integer else 1)
        for symbol in users
        if isinstance(symbol, Constant)
    }
    below: dict[Reference | Constant, Decimal] = {}
    counts, stale, steps = {}, set(bodies), 0
    with localcontext(Context(prec=EXACT_DIGITS, Emax=MAX_EMAX, traps=[])):
        for depth in range(stop):
            level: dict[Reference | Constant, Decimal] = {
                Reference(name): _count_rule(bodies[name], below) for name in stale
            }
            level.update(constants.items())
            changed = {s: count for s, count in level.items() if count != below.get(s, 0)}
            below |= changed
            if Reference(grammar.start) in below:
                counts[depth] = below[Reference(grammar.start)]
            stale = {name for symbol in changed for name in users[symbol]}
            steps += sum(len(bodies[name]) for name in stale)
            if not stale or steps > _COUNTING_STEPS:
                break
    return counts


def _count_rule(
    alternatives: list[list[Reference | Constant]], below: dict[Reference | Constant, Decimal]
) -> Decimal:
    total = Decimal(0)
    for children in alternatives:
        product = Decimal(1)
        for child in children:
            if (count := below.get(child)) is None:
                break
            product *= count
        else:
            total += product
    return total


def _expected_size(grammar: RuleSet) -> tuple[float, list[str]]:
    """Solve size = own nodes + M size, for one group of mutually recursive rules at a time."""
    own: dict[str, float] = {}
    uses: dict[str, dict[str, float]] = {}
    for rule in grammar.rules:
        own[rule.name], uses[rule.name] = 1.0, defaultdict(float)
        for production in (each for each in rule.productions if each.probability > 0):
            own[rule.name] += production.probability * count_constants(production)
            for name in references(production):
                uses[rule.name][name] += production.probability
    live = reach(uses, [grammar.start])
    sizes: dict[str, float] = {}
    for group in components({name: list(uses[name]) for name in uses if name in live}):
        outside = [
            own[name] + sum(mean * sizes.get(other, 0) for other, mean in uses[name].items())
            for name in group
        ]
        solution = _solve(group, uses, outside)
        if not all(map(isfinite, solution)):
            return max(solution), group
        sizes.update(zip(group, solution))
    return sizes[grammar.start], []


def _solve(group: list[str], uses: dict[str, dict[str, float]], own: list[float]) -> list[float]:
    """The mean sizes are finite exactly when (I - M) x = 1 has a positive solution."""
    index = {name: number for number, name in enumerate(group)}
    rows = [{index[o]: mean for o, mean in uses[name].items() if o in index} for name in group]
    if min(sum(row.values()) for row in rows) > 1 - 1 / _CRITICAL:
        return [inf]
    if len(group) == 1:
        return [own[0] / (1 - rows[0].get(0, 0))]
    solve = _solve_dense if len(group) <= _LARGEST_DENSE else _solve_sparse
    visits, sizes = solve(rows, [[1.0] * len(group), own])
    return [inf] if any(count <= 0 or count > _CRITICAL for count in visits) else sizes


def _solve_dense(rows: list[dict[int, float]], sides: list[list[float]]) -> list[list[float]]:
    import numpy as np

    matrix = np.eye(len(rows))
    for number, row in enumerate(rows):
        matrix[number, list(row)] -= list(row.values())
    try:
        return np.linalg.solve(matrix, np.transpose(sides)).T.tolist()
    except np.linalg.LinAlgError:
        return [[inf]] * len(sides)


def _solve_sparse(rows: list[dict[int, float]], sides: list[list[float]]) -> list[list[float]]:
    from scipy.sparse import coo_array, eye_array
    from scipy.sparse.linalg import gmres

    means, *places = zip(*((m, i, j) for i, row in enumerate(rows) for j, m in row.items()))
    matrix = eye_array(len(rows)) - coo_array((means, places), shape=(len(rows), len(rows)))
    answers = [gmres(matrix.tocsr(), side, rtol=1e-9, restart=50, maxiter=20) for side in sides]
    return [[nan] if failed else solution.tolist() for solution, failed in answers]
