"""The cells of a CSV, TSV or xlsx file as text, and where its header is."""

import csv
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, compress, islice
from pathlib import Path
from statistics import median_high
from typing import Any, NamedTuple

import numpy as np

from grammarevo.errors import InputError, require

HEAD_ROWS = 1000
# On a tie the earlier wins: commas turn up inside the numbers of files separated otherwise.
_SEPARATORS = "\t;|,"
_WORKBOOKS = (".xlsx", ".xlsm")


class NumberCell(str):
    """A workbook's true number, as Python writes it. The table's decimal mark does not apply."""

    __slots__ = ()


class Row(NamedTuple):
    """The cells that start on one line of the file."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """How many cells hold something."""
        return sum(bool(cell.strip()) for cell in self.cells)


class Block(NamedTuple):
    """Some rows: the line of each, and their cells column by column."""

    lines: np.ndarray
    columns: list[Any]


class Workbook:
    """Hands out the rows of a workbook's first sheet."""

    separator = None

    def __init__(self, path: Path, notes: list[str]) -> None:
        rows = _workbook_rows(path, notes)
        self.empty_lines = [row.line for row in rows if not _holds_something(row.cells)]
        self._rows = (row for row in rows if _holds_something(row.cells))

    def rows(self, count: int) -> list[Row]:
        """The next rows that are not empty."""
        return list(islice(self._rows, count))

    def regular_block(self, count: int, numeric: Sequence[bool]) -> None:
        """A workbook is only read by rows."""


class TextFile:
    """Hands out the rows of a CSV or TSV file."""

    def __init__(self, path: Path) -> None:
        self._file, self._lines_read = _lines(path), 0
        self._ahead = list(islice(self._file, HEAD_ROWS))
        if any("\0" in line for line in self._ahead[:1]):
            raise InputError("This is not UTF-8 text. Save it as CSV UTF-8 or as xlsx.")
        self.separator = _separator(self._ahead)
        self.empty_lines: list[int] = []  # of the rows that were passed over so far

    def rows(self, count: int) -> list[Row]:
        """The next rows that are not empty."""
        lines: Iterator[str] = chain(self._ahead, self._file)
        if self.separator == " ":
            lines = map(str.strip, lines)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        rows, line = list[Row](), self._lines_read + 1
        try:
            while len(rows) < count and (cells := next(reader, None)) is not None:
                if _holds_something(cells):
                    rows.append(Row(line, cells))
                else:
                    self.empty_lines.append(line)
                line = self._lines_read + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"Line {line} can't be split into cells ({error}). Check its quotation marks."
            ) from None
        self._advance(reader.line_num)
        return rows

    def regular_block(self, count: int, numeric: Sequence[bool]) -> Block | None:
        """The next lines by NumPy's reader, which makes no Python object of a number.

        Each line must be one whole row, with finite numbers in the `numeric` places. If not,
        the lines are left for `rows`, which can say what is odd about them.
        """
        self._ahead += islice(self._file, max(count - len(self._ahead), 0))
        text = "".join(self._ahead)
        if not any(numeric) or not text.strip() or text.count('"') % 2 or ' "' in text:
            return None
        types = np.dtype([("", float if number else object) for number in numeric])
        try:
            block = np.loadtxt(
                self._ahead, types, comments=None, delimiter=self.separator, quotechar='"', ndmin=1
            )
        except ValueError:
            return None
        columns = [block[field].copy() for field in types.names or ()]
        finite = (np.isfinite(column).all() for column in compress(columns, numeric))
        if len(block) != len(self._ahead) or not all(finite):
            return None
        lines = self._lines_read + 1 + np.arange(len(block))
        self._advance(len(block))
        return Block(lines, columns)

    def _advance(self, lines: int) -> None:
        del self._ahead[:lines]
        self._lines_read += lines


def read_sheet(path: Path, notes: list[str]) -> Workbook | TextFile:
    """Start to read a file."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers", ".parquet"):
        raise InputError("This kind of file can't be read. Save it as CSV or xlsx.")
    return Workbook(path, notes) if path.suffix.lower() in _WORKBOOKS else TextFile(path)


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
        notes.append(
            f"Of the workbook's {len(names)} sheets, only the first is read: {names[0]!r}. "
            "To use another, move it to the front."
        )
    return [
        Row(line, ["" if pandas.isna(value) else _cell(value) for value in values])
        for line, values in enumerate(cells.itertuples(index=False, name=None), 1)
    ]


def _cell(value: Any) -> str:
    return NumberCell(value) if isinstance(value, float) else str(value)


def _holds_something(cells: Sequence[str]) -> bool:
    """A row of dashes is a ruled line, and as good as empty."""
    return bool("".join(cells).replace("-", "").strip())
