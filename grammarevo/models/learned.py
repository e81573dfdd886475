"""What a model has learned, in forms for people: a grammar, and tables of probabilities."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from grammarevo.grammar import Constant, Grammar, Production, Reference, Rule, Symbol
from grammarevo.models.contexts import Contexts
from grammarevo.programs.arrays import Integers
from grammarevo.programs.model import Model

LONGEST_LABEL = 32  # characters of context in a rule's name
MERGING_ROUNDS = 40  # a long chain would take a round for each link, and is right unmerged too


@dataclass(frozen=True)
class ProbabilityTable:
    """One rule's probabilities: a row for each alternative, and a column for each context."""

    rule: str
    by: str  # what the columns are: "context" or "depth"
    rows: list[str]
    columns: list[str]
    probabilities: list[list[float]]  # by row, then column
    uses: list[int]  # by column: how often the programs that it was learned from chose there


def context_tables(contexts: Contexts, model: Model, uses: Integers) -> list[ProbabilityTable]:
    """A table for each rule that has a choice, with the contexts that are in use."""
    layout, first = model.layout, model.states.first
    states_of: dict[int, list[int]] = {}
    order = np.lexsort((contexts.context, contexts.symbol))
    for state in order[(uses > 0)[order]].tolist():
        states_of.setdefault(int(contexts.symbol[state]), []).append(state)
    return [
        ProbabilityTable(
            layout.names[symbol],
            "context",
            [layout.text_of(each) for each in range(*layout.first[symbol : symbol + 2])],
            [model.label(state) or "anywhere" for state in states],
            np.array(
                [model.probability[first[each] : first[each + 1]] for each in states]
            ).T.tolist(),
            uses[states].tolist(),
        )
        for symbol, states in states_of.items()
        if layout.choices[symbol] > 1
    ]


_Alternative = tuple[int, float, tuple[int, ...]]  # production, probability, child states


def as_grammar(model: Model) -> Grammar:
    """The model as a grammar with a rule for each state, giving the same distribution."""
    layout = model.layout
    reached, constants = _reach(model)
    merged = _merge(reached, constants)
    kept = [state for state in reached if merged[state] == state]
    plain = {state: layout.names[layout.symbol[reached[state][0][0]]] for state in kept}
    shared = Counter(plain.values())
    members = Counter(merged.values())
    symbols: dict[int, Symbol] = dict(constants)
    taken = Counter(name for name in shared if shared[name] == 1)
    for state in kept:
        name = plain[state]
        if shared[name] > 1:
            label = re.sub(r"<[^<>\s]+>", " ", model.label(state)) if members[state] == 1 else ""
            words = ".".join(re.findall(r"\w+|[-+*/=]+", label))[:LONGEST_LABEL]
            name = stem = f"{name}.{words}" if words else name
            while taken[name]:
                taken[stem] += 1
                name = f"{stem}.{taken[stem]}"
            taken[name] += 1
        symbols[state] = Reference(name)

    def written(production: int, probability: float, children: tuple[int, ...]) -> Production:
        parts = layout.alternatives[production].symbols
        if children:
            below = (symbols[merged[child]] for child in children)
            parts = tuple(part if isinstance(part, str) else next(below) for part in parts)
        return Production(parts, probability)

    rules = (
        Rule(reference.name, tuple(written(*each) for each in reached[state]))
        for state, reference in symbols.items()
        if isinstance(reference, Reference)
    )
    return Grammar(tuple(rules), layout.grammar.indented)


def _reach(model: Model) -> tuple[dict[int, list[_Alternative]], dict[int, Constant]]:
    """The alternatives of each state that can be reached, and the constants among them."""
    layout = model.layout
    first, production, first_child, children = (each.tolist() for each in model.states)
    probability = model.probability.tolist()
    # An alternative that the user weighted 0 stays: it may be the only way to finish.
    wanted = ((model.probability > 0) | (layout.probability[model.states.production] == 0)).tolist()
    reached: dict[int, list[_Alternative]] = {}
    constants: dict[int, Constant] = {}
    queue = [0]
    for state in queue:
        if state in reached or state in constants:
            continue
        rule = first[state]
        if production[rule] >= layout.first_constant:
            constant = layout.constants[production[rule] - layout.first_constant]
            if not np.isnan(model.sd[rule]):
                constant = replace(constant, mean=float(model.mean[rule]), sd=float(model.sd[rule]))
            constants[state] = constant
            continue
        reached[state] = [
            (
                production[each],
                probability[each],
                tuple(children[slice(*first_child[each : each + 2])]),
            )
            for each in range(rule, first[state + 1])
            if wanted[each]
        ]
        queue += [child for _, _, below in reached[state] for child in below]
    return reached, constants


def _merge(
    reached: dict[int, list[_Alternative]], constants: dict[int, Constant]
) -> dict[int, int]:
    """For each state, the first one that behaves just like it."""
    merged = dict.fromkeys([*reached, *constants], 0)
    for _ in range(MERGING_ROUNDS):
        firsts: dict[object, int] = {}
        finer = {state: firsts.setdefault(each, state) for state, each in constants.items()}
        for state, alternatives in reached.items():
            behaviour = tuple(
                (production, probability, *map(merged.__getitem__, below))
                for production, probability, below in alternatives
            )
            finer[state] = firsts.setdefault(behaviour, state)
        if finer == merged:
            return merged
        merged = finer
    return {state: state for state in merged}
