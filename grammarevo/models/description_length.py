"""Expansion trees fitted to programs, and their MDL score (Bosman and de Jong, section 4)."""

import math
from functools import cached_property

import numpy as np

from grammarevo.models.constants import fit_normals, surprise
from grammarevo.models.expansions import INNER, LEAF, LISTED, Expansions, walk
from grammarevo.programs.arrays import Flags, Floats, Integers, group_sums
from grammarevo.programs.population import Population


class FittedRules:
    """How often each rule is drawn at each depth, and what it costs to say so, in nats."""

    def __init__(
        self, rules: Expansions, data: Population, matches: Integers, max_depth: int
    ) -> None:
        self.rules, self.data, self.max_depth = rules, data, max_depth
        self.matching = rules.matching(data, matches)
        self.place, self.drawn, inner = np.empty((3, len(matches)), np.int64)
        walk(self.matching, 0, len(matches), -2, self.place, self.drawn, inner)

        layout, depths = rules.layout, max_depth + 1
        self.rule_symbol = rules.places.symbol[rules.root]
        cells = (self.drawn + 1) * depths + data.shape.depth
        self.counts = _table(cells, len(rules.root) + 1, depths)[1:]
        self.totals = np.zeros((len(layout.choices), depths), np.int64)
        np.add.at(self.totals, self.rule_symbol, self.counts)
        self.parameter_cost = math.log(max(len(data), 1)) / 2
        self.entry_cost = math.log(layout.first_constant)

    @cached_property
    def options(self) -> Integers:
        """By place and its rule's depth: how many productions there can finish in time."""
        places, layout, depths = self.rules.places, self.rules.layout, np.arange(self.max_depth + 1)
        left = self.max_depth - depths - places.level[:, None]
        by_left = layout.production_depth[:, None] <= depths
        by_symbol = np.add.reduceat(by_left, layout.first[:-1], dtype=np.int64)
        options = by_symbol[places.symbol[:, None], np.maximum(left, 0)] * (left >= 0)
        inner = places.kind == INNER
        options[inner] = layout.production_depth[places.production[inner], None] <= left[inner]
        for place, removed in self.rules.removed.items():
            options[place] -= (layout.production_depth[list(removed), None] <= left[place]).sum(0)
        return options

    @cached_property
    def possible(self) -> Flags:
        """By rule and depth: whether it can finish in time."""
        blocked = np.zeros(self.counts.shape, np.bool_)
        place, depth = np.nonzero(self.options == 0)
        blocked[self.rules.places.rule[place], depth] = True
        return ~blocked

    @cached_property
    def table_cost(self) -> Floats:
        """By rule and depth: the surprise in its default tables, each time it is drawn."""
        listed = np.flatnonzero(self.rules.places.kind == LISTED)
        cost = np.zeros(self.counts.shape)
        np.add.at(cost, self.rules.places.rule[listed], np.log(np.maximum(self.options[listed], 1)))
        return cost

    @cached_property
    def occurs(self) -> Flags:
        """By symbol and depth: whether the programs have it there, and so need probabilities."""
        cells = self.rules.layout.symbol[self.data.productions] * (self.max_depth + 1)
        return _table(cells + self.data.shape.depth, *self.totals.shape) > 0

    def place_costs(self, kind: Integers, symbol: Integers, listed: Integers) -> Floats:
        """What it costs to state a production, an index list, or a leaf's distribution."""
        layout = self.rules.layout
        parameters = np.where(symbol >= len(layout.names), 2, layout.choices[symbol] - 1)
        entries = np.where(kind == INNER, 1, listed)
        return np.where(kind == LEAF, parameters * self.parameter_cost, entries * self.entry_cost)

    @cached_property
    def rule_cost(self) -> Floats:
        """What it costs to state each rule; nothing once it is deleted."""
        places = self.rules.places
        cost = group_sums(places.rule, self.place_costs(places.kind, places.symbol, places.listed))
        cost[places.rule[(places.kind == LISTED) & (places.listed == 0)]] = 0
        return cost

    @cached_property
    def leaf_nodes(self) -> Integers:
        """The constants and inputs in the programs."""
        if not self.rules.leaves.any():
            return np.arange(0)
        return np.flatnonzero((self.place >= 0) & (self.rules.places.kind[self.place] == LEAF))

    def leaf_surprise(self, groups: Integers) -> Floats:
        """Each leaf node's surprise, when each group has a distribution of its own."""
        data, nodes = self.data, self.leaf_nodes
        if not len(nodes):
            return np.empty(0)
        productions = data.productions[nodes]
        pairs = groups * len(data.layout.symbol) + productions
        result = np.log(_group_sizes(groups) / _group_sizes(pairs))
        constant = productions >= data.layout.first_constant
        if constant.any():
            distinct, (mean, sd) = fit_normals(data, nodes[constant], groups[constant])
            which = distinct.searchsorted(groups[constant])
            result[constant] = surprise(data, nodes[constant], mean[which], sd[which])
        return result

    @cached_property
    def surprise(self) -> float:
        """The programs' negative log-likelihood, by equation 2."""
        choices = x_log_x(self.totals).sum() - x_log_x(self.counts).sum()
        leaves = self.leaf_surprise(self.place[self.leaf_nodes]).sum()
        return float(choices + (self.counts * self.table_cost).sum() + leaves)

    @cached_property
    def description_length(self) -> float:
        """The MDL score: surprise, plus the cost of the parameters and of the rules."""
        parameters = (self.possible & self.occurs[self.rule_symbol]).sum() - self.occurs.sum()
        return float(self.surprise + parameters * self.parameter_cost + self.rule_cost.sum())


def x_log_x(counts: Integers) -> Floats:
    """`n ln n`, which is 0 at 0."""
    return np.log(np.maximum(counts, 1), dtype=np.float64) * counts


def _table(cells: Integers, rows: int, columns: int) -> Integers:
    return np.bincount(cells, minlength=rows * columns).reshape(rows, columns)


def _group_sizes(groups: Integers) -> Integers:
    _, which, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return sizes[which]
