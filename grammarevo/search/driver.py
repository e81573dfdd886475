"""The one loop. It passes a run's calls to an evaluator, and their outcomes back in order."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any, Protocol

from grammarevo.evaluation.calls import Evaluator, Outcomes, Request
from grammarevo.interruption import Interruption
from grammarevo.search.run import Phase, Run

FIRST_CALL_GRACE = 5.0  # a run with no outcome yet waits this long for one, whatever its time limit


@dataclass
class Cutoff:
    """When calls that are under way are given up: at Ctrl-C, or at a time on the clock."""

    interruption: Interruption
    at: float = math.inf

    def __call__(self) -> bool:
        return self.interruption.pressed or monotonic() >= self.at


class Journal(Protocol):
    """Outcomes that outlast the process."""

    def replay(self, request: Request) -> list[Outcomes]:
        """Those of this request's outcomes that are known already, in order."""

    def add(self, request: Request, outcomes: Outcomes) -> None:
        """Keep some outcomes of a request."""


class OrderedCalls:
    """Takes outcomes from the journal or the evaluator, and holds each until its turn comes."""

    def __init__(self, evaluator: Evaluator, journal: Journal | None = None) -> None:
        self.evaluator, self.journal = evaluator, journal
        self.requests: list[Request] = []  # those with an outcome still to be taken
        self.held: dict[int, Outcomes] = {}

    def submit(self, request: Request) -> None:
        """Ask for more calls."""
        self.requests.append(request)
        reached = request.first
        for known in self.journal.replay(request) if self.journal else ():
            if reached < known.first:
                self.evaluator.submit(request.part(reached, known.first))
            self.held[known.first], reached = known, known.stop
        if reached < request.stop:
            self.evaluator.submit(request.part(reached, request.stop))

    def take(self, call: int) -> Outcomes | None:
        """The outcomes from this call on, unless they are not there after a short wait."""
        self._hold(self.evaluator.collect(wait=call not in self.held))
        outcomes = self.held.pop(call, None)
        if outcomes and outcomes.stop == self.requests[0].stop:
            del self.requests[0]
        return outcomes

    def cancel(self) -> list[Outcomes]:
        """Drop all calls, and return the outcomes that have come but were not taken."""
        self._hold(self.evaluator.cancel())
        held, self.held, self.requests = self.held, {}, []
        return [held[call] for call in sorted(held)]

    def all_of(self, request: Request, cutoff: Cutoff) -> list[Outcomes]:
        """The outcomes of a request that is no part of the search; fewer, if it is cut off."""
        self.submit(request)
        found: list[Outcomes] = []
        while self.requests and not cutoff():
            if outcomes := self.take(found[-1].stop if found else request.first):
                found.append(outcomes)
        return found + self.cancel()

    def _hold(self, arrived: list[Outcomes]) -> None:
        for outcomes in arrived:
            self.held[outcomes.first] = outcomes
            if self.journal:
                request = next(each for each in self.requests if outcomes.first < each.stop)
                self.journal.add(request, outcomes)


def drive(
    run: Run,
    calls: OrderedCalls,
    cutoff: Cutoff,
    callbacks: Callable[[], bool],
    observers: Sequence[Callable[[], Any]],
    start_up: float,
) -> None:
    """Take a run to its end.

    `callbacks` follows each generation, and says whether to stop. `observers` are called between
    steps. `start_up` is the time that may pass before the first call begins.
    """
    state, deadline, first_call_at = run.state, run.started + run.budget.seconds, 0.0
    while run.phase is not Phase.DONE:
        for observe in observers:
            observe()
        if state.evaluations or calls.held:
            cutoff.at, cutoff.interruption.deferring = deadline, True
        if cutoff():
            reason = "interrupted" if cutoff.interruption.pressed else run.due() or "time"
            run.end_phase(reason, calls.cancel(), last=True)
        elif ending := run.due():
            late = calls.cancel()
            # Which calls have ended out of turn is a matter of timing, which only `time` admits.
            run.end_phase(ending, late if ending == "time" else ())
        else:
            for request in run.ask():
                calls.submit(request)
            if not first_call_at:
                first_call_at = monotonic()
                cutoff.at = max(deadline, first_call_at + start_up + FIRST_CALL_GRACE)
            if (call := run.awaited) is not None and (outcomes := calls.take(call)):
                run.record(outcomes)
            if run.tell() and callbacks() and not run.state.solution:
                calls.cancel()
                run.end_phase("callback")
            elif calls.requests and not state.pending:  # a batch has been cut short
                calls.cancel()
