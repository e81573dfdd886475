"""A table file, sorted into what to predict, what from, and which rows belong together."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from grammarevo.errors import InputError
from grammarevo.tabular.reading.columns import Kind, loosely
from grammarevo.tabular.reading.marks import Notation
from grammarevo.tabular.reading.table import find_column, read_table

FEWEST_ROWS = 3
_FEW_VALUES = 10


class Dataset(NamedTuple):
    """`rows` are the places of the rows that have a target. `groups` numbers each one's group."""

    name: str
    table: Any
    target: Any
    task: str
    rows: np.ndarray
    groups: np.ndarray | None
    notes: list[str]
    notation: Notation

    @property
    def strata(self) -> np.ndarray:
        """For each of `rows`, a number for its class."""
        if self.task == "regression":
            return np.zeros(len(self.rows), dtype=int)
        return self.target.iloc[self.rows].factorize(sort=True)[0]


def read_dataset(
    path: Path,
    target: str,
    *,
    task: str | None = None,
    drop: Sequence[str] = (),
    groups: str | None = None,
    categories: Sequence[str] = (),
    decimal: str | None = None,
) -> Dataset:
    """Read a table. Unless `task` says otherwise, text or two values make a target classes."""
    if loosely(target) == loosely(groups or "") or target in drop:
        raise InputError(f"{target!r} is the target, so it can't be in --drop or --groups too.")
    kinds: dict[str, Kind] = {target: "number" if task == "regression" else "auto"}
    kinds |= dict.fromkeys(categories, "text")
    kinds |= dict.fromkeys(drop, "skip")
    if groups is not None:
        kinds[groups] = "text"
    table = read_table(path, kinds=kinds, decimal=decimal)
    notes, notation = table.attrs["notes"], table.attrs["notation"]
    table.attrs.clear()  # pandas copies them at every step
    column = table.pop(find_column(target, list(table)))
    rows = np.flatnonzero(column.notna())
    if len(rows) < FEWEST_ROWS:
        raise InputError(
            f"{path}: Only {len(rows)} row(s) have a {column.name!r}. A fit needs {FEWEST_ROWS}."
        )
    if len(rows) < len(column):
        notes.append(f"{len(column) - len(rows):,} row(s) with no {column.name!r} were left out.")
    task = _task(column, task, notes)
    if task == "classification" and column.dtype == float and (column.dropna() % 1 == 0).all():
        column = column.astype("Int64") if column.abs().max() < 2**53 else column
    codes = None if groups is None else _groups(table.pop(find_column(groups, list(table))), rows)
    return Dataset(path.name, table, column, task, rows, codes, notes, notation)


def _task(target: Any, task: str | None, notes: list[str]) -> str:
    if target.dtype.kind == "M":
        raise InputError(f"{target.name!r} holds dates. A target is numbers or classes.")
    count, numeric = target.nunique(), target.dtype == float
    if count == 1:
        raise InputError(f"{target.name!r} is the same in every row, so there is nothing to fit.")
    if task == "regression" and not numeric:
        raise InputError(f"{target.name!r} is in --categories, so it can't be regressed on.")
    if task is None and numeric and 2 < count <= min(_FEW_VALUES, target.count() / 3):
        notes.append(
            f"{target.name!r} has only {count} values, and was taken as a quantity. If they are "
            "classes, give --task classification."
        )
    return task or ("regression" if numeric and count > 2 else "classification")


def _groups(column: Any, rows: np.ndarray) -> np.ndarray:
    # Two spellings of one group would put it on both sides of a split.
    codes = column.iloc[rows].map(loosely, na_action="ignore").factorize()[0]
    if (codes < 0).any():
        line = column.index[rows[codes.argmin()]]
        raise InputError(f"Line {line} has no {column.name!r}. With --groups, each row needs one.")
    if not codes.any():
        raise InputError(f"{column.name!r} is the same in every row, so no group can be held out.")
    return codes
