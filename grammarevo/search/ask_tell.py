"""A run as users see it: in callbacks, and when they score the programs themselves."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from grammarevo.errors import InputError
from grammarevo.evaluation.calls import Request, Traits
from grammarevo.evaluation.values import BadScoreError
from grammarevo.problems.grammar_source import names_a_grammar
from grammarevo.programs.tree import trees
from grammarevo.search.result import Result
from grammarevo.search.run import Phase, Run
from grammarevo.search.settings import prepare, traits_of
from grammarevo.search.summary import summarise


class Search:
    """A run that you drive: `ask` for programs and `tell` their scores until it is `done`.

    It takes the arguments of `solve`; the fitness may be left out.
    """

    _requests: Sequence[Request] = ()  # that of the last `ask`, then any that follow it

    def __init__(self, problem: Any, fitness: Any = None, **keywords: Any) -> None:
        if fitness is None and names_a_grammar(problem):
            fitness = _told
        problem, settings = prepare(problem, fitness, keywords)
        traits = Traits(
            joint=problem.takes == "batch", samples_cases=traits_of(problem).samples_cases
        )
        self._run = Run(problem, replace(settings, lookahead=0), traits)
        self._function = problem.functions(0)["fitness"]

    def ask(self) -> list[Any]:
        """The programs to score next; none when the run is done. Repeats are left out."""
        self._advance()
        if not self._requests:
            return []
        programs = self._requests[0].programs
        return list(trees(programs) if self._run.problem.takes == "tree" else programs.texts())

    def tell(self, scores: Any) -> None:
        """Take what a fitness would return for each program of the last `ask`, in order."""
        if not self._requests:
            raise InputError("tell() needs programs to score: call ask() first.")
        request, programs = self._requests[0], self.ask()
        try:
            outcomes = self._function.read(programs, scores, request.cases is None)
        except BadScoreError:
            raise InputError(f"Expected a score for each of {len(programs):,} programs.") from None
        self._run.record(replace(outcomes, first=request.first))
        self._run.tell()
        self._requests = self._requests[1:]
        self._advance()

    def _advance(self) -> None:
        run = self._run
        while not self.done and not self._requests:
            if reason := run.due():
                run.end_phase(reason)
            elif requests := list(run.ask()):
                self._requests = requests
            else:
                run.tell()

    def result(self) -> Result:
        """The run so far."""
        return summarise(self._run)

    @property
    def done(self) -> bool:
        """Whether the run has ended."""
        return self._run.phase is Phase.DONE

    @property
    def cases(self) -> Any:
        """The indices of the test cases to score the last `ask` on, or None for all."""
        return self._requests[0].cases if self._requests else None

    @property
    def evaluations(self) -> int:
        """The programs put forward so far."""
        return self._run.state.evaluations

    @property
    def fitness_calls(self) -> int:
        """The real calls so far."""
        return self._run.state.fitness_calls

    @property
    def generation(self) -> int:
        """The generations completed."""
        return self._run.state.generations

    @property
    def seconds(self) -> float:
        """The time since the run began."""
        return self._run.seconds

    @property
    def program(self) -> str | None:
        """The best program so far."""
        return next(iter(self._run.state.winner().programs.texts()), None)

    @property
    def fitness(self) -> float:
        """The best fitness so far; NaN until there is one."""
        winner = self._run.state.winner()
        return winner.fitness(self._run.state.signs[0]) if winner else math.nan


def view_of(run: Run) -> Search:
    """What callbacks are shown of a run that `solve` drives."""
    search = Search.__new__(Search)
    search._run = run
    return search


def run_of(search: Search) -> Run:
    """The run behind a search, for the package's own callbacks."""
    return search._run


def _told(program: str) -> float:
    """Stands in for the fitness of a search that is driven by `ask` and `tell`."""
    raise InputError("This search has no fitness; give it scores with tell().")
