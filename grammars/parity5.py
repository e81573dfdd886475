"""Even-5-parity: true when an even number of five bits are set. Counts the wrong outputs of 32."""

from itertools import product

import numpy as np

from grammarevo import FormulaFitness, Problem

BITS = np.array(list(product([0, 1], repeat=5)))
GATES_WITH_XOR = [
    "(<expr> and <expr>)",
    "(<expr> or <expr>)",
    "(not (<expr> and <expr>))",
    "(not (<expr> or <expr>))",
    "(<expr> ^ <expr>)",
    "(not <expr>)",
]


def problem(xor: bool = False) -> Problem:
    """With `xor`, the gates include exclusive or and not, which make parity much easier."""
    return Problem(
        "parity5.bnf",
        FormulaFitness(BITS, BITS.sum(axis=1) % 2 == 0),
        rules={"gate": GATES_WITH_XOR} if xor else None,
        target=0,
        language="python",
    )
