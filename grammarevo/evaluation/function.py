"""Calling the user's Python function, in whichever process that is done."""

import dis
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from time import monotonic
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from grammarevo.evaluation.alarm import INDEX, STARTED, Alarm, Cause, Stop, Stopped
from grammarevo.evaluation.calls import (
    BAD_SCORE,
    Failure,
    Outcomes,
    is_evolved,
    is_installed,
    user_traceback,
)
from grammarevo.evaluation.values import (
    EXACT,
    BadScoreError,
    MaskedError,
    as_float,
    as_matrix,
    read_value,
)
from grammarevo.programs.arrays import Floats, Integers

NO_GOAL = (math.inf, -math.inf)
MOST_BITS = 10_000  # of an integer that is compared exactly; longer ones are just infinite
TYPING_SLIPS = (NameError, AttributeError, TypeError, ImportError, KeyError, FileNotFoundError)
_RAISE = dis.opmap["RAISE_VARARGS"]


class Report(NamedTuple):
    """What a task gave: the outcomes of its first calls, and the call that ended it early."""

    outcomes: Outcomes | None
    stop: Stop | None = None


@dataclass
class UserFunction:
    """A fitness or a test, and how to read what it returns. It can be sent to a worker."""

    function: Callable[..., Any]
    takes: str = "text"
    aggregate: Callable[[Floats], Any] | None = None
    objectives: int = 0
    goal: tuple[float, float] = NO_GOAL  # a fitness in this range solves the problem
    solved: Callable[[str], Any] | None = None
    cases: Sequence[Any] | None = None  # what the function's `cases` parameter picks from
    seed: int | None = None  # of the generators for its `rng` parameter, if it has one
    grammar: Any = None  # if it takes trees
    _traced: set[str] = field(default_factory=set, init=False)

    def call(
        self, alarm: Alarm, programs: Any, cases: Integers | None, episodes: Integers | None
    ) -> Report:
        """Score programs in order, until one solves the problem or the alarm ends the task.

        They are texts, or for a function that takes trees, a population's three arrays.
        """
        if self.takes == "tree":
            from grammarevo.programs.layout import layout_of  # late: these need Numba
            from grammarevo.programs.population import Population
            from grammarevo.programs.tree import trees

            programs = trees(Population(layout_of(self.grammar), *programs))
        self._traced.clear()  # any task may hold the run's first failure of a kind
        function = self._bound(alarm.board, cases, episodes)
        if self.takes == "batch":
            return self._whole(function, programs, cases is None, alarm)
        return self._each(function, programs, cases is None, alarm)

    def read(self, programs: Sequence[Any], values: Any, may_solve: bool = True) -> Outcomes:
        """The outcomes in values that are already worked out, one for each program."""
        if not hasattr(values, "__len__") or len(values) != len(programs):
            raise BadScoreError(values, f"a score for each of {len(programs):,} programs")
        if type(values) is np.ndarray and values.ndim == 1:
            values = values.tolist()
        remaining = iter(values)
        unwatched: Any = SimpleNamespace(board=[0.0] * 3, until=math.inf, stop=None)
        outcomes, stop = self._each(lambda _: next(remaining), programs, may_solve, unwatched, True)
        if stop or not outcomes:
            raise KeyboardInterrupt
        return outcomes

    def _bound(
        self, board: Any, cases: Integers | None, episodes: Integers | None
    ) -> Callable[[Any], Any]:
        """The function of a program alone."""
        function, seed, known = self.function, self.seed, self.cases
        if cases is None:
            function = function if known is None else partial(function, cases=known)
        elif known is None or isinstance(known, np.ndarray):
            function = partial(function, cases=cases if known is None else known[cases])
        else:
            function = partial(function, cases=[known[case] for case in cases.tolist()])
        if seed is None:
            return function

        def with_generator(program: Any) -> Any:
            episode = 0 if episodes is None else int(episodes[int(board[INDEX])])
            stream = np.random.SeedSequence(seed, spawn_key=(episode,))
            return function(program, rng=np.random.default_rng(stream))

        return with_generator

    def _whole(
        self, function: Callable[[Any], Any], programs: list[str], may_solve: bool, alarm: Alarm
    ) -> Report:
        """One call for all the programs."""
        began, board, stop, outcomes = monotonic(), alarm.board, None, None
        try:
            try:
                board[INDEX], board[STARTED] = 0, began
                outcomes = self.read(programs, function(list(programs)), may_solve)
            finally:
                board[STARTED] = 0.0
        except KeyboardInterrupt:
            stop = Stop(Cause.INTERRUPTED, 0, monotonic() - began)
        except BaseException as error:
            stop = Stop(Cause.FAILED, 0, monotonic() - began, failure=self._failure(error))
        if alarm.stop:
            return Report(None, alarm.located(alarm.stop))
        return Report(outcomes and replace(outcomes, seconds=monotonic() - began), stop)

    def _each(
        self,
        function: Callable[[Any], Any],
        programs: Sequence[Any],
        may_solve: bool,
        alarm: Alarm,
        paid: bool = False,
    ) -> Report:
        """The one loop over programs. It runs once a call, so it is kept lean.

        If all are `paid` for already, it goes on past a solution, and the best of those counts.
        """
        fitness: list[float] = []
        rows: dict[int, Floats] = {}
        failures: dict[int, Failure] = {}
        exact: dict[int, int] = {}
        solutions: list[tuple[float, int]] = []
        floats, whole = ((), None) if self.objectives else ((float, np.float64), int)
        low, high = self.goal if may_solve else NO_GOAL
        judge, board, stop = self.solved if may_solve else None, alarm.board, None
        least, most = -EXACT, EXACT
        began = now = monotonic()
        for index, program in enumerate(programs):
            try:
                try:
                    board[INDEX] = index
                    board[STARTED] = now
                    value = number = function(program)
                    kind = type(value)
                    if not (least < value < most if kind is whole else kind in floats):
                        number, row = read_value(value, self.objectives, self.aggregate)
                        value = as_float(number)
                        if row is not None:
                            rows[index] = row
                        if type(number) is int and 53 < number.bit_length() <= MOST_BITS:
                            exact[index] = number
                    solved = low <= number <= high or (
                        judge and value == value and bool(judge(str(program)))
                    )
                finally:
                    board[STARTED] = 0.0
            except KeyboardInterrupt:
                stop = Stop(Cause.INTERRUPTED, index, monotonic() - now)
                break
            except Stopped as error:
                alarm.raised = error
                break
            except BaseException as error:
                value, solved, failures[index] = math.nan, False, self._failure(error)
            if alarm.stop:  # the call caught `Stopped`, so its value means nothing
                break
            fitness.append(value)
            now = monotonic()
            if solved:
                solutions.append((0 if judge else number if low == -math.inf else -number, index))
                if not paid:
                    break
            if now > alarm.until:
                break
        count = len(fitness)
        for unfinished in (rows, failures, exact):
            unfinished.pop(count, None)
        errors, widths = as_matrix(count, rows)
        solution = min(solutions)[1] if solutions else None
        scores = np.array(fitness, np.float64)
        outcomes = Outcomes(scores, errors, failures, solution, exact, widths, seconds=now - began)
        if alarm.stop and alarm.stop.index == count:
            stop = alarm.located(alarm.stop)
        return Report(outcomes if count else None, stop)

    def _failure(self, error: BaseException) -> Failure:
        """Only the first of each kind gets a traceback, which takes far longer than most calls."""
        if isinstance(error, BadScoreError):
            return Failure(BAD_SCORE, str(error), error.returned)
        if isinstance(error, MaskedError):
            return Failure("Masked", str(error))
        kind = detail = type(error).__name__
        if kind not in self._traced:
            self._traced.add(kind)
            detail = user_traceback(error)
        last = error.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        if last is None or is_evolved(file := last.tb_frame.f_code.co_filename):
            return Failure(kind, detail)
        if last.tb_frame.f_code.co_code[last.tb_lasti] == _RAISE and not is_installed(file):
            return Failure(kind, detail, deliberate=True)
        slip = isinstance(error, TYPING_SLIPS)
        return Failure(kind, detail, f"{kind}: {error}"[:200] if slip else None)
