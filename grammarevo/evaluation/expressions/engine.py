"""Scoring a population in stages: promising programs are tuned further, and rescored in float64."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grammarevo.evaluation.expressions.batch import Batch
from grammarevo.evaluation.expressions.scoring import reference_score
from grammarevo.evaluation.expressions.table import Table, rough_table
from grammarevo.evaluation.expressions.unknowns import Tuning
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.kernels import brief
from grammarevo.programs.population import Population

GROUP_SIZE = 24
"""A program competes for further work with this many of about its size."""

TUNED_SHARE, TUNING_PASSES = 0.25, 6
"""The most promising programs get up to so many passes to tune their non-linear constants."""

CHECKED_SHARE = 0.125
"""After a look in float32, the best, the near-exact and the non-finite are scored in float64."""

ROUGH_OUTPUTS, ROUGH_WEIGHTS = 1e-4, 1.5e-3
"""The errors, as shares of the target, below which float32 spoils a score and a linear solution."""


@dataclass(eq=False)
class Engine:
    """Runs populations on one table. `packed` is its bits, if it is Boolean."""

    table: Table
    tokens: np.ndarray
    packed: Integers | None
    max_nodes: float

    @cached_property
    def rough(self) -> Table | None:
        """The table in float32, where that is worth a first look."""
        return rough_table(self.table) if self.packed is None else None

    def score(self, population: Population) -> Batch:
        """Score the programs as they are."""
        batch = Batch(population, self.table, self.tokens, self.max_nodes)
        batch.score(self.rough or self.table, self.packed)
        if self.rough:
            self._check(batch)
        return batch

    def tune(self, population: Population) -> Batch:
        """Tune the programs, then score them."""
        # One program is tuned for its final digits, and gains nothing by haste.
        table = self.rough or self.table if len(population) > 1 else self.table
        batch = Batch(population, self.table, self.tokens, self.max_nodes)
        batch.solve_linear(table)
        chosen, least = self._to_descend(batch)
        if table is not self.table and least < self._floors[1]:
            table = self.table
            batch.solve_again()
            chosen, _ = self._to_descend(batch)
        batch.descend(chosen, table, TUNING_PASSES)
        batch.score(table, None)
        if table is not self.table:
            self._check(batch)
        return batch

    def _to_descend(self, batch: Batch) -> tuple[Integers, float]:
        """The programs that get further passes, and the least loss of any."""
        candidates, least = _unsolved(batch.tuning)
        sizes, losses = batch.code.sizes, batch.tuning.loss
        return _promising(candidates, sizes, losses, TUNED_SHARE, -np.inf), least

    def _check(self, batch: Batch) -> None:
        sizes, scores = batch.code.sizes, batch.scores.fitness
        chosen = _promising(batch.runnable, sizes, scores, CHECKED_SHARE, self._floors[0])
        batch.rescore(chosen, self.table)

    @cached_property
    def _floors(self) -> tuple[float, float]:
        """The least score, and the least sum of squares, that float32 can be trusted with."""
        target = self.table.target[: self.table.rows]
        squares = float(np.sum((ROUGH_WEIGHTS * target) ** 2))
        return reference_score(target * (1 - ROUGH_OUTPUTS), self.table), squares


@brief
def _unsolved(tuning: Tuning) -> tuple[Integers, float]:
    programs, count, least = np.empty(len(tuning.loss), np.int64), 0, np.inf
    for program, loss in enumerate(tuning.loss):
        least = min(least, loss)
        if tuning.unsolved[program] and loss < np.inf:
            programs[count], count = program, count + 1
    return programs[:count], least


@brief
def _promising(
    programs: Integers, sizes: Integers, losses: Floats, share: float, floor: float
) -> Integers:
    """The best share of these, each within its group, and all with no loss or one below `floor`."""
    chosen, order = np.empty(len(programs), np.int64), np.empty(len(programs), np.int64)
    found = count = largest = 0
    for program in programs:
        largest = max(largest, sizes[program])
        if losses[program] < np.inf:
            count += 1
        else:
            chosen[found], found = program, found + 1
    # A counting sort by size, since Numba is slow to compile NumPy's sorts.
    places = np.empty(largest + 2, np.int64)
    for size in range(len(places)):
        places[size] = 0
    for program in programs:
        places[sizes[program] + 1] += losses[program] < np.inf
    for size in range(largest):
        places[size + 1] += places[size]
    for program in programs:
        if losses[program] < np.inf:
            order[places[sizes[program]]] = program
            places[sizes[program]] += 1
    groups = max(1, count // GROUP_SIZE)
    for group in range(groups):
        members = order[group * count // groups : (group + 1) * count // groups]
        for program in members:
            ahead, loss = 0, losses[program]
            for other in members:
                ahead += (losses[other] < loss) | ((losses[other] == loss) & (other < program))
            if ahead == 0 or ahead + 0.5 <= share * len(members) or loss < floor:
                chosen[found], found = program, found + 1
    return chosen[:found]
