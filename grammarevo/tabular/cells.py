"""The cells of a CSV, TSV or xlsx file as text, and where its header is."""

import csv
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from statistics import median_high
from typing import NamedTuple

from grammarevo.errors import InputError, require

HEAD_ROWS = 1000
# On a tie the earlier wins: commas turn up inside the numbers of files separated otherwise.
_SEPARATORS = "\t;|,"
_WORKBOOKS = (".xlsx", ".xlsm")


class Row(NamedTuple):
    """The cells that start on one line of the file."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """How many cells hold something."""
        return sum(bool(cell.strip()) for cell in self.cells)


class Sheet(NamedTuple):
    """A file's rows that are not empty. A workbook has no separator."""

    separator: str | None
    rows: Iterator[Row]


def read_sheet(path: Path, notes: list[str]) -> Sheet:
    """Start to read a file."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers", ".parquet"):
        raise InputError("This kind of file can't be read. Save it as CSV or xlsx.")
    if path.suffix.lower() in _WORKBOOKS:
        return Sheet(None, iter(_workbook_rows(path, notes)))
    lines = _lines(path)
    head = list(islice(lines, HEAD_ROWS))
    if any("\0" in line for line in head[:1]):
        raise InputError("This is not UTF-8 text. Save it as CSV UTF-8 or as xlsx.")
    separator = _separator(head)
    return Sheet(separator, _text_rows(chain(head, lines), separator))


def header_position(head: Sequence[Row]) -> int:
    """Which of the first rows names the columns. Titles and notes above it are narrower."""
    usual = median_high(row.filled for row in head[len(head) // 2 :])
    width = median_high(len(row.cells) for row in head[len(head) // 2 :])
    for position, row in enumerate(head):
        # Data frames are saved with no name over their row labels.
        named = row.filled + (not row.cells[0].strip() and row.filled > 1)
        if named >= usual and row.filled >= min(width, 2):
            above = head[position - 1] if position else None
            has_numbers = any(cell.strip().lstrip("-")[:1].isdigit() for cell in row.cells[1:])
            if above and has_numbers and above.filled > max(usual / 2, 1):
                return position - 1 if above.line == row.line - 1 else position
            return position
    return 0


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from file
    except OSError as error:
        raise InputError(f"This file can't be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError("This is not UTF-8 text. Save it as CSV UTF-8 or as xlsx.") from None


def _separator(lines: Sequence[str]) -> str:
    """The separator that splits the most lines into one number of cells."""

    def regular_rows(separator: str) -> int:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            widths = Counter(len(row) for row in rows if "".join(row).strip())
        except csv.Error:
            return 0
        # A tie goes to the wider rows, since titles are narrow.
        count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
        return count if width > 1 else 0

    best = max(_SEPARATORS, key=regular_rows)
    if regular_rows(best):
        return best
    return " " if regular_rows(" ") == sum(bool(line.strip()) for line in lines) else ","


def _text_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = map(str.strip, lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Line {line} can't be split into cells ({error}). Check its quotation marks."
        ) from None


def _workbook_rows(path: Path, notes: list[str]) -> list[Row]:
    pandas = require("pandas", "tabular")
    require("openpyxl", "tabular")
    try:
        # openpyxl warns about styles and other things that hold no values.
        with warnings.catch_warnings(action="ignore"), pandas.ExcelFile(path, "openpyxl") as book:
            names = book.sheet_names
            cells = book.parse(0, header=None, dtype=object, keep_default_na=False)
    except OSError as error:
        raise InputError(f"This file can't be read: {error.strerror or error}.") from None
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError):
        raise InputError("This is not an xlsx workbook. Save it again as xlsx or CSV.") from None
    if len(names) > 1:
        notes.append(f"Of the workbook's {len(names)} sheets, the first was read: {names[0]!r}.")
    rows = (
        Row(line, ["" if pandas.isna(value) else str(value) for value in values])
        for line, values in enumerate(cells.itertuples(index=False, name=None), 1)
    )
    return [row for row in rows if row.filled]
