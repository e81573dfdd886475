"""A table of numeric features and labels, in folds, for problem modules that classify."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from grammarevo.errors import InputError, one_of
from grammarevo.programs.arrays import Flags, Floats, Integers
from grammarevo.tabular.splits import deal_folds

FOLDS = 10
FOLD_COLUMNS = ("fold", "run")
MOST_CLASSES = 50


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows of features, each with its class and its fold."""

    features: Floats
    names: Sequence[str]  # as a formula spells the features
    labels: Integers  # indices into `classes`
    classes: Sequence[str]
    folds: Any  # each row's fold, as text
    notes: Sequence[str]

    def fold_sizes(self) -> dict[Any, int]:
        """Each fold, in the order of the table, with its number of rows."""
        names, firsts, counts = np.unique(self.folds, return_index=True, return_counts=True)
        sizes = {str(names[each]): int(counts[each]) for each in firsts.argsort()}
        if all(name.isdecimal() and name == str(int(name)) for name in sizes):
            return dict(sorted((int(name), count) for name, count in sizes.items()))
        return sizes

    def held_out(self, fold: Any) -> Flags:
        """Mark the rows of a fold."""
        return self.folds == one_of("fold", str(fold), [str(name) for name in self.fold_sizes()])


def in_folds(labels: Integers) -> Any:
    """Ten folds, the same each time, with the classes in proportion in each."""
    return deal_folds(FOLDS, labels, None, np.random.default_rng(0)).astype(str)


def read_labelled(
    path: str | PathLike[str],
    label: str = "label",
    fold_column: str | None = None,
    drop: str | Sequence[str] = (),
) -> Labelled:
    """Read a table. Every column is a feature but the label, the folds and those in `drop`.

    A column called fold or run gives the folds unless another is named. With none, rows are dealt.
    """
    from grammarevo.tabular.encoding import safe_names
    from grammarevo.tabular.reading.table import find_column, read_table

    # Settings arrive as Python literals, so a header such as 3 may be a number by now.
    listed = drop if isinstance(drop, list | tuple) else str(drop).split(",")
    label, dropped = str(label), [str(name) for name in listed if name != ""]
    table = read_table(path, kinds={**dict.fromkeys(dropped, "skip"), label: "text"})
    notes = list(table.attrs["notes"])
    try:
        classes, labels = _categories(table.pop(find_column(label, list(table))))
        if not 2 <= len(classes) <= MOST_CLASSES:
            raise InputError(
                f"{label!r} must hold 2 to {MOST_CLASSES} classes, not {len(classes):,}."
            )
        usual = [header for header in table if header.lower() in FOLD_COLUMNS]
        named = usual if fold_column is None else [find_column(str(fold_column), list(table))]
        if len(named) > 1:
            raise InputError(f"Say whether {' or '.join(named)} is the fold_column.")
        if named:
            names, codes = _categories(table[named[0]])
            if len(names) < 2:
                raise InputError(f"Column {named[0]!r} must hold two folds or more.")
            folds = np.array(names)[codes]
            table = table.drop(columns=list({*named, *usual}))
            notes.append(f"Column {named[0]!r} gives the folds, and is no feature.")
        else:
            folds = in_folds(labels)
            notes.append(
                f"The rows are dealt into {FOLDS} folds. If some belong together, as those of one "
                "recording do, name their column as fold_column."
            )
        features = _features(table)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Labelled(features, safe_names(list(table)), labels, classes, folds, notes)


def _categories(column: Any) -> tuple[list[str], Integers]:
    """A column's distinct values as text, numbers by size, and each row's place among them."""
    from grammarevo.tabular.reading.columns import category_text, loosely

    _require_values(column)
    texts = [str(category_text(value)) for value in column]
    # "Rest" and "rest" are one class, under its most common spelling.
    spellings = {loosely(text): text for text, _ in reversed(Counter(texts).most_common())}
    keys = sorted(spellings)
    with suppress(ValueError):
        keys = sorted(keys, key=float)
    places = {key: place for place, key in enumerate(keys)}
    return [spellings[key] for key in keys], np.array([places[loosely(text)] for text in texts])


def _features(table: Any) -> Floats:
    if not len(table.columns):
        raise InputError("No column is left to be a feature.")
    for header, column in table.items():
        if column.dtype != np.float64:
            raise InputError(f"Column {header!r} is not numbers. Leave it out with drop={header}.")
        _require_values(column)
    return table.to_numpy()


def _require_values(column: Any) -> None:
    missing = column.index[column.isna()]
    if len(missing):
        raise InputError(f"Line {missing[0]}, column {column.name!r}: the value is missing.")
