"""All that a run knows, apart from its algorithm's own state. A checkpoint holds it whole."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from grammarevo.algorithms.base import Setup
from grammarevo.evaluation.calls import Outcomes
from grammarevo.problems.problem import Problem
from grammarevo.programs import fingerprints
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores
from grammarevo.search.batch import CHECK, ESTIMATE, FINAL, SEARCH, TRIAL, Batch, ScoreCache
from grammarevo.search.failures import FailureLog
from grammarevo.search.front import Front
from grammarevo.search.noise import RETEST_SHARE, Noise, Tally, front_of
from grammarevo.search.result import Milestone

SAMPLED_CALLS = 4
ROUNDING = 1e-12  # by which a smaller solution's cost may be higher
MOST_MILESTONES = 2_000


@dataclass(frozen=True, eq=False)
class Sample:
    """Calls that were made, to repeat when the run is resumed."""

    programs: Population
    episodes: Integers | None
    costs: Floats


@dataclass(eq=False)
class State:
    """Counts, history, the best programs, and the batches that await their scores."""

    signs: Floats  # what turns each objective, or the single fitness, into a cost
    takes: str
    archive: Front  # empty for a noisy fitness
    noise: Noise | None
    cache: ScoreCache = field(default_factory=ScoreCache)
    pending: list[Batch] = field(default_factory=list)  # oldest first
    asked: bool = False  # since the last batch was told
    next_call: int = 0  # the number for the next batch's first call
    next_episode: int = 0  # for a noisy fitness that takes `rng`; 0 for any other
    solution: Front | None = None  # the one program that solves the problem
    solved_at: int | None = None
    exact: Front | None = None  # the best program of those whose costs are very large integers
    negative_errors: bool = False  # the winner has some
    checked: float | None = None  # the winner's cost when it was scored once more
    evaluations: int = 0
    fitness_calls: int = 0
    invalid: int = 0
    generations: int = 0
    failures: FailureLog = field(default_factory=FailureLog)
    history: list[Milestone] = field(default_factory=list)
    stride: int = 1  # generations between milestones
    sample: Sample | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def at_start(cls, problem: Problem, setup: Setup) -> "State":
        """The state before any call."""
        state = cls(
            problem.signs, problem.takes, Front.empty(setup.initial, setup.objectives), None
        )
        if problem.noisy:
            target = None if problem.solved else problem.target
            goal = None if target is None else float(target * problem.signs[0])
            none = Tally.empty(setup.initial, setup.by_tree, setup.objectives)
            state.noise, state.next_episode = Noise(goal, none, none, none), int(problem.takes_rng)
        return state

    def front(self) -> Front:
        """The trade-offs, with what has been scored of the oldest pending batch."""
        batch = self.pending[0] if self.pending else None
        if not batch or not batch.counted or not batch.competes:
            return front_of(self.noise.contenders) if self.noise else self.archive
        scores = batch.scores(self.cache)
        if self.noise:
            return front_of(self.noise.contenders.add(batch.programs, scores).strongest())
        return self.archive.add(batch.programs, scores)

    def winner(self) -> Front:
        """The best program alone, or none."""
        if self.solution:
            return self.solution
        best = self.front().best()
        if best and self.exact and self.exact.scores.costs[0] <= best.scores.costs[0]:
            return self.exact
        return best

    def open(
        self,
        purpose: str,
        programs: Population,
        cases: Integers | None = None,
        cached: bool = False,
    ) -> None:
        """Add a batch to those that are pending, and number its calls."""
        if self.cache.full:
            self.cache = ScoreCache()
        episodes = self._episodes(purpose, programs) if self.next_episode else None
        cache, by_tree = self.cache if cached else None, self.takes == "tree"
        batch = Batch.look_up(purpose, programs, cases, episodes, cache, by_tree, self.next_call)
        self.pending.append(batch)
        self.next_call += len(batch.fresh)

    def record(self, outcomes: Outcomes) -> None:
        """Take the next outcomes of the oldest batch."""
        batch = self.pending[0]
        outcomes = self.failures.conform(outcomes, batch)
        self.failures.count(outcomes, batch)
        self.fitness_calls += len(outcomes.fitness) + outcomes.extra
        self.evaluations += batch.record(outcomes, self.signs, self.cache) + outcomes.extra
        if batch.competes and outcomes.exact and not self.noise:
            self._note_exact(batch, outcomes)
        if batch.competes and outcomes.solution is not None:
            self._note_solution(batch, outcomes, outcomes.solution)

    def close(self, seconds: float = 0.0) -> Scores:
        """Take the oldest batch out of those pending, and enter the scores that it has."""
        batch, self.asked = self.pending.pop(0), False
        programs, scores, noise = batch.programs, batch.scores(self.cache), self.noise
        if batch.competes:
            self.enter(programs, scores)
        if batch.purpose == SEARCH:
            self._end_generation(batch, scores, seconds)
            if batch.cases is None:
                self._keep_sample(batch, scores.costs)
        elif batch.purpose == CHECK:
            self.checked = float(scores.costs[0])
            self.negative_errors |= bool((scores.errors < 0).any())
        elif noise and batch.purpose == ESTIMATE:
            noise.estimates = noise.estimates.add(programs, scores)
        elif noise and batch.purpose == TRIAL and batch.complete:
            self._accept_proven(noise.judge_trial(programs, scores))
        return scores

    def close_all(self, late: Sequence[Outcomes], seconds: float) -> None:
        """Drop the pending batches, but keep what has been scored of them, even out of turn."""
        batches = self.pending[::-1]
        if self.pending and self.pending[0].counted:
            self.close(seconds)
        for outcomes in late:
            batch = next(each for each in batches if each.first_call <= outcomes.first)
            if batch.competes and not self.solution:
                start = outcomes.first - batch.first_call
                programs = batch.request(start, start + len(outcomes.fitness)).programs
                self.pending = [
                    Batch.look_up(FINAL, programs, None, None, None, False, outcomes.first)
                ]
                self.record(outcomes)
                if self.pending:
                    self.close()
        self.pending, self.asked = [], False

    def judge_estimate(self) -> None:
        """A noisy winner's final calls are new too, so they are one last trial."""
        if self.noise and not self.solution:
            self._accept_proven(self.noise.judge_estimate())

    def enter(self, programs: Population, scores: Scores) -> None:
        """Let programs that were scored on all the test cases compete for the front."""
        if self.noise:
            self.noise.add(programs, scores)
        else:
            self.archive = self.archive.add(programs, scores)

    def _episodes(self, purpose: str, programs: Population) -> Integers:
        """A batch's programs share one episode, but each repeat of a program has the next."""
        repeats = np.zeros(len(programs), np.int64)
        if purpose != SEARCH:
            keys = fingerprints.of_programs(programs, self.takes == "tree")
            order = keys.argsort(kind="stable")
            repeats[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
        first = self.next_episode
        self.next_episode += 1 + int(repeats.max())
        return first + repeats

    def _alone(self, batch: Batch, outcomes: Outcomes, index: int) -> tuple[Front, Scores]:
        """One recorded call's program as a front, and its scores."""
        place = batch.fresh[outcomes.first + index - batch.first_call, None]
        scores = (batch.store or self.cache).scores(batch.rows[place])
        front = self.archive.emptied().add(batch.programs.take(place), scores)
        exact = outcomes.exact.get(index)
        return replace(front, exact=exact and exact * int(self.signs[0])), scores

    def _note_exact(self, batch: Batch, outcomes: Outcomes) -> None:
        sign = int(self.signs[0])
        sizes = batch.programs.sizes[batch.fresh[outcomes.first - batch.first_call :]]
        cost, size, index = min((sign * n, sizes[at], at) for at, n in outcomes.exact.items())
        if not self.exact or (cost, size) < (self.exact.cost, self.exact.programs.sizes[0]):
            self.exact, _ = self._alone(batch, outcomes, index)

    def _note_solution(self, batch: Batch, outcomes: Outcomes, index: int) -> None:
        """Take a program that solves the problem. A later one must be smaller and no worse."""
        (solution, scores), held = self._alone(batch, outcomes, index), self.solution
        if held and (
            solution.cost > (held.exact or held.cost + ROUNDING)
            or (solution.scores.errors > held.scores.errors).any()
            or solution.programs.sizes[0] >= held.programs.sizes[0]
        ):
            return
        after = batch.counted - 1 - int(batch.fresh[outcomes.first + index - batch.first_call])
        self.solution, self.solved_at = solution, self.solved_at or self.evaluations - after
        self.negative_errors = bool((scores.errors < 0).any())
        if batch.purpose == FINAL:  # the rest are versions of a program now outdone
            self.close()

    def _accept_proven(self, proven: Tally | None) -> None:
        if proven:
            self.solution = self.archive.emptied().add(proven.programs, proven.scores())
            self.solved_at = self.evaluations

    def _end_generation(self, batch: Batch, scores: Scores, seconds: float) -> None:
        self.invalid += batch.counted - int(np.count_nonzero(batch.programs.sizes[: batch.counted]))
        self.generations += batch.complete
        if not batch.complete or (self.generations - 1) % self.stride == 0:
            self._mark(batch.programs, scores, seconds)
        if self.noise and self.noise.contenders:
            self.noise.owed += RETEST_SHARE * len(batch.programs)

    def _keep_sample(self, batch: Batch, costs: Floats) -> None:
        """Where the front's scores can't be had again, keep the best calls that can."""
        whole = self.takes == "batch"
        repeatable = batch.episodes is not None or (whole and not self.noise)
        if not (repeatable and batch.complete and np.isfinite(costs).any()):
            return
        if self.sample is None or np.nanmin(costs) < np.nanmin(self.sample.costs):
            best = costs[batch.fresh].argsort(kind="stable")[:SAMPLED_CALLS]
            kept = batch.fresh if whole else batch.fresh[best]
            episodes = None if batch.episodes is None else batch.episodes[kept]
            self.sample = Sample(batch.programs.take(kept), episodes, costs[kept])

    def _mark(self, programs: Population, scores: Scores, seconds: float) -> None:
        """Add the best so far and a generation's means to the history, which thins itself."""
        finite, sign = scores.costs[np.isfinite(scores.costs)], float(self.signs[0])
        front = self.solution or self.front()
        milestone = Milestone(
            self.generations,
            self.evaluations,
            seconds,
            float(front.scores.costs[-1]) * sign + 0.0 if front else math.nan,
            int(front.programs.sizes[-1]) if front else 0,
            float((finite / len(finite)).sum()) * sign if len(finite) else math.nan,
            len(programs.productions) / max(int(np.count_nonzero(programs.sizes)), 1),
        )
        self.history.append(milestone)
        if len(self.history) > MOST_MILESTONES:
            self.history, self.stride = self.history[::2], 2 * self.stride
