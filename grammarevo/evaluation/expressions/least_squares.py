"""Small least-squares problems, through their normal equations.

A system of `count` unknowns is the lower triangle of a Gram matrix whose row `count` is that of
the residual.
"""

import math

from grammarevo.evaluation.expressions.elementary import format_of
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.kernels import step, summing


@summing
def add_products(vectors: Floats, chosen: Integers, count: int, rows: int, gram: Floats) -> None:
    """Add the dot products of the first `count` chosen vectors, two by four to spare loads."""
    last, one = count - 1, format_of(vectors[0, 0]).one
    for i in range(0, count, 2):
        p, q = vectors[chosen[i]], vectors[chosen[min(i + 1, last)]]
        for j in range(0, min(i + 2, count), 4):
            a, b = vectors[chosen[j]], vectors[chosen[min(j + 1, last)]]
            c, d = vectors[chosen[min(j + 2, last)]], vectors[chosen[min(j + 3, last)]]
            pa = pb = pc = pd = qa = qb = qc = qd = one - one
            for row in range(rows):
                pa, pb = pa + p[row] * a[row], pb + p[row] * b[row]
                pc, pd = pc + p[row] * c[row], pd + p[row] * d[row]
                qa, qb = qa + q[row] * a[row], qb + q[row] * b[row]
                qc, qd = qc + q[row] * c[row], qd + q[row] * d[row]
            for offset, total in enumerate((pa, pb, pc, pd, qa, qb, qc, qd)):
                gram[i + (offset >> 2), j + (offset & 3)] += total


@step
def solve_normal(
    gram: Floats,
    count: int,
    used: int,
    free: int,
    damping: float,
    dependent: float,
    factor: Floats,
    out: Floats,
) -> float:
    """Solve for the first `used` unknowns by Cholesky's method, and return the squares left.

    All but the first `free` are damped, in Marquardt's scale-free way. A column gets 0 if it is
    not finite, or if the share of it that earlier ones don't span is below `dependent`.
    """
    left = gram[count, count]
    for i in range(used):
        pivot, projection = gram[i, i] * (1.0 if i < free else 1.0 + damping), gram[count, i]
        for j in range(i):
            value = gram[i, j]
            for k in range(j):
                value -= factor[i, k] * factor[j, k]
            factor[i, j] = value = value * factor[j, j] if factor[j, j] else 0.0
            pivot, projection = pivot - value * value, projection - value * out[j]
        usable = dependent * gram[i, i] < pivot < math.inf
        factor[i, i] = 1.0 / math.sqrt(pivot) if usable else 0.0
        out[i] = projection * factor[i, i] if usable else 0.0
        left -= out[i] * out[i]
    for i in range(used - 1, -1, -1):
        out[i] *= factor[i, i]
        for j in range(i if factor[i, i] else 0):
            out[j] -= factor[i, j] * out[i]
    return left
