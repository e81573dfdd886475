"""From a data frame's columns to the finite numbers that a formula reads, and their names."""

import keyword
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from grammarevo.errors import InputError, require
from grammarevo.evaluation.expressions.operations import RESERVED_NAMES
from grammarevo.tabular.reading.columns import Column, category_text, kind_of, loosely

pd = require("pandas", "tabular")

MOST_CATEGORIES, FEW_CATEGORIES = 100, 30
FIRST_DAY = "1899-12-30"  # spreadsheets count days from here
_LONGEST_NAME = 40
_UNUSABLE = RESERVED_NAMES | {"inf", "nan", *keyword.kwlist}


@dataclass(frozen=True)
class Input:
    """One variable of a formula: a column's number, its date in days, or 1 for one category."""

    name: str
    column: str
    kind: Literal["number", "date", "text"]
    fill: float = 0.0  # stands for a missing value
    category: str | None = None

    @property
    def meaning(self) -> str:
        """What the variable is, for a reader."""
        if self.kind == "text":
            return f"1 where {self.column!r} is {self.category!r}, else 0"
        return repr(self.column) + f" in days since {FIRST_DAY}" * (self.kind == "date")


@dataclass(frozen=True)
class Encoding:
    """The inputs, and each text column's categories in the rows that they were learned from."""

    inputs: tuple[Input, ...]
    categories: dict[str, list[str]]

    @property
    def names(self) -> list[str]:
        """The inputs' names, in order."""
        return [each.name for each in self.inputs]

    def apply(
        self, table: Any, rows: Any = slice(None), only: Collection[int] | None = None
    ) -> Any:
        """Some rows as float64 rows by inputs. With `only`, the other inputs are left at 0."""
        X = np.zeros((len(table.index[rows]), len(self.inputs)), order="F")
        for column, places in self._places(only).items():
            values = self._values(table[column].iloc[rows], self.inputs[places[0]].kind)
            for place in places:
                each = self.inputs[place]
                if each.category is None:
                    X[:, place] = np.where(np.isnan(values), each.fill, values)
                else:
                    X[:, place] = values == self.categories[column].index(each.category)
        return X

    def gaps(self, table: Any, only: Collection[int] | None = None) -> Iterator[str]:
        """A sentence for each column that has missing values or unknown categories."""
        for column, places in self._places(only).items():
            each = self.inputs[places[0]]
            if not (count := np.isnan(self._values(table[column], each.kind)).sum()):
                continue
            if each.kind == "text":
                yield (
                    f"{column!r} has {count:,} missing, rare or unfamiliar value(s), which count "
                    "as none of its categories."
                )
            else:
                yield (
                    f"{column!r} has {count:,} missing value(s), replaced by the median of the "
                    f"training rows, {each.fill:.8g}."
                )

    def _places(self, only: Collection[int] | None) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place in range(len(self.inputs)) if only is None else sorted(only):
            places.setdefault(self.inputs[place].column, []).append(place)
        return places

    def _values(self, column: Any, kind: str) -> np.ndarray:
        """Numbers, days or category indices; NaN where there is none."""
        if kind != "text":
            return _numbers(column, kind)
        known = self.categories[column.name]
        index = {loosely(text): place for place, text in enumerate(known)}
        index |= {text: place for place, text in enumerate(known)}
        codes, texts = _texts(column)
        found = [text and index.get(text, index.get(loosely(text))) for text in texts]
        return np.array(found, dtype=float)[codes]


def learn_encoding(table: Any, rows: np.ndarray, notes: list[str]) -> Encoding:
    """Choose the inputs, looking only at `rows`."""
    inputs, further, categories = [], [], {}
    for header, column in table.items():
        kind = _kind(column)
        if kind != "text":
            values = _numbers(column.iloc[rows], kind)
            fill = 0.0 if np.isnan(values).all() else float(np.nanmedian(values))
            inputs.append(Input(header, header, kind, fill))
            continue
        known, marked = _learn_categories(column.iloc[rows], notes)
        indicators = [Input(f"{header} is {text}", header, kind, 0.0, text) for text in marked]
        # A column's other categories go last, so that x[i] in a grammar is still column i.
        inputs += indicators[:1]
        further += indicators[1:]
        if marked:
            categories[header] = known
    if not inputs:
        raise InputError(" ".join(["There is no column to predict from.", *notes]))
    inputs += further
    names = safe_names([each.name for each in inputs])
    return Encoding(
        tuple(replace(each, name=name) for each, name in zip(inputs, names)), categories
    )


def safe_names(headers: Sequence[str]) -> list[str]:
    """A distinct Python identifier for each header: the header itself, where that will do."""
    names = [_identifier(header) for header in headers]
    taken: set[str] = set()
    for place in sorted(range(len(names)), key=lambda place: names[place] != headers[place]):
        stem, number = names[place], 1
        while names[place] in taken or names[place] in _UNUSABLE:
            number += 1
            names[place] = f"{stem}_{number}"
        taken.add(names[place])
    return names


def _identifier(header: str) -> str:
    name = unicodedata.normalize("NFKC", header)
    if not name.isidentifier() or name.startswith("__"):
        kept = "".join(letter if f"a{letter}".isidentifier() else " " for letter in name)
        name = "_".join(kept.replace("_", " ").split())
        if len(name) > _LONGEST_NAME:
            name = f"{name[: _LONGEST_NAME // 2]}_{name[-_LONGEST_NAME // 2 :]}"
        if not name.isidentifier():
            name = f"column_{name}".rstrip("_")
    return f"{name}_" if name in _UNUSABLE else name


def _kind(column: Any) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "text"
    if column.dtype.kind in "biufM":
        return "date" if column.dtype.kind == "M" else "number"
    if column.dtype.kind in "cm":
        raise InputError(f"Column {column.name!r} holds {column.dtype}. Convert it to floats.")
    codes, texts = _texts(column)
    kind = kind_of([text or "" for text in texts], np.bincount(codes))
    return "number" if kind == "auto" else kind


def _texts(column: Any) -> tuple[np.ndarray, list[str | None]]:
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    return codes, [None if pd.isna(value) else category_text(value) for value in distinct]


def _numbers(column: Any, kind: Any) -> np.ndarray:
    if column.dtype.kind not in "biufM":
        reader = Column(column.name, kind, None, unit="Row")
        cells = ["" if pd.isna(value) else str(value) for value in column]
        reader.add(cells, column.index.to_numpy())
        column = pd.Series(reader.finish(), column.index, name=column.name)
    if column.dtype.kind == "M":
        column = (pd.to_datetime(column, utc=True) - pd.Timestamp(FIRST_DAY, tz="UTC")) / (
            pd.Timedelta(days=1)
        )
    values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    if np.isinf(values).any():
        row = column.index[np.isinf(values).argmax()]
        raise InputError(f"Row {row}, column {column.name!r} holds infinity.")
    return values


def _learn_categories(column: Any, notes: list[str]) -> tuple[list[str], list[str]]:
    """The categories that occur, and those of them that get an input."""
    codes, texts = _texts(column)
    counts = pd.Series(np.bincount(codes)).groupby(np.array(texts, dtype=object)).sum()
    common = list(counts.sort_values(ascending=False, kind="stable").index)
    if len(common) == 2 and None not in texts:
        return sorted(common), common[1:]
    marked = [text for text in common[:MOST_CATEGORIES] if counts[text] > 1]
    if not marked or len(common) > max(FEW_CATEGORIES, len(column) / 2):
        notes.append(f"{column.name!r} was left out: it is text that seldom or never repeats.")
        return [], []
    if len(marked) < len(common):
        notes.append(
            f"{column.name!r} has {len(common):,} categories. Only the {len(marked)} commonest "
            "have an input."
        )
    return sorted(marked), sorted(marked)
