"""The loop as users see it: in callbacks, and when they score the programs themselves."""

import math
from typing import Any

from grammarevo.errors import InputError
from grammarevo.problems.grammar_source import names_a_grammar
from grammarevo.search.loop import Loop
from grammarevo.search.result import Result
from grammarevo.search.summary import summarise


class Search(Loop):
    """A run that you drive: `ask` for programs and `tell` their scores until it is `done`.

    It takes the arguments of `solve`; the fitness may be left out.
    """

    def __init__(self, problem: Any, fitness: Any = None, **keywords: Any) -> None:
        if fitness is None and names_a_grammar(problem):
            fitness = _told
        super().__init__(problem, fitness, keywords)
        self._asked: list[Any] | None = None

    def ask(self) -> list[Any]:
        """The programs to score next; none when the run is done. Repeats are left out."""
        while not self.done and self._asked is None:
            if (request := self.step()) is not None:
                self._asked = self.caller.arguments(request.programs)
        return [] if self.done else list(self._asked or ())

    def tell(self, scores: Any) -> None:
        """Take what a fitness would return for each program of the last `ask`, in order."""
        if self._asked is None or self.done:
            raise InputError("tell() needs programs to score: call ask() first.")
        scored = self.caller.read(self._asked, scores, self.cases is None)
        self.record(scored)
        self.ledger.fitness_calls += len(self._asked) - len(scored.fitness)
        self._asked = None
        self.ask()

    def result(self) -> Result:
        """The run so far."""
        self.ledger.require_a_score(scored=len(self.winner().programs) > 0)
        return summarise(self)

    @property
    def cases(self) -> Any:
        """The indices of the test cases to score the last `ask` on, or None for all."""
        return self.current.cases if self.current else None

    @property
    def evaluations(self) -> int:
        """The programs put forward so far."""
        return self.ledger.evaluations

    @property
    def fitness_calls(self) -> int:
        """The real calls so far."""
        return self.ledger.fitness_calls

    @property
    def generation(self) -> int:
        """The generations completed."""
        return self.ledger.generations

    @property
    def program(self) -> str | None:
        """The best program so far."""
        return next(iter(self.winner().programs.texts()), None)

    @property
    def fitness(self) -> float:
        """The best fitness so far; NaN until there is one."""
        return float(next(iter(self.winner().scores.costs), math.nan) * self.signs[0] + 0.0)


def _told(program: str) -> float:
    """Stands in for the fitness of a search that is driven by `ask` and `tell`."""
    raise InputError("This search has no fitness; give it scores with tell().")
