"""Scoring on a changing sample of the test cases, when there are many."""

from dataclasses import dataclass, field

import numpy as np

from grammarevo.programs.arrays import Integers
from grammarevo.programs.fingerprints import Register
from grammarevo.programs.scores import Scores

MANY_CASES = 200  # with fewer, rescoring the members would cost most of what sampling saves
SMALLEST_SAMPLE, LARGEST_SAMPLE = 50, 256  # enough for lexicase selection to tell programs apart
HARD_SHARE = 0.25  # of a sample, so that rare cases are not missed for long


@dataclass(eq=False)
class CaseSampler:
    """Draws a tenth of the cases, with some that the best program did worst on."""

    count: int
    hard: Integers = field(default_factory=lambda: np.arange(0))
    fully_scored: Register = field(default_factory=Register)  # programs scored on every case

    @property
    def size(self) -> int:
        """The number of cases in a sample."""
        return min(max(self.count // 10, SMALLEST_SAMPLE), LARGEST_SAMPLE)

    def find_hard_cases(self, scores: Scores, rng: np.random.Generator) -> None:
        """Learn the hard cases from scores on all of them."""
        if scores.errors.shape[1] == self.count:
            order = rng.permutation(self.count)
            errors = scores.errors[scores.ranking().argmin(), order]
            self.hard = order[errors.argsort(kind="stable")[-int(HARD_SHARE * self.size) :]]

    def draw(self, rng: np.random.Generator) -> Integers:
        """Draw the next sample."""
        others = np.setdiff1d(rng.choice(self.count, self.size, replace=False), self.hard)
        return np.union1d(self.hard, rng.permutation(others)[: self.size - len(self.hard)])
