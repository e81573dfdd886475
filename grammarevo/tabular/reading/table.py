"""A table file as a data frame."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from grammarevo.errors import InputError, one_of, require, suggest
from grammarevo.tabular.reading.cells import (
    HEAD_ROWS,
    Block,
    Row,
    TextFile,
    Workbook,
    header_position,
    read_sheet,
)
from grammarevo.tabular.reading.columns import (
    MARKS,
    Column,
    Kind,
    OtherMarkError,
    is_number,
    loosely,
    tidy,
)
from grammarevo.tabular.reading.marks import Notation, Witnesses

pd = require("pandas", "tabular")

_CELLS_AT_ONCE = 100_000
_SUMMARIES = frozenset({"total", "totals", "grand total", "sum", "average", "mean"})


def read_table(
    path: str | PathLike[str],
    *,
    kinds: Mapping[str, Kind] | None = None,
    others: Kind = "auto",
    decimal: str | None = None,
    fitted: Notation | None = None,
) -> Any:
    """Read a CSV, TSV or xlsx file into a pandas DataFrame, or say what is wrong with it.

    Numbers are float64, dates are times, and text is categorical; a missing value is NaN. The
    index holds each row's line in the file, and `attrs["notes"]` says what was passed over.
    Empty rows are left out; `attrs["empty_lines"]` has those between the names and the last row.

    `kinds` says how to read some columns, which must exist, and `others` how to read the rest.
    `decimal` is "point" or "comma", for a file whose numbers don't show which. Without it,
    such a file gets the mark of `fitted`, which is the `attrs["notation"]` of an earlier table.
    """
    mark = None if decimal is None else MARKS[one_of("decimal", decimal, MARKS)]
    notes: list[str] = []
    try:
        return _read(Path(path), kinds or {}, others, mark, fitted or Notation(), notes)
    except InputError as error:
        raise InputError(" ".join([f"{path}: {error}", *notes])) from None


def find_column(name: str, headers: Sequence[str]) -> str:
    """The header that `name` means: itself, or the only one that differs in case or spacing."""
    if tidy(name) in headers:
        return tidy(name)
    alike = [header for header in headers if loosely(header) == loosely(name)]
    if len(alike) == 1:
        return alike[0]
    listed = ", ".join(map(repr, headers[:20])) + (", ..." if len(headers) > 20 else "")
    hint = suggest(name, headers)
    if 2 * sum(map(is_number, headers)) >= len(headers):
        hint = " Does the table lack a row of column names?"
    raise InputError(f"There is no column {name!r}.{hint} The columns are {listed}.")


def _read(
    path: Path,
    kinds: Mapping[str, Kind],
    others: Kind,
    mark: str | None,
    fitted: Notation,
    notes: list[str],
) -> Any:
    sheet = read_sheet(path, notes)
    header, head = _split_head(sheet.rows(HEAD_ROWS), notes)
    names = _names(header, head, notes)
    chosen = {find_column(name, list(names.values())): kind for name, kind in kinds.items()}
    wanted = {place: name for place, name in names.items() if chosen.get(name, others) != "skip"}
    read = [place for place in wanted if chosen.get(wanted[place], others) not in ("text", "raw")]
    witnesses = Witnesses(head, names, read)
    certain = mark or witnesses.shown()
    mark = certain or witnesses.likely(fitted, sheet.separator, notes)
    columns = {
        place: Column(name, chosen.get(name, others), mark) for place, name in wanted.items()
    }
    shape = max(names) + 1, len(header.cells)
    try:
        lines = _fill(columns, _block(head, *shape), sheet, *shape)
    except OtherMarkError as error:
        # The first number to show its mark came late, and overrules the guess.
        if not certain and path.is_file():
            notes.clear()
            with suppress(OtherMarkError):
                return _read(path, kinds, others, error.mark, fitted, notes)
        raise
    values = {column.name: column.finish() for column in columns.values()}
    table = pd.DataFrame(values, index=pd.Index(lines, name="line"), copy=False)
    _refuse_totals(table)
    empty = np.array(sheet.empty_lines, dtype=int)
    empty = empty[(header.line < empty) & (empty < lines[-1])]
    table.attrs.update(notes=notes, notation=witnesses.notation(mark), empty_lines=empty.tolist())
    return table


def _split_head(head: list[Row], notes: list[str]) -> tuple[Row, list[Row]]:
    if not head:
        raise InputError("The table is empty.")
    position = header_position(head)
    header = head[position]
    if all(is_number(cell) for cell in header.cells if cell.strip()):
        raise InputError(
            f"Line {header.line} holds only numbers. Put a row of column names above it."
        )
    if position + 1 == len(head):
        raise InputError(f"There are no rows below the column names on line {header.line}.")
    if position:
        notes.append(f"The column names are on line {header.line}; what is above was skipped.")
    return header, head[position + 1 :]


def _names(header: Row, head: Sequence[Row], notes: list[str]) -> dict[int, str]:
    """The name at each place that has one."""
    names = {place: tidy(cell) for place, cell in enumerate(header.cells) if cell.strip()}
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise InputError(
                f"Line {header.line}: {count} columns are named {name!r}. Give each its own "
                "name, in one row of column names."
            )
    for place in range(len(header.cells)):
        if place not in names and any("".join(row.cells[place:][:1]).strip() for row in head):
            notes.append(f"Column {place + 1} has no name, so it was left out.")
    return names


def _fill(
    columns: Mapping[int, Column], head: Block, sheet: Workbook | TextFile, named: int, width: int
) -> np.ndarray:
    """Hand all the rows to the columns, and return their lines."""
    all_lines, block, count = [], head, max(HEAD_ROWS, _CELLS_AT_ONCE // width)
    while len(block.lines):
        for place, column in columns.items():
            column.add(block.columns[place], block.lines)
        all_lines.append(block.lines)
        numeric = [place in columns and columns[place].regular for place in range(width)]
        block = sheet.regular_block(count, numeric) or _block(sheet.rows(count), named, width)
    return np.concatenate(all_lines)


def _block(rows: Sequence[Row], named: int, width: int) -> Block:
    for line, cells in rows:
        if len(cells) != width and (len(cells) < named or "".join(cells[width:]).strip()):
            raise InputError(
                f"Line {line}, which starts {cells[0][:40]!r}, has {len(cells)} cell(s), but "
                f"there are {named} columns. Delete it if it holds no data. Otherwise give "
                "it one cell a column, with quotes around any that contains the separator."
            )
    return Block(np.array([row.line for row in rows]), list(zip(*(row.cells for row in rows))))


def _refuse_totals(table: Any) -> None:
    """A spreadsheet's last row often sums up the rest, and would pass for an outlier."""
    if len(table) < 4:
        return
    labelled, sums = False, []
    for _, column in table.items():
        last = column.iloc[-1]
        if isinstance(last, str):
            labelled |= loosely(last).rstrip(":") in _SUMMARIES and (column == last).sum() == 1
        elif column.dtype == float and not np.isnan(last):
            above = column.to_numpy()[:-1]
            telling = last != 0 and np.count_nonzero(above) > 2
            sums.append(telling and np.isclose(np.nansum(above), last, rtol=1e-6, atol=0))
    if labelled or (sum(sums) > 1 and 2 * sum(sums) >= len(sums)):
        raise InputError(f"Line {table.index[-1]} sums up the rows above it. Delete that line.")
