"""The search for formulas: small changes to the best of each size, under a rising size limit.

Tuning makes a large formula fit well whatever its shape, so a search that follows fitness alone
fills with approximations and stops finding laws. Here members are ranked by their front of loss
against size. Each epoch restarts from small formulas, and later takes in the archive of the others.
"""

from typing import Any, ClassVar

import numpy as np

from grammarevo.algorithms.base import Generational, Setup
from grammarevo.operators.base import Context, Parents
from grammarevo.operators.selection import pareto_order
from grammarevo.operators.splicing import ANY_PART, BELOW_CUT, CHILDREN, INNER_PART, SUBTREE
from grammarevo.operators.subtree import (
    ANY_CHOICE,
    ANY_NODE,
    FIRST_PARENT,
    GRAMMAR,
    INNER_CHOICE,
    SECOND_PARENT,
    Growth,
    SubtreeOperator,
)
from grammarevo.operators.variation import Variation
from grammarevo.programs import fingerprints
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.population import Population
from grammarevo.programs.sampling import draw
from grammarevo.programs.scores import WORST, Scores

GEOMETRIC = 0.6 ** np.arange(16)  # each further node of a new subtree has this chance
SMALL = Growth(tuple(GEOMETRIC), aimed=1, tight=True)
# With room for the old subtree too, and most often for one more node to join the two.
AROUND = SMALL._replace(extra=tuple(np.convolve(GEOMETRIC, (0.3, 0.7))), scale=2)
HOIST = SubtreeOperator(INNER_CHOICE, FIRST_PARENT, takes=BELOW_CUT)
OPERATORS = {
    SubtreeOperator(ANY_CHOICE, GRAMMAR, growth=SMALL): 2.8,
    SubtreeOperator(ANY_NODE, GRAMMAR, growth=SMALL): 1.2,  # which can give a constant a new start
    SubtreeOperator(ANY_CHOICE, GRAMMAR, keeps=SUBTREE, growth=AROUND): 8,
    SubtreeOperator(ANY_CHOICE, GRAMMAR, keeps=CHILDREN, growth=AROUND): 2,
    SubtreeOperator(ANY_CHOICE, SECOND_PARENT, takes=ANY_PART): 4,
    SubtreeOperator(ANY_CHOICE, SECOND_PARENT, takes=INNER_PART, keeps=SUBTREE): 3,
    HOIST: 2,
}
"""Each operator's weight. Most children add a little to a parent, and keep all that it has."""

TWO_STEPS = 0.1  # the chance that a child is made by two operators in a row
HOIST_FIRST = 0.5  # the same for a parent at the size limit, whose first step makes room

MEMBERS, BATCH = 200, 800  # a few fronts of each size, and four children for each member
LAST_GENERATIONS = 5  # the fewest that follow an exact fit, some of which were bred before it
INITIAL_NODES = 10  # nodes beyond the grammar's smallest program
GROWTH = 0.6  # nodes a generation
ISOLATION = 60  # generations before an epoch takes in the archive
PATIENCE, PROGRESS = 40, 0.01  # an epoch ends when so many generations gain less than this share
PRECISE = 5e-4
"""A loss below this share of the smallest formula's hints at a law, which new starts find best."""

SAME_LOSS = 1e-4  # losses within this share are taken for one formula written in two ways
SEEN_SLOTS = 1 << 18  # more than the shapes in a usual epoch
RESCORE = 0.1  # that a shape is scored again, with the constants that it now inherits


class FormulaEvolution(Generational):
    """`exact` is the loss of a perfect fit. Past it, the search looks briefly for a smaller one."""

    defaults: ClassVar[dict[str, Any]] = {"exact": 0.0}
    saved = (
        *("programs", "costs", "archive", "archive_costs", "seen", "bests", "max_size"),
        *("countdown", "pending", "outdated"),
    )
    asks_ahead = True
    from_paper = repeats = False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.batch, self.exact = setup.population or BATCH, max(self.options["exact"], 1e-300)
        self.variation = Variation([*OPERATORS, HOIST])
        self.shares = np.array([*OPERATORS.values()]) / sum(OPERATORS.values())
        self.least = int(self.base.bounds.smallest[-1, 0])
        self.archive, self.costs, self.archive_costs = self.programs, np.empty(0), np.empty(0)
        self.seen = np.zeros(SEEN_SLOTS, np.uint64)
        self.bests: list[float] = []  # the epoch's best loss after each generation
        self.max_size = self.base.limits.max_size
        self.countdown: int | None = None  # generations left, once a fit is exact
        self.pending = self.outdated = 0  # batches that await scores; those of an earlier epoch

    @property
    def limit(self) -> int:
        """The largest size allowed in this generation."""
        age = len(self.bests)
        grown = self.least + INITIAL_NODES + int(GROWTH * age)
        if age >= ISOLATION:  # the archive's formulas may be larger
            grown = max(grown, int(self.programs.sizes.max(initial=0)) + INITIAL_NODES)
        return min(self.max_size, grown)

    def ask(self) -> Population:
        if self.countdown == 0 or (self.pending > self.outdated and not len(self.programs)):
            return self.programs.none()
        self.pending += 1
        return self._breed()

    def _breed(self) -> Population:
        if not len(self.programs):
            drawn = draw(self.base, self.batch // 2 + 1, self.rng, "ptc2", (self.least, self.limit))
            return drawn if len(self.archive) else Population.join([self.setup.initial, drawn])
        # The members are in order, so the lesser index wins a tournament.
        first, second = self.rng.integers(0, len(self.programs), (2, 2, self.batch)).min(axis=0)
        children = self._offspring(first, second)
        keys = _shapes(children)
        slots = keys % np.uint64(SEEN_SLOTS)
        wanted = (self.seen[slots] != keys) | (self.rng.random(len(keys)) < RESCORE)
        self.seen[slots] = keys
        return children.take(np.flatnonzero(wanted)) if wanted.any() else self.programs

    def _offspring(self, first: Integers, second: Integers) -> Population:
        """A child for each pair of members, less those that break a limit."""
        rng, members, limit, limits = self.rng, self.programs, self.limit, self.base.limits
        full = members.sizes[first] > limit - 3  # too large to gain an operator and its operand
        twice = rng.random(len(first)) < np.where(full, HOIST_FIRST, TWO_STEPS)
        varied, hoisted = np.flatnonzero(twice & ~full), np.flatnonzero(twice & full)
        early = np.concatenate([varied, hoisted])
        max_size = np.full(len(early), limits.max_size)
        parents = Parents(members, first[early], rng.permutation(second)[early], max_size)
        halfway = self._vary(parents, len(hoisted))
        usable = np.flatnonzero(halfway.within(limits))
        first[early[usable]] = len(members) + usable
        both, max_size = Population.join([members, halfway]), np.full(len(first), limit)
        # Operators are given out by position, so shuffling keeps the two steps independent.
        children = self._vary(Parents(both, rng.permutation(first), second, max_size), 0)
        return children.take(np.flatnonzero(children.within(limits)))

    def _vary(self, parents: Parents, hoists: int) -> Population:
        """Children by operators drawn by weight, but for the last `hoists` of them."""
        counts = self.rng.multinomial(len(parents.first) - hoists, self.shares)
        return self.variation(np.append(counts, hoists), parents, Context(self.base), self.rng)

    def tell(self, programs: Population, scores: Scores) -> None:
        costs = np.maximum(scores.ranking(), self.exact)
        self._note_exact(programs.sizes[costs == self.exact])
        self.pending -= 1
        if self.outdated:
            self.outdated -= 1
            return
        # The user's programs that are past the size limit wait in the archive.
        early = (programs.sizes > self.limit) & (costs > self.exact)
        if early.any():
            waiting = np.flatnonzero(early)
            self.archive, self.archive_costs = _best(
                self.archive, self.archive_costs, programs.take(waiting), costs[waiting]
            )
        self.programs, self.costs = _best(
            self.programs, self.costs, programs, np.where(early, np.inf, costs)
        )
        self.bests.append(float(self.costs.min(initial=np.inf)))
        if len(self.bests) == ISOLATION:
            self.programs, self.costs = _best(
                self.programs, self.costs, self.archive, self.archive_costs
            )
        elif len(self.bests) > ISOLATION and len(self.programs) and self._stagnant():
            self.archive, self.archive_costs = self.programs, self.costs
            self.programs, self.costs, self.bests = programs.none(), np.empty(0), []
            self.seen[:], self.outdated = 0, self.pending

    def _note_exact(self, sizes: Integers) -> None:
        """A large exact formula is likely to hide a small one, so the search goes on for longer."""
        if len(sizes) and (self.countdown is None or sizes.min() < self.max_size):
            self.max_size = int(sizes.min())
            self.countdown = LAST_GENERATIONS + (self.max_size - self.least) ** 2 // 4
        elif self.countdown:
            self.countdown -= 1

    def _stagnant(self) -> bool:
        """Whether the epoch has stopped improving."""
        bests, after = self.bests, len(self.bests) - ISOLATION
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
    joined, costs = Population.join([old, new]), np.concatenate([old_costs, new_costs])
    kept = np.argsort(costs, kind="stable")[: np.count_nonzero(costs < WORST)]
    if len(kept):
        kept = kept[np.unique(_shapes(joined)[kept], return_index=True)[1]]
        kept = kept[np.lexsort((costs[kept], joined.sizes[kept]))]
        kept = kept[np.unique(np.round(np.log(costs[kept]) / SAME_LOSS), return_index=True)[1]]
        objectives = np.column_stack([joined.sizes[kept], np.log(costs[kept])])
        kept = kept[pareto_order(objectives, MEMBERS)[0]]
    return joined.take(kept), costs[kept]
