"""Scores kept by fingerprint, so that a program is not scored twice."""

from dataclasses import dataclass, field

import numpy as np

from grammarevo.errors import InputError
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.fingerprints import Register
from grammarevo.programs.scores import Scores

MOST_PROGRAMS = 500_000
MOST_ERRORS = 8_000_000


@dataclass(eq=False)
class ScoreCache:
    """A row of scores for each fingerprint, filled in their order of arrival."""

    register: Register = field(default_factory=Register)
    costs: Floats = field(default_factory=lambda: np.empty(0))
    errors: Floats = field(default_factory=lambda: np.empty((0, 0)))
    filled: int = 0

    @property
    def full(self) -> bool:
        """Whether it is time to start a new one, which keeps memory flat."""
        return self.filled > MOST_PROGRAMS or self.filled * self.errors.shape[1] > MOST_ERRORS

    def append(self, costs: Floats, errors: Floats | None) -> None:
        """Fill the next rows."""
        start, stop, width = self.filled, self.filled + len(costs), self.errors.shape[1]
        if errors is not None and errors.shape[1] != width:
            if width:
                raise InputError(
                    f"The fitness returned {errors.shape[1]} errors for one program and {width} "
                    "for another. It must return one for each test case, every time."
                )
            width = errors.shape[1]
            self.errors = np.full((len(self.costs), width), np.nan)
        if stop > len(self.costs):
            capacity = stop if not start else 1 << stop.bit_length()
            old_costs, old_errors = self.costs[:start], self.errors[:start]
            self.costs, self.errors = np.zeros(capacity), np.zeros((capacity, width))
            self.costs[:start], self.errors[:start] = old_costs, old_errors
        self.costs[start:stop] = costs
        if width:
            self.errors[start:stop] = np.nan if errors is None else errors
        self.filled = stop

    def scores(self, rows: Integers) -> Scores:
        """The scores in these rows. Row -1 is an invalid program's."""
        if not self.filled:
            return Scores(np.full(len(rows), np.nan), np.empty((len(rows), 0)))
        scores, invalid = Scores(self.costs[rows], self.errors[rows]), rows < 0
        scores.costs[invalid] = scores.errors[invalid] = np.nan
        return scores
