"""Tuning a formula's constants by Levenberg-Marquardt, with the linear ones projected out.

The output is linear in some constants, such as the weight of each term of a sum. One pass over
the rows solves for those exactly, whatever they were. Steps for the others are judged by the loss
that is left once the linear ones are solved again (Golub and Pereyra's variable projection).
"""

import math
from typing import NamedTuple

import numpy as np

from grammarevo.evaluation.expressions import operations as op
from grammarevo.evaluation.expressions.compiler import Code
from grammarevo.evaluation.expressions.gradients import UNUSED, passes_on, run_backward
from grammarevo.evaluation.expressions.interpreter import BLOCK, run_block, values_of
from grammarevo.evaluation.expressions.jit import kernel, step
from grammarevo.evaluation.expressions.least_squares import add_products, solve_normal
from grammarevo.evaluation.expressions.table import HINGE, Table, aligned
from grammarevo.programs.arrays import Floats, Integers

MOST_UNKNOWNS = 128
LINE = 2  # with scaling, the first two unknowns are the intercept and the slope
FIRST_DAMPING = 1e-3
SETTLED = 1e-4
"""Tuning stops when a step promises to gain less than this share of the loss."""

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
    nodes: Integers
    unknowns: Integers
    matrices: Floats
    vectors: Floats


def workspace(size: int) -> Workspace:
    """Room for tuning formulas of up to `size` nodes."""
    adjoints, room = aligned(size + 4, BLOCK), min(size + LINE, MOST_UNKNOWNS) + 5
    adjoints[-1] = 1.0
    return Workspace(
        aligned(size, BLOCK),
        adjoints,
        np.zeros((4, size), np.int64),
        np.zeros((2, room), np.int64),
        np.zeros((3, room, room)),
        np.zeros((5, room)),
    )


@kernel
def write_constants(code: Code, values: Floats) -> bool:
    """Put constants into the instructions, and say if that is as good as reading their text.

    It is not if a number differed from its constant, as in `<float>e3`, or if a sign could bind
    after a power, as in `<float>**2`.
    """
    plain = True
    for program in range(len(code.sizes)):
        formula = code.instructions[code.starts[program] :][: code.sizes[program]]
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
def _find_linear(formula: np.ndarray, tuning: Tuning, space: Workspace) -> None:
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
def _plan(formula: np.ndarray, first: int, every: bool, space: Workspace) -> tuple[int, int, int]:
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


@kernel
def tune_formulas(
    code: Code, programs: Integers, table: Table, tuning: Tuning, passes: int, space: Workspace
) -> None:
    """With `passes` of 0, solve the linear constants afresh. Otherwise improve all from there."""
    gram, kept_gram, factor = space.matrices[0], space.matrices[1], space.matrices[2]
    trial, base, change = space.vectors[0], space.vectors[1], space.vectors[2]
    first, hinge = LINE if table.scale else 0, table.metric == HINGE
    nodes, columns, tape, adjoints = space.unknowns[0], table.columns, space.tape, space.adjoints
    for program in programs:
        formula = code.instructions[code.starts[program] :][: code.sizes[program]]
        root, line = len(formula) - 1, tuning.line[program]
        _find_linear(formula, tuning, space)
        free, count, total = _plan(formula, first, passes > 0, space)
        if total == first:
            continue
        if not passes:
            tuning.unsolved[program] = total - (first if hinge else free)
        elif hinge:
            free = 0  # the rows inside the margin change with every constant
        for unknown in range(count):
            trial[unknown] = line[unknown] if unknown < first else 0.0
            if passes and unknown >= first:
                each = formula[nodes[unknown]]
                trial[unknown] = each.sign * tuning.values[each.constant]

        best, damping = math.inf, FIRST_DAMPING
        for remaining in range(max(passes, 1) - 1, -1, -1):
            for unknown in range(first, count):
                formula[nodes[unknown]].value = trial[unknown]
            for i in range(count + 2):
                for j in range(count + 4):
                    gram[i, j] = 0.0
            intercept, slope = (trial[0], trial[1]) if first else (0.0, 1.0)
            for start in range(0, columns.shape[1], BLOCK):
                rows = min(BLOCK, columns.shape[1] - start)
                run_block(formula, columns, start, tape)
                outputs = values_of(formula, root, columns, start, tape)
                _seed(outputs, slope, intercept, table, start, passes > 0, adjoints[root:])
                place, parent = space.nodes[0], space.nodes[1]
                run_backward(formula, place, parent, columns, start, rows, tape, adjoints)
                add_products(adjoints, space.unknowns[1], count + 1, rows, gram)
                tuning.rows[program] += min(rows, table.rows - start)
                if not gram[count, count] < math.inf:
                    break

            loss = solve_normal(gram, count, free, free, damping, factor, change)
            inside = _move(formula, trial, change, first, free, count, tuning, space)
            if not inside and not passes:
                # The constants stay as they were, and damped steps may still help.
                tuning.loss[program], tuning.unsolved[program] = loss, total - first
            loss = loss if inside else gram[count, count] if passes else math.inf
            if loss < best:
                best = tuning.loss[program] = loss
                damping /= 5
                for unknown in range(count):
                    value = space.vectors[3, unknown] if inside else trial[unknown]
                    base[unknown] = trial[unknown]
                    if unknown < first:
                        line[unknown] = value
                    else:
                        each = formula[nodes[unknown]]
                        tuning.values[each.constant] = each.sign * value
                for i in range(count + 1 if remaining else 0):
                    for j in range(i + 1):
                        kept_gram[i, j] = gram[i, j]
            else:
                damping = max(damping * 20, 0.05)
            if not remaining or best == math.inf:
                break
            promised = solve_normal(kept_gram, count, count, free, damping, factor, change)
            if not best - promised > SETTLED * best:
                break
            _move(formula, base, change, first, count, count, tuning, space)
            for unknown in range(count):
                trial[unknown] = space.vectors[3, unknown]


@step
def _seed(
    outputs: Floats,
    slope: float,
    intercept: float,
    table: Table,
    start: int,
    margin: bool,
    out: Floats,
) -> None:
    """Write three rows: 1 where a row counts, and there the outputs and the residuals."""
    target, weight = table.target[start:], table.weight[start:]
    counted, counted_outputs, residuals = out[0], out[1], out[2]
    margin &= table.metric == HINGE
    rows = min(BLOCK, len(target))
    for row in range(rows):
        residual = target[row] - (slope * outputs[row] + intercept)
        counted[row] = 0.0 if margin & (residual * target[row] < 0) else weight[row]
        residuals[row] = counted[row] * residual
    for row in range(rows if table.scale else 0):
        counted_outputs[row] = counted[row] * outputs[row]


@step
def _move(
    formula: np.ndarray,
    origin: Floats,
    change: Floats,
    first: int,
    moved: int,
    count: int,
    tuning: Tuning,
    space: Workspace,
) -> bool:
    """Put `origin`, its first `moved` changed, in the fourth vector. Say if none was clipped."""
    out, inside = space.vectors[3], True
    for unknown in range(count):
        delta = change[unknown] if unknown < moved else 0.0
        if unknown < first:
            out[unknown] = origin[unknown] + delta
            continue
        if first and out[1] == 0:
            out[1] = _least_slope(formula, change, moved, tuning, space)
        # The system is linear in the slope times a constant's change.
        each, value = formula[space.unknowns[0, unknown]], origin[unknown]
        value = each.sign * (value + (delta / out[1] if first else delta))
        held = min(max(value, tuning.low[each.constant]), tuning.high[each.constant])
        out[unknown], inside = each.sign * held, inside and held == value
    return inside


@step
def _least_slope(
    formula: np.ndarray, change: Floats, moved: int, tuning: Tuning, space: Workspace
) -> float:
    """When every term has a weight, any slope will do: take one that keeps the weights in range."""
    slope = 1.0
    for unknown in range(LINE, moved):
        constant = formula[space.unknowns[0, unknown]].constant
        reach = max(abs(tuning.low[constant]), abs(tuning.high[constant]))
        slope = max(slope, 2 * abs(change[unknown]) / reach)
    return slope
