"""What a formula may contain: each operation's meaning in NumPy, its opcode and its spellings."""

import keyword
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

Functions = Mapping[str, Callable[..., Any]]

NUMBER, COLUMN, ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, NEGATIVE, ABS, SQUARE = range(10)
SQRT, EXP, LOG, SIN, COS, TANH, MINIMUM, MAXIMUM, WHERE, PDIV, PLOG, PSQRT, AQ = range(10, 23)
# These are rare in grammars, so they go row by row through the C library.
TAN, ARCSIN, ARCCOS, ARCTAN, SINH, COSH, LOG2, LOG10, LOG1P = range(23, 32)
FLOOR, CEIL, SIGN, MOD, RECIPROCAL, RLOG, PPOW = range(32, 39)
# The low four bits of these opcodes are a truth table. For a comparison they are its result when
# the first operand is less, equal, greater or unordered; for logic, on 00, 01, 10 and 11.
COMPARISON, LOGIC = 48, 64


def pdiv(a: Any, b: Any) -> Any:
    """Koza's protected division: 1 where the divisor is 0."""
    return np.where(b == 0, 1.0, np.divide(a, b))


def plog(a: Any) -> Any:
    """The protected logarithm of PonyGE2 and GRAPE."""
    return np.log(1.0 + np.abs(a))


def psqrt(a: Any) -> Any:
    """The square root of the magnitude."""
    return np.sqrt(np.abs(a))


def aq(a: Any, b: Any) -> Any:
    """The analytic quotient of Ni, Drieberg and Rockett."""
    return a / np.sqrt(1.0 + b * b)


def rlog(a: Any) -> Any:
    """Koza's protected logarithm: 1 at 0."""
    return np.where(a == 0, 1.0, np.log(np.abs(a)))


def ppow(a: Any, b: Any) -> Any:
    """A power of the magnitude."""
    return np.power(np.abs(a), b)


def nand(a: Any, b: Any) -> Any:
    """Not both."""
    return np.logical_not(np.logical_and(a, b))


def nor(a: Any, b: Any) -> Any:
    """Neither."""
    return np.logical_not(np.logical_or(a, b))


class Operation(NamedTuple):
    """`function` defines the operation. The kernels must agree with it."""

    function: Callable[..., Any]
    arity: int
    opcode: int
    aliases: str = ""


OPERATIONS = {
    "add": Operation(np.add, 2, ADD),
    "subtract": Operation(np.subtract, 2, SUBTRACT, "sub"),
    "multiply": Operation(np.multiply, 2, MULTIPLY, "mul"),
    "divide": Operation(np.divide, 2, DIVIDE, "div true_divide"),
    "power": Operation(np.power, 2, POWER, "pow"),
    "mod": Operation(np.mod, 2, MOD),
    "negative": Operation(np.negative, 1, NEGATIVE, "neg"),
    "reciprocal": Operation(np.reciprocal, 1, RECIPROCAL, "inv"),
    "abs": Operation(np.abs, 1, ABS, "absolute fabs"),
    "square": Operation(np.square, 1, SQUARE),
    "sqrt": Operation(np.sqrt, 1, SQRT),
    "exp": Operation(np.exp, 1, EXP),
    "log": Operation(np.log, 1, LOG, "ln"),
    "log2": Operation(np.log2, 1, LOG2),
    "log10": Operation(np.log10, 1, LOG10),
    "log1p": Operation(np.log1p, 1, LOG1P),
    "sin": Operation(np.sin, 1, SIN),
    "cos": Operation(np.cos, 1, COS),
    "tan": Operation(np.tan, 1, TAN),
    "arcsin": Operation(np.arcsin, 1, ARCSIN, "asin"),
    "arccos": Operation(np.arccos, 1, ARCCOS, "acos"),
    "arctan": Operation(np.arctan, 1, ARCTAN, "atan"),
    "sinh": Operation(np.sinh, 1, SINH),
    "cosh": Operation(np.cosh, 1, COSH),
    "tanh": Operation(np.tanh, 1, TANH),
    "floor": Operation(np.floor, 1, FLOOR),
    "ceil": Operation(np.ceil, 1, CEIL),
    "sign": Operation(np.sign, 1, SIGN),
    "minimum": Operation(np.minimum, 2, MINIMUM, "min"),
    "maximum": Operation(np.maximum, 2, MAXIMUM, "max"),
    "where": Operation(np.where, 3, WHERE, "if_"),
    "pdiv": Operation(pdiv, 2, PDIV),
    "plog": Operation(plog, 1, PLOG),
    "psqrt": Operation(psqrt, 1, PSQRT),
    "aq": Operation(aq, 2, AQ),
    "rlog": Operation(rlog, 1, RLOG),
    "ppow": Operation(ppow, 2, PPOW),
    "less": Operation(np.less, 2, COMPARISON + 0b0001, "less_than"),
    "less_equal": Operation(np.less_equal, 2, COMPARISON + 0b0011, "less_than_or_equal"),
    "equal": Operation(np.equal, 2, COMPARISON + 0b0010),
    "not_equal": Operation(np.not_equal, 2, COMPARISON + 0b1101),
    "greater": Operation(np.greater, 2, COMPARISON + 0b0100, "greater_than"),
    "greater_equal": Operation(np.greater_equal, 2, COMPARISON + 0b0110, "greater_than_or_equal"),
    "logical_and": Operation(np.logical_and, 2, LOGIC + 0b1000, "and_"),
    "logical_or": Operation(np.logical_or, 2, LOGIC + 0b1110, "or_"),
    "logical_xor": Operation(np.logical_xor, 2, LOGIC + 0b0110, "xor xor_"),
    "logical_not": Operation(np.logical_not, 1, LOGIC + 0b0001, "not_"),
    "nand": Operation(nand, 2, LOGIC + 0b0111, "nand_"),
    "nor": Operation(nor, 2, LOGIC + 0b0001, "nor_"),
}

_MODULES = ("", "np.", "numpy.", "math.")
_SPELLINGS = {
    module + spelling: name
    for name, operation in OPERATIONS.items()
    for spelling in (name, *operation.aliases.split())
    for module in _MODULES
}
NAMED_NUMBERS = {"True": 1.0, "False": 0.0} | {
    module + name: getattr(np, name) for name in ("pi", "e", "inf", "nan") for module in _MODULES
}
RESERVED_NAMES = frozenset({name.split(".")[0] for name in _SPELLINGS})
"""Names that a column had better not have, since a formula would be hard to read or export."""


def operation_spellings(functions: Functions) -> dict[str, str]:
    """Map each way to call an operation to its name. A user's function hides ours of that name."""
    known = {id(operation.function): name for name, operation in OPERATIONS.items()}
    ours = {spelling: name for spelling, name in _SPELLINGS.items() if spelling not in functions}
    return ours | {name: known[id(own)] for name, own in functions.items() if id(own) in known}


@lru_cache(maxsize=4)  # a front has many formulas, and a table may have thousands of columns
def column_spellings(names: tuple[str, ...]) -> Mapping[str, int]:
    """Map each way to write a column, without spaces, to its index. A column's own name wins."""
    forms = ("x{}", "x[{}]", "X[{}]", "x[:,{}]", "X[:,{}]")
    spellings = {form.format(index): index for index in range(len(names)) for form in forms}
    if len(names) == 1:
        spellings |= {"x": 0, "X": 0}
    own = {name: index for index, name in enumerate(names) if is_name(name)}
    # Python reads an identifier in its normal form.
    return {normalize("NFKC", name): index for name, index in own.items()} | spellings | own


def is_name(name: object) -> bool:
    """Whether a formula can call a column by this name."""
    return isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)


def default_names(count: int) -> tuple[str, ...]:
    """The names of columns that were given none."""
    return tuple(f"x{index}" for index in range(count))
