"""Fitted expansion trees as a model for the mapper, and as the tables of the paper's Figure 4."""

import numpy as np

from grammarevo.models.constants import fit_normals
from grammarevo.models.description_length import FittedRules
from grammarevo.models.expansions import FULL, INNER, LEAF, LISTED
from grammarevo.models.learned import ProbabilityTable
from grammarevo.programs.arrays import offsets_of
from grammarevo.programs.limits import Limits
from grammarevo.programs.model import Model, States, bounds_of

_State = tuple[int, int, int]  # a symbol, a depth, and a place (-1 where a rule is drawn)
_Choice = tuple[float, int, int]  # a weight, a production, and its first child's place, or -1


class _Builder:
    """Works out each state's choices. Plain lists make that several times quicker."""

    def __init__(self, fit: FittedRules) -> None:
        self.fit, self.layout = fit, fit.rules.layout
        places, layout = fit.rules.places, self.layout
        self.kind, self.below = places.kind.tolist(), places.below.tolist()
        self.production, self.symbol = places.production.tolist(), places.symbol.tolist()
        self.first, self.first_slot = layout.first.tolist(), layout.first_slot.tolist()
        self.needs, self.prior = layout.production_depth.tolist(), layout.probability.tolist()
        self.drawn: dict[tuple[int, int], list[_Choice]] = {}
        for rule, depth in np.argwhere(fit.counts).tolist():
            root = fit.rules.root[rule]
            choice = (float(fit.counts[rule, depth]), self.production[root], self.below[root])
            self.drawn.setdefault((self.symbol[root], depth), []).append(choice)
        nodes = fit.leaf_nodes
        pairs = np.column_stack([fit.place[nodes], fit.data.productions[nodes]])
        self.leaf_counts: dict[int, list[_Choice]] = {}
        for (place, production), count in zip(*np.unique(pairs, axis=0, return_counts=True)):
            self.leaf_counts.setdefault(int(place), []).append((count, int(production), -1))

    def choices(self, symbol: int, depth: int, place: int) -> list[_Choice]:
        kind = FULL if place < 0 else self.kind[place]
        if kind == INNER:
            return [(1.0, self.production[place], self.below[place])]
        if kind == FULL and (symbol, depth) in self.drawn:
            return self.drawn[symbol, depth]
        left = self.fit.max_depth - depth
        if kind == LISTED:  # the default table
            listed = self.fit.rules.index_list(place)
            return [(1.0, each, -1) for each in listed if self.needs[each] <= left]
        seen = [each for each in self.leaf_counts.get(place, ()) if self.needs[each[1]] <= left]
        if seen:
            return seen
        able = [
            each for each in range(*self.first[symbol : symbol + 2]) if self.needs[each] <= left
        ]
        weighted = [(self.prior[each], each, -1) for each in able if self.prior[each]]
        return weighted or [(1.0, each, -1) for each in able]

    def children(self, production: int, below: int, depth: int) -> list[_State]:
        slots = range(self.first_slot[production], self.first_slot[production + 1])
        if below >= 0:
            places, re_enters = range(below, below + len(slots)), {FULL}
        else:
            places = range(len(self.needs) + slots.start, len(self.needs) + slots.stop)
            re_enters = {FULL, LISTED}
        return [
            (self.symbol[place], depth + 1, -1 if self.kind[place] in re_enters else place)
            for place in places
        ]


def depth_model(fit: FittedRules, max_size: int) -> Model:
    """Equation 2 as states: a symbol at a depth, or a place of an expansion tree at a depth."""
    builder = _Builder(fit)
    keys: list[_State] = [(0, 0, -1)]
    numbers = {keys[0]: 0}
    counts, productions, probabilities, children = [], [], [], []
    for key in keys:
        choices = builder.choices(*key)
        total = sum(weight for weight, _, _ in choices)
        counts.append(len(choices))
        for weight, chosen, below in choices:
            productions.append(chosen)
            probabilities.append(weight / total)
            for child in builder.children(chosen, below, key[1]):
                children.append(numbers.setdefault(child, len(keys)))
                if children[-1] == len(keys):
                    keys.append(child)

    layout, production = builder.layout, np.array(productions)
    first_child = offsets_of(layout.arity[production])
    states = States(offsets_of(counts), production, first_child, np.array(children, np.int64))
    mean, sd = layout.mean[production], layout.sd[production]
    nodes = fit.data.constant_nodes()
    if len(nodes):
        places, fitted = fit_normals(fit.data, nodes, fit.place[nodes])
        place = np.repeat([key[2] for key in keys], counts)
        known = np.isin(place, places)
        mean[known], sd[known] = np.array(fitted)[:, places.searchsorted(place[known])]

    def label(state: int) -> str:
        _, depth, place = keys[state]
        part = {FULL: "", INNER: " fixed", LISTED: " rest", LEAF: " input"}
        return f"depth {depth}{part[FULL if place < 0 else builder.kind[place]]}"

    limits = Limits(max_size)  # the states themselves keep to the depth limit
    bounds = bounds_of(states, limits)
    return Model(layout, limits, states, bounds, np.array(probabilities), mean, sd, label)


def depth_tables(fit: FittedRules) -> list[ProbabilityTable]:
    """For each symbol with a choice: a row for each expansion tree, and a column for each depth."""
    tables, layout = [], fit.rules.layout
    for symbol in np.flatnonzero(fit.totals.any(axis=1)):
        rules = np.flatnonzero((fit.rule_symbol == symbol) & fit.possible.any(axis=1))
        depths = np.flatnonzero(fit.totals[symbol])
        if len(rules) > 1:
            uses = fit.totals[symbol, depths]
            tables.append(
                ProbabilityTable(
                    layout.names[symbol],
                    "depth",
                    [fit.rules.text_of(rule) for rule in rules.tolist()],
                    [str(depth) for depth in depths],
                    (fit.counts[np.ix_(rules, depths)] / uses).tolist(),
                    uses.tolist(),
                )
            )
    return tables
