"""Elementary functions without branches or calls, so that loops over them vectorise.

Each reduces its argument to a short interval and sums a series there, to within a few ulp. They
take float64 or float32, and work in that precision.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from grammarevo.programs.kernels import element, intrinsic

_PI = 3.141592653589793, 1.2246467991473532e-16, -2.9947698097183397e-33
_LN2 = 0.6931471805599453, 2.3190468138462996e-17


class Format(NamedTuple):
    """The constants for one precision, in that precision, so that nothing is widened."""

    mantissa: int  # bits
    bias: int
    one: Any
    rounder: Any  # adding it rounds to a whole number, which is then in the low bits
    largest_power: Any  # of e, past which every result is infinite or 0
    largest_angle: Any  # past which three parts of pi are too few
    smallest_normal: Any
    special: tuple[Any, ...]  # what the logarithm gives for infinity and for a negative number
    sqrt_half: Any
    pi: tuple[Any, ...]  # three parts, then the reciprocal
    ln2: tuple[Any, ...]  # two parts, then the reciprocal
    exp_series: tuple[Any, ...]
    sin_series: tuple[Any, ...]
    log_series: tuple[Any, ...]


def _parts(real: type, parts: tuple[float, ...]) -> tuple[Any, ...]:
    """A sum of floats as a sum of as many of this precision, then its reciprocal."""
    found: list[Any] = []
    for _ in parts:
        found.append(real(math.fsum([*parts, *(-float(each) for each in found)])))
    return *found, real(1 / parts[0])


def _format(real: Any, angle: float, exp_terms: int, sin_terms: int, log_terms: int) -> Format:
    limits = np.finfo(real)
    return Format(
        limits.nmant,
        limits.maxexp - 1,
        real(1),
        real(1.5 * 2**limits.nmant),
        real(2 - math.log(limits.smallest_subnormal)),
        real(angle),
        limits.smallest_normal,
        (real(math.inf), real(math.nan)),
        real(math.sqrt(0.5)),
        _parts(real, _PI),
        _parts(real, _LN2),
        tuple(real(1 / math.factorial(term + 1)) for term in range(exp_terms, 0, -1)),
        tuple(
            real((-1) ** term / math.factorial(2 * term + 1)) for term in range(sin_terms, 0, -1)
        ),
        tuple(real(2 / (2 * term + 1)) for term in range(log_terms, 0, -1)),
    )


_FORMATS = {64: _format(np.float64, 1e13, 11, 10, 9), 32: _format(np.float32, 1e5, 5, 5, 3)}


def format_of(x: float) -> Format:
    """The constants for the precision of `x`."""
    return _FORMATS[8 * np.asarray(x).itemsize]


@overload(format_of, jit_options={"forceinline": True})
def _compiled_format_of(x):  # type: ignore[no-untyped-def]  # Numba wants the lambda's signature
    constants = _FORMATS[x.bitwidth]
    return lambda x: constants


@intrinsic
def _fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, rounded once."""
    return a(a, a, a), lambda context, builder, signature, values: builder.fma(*values)


@intrinsic
def _bits(_: Any, x: Any) -> Any:
    """A float's bits, as an integer of its width."""
    return types.Integer.from_bitwidth(x.bitwidth)(x), _reinterpret


@intrinsic
def _from_bits(_: Any, bits: Any, like: Any) -> Any:
    """The float with these low bits, in the precision of `like`."""
    return like(types.Integer.from_bitwidth(like.bitwidth), like), _reinterpret


def _reinterpret(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(values[0], context.get_value_type(signature.return_type))


@element
def _series(x: float, coefficients: tuple[float, ...]) -> float:
    total = coefficients[0]
    for term in range(1, len(coefficients)):
        total = total * x + coefficients[term]
    return total


@element
def _power_of_two(low_bits: int, like: float) -> float:
    form = format_of(like)
    return _from_bits((low_bits + form.bias) << form.mantissa, like)


@element
def _split_exp(x: float) -> tuple[float, int]:
    """`f`, and bits that end in `k`, such that exp(x) is (1 + f) * 2**k."""
    form = format_of(x)
    rounded = _fma(x, form.ln2[-1], form.rounder)
    whole = form.rounder - rounded
    rest = _fma(whole, form.ln2[1], _fma(whole, form.ln2[0], x))
    return rest + rest * rest * _series(rest, form.exp_series), _bits(rounded)


@element
def exp(x: float) -> float:
    """The exponential. Scaling in two halves reaches infinity and the subnormal numbers."""
    largest = format_of(x).largest_power
    x = largest if x > largest else x
    fraction, power = _split_exp(-largest if x < -largest else x)
    half = _power_of_two(power >> 1, x)
    return (fraction * half + half) * _power_of_two(power - (power >> 1), x)


@element
def tanh(x: float) -> float:
    """The hyperbolic tangent, through exp(2x) - 1, which keeps small values exact."""
    form, twice = format_of(x), abs(x + x)
    flat = form.largest_power * form.sqrt_half
    fraction, power = _split_exp(flat if twice > flat else twice)
    scale = _power_of_two(power, x)
    excess = fraction * scale + (scale - form.one)
    return math.copysign(excess / (excess + (form.one + form.one)), x)


@element
def log(x: float) -> float:
    """The natural logarithm, by the series of 2 artanh((m - 1) / (m + 1))."""
    form = format_of(x)
    subnormal, one = x < form.smallest_normal, form.one
    bits = _bits(x * _power_of_two(form.mantissa, x) if subnormal else x)
    power = _bits(_from_bits(bits - _bits(form.sqrt_half), x)) >> form.mantissa
    mantissa = _from_bits(bits - (power << form.mantissa), x)
    ratio = (mantissa - one) / (mantissa + one)
    origin = _from_bits(_bits(form.rounder) + form.mantissa, x) if subnormal else form.rounder
    whole = _from_bits(_bits(form.rounder) + power, x) - origin
    square = ratio * ratio
    result = whole * form.ln2[0] + ratio * ((one + one) + square * _series(square, form.log_series))
    infinity, nan = form.special
    result = result if x < infinity else x
    return result if x > one - one else -infinity if x == one - one else nan


@element
def shifted_sin(x: float, shift: float) -> float:
    """sin(x + shift * pi): the sine for a shift of 0, and the cosine for 0.5."""
    form = format_of(x)
    rounded = _fma(x, form.pi[-1], shift) + form.rounder
    turns = shift - (rounded - form.rounder)
    rest = _fma(turns, form.pi[2], _fma(turns, form.pi[1], _fma(turns, form.pi[0], x)))
    square = rest * rest
    result = rest + rest * square * _series(square, form.sin_series)
    sign = _bits(rounded) << (63 if form.mantissa > 32 else 31)
    return _from_bits(_bits(result) ^ sign, x)
