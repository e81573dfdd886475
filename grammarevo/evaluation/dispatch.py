"""The evaluator of a Python function: calls go to an executor in tasks that keep it busy."""

import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from grammarevo.errors import RunError, excerpt
from grammarevo.evaluation.alarm import Cause, Limits, Stop
from grammarevo.evaluation.allowance import Allowance
from grammarevo.evaluation.calls import HEARTBEAT, STOPPED, TIMEOUT, Failure, Outcomes, Request
from grammarevo.evaluation.executors import Executor, Site, Task
from grammarevo.evaluation.function import Report

LONGEST_TASK = 0.1  # seconds
SHORTEST_TASK = 0.002  # below this, the trip to a worker costs more than balance gains
LONG_CALL = 10.0  # seconds after which a call may be worth a notice
MOST_NOTICES = 3


@dataclass(order=True, slots=True)
class _Span:
    """The calls `first` up to `stop` of a request."""

    first: int
    stop: int
    request: Request = field(compare=False)
    stopped: Stop | None = field(default=None, compare=False)  # how its last try ended
    early: bool = field(default=False, compare=False)  # that was before any two scores differed
    began: float = field(default=0.0, compare=False)

    def program(self) -> str:
        return excerpt(self.request.part(self.first, self.first + 1).programs.texts()[0], 300)


class FunctionEvaluator:
    """Calls the `UserFunction` that the executor's tasks share under the name `role`.

    A call that is stopped or crashes fails its own program only. `notify` gets news for the user.
    """

    def __init__(
        self,
        executor: Executor,
        role: str,
        takes: str,
        allowance: Allowance,
        notify: Callable[[str], Any],
    ) -> None:
        self.executor, self.role, self.takes = executor, role, takes
        self.allowance, self.notify, self.notices = allowance, notify, 0
        self.waiting: list[_Span] = []  # a heap
        self.running: dict[Task, _Span] = {}
        self.set_aside: list[_Span] = []
        self.pace = LONGEST_TASK  # seconds a call
        self.cut_short: str | None = None  # names a slow call that was cancelled
        self.interrupted = False  # a call raised KeyboardInterrupt

    def submit(self, request: Request) -> None:
        heapq.heappush(self.waiting, _Span(request.first, request.stop, request))
        self._start_tasks()

    def collect(self, wait: bool) -> list[Outcomes]:
        if self.interrupted:
            self.interrupted = False
            raise KeyboardInterrupt
        found = self._give_up() if self.set_aside else []
        self._start_tasks()
        ended = self.executor.wait(HEARTBEAT * (wait and not found))
        for task, result in ended:
            found += self._receive(self.running.pop(task), result)
        if not ended:
            self._mention_long_calls()
        elif not self.interrupted and all(each.solution is None for each in found):
            self._start_tasks()
        return found

    def cancel(self) -> list[Outcomes]:
        found: list[Outcomes] = []
        for task, result in self.executor.cancel() if self.running else ():
            found += self._receive(self.running[task], result)
        for span in self.set_aside[:1]:
            self._note_cut(span, span.stopped)
        self.waiting, self.running, self.set_aside = [], {}, []
        return found

    def _start_tasks(self) -> None:
        while (self.waiting or self.set_aside) and self.executor.has_room():
            if self.set_aside and (retry := self._next_retry()):
                self._start(*retry)
            elif self.waiting:
                span = heapq.heappop(self.waiting)
                stop = span.stop if self.takes == "batch" else span.first + self._task_size(span)
                self._requeue(span, stop, span.stop)
                self._start(_Span(span.first, stop, span.request), self.allowance.limits())
            else:
                return

    def _task_size(self, span: _Span) -> int:
        """Tasks shrink towards the end, so that the slots finish together."""
        size, count = LONGEST_TASK / self.pace, span.stop - span.first
        if (slots := self.executor.slots()) > 1:
            left = count + sum(each.stop - each.first for each in self.waiting)
            shortest = min(SHORTEST_TASK / self.pace, left / max(slots - len(self.running), 1))
            size = min(size, max(left / (2 * slots), shortest))
        return min(math.ceil(size), count)

    def _start(self, span: _Span, limits: Limits) -> None:
        request = span.request.part(span.first, span.stop)
        nodes = request.programs
        trees = self.takes == "tree"
        programs = (nodes.productions, nodes.values, nodes.offsets) if trees else nodes.texts()
        task = Task(
            _call,
            (self.role, limits, programs, request.cases, request.episodes),
            limits,
            self.allowance.wary,
        )
        span.began, self.running[task] = monotonic(), span
        self.executor.start(task)

    def _requeue(self, span: _Span, first: int, stop: int) -> None:
        if first < stop:
            heapq.heappush(self.waiting, _Span(first, stop, span.request))

    def _receive(self, span: _Span, result: Report | Stop) -> list[Outcomes]:
        """A task's outcomes. The calls that it left without one go back to wait."""
        outcomes, stop = Report(None, result) if isinstance(result, Stop) else result
        found, reached = [], span.first
        if outcomes:
            outcomes.first = span.first
            found.append(outcomes)
            reached += len(outcomes.fitness)
            pace = max(outcomes.seconds / len(outcomes.fitness), 1e-7)
            self.pace = max(pace, min(self.pace, LONGEST_TASK) / 16)
            self._check_retry(span.stopped if span.early else None, outcomes)
            self.allowance.note_outcomes(outcomes, span.stopped)
        if stop is None:
            self._requeue(span, reached, span.stop)
            return found
        first = span.first + stop.index
        call = _Span(first, span.stop if self.takes == "batch" else first + 1, span.request, stop)
        self._requeue(span, reached, first)
        self._requeue(span, call.stop, span.stop)
        if stop.cause in (Cause.CANCELLED, Cause.INTERRUPTED):
            self.interrupted |= stop.cause is Cause.INTERRUPTED
            self._note_cut(call, span.stopped or stop)
            self._requeue(span, call.first, call.stop)
        elif stop.cause is Cause.TIME and self.allowance.timeout is None:
            self.allowance.note_stop(stop, span.stopped)
            call.early = not self.allowance.varied
            self.set_aside.append(call)
        else:
            found += self._fail(call, stop)
        return found

    def _check_retry(self, stop: Stop | None, outcomes: Outcomes) -> None:
        """A second try that is quicker than the first was helped by what the first left behind."""
        allowance = self.allowance
        if stop and allowance.lasting and allowance.wary and outcomes.seconds < stop.seconds / 2:
            raise RunError(
                f"A call was stopped after {stop.seconds:.0f} s, in {stop.place}, but then took "
                f"{outcomes.seconds:.2g} s. It may have left its set-up half done, which would "
                "make later scores wrong. Do it as the module loads, or give a timeout of inf."
            )

    def _next_retry(self) -> tuple[_Span, Limits] | None:
        """A call to try again. Until one such try pays, they go singly, and after the others."""
        allowance = self.allowance
        if not allowance.varied and (self.waiting or self.running):
            return None  # the other calls will show how patient to be
        trying = {span.stopped.place for span in self.running.values() if span.stopped}
        for span in self.set_aside:
            stop = span.stopped
            if not stop or (stop.place in trying and not allowance.trusts(stop)):
                continue
            if limits := allowance.retry(stop):
                self.set_aside.remove(span)
                self._notice(
                    f"A call was stopped after {stop.seconds:.2g} s, in {stop.place}. In case it "
                    f"is only slow, it now gets {limits.busy_seconds:,.0f} s. The program is: "
                    + span.program()
                )
                return span, limits
        return None

    def _give_up(self) -> list[Outcomes]:
        found: list[Outcomes] = []
        for span in list(self.set_aside):
            if span.stopped and not self.allowance.retry(span.stopped):
                self.set_aside.remove(span)
                found += self._fail(span, span.stopped)
        return found

    def _fail(self, span: _Span, stop: Stop) -> list[Outcomes]:
        """Fail one program. A batch is halved instead, until the program at fault is alone."""
        if span.stop - span.first > 1:
            middle = (span.first + span.stop) // 2
            self._requeue(span, span.first, middle)
            self._requeue(span, middle, span.stop)
            return []
        if stop.cause is Cause.MEMORY:
            failure = Failure("MemoryError", "The call was using up the machine's memory.")
        elif (timeout := self.allowance.timeout) is not None:
            failure = Failure(TIMEOUT, f"The call took more than the timeout of {timeout:g} s.")
        else:
            failure = Failure(STOPPED, f"The call was stopped in {stop.place}, as it did not end.")
        return [Outcomes.failed(span.first, stop.failure or failure, stop.seconds)]

    def _note_cut(self, span: _Span, stop: Stop | None) -> None:
        usual = 20 * self.pace * self.allowance.returned
        if stop and (stop.cause is Cause.TIME or stop.seconds > max(usual, LONGEST_TASK)):
            self.cut_short = (
                "A slow call had not ended when the run did. To stop such calls sooner, give "
                f"--timeout. The program is: {span.program()}"
            )

    def _mention_long_calls(self) -> None:
        now, usual = monotonic(), 20 * self.allowance.slowest
        for task, span in self.running.items():
            # A call that is still running after its limit of work is waiting.
            busy = task.limits.lenient.busy_seconds
            long = max(LONG_CALL, usual, 2 * busy if busy < math.inf else 0)
            if not span.stopped and now - span.began > long:
                self._notice(
                    f"A call of {self.role} has run for {now - span.began:.0f} s, and may take up "
                    f"to {task.limits.seconds:,.0f} s. Ctrl-C gives the best program so far."
                )
                span.began = math.inf

    def _notice(self, text: str) -> None:
        self.notices += 1
        if self.notices <= MOST_NOTICES:
            self.notify(text)


def _call(site: Site, role: str, limits: Limits, *arguments: Any) -> Report:
    site.alarm.set(limits, LONGEST_TASK)
    return site.shared[role].call(site.alarm, *arguments)
