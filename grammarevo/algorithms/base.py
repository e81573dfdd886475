"""What every algorithm is given, and what it offers to the loop."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from grammarevo.models.contexts import no_context
from grammarevo.models.learned import ProbabilityTable, context_tables
from grammarevo.programs.arrays import Integers
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population
from grammarevo.programs.sampling import draw
from grammarevo.programs.scores import Scores

DEFAULT_POPULATION = 1_000


@dataclass(frozen=True)
class Setup:
    """All that an algorithm may know of a run. It has no budget, so a run can be extended."""

    base: Model  # the grammar's own probabilities, under the run's limits
    rng: np.random.Generator
    population: int | None
    initial: Population  # the user's own programs, to start from
    initialisation: str | None  # a method of `draw`, or None for the algorithm's own
    options: Mapping[str, Any]
    by_tree: bool = False  # two trees with one text may score differently
    inputs: Any = ()
    noisy: bool = False
    aggregated: bool = False  # the fitness is not just the sum of the errors
    objectives: int = 0  # when there are several, `Scores.errors` has a column for each
    can_downsample: bool = False
    case_count: int | None = None  # where the problem declares it
    tunes_constants: bool = False  # the evaluator does it
    lookahead: int = (
        0  # programs that it is asked for beyond the oldest batch, to keep workers busy
    )


class Algorithm(ABC):
    """`ask` for programs, then `tell` their scores, for as long as the loop likes."""

    defaults: ClassVar[dict[str, Any]] = {}
    """The algorithm's own options."""
    saved: ClassVar[tuple[str, ...]] = ()
    """The attributes that, with the random state, fix the rest of the run."""
    from_paper: ClassVar[bool] = True
    """A paper's algorithm is run as published: one objective, no tuning, no shrinking."""
    asks_ahead: ClassVar[bool] = False
    """It may be asked again before it is told, and is then told in the order asked."""
    repeats = True
    """Whether it may put a program forward twice, so that a cache of scores is worth keeping."""
    cases: Integers | None = None
    """The test cases to score the last `ask` on, or None for all."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.base, self.rng = setup, setup.base, setup.rng
        self.options = {**self.defaults, **setup.options}
        self.size = setup.population or DEFAULT_POPULATION

    @abstractmethod
    def ask(self) -> Population:
        """The next programs to score; none if it needs scores first, or has nothing left to try."""

    @abstractmethod
    def tell(self, programs: Population, scores: Scores) -> None:
        """Take the scores of the oldest `ask`. The evaluator may have tuned their constants."""

    @abstractmethod
    def learned(self) -> tuple[Model, list[ProbabilityTable]]:
        """The model as it stands, with its tables. This must not change the run."""

    def unproven(self) -> Population:
        """Promising programs, best first, that have been scored on only some of the test cases."""
        return self.setup.initial.none()

    def first_programs(self, count: int, method: str) -> Population:
        """The user's programs, filled up to `count` with random ones."""
        initial = self.setup.initial
        method = self.setup.initialisation or method
        return Population.join(
            [initial, draw(self.base, max(count - len(initial), 0), self.rng, method)]
        )

    def frequencies(self, programs: Population) -> tuple[Model, list[ProbabilityTable]]:
        """What an algorithm with no model has to show: how often its programs use each rule."""
        contexts = no_context(self.base)
        model, uses = contexts.estimate(programs)
        return model, context_tables(contexts, model, uses)


class Generational(Algorithm):
    """An algorithm that keeps one scored population."""

    saved: ClassVar[tuple[str, ...]] = ("programs", "ranking")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.programs = setup.initial.none()
        self.ranking = np.empty(0)

    def renew(self, kept: Integers, offspring: Population, scores: Scores) -> None:
        """The population becomes its `kept` members, then the offspring."""
        self.programs = Population.join([self.programs.take(kept), offspring])
        self.ranking = np.concatenate([self.ranking[kept], scores.ranking()])

    def elite(self) -> Integers:
        """The index of the best member, if there are any."""
        return self.ranking.argmin(0, keepdims=True) if len(self.ranking) else np.arange(0)

    def learned(self) -> tuple[Model, list[ProbabilityTable]]:
        return self.frequencies(self.programs)
