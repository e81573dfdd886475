"""A run's failed calls, and whether they show a mistake in the fitness."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from grammarevo.errors import GrammarevoError, InputError, RunError, excerpt
from grammarevo.evaluation.calls import BAD_SCORE, NOT_A_NUMBER, Failure, Outcomes
from grammarevo.search.batch import Batch
from grammarevo.search.result import Failures

TRYING_SECONDS = 1.0  # even what looks like a mistake is tried for so long
FEWEST_ALIKE = 3  # failures that can show a mistake
MOST_UNEXPLAINED = 3_000  # any others that were not deliberate; a feasible 0.3% would have shown
MOST_MISTAKES = 100  # different ones that are counted
FEWEST_MISFITS = 10  # rows of errors of another length that can show a mistake


@dataclass(eq=False)
class FailureLog:
    """The failures by kind, in the order of each kind's first."""

    kinds: dict[str, Failures] = field(default_factory=dict)
    good_calls: int = 0
    failed_calls: int = 0
    mistakes: dict[str, int] = field(default_factory=dict)  # counted until there is a good call
    unexplained: int = 0  # likewise
    evident: str | None = None  # the kind of a mistake that most calls have made
    failing_since: float = math.inf  # seconds into the run
    warned: bool = False  # that every call has failed
    width: int = 0  # of a row of errors on all test cases
    misfits: int = 0  # rows of another width

    def conform(self, outcomes: Outcomes, batch: Batch) -> Outcomes:
        """The outcomes, with each row of errors that has the wrong length made a failure."""
        if (errors := outcomes.errors) is None:
            return outcomes
        widths = outcomes.widths
        first = errors.shape[1] if widths is None else int(widths[widths > 0][0])
        if batch.cases is None:
            wanted = self.width = self.width or first
        else:
            wanted = (batch.store.errors.shape[1] if batch.store else 0) or first
        if widths is None and first == wanted:
            return outcomes
        widths = np.where(np.isnan(errors).all(axis=1), 0, first) if widths is None else widths
        wrong = np.flatnonzero((widths > 0) & (widths != wanted)).tolist()
        fitness, rows = outcomes.fitness.copy(), np.full((len(errors), wanted), np.nan)
        rows[:, : errors.shape[1]] = errors[:, :wanted]
        fitness[wrong] = rows[wrong] = np.nan
        failures = dict(outcomes.failures)
        for index in wrong:
            failures[index] = Failure(
                BAD_SCORE,
                f"The fitness returned {widths[index]} errors for one program and {wanted} for "
                "another. It must return one for each test case, every time.",
            )
        self.misfits += len(wrong)
        if wrong and self.misfits > max(
            self.good_calls + len(fitness) - len(wrong), FEWEST_MISFITS
        ):
            raise InputError(failures[wrong[0]].detail)
        solution = None if outcomes.solution in wrong else outcomes.solution
        exact = {index: each for index, each in outcomes.exact.items() if index not in wrong}
        return replace(
            outcomes,
            fitness=fitness,
            errors=rows,
            failures=failures,
            solution=solution,
            exact=exact,
        )

    def count(self, outcomes: Outcomes, batch: Batch) -> None:
        """Count the calls of a batch."""
        failed = np.isnan(outcomes.fitness).nonzero()[0].tolist()
        self.good_calls += len(outcomes.fitness) - len(failed)
        counts: dict[str, int] = {}
        for index in failed:
            failure = outcomes.failures.get(index, NOT_A_NUMBER)
            counts[failure.kind] = counts.get(failure.kind, 0) + 1
            self.failed_calls += 1
            if failure.kind not in self.kinds:
                program = batch.program_of(outcomes.first + index).texts()[0]
                self.kinds[failure.kind] = Failures(failure.kind, 0, program, failure.detail)
            if not self.good_calls:
                self._suspect(failure)
        for kind, count in counts.items():
            self.kinds[kind] = replace(self.kinds[kind], count=self.kinds[kind].count + count)

    def _suspect(self, failure: Failure) -> None:
        self.unexplained += not failure.deliberate
        mistake = failure.mistake
        if mistake and (mistake in self.mistakes or len(self.mistakes) < MOST_MISTAKES):
            alike = self.mistakes[mistake] = self.mistakes.get(mistake, 0) + 1
            if alike >= FEWEST_ALIKE and 3 * alike >= self.failed_calls:
                self.evident = failure.kind

    def review(self, now: float) -> list[str]:
        """With no good call so far: raise at a mistake, and otherwise give a notice, once."""
        self.failing_since = min(self.failing_since, now)
        tried = now >= self.failing_since + TRYING_SECONDS
        unexplained = self.unexplained >= max(MOST_UNEXPLAINED, self.failed_calls / 2)
        if tried and (self.evident or unexplained):
            raise self.error()
        if not tried or self.warned or self.failed_calls < FEWEST_ALIKE:
            return []
        self.warned = True
        return [f"{self.error()}\n\nThe search goes on, in case feasible programs are rare."]

    def error(self) -> GrammarevoError:
        """Why a run with failures has no result."""
        first = self.kinds[self.evident] if self.evident else next(iter(self.kinds.values()))
        if first.kind == BAD_SCORE:
            return InputError(f"{first.detail} The program was {excerpt(first.program, 200)!r}.")
        what = f"Every one of the first {self.failed_calls:,} fitness calls failed. One"
        if self.good_calls:
            what = "Every call on the full set of test cases failed. One failure"
        elif self.failed_calls == 1:
            what = "The only fitness call failed. It"
        return RunError(f"{what} was on the program:\n\n{first.program}\n\n{first.detail}")
