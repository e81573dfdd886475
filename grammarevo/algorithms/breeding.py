"""The sources of `auto`'s offspring, and the account that shifts effort to those that pay."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from grammarevo.algorithms import variation
from grammarevo.algorithms.islands import MAIN
from grammarevo.algorithms.tuning import nudge
from grammarevo.algorithms.variation import Edits, edit, random_nodes
from grammarevo.models.chosen_contexts import Learned
from grammarevo.programs.arrays import Flags, Floats, Integers
from grammarevo.programs.kernels import kernel
from grammarevo.programs.layout import Layout
from grammarevo.programs.mapper import Jobs, grow
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores

# Each source's edit and its weight before it has a record. The order matters: first those that grow
# a donor from the model, then those that grow one from the grammar, then the rest.
SOURCES = {
    "sample": (variation.REPLACE, 1),
    "regrow": (variation.REPLACE, 1),
    "explore": (variation.REPLACE, 2),
    "wrap": (variation.WRAP, 1),
    "swap": (variation.SWAP, 4),
    "cross": (variation.TRANSPLANT, 3),
    "copy": (variation.TRANSPLANT, 3),
    "hoist": (variation.HOIST, 1),
    "tune": (-1, 4),
}
SAMPLE, REGROW, EXPLORE, WRAP, SWAP, CROSS, COPY, HOIST, TUNE = range(len(SOURCES))
EDITS, WEIGHTS = (np.array(column) for column in zip(*SOURCES.values()))

FIXED_SHARE = 0.3
MEMORY = 0.9  # of a source's record, from one generation to the next
GROWTH = 16  # the most nodes that new material aims at, beyond its least


@dataclass(frozen=True, eq=False)
class Brood:
    """A generation that awaits its scores. Offspring come first, then any random programs."""

    programs: Population
    homes: Integers  # each program's island
    sources: Integers  # each offspring's
    mothers: Scores  # likewise
    orphaned: bool = False  # its main line has ended, so it is scored but joins no pool

    @classmethod
    def of_founders(cls, programs: Population) -> "Brood":
        """Programs for the main line that have no parents."""
        none = Scores(np.empty(0), np.empty((0, 0)))
        return cls(programs, np.full(len(programs), MAIN), np.arange(0), none)

    def after(self, ended: Flags) -> "Brood":
        """The brood once these islands have ended. A scout's children go to the main line."""
        homes = np.where(ended[self.homes], MAIN, self.homes)
        return replace(self, homes=homes, orphaned=self.orphaned or bool(ended[MAIN]))


@dataclass(eq=False)
class Account:
    """Each source's recent offspring, and what they earned by being better and getting to breed."""

    tried: Floats = field(default_factory=lambda: np.zeros(len(SOURCES)))
    earned: Floats = field(default_factory=lambda: np.zeros(len(SOURCES)))

    def enter(self, sources: Integers, counted: Flags, earnings: Integers) -> None:
        """Record a generation's offspring."""
        self.tried = MEMORY * self.tried + np.bincount(sources, counted, len(SOURCES))
        self.earned = MEMORY * self.earned + np.bincount(sources, earnings, len(SOURCES))

    def shares(self, enabled: Flags) -> Floats:
        """Each source's share of the effort: part by weight alone, the rest by its record too."""
        overall, weights = (self.earned.sum() + 0.5) / (self.tried.sum() + 1), WEIGHTS * enabled
        merit = weights * ((self.earned + 1) / (self.tried + 1 / overall)) ** 2
        return FIXED_SHARE * weights / weights.sum() + (1 - FIXED_SHARE) * merit / merit.sum()


def breed(
    pool: Population,
    counts: Integers,
    mothers: Integers,
    fathers: Integers,
    room: Integers,
    base: Model,
    learned: Learned,
    rng: np.random.Generator,
) -> Population:
    """A child of each mother: so many from each source, in turn.

    One that outgrows its `room` is empty, and others may be too deep.
    """
    ends = counts.cumsum().tolist()
    edited, tuned = mothers[: ends[HOIST]], mothers[ends[HOIST] :]
    cuts = np.concatenate(
        [
            pool.offsets[edited[: ends[SAMPLE]]],
            _open_choices(pool, edited[ends[SAMPLE] : ends[SWAP]], rng),
            _larger_subtrees(pool, edited[ends[SWAP] :], rng),
        ]
    )
    grown, modelled = ends[SWAP], ends[REGROW]
    jobs = _jobs(pool, edited[:grown], cuts[:grown], ends, base, rng)
    hosts = pool.take(edited[:modelled])
    places = cuts[:modelled] - pool.offsets[edited[:modelled]] + hosts.offsets[:-1]
    jobs.state[:modelled] = learned.contexts.state[learned.contexts.rules_used(hosts)[places]]
    material = Population.join(
        [
            pool,
            grow(learned.model, Jobs(*(each[:modelled] for each in jobs)), rng),
            grow(base, Jobs(*(each[modelled:] for each in jobs)), rng),
        ]
    )
    donors = np.concatenate(
        [len(pool) + np.arange(grown), fathers[grown : ends[CROSS]], edited[ends[CROSS] :]]
    )
    edits = Edits(EDITS[:TUNE].repeat(counts[:TUNE]), edited, cuts, donors)
    children = edit(material, edits, rng, room)
    return Population.join([children, nudge(pool, tuned, rng)]) if len(tuned) else children


def _jobs(
    pool: Population,
    mothers: Integers,
    cuts: Integers,
    ends: list[int],
    base: Model,
    rng: np.random.Generator,
) -> Jobs:
    """New material is mostly small, but the model may rebuild a subtree at twice its size."""
    symbols, old = base.layout.symbol[pool.productions[cuts]], pool.ends[cuts] - cuts
    depths = np.full(len(cuts), base.limits.max_depth)
    if base.limits.max_depth < base.limits.max_size:
        depths -= pool.shape.depth[cuts]
    least = base.least_sizes(symbols, depths)
    aims = least + (GROWTH ** rng.random(len(cuts))).astype(np.int64)
    sizes = 2 * aims
    sizes[: ends[REGROW]] += 2 * old[: ends[REGROW]]
    # Wrapping, and half of exploring, aim at a size. The rest follow the probabilities alone.
    aims[: ends[REGROW]] = aims[ends[REGROW] : ends[EXPLORE] : 2] = aims[ends[WRAP] :] = 0
    room = base.limits.max_size - pool.sizes[mothers] + old
    return Jobs(symbols, depths, np.minimum(sizes, room), aims)


@lru_cache(maxsize=16)
def _information(layout: Layout) -> Floats:
    """Roughly the nats in choosing each production. Even no choice counts for a little."""
    nats = np.log(layout.choices)[layout.symbol] + 0.1
    nats[layout.first_constant :] = 2
    return nats


def _open_choices(pool: Population, programs: Integers, rng: np.random.Generator) -> Integers:
    """One node of each program, more likely where there are more alternatives to try."""
    nodes, draws = np.empty(len(programs), np.int64), rng.random(len(programs))
    _by_weight(_information(pool.layout), pool.productions, pool.offsets, programs, draws, nodes)
    return nodes


@kernel
def _by_weight(
    weight: Floats,
    productions: Integers,
    offsets: Integers,
    programs: Integers,
    draws: Floats,
    nodes: Integers,
) -> None:
    for index in range(len(programs)):
        node, stop, total = offsets[programs[index]], offsets[programs[index] + 1], 0.0
        for each in range(node, stop):
            total += weight[np.uint64(productions[np.uint64(each)])]
        left = total * draws[index] - weight[productions[node]]
        while left >= 0 and node + 1 < stop:
            node += 1
            left -= weight[np.uint64(productions[np.uint64(node)])]
        nodes[index] = node


def _larger_subtrees(pool: Population, programs: Integers, rng: np.random.Generator) -> Integers:
    """The larger of two random subtrees of each program, since most subtrees are mere leaves."""
    one, other = random_nodes(pool, programs, rng), random_nodes(pool, programs, rng)
    return np.where(pool.ends[one] - one >= pool.ends[other] - other, one, other)
