"""What evaluators give back, and the interface that they share."""

import traceback
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.population import Population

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
    tuned: Population | None = None  # the same programs, with the constants that were scored
    extra: int = 0  # evaluations spent on tuning


NOTHING = Scored(np.empty(0))


@dataclass(frozen=True)
class Request:
    """Programs that need scores."""

    programs: Population
    cases: Integers | None = None  # None for all of them
    tuning: int = 0  # the most extra evaluations that tuning may spend


class Evaluator(Protocol):
    """Turns programs into scores."""

    def evaluate(self, request: Request) -> Generator[Scored, None, None]:
        """Yield results in the programs' order, a few times a second, until all have one.

        An empty result is a sign of life. The loop may close the generator after any result,
        and asks again for programs that are left without one.
        """

    def close(self) -> None:
        """Free whatever the evaluator holds."""
