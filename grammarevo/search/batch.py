"""A batch of programs on its way from `ask` to `tell`, and the scores that it is looked up in."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from grammarevo.evaluation.calls import Outcomes, Request
from grammarevo.programs import fingerprints
from grammarevo.programs.arrays import Floats, Integers, ranges
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores

MOST_PROGRAMS = 500_000
MOST_ERRORS = 8_000_000

# What a batch is for.
SEARCH = "search"  # the algorithm asked for it
RETEST, TRIAL, ESTIMATE = "retest", "trial", "estimate"  # see noise.py
FINAL, CHECK = "final", "check"  # candidates for the winner; the winner, scored once more


@dataclass(eq=False)
class ScoreCache:
    """A row of scores for each fingerprint, filled in their order of arrival."""

    register: fingerprints.Register = field(default_factory=fingerprints.Register)
    costs: Floats = field(default_factory=lambda: np.empty(0))
    errors: Floats = field(default_factory=lambda: np.empty((0, 0)))
    filled: int = 0

    @property
    def full(self) -> bool:
        """Whether it is time to start a new one, which keeps memory flat."""
        return self.filled > MOST_PROGRAMS or self.filled * self.errors.shape[1] > MOST_ERRORS

    def append(self, costs: Floats, errors: Floats | None) -> None:
        """Fill the next rows. All that have errors have as many."""
        start, stop, width = self.filled, self.filled + len(costs), self.errors.shape[1]
        if errors is not None and not width:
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


@dataclass(eq=False)
class Batch:
    """Programs, which of them need a call, and how far the scoring has come.

    Outcomes arrive in order and in runs of any length, and nothing here depends on those lengths.
    """

    purpose: str
    programs: Population
    cases: Integers | None
    episodes: Integers | None  # by program
    store: ScoreCache | None  # its own scores, when the run's cache is not to hold them
    rows: Integers  # each program's row of scores; -1 if it is invalid
    fresh: Integers  # the programs that need a call
    first_call: int  # the number of the first of those
    called: int = 0  # how many of them have had it
    counted: int = 0  # how many programs have been counted as evaluations

    @classmethod
    def look_up(
        cls,
        purpose: str,
        programs: Population,
        cases: Integers | None,
        episodes: Integers | None,
        cache: ScoreCache | None,
        by_tree: bool,
        first_call: int,
    ) -> "Batch":
        """Find the programs in the cache. With none, every valid program needs a call."""
        fresh, rows = programs.sizes.nonzero()[0], np.full(len(programs), -1)
        if cache is None:
            rows[fresh] = np.arange(len(fresh))
        else:
            keys = fingerprints.of_programs(programs, by_tree)[fresh]
            rows[fresh], new = cache.register.enter(keys)
            fresh = fresh[new]
        store = None if cache else ScoreCache()
        return cls(purpose, programs, cases, episodes, store, rows, fresh, first_call)

    @property
    def complete(self) -> bool:
        """Whether every program has its score."""
        return self.counted == len(self.programs)

    @property
    def next_call(self) -> int:
        """The number of the call to record next."""
        return self.first_call + self.called

    @property
    def competes(self) -> bool:
        """Whether its scores may decide which program is best."""
        return self.cases is None and self.purpose not in (CHECK, ESTIMATE)

    def skip_known(self, budget: float) -> int:
        """Count the programs before the next that needs a call, and return how many that is."""
        stop = self.fresh[self.called] if self.called < len(self.fresh) else len(self.programs)
        skipped = int(min(stop - self.counted, max(budget, 0)))
        self.counted += skipped
        return skipped

    def calls_within(self, budget: float) -> int:
        """How many of its calls are reached by so many more evaluations."""
        if self.counted + budget >= len(self.programs):
            return len(self.fresh)
        return int(self.fresh.searchsorted(int(self.counted + budget)))

    def request(self, start: int, stop: int, tune: bool = False) -> Request:
        """Its calls `start` up to `stop`."""
        episodes = None if self.episodes is None else self.episodes[self.fresh[start:stop]]
        programs = self._fresh_programs.part(start, stop)
        return Request(self.first_call + start, programs, self.cases, episodes, tune)

    def program_of(self, call: int) -> Population:
        """The program of the call with this number."""
        return self.programs.take(self.fresh[call - self.first_call, None])

    @cached_property
    def _fresh_programs(self) -> Population:
        everyone = len(self.fresh) == len(self.programs)
        return self.programs if everyone else self.programs.take(self.fresh)

    @cached_property
    def _tuned_values(self) -> Floats:
        return self.programs.values.copy()

    def record(self, outcomes: Outcomes, signs: Floats, cache: ScoreCache) -> int:
        """Keep the next outcomes as costs, and return how many programs that counts."""
        errors = outcomes.errors
        if errors is not None and -1 in signs:
            errors = errors * signs
        (self.store or cache).append(outcomes.fitness * signs[0], errors)
        programs = self.fresh[self.called : self.called + len(outcomes.fitness)]
        if outcomes.tuned is not None:
            nodes = ranges(self.programs.offsets[programs], outcomes.tuned.sizes)
            self._tuned_values[nodes] = outcomes.tuned.values
            self.programs = replace(self.programs, values=self._tuned_values)
        before = self.counted
        self.called, self.counted = self.called + len(programs), int(programs[-1]) + 1
        return self.counted - before

    def scores(self, cache: ScoreCache) -> Scores:
        """The scores of the programs counted so far."""
        return (self.store or cache).scores(self.rows[: self.counted])
