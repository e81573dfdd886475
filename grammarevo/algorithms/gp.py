"""Genetic programming by subtree crossover alone: the baseline of Bosman and de Jong (2004)."""

from typing import Any, ClassVar

from grammarevo.algorithms.base import Generational, Setup
from grammarevo.algorithms.selection import tournament
from grammarevo.algorithms.variation import crossover
from grammarevo.errors import real_number, whole_number
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores


class GeneticProgramming(Generational):
    """Tournament winners are crossed or copied, and replace all but the best program."""

    defaults: ClassVar[dict[str, Any]] = {"recombination": 0.9, "tournament": 4}

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.recombination = real_number("recombination", self.options["recombination"], 0, 1)
        self.tournament = whole_number("tournament", self.options["tournament"], 1, 1_000)

    def ask(self) -> Population:
        if not len(self.programs):
            return self.first_programs(self.size, "ramped")
        count = self.size - 1
        mothers = tournament(self.ranking, count, self.tournament, self.rng)
        crossed = self.rng.binomial(count, self.recombination)
        fathers = tournament(self.ranking, crossed, self.tournament, self.rng)
        children = crossover(self.programs, mothers[:crossed], fathers, self.base.limits, self.rng)
        return Population.join([children, self.programs.take(mothers[crossed:])])

    def tell(self, programs: Population, scores: Scores) -> None:
        self.renew(self.elite(), programs, scores)
