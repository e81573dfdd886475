"""The bundled problems' fitnesses in a form that the peers' interpreter can run.

It has no grammarevo, so modules that import it are restated here. peers.py checks every one
against the bundled problem before a run. Each gives a cost, and whether the problem is solved.
"""

import math
import runpy
from functools import partial
from pathlib import Path

import numpy as np

GRAMMARS = Path(__file__).parents[2] / "grammars"
HELLO, ROYAL_TREE, SANTA_FE = (
    runpy.run_path(str(GRAMMARS / f"{name}.py")) for name in ("hello", "royal_tree", "santa_fe")
)
X = np.linspace(-1, 1, 20)
QUARTIC_NAMES = {"x": X, "sin": np.sin, "cos": np.cos, "exp": np.exp, "log": np.log}
QUARTIC_NAMES["one"] = np.float64(1)  # unlike Python's 1.0, it can be divided by zero
QUARTIC = X**4 + X**3 + X**2 + X
# A column of the truth table is one integer, with a bit for each of the 32 rows.
BITS = {f"x{bit}": sum(1 << row for row in range(32) if row >> bit & 1) for bit in range(5)}
EVEN = sum(1 << row for row in range(32) if row.bit_count() % 2 == 0)
TOO_DEEP = (SyntaxError, RecursionError, MemoryError)  # how Python's parser says so


def spelling(program):
    """The cheap fitness of the speed benchmark: `hello`'s, with a space that no reader trims."""
    return abs(len(program) - 12) + sum(a != b for a, b in zip(program, "Hello_world!"))


def hello(program):
    cost = HELLO["fitness"](program)
    return cost, cost == 0


def royal_tree(program):
    return ROYAL_TREE["fitness"](program), ROYAL_TREE["solved"](program)


def santa_fe(program):
    cost = int(SANTA_FE["fitness"](program).sum())
    return cost, cost == 0


def quartic(program):
    try:
        with np.errstate(all="ignore"):
            errors = eval(program.replace("1.0", "one"), QUARTIC_NAMES) - QUARTIC
            cost = math.sqrt(errors @ errors / len(errors))
    except TOO_DEEP:
        return math.inf, False
    return cost if math.isfinite(cost) else math.inf, cost <= 1e-9


def parity5(program):
    try:
        outputs = eval(program.replace("and", "&").replace("or", "|").replace("not", "~"), BITS)
    except TOO_DEEP:
        return math.inf, False
    cost = ((outputs ^ EVEN) & 0xFFFFFFFF).bit_count()
    return cost, cost == 0


def binary_node(index, *children):
    """A subtree's index, score and depth. A leaf's index is None."""
    functions = [child[0] for child in children if child[0] is not None]
    disordered = len(functions) == 2 and functions[0] >= functions[1]
    score = sum(
        score * (0.25 if disordered or (below is not None and below <= index) else 1)
        for below, score, _ in children
    )
    return index, score, 1 + max(depth for _, _, depth in children)


BINARY_NAMES = {"x": (None, 1, 0), **{f"B{i}": partial(binary_node, i) for i in range(7)}}


def binary_functions(program):
    """The depth limit is part of this problem, so a deeper tree ranks worst."""
    if program.count("x") > 16:
        return math.inf, False
    _, score, depth = eval(program, BINARY_NAMES)
    return (-score, score == 16) if depth <= 4 else (math.inf, False)


JUDGES = {
    judge.__name__: judge
    for judge in (hello, quartic, parity5, royal_tree, binary_functions, santa_fe)
}
