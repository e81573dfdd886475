"""Fitnesses that score a whole population in compiled code, and may tune its constants."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from grammarevo.evaluation.function import Caller
from grammarevo.evaluation.lookahead import Lookahead
from grammarevo.evaluation.scored import Request, Scored
from grammarevo.programs.population import Population

MOST_TUNING = 9
"""The most extra evaluations that a fitness may spend on one program."""


@runtime_checkable
class CompiledFitness(Protocol):
    """A fitness with a fast path."""

    batch_size: int
    """About how many programs make a job for one thread."""

    def __call__(self, program: str) -> Any:
        """The reference score of a program's text, which is the one reported."""

    def thread_count(self) -> int:
        """How many threads to use."""

    def prepare(self, population: Population, tune: bool) -> Callable[[], Scored]:
        """Do the compiled work, on any thread. What it returns does the rest, on the run's own."""


@dataclass(frozen=True, eq=False)
class _Job:
    programs: Population
    tune: bool

    def __eq__(self, other: Any) -> bool:
        return self.tune == other.tune and self.programs.same_as(other.programs)


def first_batch(count: int, size: int) -> int:
    """The length of the first of the fewest even batches that hold so many programs."""
    return -(-count // max(-(-count // size), 1))


class Compiled:
    """Runs a compiled fitness in batches that depend on neither the threads nor the clock."""

    def __init__(self, fitness: CompiledFitness, caller: Caller) -> None:
        self.fitness, self.caller = fitness, caller
        self.lookahead = Lookahead[_Job, Callable[[], Scored]](
            lambda job: fitness.prepare(job.programs, job.tune), fitness.thread_count()
        )

    def evaluate(self, request: Request) -> Generator[Scored, None, None]:
        """Score one batch. The loop asks again, with what is then left of the budget."""
        jobs = self._jobs(request)
        job = next(jobs)
        found = self.lookahead.result(job, jobs)()
        winner = self._winner(found, job.programs)
        yield found if winner is None else found.head(winner + 1, solved=True)

    def _jobs(self, request: Request) -> Iterator[_Job]:
        """The batch to score now, then those that will follow unless the budget runs short."""
        affordable = request.tuning // (MOST_TUNING + 1)
        for population in request.programs, *request.upcoming:
            start = 0
            while start < len(population):
                count = first_batch(len(population) - start, self.fitness.batch_size)
                if 0 < affordable < count:
                    yield _Job(population.part(start, start + affordable), True)
                    return
                yield _Job(population.part(start, start + count), affordable > 0)
                start += count

    def _winner(self, found: Scored, programs: Population) -> int | None:
        """The first program that solves the problem by its reference score too."""
        low, high = self.caller.goal
        programs = found.tuned or programs
        if self.caller.solved:
            judged = self.caller.read(programs.texts(), found.fitness)
            return len(judged.fitness) - 1 if judged.solved else None
        for index in np.flatnonzero((low <= found.fitness) & (found.fitness <= high)).tolist():
            if self.caller.call(programs.part(index, index + 1).texts()).solved:
                return index
        return None

    def close(self) -> None:
        """End the threads."""
        self.lookahead.close()
