"""A run: the owner of its state and its phase. It asks for calls, and is given their outcomes.

Calls are numbered as their batches are asked for, and recorded in that order. What the run does
next therefore depends on neither the evaluator's speed nor the number of its workers.
"""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from time import monotonic
from typing import Any

from grammarevo.evaluation.calls import Outcomes, Request, Traits
from grammarevo.problems.problem import Problem
from grammarevo.search.batch import ESTIMATE, SEARCH, TRIAL, Batch
from grammarevo.search.finishing import Batches, Finishing
from grammarevo.search.settings import Budget, Settings, make_algorithm
from grammarevo.search.state import State

ABNORMAL = ("interrupted", "error")  # reasons to stop that outrank having solved the problem


class Phase(Enum):
    """A run goes through these in order, and may skip the second."""

    SEARCHING = auto()
    FINISHING = auto()
    DONE = auto()


class Run:
    """A driver repeats `ask`, `record` and `tell`, and calls `end_phase` when that is `due`."""

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        traits: Traits,
        notices: list[str] | None = None,
        started: float | None = None,
    ) -> None:
        self.started = started or monotonic()
        self.problem, self.settings, self.traits = problem, settings, traits
        self.budget = Budget.of(settings, problem)
        self.algorithm = make_algorithm(problem, settings, traits)
        self.state = State.at_start(problem, self.algorithm.setup)
        self.phase = Phase.SEARCHING
        self.stop_reason: str | None = None
        self.notices = [] if notices is None else notices  # news for the screen, in plain text
        self.extendable = True  # so far, a run with a larger budget would have been the same
        self.before_diverging: Callable[[], Any] = lambda: None  # called at the last such moment
        self._finishing: Batches = iter(())
        self._submitted = 0  # one past the last call that has been asked for

    @property
    def seconds(self) -> float:
        """The time since the run began."""
        return monotonic() - self.started

    @property
    def awaited(self) -> int | None:
        """The number of the call whose outcome is to be recorded next, if it was asked for."""
        batch = self.state.pending[0] if self.state.pending else None
        if batch is None or batch.called == len(batch.fresh):
            return None
        return batch.next_call if batch.next_call < self._submitted else None

    def left(self) -> float:
        """The evaluations that this phase may still make."""
        reserve = self.budget.reserve if self.phase is Phase.SEARCHING else 0
        return self.budget.evaluations - self.state.evaluations - reserve

    def ask(self) -> Iterator[Request]:
        """Open batches as far ahead as the run goes, and yield the calls that they need."""
        state = self.state
        while True:
            if self._submitted < state.next_call:
                yield from self._requests()
            if state.asked or not self._open():
                state.asked = True
                return

    def record(self, outcomes: Outcomes) -> None:
        """Take the outcomes of the `awaited` call and those that follow it."""
        self.state.record(outcomes)
        if not self.state.failures.good_calls:
            self.notices += self.state.failures.review(self.seconds)

    def tell(self) -> bool:
        """Close the oldest batch, if it is complete. Say whether that ended a generation."""
        state = self.state
        if not state.pending:
            return False
        batch = state.pending[0]
        if not state.solution or batch.purpose != SEARCH:
            state.evaluations += batch.skip_known(self.left())
        if not batch.complete:
            return False
        scores = state.close(self.seconds)
        if batch.purpose == SEARCH and not state.solution:
            self.algorithm.tell(batch.programs, scores)
        return batch.purpose == SEARCH

    def due(self) -> str | None:
        """Why this phase must end now, if it must."""
        state, finishing = self.state, self.phase is Phase.FINISHING
        if state.solution and not finishing:
            return "solved"
        if state.asked and not state.pending:
            return "exhausted"
        if self.left() <= 0:
            return "evaluations"
        # Start-up can outlast a short limit, and a run with no result at all helps nobody.
        until = self.budget.finishing_until if finishing else self.budget.searching_until
        return "time" if state.evaluations and self.seconds >= until else None

    def end_phase(
        self, reason: str, late: Sequence[Outcomes] = (), last: bool = False, sound: bool = True
    ) -> None:
        """End the search, or the finishing after it; with `last`, both.

        `late` are outcomes that were still waiting for their turn. A run that may have been left
        in the middle of a step is not `sound`, and can't be continued from here.
        """
        state, searching = self.state, self.phase is Phase.SEARCHING
        self.extendable &= sound
        self._diverge()
        state.close_all(late, self.seconds)
        self.phase = Phase.FINISHING if searching and not last else Phase.DONE
        if self.phase is Phase.FINISHING:
            finishing = Finishing(state, self.algorithm, self.left, self._hurried)
            self._finishing = finishing.batches(check=not self.traits.approximate)
        else:
            state.judge_estimate()
        if searching or reason in ABNORMAL:
            self.stop_reason = reason
        if state.solution and self.stop_reason not in ABNORMAL:
            self.stop_reason = "solved"

    def _hurried(self) -> bool:
        return 2 * self.seconds >= self.budget.searching_until + self.budget.finishing_until

    def _diverge(self) -> None:
        if self.extendable:
            self.before_diverging()
            self.extendable = False

    def _open(self) -> bool:
        """Add a batch to those that are pending, if one is wanted and there is one."""
        state, algorithm = self.state, self.algorithm
        if state.pending and not self._may_run_ahead():
            return False
        if self.phase is Phase.FINISHING:
            other = next(self._finishing, None)
        else:
            other = state.noise.next_batch(state.evaluations) if state.noise else None
        if other:
            state.open(*other)
            return True
        if self.phase is Phase.FINISHING or not len(programs := algorithm.ask()):
            return False
        repeatable = not (state.noise or self.problem.takes == "batch") and algorithm.cases is None
        worthwhile = algorithm.repeats and not algorithm.setup.tunes_constants
        state.open(
            SEARCH, programs, algorithm.cases, self.settings.cache and repeatable and worthwhile
        )
        return True

    def _may_run_ahead(self) -> bool:
        if not self.algorithm.asks_ahead or self.phase is not Phase.SEARCHING:
            return False
        pending, lookahead = self.state.pending, self.settings.lookahead
        if lookahead is None:  # two more generations, while they are worth handing to a thread
            size = len(pending[0].programs)
            lookahead = 2 * size * (size / 8 <= self.traits.job_size <= 4 * size)
        ahead = sum(len(batch.programs) for batch in pending[1:])
        return ahead < lookahead and not self.state.cache.full

    def _requests(self) -> Iterator[Request]:
        """The calls that are not yet asked for, as far as the budget is sure to reach."""
        pending, room = self.state.pending, self.left()
        tuning = self.traits.tuning * self.algorithm.setup.tunes_constants
        for batch in pending:
            while (start := max(self._submitted - batch.first_call, batch.called)) < len(
                batch.fresh
            ):
                whole = self._request_size(batch, len(batch.fresh) - start)
                count = min(whole, batch.calls_within(room) - start)
                under_way = batch.first_call + start - pending[0].next_call
                uncalled = len(batch.programs) - batch.counted - (len(batch.fresh) - start)
                tunable = (room - uncalled - tuning * under_way) / (1 + tuning) if tuning else whole
                if count <= 0:
                    return
                if self.traits.joint and min(count, tunable) < whole:  # the budget shapes it
                    if under_way or batch is not pending[0]:  # those may leave more than is sure
                        return
                    self._diverge()
                    count = min(count, int(tunable)) if tunable >= 1 else count
                self._submitted = batch.first_call + start + count
                yield batch.request(start, start + count, tune=bool(tuning) and tunable >= 1)
            room -= len(batch.programs) - batch.counted

    def _request_size(self, batch: Batch, calls: int) -> int:
        """The length of the first of the fewest even requests that hold so many calls."""
        if self.problem.takes == "batch" and batch.purpose in (TRIAL, ESTIMATE):
            return 1  # the scores of one call may share its luck
        return -(-calls // -(-calls // self.traits.job_size)) if self.traits.job_size else calls
