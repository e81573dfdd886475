"""Numeric constants: the precision that they are held at, and their text."""

import math

import numpy as np

from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.kernels import allocating, brief, merged, step
from grammarevo.programs.layout import Layout

LONGEST_NUMBER = 26
SMALLEST = 1e-290  # so that every digit has a power of ten
ZERO, POINT, MINUS, PLUS, LETTER_E = b"0.-+e"
POWERS_OF_TEN = np.array([float(f"1e{power}") for power in [*range(309), *range(-308, 0)]])
"""Indexed by the power, which may be negative."""


def hold(layout: Layout, productions: Integers, nodes: Integers, values: Floats) -> Floats:
    """Bring these nodes' `values` into range and to printed precision. Return them by node."""
    return _hold(productions, nodes, values, layout.low, layout.high, layout.digits)


@brief
def _hold(
    productions: Integers,
    nodes: Integers,
    values: Floats,
    low: Floats,
    high: Floats,
    digits: Integers,
) -> Floats:
    by_node = np.empty(len(productions))
    for node in range(len(by_node)):
        by_node[node] = 0.0
    for constant, node in enumerate(nodes):
        kind, value = productions[node], values[constant]
        value = min(max(0.0 if math.isnan(value) else value, low[kind]), high[kind])
        value = min(max(_rounded(value, digits[kind]), low[kind]), high[kind])
        values[constant] = by_node[node] = value + 0.0
    return by_node


@merged
def _rounded(value: float, digits: int) -> float:
    """A value to so many significant digits; with none, to an integer."""
    value = value if abs(value) >= SMALLEST else 0.0
    place = _exponent(abs(value)) + 1 - digits
    # Scaling by an exact power of ten gives the very float that the printed digits read as.
    scale = POWERS_OF_TEN[abs(place)] if digits else 1.0
    return np.rint(value * scale) / scale if place < 0 else np.rint(value / scale) * scale


@step
def next_value(value: float, high: float, digits: int) -> float:
    """The least value above this one, up to `high`, that a constant can hold."""
    if digits == 0 or value == 0:
        return min(value + (SMALLEST if digits else 1), high)
    # Above a negative power of ten, the last digit is worth a tenth as much.
    exponent = _exponent(abs(value))
    exponent -= value == -POWERS_OF_TEN[exponent]
    return min(_rounded(value + POWERS_OF_TEN[exponent + 1 - digits], digits), high) + 0.0


def printed_values(layout: Layout, production: int, most: int) -> Floats:
    """The lowest `most` values that a constant can hold."""
    return _values(layout.low[production], layout.high[production], layout.digits[production], most)


@allocating
def _values(low: float, high: float, digits: int, most: int) -> Floats:
    values, count = np.empty(most), 1
    values[0] = low + 0.0
    while count < most and values[count - 1] < high:
        values[count], count = next_value(values[count - 1], high, digits), count + 1
    return values[:count]


@step
def _exponent(value: float) -> int:
    """The power of ten of the first digit. Just below a power, the logarithm rounds up to it."""
    exponent = math.floor(math.log10(value)) if value > 0 else 0
    return exponent - (0 < value < POWERS_OF_TEN[max(exponent, -308)])


@step
def _write_digits(out: Integers, at: int, number: int, width: int | np.int64) -> int:
    """Write a whole number, padded with zeros to `width`, and return where it ends."""
    rest, ten = np.uint64(number), np.uint64(10)  # unsigned division is much the quicker
    length, limit = 1, ten
    while rest >= limit or length < width:
        length, limit = length + 1, limit * ten
    for place in range(length - 1, -1, -1):
        out[np.uint64(at + place)] = np.uint64(ZERO) + rest % ten
        rest //= ten
    return at + length


@allocating
def write_numbers(
    productions: Integers, values: Floats, first: int, digits: Integers
) -> tuple[Integers, Integers, Integers]:
    """The constants' nodes, their texts as Python's `repr` has them, and where each text starts."""
    count = 0
    for kind in productions:
        count += kind >= first
    nodes, starts = np.empty(count, np.int64), np.empty(count + 1, np.int64)
    out = np.empty(LONGEST_NUMBER * count, np.uint8)
    starts[0] = count = 0
    for node in range(len(productions)):
        if productions[node] >= first:
            end = _write_number(out, starts[count], values[node], digits[productions[node]])
            nodes[count], starts[count + 1] = node, end
            count += 1
    return nodes, out, starts


@step
def _write_number(out: Integers, at: int, value: float, digits: int) -> int:
    """Write a value with so many significant digits; with none, as an integer."""
    one = np.int64(1)  # a literal would compile `_write_digits` a second time
    if value < 0:
        out[at], at, value = MINUS, at + 1, -value
    if digits == 0:
        return _write_digits(out, at, int(value), one)
    exponent = _exponent(value)
    decimals = digits - 1 - exponent
    scale = POWERS_OF_TEN[min(abs(decimals), 308)]
    mantissa = int((value * scale if decimals > 0 else value / scale) + 0.5)
    scientific = not -4 <= exponent < 16
    if scientific:
        decimals = digits - 1
    while decimals < 1 - scientific:
        mantissa, decimals = mantissa * 10, decimals + 1
    while decimals > 1 - scientific and mantissa % 10 == 0:
        mantissa, decimals = mantissa // 10, decimals - 1
    unit = 10**decimals
    at = _write_digits(out, at, mantissa // unit, one)
    if decimals:
        out[at] = POINT
        at = _write_digits(out, at + 1, mantissa % unit, decimals)
    if scientific:
        out[at], out[at + 1] = LETTER_E, MINUS if exponent < 0 else PLUS
        at = _write_digits(out, at + 2, abs(exponent), 2 * one)
    return at
