"""The 11-multiplexer: three address bits pick one of eight data bits. Counts the wrong outputs."""

from itertools import product

import numpy as np

from grammarevo import FormulaFitness

NAMES = ["a0", "a1", "a2", *(f"d{index}" for index in range(8))]
BITS = np.array(list(product([0, 1], repeat=len(NAMES))))
ADDRESS = BITS[:, :3] @ [1, 2, 4]

grammar = "multiplexer11.bnf"
fitness = FormulaFitness(BITS, BITS[np.arange(len(BITS)), 3 + ADDRESS] == 1, names=NAMES)
target = 0
language = "python"
