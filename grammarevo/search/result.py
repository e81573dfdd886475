"""What a run found, as plain data."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from grammarevo.grammar import Grammar
from grammarevo.models.learned import ProbabilityTable
from grammarevo.programs.population import Population
from grammarevo.programs.tree import Tree


@dataclass(frozen=True)
class Candidate:
    """A program on the trade-off front."""

    program: str
    fitness: float
    size: int
    tree: Tree
    objectives: dict[str, float]  # empty for a single fitness
    test: float | None = None  # the score on held-out data
    standard_error: float | None = None

    @property
    def scores(self) -> list[float]:
        """Its objectives, or its fitness alone."""
        return [*self.objectives.values()] or [self.fitness]


def population_of(candidates: Sequence[Candidate]) -> Population:
    """Their programs, in order."""
    return Population.join([each.tree.population() for each in candidates])


@dataclass(frozen=True)
class Failures:
    """The calls that failed in one way, and the first of them."""

    kind: str
    count: int
    program: str
    detail: str  # the traceback, or a sentence


@dataclass(frozen=True)
class Milestone:
    """The run as it stood after one generation."""

    generation: int
    evaluations: int
    seconds: float
    best: float  # the best fitness so far; NaN until there is one
    best_size: int
    mean: float  # over this generation's finite scores
    mean_size: float  # over its valid programs


@dataclass(frozen=True, repr=False)
class Result:
    """A run's best program, the trade-offs beside it, what it learned, and what it cost."""

    best: Candidate
    front: list[Candidate]
    solved: bool
    stop_reason: str  # solved, evaluations, time, exhausted, callback, interrupted or error
    evaluations: int
    solved_at: int | None  # the evaluations up to the first solution
    fitness_calls: int
    invalid: int
    generations: int
    seconds: float
    seed: int
    algorithm: str
    problem: str
    maximize: bool
    language: str | None
    grammar: Grammar  # what the run learned
    tables: list[ProbabilityTable]
    history: list[Milestone]
    failures: list[Failures]  # in the order of each kind's first
    notes: list[str]

    @property
    def program(self) -> str:
        """The best program's text."""
        return self.best.program

    @property
    def fitness(self) -> float:
        """The best program's fitness; with several objectives, its first."""
        return self.best.fitness

    @property
    def standard_error(self) -> float | None:
        """That fitness's standard error, if the fitness is noisy."""
        return self.best.standard_error

    @property
    def tree(self) -> Tree:
        """The best program's derivation."""
        return self.best.tree

    @property
    def test(self) -> float | None:
        """The best program's score on held-out data, if the problem defines `test`."""
        return self.best.test

    def to_dict(self) -> dict[str, Any]:
        """The summary that `--json` prints. JSON has no NaN or infinity, so those are None."""
        names = ["solved", "stop_reason", "evaluations", "solved_at", "fitness_calls", "invalid"]
        names += ["generations", "seconds", "seed", "algorithm", "problem", "notes"]
        return {
            **_plain(self.best),
            **{name: getattr(self, name) for name in names},
            "failures": [asdict(failures) for failures in self.failures],
            "front": [_plain(candidate) for candidate in self.front],
        }

    def __repr__(self) -> str:
        names = ("program", "fitness", "solved", "evaluations", "algorithm", "seed")
        return f"Result({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    def __rich__(self) -> Any:
        from grammarevo.display.results import result_view

        return result_view(self)

    def _repr_html_(self) -> str:
        from grammarevo.display.notebook import as_html

        return as_html(self)


def finite(value: float | None) -> float | None:
    """A plain number, or None in place of NaN and infinity, which JSON lacks."""
    if isinstance(value, int) and abs(value) > 2**53:
        return value if value.bit_length() <= 1_024 else None
    return float(value) if value is not None and math.isfinite(value) else None


def _plain(candidate: Candidate) -> dict[str, Any]:
    return {
        "program": candidate.program,
        "fitness": finite(candidate.fitness),
        "standard_error": candidate.standard_error,
        "size": candidate.size,
        "test": finite(candidate.test),
        "objectives": {name: finite(value) for name, value in candidate.objectives.items()},
    }
