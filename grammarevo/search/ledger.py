"""The running record of a search."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from grammarevo.errors import RunError
from grammarevo.evaluation.scored import NOT_A_NUMBER, Scored
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores
from grammarevo.search.archive import Contenders, Front
from grammarevo.search.generation import Generation
from grammarevo.search.result import Failures, Milestone

MOST_MILESTONES = 2_000


@dataclass(eq=False)
class Ledger:
    """Counts, failures, history and the best programs."""

    archive: Front | Contenders
    solution: Front | None = None  # the one program that solves the problem
    solved_at: int | None = None
    evaluations: int = 0
    fitness_calls: int = 0
    good_calls: int = 0
    invalid: int = 0
    generations: int = 0
    retests_owed: float = 0.0
    failures: dict[str, Failures] = field(default_factory=dict)
    history: list[Milestone] = field(default_factory=list)
    stride: int = 1  # generations between milestones
    exhausted: bool = False  # the algorithm has nothing left to try

    def count_calls(self, scored: Scored, generation: Generation) -> None:
        """Count results that `generation` has yet to record."""
        failed = np.isnan(scored.fitness).nonzero()[0].tolist()
        self.fitness_calls += len(scored.fitness) + scored.extra
        self.evaluations += scored.extra
        self.good_calls += len(scored.fitness) - len(failed)
        counts: dict[str, int] = {}
        for index in failed:
            failure = scored.failures.get(index, NOT_A_NUMBER)
            counts[failure.kind] = counts.get(failure.kind, 0) + 1
            if failure.kind not in self.failures:
                program = generation.programs.take(
                    generation.fresh[generation.called + index, None]
                )
                first = Failures(failure.kind, 0, program.texts()[0], failure.detail)
                self.failures[failure.kind] = first
        for kind, count in counts.items():
            self.failures[kind] = replace(
                self.failures[kind], count=self.failures[kind].count + count
            )

    def mark(
        self, front: Front, programs: Population, scores: Scores, seconds: float, sign: float
    ) -> None:
        """Add the best so far and a generation's means to the history, which thins itself."""
        finite, found = scores.costs[np.isfinite(scores.costs)], len(front.programs) > 0
        milestone = Milestone(
            self.generations,
            self.evaluations,
            seconds,
            float(front.scores.costs[-1]) * sign + 0.0 if found else math.nan,
            int(front.programs.sizes[-1]) if found else 0,
            float((finite / len(finite)).sum()) * sign if len(finite) else math.nan,
            len(programs.productions) / max(int(np.count_nonzero(programs.sizes)), 1),
        )
        self.history.append(milestone)
        if len(self.history) > MOST_MILESTONES:
            self.history, self.stride = self.history[::2], 2 * self.stride

    def require_a_score(self, scored: bool, fair_try: int | None = None) -> None:
        """Fail the run unless it has `scored`: at its end, or after so many evaluations."""
        if scored or (fair_try and (self.evaluations < fair_try or not self.failures)):
            return
        if self.failures:
            first = next(iter(self.failures.values()))
            what = f"Every one of the first {self.fitness_calls:,} fitness calls failed. The first"
            if self.good_calls:
                what = "Every call on the full set of test cases failed. The first failure"
            elif self.fitness_calls == 1:
                what = "The only fitness call failed. It"
            raise RunError(f"{what} was on the program:\n\n{first.program}\n\n{first.detail}")
        if self.invalid:
            raise RunError(
                f"All {self.invalid:,} programs overran a limit, so none was scored. "
                "Raise max_size, max_depth, codons or wraps, or use auto."
            )
        raise RunError("The run ended before any program had a score.")
