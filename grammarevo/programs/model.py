"""The one form of every probability model: a grammar whose symbols are split into states."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from grammarevo.errors import InputError, whole_number
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.kernels import allocating
from grammarevo.programs.layout import Layout
from grammarevo.programs.limits import DEFAULT_MAX_SIZE, ENDLESS, LARGEST_MAX_SIZE, Limits

MOST_CELLS = 20_000_000


class States(NamedTuple):
    """States and their refined rules: a base production, with a state for each child."""

    first: Integers  # state `s` has the rules `first[s]` up to `first[s + 1]`; 0 is the start
    production: Integers
    first_child: Integers  # rule `r` has `children[first_child[r] : first_child[r + 1]]`
    children: Integers


class Bounds(NamedTuple):
    """The sizes that each state can grow to; `ENDLESS` where there is none."""

    smallest: Integers  # by depth left, then state; the last row holds for any greater depth
    largest: Integers  # at any depth


@dataclass(frozen=True, eq=False)
class Model:
    """Weighted refined rules under limits: all that the mapper needs."""

    layout: Layout
    limits: Limits
    states: States
    bounds: Bounds
    probability: Floats  # per rule
    mean: Floats  # per rule, for a constant; NaN when it is uniform
    sd: Floats
    label: Callable[[int], str]  # what sets a state apart from the others of its symbol

    @cached_property
    def cumulative(self) -> Floats:
        """Each rule's probability, added to those before it in its state."""
        return _accumulate(self.states.first, self.probability)

    def least_sizes(self, states: Integers, depths: Integers) -> Integers:
        """The fewest nodes in which each state can finish, with so much depth left to it."""
        smallest = self.bounds.smallest
        return smallest[np.minimum(depths, len(smallest) - 1), states]

    def within(self, limits: Limits) -> "Model":
        """The same model under other limits."""
        return replace(self, limits=limits, bounds=bounds_of(self.states, limits))


@lru_cache(maxsize=16)
def base_model(layout: Layout, max_size: int | None = None, max_depth: int | None = None) -> Model:
    """The grammar's own probabilities, with a state for each symbol, under checked limits."""
    states = States(
        layout.first, np.arange(len(layout.symbol)), layout.first_slot, layout.slot_symbol
    )
    depth = ENDLESS if max_depth is None else min(whole_number("max_depth", max_depth, 0), ENDLESS)
    bounds = bounds_of(states, Limits(LARGEST_MAX_SIZE, depth))
    smallest = int(bounds.smallest[-1, 0])
    if smallest >= ENDLESS and max_depth is not None:
        needed = int(layout.least_depth[0])
        raise InputError(
            f"max_depth is {max_depth}, but the grammar's shallowest program has depth {needed}. "
            f"Raise max_depth to {needed} or more."
        )
    if max_size is None:
        # A grammar whose smallest program is near the default still gets room to vary.
        max_size = min(max(DEFAULT_MAX_SIZE, 2 * smallest), LARGEST_MAX_SIZE)
    if whole_number("max_size", max_size, 1, LARGEST_MAX_SIZE) < smallest:
        within = "" if max_depth is None else f" within max_depth {max_depth}"
        raise InputError(
            f"max_size is {max_size:,}, but the grammar's smallest program{within} has "
            f"{smallest:,} nodes. Raise max_size to {smallest:,} or more."
        )
    limits = Limits(int(max_size), depth)
    return Model(
        layout, limits, states, bounds, layout.probability, layout.mean, layout.sd, lambda _: ""
    )


def require_room(depth: int, width: int) -> None:
    """Refuse a table with a column for each depth that would take too much memory and time."""
    if depth * width > MOST_CELLS:
        raise InputError(
            f"A depth limit of {depth:,} or more is too much for this grammar: it takes a "
            f"table of more than {MOST_CELLS:,} entries. Use auto, with max_size as the only limit."
        )


def bounds_of(states: States, limits: Limits) -> Bounds:
    """Find the smallest and largest size of each state."""
    endless = np.full(len(states.first) - 1, ENDLESS)

    def settled(largest: bool) -> Integers:
        sizes = endless.copy()
        while relax(states, sizes, sizes, largest):
            pass
        return sizes

    if limits.max_depth >= limits.max_size:
        return Bounds(settled(False)[None], settled(True))
    layers = [endless]
    for depth in range(limits.max_depth + 1):
        require_room(depth, len(endless))
        layers.append(endless.copy())
        relax(states, layers[-2], layers[-1], False)
        if (layers[-1] == layers[-2]).all():
            break
    return Bounds(np.array(layers[1:]), settled(True))


@allocating
def relax(states: States, below: Integers, sizes: Integers, largest: bool) -> bool:
    """Set each state's size from its children's sizes in `below`; say whether any changed."""
    first, _, first_child, children = states
    changed, count = False, len(sizes)
    # One sweep each way settles a long chain of rules, in whichever order it is written.
    for step in range(-count + 1, count):
        state = abs(step)
        best = 0 if largest else ENDLESS
        for rule in range(first[state], first[state + 1]):
            size = 1
            for child in range(first_child[rule], first_child[rule + 1]):
                size = min(size + below[children[child]], ENDLESS)
            best = max(best, size) if largest else min(best, size)
        changed |= best != sizes[state]
        sizes[state] = best
    return changed


@allocating
def _accumulate(first: Integers, probability: Floats) -> Floats:
    cumulative = np.empty(len(probability))
    for state in range(len(first) - 1):
        total, last = 0.0, first[state]
        for rule in range(first[state], first[state + 1]):
            total += probability[rule]
            cumulative[rule] = total
            if probability[rule] > 0:
                last = rule
        # Whatever the rounding, a codon of 1.0 then picks the last rule with any probability.
        for rule in range(last, first[state + 1]):
            cumulative[rule] = 2.0
    return cumulative
