"""Genetic programming by subtree crossover alone: the baseline of Bosman and de Jong (2004)."""

from typing import Any, ClassVar

import numpy as np

from grammarevo.algorithms.base import Generational, Setup
from grammarevo.errors import real_number, whole_number
from grammarevo.operators.base import Context, Parents
from grammarevo.operators.selection import tournament
from grammarevo.operators.splicing import ANY_PART
from grammarevo.operators.subtree import ANY_NODE, SECOND_PARENT, SubtreeOperator
from grammarevo.programs.arrays import Integers
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores

CROSSOVER = SubtreeOperator(ANY_NODE, SECOND_PARENT, takes=ANY_PART)
TRIES = 3  # for a child within the limits; few fail so often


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
        first = tournament(self.ranking, count, self.tournament, self.rng)
        crossed = self.rng.binomial(count, self.recombination)
        second = tournament(self.ranking, crossed, self.tournament, self.rng)
        children = crossover(self.programs, first[:crossed], second, self.base, self.rng)
        return Population.join([children, self.programs.take(first[crossed:])])

    def tell(self, programs: Population, scores: Scores) -> None:
        self.renew(self.elite(), programs, scores)


def crossover(
    population: Population, first: Integers, second: Integers, base: Model, rng: np.random.Generator
) -> Population:
    """Each first parent with a subtree from the second, or unchanged if none is found that fits."""
    parts, order, waiting = [], [], np.arange(len(first))
    for _ in range(TRIES):
        max_size = np.full(len(waiting), base.limits.max_size)
        parents = Parents(population, first[waiting], second[waiting], max_size)
        children = CROSSOVER(parents, Context(base), rng)
        good = children.within(base.limits)
        parts.append(children.take(good.nonzero()[0]))
        order.append(waiting[good])
        waiting = waiting[~good]
        if not len(waiting):
            break
    children = Population.join([*parts, population.take(first[waiting])])
    return children.take(np.concatenate([*order, waiting]).argsort())
