"""Grammatical evolution (O'Neill and Ryan 2001), and Hara et al.'s multi-chromosomal GE (2008)."""

from typing import Any, ClassVar

import numpy as np

from grammarevo.algorithms.base import Generational, Setup
from grammarevo.errors import InputError, real_number, whole_number
from grammarevo.operators.selection import tournament
from grammarevo.programs.arrays import Integers
from grammarevo.programs.kernels import allocating
from grammarevo.programs.limits import ENDLESS
from grammarevo.programs.mapper import BY_CHROMOSOME, BY_MODULO, Codons, grow, whole_programs
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores

WIDE_SPAN = 1 << 24  # codon values enough for a constant's seven digits
MOST_CODONS = 200_000_000  # in a population: 800 MB as 32-bit numbers
CODONS_AT_ONCE = 1 << 19  # mapped together: 4 MB as floats


class GrammaticalEvolution(Generational):
    """Whole-number codons mapped by modulo; pairwise tournament, one-point crossover, elitism."""

    defaults: ClassVar[dict[str, Any]] = {
        "codons": None,
        "wraps": 20,
        "crossover": 0.9,
        "mutation": None,
        "tournament": 2,
    }
    saved = (*Generational.saved, "genotypes", "offspring")
    reading = BY_MODULO
    usual_length = 100

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        layout, options = self.base.layout, self.options
        length, mutation = options["codons"], options["mutation"]
        chromosomes = len(layout.choices) if self.reading == BY_CHROMOSOME else 1
        self.given = setup.initial
        if setup.initialisation:
            self.given = self.first_programs(self.size, setup.initialisation)
        if length is None:
            least = int(self.base.bounds.smallest[-1, 0])
            longest = int(_reads(self.given, chromosomes)[2].max(initial=0)) + 1
            length = max(self.usual_length, 2 * least // chromosomes, longest)
        length = whole_number("codons", length, 2)
        if self.size * chromosomes * length > MOST_CODONS:
            raise InputError(
                f"{self.size:,} genotypes of {chromosomes * length:,} codons are more than the "
                f"limit of {MOST_CODONS:,} codons. Lower the population or the option codons."
            )
        self.wraps = whole_number("wraps", options["wraps"], 0, ENDLESS)
        self.crossover = real_number("crossover", options["crossover"], 0, 1)
        self.tournament = whole_number("tournament", options["tournament"], 1, 1_000)
        # Kim et al. mutate 0.1 of 20 codons; longer genotypes get the same two changes.
        self.mutation = real_number("mutation", 2 / length if mutation is None else mutation, 0, 1)
        # Codons of 0 to 255 could not reach every alternative of a long rule, or fine constants.
        self.span = WIDE_SPAN if layout.constants or layout.choices.max() > 256 else 256
        self.genotypes = self.offspring = np.empty(
            (0, chromosomes, length), np.min_scalar_type(self.span - 1)
        )

    def ask(self) -> Population:
        if len(self.programs):
            self.offspring = self._breed(self.size - 1)
            return self._map(self.offspring)
        given = self.given
        shape = (max(self.size, len(given)), *self.genotypes.shape[1:])
        codons = self.rng.integers(0, self.span, shape, np.int32)
        self.offspring = codons.astype(self.genotypes.dtype)
        self._encode(given)
        return Population.join([given, self._map(self.offspring[len(given) :])])

    def tell(self, programs: Population, scores: Scores) -> None:
        elite = self.elite()
        self.genotypes = np.concatenate([self.genotypes[elite], self.offspring])
        self.renew(elite, programs, scores)

    def _map(self, genotypes: Integers) -> Population:
        """The mapper reads floats, which are too large to hold for a whole population."""
        programs = []
        for part in np.array_split(genotypes, 1 + genotypes.size // CODONS_AT_ONCE):
            codons = Codons(part.astype(np.float64), self.reading, self.wraps, self.span)
            jobs = whole_programs(self.base, len(part))
            programs.append(grow(self.base, jobs, self.rng, codons, masked=False))
        return Population.join(programs)

    def _breed(self, count: int) -> Integers:
        rng, (_, chromosomes, length) = self.rng, self.genotypes.shape
        first, second = tournament(self.ranking, 2 * count, self.tournament, rng).reshape(2, -1)
        points = rng.integers(1, length, (count, chromosomes))
        points[rng.random(count) >= self.crossover] = length
        children = _cross(self.genotypes, first, second, points)
        _mutate(children.reshape(-1), self.mutation, self.span, rng)
        return children

    def _encode(self, programs: Population) -> None:
        """Make the first genotypes map to these programs, as far as their length allows."""
        layout, (_, chromosomes, length) = programs.layout, self.offspring.shape
        productions = programs.productions
        symbols = layout.symbol[productions]
        low, high = layout.low[productions], layout.high[productions]
        with np.errstate(invalid="ignore"):
            share = np.nan_to_num((programs.values - low) / (high - low))
        choice, choices = productions - layout.first[symbols], layout.choices[symbols]
        # Any codon with the right remainder, or low ones would bias the other rules that read them.
        turns = self.rng.integers(0, (self.span - 1 - choice) // choices + 1)
        genes = np.where(
            productions >= layout.first_constant,
            np.rint(share * (self.span - 1)),
            choice + turns * choices,
        )
        nodes, rows, places = _reads(programs, chromosomes)
        fits = places < length
        self.offspring.reshape(-1, length)[rows[fits], places[fits]] = genes[nodes[fits]]


class MultiChromosomal(GrammaticalEvolution):
    """A chromosome for each non-terminal. After a wrap, branching alternatives are barred."""

    reading = BY_CHROMOSOME
    usual_length = 20


def _reads(programs: Population, chromosomes: int) -> tuple[Integers, Integers, Integers]:
    """The nodes that read a codon; for each, its chromosome among all, and its place in that."""
    layout, productions = programs.layout, programs.productions
    symbols = layout.symbol[productions]
    rows = np.repeat(np.arange(len(programs)), programs.sizes) * chromosomes + symbols % chromosomes
    nodes = np.flatnonzero((productions >= layout.first_constant) | (layout.choices[symbols] > 1))
    nodes = nodes[np.argsort(rows[nodes], kind="stable")]
    rows = rows[nodes]
    return nodes, rows, np.arange(len(nodes)) - rows.searchsorted(rows)


@allocating
def _cross(genotypes: Integers, first: Integers, second: Integers, points: Integers) -> Integers:
    """Each child's chromosome is its first parent's up to the point, and then its second's."""
    _, chromosomes, length = genotypes.shape
    children = np.empty((len(first), chromosomes, length), genotypes.dtype)
    for child in range(len(first)):
        for chromosome in range(chromosomes):
            head = genotypes[first[child], chromosome]
            tail = genotypes[second[child], chromosome]
            codons, point = children[child, chromosome], points[child, chromosome]
            for place in range(length):
                codons[place] = head[place] if place < point else tail[place]
    return children


@allocating
def _mutate(codons: Integers, rate: float, span: int, rng: np.random.Generator) -> None:
    """Redraw each codon with this probability. The gaps between those are geometric."""
    if rate == 0:
        return
    scale = -1 / np.log1p(-rate)
    place = np.floor(scale * rng.standard_exponential())
    while place < len(codons):
        codons[int(place)] = int(rng.random() * span)
        place += 1 + np.floor(scale * rng.standard_exponential())
