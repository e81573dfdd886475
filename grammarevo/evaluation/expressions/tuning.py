"""Tuning a formula's constants by Levenberg-Marquardt, with the linear ones projected out.

The output is linear in some constants, such as the weight of each term of a sum. One pass over
the rows solves for those exactly, whatever they were. Steps for the others are judged by the loss
that is left once the linear ones are solved again (Golub and Pereyra's variable projection).
"""

import math

import numpy as np

from grammarevo.evaluation.expressions.compiler import Code, formula_of
from grammarevo.evaluation.expressions.gradients import run_backward
from grammarevo.evaluation.expressions.interpreter import run_block, values_of
from grammarevo.evaluation.expressions.least_squares import add_products, solve_normal
from grammarevo.evaluation.expressions.table import HINGE, Table
from grammarevo.evaluation.expressions.unknowns import LINE, Tuning, Workspace, find_linear, plan
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.kernels import inline, kernel, step

FIRST_DAMPING = 1e-3
SETTLED = 1e-4
"""Tuning stops when a step promises to gain less than this share of the loss."""

DEPENDENT, DEPENDENT_IN_FLOAT32 = 1e-12, 3e-6


@kernel
def tune_formulas(
    code: Code, programs: Integers, table: Table, tuning: Tuning, passes: int, space: Workspace
) -> None:
    """With `passes` of 0, solve the linear constants afresh. Otherwise improve all from there."""
    gram, best_gram, factor = space.matrices[0], space.matrices[1], space.matrices[2]
    trial, base, change, moved = (
        space.vectors[0],
        space.vectors[1],
        space.vectors[2],
        space.vectors[3],
    )
    first, hinge, nodes = LINE if table.scale else 0, table.metric == HINGE, space.unknowns[0]
    dependent = DEPENDENT if space.tape.itemsize == 8 else DEPENDENT_IN_FLOAT32
    for program in programs:
        formula = formula_of(code, program)
        line = tuning.line[program]
        find_linear(formula, tuning, space)
        free, count, total = plan(formula, first, passes > 0, space)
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
            tuning.rows[program] += _normal_equations(formula, first, count, table, passes, space)
            loss = solve_normal(gram, count, free, free, damping, dependent, factor, change)
            inside = _move(formula, trial, change, first, free, count, tuning, space)
            if not inside and not passes:
                # The constants stay as they were, and damped steps may still help.
                tuning.loss[program], tuning.unsolved[program] = loss, total - first
                break
            loss = loss if inside else gram[count, count]
            if loss < best:
                best = tuning.loss[program] = loss
                damping /= 5
                _write_back(formula, moved if inside else trial, first, count, line, tuning, nodes)
                for i in range(count + 1 if remaining else 0):
                    base[i] = trial[i]
                    for j in range(i + 1):
                        best_gram[i, j] = gram[i, j]
            else:
                damping = max(damping * 20, 0.05)
            if not remaining or best == math.inf:
                break
            promised = solve_normal(
                best_gram, count, count, free, damping, dependent, factor, change
            )
            if not best - promised > SETTLED * best:
                break
            _move(formula, base, change, first, count, count, tuning, space)
            for unknown in range(count):
                trial[unknown] = moved[unknown]


@inline
def _normal_equations(
    formula: np.ndarray, first: int, count: int, table: Table, passes: int, space: Workspace
) -> int:
    """Linearise the formula at the point on trial. Return the rows run: fewer if it overflows."""
    gram, trial, tape, adjoints = space.matrices[0], space.vectors[0], space.tape, space.adjoints
    for unknown in range(first, count):
        formula[space.unknowns[0, unknown]].value = trial[unknown]
    for i in range(count + 2):
        for j in range(count + 4):
            gram[i, j] = 0.0
    intercept, slope = (trial[0], trial[1]) if first else (0.0, 1.0)
    columns, root = table.columns, len(formula) - 1
    start = np.int64(0)  # a literal would compile each step a second time
    while start < table.rows and gram[count, count] < math.inf:
        rows = min(tape.shape[1], columns.shape[1] - start)
        run_block(formula, columns, start, tape)
        outputs = values_of(formula, root, columns, start, tape)
        _seed(outputs, slope, intercept, table, start, passes > 0, adjoints[root:])
        run_backward(formula, space.nodes[0], space.nodes[1], columns, start, rows, tape, adjoints)
        add_products(adjoints, space.unknowns[1], count + 1, rows, gram)
        start += rows
    return min(int(start), table.rows)


@step
def _write_back(
    formula: np.ndarray,
    point: Floats,
    first: int,
    count: int,
    line: Floats,
    tuning: Tuning,
    nodes: Integers,
) -> None:
    for unknown in range(count):
        if unknown < first:
            line[unknown] = point[unknown]
        else:
            each = formula[nodes[unknown]]
            tuning.values[each.constant] = each.sign * point[unknown]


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
    rows = min(out.shape[1], len(target))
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
