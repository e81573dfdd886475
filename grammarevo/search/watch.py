"""Keeping watch over a run: Ctrl-C, the time limit, and calls that take far too long.

Ctrl-C only sets a flag, unless the user's own code is running. So it never lands in the middle of
a change to the search, which can then be saved.
"""

import ctypes
import math
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack
from time import monotonic
from types import CodeType, FrameType
from typing import Any

from grammarevo.errors import excerpt
from grammarevo.evaluation.in_process import SLICE, InProcess
from grammarevo.evaluation.scored import HEARTBEAT, Running, Scorer
from grammarevo.search.ask_tell import Search

SLOW_FACTOR = 20
SLOW_SECONDS = 2.0
FIRST_SLOW_SECONDS = 10.0  # when there is no other call to compare with
FIRST_CALL_GRACE = 5.0  # a run with no score yet gives a call this long, whatever its time limit
START_GRACE = 60.0
LONGEST_RESCUE = 20.0
MOST_NOTICES = 3
PATIENCE = 3.0  # seconds after which another Ctrl-C ends the run without saving
# Big-number arithmetic and regular expressions let no other thread run, except from within a
# signal's handler. This timer's signal is used since fitness functions often use SIGALRM.
NUDGE = getattr(signal, "SIGVTALRM", None)


class Watch:
    """`pulse` is called between steps, and from a thread while a call blocks this process."""

    def __init__(
        self, search: Search, scorer: Scorer, pulse: Callable[[], Any], exposed: set[CodeType]
    ) -> None:
        self.search, self.scorer, self.pulse = search, scorer, pulse
        self.exposed = exposed  # the functions within which it is safe to raise KeyboardInterrupt
        self.interrupted = self.overdue = False
        self.forced = False  # by a later Ctrl-C, which may have left the search half changed
        self.ending_since = math.inf
        self.rescued: str | None = None  # why the command before this one was due to end
        self.timed = True  # the time limit applies
        self.calls, self.call_seconds = 0, 0.0
        self.slow: set[str] = set()  # the programs that have had a notice
        self.cut_short: str | None = None  # names the slow call that is under way
        self.began, self.thread = monotonic(), threading.get_ident()
        self.lock, self.over, self.undo = threading.Lock(), threading.Event(), ExitStack()
        self.can_nudge = False

    def __enter__(self) -> "Watch":
        main = threading.current_thread() is threading.main_thread()
        if main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            self._handle(signal.SIGINT, self._on_interrupt)
        if isinstance(self.scorer, InProcess) and not self.search.compiled:
            if main and NUDGE and signal.getsignal(NUDGE) == signal.SIG_DFL:
                self._handle(NUDGE, self._on_nudge)
                self.undo.callback(signal.signal, NUDGE, signal.SIG_IGN)  # drops a pending one
                signal.siginterrupt(NUDGE, False)
                signal.setitimer(signal.ITIMER_VIRTUAL, 2 * HEARTBEAT, 2 * HEARTBEAT)
                self.undo.callback(signal.setitimer, signal.ITIMER_VIRTUAL, 0)
                self.can_nudge = True
            watcher = threading.Thread(target=self._watch, args=[self.scorer], daemon=True)
            watcher.start()
            self.undo.callback(watcher.join)
            self.undo.callback(self.over.set)
        return self

    def __exit__(self, *error: object) -> None:
        self.undo.close()

    def beat(self) -> None:
        """Call this between steps. It raises KeyboardInterrupt when the run must end at once."""
        with self.lock:
            if not isinstance(self.scorer, InProcess):
                self._look(self.scorer.running())
            self.pulse()
        if self.interrupted or self.overdue:
            raise KeyboardInterrupt

    def _watch(self, scorer: InProcess) -> None:
        while not self.over.wait(HEARTBEAT):
            # The run's own thread needs the lock before it can change the search.
            with self.lock:
                if (running := scorer.running()) is None:
                    continue
                self._look(running)
                if (self.interrupted or self.overdue) and scorer.calling:
                    self._strike(scorer)
                else:
                    self.pulse()

    def _strike(self, scorer: InProcess) -> None:
        scorer.cut()
        if self.can_nudge and NUDGE:
            signal.siginterrupt(NUDGE, True)
            signal.pthread_kill(self.thread, NUDGE)
        else:
            thread, error = ctypes.c_ulong(self.thread), ctypes.py_object(KeyboardInterrupt)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, error)

    def _look(self, running: Running | None) -> None:
        if self.timed and self._is_overdue(running):
            self.overdue = True
            self.interrupted |= self.rescued == "interrupted"
        self.cut_short = None
        if running is None or self.search.problem.timeout is not None:
            return
        if self._is_slow(running):
            self.cut_short = self._describe(running)
            if running.program not in self.slow and len(self.slow) < MOST_NOTICES:
                self.slow.add(running.program)
                self.search.notices.append(self.cut_short)
        elif self.overdue and (self.rescued or self._usual_seconds(running) is None):
            self.cut_short = self._describe(running)

    def _is_overdue(self, running: Running | None) -> bool:
        search, seconds = self.search, running.seconds if running else 0.0
        if self.rescued:  # the calls that it repeats were quick, so a slow one is the stuck one
            return seconds >= SLOW_SECONDS / 2 or monotonic() > self.began + LONGEST_RESCUE
        if search.seconds < search.budget.seconds:
            return False
        if self.calls or search.fitness_calls or (running and running.after):
            return True
        return seconds >= FIRST_CALL_GRACE if running else monotonic() > self.began + START_GRACE

    def _usual_seconds(self, running: Running) -> float | None:
        if self.calls:
            return self.call_seconds / self.calls
        return SLICE / (running.after + 1) if running.after else None

    def _is_slow(self, running: Running) -> bool:
        usual = self._usual_seconds(running)
        slow = FIRST_SLOW_SECONDS if usual is None else max(SLOW_SECONDS, SLOW_FACTOR * usual)
        return running.seconds >= slow

    def _describe(self, running: Running) -> str:
        """Name a slow call, and the remedy."""
        usual, others = self._usual_seconds(running), "no call has ended yet"
        if usual is not None:
            length = "under 0.01 s" if usual < SLICE else f"about {float(f'{usual:.2g}'):g} s"
            others = f"the others take {length}"
        took = "could not be cut short" if self.rescued else f"has run for {running.seconds:.0f} s"
        limit = float(f"{60 if usual is None else max(10 * usual, 1):.1g}")
        program = excerpt(running.program, 300)
        return (
            f"One call {took}, and {others}. To stop such calls, "
            f"set a timeout, as in --timeout {limit:g}. The program is: {program}"
        )

    def _handle(self, number: int, handler: Callable[[int, FrameType | None], None]) -> None:
        self.undo.callback(signal.signal, number, signal.signal(number, handler))

    def _on_interrupt(self, number: int, frame: FrameType | None) -> None:
        self.interrupted = True
        self.ending_since = min(self.ending_since, monotonic())
        self._raise_if_exposed(frame)
        if not self.calls and not self.search.evaluations:  # still compiling, with nothing to lose
            raise KeyboardInterrupt
        if monotonic() > self.ending_since + PATIENCE:
            self.forced = True
            raise KeyboardInterrupt

    def _on_nudge(self, number: int, frame: FrameType | None) -> None:
        if self.interrupted or self.overdue:
            self._raise_if_exposed(frame)

    def _raise_if_exposed(self, frame: FrameType | None) -> None:
        while frame and frame.f_code not in self.exposed:
            frame = frame.f_back
        if frame:
            if isinstance(self.scorer, InProcess):
                self.scorer.cut()
            raise KeyboardInterrupt
