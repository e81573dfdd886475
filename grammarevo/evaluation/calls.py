"""What goes into an evaluator and what comes out. Each fitness call of a run has a number."""

import traceback
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Protocol

import numpy as np

from grammarevo.programs.arrays import Floats, Integers

if TYPE_CHECKING:  # it imports Numba, which workers do without
    from grammarevo.programs.population import Population

HEARTBEAT = 0.1  # the most seconds that an evaluator waits before it gives the driver a turn
PACKAGE = str(Path(__file__).parents[1] / "_")[:-1]
BAD_SCORE, CRASH, STOPPED, TIMEOUT = "BadScore", "Crash", "Stopped", "Timeout"


@dataclass(frozen=True)
class Failure:
    """Why a call gave no score."""

    kind: str  # the exception's type, or a word such as "NaN"
    detail: str  # the traceback, or a sentence
    mistake: str | None = None  # if it looks like a slip in the fitness: what its repeats share
    deliberate: bool = False  # the user's own `raise` or `assert` has rejected the program


NOT_A_NUMBER = Failure("NaN", "The fitness returned NaN.")


@dataclass(slots=True)
class Request:
    """Programs that need a call each, numbered from `first`."""

    first: int
    programs: "Population"
    cases: Integers | None = None  # None for all of them
    episodes: Integers | None = None  # for each program, the stream that `rng` is to give
    tune: bool = False

    @property
    def stop(self) -> int:
        """One past the last call's number."""
        return self.first + len(self.programs)

    def part(self, first: int, stop: int) -> "Request":
        """The calls with these numbers."""
        start, end = first - self.first, stop - self.first
        if end - start == len(self.programs):
            return self
        episodes = None if self.episodes is None else self.episodes[start:end]
        return Request(first, self.programs.part(start, end), self.cases, episodes, self.tune)


@dataclass(slots=True)
class Outcomes:
    """What consecutive calls gave, in the user's sign. Keys and indices count from `first`."""

    fitness: Floats  # NaN for a failure
    errors: Floats | None = None  # a row for each call: its test cases, or its objectives
    failures: dict[int, Failure] = field(default_factory=dict)  # any other NaN was returned
    solution: int | None = None  # the call whose program solves the problem
    exact: dict[int, int] = field(default_factory=dict)  # integers that a float may round
    widths: Integers | None = None  # each row's own length, if they are not all alike
    tuned: "Population | None" = None  # the same programs, with the constants that were scored
    extra: int = 0  # evaluations spent on tuning
    first: int = 0
    seconds: float = 0.0

    @classmethod
    def failed(cls, call: int, failure: Failure, seconds: float) -> "Outcomes":
        """One call that gave no score."""
        return cls(np.full(1, np.nan), failures={0: failure}, first=call, seconds=seconds)

    @property
    def stop(self) -> int:
        """One past the last call's number."""
        return self.first + len(self.fitness)

    def solved_by(self, index: int) -> "Outcomes":
        """The outcomes up to a solution. All that was spent on tuning still counts."""
        count = index + 1
        return replace(
            self,
            fitness=self.fitness[:count],
            errors=None if self.errors is None else self.errors[:count],
            solution=index,
            tuned=self.tuned and self.tuned.part(0, count),
        )


@dataclass(frozen=True)
class Traits:
    """What a run must know of its evaluator."""

    joint: bool = False  # a score may depend on the other programs of its request
    job_size: int = 0  # the most programs in a request; 0 for a whole batch
    tuning: int = 0  # the most extra evaluations that it spends on a program's constants
    samples_cases: bool = False
    approximate: bool = False  # the fitness of the text is the reference, and may differ slightly


class Evaluator(Protocol):
    """Scores programs: a Python function here, in workers or on Dask, or a compiled fitness."""

    def submit(self, request: Request) -> None:
        """Take on more calls."""

    def collect(self, wait: bool) -> list[Outcomes]:
        """The outcomes that have come, in any order. With `wait`, work or wait a while for some."""

    def cancel(self) -> list[Outcomes]:
        """Drop the calls that have not ended, and return any outcomes not yet collected."""


def user_frames(error: BaseException) -> TracebackType | None:
    """An exception's traceback, from where the user's code begins."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(PACKAGE):
        frames = frames.tb_next
    return frames


def user_traceback(error: BaseException) -> str:
    """That traceback as text."""
    return "".join(traceback.format_exception(type(error), error, user_frames(error))).rstrip()


def is_evolved(file: str) -> bool:
    """Whether this is the file name of code that was compiled from text, as by `eval`."""
    return file.startswith("<") and not file.startswith(
        ("<frozen", "<ipython", "<stdin", "<python")
    )


def is_installed(file: str) -> bool:
    """Whether a file belongs to an installed library."""
    return "site-packages" in file or "dist-packages" in file
