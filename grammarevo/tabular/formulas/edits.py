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
)
from grammarevo.programs.arrays import Integers
from grammarevo.programs.kernels import kernel
from grammarevo.programs.mapper import Jobs, grow
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population

BORROW = -1
"""Wrap a subtree in a part of another member."""

KINDS = np.repeat([REPLACE, CROSS, HOIST, WRAP, SWAP, BORROW], [4, 4, 2, 8, 2, 3])
TWICE, MAKE_ROOM = 0.1, 0.5  # chances of a first edit; near the size limit it removes something
TRIES = 4
ANYWHERE = 0.3  # the chance that a replacement may cut a constant, and so give it a new start
ONE_MORE = 0.6  # the chance of each further node of new material


def offspring(
    members: Population, parents: Integers, limit: int, base: Model, rng: np.random.Generator
) -> Population:
    """A child for each pair of `parents`, less those past `limit` nodes or another limit."""
    mothers, fathers = parents.reshape(2, -1)
    full = members.sizes[mothers] > limit - 3
    twice = np.flatnonzero(rng.random(len(mothers)) < np.where(full, MAKE_ROOM, TWICE))
    kinds = np.where(full[twice], HOIST, _kinds(len(twice), rng))
    halfway = _edited(members, kinds, mothers[twice], rng.permutation(fathers)[twice], base, rng)
    usable = np.flatnonzero(halfway.within(base.limits))
    mothers[twice[usable]] = len(members) + usable
    pool = Population.join([members, halfway])
    children = _edited(pool, _kinds(len(mothers), rng), mothers, fathers, base, rng)
    return children.take(np.flatnonzero(children.within(base.limits._replace(max_size=limit))))


def _kinds(count: int, rng: np.random.Generator) -> Integers:
    return KINDS[rng.integers(0, len(KINDS), count)]


def _edited(
    pool: Population,
    kinds: Integers,
    mothers: Integers,
    fathers: Integers,
    base: Model,
    rng: np.random.Generator,
) -> Population:
    layout, count = base.layout, len(kinds)
    edits = Edits(kinds, mothers, np.empty(count, np.int64), fathers.copy())
    wanted, pieces = np.empty((2, count), np.int64), np.empty(count, np.int64)
    grammar = layout.symbol, layout.choices, base.bounds.smallest[-1]
    nodes = pool.productions, pool.ends, pool.offsets
    fresh, borrowed = _plan(*grammar, *nodes, rng, edits, wanted, pieces)
    states, aims = wanted[:, :fresh]
    grown = grow(base, Jobs(states, np.full(fresh, base.limits.max_depth), aims + 1, aims), rng)
    starts = pieces[:borrowed, None]
    material = Population.join([pool, grown, pool.assemble(starts, pool.ends[starts])])
    return edit(material, edits, rng)


@kernel
def _plan(
    symbols: Integers,
    choices: Integers,
    least: Integers,
    productions: Integers,
    end: Integers,
    offsets: Integers,
    rng: np.random.Generator,
    edits: Edits,
    wanted: Integers,
    pieces: Integers,
) -> tuple[int, int]:
    """Choose the cuts, the symbol and size of each subtree to grow, and the pieces to borrow.

    Return how many there are of the last two. As donors they follow the pool, in that order.
    """
    kinds, mothers, cuts, donors = edits
    fresh = borrowed = 0
    for child in range(len(kinds)):
        kind, start, stop = kinds[child], offsets[mothers[child]], offsets[mothers[child] + 1]
        anywhere = kind == REPLACE and rng.random() < ANYWHERE
        # Of a few nodes, cut the first that has a choice, and for a hoist some descendants.
        for _ in range(TRIES):
            cuts[child] = cut = start + int(rng.random() * (stop - start))
            state = symbols[productions[cut]]
            if anywhere or (choices[state] > 1 and (kind != HOIST or end[cut] > cut + 1)):
                break
        if kind in (REPLACE, WRAP, SWAP):
            aim = least[state] + (0 if kind == REPLACE else least[state] + (rng.random() < 0.7))
            while rng.random() < ONE_MORE:
                aim += 1
            wanted[0, fresh], wanted[1, fresh] = state, aim
            donors[child], fresh = len(offsets) - 1 + fresh, fresh + 1
    for child in range(len(kinds)):
        if kinds[child] == BORROW:
            start, stop, piece = offsets[donors[child]], offsets[donors[child] + 1], -1
            for _ in range(2 * TRIES):  # for a subtree that fits, and if possible is no leaf
                node = start + int(rng.random() * (stop - start))
                if symbols[productions[node]] == symbols[productions[cuts[child]]]:
                    piece = node if piece < 0 or end[piece] == piece + 1 else piece
            kinds[child] = CROSS if piece < 0 else WRAP
            if piece >= 0:
                pieces[borrowed], donors[child] = piece, len(offsets) - 1 + fresh + borrowed
                borrowed += 1
    return fresh, borrowed
