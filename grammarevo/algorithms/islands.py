"""`auto`'s islands: one main line that may grow for long, and small scouts that restart often.

A long line builds large programs from parts, but can sink its budget into patching a wrong idea.
Scouts, each under a small size limit of its own, try many ideas; their best join the main line.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from grammarevo.programs.arrays import Flags, Floats, Integers
from grammarevo.programs.mapper import grow, whole_programs
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population

MAIN = 0
MOST_ISLANDS = 256
SCOUT_SIZE = 16
SCOUT_SHARE = (0.1, 0.75)
FIRST_ROOM = 150  # nodes beyond the grammar's smallest program
SCOUT_ROOM = (20, 80)  # likewise
SCOUT_PATIENCE, MAIN_PATIENCE = 5, 150  # generations with no better program


def first_settlers(base: Model, count: int, rng: np.random.Generator) -> Population:
    """Random programs for the main line. Most are small, which suits a small budget."""
    aims = base.bounds.smallest[-1, 0] - 1 + ((FIRST_ROOM + 2) ** rng.random(count)).astype(int)
    return grow(base, whole_programs(base, count)._replace(aim=aims), rng)


@dataclass(eq=False)
class Islands:
    """How each island is doing."""

    max_size: Integers = field(default_factory=lambda: np.zeros(MOST_ISLANDS, np.int64))
    best: Floats = field(default_factory=lambda: np.full(MOST_ISLANDS, np.inf))
    idle: Integers = field(default_factory=lambda: np.zeros(MOST_ISLANDS, np.int64))
    main_age: int = 0
    first_best: float = math.inf  # of the first programs that had a score
    scouts_best: float = math.inf

    def scout_share(self) -> float:
        """The scouts' share of the effort: the less, the more the main line has gained on them."""
        best, (low, high) = float(self.best[MAIN]), SCOUT_SHARE
        gained = self.first_best - best
        lead = (self.scouts_best - best) / gained if 0 < gained < math.inf else 0.5
        return high - (high - low) * min(max(lead, 0.0), 1.0)

    def settle(
        self, scouts: Integers, base: Model, rng: np.random.Generator
    ) -> tuple[Population, Integers]:
        """Give these scouts new size limits. Return random programs, and the island of each."""
        least, (low, high) = base.bounds.smallest[-1, 0], SCOUT_ROOM
        limits = least + low * (high / low) ** rng.random(len(scouts))
        self.max_size[scouts] = np.minimum(limits, base.limits.max_size)
        homes = scouts.repeat(2 * SCOUT_SIZE)
        sizes = self.max_size[homes]
        jobs = whole_programs(base, len(homes))._replace(
            size=sizes, aim=rng.integers(least, sizes + 1)
        )
        return grow(base, jobs, rng), homes

    def measure(self, homes: Integers, ranking: Floats) -> Flags:
        """Note each island's best, and say which have improved."""
        before, self.best = self.best, np.full(MOST_ISLANDS, np.inf)
        np.minimum.at(self.best, homes, ranking)
        return self.best < before

    def move_on(
        self, homes: Integers, ranking: Floats, main_may_end: bool
    ) -> tuple[Integers, Flags]:
        """Count a generation and empty the stuck islands. Return who is where, and who stays.

        The main line is stuck when it has been idle for long, and for longer than it was improving.
        """
        self.idle = np.where(self.measure(homes, ranking), 0, self.idle + 1)
        self.main_age += 1
        self.scouts_best = min(self.scouts_best, float(self.best[MAIN + 1 :].min()))
        if self.first_best == math.inf:
            self.first_best = float(self.best[MAIN])
        stuck = self.idle > SCOUT_PATIENCE
        stuck[MAIN] = main_may_end and self.idle[MAIN] > max(MAIN_PATIENCE, self.main_age / 2)
        leaving = stuck[homes]
        moving = leaving & (ranking == self.best[homes]) & ~stuck[MAIN]
        self.best[stuck], self.idle[stuck] = np.inf, 0
        self.main_age *= not stuck[MAIN]
        return np.where(moving, MAIN, homes), moving | ~leaving
