"""Whether a table's numbers have a decimal point or a decimal comma. 1.100 could have either."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from grammarevo.errors import InputError
from grammarevo.tabular.reading.cells import NumberCell, Row
from grammarevo.tabular.reading.columns import MARK_NAMES, kind_of, loosely, possible_marks

_CELLS_THAT_ARE_READ = 5_000
_CELLS_OF_ANOTHER_COLUMN = 3, 200  # the fewest and the most; a wide table has more witnesses


class Notation(NamedTuple):
    """A table's decimal mark, if known, and its columns that only seem to have the other one."""

    mark: str | None = None
    exceptions: tuple[str, ...] = ()


class Witnesses:
    """What a table's first rows say of its mark. `read` are the places that may hold numbers."""

    def __init__(self, head: Sequence[Row], names: Mapping[int, str], read: Collection[int]):
        self._votes: Counter[str] = Counter()
        self._doubts: list[tuple[int, str]] = []
        for line, cell in islice(_marked(head, read), _CELLS_THAT_ARE_READ):
            marks = possible_marks(cell)
            if len(marks) == 1:
                self._votes[marks[0]] += 1
            elif marks:
                self._doubts.append((line, cell.strip()))
        others, (fewest, most) = sorted(names.keys() - read), _CELLS_OF_ANOTHER_COLUMN
        cells = min(max(_CELLS_THAT_ARE_READ // max(len(others), 1), fewest), most)
        self._others = {
            names[place]: mark for place in others if (mark := _mark_of_column(head, place, cells))
        }

    def shown(self) -> str | None:
        """The mark of most of the numbers that are read."""
        return self._votes.most_common(1)[0][0] if self._votes else None

    def likely(self, fitted: Notation, separator: str | None, notes: list[str]) -> str | None:
        """The mark that the other columns agree on, or else that of the table that was fitted."""
        ignored = set(map(loosely, fitted.exceptions))
        others = {name: mark for name, mark in self._others.items() if loosely(name) not in ignored}
        mark, source = fitted.mark, "the table that was fitted"
        if len(set(others.values())) == 1:
            name, mark = next(iter(others.items()))
            source = f"column {name!r}"
        for line, cell in self._doubts:
            if mark is None and ("," in cell or separator == ";"):
                raise InputError(
                    f"Line {line}: {cell!r} could have a decimal mark or a thousands separator, "
                    "and no other number shows which. Give --decimal point or --decimal comma."
                )
            if mark is not None and "," in cell + mark:
                notes.append(
                    f"Numbers such as {cell!r} on line {line} were read with a decimal "
                    f"{MARK_NAMES[mark]}, as in {source}. If that is wrong, give --decimal."
                )
                break
        return mark

    def notation(self, mark: str | None) -> Notation:
        """What a later reading of other columns needs, to come to the same mark."""
        unlike = (name for name, other in self._others.items() if other != (mark or "."))
        return Notation(mark, tuple(unlike))


def _marked(head: Sequence[Row], places: Collection[int]) -> Iterator[tuple[int, str]]:
    """The text cells that hold a point or a comma, each with its line."""
    for line, cells in head:
        for cell in (cells[place] for place in places if place < len(cells)):
            if ("." in cell or "," in cell) and not isinstance(cell, NumberCell):
                yield line, cell


def _mark_of_column(head: Sequence[Row], place: int, most: int) -> str | None:
    """The one mark that suits a column. Remarks, lists and the like say nothing."""
    marks = set(MARK_NAMES)
    for _, cell in islice(_marked(head, [place]), most):
        if cell.strip() != ".":
            marks.intersection_update(possible_marks(cell))
    if len(marks) != 1:
        return None
    texts = ("".join(row.cells[place : place + 1]).strip() for row in head)
    cells = list(islice(filter(None, texts), most))
    return marks.pop() if kind_of(cells, np.ones(len(cells))) == "number" else None
