"""Elementary functions in float64, without branches or calls, so that loops over them vectorise.

Each reduces its argument to a short interval and sums a series there, to within a few ulp.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from grammarevo.evaluation.expressions.jit import element

LARGEST_ANGLE = 1e13
"""Past this, three parts of pi are too few, and callers must use the C library."""

_PI = 3.141592653589793, 1.2246467991473532e-16, -2.9947698097183397e-33
_LN2 = 0.6931471805599453, 2.3190468138462996e-17
_ROUNDER = 1.5 * 2**52  # adding it rounds to a whole number, which is then in the low bits
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, 1, -1))
_SIN_SERIES = tuple((-1) ** term / math.factorial(2 * term + 1) for term in range(10, 0, -1))
_LOG_SERIES = tuple(2 / (2 * term + 1) for term in range(9, 0, -1))


@intrinsic
def _fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, rounded once."""
    signature = types.float64(types.float64, types.float64, types.float64)
    return signature, lambda context, builder, signature, values: builder.fma(*values)


@element
def _bits(x: float) -> int:
    return np.float64(x).view(np.int64)


@element
def _from_bits(bits: int) -> float:
    return np.int64(bits).view(np.float64)


@element
def _series(x: float, coefficients: tuple[float, ...]) -> float:
    """Horner's rule on the odd and even terms apart, which halves the chain of dependencies."""
    square, upper, lower = x * x, coefficients[0], coefficients[1]
    for term in range(2, len(coefficients) - 1, 2):
        upper = upper * square + coefficients[term]
        lower = lower * square + coefficients[term + 1]
    total = upper * x + lower
    return total * x + coefficients[-1] if len(coefficients) & 1 else total


@element
def _split_exp(x: float) -> tuple[float, int]:
    """`f` and `k` such that exp(x) is (1 + f) * 2**k."""
    rounded = _fma(x, 1 / _LN2[0], _ROUNDER)
    whole = rounded - _ROUNDER
    rest = _fma(whole, -_LN2[1], _fma(whole, -_LN2[0], x))
    return rest + rest * rest * _series(rest, _EXP_SERIES), _bits(rounded) - _bits(_ROUNDER)


@element
def exp(x: float) -> float:
    """The exponential. Scaling in two halves reaches infinity and the subnormal numbers."""
    x = 750.0 if x > 750.0 else x
    fraction, power = _split_exp(-750.0 if x < -750.0 else x)
    half = power >> 1
    return (
        (1 + fraction) * _from_bits((half + 1023) << 52) * _from_bits((power - half + 1023) << 52)
    )


@element
def tanh(x: float) -> float:
    """The hyperbolic tangent, through exp(2x) - 1, which keeps small values exact."""
    fraction, power = _split_exp(40.0 if abs(x) > 20.0 else 2 * abs(x))
    scale = _from_bits((power + 1023) << 52)
    excess = fraction * scale + (scale - 1)
    return math.copysign(excess / (excess + 2), x)


@element
def log(x: float) -> float:
    """The natural logarithm, by the series of 2 artanh((m - 1) / (m + 1))."""
    subnormal = x < 1e-300
    bits = _bits(x * 2.0**100 if subnormal else x)
    power = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = _from_bits(bits - (power << 52))
    ratio = (mantissa - 1) / (mantissa + 1)
    whole = _from_bits(_bits(_ROUNDER) + power) - (_ROUNDER + 100 if subnormal else _ROUNDER)
    square = ratio * ratio
    result = whole * _LN2[0] + ratio * (2 + square * _series(square, _LOG_SERIES))
    special = -math.inf if x == 0 else math.nan if x < 0 else x
    return result if (x > 0) & (x < math.inf) else special


@element
def shifted_sin(x: float, shift: float) -> float:
    """sin(x + shift * pi): the sine for a shift of 0, and the cosine for 0.5."""
    rounded = _fma(x, 1 / _PI[0], shift) + _ROUNDER
    turns = shift - (rounded - _ROUNDER)
    rest = _fma(turns, _PI[2], _fma(turns, _PI[1], _fma(turns, _PI[0], x)))
    square = rest * rest
    result = rest + rest * square * _series(square, _SIN_SERIES)
    return _from_bits(_bits(result) ^ (_bits(rounded) << 63))
