"""How good programs are, as algorithms see it: lower is always better."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from grammarevo.programs.arrays import Floats, Integers

WORST = np.finfo(np.float64).max
MOST_COLUMNS = 2_048  # selection gains nothing from more test cases, so the rest are added up


@dataclass(frozen=True, eq=False)
class Scores:
    """A cost for each program, NaN if it failed or is invalid, and a row of errors.

    The row has one error per test case, or one cost per objective, or no columns at all.
    """

    costs: Floats
    errors: Floats

    @classmethod
    def join(cls, parts: Sequence["Scores"]) -> "Scores":
        """The scores of all the parts, in order."""
        width = max(part.errors.shape[1] for part in parts)
        errors = [part.widened(width).errors for part in parts]
        return cls(np.concatenate([part.costs for part in parts]), np.concatenate(errors))

    def widened(self, width: int) -> "Scores":
        """The same scores with `width` columns. Until some call succeeds, there are none."""
        if self.errors.shape[1] == width:
            return self
        return Scores(self.costs, np.full((len(self.costs), width), np.nan))

    def take(self, programs: Integers) -> "Scores":
        """The scores at these indices."""
        return Scores(self.costs[programs], self.errors[programs])

    def direction(self) -> int:
        """1 if costs rise with the errors, -1 if they fall, as an accuracy does; 0 if unclear."""
        with np.errstate(all="ignore"):
            totals = self.errors.sum(axis=1)
        known = np.isfinite(totals) & np.isfinite(self.costs)
        costs, totals = (
            np.sort(each).searchsorted(each) for each in (self.costs[known], totals[known])
        )
        return int(np.sign(len(costs) * (costs * 1.0) @ totals - 1.0 * costs.sum() * totals.sum()))

    def ranking(self) -> Floats:
        """Costs that can be compared: a failure is worse than any score, even an infinite one."""
        return np.where(np.isnan(self.costs), np.inf, np.minimum(self.costs, WORST))
