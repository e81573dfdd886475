"""Settings and sweeps as they are typed: `NAME=VALUE`."""

import ast
import re
from collections.abc import Iterable
from typing import Any

from grammarevo.errors import InputError


def read_settings(pairs: Iterable[str]) -> dict[str, Any]:
    """`NAME=VALUE` pairs. A value is a Python literal, true, false or none; or else it is text."""
    settings = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals or not name.strip():
            raise InputError(f"Expected NAME=VALUE, not {pair!r}.")
        word = text.strip().capitalize()
        try:
            value = ast.literal_eval(word if word in ("True", "False", "None") else text)
        except (ValueError, SyntaxError):
            value = text
        settings[name.strip().replace("-", "_")] = value
    return settings


def read_sweeps(pairs: Iterable[str]) -> dict[str, Any]:
    """`NAME=1..10` or `NAME=a,b,c`, as each name's values."""
    sweeps: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals or not text.strip():
            raise InputError(f"For a sweep, write NAME=1..10 or NAME=a,b,c, not {pair!r}.")
        ends = re.fullmatch(r"(-?\d+)\.\.(-?\d+)", text.strip())
        read = [read_settings([f"{name}={each.strip()}"]).popitem() for each in text.split(",")]
        if (name := read[0][0]) in sweeps:
            raise InputError(f"{name} is swept twice. List its values once, as in a,b,c.")
        sweeps[name] = range(int(ends[1]), int(ends[2]) + 1) if ends else [each for _, each in read]
    return sweeps
