"""Writing a formula of the default grammar as a person would: no idle brackets, ones or zeros."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grammarevo.evaluation.expressions import OPERATIONS, Node, fold

SUM, PRODUCT, POWER, ATOM = range(4)


class _Part(NamedTuple):
    text: str
    binding: int
    number: float | None = None


def written(nodes: Sequence[Node], names: Sequence[str]) -> str:
    """The tidy text of arithmetic in postfix order. Its values differ only by rounding."""

    def part_of(node: Node, parts: list[_Part]) -> _Part:
        kind, value, arity = node
        if kind == "column":
            return _Part(names[value], ATOM)
        if kind == "number":
            return _number(value)
        if all(part.number is not None for part in parts):
            with np.errstate(all="ignore"):
                return _number(OPERATIONS[value].function(*(part.number for part in parts)))
        if arity == 2:
            return _BINARY[value](*parts)
        return _negative(*parts) if value == "negative" else _call(value, *parts)

    return fold(nodes, part_of).text


def _number(value: float) -> _Part:
    value = float(value) + 0.0
    return _Part(repr(value).removesuffix(".0"), PRODUCT if value < 0 else ATOM, value)


def _call(name: str, part: _Part) -> _Part:
    return _Part(f"{name}({part.text})", ATOM)


def _tight(part: _Part, binding: int) -> str:
    return part.text if part.binding >= binding else f"({part.text})"


def _negative(part: _Part) -> _Part:
    text = _tight(part, PRODUCT)
    return _Part(text[1:] if text.startswith("-") else "-" + text, PRODUCT)


def _add(left: _Part, right: _Part) -> _Part:
    if left.number == 0 or right.number == 0:
        return right if left.number == 0 else left
    sign = "-" if right.text.startswith("-") else "+"
    return _Part(f"{left.text} {sign} {right.text.removeprefix('-')}", SUM)


def _subtract(left: _Part, right: _Part) -> _Part:
    return left if right.number == 0 else _add(left, _negative(right))


def _multiply(left: _Part, right: _Part) -> _Part:
    if right.number is not None:
        left, right = right, left
    if left.number in (0, 1, -1):
        return left if left.number == 0 else right if left.number == 1 else _negative(right)
    first, second = _tight(left, PRODUCT), _tight(right, PRODUCT)
    if second.startswith("-"):
        first, second = _negative(left).text, second[1:]
    return _Part(first + (second[1:] if second.startswith("1/") else "*" + second), PRODUCT)


def _divide(left: _Part, right: _Part) -> _Part:
    if left.number == 0 or right.number == 1:
        return left
    return _Part(f"{_tight(left, PRODUCT)}/{_tight(right, POWER)}", PRODUCT)


def _power(base: _Part, exponent: _Part) -> _Part:
    if exponent.number in (0, 1):
        return base if exponent.number else _number(1)
    if exponent.number in (0.5, -0.5, -1):
        root = base if exponent.number == -1 else _call("sqrt", base)
        return root if exponent.number == 0.5 else _divide(_number(1), root)
    raised = _tight(exponent, ATOM) if exponent.number is None else exponent.text
    return _Part(f"{_tight(base, ATOM)}**{raised}", POWER)


_BINARY = {
    "add": _add,
    "subtract": _subtract,
    "multiply": _multiply,
    "divide": _divide,
    "power": _power,
}
