"""Derivatives of a formula with respect to its numbers, in reverse mode, on one block of rows."""

import math

import numpy as np

from grammarevo.evaluation.expressions import elementary
from grammarevo.evaluation.expressions import operations as op
from grammarevo.evaluation.expressions.interpreter import rare, sine, values_of
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.kernels import element, step

UNUSED = -1


@element
def passes_on(opcode: int, is_first: bool) -> bool:
    """Whether an operand's adjoint is its parent's, so that they can share a row."""
    return opcode == op.ADD or (opcode == op.SUBTRACT and is_first)


@step
def run_backward(
    formula: np.ndarray,
    place: Integers,
    parent: Integers,
    columns: Floats,
    start: int,
    rows: int,
    tape: Floats,
    adjoints: Floats,
) -> None:
    """Fill in the derivative of the output with respect to each node that has a `place`.

    `place[node]` is the node's row of `adjoints`. The root's row is given, and the last row is 1.
    """
    ones = adjoints[-1]
    one = ones[0]
    for node in range(len(formula) - 2, -1, -1):
        if place[node] != node:
            continue
        above = formula[parent[node]]
        opcode, is_first = above.opcode, above.first == node
        out, chain, result = adjoints[node], adjoints[place[parent[node]]], tape[parent[node]]
        a = values_of(formula, above.first, columns, start, tape)
        b = values_of(formula, above.second, columns, start, tape)

        # Most derivatives are factor * u, or factor * u * v / w.
        factor, u, v, w, divides = one, ones, ones, ones, False
        if opcode == op.MULTIPLY:
            u = b if is_first else a
        elif opcode == op.SUBTRACT or opcode == op.NEGATIVE:
            factor = -one
        elif opcode == op.SQUARE:
            factor, u = one + one, a
        elif opcode == op.EXP:
            u = result
        elif opcode == op.DIVIDE or opcode == op.PDIV:
            factor, u, w, divides = one if is_first else -one, ones if is_first else result, b, True
        elif opcode == op.SQRT or opcode == op.PSQRT or opcode == op.ABS:
            factor, u, w, divides = one if opcode == op.ABS else one / (one + one), result, a, True
        elif opcode == op.LOG:
            w, divides = a, True
        elif (opcode == op.POWER or opcode == op.PPOW) and is_first:
            u, v, w, divides = result, b, a, True
        elif opcode == op.SIN or opcode == op.COS:
            sine(a, opcode == op.SIN, adjoints[-2, :rows])
            factor, u = one if opcode == op.SIN else -one, adjoints[-2]
        else:
            u = adjoints[-2, :rows]
            _local_derivative(opcode, is_first, a, b, tape[node], result, u)

        if divides:
            for row in range(rows):
                value = factor * chain[row] * u[row] * v[row] / w[row]
                out[row] = value if w[row] else one - one
        else:
            for row in range(rows):
                out[row] = factor * chain[row] * u[row]


@step
def _local_derivative(
    opcode: int, is_first: bool, a: Floats, b: Floats, operand: Floats, result: Floats, out: Floats
) -> None:
    if opcode == op.TANH:
        for row in range(len(out)):
            out[row] = 1.0 - result[row] * result[row]
    elif opcode == op.POWER or opcode == op.PPOW:
        for row in range(len(out)):
            value = result[row] * elementary.log(abs(a[row]))
            out[row] = value if a[row] != 0 else 0.0
    elif opcode == op.PLOG:
        for row in range(len(out)):
            out[row] = 1.0 / (a[row] + math.copysign(1.0, a[row]))
    elif opcode == op.AQ:
        for row in range(len(out)):
            share, moved = 1.0 / (1.0 + b[row] * b[row]), -result[row] * b[row]
            out[row] = math.sqrt(share) if is_first else moved * share
    elif opcode == op.MINIMUM or opcode == op.MAXIMUM or opcode == op.WHERE:
        for row in range(len(out)):
            out[row] = 1.0 if operand[row] == result[row] else 0.0
    else:
        for row in range(len(out)):
            nudge = 1e-7 * abs(operand[row]) + 1e-100
            x, y = np.float64(a[row]), np.float64(b[row])
            moved = rare(opcode, x + nudge, y) if is_first else rare(opcode, x, y + nudge)
            out[row] = (moved - rare(opcode, x, y)) / nudge
