"""Greedy search for substitutions that shorten the description (Bosman and de Jong, 4 and 6)."""

import math
from typing import NamedTuple

import numpy as np

from grammarevo.models.description_length import FittedRules, x_log_x
from grammarevo.models.expansions import FULL, LISTED, Expansions, Matching, walk
from grammarevo.programs.arrays import Floats, Integers, group_sums
from grammarevo.programs.kernels import allocating
from grammarevo.programs.population import Population

RECOUNTS = 3  # the most substitutions to score exactly in one step, best estimate first


def learn(
    base: Expansions, data: Population, max_depth: int, rng: np.random.Generator | None = None
) -> FittedRules:
    """Make the best substitution until none helps. With `rng`, each step tries one random rule."""
    fit = FittedRules(base, data, base.match(data), max_depth)
    while True:
        places = fit.rules.places
        used = (fit.counts.sum(axis=1) > 0)[places.rule]
        trials = np.flatnonzero(used & ((places.kind == FULL) | (places.kind == LISTED)))
        if rng is not None and len(trials):
            trials = trials[places.rule[trials] == rng.choice(np.unique(places.rule[trials]))]
        place, production, change = candidates(fit, trials)
        # The changes are exact but for constants and inputs, so each is checked by a recount.
        promising = np.argsort(change, kind="stable")[: min(RECOUNTS, (change < 0).sum())]
        for index in promising:
            better = substituted(fit, int(place[index]), int(production[index]))
            if better.description_length < fit.description_length - 1e-9:
                fit = better
                break
        else:
            return fit


def substituted(fit: FittedRules, place: int, production: int) -> FittedRules:
    """The fit after one more substitution."""
    rules, matches = fit.rules.copy(), fit.matching.matches.copy()
    rules.substitute(place, production)
    rules.rematch(fit.data, matches, len(rules.history) - 1)
    return FittedRules(rules, fit.data, matches, fit.max_depth)


class _Counts(NamedTuple):
    ordered: Integers  # the nodes, by place
    starts: Integers  # where each place begins among those
    drawn: Integers
    counts: Integers
    totals: Integers
    rule_symbol: Integers
    table_cost: Floats
    options: Integers
    needs: Integers  # each production's least depth
    x_log_x: Floats


def candidates(fit: FittedRules, trials: Integers) -> tuple[Integers, Integers, Floats]:
    """Each substitution at these places that occurs in the data, and its change in the score."""
    layout, places = fit.rules.layout, fit.rules.places
    table = x_log_x(np.arange(len(fit.drawn) + 2))
    # NumPy sorts small keys by radix. Nodes with no place come first.
    keys = (fit.place + 1).astype(np.min_scalar_type(len(places.kind)))
    counts = _Counts(
        np.argsort(keys, kind="stable"),
        np.bincount(keys, minlength=len(places.kind) + 1).cumsum(),
        fit.drawn,
        fit.counts,
        fit.totals,
        fit.rule_symbol,
        fit.table_cost,
        fit.options,
        layout.production_depth,
        table,
    )
    room = int(np.minimum(layout.choices[places.symbol[trials]], len(fit.drawn)).sum())
    found, change = np.empty((2, room), np.int64), np.empty(room)
    hits = np.zeros((len(layout.symbol), fit.max_depth + 1), np.int64)
    count = _try_places(fit.matching, counts, trials, hits, found, change)
    (place, production), change = found[:, :count], change[:count]

    rule, options = places.rule[place], fit.options[place]
    left = fit.max_depth - np.arange(fit.max_depth + 1) - places.level[place, None]
    both = (layout.production_depth[production, None] <= left) & (options > 1)
    parameters = (both & fit.possible[rule] & fit.occurs[fit.rule_symbol[rule]]).sum(axis=1)
    slots = slice(len(layout.symbol), len(layout.symbol) + len(layout.slot_symbol))
    full = fit.place_costs(
        places.kind[slots], layout.slot_symbol, layout.choices[layout.slot_symbol]
    )
    lists = np.bincount(layout.slot_production, full, len(layout.symbol))
    listed = places.listed[place]
    added = fit.rule_cost[rule] + (1 - listed) * fit.entry_cost + lists[production]
    removed = np.where(listed > 1, fit.entry_cost, fit.rule_cost[rule])
    change += parameters * fit.parameter_cost + added - removed
    return place, production, change - _leaf_gains(fit, place, production)


def _leaf_gains(fit: FittedRules, place: Integers, production: Integers) -> Floats | float:
    """What a substituted production's constants and inputs gain from their own distributions."""
    nodes, shape, layout = fit.leaf_nodes, fit.data.shape, fit.rules.layout
    if not len(nodes):
        return 0.0
    parents, width = shape.parent[nodes], len(layout.symbol)
    own = (fit.place[parents] + 1) * len(layout.slot_symbol) + shape.slot[nodes]
    gains = fit.leaf_surprise(fit.place[nodes]) - fit.leaf_surprise(own)
    keys = np.concatenate(
        [fit.place[parents] * width + fit.data.productions[parents], place * width + production]
    )
    distinct, which = np.unique(keys, return_inverse=True)
    return group_sums(which[: len(nodes)], gains, len(distinct))[which[len(nodes) :]]


@allocating
def _try_places(
    matching: Matching,
    fit: _Counts,
    trials: Integers,
    hits: Integers,
    found: Integers,
    change: Floats,
) -> int:
    """The change in surprise for each substitution, from the counts that it would move.

    Once a symbol's list is shortened, no rule is drawn there any more, and that shifts which rules
    are drawn further down. The shift is the same whichever production is substituted, so each
    place needs one walk, over the subtrees below it alone.
    """
    counts, totals, xlogx, nodes = fit.counts, fit.totals, fit.x_log_x, len(fit.drawn)
    depth, end, old_drawn, symbol = (
        matching.shape.depth,
        matching.shape.end,
        fit.drawn,
        fit.rule_symbol,
    )
    starts, ordered = fit.starts, fit.ordered
    scratch = np.empty((3, nodes), np.int64)
    place, drawn, inner = scratch[0], scratch[1], scratch[2]
    moves, seen = np.empty((nodes, 3), np.int64), np.empty(len(hits), np.int64)
    marks, total = np.empty(len(hits), np.int64), 0
    for each in range(len(marks)):
        marks[each] = -1
    for trial in trials:
        full, level = matching.places.kind[trial] == FULL, matching.places.level[trial]
        shift, moved, kinds, stop = 0.0, 0, 0, 0
        for start in ordered[starts[trial] : starts[trial + 1]]:
            if start < stop:  # inside the last subtree
                continue
            stop = end[start] if full else start + 1
            walk(matching, start, stop, trial, place, drawn, inner)
            for node in range(start, stop):
                if place[node] == trial:
                    production = matching.productions[node]
                    hits[production, depth[node] - level] += 1
                    if marks[production] != trial:
                        marks[production], seen[kinds], kinds = trial, production, kinds + 1
                if drawn[node] != old_drawn[node]:
                    rule, at = max(drawn[node], old_drawn[node]), depth[node]
                    step = 1 if drawn[node] >= 0 else -1
                    all_before, before = totals[symbol[rule], at], counts[rule, at]
                    shift += xlogx[all_before + step] - xlogx[all_before]
                    shift += xlogx[before] - xlogx[before + step] + step * fit.table_cost[rule, at]
                    totals[symbol[rule], at], counts[rule, at] = all_before + step, before + step
                    moves[moved, 0], moves[moved, 1], moves[moved, 2] = rule, at, step
                    moved += 1
        for kind in range(kinds):
            split = shift
            for at in range(counts.shape[1]):
                uses, hit = counts[matching.places.rule[trial], at], hits[seen[kind], at]
                if uses:
                    options = fit.options[trial, at]
                    rest = options - (fit.needs[seen[kind]] + level + at < counts.shape[1])
                    split += xlogx[uses] - xlogx[hit] - xlogx[uses - hit]
                    split += (uses - hit) * math.log(max(rest, 1))
                    split -= 0.0 if full else uses * math.log(options)
                    hits[seen[kind], at] = 0
            found[0, total], found[1, total], change[total] = trial, seen[kind], split
            total += 1
        for move in range(moved):
            counts[moves[move, 0], moves[move, 1]] -= moves[move, 2]
            totals[symbol[moves[move, 0]], moves[move, 1]] -= moves[move, 2]
    return total
