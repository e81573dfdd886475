"""Making programs from programs. Every edit joins five runs of nodes:

the mother up to her cut | the donor up to its hole | a kept piece | the donor's rest | her rest
"""

from typing import NamedTuple

import numpy as np

from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.kernels import kernel, step
from grammarevo.programs.limits import Limits
from grammarevo.programs.population import Population

# What takes the place of the subtree at the cut:
REPLACE = 0  # the donor
CROSS = 1  # a subtree of the donor
TRANSPLANT = 2  # a subtree of the donor, with larger ones more likely
HOIST = 3  # a subtree of its own
WRAP = 4  # the donor, with the old subtree inside it
SWAP = 5  # the donor, with the old subtree's children

CROSSOVER_TRIES = 3


class Edits(NamedTuple):
    """For each child: the kind of edit, a program, a node in it, and the program that gives."""

    kind: Integers
    mother: Integers
    cut: Integers
    donor: Integers


def random_nodes(population: Population, programs: Integers, rng: np.random.Generator) -> Integers:
    """One node of each of these programs."""
    places = rng.random(len(programs)) * population.sizes[programs]
    return population.offsets[programs] + places.astype(np.int64)


def edit(
    population: Population, edits: Edits, rng: np.random.Generator, room: Integers | None = None
) -> Population:
    """Make the edits. One that finds no node of the right symbol leaves the mother as she is.

    A child with more nodes than its `room` is left empty, which spares all further work on it.
    """
    starts, stops = np.empty((2, len(edits.kind), 5), np.int64)
    symbols = population.layout.symbol[population.productions]
    draws = rng.random(len(edits.kind))
    _plan(symbols, population.ends, population.offsets, *edits, draws, starts, stops)
    if room is not None:
        _empty_oversized(starts, stops, room)
    return population.assemble(starts, stops)


@kernel
def _empty_oversized(starts: Integers, stops: Integers, room: Integers) -> None:
    for child in range(len(starts)):
        size = 0
        for run in range(starts.shape[1]):
            size += stops[child, run] - starts[child, run]
        for run in range(starts.shape[1]):
            stops[child, run] = stops[child, run] if size <= room[child] else starts[child, run]


def graft(
    population: Population, programs: Integers, cuts: Integers, donors: Integers
) -> Population:
    """Each program, with the subtree at its cut replaced by the subtree at its donor node."""
    end = population.ends
    starts = np.stack([population.offsets[programs], donors, end[cuts]], axis=1)
    stops = np.stack([cuts, end[donors], population.offsets[programs + 1]], axis=1)
    return population.assemble(starts, stops)


def crossover(
    population: Population,
    mothers: Integers,
    fathers: Integers,
    limits: Limits,
    rng: np.random.Generator,
) -> Population:
    """Each mother with one subtree from its father, or unchanged if none is found that fits."""
    parts, order, waiting = [], [], np.arange(len(mothers))
    for _ in range(CROSSOVER_TRIES):
        cuts = random_nodes(population, mothers[waiting], rng)
        edits = Edits(np.full(len(cuts), CROSS), mothers[waiting], cuts, fathers[waiting])
        children = edit(population, edits, rng)
        good = children.within(limits)
        parts.append(children.take(good.nonzero()[0]))
        order.append(waiting[good])
        waiting = waiting[~good]
        if not len(waiting):
            break
    children = Population.join([*parts, population.take(mothers[waiting])])
    return children.take(np.concatenate([*order, waiting]).argsort())


@step
def _alike(
    symbols: Integers, end: Integers, wanted: int, start: int, stop: int, by_size: bool, draw: float
) -> int:
    """A random node of the wanted symbol in `start..stop-1`, or -1."""
    total = 0
    for node in range(start, stop):
        weight = end[np.uint64(node)] - node if by_size else 1
        total += weight * (symbols[np.uint64(node)] == wanted)
    left = int(draw * total) if total else -1
    node = start - 1
    while left >= 0:
        node += 1
        weight = end[np.uint64(node)] - node if by_size else 1
        left -= weight * (symbols[np.uint64(node)] == wanted)
    return node if total else -1


@kernel
def _plan(
    symbols: Integers,
    end: Integers,
    offsets: Integers,
    kinds: Integers,
    mothers: Integers,
    cuts: Integers,
    donors: Integers,
    draws: Floats,
    starts: Integers,
    stops: Integers,
) -> None:
    for child in range(len(kinds)):
        kind, cut, donor = kinds[child], cuts[child], offsets[donors[child]]
        keep = kept = cut
        hole = filled = -1
        if CROSS <= kind <= WRAP:
            inside = cut if kind == HOIST else donor
            first, stop = inside + (kind >= HOIST), np.int64(end[inside])
            found = _alike(
                symbols, end, symbols[cut], first, stop, kind == TRANSPLANT, draws[child]
            )
            if kind != WRAP:
                donor = cut if found < 0 else found
            elif found >= 0:
                hole, filled, kept = found, end[found], end[cut]
        elif kind == SWAP:
            # Keep the longest run of children that agree, skipping a first one of either side.
            for skip in range(3):
                old, new = cut + 1, donor + 1
                old = end[old] if skip == 1 and old < end[cut] else old
                new = end[new] if skip == 2 and new < end[donor] else new
                old_stop, new_stop = old, new
                while old_stop < end[cut] and new_stop < end[donor]:
                    if symbols[old_stop] != symbols[new_stop]:
                        break
                    old_stop, new_stop = end[old_stop], end[new_stop]
                if old_stop - old > kept - keep:
                    keep, kept, hole, filled = old, old_stop, new, new_stop
        if hole < 0:
            hole = filled = end[donor]
        starts[child, 0], stops[child, 0] = offsets[mothers[child]], cut
        starts[child, 1], stops[child, 1] = donor, hole
        starts[child, 2], stops[child, 2] = keep, kept
        starts[child, 3], stops[child, 3] = filled, end[donor]
        starts[child, 4], stops[child, 4] = end[cut], offsets[mothers[child] + 1]
