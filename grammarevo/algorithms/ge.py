"""Grammatical evolution (O'Neill and Ryan 2001), and its multi-chromosomal form (Hara et al. 2008)."""

from typing import Any, ClassVar

import numpy as np

from grammarevo.algorithms.base import Generational, Setup
from grammarevo.algorithms.selection import tournament
from grammarevo.errors import InputError, real_number, whole_number
from grammarevo.programs.arrays import Floats
from grammarevo.programs.limits import ENDLESS
from grammarevo.programs.mapper import BY_CHROMOSOME, BY_MODULO, Codons, grow, whole_programs
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores

WIDE_SPAN = 1 << 24
MOST_CODONS = 200_000_000


class GrammaticalEvolution(Generational):
    """Whole-number codons mapped by modulo; pairwise tournament, one-point crossover, elitism."""

    defaults: ClassVar[dict[str, Any]] = {
        "codons": None,
        "wraps": 20,
        "crossover": 0.9,
        "mutation": None,
    }
    saved = (*Generational.saved, "genotypes", "offspring")
    reading = BY_MODULO
    usual_length = 100

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        layout, options = self.base.layout, self.options
        length, mutation = options["codons"], options["mutation"]
        chromosomes = len(layout.choices) if self.reading == BY_CHROMOSOME else 1
        if length is None:
            least = int(self.base.bounds.smallest[-1, 0])
            length = max(
                self.usual_length, 2 * least // chromosomes, setup.initial.sizes.max(initial=0)
            )
        length = whole_number("codons", length, 2)
        if self.size * chromosomes * length > MOST_CODONS:
            raise InputError(
                f"{self.size:,} genotypes of {chromosomes * length:,} codons are more than the "
                f"limit of {MOST_CODONS:,} codons. Lower the population or the option codons."
            )
        self.wraps = whole_number("wraps", options["wraps"], 0, ENDLESS)
        self.crossover = real_number("crossover", options["crossover"], 0, 1)
        # Kim et al. mutate 0.1 of 20 codons; longer genotypes get the same two changes.
        self.mutation = real_number("mutation", 2 / length if mutation is None else mutation, 0, 1)
        # Codons of 0 to 255 could not reach every alternative of a long rule, or fine constants.
        self.span = WIDE_SPAN if layout.constants or layout.choices.max() > 256 else 256
        self.genotypes = self.offspring = np.empty((0, chromosomes, length))

    def ask(self) -> Population:
        if len(self.programs):
            self.offspring = self._breed(self.size - 1)
            return self._map(self.offspring)
        given = self.setup.initial
        if self.setup.initialisation:
            given = self.first_programs(self.size, self.setup.initialisation)
        shape = (max(self.size, len(given)), *self.genotypes.shape[1:])
        self.offspring = self.rng.integers(0, self.span, shape).astype(np.float64)
        self._encode(given)
        return Population.join([given, self._map(self.offspring[len(given) :])])

    def tell(self, programs: Population, scores: Scores) -> None:
        elite = self.elite()
        self.genotypes = np.concatenate([self.genotypes[elite], self.offspring])
        self.renew(elite, programs, scores)

    def _map(self, genotypes: Floats) -> Population:
        codons = Codons(genotypes, self.reading, self.wraps, self.span)
        jobs = whole_programs(self.base, len(genotypes))
        return grow(self.base, jobs, self.rng, codons, masked=False)

    def _breed(self, count: int) -> Floats:
        rng, (_, chromosomes, length) = self.rng, self.genotypes.shape
        children = self.genotypes[tournament(self.ranking, count, 2, rng)]
        fathers = self.genotypes[tournament(self.ranking, count, 2, rng)]
        points = rng.integers(1, length, (count, chromosomes, 1))
        points[rng.random(count) >= self.crossover] = length
        np.copyto(children, fathers, where=np.arange(length) >= points)
        changed = rng.choice(children.size, rng.binomial(children.size, self.mutation), False)
        children.reshape(-1)[changed] = rng.integers(0, self.span, len(changed))
        return children

    def _encode(self, programs: Population) -> None:
        """Make the first genotypes map to these programs, as far as their length allows."""
        layout, (_, chromosomes, length) = programs.layout, self.offspring.shape
        productions = programs.productions
        symbols = layout.symbol[productions]
        constant = productions >= layout.first_constant
        with np.errstate(invalid="ignore"):
            share = (programs.values - layout.low[productions]) / (layout.high - layout.low)[
                productions
            ]
        genes = np.where(
            constant,
            np.rint(np.nan_to_num(share) * (self.span - 1)),
            productions - layout.first[symbols],
        )
        rows = (
            np.repeat(np.arange(len(programs)), programs.sizes) * chromosomes
            + symbols % chromosomes
        )
        reads = np.flatnonzero(constant | (layout.choices[symbols] > 1))
        reads = reads[np.argsort(rows[reads], kind="stable")]
        places = np.arange(len(reads)) - np.searchsorted(rows[reads], rows[reads])
        reads, places = reads[places < length], places[places < length]
        self.offspring.reshape(-1, length)[rows[reads], places] = genes[reads]


class MultiChromosomal(GrammaticalEvolution):
    """A chromosome for each non-terminal. After a wrap, branching alternatives are barred."""

    reading = BY_CHROMOSOME
    usual_length = 20
