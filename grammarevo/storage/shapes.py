"""Declared shapes of JSON data, and a check that names the first key that does not fit.

A shape is one of these:

- a dict of shapes: an object with those keys, and perhaps others;
- a list of one shape: a list of any length;
- a tuple of shapes: a list of just those;
- an instance of a class below.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from grammarevo.errors import excerpt

Shape = Any
Key = str | int
LARGEST_FLOAT = sys.float_info.max
LARGEST_COUNT = 2**63 - 1


class ShapeError(ValueError):
    """The value at a path of keys is wrong. `fault` completes a sentence about it."""

    def __init__(self, fault: str, *keys: Key) -> None:
        self.fault, self.keys = fault, keys

    def __str__(self) -> str:
        parts = (f".{key}" if str(key).isidentifier() else f"[{_shown(key)}]" for key in self.keys)
        return f"{''.join(parts).removeprefix('.') or 'its content'} {self.fault}"


@dataclass(frozen=True)
class Value:
    """A single value that passes a test."""

    description: str
    accepts: Callable[[Any], bool]


@dataclass(frozen=True)
class Nullable:
    """Null, or this shape."""

    shape: Shape


@dataclass(frozen=True)
class Omissible:
    """The shape of a key that may be absent."""

    shape: Shape


@dataclass(frozen=True)
class ByName:
    """An object with any keys, whose values have this shape."""

    shape: Shape


@dataclass(frozen=True)
class AtLeastOne:
    """A list of this shape that is not empty."""

    shape: Shape


@dataclass(frozen=True)
class Depending:
    """A shape that is chosen by looking at the value."""

    choose: Callable[[Any], Shape]


def is_number(value: Any, low: float = -LARGEST_FLOAT, high: float = LARGEST_FLOAT) -> bool:
    """Whether a value is a number in range. Truth values, NaN and infinity are not."""
    return type(value) in (int, float) and low <= value <= high


def number(low: float, high: float = LARGEST_FLOAT) -> Value:
    """A number in range."""
    span = f"of at least {low:g}" if high == LARGEST_FLOAT else f"from {low:g} to {high:g}"
    return Value(f"a number {span}", lambda value: is_number(value, low, high))


def whole(low: int, high: int = LARGEST_COUNT) -> Value:
    """A whole number in range."""
    span = f"from {low:,} to {'2**63 - 1' if high == LARGEST_COUNT else f'{high:,}'}"
    return Value(
        f"a whole number {span}", lambda value: type(value) is int and low <= value <= high
    )


def word(*words: str) -> Value:
    """One of these texts."""
    return Value(f"one of {', '.join(words)}", lambda value: value in words)


def either(*values: Value) -> Value:
    """A value that passes any of these tests."""
    description = ", or ".join(each.description for each in values)
    return Value(description, lambda value: any(each.accepts(value) for each in values))


def _any_shape(value: Any) -> Shape:
    if isinstance(value, dict | list):
        return ByName(ANYTHING) if isinstance(value, dict) else [ANYTHING]
    return _STRICT


def _encodable(value: Any) -> bool:
    return isinstance(value, str) and value.encode(errors="replace").decode() == value


_STRICT = Value("finite", lambda value: not isinstance(value, float) or is_number(value))
ANYTHING = Depending(_any_shape)
TEXT = Value("text", lambda value: isinstance(value, str))
UNICODE = Value("valid Unicode text", _encodable)
FLAG = Value("true or false", lambda value: isinstance(value, bool))
NUMBER = Value("a finite number", is_number)
COUNT = whole(0)
SEED = Value("a whole number from 0 to 1e4000", lambda v: type(v) is int and 0 <= v <= 10**4000)


def check(value: Any, shape: Shape, *keys: Key) -> None:
    """Raise a ShapeError unless the value, which stands at `keys`, has the shape."""
    match shape:
        case Value(description, accepts):
            _expect(accepts(value), description, value, keys)
        case Nullable(inner):
            if value is not None:
                check(value, inner, *keys)
        case Omissible(inner):
            check(value, inner, *keys)
        case Depending(choose):
            check(value, choose(value), *keys)
        case AtLeastOne(inner):
            check(value, [inner], *keys)
            require(value, "must not be empty", *keys)
        case ByName(inner):
            _expect(isinstance(value, dict), "an object", value, keys)
            for name, each in value.items():
                check(each, inner, *keys, name)
        case dict():
            _expect(isinstance(value, dict), "an object", value, keys)
            for name, inner in shape.items():
                require(name in value or isinstance(inner, Omissible), "is missing", *keys, name)
            for name, each in value.items():
                check(each, shape.get(name, ANYTHING), *keys, name)
        case list():
            _expect(isinstance(value, list), "a list", value, keys)
            for place, each in enumerate(value):
                check(each, shape[0], *keys, place)
        case tuple():
            _expect(isinstance(value, list), "a list", value, keys)
            require_length(value, len(shape), *keys)
            for place, (each, inner) in enumerate(zip(value, shape)):
                check(each, inner, *keys, place)
        case _:
            raise NotImplementedError(f"{shape!r} is not a shape")


def require(condition: Any, fault: str, *keys: Key) -> None:
    """Check what no shape can say, such as that two keys agree."""
    if not condition:
        raise ShapeError(fault, *keys)


def require_length(items: list[Any], length: int, *keys: Key, like: str = "") -> None:
    """Check a list's length. `like` names the key that decides it."""
    if len(items) != length:
        reason = f", to match {like}" * bool(like)
        raise ShapeError(f"must have length {length:,}{reason}, not {len(items):,}", *keys)


def _expect(fits: bool, description: str, value: Any, keys: tuple[Key, ...]) -> None:
    if not fits:
        raise ShapeError(f"must be {description}, not {_shown(value)}", *keys)


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    if type(value) is int and not is_number(value):
        return "a number that large"
    return excerpt(json.dumps(value), 40)
