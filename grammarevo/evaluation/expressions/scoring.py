"""From formulas to scores: outputs, linear scaling (Keijzer 2003) and the metric."""

import math
from typing import NamedTuple

import numpy as np

from grammarevo.evaluation.expressions.compiler import Code, formula_of
from grammarevo.evaluation.expressions.interpreter import run_block, values_of
from grammarevo.evaluation.expressions.table import ERRORS, HINGE, MAE, RMSE, Table
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.kernels import kernel, summing

MOST_ERRORS = 256
"""With more rows than this, lexicase selection costs more time than it saves."""

FLAT = 1e-12
"""Outputs that vary by less than this share of their mean differ only by rounding."""

HINGE_STEPS = 6


class Tally(NamedTuple):
    """For each program: its fitness, its errors, and the rows that it was run on."""

    fitness: Floats
    errors: Floats
    rows: Integers


@kernel
def score_formulas(
    code: Code, programs: Integers, table: Table, tape: Floats, outputs: Floats, scores: Tally
) -> None:
    """Score these programs, in the tape's precision. One that is not finite scores infinity."""
    for program in programs:
        formula = formula_of(code, program)
        errors, fitness = scores.errors[program], math.inf
        finite, block = True, tape.shape[1]
        for start in range(0, len(outputs), block):
            run_block(formula, table.columns, start, tape)
            values = values_of(formula, len(formula) - 1, table.columns, start, tape)
            finite = _copy_finite(values, outputs[start : start + block])
            scores.rows[program] += min(block, table.rows - start)
            if not finite:
                break
        if finite:
            slope, intercept = _line(outputs, table)
            fitness = _measure(outputs, slope, intercept, table, errors)
        scores.fitness[program] = fitness
        for group in range(0 if fitness < math.inf else len(errors)):
            errors[group] = math.inf


@kernel
def score_outputs(outputs: Floats, table: Table, errors: Floats) -> tuple[float, float, float]:
    """The fitness, slope and intercept of finite outputs from elsewhere, padded like the table."""
    slope, intercept = _line(outputs, table)
    return _measure(outputs, slope, intercept, table, errors), slope, intercept


@summing
def _copy_finite(values: Floats, out: Floats) -> bool:
    total = 0.0
    for row in range(len(out)):
        out[row] = values[row]
        total += values[row] * 0.0
    return total == 0


@summing
def _line(outputs: Floats, table: Table) -> tuple[float, float]:
    """The best slope and intercept. The squared hinge refits on the rows inside its margin."""
    if not table.scale:
        return 1.0, 0.0
    target, weight, hinge = table.target, table.weight, table.metric == HINGE
    slope = intercept = previous = 0.0
    for _ in range(HINGE_STEPS if hinge else 1):
        # Sums are taken about the first row, since timestamps vary little beside their size.
        count = x = y = xx = xy = 0.0
        x0, y0 = outputs[0], target[0]
        for row in range(len(outputs)):
            outside = hinge & (target[row] * (slope * outputs[row] + intercept) >= 1)
            counts = 0.0 if outside else weight[row]
            dx, dy = counts * (outputs[row] - x0), counts * (target[row] - y0)
            count, x, y, xx, xy = count + counts, x + dx, y + dy, xx + dx * dx, xy + dx * dy
        if count == previous or count == 0:
            break
        mean, spread, previous = x0 + x / count, xx - x * x / count, count
        varies = count * (FLAT * mean) ** 2 < spread < math.inf
        slope = (xy - x * y / count) / spread if varies else 0.0
        intercept = y0 + y / count - slope * mean
    return slope, intercept


@summing
def _measure(
    outputs: Floats, slope: float, intercept: float, table: Table, errors: Floats
) -> float:
    """The metric of the scaled outputs, which are overwritten."""
    target, weight, metric = table.target, table.weight, table.metric
    total = 0.0
    if metric == ERRORS:
        low, high = table.labels[0], table.labels[1]
        for row in range(len(outputs)):
            output = slope * outputs[row] + intercept
            outputs[row] = 0.0 if (output > low[row]) & (output <= high[row]) else weight[row]
            total += outputs[row]
    else:
        for row in range(len(outputs)):
            error = weight[row] * (target[row] - (slope * outputs[row] + intercept))
            error = 0.0 if (metric == HINGE) & (error * target[row] < 0) else error
            outputs[row] = abs(error) if metric == MAE else error * error
            total += outputs[row]
        total /= table.rows
    if not total < math.inf:
        return math.inf
    # Fold the rows in halves, which takes a few long loops instead of many short ones.
    width, length = len(errors), len(outputs)
    while 0 < width < min(length, table.rows):
        kept = (length // width + 1) // 2 * width
        upper = outputs[kept:length]
        for row in range(len(upper)):
            outputs[row] += upper[row]
        length = kept
    for group in range(width):
        errors[group] = outputs[group]
    return math.sqrt(total) if metric == RMSE else total


def reference_score(outputs: Floats, table: Table) -> float:
    """The metric of a formula's final outputs, in plain NumPy."""
    target = table.target[: table.rows]
    if not np.isfinite(outputs).all():
        return math.inf
    if table.metric == ERRORS:
        low, high = table.labels[:, : table.rows]
        return float(np.count_nonzero((outputs <= low) | (outputs > high)))
    with np.errstate(over="ignore"):
        errors = np.maximum(1 - target * outputs, 0) if table.metric == HINGE else target - outputs
        mean = np.mean(np.abs(errors) if table.metric == MAE else errors**2)
    return math.sqrt(mean) if table.metric == RMSE else float(mean)
