"""A run: the owner of its state and its phase. It asks for calls, and is given their outcomes.

Calls are numbered as their batches are asked for, and recorded in that order. What the run does
next therefore depends on neither the evaluator's speed nor the number of its workers.
"""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from time import monotonic
from typing import Any

import numpy as np

from grammarevo.evaluation.calls import Outcomes, Request, Traits
from grammarevo.problems.problem import Problem
from grammarevo.programs import fingerprints
from grammarevo.programs.arrays import Integers
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores
from grammarevo.search.batch import CHECK, ESTIMATE, FINAL, SEARCH, TRIAL, Batch, ScoreCache
from grammarevo.search.finishing import Finishing
from grammarevo.search.front import Front
from grammarevo.search.noise import RETEST_SHARE, Noise
from grammarevo.search.settings import Budget, Settings, make_algorithm
from grammarevo.search.state import Sample, State, competes

SAMPLED_CALLS = 4
FEWEST_FOR_VERDICT = 20  # calls of a final estimate that may show a noisy target reached
ROUNDING = 1e-12  # by which a smaller solution's cost may be higher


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
        self.budget, self.signs = Budget.of(settings, problem), problem.signs
        self.algorithm = make_algorithm(problem, settings, traits)
        setup = self.setup = self.algorithm.setup
        self._none = Front.empty(setup.initial, setup.objectives)
        noise = Noise.empty(setup.initial, setup.by_tree, setup.objectives)
        self.state = State(self._none, noise if problem.noisy else None)
        self.phase = Phase.SEARCHING
        self.stop_reason: str | None = None
        self.notices = [] if notices is None else notices  # news for the screen, in plain text
        self.extendable = True  # so far, a run with a larger budget would have been the same
        self.before_diverging: Callable[[], Any] = lambda: None  # called at the last such moment
        self._finishing: Iterator[tuple[str, Population]] = iter(())
        self._submitted = 0  # one past the last call that has been asked for
        self._first_outcome_at: float | None = None
        self._warned = False  # that every call has failed
        target = None if problem.solved else problem.target
        self._goal = None if target is None else target * int(self.signs[0])  # as a cost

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
        call = batch.first_call + batch.called
        return call if call < self._submitted else None

    def left(self) -> float:
        """The evaluations that this phase may still make."""
        reserve = self.budget.reserve if self.phase is Phase.SEARCHING else 0
        return self.budget.evaluations - self.state.evaluations - reserve

    def ask(self) -> Iterator[Request]:
        """Open batches as far ahead as the run goes, and yield the calls that they need."""
        state = self.state
        while not state.asked:
            yield from self._requests()
            state.asked = not self._open()
        yield from self._requests()

    def record(self, outcomes: Outcomes) -> None:
        """Take the outcomes of the `awaited` call and those that follow it."""
        state, batch = self.state, self.state.pending[0]
        outcomes = state.failures.conform(outcomes, batch)
        state.failures.count(outcomes, batch)
        state.fitness_calls += len(outcomes.fitness) + outcomes.extra
        state.evaluations += batch.record(outcomes, self.signs, state.cache) + outcomes.extra
        if competes(batch) and (outcomes.exact or outcomes.solution is not None):
            self._note_leaders(batch, outcomes)
        if not state.failures.good_calls:
            self._consider_giving_up()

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
        scores = self._close()
        if batch.purpose != SEARCH:
            return False
        state.generations += 1
        if (state.generations - 1) % state.stride == 0:
            state.mark(batch.programs, scores, self.seconds, float(self.signs[0]))
        if state.noise and state.noise.contenders:
            state.noise.owed += RETEST_SHARE * len(batch.programs)
        if not state.solution:
            self.algorithm.tell(batch.programs, scores)
        return True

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
        late_calls = [(self._batch_of(each.first), each) for each in late]
        if state.pending and (batch := state.pending[0]).counted:
            scores = self._close()
            if batch.purpose == SEARCH:
                state.mark(batch.programs, scores, self.seconds, float(self.signs[0]))
        for batch, outcomes in late_calls:
            self._record_late(batch, outcomes)
        state.pending, state.asked = [], False
        if searching or reason in ("interrupted", "error"):
            self.stop_reason = reason
        self.phase = Phase.FINISHING if searching and not last else Phase.DONE
        if self.phase is Phase.FINISHING:
            finishing = Finishing(state, self.algorithm, self.left, self._hurried)
            self._finishing = finishing.batches(not self.traits.approximate, self._width)
        elif state.noise and not state.solution:
            self._judge_estimate(state.noise)
        if state.solution and self.stop_reason not in ("interrupted", "error"):
            self.stop_reason = "solved"

    @property
    def _width(self) -> int:
        """The calls that are worth making at once, beyond the usual."""
        return 0 if self.traits.job_size else (self.settings.lookahead or 0) // 4

    def _hurried(self) -> bool:
        return 2 * self.seconds >= self.budget.searching_until + self.budget.finishing_until

    def _open(self) -> bool:
        """Add a batch to those that are pending, if one is wanted and there is one."""
        state, cases = self.state, None
        if state.pending and not self._may_run_ahead():
            return False
        if self.phase is Phase.FINISHING:
            found = next(self._finishing, None)
        else:
            found = state.noise.next_batch(self._goal, state.evaluations) if state.noise else None
            if not found and len(programs := self.algorithm.ask()):
                found, cases = (SEARCH, programs), self.algorithm.cases
        if not found:
            return False
        purpose, programs = found
        if state.cache.full:
            state.cache = ScoreCache()
        repeatable = not (state.noise or self.problem.takes == "batch" or cases is not None)
        cached = self.settings.cache and self.algorithm.repeats and not self.setup.tunes_constants
        cache = state.cache if purpose == SEARCH and repeatable and cached else None
        episodes = self._episodes(purpose, programs)
        batch = Batch.look_up(
            purpose, programs, cases, episodes, cache, self.setup.by_tree, state.next_call
        )
        state.pending.append(batch)
        state.next_call += len(batch.fresh)
        return True

    def _may_run_ahead(self) -> bool:
        pending, lookahead = self.state.pending, self.settings.lookahead
        if lookahead is None:  # two more generations, once they are worth handing to a thread
            size = len(pending[0].programs)
            lookahead = 2 * size * (size / 8 <= self.traits.job_size <= 4 * size)
        wanted = sum(len(batch.programs) for batch in pending[1:]) < lookahead
        searching = self.phase is Phase.SEARCHING
        return wanted and searching and self.algorithm.asks_ahead and not self.state.cache.full

    def _episodes(self, purpose: str, programs: Population) -> Integers | None:
        """A batch's programs share one episode, but each repeat of a program has the next."""
        state = self.state
        if not state.noise or not self.problem.takes_rng:
            return None
        repeats = np.zeros(len(programs), np.int64)
        if purpose != SEARCH:
            keys = fingerprints.of_programs(programs, self.setup.by_tree)
            order = keys.argsort(kind="stable")
            repeats[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
        first, state.next_episode = state.next_episode, state.next_episode + 1 + int(repeats.max())
        return first + repeats

    def _requests(self) -> Iterator[Request]:
        """The calls that are not yet asked for, as far as the budget is sure to reach."""
        pending, room, traits = self.state.pending, self.left(), self.traits
        tuning = traits.tuning * self.setup.tunes_constants
        for batch in pending:
            calls = len(batch.fresh)
            while (start := max(self._submitted - batch.first_call, batch.called)) < calls:
                jobs = -(-(calls - start) // traits.job_size) if traits.job_size else 1
                whole = -(-(calls - start) // jobs)
                count = min(whole, batch.calls_within(room) - start)
                under_way = batch.first_call + start - pending[0].first_call - pending[0].called
                free = len(batch.programs) - batch.counted - (calls - start)
                tuned = (room - free - tuning * under_way) / (1 + tuning)
                if count > 0 and traits.joint and (count < whole or (tuning and tuned < whole)):
                    if under_way or batch is not pending[0]:  # they may leave more than is sure
                        return
                    self._diverge()
                    count = min(count, int(tuned)) if tuning and tuned >= 1 else count
                if count <= 0:
                    return
                self._submitted = batch.first_call + start + count
                yield batch.request(start, start + count, tune=bool(tuning) and tuned >= 1)
            room -= len(batch.programs) - batch.counted

    def _diverge(self) -> None:
        if self.extendable:
            self.before_diverging()
            self.extendable = False

    def _close(self) -> Scores:
        """Take the oldest batch out of those pending, and enter the scores that it has."""
        state = self.state
        batch, state.asked = state.pending.pop(0), False
        programs, scores, noise = batch.programs, batch.scores(state.cache), state.noise
        if competes(batch):
            state.enter(programs, scores)
        if batch.purpose == SEARCH:
            state.invalid += batch.counted - int(np.count_nonzero(programs.sizes[: batch.counted]))
            self._keep_sample(batch, scores)
        elif batch.purpose == CHECK:
            state.checked = float(scores.costs[0])
            state.negative_errors |= bool((scores.errors < 0).any())
        elif batch.purpose == ESTIMATE and noise:
            noise.estimates = noise.estimates.add(programs, scores)
        elif batch.purpose == TRIAL and noise and batch.complete and self._goal is not None:
            proven = noise.judge(programs, scores, self._goal)
            if proven:
                self._accept(self._none.add(proven.programs, proven.scores()), state.evaluations)
        return scores

    def _keep_sample(self, batch: Batch, scores: Scores) -> None:
        """Where the front's scores can't be had again, keep some calls that can."""
        whole = self.problem.takes == "batch"
        repeatable = batch.episodes is not None or (whole and not self.state.noise)
        if repeatable and batch.cases is None and batch.complete and len(batch.fresh):
            calls = batch.request(
                0, len(batch.fresh) if whole else min(len(batch.fresh), SAMPLED_CALLS)
            )
            costs = scores.costs[batch.fresh[: len(calls.programs)]]
            self.state.sample = Sample(calls.programs, calls.episodes, costs)

    def _note_leaders(self, batch: Batch, outcomes: Outcomes) -> None:
        """Keep a solution, and the best of any integers that the front can't tell apart."""
        state, sign = self.state, int(self.signs[0])

        def alone(index: int) -> tuple[Front, Scores]:
            place = batch.fresh[outcomes.first + index - batch.first_call, None]
            scores = (batch.store or state.cache).scores(batch.rows[place])
            front = self._none.add(batch.programs.take(place), scores)
            exact = outcomes.exact.get(index)
            return Front(
                front.programs, front.scores, front.crowded_out, exact and sign * exact
            ), scores

        if outcomes.exact and not state.noise:
            sizes = batch.programs.sizes[batch.fresh[outcomes.first - batch.first_call :]]
            cost, size, index = min((sign * n, sizes[at], at) for at, n in outcomes.exact.items())
            if not state.exact or (cost, size) < (state.exact.cost, state.exact.programs.sizes[0]):
                state.exact = alone(index)[0]
        if outcomes.solution is not None:
            solution, scores = alone(outcomes.solution)
            after = (
                batch.counted
                - 1
                - batch.fresh[outcomes.first + outcomes.solution - batch.first_call]
            )
            if self._accept(solution, state.evaluations - int(after)):
                state.negative_errors = bool((scores.errors < 0).any())
                if batch.purpose == FINAL:  # the rest are versions of a program now outdone
                    self._close()

    def _accept(self, solution: Front, evaluations: int) -> bool:
        """Take a program that solves the problem. A later one must be smaller and no worse."""
        state, held = self.state, self.state.solution
        if held:
            worse = solution.cost > (held.cost if held.exact else held.cost + ROUNDING)
            worse |= bool((solution.scores.errors > held.scores.errors).any())
            if worse or solution.programs.sizes[0] >= held.programs.sizes[0]:
                return False
        state.solution, state.solved_at = solution, state.solved_at or evaluations
        return True

    def _judge_estimate(self, noise: Noise) -> None:
        """The winner's final calls are new too, so they are one last trial."""
        winner = noise.estimates.take(np.arange(len(noise.estimates))[:1])
        enough = winner.counts.sum() >= FEWEST_FOR_VERDICT
        if self._goal is not None and enough and noise.reaches(winner, self._goal):
            self._accept(self._none.add(winner.programs, winner.scores()), self.state.evaluations)

    def _batch_of(self, call: int) -> Batch:
        return next(batch for batch in reversed(self.state.pending) if batch.first_call <= call)

    def _record_late(self, batch: Batch, outcomes: Outcomes) -> None:
        """Record outcomes out of turn, as a batch of their own."""
        if competes(batch) and not self.state.solution:
            start = outcomes.first - batch.first_call
            programs = batch.request(start, start + len(outcomes.fitness)).programs
            own = Batch.look_up(FINAL, programs, None, None, None, False, outcomes.first)
            self.state.pending = [own]
            self.record(outcomes)
            if self.state.pending:
                self._close()

    def _consider_giving_up(self) -> None:
        """With no good call so far: stop at a mistake, and otherwise say once what is failing."""
        failures, now = self.state.failures, monotonic()
        self._first_outcome_at = self._first_outcome_at or now
        seconds = now - self._first_outcome_at
        if failures.shows_a_mistake(seconds):
            raise failures.error()
        if seconds >= 1 and failures.failed_calls > 1 and not self._warned:
            self._warned = True
            self.notices.append(
                f"{failures.error()}\n\nThe search goes on, in case feasible programs are rare."
            )
