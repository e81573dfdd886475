"""Probabilistic model building GE: Algorithm 1 of Kim, Kang and Ahn (2016)."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from grammarevo.algorithms.base import Generational, Setup
from grammarevo.errors import one_of, whole_number
from grammarevo.models.contexts import Contexts, no_context, parent_rules
from grammarevo.models.learned import ProbabilityTable, context_tables
from grammarevo.operators.selection import better_half
from grammarevo.programs.limits import ENDLESS
from grammarevo.programs.mapper import NO_CODONS, Codons, grow, whole_programs
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores


class HalfReplacement(Generational):
    """Keep the better half by pairwise tournament; offspring from a model make up the rest."""

    def tell(self, programs: Population, scores: Scores) -> None:
        population = Population.join([self.programs, programs])  # line 8
        ranking = np.concatenate([self.ranking, scores.ranking()])
        survivors = better_half(ranking, self.rng)  # line 4
        self.programs, self.ranking = population.take(survivors), ranking[survivors]

    def vacancies(self) -> int:
        """How many offspring the population has room for."""
        return max(self.size - len(self.programs), 1)


class _Pmbge(HalfReplacement):
    defaults: ClassVar[dict[str, Any]] = {"codons": 20, "wraps": None}

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.contexts = self.make_contexts()
        self.codons = whole_number("codons", self.options["codons"], 1, 100_000)
        wraps = self.options["wraps"]
        self.wraps = None if wraps is None else whole_number("wraps", wraps, 0, ENDLESS)

    @abstractmethod
    def make_contexts(self) -> Contexts:
        """The states whose rule frequencies are learned."""

    def ask(self) -> Population:
        count = self.vacancies()
        if not len(self.programs) and (self.setup.initialisation or len(self.setup.initial)):
            return self.first_programs(count, "probabilities")
        model, _ = self.contexts.estimate(self.programs)  # lines 5 and 6
        codons = NO_CODONS  # every codon is fresh, so only a wrap limit needs them counted out
        if self.wraps is not None:
            codons = Codons(self.rng.random((count, 1, self.codons)), wraps=self.wraps)
        return grow(model, whole_programs(model, count), self.rng, codons, masked=False)  # line 7

    def learned(self) -> tuple[Model, list[ProbabilityTable]]:
        model, uses = self.contexts.estimate(self.programs)
        return model, context_tables(self.contexts, model, uses)


class UnivariatePmbge(_Pmbge):
    """UMBGE: one distribution for each non-terminal."""

    def make_contexts(self) -> Contexts:
        return no_context(self.base)


class ConditionalPmbge(_Pmbge):
    """cdPMBGE: one distribution for each non-terminal and parent rule."""

    defaults: ClassVar[dict[str, Any]] = {**_Pmbge.defaults, "parent": "through-units"}

    def make_contexts(self) -> Contexts:
        parent = one_of("parent", self.options["parent"], ("through-units", "literal"))
        return parent_rules(self.base, through_units=parent == "through-units")
