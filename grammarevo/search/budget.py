"""A run's limits of evaluations and time. The search leaves a little of each for finishing."""

import math
from dataclasses import dataclass

from grammarevo.search.settings import Settings

FINISHING_TIME = 0.02


@dataclass(frozen=True)
class Budget:
    """A limit that was not given is infinite."""

    evaluations: float
    reserve: int
    seconds: float

    @classmethod
    def of(cls, settings: Settings, noisy: bool) -> "Budget":
        """The reserve is for retests of a noisy winner, or else for shrinking and one check."""
        total, reserve = settings.evaluations, 0
        if total is not None and total >= 10:
            reserve = 1 if settings.algorithm_class.from_paper else min(1 + total // 100, 500)
            reserve = total // 20 if noisy else reserve
        return cls(total or math.inf, reserve, settings.time or math.inf)

    def left(self, spent: int, finishing: bool) -> float:
        """The evaluations that this part of the run may still make."""
        return self.evaluations - spent - (0 if finishing else self.reserve)

    def deadline(self, finishing: bool) -> float:
        """When this part of the run must end, in seconds from the start."""
        return self.seconds * (1.0 if finishing else 1 - FINISHING_TIME)
