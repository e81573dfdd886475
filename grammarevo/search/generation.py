"""One batch of programs on its way from `ask` to `tell`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grammarevo.evaluation.scored import Scored
from grammarevo.programs import fingerprints
from grammarevo.programs.arrays import Floats, Integers, ranges
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores
from grammarevo.search.cache import ScoreCache


@dataclass(eq=False)
class Generation:
    """Programs, which of them need a call, and how far the scoring has come.

    Scores arrive in order and in runs of any length, and nothing here depends on those lengths.
    """

    programs: Population
    cases: Integers | None
    store: ScoreCache | None  # its own scores, when the run's cache is not to hold them
    rows: Integers  # each program's row of scores; -1 if it is invalid
    fresh: Integers  # the programs that need a call
    called: int = 0  # how many of those have had it
    counted: int = 0  # how many programs have been counted as evaluations

    @classmethod
    def open(
        cls, programs: Population, cases: Integers | None, cache: ScoreCache | None, by_tree: bool
    ) -> "Generation":
        """Look the programs up in the cache. With none, every valid program needs a call."""
        valid = programs.sizes.nonzero()[0]
        rows = np.full(len(programs), -1)
        if cache is None:
            rows[valid] = np.arange(len(valid))
            return cls(programs, cases, ScoreCache(), rows, valid)
        rows[valid], new = cache.register.enter(fingerprints.of_programs(programs, by_tree)[valid])
        return cls(programs, cases, None, rows, valid[new])

    @property
    def complete(self) -> bool:
        """Whether every program has its score."""
        return self.counted == len(self.programs)

    def skip_known(self, budget: float) -> int:
        """Count the programs before the next that needs a call, and return how many that is."""
        stop = self.fresh[self.called] if self.called < len(self.fresh) else len(self.programs)
        skipped = int(min(stop - self.counted, max(budget, 0)))
        self.counted += skipped
        return skipped

    def waiting(self, budget: float) -> Population:
        """The programs that still need a call, as far as the budget goes."""
        stop = self.fresh.searchsorted(int(min(self.counted + budget, len(self.programs))))
        return self._fresh_programs.part(self.called, max(int(stop), self.called))

    @cached_property
    def _fresh_programs(self) -> Population:
        everyone = len(self.fresh) == len(self.programs)
        return self.programs if everyone else self.programs.take(self.fresh)

    @cached_property
    def _tuned_values(self) -> Floats:
        return self.programs.values.copy()

    def record(self, scored: Scored, signs: Floats, cache: ScoreCache) -> int:
        """Keep the next results as costs, and return how many programs that counts."""
        errors = scored.errors
        if errors is not None and (signs < 0).any():
            errors = errors * signs
        (self.store or cache).append(scored.fitness * signs[0], errors)
        programs = self.fresh[self.called : self.called + len(scored.fitness)]
        if scored.tuned is not None:
            nodes = ranges(self.programs.offsets[programs], scored.tuned.sizes)
            self._tuned_values[nodes] = scored.tuned.values
            self.programs = replace(self.programs, values=self._tuned_values)
        before = self.counted
        self.called, self.counted = self.called + len(programs), int(programs[-1]) + 1
        return self.counted - before

    def scores(self, cache: ScoreCache) -> Scores:
        """The scores of the programs counted so far."""
        return (self.store or cache).scores(self.rows[: self.counted])
