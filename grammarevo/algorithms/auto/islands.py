"""`auto`'s islands: a main one that runs for long, and small scouts that restart often.

A long run builds large programs from parts, but can spend its budget near a local optimum. Scouts,
each under a small size limit of its own, try many starts; their best migrate to the main island.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from grammarevo.programs.arrays import Flags, Floats, Integers
from grammarevo.programs.mapper import grow, whole_programs
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population

MAIN = 0
MOST_ISLANDS = 256  # more than the largest generation needs
SCOUT_SIZE = 16
SCOUT_SHARE = (0.1, 0.75)  # of a generation: when scouts are far behind, and when they keep up
INITIAL_NODES = 150  # the most in a first program, beyond the grammar's smallest
SCOUT_NODES = (20, 80)  # the range of scouts' size limits, likewise
SCOUT_PATIENCE, MAIN_PATIENCE = 5, 150  # generations with no better program before a restart


def mostly_small(base: Model, count: int, rng: np.random.Generator) -> Population:
    """Random programs with log-uniform sizes. Small ones suit a small budget."""
    extra = ((INITIAL_NODES + 2) ** rng.random(count)).astype(int) - 1
    aims = base.bounds.smallest[-1, 0] + extra
    return grow(base, whole_programs(base, count)._replace(aim=aims), rng)


@dataclass(eq=False)
class Islands:
    """Each island's size limit, best cost, and generations since that improved."""

    max_size: Integers = field(default_factory=lambda: np.zeros(MOST_ISLANDS, np.int64))
    best: Floats = field(default_factory=lambda: np.full(MOST_ISLANDS, np.inf))
    idle: Integers = field(default_factory=lambda: np.zeros(MOST_ISLANDS, np.int64))
    main_age: int = 0
    first_best: float = math.inf  # of the first programs that had a score
    scouts_best: float = math.inf

    def scout_share(self) -> float:
        """The scouts' share of a generation. It falls as the main island's lead on them grows."""
        best, (low, high) = float(self.best[MAIN]), SCOUT_SHARE
        gained = self.first_best - best
        lead = (self.scouts_best - best) / gained if 0 < gained < math.inf else 0.5
        return high - (high - low) * min(max(lead, 0.0), 1.0)

    def start_scouts(
        self, scouts: Integers, base: Model, rng: np.random.Generator
    ) -> tuple[Population, Integers]:
        """Give these scouts new size limits. Return random programs, and the island of each."""
        least, (low, high) = base.bounds.smallest[-1, 0], SCOUT_NODES
        limits = least + low * (high / low) ** rng.random(len(scouts))
        self.max_size[scouts] = np.minimum(limits, base.limits.max_size)
        island = scouts.repeat(2 * SCOUT_SIZE)
        sizes = self.max_size[island]
        jobs = whole_programs(base, len(island))._replace(
            size=sizes, aim=rng.integers(least, sizes + 1)
        )
        return grow(base, jobs, rng), island

    def update_best(self, island: Integers, ranking: Floats) -> Flags:
        """Record each island's best, and say which have improved."""
        before, self.best = self.best, np.full(MOST_ISLANDS, np.inf)
        np.minimum.at(self.best, island, ranking)
        return self.best < before

    def advance(
        self, island: Integers, ranking: Floats, main_may_restart: bool
    ) -> tuple[Integers, Flags]:
        """Count a generation and empty the stagnant islands.

        Return each program's island after migration, and whether it may survive. The main island
        is stagnant when it has been idle for long, and for longer than it was improving.
        """
        self.idle = np.where(self.update_best(island, ranking), 0, self.idle + 1)
        self.main_age += 1
        self.scouts_best = min(self.scouts_best, float(self.best[MAIN + 1 :].min()))
        if self.first_best == math.inf:
            self.first_best = float(self.best[MAIN])
        stagnant = self.idle > SCOUT_PATIENCE
        stagnant[MAIN] = main_may_restart and self.idle[MAIN] > max(
            MAIN_PATIENCE, self.main_age / 2
        )
        leaving = stagnant[island]
        migrating = leaving & (ranking == self.best[island]) & ~stagnant[MAIN]
        self.best[stagnant], self.idle[stagnant] = np.inf, 0
        self.main_age *= not stagnant[MAIN]
        return np.where(migrating, MAIN, island), migrating | ~leaving
