"""Every derivation within the limits, in order.

As in sampling, an alternative with a weight of 0 is taken only where no other fits.
"""

import numpy as np

from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.kernels import allocating
from grammarevo.programs.mapper import least_size
from grammarevo.programs.model import Model, States
from grammarevo.programs.numbers import next_value
from grammarevo.programs.population import Population

ROOM = 500_000  # nodes in one batch


def successors(base: Model, after: Population | None) -> Population:
    """A batch of the derivations that follow the one in `after`, or of the very first."""
    layout, (max_size, max_depth) = base.layout, base.limits
    after = after or Population.of(layout, [], [], [])
    start, room = len(after.productions), ROOM + 2 * max_size
    productions, values = np.empty(room, np.int32), np.zeros(room)
    productions[:start], values[:start] = after.productions, after.values
    offsets = np.zeros(room + 2, np.int64)
    offsets[1] = start
    bounds = np.nan_to_num(np.stack([layout.low, layout.high])) + 0.0
    count = _enumerate(
        base.states,
        base.bounds.smallest,
        bounds,
        layout.digits,
        layout.probability,
        max_size,
        max_depth,
        productions,
        values,
        offsets,
    )
    return Population(layout, productions, values, offsets[: count + 1]).take(np.arange(1, count))


@allocating
def _enumerate(
    states: States,
    smallest: Integers,
    bounds: Floats,
    digits: Integers,
    probability: Floats,
    max_size: int,
    max_depth: int,
    productions: Integers,
    values: Floats,
    offsets: Integers,
) -> int:
    """Advance the last node that has a later choice, and give all that follow it their first."""
    first, _, first_child, children = states
    stack, last_layer = np.empty((max_size + 1, 2), np.int64), len(smallest) - 1
    count, advanced = 1, -1
    # A given derivation is first walked as it is, to find the node to advance.
    replay = offsets[1] > 0
    while offsets[count] + max_size <= len(productions):
        old, new = offsets[count - 1], offsets[count]
        stack[0, 0], stack[0, 1] = 0, max_depth
        spare = max_size - smallest[min(max_depth, last_layer), 0]
        top, size, to_advance = 1, 0, -1
        while top:
            top -= 1
            state, depth = stack[top, 0], stack[top, 1]
            room = spare + smallest[min(depth, last_layer), state]
            rule, value, keep = first[state], bounds[0, first[state]], replay or size <= advanced
            if keep:
                rule, value = productions[old + size], values[old + size]
            if size == advanced and value < bounds[1, rule]:
                value = next_value(value, bounds[1, rule], digits[rule])
            elif size == advanced:
                rule += 1
            chosen, weighted_fits = -1, False
            for other in range(first[state], first[state + 1]):
                need = least_size(first_child, children, smallest, other, depth)
                if weighted_fits := probability[other] > 0 and need <= room:
                    break
            for other in range(rule, first[state + 1]):
                need = least_size(first_child, children, smallest, other, depth)
                if need > room or (weighted_fits and probability[other] == 0):
                    continue
                if chosen >= 0:
                    to_advance = size
                    break
                chosen = other
            if value < bounds[1, chosen]:
                to_advance = size
            productions[new + size], values[new + size] = chosen, value
            size += 1
            spare = room - least_size(first_child, children, smallest, chosen, depth)
            for child in range(first_child[chosen + 1] - 1, first_child[chosen] - 1, -1):
                stack[top, 0], stack[top, 1] = children[child], depth - 1
                top += 1
        if not replay:
            count += 1
            offsets[count] = new + size
        advanced, replay = to_advance, False
        if advanced < 0:
            break
    return count
