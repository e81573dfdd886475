"""Mutation and crossover of subtrees. Each operator is data, so one kernel runs any mix of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from grammarevo.operators.base import Context, Operator, Parents
from grammarevo.operators.splicing import NOTHING, WHOLE, Splices, splice
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.kernels import kernel, merged
from grammarevo.programs.layout import Layout
from grammarevo.programs.mapper import Jobs, grow
from grammarevo.programs.model import States
from grammarevo.programs.population import Population

# Where the donor comes from: a parent, or a new tree of the cut's symbol.
FIRST_PARENT, SECOND_PARENT, GRAMMAR, MODEL = range(4)


class Cut(NamedTuple):
    """How to choose a node: the one with the largest subtree of `draws`, or with none the root."""

    draws: int = 1
    weights: Callable[[Layout], Floats] | None = None  # by production; equal by default


def _information(layout: Layout) -> Floats:
    """Roughly the nats in choosing each production."""
    nats = np.log(layout.choices)[layout.symbol] + 0.1  # a node with no choice may have one below
    nats[layout.first_constant :] = 2  # as for a rule of about seven alternatives
    return nats


def _has_choice(layout: Layout) -> Floats:
    return (layout.choices[layout.symbol] > 1).astype(np.float64)


ROOT, ANY_NODE = Cut(0), Cut(1)
LARGER_OF_TWO = Cut(2)  # since most nodes are leaves
BY_INFORMATION = Cut(1, _information)
ANY_CHOICE = Cut(1, _has_choice)
INNER_CHOICE = Cut(1, lambda layout: _has_choice(layout) * (layout.arity > 0))


class Growth(NamedTuple):
    """The size of a new tree: `scale` times its symbol's least, plus `fewest` to `most` nodes.

    The extra nodes are log-uniform, so most trees are small. A tree may reach twice that size.
    One from the model may also add twice the size of the subtree that it replaces.
    """

    aimed: float = 0.0  # the share that is steered to the size; others follow the probabilities
    fewest: int = 1
    most: int = 15
    scale: int = 1


@dataclass(frozen=True, eq=False)
class SubtreeOperator(Operator):
    """Cut the first parent, and put a donor or a part of it there. See `splicing` for the terms."""

    cut: Cut
    donor: int
    takes: int = WHOLE
    keeps: int = NOTHING
    growth: Growth = Growth()  # noqa: RUF009 (it is immutable)

    def __call__(self, parents: Parents, context: Context, rng: np.random.Generator) -> Population:
        return apply_together((self,), np.array([len(parents.first)]), parents, context, rng)

    @property
    def uses_model(self) -> bool:
        return self.donor == MODEL


def apply_together(
    operators: Sequence[SubtreeOperator],
    counts: Integers,
    parents: Parents,
    context: Context,
    rng: np.random.Generator,
) -> Population:
    """So many children from each operator in turn, for the overhead of a single call."""
    base, population = context.base, parents.population
    model, (max_size, max_depth) = context.learned or base, base.limits
    table, weights, draws_each = _tables(tuple(operators), base.layout)
    cuts, donors, takes, keeps, *_ = plan = np.empty((8, len(parents.first)), np.int64)
    modelled, grown = _plan(
        (table, weights, counts),
        (population.productions, population.ends, population.offsets),
        (parents.first, parents.second),
        (base.layout.symbol, base.layout.first, base.bounds.smallest, max_size, max_depth),
        tuple(model.states),
        rng.random(counts @ draws_each),
        plan,
    )
    material = [population] + [
        grow(source, Jobs(*plan[4:, start:stop]), rng)
        for source, start, stop in ((model, 0, modelled), (base, modelled, grown))
        if stop > start
    ]
    splices = Splices(parents.first, cuts, donors, takes, keeps, parents.max_size)
    return splice(Population.join(material), splices, rng)


_ROW = np.dtype(
    [(name, np.int64) for name in ("draws", "weighted", "donor", "takes", "keeps")]
    + [(name, np.float64 if name == "aimed" else np.int64) for name in Growth._fields]
)


@lru_cache(maxsize=16)
def _tables(
    operators: tuple[SubtreeOperator, ...], layout: Layout
) -> tuple[np.ndarray, Floats, Integers]:
    """By operator: its fields, its cut's weights, and the random numbers that a child needs."""
    rows = [
        (each.cut.draws, bool(each.cut.weights), each.donor, each.takes, each.keeps, *each.growth)
        for each in operators
    ]
    table, weights = np.array(rows, _ROW), np.zeros((len(rows), len(layout.symbol)))
    for row, each in zip(weights, operators):
        row[:] = each.cut.weights(layout) if each.cut.weights else 1
    return table, weights, table["draws"] + (table["donor"] >= GRAMMAR)


@kernel
def _plan(
    operators: tuple[np.ndarray, Floats, Integers],
    nodes: tuple[Integers, Integers, Integers],
    parents: tuple[Integers, Integers],
    grammar: tuple[Integers, Integers, Integers, int, int],
    states: States,
    draws: Floats,
    plan: Integers,
) -> tuple[int, int]:
    """Fill `plan` with four rows of `Splices`, then the four of the `Jobs` for new donors.

    The model's jobs come first, then the grammar's. Return where each kind ends.
    """
    (table, weights, counts), (productions, end, offsets) = operators, nodes
    (first, second), (symbol, first_production, smallest, max_size, max_depth) = parents, grammar
    cuts, drawn, rounds, modelled = plan[0], 0, 0, 0
    for child in range(len(first)):
        cuts[child] = offsets[first[child]]
    for index in range(len(table)):
        rounds = max(rounds, table[index]["draws"])
        modelled += counts[index] * (table[index]["donor"] == MODEL)
    for turn in range(rounds):
        stop = 0
        for index in range(len(table)):
            start, stop = stop, stop + counts[index]
            for child in range(start, stop if turn < table[index]["draws"] else start):
                root, past = offsets[first[child]], offsets[first[child] + 1]
                node = root + int(draws[drawn] * (past - root))
                if table[index]["weighted"]:
                    node = _by_weight(weights[index], productions, root, past, draws[drawn])
                if not turn or end[node] - node > end[cuts[child]] - cuts[child]:
                    cuts[child] = node
                drawn += 1

    child, from_model, from_grammar = -1, 0, modelled
    for index in range(len(table)):
        operator = table[index]
        for rank in range(counts[index]):
            child += 1
            plan[1, child] = first[child] if operator["donor"] == FIRST_PARENT else second[child]
            plan[2, child], plan[3, child] = operator["takes"], operator["keeps"]
            if operator["donor"] < GRAMMAR:
                continue
            cut, root, learned = cuts[child], offsets[first[child]], operator["donor"] == MODEL
            state, depth, old = 0, 0, end[cut] - cut
            if learned or max_depth < max_size:
                state, depth = _locate(
                    states, symbol, first_production, productions, end, root, cut
                )
            depth = max_depth - depth * (max_depth < max_size)
            least = smallest[min(depth, len(smallest) - 1), symbol[productions[cut]]]
            extra = int((operator["most"] - operator["fewest"] + 2) ** draws[drawn]) - 1
            aim = operator["scale"] * least + operator["fewest"] + extra
            job = from_model if learned else from_grammar
            plan[1, child] = len(offsets) - 1 + job
            plan[4, job], plan[5, job] = state if learned else symbol[productions[cut]], depth
            plan[6, job] = min(2 * (aim + old * learned), max_size - (end[root] - root) + old)
            plan[7, job] = aim * (int((rank + 1) * operator["aimed"]) > rank * operator["aimed"])
            drawn, from_model = drawn + 1, from_model + learned
            from_grammar += not learned
    return modelled, from_grammar


@merged
def _by_weight(weight: Floats, productions: Integers, node: int, stop: int, draw: float) -> int:
    """One of the nodes `node..stop-1`, by its production's weight."""
    total = 0.0
    for each in range(node, stop):
        total += weight[np.uint64(productions[np.uint64(each)])]
    left = total * draw - weight[productions[node]]
    while left >= 0 and node + 1 < stop:
        node += 1
        left -= weight[np.uint64(productions[np.uint64(node)])]
    return node


@merged
def _locate(
    states: States,
    symbol: Integers,
    first_production: Integers,
    productions: Integers,
    end: Integers,
    node: int,
    cut: int,
) -> tuple[int, int]:
    """The model's state at the cut and the cut's depth, by walking down from the root `node`."""
    first, _, first_child, children = states
    state = depth = 0
    while node != cut:
        choice = productions[node] - first_production[symbol[productions[node]]]
        slot, node = first_child[first[state] + choice], node + 1
        while end[node] <= cut:
            slot, node = slot + 1, end[node]
        state, depth = children[slot], depth + 1
    return state, depth
