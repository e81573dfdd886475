"""Formulas as Python text, with only the brackets that precedence needs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grammarevo.evaluation.expressions import OPERATIONS, Node, fold

SUM, PRODUCT, POWER, ATOM = range(4)  # a leading minus sign counts as a product
INFIX = {
    "add": (" + ", SUM),
    "subtract": (" - ", SUM),
    "multiply": ("*", PRODUCT),
    "divide": ("/", PRODUCT),
    "power": ("**", POWER),
}


class Part(NamedTuple):
    """A subtree's text, the precedence of its last operation, and its value if it is a number."""

    text: str
    precedence: int
    number: float | None = None


def bracketed(part: Part, needed: int) -> str:
    """The text as an operand that must have at least this precedence."""
    return part.text if part.precedence >= needed else f"({part.text})"


def infix(operation: str, left: Part, right: Part) -> Part:
    """An operation of `INFIX`, bracketed so that Python reads back the same tree."""
    symbol, level = INFIX[operation]
    text = bracketed(left, level + (level == POWER)) + symbol + bracketed(right, level + 1)
    return Part(text, level)


def fold_numbers(nodes: Sequence[Node]) -> list[Node]:
    """Do the operations on numbers alone in NumPy. Python and SymPy differ from it on 1/0."""
    folded: list[Node] = []
    for node in nodes:
        arguments = folded[len(folded) - node.arity :]
        if node.kind == "operation" and all(each.kind == "number" for each in arguments):
            del folded[-node.arity :]
            with np.errstate(all="ignore"):
                value = OPERATIONS[node.value].function(*(np.float64(a.value) for a in arguments))
            node = Node("number", float(value))
        folded.append(node)
    return folded


def written(nodes: Sequence[Node], names: Sequence[str]) -> str:
    """The default grammar's formula with no idle ones or zeros. Values differ only by rounding."""

    def part_of(node: Node, parts: list[Part]) -> Part:
        kind, value, arity = node
        if kind == "column":
            return Part(names[value], ATOM)
        if kind == "number":
            return _number(value)
        if all(part.number is not None for part in parts):
            with np.errstate(all="ignore"):
                return _number(OPERATIONS[value].function(*(part.number for part in parts)))
        if arity == 2:
            return _BINARY[value](*parts)
        return _negative(*parts) if value == "negative" else _call(value, *parts)

    return fold(nodes, part_of).text


def _number(value: float) -> Part:
    value = float(value) + 0.0
    return Part(repr(value).removesuffix(".0"), PRODUCT if value < 0 else ATOM, value)


def _call(name: str, part: Part) -> Part:
    return Part(f"{name}({part.text})", ATOM)


def _negative(part: Part) -> Part:
    text = bracketed(part, PRODUCT)
    return Part(text[1:] if text.startswith("-") else "-" + text, PRODUCT)


def _add(left: Part, right: Part) -> Part:
    if left.number == 0 or right.number == 0:
        return right if left.number == 0 else left
    sign = "-" if right.text.startswith("-") else "+"
    return Part(f"{left.text} {sign} {right.text.removeprefix('-')}", SUM)


def _subtract(left: Part, right: Part) -> Part:
    return left if right.number == 0 else _add(left, _negative(right))


def _multiply(left: Part, right: Part) -> Part:
    if right.number is not None:
        left, right = right, left
    if left.number in (0, 1, -1):
        return left if left.number == 0 else right if left.number == 1 else _negative(right)
    first, second = bracketed(left, PRODUCT), bracketed(right, PRODUCT)
    if second.startswith("-"):
        first, second = _negative(left).text, second[1:]
    return Part(first + (second[1:] if second.startswith("1/") else "*" + second), PRODUCT)


def _divide(left: Part, right: Part) -> Part:
    return left if left.number == 0 or right.number == 1 else infix("divide", left, right)


def _power(base: Part, exponent: Part) -> Part:
    if exponent.number in (0, 1):
        return base if exponent.number else _number(1)
    if exponent.number in (0.5, -0.5, -1):
        root = base if exponent.number == -1 else _call("sqrt", base)
        return root if exponent.number == 0.5 else _divide(_number(1), root)
    # Python reads x**-2 without brackets.
    return infix("power", base, exponent if exponent.number is None else Part(exponent.text, ATOM))


_BINARY = {
    "add": _add,
    "subtract": _subtract,
    "multiply": _multiply,
    "divide": _divide,
    "power": _power,
}
