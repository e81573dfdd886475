"""All that a run knows, apart from its algorithm's own state. A checkpoint holds it whole."""

import math
from dataclasses import dataclass, field

import numpy as np

from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores
from grammarevo.search.batch import CHECK, ESTIMATE, Batch, ScoreCache
from grammarevo.search.failures import FailureLog
from grammarevo.search.front import Front
from grammarevo.search.noise import Noise, front_of
from grammarevo.search.result import Milestone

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

    archive: Front  # empty for a noisy fitness
    noise: Noise | None
    cache: ScoreCache = field(default_factory=ScoreCache)
    pending: list[Batch] = field(default_factory=list)  # oldest first
    asked: bool = False  # since the last batch was told
    next_call: int = 0  # the number for the next batch's first call
    next_episode: int = 1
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

    def front(self) -> Front:
        """The trade-offs, with what has been scored of the oldest pending batch."""
        batch = self.pending[0] if self.pending else None
        if not batch or not batch.counted or not competes(batch):
            return front_of(self.noise.contenders) if self.noise else self.archive
        scores = batch.scores(self.cache)
        if self.noise:
            return front_of(self.noise.with_scores(batch.programs, scores))
        return self.archive.add(batch.programs, scores)

    def winner(self) -> Front:
        """The best program alone, or none."""
        if self.solution:
            return self.solution
        best = self.front().best()
        if best and self.exact and self.exact.scores.costs[0] <= best.scores.costs[0]:
            return self.exact
        return best

    def enter(self, programs: Population, scores: Scores) -> None:
        """Let programs that were scored on all the test cases compete for the front."""
        if self.noise:
            self.noise.add(programs, scores)
        else:
            self.archive = self.archive.add(programs, scores)

    def mark(self, programs: Population, scores: Scores, seconds: float, sign: float) -> None:
        """Add the best so far and a generation's means to the history, which thins itself."""
        finite, front = scores.costs[np.isfinite(scores.costs)], self.solution or self.front()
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


def competes(batch: Batch) -> bool:
    """Whether a batch's scores may decide which program is best."""
    return batch.cases is None and batch.purpose not in (CHECK, ESTIMATE)
