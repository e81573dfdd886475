"""The mean of two bytes, rounded down, in eight-bit arithmetic that may overflow."""

import numpy as np

from grammarevo import Grammar

X, Y = np.random.default_rng(0).integers(0, 256, (2, 48)).astype(np.uint8)
MEANS = (X.astype(int) + Y) // 2

grammar = Grammar.from_text("""
<e> ::= (<e> <op> <e>) | (<e> >> 1) | (<e> "<<" 1) | (~<e>) | x | y
<op> ::= + | - | & | "|" | ^
""")
target = 0
max_size = 100


def fitness(program):
    return np.abs(eval(program, {"x": X, "y": Y}) - MEANS)
