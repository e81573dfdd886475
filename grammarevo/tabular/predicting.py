"""A saved model applied to a new table, and the CSV that comes of it."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np

from grammarevo.storage.formats import inert
from grammarevo.tabular.fit import Fit
from grammarevo.tabular.reading.columns import Kind
from grammarevo.tabular.reading.table import find_column, read_table

_ROWS_AT_ONCE = 20_000


def predict_table(
    fit: Fit,
    path: Path,
    keep: Sequence[str] = (),
    size: int | None = None,
    decimal: str | None = None,
) -> tuple[list[tuple[str, np.ndarray]], list[str]]:
    """The output's columns, with a row for each of the table's, and notes for the user.

    The table needs only the columns that the formula reads. Where the formula has no value, or
    the table's row is empty, the cells are empty.
    """
    model = fit.of_size(size)
    used, encoding = model.used_inputs(), model.encoding
    kinds: dict[str, Kind] = {
        encoding.inputs[place].column: encoding.inputs[place].kind for place in used
    }
    table = read_table(path, kinds=kinds, others="skip", decimal=decimal, fitted=fit.notation)
    notes, empty = table.attrs.pop("notes"), table.attrs.pop("empty_lines")
    table = table.rename(columns={find_column(name, list(table)): name for name in kinds})
    notes += encoding.gaps(table, used)
    outputs = model.outputs(encoding.apply(table, only=used))
    values = {"prediction": model.predictions(outputs)}
    if model.classes:
        values["prediction"] = np.array(model.classes, dtype=object)[values["prediction"]]
        for label, column in zip(model.classes, model.estimates(outputs).T):
            values[f"probability of {label}"] = column
    if (undefined := model.undefined(outputs)).any():
        values = {name: np.where(undefined, None, each) for name, each in values.items()}  # type: ignore[call-overload]
        notes.append(
            f"The formula has no value in {undefined.sum():,} row(s), first on line "
            f"{table.index[undefined.argmax()]}. Their predictions are empty."
        )
    columns = [*_kept(path, keep), *values.items()]
    if empty:
        places = np.searchsorted(table.index, empty)
        columns = [(name, np.insert(each.astype(object), places, "")) for name, each in columns]
        notes.append(
            f"{len(empty):,} row(s) are empty, first on line {empty[0]}. Their predictions are too."
        )
    return columns, notes


def write_csv(columns: Sequence[tuple[str, np.ndarray]], stream: IO[str]) -> None:
    """Write columns so that a spreadsheet runs none of their text as a formula."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(inert(name) for name, _ in columns)
    for start in range(0, len(columns[0][1]), _ROWS_AT_ONCE):
        pieces = (values[start : start + _ROWS_AT_ONCE].tolist() for _, values in columns)
        writer.writerows(zip(*(map(inert, piece) for piece in pieces)))


def _kept(path: Path, keep: Sequence[str]) -> list[tuple[str, np.ndarray]]:
    """Columns to copy, as they were written. A formula may read the same ones as numbers."""
    if not keep:
        return []
    table = read_table(path, kinds=dict.fromkeys(keep, "raw"), others="skip")
    return [(name, column.to_numpy(dtype=object)) for name, column in table.items()]
