"""Calling the user's Python fitness function."""

import math
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np

from grammarevo.errors import InputError
from grammarevo.evaluation.scored import Failure, Scored, user_traceback
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.scores import MOST_COLUMNS

if TYPE_CHECKING:
    from grammarevo.programs.population import Population


class BadScoreError(InputError):
    """The fitness returned something that is no score."""

    def __init__(self, value: Any, program: Any, wanted: str) -> None:
        super().__init__(
            f"The fitness returned {reprlib.repr(value)} for the program "
            f"{str(program)[:200]!r}. It must return {wanted}."
        )


@dataclass
class Caller:
    """The user's function, and how to read what it returns. It can be sent to a worker."""

    function: Callable[..., Any]
    takes: str = "text"
    aggregate: Callable[[Floats], Any] | None = None
    objectives: int = 0
    goal: tuple[float, float] = (math.inf, -math.inf)  # a fitness in this range solves the problem
    solved: Callable[[str], Any] | None = None
    cases: Sequence[Any] | None = None  # what the function's `cases` parameter picks from
    interrupted: bool = field(default=False, init=False)
    scores: list[float] = field(default_factory=list, init=False)  # of the `call` under way
    _traced: set[str] = field(default_factory=set, init=False)

    def arguments(self, programs: "Population") -> list[Any]:
        """Each program in the form that the function takes."""
        if self.takes != "tree":
            return programs.texts()
        from grammarevo.programs.tree import trees  # late, so that most workers need no Numba

        return trees(programs)

    def call(
        self, programs: Sequence[Any], cases: Integers | None = None, seconds: float = math.inf
    ) -> Scored:
        """Score programs in order, until one solves the problem or the time is up.

        Ctrl-C ends it too, with `interrupted` set, so that the scores so far are not lost.
        """
        function = self._on_cases(cases)
        if self.takes != "batch":
            return self._each(function, programs, cases is None, monotonic() + seconds)
        try:
            values = function(list(programs))
        except (Exception, SystemExit) as error:
            failures = dict.fromkeys(range(len(programs)), self._failure(error))
            return Scored(np.full(len(programs), np.nan), failures=failures)
        return self.read(programs, values, cases is None)

    def read(self, programs: Sequence[Any], values: Any, may_solve: bool = True) -> Scored:
        """Results from values that are already worked out, one for each program."""
        if not hasattr(values, "__len__") or len(values) != len(programs):
            raise InputError(
                f"Expected a score for each of {len(programs):,} programs, "
                f"not {reprlib.repr(values)}."
            )
        if isinstance(values, np.ndarray) and values.ndim == 1:
            values = values.tolist()
        remaining = iter(values)
        judged = may_solve and self.solved is not None
        scored = self._each(lambda _: next(remaining), programs, judged, math.inf)
        (low, high), fitness = self.goal, scored.fitness
        if not may_solve or not ((low <= fitness) & (fitness <= high)).any():
            return scored
        # All are paid for, so the solution is the best of them and not the first.
        return scored.head(1 + int(np.nanargmin(fitness if low == -math.inf else -fitness)), True)

    def _on_cases(self, cases: Integers | None) -> Callable[..., Any]:
        if cases is None:
            return self.function if self.cases is None else partial(self.function, cases=self.cases)
        if self.cases is None or isinstance(self.cases, np.ndarray):
            return partial(self.function, cases=cases if self.cases is None else self.cases[cases])
        return partial(self.function, cases=[self.cases[case] for case in cases.tolist()])

    def _each(
        self, function: Callable[[Any], Any], programs: Sequence[Any], may_solve: bool, until: float
    ) -> Scored:
        """The one loop over programs. It runs once a call, so it is kept lean."""
        fitness: list[float] = []
        self.scores = fitness
        rows: dict[int, Floats] = {}
        failures: dict[int, Failure] = {}
        plain = () if self.objectives else (float, int, np.float64)
        low, high = self.goal if may_solve else (math.inf, -math.inf)
        judge, solved = self.solved if may_solve else None, False
        value: Any = math.nan
        try:
            for program in programs:
                try:
                    value = function(program)
                    if type(value) not in plain:
                        value = self._reduce(value, program, rows, len(fitness))
                    value = float(value)
                    solved = low <= value <= high or bool(
                        judge and value == value and judge(str(program))
                    )
                except BadScoreError:
                    raise
                except (Exception, SystemExit) as error:
                    if type(value) is int:  # it was returned, but is too large for a float
                        value = math.inf if value > 0 else -math.inf
                        solved = low <= value <= high
                    else:
                        value, failures[len(fitness)] = math.nan, self._failure(error)
                fitness.append(value)
                if solved or monotonic() > until:
                    break
        except KeyboardInterrupt:
            self.interrupted = True
        scores = np.array(fitness, np.float64)
        return Scored(scores, _matrix(scores, rows, programs), failures, solved)

    def _reduce(self, value: Any, program: Any, rows: dict[int, Floats], index: int) -> Any:
        """The fitness in a value that is no plain number. Its errors, if any, go in `rows`."""
        wanted = "a number, or one error for each test case"
        if self.objectives:
            wanted = f"{self.objectives} numbers, one for each objective"
        if isinstance(value, str | bytes | Mapping | None):
            raise BadScoreError(value, program, wanted)
        if hasattr(value, "__next__"):
            value = list(value)
        try:
            row = np.asarray(value)
            numeric = row.dtype.kind in "biuf" or all(map(_is_number, row.ravel().tolist()))
        except ValueError:  # rows of different lengths
            numeric = False
        if not numeric or row.size == 0 or row.size != max(row.shape, default=1):
            raise BadScoreError(value, program, wanted)
        if row.ndim == 0 and (not self.objectives or np.isnan(float(row))):
            return float(row)
        if self.objectives and row.size != self.objectives:
            raise BadScoreError(value, program, wanted)
        row = row.astype(np.float64).ravel()
        total = float(np.add.reduce(row)) if len(row) > 64 else sum(row.tolist())
        if self.objectives:
            total = total if total != total else row[0]
        elif self.aggregate:
            total = self.aggregate(row)
            if not _is_number(total):
                raise BadScoreError(total, program, "a number from aggregate(errors)")
        if len(row) > MOST_COLUMNS:
            row = np.add.reduceat(row, np.arange(MOST_COLUMNS) * len(row) // MOST_COLUMNS)
        rows[index] = row
        return total

    def _failure(self, error: BaseException) -> Failure:
        """Only the first of each kind gets a traceback, which takes far longer than most calls."""
        kind = type(error).__name__
        if kind in self._traced:
            return Failure(kind, kind)
        self._traced.add(kind)
        return Failure(kind, user_traceback(error))


def _is_number(value: Any) -> bool:
    text_or_complex = isinstance(value, str | complex | np.ndarray)
    return isinstance(value, Real) or (hasattr(value, "__float__") and not text_or_complex)


def _matrix(fitness: Floats, rows: dict[int, Floats], programs: Sequence[Any]) -> Floats | None:
    """The rows as one matrix. A plain number among them is a penalty: worst on every case."""
    rows = {index: row for index, row in rows.items() if index < len(fitness)}
    if not rows:
        return None
    width = len(next(iter(rows.values())))
    for index, row in rows.items():
        if len(row) != width:
            raise BadScoreError(row.tolist(), programs[index], f"{width} errors every time")
    errors = np.full((len(fitness), width), np.nan)
    errors[list(rows)] = list(rows.values())
    return errors
