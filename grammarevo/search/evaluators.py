"""Choosing where a run's calls are made, from its problem and its options."""

import math
from contextlib import ExitStack, closing, suppress
from functools import partial
from time import sleep
from typing import Any

import numpy as np

from grammarevo.errors import InputError
from grammarevo.evaluation.allowance import Allowance
from grammarevo.evaluation.calls import HEARTBEAT, Evaluator, Request
from grammarevo.evaluation.compiled import CompiledFitness, RemoteEvaluator, ThreadEvaluator
from grammarevo.evaluation.dispatch import FunctionEvaluator
from grammarevo.evaluation.executors import Executor, InProcess
from grammarevo.evaluation.workers.pool import worker_count
from grammarevo.evaluation.workers.sources import own_sources
from grammarevo.evaluation.workers.spreading import open_workers
from grammarevo.problems.problem import Problem
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.population import Population
from grammarevo.search.driver import Cutoff, OrderedCalls
from grammarevo.search.settings import Settings

FEWEST_FOR_LOOKAHEAD = 3  # slots; fewer lose little by waiting for each other


class Evaluators:
    """The evaluators of a problem's functions, which share one executor.

    `fitness` is the search's. `reference` calls the fitness on one text at a time, even if it is
    compiled. With `isolated`, the calls are made in a worker if the problem can be
    moved to one as it stands.
    """

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        workers: int | None,
        cluster: Any,
        cutoff: Cutoff,
        isolated: bool = False,
    ) -> None:
        self.problem, self.settings, self.cutoff = problem, settings, cutoff
        self.notices: list[str] = []
        self._closing = ExitStack()
        workers = worker_count(workers, cluster)
        compiled = problem.fitness if isinstance(problem.fitness, CompiledFitness) else None
        functions = problem.functions(settings.seed or 0)
        timed = problem.timeout is not None and problem.timeout < math.inf
        processes = int(timed) if workers is None else workers
        start = partial(
            open_workers, functions, [problem], cluster=cluster, notify=self.notices.append
        )
        self.executor: Executor = InProcess(functions, cutoff)
        if cluster is not None or (processes and not compiled):
            self.executor = start(processes)
        elif isolated and workers is None and not compiled and not _acts_at_exit(problem):
            with suppress(InputError):  # it holds something that only this process can use
                self.executor = start(1, copy_only=True)
        self._closing.callback(self.executor.close)
        self.start_up = self.executor.start_up
        allowance = Allowance(
            problem.timeout, settings.time or math.inf, lasting=isinstance(self.executor, InProcess)
        )
        self.reference = self._of("fitness", problem.takes, allowance)
        self.fitness: Evaluator = self.reference
        if compiled and cluster is not None:
            self.fitness = RemoteEvaluator(self.executor)
        elif compiled:
            threads = compiled.thread_count() if workers is None else workers
            local = ThreadEvaluator(functions["fitness"], threads)
            self.fitness = self._closing.enter_context(closing(local))

    def lookahead(self) -> int | None:
        """The run's setting, or else the default for these workers."""
        problem, given = self.problem, self.settings.lookahead
        if given is not None or self.fitness is not self.reference:
            return given
        while not (slots := self.executor.slots()):  # a cluster that has no workers yet
            sleep(HEARTBEAT)
        if slots < FEWEST_FOR_LOOKAHEAD or not self.settings.algorithm_class.asks_ahead:
            return 0
        # Fourteen calls a slot ride out one that takes twenty times the mean. Past a hundred or so
        # in all, the parents are so far out of date that the search loses what the slots gain.
        wanted = min(14 * slots, 96 + 2 * slots)
        if problem.takes_rng:
            self.notices.append(
                "A fitness with rng gives the same run with any workers, so these will wait for "
                f"each other after each generation. --lookahead {wanted} keeps them busy."
            )
        return 0 if problem.takes_rng else wanted

    def test(self, patience: float) -> Evaluator:
        """The evaluator of `test`. No limit of the fitness applies to it."""
        return self._of("test", "text", Allowance(None, first=patience))

    def rescore(self, programs: Population, episodes: Integers | None = None) -> Floats:
        """For each program, outside the search: its objectives, or its fitness alone."""
        width, request = len(self.problem.signs), Request(0, programs, episodes=episodes)
        rows = np.full((len(programs), width), np.nan)
        for each in OrderedCalls(self.reference).all_of(request, self.cutoff):
            several = width > 1 and each.errors is not None
            rows[each.first : each.stop] = each.errors if several else each.fitness[:, None]
        return rows

    def cut_short(self) -> list[str]:
        """A note on a slow call that was under way when the run ended, if one was."""
        return [self.reference.cut_short] if self.reference.cut_short else []

    def close(self) -> None:
        """End all threads and workers."""
        self._closing.close()

    def _of(self, role: str, takes: str, allowance: Allowance) -> FunctionEvaluator:
        return FunctionEvaluator(self.executor, role, takes, allowance, self.notices.append)


def _acts_at_exit(problem: Problem) -> bool:
    """Whether its code may read at exit what the fitness has collected in this process."""
    sources = own_sources({"": problem.origin.path}).values() if problem.origin else ()
    return any(b"atexit" in source.text for source in sources)
