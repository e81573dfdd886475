"""The search for formulas: small edits to the best of each size, with the size let out slowly.

Tuning makes a large formula fit well whatever its shape, so a search that follows fitness alone
fills with approximations and stops finding laws. Here members are ranked by their front of loss
against size, and each epoch starts afresh from small formulas before it meets the earlier ones.
"""

from typing import Any, ClassVar

import numpy as np

from grammarevo.algorithms.base import Generational, Setup
from grammarevo.algorithms.selection import pareto_order
from grammarevo.programs import fingerprints
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.population import Population
from grammarevo.programs.sampling import draw
from grammarevo.programs.scores import WORST, Scores
from grammarevo.tabular.formulas.edits import offspring

MEMBERS, BATCH = 200, 800
AHEAD = 3
"""Batches that are bred before this one is scored, so that other cores need never wait.

It is the same on one core, since no result may depend on their number.
"""

FIRST_ROOM = 10  # nodes beyond the grammar's smallest program
GROWTH = 0.6  # nodes a generation
YOUTH = 60  # generations that an epoch grows alone
PATIENCE, PROGRESS = 40, 0.01  # an epoch ends when so many generations gain less than this share
PRECISE = 5e-4
"""A loss below this share of the smallest formula's hints at a law, which new starts find best."""

SAME_LOSS = 1e-4
SEEN_SLOTS = 1 << 18
SECOND_CHANCE = 0.1  # that a shape is scored again, with the constants that it now inherits


class FormulaEvolution(Generational):
    """`exact` is the loss of a perfect fit. Past it, the search looks briefly for a smaller one."""

    defaults: ClassVar[dict[str, Any]] = {"exact": 0.0}
    saved = ("programs", "costs", "elders", "elder_costs", "seen", "bests", "cap", "countdown")
    from_paper = repeats = False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.batch, self.exact = setup.population or BATCH, max(self.options["exact"], 1e-300)
        self.least = int(self.base.bounds.smallest[-1, 0])
        self.elders, self.costs, self.elder_costs = self.programs, np.empty(0), np.empty(0)
        self.seen = np.zeros(SEEN_SLOTS, np.uint64)
        self.bests: list[float] = []  # the epoch's best loss after each generation
        self.cap = self.base.limits.max_size
        self.countdown: int | None = None  # generations left, once a fit is exact

    @property
    def limit(self) -> int:
        """The largest size allowed in this generation."""
        age = len(self.bests)
        grown = self.least + FIRST_ROOM + int(GROWTH * age)
        if age >= YOUTH:  # the elders may be larger
            grown = max(grown, int(self.programs.sizes.max(initial=0)) + FIRST_ROOM)
        return min(self.cap, grown)

    def ask(self) -> Population:
        if self.countdown == 0:
            return self.programs.none()
        batches = list(self.upcoming)
        while len(batches) <= (AHEAD if len(self.programs) else 0):
            batches.append(self._breed())
        self.upcoming = tuple(batches[1:])
        return batches[0]

    def _breed(self) -> Population:
        if not len(self.programs):
            drawn = draw(self.base, self.batch // 2 + 1, self.rng, "ptc2", (self.least, self.limit))
            return drawn if len(self.elders) else Population.join([self.setup.initial, drawn])
        # The members are in order, so the lesser index wins a tournament.
        parents = self.rng.integers(0, len(self.programs), (2, 2 * self.batch)).min(axis=0)
        children = offspring(self.programs, parents, self.limit, self.base, self.rng)
        keys = _shapes(children)
        slots = keys % np.uint64(SEEN_SLOTS)
        wanted = (self.seen[slots] != keys) | (self.rng.random(len(keys)) < SECOND_CHANCE)
        self.seen[slots] = keys
        return children.take(np.flatnonzero(wanted)) if wanted.any() else self.programs

    def tell(self, programs: Population, scores: Scores) -> None:
        costs = np.maximum(scores.ranking(), self.exact)
        self._note_exact(programs.sizes[costs == self.exact])
        early = (programs.sizes > self.limit) & (costs > self.exact)  # seeds wait for their turn
        if early.any():
            waiting = np.flatnonzero(early)
            self.elders, self.elder_costs = _best(
                self.elders, self.elder_costs, programs.take(waiting), costs[waiting]
            )
        self.programs, self.costs = _best(
            self.programs, self.costs, programs, np.where(early, np.inf, costs)
        )
        self.bests.append(float(self.costs.min(initial=np.inf)))
        if len(self.bests) == YOUTH:
            self.programs, self.costs = _best(
                self.programs, self.costs, self.elders, self.elder_costs
            )
        elif len(self.bests) > YOUTH and len(self.programs) and self._spent():
            self.elders, self.elder_costs = self.programs, self.costs
            self.programs, self.costs, self.bests = programs.none(), np.empty(0), []
            self.seen[:], self.upcoming = 0, ()

    def _note_exact(self, sizes: Integers) -> None:
        """A large exact formula is likely to hide a small one, so it earns a longer look."""
        if len(sizes) and (self.countdown is None or sizes.min() < self.cap):
            self.cap = int(sizes.min())
            self.countdown = AHEAD + 2 + (self.cap - self.least) ** 2 // 4
        elif self.countdown:
            self.countdown -= 1

    def _spent(self) -> bool:
        """Whether the epoch has had its time."""
        bests, after = self.bests, len(self.bests) - YOUTH
        if bests[-1] < PRECISE * self.costs[self.programs.sizes.argmin()]:
            return after >= PATIENCE // 4
        return after >= PATIENCE and bests[-1] > (1 - PROGRESS) * bests[-PATIENCE]


def _shapes(programs: Population) -> Integers:
    """A fingerprint of each program, whatever the values of its tunable constants."""
    whole = programs.values * programs.layout.integer[programs.productions]
    bare = Population(programs.layout, programs.productions, whole, programs.offsets)
    return fingerprints.of_programs(bare, by_tree=True)


def _best(
    old: Population, old_costs: Floats, new: Population, new_costs: Floats
) -> tuple[Population, Floats]:
    """The members, best first: one of each shape, and the smallest with each loss."""
    pool, costs = Population.join([old, new]), np.concatenate([old_costs, new_costs])
    kept = np.argsort(costs, kind="stable")[: np.count_nonzero(costs < WORST)]
    if len(kept):
        kept = kept[np.unique(_shapes(pool)[kept], return_index=True)[1]]
        kept = kept[np.lexsort((costs[kept], pool.sizes[kept]))]
        kept = kept[np.unique(np.round(np.log(costs[kept]) / SAME_LOSS), return_index=True)[1]]
        objectives = np.column_stack([pool.sizes[kept], np.log(costs[kept])])
        kept = kept[pareto_order(objectives, MEMBERS)[0]]
    return pool.take(kept), costs[kept]
