"""`auto`'s operators, the share of the offspring that each gets, and offspring awaiting scores."""

from dataclasses import dataclass, field, replace

import numpy as np

from grammarevo.algorithms.auto.islands import MAIN
from grammarevo.operators.base import Operator
from grammarevo.operators.constants import ConstantMutation
from grammarevo.operators.splicing import BELOW_CUT, CHILDREN, LARGE_PART, SUBTREE
from grammarevo.operators.subtree import (
    BY_INFORMATION,
    FIRST_PARENT,
    GRAMMAR,
    LARGER_OF_TWO,
    MODEL,
    ROOT,
    SECOND_PARENT,
    Growth,
    SubtreeOperator,
)
from grammarevo.programs.arrays import Flags, Floats, Integers
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores

OPERATORS: dict[str, tuple[Operator, float]] = {
    "sample": (SubtreeOperator(ROOT, MODEL), 1),
    "regrow": (SubtreeOperator(BY_INFORMATION, MODEL), 1),
    "explore": (SubtreeOperator(BY_INFORMATION, GRAMMAR, growth=Growth(aimed=0.5)), 2),
    "wrap": (SubtreeOperator(BY_INFORMATION, GRAMMAR, keeps=SUBTREE, growth=Growth(aimed=1)), 1),
    "swap": (SubtreeOperator(BY_INFORMATION, GRAMMAR, keeps=CHILDREN), 4),
    "cross": (SubtreeOperator(LARGER_OF_TWO, SECOND_PARENT, takes=LARGE_PART), 3),
    "copy": (SubtreeOperator(LARGER_OF_TWO, FIRST_PARENT, takes=LARGE_PART), 3),
    "hoist": (SubtreeOperator(LARGER_OF_TWO, FIRST_PARENT, takes=BELOW_CUT), 1),
    "tune": (ConstantMutation(), 4),
}
"""Each operator, by its name in the option `without`, and its weight before it has any credit."""

FIXED_SHARE = 0.3  # of the offspring go by weight alone, so that no operator dies out
DECAY = 0.9  # of credit in each generation, so about the last ten count


@dataclass(eq=False)
class OperatorCredit:
    """Adaptive operator selection: each operator's recent children, and their rewards."""

    weights: Floats  # 0 for an operator that is not used
    tried: Floats = field(init=False)
    rewarded: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.tried, self.rewarded = np.zeros((2, len(self.weights)))

    def record(self, operators: Integers, counted: Flags, rewards: Integers, part: float) -> None:
        """Add this part of a generation, given each child's operator."""
        self.tried = DECAY**part * self.tried + np.bincount(operators, counted, len(self.weights))
        self.rewarded = DECAY**part * self.rewarded + np.bincount(
            operators, rewards, len(self.weights)
        )

    def shares(self) -> Floats:
        """Each operator's share of the offspring."""
        # Each rate has a prior of one reward at the overall rate. Squaring favours the best.
        overall, weights = (self.rewarded.sum() + 0.5) / (self.tried.sum() + 1), self.weights
        merit = weights * ((self.rewarded + 1) / (self.tried + 1 / overall)) ** 2
        return FIXED_SHARE * weights / weights.sum() + (1 - FIXED_SHARE) * merit / merit.sum()


@dataclass(frozen=True, eq=False)
class Candidates:
    """A generation that awaits its scores. Children come first, then any random programs."""

    programs: Population
    island: Integers  # of each program
    operator: Integers  # of each child
    parent_scores: Scores  # of each child's first parent
    discarded: bool = False  # they are scored, but join no island

    @classmethod
    def without_parents(cls, programs: Population, discarded: bool = False) -> "Candidates":
        """Programs for the main island that no operator made."""
        none = Scores(np.empty(0), np.empty((0, 0)))
        return cls(programs, np.full(len(programs), MAIN), np.arange(0), none, discarded)

    def after(self, restarted: Flags) -> "Candidates":
        """The same once these islands have restarted. A scout's children go to the main island."""
        island = np.where(restarted[self.island], MAIN, self.island)
        return replace(self, island=island, discarded=self.discarded or bool(restarted[MAIN]))
