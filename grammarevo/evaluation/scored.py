"""What evaluators give back, and the interface that they share."""

import traceback
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from grammarevo.programs.arrays import Floats, Integers

if TYPE_CHECKING:  # it imports Numba, which workers do without
    from grammarevo.programs.population import Population

HEARTBEAT = 0.1  # seconds between signs of life
PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Failure:
    """Why a call gave no score."""

    kind: str  # the exception's type, or a word such as "NaN"
    detail: str  # the traceback, or a sentence


NOT_A_NUMBER = Failure("NaN", "The fitness returned NaN.")


def user_traceback(error: BaseException) -> str:
    """An exception's traceback, from where the user's code begins."""
    frames = error.__traceback__
    while frames and Path(frames.tb_frame.f_code.co_filename).is_relative_to(PACKAGE):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()


@dataclass(frozen=True)
class Scored:
    """The results for a run of consecutive programs, in the user's sign."""

    fitness: Floats  # NaN for a failure
    errors: Floats | None = None  # a row for each program: its test cases, or its objectives
    failures: dict[int, Failure] = field(default_factory=dict)  # any other NaN was returned
    solved: bool = False  # the last of them solves the problem
    tuned: "Population | None" = None  # the same programs, with the constants that were scored
    extra: int = 0  # evaluations spent on tuning

    def head(self, count: int, solved: bool = False) -> "Scored":
        """The results for the first programs. All that was spent on tuning still counts."""
        return Scored(
            self.fitness[:count],
            None if self.errors is None else self.errors[:count],
            {index: each for index, each in self.failures.items() if index < count},
            solved,
            self.tuned and self.tuned.part(0, count),
            self.extra,
        )


@dataclass(frozen=True)
class Request:
    """Programs that need scores."""

    programs: "Population"
    cases: Integers | None = None  # None for all of them
    tuning: int = 0  # the most extra evaluations that tuning may spend
    upcoming: Sequence["Population"] = ()  # those that are likely to be asked for next


@dataclass(frozen=True)
class Piece:
    """Results for some consecutive programs of a request, and the time that they took."""

    start: int
    scored: Scored
    seconds: float

    @property
    def stop(self) -> int:
        """One past the last program."""
        return self.start + len(self.scored.fitness)


class Running(NamedTuple):
    """A call that is under way."""

    program: str
    seconds: float
    after: int = 0  # quick calls that ended just before it, and whose piece is yet to come


class Scorer(Protocol):
    """Calls the user's Python functions, here or in other processes."""

    def pieces(
        self, request: Request, spans: Sequence[tuple[int, int]], role: str = "fitness"
    ) -> Generator[Piece | None, None, None]:
        """Yield the results for these spans of the programs, in any order; None is a sign of life.

        `role` is "fitness" or "test". Programs after a solution may be left out.
        """

    def running(self) -> Running | None:
        """The call that has been under way longest, if one has been for long."""

    def close(self) -> None:
        """Free whatever the scorer holds."""
