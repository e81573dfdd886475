"""Which programs get which work: tuning for the promising, and float64 where float32 can't judge.

Each choice is made over the whole population, between the threads' stages.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grammarevo.evaluation.expressions.batch import Batch
from grammarevo.evaluation.expressions.deal import Deal
from grammarevo.evaluation.expressions.scoring import reference_score
from grammarevo.evaluation.expressions.table import Table, rough_table
from grammarevo.programs.arrays import Flags, Floats, Integers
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

    def score(self, population: Population, deal: Deal) -> list[Batch]:
        """Score the programs as they are."""

        def score(hand: Integers) -> Batch:
            batch = self._batch(population, hand)
            batch.score(self.rough or self.table, self.packed)
            return batch

        batches = deal.map(score, deal.hands)
        if self.rough:
            self._check(batches, deal)
        return batches

    def tune(self, population: Population, deal: Deal) -> list[Batch]:
        """Tune the programs, then score them."""
        # One program is tuned for its final digits, and gains nothing by haste.
        table = self.rough or self.table if len(population) > 1 else self.table

        def solve(hand: Integers) -> Batch:
            batch = self._batch(population, hand)
            batch.solve_linear(table)
            return batch

        def descend(batch: Batch, hand: Integers) -> None:
            batch.descend(np.flatnonzero(chosen[hand]), table, TUNING_PASSES)
            batch.score(table, None)

        batches = deal.map(solve, deal.hands)
        least = min(batch.tuning.loss.min(initial=np.inf) for batch in batches)
        if table is not self.table and least < self._floors[1]:
            table = self.table
            deal.map(Batch.solve_again, batches)
        losses = deal.gather(batch.tuning.loss for batch in batches)
        losses = np.where(deal.gather(batch.tuning.unsolved for batch in batches), losses, np.inf)
        chosen = _promising(deal.gather(batch.code.sizes for batch in batches), losses, TUNED_SHARE)
        deal.map(descend, batches, deal.hands)
        if table is not self.table:
            self._check(batches, deal)
        return batches

    def _batch(self, population: Population, hand: Integers) -> Batch:
        programs = population if len(hand) == len(population) else population.take(hand)
        return Batch(programs, self.table, self.tokens, self.max_nodes)

    def _check(self, batches: list[Batch], deal: Deal) -> None:
        scores = deal.gather(batch.scores.fitness for batch in batches)
        sizes = deal.gather(batch.code.sizes for batch in batches)
        chosen = _promising(sizes, scores, CHECKED_SHARE)
        chosen |= (scores == np.inf) | (scores < self._floors[0])

        def check(batch: Batch, hand: Integers) -> None:
            batch.rescore(batch.runnable[chosen[hand[batch.runnable]]], self.table)

        deal.map(check, batches, deal.hands)

    @cached_property
    def _floors(self) -> tuple[float, float]:
        """The least score, and the least sum of squares, that float32 can be trusted with."""
        target = self.table.target[: self.table.rows]
        squares = float(np.sum((ROUGH_WEIGHTS * target) ** 2))
        return reference_score(target * (1 - ROUGH_OUTPUTS), self.table), squares


def _promising(sizes: Integers, losses: Floats, share: float) -> Flags:
    """The best share of the finite losses, each among its rivals."""
    candidates = np.flatnonzero(np.isfinite(losses))
    candidates = candidates[np.argsort(sizes[candidates], kind="stable")]
    groups = max(1, len(candidates) // RIVALS)
    group = np.arange(len(candidates)) * groups // max(len(candidates), 1)
    place = np.arange(len(candidates)) - np.searchsorted(group, group)
    ranked = candidates[np.lexsort((losses[candidates], group))]
    chosen = np.zeros(len(sizes), np.bool_)
    chosen[ranked[place < share * np.bincount(group, minlength=1)[group]]] = True
    return chosen
