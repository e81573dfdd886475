"""The evaluator of a fitness that scores whole populations in compiled code."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from time import monotonic
from typing import Any, Protocol, runtime_checkable

import numpy as np

from grammarevo.errors import RunError
from grammarevo.evaluation.alarm import Stop
from grammarevo.evaluation.calls import HEARTBEAT, Outcomes, Request
from grammarevo.evaluation.executors import Executor, Site, Task
from grammarevo.evaluation.function import UserFunction
from grammarevo.programs.arrays import Integers
from grammarevo.programs.population import Population

MOST_TUNING = 9
"""The most extra evaluations that a fitness may spend on one program."""

Prepared = Callable[[], Outcomes]


@runtime_checkable
class CompiledFitness(Protocol):
    """A fitness with a fast path."""

    batch_size: int
    """About how many programs make a job for one thread."""

    def __call__(self, program: str) -> Any:
        """The reference score of a program's text, which is the one reported."""

    def thread_count(self) -> int:
        """How many threads to use, unless the run names a number of workers."""

    def on_cases(self, cases: Integers) -> "CompiledFitness":
        """The same fitness on some of its test cases."""

    def prepare(self, population: Population, tune: bool) -> Prepared:
        """Do the compiled work, on any thread. What it returns does the rest, on the run's own."""


@dataclass(eq=False)
class _Job:
    request: Request
    fitness: CompiledFitness
    future: Future[tuple[Prepared, float]] | None = None

    def work(self) -> tuple[Prepared, float]:
        began = monotonic()
        return self.fitness.prepare(self.request.programs, self.request.tune), monotonic() - began


class ThreadEvaluator:
    """Scores requests on threads. The run's own takes jobs too, instead of waiting.

    A thread that sleeps is often woken on a core that is busy, which loses much of the gain.
    """

    def __init__(self, function: UserFunction, threads: int) -> None:
        self.function = function
        self.pool = ThreadPoolExecutor(threads - 1) if threads > 1 else None
        self.jobs: deque[_Job] = deque()
        self.warm = False  # the first job may compile kernels, where Ctrl-C must reach it

    def submit(self, request: Request) -> None:
        job = _Job(request, _fitness_for(self.function, request))
        if self.pool and self.jobs and self.warm:
            job.future = self.pool.submit(job.work)
        self.jobs.append(job)

    def collect(self, wait: bool) -> list[Outcomes]:
        if not wait or not self.jobs:
            return []
        oldest = self.jobs[0]
        for job in self.jobs:
            if oldest.future and oldest.future.done():
                break
            if job.future is None or job.future.cancel():
                job.future = Future()
                job.future.set_result(job.work())
        assert oldest.future
        self.warm, (finish, seconds) = True, oldest.future.result()
        return [_judged(self.function, self.jobs.popleft().request, finish(), seconds)]

    def cancel(self) -> list[Outcomes]:
        while self.jobs:
            if future := self.jobs.pop().future:
                future.cancel()
        return []

    def close(self) -> None:
        """End the threads."""
        if self.pool:
            self.pool.shutdown(cancel_futures=True)


class RemoteEvaluator:
    """Scores each request whole, in one slot of a cluster."""

    def __init__(self, executor: Executor) -> None:
        self.executor, self.waiting = executor, deque[Request]()

    def submit(self, request: Request) -> None:
        self.waiting.append(request)

    def collect(self, wait: bool) -> list[Outcomes]:
        while self.waiting and self.executor.has_room():
            self.executor.start(Task(_score, (self.waiting.popleft(),)))
        found = [result for _, result in self.executor.wait(HEARTBEAT * wait)]
        if any(isinstance(each, Stop) for each in found):
            raise RunError("A worker's process ended while it was scoring formulas.")
        return found

    def cancel(self) -> list[Outcomes]:
        self.waiting.clear()
        self.executor.cancel()
        return []


def _score(site: Site, request: Request) -> Outcomes:
    function = site.shared["fitness"]
    finish, seconds = _Job(request, _fitness_for(function, request)).work()
    return _judged(function, request, finish(), seconds)


def _fitness_for(function: UserFunction, request: Request) -> CompiledFitness:
    fitness: Any = function.function
    if request.cases is None or function.cases is None:
        return fitness
    return fitness.on_cases(np.asarray(function.cases)[request.cases])


def _judged(function: UserFunction, request: Request, found: Outcomes, seconds: float) -> Outcomes:
    """The outcomes, up to the first program that solves the problem by its reference score too."""
    found.first, found.seconds = request.first, seconds
    (low, high), programs = function.goal, found.tuned or request.programs
    if request.cases is not None:
        return found
    if function.solved:
        solution = function.read(programs.texts(), found.fitness).solution
        return found if solution is None else found.solved_by(solution)
    for index in np.flatnonzero((low <= found.fitness) & (found.fitness <= high)).tolist():
        if low <= function.function(programs.part(index, index + 1).texts()[0]) <= high:
            return found.solved_by(index)
    return found
