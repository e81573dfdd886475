"""Which of a formula's numbers are tuned, and in which of them it is linear."""

from typing import NamedTuple

import numpy as np

from grammarevo.evaluation.expressions import operations as op
from grammarevo.evaluation.expressions.compiler import Code, formula_of
from grammarevo.evaluation.expressions.gradients import UNUSED, passes_on
from grammarevo.evaluation.expressions.interpreter import tape_for
from grammarevo.evaluation.expressions.table import aligned
from grammarevo.programs.arrays import Flags, Floats, Integers
from grammarevo.programs.kernels import brief, step
from grammarevo.programs.population import Population

MOST_UNKNOWNS = 128
LINE = 2  # with scaling, the first two unknowns are the intercept and the slope
NOT_LINEAR, PARTLY_LINEAR, PROPORTIONAL = range(3)


class Tuning(NamedTuple):
    """The constants, tuned in place within their ranges, and what is known of each program."""

    values: Floats
    low: Floats
    high: Floats  # no more than `low` for a constant that is not to be tuned
    line: Floats  # the intercept and the slope
    loss: Floats  # the sum of squares after tuning
    unsolved: Integers  # how many constants further passes could improve
    rows: Integers  # summed over its passes


class Workspace(NamedTuple):
    """One thread's memory."""

    tape: Floats
    adjoints: Floats
    nodes: Integers  # for each node: its row of adjoints, its parent, its kind, whether linear
    unknowns: Integers  # for each unknown: its node, its row of adjoints
    matrices: Floats  # the normal equations, those of the best point, a Cholesky factor
    vectors: Floats  # the point on trial, the best point, a step, the point after it


def workspace(size: int, dtype: np.dtype) -> Workspace:
    """Room for tuning formulas of up to `size` nodes."""
    adjoints, room = tape_for(size + 4, dtype), min(size + LINE, MOST_UNKNOWNS) + 5
    adjoints[-1] = 1.0
    integers = aligned(4, size, np.int64), aligned(2, room, np.int64)
    matrices = aligned(3 * room, room).reshape(3, room, room)
    return Workspace(tape_for(size, dtype), adjoints, *integers, matrices, aligned(4, room))


def tuning_of(programs: Population) -> Tuning:
    """The programs' constants, in the order of their text, before any tuning."""
    layout, nodes, count = programs.layout, programs.rendered.constant_nodes, len(programs)
    values, low, high = np.empty((3, len(nodes)))
    unsolved, rows = np.empty((2, count), np.int64)
    tuning = Tuning(values, low, high, np.empty((count, 2)), np.empty(count), unsolved, rows)
    ranges = layout.low, layout.high, layout.integer
    _fill(tuning, nodes, programs.productions, programs.values, *ranges)
    return tuning


@brief
def _fill(
    tuning: Tuning,
    nodes: Integers,
    productions: Integers,
    values: Floats,
    low: Floats,
    high: Floats,
    integer: Flags,
) -> None:
    for constant, node in enumerate(nodes):
        kind = productions[node]
        tuning.values[constant], tuning.low[constant] = values[node], low[kind]
        tuning.high[constant] = low[kind] if integer[kind] else high[kind]
    for program in range(len(tuning.loss)):
        tuning.line[program, 0] = tuning.line[program, 1] = 0.0
        tuning.loss[program], tuning.unsolved[program], tuning.rows[program] = np.inf, 0, 0


@brief
def write_constants(code: Code, values: Floats) -> bool:
    """Put constants into the instructions, and say if that is as good as reading their text.

    It is not if a number differed from its constant, as in `<float>e3`, or if a sign could bind
    after a power, as in `<float>**2`.
    """
    plain = True
    for program in range(len(code.sizes)):
        formula = formula_of(code, program)
        for node in range(len(formula)):
            each = formula[node]
            if each.constant >= 0:
                value = each.sign * values[each.constant]
                plain &= abs(value - each.value) <= 1e-15 * abs(value)
                each.value = value
            elif each.opcode == op.POWER:
                plain &= formula[each.first].constant < 0
    return plain


@step
def find_linear(formula: np.ndarray, tuning: Tuning, space: Workspace) -> None:
    """Note each node's parent, and mark constants in all of which at once the output is linear."""
    parent, kind, linear = space.nodes[1], space.nodes[2], space.nodes[3]
    for node in range(len(formula)):
        each, kind[node], linear[node] = formula[node], NOT_LINEAR, 0
        if each.opcode <= op.COLUMN:
            if each.constant >= 0 and tuning.low[each.constant] < tuning.high[each.constant]:
                kind[node] = PROPORTIONAL
            continue
        parent[each.first] = parent[each.second] = parent[each.third] = node
        first, second = kind[each.first], kind[each.second]
        if each.opcode == op.ADD or each.opcode == op.SUBTRACT or each.opcode == op.NEGATIVE:
            kind[node] = first if first == second else PARTLY_LINEAR
            linear[each.first] = linear[each.second] = 1
        elif each.opcode == op.MULTIPLY:
            kind[node] = max(first, second)
            linear[each.first if first >= second else each.second] = 1
        elif each.opcode == op.DIVIDE or each.opcode == op.PDIV or each.opcode == op.AQ:
            kind[node], linear[each.first] = first, 1
    linear[len(formula) - 1] = 1
    for node in range(len(formula) - 2, -1, -1):
        linear[node] &= linear[parent[node]]


@step
def plan(formula: np.ndarray, first: int, every: bool, space: Workspace) -> tuple[int, int, int]:
    """List the unknowns from `first` on, linear ones first, and give the nodes above them rows.

    Return where the linear unknowns end, where those in use end, and where all of them would.
    """
    place, parent, kind, linear = space.nodes[0], space.nodes[1], space.nodes[2], space.nodes[3]
    unknown_nodes, root = space.unknowns[0], len(formula) - 1
    count = free = first
    for wanted in range(1, -1, -1):
        free = count
        for node in range(len(formula)):
            place[node] = UNUSED
            tunable = formula[node].opcode == op.NUMBER and kind[node] == PROPORTIONAL
            if tunable and linear[node] == wanted and count < MOST_UNKNOWNS:
                unknown_nodes[count], count = node, count + 1
    used = count if every else free
    for unknown in range(first, used):
        place[unknown_nodes[unknown]] = unknown_nodes[unknown]
    for node in range(root):
        if place[node] != UNUSED:
            place[parent[node]] = parent[node]
    place[root] = root
    for node in range(root - 1, -1, -1):
        above = formula[parent[node]]
        is_condition = above.opcode == op.WHERE and above.first == node
        if place[parent[node]] == UNUSED or above.opcode >= op.COMPARISON or is_condition:
            place[node] = UNUSED
        elif place[node] != UNUSED and passes_on(above.opcode, above.first == node):
            place[node] = place[parent[node]]

    # A threshold has no derivative, so it is no unknown.
    chosen, kept = space.unknowns[1], first
    chosen[0], chosen[1] = root, root + 1
    for unknown in range(first, used):
        node = unknown_nodes[unknown]
        if place[node] != UNUSED:
            unknown_nodes[kept], chosen[kept], kept = node, place[node], kept + 1
    chosen[kept] = root + 2
    return free, kept, count
