"""Who gets which work: tuning for the promising, and float64 where float32 can't judge."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grammarevo.evaluation.expressions.batch import Batch
from grammarevo.evaluation.expressions.scoring import reference_score
from grammarevo.evaluation.expressions.table import Table, rough_table
from grammarevo.programs.arrays import Flags, Floats, Integers
from grammarevo.programs.kernels import allocating
from grammarevo.programs.population import Population

RIVALS = 24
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
        if table is not self.table and batch.tuning.loss.min(initial=np.inf) < self._floors[1]:
            table = self.table
            batch.solve_again()
        losses = np.where(batch.tuning.unsolved, batch.tuning.loss, np.inf)
        chosen = _promising(batch.code.sizes, losses, TUNED_SHARE)
        batch.descend(np.flatnonzero(chosen), table, TUNING_PASSES)
        batch.score(table, None)
        if table is not self.table:
            self._check(batch)
        return batch

    def _check(self, batch: Batch) -> None:
        scores = batch.scores.fitness
        chosen = _promising(batch.code.sizes, scores, CHECKED_SHARE)
        chosen |= (scores == np.inf) | (scores < self._floors[0])
        batch.rescore(batch.runnable[chosen[batch.runnable]], self.table)

    @cached_property
    def _floors(self) -> tuple[float, float]:
        """The least score, and the least sum of squares, that float32 can be trusted with."""
        target = self.table.target[: self.table.rows]
        squares = float(np.sum((ROUGH_WEIGHTS * target) ** 2))
        return reference_score(target * (1 - ROUGH_OUTPUTS), self.table), squares


@allocating
def _promising(sizes: Integers, losses: Floats, share: float) -> Flags:
    """The best share of the finite losses, each among its rivals."""
    largest = 0
    for size in sizes:
        largest = max(largest, size)
    # A counting sort by size, since Numba is slow to compile NumPy's sorts.
    places, order = np.zeros(largest + 2, np.int64), np.empty(len(sizes), np.int64)
    for program in range(len(sizes)):
        places[sizes[program] + 1] += losses[program] < np.inf
    for size in range(largest + 1):
        places[size + 1] += places[size]
    for program in range(len(sizes)):
        if losses[program] < np.inf:
            order[places[sizes[program]]] = program
            places[sizes[program]] += 1
    count, chosen = places[-1], np.zeros(len(sizes), np.bool_)
    groups = max(1, count // RIVALS)
    for group in range(groups):
        rivals = order[group * count // groups : (group + 1) * count // groups]
        for program in rivals:
            ahead, loss = 0, losses[program]
            for other in rivals:
                ahead += (losses[other] < loss) | ((losses[other] == loss) & (other < program))
            chosen[program] = ahead == 0 or ahead + 0.5 <= share * len(rivals)
    return chosen
