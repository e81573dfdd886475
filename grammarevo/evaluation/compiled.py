"""Fitnesses that score a whole population in compiled code, and may tune its constants."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from grammarevo.evaluation.function import Caller
from grammarevo.evaluation.scored import Request, Scored
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.population import Population

MOST_TUNING = 50
"""The most extra evaluations that a fitness may spend on one program."""


@dataclass(frozen=True)
class Evaluated:
    """A compiled fitness's results for a population."""

    fitness: Floats
    errors: Floats | None = None
    population: Population | None = None  # with tuned constants
    extra_evaluations: int = 0


@runtime_checkable
class CompiledFitness(Protocol):
    """A fitness with a fast path. It may also have `notes` and a `batch_size`."""

    def __call__(self, program: str) -> Any:
        """The reference score of a program's text, which is the one reported."""

    def evaluate(self, population: Population, cases: Integers | None, tune: bool) -> Evaluated:
        """Score every program."""


class Compiled:
    """Runs a compiled fitness in batches that depend on the budget alone, never on the clock."""

    def __init__(self, fitness: CompiledFitness, caller: Caller) -> None:
        self.fitness, self.caller = fitness, caller

    def evaluate(self, request: Request) -> Generator[Scored, None, None]:
        """Score one batch. The loop asks again, with what is then left of the budget."""
        programs, affordable = request.programs, request.tuning // (MOST_TUNING + 1)
        count = min(len(programs), getattr(self.fitness, "batch_size", len(programs)))
        count = min(count, affordable or count)
        if count < len(programs):
            programs = programs.take(np.arange(count))
        found = self.fitness.evaluate(programs, request.cases, affordable > 0)
        winner = None if request.cases is not None else self._winner(found, programs)
        kept = np.arange(count if winner is None else winner + 1)
        yield Scored(
            found.fitness[kept],
            None if found.errors is None else found.errors[: len(kept)],
            solved=winner is not None,
            tuned=found.population and found.population.take(kept),
            extra=found.extra_evaluations,
        )

    def _winner(self, found: Evaluated, programs: Population) -> int | None:
        """The first program that solves the problem by its reference score too."""
        low, high = self.caller.goal
        programs = found.population or programs
        if self.caller.solved:
            judged = self.caller.read(programs.texts(), found.fitness)
            return len(judged.fitness) - 1 if judged.solved else None
        for index in np.flatnonzero((low <= found.fitness) & (found.fitness <= high)):
            if self.caller.call(programs.take(np.array([index])).texts()).solved:
                return int(index)
        return None

    def close(self) -> None:
        """There is nothing to free."""
