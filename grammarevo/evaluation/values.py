"""Reading what a fitness returns."""

import reprlib
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.scores import MOST_COLUMNS

EXACT = 2**53  # floats hold every integer up to this


class BadScoreError(Exception):
    """The fitness returned something that is no score."""

    def __init__(self, value: Any, wanted: str) -> None:
        super().__init__(f"The fitness returned {reprlib.repr(value)}. It must return {wanted}.")
        self.returned = type(value).__name__


class MaskedError(Exception):
    """The fitness returned a masked value, whose hidden data mean nothing."""


def read_value(
    value: Any, objectives: int, aggregate: Callable[[Floats], Any] | None
) -> tuple[float, Floats | None]:
    """The fitness in a value, and its errors or objectives if it has any. An integer stays one."""
    wanted = "a number, or one error for each test case"
    if objectives:
        wanted = f"{objectives} numbers, one for each objective"
    if isinstance(value, str | bytes | Mapping | None):
        raise BadScoreError(value, wanted)
    if hasattr(value, "__next__"):
        value = list(value)
    _refuse_masked(value)
    try:
        given = np.asarray(value)
        numeric = given.dtype.kind in "biuf" or all(map(_is_number, given.ravel().tolist()))
    except ValueError:  # rows of different lengths
        numeric = False
    if not numeric or given.size == 0 or given.size != max(given.shape, default=1):
        raise BadScoreError(value, wanted)
    if given.ndim == 0 and (not objectives or given != given):
        return _number(given.item()), None
    if objectives and given.size != objectives:
        raise BadScoreError(value, wanted)
    given = given.ravel()
    if given.dtype == object:
        row = np.array([as_float(each) for each in given.tolist()])
    else:
        row = given.astype(np.float64)
    total = float(np.add.reduce(row)) if len(row) > 64 else sum(row.tolist())
    if aggregate and not objectives:
        total = aggregate(row)
        _refuse_masked(total)
        if not _is_number(total):
            raise BadScoreError(total, "a number from aggregate(errors)")
        total = _number(total)
    elif objectives or abs(total) >= EXACT:
        # NumPy may have rounded a list's integers already.
        terms = value if isinstance(value, list | tuple) else given.tolist()
        terms = terms[:1] if objectives else terms
        if total == total and all(isinstance(each, Integral) for each in terms):
            total = sum(map(int, terms))
        elif total == total and objectives:
            total = float(row[0])
    if len(row) > MOST_COLUMNS:
        row = np.add.reduceat(row, np.arange(MOST_COLUMNS) * len(row) // MOST_COLUMNS)
    return total, row


def as_float(number: Any) -> float:
    """A number as a float, which is infinite if it is too large."""
    try:
        return float(number)
    except OverflowError:
        return np.inf if number > 0 else -np.inf


def as_matrix(count: int, rows: dict[int, Floats]) -> tuple[Floats | None, Integers | None]:
    """The rows of errors of so many calls, and their lengths if those differ.

    A call with no row gave a plain number. That is a penalty: worst on every case.
    """
    if not rows:
        return None, None
    lengths = set(map(len, rows.values()))
    errors = np.full((count, max(lengths)), np.nan)
    if len(lengths) == 1:
        errors[list(rows)] = list(rows.values())
        return errors, None
    widths = np.zeros(count, np.int64)
    for index, row in rows.items():
        errors[index, : len(row)], widths[index] = row, len(row)
    return errors, widths


def _number(value: Any) -> float:
    return int(value) if isinstance(value, Integral) else as_float(value)


def _refuse_masked(value: Any) -> None:
    # In a list, NumPy itself turns a masked number into NaN.
    if isinstance(value, np.ndarray) and np.any(getattr(value, "mask", False)):
        raise MaskedError("The fitness returned a masked value.")


def _is_number(value: Any) -> bool:
    text_or_complex = isinstance(value, str | complex | np.complexfloating | np.ndarray)
    return isinstance(value, Real) or (hasattr(value, "__float__") and not text_or_complex)
