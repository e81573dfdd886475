"""The offspring of formulas. Most edits add a little to a parent and keep all that it has."""

import numpy as np

from grammarevo.algorithms.variation import (
    CROSS,
    HOIST,
    REPLACE,
    SWAP,
    WRAP,
    Edits,
    edit,
    random_nodes,
)
from grammarevo.programs.arrays import Integers
from grammarevo.programs.mapper import Jobs, grow
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population

BORROW = -1
"""Wrap a subtree in a part of another member."""

KINDS = np.repeat([REPLACE, CROSS, HOIST, WRAP, SWAP, BORROW], [4, 4, 2, 8, 2, 3])
TWICE, MAKE_ROOM = 0.1, 0.5  # chances of a first edit; near the size limit it removes something
TRIES = 4


def offspring(
    members: Population, parents: Integers, limit: int, base: Model, rng: np.random.Generator
) -> Population:
    """A child for each pair of `parents`, less those past `limit` nodes or another limit."""
    mothers, fathers = parents.reshape(2, -1)
    full = members.sizes[mothers] > limit - 3
    twice = np.flatnonzero(rng.random(len(mothers)) < np.where(full, MAKE_ROOM, TWICE))
    kinds = np.where(full[twice], HOIST, rng.choice(KINDS, len(twice)))
    halfway = _edited(members, kinds, mothers[twice], rng.permutation(fathers)[twice], base, rng)
    usable = np.flatnonzero(halfway.within(base.limits))
    mothers[twice[usable]] = len(members) + usable
    pool = Population.join([members, halfway])
    children = _edited(pool, rng.choice(KINDS, len(mothers)), mothers, fathers, base, rng)
    return children.take(np.flatnonzero(children.within(base.limits._replace(max_size=limit))))


def _edited(
    pool: Population,
    kinds: Integers,
    mothers: Integers,
    fathers: Integers,
    base: Model,
    rng: np.random.Generator,
) -> Population:
    symbol, end = base.layout.symbol[pool.productions], pool.ends

    # Of a few nodes, cut the first that has a choice, and for a hoist some descendants.
    nodes = random_nodes(pool, np.repeat(mothers, TRIES), rng).reshape(-1, TRIES)
    suits = (base.layout.choices[symbol[nodes]] > 1) & (
        (end[nodes] > nodes + 1) | (kinds != HOIST)[:, None]
    )
    suits[:, 0] |= (kinds == REPLACE) & (rng.random(len(kinds)) < 0.3)  # a new start for a constant
    cuts = nodes[np.arange(len(kinds)), suits.argmax(axis=1)]

    fresh = np.flatnonzero((kinds == REPLACE) | (kinds == WRAP) | (kinds == SWAP))
    states = symbol[cuts[fresh]]
    least = base.bounds.smallest[-1, states]
    aims = least + rng.geometric(0.4, len(fresh)) - 1
    aims += (kinds[fresh] != REPLACE) * (least + (rng.random(len(fresh)) < 0.7))
    grown = grow(
        base, Jobs(states, np.full(len(fresh), base.limits.max_depth), aims + 1, aims), rng
    )

    borrow = np.flatnonzero(kinds == BORROW)
    nodes = random_nodes(pool, np.repeat(fathers[borrow], 2 * TRIES), rng).reshape(-1, 2 * TRIES)
    merit = (symbol[nodes] == symbol[cuts[borrow], None]) * (1 + (end[nodes] > nodes + 1))
    found = merit.any(axis=1)
    borrow, pieces = borrow[found], nodes[found, merit.argmax(axis=1)[found]][:, None]

    kinds, donors = np.where(kinds == BORROW, CROSS, kinds), fathers.copy()
    kinds[borrow] = WRAP
    donors[np.concatenate([fresh, borrow])] = len(pool) + np.arange(len(fresh) + len(borrow))
    material = Population.join([pool, grown, pool.assemble(pieces, end[pieces])])
    return edit(material, Edits(kinds, mothers, cuts, donors), rng)
