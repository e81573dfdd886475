"""What a column's cells mean: numbers, dates or categories. Anything doubtful is refused."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from grammarevo.errors import InputError, excerpt, require
from grammarevo.tabular.reading.cells import NumberCell

pd = require("pandas", "tabular")

Kind = Literal["auto", "number", "date", "text", "raw", "skip"]

MARK_NAMES = {".": "point", ",": "comma"}
MARKS = {name: mark for mark, name in MARK_NAMES.items()}

_MISSING = frozenset({"", "na", "n/a", "nan", "null", "?", "#n/a", "<na>"})
# Among words, these could be categories.
_NO_NUMBER = _MISSING | {"none", "-", ".", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(\d+(\{mark}\d*)?|\{mark}\d+)([eE][-+]?\d+)?"
        rf"|[-+]?[1-9]\d{{0,2}}(?P<gap>[{gap} '])\d{{3}}((?P=gap)\d{{3}})*(\{mark}\d*)?"
    )
    for mark, gap in ((".", ","), (",", "."))
}
_DRESSED_NUMBER = re.compile(r"[-+]?[$€£¥(<>~]? ?[-+]?\d[\d.,]*( ?[%€$£)-]| [^\W\d]\S*| ?°\w?)?")
_WHOLE = re.compile(r"^(-?\d+)\.0+$")
_ISO_DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?([T ]\d.*)?")
_OTHER_DATE = re.compile(r"\d\d?([-/.])\d\d?\1\d{2,4}( \d.*)?|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}")
_OTHERWISE = " Or name the column in --categories, to take its values as they are, or in --drop."


def tidy(text: str) -> str:
    """A name or a category without the differences that can't be seen."""
    return unicodedata.normalize("NFC", text).strip()


def loosely(text: str) -> str:
    """What is left of a name or a category when letter case and spacing are ignored."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def category_text(value: Any) -> str | None:
    """The one spelling of a value that is used as a category; None if it means "missing"."""
    text = _WHOLE.sub(r"\1", tidy(str(value)))
    if text.lower() in _MISSING:
        return None
    return text.lower() if text.lower() in ("true", "false") else text


def is_number(text: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return bool(possible_marks(text))


def possible_marks(text: str) -> list[str]:
    """The decimal marks with which a cell is a number."""
    plain = _plain(text)
    return [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(plain)]


class OtherMarkError(InputError):
    """A number can only have `mark`, which is not the one that its column was read with."""

    mark: str


class _Distinct(NamedTuple):
    """Some cells as their distinct texts, the first line of each, and which one each cell is."""

    texts: list[str]
    lines: np.ndarray
    codes: np.ndarray


def _distinct(cells: Sequence[str], lines: np.ndarray) -> _Distinct:
    codes, texts = pd.factorize(np.array(cells, dtype=object))
    return _Distinct(list(map(tidy, texts)), lines[np.unique(codes, return_index=True)[1]], codes)


class Column:
    """Gathers one column, some rows at a time, so that its text is never all in memory."""

    def __init__(self, name: str, kind: Kind, mark: str | None, unit: str = "Line") -> None:
        self.name, self.kind, self.mark, self.unit = name, kind, mark, unit
        self.regular = False  # whether the last cells were all numbers as Python writes them
        self._guessed = kind == "auto"
        self._otherwise = _OTHERWISE if self._guessed else ""
        self._pieces: list[np.ndarray] = []
        self._waiting: list[_Distinct] = []  # "none" may yet be a category, or a missing number
        self._categories: dict[str, int] = {}
        self._spellings: dict[str, str] = {}

    def add(self, cells: Any, lines: np.ndarray) -> None:
        """Take the next cells, and the line of each. If it is `regular`, they may be floats."""
        if not isinstance(cells[0], str):
            self._pieces.append(cells)
            return
        numbers = self._with_one_mark(cells)
        values = self._plain_numbers(numbers) if self.kind in ("auto", "number") else None
        self.regular = values is not None and self.mark != "," and not np.isnan(values).any()
        if values is not None:
            self.kind = "number"
            self._read_waiting()
            self._pieces.append(values)
            return
        distinct = _distinct(cells, lines)
        if self.kind == "auto":
            self.kind = kind_of(distinct.texts, np.bincount(distinct.codes))
        if self.kind == "number" and numbers is not cells:
            distinct = _distinct(numbers, lines)
        self._waiting.append(distinct)
        if self.kind != "auto":
            self._read_waiting()

    def finish(self) -> Any:
        """All the values: floats, times or a Categorical. The column is then empty."""
        self._read_waiting()
        values, self._pieces = np.concatenate(self._pieces), []
        if self.kind in ("text", "raw"):
            codes = np.nan_to_num(values, nan=-1).astype(np.int32)
            return pd.Categorical.from_codes(codes, list(self._categories))
        if self.kind == "date":
            return pd.to_datetime(np.round(values * 86_400_000), unit="ms")
        return values

    def _with_one_mark(self, cells: Sequence[str]) -> Sequence[str]:
        """The cells, with a workbook's true numbers written as those in its text are."""
        if self.mark != "," or NumberCell not in map(type, cells):
            return cells
        return [cell.replace(".", ",") if type(cell) is NumberCell else cell for cell in cells]

    def _read_waiting(self) -> None:
        for texts, lines, codes in self._waiting:
            if self.kind == "date":
                values = self._days(texts, lines)
            else:
                read = self._category if self.kind in ("text", "raw") else self._number
                values = np.array([read(*pair) for pair in zip(texts, lines)], dtype=float)
            self._pieces.append(values[codes])
        self._waiting.clear()

    def _plain_numbers(self, cells: Sequence[str]) -> np.ndarray | None:
        """The quick way, for cells that are all ordinary numbers or empty."""
        joined = "\0".join(cells)
        if "_" in joined or (self.mark == "," and "." in joined):
            return None
        if self.mark == ",":
            cells = joined.replace(",", ".").split("\0", len(cells) - 1)
        try:
            values = np.array([float(cell or "nan") for cell in cells])
        except ValueError:
            return None
        return None if np.isinf(values).any() or np.isnan(values).all() else values

    def _number(self, text: str, line: int) -> float:
        plain, mark = _plain(text), self.mark or "."
        if plain.lower() in _NO_NUMBER:
            return np.nan
        match = _NUMBER[mark].fullmatch(plain)
        if match and (self.mark or match["gap"] != ","):
            value = float(plain.replace(match["gap"] or " ", "").replace(",", "."))
            if np.isfinite(value):
                return value
        if not match and (others := possible_marks(text)):
            refusal = self._refusal(
                line,
                text,
                f"is not written with a decimal {MARK_NAMES[mark]}, as the "
                "table's other numbers are. Use one decimal mark.",
            )
            error = OtherMarkError(str(refusal))
            error.mark = others[0]
            raise error
        raise self._refusal(
            line,
            text,
            "is not a plain, finite number, in a column of numbers. Correct or empty the cell, "
            f"or delete the row if it holds no data.{self._otherwise}",
        )

    def _days(self, texts: Sequence[str], lines: np.ndarray) -> np.ndarray:
        written = [text if _ISO_DATE.fullmatch(text) else None for text in texts]
        times = pd.to_datetime(written, format="ISO8601", errors="coerce", utc=True)
        for text, line, missing in zip(texts, lines, times.isna()):
            if missing and text.lower() not in _NO_NUMBER:
                raise self._refusal(
                    line, text, f"is not a date like 2024-01-31. Write it so.{self._otherwise}"
                )
        return ((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(float)

    def _category(self, cell: str, line: int) -> float:
        if (text := cell if self.kind == "raw" else category_text(cell)) is None:
            return np.nan
        if self._guessed and (first := self._spellings.setdefault(loosely(text), text)) != text:
            raise self._refusal(
                line,
                text,
                f"is nearly the same as {first!r}. Spell them alike if they are one category."
                f"{self._otherwise}",
            )
        return self._categories.setdefault(text, len(self._categories))

    def _refusal(self, line: int, text: str, reason: str) -> InputError:
        place = f"{self.unit} {line}, column {self.name!r}"
        return InputError(f"{place}: {excerpt(text, 60)!r} {reason}")


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().replace("−", "-")


def kind_of(texts: Sequence[str], counts: np.ndarray) -> Kind:
    """The kind of half of the cells, or of half of the distinct values. Strays are then refused."""
    present = np.array([text.lower() not in _NO_NUMBER for text in texts])
    if not present.any():
        return "auto"

    def mostly(matches: list[bool]) -> bool:
        found = np.array(matches)[present]
        return found.mean() > 0.5 or np.average(found, weights=counts[present]) >= 0.5

    if mostly([bool(_ISO_DATE.fullmatch(text) or _OTHER_DATE.fullmatch(text)) for text in texts]):
        return "date"
    if mostly([is_number(text) or bool(_DRESSED_NUMBER.fullmatch(_plain(text))) for text in texts]):
        return "number"
    return "text"
