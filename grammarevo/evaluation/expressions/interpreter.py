"""Running a formula's instructions on one block of rows, a vectorised loop for each instruction."""

import math

import numpy as np

from grammarevo.evaluation.expressions import elementary
from grammarevo.evaluation.expressions import operations as op
from grammarevo.evaluation.expressions.table import aligned
from grammarevo.programs.arrays import Floats
from grammarevo.programs.kernels import element, inline, step

BLOCK_BYTES = 2048
"""A node's values at a time: enough to pay for choosing its loop, few enough for the cache."""

SMALL_POWER = 8


def tape_for(nodes: int, dtype: np.dtype) -> Floats:
    """Room for a block of rows for each node."""
    return aligned(nodes, BLOCK_BYTES // dtype.itemsize, dtype)


@inline
def values_of(formula: np.ndarray, node: int, columns: Floats, start: int, tape: Floats) -> Floats:
    """A node's values, from the block's first row on. Columns are read in place."""
    each = formula[node]
    return columns[each.first, start:] if each.opcode == op.COLUMN else tape[node]


@step
def run_block(formula: np.ndarray, columns: Floats, start: int, tape: Floats) -> None:
    """Put each node's values for the block at `start` in its row of the tape.

    Blocks must come in order: the numbers are written for the first, and stay.
    """
    rows = min(tape.shape[1], columns.shape[1] - start)
    one = elementary.format_of(tape[0, 0]).one  # a literal would widen float32
    for node in range(len(formula)):
        instruction, out = formula[node], tape[node]
        opcode = instruction.opcode
        if opcode <= op.COLUMN:
            if opcode == op.NUMBER and start == 0:
                value = instruction.value
                for row in range(rows):
                    out[row] = value
            continue
        a = values_of(formula, instruction.first, columns, start, tape)
        b = values_of(formula, instruction.second, columns, start, tape)
        if opcode == op.MULTIPLY or opcode == op.SQUARE:
            for row in range(rows):
                out[row] = a[row] * b[row]
        elif opcode == op.ADD or opcode == op.SUBTRACT:
            sign = one if opcode == op.ADD else -one
            for row in range(rows):
                out[row] = a[row] + sign * b[row]
        elif opcode == op.DIVIDE or opcode == op.PDIV:
            protected = opcode == op.PDIV
            for row in range(rows):
                quotient = a[row] / b[row]
                out[row] = one if protected & (b[row] == one - one) else quotient
        elif opcode == op.POWER:
            power(a, b, formula[instruction.second].opcode == op.NUMBER, out[:rows])
        elif opcode == op.SQRT or opcode == op.PSQRT:
            protected = opcode == op.PSQRT
            for row in range(rows):
                out[row] = math.sqrt(abs(a[row]) if protected else a[row])
        elif opcode == op.EXP:
            for row in range(rows):
                out[row] = elementary.exp(a[row])
        elif opcode == op.LOG or opcode == op.PLOG:
            protected = opcode == op.PLOG
            for row in range(rows):
                out[row] = elementary.log(one + abs(a[row]) if protected else a[row])
        elif opcode == op.SIN or opcode == op.COS:
            sine(a, opcode == op.COS, out[:rows])
        elif opcode == op.TANH:
            for row in range(rows):
                out[row] = elementary.tanh(a[row])
        elif opcode == op.NEGATIVE or opcode == op.ABS:
            for row in range(rows):
                out[row] = abs(a[row]) if opcode == op.ABS else -a[row]
        elif opcode == op.AQ:
            for row in range(rows):
                out[row] = a[row] / math.sqrt(one + b[row] * b[row])
        elif opcode == op.MINIMUM or opcode == op.MAXIMUM:
            sign = one if opcode == op.MAXIMUM else -one
            for row in range(rows):
                x, y = a[row], b[row]
                out[row] = x if (sign * x > sign * y) | (x != x) else y
        elif opcode == op.WHERE:
            c = values_of(formula, instruction.third, columns, start, tape)
            for row in range(rows):
                x, y = b[row], c[row]
                out[row] = x if a[row] != 0 else y
        elif opcode >= op.COMPARISON:
            logic = opcode >= op.LOGIC
            for row in range(rows):
                x, y = a[row], b[row]
                order = 0 if x < y else 1 if x == y else 2 if x > y else 3
                out[row] = (opcode >> (2 * (x != 0) + (y != 0) if logic else order)) & 1
        else:
            for row in range(rows):
                out[row] = rare(opcode, np.float64(a[row]), np.float64(b[row]))


@step
def sine(a: Floats, cosine: bool, out: Floats) -> None:
    """The sine of `a`, or its cosine. In float32 a huge angle has none worth computing."""
    form, huge = elementary.format_of(a[0]), False
    shift = form.one / (form.one + form.one) if cosine else form.one - form.one
    for row in range(len(out)):
        out[row] = elementary.shifted_sin(a[row], shift)
        huge |= (abs(a[row]) > form.largest_angle) & (abs(a[row]) < form.special[0])
    for row in range(len(out) if huge else 0):
        if abs(a[row]) > form.largest_angle:
            out[row] = (
                math.nan if a.itemsize < 8 else math.cos(a[row]) if cosine else math.sin(a[row])
            )


@step
def power(a: Floats, b: Floats, fixed: bool, out: Floats) -> None:
    """`a ** b`, where `b` is the same in every row if it is `fixed`."""
    if fixed and 2 <= abs(b[0]) <= SMALL_POWER and b[0] == int(b[0]):
        for row in range(len(out)):
            out[row] = a[row] * a[row]
        for _ in range(int(abs(b[0])) - 2):
            for row in range(len(out)):
                out[row] *= a[row]
        for row in range(len(out) if b[0] < 0 else 0):
            out[row] = np.reciprocal(out[row])
        return
    unusual = 0
    for row in range(len(out)):
        out[row] = elementary.exp(b[row] * elementary.log(a[row]))
        unusual += _needs_care(a[row], b[row])
    for row in range(len(out) if unusual else 0):
        if _needs_care(a[row], b[row]):
            out[row] = math.pow(a[row], b[row])


@element
def _needs_care(base: float, exponent: float) -> bool:
    """Whether exp(exponent * log(base)) misses a special case, or an exact result."""
    return (
        (exponent == np.floor(exponent))
        | (base == -math.inf)
        | ((base == 1) & (exponent != exponent))
    )


@step
def rare(opcode: int, x: float, y: float) -> float:
    """An operation that has no loop of its own."""
    if opcode == op.TAN:
        return math.tan(x)
    if opcode == op.ARCSIN:
        return math.asin(x)
    if opcode == op.ARCCOS:
        return math.acos(x)
    if opcode == op.ARCTAN:
        return math.atan(x)
    if opcode == op.SINH:
        return math.sinh(x)
    if opcode == op.COSH:
        return math.cosh(x)
    if opcode == op.LOG2:
        return np.log2(x)
    if opcode == op.LOG10:
        return math.log10(x)
    if opcode == op.LOG1P:
        return math.log1p(x)
    if opcode == op.FLOOR:
        return np.floor(x)
    if opcode == op.CEIL:
        return np.ceil(x)
    if opcode == op.SIGN:
        return np.sign(x)
    if opcode == op.MOD:
        return np.mod(x, y)
    if opcode == op.RECIPROCAL:
        return 1.0 / x
    if opcode == op.RLOG:
        return 1.0 if x == 0 else math.log(abs(x))
    return math.pow(abs(x), y)
