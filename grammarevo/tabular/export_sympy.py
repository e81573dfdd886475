"""A formula in SymPy and in LaTeX, built node by node: its text is never handed to `sympify`."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from grammarevo.errors import require
from grammarevo.evaluation.expressions import Node, fold
from grammarevo.tabular.formulas.text import fold_numbers

sympy = require("sympy", "tabular")

_SAFE_EXPONENT = 100


def _exp(a: Any) -> Any:
    # SymPy turns exp(x - 800.5) into a number times exp(x), and that overflows in float64.
    large = abs(a.as_coeff_Add()[0]) > _SAFE_EXPONENT
    return sympy.exp(sympy.UnevaluatedExpr(a) if large else a)


def _abs(a: Any) -> Any:
    # Evaluated, it would bring in real and imaginary parts, since symbols may be complex.
    return sympy.Abs(a, evaluate=False)


def _choice(condition: Any, yes: Any, no: Any) -> Any:
    return sympy.Piecewise((yes, condition), (no, True))


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "power": lambda a, b: a**b,
    "mod": lambda a, b: a - b * sympy.floor(a / b),
    "negative": lambda a: -a,
    "reciprocal": lambda a: 1 / a,
    "abs": _abs,
    "square": lambda a: a**2,
    "exp": _exp,
    "log2": lambda a: sympy.log(a, 2),
    "log10": lambda a: sympy.log(a, 10),
    "log1p": lambda a: sympy.log(1 + a),
    "arcsin": sympy.asin,
    "arccos": sympy.acos,
    "arctan": sympy.atan,
    "ceil": sympy.ceiling,
    "minimum": lambda a, b: sympy.Min(a, b, evaluate=False),
    "maximum": lambda a, b: sympy.Max(a, b, evaluate=False),
    "pdiv": lambda a, b: _choice(sympy.Eq(b, 0), 1, a / b),
    "plog": lambda a: sympy.log(1 + _abs(a)),
    "psqrt": lambda a: sympy.sqrt(_abs(a)),
    "aq": lambda a, b: a / sympy.sqrt(1 + b**2),
    "rlog": lambda a: _choice(sympy.Eq(a, 0), 1, sympy.log(_abs(a))),
    "ppow": lambda a, b: _abs(a) ** b,
    "less": sympy.Lt,
    "less_equal": sympy.Le,
    "equal": sympy.Eq,
    "not_equal": sympy.Ne,
    "greater": sympy.Gt,
    "greater_equal": sympy.Ge,
} | {
    name: getattr(sympy, name)
    for name in ("sqrt", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "floor", "sign")
}
_LOGIC: dict[str, Callable[..., Any]] = {
    "logical_and": sympy.And,
    "logical_or": sympy.Or,
    "logical_xor": lambda a, b: (a & ~b) | (~a & b),
    "logical_not": sympy.Not,
    "nand": sympy.Nand,
    "nor": sympy.Nor,
}


def as_sympy(nodes: Sequence[Node], names: Sequence[str]) -> Any:
    """The expression, over plain symbols. Other functions become undefined SymPy functions."""

    def expression(node: Node, arguments: list[Any]) -> Any:
        kind, value, _ = node
        if kind == "number":
            whole = math.isfinite(value) and value == round(value) and abs(value) <= 100
            return sympy.Integer(int(value)) if whole else sympy.Float(repr(value))
        if kind == "column":
            return sympy.Symbol(names[value])
        if kind == "call":
            return sympy.Function(value.rpartition(".")[2])(*map(_as_number, arguments))
        if value == "where":
            return _choice(_as_truth(arguments[0]), *map(_as_number, arguments[1:]))
        if value in _LOGIC:
            return _LOGIC[value](*map(_as_truth, arguments))
        return _ARITHMETIC[value](*map(_as_number, arguments))

    return _as_number(fold(fold_numbers(nodes), expression))


def as_latex(expression: Any, names: Sequence[str]) -> str:
    """Typeset an expression. A name of several words is set upright, not as subscripts."""
    spelled = {
        sympy.Symbol(name): r"\mathrm{" + name.replace("_", r"\_") + "}"
        for name in names
        if not re.fullmatch(r"[A-Za-z]\d*", name)
    }
    return sympy.latex(expression, symbol_names=spelled, mul_symbol="dot")


def _as_number(value: Any) -> Any:
    return value if isinstance(value, sympy.Expr) else _choice(value, 1, 0)


def _as_truth(value: Any) -> Any:
    return sympy.Ne(value, 0) if isinstance(value, sympy.Expr) else value
