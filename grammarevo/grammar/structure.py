"""What follows from a grammar's rules alone, whatever their probabilities."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from grammarevo.grammar.rules import Constant, Production, Reference, RuleSet

# Sizes can double with each rule. They stop here, far above any limit, so that they fit in int64.
HUGE = 2**62


class Least(NamedTuple):
    """The least size or depth of a rule's derivations, and the production that reaches it."""

    value: int
    production: Production


def references(production: Production) -> list[str]:
    """The names that a production uses, in order, with repeats."""
    return [symbol.name for symbol in production.symbols if isinstance(symbol, Reference)]


def count_constants(production: Production) -> int:
    """The number of numeric constants in a production."""
    return sum(isinstance(symbol, Constant) for symbol in production.symbols)


def rule_graph(grammar: RuleSet) -> dict[str, list[str]]:
    """For each rule, the rules that it uses."""
    return {
        rule.name: list(dict.fromkeys(n for each in rule.productions for n in references(each)))
        for rule in grammar.rules
    }


def reach(graph: Mapping[str, Iterable[str]], starts: Iterable[str]) -> set[str]:
    """The starts and all that they lead to."""
    seen = set(starts)
    pending = list(seen)
    while pending:
        for name in graph.get(pending.pop(), ()):
            if name not in seen:
                seen.add(name)
                pending.append(name)
    return seen


def least_sizes(grammar: RuleSet) -> dict[str, Least]:
    """The fewest nodes that each rule can derive. Rules that can never finish are left out."""
    return _least(grammar, lambda sizes, constants: min(1 + constants + sum(sizes), HUGE))


def least_depths(grammar: RuleSet) -> dict[str, Least]:
    """The least depth that each rule can derive, with the root at 0."""
    return _least(grammar, lambda depths, constants: 1 + max(depths, default=min(constants, 1) - 1))


def _least(grammar: RuleSet, combine: Callable[[list[int], int], int]) -> dict[str, Least]:
    """Knuth's generalisation of Dijkstra's algorithm: settle the cheapest rule first."""
    owners = [rule.name for rule in grammar.rules for _ in rule.productions]
    productions = [production for rule in grammar.rules for production in rule.productions]
    children = [references(production) for production in productions]
    waiting = [len(names) for names in children]
    users = defaultdict(list)
    for index, names in enumerate(children):
        for name in names:
            users[name].append(index)
    settled: dict[str, Least] = {}

    def entry(index: int) -> tuple[int, int]:
        values = [settled[name].value for name in children[index]]
        return combine(values, count_constants(productions[index])), index

    ready = [entry(index) for index, count in enumerate(waiting) if not count]
    heapify(ready)
    while ready:
        value, index = heappop(ready)
        if owners[index] in settled:
            continue
        settled[owners[index]] = Least(value, productions[index])
        for user in users[owners[index]]:
            waiting[user] -= 1
            if not waiting[user] and owners[user] not in settled:
                heappush(ready, entry(user))
    return settled


def components(graph: Mapping[str, list[str]]) -> list[list[str]]:
    """Groups of rules that lead to each other, each after all that it uses (Kosaraju).

    SciPy has this too, but importing it would slow the start of every command.
    """
    users: dict[str, list[str]] = {name: [] for name in graph}
    for name, used in graph.items():
        for other in used:
            users[other].append(name)
    finished, seen = [], set()
    stack = [("", iter(graph))]
    while stack:
        following = next((name for name in stack[-1][1] if name not in seen), None)
        if following is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, iter(users[following])))
    groups = []
    for root in reversed(finished[:-1]):
        if root in seen:
            seen.remove(root)
            groups.append([root])
            for name in groups[-1]:
                fresh = [other for other in graph[name] if other in seen]
                seen.difference_update(fresh)
                groups[-1].extend(fresh)
    return groups


def recursive_rules(graph: Mapping[str, list[str]]) -> set[str]:
    """The rules that can lead back to themselves."""
    groups = (g for g in components(graph) if len(g) > 1 or g[0] in graph[g[0]])
    return {name for group in groups for name in group}
