"""Every derivation within the limits, in order: the proof that a language is used up."""

import numpy as np

from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.kernels import allocating
from grammarevo.programs.mapper import least_size
from grammarevo.programs.model import Model, States
from grammarevo.programs.population import Population

ROOM = 500_000  # nodes in one batch


def can_enumerate(base: Model) -> bool:
    """Whether no constant is a range of real numbers."""
    return all(each.integer or each.low == each.high for each in base.layout.constants)


def successors(base: Model, after: Population) -> Population:
    """A batch of the derivations that follow the one in `after`, or of the very first."""
    layout, (max_size, max_depth) = base.layout, base.limits
    start, room = len(after.productions), ROOM + 2 * max_size
    productions, values = np.empty(room, np.int32), np.zeros(room)
    productions[:start], values[:start] = after.productions, after.values
    offsets = np.zeros(room + 2, np.int64)
    offsets[1] = start
    bounds = np.nan_to_num(np.stack([layout.low, layout.high]))
    count = _enumerate(
        base.states,
        base.bounds.smallest,
        bounds,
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
    probability: Floats,
    max_size: int,
    max_depth: int,
    productions: Integers,
    values: Floats,
    offsets: Integers,
) -> int:
    """Count like an odometer: turn the last node that can turn, and reset all that follow it."""
    first, _, first_child, children = states
    stack, last_layer = np.empty((max_size + 1, 2), np.int64), len(smallest) - 1
    count, turn = 1, -1
    # A given derivation is first walked as it is, to find the node to turn.
    replay = offsets[1] > 0
    while offsets[count] + max_size <= len(productions):
        old, new = offsets[count - 1], offsets[count]
        stack[0, 0], stack[0, 1] = 0, max_depth
        spare = max_size - smallest[min(max_depth, last_layer), 0]
        top, size, next_turn = 1, 0, -1
        while top:
            top -= 1
            state, depth = stack[top, 0], stack[top, 1]
            room = spare + smallest[min(depth, last_layer), state]
            rule, value, keep = first[state], bounds[0, first[state]], replay or size <= turn
            if keep:
                rule, value = productions[old + size], values[old + size]
            if size == turn and value < bounds[1, rule]:
                value += 1
            elif size == turn:
                rule += 1
            chosen = spare_rule = -1
            for other in range(rule, first[state + 1]):
                if least_size(first_child, children, smallest, other, depth) > room:
                    continue
                if probability[other] == 0 and not (keep and size != turn and other == rule):
                    spare_rule = other  # a weight of 0 is only a last resort
                elif chosen < 0:
                    chosen = other
                else:
                    next_turn = size
                    break
            chosen = spare_rule if chosen < 0 else chosen
            if value < bounds[1, chosen]:
                next_turn = size
            productions[new + size], values[new + size] = chosen, value
            size += 1
            spare = room - least_size(first_child, children, smallest, chosen, depth)
            for child in range(first_child[chosen + 1] - 1, first_child[chosen] - 1, -1):
                stack[top, 0], stack[top, 1] = children[child], depth - 1
                top += 1
        if not replay:
            count += 1
            offsets[count] = new + size
        turn, replay = next_turn, False
        if turn < 0:
            break
    return count
