"""Joining a parent and a donor at a cut. Every child is five runs of nodes:

the parent up to the cut | the donor up to a hole | what is kept | the donor's rest | the parent's
"""

from typing import NamedTuple

import numpy as np

from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.kernels import kernel, step
from grammarevo.programs.population import Population

# The subtree that takes the place of the one at the cut. It always has the cut's symbol.
WHOLE = 0  # the whole donor
ANY_PART = 1  # any of the donor's subtrees
LARGE_PART = 2  # one of them, with a chance in proportion to its size
INNER_PART = 3  # one of them, and a leaf only if there is no other
BELOW_CUT = 4  # a descendant of the cut itself

# What is kept of the subtree at the cut, inside the new one.
NOTHING, SUBTREE, CHILDREN = range(3)


class Splices(NamedTuple):
    """How to make each child."""

    parent: Integers
    cut: Integers  # a node of the parent
    donor: Integers  # a program
    takes: Integers  # WHOLE to BELOW_CUT
    keeps: Integers  # NOTHING, SUBTREE or CHILDREN
    max_size: Integers


def splice(population: Population, splices: Splices, rng: np.random.Generator) -> Population:
    """Make the children. Where a donor has no part of the right symbol, the parent is copied.

    A child with more than its `max_size` nodes is left empty, which spares all further work on it.
    """
    starts, stops = np.empty((2, len(splices.cut), 5), np.int64)
    symbols = population.layout.symbol.take(population.productions)
    draws = rng.random(len(splices.cut))
    _find_runs(symbols, population.ends, population.offsets, *splices, draws, starts, stops)
    return population.assemble(starts, stops)


@kernel
def _find_runs(
    symbols: Integers,
    end: Integers,
    offsets: Integers,
    parents: Integers,
    cuts: Integers,
    donors: Integers,
    takes: Integers,
    keeps: Integers,
    max_size: Integers,
    draws: Floats,
    starts: Integers,
    stops: Integers,
) -> None:
    for child in range(len(cuts)):
        cut, donor, part, draw = cuts[child], offsets[donors[child]], takes[child], draws[child]
        if part != WHOLE:
            root = cut if part == BELOW_CUT else donor
            donor = _matching(symbols, end, cut, root, part, draw)
            if donor < 0 and part == INNER_PART:
                donor = _matching(symbols, end, cut, root, np.int64(ANY_PART), draw)
            draw = draw * 2**24 % 1  # its low bits are a second, independent draw
        kept_start = kept_stop = cut
        hole = hole_end = -1
        if donor < 0:
            donor = cut
        elif keeps[child] == SUBTREE:
            hole = _matching(symbols, end, cut, donor, np.int64(BELOW_CUT), draw)
            if hole >= 0:
                hole_end, kept_stop = end[hole], end[cut]
        elif keeps[child] == CHILDREN:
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
                if old_stop - old > kept_stop - kept_start:
                    kept_start, kept_stop, hole, hole_end = old, old_stop, new, new_stop
        if hole < 0:
            hole = hole_end = end[donor]
        starts[child, 0], stops[child, 0] = offsets[parents[child]], cut
        starts[child, 1], stops[child, 1] = donor, hole
        starts[child, 2], stops[child, 2] = kept_start, kept_stop
        starts[child, 3], stops[child, 3] = hole_end, end[donor]
        starts[child, 4], stops[child, 4] = end[cut], offsets[parents[child] + 1]
        size = 0
        for run in range(5):
            size += stops[child, run] - starts[child, run]
        for run in range(5 if size > max_size[child] else 0):
            stops[child, run] = starts[child, run]


@step
def _matching(
    symbols: Integers, end: Integers, cut: int, root: int, part: int | np.int64, draw: float
) -> int:
    """A random node with the cut's symbol in the subtree at `root`, or -1."""
    start, wanted, total = root + (part == BELOW_CUT), symbols[cut], 0
    # A node's weight is its number of descendants plus `own`, and at most `most`.
    own, most = int(part != INNER_PART), len(end) if part == LARGE_PART else 1
    for node in range(start, end[root]):
        weight = min(end[np.uint64(node)] - node - 1 + own, most)
        total += weight * (symbols[np.uint64(node)] == wanted)
    left = int(draw * total) if total else -1
    node = start - 1
    while left >= 0:
        node += 1
        weight = min(end[np.uint64(node)] - node - 1 + own, most)
        left -= weight * (symbols[np.uint64(node)] == wanted)
    return node if total else -1
